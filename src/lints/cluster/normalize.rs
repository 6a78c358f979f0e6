//! Messages without the parts that differ from one test or run to the next.

use std::collections::BTreeSet;

const PLACEHOLDER: &str = "_";
const TEMP_DIRS: &[&str] =
    &["/tmp/", "/var/tmp/", "/var/folders/", "/private/var/", "\\Temp\\", "/.tmp"];

pub fn is_word_break(c: char) -> bool {
    c.is_whitespace() || "\"'`(),".contains(c)
}

/// Masks temporary paths and memory addresses, which differ even between runs of one test.
pub fn without_volatile_parts(text: &str) -> String {
    let piece = |piece: &str| {
        let word = piece.trim_end_matches(is_word_break).trim_end_matches(':');
        let rest = &piece[word.len()..];
        if TEMP_DIRS.iter().any(|dir| word.contains(dir)) {
            // What lies deep in a temporary directory was named by a person.
            let name = word.rsplit(['/', '\\']).next().filter(|name| {
                let is_random = name.contains("tmp") || name.contains(|c: char| c.is_ascii_digit());
                name.contains('.') && !is_random
            });
            format!("<tmp>{}{rest}", name.map(|name| format!("/{name}")).unwrap_or_default())
        } else if word.starts_with("0x") && word.len() > 8 {
            format!("{PLACEHOLDER}{rest}")
        } else {
            piece.to_owned()
        }
    };
    text.split_inclusive(is_word_break).map(piece).collect()
}

/// Masks the volatile parts, and also numbers, network addresses and quoted text.
pub fn shape(text: &str) -> String {
    let text = without_volatile_parts(text);
    let mut shaped = String::new();
    let mut rest = text.as_str();
    while let Some(first) = rest.chars().next() {
        let after_word = shaped.ends_with(char::is_alphanumeric);
        let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        let length = match quoted(rest).filter(|_| !after_word) {
            Some(length) => length,
            None if is_value(&rest[..word]) => word,
            None => {
                let (kept, after) = rest.split_at(word.max(first.len_utf8()));
                shaped += kept;
                rest = after;
                continue;
            }
        };
        // `-1.5`, `127.0.0.1:80` and `1, 2, 3` are each one gap.
        let joined = shaped.trim_end_matches(['-', '.', ':', ',', ' ']).strip_suffix(PLACEHOLDER);
        shaped.truncate(joined.unwrap_or(shaped.trim_end_matches('-')).len());
        shaped += PLACEHOLDER;
        rest = &rest[length..];
    }
    shaped
}

fn is_value(word: &str) -> bool {
    let is_hash = word.len() > 3 && word.chars().all(|c| c.is_ascii_hexdigit());
    word == PLACEHOLDER
        || word.starts_with(|c: char| c.is_ascii_digit())
        || is_hash && word.contains(|c: char| c.is_ascii_digit())
}

/// The length of the string or character at the start of `text`.
fn quoted(text: &str) -> Option<usize> {
    let quote = text.chars().next().filter(|c| "\"'".contains(*c))?;
    let mut is_escaped = false;
    let end = text[1..].find(|c| {
        let closes = !is_escaped && c == quote;
        is_escaped = !is_escaped && c == '\\';
        closes
    })?;
    Some(end + 2)
}

/// The outermost form of a value as `Debug` prints it: a number, text, a list or some type.
pub fn value_shape(value: &str) -> String {
    let value = value.trim().trim_matches('`');
    match value.chars().next() {
        Some('-' | '0'..='9') => "number".into(),
        Some(first) if first.is_alphabetic() => match value.split_once(" {") {
            Some((name, _)) if !name.contains('(') => name.to_owned(),
            _ => "variant".into(),
        },
        other => other.map(String::from).unwrap_or_default(),
    }
}

/// The shape of the lines, or as much of its start as they all share.
pub fn common_prefix(lines: &BTreeSet<&str>) -> String {
    let shapes: BTreeSet<String> = lines.iter().map(|line| shape(line)).collect();
    let (Some(first), Some(last)) = (shapes.first(), shapes.last()) else { return String::new() };
    let common: Vec<&str> =
        first.split(' ').zip(last.split(' ')).take_while(|(a, b)| a == b).map(|(a, _)| a).collect();
    if first == last || common.is_empty() { common.join(" ") } else { common.join(" ") + " …" }
}
