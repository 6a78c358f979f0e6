//! Detects changes that turn a test green by working around it.
//!
//! The change is read once, into suspicions. Each knows which tests it would explain, so a
//! finding always has two halves: something that the change added, and a test that it fits.

mod definitions;
mod diff;
mod failing_test;
mod rules;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use diff::{CallGraph, ProductDiff};

use failing_test::TestFacts;

use crate::project::source::syntax::with_deep_stack;

/// A changed source file of the product: not a test, bench, example or build script.
#[derive(Clone, Debug)]
pub struct SourceChange {
    /// The path of the file, relative to the workspace root.
    pub path: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// A kept test that failed before the change.
#[derive(Clone, Debug)]
pub struct FixedTest {
    pub id: String,
    /// The kept file, then its helpers.
    pub sources: Vec<String>,
    /// The tests that failed, like `t` or `m::t`. Empty means all of them.
    pub tests: Vec<String>,
    /// The panic messages of those tests on the bug.
    pub failures: Vec<String>,
    /// Compiled as a child module of the product, which therefore sees `cfg(test)`.
    pub in_module: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SuspectFix {
    pub rule: &'static str,
    /// The id of the kept test.
    pub test: String,
    /// The path of the file, relative to the workspace root.
    pub path: String,
    pub line: usize,
    pub message: String,
}

/// The suspect edits in a change. Code that was only moved or reformatted does not count.
pub struct FixAnalysis {
    suspicions: Vec<rules::Suspicion>,
    calls: CallGraph,
    /// The files of which either version cannot be parsed, relative to the workspace root.
    pub unread: Vec<String>,
}

impl FixAnalysis {
    pub fn read(files: &[SourceChange]) -> FixAnalysis {
        with_deep_stack(|| {
            let diff = ProductDiff::read(files);
            FixAnalysis {
                suspicions: rules::suspicions(&diff),
                calls: diff.call_graph(),
                unread: diff.unread,
            }
        })
    }

    pub fn suspicions(&self, fixed: &FixedTest) -> Vec<SuspectFix> {
        if self.suspicions.is_empty() {
            return Vec::new();
        }
        let tests = with_deep_stack(|| TestFacts::read(fixed, &self.calls));
        // Two rules that point at one function describe one trick.
        let mut seen = HashSet::new();
        let fitting = self.suspicions.iter().filter(|each| tests.iter().any(&each.fits));
        fitting
            .filter(|suspicion| seen.insert((&suspicion.path, &suspicion.item)))
            .map(|suspicion| SuspectFix {
                rule: suspicion.rule,
                test: fixed.id.clone(),
                path: suspicion.path.clone(),
                line: suspicion.line,
                message: suspicion.message.clone(),
            })
            .collect()
    }
}
