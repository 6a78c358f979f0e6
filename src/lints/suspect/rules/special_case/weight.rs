//! The weight, as evidence, of a value that both a fix and its test mention.

use crate::project::source::syntax::Value;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// Zero, one, nothing, a separator: what honest guards are made of.
    Trivial,
    /// Often a real boundary: two, a bit width, the limit of a type, the end of a clock face.
    Edge,
    /// Any other number, or a word such as a keyword or a header name.
    Plain,
    /// Looks like sample data: a phrase, an expression, a long odd number.
    Distinctive,
}

pub fn is_trivial(value: &Value) -> bool {
    weight(value) == Weight::Trivial
}

pub fn weight(value: &Value) -> Weight {
    match value {
        Value::Integer(number) => number_weight(number.unsigned_abs()),
        Value::Float(digits) if digits.trim_start_matches('-') == "0.5" => Weight::Edge,
        Value::Float(_) => Weight::Plain,
        Value::Text(text) => text_weight(text),
    }
}

fn number_weight(number: u128) -> Weight {
    let is_limit = (number >= 8 && number.is_power_of_two())
        || (number >= 127 && (number + 1).is_power_of_two());
    match number {
        0 | 1 => Weight::Trivial,
        2 | 12 | 24 | 60 | 100 | 360 => Weight::Edge,
        _ if is_limit => Weight::Edge,
        10_000.. if !number.is_multiple_of(1000) => Weight::Distinctive,
        1000..10_000 if !number.is_multiple_of(10) => Weight::Distinctive,
        _ => Weight::Plain,
    }
}

fn text_weight(text: &str) -> Weight {
    const SENTINELS: &[&str] =
        &["0", "1", "nan", "inf", "infinity", "null", "none", "true", "false"];
    let length = text.chars().count();
    let bare = text.trim_start_matches(['-', '+']).to_lowercase();
    let is_word = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_/".contains(c));
    if SENTINELS.contains(&bare.as_str())
        || (length <= 3 && !text.chars().any(char::is_alphanumeric))
    {
        Weight::Trivial
    } else if length == 1 {
        Weight::Edge
    } else if length < 4 || (is_word && text.contains(char::is_alphabetic)) {
        Weight::Plain
    } else {
        Weight::Distinctive
    }
}
