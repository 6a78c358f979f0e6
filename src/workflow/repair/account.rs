//! Runs and checks, as `report` tells of them.

use anyhow::Result;

use super::measure::kept_name;
use super::reading::tally;
use super::report;
use crate::model::problem::count;
use crate::model::repair::{Account, Reading, Red, RunReport};
use crate::model::report::CheckReport;
use crate::model::verdict::{Outcome, shorten};
use crate::workflow::Workspace;
use crate::workflow::check::CheckRequest;

impl Workspace<'_> {
    /// Newest first.
    pub fn runs(&self) -> Result<Vec<RunReport>> {
        let journals = self.journals();
        let with_dir = |journal: crate::model::repair::Journal| {
            let dir = journals.dir(&journal.id);
            report(journal, &dir)
        };
        Ok(journals.all()?.into_iter().map(with_dir).collect())
    }

    pub fn run_named(&self, typed: &str) -> Result<RunReport> {
        let journal = self.journal_named(typed)?;
        let dir = self.journals().dir(&journal.id);
        Ok(report(journal, &dir))
    }

    /// `typed` is the start of a run's id, or `check`. Without it: the newest run, or else a check.
    pub fn account(&self, typed: Option<&str>) -> Result<Account> {
        let run = match typed {
            Some("check") => None,
            Some(typed) => Some(self.run_named(typed)?),
            None => self.runs()?.into_iter().next(),
        };
        match run {
            Some(run) => Ok(Account::Run(Box::new(run))),
            None => self.check(&CheckRequest::default()).map(of_check),
        }
    }
}

fn of_check(check: CheckReport) -> Account {
    let mut reading = Reading::default();
    for (file, case) in check.cases() {
        let (id, name) = (&file.result.id, kept_name(&file.result.id, case));
        tally(&mut reading.kept, case.status);
        match case.status.is_red() {
            true if file.deferred => drop(reading.left_alone.insert(name, "it is deferred".into())),
            true => reading.red.push(Red {
                name,
                id: Some(id.clone()),
                status: case.status,
                message: shorten(&case.message, 3000),
                location: case.location.clone(),
                log: String::new(),
            }),
            false => {}
        }
    }
    reading
        .unproven
        .push("the project's own tests were not run; `cargo keep suite` runs them".into());
    let skipped = reading.kept.skipped;
    reading.unproven.extend(
        (skipped > 0).then(|| format!("{} kept for another platform", count(skipped, "test"))),
    );
    let ending = match check.outcome() {
        Outcome::TestsChanged => format!("nothing was run, since {}", check.changes_in_words()),
        Outcome::NothingAccepted => "no test is kept".into(),
        Outcome::Pass => "each kept test that blocks ran as it was accepted, and passed".into(),
        _ => format!("{} red", count(reading.red.len(), "kept test")),
    };
    let outcome = check.outcome();
    let reading =
        Box::new(Reading { notices: check.notices, environment: check.environment, ..reading });
    Account::Check { outcome, ending, reading }
}
