//! Finds expressions, including those in the arguments of macros.

use std::borrow::Cow;

use proc_macro2::{TokenStream, TokenTree};
use quote::quote;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{BinOp, Block, Expr, ExprBlock, ExprMacro, Macro, Pat, Path, Stmt, Token, UnOp};

use super::{is_punct, regroup};

/// Calls `each` on every expression in `block`, outer ones first. A macro in statement position
/// counts as an expression.
pub fn walk(block: &Block, mut each: impl FnMut(&Expr)) {
    ExprWalker(&mut each).visit_block(block);
}

/// Like [`walk`], starting with `expr` itself.
pub fn walk_expr(expr: &Expr, mut each: impl FnMut(&Expr)) {
    ExprWalker(&mut each).visit_expr(expr);
}

/// Whether `expr`, or any expression inside it, fits `predicate`.
pub fn any_expr(expr: &Expr, predicate: impl Fn(&Expr) -> bool) -> bool {
    let mut found = false;
    walk_expr(expr, |part| found |= predicate(part));
    found
}

/// Whether any expression in `block` fits `predicate`.
pub fn any_in_block(block: &Block, predicate: impl Fn(&Expr) -> bool) -> bool {
    let mut found = false;
    walk(block, |part| found |= predicate(part));
    found
}

struct ExprWalker<'a>(&'a mut dyn FnMut(&Expr));

impl Visit<'_> for ExprWalker<'_> {
    fn visit_attribute(&mut self, _: &syn::Attribute) {}

    fn visit_expr(&mut self, expr: &Expr) {
        (self.0)(expr);
        visit::visit_expr(self, expr);
    }

    fn visit_stmt_macro(&mut self, statement: &syn::StmtMacro) {
        self.visit_expr(&macro_expr(&statement.mac));
    }

    fn visit_macro(&mut self, mac: &Macro) {
        for argument in macro_args(mac) {
            self.visit_expr(&argument);
        }
    }
}

/// The expressions in a macro call. `matches!` gives the `match` that it stands for, and a macro
/// with a syntax of its own gives whichever of its bracketed parts read as Rust.
pub fn macro_args(mac: &Macro) -> Vec<Expr> {
    if macro_name(mac).ends_with("matches")
        && let Ok(expr) = mac.parse_body_with(as_match)
    {
        return vec![expr];
    }
    expressions(without_dollars(mac.tokens.clone()))
}

fn as_match(input: ParseStream) -> syn::Result<Expr> {
    let subject: Expr = input.parse()?;
    input.parse::<Token![,]>()?;
    let mut pattern = TokenStream::new();
    while !input.is_empty() && !input.peek(Token![,]) {
        pattern.extend([input.parse::<TokenTree>()?]);
    }
    input.parse::<TokenStream>()?;
    syn::parse2(quote!(match (#subject) { #pattern => true, _ => false }))
}

/// Turns the `$name` of a macro definition into an ordinary variable.
fn without_dollars(tokens: TokenStream) -> TokenStream {
    let convert = |token| match token {
        _ if is_punct(&token, '$') => None,
        TokenTree::Group(group) => Some(regroup(&group, without_dollars(group.stream()))),
        other => Some(other),
    };
    tokens.into_iter().filter_map(convert).collect()
}

/// Parses tokens as a list of expressions separated by commas.
pub fn expression_list(tokens: TokenStream) -> Option<Vec<Expr>> {
    let list = Punctuated::<Expr, Token![,]>::parse_terminated.parse2(tokens).ok()?;
    Some(list.into_iter().collect())
}

fn expressions(tokens: TokenStream) -> Vec<Expr> {
    if let Some(list) = expression_list(tokens.clone()) {
        return list;
    }
    if let Ok(stmts) = Block::parse_within.parse2(tokens.clone()) {
        return vec![block_expr(block_of(stmts))];
    }
    let inside = |token| match token {
        TokenTree::Group(group) => expressions(group.stream()),
        _ => Vec::new(),
    };
    tokens.into_iter().flat_map(inside).collect()
}

pub fn macro_expr(mac: &Macro) -> Expr {
    Expr::Macro(ExprMacro { attrs: Vec::new(), mac: mac.clone() })
}

pub fn block_expr(block: Block) -> Expr {
    Expr::Block(ExprBlock { attrs: Vec::new(), label: None, block })
}

pub fn block_of(stmts: Vec<Stmt>) -> Block {
    Block { brace_token: Default::default(), stmts }
}

/// The expression or macro call that a statement consists of.
pub fn statement_expr(statement: &Stmt) -> Option<Cow<'_, Expr>> {
    match statement {
        Stmt::Expr(expr, _) => Some(Cow::Borrowed(expr)),
        Stmt::Macro(call) => Some(Cow::Owned(macro_expr(&call.mac))),
        _ => None,
    }
}

/// The expression of a block that has nothing else in it.
pub fn sole_expr(block: &Block) -> Option<&Expr> {
    if let [Stmt::Expr(only, None)] = block.stmts.as_slice() { Some(only) } else { None }
}

/// The items that are statements of a block.
pub fn items_of(statements: &[Stmt]) -> impl Iterator<Item = &syn::Item> {
    statements.iter().filter_map(|statement| match statement {
        Stmt::Item(item) => Some(item),
        _ => None,
    })
}

/// The path of the function that `expr` calls, if it is a call by name.
pub fn called_path(expr: &Expr) -> Option<&Path> {
    let Expr::Call(call) = expr else { return None };
    if let Expr::Path(function) = &*call.func { Some(&function.path) } else { None }
}

pub fn path_segments(path: &Path) -> Vec<String> {
    path.segments.iter().map(|segment| segment.ident.to_string()).collect()
}

pub fn last_name(path: &Path) -> String {
    path.segments.last().map(|segment| segment.ident.to_string()).unwrap_or_default()
}

pub fn macro_name(mac: &Macro) -> String {
    last_name(&mac.path)
}

pub fn line(code: &impl Spanned) -> usize {
    code.span().start().line
}

/// The name of the function, method or macro that `expr` calls.
pub fn callee(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Call(_) => called_path(expr).map(last_name),
        Expr::MethodCall(call) => Some(call.method.to_string()),
        Expr::Macro(call) => Some(macro_name(&call.mac)),
        _ => None,
    }
}

/// Methods that change the type of a value but not its content.
pub const CONVERSIONS: &[&str] = &[
    "as_bytes",
    "as_ref",
    "as_slice",
    "as_str",
    "clone",
    "into",
    "into_iter",
    "iter",
    "to_owned",
    "to_string",
    "to_vec",
];

/// Strips parentheses, references, casts and [`CONVERSIONS`] from an expression.
pub fn peel(mut expr: &Expr) -> &Expr {
    loop {
        expr = match expr {
            Expr::Paren(inner) => &inner.expr,
            Expr::Group(inner) => &inner.expr,
            Expr::Reference(inner) => &inner.expr,
            Expr::Cast(inner) => &inner.expr,
            Expr::Unary(inner) if matches!(inner.op, UnOp::Deref(_)) => &inner.expr,
            Expr::MethodCall(call) if CONVERSIONS.iter().any(|name| call.method == name) => {
                &call.receiver
            }
            _ => return expr,
        };
    }
}

/// The two sides of `a == b`, `a < b`, `assert_eq!(a, b)` and their relatives.
pub fn compared(expr: &Expr) -> Option<(Expr, Expr)> {
    use BinOp::{Eq, Ge, Gt, Le, Lt, Ne};
    let is_comparison =
        |name: &str| name.contains("assert") && (name.ends_with("_eq") || name.ends_with("_ne"));
    match expr {
        Expr::Binary(both) if matches!(both.op, Eq(_) | Ne(_) | Lt(_) | Le(_) | Gt(_) | Ge(_)) => {
            Some(((*both.left).clone(), (*both.right).clone()))
        }
        Expr::Macro(call) if is_comparison(&macro_name(&call.mac)) => {
            let mut arguments = macro_args(&call.mac).into_iter();
            arguments.next().zip(arguments.next())
        }
        _ => None,
    }
}

/// The variables that a pattern binds.
pub fn bindings(pattern: &Pat) -> Vec<String> {
    struct BoundNames(Vec<String>);
    impl Visit<'_> for BoundNames {
        fn visit_pat_ident(&mut self, binding: &syn::PatIdent) {
            self.0.push(binding.ident.to_string());
            visit::visit_pat_ident(self, binding);
        }
    }
    let mut names = BoundNames(Vec::new());
    names.visit_pat(pattern);
    names.0.retain(|name| !name.starts_with(char::is_uppercase));
    names.0
}
