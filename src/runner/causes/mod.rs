//! Hints for a failure that may come from how a run here differs from `cargo test`, and not from the code.
//! Each names a difference in `docs/cargo-test.md`, and the way forward.

mod files;
mod known_errors;
pub mod refusal;
mod settings;

use std::collections::BTreeSet;

use anyhow::Result;

use super::{FIRST_ARGUMENT, Job, KeptRun};
use crate::model::test::{Status, TestResult};
use crate::project::Project;
use crate::project::tree::Snapshot;

const TIMEOUT: &str = "`cargo test` has no time limit; if the test is slow and not stuck, raise \
                       `timeout` in .keep/config.toml";
const DEBUG_INFO: &str = "debug info is off unless the project asks for it; if the test reads a \
                          backtrace, set `debug = true` under [profile.dev] in Cargo.toml";
const OUT_OF_SIGHT: &str = "the sandbox sees only the copy of the project, the toolchain, \
                            system directories and your PATH; if the test needs another file of \
                            yours, pass `--sandbox local`";
pub const ARGUMENTS: &str = "a test's process is given arguments that select the test, as it is by \
                             `cargo test NAME`; have the code take its arguments as a parameter, \
                             and call `std::env::args` only in `main`";

const MOST_NAMED: usize = 5;
/// The project's sources are searched for names up to this many bytes.
const MOST_SEARCHED: usize = 16 << 20;

/// The output of a run's failed tests, and the code that they ran.
struct FailureEvidence {
    said: String,
    /// The sources of the red tests, and each file in which a failure lies.
    nearby: String,
    /// The text of `nearby`, and the product's sources.
    sources: String,
}

impl FailureEvidence {
    fn says(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.said.contains(text))
    }

    fn says_word(&self, word: &str) -> bool {
        self.said.split(|c: char| !c.is_alphanumeric() && c != '_').any(|said| said == word)
    }
}

/// Whether a failure quotes an argument that only we pass, and so is surely not the code's bug.
pub fn is_of_our_arguments(result: &TestResult) -> bool {
    result.message.contains(FIRST_ARGUMENT) || result.output.contains(FIRST_ARGUMENT)
}

/// Collects the hints for a run of `jobs`, which are kept tests or candidates.
pub fn hints_for_run(
    project: &Project,
    snapshot: &Snapshot,
    run: &KeptRun,
    jobs: &[Job],
) -> Result<Vec<String>> {
    let red_jobs = jobs.iter().zip(&run.files).filter(|(_, result)| result.is_red());
    let red_jobs: Vec<&Job> = red_jobs.map(|(job, _)| job).collect();
    let mut all =
        hints(project, snapshot, run.environment.is_contained(), &run.failures(), &red_jobs)?;
    all.extend(run.hints.iter().cloned());
    Ok(all)
}

/// `jobs` are the kept tests or candidates that the `red` cases belong to, if they belong to any.
pub fn hints(
    project: &Project,
    snapshot: &Snapshot,
    is_contained: bool,
    red: &[&TestResult],
    jobs: &[&Job],
) -> Result<Vec<String>> {
    if red.is_empty() {
        return Ok(Vec::new());
    }
    let evidence = evidence(snapshot, red, jobs);
    let mut hints = Vec::new();
    hints.extend(files::ignored(project, snapshot, &evidence, jobs)?);
    if evidence.says(files::NOT_FOUND) {
        hints.extend(files::empty_dirs(project, snapshot)?);
    }
    if hints.is_empty() && is_contained && evidence.says(&["No such file", "NotFound"]) {
        hints.push(OUT_OF_SIGHT.to_owned());
    }
    for known in
        known_errors::KNOWN_ERRORS.iter().filter(|known| is_contained || !known.only_if_contained)
    {
        if evidence.says(known.texts) {
            hints.push(known.hint.to_owned());
        }
    }
    hints.extend(settings::variables(snapshot, &evidence));
    hints.extend(settings::rustflags(snapshot));
    let has = |status| red.iter().any(|result| result.status == status);
    if has(Status::TimedOut) {
        hints.push(TIMEOUT.to_owned());
    }
    let backtraces = ["Backtrace", "backtrace::"];
    if evidence.says(&backtraces) || backtraces.iter().any(|word| evidence.nearby.contains(word)) {
        hints.push(DEBUG_INFO.to_owned());
    }
    let reader = if has(Status::LeftEarly) { &evidence.sources } else { &evidence.nearby };
    let may_read_arguments = ["env::args", "::parse()"].iter().any(|call| reader.contains(call));
    if red.iter().any(|result| is_of_our_arguments(result)) {
        hints.push(format!("this failure comes from cargo keep, and is not the bug: {ARGUMENTS}"));
    } else if may_read_arguments && !has(Status::NoBuild) {
        hints.push(ARGUMENTS.to_owned());
    }
    Ok(hints)
}

fn evidence(snapshot: &Snapshot, red: &[&TestResult], jobs: &[&Job]) -> FailureEvidence {
    let Snapshot { files, layout, .. } = snapshot;
    let said =
        red.iter().flat_map(|result| [&result.message, "\n", &result.output, "\n"]).collect();
    let places: BTreeSet<_> =
        red.iter().filter_map(|result| Some(&result.location.as_ref()?.path)).collect();
    let mut nearby: String = places.into_iter().filter_map(|file| snapshot.source(file)).collect();
    nearby.extend(jobs.iter().flat_map(|job| job.test_files.sources()));
    let mut sources = nearby.clone();
    for package in layout.members() {
        for file in files.under(&package.dir).filter(|file| package.has_source(file)) {
            if sources.len() < MOST_SEARCHED {
                sources.extend(files.text(file));
            }
        }
    }
    FailureEvidence { said, nearby, sources }
}
