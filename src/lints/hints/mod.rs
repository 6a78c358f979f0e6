//! What a person should know about a candidate test before keeping it.
//!
//! A hint is never a verdict: a good test may use the clock, or assert nothing because the bug is a
//! panic. It only says where to look.

mod checks;
mod names;
mod surroundings;
#[cfg(test)]
mod tests;

use names::Names;

use crate::project::source::syntax::{TestFile, with_deep_stack};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hint {
    pub rule: &'static str,
    pub line: usize,
    pub message: String,
}

impl Hint {
    fn new(rule: &'static str, line: usize, test: &str, predicate: &str) -> Hint {
        Hint { rule, line, message: format!("`{test}` {predicate}") }
    }
}

/// Hints for each test in `source`, at most one for each rule and test, in the order of the lines.
///
/// `crate_names` are the identifiers of the code under test; `crate` and `super` count too.
pub fn hints(source: &str, crate_names: &[String]) -> Vec<Hint> {
    with_deep_stack(|| {
        let file = TestFile::read([source]);
        let names = Names { file: &file, crate_names };
        let mut all = Vec::new();
        for test in file.functions.iter().filter(|function| function.is_test()) {
            let mut found = checks::hints(test, &names);
            found.extend(surroundings::hints(test, &names));
            found.sort_by_key(|hint| hint.rule);
            found.dedup_by_key(|hint| hint.rule);
            all.extend(found);
        }
        all.sort_by_key(|hint| hint.line);
        all
    })
}
