//! Builds the binaries of kept tests.

use anyhow::Result;
use cargo_metadata::Target;

use super::denied_lints;
use super::plan::{Binary, Build, CrateRoot};
use super::run_by_tests::WantedTarget;
use crate::runner::build_output::BuildOutput;
use crate::runner::copy::freshness;
use crate::runner::{RunContext, cargo};
use crate::sandbox::supervisor::Supervisor;

/// Builds the test binaries of `build`, and the `wanted` targets that their tests run.
pub fn build(
    context: &RunContext<'_>,
    builder: &mut Supervisor,
    build: &Build<'_>,
    wanted: &[WantedTarget<'_>],
) -> Result<BuildOutput> {
    let mut built = BuildOutput::default();
    for target in wanted {
        let of_target = build_for_tests(context, builder, build, target)?;
        // Like `cargo test`, pass over a target whose required features are off.
        if of_target.failed && target.is_named && !of_target.mentions(&["requires the features"]) {
            return Ok(of_target);
        }
        built.findable.extend(of_target.findable);
        built.library_dirs.extend(of_target.library_dirs);
        built.scripts.extend(of_target.scripts);
    }
    let (shared, others): (Vec<_>, Vec<_>) =
        build.binaries.iter().partition(|binary| matches!(binary.root, CrateRoot::Shared(_)));
    for binaries in shared.chunks(1).chain([&others[..]]).filter(|binaries| !binaries.is_empty()) {
        if built.common_errors.is_empty() {
            call_cargo(context, builder, build, binaries, Lints::AsWritten, &mut built)?;
        }
    }
    let keeps_going =
        context.sandbox.info().compiler.minor() >= cargo::KEEP_GOING || others.len() < 2;
    for binary in &build.binaries {
        let is_reported = |built: &BuildOutput| {
            built.artifacts.contains_key(&binary.target)
                || built.errors.contains_key(&binary.target)
        };
        if !keeps_going && built.common_errors.is_empty() && !is_reported(&built) {
            call_cargo(context, builder, build, &[binary], Lints::AsWritten, &mut built)?;
        }
        let errors = built.errors.get(&binary.target);
        if errors.is_some_and(|all| {
            all.iter().all(|error| denied_lints::may_allow(context, binary, error))
        }) {
            built.errors.remove(&binary.target);
            call_cargo(context, builder, build, &[binary], Lints::Allowed, &mut built)?;
        }
    }
    freshness::after_build(context, builder, &built.findable)?;
    Ok(built)
}

/// A binary that fails only on lints which [`denied_lints::may_allow`] is built again without them.
#[derive(Clone, Copy, PartialEq)]
enum Lints {
    AsWritten,
    Allowed,
}

fn build_for_tests(
    context: &RunContext<'_>,
    builder: &mut Supervisor,
    build: &Build<'_>,
    target: &WantedTarget<'_>,
) -> Result<BuildOutput> {
    let manifest = context.in_sandbox(&target.package.manifest());
    let words = ["build", "--profile=test", &target.option, "--message-format=json"];
    let mut arguments: Vec<String> = words.map(str::to_owned).into();
    arguments.push(format!("--manifest-path={manifest}"));
    if target.package.name == build.package.name {
        arguments.extend(build.features.iter().map(|feature| format!("--features={feature}")));
    }
    let mut built = BuildOutput::default();
    cargo::compile(context, builder, &cargo::process(context, &arguments), |_| None, &mut built)?;
    Ok(built)
}

fn call_cargo(
    context: &RunContext<'_>,
    builder: &mut Supervisor,
    build: &Build<'_>,
    binaries: &[&Binary<'_>],
    lints: Lints,
    built: &mut BuildOutput,
) -> Result<()> {
    let info = context.sandbox.info();
    let manifest = context.in_sandbox(&build.package.manifest());
    let mut for_rustc = Vec::new();
    if build.is_built_singly(binaries[0]) {
        // rustc would make two object files of each module, and the linker's time follows their number.
        let is_one_file = matches!(binaries[0].root, CrateRoot::Own);
        for_rustc.push(if is_one_file { "-Ccodegen-units=1" } else { "-Ccodegen-units=4" });
        if matches!(binaries[0].root, CrateRoot::InPlace(_)) {
            // It lacks the tests that are not kept, so it must not share its incremental cache with the suite's build.
            for_rustc.push("-Cmetadata=keep");
            let denies_lints = binaries[0].members.iter().any(|member| member.test.denies_lints);
            for_rustc.extend((!denies_lints).then_some("-Aunused"));
        }
    }
    if lints == Lints::Allowed {
        for_rustc.push("--cap-lints=allow");
    }
    let mut command = Vec::new();
    let mut add = |words: &[&str]| command.extend(words.iter().map(|word| (*word).to_owned()));
    match &binaries[0].root {
        _ if !for_rustc.is_empty() => add(&["rustc", "--profile=test"]),
        root if root.product().is_some() => add(&["test", "--no-run"]),
        _ if info.compiler.minor() < cargo::KEEP_GOING => add(&["build", "--profile=test"]),
        _ => add(&["build", "--profile=test", "--keep-going"]),
    }
    for binary in binaries {
        match binary.root.product() {
            Some(product) if product.is_lib => add(&["--lib"]),
            Some(product) => add(&[&format!("--bin={}", product.target.name)]),
            None => add(&[&format!("--test={}", binary.target)]),
        }
    }
    add(&["--message-format=json", "--manifest-path", &manifest]);
    build.features.iter().for_each(|feature| add(&[&format!("--features={feature}")]));
    if !for_rustc.is_empty() {
        add(&["--"]);
        add(&for_rustc);
    }

    let ours = |target: &Target| {
        let is_ours = |binary: &&&Binary<'_>| match binary.root.product() {
            Some(product) => target.src_path == context.in_sandbox(&product.target.path).as_str(),
            None => target.is_test() && target.name == binary.target,
        };
        binaries.iter().find(is_ours).map(|binary| binary.target.clone())
    };
    cargo::compile(context, builder, &cargo::process(context, &command), ours, built)
}
