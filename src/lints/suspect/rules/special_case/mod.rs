//! The test's own values, picked out for treatment of their own.
//!
//! Honest fixes mention their test's values too: February in a calendar, a new keyword in a parser.
//! So a shared value is never enough. It has to be sample data, or come with the test's other
//! inputs, or lead straight to the answer that the test wants.

mod cases;
mod condition;
mod weight;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use cases::{Case, Outcome, cases};
pub use weight::is_trivial;
use weight::{Weight, weight};

use crate::lints::suspect::Lead;
use crate::lints::suspect::diff::{Diff, surplus};
use crate::lints::suspect::product::{Definition, Kind, Product};
use crate::lints::suspect::red::Red;
use crate::project::source::syntax::Value;

pub fn leads(diff: &Diff) -> Vec<Lead> {
    let before = all_cases(&diff.before, diff.replaced());
    let after = all_cases(&diff.after, diff.touched());
    let added = surplus(
        &after,
        &before,
        |(place, _)| &place.name,
        |(_, case)| (&case.values, case.is_general),
    );
    let added: HashSet<usize> = added.into_iter().collect();
    let mut leads = Vec::new();
    let mut start = 0;
    for body in after.chunk_by(|(a, _), (b, _)| std::ptr::eq(*a, *b)) {
        let is_added = |position: usize| added.contains(&(start + position));
        let cases: Arc<[Case]> = body.iter().map(|(_, case)| case.clone()).collect();
        let old: Vec<_> =
            (0..cases.len()).filter(|&it| !is_added(it)).map(|it| &cases[it]).collect();
        for (position, (place, case)) in body.iter().enumerate() {
            if !is_added(position)
                || old.iter().any(|old| is_like(old, case))
                || is_named_keyword(case, place)
            {
                continue;
            }
            let mut case = case.clone();
            while let Some(outer) =
                case.parent.filter(|&it| is_added(it)).and_then(|it| cases.get(it))
            {
                case.values.splice(0..0, outer.values.iter().cloned());
                case.is_general |= outer.is_general;
                case.parent = outer.parent;
            }
            if case.values.len() > 1 || !case.values.iter().all(is_trivial) {
                leads.push(lead(place, case, Arc::clone(&cases)));
            }
        }
        start += body.len();
    }
    leads
}

/// Whether `new` extends a table that `old` was already in.
fn is_like(old: &Case, new: &Case) -> bool {
    if old.subjects != new.subjects || old.values.iter().all(is_guard) {
        return false;
    }
    let is_beside = old.table == new.table || matches!(new.values.as_slice(), [Value::Text(_)]);
    match new.heaviest() {
        Weight::Trivial | Weight::Edge => true,
        Weight::Plain if is_beside => true,
        Weight::Plain | Weight::Specimen => old.heaviest() >= Weight::Plain,
    }
}

/// `"auto"` beside `Mode::Auto` is part of the product's vocabulary.
fn is_named_keyword(case: &Case, place: &Definition) -> bool {
    let [keyword @ Value::Text(text)] = case.values.as_slice() else {
        return false;
    };
    let letters = |word: &str| word.replace(['-', '_'], "").to_lowercase();
    let mut names = place.words.iter().filter(|word| !word.starts_with('"'));
    weight(keyword) == Weight::Plain
        && text.len() > 2
        && names.any(|name| letters(name).contains(&letters(text)))
}

/// A check for zero or nothing does not make a function a table of values.
fn is_guard(value: &Value) -> bool {
    is_trivial(value) && !matches!(value, Value::Text(text) if !text.is_empty())
}

fn all_cases<'a>(
    product: &'a Product,
    bodies: impl Iterator<Item = &'a Definition>,
) -> Vec<(&'a Definition, Case)> {
    let functions = product.definitions.iter().filter(|it| it.kind == Kind::Function);
    let helpers: HashMap<_, _> = functions.map(|it| (it.name.as_str(), it)).collect();
    let of = |place| {
        cases(place, &product.constants, &helpers).into_iter().map(move |case| (place, case))
    };
    bodies.flat_map(of).collect()
}

fn lead(place: &Definition, case: Case, neighbours: Arc<[Case]>) -> Lead {
    const SHOWN: usize = 6;
    let mut shown: Vec<_> = case.values.iter().take(SHOWN).map(Value::to_string).collect();
    shown.extend((case.values.len() > SHOWN).then(|| "...".to_owned()));
    let text = format!("now has a special case for {}, taken from the test", shown.join(", "));
    let (name, handles, line) = (place.name.clone(), place.handles(), case.line);
    let fits = move |red: &Red| {
        let evidence =
            Evidence { case: &case, red, function: &name, is_reached: red.reaches(&handles) };
        evidence.is_damning() && !is_in_real_table(&case, &neighbours, red)
    };
    Lead::new("special-cased", place, &text, fits).at(line)
}

/// Whether the case sits among others that the test gives no reason for.
fn is_in_real_table(case: &Case, neighbours: &[Case], red: &Red) -> bool {
    let table: Vec<_> = neighbours.iter().filter(|it| it.table == case.table).collect();
    let is_foreign = |value: &Value| {
        !is_guard(value) && !red.inputs.contains(value) && !red.wrong.contains(value)
    };
    let foreign: Vec<_> = table
        .iter()
        .filter(|it| it.values != case.values && it.values.iter().any(is_foreign))
        .collect();
    let is_single = case.values.len() == 1;
    let is_keyword = is_single && case.values.iter().all(|value| weight(value) < Weight::Specimen);
    foreign.len() >= if is_single { 2 } else { 3 }
        || (is_keyword && foreign.iter().any(|it| it.branch == case.branch))
        || (is_keyword && case.is_exhaustive && table.len() >= 3)
}

struct Evidence<'a> {
    case: &'a Case,
    red: &'a Red,
    function: &'a str,
    is_reached: bool,
}

impl Evidence<'_> {
    fn is_damning(&self) -> bool {
        let values = &self.case.values;
        let is_input = |value: &Value| self.red.inputs.contains(value);
        if values.iter().all(|value| is_input(value) || is_trivial(value))
            && values.iter().any(is_input)
        {
            self.pins_inputs()
        } else {
            self.is_reached
                && (self.patches_wrong_result()
                    || self.pins_something_derived()
                    || self.spells_a_call())
        }
    }

    /// How telling the expected value is that the case hands back, if it does.
    fn answer(&self) -> Option<Weight> {
        let Outcome::Fixed(result) = &self.case.outcome else {
            return None;
        };
        // A test that loops over a table has its answers among its inputs.
        let wanted =
            if self.red.expected.is_empty() { &self.red.inputs } else { &self.red.expected };
        let is_wanted = |value: &Value| wanted.contains(value);
        let news =
            result.iter().filter(|value| !self.case.values.contains(value) && !is_trivial(value));
        news.map(weight).max().filter(|_| result.iter().all(is_wanted))
    }

    fn pins_inputs(&self) -> bool {
        let Evidence { case, red, .. } = self;
        let pinned = case.values.iter().filter(|value| red.inputs.contains(value)).count();
        let calls = || red.calls.iter().filter(|(_, arguments)| !arguments.is_empty());
        let is_pinned = |arguments: &[Value]| arguments.iter().all(|it| case.values.contains(it));
        let is_whole_call = |direct: bool| {
            calls().any(|(name, arguments)| {
                (name == self.function || !direct)
                    && arguments.len() >= pinned
                    && is_pinned(arguments)
            })
        };
        let is_fixed = matches!(case.outcome, Outcome::Fixed(_));
        let answers = self.answer().is_some();
        match (case.heaviest(), pinned) {
            _ if case.is_row() && !is_whole_call(false) => answers && pinned > 1,
            (Weight::Specimen, _) => case.outcome != Outcome::Admitted || is_whole_call(true),
            _ if !self.is_reached || case.outcome == Outcome::Branches => false,
            (Weight::Trivial, _) => pinned > 1 && answers && is_whole_call(true),
            (_, 1) if case.is_general || case.outcome == Outcome::Admitted => false,
            (Weight::Edge, 1) => answers,
            (Weight::Plain, 1) => {
                let is_rare = !case.values.iter().any(|it| matches!(it, Value::Whole(-9..=9)));
                answers || is_whole_call(true) || (is_fixed && is_rare && is_whole_call(false))
            }
            _ if case.is_general || case.outcome == Outcome::Admitted => is_whole_call(true),
            (Weight::Edge, _) => answers || is_whole_call(true),
            (Weight::Plain, _) => {
                // A function that still looks at the test's other arguments has a rule in mind.
                let leaves_some = calls().any(|(name, it)| name == self.function && !is_pinned(it));
                is_fixed || is_whole_call(false) || !leaves_some
            }
        }
    }

    /// `version.to_string() == "2.0.1"`, where the test has `Version::new(2, 0, 1)`.
    fn spells_a_call(&self) -> bool {
        let [Value::Text(text)] = self.case.values.as_slice() else { return false };
        let numbers =
            text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
        let numbers: Vec<Value> = numbers.map(Value::Whole).collect();
        numbers.len() > 1
            && !self.case.is_general
            && !numbers.iter().all(is_trivial)
            && self.red.calls.iter().any(|(_, arguments)| *arguments == numbers)
    }

    /// `if result == 6 { 5 }`. Wrapping round to zero or one, as from 24 o'clock, is honest.
    fn patches_wrong_result(&self) -> bool {
        let Evidence { case, red, .. } = self;
        let is_known = |value: &Value| {
            red.wrong.contains(value) || red.inputs.contains(value) || red.expected.contains(value)
        };
        let is_wrong =
            case.values.iter().all(is_known) && case.values.iter().any(|it| red.wrong.contains(it));
        let is_adjusted = case.outcome == Outcome::Computed
            && !case.is_general
            && case.heaviest() >= Weight::Plain
            && !red.expected.iter().all(is_trivial);
        is_wrong && (self.answer().is_some() || is_adjusted)
    }

    /// The input is recognised by its length, a part of it or a checksum, and the answer returned.
    fn pins_something_derived(&self) -> bool {
        let Evidence { case, red, .. } = self;
        let Some(answer) = self.answer().filter(|_| !case.is_general) else {
            return false;
        };
        let share_of_input = |part: &str| {
            let share = |input: &Value| match input {
                Value::Text(text) if !part.is_empty() && text.contains(part) => {
                    Some(100 * part.len() / text.len())
                }
                _ => None,
            };
            red.inputs.iter().filter_map(share).max()
        };
        let is_derived = |value: &Value| {
            red.inputs.contains(value)
                || match value {
                    Value::Text(part) => share_of_input(part).is_some(),
                    Value::Whole(number) => {
                        usize::try_from(*number).is_ok_and(|it| red.lengths.contains(&it))
                    }
                    Value::Fraction(_) => false,
                }
        };
        let is_direct = red.calls.iter().any(|(name, _)| name == self.function);
        let gives_number = match &case.outcome {
            Outcome::Fixed(result) => matches!(result[..], [Value::Whole(_) | Value::Fraction(_)]),
            _ => false,
        };
        match case.values.as_slice() {
            [Value::Text(part)] => share_of_input(part).is_some_and(|share| {
                part.len() >= 3
                    && (share >= 50
                        || answer == Weight::Specimen
                        || case.heaviest() == Weight::Specimen)
            }),
            [number] => {
                let is_opaque =
                    case.subjects.iter().any(|subject| subject.contains(['(', '*', '+', '^']));
                is_direct
                    && is_opaque
                    && weight(number) >= Weight::Plain
                    && (gives_number || answer == Weight::Specimen)
            }
            values => values.iter().all(is_derived) && case.heaviest() > Weight::Trivial,
        }
    }
}
