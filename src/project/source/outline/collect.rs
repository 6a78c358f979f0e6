//! The walk over a crate's modules and item macros.

use std::rc::Rc;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Attribute, Block, FnArg, ImplItem, Item, ItemMacro, ItemMod, Signature};

use super::expand::pasted;
use super::{Defined, Function, Home, Named, Outline, Parameter, Rules};
use crate::model::path;
use crate::project::source::file_deps::path_values;
use crate::project::source::syntax::{
    Source, imports, is_removed, last_name, line, macro_name, parse, words,
};

/// Modules and macros may both be circular.
const DEEPEST: usize = 64;
const MOST_FILES: usize = 20_000;
const MOST_TOKENS: usize = 4_000_000;

pub fn collect(root: &str, is_for_tests: bool, source: Source<'_>) -> Outline {
    let mut walk =
        Walk { outline: Outline::default(), source, open: Vec::new(), files: 0, fuel: MOST_TOKENS };
    let home = Home { is_for_tests, ..Home::default() };
    walk.file(root, Place { home, dir: path::parent(root).into(), is_inline: false, depth: 0 });
    walk.outline
}

struct Walk<'a> {
    outline: Outline,
    source: Source<'a>,
    open: Vec<String>,
    files: usize,
    fuel: usize,
}

#[derive(Clone)]
struct Place {
    home: Home,
    /// Where the files of its modules lie.
    dir: String,
    is_inline: bool,
    depth: usize,
}

fn add<T>(map: &mut Named<T>, name: String, home: &Home, item: T) {
    map.entry(name).or_default().push(Defined { home: home.clone(), item });
}

fn within(home: &Home, attrs: &[Attribute]) -> Home {
    Home { is_for_tests: home.is_for_tests || is_removed(attrs, "test", false), ..home.clone() }
}

impl Walk<'_> {
    /// Whether the file is there.
    fn file(&mut self, path: &str, mut place: Place) -> bool {
        self.outline.files.insert(path.to_owned());
        self.files += 1;
        if self.open.iter().any(|open| open == path) {
            return false;
        }
        let Some(text) = (self.source)(path) else { return false };
        let Some(file) = (self.files <= MOST_FILES).then(|| parse(&text)).flatten() else {
            self.outline.unread.push(path.to_owned());
            return true;
        };
        place.home = Home { path: path.into(), made_at: None, ..within(&place.home, &file.attrs) };
        self.open.push(path.to_owned());
        self.items(file.items, &place);
        self.open.pop();
        true
    }

    fn items(&mut self, items: Vec<Item>, place: &Place) {
        if place.depth > DEEPEST {
            return;
        }
        for item in items {
            let (home, outline) = (&place.home, &mut self.outline);
            match item {
                Item::Fn(it) => self.function(it.attrs, it.sig, *it.block, None, home),
                Item::Mod(module) => self.module(module, place),
                Item::Macro(call) => self.item_macro(call, place),
                Item::Const(it) => {
                    let home = within(home, &it.attrs);
                    add(&mut outline.constants, it.ident.to_string(), &home, *it.expr);
                }
                Item::Static(it) => {
                    let home = within(home, &it.attrs);
                    add(&mut outline.constants, it.ident.to_string(), &home, *it.expr);
                }
                Item::Use(it) => {
                    for (name, path) in imports(&it.tree) {
                        add(&mut outline.imports, name, home, path);
                    }
                }
                // A method of a trait is called from the product or on other types more often than not.
                Item::Impl(it) if it.trait_.is_none() => {
                    let syn::Type::Path(owner) = &*it.self_ty else { continue };
                    let (owner, home) = (last_name(&owner.path), within(home, &it.attrs));
                    for member in it.items {
                        if let ImplItem::Fn(it) = member {
                            self.function(it.attrs, it.sig, it.block, Some(owner.clone()), &home);
                        }
                    }
                }
                _ => {}
            }
        }
    }

    fn function(
        &mut self,
        attrs: Vec<Attribute>,
        signature: Signature,
        body: Block,
        owner: Option<String>,
        home: &Home,
    ) {
        let own_line = line(&signature.ident);
        let own_lines = own_line..=body.brace_token.span.close().end().line;
        let lines = home.made_at.clone().unwrap_or(own_lines);
        let parameter = |input| match input {
            FnArg::Typed(typed) => Parameter { pattern: Some(*typed.pat), attrs: typed.attrs },
            FnArg::Receiver(_) => Parameter { pattern: None, attrs: Vec::new() },
        };
        let function = Function {
            name: signature.ident.unraw().to_string(),
            owner,
            line: if lines.contains(&own_line) { own_line } else { *lines.start() },
            lines,
            parameters: signature.inputs.into_iter().map(parameter).collect(),
            attrs,
            body,
        };
        let mut home = within(home, &function.attrs);
        home.is_for_tests |= function.is_test();
        add(&mut self.outline.functions, function.name.clone(), &home, function);
    }

    fn module(&mut self, module: ItemMod, place: &Place) {
        let name = module.ident.unraw().to_string();
        self.outline.modules.insert(name.clone());
        let written: Vec<String> = module.attrs.iter().flat_map(path_values).collect();
        let mut inner = Place {
            home: Home {
                module: place.home.module.iter().chain([&name]).cloned().collect::<Rc<[_]>>(),
                ..within(&place.home, &module.attrs)
            },
            dir: path::join(&place.dir, &name),
            is_inline: module.content.is_some(),
            depth: place.depth + 1,
        };
        if let Some((_, items)) = module.content {
            inner.dir = path::join(&place.dir, written.first().unwrap_or(&name));
            return self.items(items, &inner);
        }
        let from = if place.is_inline { &place.dir } else { path::parent(&place.home.path) };
        for file in written.iter().map(|at| path::join(from, at)) {
            self.file(&file, Place { dir: path::parent(&file).into(), ..inner.clone() });
        }
        if !module.attrs.iter().any(|attr| attr.path().is_ident("path")) {
            let [flat, nested] = [".rs", "/mod.rs"].map(|end| format!("{}{end}", inner.dir));
            if !self.file(&flat, inner.clone()) {
                self.file(&nested, inner);
            }
        }
    }

    fn item_macro(&mut self, call: ItemMacro, place: &Place) {
        let mut inner = Place { home: within(&place.home, &call.attrs), ..place.clone() };
        inner.depth += 1;
        let (name, tokens) = (macro_name(&call.mac), call.mac.tokens);
        if let Some(defined) = call.ident {
            return add(
                &mut self.outline.macros,
                defined.to_string(),
                &inner.home,
                Rules::read(tokens),
            );
        }
        if let ("include", Ok(file)) = (&*name, syn::parse2::<syn::LitStr>(tokens.clone())) {
            self.file(&path::join(path::parent(&place.home.path), &file.value()), inner);
            return;
        }
        let lines = line(&call.mac.path)..=call.mac.delimiter.span().close().end().line;
        let made =
            Home { made_at: inner.home.made_at.clone().or(Some(lines)), ..inner.home.clone() };
        if let Some(rules) = self.outline.rules(&name, &inner.home) {
            // The product's own macros can be costly to expand, and seldom hold anything that we want.
            let is_wanted =
                made.is_for_tests || rules.home.is_for_tests || rules.item.may_make_tests;
            if !is_wanted && !words(&tokens).contains("mod") {
                return;
            }
            let expanded = rules.item.expand(&tokens, &mut self.fuel);
            if let Some(file) = expanded.and_then(|code| syn::parse2::<syn::File>(code).ok()) {
                // A macro that only adds a `cfg` leaves each token where it was written.
                let is_wrapper =
                    syn::parse2::<syn::File>(tokens).is_ok_and(|it| !it.items.is_empty());
                let home = if is_wrapper { inner.home.clone() } else { made };
                return self.items(file.items, &Place { home, ..inner });
            }
        }
        let is_paste =
            name == "paste" || call.mac.path.segments.iter().any(|it| it.ident == "paste");
        let tokens = if is_paste { pasted(tokens) } else { tokens };
        match items_in(tokens.clone()) {
            items if !items.is_empty() => self.items(items, &inner),
            _ => {
                for word in words(&tokens).into_iter().filter(|word| !word.starts_with('"')) {
                    add(&mut self.outline.invocations, word, &made, tokens.clone());
                }
            }
        }
    }
}

/// The items in the call of a macro from elsewhere, such as `cfg_if!` or `proptest!`.
fn items_in(tokens: TokenStream) -> Vec<Item> {
    if let Ok(file) = syn::parse2::<syn::File>(tokens.clone()) {
        return file.items;
    }
    let trees: Vec<TokenTree> = tokens.into_iter().collect();
    let is_block = |tree: &TokenTree| matches!(tree, TokenTree::Group(it) if it.delimiter() == Delimiter::Brace);
    let mut items = Vec::new();
    for piece in trees.split_inclusive(is_block) {
        let Some((TokenTree::Group(body), head)) = piece.split_last() else { continue };
        let keyword =
            head.iter().position(|tree| matches!(tree, TokenTree::Ident(it) if it == "fn"));
        let Some((keyword, name)) = keyword.and_then(|at| Some((at, head.get(at + 1)?))) else {
            items.extend(
                is_block(&piece[head.len()]).then(|| items_in(body.stream())).into_iter().flatten(),
            );
            continue;
        };
        // The parameters are in the macro's own syntax.
        let outer = head[..keyword].windows(2).filter(|pair| {
            matches!(pair, [TokenTree::Punct(hash), TokenTree::Group(_)] if hash.as_char() == '#')
        });
        let attrs: TokenStream = outer.flatten().map(ToTokens::to_token_stream).collect();
        items.extend(syn::parse2(quote!(#attrs fn #name() #body)));
    }
    items
}
