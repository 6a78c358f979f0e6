//! The outline of a Rust file: where each item starts and ends, what it is called, and whether only tests
//! have it.
//!
//! It is read from tokens, not from a syntax tree, so it holds in every edition and inside macro calls.

mod attributes;
mod examples;
mod imports;
mod split;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::OnceLock;

use super::module_tree::{ModuleDirs, ModuleFile};
use super::shape::Code;
use super::syntax::{lex, with_deep_stack};
pub use examples::Example;

pub struct Outline {
    /// The source with LF line endings. Every range is into this.
    pub text: String,
    /// The file itself comes first.
    pub scopes: Vec<Scope>,
    pub items: Vec<Item>,
}

/// The inside of a file, an inline module, an `impl` of the product, or a macro call that wraps items.
#[derive(Clone, Default)]
pub struct Scope {
    /// The name of each scope on the way here, such as `tests`, `impl Cart` or `proptest!`.
    pub path: Vec<String>,
    /// The index of the nearest scope that is a module, which may be this one.
    pub module: usize,
    /// The place of its items, which starts after any inner attributes.
    pub body: Range<usize>,
    pub conditions: Vec<String>,
    pub is_test_only: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ItemKind {
    /// A function with an attribute that makes it a test.
    Test,
    /// A call of the macro of this name, which may make tests.
    Call(String),
    /// An example in a doc comment.
    Example,
    /// One name of a `use`, with the path that it stands for.
    Import(Vec<String>),
    /// An inline module, or one that is in one of these files.
    Module(Vec<ModuleFile>),
    /// An `include!` of the Rust file at this path.
    Include(String),
    /// A Markdown file at this path that is included as documentation.
    IncludedDocs(String),
    MacroRules,
    Function,
    Impl,
    /// A macro call that holds items, such as `proptest!` or `cfg_if!`.
    Wrapper,
    Other,
}

pub struct Item {
    pub kind: ItemKind,
    /// An `impl` has its header, a glob has `*`, and a macro call has its first argument, if that is a name.
    pub name: String,
    /// The words by which other code can refer to it.
    pub defines: Vec<String>,
    /// Its place, with its attributes and doc comments. For an import, the text to remove in order to drop it.
    pub range: Range<usize>,
    /// The index of the scope that it is in.
    pub scope: usize,
    /// The index of the scope inside it.
    pub inner: Option<usize>,
    /// Each `cfg(...)` on it or around it in this file, and each macro call around it.
    pub conditions: Vec<String>,
    pub is_test_only: bool,
    pub is_ignored: bool,
    /// For an import in a group: the place of the whole `use`, and the text of a `use` of this name alone.
    statement: Option<(Range<usize>, String)>,
    code: OnceLock<Code>,
}

impl Outline {
    /// Reads a Rust file. `is_test_only` says whether only tests have the file as a whole. A text that cannot be
    /// split into tokens has no items.
    pub fn of_rust(text: &str, dirs: &ModuleDirs, is_test_only: bool) -> Self {
        let text = text.replace("\r\n", "\n");
        let mut outline = with_deep_stack(|| {
            let mut outline = Self::empty(text.clone(), is_test_only);
            // The lexer would drop a shebang, and so shift every offset.
            let tokens = lex(&text.replacen("#!/", "// ", usize::from(text.starts_with("#!/"))));
            split::read_file(&mut outline, tokens.unwrap_or_default(), dirs);
            outline
        });
        examples::add_from_comments(&mut outline);
        outline
    }

    pub fn of_markdown(text: &str) -> Self {
        let mut outline = Self::empty(text.replace("\r\n", "\n"), false);
        examples::add_from_markdown(&mut outline);
        outline
    }

    fn empty(text: String, is_test_only: bool) -> Self {
        let file = Scope { body: 0..text.len(), is_test_only, ..Scope::default() };
        Self { text, scopes: vec![file], items: Vec::new() }
    }

    /// The text of an item, with the indentation of its first line.
    pub fn source<'a>(&'a self, item: &'a Item) -> &'a str {
        item.statement.as_ref().map_or(&self.text[self.indented(item)], |(_, text)| text)
    }

    /// The range of an item, or of the whole `use` that an import is in.
    pub fn statement_of(&self, item: &Item) -> Range<usize> {
        item.statement.as_ref().map_or(&item.range, |(whole, _)| whole).clone()
    }

    /// The range of an item, with the indentation of its first line.
    pub fn indented(&self, item: &Item) -> Range<usize> {
        let before = self.text[..item.range.start].trim_end_matches([' ', '\t']);
        let starts_a_line = before.is_empty() || before.ends_with('\n');
        (if starts_a_line { before.len() } else { item.range.start })..item.range.end
    }

    pub fn code<'a>(&self, item: &'a Item) -> &'a Code {
        item.code.get_or_init(|| match item.kind {
            ItemKind::Example => Example::read(self.source(item)).code(),
            _ => Code::of(self.source(item)),
        })
    }

    pub fn line_of(&self, offset: usize) -> usize {
        self.text[..offset].matches('\n').count() + 1
    }

    /// The index of the scope with this path.
    pub fn scope_at(&self, path: &[String]) -> Option<usize> {
        self.scopes.iter().position(|scope| scope.path == path)
    }

    /// The innermost item at `offset`, other than an example.
    pub fn item_at(&self, offset: usize) -> Option<&Item> {
        let is_there =
            |item: &&Item| item.kind != ItemKind::Example && item.range.contains(&offset);
        self.items.iter().filter(is_there).min_by_key(|item| item.range.len())
    }
}

/// Makes each of `conditions` that stands on the item in `source` hold always.
pub fn without_conditions(source: &str, conditions: &[String]) -> String {
    let places = with_deep_stack(|| split::places_of(conditions, lex(source).unwrap_or_default()));
    let mut text = source.to_owned();
    places.into_iter().rev().for_each(|place| text.replace_range(place, "[cfg(all())]"));
    text
}

impl Item {
    fn new(kind: ItemKind, name: String, range: Range<usize>, scope: (usize, &Scope)) -> Self {
        Self {
            kind,
            defines: vec![name.clone()],
            name,
            range,
            scope: scope.0,
            inner: None,
            conditions: scope.1.conditions.clone(),
            is_test_only: scope.1.is_test_only,
            is_ignored: false,
            statement: None,
            code: OnceLock::new(),
        }
    }
}
