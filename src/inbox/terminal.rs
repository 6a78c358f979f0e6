//! The results of `add`, `triage` and `accept`, in words.

use serde_json::Value;

use super::dialogue::show_asides;
use super::json::{AcceptedJson, AddedJson, InboxJson, ReasonJson, WaitingJson, WrittenJson};
use super::report::{AcceptReport, AddReport, Finding, InboxReport, ReviewReport};
use crate::model::candidate::{Candidate, CandidateStatus, Mark, TRIAL_RUNS};
use crate::model::problem::count;
use crate::ui::failures::explain_case;
use crate::ui::json::DisputeJson;
use crate::ui::terminal::{Terminal, Tone};
use crate::ui::{Report, fields, text};

pub fn show_standing(candidate: &Candidate, terminal: &Terminal) {
    let trial = candidate.trial.as_ref();
    let (verb, tone, meaning) = match trial.map(|trial| trial.status) {
        Some(CandidateStatus::Confirmed) => {
            ("Confirmed", Tone::Good, format!("failed {TRIAL_RUNS} times out of {TRIAL_RUNS}"))
        }
        Some(CandidateStatus::Flaky) => {
            ("Flaky", Tone::Warning, format!("failed in some of {TRIAL_RUNS} runs, but not in all"))
        }
        Some(CandidateStatus::Passes) => ("Passes", Tone::Warning, "shows no bug here".into()),
        Some(CandidateStatus::NoBuild) => ("No-build", Tone::Bad, "could not be run".into()),
        Some(CandidateStatus::NotApplicable) => {
            ("Not run", Tone::Warning, "is for another platform".into())
        }
        None => ("Untried", Tone::Neutral, "has not been run as it is now".into()),
    };
    let base = trial
        .and_then(|trial| trial.base)
        .map(|base| format!("; {}", base.description()))
        .unwrap_or_default();
    terminal.status(verb, tone, format!("{} {meaning}{base}", candidate.id));
}

pub fn mark_in_words(candidate: &Candidate) -> String {
    match (candidate.mark(), &candidate.marking) {
        (None, _) => "none yet".into(),
        (Some(mark), None) => format!("{} (only the default; nobody has looked)", mark.name()),
        (Some(mark), Some(marking)) if marking.note.is_empty() => mark.name().into(),
        (Some(mark), Some(marking)) => format!("{}: {}", mark.name(), marking.note),
    }
}

pub fn show_failures(candidate: &Candidate, terminal: &Terminal) {
    for failure in candidate.trial.iter().flat_map(|trial| &trial.failures) {
        let line = failure
            .line
            .map(|line| format!(", whose last check to be reached is on line {line}"))
            .unwrap_or_default();
        terminal.bad(
            &failure.status.description().to_uppercase(),
            format!("{}{line}\n{}", failure.test, failure.message),
        );
    }
}

/// All that a person needs in order to mark it.
pub fn show_whole(Finding { candidate, hints, answer, .. }: &Finding, terminal: &Terminal) {
    show_standing(candidate, terminal);
    terminal.detail(if candidate.finding.is_empty() {
        "(it has no `//!` comment that says what it is about)"
    } else {
        &candidate.finding
    });
    terminal.blank();
    terminal.source(
        &candidate.test_files.source(),
        &hints.iter().map(|hint| (hint.line, hint.message.as_str())).collect::<Vec<_>>(),
    );
    terminal.blank();
    // After a long file, the finding is out of sight.
    if candidate.test_files.source().lines().count() > 40 {
        terminal.neutral(
            "Finding",
            format!("{}: {}", candidate.id, text::first_line(&candidate.finding)),
        );
    }
    show_support(candidate, terminal);
    show_failures(candidate, terminal);
    answer.iter().for_each(|answer| terminal.neutral("Answered", answer));
    terminal.neutral("Mark", &mark_in_words(candidate));
}

fn show_support(candidate: &Candidate, terminal: &Terminal) {
    let mut names: Vec<String> =
        candidate.test_files.files().take(8).map(|file| file.path.below("")).collect();
    let more = candidate.test_files.files().count() - names.len();
    if more > 0 {
        names.push(format!("{more} more"));
    }
    if !names.is_empty() {
        terminal.neutral("With", &names.join(", "));
    }
}

impl Report for AddReport {
    fn show(&self, terminal: &Terminal) {
        self.already_kept
            .iter()
            .for_each(|id| terminal.neutral("Unchanged", format!("{id} is kept already")));
        let Some(environment) = &self.environment else { return };
        terminal.good("Ran", format!("{} {environment}", count(self.findings.len(), "candidate")));
        for Finding { candidate, result, .. } in &self.findings {
            show_standing(candidate, terminal);
            result
                .iter()
                .flat_map(|result| &result.tests)
                .find(|case| case.status.is_red())
                .inspect(|case| explain_case(case, terminal));
            show_support(candidate, terminal);
            if candidate.marking.is_some() {
                terminal
                    .neutral("Mark", format!("{}, as decided before", mark_in_words(candidate)));
            }
        }
        self.hints.iter().for_each(|hint| terminal.help(hint));
        let those = |wanted| {
            let is_wanted = |it: &&Candidate| {
                it.mark().is_none() && it.trial.as_ref().is_some_and(|t| t.status == wanted)
            };
            let candidates = self.findings.iter().map(|finding| &finding.candidate);
            candidates.filter(is_wanted).map(|it| it.id.as_str()).collect::<Vec<_>>()
        };
        let advice = [
            (
                CandidateStatus::NoBuild,
                "correct it and add it again; `-p` and `--features` choose how it is built, and \
                 `--module` reaches private items",
            ),
            (
                CandidateStatus::Passes,
                "for a bug that is fixed already, add it again with `--base REV`, a commit that \
                 has the bug",
            ),
        ];
        for (ids, help) in advice.map(|(standing, help)| (those(standing), help)) {
            if !ids.is_empty() {
                terminal.help(format!("{}: {help}", ids.join(", ")));
            }
        }
        for Finding { candidate, .. } in &self.findings {
            if candidate.trial.as_ref().is_some_and(|trial| trial.status == CandidateStatus::Flaky)
            {
                terminal.help(format!(
                    "a test that fails only sometimes guards little; `cargo keep flake {}` finds \
                     out why it does",
                    candidate.id
                ));
            }
        }
        if self.findings.iter().any(|finding| finding.candidate.mark() == Some(Mark::Real)) {
            terminal.help(
                "a test that fails may still be wrong; read it with `cargo keep triage`, then \
                 `cargo keep accept`",
            );
        }
    }

    fn json(&self) -> Value {
        fields(AddedJson::from(self))
    }
}

impl Report for ReviewReport {
    fn show(&self, terminal: &Terminal) {
        for (path, why) in &self.dropped {
            terminal.warning("Dropped", format!("the agent's change to {path}: {why}"));
        }
        self.added.show(terminal);
        if self.added.findings.is_empty() {
            let fact = format!("the agent wrote no new test; what it printed is in {}", self.log);
            terminal.neutral("Finished", &fact);
        } else if self.added.findings.iter().any(|finding| finding.candidate.must_be_seen) {
            terminal.help(
                "a new test is not kept until it is marked; read it with `cargo keep triage`",
            );
        }
    }

    fn json(&self) -> Value {
        fields(WrittenJson::from(self))
    }
}

impl Report for InboxReport {
    fn show(&self, terminal: &Terminal) {
        show_asides(self, terminal);
        if self.findings.is_empty() {
            return terminal.neutral(
                "Empty",
                "no candidate is in the inbox; `cargo keep add FILE` brings one",
            );
        }
        for Finding { candidate, hints, answer, .. } in &self.findings {
            show_standing(candidate, terminal);
            terminal.detail(text::first_line(&candidate.finding));
            candidate.trial.iter().flat_map(|trial| &trial.failures).for_each(|failure| {
                terminal.detail(
                    format!("{}: {}", failure.test, failure.message).trim_start_matches(": "),
                )
            });
            hints.iter().for_each(|hint| {
                terminal.detail(format!("hint, line {}: {}", hint.line, hint.message))
            });
            if let Some(question) = candidate.question() {
                let how = format!(
                    "none yet; `cargo keep triage --answer {}=TEXT` gives one",
                    candidate.id
                );
                terminal.detail(format!(
                    "question: {question}\nanswer: {}",
                    answer.as_ref().unwrap_or(&how)
                ));
            }
            terminal.detail(format!("mark: {}", mark_in_words(candidate)));
        }
        terminal.help(
            "read one with `cargo keep show ID`, and mark it real, intended, noise or \
             rewrite:\ncargo keep triage --mark ID=MARK [--note TEXT]",
        );
    }

    fn json(&self) -> Value {
        fields(InboxJson {
            candidates: WaitingJson::all(&self.findings),
            disputes: DisputeJson::all(&self.disputes),
            refused: &self.refused,
        })
    }
}

impl Report for AcceptReport {
    fn show(&self, terminal: &Terminal) {
        self.kept
            .iter()
            .for_each(|id| terminal.good("Kept", format!("{id}, pinned as .keep/tests/{id}.rs")));
        self.decided.iter().for_each(|id| {
            terminal.good("Decided", format!("{id}, noted in .keep/decisions.json"))
        });
        self.waiting.iter().for_each(|(id, why)| {
            terminal.neutral("Waiting", format!("{id} stays in the inbox: {why}"))
        });
        if self.unseen > 0 {
            let fact = format!(
                "{} of {} kept had only the default mark, and {} never looked at in triage",
                self.unseen,
                self.kept.len(),
                if self.unseen == 1 { "was" } else { "were" }
            );
            terminal.warning("Unseen", &fact);
        }
        self.followed_up.iter().for_each(|written| written.show(terminal));
        self.hints.iter().for_each(|hint| terminal.help(hint));
        if self.kept.is_empty() && self.decided.is_empty() && self.followed_up.is_none() {
            terminal.neutral("Unchanged", "no candidate is ready to accept");
            terminal.help(if self.waiting.is_empty() {
                "`cargo keep add FILE` brings one"
            } else {
                "`cargo keep triage` marks them"
            });
        }
    }

    fn json(&self) -> Value {
        let waiting = self.waiting.iter().map(|(id, reason)| ReasonJson { id, reason }).collect();
        fields(AcceptedJson {
            kept: &self.kept,
            unseen: self.unseen,
            decided: &self.decided,
            waiting,
            followed_up: self.followed_up.as_ref().map(Into::into),
            help: &self.hints,
        })
    }
}
