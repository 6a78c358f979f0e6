//! Removes the escapes and prefixes that terminals and CI services add to each line.

pub fn clean(text: String) -> String {
    // A return ends a line only in a log that has no other line ends.
    let text = if text.trim_end().contains('\n') { text } else { text.replace('\r', "\n") };
    let mut cleaned = String::with_capacity(text.len() + 1);
    for line in text.lines() {
        let plain = line.contains(['\x1b', '^', '\u{feff}', '\x0f']).then(|| without_escapes(line));
        let line = plain.as_deref().unwrap_or(line);
        let (line, is_continued) = without_prefix(line);
        if is_continued {
            cleaned.pop();
        }
        // A progress bar or a GitLab section marker is overwritten by what follows the return.
        let line = line.trim_end_matches('\r').rsplit('\r').next().unwrap_or(line);
        if !line.starts_with("section_start:") && !line.starts_with("section_end:") {
            cleaned += without_marker(line);
        }
        cleaned.push('\n');
    }
    cleaned
}

/// Removes colours, links and byte order marks. `gh` spells the escape character as `^[`.
pub fn without_escapes(text: &str) -> String {
    let text = text.replace("^[[", "\x1b[").replace("^[(B", "").replace(['\u{feff}', '\x0f'], "");
    let mut pieces = text.split('\x1b');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let rest = if let Some(rest) = piece.strip_prefix('[') {
            let rest = rest.trim_start_matches(|c| (' '..='?').contains(&c));
            rest.strip_prefix(|c| ('@'..='~').contains(&c))
        } else if piece.starts_with(']') {
            let end = piece.find(['\x07', '\n']);
            Some(end.map_or("", |end| piece[end..].trim_start_matches('\x07')))
        } else {
            piece.strip_prefix("(B").or(piece.strip_prefix('\\'))
        };
        plain += rest.unwrap_or(piece);
    }
    plain
}

/// The lines as one text, without the indentation that they share.
pub fn dedent(lines: &[&str]) -> String {
    let shared = shared_indent(lines);
    lines.iter().flat_map(|line| [line.get(shared..).unwrap_or(""), "\n"]).collect()
}

pub fn shared_indent(lines: &[&str]) -> usize {
    let indents = lines.iter().filter(|line| !line.trim().is_empty());
    indents.map(|line| line.len() - line.trim_start_matches(' ').len()).min().unwrap_or(0)
}

/// The line after its timestamp, and whether GitLab marks it as the rest of the previous one.
fn without_prefix(line: &str) -> (&str, bool) {
    let after_columns = || after_timestamp(line.splitn(3, '\t').nth(2)?);
    let Some(rest) = after_timestamp(line).or_else(after_columns) else {
        return (line, false);
    };
    let has_stream = rest.bytes().take(2).all(|byte| byte.is_ascii_hexdigit());
    match rest.as_bytes() {
        [_, _, b'O' | b'E'] if has_stream => ("", false),
        [_, _, b'O' | b'E', mark @ (b' ' | b'+'), ..] if has_stream => (&rest[4..], *mark == b'+'),
        _ => (rest, false),
    }
}

fn after_timestamp(line: &str) -> Option<&str> {
    const SHAPE: &[u8] = b"0000-00-00T00:00:00";
    let line = line.strip_prefix('[').unwrap_or(line);
    let fits = |(byte, shape): (&u8, &u8)| byte == shape || *shape == b'0' && byte.is_ascii_digit();
    let (stamp, rest) = line.split_at_checked(SHAPE.len())?;
    if !stamp.as_bytes().iter().zip(SHAPE).all(fits) {
        return None;
    }
    let rest =
        rest.trim_start_matches(|c: char| c == '.' || c.is_ascii_digit()).strip_prefix('Z')?;
    let rest = rest.strip_prefix(']').unwrap_or(rest);
    Some(rest.strip_prefix(' ').unwrap_or(rest))
}

/// A problem matcher puts `##[error]` in front of a line that is otherwise unchanged.
fn without_marker(line: &str) -> &str {
    line.strip_prefix("##[").and_then(|rest| rest.split_once(']')).map_or(line, |(_, rest)| rest)
}
