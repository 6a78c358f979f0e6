//! The items that source code defines, as a flat list. Every index of definitions is built on it.

use std::cell::OnceCell;
use std::ops::RangeInclusive;
use std::rc::Rc;

use syn::{
    Attribute, Block, Expr, FnArg, Ident, ImplItem, Item, Pat, Signature, Stmt, TraitItem, Type,
    UseTree, Visibility,
};

use super::{
    TestAttributes, WordSet, bindings, block_of, canonical, is_test_only, items_of, last_name,
    line, macro_args, macro_expr, words,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DefinitionKind {
    Function,
    /// A `const` or `static`.
    Value,
    Macro,
    /// A struct or enum.
    Type,
    Trait,
    Module,
    Import,
    ExternCrate,
}

impl DefinitionKind {
    pub fn has_body(self) -> bool {
        matches!(self, Self::Function | Self::Value | Self::Macro)
    }
}

/// The file and module in which an item is defined.
#[derive(Clone, Default)]
pub struct ItemOrigin {
    /// The path of the file, relative to the workspace root.
    pub path: Rc<str>,
    pub module: Rc<[String]>,
    pub is_test_code: bool,
    /// The lines of the macro call that generated the item. Its own spans then mean little.
    pub macro_call_lines: Option<RangeInclusive<usize>>,
}

impl ItemOrigin {
    /// This origin for an item that has `attrs`.
    pub fn with_attrs(&self, attrs: &[Attribute]) -> Self {
        Self { is_test_code: self.is_test_code || is_test_only(attrs), ..self.clone() }
    }

    /// The origin of the items in the child module `name`.
    pub fn in_module(&self, name: &str) -> Self {
        let module = self.module.iter().cloned().chain([name.to_owned()]).collect();
        Self { module, ..self.clone() }
    }
}

/// An item, or a member of an `impl` or trait.
#[derive(Clone)]
pub struct Definition {
    pub kind: DefinitionKind,
    /// `*` for a glob import.
    pub name: String,
    /// The type of the enclosing `impl`, or the enclosing trait. Otherwise it is empty.
    pub owner: String,
    /// The trait that the enclosing `impl` implements, if any.
    pub trait_name: String,
    pub origin: ItemOrigin,
    pub line: usize,
    pub is_public: bool,
    pub is_static_mut: bool,
    pub is_trait_default: bool,
    /// Whether it is in a `cfg(test)` module, or in a macro call that mentions tests.
    pub is_in_test_module: bool,
    pub attrs: Vec<Attribute>,
    /// The attributes of the enclosing inline modules, `impl` or trait.
    pub outer_attrs: Vec<Attribute>,
    pub signature: Option<Signature>,
    /// The block of a function, the expression of a value, or the rules of a macro.
    pub body: Block,
    /// The full path of an import.
    pub import_path: Vec<String>,
    /// The field names or positions of a type. An enum with several values has the field `variant`.
    pub fields: WordSet,
    text: OnceCell<String>,
    words: OnceCell<WordSet>,
}

impl Definition {
    /// A definition without a name. It also serves as the parent of the items at `origin`.
    pub fn unnamed(origin: ItemOrigin, body: Vec<Stmt>) -> Definition {
        Definition {
            kind: DefinitionKind::Module,
            name: String::new(),
            owner: String::new(),
            trait_name: String::new(),
            line: origin.macro_call_lines.as_ref().map_or(1, |lines| *lines.start()),
            origin,
            is_public: false,
            is_static_mut: false,
            is_trait_default: false,
            is_in_test_module: false,
            attrs: Vec::new(),
            outer_attrs: Vec::new(),
            signature: None,
            body: block_of(body),
            import_path: Vec::new(),
            fields: WordSet::new(),
            text: OnceCell::new(),
            words: OnceCell::new(),
        }
    }

    /// Lists what `items` define, also in inline modules and in macro calls that wrap items.
    pub fn list(items: Vec<Item>, origin: &ItemOrigin) -> Vec<Definition> {
        Definition::unnamed(origin.clone(), Vec::new()).children(items)
    }

    pub fn is_test(&self) -> bool {
        TestAttributes::Known.any_in(&self.attrs)
    }

    pub fn attr(&self, name: &str) -> Option<&Attribute> {
        self.attrs.iter().find(|attr| attr.path().is_ident(name))
    }

    /// The [`canonical`] text of the body.
    pub fn text(&self) -> &str {
        if self.kind.has_body() { self.text.get_or_init(|| canonical(&self.body)) } else { "" }
    }

    /// The [`words`] of the body.
    pub fn words(&self) -> &WordSet {
        self.words.get_or_init(|| words(&self.body))
    }

    pub fn lines(&self) -> RangeInclusive<usize> {
        let own = || self.line..=self.body.brace_token.span.close().end().line;
        self.origin.macro_call_lines.clone().unwrap_or_else(own)
    }

    /// The name with its modules, as a test harness prints it: `parser::empty`.
    pub fn full_name(&self) -> String {
        [&self.origin.module[..], std::slice::from_ref(&self.name)].concat().join("::")
    }

    /// The innermost module, which is empty at the crate root.
    pub fn module_name(&self) -> &str {
        self.origin.module.last().map_or("", String::as_str)
    }

    /// The pattern and attributes of each parameter, with `None` for `self`.
    pub fn parameters(&self) -> impl Iterator<Item = (Option<&Pat>, &[Attribute])> {
        self.signature.iter().flat_map(|signature| &signature.inputs).map(|input| match input {
            FnArg::Typed(typed) => (Some(&*typed.pat), &typed.attrs[..]),
            FnArg::Receiver(_) => (None, &[][..]),
        })
    }

    /// The variables that the parameters bind, including `self`.
    pub fn parameter_names(&self) -> Vec<String> {
        let patterns = self.parameters().map(|(pattern, _)| pattern);
        patterns.flat_map(|pattern| pattern.map_or(vec!["self".to_owned()], bindings)).collect()
    }

    pub fn takes_nothing(&self) -> bool {
        self.parameters().next().is_none()
    }

    pub fn return_type(&self) -> Option<&Type> {
        match &self.signature.as_ref()?.output {
            syn::ReturnType::Type(_, result) => Some(result),
            syn::ReturnType::Default => None,
        }
    }

    fn children(&self, items: Vec<Item>) -> Vec<Definition> {
        items.into_iter().flat_map(|item| self.read_item(item)).collect()
    }

    fn read_item(&self, item: Item) -> Vec<Definition> {
        use DefinitionKind as Kind;
        let child = |kind, name: &Ident, vis: &Visibility, attrs| Definition {
            is_public: matches!(vis, Visibility::Public(_)),
            ..self.child(kind, name, attrs)
        };
        match item {
            Item::Fn(item) => {
                let function = child(Kind::Function, &item.sig.ident, &item.vis, item.attrs);
                vec![function.with_function(item.sig, *item.block)]
            }
            Item::Const(item) => {
                vec![child(Kind::Value, &item.ident, &item.vis, item.attrs).with_value(*item.expr)]
            }
            Item::Static(item) => {
                let is_static_mut = !matches!(item.mutability, syn::StaticMutability::None);
                let value = child(Kind::Value, &item.ident, &item.vis, item.attrs);
                vec![Definition { is_static_mut, ..value.with_value(*item.expr) }]
            }
            Item::Struct(item) => {
                let fields = item.fields.members().map(|member| canonical(&member)).collect();
                vec![Definition { fields, ..child(Kind::Type, &item.ident, &item.vis, item.attrs) }]
            }
            Item::Enum(item) => {
                let mut definition = child(Kind::Type, &item.ident, &item.vis, item.attrs);
                let has_data = item.variants.iter().any(|variant| !variant.fields.is_empty());
                if item.variants.len() > 1 || has_data {
                    definition.fields.insert("variant".to_owned());
                }
                vec![definition]
            }
            Item::Use(item) => {
                let keyword = Ident::new("use", item.use_token.span);
                let base = child(Kind::Import, &keyword, &item.vis, item.attrs);
                let import = |(name, import_path)| Definition { name, import_path, ..base.clone() };
                imports(&item.tree).into_iter().map(import).collect()
            }
            Item::ExternCrate(item) => {
                let name = item.rename.as_ref().map_or(&item.ident, |(_, alias)| alias);
                let import = child(Kind::ExternCrate, name, &item.vis, item.attrs);
                vec![Definition { import_path: vec![item.ident.to_string()], ..import }]
            }
            Item::Mod(item) => {
                let mut module = child(Kind::Module, &item.ident, &item.vis, item.attrs);
                module.is_in_test_module |= is_test_only(&module.attrs);
                let origin = module.origin.in_module(&module.name);
                let items = item.content.map(|(_, items)| items).unwrap_or_default();
                let children = Definition { origin, ..module.clone() }.children(items);
                std::iter::once(module).chain(children).collect()
            }
            Item::Trait(item) => {
                child(Kind::Trait, &item.ident, &item.vis, item.attrs).read_trait(item.items)
            }
            Item::Impl(item) => self.read_impl(item),
            Item::Macro(item) => self.read_macro(item),
            _ => Vec::new(),
        }
    }

    fn read_trait(self, members: Vec<TraitItem>) -> Vec<Definition> {
        let parent =
            Definition { owner: self.name.clone(), is_trait_default: true, ..self.clone() };
        let mut found = vec![self];
        for member in members {
            if let TraitItem::Fn(syn::TraitItemFn { attrs, sig, default: Some(body), .. }) = member
            {
                let method = parent.child(DefinitionKind::Function, &sig.ident, attrs);
                found.push(method.with_function(sig, body));
            }
        }
        found
    }

    fn read_impl(&self, item: syn::ItemImpl) -> Vec<Definition> {
        let keyword = Ident::new("impl", item.impl_token.span);
        let parent = Definition {
            owner: match &*item.self_ty {
                Type::Path(owner) => last_name(&owner.path),
                other => canonical(other),
            },
            trait_name: item.trait_.iter().map(|(path, _)| last_name(path)).collect(),
            ..self.child(DefinitionKind::Module, &keyword, item.attrs)
        };
        let read = |member| match member {
            ImplItem::Fn(syn::ImplItemFn { attrs, sig, block, .. }) => Some(
                parent.child(DefinitionKind::Function, &sig.ident, attrs).with_function(sig, block),
            ),
            ImplItem::Const(syn::ImplItemConst { attrs, ident, expr, .. }) => {
                Some(parent.child(DefinitionKind::Value, &ident, attrs).with_value(expr))
            }
            _ => None,
        };
        item.items.into_iter().filter_map(read).collect()
    }

    fn read_macro(&self, item: syn::ItemMacro) -> Vec<Definition> {
        if let Some(name) = &item.ident {
            let rules = self.child(DefinitionKind::Macro, name, item.attrs);
            let is_public = rules.attr("macro_export").is_some();
            return vec![Definition { is_public, ..rules.with_value(macro_expr(&item.mac)) }];
        }
        // Macros like `cfg_if!` wrap ordinary items, whose conditions cannot be read.
        let mut parent = self.clone();
        parent.is_in_test_module |=
            last_name(&item.mac.path).contains("test") || words(&item.mac).contains("test");
        let mut found = Vec::new();
        for argument in macro_args(&item.mac) {
            if let Expr::Block(argument) = argument {
                found.extend(parent.children(items_of(&argument.block.stmts).cloned().collect()));
            }
        }
        found
    }

    fn child(&self, kind: DefinitionKind, name: &Ident, attrs: Vec<Attribute>) -> Definition {
        let mut origin = self.origin.with_attrs(&attrs);
        origin.is_test_code |= TestAttributes::Known.any_in(&attrs);
        let line = match &origin.macro_call_lines {
            Some(call) if !call.contains(&line(name)) => *call.start(),
            _ => line(name),
        };
        let outer_attrs = [&self.outer_attrs[..], &self.attrs].concat();
        Definition {
            kind,
            name: name.to_string(),
            origin,
            line,
            attrs,
            outer_attrs,
            ..self.clone()
        }
    }

    fn with_function(self, signature: Signature, body: Block) -> Definition {
        Definition { signature: Some(signature), body, ..self }
    }

    fn with_value(self, value: Expr) -> Definition {
        Definition { body: block_of(vec![Stmt::Expr(value, None)]), ..self }
    }
}

/// Each name that a `use` brings in (`*` for a glob), with its full path.
fn imports(tree: &UseTree) -> Vec<(String, Vec<String>)> {
    match tree {
        UseTree::Name(leaf) => vec![(leaf.ident.to_string(), vec![leaf.ident.to_string()])],
        UseTree::Rename(leaf) => vec![(leaf.rename.to_string(), vec![leaf.ident.to_string()])],
        UseTree::Glob(_) => vec![("*".into(), Vec::new())],
        UseTree::Group(group) => group.items.iter().flat_map(imports).collect(),
        UseTree::Path(step) => {
            let mut found = imports(&step.tree);
            for (name, path) in &mut found {
                if path.first().is_some_and(|first| first == "self") {
                    path.clear();
                    if name == "self" {
                        *name = step.ident.to_string();
                    }
                }
                path.insert(0, step.ident.to_string());
            }
            found
        }
    }
}
