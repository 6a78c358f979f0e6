//! A service that is one of the project's programs, a script or a system command: how it is built and run.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;

use super::addresses;
use crate::model::problem::{ServiceFailure, nearest};
use crate::project::cargo::layout::Package;
use crate::project::cargo::resolve::Resolution;
use crate::project::tree::Snapshot;
use crate::runner::build_output::{BuildOutput, not_built};
use crate::runner::copy::freshness;
use crate::runner::{RunContext, RunError, cargo, environment};
use crate::sandbox::supervisor::{ProcessOptions, ProcessSpec, Supervisor};
use crate::store::config::cargo_run::CargoRun;
use crate::store::config::services::{Program, Service};

/// The Rust 1.x from which cargo can keep what it builds along the way apart from what it ends with.
const BUILD_DIR: u32 = 91;
const FOR_EVER: Duration = Duration::from_millis(u32::MAX as u64);

pub struct Executable {
    path: String,
    /// The environment variables that `cargo run` would give it.
    variables: Vec<(String, String)>,
}

/// The executable of each service, by the service's name.
pub type Executables<'a> = BTreeMap<&'a str, Executable>;

/// Stops at the first that does not compile.
pub(super) fn build_all<'a>(
    context: &RunContext<'a>,
    builder: &mut Supervisor,
    resolution: &Resolution,
) -> Result<Executables<'a>, RunError> {
    let mut executables = Executables::new();
    for (name, service) in &context.config.services {
        let Program::Cargo(run) = &service.program else { continue };
        let (package, target) = find(context.snapshot, run).map_err(|why| {
            let why = format!("cannot start: {why}");
            anyhow::Error::from(ServiceFailure { name: name.clone(), why, log: String::new() })
        })?;
        let built = compile(context, builder, name, run, package, &target)?;
        let program = built.programs.last().filter(|_| !built.failed);
        let Some((artifact, path)) =
            program.and_then(|artifact| Some((artifact, artifact.executable.as_ref()?)))
        else {
            let mut verdict = not_built(&built.common_errors, &built.stderr);
            verdict.message = format!("service `{name}` does not build: {}", verdict.message);
            return Err(verdict.into());
        };
        let variables = environment::for_test(context, package, resolution, &built, artifact);
        executables.insert(name, Executable { path: path.to_string(), variables });
    }
    Ok(executables)
}

pub fn process(
    context: &RunContext<'_>,
    service: &Service,
    port: u16,
    executable: Option<&Executable>,
) -> ProcessSpec {
    let (mut command, mut variables) = match executable {
        Some(Executable { path, variables }) => (vec![path.clone()], variables.clone()),
        None => (Vec::new(), cargo::common_variables(context)),
    };
    if let Program::Cargo(CargoRun { args: words, .. }) | Program::Command(words) = &service.program
    {
        command.extend(addresses::fill_all(words, port));
    }
    locate(context, &mut command);
    variables.extend(environment::of_services(context));
    variables.push(("PORT".into(), port.to_string()));
    variables.extend(addresses::fill_values(&service.env, port));
    let dir = context.workspace_in_sandbox().into();
    ProcessSpec {
        command,
        dir,
        variables,
        options: ProcessOptions::within(FOR_EVER),
        max_parallel: 1,
    }
}

/// Makes a relative path to the program absolute, since systems differ on where it would be taken from.
pub fn locate(context: &RunContext<'_>, command: &mut [String]) {
    if let Some(program) =
        command.first_mut().filter(|word| word.find('/').is_some_and(|at| at > 0))
    {
        *program = context.workspace_in_sandbox().join(program).into();
    }
}

/// The package that `run` means, and cargo's flag for the target in it.
fn find<'s>(snapshot: &'s Snapshot, run: &CargoRun) -> Result<(&'s Package, String), String> {
    let Snapshot { layout, files, .. } = snapshot;
    let absent = |what: &str, typed: &str, known: Vec<&str>| {
        let meant = nearest(typed, known).map(|name| format!("; did you mean `{name}`?"));
        format!("there is no {what} `{typed}`{}", meant.unwrap_or_default())
    };
    let mut packages: Vec<&Package> = layout.members().collect();
    if let Some(name) = &run.package {
        let known = || packages.iter().map(|package| package.name.as_str()).collect();
        packages = vec![layout.member(name).ok_or_else(|| absent("package", name, known()))?];
    }
    if let Some(name) = &run.bin {
        let known: Vec<_> =
            packages.iter().flat_map(|package| &package.bins).map(|bin| &*bin.name).collect();
        if !known.contains(&name.as_str()) {
            return Err(absent("binary", name, known));
        }
        packages.retain(|package| package.bins.iter().any(|bin| bin.name == *name));
    } else if run.example.is_none() {
        packages.retain(|package| !package.bins.is_empty());
    }
    let root = packages.iter().find(|package| package.dir == layout.workspace);
    let package = match (root, &packages[..]) {
        (Some(package), _) | (None, [package]) => *package,
        (None, []) => return Err("there is no binary to run".into()),
        (None, _) => {
            return Err("it could be in several packages; write `cargo run -p NAME`".into());
        }
    };
    if let Some(example) = &run.example {
        return Ok((package, format!("--example={example}")));
    }
    let default = || {
        let manifest = files.toml(&package.dir.join("Cargo.toml"))?;
        Some(manifest.get("package")?.get("default-run")?.as_str()?.to_owned())
    };
    match (run.bin.clone().or_else(default), &package.bins[..]) {
        (Some(name), _) => Ok((package, format!("--bin={name}"))),
        (None, [only]) => Ok((package, format!("--bin={}", only.name))),
        (None, _) => Err(format!("`{}` has several binaries; name one with `--bin`", package.name)),
    }
}

fn compile(
    context: &RunContext<'_>,
    builder: &mut Supervisor,
    name: &str,
    run: &CargoRun,
    package: &Package,
    target: &str,
) -> Result<BuildOutput> {
    let info = context.sandbox.info();
    let manifest = context.in_sandbox(&package.manifest());
    let profile = if run.release { "--release" } else { "--profile=test" };
    let words = ["build", profile, target, "--message-format=json", "--manifest-path", &manifest];
    let arguments: Vec<_> =
        words.map(str::to_owned).into_iter().chain(run.features.clone()).collect();
    let mut process = cargo::process(context, &arguments);
    // In the usual directory it would replace the binary of that name which tests run, with other features.
    let own_dir = format!("{}/{}/{name}", info.paths.target, freshness::FOR_SERVICES);
    process.variables.push(("CARGO_TARGET_DIR".into(), own_dir));
    if info.compiler.minor() >= BUILD_DIR {
        process.variables.push(("CARGO_BUILD_BUILD_DIR".into(), info.paths.target.to_string()));
    }

    let mut built = BuildOutput::default();
    cargo::compile(context, builder, &process, |_| None, &mut built)?;
    Ok(built)
}
