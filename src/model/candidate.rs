//! A test that waits in the inbox, and what was decided about it.

use schemars::JsonSchema;
use serde::Serialize;
use strum::{IntoStaticStr, VariantArray};

use super::digest::Digest;
use super::id::Id;
use super::names::TestNames;
use super::path::PackagePath;
use super::pin::{BuildLocation, TestFiles, TestForm};
use super::record::{Author, Witness};
use super::test::{Failure, FileResult, Status};

/// The number of times that a candidate is run.
pub const TRIAL_RUNS: usize = 3;

/// Starts the line of a finding that asks the reviewer something.
pub const QUESTION: &str = "Question:";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, IntoStaticStr)]
#[schemars(rename = "Standing")]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum CandidateStatus {
    Confirmed,
    Flaky,
    Passes,
    NoBuild,
    /// Its `--platform` is not this one, so it was not run.
    NotApplicable,
}

impl CandidateStatus {
    pub fn of(file: &FileResult) -> Self {
        let always_fails = |name: &String| {
            let mut runs = file.tests.iter().filter(|result| result.test.name == *name);
            runs.all(|result| result.status.shows_a_bug())
        };
        match file.not_run_reason() {
            Some(result) if result.status == Status::NotApplicable => Self::NotApplicable,
            Some(_) => Self::NoBuild,
            None if file.names().iter().any(always_fails) => Self::Confirmed,
            None if file.is_red() => Self::Flaky,
            None => Self::Passes,
        }
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// How the run on `--base` compares with the run here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OnBase {
    Regression,
    AlreadyFailing,
    NewCode,
    Fixed,
    Passes,
}

/// The result of running a candidate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trial {
    /// The bytes and placement that were run.
    pub of: Digest,
    pub status: CandidateStatus,
    pub base: Option<OnBase>,
    pub tests: Vec<String>,
    pub failures: Vec<Failure>,
    pub writable: Vec<PackagePath>,
    pub witness: Option<Witness>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, IntoStaticStr, VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Mark {
    Real,
    Intended,
    Noise,
    Rewrite,
}

impl Mark {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A mark that someone chose. It lapses when the candidate changes, so that none is kept unseen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marking {
    pub of: Digest,
    pub mark: Mark,
    pub note: String,
}

#[derive(Clone, Debug)]
pub struct Candidate {
    pub id: Id,
    pub test_files: TestFiles,
    pub placement: BuildLocation,
    pub finding: String,
    pub trial: Option<Trial>,
    pub marking: Option<Marking>,
    /// It was skipped in triage, or an agent wrote it in the course of an `accept`, so it has no default mark.
    pub must_be_seen: bool,
}

impl Candidate {
    pub fn digest(&self) -> Digest {
        self.test_files.digest(&self.placement)
    }

    /// The name of a test in place, or the id of a copied file. A macro call goes by the test that it makes, or
    /// by the first of them that showed a bug.
    pub fn name(&self) -> String {
        let Some(test) = &self.placement.in_place else { return self.id.to_string() };
        let made =
            self.trial.as_ref().filter(|_| test.form == TestForm::MacroCall).and_then(|trial| {
                let failures =
                    trial.witness.as_ref().map_or(&trial.failures, |witness| &witness.failures);
                let failed =
                    failures.iter().map(|failure| &failure.test).find(|name| !name.is_empty());
                failed.or(trial.tests.first().filter(|_| trial.tests.len() == 1))
            });
        let module = test.name.strip_suffix(test.own_name()).unwrap_or_default();
        made.map_or(test.name.clone(), |name| format!("{module}{name}"))
    }

    pub fn names(&self) -> TestNames<'_> {
        let tests = self.trial.as_ref().map_or(&[][..], |trial| &trial.tests);
        TestNames { id: &self.id, placement: Some(&self.placement), tests }
    }

    /// The chosen mark, else the default: real, for a test that was seen to show a bug.
    pub fn mark(&self) -> Option<Mark> {
        let shows_a_bug = |trial: &Trial| {
            trial.status == CandidateStatus::Confirmed || trial.base == Some(OnBase::Fixed)
        };
        let has_default = !self.must_be_seen && self.trial.as_ref().is_some_and(shows_a_bug);
        let default = has_default.then_some(Mark::Real);
        self.marking.as_ref().map(|marking| marking.mark).or(default)
    }

    /// Gives the text after `Question:` in the finding, to the end of that paragraph.
    pub fn question(&self) -> Option<String> {
        let lines = self.finding.lines().map(str::trim);
        let mut lines = lines.skip_while(|line| !line.starts_with(QUESTION));
        let first = lines.next()?.strip_prefix(QUESTION)?;
        let rest = lines.take_while(|line| !line.is_empty());
        let words: Vec<&str> =
            [first].into_iter().chain(rest).flat_map(str::split_whitespace).collect();
        (!words.is_empty()).then(|| words.join(" "))
    }

    pub fn note(&self) -> &str {
        self.marking.as_ref().map_or("", |marking| &marking.note)
    }
}

/// A finding that is settled and not to be raised again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Decision {
    pub id: Id,
    /// The digest of the test's source.
    pub sha256: Digest,
    pub mark: Mark,
    pub finding: String,
    pub note: String,
    /// The failures, which for `intended` show the behaviour that must stay.
    pub failures: Vec<Failure>,
    pub by: Author,
}

/// A person's answer to the question of a finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Answer {
    pub id: Id,
    pub question: String,
    pub answer: String,
    pub by: Author,
    /// No agent has been asked yet to turn it into a test.
    pub pending: bool,
}
