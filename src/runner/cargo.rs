//! Runs cargo in the sandbox.

use std::time::Duration;

use anyhow::Result;
use cargo_metadata::Target;

use super::RunContext;
use super::build_output::BuildOutput;
use super::copy::overlay::CARGO_HOME;
use crate::model::event::Event;
use crate::model::problem::{DISK_FULL, problem};
use crate::sandbox::supervisor::{ProcessEnd, ProcessOptions, ProcessSpec, Supervisor};

/// The Rust 1.x in which `--keep-going` became stable.
pub const KEEP_GOING: u32 = 74;

/// Describes the process of cargo, as it is run for every build.
pub fn process(context: &RunContext<'_>, arguments: &[String]) -> ProcessSpec {
    let paths = &context.sandbox.info().paths;
    let mut command = vec![paths.cargo.clone(), "--frozen".into(), "--color=never".into()];
    command.extend_from_slice(arguments);
    let mut variables = common_variables(context);
    let own = [("CARGO_TARGET_DIR", &*paths.target), ("RUSTC", &paths.rustc)];
    variables.extend(own.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let options = ProcessOptions::within(Duration::from_secs(context.limits.build_timeout.into()));
    // Cargo reads config from the directory that it starts in and from every one above. Here there are none.
    ProcessSpec { command, dir: "/".into(), variables, options, max_parallel: 1 }
}

/// Makes the allocators of rustc and the linker take huge pages, which saves page faults. The first ones may be slow to
/// come by, above all in a virtual machine, so this pays only in a build of many binaries.
pub fn use_huge_pages(context: &RunContext<'_>, process: &mut ProcessSpec) {
    if context.sandbox.info().compiler.host.contains("linux") {
        // Each arena clears a whole page of its own, so there are few arenas.
        let arenas = std::thread::available_parallelism().map_or(1, |cpus| cpus.get().div_ceil(2));
        set_default(context, process, "MALLOC_CONF", format!("thp:always,narenas:{arenas}"));
        let glibc = ["hugetlb=1", "top_pad=8388608", &format!("arena_max={arenas}")];
        let glibc = glibc.map(|it| format!("glibc.malloc.{it}")).join(":");
        set_default(context, process, "GLIBC_TUNABLES", glibc);
    }
}

/// Cargo spends a third of its start on reading certificates, which are of no use without a network.
fn skip_certificates(context: &RunContext<'_>, process: &mut ProcessSpec) {
    // A build script of the project's might still put them into what it makes.
    let has_script = context.snapshot.layout.members().any(|it| it.build_script.is_some());
    if context.sandbox.info().environment.is_contained() && !has_script {
        set_default(context, process, "SSL_CERT_FILE", "/dev/null".into());
    }
}

/// Sets a variable unless the project's `[env]` has it, which cargo would then pass over.
fn set_default(context: &RunContext<'_>, process: &mut ProcessSpec, name: &str, value: String) {
    if context.snapshot.cargo_config.variables().all(|(set, ..)| set != name) {
        process.variables.push((name.into(), value));
    }
}

/// Runs cargo, and adds what its messages say to `built`. `ours` gives the key of a target that holds tests.
pub fn compile(
    context: &RunContext<'_>,
    builder: &mut Supervisor,
    process: &ProcessSpec,
    ours: impl Fn(&Target) -> Option<String>,
    built: &mut BuildOutput,
) -> Result<()> {
    compile_and_watch(context, builder, process, &ours, built, &mut |_| {})
}

/// Does as [`compile`], and calls `on_compiled` after each crate that was not fresh.
pub fn compile_and_watch(
    context: &RunContext<'_>,
    builder: &mut Supervisor,
    process: &ProcessSpec,
    ours: &dyn Fn(&Target) -> Option<String>,
    built: &mut BuildOutput,
    on_compiled: &mut dyn FnMut(&BuildOutput),
) -> Result<()> {
    context.observer.notify(Event::Detail(&process.command.join(" ")));
    let mut process = process.clone();
    skip_certificates(context, &mut process);
    let mut outcome = Ok(());
    let output = builder.stream(&process, |line| {
        let before = built.compiled;
        if outcome.is_ok() {
            outcome = built.read(context, line, ours);
        }
        if built.compiled > before {
            on_compiled(built);
        }
    })?;
    outcome?;
    built.stderr += &output.stderr;
    built.failed |= output.end != ProcessEnd::Exit(0);
    check_for_machine_faults(context, built, &output.end)
}

/// A build that fails for want of room says nothing about the code, so it gives no verdict.
fn check_for_machine_faults(
    context: &RunContext<'_>,
    built: &BuildOutput,
    end: &ProcessEnd,
) -> Result<()> {
    match end {
        ProcessEnd::Exit(0) => Ok(()),
        ProcessEnd::Unstarted(why) => Err(problem(
            format!("cannot run cargo in the sandbox: {why}"),
            "`cargo keep doctor` checks the toolchain",
        )),
        ProcessEnd::Timeout => Err(problem(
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
        _ if built.mentions(&["(signal: 9, SIGKILL"]) || matches!(end, ProcessEnd::Signal(_)) => {
            Err(problem(
                "the build was killed, most likely for want of memory",
                "give the engine more memory, or raise `memory` in .keep/config.toml",
            ))
        }
        _ => Ok(()),
    }
}

/// The environment variables that both the build and the tests get.
pub fn common_variables(context: &RunContext<'_>) -> Vec<(String, String)> {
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
