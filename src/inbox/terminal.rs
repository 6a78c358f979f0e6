//! The results of `add`, `triage` and `accept`, in words.

use serde_json::Value;

use super::report::{
    AcceptReport, AddReport, DroppedFile, Finding, InboxJson, InboxReport, LeftInInbox,
    ReviewReport, WaitingJson,
};
use crate::model::candidate::{Candidate, CandidateStatus, Mark, OnBase, TRIAL_RUNS};
use crate::model::pin::TestForm;
use crate::model::problem::count;
use crate::model::test::Failure;
use crate::runner::causes::refusal::is_excused;
use crate::ui::failures::explain_failure;
use crate::ui::json::DisputeJson;
use crate::ui::records::show_disputes;
use crate::ui::terminal::{Terminal, Tone};
use crate::ui::text::{first_line, prefixed};
use crate::ui::{Report, fields};

const NO_BUILD_HELP: &str = "correct it and add it again; `-p` and `--features` choose how it is \
                             built, and `--module` reaches private items";
const PASSES_HELP: &str =
    "to see it fail, add it again with `--base REV`, where REV is a commit that still has the bug";

fn status(candidate: &Candidate) -> Option<CandidateStatus> {
    candidate.trial.as_ref().map(|trial| trial.status)
}

fn failures(candidate: &Candidate) -> &[Failure] {
    candidate.trial.as_ref().map_or(&[], |trial| &trial.failures)
}

fn is_refused(candidate: &Candidate) -> bool {
    failures(candidate).iter().any(|failure| is_excused(&failure.message))
}

fn fails_at_times_on_base(candidate: &Candidate) -> bool {
    candidate.trial.as_ref().is_some_and(|it| it.base.is_none() && it.witness.is_some())
        && status(candidate) == Some(CandidateStatus::Passes)
}

fn show_status(candidate: &Candidate, base: Option<&str>, terminal: &Terminal) {
    let (verb, tone, meaning) = describe_trial(candidate, base);
    // A confirmed bug is good news, but `--quiet` must not hide it.
    let is_bug = status(candidate) == Some(CandidateStatus::Confirmed);
    let tone = if is_bug && !terminal.is_chatty() { Tone::Warning } else { tone };
    let is_doctest =
        candidate.placement.in_place.as_ref().is_some_and(|it| it.form == TestForm::Doctest);
    let name =
        if is_doctest { format!("the doctest of {}", candidate.name()) } else { candidate.name() };
    terminal.status(verb, tone, format!("{name} {meaning}"));
}

/// Gives the verb for a candidate's result, and the words that follow its name. `base` names the older code.
pub fn describe_trial(candidate: &Candidate, base: Option<&str>) -> (&'static str, Tone, String) {
    let on_base = candidate.trial.as_ref().and_then(|trial| trial.base);
    let base = base.unwrap_or("the base");
    match on_base.filter(|_| status(candidate) == Some(CandidateStatus::Passes)) {
        Some(OnBase::Fixed) => {
            return ("Catches", Tone::Good, format!("fails on {base}, passes here"));
        }
        Some(OnBase::Passes) => {
            return (
                "Passes",
                Tone::Warning,
                format!("passes on {base} too, so it does not guard this fix"),
            );
        }
        Some(OnBase::NewCode) => {
            return (
                "New code",
                Tone::Neutral,
                format!("passes here, and does not build on {base}"),
            );
        }
        None if fails_at_times_on_base(candidate) => {
            return ("Flaky", Tone::Warning, format!("fails only at times on {base}, passes here"));
        }
        _ => {}
    }
    let always = format!("failed {TRIAL_RUNS} times out of {TRIAL_RUNS}");
    let sometimes = format!("failed in some of {TRIAL_RUNS} runs, but not in all");
    let (verb, tone, meaning) = match status(candidate) {
        Some(CandidateStatus::Confirmed) => ("Confirmed", Tone::Good, always.as_str()),
        Some(CandidateStatus::Flaky) => ("Flaky", Tone::Warning, sometimes.as_str()),
        Some(CandidateStatus::Passes) => ("Passes", Tone::Warning, "shows no bug here"),
        Some(CandidateStatus::NoBuild) if is_refused(candidate) => {
            ("No verdict", Tone::Bad, "may have failed only because of the sandbox")
        }
        Some(CandidateStatus::NoBuild) => ("No-build", Tone::Bad, "could not be run"),
        Some(CandidateStatus::NotApplicable) => {
            ("Not run", Tone::Warning, "is for another platform")
        }
        None => ("Untried", Tone::Neutral, "has not been run as it is now"),
    };
    let before = on_base.map(|result| match result {
        OnBase::Regression => format!(", and passes on {base}: a regression"),
        OnBase::AlreadyFailing => format!(", and fails on {base} too"),
        OnBase::NewCode => format!(", and does not build on {base}"),
        OnBase::Fixed => format!(", and fails on {base}"),
        OnBase::Passes => format!(", and passes on {base}"),
    });
    (verb, tone, meaning.to_owned() + &before.unwrap_or_default())
}

pub fn show_warnings(inbox: &InboxReport, terminal: &Terminal) {
    show_disputes(&inbox.disputes, terminal);
    inbox.refused.iter().for_each(|why| terminal.warning("Skipped", why));
}

pub fn describe_mark(candidate: &Candidate) -> String {
    match (candidate.mark(), &candidate.marking) {
        (None, _) => "not marked".into(),
        (Some(mark), None) => format!("{} by default, and not yet read", mark.name()),
        (Some(mark), Some(marking)) => format!("{}{}", mark.name(), prefixed(": ", &marking.note)),
    }
}

/// Shows all that a person needs in order to mark a candidate.
pub fn show_finding(finding: &Finding, terminal: &Terminal) {
    let Finding { candidate, path, line, hints, answer, .. } = finding;
    show_status(candidate, None, terminal);
    let is_in_place = candidate.placement.in_place.is_some();
    if is_in_place {
        terminal.neutral("In", format!("{path}, with the id {}", candidate.id));
    }
    terminal.detail(match candidate.finding.as_str() {
        "" if is_in_place => "(it has no `///` comment that says what it is about)",
        "" => "(it has no `//!` comment that says what it is about)",
        finding => finding,
    });
    terminal.blank();
    let source = candidate.test_files.source();
    let notes: Vec<_> = hints.iter().map(|hint| (hint.line, hint.message.as_str())).collect();
    terminal.source(&source, line.unwrap_or(1), &notes);
    terminal.blank();
    // After a long file, the finding is out of sight.
    if source.lines().count() > 40 {
        terminal
            .neutral("Finding", format!("{}: {}", candidate.id, first_line(&candidate.finding)));
    }
    show_support(candidate, terminal);
    let witness = candidate.trial.as_ref().and_then(|trial| trial.witness.as_ref());
    let on_base =
        witness.filter(|_| failures(candidate).is_empty()).map(|witness| &witness.failures);
    for Failure { test, message, .. } in on_base.into_iter().flatten() {
        terminal.neutral("On the bug", format!("{test} fails: {message}"));
    }
    for Failure { test, status, message, line } in failures(candidate) {
        let line = line.map(|line| format!(", at or after line {line} above"));
        let fact = format!("{test}{}\n{message}", line.unwrap_or_default());
        terminal.bad(&status.description().to_uppercase(), fact);
    }
    answer.iter().for_each(|answer| terminal.neutral("Answered", answer));
    terminal.neutral("Mark", describe_mark(candidate));
}

fn show_support(Candidate { test_files, .. }: &Candidate, terminal: &Terminal) {
    let mut names: Vec<_> = test_files.files().take(8).map(|file| file.path.with_dots()).collect();
    let more = test_files.files().count() - names.len();
    if more > 0 {
        names.push(format!("{more} more"));
    }
    if !names.is_empty() {
        terminal.neutral("With", names.join(", "));
    }
}

impl Report for AddReport {
    fn show(&self, terminal: &Terminal) {
        for id in &self.already_kept {
            terminal.neutral("Unchanged", format!("{id} is kept already"));
        }
        let Some(environment) = self.environment.as_ref().filter(|_| !self.findings.is_empty())
        else {
            if let Some(base) = self.base.as_ref().filter(|_| self.already_kept.is_empty()) {
                terminal
                    .neutral("Nothing", format!("was found to keep, in comparison with {base}"));
                terminal
                    .help("`cargo keep add NAME` takes any test, and `--base REV` another base");
            }
            return self.hints.iter().for_each(|hint| terminal.help(hint));
        };
        terminal.good("Ran", format!("{} {environment}", count(self.findings.len(), "candidate")));
        for Finding { candidate, result, .. } in &self.findings {
            show_status(candidate, self.base.as_deref(), terminal);
            let mut tests = result.iter().flat_map(|result| &result.tests);
            if let Some(result) = tests.find(|result| result.status.is_red()) {
                explain_failure(result, terminal);
            }
            show_support(candidate, terminal);
            if candidate.marking.is_some() {
                terminal.neutral("Mark", describe_mark(candidate) + ", as decided before");
            }
        }
        self.hints.iter().for_each(|hint| terminal.help(hint));
        let candidates = || self.findings.iter().map(|finding| &finding.candidate);
        if self.is_dry_run {
            if candidates().any(|candidate| candidate.mark().is_some()) {
                terminal.help("to keep the tests that catch a bug: `cargo keep add`, then `cargo keep accept`");
            }
            return;
        }
        let with = |wanted| candidates().filter(move |candidate| status(candidate) == Some(wanted));
        let advise = |wanted, help| {
            // Most tests of a change are not about a bug, and need no advice.
            let is_copy = |candidate: &Candidate| candidate.placement.in_place.is_none();
            let unmarked = with(wanted)
                .filter(|it| !is_refused(it) && !fails_at_times_on_base(it))
                .filter(|it| it.mark().is_none() && (is_copy(it) || self.findings.len() == 1));
            let ids: Vec<&str> = unmarked.map(|candidate| candidate.id.as_str()).collect();
            if !ids.is_empty() {
                terminal.help(format!("{}: {help}", ids.join(", ")));
            }
        };
        advise(CandidateStatus::NoBuild, NO_BUILD_HELP);
        advise(CandidateStatus::Passes, PASSES_HELP);
        for Candidate { id, .. } in with(CandidateStatus::Flaky) {
            let why = "a test that fails only sometimes guards little";
            terminal.help(format!("{why}; `cargo keep flake {id}` finds out why it does"));
        }
        if candidates().any(|candidate| candidate.mark() == Some(Mark::Real)) {
            terminal.help(
                "a test that fails may still be wrong; read it with `cargo keep triage`, then \
                 `cargo keep accept`",
            );
        }
    }

    fn json(&self) -> Value {
        fields(self)
    }
}

impl Report for ReviewReport {
    fn show(&self, terminal: &Terminal) {
        for DroppedFile { path, reason } in &self.dropped {
            terminal.warning("Dropped", format!("the agent's change to {path}: {reason}"));
        }
        self.added.show(terminal);
        if self.added.findings.is_empty() {
            let fact = format!("the agent wrote no new test; what it printed is in {}", self.log);
            terminal.neutral("Finished", &fact);
        } else if self.added.findings.iter().any(|finding| finding.candidate.must_be_seen) {
            let help =
                "a new test is not kept until it is marked; read it with `cargo keep triage`";
            terminal.help(help);
        }
    }

    fn json(&self) -> Value {
        fields(self)
    }
}

impl Report for InboxReport {
    fn show(&self, terminal: &Terminal) {
        show_warnings(self, terminal);
        if self.findings.is_empty() {
            let fact =
                "no candidate is in the inbox; `cargo keep add` finds the tests of this change";
            return terminal.neutral("Empty", fact);
        }
        for Finding { candidate, hints, answer, .. } in &self.findings {
            show_status(candidate, None, terminal);
            if candidate.name() != candidate.id.as_str() {
                terminal.detail(format!("id: {}", candidate.id));
            }
            terminal.detail(first_line(&candidate.finding));
            for Failure { test, message, .. } in failures(candidate) {
                terminal.detail(format!("{test}: {message}").trim_start_matches(": "));
            }
            for hint in hints {
                terminal.detail(format!("hint, line {}: {}", hint.line, hint.message));
            }
            if let Some(question) = candidate.question() {
                let id = &candidate.id;
                let help = format!("none yet; `cargo keep triage --answer {id}=TEXT` gives one");
                let answer = answer.as_ref().unwrap_or(&help);
                terminal.detail(format!("question: {question}\nanswer: {answer}"));
            }
            terminal.detail(format!("mark: {}", describe_mark(candidate)));
        }
        terminal.help(
            "read one with `cargo keep show ID`, and mark it real, intended, noise or \
             rewrite:\ncargo keep triage --mark ID=MARK [--note TEXT]",
        );
    }

    fn json(&self) -> Value {
        fields(InboxJson {
            candidates: self.findings.iter().map(WaitingJson::of).collect(),
            disputes: DisputeJson::all(&self.disputes),
            refused: &self.refused,
        })
    }
}

impl Report for AcceptReport {
    fn show(&self, terminal: &Terminal) {
        for id in &self.kept {
            terminal.good("Kept", format!("{id}, pinned as .keep/tests/{id}.rs"));
        }
        for id in &self.decided {
            terminal.good(
                "Decided",
                format!("not to keep {id}, and noted that in .keep/decisions.json"),
            );
        }
        for LeftInInbox { id, reason } in &self.waiting {
            terminal.neutral("Waiting", format!("{id} stays in the inbox: {reason}"));
        }
        if self.unseen > 0 {
            let were = if self.unseen == 1 { "was" } else { "were" };
            let tests = count(self.unseen, "test");
            terminal.warning("Unread", format!("{tests} {were} kept without being read in triage"));
        }
        self.followed_up.iter().for_each(|written| written.show(terminal));
        self.hints.iter().for_each(|hint| terminal.help(hint));
        if self.kept.is_empty() && self.decided.is_empty() && self.followed_up.is_none() {
            terminal.neutral("Unchanged", "no candidate is ready to accept");
            terminal.help(if self.waiting.is_empty() {
                "`cargo keep add` finds the tests of this change"
            } else {
                "`cargo keep triage` marks them"
            });
        }
    }

    fn json(&self) -> Value {
        fields(self)
    }
}
