//! The results of `status` and `show`.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::json::{ListedJson, OverviewJson, ShownCandidateJson, ShownJson};
use crate::inbox::json::WaitingJson;
use crate::inbox::report::Finding;
use crate::inbox::{mark_in_words, show_whole};
use crate::model::candidate::Candidate;
use crate::model::id::Id;
use crate::model::pin::StoreArea;
use crate::model::problem::count;
use crate::model::record::{Record, Witness};
use crate::model::report::Dispute;
use crate::model::test::FileResult;
use crate::model::verdict::shorten;
use crate::ui::failures::{full_name, show_case};
use crate::ui::json::{ApprovalJson, DisputeJson, TestJson};
use crate::ui::records::{record_in_words, show_disputes};
use crate::ui::terminal::{Terminal, Tone};
use crate::ui::{Report, fields, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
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

pub struct StatusReport {
    pub tests: Vec<(Id, KeptState, String)>,
    pub inbox: Vec<Candidate>,
    pub dropped_in: usize,
    pub drafts: Vec<Id>,
    pub disputes: Vec<Dispute>,
    /// The project's own tests that have failed and then passed.
    pub flaky: Vec<String>,
    /// The one command to run next, and why.
    pub next: (String, &'static str),
}

pub enum ShowReport {
    Kept {
        id: Id,
        state: KeptState,
        records: Vec<Record>,
        source: Option<String>,
        latest: Option<FileResult>,
    },
    Candidate(Box<Finding>),
}

fn verb(state: KeptState) -> (&'static str, Tone) {
    match state {
        KeptState::Green => ("Green", Tone::Good),
        KeptState::Red => ("Red", Tone::Bad),
        KeptState::Unchecked => ("Unchecked", Tone::Neutral),
        KeptState::Deferred => ("Deferred", Tone::Warning),
        KeptState::Changed => ("Changed", Tone::Bad),
        KeptState::Retired => ("Retired", Tone::Neutral),
    }
}

/// More quiet tests than this are counted, not listed.
const MOST_LISTED: usize = 20;

impl Report for StatusReport {
    fn show(&self, terminal: &Terminal) {
        if self.tests.is_empty() && self.inbox.is_empty() && self.dropped_in == 0 {
            terminal.neutral("Empty", "no test is kept, and the inbox is empty");
        }
        for state in [
            KeptState::Changed,
            KeptState::Red,
            KeptState::Deferred,
            KeptState::Unchecked,
            KeptState::Green,
            KeptState::Retired,
        ] {
            let (verb, tone) = verb(state);
            let these = self.tests.iter().filter(|(_, held, _)| *held == state).collect::<Vec<_>>();
            if these.len() > MOST_LISTED && tone != Tone::Bad && !terminal.is_verbose() {
                terminal.status(
                    verb,
                    tone,
                    format!("{}; `--verbose` lists them", count(these.len(), "test file")),
                );
                continue;
            }
            for (id, _, finding) in these {
                let words = Some(text::first_line(finding))
                    .filter(|words| !words.is_empty())
                    .map(|words| format!(": {}", shorten(words, 90)));
                terminal.status(verb, tone, format!("{id}{}", words.unwrap_or_default()));
            }
        }
        for candidate in &self.inbox {
            let standing = candidate.trial.as_ref().map_or("untried", |trial| trial.status.name());
            terminal.neutral(
                "Inbox",
                format!("{}: {standing}, {}", candidate.id, mark_in_words(candidate)),
            );
        }
        if self.dropped_in > 0 {
            terminal.neutral(
                "Inbox",
                format!("{} dropped in and not yet run", count(self.dropped_in, "file")),
            );
        }
        self.drafts.iter().for_each(|id| terminal.neutral("Draft", id.as_str()));
        show_disputes(&self.disputes, terminal);
        for test in &self.flaky {
            terminal.warning("Flaky", format!("{test}; `cargo keep flake` finds out why"));
        }
        terminal.good("Next", format!("{}  ({})", self.next.0, self.next.1));
    }

    fn json(&self) -> Value {
        fields(OverviewJson {
            tests: self
                .tests
                .iter()
                .map(|(id, state, finding)| ListedJson { id, state: *state, finding })
                .collect(),
            candidates: self.inbox.iter().map(WaitingJson::new).collect(),
            drafts: &self.drafts,
            disputes: DisputeJson::all(&self.disputes),
            flaky: &self.flaky,
            next: &self.next.0,
        })
    }
}

fn witness_in_words(witness: Option<&Witness>) -> String {
    match witness.map(|witness| (&witness.commit, &witness.changes)) {
        Some((Some(commit), None)) => format!("it failed on commit {}", commit.short()),
        Some((Some(commit), Some(_))) => {
            format!("it failed on commit {} with uncommitted changes", commit.short())
        }
        Some((None, _)) => "it failed on code that was in no commit".into(),
        None => "none; it was never seen to fail".into(),
    }
}

impl Report for ShowReport {
    fn show(&self, terminal: &Terminal) {
        let (id, state, records, source, latest) = match self {
            ShowReport::Candidate(finding) => return show_whole(finding, terminal),
            ShowReport::Kept { id, state, records, source, latest } => {
                (id, state, records, source, latest)
            }
        };
        let (verb, tone) = verb(*state);
        terminal.status(verb, tone, id.as_str());
        if let Some(Record { content: record, .. }) = records.last() {
            let placement = &record.pin.placement;
            terminal.detail(&record.finding);
            let extras = [
                placement.module.as_ref().map(|module| format!(", inside {module}")),
                Some(placement.features.join(", "))
                    .filter(|list| !list.is_empty())
                    .map(|list| format!(", with features {list}")),
                placement.platform.as_ref().map(|platform| format!(", on {platform} only")),
            ];
            let extras: String = extras.into_iter().flatten().collect();
            terminal.neutral(
                "Runs",
                format!(
                    "{} as {} of package {}{extras}",
                    record.pin.tests.join(", "),
                    placement.path,
                    placement.package
                ),
            );
            for (part, digest) in record.pin.parts() {
                terminal.neutral("Pinned", format!("{digest}  {}", StoreArea::Kept.path(id, part)));
            }
            terminal.neutral("Witness", &witness_in_words(record.witness.as_ref()));
            for failure in record.witness.iter().flat_map(|witness| &witness.failures) {
                terminal.faint(format!("{}: {}", failure.test, failure.message));
            }
        }
        records.iter().for_each(|record| terminal.neutral("Record", &record_in_words(record)));
        if let Some(source) = source {
            terminal.blank();
            terminal.source(source, &[]);
        }
        for case in
            latest.iter().flat_map(|result| &result.tests).filter(|case| case.status.is_red())
        {
            terminal.blank();
            show_case(&format!("{}, when it last ran", full_name(id, case)), case, terminal);
        }
    }

    fn json(&self) -> Value {
        match self {
            ShowReport::Candidate(finding) => fields(ShownCandidateJson {
                candidate: WaitingJson::of(finding),
                state: "candidate",
                source: finding.candidate.test_files.source(),
            }),
            ShowReport::Kept { id, state, records, source, latest } => {
                let newest = records.last().map(|record| &record.content);
                fields(ShownJson {
                    test: ListedJson {
                        id,
                        state: *state,
                        finding: newest.map_or("", |record| &record.finding),
                    },
                    package: newest.map(|record| record.pin.placement.package.as_str()),
                    sha256: newest.map(|record| record.pin.sha256.as_str()),
                    witness: newest.and_then(|record| {
                        Some(record.witness.as_ref()?.commit.as_ref()?.as_str())
                    }),
                    source: source.as_deref(),
                    records: records.iter().map(|record| ApprovalJson::new(id, record)).collect(),
                    tests: latest
                        .iter()
                        .flat_map(|result| &result.tests)
                        .map(|case| TestJson::new(id, case, *state == KeptState::Deferred))
                        .collect(),
                })
            }
        }
    }
}
