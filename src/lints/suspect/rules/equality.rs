//! Comparison and formatting that can no longer tell values apart.

use syn::Expr;

use super::flow::{live, outcome, truth};
use crate::lints::suspect::Lead;
use crate::lints::suspect::diff::Diff;
use crate::lints::suspect::product::{Definition, Product};
use crate::lints::suspect::red::Red;
use crate::project::source::syntax::{Scope, Words, canonical, walk, words};

pub fn leads(diff: &Diff) -> Vec<Lead> {
    let lead = |now: &Definition| {
        let is_comparison = ["PartialEq", "PartialOrd", "Ord"].contains(&now.trait_name.as_str());
        let is_format = ["Debug", "Display"].contains(&now.trait_name.as_str());
        if !is_comparison && !is_format {
            return None;
        }
        let old = diff.previous(now);
        let is_new_type = old.is_none()
            && !diff.before.shapes.contains_key(&now.owner)
            && diff.after.shapes.contains_key(&now.owner);
        let has_one_value =
            diff.after.shapes.get(&now.owner).is_some_and(|it| it.fields.is_empty());
        if is_new_type || has_one_value {
            None
        } else if is_format {
            constant_format(diff, old, now)
        } else {
            trivial(old, now).or_else(|| narrowed(diff, old, now))
        }
    };
    diff.touched().filter_map(lead).collect()
}

fn was_derived(diff: &Diff, now: &Definition) -> bool {
    diff.before.shapes.get(&now.owner).is_some_and(|it| it.derives.contains(&now.trait_name))
}

fn trivial(old: Option<&Definition>, now: &Definition) -> Option<Lead> {
    if !is_trivial(now) || old.is_some_and(is_trivial) {
        return None;
    }
    let handles = [now.owner.clone()];
    let text = "no longer depends on both values, so comparing them proves nothing";
    Some(Lead::new("trivial-equality", now, text, move |red| red.reaches(&handles)))
}

fn is_trivial(method: &Definition) -> bool {
    let body = live(&method.body);
    let used = words(&body);
    let operands = method.parameters().into_iter().filter(|name| used.contains(name)).count();
    let is_fixed = |end: Expr| truth(&end).is_some() || Scope::default().constant(&end).is_some();
    operands < 2 || outcome(&body).is_some_and(is_fixed)
}

fn narrowed(diff: &Diff, old: Option<&Definition>, now: &Definition) -> Option<Lead> {
    const BLURS: &[&str] =
        &["abs", "abs_diff", "round", "discriminant", "len", "is_empty", "signum"];
    let had = match old {
        Some(old) => fields_read(old, &diff.before),
        None if was_derived(diff, now) => Some(diff.before.shapes.get(&now.owner)?.fields.clone()),
        None => return None,
    };
    let dropped = had.zip(fields_read(now, &diff.after)).and_then(|(had, has)| {
        let remains = |field: &&String| {
            diff.after.shapes.get(&now.owner).is_none_or(|it| it.fields.contains(*field))
        };
        had.difference(&has).find(remains).filter(|field| *field != "variant").cloned()
    });
    let is_new =
        |word: &str| now.words.contains(word) && !old.is_some_and(|it| it.words.contains(word));
    let alternatives = |it: &Definition| it.text.matches("| |").count();
    // A length or a variant is also a quick first step of a full comparison.
    let is_single_step = !now.text.contains("& &") && now.body.stmts.len() == 1;
    let is_blurred =
        BLURS.iter().any(|word| is_new(word) && (is_single_step || word.starts_with("abs")));
    let text = match dropped {
        Some(field) => format!("no longer compares `{field}`, so different results count as equal"),
        None if is_blurred || alternatives(now) > old.map_or(0, alternatives) => {
            "became looser, so different results count as equal".to_owned()
        }
        None => return None,
    };
    let handles = [now.owner.clone()];
    Some(Lead::new("narrowed-equality", now, &text, move |red| {
        red.reaches(&handles) && compares_a_result(red)
    }))
}

/// The fields of `self` that a method reads, or `None` if it hands `self` to unknown code.
fn fields_read(method: &Definition, product: &Product) -> Option<Words> {
    let mut fields = Words::new();
    let mut pending = vec![method];
    let mut visited = Words::from([method.name.clone()]);
    let mut is_known = true;
    while let Some(current) = pending.pop() {
        let (mut mentions, mut understood) = (0, 0);
        let is_self = |expr: &Expr| matches!(expr, Expr::Path(it) if it.path.is_ident("self"));
        walk(&current.body, |expr| match expr {
            Expr::Field(access) if is_self(&access.base) => {
                understood += 1;
                fields.insert(canonical(&access.member));
            }
            Expr::MethodCall(call) if is_self(&call.receiver) => {
                let is_callee =
                    |it: &&Definition| it.owner == method.owner && call.method == it.name;
                if let Some(callee) = product.definitions.iter().find(is_callee) {
                    understood += 1;
                    pending.extend(visited.insert(callee.name.clone()).then_some(callee));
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
fn compares_a_result(red: &Red) -> bool {
    let mut built = red
        .comparisons
        .iter()
        .filter(|sides| sides.iter().all(|side| !side.recipe.is_empty() || side.item.is_some()))
        .peekable();
    built.peek().is_some() && built.all(|[left, right]| left.recipe != right.recipe)
}

fn constant_format(diff: &Diff, old: Option<&Definition>, now: &Definition) -> Option<Lead> {
    const REDACTIONS: &[&str] = &["**", "..", "redact", "hidden", "secret", "non_exhaustive"];
    let shows_self = |it: &Definition| words(&live(&it.body)).contains("self");
    let showed_self = old.map_or_else(|| was_derived(diff, now), shows_self);
    let is_redacted = REDACTIONS.iter().any(|mark| now.text.to_lowercase().contains(mark));
    if !showed_self || shows_self(now) || is_redacted {
        return None;
    }
    let handles = [now.owner.clone()];
    let text = "now prints the same text for every value";
    Some(Lead::new("constant-format", now, text, move |red| {
        let formats = red.mentions_any(&["format", "to_string", "write"])
            || red.words.iter().any(|word| word.ends_with("_snapshot"));
        formats && red.reaches(&handles)
    }))
}
