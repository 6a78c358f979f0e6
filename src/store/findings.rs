//! A findings file: the door through which other tools bring candidates.

use std::path::{Path, PathBuf};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{LARGEST_FILE, json};
use crate::model::id::Id;
use crate::model::problem::problem;
use crate::os::file;

const MOST_FINDINGS: usize = 1000;

/// Suspected bugs, each with a test that shows it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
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
#[serde(deny_unknown_fields)]
pub struct Reported {
    /// The name to keep it under. The default is the file's stem, or the first words of the finding.
    pub id: Option<Id>,
    /// The bug, in words.
    #[serde(default)]
    pub finding: String,
    /// What the reviewer is asked in triage.
    #[serde(default)]
    pub question: String,
    /// The text of a Rust test file.
    pub source: Option<String>,
    /// A Rust test file, at or below the directory of the findings file.
    pub file: Option<PathBuf>,
    /// The package to run it in.
    pub package: Option<String>,
    /// Features to switch on.
    #[serde(default)]
    pub features: Vec<String>,
    /// The source file whose child module it is, from the workspace root.
    pub module: Option<PathBuf>,
}

/// `-` is standard input. Each `file` is given as it is reached from the current directory.
pub fn read(path: &Path) -> Result<Vec<Reported>> {
    let name = path.display().to_string();
    let Findings { mut findings, .. } =
        json::parse_input(&file::read_input(path, LARGEST_FILE)?, &name, SEE_SCHEMA)?;
    if findings.len() > MOST_FINDINGS {
        return Err(problem(
            format!("{name} has {} findings, and the limit is {MOST_FINDINGS}", findings.len()),
            "split it into several files",
        ));
    }
    let dir = path.parent().filter(|at| at != &Path::new("")).unwrap_or(Path::new("."));
    for (number, reported) in (1..).zip(&mut findings) {
        let refuse = |what: &str| problem(format!("{name}: finding {number} {what}"), SEE_SCHEMA);
        if reported.source.is_some() == reported.file.is_some() {
            return Err(refuse("needs one of `source` and `file`"));
        }
        if let Some(file) = &mut reported.file {
            *file = dir.join(&file);
            // The findings may be a stranger's, and must not have the user's other files copied.
            let real = file.canonicalize().ok().zip(dir.canonicalize().ok());
            if real.is_some_and(|(file, dir)| !file.starts_with(dir)) {
                return Err(refuse("names a file outside the folder of the findings"));
            }
        }
    }
    Ok(findings)
}

const SEE_SCHEMA: &str = "`cargo keep schema findings` describes the format";
