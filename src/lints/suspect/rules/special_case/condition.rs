//! Reads a condition as the ways in which it can hold, each a set of pinned values.

use std::collections::HashMap;

use syn::{BinOp, Expr, Pat, RangeLimits, Stmt, UnOp};

use crate::lints::suspect::product::Definition;
use crate::project::source::syntax::{Scope, Value, callee, canonical, macro_args, peel};

const MAX_WAYS: usize = 64;
/// How many variables and helper functions one condition is followed through.
const MAX_EXPANSIONS: usize = 24;

/// One way for a condition to hold: everything in it is required at once.
#[derive(Clone, Default)]
pub struct Way {
    /// What is compared, and the value that it must have.
    pub pins: Vec<(String, Value)>,
    /// Also requires something that many values satisfy.
    pub is_general: bool,
    /// Inclusive limits, each with whether it is the lower one. Two that meet make a pin.
    limits: Vec<(String, bool, i128)>,
}

impl Way {
    fn general() -> Vec<Way> {
        vec![Way { is_general: true, ..Way::default() }]
    }

    pub fn pinned(subject: &str, values: Vec<Value>) -> Way {
        let pins = values.into_iter().map(|value| (subject.to_owned(), value)).collect();
        Way { pins, ..Way::default() }
    }

    /// Turns limits into pins where they meet, and into generality where they do not.
    pub fn settled(mut self) -> Way {
        let limits = std::mem::take(&mut self.limits);
        for (subject, is_lower, limit) in &limits {
            if !limits.contains(&(subject.clone(), !is_lower, *limit)) {
                self.is_general = true;
            } else if *is_lower {
                self.pins.push((subject.clone(), Value::Whole(*limit)));
            }
        }
        self
    }
}

fn both(left: Vec<Way>, right: Vec<Way>) -> Vec<Way> {
    let join = |a: &Way, b: &Way| Way {
        pins: [&a.pins[..], &b.pins].concat(),
        is_general: a.is_general || b.is_general,
        limits: [&a.limits[..], &b.limits].concat(),
    };
    left.iter().flat_map(|a| right.iter().map(move |b| join(a, b))).take(MAX_WAYS).collect()
}

pub struct Reader<'a> {
    scope: &'a Scope<'a>,
    helpers: &'a HashMap<&'a str, &'a Definition>,
    expansions: usize,
}

impl<'a> Reader<'a> {
    pub fn new(scope: &'a Scope<'a>, helpers: &'a HashMap<&'a str, &'a Definition>) -> Reader<'a> {
        Reader { scope, helpers, expansions: MAX_EXPANSIONS }
    }

    /// The ways for `condition` to come out as `wanted`.
    pub fn ways(&mut self, condition: &Expr, wanted: bool) -> Vec<Way> {
        let condition = peel(condition);
        if let Some(ways) = self.expanded(condition, wanted) {
            return ways;
        }
        match condition {
            Expr::Lit(_) => vec![Way::default()],
            Expr::Unary(not) if matches!(not.op, UnOp::Not(_)) => self.ways(&not.expr, !wanted),
            Expr::Binary(pair) => self.binary(pair, wanted),
            Expr::Let(test) if wanted => self.pattern(&test.pat, &test.expr),
            Expr::Macro(call) if wanted => match macro_args(&call.mac).as_slice() {
                [Expr::Match(choice)] if let Some(arm) = choice.arms.first() => {
                    self.pattern(&arm.pat, &choice.expr)
                }
                _ => Way::general(),
            },
            Expr::MethodCall(call) if wanted => self.method(call),
            _ => Way::general(),
        }
    }

    /// Follows a named condition, or a call to a helper that is one expression.
    fn expanded(&mut self, condition: &Expr, wanted: bool) -> Option<Vec<Way>> {
        let expansions = self.expansions.checked_sub(1)?;
        if let Some(source) = self.scope.lookup(condition) {
            self.expansions = expansions;
            return Some(self.ways(source, wanted));
        }
        let Expr::Call(call) = condition else {
            return None;
        };
        let helper = self.helpers.get(callee(condition)?.as_str())?;
        let [Stmt::Expr(result, None)] = helper.body.stmts.as_slice() else {
            return None;
        };
        let mut scope = self.scope.child();
        for (name, argument) in helper.parameters().into_iter().zip(&call.args) {
            if self.scope.constant(argument).is_some() {
                scope.define(name, argument);
            }
        }
        let mut inner = Reader { scope: &scope, helpers: self.helpers, expansions };
        let ways = inner.ways(result, wanted);
        self.expansions = inner.expansions;
        Some(ways)
    }

    fn binary(&mut self, pair: &syn::ExprBinary, wanted: bool) -> Vec<Way> {
        let (left, right) = (&*pair.left, &*pair.right);
        match (pair.op, wanted) {
            (BinOp::And(_) | BinOp::BitAnd(_), true) | (BinOp::Or(_) | BinOp::BitOr(_), false) => {
                both(self.ways(left, wanted), self.ways(right, wanted))
            }
            (BinOp::And(_) | BinOp::BitAnd(_) | BinOp::Or(_) | BinOp::BitOr(_), _) => {
                let mut ways = self.ways(left, wanted);
                ways.extend(self.ways(right, wanted));
                ways
            }
            (BinOp::Eq(_), true) | (BinOp::Ne(_), false) => self.equal(left, right),
            (BinOp::Lt(_), true) | (BinOp::Ge(_), false) => self.ordered(left, right, 1),
            (BinOp::Le(_), true) | (BinOp::Gt(_), false) => self.ordered(left, right, 0),
            (BinOp::Gt(_), true) | (BinOp::Le(_), false) => self.ordered(right, left, 1),
            (BinOp::Ge(_), true) | (BinOp::Lt(_), false) => self.ordered(right, left, 0),
            _ => Way::general(),
        }
    }

    fn equal(&self, left: &Expr, right: &Expr) -> Vec<Way> {
        let (subject, values) = match (self.scope.constant(left), self.scope.constant(right)) {
            (None, Some(values)) => (peel(left), values),
            (Some(values), None) => (peel(right), values),
            _ => return Way::general(),
        };
        if values == [Value::Whole(0)]
            && let Some(way) = self.distance(subject)
        {
            return vec![way];
        }
        if is_class(self.scope.origin(subject)) {
            return Way::general();
        }
        vec![Way::pinned(&canonical(subject), values)]
    }

    /// Reads `x - 7` or `x ^ 7`, which is zero for one value of `x`.
    fn distance(&self, expr: &Expr) -> Option<Way> {
        match peel(expr) {
            Expr::Binary(pair) if matches!(pair.op, BinOp::Sub(_) | BinOp::BitXor(_)) => {
                Some(Way::pinned(&canonical(&pair.left), self.scope.constant(&pair.right)?))
            }
            Expr::MethodCall(call) if call.method == "abs" => self.distance(&call.receiver),
            _ => None,
        }
    }

    /// Reads `low + gap <= high`.
    fn ordered(&self, low: &Expr, high: &Expr, gap: i128) -> Vec<Way> {
        let (subject, is_lower, limit) = match (self.whole(low), self.whole(high)) {
            (Some(limit), None) => (high, true, limit.saturating_add(gap)),
            (None, Some(limit)) => (low, false, limit.saturating_sub(gap)),
            _ => {
                // Floats are matched within a tolerance.
                let is_near = callee(peel(low)).is_some_and(|name| name == "abs")
                    && self.scope.constant(high).is_some();
                return self
                    .distance(low)
                    .filter(|_| is_near)
                    .map_or_else(Way::general, |way| vec![way]);
            }
        };
        vec![Way { limits: vec![(canonical(subject), is_lower, limit)], ..Way::default() }]
    }

    fn whole(&self, expr: &Expr) -> Option<i128> {
        match self.scope.constant(expr)?.as_slice() {
            [Value::Whole(number)] => Some(*number),
            _ => None,
        }
    }

    fn range(&self, range: &syn::ExprRange, subject: &Expr) -> Vec<Way> {
        let (Some(start), Some(end)) = (&range.start, &range.end) else {
            return Way::general();
        };
        let gap = i128::from(matches!(range.limits, RangeLimits::HalfOpen(_)));
        both(self.ordered(start, subject, 0), self.ordered(subject, end, gap))
    }

    fn method(&self, call: &syn::ExprMethodCall) -> Vec<Way> {
        let Some(argument) = call.args.first() else {
            return Way::general();
        };
        match (call.method.to_string().as_str(), self.scope.origin(&call.receiver)) {
            ("contains", Expr::Range(range)) => self.range(range, peel(argument)),
            ("contains" | "any", Expr::Array(list)) if list.elems.len() <= MAX_WAYS => {
                let subject = canonical(&call.receiver);
                let way = |item| Some(Way::pinned(&subject, self.scope.constant(item)?));
                list.elems.iter().map(way).collect::<Option<_>>().unwrap_or_else(Way::general)
            }
            ("eq" | "eq_ignore_ascii_case" | "contains" | "starts_with" | "ends_with", _) => {
                self.equal(&call.receiver, argument)
            }
            _ => Way::general(),
        }
    }

    /// The ways for `subject` to match `pattern`.
    pub fn pattern(&mut self, pattern: &Pat, subject: &Expr) -> Vec<Way> {
        let subject = peel(subject);
        let mut all = |parts: Vec<&Pat>| {
            let each = |(position, part)| match subject {
                Expr::Tuple(tuple) => {
                    self.pattern(part, tuple.elems.get(position).unwrap_or(subject))
                }
                _ => self.pattern(part, subject),
            };
            parts.into_iter().enumerate().map(each).fold(vec![Way::default()], both)
        };
        match pattern {
            Pat::Tuple(inner) => all(inner.elems.iter().collect()),
            Pat::TupleStruct(inner) => all(inner.elems.iter().collect()),
            Pat::Slice(inner) => all(inner.elems.iter().collect()),
            Pat::Struct(inner) => all(inner.fields.iter().map(|field| &*field.pat).collect()),
            Pat::Paren(inner) => self.pattern(&inner.pat, subject),
            Pat::Reference(inner) => self.pattern(&inner.pat, subject),
            Pat::Guard(inner) => {
                both(self.pattern(&inner.pat, subject), self.ways(&inner.guard, true))
            }
            Pat::Or(inner) => inner.cases.iter().flat_map(|it| self.pattern(it, subject)).collect(),
            Pat::Range(range) => self.range(range, subject),
            Pat::Lit(literal) => self.equal(subject, &Expr::Lit(literal.clone())),
            Pat::Path(name) => self.equal(subject, &Expr::Path(name.clone())),
            Pat::Ident(name) => match &name.subpat {
                Some((_, inner)) => self.pattern(inner, subject),
                None if name.ident.to_string().starts_with(char::is_uppercase) => {
                    let path = name.ident.clone().into();
                    self.equal(
                        subject,
                        &Expr::Path(syn::ExprPath { attrs: Vec::new(), qself: None, path }),
                    )
                }
                None => vec![Way::default()],
            },
            _ => vec![Way::default()],
        }
    }
}

/// A remainder, quotient or masked value stands for many inputs.
fn is_class(subject: &Expr) -> bool {
    use BinOp::{BitAnd, Div, Rem, Shr};
    matches!(subject, Expr::Binary(pair) if matches!(pair.op, Rem(_) | Div(_) | BitAnd(_) | Shr(_)))
}
