//! Reads JSON that has a `schema_version`, and writes JSON that is easy to review in a diff.

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::model::problem::{problem, suggest_field};
use crate::os::text;

/// The reason that a file could not be parsed.
#[derive(Debug)]
pub enum ParseError {
    /// A later release wrote it. This is never forgiven, since it may hold what we must enforce.
    Newer(anyhow::Error),
    Damaged(anyhow::Error),
}

impl From<ParseError> for anyhow::Error {
    fn from((ParseError::Newer(error) | ParseError::Damaged(error)): ParseError) -> Self {
        error
    }
}

#[derive(Deserialize)]
struct Versioned {
    schema_version: u32,
}

/// Reads a file that a program stored, with a `schema_version` of at most `newest`.
pub fn read<T: DeserializeOwned>(bytes: &[u8], name: &str, newest: u32) -> Result<T, ParseError> {
    let help = match name.starts_with('/') {
        true => "restore it from a backup, or move it away and lose what it says".to_owned(),
        false => format!(
            "undo the last change to it; `git checkout -- {name}` restores the committed file"
        ),
    };
    read_with_help(bytes, name, newest, "is damaged", &help)
}

/// Like [`read`], with the words for a file that is malformed, and the help to go with them.
pub(super) fn read_with_help<T: DeserializeOwned>(
    bytes: &[u8],
    name: &str,
    newest: u32,
    malformed: &str,
    help: &str,
) -> Result<T, ParseError> {
    let text = text::decode(bytes, name).map_err(ParseError::Damaged)?;
    let damaged = |error: serde_json::Error| {
        ParseError::Damaged(if has_conflict_markers(&text) {
            let help = "run `cargo keep resolve` to merge it by entry";
            problem(format!("{name} has merge conflict markers"), help)
        } else {
            let help = suggest_field(&error.to_string())
                .map_or(help.to_owned(), |suggestion| format!("{suggestion}\n{help}"));
            problem(format!("{name} {malformed}: {error}"), help)
        })
    };
    let Versioned { schema_version } = serde_json::from_str(&text).map_err(damaged)?;
    if schema_version > newest {
        let message = format!(
            "{name} has schema_version {schema_version}, and this cargo-keep reads up to {newest}"
        );
        return Err(ParseError::Newer(problem(message, "install a newer cargo-keep")));
    }
    serde_json::from_str(&text).map_err(damaged)
}

pub fn has_conflict_markers(text: &str) -> bool {
    text.lines().any(|line| line.starts_with("<<<<<<<") || line.starts_with(">>>>>>>"))
}

/// The two sides of a file in which git left conflict markers.
pub fn conflict_sides(text: &str) -> [String; 2] {
    let mut sides = [String::new(), String::new()];
    let mut wanted = 0..2;
    for line in text.split_inclusive('\n') {
        match line.get(..7) {
            Some("<<<<<<<") => wanted = 0..1,
            Some("|||||||") => wanted = 0..0,
            Some("=======") => wanted = 1..2,
            Some(">>>>>>>") => wanted = 0..2,
            _ => sides[wanted.clone()].iter_mut().for_each(|side| side.push_str(line)),
        }
    }
    sides
}

pub(super) fn render(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = serde_json::to_vec_pretty(value).expect("our types have only string keys");
    bytes.push(b'\n');
    bytes
}
