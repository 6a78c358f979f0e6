//! What cargo knows of a project.
//!
//! Manifests are read here, not through `cargo metadata`, until a build is needed. That keeps a
//! refusal and a cached answer quick, works on a commit without a checkout, and means that no program
//! chosen by the repository's toolchain file runs on the host.

pub mod config;
pub mod layout;
pub mod resolve;
pub mod threads;
pub mod toolchain;

use std::path::{Path, PathBuf};

use toml::{Table, Value};

use crate::os::variable;

/// The root of the workspace that cargo would use from `dir`.
pub fn workspace_root(dir: &Path) -> Option<PathBuf> {
    let manifest = |dir: &Path| {
        let text =
            crate::os::text::decode(&std::fs::read(dir.join("Cargo.toml")).ok()?, "").ok()?;
        text.parse::<Table>().ok()
    };
    let package = dir.ancestors().find(|dir| dir.join("Cargo.toml").is_file())?;
    let own = manifest(package).unwrap_or_default();
    if let Some(root) = lookup(&own, &["package", "workspace"]).and_then(Value::as_str) {
        return package.join(root).canonicalize().ok();
    }
    let holds_package = |root: &&Path| {
        let Some(table) = manifest(root) else {
            // A root manifest that is broken for the moment must not move `.keep/`.
            return root.join("Cargo.toml").is_file() && root.join(".keep").is_dir();
        };
        let names = |key| {
            strings(lookup(&table, &["workspace", key]))
                .any(|at| package.starts_with(root.join(at)))
        };
        table.contains_key("workspace")
            && (*root == package || names("members") || !names("exclude"))
    };
    let roots = package.ancestors().take_while(|dir| !dir.ends_with("target/package"));
    Some(roots.into_iter().find(holds_package).unwrap_or(package).to_owned())
}

pub fn cargo_home() -> Option<PathBuf> {
    let chosen = variable("CARGO_HOME").and_then(|home| std::path::absolute(home).ok());
    chosen.or_else(|| Some(std::env::home_dir()?.join(".cargo")))
}

fn lookup<'a>(table: &'a Table, keys: &[&str]) -> Option<&'a Value> {
    let (first, rest) = keys.split_first()?;
    rest.iter().try_fold(table.get(*first)?, |value, key| value.get(key))
}

fn strings(value: Option<&Value>) -> impl Iterator<Item = &str> {
    value.and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}

fn entries(value: Option<&Value>) -> impl Iterator<Item = (&String, &Value)> {
    value.and_then(Value::as_table).into_iter().flatten()
}
