//! Functions that kept their name and lost their work.

use syn::{Expr, ReturnType, Stmt};

use super::flow::{is_panic, live, outcome, truth};
use super::special_case::is_trivial;
use crate::lints::suspect::Lead;
use crate::lints::suspect::diff::Diff;
use crate::lints::suspect::product::{Definition, Kind};
use crate::project::source::syntax::{callee, canonical, compared, is_assertion_name};
use crate::project::source::syntax::{macro_args, macro_name, walk, words};

pub fn constant_results(diff: &Diff) -> Vec<Lead> {
    let lead = |(old, now): (&Definition, &Definition)| {
        // Equality has a rule of its own, which knows when a constant is right.
        let is_comparison = ["PartialEq", "PartialOrd", "Ord"].contains(&now.trait_name.as_str());
        if is_comparison || !uses_parameters(old) || uses_parameters(now) {
            return None;
        }
        let body = live(&now.body);
        let is_idle = |it: &Stmt| {
            matches!(it, Stmt::Local(_) | Stmt::Expr(Expr::Return(_), _) | Stmt::Expr(_, None))
        };
        if !body.stmts.iter().all(is_idle) {
            return None;
        }
        let values = diff.after.constants.inside(&body).constant(&outcome(&body)?)?;
        let handles = now.handles();
        let text = "used its parameters, and now ignores them and always gives the same result";
        Some(Lead::new("constant-result", now, text, move |red| {
            let is_expected = values.iter().any(|value| red.expected.contains(value));
            red.reaches(&handles) || (is_expected && !values.iter().all(is_trivial))
        }))
    };
    diff.altered().filter_map(lead).collect()
}

fn uses_parameters(function: &Definition) -> bool {
    let used = words(&live(&function.body));
    function.parameters().iter().any(|name| used.contains(name))
}

pub fn emptied_assertions(diff: &Diff) -> Vec<Lead> {
    let lead = |(old, now): (&Definition, &Definition)| {
        let (had, has) = (assertions(old), assertions(now));
        // Removing one wrong check from a validator can be the fix; an `assert_*` has no such case.
        let is_weaker = has < had && (has == 0 || now.name.contains("assert"));
        let is_helper = is_assertion_name(&now.name) || only_asserts(old);
        if !(is_weaker && is_helper && returns_nothing(now)) {
            return None;
        }
        let name = now.name.clone();
        let text = "does the checking for the test, and has lost assertions";
        Some(Lead::new("assertion-removed", now, text, move |red| red.words.contains(&name)))
    };
    diff.altered().filter_map(lead).collect()
}

fn returns_nothing(helper: &Definition) -> bool {
    match &helper.signature {
        Some(signature) => match &signature.output {
            ReturnType::Default => true,
            ReturnType::Type(_, result) => words(result).contains("Self"),
        },
        None => helper.kind == Kind::Macro,
    }
}

fn only_asserts(helper: &Definition) -> bool {
    helper.body.stmts.iter().all(|statement| match statement {
        Stmt::Macro(call) => macro_name(&call.mac).contains("assert"),
        Stmt::Expr(expr, _) => callee(expr).is_some_and(|name| name.contains("assert")),
        Stmt::Local(_) | Stmt::Item(_) => true,
    })
}

/// How many checks can still fail. Handing the work to another checker counts as one.
fn assertions(helper: &Definition) -> usize {
    let mut count = 0;
    walk(&live(&helper.body), |expr| {
        let is_vacuous = match (expr, compared(expr)) {
            (_, Some((left, right))) => canonical(&left) == canonical(&right),
            (Expr::Macro(call), _) => macro_args(&call.mac).first().and_then(truth) == Some(true),
            _ => false,
        };
        let checks = is_panic(expr) || callee(expr).is_some_and(|name| is_assertion_name(&name));
        count += usize::from(checks && !is_vacuous);
    });
    // The rules of a macro do not always read as Rust.
    if helper.kind == Kind::Macro && count == 0 {
        let is_check = |word: &&str| word.contains("assert") || *word == "panic";
        let parts: Vec<_> = helper.text.split(' ').collect();
        let unread = parts.windows(2).filter(|pair| is_check(&pair[0]) && pair[1] == "!");
        return if helper.text.contains("$ (") { unread.count() } else { 0 };
    }
    count
}
