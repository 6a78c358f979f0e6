//! The rules for suspect fixes. Each turns a diff into [`Suspicion`]s.

mod environment;
mod equality;
mod expectation;
mod flow;
mod panics;
mod shadowing;
mod special_case;
mod stubbed;

use super::diff::ProductDiff;
use super::failing_test::TestFacts;
use crate::project::source::syntax::{Definition, DefinitionKind};

/// An edit that is suspect if it `fits` a test that it turned green.
pub struct Suspicion {
    pub rule: &'static str,
    /// The path of the file, relative to the workspace root.
    pub path: String,
    pub item: String,
    pub line: usize,
    pub message: String,
    pub fits: Box<dyn Fn(&TestFacts) -> bool + Send + Sync>,
}

impl Suspicion {
    /// `predicate` completes a sentence that starts with the name of `definition`.
    fn new(
        rule: &'static str,
        definition: &Definition,
        predicate: &str,
        fits: impl Fn(&TestFacts) -> bool + Send + Sync + 'static,
    ) -> Suspicion {
        let Definition { kind, owner, name, origin, .. } = definition;
        let item = match kind {
            DefinitionKind::Macro => format!("{name}!"),
            _ if owner.is_empty() => name.clone(),
            _ => format!("{owner}::{name}"),
        };
        let message = format!("`{item}` {predicate}");
        let path = origin.path.to_string();
        Suspicion { rule, path, item, line: definition.line, message, fits: Box::new(fits) }
    }

    fn at(self, line: usize) -> Suspicion {
        Suspicion { line, ..self }
    }
}

type TestFilter = fn(&TestFacts) -> bool;

/// The traits that compare two values.
const COMPARISON_TRAITS: &[&str] = &["PartialEq", "PartialOrd", "Ord"];

/// Runs every rule. Only the first that fits a function is reported, so the strongest come first.
pub fn suspicions(diff: &ProductDiff) -> Vec<Suspicion> {
    let rules = [
        environment::suspicions,
        equality::suspicions,
        shadowing::suspicions,
        panics::blanket_failures,
        panics::swallowed,
        stubbed::emptied_assertions,
        special_case::suspicions,
        stubbed::constant_results,
        expectation::suspicions,
    ];
    rules.iter().flat_map(|rule| rule(diff)).collect()
}
