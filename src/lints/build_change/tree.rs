//! TOML files and paths in one tree.

use toml::{Table, Value};

use super::Files;

/// Cargo refuses circular includes; this only has to end.
const MAX_CONFIG_FILES: usize = 64;

pub struct Tree<'a> {
    pub files: &'a dyn Files,
    pub workspace: &'a str,
    pub root_manifest: Document,
    /// Cargo's configuration files, the one that wins last.
    pub configs: Vec<Document>,
}

pub struct Document {
    pub path: String,
    /// The directory that its relative paths start from.
    pub base: String,
    pub table: Table,
}

impl<'a> Tree<'a> {
    pub fn new(files: &'a dyn Files, workspace: &'a str) -> Tree<'a> {
        let path = join(workspace, "Cargo.toml");
        let table = read_toml(files, &path).unwrap_or_default();
        let root_manifest = Document { path, base: workspace.to_owned(), table };
        let mut configs = Vec::new();
        for dir in ancestors(workspace) {
            // Where both exist, cargo reads the one without an extension.
            let names = [".cargo/config", ".cargo/config.toml"].map(|name| join(dir, name));
            if let Some(path) = names.into_iter().find(|path| files.read(path).is_some()) {
                read_config(files, path, &mut configs);
            }
        }
        configs.reverse();
        Tree { files, workspace, root_manifest, configs }
    }

    /// The root manifest, then the configuration that overrides it.
    pub fn layers(&self) -> impl Iterator<Item = &Document> {
        [&self.root_manifest].into_iter().chain(&self.configs)
    }
}

/// Adds a file and then what it includes, the one that wins first.
fn read_config(files: &dyn Files, path: String, configs: &mut Vec<Document>) {
    if configs.len() >= MAX_CONFIG_FILES || configs.iter().any(|known| known.path == path) {
        return;
    }
    let table = read_toml(files, &path).unwrap_or_default();
    let dir = parent(&path).to_owned();
    let includes: Vec<_> = list(table.get("include"))
        .iter()
        .filter_map(|entry| entry.as_str().or_else(|| entry.get("path")?.as_str()))
        .map(|include| join(&dir, include))
        .collect();
    configs.push(Document { path, base: parent(&dir).to_owned(), table });
    for include in includes.into_iter().rev() {
        read_config(files, include, configs);
    }
}

pub fn read_toml(files: &dyn Files, path: &str) -> Option<Table> {
    files.read(path)?.trim_start_matches('\u{feff}').replace("\r\n", "\n").parse().ok()
}

pub fn get<'t>(table: &'t Table, keys: &[&str]) -> Option<&'t Value> {
    let (first, rest) = keys.split_first()?;
    rest.iter().try_fold(table.get(*first)?, |value, key| value.get(key))
}

/// The entries of a table, or none if it is something else.
pub fn entries(value: Option<&Value>) -> impl Iterator<Item = (&String, &Value)> {
    value.and_then(Value::as_table).into_iter().flatten()
}

/// The items of an array; any other value is a list of one.
pub fn list(value: Option<&Value>) -> &[Value] {
    match value {
        Some(Value::Array(items)) => items,
        Some(one) => std::slice::from_ref(one),
        None => &[],
    }
}

pub fn strings(value: Option<&Value>) -> impl Iterator<Item = &str> {
    list(value).iter().filter_map(Value::as_str)
}

/// A value in one spelling, with tables in the order of their keys.
pub fn show(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(show)).join(", ")),
        Value::Table(table) => {
            let mut parts: Vec<_> =
                table.iter().map(|(key, it)| format!("{key} = {}", show(it))).collect();
            parts.sort();
            format!("{{ {} }}", parts.join(", "))
        }
        other => other.to_string(),
    }
}

/// `relative` as seen from `dir`, without `.` and with `..` only at the start.
pub fn join(dir: &str, relative: &str) -> String {
    if relative.starts_with('/') {
        return relative.to_owned();
    }
    let mut parts = Vec::new();
    for part in dir.split('/').chain(relative.split(['/', '\\'])) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => {
                parts.pop();
            }
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(dir, _)| dir)
}

/// `dir`, then each directory above it up to the root of the repository.
pub fn ancestors(dir: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(dir), |dir| (!dir.is_empty()).then(|| parent(dir)))
}

/// The rest of `path`, if it is below `dir`.
pub fn within<'p>(dir: &str, path: &'p str) -> Option<&'p str> {
    if dir.is_empty() { Some(path) } else { path.strip_prefix(dir)?.strip_prefix('/') }
}
