//! Code that is not under test but shapes the run: build scripts and test-only packages.

use std::collections::BTreeSet;

use syn::visit::{self, Visit};

use super::graph::Role;
use super::manifest::Package;
use super::tree::{join, parent, within};
use super::{BuildChange, Files, Sides};
use crate::project::source::syntax::{canonical, lex, macro_name, parse, with_deep_stack};

const BUILD_SCRIPT: &str = "build-script-changed";
/// Bounds a script whose `#[path]` attributes lead in circles through ever longer paths.
const MAX_SCRIPT_FILES: usize = 256;

pub fn changes(sides: &Sides) -> Vec<BuildChange> {
    let mut found = Vec::new();
    for (old, now) in sides.kept_packages().filter(|(old, now)| old.dir == now.dir) {
        found.extend(build_script(sides, old, now));
        let name = &now.name;
        // A package that was only a helper before the change has not earned the product's freedom.
        let (rule, what) = match sides.before.role(name).max(sides.after.role(name)) {
            Some(Role::BuildTime) => (BUILD_SCRIPT, "a build script runs"),
            Some(Role::TestOnly) => ("test-dependency-changed", "only the tests use"),
            _ => continue,
        };
        let is_own = |path: &&String| {
            sides.after.owner(path) == Some(name) && is_compiled_in(sides, now, path)
        };
        if let Some(path) = sides.changed.iter().filter(is_own).find(|path| differs(sides, path)) {
            let message = format!(
                "`{name}`, which {what}, was changed, so the tests may check something else"
            );
            found.push(BuildChange { rule, path: path.clone(), message });
        }
    }
    found
}

fn is_compiled_in(sides: &Sides, package: &Package, path: &str) -> bool {
    let inner = within(&package.dir, path).unwrap_or(path);
    let top = inner.split('/').next().unwrap_or(inner);
    let is_aside = ["tests", "benches", "examples", "Cargo.toml", "Cargo.lock"].contains(&top)
        || top.starts_with('.')
        || top.starts_with("LICENSE")
        || inner.ends_with(".md");
    // The root package holds every file of the repository that is in no other package.
    let is_root = package.dir == sides.after.tree.workspace;
    !is_aside && (!is_root || top == "src" || inner.ends_with(".rs"))
}

/// Whether a changed file differs in more than layout and comments.
pub fn differs(sides: &Sides, path: &str) -> bool {
    match (sides.before.tree.files.read(path), sides.after.tree.files.read(path)) {
        (Some(old), Some(now)) if path.ends_with(".rs") => with_deep_stack(|| {
            let meaning =
                |text: &str| lex(text).map_or_else(|| text.to_owned(), |it| canonical(&it));
            meaning(&old) != meaning(&now)
        }),
        (Some(old), Some(now)) => !old.lines().eq(now.lines()),
        _ => true,
    }
}

fn build_script(sides: &Sides, old: &Package, now: &Package) -> Option<BuildChange> {
    let files = sides.after.tree.files;
    let place = |script: &str| join(&now.dir, script);
    let (path, what) = match (old.build_script(sides.before.tree.files), now.build_script(files)) {
        (None, None) => return None,
        (None, Some(script)) => (place(&script), "is new".to_owned()),
        (Some(script), None) => (place(&script), "was removed".to_owned()),
        (Some(was), Some(script)) if was != script => {
            (now.manifest_path(), format!("is now `{script}`, not `{was}`"))
        }
        (_, Some(script)) => {
            let parts = script_files(files, place(&script));
            let edited =
                parts.into_iter().find(|path| sides.has_changed(path) && differs(sides, path))?;
            (edited, "was changed".to_owned())
        }
    };
    let message =
        format!("the build script of `{}` {what}, and it decides what gets compiled", now.name);
    Some(BuildChange { rule: BUILD_SCRIPT, path, message })
}

/// A script with its `mod` and `include!` files.
fn script_files(files: &dyn Files, script: String) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    let mut pending = vec![(script, true)];
    while let Some((path, owns_dir)) = pending.pop().filter(|_| found.len() < MAX_SCRIPT_FILES) {
        if let Some(text) = files.read(&path).filter(|_| found.insert(path.clone())) {
            pending.extend(with_deep_stack(|| {
                let modules = if owns_dir { parent(&path) } else { path.trim_end_matches(".rs") };
                let mut finder =
                    Parts { dir: parent(&path), modules: modules.to_owned(), found: Vec::new() };
                if let Some(file) = parse(&text) {
                    finder.visit_file(&file);
                }
                finder.found
            }));
        }
    }
    found
}

struct Parts<'a> {
    dir: &'a str,
    /// Where the files of child modules are.
    modules: String,
    /// Possible paths, each with whether that file's own modules are beside it.
    found: Vec<(String, bool)>,
}

impl Visit<'_> for Parts<'_> {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        let inside = join(&self.modules, module.ident.to_string().trim_start_matches("r#"));
        if module.content.is_some() {
            let outside = std::mem::replace(&mut self.modules, inside);
            visit::visit_item_mod(self, module);
            self.modules = outside;
            return;
        }
        for attr in module.attrs.iter().filter(|attr| attr.path().is_ident("path")) {
            if let syn::Meta::NameValue(pair) = &attr.meta
                && let syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(path), .. }) = &pair.value
            {
                let bases = [self.dir, &self.modules];
                self.found.extend(bases.map(|base| (join(base, &path.value()), true)));
                return;
            }
        }
        self.found.extend([(format!("{inside}.rs"), false), (format!("{inside}/mod.rs"), true)]);
    }

    fn visit_macro(&mut self, mac: &syn::Macro) {
        if macro_name(mac).starts_with("include")
            && let Ok(path) = mac.parse_body::<syn::LitStr>()
        {
            self.found.push((join(self.dir, &path.value()), true));
        }
    }
}
