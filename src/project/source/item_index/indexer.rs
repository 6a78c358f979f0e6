//! The walk over a crate's modules and item macros.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Item, ItemMacro, ItemMod};

use super::expand::join_pasted_names;
use super::{ItemIndex, MacroRules};
use crate::model::path;
use crate::project::source::module_tree::ModuleDirs;
use crate::project::source::syntax::{
    Definition, DefinitionKind, ItemOrigin, ReadFile, is_block, is_punct, line, macro_name, parse,
    words,
};

/// Modules and macros may both be circular.
const MAX_NESTING: usize = 64;
const MAX_FILES: usize = 20_000;
const MAX_TOKENS: usize = 4_000_000;

impl ItemIndex {
    /// Indexes the crate at `root`. Call it on a deep stack.
    pub fn read(root: &str, is_test_code: bool, source: ReadFile<'_>) -> Self {
        let index = Self::default();
        let mut indexer = Indexer { index, source, open: Vec::new(), files: 0, fuel: MAX_TOKENS };
        let origin = ItemOrigin { is_test_code, ..ItemOrigin::default() };
        let dirs = ModuleDirs::of_file(root, true);
        indexer.file(root, IndexPosition { origin, dirs, depth: 0 });
        indexer.index
    }
}

struct Indexer<'a> {
    index: ItemIndex,
    source: ReadFile<'a>,
    open: Vec<String>,
    files: usize,
    fuel: usize,
}

#[derive(Clone)]
struct IndexPosition {
    origin: ItemOrigin,
    dirs: ModuleDirs,
    depth: usize,
}

impl Indexer<'_> {
    /// Indexes one file, and returns whether it exists.
    fn file(&mut self, path: &str, mut position: IndexPosition) -> bool {
        self.index.files.insert(path.to_owned());
        self.files += 1;
        if self.open.iter().any(|open| open == path) {
            return false;
        }
        let Some(text) = (self.source)(path) else { return false };
        let Some(file) = (self.files <= MAX_FILES).then(|| parse(&text)).flatten() else {
            self.index.unread.push(path.to_owned());
            return true;
        };
        let origin = position.origin.with_attrs(&file.attrs);
        position.origin = ItemOrigin { path: path.into(), macro_call_lines: None, ..origin };
        position.dirs.file_dir = path::parent(path).to_owned();
        self.open.push(path.to_owned());
        self.items(file.items, &position);
        self.open.pop();
        true
    }

    fn items(&mut self, items: Vec<Item>, position: &IndexPosition) {
        if position.depth > MAX_NESTING {
            return;
        }
        for item in items {
            match item {
                Item::Mod(module) => self.module(module, position),
                Item::Macro(call) => self.item_macro(call, position),
                // A method of a trait is called from the product or on other types more often than not.
                Item::Trait(_) | Item::Impl(syn::ItemImpl { trait_: Some(_), .. }) => {}
                Item::Impl(block) if !matches!(*block.self_ty, syn::Type::Path(_)) => {}
                item => self.add(Definition::list(vec![item], &position.origin)),
            }
        }
    }

    fn add(&mut self, definitions: Vec<Definition>) {
        for mut definition in definitions {
            let by_name = match definition.kind {
                DefinitionKind::Function => {
                    definition.name = definition.name.trim_start_matches("r#").to_owned();
                    &mut self.index.functions
                }
                DefinitionKind::Value if definition.owner.is_empty() => &mut self.index.constants,
                DefinitionKind::Import => &mut self.index.imports,
                _ => continue,
            };
            by_name.entry(definition.name.clone()).or_default().push(definition);
        }
    }

    fn module(&mut self, module: ItemMod, position: &IndexPosition) {
        let name = module.ident.unraw().to_string();
        let origin = position.origin.with_attrs(&module.attrs).in_module(&name);
        let dirs = position.dirs.inside(&module);
        let inner = IndexPosition { origin, dirs, depth: position.depth + 1 };
        self.index.modules.insert(name);
        if let Some((_, items)) = module.content {
            return self.items(items, &inner);
        }
        for declared in position.dirs.resolve(&module) {
            for file in &declared.candidates {
                let dirs = ModuleDirs::of_file(file, declared.by_path);
                if self.file(file, IndexPosition { dirs, ..inner.clone() }) {
                    break;
                }
            }
        }
    }

    fn item_macro(&mut self, call: ItemMacro, position: &IndexPosition) {
        let origin = position.origin.with_attrs(&call.attrs);
        let inner =
            IndexPosition { origin, dirs: position.dirs.clone(), depth: position.depth + 1 };
        let name = macro_name(&call.mac);
        let tokens = call.mac.tokens;
        if let Some(defined) = call.ident {
            let rules = (inner.origin, MacroRules::read(tokens));
            return self.index.macros.entry(defined.to_string()).or_default().push(rules);
        }
        if let ("include", Ok(file)) = (&*name, syn::parse2::<syn::LitStr>(tokens.clone())) {
            self.file(&path::join(path::parent(&position.origin.path), &file.value()), inner);
            return;
        }
        let lines = line(&call.mac.path)..=call.mac.delimiter.span().close().end().line;
        let mut generated = inner.origin.clone();
        generated.macro_call_lines.get_or_insert(lines);
        if let Some((defined, rules)) = self.index.rules(&name, &inner.origin) {
            // The product's own macros can be costly to expand, and seldom hold anything that we want.
            let is_wanted = generated.is_test_code || defined.is_test_code || rules.may_make_tests;
            if !is_wanted && !words(&tokens).contains("mod") {
                return;
            }
            let expanded = rules.expand(&tokens, &mut self.fuel);
            if let Some(file) = expanded.and_then(|code| syn::parse2::<syn::File>(code).ok()) {
                // A macro that only adds a `cfg` leaves each token where it was written.
                let is_wrapper =
                    syn::parse2::<syn::File>(tokens).is_ok_and(|file| !file.items.is_empty());
                let origin = if is_wrapper { inner.origin.clone() } else { generated };
                return self.items(file.items, &IndexPosition { origin, ..inner });
            }
        }
        let is_paste = name == "paste"
            || call.mac.path.segments.iter().any(|segment| segment.ident == "paste");
        let tokens = if is_paste { join_pasted_names(tokens) } else { tokens };
        let items = items_in(tokens.clone());
        if !items.is_empty() {
            return self.items(items, &inner);
        }
        for word in words(&tokens).into_iter().filter(|word| !word.starts_with('"')) {
            let calls = self.index.invocations.entry(word).or_default();
            calls.push((generated.clone(), tokens.clone()));
        }
    }
}

/// The items in the call of a macro from elsewhere, such as `cfg_if!` or `proptest!`.
fn items_in(tokens: TokenStream) -> Vec<Item> {
    if let Ok(file) = syn::parse2::<syn::File>(tokens.clone()) {
        return file.items;
    }
    let trees: Vec<TokenTree> = tokens.into_iter().collect();

    let mut items = Vec::new();
    for piece in trees.split_inclusive(is_block) {
        let Some((TokenTree::Group(body), head)) = piece.split_last() else { continue };
        let keyword =
            head.iter().position(|tree| matches!(tree, TokenTree::Ident(name) if name == "fn"));
        let Some((keyword, name)) = keyword.and_then(|at| Some((at, head.get(at + 1)?))) else {
            if body.delimiter() == Delimiter::Brace {
                items.extend(items_in(body.stream()));
            }
            continue;
        };
        // The parameters are in the macro's own syntax.
        let outer = head[..keyword]
            .windows(2)
            .filter(|pair| matches!(pair, [hash, TokenTree::Group(_)] if is_punct(hash, '#')));
        let attrs: TokenStream = outer.flatten().map(ToTokens::to_token_stream).collect();
        items.extend(syn::parse2(quote!(#attrs fn #name() #body)));
    }
    items
}
