//! The JSON files that we store: versioned, and laid out for review in a diff.

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::model::manifest::SCHEMA_VERSION;
use crate::model::problem::{problem, suggest_field};
use crate::os::text;

#[derive(Deserialize)]
struct Versioned {
    schema_version: u32,
}

/// A file that we wrote.
pub fn parse<T: DeserializeOwned>(bytes: &[u8], name: &str) -> Result<T> {
    let help = match name.starts_with('/') {
        true => "restore it from a backup, or move it away and lose what it says".to_owned(),
        false => format!(
            "undo the last change to it; `git checkout -- {name}` restores the committed file"
        ),
    };
    read(bytes, name, "is damaged", &help)
}

/// A file that a person or another tool wrote.
pub fn parse_input<T: DeserializeOwned>(bytes: &[u8], name: &str, help: &str) -> Result<T> {
    read(bytes, name, "is not valid", help)
}

fn read<T: DeserializeOwned>(bytes: &[u8], name: &str, fault: &str, help: &str) -> Result<T> {
    let text = text::decode(bytes, name)?;
    let refuse = |error: serde_json::Error| {
        if has_conflict_markers(&text) {
            let help = "run `cargo keep resolve` to merge it by entry";
            return problem(format!("{name} has merge conflict markers"), help);
        }
        let help = suggest_field(&error.to_string())
            .map_or(help.to_owned(), |slip| format!("{slip}\n{help}"));
        problem(format!("{name} {fault}: {error}"), help)
    };
    let Versioned { schema_version } = serde_json::from_str(&text).map_err(refuse)?;
    refuse_newer(schema_version, name)?;
    serde_json::from_str(&text).map_err(refuse)
}

/// A file that we wrote, or `None` if it is damaged. One in a newer format is not damaged, and is an error.
pub fn parse_unless_damaged<T: DeserializeOwned>(bytes: &[u8], name: &str) -> Result<Option<T>> {
    let Ok(text) = text::decode(bytes, name) else { return Ok(None) };
    let Ok(Versioned { schema_version }) = serde_json::from_str(&text) else { return Ok(None) };
    refuse_newer(schema_version, name)?;
    Ok(serde_json::from_str(&text).ok())
}

fn refuse_newer(version: u32, name: &str) -> Result<()> {
    if version <= SCHEMA_VERSION {
        return Ok(());
    }
    Err(problem(
        format!(
            "{name} has schema_version {version}, and this cargo-keep reads up to {SCHEMA_VERSION}"
        ),
        "install a newer cargo-keep",
    ))
}

pub fn has_conflict_markers(text: &str) -> bool {
    text.lines().any(|line| line.starts_with("<<<<<<<") || line.starts_with(">>>>>>>"))
}

/// The two sides of a file in which git left conflict markers.
pub fn conflict_sides(text: &str) -> [String; 2] {
    let mut sides = [String::new(), String::new()];
    let mut wanted = [true, true];
    for line in text.split_inclusive('\n') {
        match line.get(..7) {
            Some("<<<<<<<") => wanted = [true, false],
            Some("|||||||") => wanted = [false, false],
            Some("=======") => wanted = [false, true],
            Some(">>>>>>>") => wanted = [true, true],
            _ => sides
                .iter_mut()
                .zip(wanted)
                .filter(|(_, wanted)| *wanted)
                .for_each(|(side, _)| side.push_str(line)),
        }
    }
    sides
}

pub fn render(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = serde_json::to_vec_pretty(value).expect("our types have only string keys");
    bytes.push(b'\n');
    bytes
}
