//! The rules. Each turns a diff into leads, and says in the lead which tests it would explain.

mod environment;
mod equality;
mod expectation;
mod flow;
mod hollow;
mod panics;
mod shadowing;
mod special_case;

use super::Lead;
use super::diff::Diff;

/// Where two rules fit one function the first is reported, so the more telling ones come first.
pub fn leads(diff: &Diff) -> Vec<Lead> {
    let rules = [
        environment::leads,
        equality::leads,
        shadowing::leads,
        panics::blanket_failures,
        panics::swallowed,
        hollow::emptied_assertions,
        special_case::leads,
        hollow::constant_results,
        expectation::leads,
    ];
    rules.iter().flat_map(|rule| rule(diff)).collect()
}
