//! Reads a condition as the ways in which it can hold, each a set of required values.

use std::collections::HashMap;

use syn::{BinOp, Expr, Pat, RangeLimits, UnOp};

use crate::project::source::syntax::{
    Definition, Value, ValueScope, callee, canonical, macro_args, peel, sole_expr,
};

const MAX_CONJUNCTIONS: usize = 64;
/// The most variables and helper functions that one condition is followed through.
pub const MAX_EXPANSIONS: usize = 24;

/// The subject of a case that stands for a range of values; no expression reads like this.
pub const RANGE: &str = "<range>";

/// One way for a condition to hold: everything in it is required at once.
#[derive(Clone, Default)]
pub struct Conjunction {
    /// Each compared expression, with the value that it must have.
    pub equalities: Vec<(String, Value)>,
    /// Also requires something that many values satisfy.
    pub is_general: bool,
    /// Inclusive limits, each with whether it is the lower one. Two that meet make an equality.
    limits: Vec<(String, bool, i128)>,
}

impl Conjunction {
    fn general() -> Vec<Conjunction> {
        vec![Conjunction { is_general: true, ..Conjunction::default() }]
    }

    pub fn equal_to(subject: &str, values: Vec<Value>) -> Conjunction {
        let equalities = values.into_iter().map(|value| (subject.to_owned(), value)).collect();
        Conjunction { equalities, ..Conjunction::default() }
    }

    /// Reads mere limits as a case. A range of one variable has its two ends for values. Any other that gives a fixed
    /// number has that, unless it is a guard near zero or a clamp.
    pub fn as_range(&self, result: &[Value]) -> Option<Conjunction> {
        let is_apart = |limit: i128| matches!(result, [Value::Integer(n)] if n.abs_diff(limit) > 1);
        let limits = self.limits.iter().map(|(_, _, limit)| *limit);
        let [least, most] = [limits.clone().min()?, limits.clone().max()?];
        match &self.limits[..] {
            _ if !self.equalities.is_empty() => None,
            [(a, is_lower, _), (b, other, _)] if a == b && is_lower != other && is_variable(a) => {
                (most.abs_diff(least) > 20).then(|| {
                    Self::equal_to(RANGE, vec![Value::Integer(least), Value::Integer(most)])
                })
            }
            _ => (least < -2 || most > 2)
                .then(|| Self::equal_to(RANGE, result.to_vec()))
                .filter(|_| limits.clone().all(is_apart)),
        }
    }

    /// Turns limits that meet into equalities. Any other limit makes the conjunction general.
    pub fn resolve_limits(mut self) -> Conjunction {
        let limits = std::mem::take(&mut self.limits);
        for (subject, is_lower, limit) in &limits {
            if !limits.contains(&(subject.clone(), !is_lower, *limit)) {
                self.is_general = true;
            } else if *is_lower {
                self.equalities.push((subject.clone(), Value::Integer(*limit)));
            }
        }
        self
    }
}

fn both(left: Vec<Conjunction>, right: Vec<Conjunction>) -> Vec<Conjunction> {
    let join = |a: &Conjunction, b: &Conjunction| Conjunction {
        equalities: [&a.equalities[..], &b.equalities].concat(),
        is_general: a.is_general || b.is_general,
        limits: [&a.limits[..], &b.limits].concat(),
    };
    left.iter().flat_map(|a| right.iter().map(move |b| join(a, b))).take(MAX_CONJUNCTIONS).collect()
}

pub struct ConditionReader<'a> {
    pub scope: &'a ValueScope<'a>,
    pub helpers: &'a HashMap<&'a str, &'a Definition>,
    pub expansions: usize,
}

impl ConditionReader<'_> {
    /// The ways for `condition` to come out as `wanted`.
    pub fn conjunctions(&mut self, condition: &Expr, wanted: bool) -> Vec<Conjunction> {
        let condition = peel(condition);
        match condition {
            _ if let Some(conjunctions) = self.expanded(condition, wanted) => conjunctions,
            Expr::Lit(_) => vec![Conjunction::default()],
            Expr::Unary(not) if matches!(not.op, UnOp::Not(_)) => {
                self.conjunctions(&not.expr, !wanted)
            }
            Expr::Binary(pair) => self.binary(pair, wanted),
            Expr::Let(test) if wanted => self.pattern(&test.pat, &test.expr),
            Expr::Macro(call) if wanted => match macro_args(&call.mac).as_slice() {
                [Expr::Match(choice)] if let Some(arm) = choice.arms.first() => {
                    self.pattern(&arm.pat, &choice.expr)
                }
                _ => Conjunction::general(),
            },
            Expr::MethodCall(call) if wanted => self.method(call),
            _ => Conjunction::general(),
        }
    }

    /// Follows a named condition, or a call to a helper that is one expression.
    fn expanded(&mut self, condition: &Expr, wanted: bool) -> Option<Vec<Conjunction>> {
        let expansions = self.expansions.checked_sub(1)?;
        if let Some(source) = self.scope.lookup(condition) {
            self.expansions = expansions;
            return Some(self.conjunctions(source, wanted));
        }
        let Expr::Call(call) = condition else { return None };
        let helper = self.helpers.get(callee(condition)?.as_str())?;
        let result = sole_expr(&helper.body)?;
        let mut scope = self.scope.child();
        for (name, argument) in helper.parameter_names().into_iter().zip(&call.args) {
            if self.scope.constant(argument).is_some() {
                scope.define(name, argument, true);
            }
        }
        let mut inner = ConditionReader { scope: &scope, helpers: self.helpers, expansions };
        let conjunctions = inner.conjunctions(result, wanted);
        self.expansions = inner.expansions;
        Some(conjunctions)
    }

    fn binary(&mut self, pair: &syn::ExprBinary, wanted: bool) -> Vec<Conjunction> {
        let (left, right) = (&*pair.left, &*pair.right);
        match (pair.op, wanted) {
            (BinOp::And(_) | BinOp::BitAnd(_), true) | (BinOp::Or(_) | BinOp::BitOr(_), false) => {
                both(self.conjunctions(left, wanted), self.conjunctions(right, wanted))
            }
            (BinOp::And(_) | BinOp::BitAnd(_) | BinOp::Or(_) | BinOp::BitOr(_), _) => {
                [self.conjunctions(left, wanted), self.conjunctions(right, wanted)].concat()
            }
            (BinOp::Eq(_), true) | (BinOp::Ne(_), false) => self.equal(left, right),
            (BinOp::Lt(_), true) | (BinOp::Ge(_), false) => self.ordered(left, right, 1),
            (BinOp::Le(_), true) | (BinOp::Gt(_), false) => self.ordered(left, right, 0),
            (BinOp::Gt(_), true) | (BinOp::Le(_), false) => self.ordered(right, left, 1),
            (BinOp::Ge(_), true) | (BinOp::Lt(_), false) => self.ordered(right, left, 0),
            _ => Conjunction::general(),
        }
    }

    fn equal(&self, left: &Expr, right: &Expr) -> Vec<Conjunction> {
        let (subject, values) = match (self.scope.constant(left), self.scope.constant(right)) {
            (None, Some(values)) => (peel(left), values),
            (Some(values), None) => (peel(right), values),
            _ => return Conjunction::general(),
        };
        if values == [Value::Integer(0)]
            && let Some(conjunction) = self.distance(subject)
        {
            return vec![conjunction];
        }
        if is_class(self.scope.origin(subject)) {
            return Conjunction::general();
        }
        vec![Conjunction::equal_to(&canonical(subject), values)]
    }

    /// Reads `x - 7` or `x ^ 7`, which is zero for one value of `x`.
    fn distance(&self, expr: &Expr) -> Option<Conjunction> {
        match peel(expr) {
            Expr::Binary(pair) if matches!(pair.op, BinOp::Sub(_) | BinOp::BitXor(_)) => Some(
                Conjunction::equal_to(&canonical(&pair.left), self.scope.constant(&pair.right)?),
            ),
            Expr::MethodCall(call) if call.method == "abs" => self.distance(&call.receiver),
            _ => None,
        }
    }

    /// Reads `low + gap <= high`.
    fn ordered(&self, low: &Expr, high: &Expr, gap: i128) -> Vec<Conjunction> {
        let (subject, is_lower, limit) = match (self.integer(low), self.integer(high)) {
            (Some(limit), None) => (high, true, limit.saturating_add(gap)),
            (None, Some(limit)) => (low, false, limit.saturating_sub(gap)),
            // Floats are matched within a tolerance.
            _ if callee(peel(low)).is_some_and(|name| name == "abs")
                && self.scope.constant(high).is_some()
                && let Some(conjunction) = self.distance(low) =>
            {
                return vec![conjunction];
            }
            _ => return Conjunction::general(),
        };
        let limits = vec![(canonical(subject), is_lower, limit)];
        vec![Conjunction { limits, ..Conjunction::default() }]
    }

    fn integer(&self, expr: &Expr) -> Option<i128> {
        match self.scope.constant(expr)?.as_slice() {
            [Value::Integer(number)] => Some(*number),
            _ => None,
        }
    }

    fn range(&self, range: &syn::ExprRange, subject: &Expr) -> Vec<Conjunction> {
        let (Some(start), Some(end)) = (&range.start, &range.end) else {
            return Conjunction::general();
        };
        let gap = i128::from(matches!(range.limits, RangeLimits::HalfOpen(_)));
        both(self.ordered(start, subject, 0), self.ordered(subject, end, gap))
    }

    fn method(&self, call: &syn::ExprMethodCall) -> Vec<Conjunction> {
        let Some(argument) = call.args.first() else { return Conjunction::general() };
        match (call.method.to_string().as_str(), self.scope.origin(&call.receiver)) {
            ("contains", Expr::Range(range)) => self.range(range, peel(argument)),
            ("contains" | "any", Expr::Array(list)) if list.elems.len() <= MAX_CONJUNCTIONS => {
                let subject = canonical(&call.receiver);
                let Some(items) = self.scope.constants(&list.elems) else {
                    return Conjunction::general();
                };
                items.into_iter().map(|values| Conjunction::equal_to(&subject, values)).collect()
            }
            ("eq" | "eq_ignore_ascii_case" | "contains" | "starts_with" | "ends_with", _) => {
                self.equal(&call.receiver, argument)
            }
            _ => Conjunction::general(),
        }
    }

    /// The ways for `subject` to match `pattern`.
    pub fn pattern(&mut self, pattern: &Pat, subject: &Expr) -> Vec<Conjunction> {
        let subject = peel(subject);
        let mut all = |parts: Vec<&Pat>| {
            let each = |(position, part)| match subject {
                Expr::Tuple(tuple) => {
                    self.pattern(part, tuple.elems.get(position).unwrap_or(subject))
                }
                _ => self.pattern(part, subject),
            };
            parts.into_iter().enumerate().map(each).fold(vec![Conjunction::default()], both)
        };
        match pattern {
            Pat::Tuple(inner) => all(inner.elems.iter().collect()),
            Pat::TupleStruct(inner) => all(inner.elems.iter().collect()),
            Pat::Slice(inner) => all(inner.elems.iter().collect()),
            Pat::Struct(inner) => all(inner.fields.iter().map(|field| &*field.pat).collect()),
            Pat::Paren(inner) => self.pattern(&inner.pat, subject),
            Pat::Reference(inner) => self.pattern(&inner.pat, subject),
            Pat::Guard(inner) => {
                both(self.pattern(&inner.pat, subject), self.conjunctions(&inner.guard, true))
            }
            Pat::Or(inner) => {
                inner.cases.iter().flat_map(|case| self.pattern(case, subject)).collect()
            }
            Pat::Range(range) => self.range(range, subject),
            Pat::Lit(literal) => self.equal(subject, &Expr::Lit(literal.clone())),
            Pat::Path(name) => self.equal(subject, &Expr::Path(name.clone())),
            Pat::Ident(name) if let Some((_, inner)) = &name.subpat => self.pattern(inner, subject),
            Pat::Ident(name) if name.ident.to_string().starts_with(char::is_uppercase) => {
                let path = name.ident.clone().into();
                let constant = syn::ExprPath { attrs: Vec::new(), qself: None, path };
                self.equal(subject, &Expr::Path(constant))
            }
            _ => vec![Conjunction::default()],
        }
    }
}

/// A remainder, quotient or masked value stands for many inputs.
fn is_class(subject: &Expr) -> bool {
    use BinOp::{BitAnd, Div, Rem, Shr};
    matches!(subject, Expr::Binary(pair) if matches!(pair.op, Rem(_) | Div(_) | BitAnd(_) | Shr(_)))
}

/// Whether a subject is a variable or a field, and not something computed from one.
pub fn is_variable(subject: &str) -> bool {
    subject.chars().all(|c| c.is_alphanumeric() || "_. ".contains(c))
}
