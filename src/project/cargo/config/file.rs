//! Finds and parses cargo's config files, with the files that they include.

use anyhow::Result;
use toml::Table;

use crate::model::path;
use crate::os::{file, text};
use crate::project::cargo::value::items;
use crate::project::tree::Files;

/// A bound on includes that lead in circles through symlinks.
const MAX_FILES: usize = 64;

/// A config file or a root manifest, as it is written. Both can hold profiles and patches.
#[derive(Debug, Default)]
pub struct CargoFile {
    pub path: String,
    /// The directory that relative paths in the file start from.
    pub base: String,
    pub table: Table,
    /// The reason why the file cannot be parsed. Its table is then empty.
    pub error: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ConfigOrigin {
    Tree,
    Disk,
}

impl CargoFile {
    pub fn root_manifest(files: &Files, workspace: &str) -> Self {
        let path = path::join(workspace, "Cargo.toml");
        Self::parse(&files.read(&path).ok().flatten().unwrap_or_default(), path, workspace.into())
    }

    /// The config files of the tree that apply to `workspace`. Later ones override earlier ones.
    pub fn configs_in_tree(files: &Files, workspace: &str) -> Vec<Self> {
        let dirs = Vec::from_iter(path::ancestors(workspace).map(|dir| path::join(dir, ".cargo")));
        let read = |dir: &String| Self::configs_in(files, dir, ConfigOrigin::Tree).ok();
        dirs.iter().rev().filter_map(read).flatten().collect()
    }

    /// The config file in `dir`, after the files that it includes and overrides.
    pub(super) fn configs_in(files: &Files, dir: &str, origin: ConfigOrigin) -> Result<Vec<Self>> {
        let read = |path: &str| match origin {
            ConfigOrigin::Tree => files.read(path),
            ConfigOrigin::Disk => Ok(file::read(&files.on_disk(path)).ok()),
        };
        // Where both exist, cargo reads the one without an extension.
        let name =
            if read(&path::join(dir, "config"))?.is_some() { "config" } else { "config.toml" };
        let mut pending = vec![path::join(dir, name)];
        let mut found: Vec<Self> = Vec::new();
        while let Some(path) = pending.pop().filter(|_| found.len() < MAX_FILES) {
            let is_new = found.iter().all(|known| known.path != path);
            let Some(bytes) = read(&path)?.filter(|_| is_new) else { continue };
            let base = files.locate(&path, "../..");
            let config = Self::parse(&bytes, path, base);
            let includes = items(config.table.get("include")).iter();
            let written = includes.filter_map(|entry| entry.get("path").unwrap_or(entry).as_str());
            pending.extend(written.map(|to| files.locate(path::parent(&config.path), to)));
            found.push(config);
        }
        found.reverse();
        Ok(found)
    }

    fn parse(bytes: &[u8], path: String, base: String) -> Self {
        match text::decode(bytes, &path).and_then(|text| Ok(text.parse()?)) {
            Ok(table) => Self { path, base, table, error: None },
            Err(error) => Self { path, base, table: Table::new(), error: Some(error.to_string()) },
        }
    }
}
