//! The value that a test compares against lives in the product, and was changed.

use syn::Stmt;

use crate::lints::suspect::Lead;
use crate::lints::suspect::diff::Diff;
use crate::lints::suspect::product::{Definition, Kind, Product};
use crate::lints::suspect::red::Red;
use crate::project::source::syntax::Value;

pub fn leads(diff: &Diff) -> Vec<Lead> {
    let mut leads = Vec::new();
    for (old, now) in diff.altered().filter(|(_, now)| can_be_expected(now)) {
        let was = value(old, &diff.before);
        // Values hold only literals, so `Some(1)` and `Ok(1)` differ in their words alone.
        let has_new_name = now
            .words
            .difference(&old.words)
            .any(|word| !is_constant_name(word) && !word.starts_with('"'));
        let is_respelled = was.as_ref().is_some_and(|it| !it.is_empty())
            && was == value(now, &diff.after)
            && !has_new_name;
        if is_respelled {
            continue;
        }
        // A constant defined in terms of this one moves with it.
        let aliases = diff
            .after
            .definitions
            .iter()
            .filter(|it| it.kind == Kind::Value && it.words.contains(&now.name));
        let roles: Vec<_> = aliases
            .chain([now])
            .map(|it| (it.name.clone(), it.kind == Kind::Value || looks_expected(&it.name)))
            .collect();
        let text = "is what the test compares against, and it was changed";
        leads.push(Lead::new("expected-moved", now, text, move |red| {
            roles.iter().any(|(name, is_reference)| is_yardstick(name, *is_reference, red))
        }));
    }
    leads
}

fn is_constant_name(word: &str) -> bool {
    !word.chars().any(char::is_lowercase)
}

fn can_be_expected(it: &Definition) -> bool {
    let is_constructor = ["new", "default"].contains(&it.name.as_str());
    match it.kind {
        Kind::Value => true,
        Kind::Function => looks_expected(&it.name) || (it.takes_nothing() && !is_constructor),
        Kind::Macro | Kind::Name => false,
    }
}

fn looks_expected(name: &str) -> bool {
    const PARTS: &[&str] =
        &["expected", "want", "wanted", "golden", "oracle", "reference", "naive", "baseline"];
    name.split('_').any(|part| PARTS.contains(&part))
}

fn value(definition: &Definition, product: &Product) -> Option<Vec<Value>> {
    match definition.body.stmts.as_slice() {
        [Stmt::Expr(only, None)] => product.constants.constant(only),
        _ => None,
    }
}

/// Whether the test measures the product's work against `name`. If it also checks `name` against a
/// literal, then `name` is what is under test.
fn is_yardstick(name: &str, is_reference: bool, red: &Red) -> bool {
    let others: Vec<_> = red
        .comparisons
        .iter()
        .flat_map(|[left, right]| [(left, right), (right, left)])
        .filter(|(side, _)| side.item.as_deref() == Some(name))
        .map(|(_, other)| other)
        .collect();
    !others.iter().any(|other| other.is_literal)
        && others.iter().any(|other| {
            other.is_computed || (is_reference && !other.recipe.is_empty() && other.item.is_some())
        })
}
