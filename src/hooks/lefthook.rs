//! The two ways in which an entry in lefthook's config lets a push go unchecked.

use anyhow::Result;

use crate::model::problem::problem;
use crate::project::git::Git;

const NAMES: [&str; 6] = [
    "lefthook.yml",
    ".lefthook.yml",
    "lefthook.yaml",
    ".lefthook.yaml",
    ".config/lefthook.yml",
    "lefthook-local.yml",
];
const HELP: &str = "make it an entry under `scripts:` with `use_stdin: true`, as docs/ci.md shows";

pub struct LefthookConfig {
    pub name: &'static str,
    text: String,
}

impl LefthookConfig {
    pub fn calling_us(git: &Git) -> Option<Self> {
        let read =
            |name| Some(Self { name, text: std::fs::read_to_string(git.root().join(name)).ok()? });
        NAMES.into_iter().filter_map(read).find(|config| config.text.contains("cargo-keep"))
    }

    pub fn require_input(&self) -> Result<()> {
        let is_set = |line: &str| line.split_whitespace().take(2).eq(["use_stdin:", "true"]);
        let message = format!("{} does not tell cargo-keep what is being pushed", self.name);
        if self.text.lines().any(is_set) { Ok(()) } else { Err(problem(message, HELP)) }
    }

    pub fn require_script(&self) -> Result<()> {
        let message = format!(
            "{} has cargo-keep as a command, which lefthook skips for some pushes",
            self.name
        );
        let is_command = |line: &str| line.contains("run:") && line.contains("cargo-keep hook");
        if self.text.lines().any(is_command) { Err(problem(message, HELP)) } else { Ok(()) }
    }
}
