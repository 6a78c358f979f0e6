//! `status`, `show` and `doctor`, in words.

use serde_json::Value;

use super::terminal::{Terminal, Tone};
use super::{Report, check, fields, findings, text, wire};
use crate::model::problem::count;
use crate::model::record::{Record, Witness};
use crate::model::report::{Diagnosis, Health, ShowReport, State, StatusReport};
use crate::model::verdict::{Outcome, shorten};

fn verb(state: State) -> (&'static str, Tone) {
    match state {
        State::Green => ("Green", Tone::Good),
        State::Red => ("Red", Tone::Bad),
        State::Unchecked => ("Unchecked", Tone::Neutral),
        State::Deferred => ("Deferred", Tone::Warning),
        State::Changed => ("Changed", Tone::Bad),
        State::Retired => ("Retired", Tone::Neutral),
    }
}

/// More quiet tests than this are counted, not listed.
const MOST_LISTED: usize = 20;

impl Report for StatusReport {
    fn show(&self, terminal: &Terminal) {
        if self.tests.is_empty() && self.inbox.is_empty() && self.dropped_in == 0 {
            terminal.status("Empty", Tone::Neutral, "no test is kept, and the inbox is empty");
        }
        for state in [
            State::Changed,
            State::Red,
            State::Deferred,
            State::Unchecked,
            State::Green,
            State::Retired,
        ] {
            let ((verb, tone), these) = (
                verb(state),
                self.tests.iter().filter(|(_, held, _)| *held == state).collect::<Vec<_>>(),
            );
            if these.len() > MOST_LISTED && tone != Tone::Bad && !terminal.is_verbose() {
                terminal.status(
                    verb,
                    tone,
                    &format!("{}; `--verbose` lists them", count(these.len(), "test file")),
                );
                continue;
            }
            for (id, _, finding) in these {
                let words = Some(text::first_line(finding))
                    .filter(|words| !words.is_empty())
                    .map(|words| format!(": {}", shorten(words, 90)));
                terminal.status(verb, tone, &format!("{id}{}", words.unwrap_or_default()));
            }
        }
        for candidate in &self.inbox {
            let standing = candidate.trial.as_ref().map_or("untried", |trial| trial.status.name());
            terminal.status(
                "Inbox",
                Tone::Neutral,
                &format!("{}: {standing}, {}", candidate.id, findings::mark_in_words(candidate)),
            );
        }
        if self.dropped_in > 0 {
            terminal.status(
                "Inbox",
                Tone::Neutral,
                &format!("{} dropped in and not yet run", count(self.dropped_in, "file")),
            );
        }
        self.drafts.iter().for_each(|id| terminal.status("Draft", Tone::Neutral, id.as_str()));
        findings::show_disputes(&self.disputes, terminal);
        for test in &self.flaky {
            terminal.status(
                "Flaky",
                Tone::Warning,
                &format!("{test}; `cargo keep flake` finds out why"),
            );
        }
        terminal.status("Next", Tone::Good, &format!("{}  ({})", self.next.0, self.next.1));
    }

    fn json(&self) -> Value {
        fields(wire::Overview {
            tests: self
                .tests
                .iter()
                .map(|(id, state, finding)| wire::Listed { id, state: *state, finding })
                .collect(),
            candidates: self.inbox.iter().map(wire::Waiting::new).collect(),
            drafts: &self.drafts,
            disputes: wire::Dispute::all(&self.disputes),
            flaky: &self.flaky,
            next: &self.next.0,
        })
    }
}

pub(super) fn record_in_words(Record { record, signature, .. }: &Record) -> String {
    let remarks = [
        record.by.agent.as_ref().map(|agent| format!("in the shell of {agent}")),
        signature.as_ref().map(|_| "signed".to_owned()),
        record.teeth.as_ref().map(|teeth| {
            teeth.why().map_or(teeth.name().to_owned(), |why| format!("unproven: {why}"))
        }),
    ];
    let remarks: String = remarks.iter().flatten().map(|remark| format!(", {remark}")).collect();
    let reason = Some(&record.reason)
        .filter(|reason| !reason.is_empty())
        .map(|reason| format!(": {reason}"));
    format!(
        "{} by {} at {}{remarks}{}",
        record.action.name(),
        record.by.name,
        record.by.at,
        reason.unwrap_or_default()
    )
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
            ShowReport::Candidate(finding) => return findings::show_whole(finding, terminal),
            ShowReport::Kept { id, state, records, source, latest } => {
                (id, state, records, source, latest)
            }
        };
        let (verb, tone) = verb(*state);
        terminal.status(verb, tone, id.as_str());
        if let Some(Record { record, .. }) = records.last() {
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
            terminal.status(
                "Runs",
                Tone::Neutral,
                &format!(
                    "{} as {} of package {}{extras}",
                    record.pin.tests.join(", "),
                    placement.path,
                    placement.package
                ),
            );
            for (part, digest) in record.pin.parts() {
                terminal.status(
                    "Pinned",
                    Tone::Neutral,
                    &format!("{digest}  {}", crate::model::pin::StoreArea::Kept.path(id, part)),
                );
            }
            terminal.status("Witness", Tone::Neutral, &witness_in_words(record.witness.as_ref()));
            for failure in record.witness.iter().flat_map(|witness| &witness.failures) {
                terminal.faint(&format!("{}: {}", failure.test, failure.message));
            }
        }
        records
            .iter()
            .for_each(|record| terminal.status("Record", Tone::Neutral, &record_in_words(record)));
        if let Some(source) = source {
            terminal.blank();
            terminal.source(source, &[]);
        }
        for case in
            latest.iter().flat_map(|result| &result.cases).filter(|case| case.status.is_red())
        {
            terminal.blank();
            check::show_case(
                &format!("{}, when it last ran", check::full_name(id, case)),
                case,
                terminal,
            );
        }
    }

    fn json(&self) -> Value {
        match self {
            ShowReport::Candidate(finding) => fields(wire::ShownCandidate {
                candidate: wire::Waiting::of(finding),
                state: "candidate",
                source: finding.candidate.test_files.source(),
            }),
            ShowReport::Kept { id, state, records, source, latest } => {
                let newest = records.last().map(|record| &record.record);
                fields(wire::Shown {
                    test: wire::Listed {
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
                    records: records.iter().map(|record| wire::Approval::new(id, record)).collect(),
                    tests: latest
                        .iter()
                        .flat_map(|result| &result.cases)
                        .map(|case| wire::Test::new(id, case, *state == State::Deferred))
                        .collect(),
                })
            }
        }
    }
}

impl Report for Vec<Diagnosis> {
    fn outcome(&self) -> Outcome {
        if self.iter().any(|found| found.health == Health::Problem) {
            Outcome::Error
        } else {
            Outcome::Pass
        }
    }

    fn show(&self, terminal: &Terminal) {
        for found in self {
            let (verb, tone) = match found.health {
                Health::Ok => ("Ok", Tone::Good),
                Health::Warning => ("Warning", Tone::Warning),
                Health::Problem => ("Problem", Tone::Bad),
            };
            let help =
                found.help.as_ref().map(|help| format!("\nhelp: {help}")).unwrap_or_default();
            terminal.status(verb, tone, &format!("{}: {}{help}", found.subject, found.detail));
        }
    }

    fn json(&self) -> Value {
        let checks = self.iter().map(|found| wire::Diagnosis {
            name: found.subject,
            status: found.health,
            message: &found.detail,
            help: found.help.as_deref(),
        });
        let error = self
            .iter()
            .find(|found| found.health == Health::Problem)
            .map(|found| found.detail.as_str());
        fields(wire::Diagnoses { checks: checks.collect(), error })
    }
}
