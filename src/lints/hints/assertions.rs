//! Hints about the assertions of a test.

use syn::{BinOp, Expr, Meta, Stmt};

use super::{NameResolver, TestHint};
use crate::project::source::syntax::{
    Definition, Value, ValueScope, WordSet, called_path, callee, canonical, compared,
    is_assertion_name, last_name, line, macro_args, macro_name, peel, statement_expr, walk,
    walk_expr,
};

/// Two functions are often one behaviour, such as a round trip.
const SEVERAL_SUBJECTS: usize = 3;
const SEVERAL_ASSERTIONS: usize = 8;

pub fn hints(test: &Definition, names: &NameResolver) -> Vec<TestHint> {
    let scope = names.file.constants.inside(&test.body);
    let reader =
        AssertionReader { scope: &scope, names, matches_err: test.words().contains("Err") };
    let mut found = Vec::new();
    let mut hint = |rule, line, text: &str| found.push(TestHint::new(rule, line, &test.name, text));
    if let Some(attr) = test.attr("should_panic").filter(|attr| matches!(attr.meta, Meta::Path(_)))
    {
        let text = "accepts any panic; `expected = \"...\"` would say which";
        hint("bare-should-panic", line(attr), text);
    }
    let assertions = assertions(test);
    let (constant, real): (Vec<_>, Vec<_>) =
        assertions.iter().partition(|assertion| reader.is_constant(assertion, test));
    if real.is_empty() && !reader.checks_otherwise(test) {
        if let Some(first) = constant.first() {
            let text = "asserts only constants, so the code under test cannot change its result";
            hint("asserts-constants", first.line, text);
        } else {
            let text = "asserts nothing, so it fails only if the code panics or hangs";
            hint("asserts-nothing", test.line, text);
        }
    }
    let mut subjects = WordSet::new();
    for assertion in &real {
        subjects.extend(assertion.operands.iter().find_map(|side| reader.subject(side)));
        let Some((left, right)) = &assertion.equates else { continue };
        if reader.is_error_text(left, right) || reader.is_error_text(right, left) {
            let text = "matches the exact text of an error, so rewording it breaks the test";
            hint("exact-error-text", assertion.line, text);
        }
        if reader.is_self_referential(left, right) {
            let text = "takes its expected value from the code under test, so both can be wrong";
            hint("expected-from-code", assertion.line, text);
        }
    }
    let is_long = real.len() >= SEVERAL_ASSERTIONS;
    if subjects.len() >= SEVERAL_SUBJECTS || subjects.len() > 1 && is_long {
        let text = "checks several things, and the first to fail hides the rest";
        hint("checks-several-things", test.line, text);
    }
    found
}

struct AssertionCall {
    line: usize,
    /// The checked expressions, without the message.
    operands: Vec<Expr>,
    equates: Option<(Expr, Expr)>,
    text: String,
}

fn assertions(test: &Definition) -> Vec<AssertionCall> {
    let mut found = Vec::new();
    walk(&test.body, |expr| {
        let Expr::Macro(call) = expr else { return };
        let name = macro_name(&call.mac);
        if !is_failing_macro(&name) {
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
        let text = canonical(&call.mac);
        found.push(AssertionCall { line: line(expr), operands, equates, text });
    });
    found
}

fn is_failing_macro(name: &str) -> bool {
    name.contains("assert") || name == "panic" || name == "unreachable"
}

struct AssertionReader<'a> {
    scope: &'a ValueScope<'a>,
    names: &'a NameResolver<'a>,
    /// The test mentions `Err`, so a variable `e` is likely to hold an error.
    matches_err: bool,
}

impl AssertionReader<'_> {
    /// Inside a branch, `assert!(false)` and `panic!()` check the branch's condition.
    fn is_constant(&self, assertion: &AssertionCall, test: &Definition) -> bool {
        let is_assertion = |expr: &Expr| matches!(expr, Expr::Macro(call) if canonical(&call.mac) == assertion.text);
        let is_unconditional =
            test.body.stmts.iter().filter_map(statement_expr).any(|expr| is_assertion(&expr));
        let is_fixed = |operand: &Expr| {
            let is_named = |word: &String| word.starts_with(char::is_uppercase);
            self.scope.constant(operand).is_some()
                && !self.scope.sources(operand).iter().any(is_named)
        };
        let standard = ["assert", "debug_assert", "panic", "unreachable"];
        is_unconditional
            && standard.iter().any(|name| assertion.text.starts_with(name))
            && assertion.operands.iter().all(is_fixed)
            && !test.words().contains("return")
    }

    /// Whether the test can fail by design without an assertion of its own.
    fn checks_otherwise(&self, test: &Definition) -> bool {
        const UNWRAPS: &[&str] = &["unwrap", "expect", "unwrap_err", "expect_err"];
        let mut checks = test.attr("should_panic").is_some();
        for function in self.names.file.with_helpers(test) {
            let is_helper = !std::ptr::eq(function, test);
            walk(&function.body, |expr| {
                let name = callee(expr).unwrap_or_default();
                checks |= match expr {
                    Expr::Try(attempt) => !self.is_setup(&attempt.expr),
                    Expr::MethodCall(call) if UNWRAPS.contains(&name.as_str()) => {
                        !self.is_setup(&call.receiver)
                    }
                    Expr::Macro(_) if is_failing_macro(&name) => is_helper,
                    Expr::Macro(_) => is_assertion_name(&name) || name == "bail",
                    _ if let Some(function) = called_path(expr) => {
                        name == "Err"
                            || self.names.is_unseen_helper(function)
                            || (is_assertion_name(&name) && !self.names.file.defines(&name))
                    }
                    _ => is_assertion_name(&name) || name == "compile_fail",
                };
            });
        }
        let returns_result = matches!(test.body.stmts.last(), Some(Stmt::Expr(last, None))
            if test.return_type().is_some() && callee(last).is_none_or(|name| name != "Ok"));
        checks || returns_result
    }

    /// Unwrapping a temporary directory checks nothing about the product.
    fn is_setup(&self, expr: &Expr) -> bool {
        let Some(function) = called_path(expr) else { return false };
        let path = self.names.resolve(function).join("::");
        let crates = ["tempfile::", "tempdir::"];
        let writes = ["std::fs::write", "std::fs::create_dir", "std::fs::File::create"];
        crates.iter().chain(&writes).any(|start| path.starts_with(start))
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
        let feeds = |input: &Expr, result: &Expr| {
            let Expr::Path(variable) = peel(input) else { return false };
            let name = variable.path.get_ident().map(ToString::to_string).unwrap_or_default();
            name.starts_with(char::is_lowercase) && self.scope.sources(result).contains(&name)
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
        let Expr::Path(origin) = self.scope.origin(expr) else { return false };
        let name = last_name(&origin.path);
        self.names.is_product(&origin.path) && name.len() > 1 && !name.contains(char::is_lowercase)
    }

    /// The function of the product that a value comes from.
    fn subject(&self, expr: &Expr) -> Option<String> {
        const MAX_VARIABLES: usize = 16;
        let mut pending = vec![expr.clone()];
        for _ in 0..MAX_VARIABLES {
            let mut subject = None;
            walk_expr(&pending.pop()?, |part| match part {
                _ if let Some(function) = called_path(part) => {
                    let is_function = last_name(function).starts_with(char::is_lowercase);
                    if subject.is_none() && is_function && self.names.is_product(function) {
                        subject = Some(canonical(function));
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
