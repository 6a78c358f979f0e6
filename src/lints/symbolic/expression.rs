//! The term for each kind of expression.

use proc_macro2::Span;
use syn::spanned::Spanned;
use syn::{BinOp, Expr, Lit, UnOp};

use super::pattern::field;
use super::tracer::{Binding, Frame, Tracer};
use super::{Head, Term};
use crate::project::source::syntax::canonical;
use crate::project::source::syntax::{Value, callee, fold, last_name, sole_expr};

impl Tracer<'_> {
    pub fn expression(&mut self, expr: &Expr) -> Term {
        self.step(|tracer| tracer.evaluate(expr))
    }

    pub fn each<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Vec<Term> {
        exprs.into_iter().map(|expr| self.expression(expr)).collect()
    }

    fn evaluate(&mut self, expr: &Expr) -> Term {
        match expr {
            Expr::Lit(lit) => literal(&lit.lit),
            Expr::Path(name) => self.path(&name.path),
            Expr::Paren(syn::ExprParen { expr, .. })
            | Expr::Group(syn::ExprGroup { expr, .. })
            | Expr::Reference(syn::ExprReference { expr, .. })
            | Expr::Cast(syn::ExprCast { expr, .. })
            | Expr::Await(syn::ExprAwait { base: expr, .. }) => self.expression(expr),
            Expr::Try(attempt) => {
                let result = self.expression(&attempt.expr);
                self.unwrapped(result, attempt.question_token.span)
            }
            Expr::Unary(prefixed) => unary(prefixed.op, self.expression(&prefixed.expr)),
            Expr::Binary(pair) => {
                binary(self.expression(&pair.left), pair.op, self.expression(&pair.right))
            }
            Expr::Array(list) => Term::form("list", self.each(&list.elems)),
            Expr::Tuple(tuple) => Term::form("tuple", self.each(&tuple.elems)),
            Expr::Repeat(list) => Term::form("repeat", self.each([&*list.expr, &*list.len])),
            Expr::Range(range) => {
                let ends = [&range.start, &range.end]
                    .map(|end| end.as_ref().map_or_else(Term::any, |end| self.expression(end)));
                let is_closed = matches!(range.limits, syn::RangeLimits::Closed(_));
                Term::form(if is_closed { "..=" } else { ".." }, ends)
            }
            Expr::Index(index) => match &self.each([&*index.expr, &*index.index])[..] {
                [whole, at] if at.is("..") && at.parts().iter().all(Term::is_any) => whole.clone(),
                parts => Term::form("index", parts),
            },
            Expr::Field(access) => {
                field(&self.expression(&access.base), &canonical(&access.member))
            }
            Expr::Struct(item) => self.structure(item),
            Expr::Call(call) => self.call(call),
            Expr::MethodCall(call) => self.method(call),
            Expr::Macro(call) => self.invocation(&call.mac),
            Expr::Closure(closure) => {
                Term::form("closure", [self.run(&closure.inputs, &closure.body, &[])])
            }
            Expr::Async(future) => {
                let frame = Frame { is_test: false, ..self.frame.clone() };
                self.framed(frame, |tracer| tracer.block(&future.block.stmts))
            }
            Expr::Block(syn::ExprBlock { block, .. })
            | Expr::Unsafe(syn::ExprUnsafe { block, .. })
            | Expr::Const(syn::ExprConst { block, .. }) => self.block(&block.stmts),
            Expr::Assign(assignment) => self.assign(assignment),
            other => self.branch(other),
        }
    }

    /// An expression that is a statement of its own.
    pub fn discarded(&mut self, expr: &Expr) -> Term {
        match expr {
            Expr::MethodCall(call)
                if ["ok", "err", "is_ok", "is_err"].iter().any(|name| call.method == name) =>
            {
                self.dropped(&call.receiver, call.method.span())
            }
            Expr::Call(call) if callee(expr).is_some_and(|name| name == "catch_unwind") => {
                self.dropped(expr, call.paren_token.span.open())
            }
            _ => self.expression(expr),
        }
    }

    /// An expression whose value is thrown away on purpose.
    pub fn dropped(&mut self, expr: &Expr, span: Span) -> Term {
        let first = self.trace.checks.len();
        let value = self.expression(expr);
        let is_checked =
            self.trace.checks[first..].iter().any(|check| check.claim.subject == value);
        if value.callee() == Some("catch_unwind") && !is_checked {
            self.trace.checks[first..].iter_mut().for_each(|check| check.is_caught = true);
        } else if !is_checked {
            self.note_swallowed(&value, span);
        }
        value
    }

    pub fn unwrapped(&mut self, result: Term, span: Span) -> Term {
        if let [inner] = result.parts()
            && result.is_named(&["Ok", "Some"])
        {
            return inner.clone();
        }
        self.must_succeed(&result, span);
        result
    }

    fn path(&mut self, path: &syn::Path) -> Term {
        let name = last_name(path);
        match self.binding(&name).filter(|_| path.segments.len() == 1).cloned() {
            Some(Binding::Value(value)) => return value,
            Some(Binding::Code(code)) => {
                return Term::form("closure", [self.follow(&name, &code, &[], path.span())]);
            }
            _ => {}
        }
        if !name.starts_with(char::is_uppercase) {
            return match self.helper(path) {
                Some(helper) => Term::form("closure", [self.inline(helper, &[], path.span())]),
                None => Term::new(Head::Call(name), Vec::new()),
            };
        }
        let is_associated = path.segments.iter().rev().nth(1).is_some_and(|owner| {
            let owner = owner.ident.to_string();
            owner.starts_with(char::is_uppercase)
                || owner.ends_with(|c: char| c.is_ascii_digit())
                || owner.ends_with("size")
        });
        let constant = self.index.constant(&name, &self.frame.origin).filter(|_| !is_associated);
        let Some(constant) =
            constant.filter(|item| item.origin.is_test_code && !self.active.contains(&name))
        else {
            return Term::name(&name, []);
        };
        let origin = constant.origin.clone();
        let frame = Frame { origin, scope: self.bindings.len(), ..self.frame.clone() };
        let value = self.enter(name.clone(), frame, |tracer| {
            sole_expr(&constant.body).map_or_else(Term::unit, |value| tracer.expression(value))
        });
        self.note_timeout(&name, &value, path.span());
        value
    }

    fn structure(&mut self, built: &syn::ExprStruct) -> Term {
        let mut fields = Vec::new();
        for each in &built.fields {
            let name = canonical(&each.member);
            let value = self.expression(&each.expr);
            self.note_timeout(&name, &value, each.member.span());
            fields.push((name, value));
        }
        let rest = built.rest.as_ref().map(|rest| self.expression(rest));
        struct_term(&last_name(&built.path), fields, rest)
    }

    fn assign(&mut self, assignment: &syn::ExprAssign) -> Term {
        let span = assignment.eq_token.span;
        if let Expr::Infer(_) = &*assignment.left {
            self.dropped(&assignment.right, span);
            return Term::unit();
        }
        let value = self.expression(&assignment.right);
        match &*assignment.left {
            Expr::Path(name) => self.rebind(&name.path, |_| value),
            Expr::Field(access) => self.note_timeout(&canonical(&access.member), &value, span),
            _ => {}
        }
        Term::unit()
    }

    pub fn rebind(&mut self, variable: &syn::Path, change: impl FnOnce(&Term) -> Term) {
        if let Some(Binding::Value(held)) = self.binding(&last_name(variable)) {
            *held = change(held);
        }
    }
}

/// A struct, whatever the order in which its fields were written.
pub fn struct_term(name: &str, mut fields: Vec<(String, Term)>, rest: Option<Term>) -> Term {
    fields.sort_by(|a, b| a.0.cmp(&b.0));
    let parts = fields.into_iter().map(|(name, value)| Term::new(Head::Label(name), vec![value]));
    Term::name(name, parts.chain(rest).collect::<Vec<_>>())
}

pub fn literal(literal: &Lit) -> Term {
    match literal {
        Lit::Bool(truth) => Term::bool(truth.value),
        other => Value::of(other)
            .map_or_else(|| Term::text(quote::quote!(#other).to_string()), Term::value),
    }
}

fn unary(op: UnOp, inner: Term) -> Term {
    match (op, inner.as_bool()) {
        (UnOp::Not(_), Some(truth)) => Term::bool(!truth),
        (UnOp::Not(_), None) => Term::form("!", [inner]),
        (UnOp::Neg(_), _) => match inner.literal().cloned().and_then(Value::negated) {
            Some(negative) => Term::value(negative),
            None => Term::form("-", [inner]),
        },
        _ => inner,
    }
}

fn binary(left: Term, op: BinOp, right: Term) -> Term {
    const SIGNS: [&str; 18] = [
        "+", "-", "*", "/", "%", "&&", "||", "^", "&", "|", "<<", ">>", "==", "<", "<=", "!=",
        ">=", ">",
    ];
    // `1.0 / 2.0` is held as whole numbers, so a division cannot be worked out.
    if let (Some(Value::Integer(a)), Some(Value::Integer(b))) = (left.literal(), right.literal())
        && let Some(result) = fold(*a, op, *b).filter(|_| !matches!(op, BinOp::Div(_)))
    {
        return Term::value(Value::Integer(result));
    }
    let written = quote::quote!(#op).to_string();
    let sign = SIGNS.iter().find(|sign| **sign == written);
    sign.map_or_else(Term::unit, |sign| Term::form(sign, [left, right]))
}
