//! Loads the modules of a crate, each with the outline of its file.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use super::index::Crate;
use crate::model::path::RepoPath;
use crate::model::test::TargetKind;
use crate::os::locked;
use crate::project::file_role::may_be_for_tests;
use crate::project::source::module_tree::ModuleDirs;
use crate::project::source::outline::{Item, ItemKind, Outline, Scope};
use crate::project::tree::{Files, Snapshot};

/// The outlines that are held at once. The trees of one command share most of their files.
const MOST_OUTLINES: usize = 4000;

pub struct Module {
    /// Its file, with no symlink in the path.
    pub file: RepoPath,
    pub outline: Arc<Outline>,
    scope: usize,
    pub path: Vec<String>,
    pub parent: Option<usize>,
    /// The modules in it, with an empty name for each included file.
    pub children: Vec<(String, usize)>,
    /// The conditions that other files put on this one.
    pub(super) conditions: Vec<String>,
    /// The indexes of its items, by their names and by the words that refer to them.
    pub(super) by_name: BTreeMap<String, BTreeSet<usize>>,
}

impl Module {
    pub fn scope(&self) -> &Scope {
        &self.outline.scopes[self.scope]
    }

    pub(super) fn has(&self, item: &Item) -> bool {
        self.outline.scopes[item.scope].module == self.scope
    }
}

/// Lists the modules of `krate`, the root first.
pub fn load(krate: &Crate<'_>) -> Vec<Module> {
    let mut loader = ModuleLoader { krate, modules: Vec::new() };
    let is_test_only = krate.kind == TargetKind::Test || krate.is_support;
    loader.add_file(&krate.target.path, true, is_test_only, Position::default());
    loader.modules
}

/// The place of a module in its crate.
#[derive(Clone, Default)]
struct Position {
    parent: Option<usize>,
    name: String,
    conditions: Vec<String>,
}

struct ModuleLoader<'a> {
    krate: &'a Crate<'a>,
    modules: Vec<Module>,
}

impl ModuleLoader<'_> {
    fn add_file(&mut self, written: &str, owns_dir: bool, is_test_only: bool, at: Position) {
        let Crate { snapshot: Snapshot { files, layout, .. }, package, kind, .. } = self.krate;
        let file = files.resolve_links(&RepoPath::new(written));
        // An integration test may compile the code under test by its path, and that is no helper.
        let is_product = *kind == TargetKind::Test
            && !may_be_for_tests(&file.relative_to(&package.dir))
            && (layout.is_product(&file) || package.examples.iter().any(|it| it.path == file));
        let is_test_only = is_test_only && !is_product;
        let mut above = std::iter::successors(at.parent, |parent| self.modules[*parent].parent);
        if !above.any(|module| self.modules[module].file == file)
            && let Some(outline) = outline_of(files, &file, written, owns_dir, is_test_only)
        {
            self.add_scope(file, &outline, 0, at);
        }
    }

    fn add_scope(&mut self, file: RepoPath, outline: &Arc<Outline>, scope: usize, at: Position) {
        let index = self.modules.len();
        let mut path = Vec::new();
        if let Some(parent) = at.parent {
            self.modules[parent].children.push((at.name.clone(), index));
            path.extend(self.modules[parent].path.iter().cloned());
            path.extend(Some(at.name).filter(|name| !name.is_empty()));
        }
        let items = || {
            let numbered = outline.items.iter().enumerate();
            numbered.filter(|(_, item)| outline.scopes[item.scope].module == scope)
        };
        let mut by_name = BTreeMap::<_, BTreeSet<_>>::new();
        for (position, item) in items() {
            for name in item.defines.iter().chain([&item.name]) {
                by_name.entry(name.clone()).or_default().insert(position);
            }
        }
        self.modules.push(Module {
            file: file.clone(),
            outline: outline.clone(),
            scope,
            path,
            parent: at.parent,
            children: Vec::new(),
            conditions: at.conditions.clone(),
            by_name,
        });
        for (_, item) in items() {
            let child = |name: &str, own: &[String]| Position {
                parent: Some(index),
                name: name.to_owned(),
                conditions: [&at.conditions[..], own].concat(),
            };
            match (&item.kind, item.inner) {
                (ItemKind::Module(_), Some(inner)) => {
                    self.add_scope(file.clone(), outline, inner, child(&item.name, &[]));
                }
                (ItemKind::Module(ways), None) => {
                    for way in ways {
                        for candidate in &way.candidates {
                            let at = child(&item.name, &item.conditions);
                            self.add_file(candidate, way.by_path, item.is_test_only, at);
                        }
                    }
                }
                (ItemKind::Include(path) | ItemKind::IncludedDocs(path), _) => {
                    self.add_file(path, true, item.is_test_only, child("", &item.conditions));
                }
                _ => {}
            }
        }
    }
}

/// Reads `file`, which its parent module reaches by the path `written`.
fn outline_of(
    files: &Files,
    file: &RepoPath,
    written: &str,
    owns_dir: bool,
    is_test_only: bool,
) -> Option<Arc<Outline>> {
    type Key = (String, String, bool, bool);
    static READ: Mutex<BTreeMap<Key, Arc<Outline>>> = Mutex::new(BTreeMap::new());
    let key = (files.get(file)?.id.clone(), written.to_owned(), owns_dir, is_test_only);
    let mut read = locked(&READ);
    if !read.contains_key(&key) {
        if read.len() >= MOST_OUTLINES {
            read.clear();
        }
        let bytes = files.read(file).ok()??;
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_start_matches('\u{feff}');
        let outline = match file.ends_with(".md") {
            true => Outline::of_markdown(text),
            false => Outline::of_rust(text, &ModuleDirs::of_file(written, owns_dir), is_test_only),
        };
        read.insert(key.clone(), Arc::new(outline));
    }
    read.get(&key).cloned()
}
