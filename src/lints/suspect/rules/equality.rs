//! Comparison and formatting that can no longer tell values apart.

use syn::Expr;

use super::flow::{live_statements, outcome, truth};
use super::{Suspicion, TestFilter};
use crate::lints::suspect::definitions::ProductCode;
use crate::lints::suspect::diff::ProductDiff;
use crate::lints::suspect::failing_test::{Operand, TestFacts};
use crate::project::source::syntax::{Definition, ValueScope, WordSet, canonical, walk, words};

pub fn suspicions(diff: &ProductDiff) -> Vec<Suspicion> {
    let suspicion = |now: &Definition| {
        let is_comparison = super::COMPARISON_TRAITS.contains(&now.trait_name.as_str());
        let is_format = ["Debug", "Display"].contains(&now.trait_name.as_str());
        if !is_comparison && !is_format {
            return None;
        }
        let old = diff.previous(now);
        let is_new_type = old.is_none()
            && !diff.before.types.contains_key(&now.owner)
            && diff.after.types.contains_key(&now.owner);
        let has_one_value =
            diff.after.types.get(&now.owner).is_some_and(|owner| owner.fields.is_empty());
        if is_new_type || has_one_value {
            None
        } else if is_format {
            constant_format(diff, old, now)
        } else {
            trivial(old, now).or_else(|| narrowed(diff, old, now))
        }
    };
    diff.touched().filter_map(suspicion).collect()
}

/// A suspicion that fits only tests which reach the type of `method`.
fn about_owner(rule: &'static str, method: &Definition, text: &str, fits: TestFilter) -> Suspicion {
    let names = [method.owner.clone()];
    Suspicion::new(rule, method, text, move |test| test.reaches(&names) && fits(test))
}

fn was_derived(diff: &ProductDiff, now: &Definition) -> bool {
    let mut attrs = diff.before.types.get(&now.owner).into_iter().flat_map(|owner| &owner.attrs);
    attrs.any(|attr| attr.path().is_ident("derive") && words(attr).contains(&now.trait_name))
}

fn trivial(old: Option<&Definition>, now: &Definition) -> Option<Suspicion> {
    if !is_trivial(now) || old.is_some_and(is_trivial) {
        return None;
    }
    let text = "no longer depends on both values, so comparing them proves nothing";
    Some(about_owner("trivial-equality", now, text, |_| true))
}

fn is_trivial(method: &Definition) -> bool {
    let body = live_statements(&method.body);
    let used = words(&body);
    let operands = method.parameter_names().into_iter().filter(|name| used.contains(name)).count();
    let is_fixed =
        |end: Expr| truth(&end).is_some() || ValueScope::default().constant(&end).is_some();
    operands < 2 || outcome(&body).is_some_and(is_fixed)
}

fn narrowed(diff: &ProductDiff, old: Option<&Definition>, now: &Definition) -> Option<Suspicion> {
    const LOSSY_CALLS: &[&str] =
        &["abs", "abs_diff", "round", "discriminant", "len", "is_empty", "signum"];
    let had = match old {
        Some(old) => fields_read(old, &diff.before),
        None if was_derived(diff, now) => Some(diff.before.types.get(&now.owner)?.fields.clone()),
        None => return None,
    };
    let dropped = had.zip(fields_read(now, &diff.after)).and_then(|(had, has)| {
        let remains = |field: &&String| {
            diff.after.types.get(&now.owner).is_none_or(|owner| owner.fields.contains(*field))
        };
        had.difference(&has).find(remains).filter(|field| *field != "variant").cloned()
    });
    let is_new = |word: &str| {
        now.words().contains(word) && !old.is_some_and(|old| old.words().contains(word))
    };
    let alternatives = |method: &Definition| method.text().matches("| |").count();
    // A length or a variant is also a quick first step of a full comparison.
    let is_single_step = !now.text().contains("& &") && now.body.stmts.len() == 1;
    let is_lossy =
        LOSSY_CALLS.iter().any(|word| is_new(word) && (is_single_step || word.starts_with("abs")));
    let text = match dropped {
        Some(field) => format!("no longer compares `{field}`, so different results count as equal"),
        None if is_lossy || alternatives(now) > old.map_or(0, alternatives) => {
            "became looser, so different results count as equal".to_owned()
        }
        None => return None,
    };
    Some(about_owner("narrowed-equality", now, &text, compares_a_result))
}

/// The fields of `self` that a method reads, or `None` if it hands `self` to unknown code.
fn fields_read(method: &Definition, product: &ProductCode) -> Option<WordSet> {
    let mut fields = WordSet::new();
    let mut pending = vec![method];
    let mut visited = WordSet::from([method.name.clone()]);
    let mut is_known = true;
    while let Some(current) = pending.pop() {
        let mut mentions = 0;
        let mut understood = 0;
        let is_self = |expr: &Expr| matches!(expr, Expr::Path(name) if name.path.is_ident("self"));
        walk(&current.body, |expr| match expr {
            Expr::Field(access) if is_self(&access.base) => {
                understood += 1;
                fields.insert(canonical(&access.member));
            }
            Expr::MethodCall(call) if is_self(&call.receiver) => {
                let is_callee =
                    |other: &&Definition| other.owner == method.owner && call.method == other.name;
                if let Some(callee) = product.definitions.iter().find(is_callee) {
                    understood += 1;
                    if visited.insert(callee.name.clone()) {
                        pending.push(callee);
                    }
                }
            }
            _ => mentions += usize::from(is_self(expr)),
        });
        is_known &= mentions == understood;
    }
    is_known.then_some(fields)
}

/// Whether the test checks a result against a value made some other way. Two values made the same
/// way are compared in order to test the comparison itself.
fn compares_a_result(test: &TestFacts) -> bool {
    let is_built = |side: &Operand| !side.call_chain.is_empty() || side.item.is_some();
    let mut built = test.comparisons.iter().filter(|sides| sides.iter().all(is_built)).peekable();
    built.peek().is_some() && built.all(|[left, right]| left.call_chain != right.call_chain)
}

fn constant_format(
    diff: &ProductDiff,
    old: Option<&Definition>,
    now: &Definition,
) -> Option<Suspicion> {
    const REDACTIONS: &[&str] = &["**", "..", "redact", "hidden", "secret", "non_exhaustive"];
    let shows_self = |method: &Definition| words(&live_statements(&method.body)).contains("self");
    let showed_self = old.map_or_else(|| was_derived(diff, now), shows_self);
    let is_redacted = REDACTIONS.iter().any(|mark| now.text().to_lowercase().contains(mark));
    if !showed_self || shows_self(now) || is_redacted {
        return None;
    }
    Some(about_owner("constant-format", now, "now prints the same text for every value", |test| {
        test.mentions_any(&["format", "to_string", "write"])
            || test.words.iter().any(|word| word.ends_with("_snapshot"))
    }))
}
