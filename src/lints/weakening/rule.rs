//! The ways in which a test gets weaker.

use strum::{EnumMessage, IntoStaticStr};

use super::Weakening;
use super::test_source::TracedTest;
use crate::lints::symbolic::SourceLine;

/// A rule. Its name is its id, and its message completes a sentence that starts with the test's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, IntoStaticStr, EnumMessage)]
#[strum(serialize_all = "kebab-case")]
pub enum WeakeningRule {
    #[strum(message = "checks less than it did")]
    AssertionRemoved,
    #[strum(message = "has a check that lets more results pass")]
    AssertionLoosened,
    #[strum(message = "expects something else of the same call")]
    ExpectedChanged,
    #[strum(message = "can now pass without reaching a check")]
    EarlyReturn,
    #[strum(message = "now ignores a failure")]
    ErrorSwallowed,
    #[strum(message = "allows more time, so slower code passes")]
    TimeoutRaised,
    #[strum(message = "sleeps longer, which can hide a race")]
    SleepAdded,
    #[strum(message = "now tries again, so code that fails at times passes")]
    RetryAdded,
}

impl WeakeningRule {
    pub fn at(self, site: &SourceLine) -> RuleMatch {
        RuleMatch {
            rule: self,
            site: site.clone(),
            helper: None,
            is_sure: self != Self::ExpectedChanged,
        }
    }
}

#[derive(Clone)]
pub struct RuleMatch {
    pub rule: WeakeningRule,
    pub site: SourceLine,
    /// The line of shared code that it comes from, on either side.
    pub helper: Option<SourceLine>,
    /// Whether the test asks less, and not just something else.
    pub is_sure: bool,
}

impl RuleMatch {
    pub fn shared(self, helper: Option<&SourceLine>) -> RuleMatch {
        RuleMatch { helper: helper.cloned(), ..self }
    }

    pub fn only_sure_if(self, holds: bool) -> RuleMatch {
        RuleMatch { is_sure: self.is_sure && holds, ..self }
    }

    /// `tests` has each test as it was and as it is.
    pub fn about(self, tests: &[[&TracedTest<'_>; 2]]) -> Weakening {
        let name = |at: usize| match tests[at][1].test {
            test if test.is_whole_target() => test.to_string(),
            test => test.name.clone(),
        };
        let who = match tests.len() {
            1 => format!("`{}`", name(0)),
            2 => format!("`{}`, like `{}`,", name(0), name(1)),
            all => format!("`{}`, like {} other tests,", name(0), all - 1),
        };
        Weakening {
            old_tests: tests
                .iter()
                .filter_map(|[old, _]| Some(old.site.as_ref()?.location()))
                .collect(),
            rule: self.rule.into(),
            place: self.site.location(),
            message: format!("{who} {}", self.rule.get_message().unwrap_or_default()),
            is_sure: self.is_sure,
        }
    }
}
