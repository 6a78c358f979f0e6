//! Finds out from a log itself what has been put in front of its lines, such as a job's name or a clock.

use super::clean::shared_indent;

/// The number of different prefixes in one log, and the length of each.
const MOST_PREFIXES: usize = 16;
const LONGEST_PREFIX: usize = 200;

/// Splits `text` into lines without their prefixes, their shared indentation and their trailing spaces.
pub fn bare_lines(text: &str) -> Vec<&str> {
    let mut lines = Vec::from_iter(text.lines());
    let prefixes = prefixes(&lines);
    for line in &mut lines {
        let rests = prefixes.iter().filter_map(|prefix| strip(prefix, line));
        *line = rests.min_by_key(|rest| rest.len()).unwrap_or(line).trim_end();
    }
    let indent = shared_indent(&lines);
    lines.iter_mut().for_each(|line| *line = line.get(indent..).unwrap_or(""));
    lines
}

/// Gives what stands before a line that opens or closes a run of tests.
fn before_run_marker(line: &str) -> Option<&str> {
    let summary = ["test result: ok. ", "test result: FAILED. ", "     Summary ["]
        .iter()
        .find_map(|it| line.find(it));
    let announcement = |start: &str| {
        let at = line.rfind(start)?;
        let mut words = line[at + start.len()..].split_whitespace();
        words.next()?.parse::<usize>().ok()?;
        matches!((words.next()?, words.next()), ("test" | "tests", None | Some("across")))
            .then_some(at)
    };
    Some(
        &line[..summary
            .or_else(|| announcement("running "))
            .or_else(|| announcement("    Starting "))?],
    )
}

/// Gives what stands before one of cargo's own lines, whose prefix may be that of another stream.
fn before_cargo_marker(line: &str) -> Option<&str> {
    let markers = ["     Running ", "   Doc-tests ", "   Compiling ", "error: could not compile `"];
    Some(&line[..markers.iter().find_map(|marker| line.find(marker))?])
}

fn prefixes<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    // Then any marker with text in front was printed by a test.
    if lines.iter().any(|line| before_run_marker(line) == Some("")) {
        return Vec::new();
    }
    // nextest indents what it repeats of libtest's output.
    let is_nextest = lines.iter().any(|line| line.contains("PASS [") || line.contains("FAIL ["));
    let mut found: Vec<&str> = Vec::new();
    for (at, line) in lines.iter().enumerate() {
        let Some(prefix) = before_run_marker(line).or_else(|| before_cargo_marker(line)) else {
            continue;
        };
        if prefix.len() > LONGEST_PREFIX || found.iter().any(|known| strip(known, prefix).is_some())
        {
            continue;
        }
        let near = lines[at.saturating_sub(3)..lines.len().min(at + 4)].iter();
        let is_repeated = near.filter(|line| strip(prefix, line).is_some()).count() > 1;
        let is_indent =
            prefix.trim().is_empty() && (is_nextest || before_run_marker(line).is_none());
        if is_repeated && !is_indent && found.len() < MOST_PREFIXES {
            found.push(prefix);
        }
    }
    found
}

/// Strips from `line` a start with the shape of `prefix`. Numbers and the spaces that align them may differ.
fn strip<'a>(prefix: &str, line: &'a str) -> Option<&'a str> {
    let is_digit = |c: char| c.is_ascii_digit();
    let mut shape = prefix.trim();
    let mut rest = line;
    while let Some(first) = shape.chars().next() {
        rest = rest.trim_start();
        (shape, rest) = match is_digit(first) {
            true => (
                shape.trim_start_matches(is_digit),
                rest.strip_prefix(is_digit)?.trim_start_matches(is_digit),
            ),
            false => (&shape[first.len_utf8()..], rest.strip_prefix(first)?),
        };
        shape = shape.trim_start();
    }
    let gap = &prefix[prefix.trim_end().len()..];
    rest.strip_prefix(gap).or(rest.trim().is_empty().then_some(""))
}
