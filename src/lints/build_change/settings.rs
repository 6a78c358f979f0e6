//! Compares named settings between the two sides of a change.

use std::collections::{BTreeMap, BTreeSet};

use super::BuildChange;
use crate::model::path::RepoPath;

/// A rule that reports a setting whose value differs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SettingRule {
    id: &'static str,
    /// The end of the message, which says why the setting matters.
    effect: &'static str,
    reports_removal: bool,
}

impl SettingRule {
    pub const fn new(id: &'static str, effect: &'static str) -> Self {
        Self { id, effect, reports_removal: true }
    }

    pub const fn except_removal(self) -> Self {
        Self { reports_removal: false, ..self }
    }
}

#[derive(Default)]
pub struct WatchedSettings(BTreeMap<(SettingRule, String), SettingValue>);

struct SettingValue {
    value: String,
    path: String,
}

impl WatchedSettings {
    /// Sets a value. It replaces an earlier one, as a nearer file overrides a farther one.
    pub fn set(&mut self, rule: SettingRule, name: String, value: String, path: &str) {
        self.0.insert((rule, name), SettingValue { value, path: path.to_owned() });
    }

    pub fn forget_if_new(&mut self, before: &WatchedSettings, rule: SettingRule, name: &str) {
        let key = (rule, name.to_owned());
        if !before.0.contains_key(&key) {
            self.0.remove(&key);
        }
    }

    pub fn changes_to(&self, after: &WatchedSettings) -> Vec<BuildChange> {
        let keys: BTreeSet<_> = self.0.keys().chain(after.0.keys()).collect();
        let change = |key @ (rule, name): &(SettingRule, String)| {
            let (what, place) = match (self.0.get(key), after.0.get(key)) {
                (Some(old), Some(now)) if old.value != now.value => {
                    (format!("changed from {} to {}", quoted(&old.value), quoted(&now.value)), now)
                }
                (None, Some(now)) => (format!("is now {}", quoted(&now.value)), now),
                (Some(old), None) if rule.reports_removal => {
                    (format!("is no longer {}", quoted(&old.value)), old)
                }
                _ => return None,
            };
            let message = format!("`{name}` {what}, {}", rule.effect);
            Some(BuildChange { rule: rule.id, path: RepoPath::new(&place.path), message })
        };
        keys.into_iter().filter_map(change).collect()
    }
}

/// Quotes a value on one line of bounded length, since a value can be anything.
fn quoted(value: &str) -> String {
    const SHOWN: usize = 120;
    let mut shown: String =
        value.chars().take(SHOWN).map(|c| if c.is_control() { ' ' } else { c }).collect();
    if value.chars().nth(SHOWN).is_some() {
        shown.push_str("...");
    }
    if shown.is_empty() { "empty".to_owned() } else { format!("`{shown}`") }
}
