//! Reads a findings file, in which other tools submit candidates.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

use super::json;
use crate::model::id::Id;
use crate::model::problem::{LARGEST_FILE, find_typo, problem};
use crate::os::file;

const VERSION: u32 = 1;
const MAX_FINDINGS: usize = 1000;
const SEE_SCHEMA: &str = "`cargo keep schema findings` describes the format";

/// Suspected bugs, each with a test that shows it.
#[derive(Deserialize, JsonSchema)]
pub struct Findings {
    /// For editors. It is not read.
    #[serde(rename = "$schema")]
    _schema: Option<String>,
    /// The version of this format, which is 1.
    #[serde(rename = "schema_version")]
    _version: u32,
    findings: Vec<Reported>,
}

/// One suspected bug. It has either `source` or `file`.
#[derive(Deserialize, JsonSchema)]
pub struct Reported {
    /// The name to keep it under. The default is the file's stem, or the first words of the finding.
    pub id: Option<Id>,
    /// The bug, in words.
    #[serde(default, deserialize_with = "null_as_empty")]
    #[schemars(with = "Option<String>")]
    pub finding: String,
    /// What the reviewer is asked in triage.
    #[serde(default, deserialize_with = "null_as_empty")]
    #[schemars(with = "Option<String>")]
    pub question: String,
    /// The text of a Rust test file.
    pub source: Option<String>,
    /// A Rust test file, at or below the directory of the findings file.
    pub file: Option<PathBuf>,
    /// The package to run it in.
    pub package: Option<String>,
    /// Features to switch on.
    #[serde(default, deserialize_with = "null_as_empty")]
    #[schemars(with = "Option<Vec<String>>")]
    pub features: Vec<String>,
    /// The source file whose child module it is, from the workspace root.
    pub module: Option<PathBuf>,
}

fn null_as_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    value: D,
) -> Result<T, D::Error> {
    Option::deserialize(value).map(Option::unwrap_or_default)
}

/// The keys of each finding, known or not.
#[derive(Deserialize)]
struct WrittenKeys {
    findings: Vec<BTreeMap<String, IgnoredAny>>,
}

const KEYS: [&str; 8] =
    ["id", "finding", "question", "source", "file", "package", "features", "module"];

/// Reads the findings at `path`, where `-` is standard input. Each `file` is made relative to the
/// current directory.
pub fn read(path: &Path) -> Result<Vec<Reported>> {
    let name = path.display().to_string();
    let bytes = file::read_input(path, LARGEST_FILE)?;
    let Findings { mut findings, .. } =
        json::read_with_help(&bytes, &name, VERSION, "is not valid", SEE_SCHEMA)?;
    if findings.len() > MAX_FINDINGS {
        let size = findings.len();
        let message = format!("{name} has {size} findings, and the limit is {MAX_FINDINGS}");
        return Err(problem(message, "split it into several files"));
    }
    let dir = path.parent().filter(|parent| parent != &Path::new("")).unwrap_or(Path::new("."));
    let written: WrittenKeys =
        json::read_with_help(&bytes, &name, VERSION, "is not valid", SEE_SCHEMA)?;
    for (number, (reported, keys)) in (1..).zip(findings.iter_mut().zip(written.findings)) {
        let refuse = |what: &str| problem(format!("{name}: finding {number} {what}"), SEE_SCHEMA);
        // Other tools list the `files` that a bug is in, beside the test's `source`.
        let keys = Vec::from_iter(keys.keys().map(String::as_str).filter(|key| *key != "files"));
        if let Some((typed, meant)) = find_typo(&keys, &KEYS) {
            return Err(problem(
                format!("{name}: finding {number} has a key `{typed}`"),
                format!("did you mean `{meant}`?"),
            ));
        }
        if reported.source.is_some() == reported.file.is_some() {
            return Err(refuse("needs one of `source` and `file`"));
        }
        if let Some(file) = &mut reported.file {
            *file = dir.join(&file);
            // The findings may be a stranger's, and must not have the user's other files copied.
            let real = file.canonicalize().ok().zip(dir.canonicalize().ok());
            if real.is_some_and(|(file, dir)| !file.starts_with(dir)) {
                return Err(refuse("names a file outside the directory of the findings"));
            }
        }
    }
    Ok(findings)
}
