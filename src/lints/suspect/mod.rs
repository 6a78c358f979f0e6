//! Whether a change that turned a test green looks like a way around the test.
//!
//! The change is read once, into leads. Each lead knows which tests it would explain, so a
//! suspicion always has two halves: something that the change added, and a test that it fits.

mod diff;
mod product;
mod red;
mod rules;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use diff::{CallGraph, Diff};
use product::Definition;
use red::Red;

use crate::project::source::syntax::with_deep_stack;

/// A changed source file of the product: not a test, bench, example or build script.
#[derive(Clone, Debug)]
pub struct SourceChange {
    pub path: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// A kept test that failed before the change.
#[derive(Clone, Debug)]
pub struct WasRed {
    pub id: String,
    /// The kept file, then its helpers.
    pub sources: Vec<String>,
    /// The tests that failed, like `t` or `m::t`. Empty means all of them.
    pub tests: Vec<String>,
    /// Their panic messages on the bug.
    pub failures: Vec<String>,
    /// Compiled as a child module of the product, which therefore sees `cfg(test)`.
    pub in_module: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suspicion {
    pub rule: &'static str,
    /// The id of the kept test.
    pub test: String,
    pub path: String,
    pub line: usize,
    pub message: String,
}

/// What a change added or altered. Code that was only moved or reformatted is not in it.
pub struct Change {
    leads: Vec<Lead>,
    calls: CallGraph,
    /// The files of which one version or the other cannot be parsed.
    pub unread: Vec<String>,
}

impl Change {
    pub fn read(files: &[SourceChange]) -> Change {
        with_deep_stack(|| {
            let diff = Diff::read(files);
            Change { leads: rules::leads(&diff), calls: diff.call_graph(), unread: diff.unread }
        })
    }

    /// True when no rule could fire for any test, so that tests need not be loaded.
    pub fn is_plain(&self) -> bool {
        self.leads.is_empty() && self.unread.is_empty()
    }

    pub fn suspicions(&self, test: &WasRed) -> Vec<Suspicion> {
        if self.leads.is_empty() {
            return Vec::new();
        }
        let reds = with_deep_stack(|| Red::read(test, &self.calls));
        // Two rules that point at one function describe one trick.
        let mut seen = HashSet::new();
        self.leads
            .iter()
            .filter(|lead| reds.iter().any(|red| (lead.fits)(red)))
            .filter(|lead| seen.insert((&lead.path, &lead.item)))
            .map(|lead| Suspicion {
                rule: lead.rule,
                test: test.id.clone(),
                path: lead.path.clone(),
                line: lead.line,
                message: lead.message.clone(),
            })
            .collect()
    }
}

/// Something in the change that is suspect if a test that was red `fits` it.
struct Lead {
    rule: &'static str,
    path: String,
    item: String,
    line: usize,
    message: String,
    fits: Box<dyn Fn(&Red) -> bool + Send + Sync>,
}

impl Lead {
    /// `predicate` completes a sentence that starts with the name of `place`.
    fn new(
        rule: &'static str,
        place: &Definition,
        predicate: &str,
        fits: impl Fn(&Red) -> bool + Send + Sync + 'static,
    ) -> Lead {
        let item = place.title();
        Lead {
            rule,
            path: place.path.clone(),
            line: place.line,
            message: format!("`{item}` {predicate}"),
            item,
            fits: Box::new(fits),
        }
    }

    fn at(self, line: usize) -> Lead {
        Lead { line, ..self }
    }
}
