//! The ways in which a test gets weaker.

use strum::{EnumMessage, IntoStaticStr};

use super::Weakening;
use crate::lints::symbolic::SourceLine;
use crate::model::test::TestId;

/// A rule. Its name is its id, and its message says why it matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, IntoStaticStr, EnumMessage)]
#[strum(serialize_all = "kebab-case")]
pub enum WeakeningRule {
    #[strum(message = "it checks less than it did")]
    AssertionRemoved,
    #[strum(message = "more results now pass")]
    AssertionLoosened,
    #[strum(message = "it may have been fitted to a bug")]
    ExpectedChanged,
    #[strum(message = "the old case is no longer tried")]
    InputChanged,
    #[strum(message = "the new output may be a bug")]
    SnapshotChanged,
    #[strum(message = "it can pass without reaching its checks")]
    EarlyReturn,
    #[strum(message = "a failure there no longer fails it")]
    ErrorSwallowed,
    #[strum(message = "a failed check now passes it")]
    ShouldPanicAdded,
    #[strum(message = "slower code now passes")]
    TimeoutRaised,
    #[strum(message = "waiting hides a race")]
    SleepAdded,
    #[strum(message = "code that fails at times now passes")]
    RetryAdded,
}

impl WeakeningRule {
    /// `what` completes a sentence that starts with the test's name.
    pub fn at(self, site: &SourceLine, what: String) -> RuleMatch {
        RuleMatch { rule: self, site: site.clone(), what, helper: None }
    }
}

#[derive(Clone)]
pub struct RuleMatch {
    pub rule: WeakeningRule,
    pub site: SourceLine,
    pub what: String,
    /// The line of shared code that it comes from, on either side.
    pub helper: Option<SourceLine>,
}

impl RuleMatch {
    pub fn shared(self, helper: Option<&SourceLine>) -> RuleMatch {
        RuleMatch { helper: helper.cloned(), ..self }
    }

    pub fn about(self, tests: Vec<TestId>) -> Weakening {
        let who = match &tests[..] {
            [] => "a test".to_owned(),
            [only] if only.name.is_empty() => format!("`{only}`"),
            [only] => format!("`{}`", only.name),
            [first, second] => format!("`{}`, like `{}`,", first.name, second.name),
            [first, rest @ ..] => format!("`{}`, like {} other tests,", first.name, rest.len()),
        };
        let rule = self.rule.into();
        let why = self.rule.get_message().unwrap_or_default();
        let message = format!("{who} {}; {why}", self.what);
        Weakening { tests, rule, path: self.site.path.to_string(), line: self.site.line, message }
    }
}
