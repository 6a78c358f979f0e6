//! Cargo's configuration, the toolchain file and our own configuration.

use std::collections::BTreeMap;

use toml::Value;

use super::rustflags::{is_relative_path, meaningful};
use super::settings::{Rule, Settings};
use super::tree::{Document, Tree, ancestors, entries, get, join, read_toml, show, strings};
use super::{BuildChange, Sides};

const RUSTFLAGS: Rule = Rule {
    id: "rustflags-changed",
    effect: "so the same source compiles differently",
    reports_removal: true,
};
const ENV: Rule = Rule {
    id: "env-changed",
    effect: "and both the build and the tests can read it",
    reports_removal: true,
};
const LINKS: Rule = Rule {
    id: "links-overridden",
    effect: "and it stands in for a build script",
    reports_removal: true,
};
const TOOL: Rule = Rule {
    id: "tool-replaced",
    effect: "so plain `cargo test` depends on what that program does",
    reports_removal: false,
};
const ALIAS: Rule = Rule {
    id: "keep-aliased",
    effect: "so `cargo keep` no longer starts this tool",
    reports_removal: false,
};
const TOOLCHAIN: Rule = Rule {
    id: "toolchain-path",
    effect: "so `cargo` itself comes from that folder",
    reports_removal: false,
};
const KEEP: Rule = Rule {
    id: "keep-config-changed",
    effect: "which changes how tests are run",
    reports_removal: true,
};

pub fn changes(sides: &Sides) -> Vec<BuildChange> {
    let (before, mut after) = (settings(&sides.before.tree), settings(&sides.after.tree));
    // One more command that has to pass takes nothing away.
    for name in ["suite.lint", "suite.type-check", "suite.e2e"] {
        after.forget_if_new(&before, KEEP, name);
    }
    before.changes_to(&after)
}

fn settings(tree: &Tree) -> Settings {
    let mut settings = Settings::default();
    for config in &tree.configs {
        add_config(&mut settings, config);
    }
    add_rustflags(&mut settings, tree);
    if let Some((path, toolchain)) = toolchain_path(tree) {
        settings.set(TOOLCHAIN, "toolchain.path".into(), toolchain, &path);
    }
    let path = join(tree.workspace, ".keep/config.toml");
    let mut pending = Vec::from_iter(read_toml(tree.files, &path).unwrap_or_default());
    while let Some((name, value)) = pending.pop() {
        match value {
            Value::Table(table) => {
                pending.extend(table.into_iter().map(|(key, it)| (format!("{name}.{key}"), it)))
            }
            _ => settings.set(KEEP, name, show(&value), &path),
        }
    }
    settings
}

/// The `[target]` tables, without those for platforms that cannot run a test process.
fn targets(config: &Document) -> impl Iterator<Item = (&String, &Value)> {
    let is_foreign = |name: &str| {
        !name.starts_with("cfg(") && (name.starts_with("wasm") || name.contains("-none"))
    };
    entries(config.table.get("target")).filter(move |(name, _)| !is_foreign(name))
}

fn arguments(value: &Value) -> Vec<String> {
    match value {
        Value::String(line) => line.split_whitespace().map(String::from).collect(),
        _ => strings(Some(value)).map(String::from).collect(),
    }
}

fn add_config(settings: &mut Settings, config: &Document) {
    let mut set = |rule, name, value| settings.set(rule, name, value, &config.path);
    for (name, entry) in entries(config.table.get("env")) {
        let flags = ["force", "relative"]
            .into_iter()
            .filter(|it| entry.get(it).and_then(Value::as_bool) == Some(true));
        let flags: String = flags.map(|flag| format!(" ({flag})")).collect();
        set(ENV, format!("env.{name}"), show(entry.get("value").unwrap_or(entry)) + &flags);
    }
    if let Some(alias) = get(&config.table, &["alias", "keep"]) {
        set(ALIAS, "alias.keep".into(), arguments(alias).join(" "));
    }
    for key in ["rustc", "rustc-wrapper", "rustc-workspace-wrapper"] {
        let program = get(&config.table, &["build", key]).and_then(Value::as_str);
        if let Some(program) = program.filter(|program| !is_ordinary_compiler(program)) {
            set(TOOL, format!("build.{key}"), program.to_owned());
        }
    }
    for (target, table) in targets(config) {
        for (key, value) in entries(Some(table)) {
            let name = format!("target.{target}.{key}");
            match key.as_str() {
                "runner" => set(TOOL, name, arguments(value).join(" ")),
                "linker" if value.as_str().is_some_and(is_relative_path) => {
                    set(TOOL, name, show(value))
                }
                _ if value.is_table() => set(LINKS, name, show(value)),
                _ => {}
            }
        }
    }
}

fn is_ordinary_compiler(program: &str) -> bool {
    let name = program.rsplit('/').next().unwrap_or(program);
    !is_relative_path(program)
        && ["", "rustc", "sccache", "cachepot", "clippy-driver"].contains(&name)
}

fn add_rustflags(settings: &mut Settings, tree: &Tree) {
    const GENERAL: &str = "build.rustflags";
    let mut lists: BTreeMap<String, (Vec<String>, &str)> = BTreeMap::new();
    for config in &tree.configs {
        let general =
            get(&config.table, &["build", "rustflags"]).map(|it| (GENERAL.to_owned(), it));
        let specific = targets(config).filter_map(|(target, table)| {
            Some((format!("target.{target}.rustflags"), table.get("rustflags")?))
        });
        for (name, value) in general.into_iter().chain(specific) {
            let (flags, path) = lists.entry(name).or_default();
            // Cargo joins arrays from several files, but a string replaces what came before.
            if value.is_str() {
                flags.clear();
            }
            let own = arguments(value);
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

/// The nearest toolchain file and the directory that it names, if it names one.
fn toolchain_path(tree: &Tree) -> Option<(String, String)> {
    let (path, text) = ancestors(tree.workspace)
        .flat_map(|dir| ["rust-toolchain", "rust-toolchain.toml"].map(|name| join(dir, name)))
        .find_map(|path| tree.files.read(&path).map(|text| (path, text)))?;
    let is_path = |name: &&str| name.contains(['/', '\\']);
    let toolchain = match read_toml(tree.files, &path) {
        Some(table) => {
            let field = |key| get(&table, &["toolchain", key]).and_then(Value::as_str);
            field("path").or(field("channel").filter(is_path))?.to_owned()
        }
        None => Some(text.trim()).filter(is_path)?.to_owned(),
    };
    Some((path, toolchain))
}
