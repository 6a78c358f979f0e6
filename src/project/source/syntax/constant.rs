//! Resolves names to their values, and constant expressions to their literals.

use std::collections::HashMap;
use std::fmt;

use syn::visit::{self, Visit};
use syn::{BinOp, Block, Expr, Lit, Pat, UnOp};

use super::reachable;
use super::{
    Definition, DefinitionKind, WordSet, bindings, called_path, last_name, macro_args, macro_name,
    peel, sole_expr, words,
};

/// A literal without its spelling: `0x10`, `16u8` and `16.0` are one value, as are `'a'` and `"a"`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    Integer(i128),
    Float(String),
    Text(String),
}

impl Value {
    /// `None` for `true` and `false`, which identify nothing.
    pub fn of(literal: &Lit) -> Option<Value> {
        Some(match literal {
            Lit::Int(number) => Value::Integer(number.base10_parse().ok()?),
            Lit::Float(number) => {
                let digits = number.base10_parse::<f64>().ok()?.to_string();
                digits.parse().map_or(Value::Float(digits), Value::Integer)
            }
            Lit::Str(text) => Value::Text(text.value()),
            Lit::ByteStr(text) => Value::Text(text.value().into_iter().map(char::from).collect()),
            Lit::Char(letter) => Value::Text(letter.value().into()),
            Lit::Byte(byte) => Value::Text(char::from(byte.value()).into()),
            _ => return None,
        })
    }

    /// The value as text, without the quotes that `Display` puts around a string.
    pub fn unquoted(&self) -> String {
        if let Value::Text(text) = self { text.clone() } else { self.to_string() }
    }

    pub fn negated(self) -> Option<Value> {
        match self {
            Value::Integer(number) => number.checked_neg().map(Value::Integer),
            Value::Float(digits) => Some(Value::Float(format!("-{digits}"))),
            Value::Text(_) => None,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const SHOWN: usize = 40;
        match self {
            Value::Integer(number) => write!(f, "{number}"),
            Value::Float(digits) => f.write_str(digits),
            Value::Text(text) => match text.char_indices().nth(SHOWN) {
                Some((end, _)) => write!(f, "{:?}...", &text[..end]),
                None => write!(f, "{text:?}"),
            },
        }
    }
}

/// The most names that one evaluation may follow, since definitions can be circular.
const MAX_LOOKUPS: usize = 64;

/// Definitions by name. Blocks and modules are not told apart, so a name with two definitions has
/// no known value.
#[derive(Default)]
pub struct ValueScope<'a> {
    outer: Option<&'a ValueScope<'a>>,
    names: HashMap<String, Vec<ScopeEntry>>,
}

struct ScopeEntry {
    source: Expr,
    /// False when the name holds only a part of `source`, or can be assigned to later.
    is_exact: bool,
}

impl<'a> ValueScope<'a> {
    /// An empty scope that falls back on this one.
    pub fn child(&'a self) -> ValueScope<'a> {
        ValueScope { outer: Some(self), names: HashMap::new() }
    }

    /// This scope with the variables and constants of a function body.
    pub fn inside(&'a self, body: &Block) -> ValueScope<'a> {
        let mut scope = self.child();
        scope.visit_block(body);
        scope
    }

    /// Defines a `const`, a `static`, or a function that has no parameters and is a single expression.
    pub fn define_item(&mut self, item: &Definition, is_exact: bool) {
        let name = match item.kind {
            DefinitionKind::Value => item.name.clone(),
            // Methods share names like `new` with the methods of other types.
            DefinitionKind::Function if item.takes_nothing() && item.owner.is_empty() => {
                format!("{}()", item.name)
            }
            _ => return,
        };
        if let Some(value) = sole_expr(&item.body) {
            self.define(name, value, is_exact);
        }
    }

    /// Defines `name` as `source`. `is_exact` is false if it may hold anything else.
    pub fn define(&mut self, name: String, source: &Expr, is_exact: bool) {
        let source = source.clone();
        self.names.entry(name).or_default().push(ScopeEntry { source, is_exact });
    }

    fn bind(&mut self, pattern: &Pat, source: &Expr) {
        match (pattern, source) {
            (Pat::Type(typed), _) => self.bind(&typed.pat, source),
            (Pat::Ident(name), _) => {
                self.define(name.ident.to_string(), source, name.mutability.is_none());
            }
            (Pat::Tuple(names), Expr::Tuple(parts)) if names.elems.len() == parts.elems.len() => {
                for (name, part) in names.elems.iter().zip(&parts.elems) {
                    self.bind(name, part);
                }
            }
            _ => self.bind_parts(pattern, source),
        }
    }

    fn bind_parts(&mut self, pattern: &Pat, source: &Expr) {
        for name in bindings(pattern) {
            self.define(name, source, false);
        }
    }

    fn definitions(&self, name: &str) -> &[ScopeEntry] {
        match (self.names.get(name), self.outer) {
            (Some(found), _) => found,
            (None, Some(outer)) => outer.definitions(name),
            (None, None) => &[],
        }
    }

    fn named_by(&self, expr: &Expr) -> &[ScopeEntry] {
        match expr {
            Expr::Path(name) => self.definitions(&last_name(&name.path)),
            Expr::Call(call) if call.args.is_empty() => called_path(expr)
                .map_or(&[], |path| self.definitions(&format!("{}()", last_name(path)))),
            _ => &[],
        }
    }

    /// The expression that `expr` names, if it is sure to equal it.
    pub fn lookup(&self, expr: &Expr) -> Option<&Expr> {
        match self.named_by(expr) {
            [only] if only.is_exact => Some(&only.source),
            _ => None,
        }
    }

    /// The expression that a value first came from, following variables even if they were changed since.
    pub fn origin<'e>(&'e self, expr: &'e Expr) -> &'e Expr {
        let mut expr = peel(expr);
        for _ in 0..MAX_LOOKUPS {
            let Some(first) = self.named_by(expr).first() else { break };
            expr = peel(&first.source);
        }
        expr
    }

    /// The words of `expr` and of everything that flows into it.
    pub fn sources(&self, expr: &Expr) -> WordSet {
        reachable(words(expr), |word| {
            let function = self.definitions(&format!("{word}()"));
            self.definitions(word).iter().chain(function).flat_map(|entry| words(&entry.source))
        })
    }

    /// The literals in `expr`, if it is built from nothing but constants and constructors.
    pub fn constant(&self, expr: &Expr) -> Option<Vec<Value>> {
        self.evaluate(expr, &mut { MAX_LOOKUPS })
    }

    /// The [`Self::constant`] of each of `exprs`, if all of them have one.
    pub fn constants<'e>(
        &self,
        exprs: impl IntoIterator<Item = &'e Expr>,
    ) -> Option<Vec<Vec<Value>>> {
        exprs.into_iter().map(|expr| self.constant(expr)).collect()
    }

    fn evaluate(&self, expr: &Expr, lookups: &mut usize) -> Option<Vec<Value>> {
        let expr = peel(expr);
        if let Some(source) = self.lookup(expr) {
            *lookups = lookups.checked_sub(1)?;
            return self.evaluate(source, lookups);
        }
        let mut all = |parts: Vec<&Expr>| -> Option<Vec<Value>> {
            let each = parts.into_iter().map(|part| self.evaluate(part, lookups));
            Some(each.collect::<Option<Vec<_>>>()?.concat())
        };
        match expr {
            Expr::Lit(literal) => Some(Vec::from_iter(Value::of(&literal.lit))),
            Expr::Path(name) => {
                last_name(&name.path).starts_with(char::is_uppercase).then(Vec::new)
            }
            Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => {
                all(vec![&unary.expr])?.into_iter().map(Value::negated).collect()
            }
            Expr::Unary(unary) => all(vec![&unary.expr]).map(|_| Vec::new()),
            Expr::Binary(both) => match all(vec![&both.left, &both.right])?.as_slice() {
                [Value::Integer(a), Value::Integer(b)] => {
                    Some(Vec::from_iter(fold(*a, both.op, *b).map(Value::Integer)))
                }
                _ => Some(Vec::new()),
            },
            Expr::Tuple(tuple) => all(tuple.elems.iter().collect()),
            Expr::Array(array) => all(array.elems.iter().collect()),
            Expr::Repeat(repeat) => all(vec![&repeat.expr]),
            Expr::Struct(built) if built.rest.is_none() => {
                all(built.fields.iter().map(|field| &field.expr).collect())
            }
            Expr::Call(call) if called_path(expr).is_some_and(is_constructor) => {
                all(call.args.iter().collect())
            }
            Expr::Macro(call) if ["vec", "format"].contains(&&*macro_name(&call.mac)) => {
                let values = all(macro_args(&call.mac).iter().collect())?;
                let is_template =
                    |value: &Value| matches!(value, Value::Text(t) if t.contains('{'));
                (call.mac.path.is_ident("vec") || !values.iter().any(is_template)).then_some(values)
            }
            Expr::Block(inner) => all(vec![sole_expr(&inner.block)?]),
            _ => None,
        }
    }
}

fn is_constructor(function: &syn::Path) -> bool {
    let is_type = |part: &syn::PathSegment| part.ident.to_string().starts_with(char::is_uppercase);
    let name = last_name(function);
    let builds = ["new", "from", "default", "from_secs", "from_millis"].contains(&name.as_str());
    name.starts_with(char::is_uppercase) || (builds && function.segments.iter().any(is_type))
}

pub fn fold(a: i128, op: BinOp, b: i128) -> Option<i128> {
    match op {
        BinOp::Add(_) => a.checked_add(b),
        BinOp::Sub(_) => a.checked_sub(b),
        BinOp::Mul(_) => a.checked_mul(b),
        BinOp::Div(_) => a.checked_div(b),
        BinOp::Shl(_) => a.checked_shl(b.try_into().ok()?),
        BinOp::BitOr(_) => Some(a | b),
        BinOp::BitXor(_) => Some(a ^ b),
        _ => None,
    }
}

impl Visit<'_> for ValueScope<'_> {
    fn visit_local(&mut self, local: &syn::Local) {
        if let Some(init) = &local.init {
            self.bind(&local.pat, &init.expr);
        }
        visit::visit_local(self, local);
    }

    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Let(test) => self.bind_parts(&test.pat, &test.expr),
            Expr::ForLoop(each) => self.bind_parts(&each.pat, &each.expr),
            Expr::Match(choice) => {
                choice.arms.iter().for_each(|arm| self.bind_parts(&arm.pat, &choice.expr))
            }
            _ => {}
        }
        visit::visit_expr(self, expr);
    }

    fn visit_item_const(&mut self, item: &syn::ItemConst) {
        self.define(item.ident.to_string(), &item.expr, true);
    }

    fn visit_item_static(&mut self, item: &syn::ItemStatic) {
        let is_fixed = matches!(item.mutability, syn::StaticMutability::None);
        self.define(item.ident.to_string(), &item.expr, is_fixed);
    }
}
