//! One side of a change, as a flat list of what its files define.

use std::collections::HashMap;

use syn::{Attribute, Block, Expr, FnArg, Ident, ImplItem, Item, Signature, Stmt, TraitItem};
use syn::{Type, Visibility};

use crate::project::source::syntax::is_removed;
use crate::project::source::syntax::{
    Scope, Words, bindings, canonical, imports, is_test_attribute, last_name,
};
use crate::project::source::syntax::{line, macro_args, macro_body, macro_name, words};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Function,
    /// A `const` or `static`.
    Value,
    Macro,
    /// A type, trait, module or import: a name with no body to read.
    Name,
}

#[derive(Clone)]
pub struct Definition {
    pub kind: Kind,
    pub name: String,
    /// The type of the enclosing `impl`, or the enclosing trait; otherwise empty.
    pub owner: String,
    pub trait_name: String,
    /// The innermost module, empty at the root of the crate.
    pub module: String,
    pub path: String,
    pub line: usize,
    pub is_public: bool,
    /// Its own attributes and those of the blocks around it.
    pub attrs: Vec<Attribute>,
    pub signature: Option<Signature>,
    pub body: Block,
    pub text: String,
    pub words: Words,
}

impl Definition {
    pub fn title(&self) -> String {
        match (self.kind, self.owner.as_str()) {
            (Kind::Macro, _) => format!("{}!", self.name),
            (_, "") => self.name.clone(),
            (_, owner) => format!("{owner}::{}", self.name),
        }
    }

    /// The names of its parameters, `self` included.
    pub fn parameters(&self) -> Vec<String> {
        let names = |input: &FnArg| match input {
            FnArg::Receiver(_) => vec!["self".to_owned()],
            FnArg::Typed(typed) => bindings(&typed.pat),
        };
        self.signature.iter().flat_map(|signature| &signature.inputs).flat_map(names).collect()
    }

    pub fn takes_nothing(&self) -> bool {
        self.signature.as_ref().is_none_or(|signature| signature.inputs.is_empty())
    }

    /// The name by which a test gets here. Trait methods run through operators and generic code,
    /// so for them it is the type.
    pub fn handles(&self) -> Vec<String> {
        let owner = (!self.trait_name.is_empty()).then(|| self.owner.clone());
        owner.into_iter().chain([self.name.clone()]).collect()
    }
}

/// A struct or enum.
pub struct Shape {
    /// Field names or positions. An enum has the one field `variant`.
    pub fields: Words,
    pub derives: Words,
}

#[derive(Default)]
pub struct Product {
    pub definitions: Vec<Definition>,
    /// What exists only under `cfg(test)`, outside test modules.
    pub test_only: Vec<Definition>,
    pub shapes: HashMap<String, Shape>,
    pub constants: Scope<'static>,
    /// Modules whose items are all re-exported.
    pub globbed: Words,
}

impl Product {
    pub fn add_file(&mut self, path: &str, file: &syn::File) {
        let around = Definition {
            kind: Kind::Name,
            name: String::new(),
            owner: String::new(),
            trait_name: String::new(),
            module: module_name(path).to_owned(),
            path: path.to_owned(),
            line: 0,
            is_public: false,
            attrs: Vec::new(),
            signature: None,
            body: block(Vec::new()),
            text: String::new(),
            words: Words::new(),
        };
        for item in &file.items {
            self.add_item(item, &around);
        }
    }

    fn add_item(&mut self, item: &Item, around: &Definition) {
        let named = |name: &Ident, vis: &Visibility, attrs: &[Attribute]| Definition {
            is_public: matches!(vis, Visibility::Public(_)),
            ..around.child(name, attrs)
        };
        match item {
            Item::Fn(it) => {
                self.add(named(&it.sig.ident, &it.vis, &it.attrs).function(&it.sig, &it.block))
            }
            Item::Const(it) => self.add(named(&it.ident, &it.vis, &it.attrs).value(&it.expr)),
            Item::Static(it) => self.add(named(&it.ident, &it.vis, &it.attrs).value(&it.expr)),
            Item::Struct(it) => {
                let fields = it.fields.members().map(|member| canonical(&member)).collect();
                self.add_shape(named(&it.ident, &it.vis, &it.attrs), fields);
            }
            Item::Enum(it) => {
                let varies =
                    it.variants.len() > 1 || it.variants.iter().any(|v| !v.fields.is_empty());
                let fields = varies.then(|| "variant".to_owned()).into_iter().collect();
                self.add_shape(named(&it.ident, &it.vis, &it.attrs), fields);
            }
            Item::Use(it) => {
                for (name, path) in imports(&it.tree) {
                    let is_standard = path.first().is_some_and(|root| STANDARD.contains(&&**root));
                    if name == "*" {
                        self.globbed.extend(path.last().cloned());
                    } else if !is_standard {
                        let place =
                            named(&Ident::new("import", it.use_token.span), &it.vis, &it.attrs);
                        self.add(Definition { name, ..place });
                    }
                }
            }
            Item::Mod(it) if !is_removed(&it.attrs, "test", false) => {
                let place = named(&it.ident, &it.vis, &it.attrs);
                let inside = Definition { module: place.name.clone(), ..place.clone() };
                self.add(place);
                for inner in it.content.iter().flat_map(|(_, items)| items) {
                    self.add_item(inner, &inside);
                }
            }
            Item::Impl(it) => self.add_impl(it, around),
            Item::Trait(it) => {
                let place = named(&it.ident, &it.vis, &it.attrs);
                let inside = Definition { owner: place.name.clone(), ..place.clone() };
                self.add(place);
                for member in &it.items {
                    if let TraitItem::Fn(method) = member
                        && let Some(body) = &method.default
                    {
                        let place = inside.child(&method.sig.ident, &method.attrs);
                        self.add(place.function(&method.sig, body));
                    }
                }
            }
            Item::Macro(it) => self.add_macro(it, around),
            _ => {}
        }
    }

    fn add_impl(&mut self, item: &syn::ItemImpl, around: &Definition) {
        let inside = Definition {
            owner: match &*item.self_ty {
                Type::Path(owner) => last_name(&owner.path),
                other => canonical(other),
            },
            trait_name: item.trait_.iter().map(|(path, _)| last_name(path)).collect(),
            attrs: [&around.attrs[..], &item.attrs].concat(),
            ..around.clone()
        };
        for member in &item.items {
            match member {
                ImplItem::Fn(it) => {
                    self.add(inside.child(&it.sig.ident, &it.attrs).function(&it.sig, &it.block));
                }
                ImplItem::Const(it) => self.add(inside.child(&it.ident, &it.attrs).value(&it.expr)),
                _ => {}
            }
        }
    }

    fn add_macro(&mut self, item: &syn::ItemMacro, around: &Definition) {
        if let Some(name) = &item.ident {
            let is_public = item.attrs.iter().any(|attr| attr.path().is_ident("macro_export"));
            let place = Definition { is_public, ..around.child(name, &item.attrs) };
            return self.add(place.with_body(Kind::Macro, macro_body(&item.mac)));
        }
        // Macros like `cfg_if!` wrap ordinary items, whose conditions cannot be read.
        if macro_name(&item.mac).contains("test") || words(&item.mac).contains("test") {
            return;
        }
        for part in macro_args(&item.mac) {
            if let Expr::Block(part) = part {
                for statement in &part.block.stmts {
                    if let Stmt::Item(inner) = statement {
                        self.add_item(inner, around);
                    }
                }
            }
        }
    }

    fn add_shape(&mut self, place: Definition, fields: Words) {
        let derives = place.attrs.iter().filter(|attr| attr.path().is_ident("derive"));
        let derives = derives.flat_map(words).collect();
        self.shapes.insert(place.name.clone(), Shape { fields, derives });
        self.add(place);
    }

    fn add(&mut self, definition: Definition) {
        if definition.attrs.iter().any(is_test_attribute) {
            return;
        }
        if is_removed(&definition.attrs, "test", false) {
            return self.test_only.push(definition);
        }
        match (definition.kind, definition.body.stmts.as_slice()) {
            (Kind::Value, [Stmt::Expr(value, _)]) => {
                self.constants.define(definition.name.clone(), value);
            }
            // Methods share names like `new` with types that are not in the change.
            (Kind::Function, _) if definition.takes_nothing() && definition.owner.is_empty() => {
                self.constants.define_function(&definition.name, &definition.body);
            }
            _ => {}
        }
        self.definitions.push(definition);
    }
}

impl Definition {
    fn child(&self, name: &Ident, attrs: &[Attribute]) -> Definition {
        let own = attrs.iter().filter(|attr| !attr.path().is_ident("doc"));
        Definition {
            name: name.to_string(),
            line: line(name),
            attrs: self.attrs.iter().chain(own).cloned().collect(),
            ..self.clone()
        }
    }

    fn function(self, signature: &Signature, body: &Block) -> Definition {
        Definition { signature: Some(signature.clone()), ..self }
            .with_body(Kind::Function, body.clone())
    }

    fn value(self, value: &Expr) -> Definition {
        self.with_body(Kind::Value, block(vec![Stmt::Expr(value.clone(), None)]))
    }

    fn with_body(self, kind: Kind, body: Block) -> Definition {
        Definition { kind, text: canonical(&body), words: words(&body), body, ..self }
    }
}

pub const STANDARD: &[&str] = &["std", "core", "alloc"];

fn block(stmts: Vec<Stmt>) -> Block {
    Block { brace_token: Default::default(), stmts }
}

/// The module that a file holds by cargo's conventions, empty for the root of a crate.
pub fn module_name(path: &str) -> &str {
    let mut parts = path.trim_end_matches(".rs").rsplit('/');
    match parts.next() {
        Some("lib" | "main") | None => "",
        Some("mod") => parts.next().unwrap_or(""),
        Some(stem) => stem,
    }
}
