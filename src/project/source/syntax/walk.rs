//! Finding expressions, including those in the arguments of macros.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::quote;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{BinOp, Block, Expr, ExprBlock, ExprMacro, Macro, Pat, Path, Token, UnOp};

/// Calls `each` on every expression in `block`, outer ones first. A macro in statement position
/// counts as an expression.
pub fn walk(block: &Block, mut each: impl FnMut(&Expr)) {
    Walker(&mut each).visit_block(block);
}

/// Like [`walk`], starting with `expr` itself.
pub fn walk_expr(expr: &Expr, mut each: impl FnMut(&Expr)) {
    Walker(&mut each).visit_expr(expr);
}

struct Walker<'a>(&'a mut dyn FnMut(&Expr));

impl Visit<'_> for Walker<'_> {
    fn visit_attribute(&mut self, _: &syn::Attribute) {}

    fn visit_expr(&mut self, expr: &Expr) {
        (self.0)(expr);
        visit::visit_expr(self, expr);
    }

    fn visit_stmt_macro(&mut self, statement: &syn::StmtMacro) {
        let mac = statement.mac.clone();
        self.visit_expr(&Expr::Macro(ExprMacro { attrs: Vec::new(), mac }));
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
        TokenTree::Punct(punct) if punct.as_char() == '$' => None,
        TokenTree::Group(group) => {
            let mut inner = Group::new(group.delimiter(), without_dollars(group.stream()));
            inner.set_span(group.span());
            Some(TokenTree::Group(inner))
        }
        other => Some(other),
    };
    tokens.into_iter().filter_map(convert).collect()
}

fn expressions(tokens: TokenStream) -> Vec<Expr> {
    if let Ok(list) = Punctuated::<Expr, Token![,]>::parse_terminated.parse2(tokens.clone()) {
        return list.into_iter().collect();
    }
    if let Ok(stmts) = Block::parse_within.parse2(tokens.clone()) {
        let block = Block { brace_token: Default::default(), stmts };
        return vec![Expr::Block(ExprBlock { attrs: Vec::new(), label: None, block })];
    }
    let inside = |token| match token {
        TokenTree::Group(group) => expressions(group.stream()),
        _ => Vec::new(),
    };
    tokens.into_iter().flat_map(inside).collect()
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
        Expr::Call(call) => match &*call.func {
            Expr::Path(function) => Some(last_name(&function.path)),
            _ => None,
        },
        Expr::MethodCall(call) => Some(call.method.to_string()),
        Expr::Macro(call) => Some(macro_name(&call.mac)),
        _ => None,
    }
}

/// Strips what changes the type of a value but not what it says: `&`, casts, `.to_string()`.
pub fn peel(mut expr: &Expr) -> &Expr {
    const CONVERSIONS: &[&str] = &[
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
    match expr {
        Expr::Binary(both) if matches!(both.op, Eq(_) | Ne(_) | Lt(_) | Le(_) | Gt(_) | Ge(_)) => {
            Some(((*both.left).clone(), (*both.right).clone()))
        }
        Expr::Macro(call) => {
            let name = macro_name(&call.mac);
            if !(name.contains("assert") && (name.ends_with("_eq") || name.ends_with("_ne"))) {
                return None;
            }
            let mut arguments = macro_args(&call.mac).into_iter();
            arguments.next().zip(arguments.next())
        }
        _ => None,
    }
}

/// The variables that a pattern binds.
pub fn bindings(pattern: &Pat) -> Vec<String> {
    struct Names(Vec<String>);
    impl Visit<'_> for Names {
        fn visit_pat_ident(&mut self, binding: &syn::PatIdent) {
            self.0.push(binding.ident.to_string());
            visit::visit_pat_ident(self, binding);
        }
    }
    let mut names = Names(Vec::new());
    names.visit_pat(pattern);
    names.0.retain(|name| !name.starts_with(char::is_uppercase));
    names.0
}
