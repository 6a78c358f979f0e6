//! The result of a check.

use std::collections::BTreeSet;
use std::iter::repeat;

use super::json::SummaryJson;
use crate::model::id::Id;
use crate::model::notice::{ChangeKind, Notice, NoticeKind, PinChange};
use crate::model::outcome::{Environment, Outcome};
use crate::model::path::RepoPath;
use crate::model::report::NewApproval;
use crate::model::suite::Cluster;
use crate::model::test::{FileResult, Status, TestResult};
use crate::ui::notices;

/// The number of ids that a suggested command spells out.
pub(super) const MOST_NAMED: usize = 4;

#[derive(Debug, Default)]
pub enum CheckResult {
    /// Something changed without approval, so nothing was run.
    Refused(Vec<PinChange>),
    NothingKept,
    /// The pins hold, and no test was selected to run.
    #[default]
    PinsOnly,
    Ran {
        files: Vec<CheckedFile>,
        environment: Environment,
        cached: bool,
        seconds: f64,
    },
}

#[derive(Debug, Default)]
pub struct CheckReport {
    pub result: CheckResult,
    /// The workspace's directory in the repository. Paths in the report start from there.
    pub workspace: RepoPath,
    /// The number of kept tests whose pins hold.
    pub pins: usize,
    /// The number of tests that a selection left out.
    pub filtered_out: usize,
    pub notices: Vec<Notice>,
    pub denied: Vec<NoticeKind>,
    pub approvals: Vec<NewApproval>,
    pub hints: Vec<String>,
    /// The groups of many failures that have one cause.
    pub clusters: Vec<Cluster>,
    /// Whether all that the tests printed is to be shown.
    pub shows_output: bool,
}

/// Ends a command that needs kept tests when they have changed, or there are none. The check is then the
/// command's report.
#[derive(Debug, thiserror::Error)]
#[error("no kept test could be run")]
pub struct NothingRan(pub CheckReport);

#[derive(Debug)]
pub struct CheckedFile {
    pub result: FileResult,
    pub deferred: bool,
    pub is_in_place: bool,
}

impl CheckReport {
    pub fn new(result: CheckResult) -> Self {
        Self { result, ..Self::default() }
    }

    /// Fails with [`NothingRan`] if the pins do not hold, or there are none.
    pub fn require_pins(self) -> anyhow::Result<Self> {
        match self.result {
            CheckResult::Refused(_) | CheckResult::NothingKept => Err(NothingRan(self).into()),
            CheckResult::PinsOnly | CheckResult::Ran { .. } => Ok(self),
        }
    }

    pub fn changes(&self) -> &[PinChange] {
        if let CheckResult::Refused(changes) = &self.result { changes } else { &[] }
    }

    pub fn files(&self) -> &[CheckedFile] {
        if let CheckResult::Ran { files, .. } = &self.result { files } else { &[] }
    }

    pub fn environment(&self) -> Option<&Environment> {
        let CheckResult::Ran { environment, .. } = &self.result else { return None };
        Some(environment)
    }

    pub fn tests(&self) -> impl Iterator<Item = (&CheckedFile, &TestResult)> {
        self.files().iter().flat_map(|file| repeat(file).zip(&file.result.tests))
    }

    /// Lists the results that make the check fail, each with the id of its file.
    pub fn failures(&self) -> impl Iterator<Item = (&Id, &TestResult)> {
        let red = self.tests().filter(|(file, result)| !file.deferred && result.status.is_red());
        red.map(|(file, result)| (&file.result.id, result))
    }

    /// Gives the error, if a denied notice decides the outcome.
    pub fn denial(&self) -> Option<String> {
        notices::denial(self.outcome(), &self.notices, &self.denied)
    }

    /// Lists the files that make the check fail.
    pub fn blocking(&self) -> impl Iterator<Item = &CheckedFile> {
        self.files().iter().filter(|file| !file.deferred && file.result.is_red())
    }

    /// Describes all changes on one line.
    pub fn changes_in_words(&self) -> String {
        self.changes().iter().map(|change| change.message.as_str()).collect::<Vec<_>>().join("; ")
    }

    /// Lists the ids of the changes that `is_wanted` picks, each once.
    pub fn changed_ids(&self, is_wanted: impl Fn(&PinChange) -> bool) -> Vec<&str> {
        let changes = self.changes().iter().filter(|change| is_wanted(change));
        let ids = changes.filter_map(|change| change.id.as_ref()).map(Id::as_str);
        Vec::from_iter(BTreeSet::from_iter(ids))
    }

    /// The command that undoes the changes. Where two sides of a merge were approved, there is no one version to
    /// go back to.
    pub fn restoring_command(&self) -> Option<String> {
        let diverged = self.changed_ids(|change| change.kind == ChangeKind::Diverged);
        let mut ids = self.changed_ids(|_| true);
        ids.retain(|id| !diverged.contains(id));
        let are_spelled_out = ids.len() <= MOST_NAMED || !diverged.is_empty();
        let named = if are_spelled_out { format!(" {}", ids.join(" ")) } else { String::new() };
        (!ids.is_empty()).then(|| format!("cargo keep restore{named}"))
    }

    /// Tells an agent what to do about the changes.
    pub fn way_back(&self) -> String {
        let restore = |command| format!("restore it with `{command}`");
        self.restoring_command()
            .map_or("tell the user that a reviewer must settle it".into(), restore)
    }

    pub fn is_denied(&self, notice: &Notice) -> bool {
        self.denied.contains(&notice.kind)
    }

    pub fn outcome(&self) -> Outcome {
        match self.result {
            CheckResult::Refused(_) => Outcome::TestsChanged,
            _ if self.blocking().next().is_some() => Outcome::Fail,
            _ if self.notices.iter().any(|notice| self.is_denied(notice)) => Outcome::Error,
            CheckResult::NothingKept => Outcome::NothingAccepted,
            CheckResult::PinsOnly | CheckResult::Ran { .. } => Outcome::Pass,
        }
    }

    pub fn counts(&self) -> SummaryJson {
        let mut counts = SummaryJson { filtered_out: self.filtered_out, ..SummaryJson::default() };
        for (file, result) in self.tests() {
            *match result.status {
                Status::Passed => &mut counts.passed,
                Status::NotApplicable => &mut counts.not_applicable,
                _ if file.deferred => &mut counts.deferred,
                _ => &mut counts.failed,
            } += 1;
        }
        counts
    }
}
