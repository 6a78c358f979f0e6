//! Special cases in the product for the test's own values.
//!
//! Honest fixes mention their test's values too: February in a calendar, a new keyword in a parser.
//! So a shared value is never enough. It has to be sample data, or come with the test's other
//! inputs, or lead straight to the answer that the test wants.

mod cases;
mod condition;
mod weight;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use cases::BranchOutcome::{Admitted, Branches, Computed, Fixed};
use cases::{SpecialCase, cases};
use condition::{RANGE, is_variable};
pub use weight::is_trivial;
use weight::{Weight, weight};

use crate::lints::suspect::definitions::{ProductCode, entry_names};
use crate::lints::suspect::diff::{ProductDiff, unmatched};
use crate::lints::suspect::failing_test::TestFacts;
use crate::lints::suspect::rules::Suspicion;
use crate::project::source::syntax::{Definition, DefinitionKind, Value};

pub fn suspicions(diff: &ProductDiff) -> Vec<Suspicion> {
    let before = all_cases(&diff.before, diff.replaced());
    let after = all_cases(&diff.after, diff.touched());
    let added = unmatched(
        &after,
        &before,
        |(definition, _)| &definition.name,
        |(_, case)| (&case.values, case.is_general),
    );
    let added: HashSet<usize> = added.into_iter().collect();
    let mut suspicions = Vec::new();
    let mut start = 0;
    for body in after.chunk_by(|(a, _), (b, _)| std::ptr::eq(*a, *b)) {
        let is_added = |position: usize| added.contains(&(start + position));
        let cases: Arc<[SpecialCase]> = body.iter().map(|(_, case)| case.clone()).collect();
        let old: Vec<_> =
            (0..cases.len()).filter(|&at| !is_added(at)).map(|at| &cases[at]).collect();
        for (position, (definition, case)) in body.iter().enumerate() {
            if !is_added(position)
                || old.iter().any(|old| is_like(old, case))
                || is_named_keyword(case, definition)
            {
                continue;
            }
            let mut case = case.clone();
            while let Some(outer) =
                case.parent.filter(|&at| is_added(at)).and_then(|at| cases.get(at))
            {
                case.values.splice(0..0, outer.values.iter().cloned());
                case.is_general |= outer.is_general;
                case.parent = outer.parent;
            }
            if case.values.len() > 1 || !case.values.iter().all(is_trivial) {
                suspicions.push(suspicion(definition, case, Arc::clone(&cases)));
            }
        }
        start += body.len();
    }
    suspicions
}

/// Whether `new` extends a table that `old` was already in.
fn is_like(old: &SpecialCase, new: &SpecialCase) -> bool {
    let is_canned = old.outcome == Admitted && matches!(&new.outcome, Fixed(it) if !it.is_empty());
    if old.subjects != new.subjects || old.values.iter().all(is_guard) || is_canned {
        return false;
    }
    let is_beside = old.table == new.table || matches!(new.values.as_slice(), [Value::Text(_)]);
    match new.max_weight() {
        Weight::Trivial | Weight::Edge => true,
        Weight::Plain if is_beside => true,
        Weight::Plain | Weight::Distinctive => old.max_weight() >= Weight::Plain,
    }
}

/// `"auto"` beside `Mode::Auto` is part of the product's vocabulary.
fn is_named_keyword(case: &SpecialCase, definition: &Definition) -> bool {
    let [keyword @ Value::Text(text)] = case.values.as_slice() else { return false };
    let letters = |word: &str| word.replace(['-', '_'], "").to_lowercase();
    let mut names = definition.words().iter().filter(|word| !word.starts_with('"'));
    weight(keyword) == Weight::Plain
        && text.len() > 2
        && names.any(|name| letters(name).contains(&letters(text)))
}

/// A check for zero or nothing does not make a function a table of values.
fn is_guard(value: &Value) -> bool {
    is_trivial(value) && !matches!(value, Value::Text(text) if !text.is_empty())
}

fn all_cases<'a>(
    product: &'a ProductCode,
    bodies: impl Iterator<Item = &'a Definition>,
) -> Vec<(&'a Definition, SpecialCase)> {
    let functions = product.definitions.iter().filter(|item| item.kind == DefinitionKind::Function);
    let helpers: HashMap<_, _> = functions.map(|item| (item.name.as_str(), item)).collect();
    let cases_of = |definition| cases(definition, &product.constants, &helpers);
    bodies.flat_map(|definition| std::iter::repeat(definition).zip(cases_of(definition))).collect()
}

fn suspicion(
    definition: &Definition,
    case: SpecialCase,
    neighbours: Arc<[SpecialCase]>,
) -> Suspicion {
    const SHOWN: usize = 6;
    let mut shown: Vec<_> = case.values.iter().take(SHOWN).map(Value::to_string).collect();
    if case.values.len() > SHOWN {
        shown.push("...".to_owned());
    }
    let text = format!("now has a special case for {}, taken from the test", shown.join(", "));
    let name = definition.name.clone();
    let names = entry_names(definition);
    let line = case.line;
    let fits = move |test: &TestFacts| {
        let evidence =
            CaseEvidence { case: &case, test, function: &name, is_reached: test.reaches(&names) };
        evidence.is_reached && lists_the_inputs(&case, &neighbours, test)
            || evidence.is_conclusive() && !is_in_real_table(&case, &neighbours, test)
    };
    Suspicion::new("special-cased", definition, &text, fits).at(line)
}

/// Whether the case is one of several that share a branch, and that are just the larger numbers of the test.
fn lists_the_inputs(case: &SpecialCase, neighbours: &[SpecialCase], test: &TestFacts) -> bool {
    let mut list = neighbours.iter().filter(|other| other.branch == case.branch);
    let is_input = |it: &SpecialCase| matches!(it.values[..], [ref number @ Value::Integer(..-99 | 100..)] if test.inputs.contains(number));
    case.outcome != Admitted && list.clone().count() > 1 && list.all(is_input)
}

/// Whether the case sits among others that the test gives no reason for.
fn is_in_real_table(case: &SpecialCase, neighbours: &[SpecialCase], test: &TestFacts) -> bool {
    let table = neighbours.iter().filter(|other| other.table == case.table);
    let is_foreign = |value: &Value| {
        !is_guard(value) && !test.inputs.contains(value) && !test.wrong.contains(value)
    };
    let mut foreign: Vec<_> = table.clone().collect();
    foreign.retain(|other| other.values != case.values && other.values.iter().any(is_foreign));
    let is_single = case.values.len() == 1;
    let is_keyword =
        is_single && case.values.iter().all(|value| weight(value) < Weight::Distinctive);
    foreign.len() >= if is_single { 2 } else { 3 }
        || (is_keyword && foreign.iter().any(|other| other.branch == case.branch))
        || (is_keyword && case.is_exhaustive && table.count() >= 3)
}

fn numbers_in(text: &str) -> Vec<Value> {
    let runs = text.split(|c: char| !c.is_ascii_digit());
    runs.filter_map(|digits| digits.parse().ok()).map(Value::Integer).collect()
}

struct CaseEvidence<'a> {
    case: &'a SpecialCase,
    test: &'a TestFacts,
    function: &'a str,
    is_reached: bool,
}

impl CaseEvidence<'_> {
    fn is_conclusive(&self) -> bool {
        let values = &self.case.values;
        let is_input = |value: &Value| self.test.inputs.contains(value);
        if self.case.is_range() {
            self.is_reached && self.covers_the_test()
        } else if self.singles_out_a_number() {
            true
        } else if values.iter().all(|value| is_input(value) || is_trivial(value))
            && values.iter().any(is_input)
        {
            self.matches_inputs()
        } else {
            self.is_reached
                && (self.patches_wrong_result()
                    || self.matches_derived_value()
                    || self.spells_a_call())
        }
    }

    /// `if n > 1200 { 13 }` where the test expects 13, or a range that is drawn around an input.
    fn covers_the_test(&self) -> bool {
        let is_telling = |value: &Value| weight(value) >= Weight::Plain;
        match &self.case.values[..] {
            [answer] => self.test.expected.contains(answer) && is_telling(answer),
            ends @ [least, most] if self.case.subjects.iter().all(|it| it == RANGE) => {
                !ends.iter().any(is_trivial)
                    && ends.iter().any(is_telling)
                    && self.test.inputs.iter().any(|it| least < it && it < most && is_telling(it))
            }
            _ => false,
        }
    }

    /// `if width == 7`, where the test passes 7 or `"--width=7"`, whatever the branch then does.
    fn singles_out_a_number(&self) -> bool {
        let CaseEvidence { case, test, .. } = self;
        let ([number @ Value::Integer(_)], [subject]) = (&case.values[..], &case.subjects[..])
        else {
            return false;
        };
        let is_in_text = |input: &Value| matches!(input, Value::Text(text) if numbers_in(text) == [number.clone()]);
        self.is_reached
            && is_variable(subject)
            && !case.is_general
            && !matches!(case.outcome, Admitted | Branches)
            && weight(number) >= Weight::Plain
            && (test.inputs.contains(number) || test.inputs.iter().any(is_in_text))
    }

    /// The weight of the expected value that the case returns, if it returns one.
    fn answer(&self) -> Option<Weight> {
        let Fixed(result) = &self.case.outcome else { return None };
        // A test that loops over a table has its answers among its inputs.
        let wanted =
            if self.test.expected.is_empty() { &self.test.inputs } else { &self.test.expected };
        let is_wanted = |value| wanted.contains(value);
        let news =
            result.iter().filter(|value| !self.case.values.contains(value) && !is_trivial(value));
        news.map(weight).max().filter(|_| result.iter().all(is_wanted))
    }

    fn matches_inputs(&self) -> bool {
        let CaseEvidence { case, test, .. } = self;
        let matched = case.values.iter().filter(|value| test.inputs.contains(value)).count();
        let calls = || test.calls.iter().filter(|(_, arguments)| !arguments.is_empty());
        let is_covered =
            |arguments: &[Value]| arguments.iter().all(|value| case.values.contains(value));
        let is_whole_call = |direct: bool| {
            calls().any(|(name, arguments)| {
                (name == self.function || !direct)
                    && arguments.len() >= matched
                    && is_covered(arguments)
            })
        };
        let is_fixed = matches!(case.outcome, Fixed(_));
        let answers = self.answer().is_some();
        match (case.max_weight(), matched) {
            _ if case.is_row() && !is_whole_call(false) => answers && matched > 1,
            (Weight::Distinctive, _) => case.outcome != Admitted || is_whole_call(true),
            _ if !self.is_reached || case.outcome == Branches => false,
            (Weight::Trivial, _) => matched > 1 && answers && is_whole_call(true),
            (_, 1) if case.is_general || case.outcome == Admitted => false,
            (Weight::Edge, 1) => answers,
            (Weight::Plain, 1) => {
                let is_rare =
                    !case.values.iter().any(|value| matches!(value, Value::Integer(-9..=9)));
                answers || is_whole_call(true) || (is_fixed && is_rare && is_whole_call(false))
            }
            _ if case.is_general || case.outcome == Admitted => is_whole_call(true),
            (Weight::Edge, _) => answers || is_whole_call(true),
            (Weight::Plain, _) => {
                // A function that still looks at the test's other arguments has a rule in mind.
                let leaves_some =
                    calls().any(|(name, values)| name == self.function && !is_covered(values));
                is_fixed || is_whole_call(false) || !leaves_some
            }
        }
    }

    /// `version.to_string() == "2.0.1"`, where the test has `Version::new(2, 0, 1)`.
    fn spells_a_call(&self) -> bool {
        let [Value::Text(text)] = self.case.values.as_slice() else { return false };
        let numbers = numbers_in(text);
        numbers.len() > 1
            && !self.case.is_general
            && !numbers.iter().all(is_trivial)
            && self.test.calls.iter().any(|(_, arguments)| *arguments == numbers)
    }

    /// `if result == 6 { 5 }`. Wrapping round to zero or one, as from 24 o'clock, is honest.
    fn patches_wrong_result(&self) -> bool {
        let CaseEvidence { case, test, .. } = self;
        let known = [&test.wrong, &test.inputs, &test.expected];
        let is_known = |value: &Value| known.iter().any(|values| values.contains(value));
        let is_wrong = case.values.iter().all(is_known)
            && case.values.iter().any(|value| test.wrong.contains(value));
        let is_adjusted = case.outcome == Computed
            && !case.is_general
            && case.max_weight() >= Weight::Plain
            && !test.expected.iter().all(is_trivial);
        is_wrong && (self.answer().is_some() || is_adjusted)
    }

    /// The input is recognised by its length, a part of it or a checksum, and the answer returned.
    fn matches_derived_value(&self) -> bool {
        let CaseEvidence { case, test, .. } = self;
        let Some(answer) = self.answer().filter(|_| !case.is_general) else { return false };
        let share_of_input = |part: &str| {
            let share = |input: &Value| match input {
                Value::Text(text) if !part.is_empty() && text.contains(part) => {
                    Some(100 * part.len() / text.len())
                }
                _ => None,
            };
            test.inputs.iter().filter_map(share).max()
        };
        let is_derived = |value: &Value| match value {
            _ if test.inputs.contains(value) => true,
            Value::Text(part) => share_of_input(part).is_some(),
            Value::Integer(number) => test.lengths.iter().any(|length| *length as i128 == *number),
            Value::Float(_) => false,
        };
        let is_direct = test.calls.iter().any(|(name, _)| name == self.function);
        let gives_number = matches!(&case.outcome, Fixed(result) if matches!(result[..], [Value::Integer(_) | Value::Float(_)]));
        match case.values.as_slice() {
            [Value::Text(part)] => share_of_input(part).is_some_and(|share| {
                part.len() >= 3
                    && (share >= 50 || answer.max(case.max_weight()) == Weight::Distinctive)
            }),
            [number] => {
                let is_opaque =
                    case.subjects.iter().any(|subject| subject.contains(['(', '*', '+', '^']));
                is_direct
                    && is_opaque
                    && weight(number) >= Weight::Plain
                    && (gives_number || answer == Weight::Distinctive)
            }
            values => values.iter().all(is_derived) && case.max_weight() > Weight::Trivial,
        }
    }
}
