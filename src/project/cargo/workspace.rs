//! Finds the root of a workspace, its members and the local packages that they depend on.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use toml::{Table, Value};

use super::config::CargoFile;
use super::dependency::{DependencyKind, overrides};
use super::layout::Layout;
use super::manifest::{ManifestReader, WorkspaceDefaults, package_key};
use super::value::{lookup, strings};
use crate::model::path::{self, RepoPath};
use crate::project::tree::Files;

/// The root of the workspace that cargo would use from `dir`.
pub fn workspace_root(dir: &Path) -> Option<PathBuf> {
    let manifest = |dir: &Path| {
        let bytes = std::fs::read(dir.join("Cargo.toml")).ok()?;
        crate::os::text::decode(&bytes, "").ok()?.parse::<Table>().ok()
    };
    let package = dir.ancestors().find(|dir| dir.join("Cargo.toml").is_file())?;
    let own = manifest(package).unwrap_or_default();
    if let Some(root) = package_key(&own, "workspace").and_then(Value::as_str) {
        return package.join(root).canonicalize().ok();
    }
    let holds_package = |root: &&Path| match manifest(root) {
        Some(table) => may_hold(&table, root, package),
        // A root manifest that is broken for the moment must not move `.keep/`.
        None => root.join("Cargo.toml").is_file() && root.join(".keep").is_dir(),
    };
    let mut roots = package.ancestors().take_while(|dir| !dir.ends_with("target/package"));
    Some(roots.find(holds_package).unwrap_or(package).to_owned())
}

/// Whether the manifest in `root` defines a workspace that does not exclude `package`.
fn may_hold(manifest: &Table, root: &Path, package: &Path) -> bool {
    manifest.contains_key("workspace")
        && (root == package
            || !lists(manifest, "exclude", root, package)
            || lists(manifest, "members", root, package))
}

/// Whether `package` lies in one of the directories under `key` in the `[workspace]` table.
fn lists(manifest: &Table, key: &str, root: &Path, package: &Path) -> bool {
    strings(lookup(manifest, &["workspace", key])).any(|dir| package.starts_with(root.join(dir)))
}

impl Layout {
    /// Follows members, path dependencies and `patched` directories from the workspace's root.
    /// `add_outside` adds a directory from outside the tree to `files`.
    pub fn read(
        files: &mut Files,
        workspace: &RepoPath,
        patched: &[RepoPath],
        add_outside: &mut dyn FnMut(&mut Files, &RepoPath) -> Result<()>,
    ) -> Result<Self> {
        let root = CargoFile::root_manifest(files, workspace);
        let mut layout = Self { workspace: workspace.to_owned(), ..Self::default() };
        layout.has_default_members =
            lookup(&root.table, &["workspace", "default-members"]).is_some();
        let listed = listed_members(files, &root);
        let overrides = overrides(files, &root);
        let overridden = overrides.iter().filter_map(|entry| entry.source.dir());
        let patches: Vec<&RepoPath> = patched.iter().chain(overridden).collect();
        let mut pending: Vec<RepoPath> = listed.iter().chain(patches.clone()).cloned().collect();
        let mut visited = BTreeSet::new();
        let mut roots = BTreeMap::new();

        while let Some(dir) = pending.pop() {
            if !visited.insert(dir.clone()) {
                continue;
            }
            let real = files.resolve_links(&dir);
            if path::is_outside(&real) {
                add_outside(files, &real)?;
            }
            let manifest = dir.join("Cargo.toml");
            let table = match files.text(&manifest).map(|text| text.parse::<Table>()) {
                Some(Ok(table)) => table,
                Some(Err(error)) => {
                    layout.broken = Some((manifest, error.to_string()));
                    continue;
                }
                None => continue,
            };
            layout.test_selection.insert(manifest, test_selection(&table));
            let [top, here] = [workspace, &dir].map(|dir| files.on_disk(dir));
            // Unlike cargo, this also counts a package that only a patch leads to, unless it is excluded.
            let is_excluded_patch =
                patches.contains(&&dir) && lists(&root.table, "exclude", &top, &here);
            let is_member = listed.contains(&dir)
                || dir.is_within(workspace)
                    && may_hold(&root.table, &top, &here)
                    && !is_excluded_patch;
            let defaults = defaults_for(files, &dir, &table, &mut roots);
            let reader = ManifestReader { files, dir: &dir, table: &table, defaults };
            let Some(package) = reader.package(is_member) else { continue };
            for dependency in &package.all_dependencies {
                if is_member || dependency.kind != DependencyKind::Dev {
                    pending.extend(dependency.source.dir().cloned());
                }
            }
            layout.packages.push(package);
        }
        visited.extend(roots.into_keys().filter(|dir| path::is_outside(dir)));
        layout.manifests = visited.iter().map(|dir| dir.join("Cargo.toml")).collect();
        layout.packages.sort_by(|a, b| a.dir.cmp(&b.dir));
        Ok(Self { root_manifest: root, ..layout })
    }
}

/// The root directory itself, and each directory that `workspace.members` names.
fn listed_members(files: &Files, root: &CargoFile) -> BTreeSet<RepoPath> {
    let mut members = BTreeSet::from([root.base.clone()]);
    for pattern in strings(lookup(&root.table, &["workspace", "members"])) {
        if !pattern.contains(['*', '?', '[']) {
            members.insert(files.resolve_relative(&root.base, pattern));
        } else if let Ok(glob) =
            globset::GlobBuilder::new(&path::join("", pattern)).literal_separator(true).build()
        {
            let glob = glob.compile_matcher();
            let is_member = |dir: &RepoPath| {
                glob.is_match(dir.relative_to(&root.base))
                    && may_hold(&root.table, &files.on_disk(&root.base), &files.on_disk(dir))
            };
            let paths = files.iter().map(|(path, _)| path);
            let dirs =
                paths.filter(|path| path::file_name(path) == "Cargo.toml").map(RepoPath::parent);
            members.extend(dirs.chain(files.links().cloned()).filter(is_member));
        }
    }
    members
}

/// The values that the package in `dir` inherits. `roots` caches them by the workspace's directory.
fn defaults_for<'a>(
    files: &Files,
    dir: &RepoPath,
    manifest: &Table,
    roots: &'a mut BTreeMap<RepoPath, WorkspaceDefaults>,
) -> Option<&'a WorkspaceDefaults> {
    let named = package_key(manifest, "workspace").and_then(Value::as_str);
    let rooted = files.to_mirror_path(dir);
    let above = rooted.ancestors().map(|dir| files.to_repo_path(&dir));
    let above = above.filter(|root| root != dir || manifest.contains_key("workspace"));
    for root in named.map(|root| files.resolve_relative(dir, root)).into_iter().chain(above) {
        if !roots.contains_key(&root) {
            let table = files.toml(&root.join("Cargo.toml")).unwrap_or_default();
            let Some(workspace) = table.get("workspace") else { continue };
            roots.insert(root.clone(), WorkspaceDefaults::new(files, &root, workspace));
        }
        return roots.get(&root);
    }
    None
}

/// The values in a manifest that decide which tests are built.
fn test_selection(manifest: &Table) -> Vec<Option<Value>> {
    let targets = ["lib", "bin", "test"].map(|key| manifest.get(key));
    let discovery = ["autolib", "autobins", "autotests"].map(|key| package_key(manifest, key));
    let members =
        ["members", "default-members", "exclude"].map(|key| lookup(manifest, &["workspace", key]));
    let features = lookup(manifest, &["features", "default"]);
    [targets, discovery, members]
        .concat()
        .into_iter()
        .chain([features])
        .map(Option::<&Value>::cloned)
        .collect()
}
