//! Hints for the person who reviews a candidate test.
//!
//! A hint is never a verdict: a good test may use the clock, or assert nothing because the bug is a
//! panic. It only says where to look.

mod assertions;
mod external_deps;
mod names;
#[cfg(test)]
mod tests;

use names::NameResolver;

use crate::project::source::syntax::{TestFile, with_deep_stack};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TestHint {
    pub rule: &'static str,
    pub line: usize,
    pub message: String,
}

impl TestHint {
    fn new(rule: &'static str, line: usize, test: &str, predicate: &str) -> TestHint {
        TestHint { rule, line, message: format!("`{test}` {predicate}") }
    }
}

/// Hints for each test in `source`, at most one for each rule and test, in the order of the lines.
///
/// `crate_names` are the identifiers of the code under test; `crate` and `super` count too.
pub fn hints(source: &str, crate_names: &[String]) -> Vec<TestHint> {
    with_deep_stack(|| {
        let file = TestFile::read([source]);
        let names = NameResolver { file: &file, crate_names };
        let mut all = Vec::new();
        for test in file.tests() {
            let mut found = assertions::hints(test, &names);
            found.extend(external_deps::hints(test, &names));
            found.sort_by_key(|hint| hint.rule);
            found.dedup_by_key(|hint| hint.rule);
            all.extend(found);
        }
        all.sort_by_key(|hint| hint.line);
        all
    })
}
