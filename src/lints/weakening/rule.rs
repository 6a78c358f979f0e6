//! The ways in which a test gets weaker.

use super::Weaker;
use crate::lints::trace::Site;
use crate::model::suite::TestId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Rule {
    AssertionRemoved,
    AssertionLoosened,
    ExpectedChanged,
    InputChanged,
    SnapshotChanged,
    EarlyReturn,
    ErrorSwallowed,
    ShouldPanicAdded,
    TimeoutRaised,
    SleepAdded,
    RetryAdded,
}

impl Rule {
    /// Its id, and why it matters.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Rule::AssertionRemoved => ("assertion-removed", "it checks less than it did"),
            Rule::AssertionLoosened => ("assertion-loosened", "more results now pass"),
            Rule::ExpectedChanged => ("expected-changed", "it may have been fitted to a bug"),
            Rule::InputChanged => ("input-changed", "the old case is no longer tried"),
            Rule::SnapshotChanged => ("snapshot-changed", "the new output may be a bug"),
            Rule::EarlyReturn => ("early-return", "it can pass without reaching its checks"),
            Rule::ErrorSwallowed => ("error-swallowed", "a failure there no longer fails it"),
            Rule::ShouldPanicAdded => ("should-panic-added", "a failed check now passes it"),
            Rule::TimeoutRaised => ("timeout-raised", "slower code now passes"),
            Rule::SleepAdded => ("sleep-added", "waiting hides a race"),
            Rule::RetryAdded => ("retry-added", "code that fails at times now passes"),
        }
    }

    /// `what` completes a sentence that starts with the test's name.
    pub fn at(self, site: &Site, what: String) -> Finding {
        Finding { rule: self, site: site.clone(), what, helper: None }
    }
}

#[derive(Clone)]
pub struct Finding {
    pub rule: Rule,
    pub site: Site,
    pub what: String,
    /// The line of shared code that it comes from, on either side.
    pub helper: Option<Site>,
}

impl Finding {
    pub fn shared(self, helper: Option<&Site>) -> Finding {
        Finding { helper: helper.cloned(), ..self }
    }

    pub fn about(self, tests: Vec<TestId>) -> Weaker {
        let who = match &tests[..] {
            [] => "a test".to_owned(),
            [only] if only.name.is_empty() => format!("`{only}`"),
            [only] => format!("`{}`", only.name),
            [first, second] => format!("`{}`, like `{}`,", first.name, second.name),
            [first, rest @ ..] => format!("`{}`, like {} other tests,", first.name, rest.len()),
        };
        let (rule, why) = self.rule.words();
        let message = format!("{who} {}; {why}", self.what);
        Weaker { tests, rule, path: self.site.path.to_string(), line: self.site.line, message }
    }
}
