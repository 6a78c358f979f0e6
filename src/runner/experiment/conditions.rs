//! Brings about each condition under which a test is tried.

use std::slice::from_ref;
use std::time::Duration;

use anyhow::Result;

use super::Observation;
use crate::model::flake::Condition;
use crate::model::test::{Status, TestResult};
use crate::runner::suite::logfile::{LoggedBinary, LoggedProcess};
use crate::runner::verdict;
use crate::sandbox::supervisor::{ProcessOptions, ProcessSpec};

type Variables = &'static [(&'static str, &'static str)];

/// Written as rules, so that they need no database of zones.
const TIME_ZONES: &[Variables] = &[&[("TZ", "LINT-14")], &[("TZ", "SST11")], &[("TZ", "NPT-5:45")]];
const LOCALES: &[Variables] = &[
    &[("LANG", "tr_TR.UTF-8"), ("LC_ALL", "tr_TR.UTF-8")],
    &[("LANG", "C"), ("LC_ALL", "C")],
    &[("LANG", "de_DE.UTF-8"), ("LC_ALL", "de_DE.UTF-8"), ("LANGUAGE", "de")],
];
const ENVIRONMENTS: &[Variables] = &[
    &[("CI", "true"), ("GITHUB_ACTIONS", "true"), ("NO_COLOR", "1"), ("TERM", "dumb")],
    &[("RUST_LOG", "trace"), ("RUST_BACKTRACE", "1"), ("CLICOLOR_FORCE", "1"), ("COLUMNS", "40")],
    &[("HOME", "/nonexistent"), ("USER", "other"), ("LOGNAME", "other")],
];
/// Milliseconds of running, then of being stopped. Stopping a process starves it on any machine, and
/// loads none.
const PACES: &[(u64, u64)] = &[(2, 60), (3, 250), (1, 15), (10, 130)];
const COPIES: usize = 4;
const MOST_THREADS: usize = 16;

/// One try of the test `name`.
pub struct Experiment<'a> {
    pub harness: LoggedBinary<'a>,
    pub name: &'a String,
    pub variant: usize,
    pub siblings: &'a [String],
    pub temporary: &'a str,
}

impl Experiment<'_> {
    pub fn observe(mut self, condition: Condition) -> Result<Observation> {
        let mut own = self.harness.only(self.name, true);
        let mut vary = |choices: &[Variables]| {
            let chosen = choices[self.variant % choices.len()];
            own.variables.extend(
                chosen.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())),
            );
            Some(
                chosen
                    .iter()
                    .map(|(name, value)| format!("{name}={value}"))
                    .collect::<Vec<_>>()
                    .join(" "),
            )
        };
        let mut setting = None;
        let mut others = &[][..];
        let mut copies = 1;
        match condition {
            Condition::Alone => {}
            Condition::AfterSiblings => return self.in_one_process(1),
            Condition::BesideSiblings => {
                return self.in_one_process(MOST_THREADS.min(self.siblings.len() + 1));
            }
            Condition::Twice => others = from_ref(self.name),
            Condition::AfterSiblingProcesses => others = self.siblings,
            Condition::BesideSiblingProcesses => {
                (others, own.max_parallel) = (self.siblings, MOST_THREADS)
            }
            Condition::Concurrent => (copies, own.max_parallel) = (COPIES, COPIES),
            Condition::Starved => {
                let (slice, pause) = PACES[self.variant % PACES.len()];
                own.options = ProcessOptions {
                    run_slice: Duration::from_millis(slice),
                    pause: Duration::from_millis(pause),
                    ..own.options
                };
                setting = Some(format!("stopped for {pause} ms after every {slice} ms"));
            }
            Condition::OneCpu => own.options.one_cpu = true,
            Condition::TimeZone => setting = vary(TIME_ZONES),
            Condition::Locale => setting = vary(LOCALES),
            Condition::Environment => setting = vary(ENVIRONMENTS),
            Condition::Folder => own.dir = self.temporary.to_owned(),
        }
        let other = |name: &String| ProcessSpec {
            max_parallel: own.max_parallel,
            ..self.harness.only(name, name == self.name)
        };
        let processes = others
            .iter()
            .map(|name| (other(name), from_ref(name)))
            .chain(std::iter::repeat_n((own.clone(), from_ref(self.name)), copies));
        let records = self.harness.run(processes.collect())?;
        let results = records[others.len()..].iter().map(|record| record.only_result(self.name));
        Ok(Observation { results: results.collect(), preceded_by: Vec::new(), setting })
    }

    fn pass(&self, record: &LoggedProcess) -> TestResult {
        TestResult {
            seconds: record.output.took.as_secs_f64(),
            ..TestResult::new(self.name, Status::Passed, "")
        }
    }

    /// libtest runs tests in the order of their names. Only shuffling, which it keeps from stable
    /// toolchains, can put a later one first.
    fn in_one_process(&mut self, threads: usize) -> Result<Observation> {
        let names = [self.siblings, from_ref(self.name)].concat();
        let mut process = self.harness.process.clone();
        process.variables.push(("RUSTC_BOOTSTRAP".into(), "1".into()));
        process.command.extend([
            "--exact".into(),
            "--include-ignored".into(),
            format!("--test-threads={threads}"),
        ]);
        if self.variant > 0 {
            process
                .command
                .extend(["-Zunstable-options".into(), format!("--shuffle-seed={}", self.variant)]);
        }
        process.command.extend_from_slice(&names);
        let record = self.harness.run(vec![(process, &names)])?.remove(0);

        let place = record.logged.iter().position(|(name, _)| name == self.name);
        let before = &record.logged[..place.unwrap_or(record.logged.len())];
        // With one thread, libtest names a test as it starts it.
        let last_started =
            record.output.stdout.rsplit("\ntest ").next().and_then(|line| line.split(' ').next());
        let result = match place.map(|place| record.logged[place].1) {
            _ if threads == 1 && before.is_empty() => None,
            Some(Status::Failed) => {
                record.results().into_iter().find(|result| result.test.name == *self.name)
            }
            Some(_) => Some(self.pass(&record)),
            None if threads == 1 && last_started == Some(self.name)
                || before.len() == self.siblings.len() =>
            {
                Some(verdict::conclude(self.name, None, &record.output))
            }
            None => None,
        };
        let preceded_by = before.iter().map(|(name, _)| name.clone()).collect();
        Ok(Observation { results: result.into_iter().collect(), preceded_by, setting: None })
    }
}
