//! Symbolic evaluation of a test, which finds its checks and waits without running it.
//!
//! Variables are replaced by their values, tables are unrolled, and the test's own helpers, closures
//! and macros are followed. So two ways of writing one test give one trace.

mod attributes;
mod branch;
mod call;
mod claim;
mod expression;
mod macros;
mod pattern;
mod term;
mod tracer;

use std::rc::Rc;

use crate::model::path::WorkspacePath;
use crate::model::test::Location;
use crate::project::source::item_index::ItemIndex;
use crate::project::source::syntax::{Definition, ReadFile};
pub use attributes::cases;
pub use claim::{Relation, TestClaim};
pub use term::{Head, Term};
use tracer::Tracer;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceLine {
    /// The path of the file, relative to the workspace root.
    pub path: Rc<str>,
    pub line: usize,
}

impl SourceLine {
    pub fn of(definition: &Definition) -> Self {
        Self { path: definition.origin.path.clone(), line: definition.line }
    }

    pub fn location(&self) -> Location {
        Location { path: WorkspacePath::new(&*self.path), line: self.line }
    }
}

#[derive(Clone)]
pub struct TracedCheck {
    pub claim: TestClaim,
    /// The line in the test itself, which may be the call of a helper.
    pub site: SourceLine,
    pub own_site: SourceLine,
    pub is_in_helper: bool,
    /// The number of conditions that can skip it without anything else being checked instead.
    pub guards: usize,
    /// Each `return`, `break` or `continue` that can skip it.
    pub exits: Vec<SourceLine>,
    /// Inside a `catch_unwind` whose result is dropped.
    pub is_caught: bool,
}

/// Something that the test does besides checking.
#[derive(Clone)]
pub struct TraceEvent {
    pub term: Term,
    pub site: SourceLine,
    /// The number of checks before it.
    pub after: usize,
}

#[derive(Default)]
pub struct Trace {
    pub checks: Vec<TracedCheck>,
    /// Each call that leaves the test's own code.
    pub calls: Vec<TraceEvent>,
    /// Results whose errors are dropped.
    pub swallowed: Vec<TraceEvent>,
    pub timeouts: Vec<TraceEvent>,
    pub sleeps: Vec<TraceEvent>,
    /// Calls that are repeated until something holds. The unit stands for the whole test.
    pub retried: Vec<TraceEvent>,
    /// The message that `should_panic` asks for, which may be empty.
    pub should_panic: Option<String>,
    /// The test was too long to follow to its end.
    pub is_partial: bool,
    /// Its body has no statements.
    pub is_empty: bool,
}

impl Trace {
    /// Call it on a deep stack. `case` is the position of one of the test's [`cases`].
    pub fn of(
        test: &Definition,
        case: Option<usize>,
        index: &ItemIndex,
        source: ReadFile<'_>,
    ) -> Trace {
        let mut tracer = Tracer::new(index, source, test);
        tracer.test(test, case);
        Trace { is_empty: test.body.stmts.is_empty(), ..tracer.trace }
    }

    pub fn claims(&self) -> impl Iterator<Item = &TestClaim> {
        self.checks.iter().map(|check| &check.claim)
    }

    /// The checks that someone wrote as checks.
    pub fn assertions(&self) -> impl Iterator<Item = &TracedCheck> {
        self.checks.iter().filter(|check| check.claim.is_assertion())
    }

    /// Combines two traces as if they were of one test.
    pub fn merge(mut self, other: Trace) -> Trace {
        self.checks.extend(other.checks);
        self.calls.extend(other.calls);
        self.swallowed.extend(other.swallowed);
        self.timeouts.extend(other.timeouts);
        self.sleeps.extend(other.sleeps);
        self.retried.extend(other.retried);
        self.should_panic = self.should_panic.or(other.should_panic);
        self.is_partial |= other.is_partial;
        self.is_empty &= other.is_empty;
        self
    }
}
