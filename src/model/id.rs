//! The name of a candidate or a kept test.

use std::fmt;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::problem::{did_you_mean, problem};

const MAX_LEN: usize = 100;

/// A slug. It is safe as a file name, as a shell word and as a git argument.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String")]
pub struct Id(String);

impl Id {
    /// The nearest valid id to any text, such as a file's stem.
    pub fn slug(text: &str) -> Self {
        let mut slug = String::new();
        for c in text.chars() {
            if slug.len() + c.len_utf8() > MAX_LEN {
                break;
            } else if is_word(c) {
                slug.push(c);
            } else if !slug.is_empty() && !slug.ends_with('-') {
                slug.push('-');
            }
        }
        let slug = slug.trim_end_matches('-');
        Self(if slug.is_empty() { "test" } else { slug }.to_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether the two would share a file on a case-insensitive file system.
    pub fn collides_with(&self, other: &Id) -> bool {
        self.0.to_lowercase() == other.0.to_lowercase()
    }

    /// Finds the id in `known` that a person meant: exactly, in another case, or as a unique prefix.
    pub fn choose<'a>(
        typed: &str,
        known: impl IntoIterator<Item = &'a Id>,
        noun: &str,
    ) -> Result<Id> {
        let known: Vec<&Id> = known.into_iter().collect();
        // The path of a test's file names it too.
        let typed = if typed.ends_with(".rs") { super::path::stem(typed) } else { typed };
        let lower = typed.to_lowercase();
        let found = best_matches(known.iter().copied(), |id| {
            let name = id.0.to_lowercase();
            [id.0 == typed, name == lower, !lower.is_empty() && name.starts_with(&lower)]
        });
        match found[..] {
            [one] => Ok(one.clone()),
            [] => {
                let help = did_you_mean(typed, known.into_iter().map(Id::as_str))
                    .unwrap_or("`cargo keep status` lists the ids".into());
                Err(problem(format!("there is no {noun} `{typed}`"), help))
            }
            _ => {
                let names: Vec<&str> = found.into_iter().map(Id::as_str).collect();
                let help = format!("name one of: {}", names.join(", "));
                Err(problem(format!("`{typed}` fits more than one {noun}"), help))
            }
        }
    }
}

/// Finds the items that meet the first rule that any item meets. `rules` tests one item, strictest rule first.
pub fn best_matches<'a, T, const N: usize>(
    items: impl Iterator<Item = &'a T> + Clone,
    rules: impl Fn(&T) -> [bool; N],
) -> Vec<&'a T> {
    let meeting = |rule: usize| Vec::from_iter(items.clone().filter(|item| rules(item)[rule]));
    (0..N).map(meeting).find(|found| !found.is_empty()).unwrap_or_default()
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

impl TryFrom<String> for Id {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_slug = text.starts_with(is_word) && text.chars().all(|c| is_word(c) || c == '-');
        if is_slug && text.len() <= MAX_LEN {
            Ok(Self(text))
        } else {
            Err(format!(
                "{text:?} is not an id: use up to {MAX_LEN} letters, digits, `_` and `-`, not starting with `-`"
            ))
        }
    }
}

impl std::str::FromStr for Id {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slug_is_always_a_valid_id() {
        let long = "é".repeat(200);
        let pairs = [
            ("a b.c", "a-b-c"),
            ("../x", "x"),
            ("--", "test"),
            ("größe_1", "größe_1"),
            (&long, &long[..100]),
        ];
        for (text, slug) in pairs {
            assert_eq!(Ok(Id::slug(text)), slug.parse());
        }
    }

    #[test]
    fn an_id_cannot_be_a_path_or_an_option() {
        for text in ["", "../x", "a/b", "-x", ".", "a b", "a\n"] {
            assert!(text.parse::<Id>().is_err(), "{text:?}");
        }
    }

    #[test]
    fn an_id_is_found_exactly_then_by_case_then_by_prefix() {
        let known = ["over", "overflow", "Parse"].map(Id::slug);
        let choose = |typed| Id::choose(typed, &known, "test").map(|id| id.0).ok();
        assert_eq!(choose("over").as_deref(), Some("over"));
        assert_eq!(choose("OVERF").as_deref(), Some("overflow"));
        assert_eq!(choose("parse").as_deref(), Some("Parse"));
        assert_eq!(choose("ov"), None);
        assert_eq!(choose(""), None);
    }
}
