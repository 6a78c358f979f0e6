//! Finds and parses cargo's config files, with the files that they include.

use anyhow::Result;
use toml::Table;

use crate::model::path::RepoPath;
use crate::os::{file, text};
use crate::project::cargo::value::items;
use crate::project::tree::Files;

/// A bound on includes that lead in circles through symlinks.
const MAX_FILES: usize = 64;

/// A config file or a root manifest, as it is written. Both can hold profiles and patches.
#[derive(Debug, Default)]
pub struct CargoFile {
    pub path: RepoPath,
    /// The directory that relative paths in the file start from.
    pub base: RepoPath,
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
    pub fn root_manifest(files: &Files, workspace: &RepoPath) -> Self {
        let path = workspace.join("Cargo.toml");
        Self::parse(&files.read(&path).ok().flatten().unwrap_or_default(), path, workspace.clone())
    }

    /// The config files of the tree that apply to `workspace`. Later ones override earlier ones.
    pub fn configs_in_tree(files: &Files, workspace: &RepoPath) -> Vec<Self> {
        let dirs = Vec::from_iter(workspace.ancestors().map(|dir| dir.join(".cargo")));
        let read = |dir: &RepoPath| Self::configs_in(files, dir, ConfigOrigin::Tree).ok();
        dirs.iter().rev().filter_map(read).flatten().collect()
    }

    /// The config file in `dir`, after the files that it includes and overrides.
    pub(super) fn configs_in(
        files: &Files,
        dir: &RepoPath,
        origin: ConfigOrigin,
    ) -> Result<Vec<Self>> {
        let read = |path: &RepoPath| match origin {
            ConfigOrigin::Tree => files.read(path),
            ConfigOrigin::Disk => Ok(file::read(&files.on_disk(path)).ok()),
        };
        // Where both exist, cargo reads the one without an extension.
        let name = if read(&dir.join("config"))?.is_some() { "config" } else { "config.toml" };
        let mut pending = vec![dir.join(name)];
        let mut found: Vec<Self> = Vec::new();
        while let Some(path) = pending.pop().filter(|_| found.len() < MAX_FILES) {
            let is_new = found.iter().all(|known| known.path != path);
            let Some(bytes) = read(&path)?.filter(|_| is_new) else { continue };
            let base = files.resolve_relative(&path, "../..");
            let config = Self::parse(&bytes, path, base);
            let includes = items(config.table.get("include")).iter();
            let written = includes.filter_map(|entry| entry.get("path").unwrap_or(entry).as_str());
            pending.extend(written.map(|to| files.resolve_relative(&config.path.parent(), to)));
            found.push(config);
        }
        found.reverse();
        Ok(found)
    }

    fn parse(bytes: &[u8], path: RepoPath, base: RepoPath) -> Self {
        match text::decode(bytes, &path).and_then(|text| Ok(text.parse()?)) {
            Ok(table) => Self { path, base, table, error: None },
            Err(error) => Self { path, base, table: Table::new(), error: Some(error.to_string()) },
        }
    }
}
