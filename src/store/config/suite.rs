//! `[suite]`: how the project's own tests are run.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml_edit::{DocumentMut, Item, Table, Value};

use super::PATH;
use crate::model::problem::problem;
use crate::os::text;
use crate::store::{KeepFiles, LockedStore};

/// The placeholder for the file to which `command` must write JUnit.
pub const REPORT: &str = "{report}";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct SuiteConfig {
    pub features: Vec<String>,
    /// As `cargo test` takes them: those that choose packages, features, targets and tests.
    pub args: Vec<String>,
    /// One process for each test. The default is on where nextest is configured.
    pub isolate: Option<bool>,
    /// The default is on.
    pub doctests: Option<bool>,
    /// A shell command in place of cargo's tests. It must write JUnit XML to `{report}`.
    pub command: Option<String>,
    /// A shell command that `suite --lint` and `fix` run.
    pub lint: Option<String>,
    /// A shell command that `suite --lint` and `fix` run.
    pub type_check: Option<String>,
    /// A shell command that `--e2e` adds.
    pub e2e: Option<String>,
    /// The tests, modules or targets that were removed on purpose, each with the reason.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub removed: BTreeMap<String, String>,
}

impl SuiteConfig {
    /// The command that replaces cargo's tests.
    pub fn command(&self) -> Result<Option<String>> {
        match &self.command {
            Some(line) if !line.contains(REPORT) => Err(problem(
                format!("{PATH}: `command` under [suite] lacks the placeholder {REPORT}"),
                format!(
                    "have it write JUnit XML to {REPORT}; an exit code alone does not say which tests ran"
                ),
            )),
            other => Ok(other.clone()),
        }
    }
}

impl LockedStore {
    /// Sets the keys in which `new` differs from `old`, and leaves all other text as it is. It returns
    /// whether the file changed.
    pub fn save_suite(&self, old: &SuiteConfig, new: &SuiteConfig) -> Result<bool> {
        let old = toml::Table::try_from(old)?;
        let new = toml::Table::try_from(new)?;
        let text = text::decode(&self.read(PATH)?.unwrap_or_default(), PATH)?;
        let mut document: DocumentMut = text.parse()?;
        if !document.contains_key("suite") {
            // Comments at the end of the file belong above the new table.
            let mut table = Table::new();
            let before = document.trailing().as_str().unwrap_or_default().trim_end().to_owned();
            let line_end = if before.is_empty() { "" } else { "\n" };
            let blank_line = if text.trim().is_empty() { "" } else { "\n" };
            table.decor_mut().set_prefix(format!("{before}{line_end}{blank_line}"));
            document.set_trailing("");
            document.insert("suite", Item::Table(table));
        }
        let table = document["suite"].as_table_like_mut().context("`suite` is not a table")?;
        old.keys().filter(|key| !new.contains_key(*key)).for_each(|key| drop(table.remove(key)));
        for (key, value) in new.iter().filter(|(key, value)| old.get(*key) != Some(value)) {
            let mut value: Value = value.to_string().parse()?;
            if let Some(existing) = table.get_mut(key).and_then(Item::as_value_mut) {
                *value.decor_mut() = existing.decor().clone();
                *existing = value;
            } else {
                table.insert(key, Item::Value(value));
            }
        }
        let written = text::with_line_ends_of(&text, &document.to_string());
        if written != text {
            self.write(PATH, written.as_bytes())?;
        }
        Ok(written != text)
    }
}
