//! The cargo config that the copy of a tree is built with.
//!
//! Projects depend on their config for cfgs, environment variables, profiles and registries, so those
//! are used. A setting that names a program (runners, wrappers, rustc, linkers, credential providers) or
//! an output directory is dropped. From outside the tree, only the sources of dependencies are taken, so
//! a verdict is the same on every machine.

mod file;
mod filter;

use anyhow::Result;
use toml::{Table, Value};

use super::cargo_home;
use super::value::{arguments, entries, lookup, table_at, values_mut};
use crate::model::path::{self, RepoPath};
use crate::model::problem::problem;
use crate::project::tree::Files;
pub use file::CargoFile;
use file::ConfigOrigin;
use filter::drop_programs_and_secrets;
pub use filter::{is_allowed_variable, may_bless};

const FROM_ANYWHERE: &[&str] =
    &["source", "registries", "registry", "patch", "paths", "net", "resolver"];
const FROM_THE_TREE: &[&str] = &["build", "target", "env", "profile", "unstable", "http"];

#[derive(Debug, Default)]
pub struct CargoConfig {
    /// All config files, merged. Its paths are relative to the root of a copy.
    table: Table,
    /// The directories of vendored dependencies.
    pub vendored: Vec<RepoPath>,
    /// The directories that `patch` and `paths` name.
    pub patched: Vec<RepoPath>,
    /// A file of the tree that cannot be read, with the reason.
    pub broken: Option<(RepoPath, String)>,
    /// A file that defines an alias named `keep`, which makes cargo run the alias instead of this tool.
    pub shadowing_alias: Option<String>,
    /// The config files outside the tree, merged. Plain cargo would use all of this.
    outside: Table,
}

impl CargoConfig {
    pub fn read(files: &Files, workspace: &RepoPath) -> Result<Self> {
        let mut config = Self::default();
        let rooted = files.to_mirror_path(workspace);
        let mut dirs: Vec<_> =
            rooted.ancestors().map(|dir| files.to_repo_path(&dir).join(".cargo")).collect();
        let home = cargo_home().and_then(|home| Some(files.resolve_absolute(home.to_str()?)));
        dirs.retain(|dir| Some(dir) != home.as_ref());
        // The farthest first, so that the nearest wins.
        for dir in home.iter().chain(dirs.iter().rev()) {
            let is_outside = path::is_outside(dir) || Some(dir) == home.as_ref();
            let origin = if is_outside { ConfigOrigin::Disk } else { ConfigOrigin::Tree };
            for file in CargoFile::configs_in(files, dir, origin)? {
                config.add(files, file, origin)?;
            }
        }
        config.add_registries_from_environment();
        // A panic says where it happened without debug info, and linking is much quicker with none.
        let manifest = CargoFile::root_manifest(files, workspace);
        if lookup(&manifest.table, &["profile", "dev", "debug"]).is_none() {
            table_at(&mut config.table, &["profile", "dev"]).entry("debug").or_insert(0.into());
        }
        Ok(config)
    }

    fn add(&mut self, files: &Files, file: CargoFile, origin: ConfigOrigin) -> Result<()> {
        let in_tree = origin == ConfigOrigin::Tree;
        let on_disk = files.on_disk(&file.path).display().to_string();
        if let Some(error) = file.error {
            if !in_tree {
                let message = format!("cannot read {on_disk}: {error}");
                return Err(problem(message, "correct it; cargo cannot read it either"));
            }
            self.broken = Some((file.path, error));
        }
        let mut table = file.table;
        if lookup(&table, &["alias", "keep"]).is_some() {
            self.shadowing_alias = Some(on_disk);
        }
        if !in_tree {
            merge(&mut self.outside, table.clone());
        }
        table.retain(|key, _| {
            FROM_ANYWHERE.contains(&key) || in_tree && FROM_THE_TREE.contains(&key)
        });
        drop_programs_and_secrets(&mut table);
        self.rebase_paths(&mut table, files, &file.base);
        merge(&mut self.table, table);
        Ok(())
    }

    fn add_registries_from_environment(&mut self) {
        for (variable, index) in std::env::vars_os() {
            if let Some(rest) = variable.to_string_lossy().strip_prefix("CARGO_REGISTRIES_")
                && let Some(name) = rest.strip_suffix("_INDEX")
                && let Some(index) = index.to_str()
            {
                // The variable's name does not say which of the two the manifest writes.
                for name in [name.to_lowercase(), name.to_lowercase().replace('_', "-")] {
                    let registry = table_at(&mut self.table, &["registries", &name]);
                    registry.insert("index".into(), index.into());
                }
            }
        }
    }

    /// Rewrites the paths in `table`, which start at `base`, to start at the root of a copy.
    fn rebase_paths(&mut self, table: &mut Table, files: &Files, base: &RepoPath) {
        let rebase = |value: &mut Value| {
            let located = files.resolve_relative(base, value.as_str()?);
            *value = files.to_mirror_path(&located).as_str().into();
            Some(located)
        };
        for source in values_mut(table, "source") {
            for key in ["directory", "local-registry"] {
                let dir = source.get_mut(key).and_then(rebase);
                self.vendored.extend(dir.filter(|dir| may_copy_source(files, key, dir)));
            }
        }
        for (_, patch) in values_mut(table, "patch").filter_map(Value::as_table_mut).flatten() {
            self.patched.extend(patch.get_mut("path").and_then(rebase));
        }
        let overrides = table.get_mut("paths").and_then(Value::as_array_mut);
        self.patched.extend(overrides.into_iter().flatten().filter_map(rebase));
        for key in ["cainfo", "proxy-cainfo"] {
            table
                .get_mut("http")
                .and_then(|http| http.get_mut(key))
                .filter(|it| it.as_str().is_some_and(|it| !it.starts_with('/')))
                .and_then(rebase);
        }
        for variable in values_mut(table, "env") {
            if variable.get("relative") == Some(&true.into()) {
                variable.get_mut("value").and_then(rebase);
            }
        }
    }

    /// The config for a build on `host`, as the file `.cargo/config.toml` at the root of a copy.
    pub fn for_host(&self, host: &str) -> Table {
        let mut table = self.table.clone();
        let build = table_at(&mut table, &["build"]);
        // A default target that cannot run here, such as a microcontroller, is not for tests.
        let system = host.split('-').nth(2).unwrap_or(host);
        let runs_here = |target: &str| {
            target.split('-').next() == host.split('-').next() && target.contains(system)
        };
        build.retain(|key, value| key != "target" || value.as_str().is_some_and(runs_here));
        table
    }

    /// The target triple that a build on `host` names, if it names one.
    pub fn target(&self, host: &str) -> Option<String> {
        lookup(&self.for_host(host), &["build", "target"])?.as_str().map(str::to_owned)
    }

    /// The names under `[env]` in the config files outside the tree, which tests do not get.
    pub fn outside_variables(&self) -> impl Iterator<Item = &String> {
        entries(self.outside.get("env")).map(|(name, _)| name)
    }

    /// The `rustflags` of the config files outside the tree, which the build does not get.
    pub fn outside_flags(&self) -> Vec<String> {
        let platforms = entries(self.outside.get("target")).map(|(_, platform)| platform);
        let sections = platforms.chain(self.outside.get("build"));
        sections.flat_map(|section| arguments(section.get("rustflags"))).collect()
    }

    /// The settings for the sources of dependencies, for a cargo that will read the tree's own config files.
    pub fn for_sources(&self) -> Table {
        let mut table = self.table.clone();
        table.retain(|key, _| FROM_ANYWHERE.contains(&key));
        table
    }

    /// The `[env]` table: each name, its value, and whether that is a path from the root of a copy.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &str, bool)> {
        entries(self.table.get("env")).filter_map(|(name, variable)| {
            let value = variable.get("value").unwrap_or(variable).as_str()?;
            let is_on = |key: &str| variable.get(key) == Some(&true.into());
            // Without `force`, cargo leaves a variable that is set already, as these two always are.
            let applies = is_on("force") || !["HOME", "PATH"].contains(&name.as_str());
            applies.then(|| (name.as_str(), value, is_on("relative")))
        })
    }
}

/// Whether the `[source]` directory that `key` names may be copied. One outside the tree must really hold
/// crates, so that a repository cannot hand its tests the user's other files.
fn may_copy_source(files: &Files, key: &str, dir: &RepoPath) -> bool {
    let is_crate = |entry: std::fs::DirEntry| match key {
        "directory" => entry.path().join(".cargo-checksum.json").exists(),
        _ => entry.path().extension().is_some_and(|extension| extension == "crate"),
    };
    !path::is_outside(&files.resolve_links(dir))
        || std::fs::read_dir(files.on_disk(dir)).into_iter().flatten().flatten().any(is_crate)
}

/// Merges `from` into `into`. Tables merge, arrays join and any other value replaces, as in cargo.
fn merge(into: &mut Table, from: Table) {
    for (key, value) in from {
        match (into.get_mut(&key), value) {
            (Some(Value::Table(into)), Value::Table(from)) => merge(into, from),
            (Some(Value::Array(into)), Value::Array(from)) => into.extend(from),
            (_, value) => {
                into.insert(key, value);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(written: &str, used: &str) {
        let mut table: Table = written.parse().unwrap();
        drop_programs_and_secrets(&mut table);
        let config = CargoConfig { table, ..CargoConfig::default() };
        assert_eq!(config.for_host("x86_64-unknown-linux-gnu"), used.parse().unwrap());
    }

    #[test]
    fn nothing_that_names_a_program_is_used() {
        check("build = { rustc = 'x', rustc-wrapper = 'x', target-dir = 'x' }", "[build]");
        check("target.t = { runner = 'true', linker = 'x' }", "[build]\n[target.t]");
        check(
            "registries.r = { index = 'i', token = 's', credential-provider = 'x' }",
            "registries.r.index = 'i'\n[build]",
        );
    }

    #[test]
    fn flags_stay_unless_they_name_a_program() {
        check(
            "build.rustflags = '--cfg a -C link-arg=-fuse-ld=mold -Clinker=x'",
            "build.rustflags = '--cfg a'",
        );
        check(
            "target.t.rustflags = ['-Dwarnings']",
            "target.t.rustflags = ['-Dwarnings']\n[build]",
        );
        check(
            "build.rustdocflags = ['--test-runtool', 'true', '--cfg', 'a', '--test-builder=x']",
            "build.rustdocflags = ['--cfg', 'a']",
        );
    }

    #[test]
    fn a_switch_that_blesses_snapshots_is_not_used() {
        check(
            "env = { TRYBUILD = 'overwrite', REGION = 'north' }",
            "env.REGION = 'north'\n[build]",
        );
    }

    #[test]
    fn a_default_target_stays_only_if_it_runs_here() {
        check("build.target = 'thumbv7em-none-eabi'", "[build]");
        let musl = "build.target = 'x86_64-unknown-linux-musl'";
        check(musl, musl);
    }
}
