//! Traces calls. Calls of the test's own helpers are followed, and all others are recorded.

use std::borrow::Cow;

use proc_macro2::Span;
use syn::{Expr, ExprCall, ExprMethodCall, ExprReturn, Pat, Stmt};

use super::branch::rows;
use super::term::CallSyntax;
use super::tracer::{Binding, Closure, Frame, Tracer};
use super::{Head, Relation, Term};
use crate::model::path;
use crate::project::source::syntax::{
    CONVERSIONS, Definition, Value, is_std_method, last_name, path_segments,
};

const MAX_HELPER_DEPTH: usize = 12;

/// Conversions that a trace ignores besides [`CONVERSIONS`].
const MORE_CONVERSIONS: &[&str] = &[
    "as_deref",
    "as_mut",
    "as_path",
    "borrow",
    "cloned",
    "collect",
    "copied",
    "into_owned",
    "ok",
    "to_path_buf",
    "try_into",
];
const WRAPPERS: &[&str] =
    &["Arc", "Box", "Cow", "OsStr", "OsString", "Path", "PathBuf", "Rc", "String", "Vec"];

impl<'a> Tracer<'a> {
    pub fn helper(&self, path: &syn::Path) -> Option<&'a Definition> {
        let function = self.index.callee(&path_segments(path), &self.frame.origin)?;
        self.can_follow(function).then_some(function)
    }

    fn can_follow(&self, helper: &Definition) -> bool {
        helper.origin.is_test_code
            && self.active.len() < MAX_HELPER_DEPTH
            && !self.active.contains(&key(helper))
    }

    pub fn inline(&mut self, helper: &Definition, arguments: &[Term], span: Span) -> Term {
        let frame = Frame::of(helper, Some(self.outer_site(span)), self.bindings.len());
        self.enter(key(helper), frame, |tracer| {
            tracer.bind_parameters(helper.parameters().map(|(pattern, _)| pattern), arguments);
            tracer.block(&with_tail_expr(&helper.body.stmts))
        })
    }

    /// Binds parameters to arguments. `None` is `self`, and a missing argument is an unknown input.
    fn bind_parameters<'p>(
        &mut self,
        patterns: impl Iterator<Item = Option<&'p Pat>>,
        arguments: &[Term],
    ) {
        for (position, pattern) in patterns.enumerate() {
            let value = arguments.get(position).cloned().unwrap_or(Term::input(position));
            match pattern {
                Some(pattern) => self.bind(pattern, &value),
                None => self.define("self".into(), value),
            }
        }
    }

    /// Follows a closure or an inner function by its name.
    pub fn follow(&mut self, name: &str, code: &Closure, arguments: &[Term], span: Span) -> Term {
        if self.active.iter().any(|active| active == name) {
            return Term::new(Head::Call(name.to_owned()), arguments.to_vec());
        }
        let frame = Frame { caller: Some(self.outer_site(span)), ..self.frame.clone() };
        self.enter(name.to_owned(), frame, |tracer| tracer.run(&code.0, &code.1, arguments))
    }

    pub fn run<'p>(
        &mut self,
        patterns: impl IntoIterator<Item = &'p Pat>,
        body: &Expr,
        arguments: &[Term],
    ) -> Term {
        self.framed(Frame { is_test: false, ..self.frame.clone() }, |tracer| {
            tracer.bind_parameters(patterns.into_iter().map(Some), arguments);
            tracer.expression(body)
        })
    }

    pub fn call(&mut self, call: &ExprCall) -> Term {
        let span = call.paren_token.span.open();
        let first = self.trace.calls.len();
        let mut callee = &*call.func;
        while let Expr::Group(syn::ExprGroup { expr, .. })
        | Expr::Paren(syn::ExprParen { expr, .. }) = callee
        {
            callee = expr;
        }
        let Expr::Path(syn::ExprPath { path, .. }) = callee else {
            let callee = self.expression(callee);
            let arguments = self.each(&call.args);
            return self.apply(callee, arguments, span);
        };
        let name = last_name(path);
        if let ("drop", Some(only)) = (&*name, call.args.first()) {
            let is_variable = matches!(only, Expr::Path(_));
            return if is_variable { Term::unit() } else { self.dropped(only, span) };
        }
        let arguments = self.each(&call.args);
        if is_retry_name(&name) && arguments.iter().any(|arg| arg.is("closure")) {
            self.retry(first, span);
        }
        match self.binding(&name).filter(|_| path.segments.len() == 1).cloned() {
            Some(Binding::Code(code)) => return self.follow(&name, &code, &arguments, span),
            Some(Binding::Value(callee)) => return self.apply(callee, arguments, span),
            _ => {}
        }
        if let Some(helper) = self.helper(path) {
            return self.inline(helper, &arguments, span);
        }
        let full = self.index.imported(&path_segments(path), &self.frame.origin);
        let name = full.last().cloned().unwrap_or(name);
        let before = full.iter().rev().nth(1).map_or("", String::as_str);
        match (before, &*name, &arguments[..]) {
            (_, "AssertUnwindSafe" | "black_box", [inner]) => inner.clone(),
            ("Vec", "new" | "with_capacity", _) => Term::form("list", []),
            ("String", "new" | "with_capacity", _) => Term::text(""),
            (_, "from" | "new", [inner]) if WRAPPERS.contains(&before) => inner.clone(),
            _ if name.starts_with(char::is_uppercase) => Term::name(&name, arguments),
            ("process", "exit", [code]) if code.number() == Some(0.0) => {
                self.exit(span, true);
                Term::unit()
            }
            _ => {
                let syntax = CallSyntax { is_method: false, owner: self.owner(&full) };
                self.external_call(name, arguments, syntax, span)
            }
        }
    }

    /// The type or module that tells this function from others of its name.
    fn owner(&self, full: &[String]) -> Option<String> {
        match full {
            [.., kind, _] if kind.starts_with(char::is_uppercase) => Some(kind.clone()),
            [_, .., module, _] if module != "super" => Some(module.clone()),
            _ => {
                let file = &self.index.callee(full, &self.frame.origin)?.origin.path;
                let module = if path::stem(file) == "mod" { path::parent(file) } else { file };
                Some(path::stem(module).to_owned()).filter(|stem| stem != "lib" && stem != "main")
            }
        }
    }

    /// Calls a value, such as a function that was handed to a helper.
    fn apply(&mut self, callee: Term, arguments: Vec<Term>, span: Span) -> Term {
        match (callee.head(), callee.parts()) {
            (Head::Call(name), []) => {
                self.external_call(name.clone(), arguments, CallSyntax::default(), span)
            }
            (Head::Form("closure"), [result]) if arguments.is_empty() => {
                self.trace.calls.push(self.event(result, span));
                result.clone()
            }
            _ => Term::form("apply", [vec![callee], arguments].concat()),
        }
    }

    pub fn method(&mut self, call: &ExprMethodCall) -> Term {
        let name = call.method.to_string();
        let span = call.method.span();
        let receiver = self.expression(&call.receiver);
        if let ("for_each", Some(Expr::Closure(body))) = (&*name, call.args.first()) {
            for row in rows(&receiver) {
                self.run(&body.inputs, &body.body, &[row]);
            }
            return Term::unit();
        }
        let first = self.trace.calls.len();
        let arguments = self.each(&call.args);
        let searches_a_range = ["any", "find", "find_map"].contains(&&*name) && receiver.is_range();
        if searches_a_range || is_retry_name(&name) && arguments.iter().any(|arg| arg.is("closure"))
        {
            self.retry(first, span);
        }
        let fails = |handler: &Term| handler.parts().iter().any(|result| result.is("failure"));
        match (&*name, &arguments[..]) {
            ("unwrap", []) | ("expect", [_]) => return self.unwrapped(receiver, span),
            ("unwrap_or_else", [handler]) if fails(handler) => {
                return self.unwrapped(receiver, span);
            }
            ("unwrap_or" | "unwrap_or_else" | "unwrap_or_default" | "or" | "or_else", _) => {
                self.note_swallowed(&receiver, span);
                return receiver;
            }
            ("unwrap_err" | "expect_err", _) => {
                self.claim(&receiver, Relation::Is, &Term::name("Err", [Term::any()]), span);
                return Term::form("err", [receiver]);
            }
            ("err", []) => return Term::form("err", [receiver]),
            ("map_err" | "context" | "with_context" | "ok_or" | "ok_or_else", [_]) => {
                return receiver;
            }
            (name, []) if CONVERSIONS.contains(&name) || MORE_CONVERSIONS.contains(&name) => {
                return receiver;
            }
            ("push" | "push_str" | "insert" | "extend", _) if receiver.is("mut") => {
                if let Expr::Path(variable) = &*call.receiver {
                    let grown =
                        |held: &Term| Term::form("mut", [held.parts(), &arguments].concat());
                    self.rebind(&variable.path, grown);
                }
                return Term::unit();
            }
            _ if let Some(table) = adapt_list(&receiver, &name, &arguments) => return table,
            _ => {}
        }
        let arguments = [vec![receiver], arguments].concat();
        if let Some(helper) = self.index.test_method(&name, &self.frame.origin)
            && self.can_follow(helper)
            && helper.parameters().count() == arguments.len()
            && !is_std_method(&name)
        {
            return self.inline(helper, &arguments, span);
        }
        self.external_call(name, arguments, CallSyntax { is_method: true, owner: None }, span)
    }

    /// Notes a call into the product or a library.
    fn external_call(
        &mut self,
        name: String,
        arguments: Vec<Term>,
        syntax: CallSyntax,
        span: Span,
    ) -> Term {
        if ["sleep", "sleep_ms", "delay_for", "park_timeout"].contains(&&*name) {
            self.trace.sleeps.extend(arguments.last().map(|length| self.event(length, span)));
        } else {
            arguments.iter().for_each(|argument| self.note_timeout(&name, argument, span));
        }
        // Each link after `command.assert()` or `assert_that(value)` is a check.
        let is_start = |name: &str| name == "assert" || name == "assert_that";
        let links = std::iter::successors(arguments.first().filter(|_| syntax.is_method), |link| {
            link.parts().first().filter(|_| link.syntax().is_method)
        });
        let start = links.take(MAX_HELPER_DEPTH).find(|link| link.callee().is_some_and(is_start));
        let subject = start.and_then(|start| start.parts().first());
        if let Some(subject) = subject.filter(|_| !name.starts_with("get_")) {
            let expected = Term::form("tuple", &arguments[1..]);
            self.claim(subject, Relation::Other(name.clone()), &expected, span);
        } else if name.split('_').any(|word| word == "assert") && !is_start(&name) {
            self.assertion(&name, &arguments, span);
        }
        let call = Term::with_syntax(Head::Call(name), arguments, syntax);
        self.trace.calls.push(self.event(&call, span));
        call
    }
}

/// A body that ends in `return value` gives that value like any other.
fn with_tail_expr(body: &[Stmt]) -> Cow<'_, [Stmt]> {
    match body {
        [rest @ .., Stmt::Expr(Expr::Return(ExprReturn { expr: Some(value), .. }), _)] => {
            [rest, &[Stmt::Expr((**value).clone(), None)]].concat().into()
        }
        _ => body.into(),
    }
}

/// The rows that are left of a table after `take`, `skip` and their relatives.
fn adapt_list(table: &Term, method: &str, arguments: &[Term]) -> Option<Term> {
    let rows = table.is("list").then(|| table.parts().iter().cloned())?;
    let pair = |(a, b)| Term::form("tuple", [a, b]);
    let rows: Vec<Term> = match (method, arguments) {
        ("take", [count]) => rows.take(count.number()? as usize).collect(),
        ("skip", [count]) => rows.skip(count.number()? as usize).collect(),
        ("enumerate", []) => {
            (0..).map(|at| Term::value(Value::Integer(at))).zip(rows).map(pair).collect()
        }
        ("zip", [other]) if other.is("list") => {
            rows.zip(other.parts().iter().cloned()).map(pair).collect()
        }
        _ => return None,
    };
    Some(Term::form("list", rows))
}

pub fn is_retry_name(name: &str) -> bool {
    ["retry", "retries", "flaky", "eventually"].iter().any(|word| name.contains(word))
}

fn key(helper: &Definition) -> String {
    format!("{}:{}:{}", helper.origin.path, helper.line, helper.name)
}
