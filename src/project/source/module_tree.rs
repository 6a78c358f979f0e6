//! The module tree of a crate: which file each `mod` declaration loads.

use std::collections::BTreeSet;

use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Attribute, ItemMod};

use super::file_deps::{FileDep, FileDeps};
use super::syntax::ReadFile;
use crate::model::path;

/// The directories against which the `mod` declarations of one module are resolved. All paths in
/// this module are relative to the same directory as the path of the crate root.
#[derive(Clone, Default)]
pub struct ModuleDirs {
    /// The directory of the file that holds the module.
    pub file_dir: String,
    /// The directory of its child modules.
    pub child_dir: String,
    pub is_inline: bool,
}

/// One way to load a module that has no body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModuleFile {
    /// `a.rs` and `a/mod.rs`, or the one path given by `#[path]`.
    pub candidates: Vec<String>,
    /// Whether `#[path]` gave it. Its child modules are then beside it, as for a `mod.rs`.
    pub by_path: bool,
}

impl ModuleDirs {
    /// The directories for `file`. It `owns_dir` if it is a crate root or was loaded by its path.
    pub fn of_file(file: &str, owns_dir: bool) -> Self {
        let file_dir = path::parent(file).to_owned();
        let owns_dir = owns_dir || path::file_name(file) == "mod.rs";
        let child_dir = path::join(&file_dir, if owns_dir { "" } else { path::stem(file) });
        Self { file_dir, child_dir, is_inline: false }
    }

    /// The directories for the body of an inline module.
    pub fn inside(&self, module: &ItemMod) -> Self {
        let given = module.attrs.iter().flat_map(path_values).next();
        let dir = given.unwrap_or_else(|| module.ident.unraw().to_string());
        Self { child_dir: path::join(&self.child_dir, &dir), is_inline: true, ..self.clone() }
    }

    /// The files that `module` may load. With `cfg_attr` there is one for each configuration.
    pub fn resolve(&self, module: &ItemMod) -> Vec<ModuleFile> {
        let base = if self.is_inline { &self.child_dir } else { &self.file_dir };
        let given = module.attrs.iter().flat_map(path_values);
        let paths = given.map(|given| vec![path::join(base, &given)]);
        let mut files =
            Vec::from_iter(paths.map(|candidates| ModuleFile { candidates, by_path: true }));
        if !module.attrs.iter().any(|attr| attr.path().is_ident("path")) {
            let stem = path::join(&self.child_dir, &module.ident.unraw().to_string());
            let candidates = vec![format!("{stem}.rs"), format!("{stem}/mod.rs")];
            files.push(ModuleFile { candidates, by_path: false });
        }
        files
    }
}

/// The values of `#[path = "..."]`, also inside `cfg_attr`.
fn path_values(attr: &Attribute) -> Vec<String> {
    if !attr.path().is_ident("path") && !attr.path().is_ident("cfg_attr") {
        return Vec::new();
    }
    let text = attr.meta.to_token_stream().to_string();
    let values = text.split("path = \"").skip(1).filter_map(|rest| rest.split('"').next());
    values.map(str::to_owned).collect()
}

/// The path and text of a Rust file.
pub type LoadedFile = (String, String);

/// Calls `load` for each file that compiling the crate at `root` may read, and follows those that
/// it returns. Modules on the way to the file `toward` come first; it may be empty.
pub fn walk<E>(
    root: LoadedFile,
    toward: &str,
    mut load: impl FnMut(&FileDep) -> Result<Option<LoadedFile>, E>,
) -> Result<(), E> {
    let mut seen = BTreeSet::from([root.0.clone()]);
    let mut pending = FileDeps::of(&root.1, ModuleDirs::of_file(&root.0, true)).files;
    let is_on_the_way = |dep: &FileDep| {
        matches!(dep, FileDep::Module { path, .. }
            if toward.starts_with(path.trim_end_matches(".rs").trim_end_matches("/mod")))
    };
    while !pending.is_empty() {
        let dep = pending.remove(pending.iter().position(is_on_the_way).unwrap_or(0));
        if let Some((file, text)) = load(&dep)?
            && seen.insert(file.clone())
        {
            let owns_dir = !matches!(&dep, FileDep::Module { declared, .. } if !declared.by_path);
            pending.extend(FileDeps::of(&text, ModuleDirs::of_file(&file, owns_dir)).files);
        }
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
pub enum ModuleFilter {
    All,
    /// Only the modules that are also compiled without `cfg(test)`.
    Product,
}

/// Whether `file`, which has no symlink in its path, is a module of the crate at `root`.
pub fn reaches(
    root: &str,
    file: &str,
    filter: ModuleFilter,
    resolve_links: &dyn Fn(&str) -> String,
    read: ReadFile<'_>,
) -> bool {
    let wants_tests = filter == ModuleFilter::All;
    let mut seen = BTreeSet::new();
    // `Err` ends the walk with the answer.
    let mut load = |path: &str| match read(path).filter(|_| seen.insert(resolve_links(path))) {
        Some(text) if resolve_links(path) == file => {
            Err(wants_tests || !FileDeps::of(&text, ModuleDirs::default()).is_test_only)
        }
        text => Ok(text.map(|text| (path.to_owned(), text))),
    };
    let walked = load(root).and_then(|root| {
        walk(root.unwrap_or_default(), file, |dep| match dep {
            FileDep::Module { path, is_test_only, .. } if wants_tests || !is_test_only => {
                load(path)
            }
            _ => Ok(None),
        })
    });
    walked == Err(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILES: &[(&str, &str)] = &[
        ("src/lib.rs", "mod a; #[cfg(test)] mod t; mod u; #[path = \"x/p.rs\"] mod p;"),
        ("src/a.rs", "mod b; include!(\"i.rs\");"),
        ("src/a/b/mod.rs", "#[path = \"../../lib.rs\"] mod again;"),
        ("src/i.rs", ""),
        ("src/t.rs", ""),
        ("src/u.rs", "#![cfg(test)]"),
        ("src/x/p.rs", "mod q;"),
        ("src/x/q.rs", ""),
        ("src/stray.rs", ""),
    ];

    fn read(path: &str) -> Option<String> {
        FILES.iter().find(|(name, _)| *name == path).map(|(_, text)| (*text).to_owned())
    }

    fn reached(filter: ModuleFilter) -> String {
        let is_reached = |file: &&str| reaches("src/lib.rs", file, filter, &str::to_owned, &read);
        FILES.iter().map(|(file, _)| *file).filter(is_reached).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn test_modules_are_reached_only_on_request() {
        let all = "src/lib.rs src/a.rs src/a/b/mod.rs src/t.rs src/u.rs src/x/p.rs src/x/q.rs";
        assert_eq!(reached(ModuleFilter::All), all);
        assert_eq!(reached(ModuleFilter::Product), all.replace(" src/t.rs src/u.rs", ""));
    }

    #[test]
    fn a_walk_follows_modules_and_includes_and_ends_on_a_cycle() {
        let mut loaded = BTreeSet::new();
        let root = ("src/lib.rs".to_owned(), read("src/lib.rs").unwrap());
        let walked = walk::<()>(root, "", |dep| {
            let path = match dep {
                FileDep::Module { path, .. } => path.clone(),
                FileDep::Include { dir, written } => path::join(dir, written),
                FileDep::IncludeFromPackage(written) => written.clone(),
            };
            loaded.insert(path.clone());
            Ok(read(&path).map(|text| (path, text)))
        });
        let missed: Vec<_> = FILES.iter().filter(|(file, _)| !loaded.contains(*file)).collect();
        assert_eq!((walked, missed), (Ok(()), vec![&("src/stray.rs", "")]));
    }
}
