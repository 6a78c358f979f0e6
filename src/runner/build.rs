//! The calls of cargo in the sandbox.

use std::time::Duration;

use anyhow::Result;
use cargo_metadata::Target;

use super::built::Built;
use super::overlay::CARGO_HOME;
use super::plan::{Binary, Build, Root};
use super::run_by_tests::WantedTarget;
use super::{Context, freshness, lints};
use crate::model::event::Event;
use crate::model::problem::{DISK_FULL, problem};
use crate::sandbox::supervisor::{End, Manner, Process, Supervisor};

/// The Rust 1.x in which `--keep-going` became stable.
pub const KEEP_GOING: u32 = 74;
/// Builds the test binaries of `build`, and the `wanted` targets that their tests run.
pub fn build(
    context: &Context<'_>,
    builder: &mut Supervisor,
    build: &Build<'_>,
    wanted: &[WantedTarget<'_>],
) -> Result<Built> {
    let mut built = Built::default();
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
        build.binaries.iter().partition(|binary| matches!(binary.root, Root::Shared(_)));
    for binaries in shared.chunks(1).chain([&others[..]]).filter(|binaries| !binaries.is_empty()) {
        if built.common_errors.is_empty() {
            call_cargo(context, builder, build, binaries, Lints::AsWritten, &mut built)?;
        }
    }
    let keeps_going = context.sandbox.info().compiler.minor() >= KEEP_GOING || others.len() < 2;
    for binary in &build.binaries {
        let is_reported = |built: &Built| {
            built.artifacts.contains_key(&binary.target)
                || built.errors.contains_key(&binary.target)
        };
        if !keeps_going && built.common_errors.is_empty() && !is_reported(&built) {
            call_cargo(context, builder, build, &[binary], Lints::AsWritten, &mut built)?;
        }
        let errors = built.errors.get(&binary.target);
        if errors.is_some_and(|all| all.iter().all(|it| lints::may_allow(context, binary, it))) {
            built.errors.remove(&binary.target);
            call_cargo(context, builder, build, &[binary], Lints::Allowed, &mut built)?;
        }
    }
    freshness::after_build(context, builder, &built.findable)?;
    Ok(built)
}

/// A binary that fails only on lints which [`lints::may_allow`] is built again without them.
#[derive(Clone, Copy, PartialEq)]
enum Lints {
    AsWritten,
    Allowed,
}

fn build_for_tests(
    context: &Context<'_>,
    builder: &mut Supervisor,
    build: &Build<'_>,
    target: &WantedTarget<'_>,
) -> Result<Built> {
    let manifest = context.in_sandbox(&target.package.manifest());
    let words = ["build", "--profile=test", &target.option, "--message-format=json"];
    let mut arguments: Vec<String> = words.map(str::to_owned).into();
    arguments.push(format!("--manifest-path={manifest}"));
    if target.package.name == build.package.name {
        arguments.extend(build.features.iter().map(|feature| format!("--features={feature}")));
    }
    let mut built = Built::default();
    compile(context, builder, &cargo(context, &arguments), |_| None, &mut built)?;
    Ok(built)
}

fn call_cargo(
    context: &Context<'_>,
    builder: &mut Supervisor,
    build: &Build<'_>,
    binaries: &[&Binary<'_>],
    lints: Lints,
    built: &mut Built,
) -> Result<()> {
    let (info, manifest) = (context.sandbox.info(), context.in_sandbox(&build.package.manifest()));
    let mut for_rustc = Vec::new();
    if matches!(binaries[0].root, Root::Shared(_)) {
        // rustc would make two object files of each module, and the linker's time follows their number.
        for_rustc.push("-Ccodegen-units=4");
    }
    if lints == Lints::Allowed {
        for_rustc.push("--cap-lints=allow");
    }
    let mut command = Vec::new();
    let mut add = |words: &[&str]| command.extend(words.iter().map(|word| (*word).to_owned()));
    match &binaries[0].root {
        _ if !for_rustc.is_empty() => add(&["rustc", "--profile=test"]),
        Root::Product(_) => add(&["test", "--no-run"]),
        _ if info.compiler.minor() < KEEP_GOING => add(&["build", "--profile=test"]),
        _ => add(&["build", "--profile=test", "--keep-going"]),
    }
    for binary in binaries {
        match binary.root {
            Root::Product(host) if host.is_lib => add(&["--lib"]),
            Root::Product(host) => add(&[&format!("--bin={}", host.target.name)]),
            Root::Own | Root::Shared(_) => add(&[&format!("--test={}", binary.target)]),
        }
    }
    add(&["--message-format=json", "--manifest-path", &manifest]);
    build.features.iter().for_each(|feature| add(&[&format!("--features={feature}")]));
    if !for_rustc.is_empty() {
        add(&["--"]);
        add(&for_rustc);
    }

    let ours = |target: &Target| {
        let is_ours = |binary: &&&Binary<'_>| match binary.root {
            Root::Product(host) => target.src_path == context.in_sandbox(&host.target.path),
            _ => target.is_test() && target.name == binary.target,
        };
        binaries.iter().find(is_ours).map(|binary| binary.target.clone())
    };
    compile(context, builder, &cargo(context, &command), ours, built)
}

/// Cargo, as it is run for every build.
pub fn cargo(context: &Context<'_>, arguments: &[String]) -> Process {
    let paths = &context.sandbox.info().paths;
    let mut command = vec![paths.cargo.clone(), "--frozen".into(), "--color=never".into()];
    command.extend_from_slice(arguments);
    let mut variables = common_variables(context);
    let own = [("CARGO_TARGET_DIR", &paths.target), ("RUSTC", &paths.rustc)];
    variables.extend(own.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let options = Manner::within(Duration::from_secs(context.limits.build_timeout.into()));
    // Cargo reads config from the directory that it starts in and from every one above. Here there are none.
    Process { command, dir: "/".into(), variables, options, max_parallel: 1 }
}

/// Runs cargo, and adds what its messages say to `built`. `ours` gives the key of a target that holds tests.
pub fn compile(
    context: &Context<'_>,
    builder: &mut Supervisor,
    process: &Process,
    ours: impl Fn(&Target) -> Option<String>,
    built: &mut Built,
) -> Result<()> {
    context.observer.notify(Event::Detail(&process.command.join(" ")));
    let mut outcome = Ok(());
    let finished = builder.stream(process, |line| {
        if outcome.is_ok() {
            outcome = built.read(context, line, &ours);
        }
    })?;
    outcome?;
    built.stderr += &finished.stderr;
    built.failed |= finished.end != End::Exit(0);
    refuse_faults_of_the_machine(context, built, &finished.end)
}

/// A build that fails for want of room says nothing about the code, so it gives no verdict.
fn refuse_faults_of_the_machine(context: &Context<'_>, built: &Built, end: &End) -> Result<()> {
    match end {
        End::Exit(0) => Ok(()),
        End::Unstarted(why) => Err(problem(
            format!("cannot run cargo in the sandbox: {why}"),
            "`cargo keep doctor` checks the toolchain",
        )),
        End::Timeout => Err(problem(
            format!("the build did not finish in {} s", context.limits.build_timeout),
            "raise `build-timeout` in .keep/config.toml",
        )),
        _ if built.mentions(&["No space left on device", "Disk quota exceeded"])
            || crate::os::file::disk_is_full(&context.checkout.cache) =>
        {
            Err(problem("the disk filled up during the build", DISK_FULL))
        }
        _ if let Some(error) = built.all_errors().find(|error| error.is_missing_linker()) => {
            Err(problem(
                format!("the sandbox cannot link: {}", error.rendered.trim()),
                "install a C compiler as `cc` in a system directory such as /usr/bin, or in the image",
            ))
        }
        _ if built.mentions(&["(signal: 9, SIGKILL"]) || matches!(end, End::Signal(_)) => {
            Err(problem(
                "the build was killed, most likely for want of memory",
                "give the engine more memory, or raise `memory` in .keep/config.toml",
            ))
        }
        _ => Ok(()),
    }
}

/// For both the build and the tests.
pub fn common_variables(context: &Context<'_>) -> Vec<(String, String)> {
    let cargo_home = format!("{}/{CARGO_HOME}", context.sandbox.info().paths.copy);
    let variables = [
        ("CARGO_HOME", cargo_home.as_str()),
        ("CARGO_NET_OFFLINE", "true"),
        // The copy may belong to another user than the one who asks git about it.
        ("GIT_CONFIG_COUNT", "1"),
        ("GIT_CONFIG_KEY_0", "safe.directory"),
        ("GIT_CONFIG_VALUE_0", "*"),
    ];
    variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
}
