//! The functions, constants and imports of a test file and its helpers.

use syn::visit::{self, Visit};
use syn::{Attribute, Block, Expr, ExprMacro, Macro, Stmt, UseTree};

use super::{Scope, Words, last_name, line, macro_args, parse, words};

#[derive(Default)]
pub struct TestFile {
    /// Functions, methods and `macro_rules!` definitions.
    pub functions: Vec<Function>,
    pub constants: Scope<'static>,
    /// Each imported name (`*` for a glob) with its full path.
    pub imports: Vec<(String, Vec<String>)>,
    pub modules: Words,
    pub has_macro_use: bool,
    inside: Vec<String>,
}

pub struct Function {
    pub name: String,
    /// The name as the test harness prints it, such as `parser::empty`.
    pub full_name: String,
    pub line: usize,
    pub attrs: Vec<Attribute>,
    pub has_result: bool,
    pub body: Block,
    words: Words,
}

impl Function {
    pub fn is_test(&self) -> bool {
        self.attrs.iter().any(is_test_attribute)
    }

    pub fn should_panic(&self) -> Option<&Attribute> {
        self.attrs.iter().find(|attr| attr.path().is_ident("should_panic"))
    }
}

pub fn is_test_attribute(attr: &Attribute) -> bool {
    ["test", "rstest", "test_case", "quickcheck", "proptest", "bench"]
        .contains(&last_name(attr.path()).as_str())
}

impl TestFile {
    /// Sources that do not parse are left out.
    pub fn read<'s>(sources: impl IntoIterator<Item = &'s str>) -> TestFile {
        let mut file = TestFile::default();
        for parsed in sources.into_iter().filter_map(parse) {
            file.visit_file(&parsed);
        }
        file
    }

    /// `test`, then every helper that it reaches.
    pub fn with_helpers<'f>(&'f self, test: &'f Function) -> Vec<&'f Function> {
        let mut reached = vec![test];
        let mut rest: Vec<_> = self.functions.iter().filter(|other| !other.is_test()).collect();
        let mut next = 0;
        while let Some(caller) = reached.get(next).copied() {
            reached.extend(rest.extract_if(.., |helper| caller.words.contains(&helper.name)));
            next += 1;
        }
        reached
    }

    pub fn defines(&self, name: &str) -> bool {
        self.functions.iter().any(|function| function.name == name && !function.is_test())
    }

    fn add(&mut self, name: &syn::Ident, attrs: &[Attribute], has_result: bool, body: Block) {
        let path: Vec<_> = self.inside.iter().cloned().chain([name.to_string()]).collect();
        self.functions.push(Function {
            name: name.to_string(),
            full_name: path.join("::"),
            line: line(name),
            attrs: attrs.to_vec(),
            has_result,
            words: words(&body),
            body,
        });
    }
}

/// A body that consists of the rules of a macro definition.
pub fn macro_body(mac: &Macro) -> Block {
    let call = Expr::Macro(ExprMacro { attrs: Vec::new(), mac: mac.clone() });
    Block { brace_token: Default::default(), stmts: vec![Stmt::Expr(call, None)] }
}

/// Each name that a `use` brings in (`*` for a glob), with its full path.
pub fn imports(tree: &UseTree) -> Vec<(String, Vec<String>)> {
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

impl Visit<'_> for TestFile {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        self.modules.insert(module.ident.to_string());
        self.inside.push(module.ident.to_string());
        visit::visit_item_mod(self, module);
        self.inside.pop();
    }

    fn visit_item_fn(&mut self, function: &syn::ItemFn) {
        if function.sig.inputs.is_empty() && !function.attrs.iter().any(is_test_attribute) {
            self.constants.define_function(&function.sig.ident.to_string(), &function.block);
        }
        let has_result = function.sig.output != syn::ReturnType::Default;
        self.add(&function.sig.ident, &function.attrs, has_result, (*function.block).clone());
        for statement in &function.block.stmts {
            if let Stmt::Item(item @ (syn::Item::Use(_) | syn::Item::Fn(_))) = statement {
                self.visit_item(item);
            }
        }
    }

    fn visit_impl_item_fn(&mut self, method: &syn::ImplItemFn) {
        self.add(
            &method.sig.ident,
            &[],
            method.sig.output != syn::ReturnType::Default,
            method.block.clone(),
        );
    }

    fn visit_item_macro(&mut self, item: &syn::ItemMacro) {
        match &item.ident {
            Some(name) => self.add(name, &[], false, macro_body(&item.mac)),
            None => macro_args(&item.mac).iter().for_each(|part| self.visit_expr(part)),
        }
    }

    fn visit_item_const(&mut self, item: &syn::ItemConst) {
        self.constants.visit_item_const(item);
    }

    fn visit_item_static(&mut self, item: &syn::ItemStatic) {
        self.constants.visit_item_static(item);
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.imports.extend(imports(&item.tree));
    }

    fn visit_item_extern_crate(&mut self, item: &syn::ItemExternCrate) {
        self.has_macro_use |= item.attrs.iter().any(|attr| attr.path().is_ident("macro_use"));
        if let Some((_, alias)) = &item.rename {
            self.imports.push((alias.to_string(), vec![item.ident.to_string()]));
        }
    }
}
