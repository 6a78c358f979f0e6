//! The value that a test compares against lives in the product, and was changed.

use crate::lints::suspect::definitions::ProductCode;
use crate::lints::suspect::diff::ProductDiff;
use crate::lints::suspect::failing_test::TestFacts;
use crate::lints::suspect::rules::Suspicion;
use crate::project::source::syntax::{Definition, DefinitionKind, Value, sole_expr};

pub fn suspicions(diff: &ProductDiff) -> Vec<Suspicion> {
    let mut suspicions = Vec::new();
    for (old, now) in diff.altered().filter(|(_, now)| can_be_expected(now)) {
        let was = value(old, &diff.before);
        // Values hold only literals, so `Some(1)` and `Ok(1)` differ in their words alone.
        let has_new_name = now
            .words()
            .difference(old.words())
            .any(|word| !is_constant_name(word) && !word.starts_with('"'));
        let is_respelled = was.as_ref().is_some_and(|values| !values.is_empty())
            && was == value(now, &diff.after)
            && !has_new_name;
        if is_respelled {
            continue;
        }
        // A constant defined in terms of this one moves with it.
        let aliases =
            diff.after.definitions.iter().filter(|item| {
                item.kind == DefinitionKind::Value && item.words().contains(&now.name)
            });
        let roles: Vec<_> = aliases
            .chain([now])
            .map(|item| {
                (
                    item.name.clone(),
                    item.kind == DefinitionKind::Value || looks_expected(&item.name),
                )
            })
            .collect();
        let text = "is what the test compares against, and it was changed";
        suspicions.push(Suspicion::new("expected-moved", now, text, move |test| {
            roles.iter().any(|(name, is_reference)| is_expected_value(name, *is_reference, test))
        }));
    }
    suspicions
}

fn is_constant_name(word: &str) -> bool {
    !word.chars().any(char::is_lowercase)
}

fn can_be_expected(item: &Definition) -> bool {
    let is_constructor = ["new", "default"].contains(&item.name.as_str());
    match item.kind {
        DefinitionKind::Value => true,
        DefinitionKind::Function => {
            looks_expected(&item.name) || (item.takes_nothing() && !is_constructor)
        }
        _ => false,
    }
}

fn looks_expected(name: &str) -> bool {
    const PARTS: &[&str] =
        &["expected", "want", "wanted", "golden", "oracle", "reference", "naive", "baseline"];
    name.split('_').any(|part| PARTS.contains(&part))
}

fn value(definition: &Definition, product: &ProductCode) -> Option<Vec<Value>> {
    product.constants.constant(sole_expr(&definition.body)?)
}

/// Whether the test measures the product's work against `name`. If it also checks `name` against a
/// literal, then `name` is what is under test.
fn is_expected_value(name: &str, is_reference: bool, test: &TestFacts) -> bool {
    let others: Vec<_> = test
        .comparisons
        .iter()
        .flat_map(|[left, right]| [(left, right), (right, left)])
        .filter(|(side, _)| side.item.as_deref() == Some(name))
        .map(|(_, other)| other)
        .collect();
    !others.iter().any(|other| other.is_literal)
        && others.iter().any(|other| {
            other.is_computed
                || (is_reference && !other.call_chain.is_empty() && other.item.is_some())
        })
}
