//! Keeps users' text as text, wherever it is written.

/// GitHub rejects a job summary over 1 MiB outright.
pub const LONGEST_SUMMARY: usize = 900_000;

/// Returns `text` with nothing left in it that a terminal would obey, or that would reorder what a reviewer reads.
pub fn plain(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for c in without_colours(text).replace("\r\n", "\n").chars() {
        match c {
            '\n' | '\t' => plain.push(c),
            _ if c.is_control() || is_directional(c) => plain.extend(c.escape_default()),
            _ => plain.push(c),
        }
    }
    plain
}

fn is_directional(c: char) -> bool {
    matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}' | '\u{FFFE}' | '\u{FFFF}')
}

/// Colours are dropped, since test output is often coloured. Any other escape is shown, so nothing can hide in one.
fn without_colours(text: &str) -> String {
    let mut pieces = text.split("\x1b[");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |all, piece| {
        match piece.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').strip_prefix('m') {
            Some(rest) => all + rest,
            None => all + "\x1b[" + piece,
        }
    })
}

/// Breaks `line` at spaces so that it fits in `width` columns. It never breaks what may be copied: a code span, a
/// command that ends the line, or a line that is indented.
pub fn wrap(line: &str, width: usize) -> Vec<&str> {
    let command =
        line.find(": cargo keep ").or(line.find(": git ")).map_or(line.len(), |at| at + 2);
    let is_literal = line.starts_with(' ') || line.starts_with("cargo keep ");
    let mut is_code = false;
    let spaces = line[..if is_literal { 0 } else { command }].char_indices().filter(|(_, c)| {
        is_code ^= *c == '`';
        *c == ' ' && !is_code
    });
    let mut lines = Vec::new();
    let (mut start, mut last_space) = (0, None);
    for end in spaces.map(|(at, _)| at).chain([line.len()]) {
        if let Some(space) =
            last_space.filter(|_| console::measure_text_width(&line[start..end]) > width)
        {
            lines.push(&line[start..space]);
            start = space + 1;
        }
        last_space = Some(end);
    }
    lines.push(&line[start..]);
    lines
}

/// Writes a stored timestamp to the minute, as in `2026-01-02 03:04 UTC`.
pub fn when(timestamp: &str) -> String {
    timestamp
        .parse::<jiff::Timestamp>()
        .map_or(timestamp.to_owned(), |time| time.strftime("%F %R UTC").to_string())
}

pub fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

/// Splits a notice's message into its sentence, its details and its diff.
pub fn parts_of_notice(message: &str) -> [&str; 3] {
    let (text, diff) = message.split_at(message.find("\n--- ").unwrap_or(message.len()));
    let (sentence, details) = text.split_once('\n').unwrap_or((text, ""));
    [sentence, details, diff.trim_start()]
}

/// Returns `text` after `prefix`, or nothing if `text` is empty.
pub fn prefixed(prefix: &str, text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("{prefix}{text}") }
}

/// Escapes a line so that GitHub's runner finds no workflow command. It obeys `::` after any indent, and `##[` anywhere.
pub fn escape_workflow_commands(line: &str) -> String {
    let line = line.replace("##[", "# #[");
    if line.trim_start().starts_with("::") { line.replacen("::", ": :", 1) } else { line }
}

/// Escapes all in the strings of `json` that a CI runner or a terminal would obey.
pub fn escape_json(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for c in json.replace("##[", "#\\u0023[").chars() {
        match c {
            '\u{7f}'..='\u{9f}' => safe += &format!("\\u{:04x}", u32::from(c)),
            _ => safe.push(c),
        }
    }
    safe
}

fn longest_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// Makes a Markdown code block that nothing inside can close.
pub fn fenced(text: &str, language: &str) -> String {
    let text = plain(text);
    let fence = "`".repeat(longest_backticks(&text).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}

/// Makes one line of Markdown that reads as `text`, also in a table's cell.
pub fn inline_markdown(text: &str) -> String {
    let mut escaped = String::new();
    for c in plain(text).chars() {
        match c {
            '\n' => escaped.push(' '),
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            _ if "\\`*_[]|~#!$@".contains(c) => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// Makes a Markdown code span that nothing inside can close, for a table's cell.
pub fn code_in_table(text: &str) -> String {
    let text = plain(text).replace('\n', " ").replace('|', "\\|");
    let fence = "`".repeat(longest_backticks(&text) + 1);
    let space = if text.contains('`') { " " } else { "" };
    format!("{fence}{space}{text}{space}{fence}")
}

/// Escapes a sentence like [`inline_markdown`], except that its code spans stay code spans.
pub fn prose(text: &str) -> String {
    let line = plain(text).replace('\n', " ");
    let pieces: Vec<&str> = line.split('`').collect();
    let is_paired = pieces.len() % 2 == 1 && !line.contains("``");
    if !is_paired {
        return inline_markdown(&line);
    }
    let piece = |(at, piece): (usize, &&str)| {
        if at % 2 == 1 { format!("`{piece}`") } else { inline_markdown(piece) }
    };
    pieces.iter().enumerate().map(piece).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_dropped_or_shown_but_never_obeyed() {
        assert_eq!(plain("\x1b[1;31mred\x1b[0m\r\n"), "red\n");
        assert_eq!(plain("a\x1b[2J\rb\u{202e}"), "a\\u{1b}[2J\\rb\\u{202e}");
    }

    #[test]
    fn a_long_line_is_broken_but_never_in_a_command() {
        assert_eq!(wrap("one two three four", 9), ["one two", "three", "four"]);
        assert_eq!(wrap("run `cargo keep add` now", 9), ["run", "`cargo keep add`", "now"]);
        assert_eq!(wrap("to do so: cargo keep add x", 9), ["to do so:", "cargo keep add x"]);
        assert_eq!(wrap("  left: one two", 5), ["  left: one two"]);
    }

    #[test]
    fn a_fence_is_longer_than_any_inside_it() {
        assert_eq!(fenced("a\n````\nb", "text"), "`````text\na\n````\nb\n`````");
    }

    #[test]
    fn disarmed_json_means_the_same() {
        let json = serde_json::to_string("###[error]\u{9b}").unwrap();
        assert!(!escape_json(&json).contains("##["));
        assert_eq!(
            serde_json::from_str::<String>(&escape_json(&json)).unwrap(),
            "###[error]\u{9b}"
        );
    }
}
