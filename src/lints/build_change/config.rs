//! Changes to cargo's config, the toolchain file and `.keep/config.toml`.

use std::collections::BTreeMap;

use toml::{Table, Value};

use super::rustflags::{is_relative_path, meaningful};
use super::settings::{SettingRule, WatchedSettings};
use super::{BuildChange, BuildComparison};
use crate::model::path;
use crate::project::cargo::config::CargoFile;
use crate::project::cargo::graph::BuildGraph;
use crate::project::cargo::toolchain_file::ToolchainFile;
use crate::project::cargo::value::{arguments, canonical_text, entries, lookup};

const RUSTFLAGS: SettingRule =
    SettingRule::new("rustflags-changed", "so the same source compiles differently");
const ENV: SettingRule =
    SettingRule::new("env-changed", "and both the build and the tests can read it");
const LINKS: SettingRule =
    SettingRule::new("links-overridden", "and it stands in for a build script");
const TOOL: SettingRule =
    SettingRule::new("tool-replaced", "so plain `cargo test` depends on what that program does")
        .except_removal();
const ALIAS: SettingRule =
    SettingRule::new("keep-aliased", "so `cargo keep` no longer starts this tool").except_removal();
const TOOLCHAIN: SettingRule =
    SettingRule::new("toolchain-path", "so `cargo` itself comes from that directory")
        .except_removal();
const KEEP: SettingRule =
    SettingRule::new("keep-config-changed", "which changes how tests are run");

pub fn changes(sides: &BuildComparison, keep_configs: &[Option<String>; 2]) -> Vec<BuildChange> {
    let before = settings(&sides.before, keep_configs[0].as_deref());
    let mut after = settings(&sides.after, keep_configs[1].as_deref());
    // One more command that has to pass takes nothing away.
    for name in ["suite.lint", "suite.type-check", "suite.e2e"] {
        after.forget_if_new(&before, KEEP, name);
    }
    before.changes_to(&after)
}

fn settings(graph: &BuildGraph, keep_config: Option<&str>) -> WatchedSettings {
    let workspace = &graph.snapshot.layout.workspace;
    let mut settings = WatchedSettings::default();
    for config in &graph.configs {
        add_config(&mut settings, config);
    }
    add_rustflags(&mut settings, &graph.configs);
    if let Some(file) =
        ToolchainFile::in_tree(&graph.snapshot.files, workspace).filter(|file| file.is_path)
    {
        settings.set(TOOLCHAIN, "toolchain.path".into(), file.toolchain, &file.path);
    }
    let path = path::join(workspace, ".keep/config.toml");
    let keep_config: Table = keep_config.and_then(|text| text.parse().ok()).unwrap_or_default();
    let mut pending = Vec::from_iter(keep_config);
    while let Some((name, value)) = pending.pop() {
        match value {
            Value::Table(table) => pending
                .extend(table.into_iter().map(|(key, value)| (format!("{name}.{key}"), value))),
            _ => settings.set(KEEP, name, canonical_text(&value), &path),
        }
    }
    settings
}

/// The `[target]` tables, without those for platforms that cannot run a test process.
fn targets(config: &CargoFile) -> impl Iterator<Item = (&String, &Value)> {
    let is_foreign = |name: &str| {
        !name.starts_with("cfg(") && (name.starts_with("wasm") || name.contains("-none"))
    };
    entries(config.table.get("target")).filter(move |(name, _)| !is_foreign(name))
}

fn add_config(settings: &mut WatchedSettings, config: &CargoFile) {
    let mut set = |rule, name, value| settings.set(rule, name, value, &config.path);
    for (name, entry) in entries(config.table.get("env")) {
        let mut value = canonical_text(entry.get("value").unwrap_or(entry));
        for flag in ["force", "relative"] {
            if entry.get(flag) == Some(&true.into()) {
                value += &format!(" ({flag})");
            }
        }
        set(ENV, format!("env.{name}"), value);
    }
    if let Some(alias) = lookup(&config.table, &["alias", "keep"]) {
        set(ALIAS, "alias.keep".into(), arguments(Some(alias)).join(" "));
    }
    for key in ["rustc", "rustc-wrapper", "rustc-workspace-wrapper"] {
        let program = lookup(&config.table, &["build", key]).and_then(Value::as_str);
        if let Some(program) = program.filter(|program| !is_ordinary_compiler(program)) {
            set(TOOL, format!("build.{key}"), program.to_owned());
        }
    }
    for (target, table) in targets(config) {
        for (key, value) in entries(Some(table)) {
            let name = format!("target.{target}.{key}");
            match key.as_str() {
                "runner" => set(TOOL, name, arguments(Some(value)).join(" ")),
                "linker" if value.as_str().is_some_and(is_relative_path) => {
                    set(TOOL, name, canonical_text(value))
                }
                _ if value.is_table() => set(LINKS, name, canonical_text(value)),
                _ => {}
            }
        }
    }
}

fn is_ordinary_compiler(program: &str) -> bool {
    let name = path::file_name(program);
    !is_relative_path(program)
        && ["", "rustc", "sccache", "cachepot", "clippy-driver"].contains(&name)
}

fn add_rustflags(settings: &mut WatchedSettings, configs: &[CargoFile]) {
    const GENERAL: &str = "build.rustflags";
    let mut lists: BTreeMap<String, (Vec<String>, &str)> = BTreeMap::new();
    for config in configs {
        let general = config.table.get("build").map(|table| (GENERAL.to_owned(), table));
        let specific =
            targets(config).map(|(name, table)| (format!("target.{name}.rustflags"), table));
        for (name, table) in general.into_iter().chain(specific) {
            let Some(value) = table.get("rustflags") else { continue };
            let (flags, path) = lists.entry(name).or_default();
            // Cargo joins arrays from several files, but a string replaces what came before.
            if value.is_str() {
                flags.clear();
            }
            let own = arguments(Some(value));
            if path.is_empty() || !meaningful(&own).is_empty() {
                *path = &config.path;
            }
            flags.extend(own);
        }
    }
    // A target's flags are used instead of the general ones, so even harmless flags drop those.
    let general = lists.get(GENERAL).map(|(flags, _)| meaningful(flags)).unwrap_or_default();
    for (name, (flags, path)) in lists {
        let flags = meaningful(&flags);
        let is_in_effect = if name == GENERAL { !flags.is_empty() } else { flags != general };
        if is_in_effect {
            settings.set(RUSTFLAGS, name, flags, path);
        }
    }
}
