//! A package's manifest, with inheritance and defaults applied.

use std::collections::BTreeMap;

use toml::{Table, Value};

use super::Files;
use super::tree::{Tree, ancestors, entries, get, join, list, read_toml, strings, within};

pub struct Package {
    pub name: String,
    pub dir: String,
    pub dependencies: Vec<Dependency>,
    pub table: Table,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Normal,
    Dev,
    Build,
}

pub struct Dependency {
    /// The name under which the manifest lists it.
    pub key: String,
    pub package: String,
    pub kind: Kind,
    pub source: Source,
    pub is_optional: bool,
    /// Includes `default`, unless that is switched off.
    pub features: Vec<String>,
}

/// Where a package comes from. Versions and git revisions are left out, since moving them is an
/// ordinary update.
#[derive(PartialEq, Eq)]
pub enum Source {
    Registry(String),
    Git(String),
    Path(String),
}

impl Source {
    pub fn of(entry: &Value, base: &str) -> Source {
        let text = |key| entry.get(key).and_then(Value::as_str);
        if let Some(path) = text("path") {
            Source::Path(join(base, path))
        } else if let Some(url) = text("git") {
            Source::Git(url.trim_end_matches('/').trim_end_matches(".git").to_owned())
        } else {
            let registry = text("registry").or_else(|| text("registry-index"));
            Source::Registry(registry.unwrap_or("crates-io").to_owned())
        }
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Source::Registry(place) | Source::Git(place) => f.write_str(place),
            Source::Path(dir) => {
                write!(f, "the folder {}", if dir.is_empty() { "." } else { dir })
            }
        }
    }
}

pub struct Library {
    pub name: String,
    /// Relative to the package.
    pub path: String,
    pub is_proc_macro: bool,
}

/// Cargo also accepts some keys with underscores.
fn either<'v>(value: &'v Value, key: &str) -> Option<&'v Value> {
    value.get(key).or_else(|| value.get(key.replace('-', "_")))
}

impl Package {
    pub fn read(tree: &Tree, name: &str, dir: &str) -> Option<Package> {
        let table = read_toml(tree.files, &join(dir, "Cargo.toml"))?;
        let own_workspace = |above: &str| {
            let table = read_toml(tree.files, &join(above, "Cargo.toml"))?;
            Some((above.to_owned(), table.get("workspace")?.get("dependencies")?.clone()))
        };
        let shared = get(&tree.root_manifest.table, &["workspace", "dependencies"]);
        let shared = ancestors(dir)
            .take_while(|above| *above != tree.workspace)
            .find_map(own_workspace)
            .or_else(|| Some((tree.workspace.to_owned(), shared?.clone())));
        let whole = Value::Table(table.clone());
        let platforms = entries(table.get("target")).map(|(_, section)| section);
        let mut dependencies = Vec::new();
        for section in [&whole].into_iter().chain(platforms) {
            let kinds = [
                ("dependencies", Kind::Normal),
                ("dev-dependencies", Kind::Dev),
                ("build-dependencies", Kind::Build),
            ];
            for (heading, kind) in kinds {
                for (key, entry) in entries(either(section, heading)) {
                    let inherited = shared
                        .as_ref()
                        .filter(|_| entry.get("workspace").is_some())
                        .and_then(|(base, all)| Some((base.as_str(), all.get(key)?)));
                    let (base, origin) = inherited.unwrap_or((dir, entry));
                    dependencies.push(Dependency::read(key, kind, entry, origin, base));
                }
            }
        }
        Some(Package { name: name.to_owned(), dir: dir.to_owned(), dependencies, table })
    }

    pub fn manifest_path(&self) -> String {
        join(&self.dir, "Cargo.toml")
    }

    fn discovers(&self, switch: &str) -> bool {
        get(&self.table, &["package", switch]).and_then(Value::as_bool) != Some(false)
    }

    fn has_file(&self, files: &dyn Files, path: &str) -> bool {
        files.read(&join(&self.dir, path)).is_some()
    }

    pub fn library(&self, files: &dyn Files) -> Option<Library> {
        let section = self.table.get("lib");
        if section.is_none() && !(self.discovers("autolib") && self.has_file(files, "src/lib.rs")) {
            return None;
        }
        let field = |key| section.and_then(|section| either(section, key));
        Some(Library {
            name: field("name").and_then(Value::as_str).unwrap_or(&self.name).replace('-', "_"),
            path: join("", field("path").and_then(Value::as_str).unwrap_or("src/lib.rs")),
            is_proc_macro: field("proc-macro").and_then(Value::as_bool) == Some(true)
                || strings(field("crate-type")).any(|kind| kind == "proc-macro"),
        })
    }

    /// The path of each binary, by name.
    pub fn binaries(&self, files: &dyn Files) -> BTreeMap<String, String> {
        let conventional: BTreeMap<_, _> = files
            .paths()
            .into_iter()
            .filter_map(|path| {
                let path = within(&self.dir, path)?;
                let name = match path.strip_prefix("src/bin/") {
                    Some(rest) => {
                        rest.strip_suffix("/main.rs").or_else(|| rest.strip_suffix(".rs"))?
                    }
                    None => (path == "src/main.rs").then_some(self.name.as_str())?,
                };
                (!name.contains('/')).then(|| (name.to_owned(), path.to_owned()))
            })
            .collect();
        let declared = |entry: &Value| {
            let name = entry.get("name")?.as_str()?;
            let path = entry.get("path").and_then(Value::as_str);
            let path = path.or_else(|| conventional.get(name).map(String::as_str));
            Some((name.to_owned(), join("", path.unwrap_or("src/main.rs"))))
        };
        let mut binaries: BTreeMap<_, _> =
            list(self.table.get("bin")).iter().filter_map(declared).collect();
        if self.discovers("autobins") {
            for (name, path) in conventional {
                if !binaries.values().any(|taken| *taken == path) {
                    binaries.entry(name).or_insert(path);
                }
            }
        }
        binaries
    }

    /// The path of the build script, relative to the package.
    pub fn build_script(&self, files: &dyn Files) -> Option<String> {
        match get(&self.table, &["package", "build"]) {
            Some(Value::String(path)) => Some(join("", path)),
            Some(Value::Boolean(false)) => None,
            _ => self.has_file(files, "build.rs").then(|| "build.rs".to_owned()),
        }
    }
}

impl Dependency {
    /// `origin` is the workspace's entry if `entry` inherits from it, and otherwise `entry` again.
    fn read(key: &str, kind: Kind, entry: &Value, origin: &Value, base: &str) -> Dependency {
        let defaults = |it| either(it, "default-features").and_then(Value::as_bool);
        let has_defaults = defaults(origin) != Some(false) || defaults(entry) == Some(true);
        let features = strings(entry.get("features")).chain(strings(origin.get("features")));
        Dependency {
            key: key.to_owned(),
            package: origin.get("package").and_then(Value::as_str).unwrap_or(key).to_owned(),
            kind,
            source: Source::of(origin, base),
            is_optional: entry.get("optional").and_then(Value::as_bool) == Some(true),
            features: features.chain(has_defaults.then_some("default")).map(String::from).collect(),
        }
    }
}
