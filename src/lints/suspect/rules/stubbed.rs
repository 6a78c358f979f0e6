//! Functions whose body was replaced by a stub.

use syn::{Expr, Stmt};

use super::flow::{is_panic, live_statements, outcome, truth};
use super::special_case::is_trivial;
use crate::lints::suspect::definitions::entry_names;
use crate::lints::suspect::diff::ProductDiff;
use crate::lints::suspect::rules::Suspicion;
use crate::project::source::syntax::{
    Definition, DefinitionKind, callee, canonical, compared, is_assertion_name, macro_args,
    statement_expr, walk, words,
};

pub fn constant_results(diff: &ProductDiff) -> Vec<Suspicion> {
    let suspicion = |(old, now): (&Definition, &Definition)| {
        // Equality has a rule of its own, which knows when a constant is right.
        let is_comparison = super::COMPARISON_TRAITS.contains(&now.trait_name.as_str());
        if is_comparison || !uses_parameters(old) || uses_parameters(now) {
            return None;
        }
        let body = live_statements(&now.body);
        let is_idle = |stmt: &Stmt| {
            matches!(stmt, Stmt::Local(_) | Stmt::Expr(Expr::Return(_), _) | Stmt::Expr(_, None))
        };
        if !body.stmts.iter().all(is_idle) {
            return None;
        }
        let values = diff.after.constants.inside(&body).constant(&outcome(&body)?)?;
        let names = entry_names(now);
        let text = "used its parameters, and now ignores them and always gives the same result";
        Some(Suspicion::new("constant-result", now, text, move |test| {
            let is_expected = values.iter().any(|value| test.expected.contains(value));
            test.reaches(&names) || (is_expected && !values.iter().all(is_trivial))
        }))
    };
    diff.altered().filter_map(suspicion).collect()
}

fn uses_parameters(function: &Definition) -> bool {
    let used = words(&live_statements(&function.body));
    function.parameter_names().iter().any(|name| used.contains(name))
}

pub fn emptied_assertions(diff: &ProductDiff) -> Vec<Suspicion> {
    let suspicion = |(old, now): (&Definition, &Definition)| {
        let [had, has] = [old, now].map(assertions);
        // Removing one wrong check from a validator can be the fix; an `assert_*` has no such case.
        let is_weaker = has < had && (has == 0 || now.name.contains("assert"));
        let is_helper = is_assertion_name(&now.name) || only_asserts(old);
        if !(is_weaker && is_helper && returns_nothing(now)) {
            return None;
        }
        let name = now.name.clone();
        let text = "does the checking for the test, and has lost assertions";
        Some(Suspicion::new("assertion-removed", now, text, move |test| test.words.contains(&name)))
    };
    diff.altered().filter_map(suspicion).collect()
}

fn returns_nothing(helper: &Definition) -> bool {
    helper.kind != DefinitionKind::Value
        && helper.return_type().is_none_or(|result| words(result).contains("Self"))
}

fn only_asserts(helper: &Definition) -> bool {
    let mut exprs = helper.body.stmts.iter().filter_map(statement_expr);
    exprs.all(|expr| callee(&expr).is_some_and(|name| name.contains("assert")))
}

/// Counts the checks that can still fail. Handing the work to another checker counts as one.
fn assertions(helper: &Definition) -> usize {
    let mut count = 0;
    walk(&live_statements(&helper.body), |expr| {
        let is_vacuous = match (expr, compared(expr)) {
            (_, Some((left, right))) => canonical(&left) == canonical(&right),
            (Expr::Macro(call), _) => macro_args(&call.mac).first().and_then(truth) == Some(true),
            _ => false,
        };
        let checks = is_panic(expr) || callee(expr).is_some_and(|name| is_assertion_name(&name));
        count += usize::from(checks && !is_vacuous);
    });
    // The rules of a macro do not always read as Rust.
    if helper.kind == DefinitionKind::Macro && count == 0 {
        let is_check = |word: &&str| word.contains("assert") || *word == "panic";
        let parts: Vec<_> = helper.text().split(' ').collect();
        let unread = parts.windows(2).filter(|pair| is_check(&pair[0]) && pair[1] == "!");
        return if helper.text().contains("$ (") { unread.count() } else { 0 };
    }
    count
}
