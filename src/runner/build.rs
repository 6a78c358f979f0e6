//! One call of cargo in the sandbox, and what came of it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;
use cargo_metadata::diagnostic::{Diagnostic, DiagnosticLevel, DiagnosticSpan};
use cargo_metadata::{Artifact, BuildScript, Message, Target};

use super::lints::{self, Lint};
use super::overlay::CARGO_HOME;
use super::plan::{Binary, Build, Root};
use super::run_by_tests::WantedTarget;
use super::{Context, freshness};
use crate::model::event::Event;
use crate::model::problem::{DISK_FULL, problem};
use crate::model::verdict::Location;
use crate::sandbox::supervisor::{End, Manner, Process, Supervisor};

/// The Rust 1.x in which `--keep-going` became stable.
pub const KEEP_GOING: u32 = 74;
const ERRORS_KEPT: usize = 20;
/// More, since each has to be looked at before any is allowed.
const LINTS_KEPT: usize = 2000;

pub struct CompileError {
    pub headline: String,
    pub rendered: String,
    /// As rustc names it: from the workspace root, or absolute.
    pub location: Option<Location>,
    /// Every file that it points into.
    pub files: Vec<String>,
    pub lint: Option<Lint>,
}

/// Only executables that this build's messages name are ever run. After a failure an old one is still there.
#[derive(Default)]
pub struct Built {
    pub artifacts: BTreeMap<String, Artifact>,
    /// The errors in each of our targets.
    pub errors: BTreeMap<String, Vec<CompileError>>,
    /// The errors in what all of them depend on.
    pub common_errors: Vec<CompileError>,
    /// Each program that is not a test.
    pub programs: Vec<Artifact>,
    pub scripts: Vec<BuildScript>,
    /// The programs and libraries that a test could find by name, from the top of the build cache.
    pub findable: BTreeSet<String>,
    /// The directories of the libraries that a test could load at run time.
    pub library_folders: BTreeSet<String>,
    /// What cargo itself said.
    pub stderr: String,
    pub failed: bool,
}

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
        built.library_folders.extend(of_target.library_folders);
        built.scripts.extend(of_target.scripts);
    }
    let (shared, others): (Vec<_>, Vec<_>) =
        build.binaries.iter().partition(|binary| matches!(binary.root, Root::Shared(_)));
    for binaries in shared.chunks(1).chain([&others[..]]).filter(|binaries| !binaries.is_empty()) {
        if built.common_errors.is_empty() {
            call_cargo(context, builder, build, binaries, Lints::AsWritten, &mut built)?;
        }
    }
    let keeps_going = context.sandbox.facts().compiler.minor() >= KEEP_GOING || others.len() < 2;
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
    let (facts, manifest) =
        (context.sandbox.facts(), context.in_sandbox(&build.package.manifest()));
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
        _ if facts.compiler.minor() < KEEP_GOING => add(&["build", "--profile=test"]),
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
    let paths = &context.sandbox.facts().paths;
    let mut command = vec![paths.cargo.clone(), "--frozen".into(), "--color=never".into()];
    command.extend_from_slice(arguments);
    let mut variables = common_variables(context);
    let own = [("CARGO_TARGET_DIR", &paths.target), ("RUSTC", &paths.rustc)];
    variables.extend(own.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let manner = Manner::within(Duration::from_secs(context.limits.build_timeout.into()));
    // Cargo reads config from the folder that it starts in and from every one above. Here there are none.
    Process { command, folder: "/".into(), variables, manner, lanes: 1 }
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
    let mut script_sources = BTreeMap::new();
    let mut read = |line: &[u8]| {
        match serde_json::from_slice(line) {
            Ok(Message::CompilerArtifact(artifact)) => {
                let target = &artifact.target;
                if !artifact.fresh {
                    context.observer.notify(Event::Compiled(&target.name));
                }
                built.findable.extend(freshness::note_artifact(context, &artifact)?);
                if target.is_custom_build() {
                    script_sources.insert(artifact.package_id.clone(), target.src_path.clone());
                }
                if target.is_dylib() || target.is_cdylib() {
                    let folders = artifact.filenames.iter().filter_map(|file| file.parent());
                    built.library_folders.extend(folders.map(ToString::to_string));
                }
                if artifact.executable.is_some() {
                    match ours(target).filter(|_| artifact.profile.test) {
                        Some(target) => drop(built.artifacts.insert(target, artifact)),
                        None => built.programs.push(artifact),
                    }
                }
            }
            Ok(Message::CompilerMessage(said))
                if matches!(said.message.level, DiagnosticLevel::Error | DiagnosticLevel::Ice) =>
            {
                let errors = match ours(&said.target) {
                    Some(target) => built.errors.entry(target).or_default(),
                    None => &mut built.common_errors,
                };
                let error = compile_error(said.message);
                // Many files in one binary may be broken at once, and each must still be named.
                let is_new_file = errors.iter().all(|held| held.files != error.files);
                let is_lint = error.lint.is_some();
                let held = errors.iter().filter(|held| held.lint.is_some() == is_lint).count();
                if (held < if is_lint { LINTS_KEPT } else { ERRORS_KEPT } || is_new_file)
                    && !error.headline.starts_with("aborting due to")
                {
                    errors.push(error);
                }
            }
            Ok(Message::BuildScriptExecuted(script)) => {
                if let Some(source) = script_sources.get(&script.package_id) {
                    freshness::note_script(context, &script, source.as_str())?;
                }
                built.scripts.push(script);
            }
            _ => {}
        }
        anyhow::Ok(())
    };
    let mut outcome = Ok(());
    let finished = builder.stream(process, |line| {
        if outcome.is_ok() {
            outcome = read(line);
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
                "install a C compiler as `cc` in a system directory such as /usr/bin, or in the \
                 image; `--sandbox local` uses your own PATH",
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

impl CompileError {
    fn is_missing_linker(&self) -> bool {
        self.location.is_none()
            && self.headline.starts_with("linker `")
            && self.headline.ends_with("` not found")
    }
}

impl Built {
    pub fn all_errors(&self) -> impl Iterator<Item = &CompileError> {
        self.common_errors.iter().chain(self.errors.values().flatten())
    }

    fn mentions(&self, signs: &[&str]) -> bool {
        // Only what a tool said of itself: an error that has a place quotes the user's source.
        let texts = self
            .all_errors()
            .filter(|error| error.location.is_none())
            .map(|error| &error.rendered)
            .chain([&self.stderr]);
        texts.into_iter().any(|text| signs.iter().any(|sign| text.contains(sign)))
    }

    /// Whether the failure reads as if files in the build cache were not what cargo left there.
    pub fn suggests_damage(&self) -> bool {
        const SIGNS: &[&str] = &[
            "invalid metadata",
            "corrupt",
            "memory map",
            "mmap",
            "Exec format error",
            "(never executed)",
            "failed to parse",
            "can't find crate",
            "extern location",
            "internal compiler error",
            "unknown file type",
            "file too short",
            "invalid ELF header",
            "truncated",
            "could not parse/generate dep info",
            "failed to open",
        ];
        self.mentions(SIGNS)
            || self.all_errors().any(|error| SIGNS.iter().any(|sign| error.headline.contains(sign)))
    }
}

/// For both the build and the tests.
pub fn common_variables(context: &Context<'_>) -> Vec<(String, String)> {
    let cargo_home = format!("{}/{CARGO_HOME}", context.sandbox.facts().paths.copy);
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

fn compile_error(diagnostic: Diagnostic) -> CompileError {
    let callers = |span| {
        std::iter::successors(Some(span), |span: &&DiagnosticSpan| {
            Some(&span.expansion.as_ref()?.span)
        })
    };
    let primary =
        diagnostic.spans.iter().find(|span| span.is_primary).and_then(|span| callers(span).last());
    CompileError {
        lint: Lint::of(&diagnostic),
        location: primary
            .map(|span| Location { path: span.file_name.clone(), line: span.line_start }),
        files: diagnostic
            .spans
            .iter()
            .flat_map(callers)
            .map(|span| span.file_name.clone())
            .collect(),
        rendered: diagnostic.rendered.unwrap_or_default(),
        headline: diagnostic.message,
    }
}
