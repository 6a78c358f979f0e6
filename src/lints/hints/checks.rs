//! What a test checks, and how.

use syn::{BinOp, Expr, Meta, Stmt};

use super::{Hint, Names};
use crate::project::source::syntax::{Function, Scope, Value, Words, callee, canonical, compared};
use crate::project::source::syntax::{is_assertion_name, last_name, line, macro_args, macro_name};
use crate::project::source::syntax::{peel, walk, walk_expr, words};

/// Two functions are often one behaviour, such as a round trip.
const SEVERAL_SUBJECTS: usize = 3;
const SEVERAL_ASSERTIONS: usize = 8;

pub fn hints(test: &Function, names: &Names) -> Vec<Hint> {
    let scope = names.file.constants.inside(&test.body);
    let reader = Reader { scope: &scope, names, matches_err: words(&test.body).contains("Err") };
    let mut found = Vec::new();
    let mut hint = |rule, line, text: &str| found.push(Hint::new(rule, line, &test.name, text));

    if let Some(attr) = test.should_panic().filter(|attr| matches!(attr.meta, Meta::Path(_))) {
        hint(
            "bare-should-panic",
            line(attr),
            "accepts any panic; `expected = \"...\"` would say which",
        );
    }
    let assertions = assertions(test);
    let (constant, real): (Vec<_>, Vec<_>) =
        assertions.iter().partition(|it| reader.is_constant(it, test));
    if real.is_empty() && !reader.checks_otherwise(test) {
        match constant.first() {
            Some(first) => hint(
                "asserts-constants",
                first.line,
                "asserts only constants, so the code under test cannot change its result",
            ),
            None => hint(
                "asserts-nothing",
                test.line,
                "asserts nothing, so it fails only if the code panics or hangs",
            ),
        }
    }
    for assertion in &real {
        let Some((left, right)) = &assertion.equates else {
            continue;
        };
        if reader.is_error_text(left, right) || reader.is_error_text(right, left) {
            hint(
                "exact-error-text",
                assertion.line,
                "matches the exact text of an error, so rewording it breaks the test",
            );
        }
        if reader.is_self_referential(left, right) {
            hint(
                "expected-from-code",
                assertion.line,
                "takes its expected value from the code under test, so both can be wrong",
            );
        }
    }
    let subjects: Words = real
        .iter()
        .filter_map(|it| it.operands.iter().find_map(|side| reader.subject(side)))
        .collect();
    if subjects.len() >= SEVERAL_SUBJECTS
        || (subjects.len() > 1 && real.len() >= SEVERAL_ASSERTIONS)
    {
        hint(
            "checks-several-things",
            test.line,
            "checks several things, and the first to fail hides the rest",
        );
    }
    found
}

struct Assertion {
    line: usize,
    /// What is checked, without the message.
    operands: Vec<Expr>,
    equates: Option<(Expr, Expr)>,
    text: String,
}

fn assertions(test: &Function) -> Vec<Assertion> {
    let mut found = Vec::new();
    walk(&test.body, |expr| {
        let Expr::Macro(call) = expr else {
            return;
        };
        let name = macro_name(&call.mac);
        if !name.contains("assert") && name != "panic" && name != "unreachable" {
            return;
        }
        let mut operands = macro_args(&call.mac);
        let equates = match operands.first().map(peel) {
            _ if name.ends_with("_eq") => compared(expr),
            Some(first @ Expr::Binary(both)) if matches!(both.op, BinOp::Eq(_)) => compared(first),
            _ => None,
        };
        match name.trim_start_matches("debug_") {
            "panic" | "unreachable" => operands.clear(),
            "assert" => operands.truncate(1),
            "assert_eq" | "assert_ne" => operands.truncate(2),
            _ => {}
        }
        found.push(Assertion { line: line(expr), operands, equates, text: canonical(&call.mac) });
    });
    found
}

struct Reader<'a> {
    scope: &'a Scope<'a>,
    names: &'a Names<'a>,
    /// The test mentions `Err`, so a variable `e` is likely to hold an error.
    matches_err: bool,
}

impl Reader<'_> {
    /// Inside a branch, `assert!(false)` and `panic!()` check the branch's condition.
    fn is_constant(&self, assertion: &Assertion, test: &Function) -> bool {
        let is_unconditional = test.body.stmts.iter().any(|statement| match statement {
            Stmt::Macro(call) => canonical(&call.mac) == assertion.text,
            Stmt::Expr(Expr::Macro(call), _) => canonical(&call.mac) == assertion.text,
            _ => false,
        });
        let is_fixed = |operand: &Expr| {
            let is_named = |word: &String| word.starts_with(char::is_uppercase);
            self.scope.constant(operand).is_some()
                && !self.scope.sources(operand).iter().any(is_named)
        };
        let is_standard = ["assert", "debug_assert", "panic", "unreachable"]
            .iter()
            .any(|it| assertion.text.starts_with(it));
        is_unconditional
            && is_standard
            && assertion.operands.iter().all(is_fixed)
            && !words(&test.body).contains("return")
    }

    /// Whether the test can fail by design without an assertion of its own.
    fn checks_otherwise(&self, test: &Function) -> bool {
        const UNWRAPS: &[&str] = &["unwrap", "expect", "unwrap_err", "expect_err"];
        let mut checks = test.should_panic().is_some();
        for function in self.names.file.with_helpers(test) {
            let is_helper = !std::ptr::eq(function, test);
            walk(&function.body, |expr| {
                let name = callee(expr).unwrap_or_default();
                checks |= match expr {
                    Expr::Try(attempt) => !self.is_set_up(&attempt.expr),
                    Expr::MethodCall(call) if UNWRAPS.contains(&name.as_str()) => {
                        !self.is_set_up(&call.receiver)
                    }
                    Expr::Macro(_)
                        if name.contains("assert") || name == "panic" || name == "unreachable" =>
                    {
                        is_helper
                    }
                    Expr::Macro(_) => is_assertion_name(&name) || name == "bail",
                    Expr::Call(call) if let Expr::Path(function) = &*call.func => {
                        name == "Err"
                            || self.names.is_unseen_helper(&function.path)
                            || (is_assertion_name(&name) && !self.names.file.defines(&name))
                    }
                    _ => is_assertion_name(&name) || name == "compile_fail",
                };
            });
        }
        let returns_result = matches!(test.body.stmts.last(), Some(Stmt::Expr(last, None))
            if test.has_result && callee(last).is_none_or(|name| name != "Ok"));
        checks || returns_result
    }

    /// Unwrapping a temporary directory checks nothing about the product.
    fn is_set_up(&self, expr: &Expr) -> bool {
        let Expr::Call(call) = expr else {
            return false;
        };
        let Expr::Path(function) = &*call.func else {
            return false;
        };
        let path = self.names.resolve(&function.path).join("::");
        [
            "tempfile::",
            "tempdir::",
            "std::fs::write",
            "std::fs::create_dir",
            "std::fs::File::create",
        ]
        .iter()
        .any(|start| path.starts_with(start))
    }

    fn is_error_text(&self, actual: &Expr, expected: &Expr) -> bool {
        let is_prose = |value: &Value| matches!(value, Value::Text(text) if text.contains(' '));
        let values = self.scope.constant(expected).unwrap_or_default();
        let sources = self.scope.sources(actual);
        let has = |names: &[&str]| names.iter().any(|name| sources.contains(*name));
        let is_error = has(&["unwrap_err", "expect_err", "err", "error", "map_err"])
            || (has(&["e"]) && self.matches_err);
        let is_text = values.iter().any(|value| matches!(value, Value::Text(_)));
        let is_wrapped = callee(self.scope.origin(expected)).is_some_and(|name| name == "Err");
        (is_error && is_text && has(&["to_string", "format"]))
            || ((is_error || is_wrapped) && values.iter().any(is_prose))
    }

    /// Constructors and variants only spell a value out, and a round trip returns to its input.
    fn is_self_referential(&self, left: &Expr, right: &Expr) -> bool {
        let feeds = |input: &Expr, result: &Expr| match peel(input) {
            Expr::Path(name) => name.path.get_ident().is_some_and(|it| {
                it.to_string().starts_with(char::is_lowercase)
                    && self.scope.sources(result).contains(&it.to_string())
            }),
            _ => false,
        };
        let is_derived = |side: &Expr| {
            self.is_product_constant(side)
                || (self.subject(side).is_some() && !self.is_spelled_out(side))
        };
        is_derived(left) && is_derived(right) && !feeds(left, right) && !feeds(right, left)
    }

    fn is_spelled_out(&self, expr: &Expr) -> bool {
        let mut value = self.scope.origin(expr);
        if let Expr::MethodCall(call) = value
            && (call.method == "unwrap" || call.method == "expect")
        {
            value = &call.receiver;
        }
        let is_constructor = |name: String| name == "new" || name.starts_with("from");
        self.scope.constant(value).is_some()
            || (matches!(value, Expr::Call(_)) && callee(value).is_some_and(is_constructor))
    }

    fn is_product_constant(&self, expr: &Expr) -> bool {
        let origin = self.scope.origin(expr);
        matches!(origin, Expr::Path(name) if self.names.is_product(&name.path) && {
            let name = last_name(&name.path);
            name.len() > 1 && !name.contains(char::is_lowercase)
        })
    }

    /// The function of the product that a value comes from.
    fn subject(&self, expr: &Expr) -> Option<String> {
        const MAX_VARIABLES: usize = 16;
        let mut pending = vec![expr.clone()];
        for _ in 0..MAX_VARIABLES {
            let mut subject = None;
            walk_expr(&pending.pop()?, |part| match part {
                Expr::Call(call) if let Expr::Path(function) = &*call.func => {
                    let is_function = last_name(&function.path).starts_with(char::is_lowercase);
                    if subject.is_none() && is_function && self.names.is_product(&function.path) {
                        subject = Some(canonical(&function.path));
                    }
                }
                Expr::Path(_) if !std::ptr::eq(self.scope.origin(part), part) => {
                    pending.push(self.scope.origin(part).clone());
                }
                _ => {}
            });
            if subject.is_some() {
                return subject;
            }
        }
        None
    }
}
