//! What a test checks and how it waits, found by stepping through it without running it.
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

pub use attributes::cases;
pub use claim::{Claim, Relation};
pub use term::{Head, Term};

use crate::model::verdict::Location;
use crate::project::source::outline::{Defined, Function, Outline};
use crate::project::source::syntax::Source;
use tracer::Tracer;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub path: Rc<str>,
    pub line: usize,
}

impl Site {
    pub fn location(&self) -> Location {
        Location { path: self.path.to_string(), line: self.line }
    }
}

#[derive(Clone)]
pub struct Check {
    pub claim: Claim,
    /// In the test itself, where it may be the call of a helper.
    pub site: Site,
    pub own_site: Site,
    pub is_in_helper: bool,
    /// How many conditions can skip it without anything else being checked instead.
    pub guards: usize,
    /// Each `return`, `break` or `continue` that can skip it.
    pub exits: Vec<Site>,
    /// Inside a `catch_unwind` whose result is dropped.
    pub is_caught: bool,
}

/// Something that the test does besides checking.
#[derive(Clone)]
pub struct Event {
    pub term: Term,
    pub site: Site,
    /// How many checks came before it.
    pub after: usize,
}

#[derive(Default)]
pub struct Trace {
    pub checks: Vec<Check>,
    /// Each call that leaves the test's own code.
    pub calls: Vec<Event>,
    /// Results whose errors are dropped.
    pub swallowed: Vec<Event>,
    pub timeouts: Vec<Event>,
    pub sleeps: Vec<Event>,
    /// Calls that are repeated until something holds. The unit stands for the whole test.
    pub retried: Vec<Event>,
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
        test: &Defined<Function>,
        case: Option<usize>,
        outline: &Outline,
        source: Source<'_>,
    ) -> Trace {
        let mut tracer = Tracer::new(outline, source, &test.home, test.item.line);
        tracer.test(&test.item, case);
        Trace { is_empty: test.item.body.stmts.is_empty(), ..tracer.trace }
    }

    /// The checks that someone wrote as checks.
    pub fn assertions(&self) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(|check| check.claim.is_assertion())
    }

    /// Both as one test.
    pub fn followed_by(mut self, other: Trace) -> Trace {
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
