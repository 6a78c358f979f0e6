//! Calls: into the test's own helpers, which are followed, and out of them, which are noted.

use std::borrow::Cow;

use proc_macro2::Span;
use syn::{Block, Expr, ExprCall, ExprMethodCall, ExprReturn, Pat, Stmt};

use super::branch::rows;
use super::term::Spelling;
use super::tracer::{Binding, Frame, Tracer};
use super::{Claim, Head, Relation, Term};
use crate::model::path;
use crate::project::source::outline::{Defined, Function};
use crate::project::source::syntax::{Value, is_std_method, last_name};

const MOST_HELPERS: usize = 12;

/// Methods that change the type of a value and not what it says.
const CONVERSIONS: &[&str] = &[
    "as_bytes",
    "as_deref",
    "as_mut",
    "as_path",
    "as_ref",
    "as_slice",
    "as_str",
    "borrow",
    "clone",
    "cloned",
    "collect",
    "copied",
    "into",
    "into_iter",
    "into_owned",
    "iter",
    "ok",
    "to_owned",
    "to_path_buf",
    "to_string",
    "to_vec",
    "try_into",
];
const WRAPPERS: &[&str] =
    &["Arc", "Box", "Cow", "OsStr", "OsString", "Path", "PathBuf", "Rc", "String", "Vec"];

impl<'a> Tracer<'a> {
    pub fn helper(&self, path: &syn::Path) -> Option<&'a Defined<Function>> {
        self.outline.callee(&segments(path), &self.frame.home).filter(|it| self.can_follow(it))
    }

    fn can_follow(&self, helper: &Defined<Function>) -> bool {
        helper.home.is_for_tests
            && self.active.len() < MOST_HELPERS
            && !self.active.contains(&key(helper))
    }

    pub fn inline(&mut self, helper: &Defined<Function>, arguments: &[Term], span: Span) -> Term {
        let frame = Frame {
            home: helper.home.clone(),
            fixed_line: helper.home.made_at.as_ref().map(|_| helper.item.line),
            caller: self.frame.caller.clone().or_else(|| Some(self.site(span))),
            scope: self.bindings.len(),
            is_test: false,
        };
        self.active.push(key(helper));
        let value = self.framed(frame, |tracer| {
            for (position, parameter) in helper.item.parameters.iter().enumerate() {
                let value = arguments.get(position).cloned().unwrap_or(Term::input(position));
                match &parameter.pattern {
                    Some(pattern) => tracer.bind(pattern, &value),
                    None => tracer.define("self".into(), value),
                }
            }
            tracer.block(&with_a_tail(&helper.item.body))
        });
        self.active.pop();
        value
    }

    /// Follows a closure or an inner function by its name.
    pub fn follow(
        &mut self,
        name: &str,
        code: &(Vec<Pat>, Expr),
        arguments: &[Term],
        span: Span,
    ) -> Term {
        if self.active.iter().any(|active| active == name) {
            return Term::new(Head::Call(name.to_owned()), arguments.to_vec());
        }
        let caller = self.frame.caller.clone().or_else(|| Some(self.site(span)));
        self.active.push(name.to_owned());
        let value = self.framed(Frame { caller, ..self.frame.clone() }, |it| {
            it.run(&code.0, &code.1, arguments)
        });
        self.active.pop();
        value
    }

    pub fn run(&mut self, patterns: &[Pat], body: &Expr, arguments: &[Term]) -> Term {
        self.framed(Frame { is_test: false, ..self.frame.clone() }, |tracer| {
            for (position, pattern) in patterns.iter().enumerate() {
                tracer.bind(
                    pattern,
                    &arguments.get(position).cloned().unwrap_or(Term::input(position)),
                );
            }
            tracer.expression(body)
        })
    }

    pub fn call(&mut self, call: &ExprCall) -> Term {
        let (span, first) = (call.paren_token.span.open(), self.trace.calls.len());
        let mut callee = &*call.func;
        while let Expr::Group(syn::ExprGroup { expr, .. })
        | Expr::Paren(syn::ExprParen { expr, .. }) = callee
        {
            callee = expr;
        }
        let Expr::Path(syn::ExprPath { path, .. }) = callee else {
            let (callee, arguments) = (self.expression(callee), self.each(&call.args));
            return self.apply(callee, arguments, span);
        };
        let name = last_name(path);
        if let ("drop", Some(only)) = (&*name, call.args.first()) {
            return if matches!(only, Expr::Path(_)) {
                Term::unit()
            } else {
                self.dropped(only, span)
            };
        }
        let arguments = self.each(&call.args);
        if is_retry_name(&name) && arguments.iter().any(|it| it.is("closure")) {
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
        let full = self.outline.imported(&segments(path), &self.frame.home);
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
                let owner = self.owner(&full);
                self.leave(name, arguments, Spelling { is_method: false, owner }, span)
            }
        }
    }

    /// The type or module that tells this function from others of its name.
    fn owner(&self, full: &[String]) -> Option<String> {
        match full {
            [.., kind, _] if kind.starts_with(char::is_uppercase) => Some(kind.clone()),
            [_, .., module, _] if module != "super" => Some(module.clone()),
            _ => {
                let file = &self.outline.callee(full, &self.frame.home)?.home.path;
                let module = if path::stem(file) == "mod" { path::parent(file) } else { file };
                Some(path::stem(module).to_owned()).filter(|it| it != "lib" && it != "main")
            }
        }
    }

    /// Calls a value, such as a function that was handed to a helper.
    fn apply(&mut self, callee: Term, arguments: Vec<Term>, span: Span) -> Term {
        match (callee.head(), callee.parts()) {
            (Head::Call(name), []) => {
                self.leave(name.clone(), arguments, Spelling::default(), span)
            }
            (Head::Form("closure"), [result]) if arguments.is_empty() => {
                self.trace.calls.push(self.event(result, span));
                result.clone()
            }
            _ => Term::form("apply", [vec![callee], arguments].concat()),
        }
    }

    pub fn method(&mut self, call: &ExprMethodCall) -> Term {
        let (name, span) = (call.method.to_string(), call.method.span());
        let receiver = self.expression(&call.receiver);
        if let ("for_each", Some(Expr::Closure(body))) = (&*name, call.args.first()) {
            let patterns: Vec<Pat> = body.inputs.iter().cloned().collect();
            for row in rows(&receiver) {
                self.run(&patterns, &body.body, &[row]);
            }
            return Term::unit();
        }
        let first = self.trace.calls.len();
        let arguments = self.each(&call.args);
        let searches_a_range = ["any", "find", "find_map"].contains(&&*name)
            && (receiver.is("..") || receiver.is("..="));
        if searches_a_range || is_retry_name(&name) && arguments.iter().any(|it| it.is("closure")) {
            self.retry(first, span);
        }
        let gives_up = |handler: &Term| handler.parts().iter().any(|result| result.is("failure"));
        match (&*name, &arguments[..]) {
            ("unwrap", []) | ("expect", [_]) => return self.unwrapped(receiver, span),
            ("unwrap_or_else", [handler]) if gives_up(handler) => {
                return self.unwrapped(receiver, span);
            }
            ("unwrap_or" | "unwrap_or_else" | "unwrap_or_default" | "or" | "or_else", _) => {
                self.swallow(&receiver, span);
                return receiver;
            }
            ("unwrap_err" | "expect_err", _) => {
                self.check(
                    [Claim::new(&receiver, Relation::Is, &Term::name("Err", [Term::any()]))],
                    span,
                );
                return Term::form("err", [receiver]);
            }
            ("err", []) => return Term::form("err", [receiver]),
            ("map_err" | "context" | "with_context" | "ok_or" | "ok_or_else", [_]) => {
                return receiver;
            }
            (_, []) if CONVERSIONS.contains(&&*name) => return receiver,
            ("push" | "push_str" | "insert" | "extend", _) if receiver.is("mut") => {
                if let Expr::Path(variable) = &*call.receiver {
                    let grown =
                        |held: &Term| Term::form("mut", [held.parts(), &arguments].concat());
                    self.rebind(&variable.path, grown);
                }
                return Term::unit();
            }
            _ => {}
        }
        if let Some(table) = reshaped(&receiver, &name, &arguments) {
            return table;
        }
        let arguments = [vec![receiver], arguments].concat();
        let helper = self.outline.test_method(&name, &self.frame.home).filter(|it| {
            self.can_follow(it)
                && it.item.parameters.len() == arguments.len()
                && !is_std_method(&name)
        });
        match helper {
            Some(helper) => self.inline(helper, &arguments, span),
            None => self.leave(name, arguments, Spelling { is_method: true, owner: None }, span),
        }
    }

    /// Notes a call into the product or a library.
    fn leave(
        &mut self,
        name: String,
        arguments: Vec<Term>,
        spelling: Spelling,
        span: Span,
    ) -> Term {
        if ["sleep", "sleep_ms", "delay_for", "park_timeout"].contains(&&*name) {
            self.trace.sleeps.extend(arguments.last().map(|length| self.event(length, span)));
        } else {
            arguments.iter().for_each(|argument| self.limit(&name, argument, span));
        }
        // Each link after `command.assert()` or `assert_that(value)` is a check.
        let is_start =
            |link: &Term| link.callee().is_some_and(|it| it == "assert" || it == "assert_that");
        let links =
            std::iter::successors(arguments.first().filter(|_| spelling.is_method), |link| {
                link.parts().first().filter(|_| link.spelling().is_method)
            });
        let start = links.take(MOST_HELPERS).find(|link| is_start(link));
        if let Some(subject) =
            start.and_then(|start| start.parts().first()).filter(|_| !name.starts_with("get_"))
        {
            let expected = Term::form("tuple", &arguments[1..]);
            self.check([Claim::new(subject, Relation::Other(name.clone()), &expected)], span);
        } else if name.split('_').any(|word| word == "assert")
            && name != "assert"
            && name != "assert_that"
        {
            self.assertion(&name, &arguments, span);
        }
        let call = Term::spelled(Head::Call(name), arguments, spelling);
        self.trace.calls.push(self.event(&call, span));
        call
    }
}

/// A body that ends in `return value` gives that value like any other.
fn with_a_tail(body: &Block) -> Cow<'_, Block> {
    let Some((Stmt::Expr(Expr::Return(ExprReturn { expr: Some(value), .. }), _), rest)) =
        body.stmts.split_last()
    else {
        return Cow::Borrowed(body);
    };
    let stmts = rest.iter().cloned().chain([Stmt::Expr((**value).clone(), None)]).collect();
    Cow::Owned(Block { brace_token: body.brace_token, stmts })
}

/// What is left of a table after `take`, `skip` and their relatives.
fn reshaped(table: &Term, method: &str, arguments: &[Term]) -> Option<Term> {
    let rows = table.is("list").then(|| table.parts().iter().cloned())?;
    let pair = |(a, b)| Term::form("tuple", [a, b]);
    let rows: Vec<Term> = match (method, arguments) {
        ("take", [count]) => rows.take(count.number()? as usize).collect(),
        ("skip", [count]) => rows.skip(count.number()? as usize).collect(),
        ("enumerate", []) => {
            (0..).map(|at| Term::value(Value::Whole(at))).zip(rows).map(pair).collect()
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

fn segments(path: &syn::Path) -> Vec<String> {
    path.segments.iter().map(|segment| segment.ident.to_string()).collect()
}

fn key(helper: &Defined<Function>) -> String {
    format!("{}:{}:{}", helper.home.path, helper.item.line, helper.item.name)
}
