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
const FLAG_LISTS: [&str; 2] = ["rustflags", "rustdocflags"];

/// Environment variables with which snapshot libraries rewrite or skip what a test expects.
const SNAPSHOT_SWITCHES: &[&str] = &[
    "INSTA_UPDATE",
    "INSTA_FORCE_PASS",
    "INSTA_FORCE_UPDATE",
    "INSTA_FORCE_UPDATE_SNAPSHOTS",
    "INSTA_GLOB_FILTER",
    "INSTA_WORKSPACE_ROOT",
    "UPDATE_EXPECT",
    "SNAPSHOTS",
    "TRYCMD",
    "TRYBUILD",
    "UPDATE_GOLDENFILES",
    "REGENERATE_GOLDENFILES",
];

/// Whether an environment variable sounds like one that has a test rewrite what it expects.
pub fn may_bless(name: &str) -> bool {
    let is_variable = name.bytes().all(|it| it.is_ascii_uppercase() || it == b'_');
    let words = ["BLESS", "UPDATE", "OVERWRITE", "REGEN"];
    SNAPSHOT_SWITCHES.contains(&name) || is_variable && words.iter().any(|word| name.contains(word))
}

/// Whether a project may give its tests an environment variable of this name.
pub fn is_allowed_variable(name: &str) -> bool {
    !SNAPSHOT_SWITCHES.contains(&name) && !name.contains(['=', '\0'])
}

#[derive(Debug, Default)]
pub struct CargoConfig {
    /// Every layer merged. Its paths are relative to the root of a copy.
    table: Table,
    /// Directories of vendored dependencies, in the tree's terms.
    pub vendored: Vec<String>,
    /// Packages that `patch` and `paths` name, in the tree's terms.
    pub patched: Vec<String>,
    /// A file of the tree that cannot be read, with the reason.
    pub broken: Option<(String, String)>,
    /// A file that defines an alias named `keep`, which makes cargo run that in our place.
    pub shadowing_alias: Option<String>,
    /// The config files outside the tree, merged. Plain cargo would use all of this.
    outside: Table,
}

impl CargoConfig {
    pub fn read(files: &Files, workspace: &str) -> Result<Self> {
        let mut config = Self::default();
        let rooted = files.rooted(workspace);
        let mut dirs: Vec<String> =
            path::ancestors(&rooted).map(|at| path::join(&files.unrooted(at), ".cargo")).collect();
        let home = cargo_home().and_then(|home| Some(files.locate("", home.to_str()?)));
        dirs.retain(|dir| Some(dir) != home.as_ref());
        // The farthest first, so that the nearest wins.
        for dir in home.iter().chain(dirs.iter().rev()) {
            let is_own = !path::is_outside(dir) && Some(dir) != home.as_ref();
            for name in ["config", "config.toml"] {
                if config.add_file(files, &path::join(dir, name), is_own, 0)? {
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
        // A panic says where it happened without debug info, and linking is much quicker with none.
        let manifest = files.toml(&path::join(workspace, "Cargo.toml")).unwrap_or_default();
        if lookup(&manifest, &["profile", "dev", "debug"]).is_none() {
            table_at(&mut config.table, &["profile", "dev"]).entry("debug").or_insert(0.into());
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
        if !is_own {
            merge(&mut self.outside, layer.clone());
        }
        layer.retain(|key, _| {
            FROM_ANYWHERE.contains(&key) || is_own && FROM_THE_TREE.contains(&key)
        });
        drop_programs_and_secrets(&mut layer);
        self.anchor_paths(&mut layer, files, &files.locate(file, "../.."));
        merge(&mut self.table, layer);
        Ok(true)
    }

    /// Paths in a config are relative to the directory above its own.
    fn anchor_paths(&mut self, layer: &mut Table, files: &Files, dir: &str) {
        let anchor = |value: &mut Value| {
            let located = files.locate(dir, value.as_str()?);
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
        sections.flat_map(|section| flags(section.get("rustflags"))).collect()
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
            let is_on = |key: &str| variable.get(key) == Some(&true.into());
            // Without `force`, cargo leaves a variable that is set already, as these two always are.
            let applies = is_on("force") || !["HOME", "PATH"].contains(&name.as_str());
            applies.then(|| (name.as_str(), value, is_on("relative")))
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
    keep(layer.get_mut("build"), &|key, _| {
        FLAG_LISTS.contains(&key) || matches!(key, "target" | "incremental" | "jobs")
    });
    layer.get_mut("build").into_iter().for_each(drop_programs_from_flags);
    keep(layer.get_mut("registry"), &|key, _| key == "default");
    keep(layer.get_mut("env"), &|key, _| {
        is_allowed_variable(key) && (!key.starts_with("RUSTC") || key == "RUSTC_BOOTSTRAP")
    });
    for registry in values_at(layer, "registries") {
        keep(Some(registry), &|key, value| {
            matches!(key, "index" | "protocol")
                || key == "credential-provider" && value.as_str() == Some("cargo:token")
        });
    }
    for platform in values_at(layer, "target") {
        // A table here stands in for the build script of a `links` package.
        keep(Some(platform), &|key, value| FLAG_LISTS.contains(&key) || value.is_table());
        drop_programs_from_flags(platform);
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

/// A list of flags, which a config may write as one string.
fn flags(written: Option<&Value>) -> Vec<String> {
    match written {
        Some(Value::String(line)) => line.split_whitespace().map(str::to_owned).collect(),
        list => super::strings(list).map(str::to_owned).collect(),
    }
}

/// Drops the choice of linker, and of the programs that rustdoc builds and runs doctests with.
fn drop_programs_from_flags(section: &mut Value) {
    const RUSTDOC_PROGRAMS: [&str; 3] = ["--runtool", "--test-runtool", "--test-builder"];
    for list in FLAG_LISTS {
        let Some(written) = section.get_mut(list) else { continue };
        let mut kept: Vec<String> = Vec::new();
        let mut rest = flags(Some(written)).into_iter();
        while let Some(flag) = rest.next() {
            let setting = flag.trim_start_matches("--codegen=").trim_start_matches("-C").trim();
            if setting.starts_with("linker=")
                || ["-fuse-ld=", "--ld-path="].iter().any(|choice| flag.contains(choice))
            {
                kept.pop_if(|last| last == "-C" || last == "--codegen");
            } else if !RUSTDOC_PROGRAMS.iter().any(|option| flag.starts_with(option)) {
                kept.push(flag);
            } else if !flag.contains('=') {
                rest.next();
            }
        }
        // Cargo joins the arrays of several files, and lets one string replace another.
        *written = if written.is_str() { kept.join(" ").into() } else { kept.into() };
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
