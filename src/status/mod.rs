//! `cargo keep status`: where things stand, without running anything.

mod show;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::check::latest;
use crate::in_place::TestIndex;
use crate::inbox::report::{Finding, WaitingJson};
use crate::inbox::{count_keepable, describe_mark, describe_trial};
use crate::model::candidate::{Candidate, Mark};
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::outcome::shorten;
use crate::model::problem::count;
use crate::model::report::Dispute;
use crate::store::runs::RunHistory;
use crate::trust::Audit;
use crate::ui::json::DisputeJson;
use crate::ui::records::show_disputes;
use crate::ui::terminal::{Terminal, Tone};
use crate::ui::text::{first_line, prefixed};
use crate::ui::{Report, fields};
use crate::workspace::Workspace;
pub use show::{ShowArgs, ShownCandidateJson, ShownJson, show};

/// More tests than this in one state are counted, not listed, unless they are red or changed.
const MOST_LISTED: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "State")]
pub enum KeptState {
    Green,
    Red,
    /// It has not been run on the tree as it is now.
    Unchecked,
    Deferred,
    Changed,
    Retired,
}

impl KeptState {
    const WORST_FIRST: [Self; 6] =
        [Self::Changed, Self::Red, Self::Deferred, Self::Unchecked, Self::Green, Self::Retired];

    fn of(audit: &Audit, history: &RunHistory, tree: &Digest, id: &Id) -> Self {
        let has_changed = || audit.changes.iter().any(|change| change.id.as_ref() == Some(id));
        match (audit.kept.get(id), latest(audit, history, id).filter(|run| run.tree == *tree)) {
            (None, _) if has_changed() => Self::Changed,
            (None, _) => Self::Retired,
            (Some(kept), _) if kept.head.content.deferred => Self::Deferred,
            (_, None) => Self::Unchecked,
            (_, Some(run)) if run.result.is_red() => Self::Red,
            (_, Some(_)) => Self::Green,
        }
    }

    fn show(self, fact: &str, terminal: &Terminal) {
        let tone = match self {
            Self::Green => Tone::Good,
            Self::Red | Self::Changed => Tone::Bad,
            Self::Deferred => Tone::Warning,
            Self::Unchecked | Self::Retired => Tone::Neutral,
        };
        terminal.status(self.into(), tone, fact);
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Listed")]
pub struct ListedTest {
    pub id: Id,
    pub state: KeptState,
    pub finding: String,
    /// Whether it is known to have failed on some code. If not, it may guard nothing.
    pub seen_to_fail: bool,
}

impl ListedTest {
    fn new(audit: &Audit, history: &RunHistory, tree: &Digest, id: &Id) -> Self {
        let record = audit.baseline(id).map(|record| &record.content);
        Self {
            id: id.clone(),
            state: KeptState::of(audit, history, tree, id),
            finding: record.map_or("", |record| &record.finding).to_owned(),
            seen_to_fail: record.is_some_and(|record| record.witness.is_some())
                || history.red.contains_key(id),
        }
    }
}

pub struct StatusReport {
    pub tests: Vec<ListedTest>,
    pub inbox: Vec<Finding>,
    /// The number of tests in the change that are neither kept nor in the inbox.
    keepable: usize,
    pub dropped_in: usize,
    drafts: Vec<Id>,
    pub disputes: Vec<Dispute>,
    /// The project's own tests that have failed and then passed.
    flaky: Vec<String>,
    has_changes: bool,
}

pub fn status(workspace: &Workspace<'_>) -> Result<StatusReport> {
    let store = workspace.lock()?;
    let audit = workspace.audit(&store)?;
    let inbox = store.inbox()?;
    let history = workspace.runs().history()?;
    let drafts = store.drafts()?;
    let snapshot = workspace.working_tree()?;
    let tree = snapshot.files.digest();
    let decisions = store.settled()?;
    let index = TestIndex::new(&snapshot);
    let finding = |candidate| Finding::new(candidate, None, &index, &decisions);
    let listed = |id| ListedTest::new(&audit, &history, &tree, id);
    let mut report = StatusReport {
        tests: audit.ids().into_iter().map(listed).collect(),
        dropped_in: inbox.dropped.len(),
        inbox: inbox.candidates.into_iter().map(finding).collect(),
        keepable: 0,
        drafts: drafts.into_iter().collect(),
        disputes: workspace.disputes(&store)?,
        flaky: history.flaky.into_iter().collect(),
        has_changes: !audit.changes.is_empty(),
    };
    drop(store);
    // An edited kept test would count as a new one. A base that cannot be found is for `add` to report.
    if !report.has_changes {
        report.keepable = count_keepable(workspace).unwrap_or_default();
    }
    Ok(report)
}

impl StatusReport {
    pub fn in_state(&self, state: KeptState) -> impl Iterator<Item = &ListedTest> {
        self.tests.iter().filter(move |test| test.state == state)
    }

    pub fn candidates(&self) -> impl Iterator<Item = &Candidate> {
        self.inbox.iter().map(|finding| &finding.candidate)
    }

    /// Chooses the one command to run next, and says why.
    fn next(&self) -> (String, &'static str) {
        let any = |state| self.in_state(state).next().is_some();
        // Most tests of a change catch no bug, and nobody has to look at those.
        let matters = |it: &&Candidate| {
            it.placement.in_place.is_none() || it.must_be_seen || it.mark().is_some()
        };
        let candidates = || self.candidates().filter(matters);
        let (command, why) = if self.has_changes {
            ("check".into(), "to see which kept test has changed, and what to do")
        } else if self.dropped_in > 0 || candidates().any(|new| new.marking.is_none()) {
            ("triage".into(), "to look at the new candidates")
        } else if candidates().any(|candidate| candidate.mark() != Some(Mark::Rewrite)) {
            ("accept".into(), "to act on the marks")
        } else if !self.drafts.is_empty() {
            ("accept --keep-edits".into(), "once the drafts are ready")
        } else if let Some(dispute) = self.disputes.first() {
            let why = "to read a disputed test; then edit, defer or retire it, or dismiss the dispute with `dispute --undo ID`";
            (format!("show {}", dispute.id), why)
        } else if any(KeptState::Unchecked) {
            ("check".into(), "to run the tests on the code as it is now")
        } else if any(KeptState::Red) {
            ("prompt".into(), "to print a brief for whoever fixes the code")
        } else if let Some(candidate) = candidates().next() {
            (format!("show {}", candidate.id), "to read a test that waits to be rewritten")
        } else if self.keepable > 0 {
            ("add".into(), "to see which tests of this change catch a bug")
        } else if self.tests.iter().all(|test| test.state == KeptState::Retired) {
            ("add".into(), "on a branch with a fix and its test; `add --history` finds past ones")
        } else {
            ("add".into(), "for the next bug; commit .keep/ with each fix")
        };
        (format!("cargo keep {command}"), why)
    }
}

impl Report for StatusReport {
    fn show(&self, terminal: &Terminal) {
        if self.tests.is_empty() && self.inbox.is_empty() && self.dropped_in == 0 {
            terminal.neutral("Empty", "no test is kept, and the inbox is empty");
        }
        for state in KeptState::WORST_FIRST {
            let tests = self.in_state(state).count();
            let is_bad = matches!(state, KeptState::Changed | KeptState::Red);
            if tests > MOST_LISTED && !is_bad && !terminal.is_verbose() {
                state.show(&(count(tests, "kept test") + "; `--verbose` lists them"), terminal);
                continue;
            }
            for ListedTest { id, finding, seen_to_fail, .. } in self.in_state(state) {
                let finding = prefixed(": ", &shorten(first_line(finding), 90));
                match state == KeptState::Green && !seen_to_fail {
                    true => {
                        terminal.warning("Green", format!("{id} (never seen to fail){finding}"))
                    }
                    false => state.show(&format!("{id}{finding}"), terminal),
                }
            }
        }
        for candidate in self.candidates() {
            let ((_, _, result), mark) =
                (describe_trial(candidate, None), describe_mark(candidate));
            terminal.neutral("Inbox", format!("{} {result}; {mark}", candidate.id));
        }
        if self.dropped_in > 0 {
            let files = count(self.dropped_in, "file");
            terminal.neutral("Inbox", format!("{files} dropped in and not yet run"));
        }
        if self.keepable > 0 {
            let tests = count(self.keepable, "test");
            terminal.neutral(
                "Unkept",
                format!("this change has {tests} that `cargo keep add` could keep"),
            );
        }
        self.drafts.iter().for_each(|id| terminal.neutral("Draft", id.as_str()));
        show_disputes(&self.disputes, terminal);
        for test in &self.flaky {
            terminal.warning("Flaky", format!("{test}; `cargo keep flake` finds out why"));
        }
        let (command, why) = self.next();
        terminal.good("Next", format!("`{command}`, {why}"));
    }

    fn json(&self) -> Value {
        fields(OverviewJson {
            tests: &self.tests,
            candidates: self.inbox.iter().map(WaitingJson::of).collect(),
            keepable: self.keepable,
            drafts: &self.drafts,
            disputes: DisputeJson::all(&self.disputes),
            flaky: &self.flaky,
            next: &self.next().0,
        })
    }
}

#[derive(Serialize, JsonSchema)]
pub struct OverviewJson<'a> {
    tests: &'a [ListedTest],
    candidates: Vec<WaitingJson<'a>>,
    /// The number of tests in the change that are neither kept nor in the inbox.
    keepable: usize,
    drafts: &'a [Id],
    disputes: Vec<DisputeJson<'a>>,
    flaky: &'a [String],
    next: &'a str,
}
