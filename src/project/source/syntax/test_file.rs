//! The functions, constants and imports of a test file and its helpers.

use syn::Item;

use super::{Definition, DefinitionKind, ItemOrigin, ValueScope, WordSet, items_of, parse};

#[derive(Default)]
pub struct TestFile {
    /// Functions, methods and `macro_rules!` definitions.
    pub functions: Vec<Definition>,
    pub constants: ValueScope<'static>,
    /// Each imported name (`*` for a glob) with its full path.
    pub imports: Vec<(String, Vec<String>)>,
    pub modules: WordSet,
    pub has_macro_use: bool,
}

impl TestFile {
    /// Reads the sources as one file, leaving out those that do not parse.
    pub fn read<'s>(sources: impl IntoIterator<Item = &'s str>) -> TestFile {
        let mut file = TestFile::default();
        let items = sources.into_iter().filter_map(parse).flat_map(|parsed| parsed.items);
        file.add(items.collect(), &ItemOrigin::default());
        file
    }

    pub fn tests(&self) -> impl Iterator<Item = &Definition> {
        self.functions.iter().filter(|function| function.is_test())
    }

    /// The paths of its glob imports.
    pub fn globs(&self) -> impl Iterator<Item = &[String]> {
        self.imports.iter().filter(|(name, _)| name == "*").map(|(_, path)| &path[..])
    }

    /// `test`, then every helper that it reaches.
    pub fn with_helpers<'f>(&'f self, test: &'f Definition) -> Vec<&'f Definition> {
        let mut reached = vec![test];
        let mut rest: Vec<_> = self.functions.iter().filter(|other| !other.is_test()).collect();
        let mut next = 0;
        while let Some(caller) = reached.get(next).copied() {
            reached.extend(rest.extract_if(.., |helper| caller.words().contains(&helper.name)));
            next += 1;
        }
        reached
    }

    pub fn defines(&self, name: &str) -> bool {
        self.functions.iter().any(|function| function.name == name && !function.is_test())
    }

    fn add(&mut self, items: Vec<Item>, origin: &ItemOrigin) {
        for mut item in Definition::list(items, origin) {
            if item.owner.is_empty() && !item.is_test() {
                self.constants.define_item(&item, !item.is_static_mut);
            }
            match item.kind {
                DefinitionKind::Function if item.owner.is_empty() => {
                    let is_read = |inner: &&Item| matches!(inner, Item::Use(_) | Item::Fn(_));
                    let inner = items_of(&item.body.stmts).filter(is_read).cloned().collect();
                    let origin = item.origin.clone();
                    self.functions.push(item);
                    self.add(inner, &origin);
                }
                DefinitionKind::Function | DefinitionKind::Macro if !item.is_trait_default => {
                    // A method or macro is a helper, whatever attributes it has.
                    item.attrs.clear();
                    self.functions.push(item);
                }
                DefinitionKind::Module => {
                    self.modules.insert(item.name);
                }
                DefinitionKind::Import => self.imports.push((item.name, item.import_path)),
                DefinitionKind::ExternCrate => {
                    self.has_macro_use |= item.attr("macro_use").is_some();
                    if item.import_path != [item.name.as_str()] {
                        self.imports.push((item.name, item.import_path));
                    }
                }
                _ => {}
            }
        }
    }
}
