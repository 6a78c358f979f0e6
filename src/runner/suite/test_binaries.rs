//! Builds the test binaries that `cargo test` would run.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use anyhow::Result;
use cargo_metadata::{Artifact, Target};

use super::Suite;
use super::early::{self, EarlyRun};
use super::logfile::LoggedProcess;
use crate::model::problem::problem;
use crate::model::suite::Selection;
use crate::model::test::{Proof, Status, TargetKind, TestResult, TestTarget};
use crate::project::cargo::layout::Package;
use crate::runner::build_output::{BuildOutput, not_built};
use crate::runner::copy::freshness;
use crate::runner::session::{CargoSettings, Session};
use crate::runner::{RunContext, RunError, cargo, list, remap_paths};
use crate::sandbox::supervisor::{ProcessSpec, Supervisor};

pub struct TestBinary {
    pub target: TestTarget,
    /// Its process, with no arguments yet.
    pub process: ProcessSpec,
    pub has_harness: bool,
    /// The tests that the selection leaves, ignored ones included.
    pub names: Vec<String>,
    /// Its first run, if that took place during the build.
    pub ran_early: Cell<Option<LoggedProcess>>,
}

pub struct TestBinaries {
    pub ready: Vec<TestBinary>,
    /// A result for each target that did not compile, or cannot list its tests.
    pub failures: Vec<TestResult>,
    pub tester: Supervisor,
}

/// Files a failure that belongs to no one target under the build as a whole.
pub fn build_failure(failure: TestResult) -> TestResult {
    failure.in_target(&TestTarget::named(TargetKind::Command, "build"), Proof::Build)
}

/// The options that choose packages and features, for any of cargo's commands.
pub fn packages(context: &RunContext<'_>, selection: &Selection) -> Vec<String> {
    let layout = &context.snapshot.layout;
    let manifest = context.in_sandbox(&layout.workspace.join("Cargo.toml"));
    let has =
        |option: &str| selection.cargo.iter().any(|arg| arg.split('=').next() == Some(option));
    let is_chosen = has("--package") || has("--workspace") || has("--all");
    let everything = !is_chosen && (!layout.has_default_members || has("--exclude"));
    let own = [format!("--manifest-path={manifest}")]
        .into_iter()
        .chain(everything.then(|| "--workspace".into()));
    own.chain(selection.cargo.iter().cloned()).collect()
}

/// If the binaries are for a `suite`, some may run while others are still being built.
pub(in crate::runner) fn build(
    session: &mut Session<'_>,
    selection: &Selection,
    suite: Option<&Suite>,
) -> Result<TestBinaries, RunError> {
    let context = session.context;
    session.materialize_tree(CargoSettings::Filtered)?;
    let mut tester = session.tester()?;
    let may_run_early = suite.is_some_and(|suite| early::is_allowed(session, suite));
    let Session { builder, dependencies, .. } = session;
    let mut compile =
        |watch: &mut dyn FnMut(&BuildOutput)| compile(context, builder, selection, watch);
    let ((built, targets), mut early) = match dependencies.as_ref().filter(|_| may_run_early) {
        Some(found) => early::during(context, &found.resolution, &mut tester, selection, compile)?,
        None => (compile(&mut |_| {})?, Vec::new()),
    };
    if built.failed && built.suggests_damage() && session.clear_build_cache()? {
        return build(session, selection, None);
    }
    let mut failures = unbuilt(&built, &targets)?;
    if !built.artifacts.is_empty() {
        session.start_services()?;
    }

    let mut ready = Vec::new();
    let mut is_damaged = false;
    for (key, artifact) in &built.artifacts {
        let Some((package, resolution)) = package_of(context, artifact).zip(session.resolution())
        else {
            continue;
        };
        let target = TestTarget { package: package.name.clone(), ..targets[key].clone() };
        let process = list::process(context, package, resolution, &built, artifact);
        let has_harness = !package.custom_harnesses.contains(&(target.kind, target.name.clone()));
        // What was built later may have changed a binary's environment, and then its early run does not count.
        let ran = early.extract_if(.., |run: &mut EarlyRun| run.process == process).next();
        let (names, ran_early) = match ran {
            Some(run) => (Ok(run.names), Some(run.outcome)),
            None if has_harness => (list::list(&mut tester, &process, &selection.harness), None),
            None => (Ok(Vec::new()), None),
        };
        let ran_early = Cell::new(ran_early);
        match names {
            Ok(names) => ready.push(TestBinary { target, process, has_harness, names, ran_early }),
            Err(error) => {
                let failure = TestResult { status: Status::Crashed, ..error.into_test_result()? };
                is_damaged |= artifact.fresh && list::is_damaged(&failure);
                failures.push(failure.in_target(&target, Proof::Build));
            }
        }
    }
    early.iter().for_each(|_| {
        tracing::debug!("an early run does not count: its binary or environment changed")
    });
    if is_damaged && session.clear_build_cache()? {
        return build(session, selection, None);
    }
    ready.sort_by(|a, b| a.target.cmp(&b.target));
    Ok(TestBinaries { ready, failures, tester })
}

/// Builds the tests, and returns the target that each key of the output stands for.
fn compile(
    context: &RunContext<'_>,
    builder: &mut Supervisor,
    selection: &Selection,
    on_compiled: &mut dyn FnMut(&BuildOutput),
) -> Result<(BuildOutput, BTreeMap<String, TestTarget>)> {
    let targets = RefCell::new(BTreeMap::new());
    let ours = |target: &Target| {
        let target = target_of(context, target)?;
        let key = format!("{:?} {} {}", target.kind, target.name, target.root);
        targets.borrow_mut().insert(key.clone(), target);
        Some(key)
    };
    let mut call = |words: &[&str], built: &mut BuildOutput| {
        let mut arguments: Vec<String> = words.iter().map(|word| (*word).to_owned()).collect();
        arguments.push("--message-format=json".into());
        arguments.extend(packages(context, selection).into_iter().chain(selection.targets.clone()));
        let mut process = cargo::process(context, &arguments);
        cargo::use_huge_pages(context, &mut process);
        cargo::compile_and_watch(context, builder, &process, &ours, built, on_compiled)
    };
    let mut built = BuildOutput::default();
    call(&["test", "--no-run"], &mut built)?;
    // `cargo test` stops at the first target that does not compile, and that should cost only its own tests.
    if !built.errors.is_empty() && context.sandbox.info().compiler.minor() >= cargo::KEEP_GOING {
        let sets_profile = selection
            .cargo
            .iter()
            .any(|arg| arg.starts_with("--profile") || arg == "--release" || arg == "-r");
        let mut words = vec!["build", "--keep-going"];
        words.extend(selection.targets.is_empty().then_some("--tests"));
        words.extend((!sets_profile).then_some("--profile=test"));
        call(&words, &mut built)?;
    }
    freshness::after_build(context, builder, &built.findable)?;
    Ok((built, targets.into_inner()))
}

fn target_of(context: &RunContext<'_>, target: &Target) -> Option<TestTarget> {
    let layout = &context.snapshot.layout;
    let root = remap_paths::in_tree(context, target.src_path.as_str());
    if target.is_custom_build() || !context.snapshot.files.is_file(&root) {
        return None;
    }
    let kind = match target.kind.first()? {
        cargo_metadata::TargetKind::Test => TargetKind::Test,
        cargo_metadata::TargetKind::Bin => TargetKind::Bin,
        cargo_metadata::TargetKind::Example => TargetKind::Example,
        cargo_metadata::TargetKind::Bench => TargetKind::Bench,
        _ => TargetKind::Lib,
    };
    Some(TestTarget {
        package: layout.owner(&root).map(|package| package.name.clone()).unwrap_or_default(),
        kind,
        name: if kind == TargetKind::Lib {
            target.name.replace('-', "_")
        } else {
            target.name.clone()
        },
        root: root.in_workspace(&layout.workspace),
    })
}

fn package_of<'a>(context: &RunContext<'a>, artifact: &Artifact) -> Option<&'a Package> {
    context.snapshot.layout.owner(&remap_paths::in_tree(context, artifact.manifest_path.as_str()))
}

fn unbuilt(built: &BuildOutput, targets: &BTreeMap<String, TestTarget>) -> Result<Vec<TestResult>> {
    let mut failures = Vec::new();
    for (key, errors) in &built.errors {
        // Cargo may have compiled the target more than once.
        let mut seen = std::collections::BTreeSet::new();
        let errors = errors.iter().filter(|error| seen.insert(&error.rendered));
        failures.push(not_built(errors, &built.stderr).in_target(&targets[key], Proof::Build));
    }
    if built.failed && (failures.is_empty() || !built.common_errors.is_empty()) {
        let verdict = not_built(&built.common_errors, &built.stderr);
        let of_the_selection = [
            "did not match any packages",
            "does not contain th",
            "none of the selected packages",
            "no test target named",
            "not found in workspace",
        ];
        if of_the_selection.iter().any(|sign| verdict.message.contains(sign)) {
            return Err(problem(
                verdict.message,
                "check `-p`, `--features`, and `[suite]` in .keep/config.toml",
            ));
        }
        failures.push(build_failure(verdict));
    }
    Ok(failures)
}
