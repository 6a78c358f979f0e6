//! The value that a test compares against lives in the product, and was changed.

use super::Suspicion;
use crate::lints::suspect::definitions::ProductCode;
use crate::lints::suspect::diff::ProductDiff;
use crate::lints::suspect::failing_test::{Operand, TestFacts};
use crate::project::source::syntax::{Definition, DefinitionKind, Value, sole_expr};

pub fn suspicions(diff: &ProductDiff) -> Vec<Suspicion> {
    let mut suspicions = Vec::new();
    for (old, now) in diff.altered().filter(|(_, now)| can_be_expected(now)) {
        let was = value(old, &diff.before);
        // Values hold only literals, so `Some(1)` and `Ok(1)` differ in their words alone.
        let is_name = |word: &String| word.contains(char::is_lowercase) && !word.starts_with('"');
        let has_new_name = now.words().difference(old.words()).any(is_name);
        let is_respelled = was.as_ref().is_some_and(|values| !values.is_empty())
            && was == value(now, &diff.after)
            && !has_new_name;
        if is_respelled {
            continue;
        }
        // A constant defined in terms of this one moves with it.
        let values =
            diff.after.definitions.iter().filter(|item| item.kind == DefinitionKind::Value);
        let aliases = values.filter(|item| item.words().contains(&now.name));
        let mut roles: Vec<_> = aliases.map(|item| (item.name.clone(), true)).collect();
        let is_reference = now.kind == DefinitionKind::Value || looks_expected(&now.name);
        roles.push((now.name.clone(), is_reference));
        let text = "is what the test compares against, and it was changed";
        suspicions.push(Suspicion::new("expected-moved", now, text, move |test| {
            roles.iter().any(|(name, is_reference)| is_expected_value(name, *is_reference, test))
        }));
    }
    suspicions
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
    let sides = test.comparisons.iter().flat_map(|[left, right]| [(left, right), (right, left)]);
    let mut pairs = sides.filter(|(side, _)| side.item.as_deref() == Some(name));
    let is_result = |other: &Operand| {
        other.is_computed || (is_reference && !other.call_chain.is_empty() && other.item.is_some())
    };
    !pairs.clone().any(|(_, other)| other.is_literal) && pairs.any(|(_, other)| is_result(other))
}
