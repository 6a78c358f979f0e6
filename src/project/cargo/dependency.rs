//! Dependencies, and the `[patch]` and `[replace]` entries that override them.

use cargo_toml::DependencyDetail;
use toml::Value;

use super::config::CargoFile;
use super::manifest::deserialize_keys;
use super::value::entries;
use crate::model::path::RepoPath;
use crate::project::tree::Files;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DependencyKind {
    Normal,
    Dev,
    Build,
}

#[derive(Clone, Debug)]
pub struct Dependency {
    /// The name under which the manifest lists it.
    pub key: String,
    pub package: String,
    pub kind: DependencyKind,
    pub source: DependencySource,
    pub is_optional: bool,
    /// The features that it turns on, including `default` unless that is turned off.
    pub features: Vec<String>,
}

impl Dependency {
    pub fn crate_name(&self) -> String {
        self.key.replace('-', "_")
    }
}

/// The origin of a package, without its version or git revision.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DependencySource {
    Registry(String),
    Git(String),
    Path(RepoPath),
}

impl DependencySource {
    /// The source of an entry whose relative path starts at `base`.
    pub(super) fn of(files: &Files, base: &RepoPath, entry: &DependencyDetail) -> Self {
        if let Some(path) = &entry.path {
            Self::Path(files.resolve_relative(base, path))
        } else if let Some(url) = &entry.git {
            Self::Git(url.trim_end_matches('/').trim_end_matches(".git").to_owned())
        } else {
            let registry = entry.registry.as_deref().or(entry.registry_index.as_deref());
            Self::Registry(registry.unwrap_or("crates-io").to_owned())
        }
    }

    pub fn dir(&self) -> Option<&RepoPath> {
        if let Self::Path(dir) = self { Some(dir) } else { None }
    }
}

impl std::fmt::Display for DependencySource {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Registry(place) | Self::Git(place) => f.write_str(place),
            Self::Path(dir) => {
                write!(f, "the directory {}", if dir.is_empty() { "." } else { dir.as_str() })
            }
        }
    }
}

/// Parses an entry that inherits nothing. A bare version is the default entry.
pub(super) fn parse_entry(entry: &Value) -> DependencyDetail {
    let source = ["package", "path", "git", "rev", "tag", "branch", "registry", "registry-index"];
    let keys = source.into_iter().chain(["optional", "features", "default-features"]);
    deserialize_keys(entry, keys).unwrap_or_default()
}

/// An entry of `[patch]` or `[replace]`.
pub struct DependencyOverride {
    /// The dotted key of the entry, such as `patch.crates-io.log`.
    pub key: String,
    pub is_patch: bool,
    pub package: String,
    pub source: DependencySource,
    pub revision: Option<String>,
}

pub fn overrides(files: &Files, file: &CargoFile) -> Vec<DependencyOverride> {
    let read = |registry: Option<&String>, (spec, entry): (&String, &Value)| {
        let entry = parse_entry(entry);
        // `[replace]` has package ids as keys, such as `log:1.0.0` or `https://host/repo#log@1.0.0`.
        let name = spec.rsplit('#').next().and_then(|id| id.split([':', '@']).next());
        DependencyOverride {
            key: registry.map_or(format!("replace.{spec}"), |name| format!("patch.{name}.{spec}")),
            is_patch: registry.is_some(),
            source: DependencySource::of(files, &file.base, &entry),
            package: entry.package.as_deref().or(name).unwrap_or(spec).to_owned(),
            revision: entry.rev.or(entry.tag).or(entry.branch),
        }
    };
    let patches = entries(file.table.get("patch")).flat_map(|(registry, patches)| {
        entries(Some(patches)).map(move |patch| read(Some(registry), patch))
    });
    patches.chain(entries(file.table.get("replace")).map(|entry| read(None, entry))).collect()
}
