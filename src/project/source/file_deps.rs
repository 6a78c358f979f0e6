//! The other files that a source file reads when it is compiled.

use std::collections::BTreeSet;

use syn::visit::{self, Visit};

use super::Tokens;
use super::syntax::{Source, is_removed, lex, parse, with_deep_stack};
use crate::model::path;

/// A `mod` whose body is in another file.
#[derive(Debug, PartialEq, Eq)]
pub struct Module {
    /// Where rustc looks, from the directory of the file that declares it.
    pub candidates: Vec<String>,
    /// Given by `#[path]`, which makes its own modules lie beside it as those of a `mod.rs` do.
    pub by_path: bool,
    /// It is compiled only with `cfg(test)`.
    pub is_for_tests: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Include {
    FromFile(String),
    FromPackage(String),
}

#[derive(Default)]
pub struct Needs {
    /// Also those that a cfg switches off on this platform.
    pub modules: Vec<Module>,
    pub includes: Vec<Include>,
    /// The file says of itself that it is compiled only with `cfg(test)`.
    pub is_for_tests: bool,
}

/// `nested` is the directory, from the file's own, in which its modules lie: none for a crate root or a
/// `mod.rs`, else the file's stem.
pub fn needs(source: &str, nested: &str) -> Needs {
    with_deep_stack(|| {
        let mut finder = Finder { dir: nested.to_owned(), ..Finder::default() };
        if let Some(file) = parse(source) {
            finder.needs.is_for_tests = is_removed(&file.attrs, "test", false);
            finder.visit_file(&file);
        }
        if let Some(stream) = lex(source) {
            find_includes(stream, &mut finder.needs.includes);
        }
        finder.needs
    })
}

#[derive(Clone, Copy, PartialEq)]
pub enum Modules {
    All,
    /// Only those that are compiled without `cfg(test)` too.
    Product,
}

/// Whether the crate whose root file is `root` has `file` among its `modules`. `real` follows the symlinks
/// in a path, of which `file` has none.
pub fn reaches(
    root: &str,
    file: &str,
    modules: Modules,
    real: &dyn Fn(&str) -> String,
    text: Source<'_>,
) -> bool {
    let (mut seen, mut pending) = (BTreeSet::new(), vec![(root.to_owned(), true)]);
    while let Some((at, owns_dir)) = pending.pop() {
        let Some(source) = text(&at).filter(|_| seen.insert(real(&at))) else { continue };
        let nested =
            if owns_dir || path::file_name(&at) == "mod.rs" { "" } else { path::stem(&at) };
        if real(&at) == file {
            return modules == Modules::All || !needs(&source, nested).is_for_tests;
        }
        for module in needs(&source, nested).modules {
            if modules == Modules::All || !module.is_for_tests {
                let found = module.candidates.iter().map(|it| path::join(path::parent(&at), it));
                pending.extend(found.map(|found| (found, module.by_path)));
            }
        }
        // The likeliest first, so that most of a large crate is never read.
        pending.sort_by_key(|(at, _)| {
            file.starts_with(at.trim_end_matches(".rs").trim_end_matches("/mod"))
        });
    }
    false
}

#[derive(Default)]
struct Finder {
    needs: Needs,
    dir: String,
    is_inline: bool,
    is_for_tests: bool,
}

impl Visit<'_> for Finder {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        let name = module.ident.to_string().trim_start_matches("r#").to_owned();
        let written: Vec<String> = module.attrs.iter().flat_map(path_values).collect();
        let is_for_tests = self.is_for_tests || is_removed(&module.attrs, "test", false);
        if module.content.is_some() {
            let inner = path::join(&self.dir, written.first().unwrap_or(&name));
            let outer = (
                std::mem::replace(&mut self.dir, inner),
                std::mem::replace(&mut self.is_inline, true),
                std::mem::replace(&mut self.is_for_tests, is_for_tests),
            );
            visit::visit_item_mod(self, module);
            (self.dir, self.is_inline, self.is_for_tests) = outer;
            return;
        }
        let from = if self.is_inline { self.dir.as_str() } else { "" };
        self.needs.modules.extend(written.iter().map(|at| Module {
            candidates: vec![path::join(from, at)],
            by_path: true,
            is_for_tests,
        }));
        if !module.attrs.iter().any(|attribute| attribute.path().is_ident("path")) {
            let candidates = [format!("{name}.rs"), format!("{name}/mod.rs")]
                .map(|at| path::join(&self.dir, &at));
            self.needs.modules.push(Module {
                candidates: candidates.into(),
                by_path: false,
                is_for_tests,
            });
        }
    }

    /// Crates often declare modules inside a macro that only adds a cfg.
    fn visit_item_macro(&mut self, call: &syn::ItemMacro) {
        if let Ok(file) = syn::parse2::<syn::File>(call.mac.tokens.clone()) {
            self.visit_file(&file);
        }
    }
}

/// The value of `#[path = "..."]`, also inside `cfg_attr`.
pub fn path_values(attribute: &syn::Attribute) -> Vec<String> {
    let text = quote::ToTokens::to_token_stream(&attribute.meta).to_string();
    let is_relevant = attribute.path().is_ident("path") || attribute.path().is_ident("cfg_attr");
    let values = text.split("path = \"").skip(1).filter_map(|rest| rest.split('"').next());
    values.filter(|_| is_relevant).map(str::to_owned).collect()
}

fn find_includes(stream: proc_macro2::TokenStream, found: &mut Vec<Include>) {
    let trees: Vec<_> = stream.into_iter().collect();
    for (at, tree) in trees.iter().enumerate() {
        let proc_macro2::TokenTree::Group(group) = tree else { continue };
        let called = at
            .checked_sub(2)
            .filter(|name| trees[name + 1].to_string() == "!")
            .map(|name| trees[name].to_string());
        if !matches!(called.as_deref(), Some("include" | "include_str" | "include_bytes")) {
            find_includes(group.stream(), found);
            continue;
        }
        let mut argument = Tokens::of([group.stream().to_string().as_str()]);
        let from_package = argument.strings.remove("CARGO_MANIFEST_DIR");
        if let (Some(written), None) = (argument.strings.pop_first(), argument.strings.pop_first())
        {
            found.push(if from_package {
                Include::FromPackage(written)
            } else {
                Include::FromFile(written)
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(source: &str, nested: &str, expected: &[&str]) {
        let found: Vec<String> = needs(source, nested)
            .modules
            .into_iter()
            .flat_map(|module| module.candidates)
            .collect();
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
            needs(source, "").includes,
            [Include::FromFile("a.txt".into()), Include::FromPackage("/b".into())]
        );
    }
}
