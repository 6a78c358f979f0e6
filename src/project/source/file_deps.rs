//! The other files that a source file reads when it is compiled.

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};

use super::module_tree::{ModuleDirs, ModuleFile};
use super::syntax::{is_test_only, lex, parse, with_deep_stack};
use super::{Tokens, is_punct};

/// A file that the compiler may read.
#[derive(Debug, PartialEq, Eq)]
pub enum FileDep {
    /// One of the candidates of a `mod` declaration, whatever its `cfg`. `path` and `dir` are
    /// relative to the same directory as the path of the crate root.
    Module { path: String, declared: ModuleFile, is_test_only: bool },
    /// The argument of `include!`, `include_str!` or `include_bytes!` in a file in `dir`.
    Include { dir: String, written: String },
    /// Such an argument that is relative to `CARGO_MANIFEST_DIR`.
    IncludeFromPackage(String),
}

/// The files that one source file names.
pub struct FileDeps {
    pub files: Vec<FileDep>,
    /// Whether the file starts with `#![cfg(test)]`.
    pub is_test_only: bool,
}

impl FileDeps {
    pub fn of(source: &str, dirs: ModuleDirs) -> FileDeps {
        with_deep_stack(|| {
            let mut finder =
                ModFinder { found: Vec::new(), dirs: dirs.clone(), is_test_only: false };
            let file = parse(source).inspect(|file| finder.visit_file(file));
            find_includes(lex(source).unwrap_or_default(), &dirs.file_dir, &mut finder.found);
            let is_test_only = file.is_some_and(|file| is_test_only(&file.attrs));
            FileDeps { files: finder.found, is_test_only }
        })
    }
}

struct ModFinder {
    found: Vec<FileDep>,
    dirs: ModuleDirs,
    is_test_only: bool,
}

impl Visit<'_> for ModFinder {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        let is_test_only = self.is_test_only || is_test_only(&module.attrs);
        if module.content.is_some() {
            let mut inner =
                ModFinder { found: Vec::new(), dirs: self.dirs.inside(module), is_test_only };
            visit::visit_item_mod(&mut inner, module);
            return self.found.extend(inner.found);
        }
        for declared in self.dirs.resolve(module) {
            for path in declared.candidates.clone() {
                self.found.push(FileDep::Module { path, declared: declared.clone(), is_test_only });
            }
        }
    }

    /// Crates often declare modules inside a macro that only adds a cfg.
    fn visit_item_macro(&mut self, call: &syn::ItemMacro) {
        if let Ok(file) = syn::parse2::<syn::File>(call.mac.tokens.clone()) {
            self.visit_file(&file);
        }
    }
}

fn find_includes(stream: TokenStream, dir: &str, found: &mut Vec<FileDep>) {
    let trees: Vec<_> = stream.into_iter().collect();
    for (at, tree) in trees.iter().enumerate() {
        let TokenTree::Group(group) = tree else { continue };
        let is_include = |name: &TokenTree| {
            matches!(&*name.to_string(), "include" | "include_str" | "include_bytes")
        };
        if !matches!(&trees[..at], [.., name, bang] if is_punct(bang, '!') && is_include(name)) {
            find_includes(group.stream(), dir, found);
            continue;
        }
        let mut argument = Tokens::default();
        argument.add(group.stream());
        let from_package = argument.strings.remove("CARGO_MANIFEST_DIR");
        if let (Some(written), None) = (argument.strings.pop_first(), argument.strings.pop_first())
        {
            found.push(if from_package {
                FileDep::IncludeFromPackage(written)
            } else {
                FileDep::Include { dir: dir.to_owned(), written }
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn deps(source: &str, nested: &str) -> Vec<FileDep> {
        FileDeps::of(source, ModuleDirs { child_dir: nested.into(), ..ModuleDirs::default() }).files
    }

    fn check(source: &str, nested: &str, expected: &[&str]) {
        let path = |dep| if let FileDep::Module { path, .. } = dep { Some(path) } else { None };
        let found: Vec<String> = deps(source, nested).into_iter().filter_map(path).collect();
        assert_eq!(found, expected, "{source}");
    }

    #[test]
    fn modules_are_looked_for_where_rustc_looks() {
        check("mod a;", "", &["a.rs", "a/mod.rs"]);
        check("#[cfg(windows)] mod a;", "util", &["util/a.rs", "util/a/mod.rs"]);
        check("mod b { mod a; }", "", &["b/a.rs", "b/a/mod.rs"]);
        check("#[path = \"../x.rs\"] mod a;", "util", &["../x.rs"]);
        check("#[cfg_attr(unix, path = \"u.rs\")] mod a;", "", &["u.rs", "a.rs", "a/mod.rs"]);
        check("cfg_net! { mod a; }", "", &["a.rs", "a/mod.rs"]);
    }

    #[test]
    fn includes_are_found_inside_other_macros() {
        let source = r#"fn t() { assert_eq!(include_str!("a.txt"), include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/b"))); }"#;
        assert_eq!(
            deps(source, ""),
            [
                FileDep::Include { dir: "".into(), written: "a.txt".into() },
                FileDep::IncludeFromPackage("/b".into())
            ]
        );
    }
}
