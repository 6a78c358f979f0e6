//! The local packages of a tree and where their sources are.

use std::collections::BTreeSet;

use anyhow::Result;
use toml::{Table, Value};

use super::{entries, lookup, strings};
use crate::model::path;
use crate::model::suite::TargetKind;
use crate::project::tree::Files;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub name: String,
    /// Its root source file, in the tree.
    pub path: String,
}

#[derive(Clone, Debug)]
pub struct Package {
    pub name: String,
    pub dir: String,
    pub edition: String,
    pub is_member: bool,
    pub lib: Option<Target>,
    /// Whether the library is also built for other languages to load or link.
    pub has_foreign_lib: bool,
    pub bins: Vec<Target>,
    pub examples: Vec<Target>,
    pub build_script: Option<String>,
    /// By the names that source code uses.
    pub dependencies: BTreeSet<String>,
    pub dev_dependencies: BTreeSet<String>,
    /// The manifest's `[[test]]` tables, with the features that each requires.
    pub tests: Vec<(Target, Vec<String>)>,
    pub has_doctests: bool,
    /// The kind and name of each target with `harness = false`.
    pub custom_harnesses: Vec<(TargetKind, String)>,
}

impl Package {
    pub fn manifest(&self) -> String {
        path::join(&self.dir, "Cargo.toml")
    }

    /// The library, then the binaries.
    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.lib.iter().chain(&self.bins)
    }

    /// Where cargo puts its binaries and examples, from the directory of a profile.
    pub fn program_files(&self) -> impl Iterator<Item = String> {
        let bins = self.bins.iter().map(|bin| bin.name.clone());
        let examples = self.examples.iter().map(|example| format!("examples/{}", example.name));
        // A manifest is free to give a name that would lead somewhere else.
        bins.chain(examples).filter(|file| {
            !file.is_empty() && path::join("", file) == *file && !path::is_outside(file)
        })
    }

    /// Whether `file` is among the Rust sources of a target or of the build script.
    pub fn has_source(&self, file: &str) -> bool {
        let holds = |target: &Target| match path::parent(&target.path) {
            // Sources that lie beside the manifest share their directory with everything else.
            dir if dir == self.dir => {
                path::is_within(file, dir) && !path::is_for_tests(&path::relative(dir, file))
            }
            dir if path::is_for_tests(&path::relative(&self.dir, dir)) => file == target.path,
            dir => path::is_within(file, dir),
        };
        let is_of_script = |script: &String| {
            script == file
                || path::parent(script) != self.dir && path::is_within(file, path::parent(script))
        };
        path::is_rust(file)
            && (self.targets().any(holds) || self.build_script.iter().any(is_of_script))
    }
}

#[derive(Debug, Default)]
pub struct Layout {
    pub workspace: String,
    pub packages: Vec<Package>,
    /// Every manifest that was reached, virtual ones included.
    pub manifests: BTreeSet<String>,
    /// A manifest that cannot be read, with the reason.
    pub broken: Option<(String, String)>,
    pub has_default_members: bool,
}

/// Brings a directory from outside the tree into `Files`.
pub type Reach<'a> = &'a mut dyn FnMut(&mut Files, &str) -> Result<()>;

impl Layout {
    /// Follows members, path dependencies and `patched` directories from the workspace's root.
    pub fn read(
        files: &mut Files,
        workspace: &str,
        patched: &[String],
        reach: Reach<'_>,
    ) -> Result<Self> {
        let mut layout = Self { workspace: workspace.to_owned(), ..Self::default() };
        let root = files.toml(&path::join(workspace, "Cargo.toml")).unwrap_or_default();
        layout.has_default_members = lookup(&root, &["workspace", "default-members"]).is_some();
        let members = members(files, workspace, &root);
        let is_member = |dir: &str| {
            let mut excluded = strings(lookup(&root, &["workspace", "exclude"]));
            let implied = root.contains_key("workspace")
                && path::is_within(dir, workspace)
                && !excluded.any(|excluded| path::is_within(dir, &path::join(workspace, excluded)));
            implied || members.iter().any(|member| member == dir)
        };
        let patches = entries(root.get("patch")).flat_map(|(_, source)| entries(Some(source)));
        let replaced = patches
            .chain(entries(root.get("replace")))
            .filter_map(|(_, spec)| spec.get("path")?.as_str());
        let mut pending: Vec<String> =
            replaced.map(|written| files.locate(workspace, written)).collect();
        pending.extend(patched.iter().chain(&members).cloned());

        while let Some(dir) = pending.pop() {
            let manifest = path::join(&dir, "Cargo.toml");
            if !layout.manifests.insert(manifest.clone()) {
                continue;
            }
            let real = files.real(&dir);
            if path::is_outside(&real) {
                reach(files, &real)?;
            }
            let table = match files.text(&manifest).map(|text| text.parse::<Table>()) {
                Some(Ok(table)) => table,
                Some(Err(error)) => {
                    layout.broken = Some((manifest, error.to_string()));
                    continue;
                }
                None => continue,
            };
            let inherited = inherited_from(files, &dir, &table);
            layout.manifests.extend(
                inherited
                    .iter()
                    .map(|(root, _)| path::join(root, "Cargo.toml"))
                    .filter(|m| path::is_outside(m)),
            );
            let reader = Reader { files, dir: &dir, table: &table, inherited: inherited.as_ref() };
            pending.extend(reader.path_dependencies(is_member(&dir)));
            layout.packages.extend(reader.package(is_member(&dir)));
        }
        layout.packages.sort_by(|a, b| a.dir.cmp(&b.dir));
        Ok(layout)
    }

    pub fn members(&self) -> impl Iterator<Item = &Package> {
        self.packages.iter().filter(|package| package.is_member)
    }

    pub fn member(&self, name: &str) -> Option<&Package> {
        self.members().find(|package| package.name == name)
    }

    /// The package with the deepest directory that holds `file`.
    pub fn owner(&self, file: &str) -> Option<&Package> {
        let holding = self.packages.iter().filter(|package| path::is_within(file, &package.dir));
        holding.max_by_key(|package| package.dir.len())
    }

    /// Whether `file` is code under test or says how that is built. Such a file is never pinned: a pinned
    /// copy would stand in for the code that the check is about.
    pub fn is_product(&self, file: &str) -> bool {
        self.manifests.contains(file)
            || file == path::join(&self.workspace, "Cargo.lock")
            || self.packages.iter().any(|package| package.has_source(file))
    }
}

/// The root directory itself, and each directory that `workspace.members` names.
fn members(files: &Files, workspace: &str, root: &Table) -> Vec<String> {
    let mut members = vec![workspace.to_owned()];
    let excluded: Vec<String> = strings(lookup(root, &["workspace", "exclude"]))
        .map(|at| path::join(workspace, at))
        .collect();
    for pattern in strings(lookup(root, &["workspace", "members"])) {
        if !pattern.contains(['*', '?', '[']) {
            members.push(files.locate(workspace, pattern));
        } else if let Ok(glob) =
            globset::GlobBuilder::new(&path::join("", pattern)).literal_separator(true).build()
        {
            let glob = glob.compile_matcher();
            let packages = files
                .iter()
                .filter(|(path, _)| path::file_name(path) == "Cargo.toml")
                .map(|(at, _)| path::parent(at));
            let matching = packages
                .chain(files.links())
                .filter(|dir| glob.is_match(path::relative(workspace, dir)));
            members.extend(
                matching
                    .filter(|dir| !excluded.iter().any(|at| path::is_within(dir, at)))
                    .map(str::to_owned),
            );
        }
    }
    members
}

/// The directory and `[workspace]` table from which a package's `workspace = true` takes its values.
fn inherited_from(files: &Files, dir: &str, table: &Table) -> Option<(String, Table)> {
    let named = lookup(table, &["package", "workspace"])
        .and_then(Value::as_str)
        .map(|to| files.locate(dir, to));
    let rooted = files.rooted(dir);
    let mut candidates =
        named.into_iter().chain(path::ancestors(&rooted).map(|at| files.unrooted(at)));
    candidates.find_map(|root| {
        match files.toml(&path::join(&root, "Cargo.toml"))?.remove("workspace")? {
            Value::Table(workspace) => Some((root, workspace)),
            _ => None,
        }
    })
}

struct Reader<'a> {
    files: &'a Files,
    dir: &'a str,
    table: &'a Table,
    inherited: Option<&'a (String, Table)>,
}

const NORMAL: &[&str] = &["dependencies"];
const BUILD: &[&str] = &["build-dependencies", "build_dependencies"];
const DEV: &[&str] = &["dev-dependencies", "dev_dependencies"];

impl Reader<'_> {
    fn dependencies(&self, kinds: &'static [&str]) -> impl Iterator<Item = (&String, &Value)> {
        let platforms =
            entries(self.table.get("target")).filter_map(|(_, platform)| platform.as_table());
        let tables = std::iter::once(self.table).chain(platforms);
        tables.flat_map(move |table| kinds.iter().flat_map(|kind| entries(table.get(*kind))))
    }

    fn path_dependencies(&self, with_dev: bool) -> Vec<String> {
        let dev = self.dependencies(DEV).filter(|_| with_dev);
        let dir_of = |(name, spec): (&String, &Value)| {
            let (from, spec) = match self.inherited.filter(|_| spec.get("workspace").is_some()) {
                Some((root, workspace)) => {
                    (root.as_str(), lookup(workspace, &["dependencies", name])?)
                }
                None => (self.dir, spec),
            };
            Some(self.files.locate(from, spec.get("path")?.as_str()?))
        };
        self.dependencies(NORMAL)
            .chain(self.dependencies(BUILD))
            .chain(dev)
            .filter_map(dir_of)
            .collect()
    }

    fn setting(&self, key: &str) -> Option<&Value> {
        let own = lookup(self.table, &["package", key])?;
        if own.get("workspace").is_some() {
            lookup(&self.inherited?.1, &["package", key])
        } else {
            Some(own)
        }
    }

    fn edition(&self) -> &str {
        self.setting("edition").and_then(Value::as_str).unwrap_or("2015")
    }

    fn switch(&self, key: &str) -> Option<bool> {
        self.setting(key)?.as_bool()
    }

    /// The path that `table` gives, else the first of `usual` that exists.
    fn source(&self, written: Option<&Value>, usual: &[String]) -> Option<String> {
        let written = written.and_then(Value::as_str).map(|path| self.files.locate(self.dir, path));
        written.or_else(|| {
            usual.iter().map(|at| path::join(self.dir, at)).find(|at| self.files.is_file(at))
        })
    }

    fn declared(&self, kind: &str) -> impl Iterator<Item = (&str, &Value)> {
        let tables = self.table.get(kind).and_then(Value::as_array).into_iter().flatten();
        tables.filter_map(|table| Some((table.get("name")?.as_str()?, table)))
    }

    fn package(&self, is_member: bool) -> Option<Package> {
        let name = self.setting("name")?.as_str()?;
        let lib_name = lookup(self.table, &["lib", "name"]).and_then(Value::as_str).unwrap_or(name);
        let own_lib = self.table.get("lib");
        let mut usual = vec!["src/lib.rs".to_owned()];
        if own_lib.is_some() && self.edition() == "2015" {
            usual.push(format!("src/{lib_name}.rs"));
        }
        let lib = self.source(lookup(self.table, &["lib", "path"]), &usual);
        let lib = lib.filter(|_| own_lib.is_some() || self.switch("autolib") != Some(false));
        let crate_types = ["crate-type", "crate_type"].map(|key| lookup(self.table, &["lib", key]));
        let build = self.setting("build");
        let names =
            |kinds| self.dependencies(kinds).map(|(name, _)| name.replace('-', "_")).collect();
        let test = |(name, table): (&str, &Value)| {
            let path = self.source(
                table.get("path"),
                &[format!("tests/{name}.rs"), format!("tests/{name}/main.rs")],
            )?;
            let features = strings(table.get("required-features")).map(str::to_owned).collect();
            Some((Target { name: name.to_owned(), path }, features))
        };
        let is_off = |table: &Value, key| table.get(key) == Some(&Value::Boolean(false));
        let kinds = [
            ("bin", TargetKind::Bin),
            ("test", TargetKind::Test),
            ("example", TargetKind::Example),
            ("bench", TargetKind::Bench),
        ];
        let declared = kinds.into_iter().flat_map(|(key, kind)| {
            self.declared(key).map(move |(name, table)| (kind, name.to_owned(), table))
        });
        let targets = declared
            .chain(own_lib.map(|table| (TargetKind::Lib, lib_name.replace('-', "_"), table)));
        Some(Package {
            has_doctests: lib.is_some() && !own_lib.is_some_and(|table| is_off(table, "doctest")),
            custom_harnesses: targets
                .filter(|(.., table)| is_off(table, "harness"))
                .map(|(kind, name, _)| (kind, name))
                .collect(),
            name: name.to_owned(),
            dir: self.dir.to_owned(),
            edition: self.edition().to_owned(),
            is_member,
            lib: lib.map(|path| Target { name: lib_name.replace('-', "_"), path }),
            has_foreign_lib: crate_types
                .into_iter()
                .flat_map(strings)
                .any(|kind| matches!(kind, "cdylib" | "dylib" | "staticlib")),
            bins: self.programs("bin", "src/bin", Some(name)),
            examples: self.programs("example", "examples", None),
            build_script: self
                .source(build, &["build.rs".into()])
                .filter(|_| build != Some(&Value::Boolean(false))),
            dependencies: names(NORMAL),
            dev_dependencies: names(DEV),
            tests: self.declared("test").filter_map(test).collect(),
        })
    }

    /// The targets of one `kind`: those that are declared, then those that cargo finds in `dir`. `main`
    /// is the name of the one in `src/main.rs`.
    fn programs(&self, kind: &str, dir: &str, main: Option<&str>) -> Vec<Target> {
        let declared = self.declared(kind).filter_map(|(name, table)| {
            let mut usual = vec![format!("{dir}/{name}.rs"), format!("{dir}/{name}/main.rs")];
            if main.is_some() {
                usual.push("src/main.rs".into());
                usual.extend((self.edition() == "2015").then(|| format!("src/{name}.rs")));
            }
            Some(Target { name: name.to_owned(), path: self.source(table.get("path"), &usual)? })
        });
        let mut programs: Vec<Target> = declared.collect();
        // In edition 2015, declaring one target of a kind ends the search for the others.
        let by_default = self.edition() != "2015" || !self.table.contains_key(kind);
        if !self.switch(&format!("auto{kind}s")).unwrap_or(by_default) {
            return programs;
        }
        let dir = path::join(self.dir, dir);
        let main = main.zip(self.source(None, &["src/main.rs".into()]));
        let main = main.map(|(name, path)| Target { name: name.to_owned(), path });
        let found = self.files.below(&dir).filter_map(|file| {
            let rest = path::relative(&dir, file);
            let name = rest
                .strip_suffix("/main.rs")
                .or(rest.strip_suffix(".rs"))
                .filter(|name| !name.contains('/') && !name.starts_with('.'))?;
            Some(Target { name: name.to_owned(), path: file.to_owned() })
        });
        for program in main.into_iter().chain(found) {
            if !programs.iter().any(|held| held.path == program.path || held.name == program.name) {
                programs.push(program);
            }
        }
        programs
    }
}
