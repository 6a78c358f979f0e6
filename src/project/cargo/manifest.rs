//! Reads a package from its manifest.
//!
//! `cargo_toml` inherits dependencies and discovers targets. It rejects a whole manifest for one value
//! that it does not know, such as a new edition, so it is given single entries with only the keys that
//! we use. It also lacks cargo's old key names and its rules for edition 2015, which are added here.

use std::collections::HashSet;

use cargo_toml::{AbstractFilesystem, DepsSet, InheritedDependencyDetail, Product, SemVer};
use serde::de::DeserializeOwned;
use toml::{Table, Value};

use super::dependency::{Dependency, DependencyKind, DependencySource, parse_entry};
use super::layout::{Package, Target};
use super::value::{entries, items, strings};
use crate::model::path::{self, RepoPath};
use crate::model::test::TargetKind;
use crate::project::tree::Files;

type CargoManifest = cargo_toml::Manifest<()>;

/// The value of a key in a manifest, under its name or the old name that cargo still accepts.
fn get<'a>(table: &'a Table, key: &str) -> Option<&'a Value> {
    table.get(key).or_else(|| match key {
        "package" => table.get("project").filter(|project| project.is_table()),
        "dev-dependencies" | "build-dependencies" | "default-features" | "crate-type"
        | "proc-macro" => table.get(&key.replace('-', "_")),
        _ => None,
    })
}

/// The value of a key in `[package]`.
pub fn package_key<'a>(manifest: &'a Table, key: &str) -> Option<&'a Value> {
    get(manifest, "package")?.get(key)
}

/// Deserializes a table as if it had only `keys`.
pub(super) fn deserialize_keys<'k, T: DeserializeOwned>(
    table: &Value,
    keys: impl IntoIterator<Item = &'k str>,
) -> Option<T> {
    let table = table.as_table()?;
    let pairs = keys.into_iter().filter_map(|key| Some((key.to_owned(), get(table, key)?.clone())));
    pairs.collect::<Table>().try_into().ok()
}

fn parse_target(table: &Value) -> Option<Product> {
    let keys = ["name", "path", "harness", "doctest", "proc-macro", "crate-type"];
    deserialize_keys(table, keys.into_iter().chain(["required-features"]))
}

/// The values that packages inherit from a `[workspace]` table.
pub(super) struct WorkspaceDefaults {
    edition: Option<String>,
    manifest: CargoManifest,
    manifest_on_disk: std::path::PathBuf,
}

impl WorkspaceDefaults {
    pub(super) fn new(files: &Files, dir: &RepoPath, workspace: &Value) -> Self {
        let dependencies = entries(workspace.get("dependencies"))
            .map(|(key, entry)| (key.clone(), detailed(entry)))
            .collect();
        let edition = workspace.get("package").and_then(|package| package.get("edition")?.as_str());
        let workspace = cargo_toml::Workspace {
            dependencies,
            members: Vec::new(),
            default_members: Vec::new(),
            exclude: Vec::new(),
            package: None,
            metadata: None,
            resolver: None,
            lints: Default::default(),
        };
        Self {
            edition: edition.map(str::to_owned),
            manifest: CargoManifest { workspace: Some(workspace), ..Default::default() },
            manifest_on_disk: files.on_disk(&dir.join("Cargo.toml")),
        }
    }
}

fn detailed(entry: &Value) -> cargo_toml::Dependency {
    cargo_toml::Dependency::Detailed(parse_entry(entry).into())
}

pub(super) struct ManifestReader<'a> {
    pub files: &'a Files,
    pub dir: &'a RepoPath,
    pub table: &'a Table,
    pub defaults: Option<&'a WorkspaceDefaults>,
}

impl ManifestReader<'_> {
    /// The package, unless the manifest is virtual.
    pub(super) fn package(&self, is_member: bool) -> Option<Package> {
        let name = package_key(self.table, "name")?.as_str()?;
        let mut manifest = self.complete(name)?;
        let lib = manifest.lib.take().unwrap_or_default();
        let lib_name = lib.name.as_deref().unwrap_or(name);
        let lib_path = lib.path.as_deref().map(|path| self.files.resolve_relative(self.dir, path));
        let has_old_lib = self.edition() == "2015" && self.table.contains_key("lib");
        let old_path = || self.existing([format!("src/{lib_name}.rs")]).filter(|_| has_old_lib);
        let lib_target = lib_path
            .or_else(old_path)
            .map(|path| Target { name: lib_name.replace('-', "_"), path });
        let lib_is = |kinds: &[&str]| lib.crate_type.iter().any(|kind| kinds.contains(&&**kind));

        let mut custom_harnesses = Vec::new();
        for (key, kind) in [
            ("bin", TargetKind::Bin),
            ("test", TargetKind::Test),
            ("example", TargetKind::Example),
            ("bench", TargetKind::Bench),
        ] {
            let custom = self.declared(key).filter(|target| !target.harness);
            custom_harnesses.extend(custom.filter_map(|target| Some((kind, target.name?))));
        }
        if !lib.harness {
            custom_harnesses.push((TargetKind::Lib, lib_name.replace('-', "_")));
        }

        let all_dependencies = self.dependencies(&manifest);
        let crate_names = |kind| {
            let of_kind = all_dependencies.iter().filter(|dependency| dependency.kind == kind);
            of_kind.map(Dependency::crate_name).collect()
        };
        let build = manifest.package?.build;
        let build_script = build.as_ref().and_then(|build| build.as_path()?.to_str());
        let test = |test: Product| Some((self.target(&test, "tests")?, test.required_features));
        Some(Package {
            name: name.to_owned(),
            dir: self.dir.to_owned(),
            edition: self.edition().to_owned(),
            is_member,
            has_doctests: lib_target.is_some() && lib.doctest,
            lib: lib_target,
            is_proc_macro: lib.proc_macro || lib_is(&["proc-macro"]),
            has_foreign_lib: lib_is(&["cdylib", "dylib", "staticlib"]),
            bins: self.targets("bin", "src/bin", manifest.bin),
            examples: self.targets("example", "examples", manifest.example),
            tests: self.declared("test").filter_map(test).collect(),
            discovers_tests: self.discovers("test"),
            custom_harnesses,
            build_script: build_script.map(|path| self.files.resolve_relative(self.dir, path)),
            features: entries(self.table.get("features"))
                .map(|(name, list)| (name.clone(), strings(Some(list)).map(String::from).collect()))
                .collect(),
            dependencies: crate_names(DependencyKind::Normal),
            dev_dependencies: crate_names(DependencyKind::Dev),
            all_dependencies,
        })
    }

    fn edition(&self) -> &str {
        let edition = match package_key(self.table, "edition") {
            Some(Value::Table(_)) => self.defaults.and_then(|defaults| defaults.edition.as_deref()),
            own => own.and_then(Value::as_str),
        };
        edition.unwrap_or("2015")
    }

    /// Whether cargo looks for targets of this kind that the manifest does not declare.
    fn discovers(&self, kind: &str) -> bool {
        // In edition 2015, declaring one target of a kind ends the search for the others.
        let by_default = self.edition() != "2015" || !self.table.contains_key(kind);
        let switch = package_key(self.table, &format!("auto{kind}s"));
        switch.and_then(Value::as_bool).unwrap_or(by_default)
    }

    /// Has `cargo_toml` inherit the dependencies, and find the library, the build script and the
    /// binaries and examples at the conventional paths.
    fn complete(&self, name: &str) -> Option<CargoManifest> {
        let mut package = cargo_toml::Package::new(name, SemVer::new(0, 0, 0));
        package.build =
            package_key(self.table, "build").and_then(|build| build.clone().try_into().ok());
        package.autolib = package_key(self.table, "autolib") != Some(&false.into());
        package.autobins = self.discovers("bin");
        package.autoexamples = self.discovers("example");
        // No caller needs these, and their directories may hold many files.
        package.autotests = false;
        package.autobenches = false;
        let mut manifest = CargoManifest {
            package: Some(package),
            lib: self.table.get("lib").and_then(parse_target),
            ..Default::default()
        };
        // The dependencies for all platforms are filed under an empty platform name.
        let platforms = entries(self.table.get("target"))
            .filter_map(|(platform, section)| Some((platform.as_str(), section.as_table()?)));
        for (platform, section) in [("", self.table)].into_iter().chain(platforms) {
            let sets = manifest.target.entry(platform.to_owned()).or_default();
            sets.dependencies.extend(self.dependency_set(section, "dependencies"));
            sets.dev_dependencies.extend(self.dependency_set(section, "dev-dependencies"));
            sets.build_dependencies.extend(self.dependency_set(section, "build-dependencies"));
        }
        let root = self.defaults.map(|root| (&root.manifest, root.manifest_on_disk.as_path()));
        manifest.complete_from_abstract_filesystem(self, root).ok()?;
        Some(manifest)
    }

    fn dependency_set(&self, section: &Table, heading: &str) -> DepsSet {
        let parse = |(key, entry): (&String, &Value)| {
            if entry.get("workspace").is_none() {
                return Some((key.clone(), detailed(entry)));
            }
            // An entry that the workspace lacks would fail the whole package. Cargo reports it later.
            self.defaults?.manifest.workspace.as_ref()?.dependencies.get(key)?;
            let mut inherited: InheritedDependencyDetail =
                deserialize_keys(entry, ["workspace", "optional", "features"])?;
            if get(entry.as_table()?, "default-features") == Some(&true.into()) {
                inherited.features.push("default".into());
            }
            Some((key.clone(), cargo_toml::Dependency::Inherited(inherited)))
        };
        entries(get(section, heading)).filter_map(parse).collect()
    }

    fn dependencies(&self, manifest: &CargoManifest) -> Vec<Dependency> {
        let sets = manifest.target.values().flat_map(|sets| {
            [
                (DependencyKind::Normal, &sets.dependencies),
                (DependencyKind::Dev, &sets.dev_dependencies),
                (DependencyKind::Build, &sets.build_dependencies),
            ]
        });
        let mut dependencies = Vec::new();
        for (kind, set) in sets {
            for (key, entry) in set.iter().filter_map(|(key, entry)| Some((key, entry.detail()?))) {
                let mut features = entry.features.clone();
                if entry.default_features {
                    features.push("default".into());
                }
                dependencies.push(Dependency {
                    key: key.clone(),
                    package: entry.package.as_ref().unwrap_or(key).clone(),
                    kind,
                    source: DependencySource::of(self.files, self.dir, entry),
                    is_optional: entry.optional,
                    features,
                });
            }
        }
        dependencies
    }

    fn declared(&self, kind: &str) -> impl Iterator<Item = Product> {
        items(self.table.get(kind)).iter().filter_map(parse_target)
    }

    /// The first of these files of the package that exists.
    fn existing(&self, paths: impl IntoIterator<Item = String>) -> Option<RepoPath> {
        let mut paths = paths.into_iter().map(|path| self.dir.join(&path));
        paths.find(|path| self.files.is_file(path))
    }

    /// The target at the path that `product` gives, or else at its conventional path in `dir`.
    fn target(&self, product: &Product, dir: &str) -> Option<Target> {
        let name = product.name.clone()?;
        let mut conventional = vec![format!("{dir}/{name}.rs"), format!("{dir}/{name}/main.rs")];
        if dir == "src/bin" {
            conventional.push("src/main.rs".into());
            if self.edition() == "2015" {
                conventional.push(format!("src/{name}.rs"));
            }
        }
        let written = product.path.as_ref().map(|path| self.files.resolve_relative(self.dir, path));
        Some(Target { name, path: written.or_else(|| self.existing(conventional))? })
    }

    /// The declared targets of a kind, then the discovered ones whose name and path are still free.
    fn targets(&self, kind: &str, dir: &str, mut discovered: Vec<Product>) -> Vec<Target> {
        let mut targets: Vec<Target> =
            self.declared(kind).filter_map(|product| self.target(&product, dir)).collect();
        discovered.sort_by_key(|product| product.path.as_deref() != Some("src/main.rs"));
        for found in discovered.iter().filter_map(|product| self.target(product, dir)) {
            if targets.iter().all(|known| known.path != found.path && known.name != found.name) {
                targets.push(found);
            }
        }
        targets
    }
}

impl AbstractFilesystem for ManifestReader<'_> {
    /// The names in a directory of the package that could be targets.
    fn file_names_in(&self, inner: &str) -> std::io::Result<HashSet<Box<str>>> {
        let dir = self.files.resolve_links(&self.dir.join(inner));
        // Only three names matter in these two, and listing them would visit every file of the package.
        if matches!(inner, "" | "src") {
            let exists = |name: &&str| self.files.is_file(&dir.join(name));
            let names = ["build.rs", "lib.rs", "main.rs"].into_iter().filter(exists);
            return Ok(names.map(Box::from).collect());
        }
        let names = self.files.under(&dir).filter_map(|file| {
            let rest = file[dir.len()..].trim_start_matches('/');
            let name = rest.strip_suffix("/main.rs").or(path::is_rust(rest).then_some(rest))?;
            (!name.contains('/') && !name.starts_with('.')).then(|| name.into())
        });
        Ok(names.collect())
    }
}
