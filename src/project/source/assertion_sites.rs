//! Finds the assertions in a test file, so that a run can record which of them it reached.

use std::ops::Range;

use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Expr, Stmt};

use super::syntax::{TestAttributes, called_path, last_name, macro_name, parse, with_deep_stack};

/// An assertion, with the place where code can be added to record that it was reached.
#[derive(Debug, PartialEq, Eq)]
pub struct AssertionSite {
    pub line: usize,
    pub place: InsertionPoint,
}

/// The place for such code, in bytes from the start of the source.
#[derive(Debug, PartialEq, Eq)]
pub enum InsertionPoint {
    /// A statement may be put here. It is where the one before ends, so that columns seldom move.
    Statement(usize),
    /// This may be wrapped in a block.
    Expression(Range<usize>),
}

#[derive(Default)]
pub struct AssertionSites {
    pub found: Vec<AssertionSite>,
    /// `#[test]` in this file is not the compiler's own, and may not take a plain function.
    pub has_own_test_attribute: bool,
    /// The names that `use` brings in, with `*` for a glob.
    pub imports: Vec<String>,
}

pub fn find(source: &str) -> AssertionSites {
    // Whatever the parser dropped would shift the offsets that it gives.
    if source.starts_with("#!/") {
        return AssertionSites::default();
    }
    let padded = source.replace('\u{feff}', "   ").replace("\r\n", "\n ");
    with_deep_stack(|| {
        let mut finder =
            AssertionFinder { source, sites: AssertionSites::default(), is_in_loop: false };
        if let Some(file) = parse(&padded) {
            finder.visit_file(&file);
        }
        finder.sites
    })
}

struct AssertionFinder<'a> {
    source: &'a str,
    sites: AssertionSites,
    /// Inside a loop or a closure, which may run no times at all.
    is_in_loop: bool,
}

impl AssertionFinder<'_> {
    fn is_assertion(&self, call: &syn::Macro) -> bool {
        let name = macro_name(call);
        let first =
            call.tokens.clone().into_iter().next().map(|tree| tree.to_string()).unwrap_or_default();
        // A fix is meant to avoid `assert!(false)`, and may well empty a list of things that must not occur.
        let is_avoidable =
            first == "false" || self.is_in_loop && (first == "!" || name.ends_with("_ne"));
        (name.starts_with("assert") || name.starts_with("debug_assert")) && !is_avoidable
    }

    fn add(&mut self, node: &dyn Spanned, place: InsertionPoint) {
        self.sites.found.push(AssertionSite { line: node.span().start().line, place });
    }

    /// Another crate's assertion may give a value or bind a name, which a block around it would spoil.
    fn add_wrapped(&mut self, call: &syn::Macro) {
        let name = call.path.get_ident().map(ToString::to_string).unwrap_or_default();
        if !matches!(name.trim_start_matches("debug_"), "assert" | "assert_eq" | "assert_ne") {
            return;
        }
        let range =
            call.path.span().byte_range().start..call.delimiter.span().close().byte_range().end;
        self.add(&call.path, InsertionPoint::Expression(range));
    }
}

impl<'ast> Visit<'ast> for AssertionFinder<'_> {
    fn visit_block(&mut self, block: &'ast syn::Block) {
        let mut before = block.brace_token.span.open().byte_range().end;
        for statement in &block.stmts {
            let span = statement.span().byte_range();
            // Inner attributes and their comments must stay first in the block.
            let gap = self.source.get(before..span.start).unwrap_or_default();
            let place =
                InsertionPoint::Statement(if gap.contains('!') { span.start } else { before });
            match statement {
                Stmt::Macro(syn::StmtMacro { attrs, mac, .. })
                | Stmt::Expr(Expr::Macro(syn::ExprMacro { attrs, mac }), _) => {
                    if self.is_assertion(mac) && attrs.is_empty() {
                        self.add(&mac.path, place);
                    } else if self.is_assertion(mac) {
                        self.add_wrapped(mac);
                    }
                }
                // In a loop, the checking is often left to a helper.
                Stmt::Expr(expr @ Expr::Call(call), _)
                    if self.is_in_loop
                        && call.attrs.is_empty()
                        && called_path(expr).is_some_and(is_check_helper) =>
                {
                    self.add(call, place);
                }
                other => self.visit_stmt(other),
            }
            before = span.end;
        }
    }

    fn visit_expr(&mut self, expression: &'ast Expr) {
        match expression {
            Expr::Macro(call) if self.is_assertion(&call.mac) && call.attrs.is_empty() => {
                self.add_wrapped(&call.mac)
            }
            Expr::ForLoop(_) | Expr::While(_) | Expr::Loop(_) | Expr::Closure(_) => {
                let outer = std::mem::replace(&mut self.is_in_loop, true);
                visit::visit_expr(self, expression);
                self.is_in_loop = outer;
            }
            // Nothing can be called while a constant is evaluated.
            Expr::Const(_) | Expr::Repeat(_) => {}
            _ => visit::visit_expr(self, expression),
        }
    }

    fn visit_item_fn(&mut self, function: &'ast syn::ItemFn) {
        let is_test = TestAttributes::Builtin.any_in(&function.attrs);
        self.sites.has_own_test_attribute |=
            is_test && (function.sig.asyncness.is_some() || !function.sig.inputs.is_empty());
        if function.sig.constness.is_none() {
            self.visit_block(&function.block);
        }
    }

    fn visit_impl_item(&mut self, item: &'ast syn::ImplItem) {
        if let syn::ImplItem::Fn(function) = item
            && function.sig.constness.is_none()
        {
            self.visit_block(&function.block);
        }
    }

    fn visit_use_tree(&mut self, tree: &'ast syn::UseTree) {
        let name = match tree {
            syn::UseTree::Name(name) => Some(name.ident.to_string()),
            syn::UseTree::Rename(rename) => Some(rename.rename.to_string()),
            syn::UseTree::Glob(_) => Some("*".to_owned()),
            _ => None,
        };
        self.sites.has_own_test_attribute |= name.as_deref() == Some("test");
        self.sites.imports.extend(name);
        visit::visit_use_tree(self, tree);
    }

    fn visit_item(&mut self, item: &'ast syn::Item) {
        if let syn::Item::Fn(_) | syn::Item::Impl(_) | syn::Item::Mod(_) | syn::Item::Use(_) = item
        {
            visit::visit_item(self, item);
        }
    }

    fn visit_type(&mut self, _: &'ast syn::Type) {}
    fn visit_generic_argument(&mut self, _: &'ast syn::GenericArgument) {}
    fn visit_attribute(&mut self, _: &'ast syn::Attribute) {}
}

fn is_check_helper(function: &syn::Path) -> bool {
    last_name(function).split('_').any(|word| {
        matches!(word, "assert" | "check" | "verify" | "expect" | "eq" | "same" | "test")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `^` marks a statement's place, and guillemets an expression's.
    fn check(marked: &str) {
        let mut shown = marked.replace(['^', '«', '»'], "");
        for check in find(&shown.clone()).found.iter().rev() {
            match &check.place {
                InsertionPoint::Statement(at) => shown.insert(*at, '^'),
                InsertionPoint::Expression(range) => {
                    shown.insert(range.end, '»');
                    shown.insert(range.start, '«');
                }
            }
        }
        assert_eq!(shown, marked);
    }

    #[test]
    fn a_check_is_marked_where_code_may_be_added() {
        check("fn t() {^\n assert!(é); let x = 1;^\n assert_eq!(x, 1) }");
        check("\u{feff}\r\nfn t() {\r\n let x = 1;^\r\n assert_eq!(x, 1) }");
        check("fn t() { #![allow(unused)] ^assert!(a); }");
        check("fn t() { #[cfg(unix)] «assert!(a)»; match a { _ => «assert!(a)», } }");
        check("fn t() { for x in all() {^ common::check(x); log(x); } }");
    }

    #[test]
    fn constants_and_checks_that_a_fix_should_avoid_are_not() {
        check("fn t() { let Some(n) = assert_ok!(f()) else { return }; }");
        check(
            "const _: () = assert!(a); const fn f() { assert!(a) } fn t() { const { assert!(a) } }",
        );
        check("fn t() { if a { assert!(false); } for w in warnings() { assert!(!w.bad()); } }");
    }
}
