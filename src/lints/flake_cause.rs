//! Infers the cause of a flaky test from its results under each condition.
//!
//! A condition counts only if chance is a poor explanation of its difference from running alone.

use crate::model::flake::{Cause, Conclusion, Condition, ConditionRuns};
use crate::model::problem::count;
use crate::model::test::TestResult;

/// The p-value that counts. It is low, because ten conditions are each looked at many times.
const SIGNIFICANT: f64 = 0.001;
const SUGGESTIVE: f64 = 0.1;

const IN_USE: &[&str] =
    &["AddrInUse", "already in use", "AlreadyExists", "File exists", "is locked", "WouldBlock"];
const NO_NETWORK: &[&str] = &[
    "failed to lookup address",
    "dns error",
    "Network is unreachable",
    "NetworkUnreachable",
    "name resolution",
    "Could not resolve host",
];
const REFUSED: &[&str] = &["ConnectionRefused", "Connection refused"];
const EXHAUSTED: &[&str] = &[
    "No space left",
    "Too many open files",
    "Cannot allocate memory",
    "memory limit",
    "failed to spawn thread",
];

pub struct FlakeEvidence<'a> {
    /// The results under each condition. The first is for the runs in isolation.
    pub tallies: &'a [ConditionRuns],
    /// Its first run passed, and no later one alone did.
    pub passed_only_at_first: bool,
    /// The file in which it fails has a sleep or a timeout.
    pub waits_on_time: bool,
}

/// The chance of a difference at least this large between two tallies of the same coin: Fisher's exact
/// test, in the direction that was seen.
fn p_value(a: &ConditionRuns, b: &ConditionRuns) -> f64 {
    let (a, b) = if rate(a) >= rate(b) { (a, b) } else { (b, a) };
    let choose =
        |n: usize, k: usize| (0..k).map(|i| ((n - i) as f64 / (i + 1) as f64).ln()).sum::<f64>();
    let failures = a.failures.len() + b.failures.len();
    let all = choose(a.runs() + b.runs(), failures);
    let splits = a.failures.len()..=failures.min(a.runs());
    splits.map(|k| (choose(a.runs(), k) + choose(b.runs(), failures - k) - all).exp()).sum()
}

fn rate(tally: &ConditionRuns) -> f64 {
    tally.failures.len() as f64 / tally.runs().max(1) as f64
}

pub fn differs(tally: &ConditionRuns, alone: &ConditionRuns) -> bool {
    // In a test that fails at random anyway, whatever touches the timing moves the rate a little.
    let is_about_timing = matches!(tally.condition, Condition::Starved | Condition::OneCpu);
    let is_steady = |tally| !(0.05..=0.95).contains(&rate(tally));
    p_value(tally, alone) < SIGNIFICANT && (is_about_timing || is_steady(alone) || is_steady(tally))
}

/// Whether more runs might show that it [`differs`].
pub fn may_differ(tally: &ConditionRuns, alone: &ConditionRuns) -> bool {
    let breaks_a_rule = alone.failures.is_empty() && !tally.failures.is_empty()
        || alone.passed == 0 && tally.passed > 0;
    !differs(tally, alone) && (breaks_a_rule || p_value(tally, alone) < SUGGESTIVE)
}

fn mentions(result: &TestResult, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| result.message.contains(phrase) || result.output.contains(phrase))
}

impl FlakeEvidence<'_> {
    pub fn conclusion(&self) -> Conclusion {
        let alone = &self.tallies[0];
        let Some((cause, tally)) = self.by_experiment() else { return self.by_elimination() };
        let failed = |tally: &ConditionRuns| {
            format!("{} of {}", tally.failures.len(), count(tally.runs(), "run"))
        };
        let setting =
            tally.setting.as_ref().map(|setting| format!(" ({setting})")).unwrap_or_default();
        let condition = tally.condition.description();
        let [there, in_isolation] = [tally, alone].map(failed);
        let evidence = format!("it failed {there} {condition}{setting}, and {in_isolation} alone");
        let shown_by =
            Some(if rate(tally) > rate(alone) { tally.condition } else { Condition::Alone });
        Conclusion { cause, evidence, remedy: remedy(cause), shown_by, rules_out: None }
    }

    fn differing(&self, condition: Condition) -> Option<&ConditionRuns> {
        let alone = &self.tallies[0];
        self.tallies.iter().find(|tally| tally.condition == condition && differs(tally, alone))
    }

    fn worse(&self, condition: Condition) -> Option<&ConditionRuns> {
        self.differing(condition).filter(|tally| rate(tally) > rate(&self.tallies[0]))
    }

    /// An earlier cause would also show under the later conditions, and not the other way round.
    fn by_experiment(&self) -> Option<(Cause, &ConditionRuns)> {
        use Condition::*;

        // Parallel tests also take CPU time. If starvation alone fails it, only the message can tell.
        let collides = |condition| {
            self.worse(condition).filter(|tally| {
                self.worse(Starved).is_none()
                    || tally.failures.iter().any(|result| mentions(result, IN_USE))
            })
        };
        let is_slow = self.worse(OneCpu).is_some() || self.waits_on_time;
        let on_one_cpu = if is_slow { Cause::LoadSensitive } else { Cause::ProductRace };
        let settings = [TimeZone, Locale, Environment, Folder];
        let candidates = [
            (Cause::Lifecycle, self.differing(Twice).or(self.differing(AfterSiblingProcesses))),
            (Cause::GlobalState, self.differing(AfterSiblings)),
            (Cause::HostResource, collides(Concurrent).or(collides(BesideSiblingProcesses))),
            (Cause::LoadSensitive, self.worse(Starved)),
            (Cause::GlobalState, self.worse(BesideSiblings)),
            (on_one_cpu, self.differing(OneCpu)),
            (Cause::Platform, settings.into_iter().find_map(|setting| self.differing(setting))),
        ];
        candidates.into_iter().find_map(|(cause, tally)| Some((cause, tally?)))
    }

    /// The conclusion when no condition made a difference.
    fn by_elimination(&self) -> Conclusion {
        let alone = &self.tallies[0];
        let failures = || self.tallies.iter().flat_map(|tally| &tally.failures);
        let all_mention = |phrases| failures().all(|result| mentions(result, phrases));
        let failed = failures().count();
        let passed = self.tallies.iter().map(|tally| tally.passed).sum::<usize>();
        let runs = count(failed + passed, "run");
        let untried = self.tallies.iter().filter(|tally| tally.runs() == 0);
        let untried = Vec::from_iter(untried.map(|tally| tally.condition.name())).join(", ");
        let mut rules_out = None;
        let tally = format!("it failed {failed} of {runs}");
        let (cause, evidence) = if failed == 0 && !untried.is_empty() {
            let evidence = format!("it passed {runs}, and the budget left no time for: {untried}");
            (Cause::Undetermined, evidence)
        } else if failed == 0 {
            let rate = *rules_out.insert(1.0 - 0.05f64.powf(1.0 / alone.runs() as f64));
            let evidence = format!(
                "it passed all {runs}; the {} alone rule out a failure rate above {:.1}%, \
                 with 95% confidence",
                alone.runs(),
                (rate * 1000.0).ceil() / 10.0
            );
            (Cause::NotFlaky, evidence)
        } else if all_mention(EXHAUSTED) {
            (Cause::Infrastructure, tally + ", each time because the machine ran out of something")
        } else if all_mention(NO_NETWORK) || passed == 0 && all_mention(REFUSED) {
            (Cause::Provider, tally + ", each time for want of a server that it does not start")
        } else if self.passed_only_at_first {
            let evidence = "it passed once and never again, so it leaves something in a service, \
                            or outside its temporary directory";
            (Cause::Lifecycle, evidence.to_owned())
        } else if passed == 0 && untried.is_empty() {
            (Cause::NotFlaky, format!("it failed all {runs}, so it is not flaky"))
        } else if self.tallies.len() == 1 {
            (Cause::Undetermined, tally + ", and no other condition was tried")
        } else {
            (Cause::Undetermined, tally + ", and no condition made a clear difference")
        };
        let failing = self.tallies.iter().rev().filter(|tally| !tally.failures.is_empty());
        let shown_by =
            failing.max_by_key(|tally| tally.failures.len()).map(|tally| tally.condition);
        Conclusion { cause, evidence, remedy: remedy(cause), shown_by, rules_out }
    }
}

fn remedy(cause: Cause) -> Option<&'static str> {
    Some(match cause {
        Cause::HostResource => {
            "give each run its own: bind port 0 and ask which port it got, and make files in a \
             private temporary directory"
        }
        Cause::Lifecycle => {
            "have each test make what it needs in a private temporary directory, and end and wait for \
             all that it starts, also when it fails"
        }
        Cause::GlobalState => {
            "pass the value in, in place of a variable, static or working directory that the process \
             shares; or restore the global with a guard, under a lock that every reader takes"
        }
        Cause::LoadSensitive => {
            "wait on the state itself (join the thread, receive from a channel, use a condition \
             variable), and inject the clock where time is what is tested"
        }
        Cause::Platform => {
            "set what it depends on in the test, or pass it to the code; find files from \
             CARGO_MANIFEST_DIR"
        }
        Cause::ProductRace => {
            "look for state that threads share without a lock or one atomic step, and for a thread \
             that is not joined; fix that, and keep the test"
        }
        Cause::Provider => {
            "start the server in the test on port 0, or name it under [services] in \
             .keep/config.toml"
        }
        Cause::Infrastructure => {
            "have the test use less, or give the sandbox more, such as `memory` in \
             .keep/config.toml"
        }
        Cause::Undetermined => {
            "look for what differs from run to run: a hash map's order, an unseeded random number, \
             the clock; a larger `--budget` may tell more"
        }
        Cause::NotFlaky => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::Condition::*;
    use super::*;
    use crate::model::test::Status;

    fn tally(condition: Condition, failed: usize, passed: usize, message: &str) -> ConditionRuns {
        let failures = vec![TestResult::new("t", Status::Failed, message); failed];
        ConditionRuns { passed, failures, ..ConditionRuns::new(condition) }
    }

    #[track_caller]
    fn check(seen: &[(Condition, usize, usize)], message: &str, cause: Cause) -> Conclusion {
        let tallies: Vec<ConditionRuns> = seen
            .iter()
            .map(|&(condition, failed, passed)| tally(condition, failed, passed, message))
            .collect();
        let conclusion =
            FlakeEvidence { tallies: &tallies, passed_only_at_first: false, waits_on_time: false }
                .conclusion();
        assert_eq!(conclusion.cause, cause, "{seen:?}");
        conclusion
    }

    #[test]
    fn the_chance_is_fishers() {
        // The tea tasting: all four right has one chance in 70.
        assert!(
            (p_value(&tally(Twice, 4, 0, ""), &tally(Alone, 0, 4, "")) - 1.0 / 70.0).abs() < 1e-9
        );
        assert!(
            (p_value(&tally(Twice, 1, 3, ""), &tally(Alone, 3, 1, "")) - 17.0 / 70.0).abs() < 1e-9
        );
    }

    #[test]
    fn a_cause_that_explains_the_other_failures_comes_first() {
        check(&[(Alone, 0, 40), (Twice, 5, 0), (Concurrent, 9, 3)], "", Cause::Lifecycle);
        check(
            &[(Alone, 0, 40), (Concurrent, 9, 3), (Starved, 5, 0)],
            "too slow",
            Cause::LoadSensitive,
        );
        check(
            &[(Alone, 0, 40), (Concurrent, 9, 3), (Starved, 5, 0)],
            "AddrInUse",
            Cause::HostResource,
        );
        check(
            &[(Alone, 0, 40), (AfterSiblings, 5, 0), (AfterSiblingProcesses, 0, 5)],
            "",
            Cause::GlobalState,
        );
        check(
            &[(Alone, 0, 40), (AfterSiblings, 5, 0), (AfterSiblingProcesses, 5, 0)],
            "",
            Cause::Lifecycle,
        );
    }

    #[test]
    fn a_condition_that_makes_it_pass_counts_too() {
        let needy = check(&[(Alone, 40, 0), (AfterSiblings, 0, 5)], "", Cause::GlobalState);
        assert_eq!(needy.shown_by, Some(Alone));
        check(&[(Alone, 30, 10), (OneCpu, 0, 12)], "", Cause::ProductRace);
    }

    #[test]
    fn no_cause_is_named_on_what_chance_explains() {
        check(&[(Alone, 0, 40), (TimeZone, 1, 9)], "", Cause::Undetermined);
        check(&[(Alone, 150, 150), (TimeZone, 14, 6)], "", Cause::Undetermined);
        check(&[(Alone, 60, 240), (Concurrent, 40, 40)], "", Cause::Undetermined);
        check(&[(Alone, 0, 2), (Twice, 0, 0)], "", Cause::Undetermined);
    }

    #[test]
    fn a_steady_test_is_not_flaky_and_says_how_sure_that_is() {
        let sound = check(&[(Alone, 0, 300), (Twice, 0, 9)], "", Cause::NotFlaky);
        assert!(sound.evidence.contains("above 1.0%"), "{}", sound.evidence);
        assert_eq!(check(&[(Alone, 9, 0), (Twice, 3, 0)], "", Cause::NotFlaky).rules_out, None);
        check(&[(Alone, 9, 0)], "failed to lookup address information", Cause::Provider);
        check(&[(Alone, 2, 7)], "Too many open files", Cause::Infrastructure);
    }
}
