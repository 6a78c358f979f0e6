//! Runs integration tests while cargo is still building others, since neither keeps every CPU busy.
//!
//! That changes the order of the binaries and puts load beside them, so it is only for tests that seem to do nothing
//! but compute. An early run takes the place of a binary's first run, and its failures are retried like any others.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;

use anyhow::Result;
use cargo_metadata::Artifact;

use super::Suite;
use super::logfile::{LoggedBinary, LoggedProcess};
use crate::in_place::Crate;
use crate::model::suite::Selection;
use crate::model::test::TargetKind;
use crate::os::joined;
use crate::project::cargo::resolve::Resolution;
use crate::project::source::{Tokens, sharing};
use crate::runner::build_output::BuildOutput;
use crate::runner::copy::freshness;
use crate::runner::copy::untracked_inputs::InputHints;
use crate::runner::session::Session;
use crate::runner::{RunContext, list};
use crate::sandbox::supervisor::{ProcessEnd, ProcessSpec, Supervisor};

pub struct EarlyRun {
    /// The binary's process, with no arguments yet.
    pub process: ProcessSpec,
    pub names: Vec<String>,
    pub outcome: LoggedProcess,
}

/// Whether nothing asks for one thing at a time, for an order, or for services, which start after the build.
pub fn is_allowed(session: &Session<'_>, suite: &Suite) -> bool {
    let context = session.context;
    let limits_threads =
        suite.selection.harness.iter().any(|flag| flag.starts_with("--test-threads"));
    context.limits.jobs > 1
        && !limits_threads
        && !suite.isolate
        && suite.first.is_empty()
        && context.config.services.is_empty()
        // The program that a library looks for on a test's behalf may not have been built yet.
        && session.mirror.sources_that_find_programs(context.snapshot).next().is_none()
}

/// Calls `build`, which must report its progress to the function that it is given, and runs binaries meanwhile.
pub fn during<T>(
    context: &RunContext<'_>,
    resolution: &Resolution,
    tester: &mut Supervisor,
    selection: &Selection,
    build: impl FnOnce(&mut dyn FnMut(&BuildOutput)) -> Result<T>,
) -> Result<(T, Vec<EarlyRun>)> {
    let log_dir = context.sandbox.scratch()?.home;
    let threads = context.config.jobs;
    let has_ended = &AtomicBool::new(false);
    let (ready, queue) = mpsc::channel();
    let run_queue = move || {
        let mut runs = Vec::new();
        for process in queue.iter().take_while(|_| !has_ended.load(Ordering::Relaxed)) {
            // A binary that cannot list its tests is reported when its turn comes.
            let names = list::list_or_none(tester, &process, &selection.harness)?;
            if !names.is_empty() {
                let mut binary =
                    LoggedBinary { tester, process: &process, log_dir: log_dir.clone() };
                let outcome = binary.run_together(&names, &selection.harness, threads)?;
                // The build may be why it took too long.
                if outcome.output.end != ProcessEnd::Timeout {
                    runs.push(EarlyRun { process, names, outcome });
                }
            }
        }
        anyhow::Ok(runs)
    };
    std::thread::scope(|scope| {
        let runs = scope.spawn(run_queue);
        let mut examined = BTreeSet::new();
        let built = build(&mut |built| {
            // A program from an earlier build must be built again, or removed, before any test can find it.
            let has_news = built.artifacts.keys().any(|key| !examined.contains(key));
            if !has_news || !freshness::holds_only(context, &built.findable) {
                return;
            }
            for (key, artifact) in &built.artifacts {
                if examined.insert(key.clone())
                    && let Some(krate) = computing_test(context, artifact)
                {
                    tracing::debug!("{} may run during the build", artifact.target.name);
                    let _ = ready.send(list::process(
                        context,
                        krate.package,
                        resolution,
                        built,
                        artifact,
                    ));
                }
            }
        });
        has_ended.store(true, Ordering::Relaxed);
        drop(ready);
        Ok((built?, joined(runs)?))
    })
}

/// The crate of `artifact`, if that is an integration test with libtest's harness that seems only to compute.
fn computing_test<'a>(context: &'a RunContext<'_>, artifact: &Artifact) -> Option<&'a Crate<'a>> {
    let is_built = |krate: &&Crate<'_>| {
        krate.kind == TargetKind::Test
            && artifact.target.src_path == context.in_sandbox(&krate.target.path).as_str()
    };
    let krate = context.index.crates.iter().find(is_built).filter(|it| !it.has_custom_harness())?;
    let sources = krate.sources();
    let tokens = Tokens::of(sources.iter().map(String::as_str));
    // A crate for testing may do anything, as trybuild starts cargo.
    let only_computes = sharing::only_computes(&tokens)
        && !krate.package.dev_dependencies.iter().any(|name| tokens.words.contains(name))
        && !InputHints::of_rust(&sources.concat()).finds_programs;
    only_computes.then_some(krate)
}
