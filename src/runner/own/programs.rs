//! Building the test binaries that `cargo test` would run.

use std::cell::RefCell;
use std::collections::BTreeMap;

use anyhow::Result;
use cargo_metadata::{Artifact, Target};

use super::failure_of;
use crate::model::path;
use crate::model::problem::problem;
use crate::model::suite::{OwnResult, Selection, TargetKind, TestTarget};
use crate::model::verdict::{Case, Status};
use crate::project::cargo::layout::Package;
use crate::runner::built::Built;
use crate::runner::session::{CargoSettings, Session};
use crate::runner::{Context, build, execute, explain, freshness};
use crate::sandbox::supervisor::{Process, Supervisor};

pub struct Program {
    pub unit: TestTarget,
    /// With no arguments yet.
    pub process: Process,
    pub has_harness: bool,
    /// The tests that the selection leaves, ignored ones included.
    pub names: Vec<String>,
}

#[derive(Default)]
pub struct Programs {
    pub ready: Vec<Program>,
    /// One for each unit that did not compile, or cannot list its tests.
    pub failures: Vec<OwnResult>,
    /// None, if the run got no further than that.
    pub tester: Option<Supervisor>,
}

impl Programs {
    fn none(verdict: Case) -> Self {
        Self {
            failures: vec![failure_of(&TestTarget::named(TargetKind::Command, "build"), verdict)],
            ..Self::default()
        }
    }
}

/// The options that choose packages and features, for any of cargo's commands.
pub fn packages(context: &Context<'_>, selection: &Selection) -> Vec<String> {
    let layout = &context.snapshot.layout;
    let manifest = context.in_sandbox(&path::join(&layout.workspace, "Cargo.toml"));
    let has =
        |option: &str| selection.cargo.iter().any(|arg| arg.split('=').next() == Some(option));
    let is_chosen = has("--package") || has("--workspace") || has("--all");
    let everything = !is_chosen && (!layout.has_default_members || has("--exclude"));
    let own = [format!("--manifest-path={manifest}")]
        .into_iter()
        .chain(everything.then(|| "--workspace".into()));
    own.chain(selection.cargo.iter().cloned()).collect()
}

pub fn build(session: &mut Session<'_>, selection: &Selection) -> Result<Programs> {
    let context = session.context;
    if let Err(verdict) = session.lay_out_tree(CargoSettings::Ours)? {
        return Ok(Programs::none(*verdict));
    }
    let mut tester = session.tester()?;
    let (built, units) = compile(session, selection)?;
    if built.failed && built.suggests_damage() && session.start_afresh()? {
        return build(session, selection);
    }
    let mut failures = unbuilt(&built, &units)?;
    if !built.artifacts.is_empty()
        && let Err(verdict) = session.start_services()?
    {
        return Ok(Programs::none(*verdict));
    }

    let (mut ready, mut is_damaged) = (Vec::new(), false);
    for (key, artifact) in &built.artifacts {
        let (Some(package), Some(resolution)) =
            (package_of(context, artifact), session.resolution())
        else {
            continue;
        };
        let unit = TestTarget { package: package.name.clone(), ..units[key].clone() };
        let process = execute::process(context, package, resolution, &built, artifact);
        let has_harness = !package.custom_harnesses.contains(&(unit.kind, unit.name.clone()));
        let names = match has_harness {
            true => execute::list(&mut tester, &process, &selection.harness)?,
            false => Ok(Vec::new()),
        };
        match names {
            Ok(names) => ready.push(Program { unit, process, has_harness, names }),
            Err(verdict) => {
                is_damaged |= artifact.fresh && execute::is_damaged(&verdict);
                failures.push(failure_of(&unit, Case { status: Status::Crashed, ..*verdict }));
            }
        }
    }
    if is_damaged && session.start_afresh()? {
        return build(session, selection);
    }
    ready.sort_by(|a, b| a.unit.cmp(&b.unit));
    Ok(Programs { ready, failures, tester: Some(tester) })
}

/// What was built, and the unit that each key of it stands for.
fn compile(
    session: &mut Session<'_>,
    selection: &Selection,
) -> Result<(Built, BTreeMap<String, TestTarget>)> {
    let (context, units) = (session.context, RefCell::new(BTreeMap::new()));
    let ours = |target: &Target| {
        let unit = unit_of(context, target)?;
        let key = format!("{:?} {} {}", unit.kind, unit.name, unit.root);
        units.borrow_mut().insert(key.clone(), unit);
        Some(key)
    };
    let mut call = |words: &[&str], built: &mut Built| {
        let mut arguments: Vec<String> = words.iter().map(|word| (*word).to_owned()).collect();
        arguments.push("--message-format=json".into());
        arguments.extend(packages(context, selection).into_iter().chain(selection.targets.clone()));
        build::compile(
            context,
            &mut session.builder,
            &build::cargo(context, &arguments),
            ours,
            built,
        )
    };
    let mut built = Built::default();
    call(&["test", "--no-run"], &mut built)?;
    // `cargo test` stops at the first target that does not compile, and that should cost only its own tests.
    if !built.errors.is_empty() && context.sandbox.info().compiler.minor() >= build::KEEP_GOING {
        let sets_profile = selection
            .cargo
            .iter()
            .any(|arg| arg.starts_with("--profile") || arg == "--release" || arg == "-r");
        let mut words = vec!["build", "--keep-going"];
        words.extend(selection.targets.is_empty().then_some("--tests"));
        words.extend((!sets_profile).then_some("--profile=test"));
        call(&words, &mut built)?;
    }
    freshness::after_build(context, &mut session.builder, &built.findable)?;
    Ok((built, units.into_inner()))
}

fn unit_of(context: &Context<'_>, target: &Target) -> Option<TestTarget> {
    let (layout, root) =
        (&context.snapshot.layout, explain::in_tree(context, target.src_path.as_str()));
    let kind = match () {
        () if target.is_custom_build() || !context.snapshot.files.is_file(&root) => return None,
        () if target.is_test() => TargetKind::Test,
        () if target.is_bin() => TargetKind::Bin,
        () if target.is_example() => TargetKind::Example,
        () if target.is_bench() => TargetKind::Bench,
        () => TargetKind::Lib,
    };
    Some(TestTarget {
        package: layout.owner(&root).map(|package| package.name.clone()).unwrap_or_default(),
        kind,
        name: if kind == TargetKind::Lib {
            target.name.replace('-', "_")
        } else {
            target.name.clone()
        },
        root: path::relative(&layout.workspace, &root),
    })
}

fn package_of<'a>(context: &Context<'a>, artifact: &Artifact) -> Option<&'a Package> {
    context.snapshot.layout.owner(&explain::in_tree(context, artifact.manifest_path.as_str()))
}

fn unbuilt(built: &Built, units: &BTreeMap<String, TestTarget>) -> Result<Vec<OwnResult>> {
    let mut failures = Vec::new();
    for (key, errors) in &built.errors {
        // Cargo may have compiled the target more than once.
        let mut seen = std::collections::BTreeSet::new();
        let errors: Vec<_> = errors.iter().filter(|error| seen.insert(&error.rendered)).collect();
        failures.push(failure_of(&units[key], explain::not_built(&errors, &built.stderr)));
    }
    if built.failed && (failures.is_empty() || !built.common_errors.is_empty()) {
        let verdict =
            explain::not_built(&built.common_errors.iter().collect::<Vec<_>>(), &built.stderr);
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
        failures.push(failure_of(&TestTarget::named(TargetKind::Command, "build"), verdict));
    }
    Ok(failures)
}
