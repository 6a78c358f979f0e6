//! The name of a candidate or a kept test.

use std::fmt;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::problem::{nearest, problem};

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
        let matchers: [&dyn Fn(&Id) -> bool; 3] =
            [&|id| id.0 == typed, &|id| id.0.to_lowercase() == lower, &|id| {
                !lower.is_empty() && id.0.to_lowercase().starts_with(&lower)
            }];
        for matches in matchers {
            let found: Vec<&str> =
                known.iter().filter(|id| matches(id)).map(|id| id.as_str()).collect();
            match found[..] {
                [] => {}
                [one] => return Ok(Id(one.to_owned())),
                _ => {
                    let help = format!("name one of: {}", found.join(", "));
                    return Err(problem(format!("`{typed}` fits more than one {noun}"), help));
                }
            }
        }
        let help = match nearest(typed, known.iter().map(|id| id.as_str())) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "`cargo keep status` lists the ids".to_owned(),
        };
        Err(problem(format!("there is no {noun} `{typed}`"), help))
    }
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

/// The ids that a person meant, or all of `known` if none was typed.
pub fn choose_all<'a>(
    typed: &[String],
    known: impl IntoIterator<Item = &'a Id> + Clone,
    noun: &str,
) -> Result<std::collections::BTreeSet<Id>> {
    if typed.is_empty() {
        return Ok(known.into_iter().cloned().collect());
    }
    typed.iter().map(|typed| Id::choose(typed, known.clone(), noun)).collect()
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
