//! The cargo config that the copy is built with.
//!
//! Honest projects depend on their config for cfgs, variables, profiles and registries, so those are
//! honoured. Whatever names a program (runners, wrappers, rustc, linkers, credential providers) or a
//! place for output is left behind, by keeping only the keys that are listed here. From outside the tree,
//! only the places that dependencies come from are taken, so a verdict is the same on every machine.

use anyhow::Result;
use toml::{Table, Value};

use super::{cargo_home, entries, lookup};
use crate::model::path;
use crate::model::problem::problem;
use crate::os::{file, text};
use crate::project::tree::Files;

const FROM_ANYWHERE: &[&str] =
    &["source", "registries", "registry", "patch", "paths", "net", "resolver"];
const FROM_THE_TREE: &[&str] = &["build", "target", "env", "profile", "unstable"];

#[derive(Debug, Default)]
pub struct CargoConfig {
    /// Every layer merged. Its paths are relative to the root of a copy.
    table: Table,
    /// Folders of vendored dependencies, in the tree's terms.
    pub vendored: Vec<String>,
    /// Packages that `patch` and `paths` name, in the tree's terms.
    pub patched: Vec<String>,
    /// A file of the tree that cannot be read, with the reason.
    pub broken: Option<(String, String)>,
    /// A file that defines an alias named `keep`, which makes cargo run that in our place.
    pub shadowing_alias: Option<String>,
}

impl CargoConfig {
    pub fn read(files: &Files, workspace: &str) -> Result<Self> {
        let mut config = Self::default();
        let rooted = files.rooted(workspace);
        let mut folders: Vec<String> =
            path::ancestors(&rooted).map(|at| path::join(&files.unrooted(at), ".cargo")).collect();
        let home = cargo_home().and_then(|home| Some(files.locate("", home.to_str()?)));
        folders.retain(|folder| Some(folder) != home.as_ref());
        // The farthest first, so that the nearest wins.
        for folder in home.iter().chain(folders.iter().rev()) {
            let is_own = !path::is_outside(folder) && Some(folder) != home.as_ref();
            for name in ["config", "config.toml"] {
                if config.add_file(files, &path::join(folder, name), is_own, 0)? {
                    break;
                }
            }
        }
        for (variable, index) in
            std::env::vars_os().filter_map(|(k, v)| k.into_string().ok().zip(v.into_string().ok()))
        {
            if let Some(name) = variable
                .strip_prefix("CARGO_REGISTRIES_")
                .and_then(|rest| rest.strip_suffix("_INDEX"))
            {
                // The variable's name does not say which of the two the manifest writes.
                for name in [name.to_lowercase(), name.to_lowercase().replace('_', "-")] {
                    table_at(&mut config.table, &["registries", &name])
                        .insert("index".into(), index.clone().into());
                }
            }
        }
        Ok(config)
    }

    /// False if there is no such file.
    fn add_file(&mut self, files: &Files, file: &str, is_own: bool, depth: usize) -> Result<bool> {
        let bytes = if is_own { files.read(file)? } else { file::read(&files.on_disk(file)).ok() };
        let Some(bytes) = bytes.filter(|_| depth < 8) else {
            return Ok(false);
        };
        let mut layer = match text::decode(&bytes, file).and_then(|text| Ok(text.parse::<Table>()?))
        {
            Ok(layer) => layer,
            Err(error) if is_own => {
                self.broken = Some((file.to_owned(), error.to_string()));
                return Ok(true);
            }
            Err(error) => {
                let message = format!("cannot read {}: {error}", files.on_disk(file).display());
                return Err(problem(message, "correct it; cargo cannot read it either"));
            }
        };
        for included in layer.get("include").and_then(Value::as_array).into_iter().flatten() {
            if let Some(written) = included.get("path").unwrap_or(included).as_str() {
                self.add_file(
                    files,
                    &files.locate(path::parent(file), written),
                    is_own,
                    depth + 1,
                )?;
            }
        }
        if lookup(&layer, &["alias", "keep"]).is_some() {
            self.shadowing_alias = Some(files.on_disk(file).display().to_string());
        }
        layer.retain(|key, _| {
            FROM_ANYWHERE.contains(&key) || is_own && FROM_THE_TREE.contains(&key)
        });
        drop_programs_and_secrets(&mut layer);
        self.anchor_paths(&mut layer, files, &files.locate(file, "../.."));
        merge(&mut self.table, layer);
        Ok(true)
    }

    /// Paths in a config are relative to the folder above its own.
    fn anchor_paths(&mut self, layer: &mut Table, files: &Files, folder: &str) {
        let anchor = |value: &mut Value| {
            let located = files.locate(folder, value.as_str()?);
            *value = files.rooted(&located).into();
            Some(located)
        };
        for source in values_at(layer, "source") {
            for (key, marker) in [("directory", ".cargo-checksum.json"), ("local-registry", "")] {
                // Only a real store of crates is brought in from outside the tree.
                let is_store = |at: &String| {
                    let inside =
                        std::fs::read_dir(files.on_disk(at)).into_iter().flatten().flatten();
                    !path::is_outside(&files.real(at))
                        || inside.into_iter().any(|entry| match marker {
                            "" => entry.path().extension().is_some_and(|kind| kind == "crate"),
                            _ => entry.path().join(marker).exists(),
                        })
                };
                self.vendored.extend(source.get_mut(key).and_then(anchor).filter(is_store));
            }
        }
        for spec in values_at(layer, "patch")
            .filter_map(Value::as_table_mut)
            .flat_map(|specs| specs.iter_mut())
        {
            self.patched.extend(spec.1.get_mut("path").and_then(anchor));
        }
        let overrides = layer.get_mut("paths").and_then(Value::as_array_mut);
        self.patched.extend(overrides.into_iter().flatten().filter_map(anchor));
        for variable in values_at(layer, "env")
            .filter(|variable| variable.get("relative") == Some(&true.into()))
        {
            variable.get_mut("value").and_then(anchor);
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
        build.entry("rustflags").or_insert_with(|| Value::Array(Vec::new()));
        for (_, section) in table.iter_mut() {
            let Some(section) = section.as_table_mut() else { continue };
            adjust_flags(section);
            section
                .iter_mut()
                .filter_map(|(_, platform)| platform.as_table_mut())
                .for_each(adjust_flags);
        }
        table
    }

    /// Only where dependencies come from, for a cargo that will read the tree's own config files.
    pub fn for_sources(&self) -> Table {
        let mut table = self.table.clone();
        table.retain(|key, _| FROM_ANYWHERE.contains(&key));
        table
    }

    /// The `[env]` table: each name, its value, and whether that is a path from the root of a copy.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &str, bool)> {
        entries(self.table.get("env")).filter_map(|(name, variable)| {
            let value = variable.get("value").unwrap_or(variable).as_str()?;
            Some((name.as_str(), value, variable.get("relative") == Some(&true.into())))
        })
    }
}

pub fn table_at<'a>(table: &'a mut Table, keys: &[&str]) -> &'a mut Table {
    keys.iter().fold(table, |table, key| {
        let value = table.entry(*key).or_insert_with(|| Table::new().into());
        if !value.is_table() {
            *value = Table::new().into();
        }
        value.as_table_mut().expect("it was just made a table")
    })
}

fn values_at<'a>(table: &'a mut Table, key: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    table
        .get_mut(key)
        .and_then(Value::as_table_mut)
        .into_iter()
        .flat_map(|table| table.iter_mut())
        .map(|(_, value)| value)
}

fn drop_programs_and_secrets(layer: &mut Table) {
    let keep = |value: Option<&mut Value>, wanted: &dyn Fn(&str, &Value) -> bool| {
        value
            .and_then(Value::as_table_mut)
            .into_iter()
            .for_each(|table| table.retain(|key, value| wanted(key, value)));
    };
    keep(layer.get_mut("build"), &|key, _| matches!(key, "rustflags" | "target" | "incremental"));
    keep(layer.get_mut("registry"), &|key, _| key == "default");
    keep(layer.get_mut("env"), &|key, _| !key.starts_with("RUSTC") || key == "RUSTC_BOOTSTRAP");
    for registry in values_at(layer, "registries") {
        keep(Some(registry), &|key, value| {
            matches!(key, "index" | "protocol")
                || key == "credential-provider" && value.as_str() == Some("cargo:token")
        });
    }
    for platform in values_at(layer, "target") {
        // A table here stands in for the build script of a `links` package.
        keep(Some(platform), &|key, value| key == "rustflags" || value.is_table());
    }
}

/// Tables merge, arrays join and any other value replaces, as in cargo.
fn merge(into: &mut Table, from: Table) {
    for (key, value) in from {
        match (into.get_mut(&key), value) {
            (Some(Value::Table(into)), Value::Table(from)) => merge(into, from),
            (Some(Value::Array(into)), Value::Array(from)) => into.extend(from),
            (_, value) => drop(into.insert(key, value)),
        }
    }
}

/// Caps lints, so that an unused import cannot break a pinned test, and drops the choice of linker, which
/// the sandbox may lack and which does not change what a test means.
fn adjust_flags(section: &mut Table) {
    let written: Vec<String> = match section.get("rustflags") {
        Some(Value::String(line)) => line.split_whitespace().map(str::to_owned).collect(),
        list @ Some(Value::Array(_)) => super::strings(list).map(str::to_owned).collect(),
        _ => return,
    };
    let mut flags: Vec<String> = Vec::new();
    for flag in written {
        let setting = flag.trim_start_matches("--codegen=").trim_start_matches("-C").trim_start();
        if setting.starts_with("linker=")
            || ["-fuse-ld=", "--ld-path="].iter().any(|choice| flag.contains(choice))
        {
            flags.pop_if(|last| last == "-C" || last == "--codegen");
        } else {
            flags.push(flag);
        }
    }
    flags.push("--cap-lints=allow".into());
    section.insert("rustflags".into(), flags.into());
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(written: &str, used: &str) {
        let mut table: Table = written.parse().unwrap();
        drop_programs_and_secrets(&mut table);
        let mut table =
            CargoConfig { table, ..CargoConfig::default() }.for_host("x86_64-unknown-linux-gnu");
        let last = table_at(&mut table, &["build"])["rustflags"].as_array_mut().unwrap().pop();
        assert_eq!(last, Some("--cap-lints=allow".into()));
        assert_eq!(table, used.parse().unwrap(), "{written}");
    }

    #[test]
    fn nothing_that_names_a_program_is_used() {
        check(
            "build = { rustc = 'x', rustc-wrapper = 'x', target-dir = 'x' }",
            "build.rustflags = []",
        );
        check(
            "target.t = { runner = 'true', linker = 'x' }",
            "build.rustflags = []\ntarget.t = {}",
        );
        check(
            "registries.r = { index = 'i', token = 's', credential-provider = 'x' }",
            "build.rustflags = []\nregistries.r.index = 'i'",
        );
    }

    #[test]
    fn flags_stay_but_for_the_choice_of_linker() {
        check(
            "build.rustflags = '--cfg a -C link-arg=-fuse-ld=mold -Clinker=x'",
            "build.rustflags = ['--cfg', 'a']",
        );
        check(
            "target.t.rustflags = ['-Dwarnings']",
            "build.rustflags = []\ntarget.t.rustflags = ['-Dwarnings', '--cap-lints=allow']",
        );
    }

    #[test]
    fn a_default_target_stays_only_if_it_runs_here() {
        check("build.target = 'thumbv7em-none-eabi'", "build.rustflags = []");
        check(
            "build.target = 'x86_64-unknown-linux-musl'",
            "build = { rustflags = [], target = 'x86_64-unknown-linux-musl' }",
        );
    }
}
