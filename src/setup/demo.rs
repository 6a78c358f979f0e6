//! The demo: a small crate with a real bug, and the commands that take it from candidate to green.

use std::process::{Command, Stdio};

use anyhow::{Context as _, Result};

use crate::model::outcome::{Outcome, SandboxKind};
use crate::model::problem::{NoEngine, problem};
use crate::os::home::UserDirs;
use crate::os::temporary::TempDir;
use crate::os::{file, interrupt};
use crate::project::git::Git;
use crate::sandbox::docker::Engine;
use crate::sandbox::native;
use crate::store::user_config::UserConfig;
use crate::ui::action_log::{ActionLog, StepKind};
use crate::workspace::Invocation;

const TEST: &str = include_str!("../../templates/demo/test.rs");
const BUGGY: &str = include_str!("../../templates/demo/buggy.rs");
const FIXED: &str = include_str!("../../templates/demo/fixed.rs");
const ID: &str = "total_is_never_negative";

pub fn demo(invocation: &Invocation) -> Result<ActionLog> {
    let terminal = invocation.terminal;
    let chosen =
        invocation.settings.sandbox.or(UserConfig::load(&UserDirs::locate()?.config)?.sandbox);
    let project = DemoProject::new(chosen)?;
    let why = if chosen.is_some() { "as you chose" } else { "since no container engine answered" };
    let place = match project.sandbox {
        SandboxKind::Docker => "in Docker".to_owned(),
        kind => format!("in the {} sandbox, {why}", <&str>::from(kind)),
    };
    terminal.neutral("Demo", format!("in a temporary directory; tests run {place}"));
    let step = |story: &str, args: &str, expected: Outcome| {
        let shown = format!("cargo keep {args}");
        let expected = expected as i32;
        terminal.heading(story, &shown);
        let mut command = project.command(args)?;
        command.arg(if console::colors_enabled() { "--color=always" } else { "--color=never" });
        command.stdout(if terminal.is_chatty() { Stdio::inherit() } else { Stdio::null() });
        let status = command.status().with_context(|| format!("cannot run `{shown}`"))?;
        if status.code() != Some(expected) {
            let help = "`cargo keep doctor` checks this machine";
            return Err(problem(format!("`{shown}` was meant to exit {expected}"), help));
        }
        if terminal.is_chatty() {
            terminal.faint(format!("(exit code {expected})"));
        }
        Ok(())
    };
    project.write("src/lib.rs", &[BUGGY, TEST].join("\n"))?;
    let story = "A reviewer suspects a bug in a small checkout crate, and adds a test to src/lib.rs. \
                 Does it show one?";
    // Without git there is no change in which to find the test.
    let add = if Git::version().is_ok() { "add".to_owned() } else { format!("add {ID}") };
    step(story, &add, Outcome::Pass)?;
    let story = "It does, and the reviewer agrees that the test is right.";
    step(story, &format!("triage --mark {ID}=real"), Outcome::Pass)?;
    step("Keep it where it is, pinned by its SHA-256.", "accept --no-check", Outcome::Pass)?;
    step("The bug is still there, so the check is red.", "check", Outcome::Fail)?;
    project.write("src/lib.rs", &[BUGGY, &TEST.replace("), 0)", "), -500)")].join("\n"))?;
    let story = "Someone in a hurry makes the test agree with the bug. Nothing runs.";
    step(story, "check", Outcome::TestsChanged)?;
    step("Put back what was accepted.", &format!("restore {ID} --no-check"), Outcome::Pass)?;
    project.write("src/lib.rs", &[FIXED, TEST].join("\n"))?;
    step(
        "Now fix the code, in the same file, by capping the discount at 100%.",
        "check",
        Outcome::Pass,
    )?;
    terminal.blank();
    let log = ActionLog::of(StepKind::Finished, format!("red, refused and green, {place}"));
    Ok(log.with_help("in a project of your own, start with `cargo keep triage`"))
}

/// The crate, with a ledger and caches of its own, in a directory that is removed afterwards.
struct DemoProject {
    dir: TempDir,
    sandbox: SandboxKind,
    _guard: interrupt::SignalGuard,
}

impl DemoProject {
    fn new(chosen: Option<SandboxKind>) -> Result<Self> {
        let dir = TempDir::new()?;
        let sandbox = match chosen {
            Some(kind) => kind,
            None => match Engine::connect(&UserDirs::at(&dir.path().join("home"))) {
                Ok(_) => SandboxKind::Docker,
                Err(error) if !error.is::<NoEngine>() => return Err(error),
                Err(_) if native::support().level.is_some() => SandboxKind::Native,
                Err(_) => SandboxKind::Local,
            },
        };
        let path = dir.path().to_owned();
        let _guard = interrupt::SignalGuard::new(move || drop(file::remove(&path)));
        let project = Self { dir, sandbox, _guard };
        project.write("Cargo.toml", include_str!("../../templates/demo/manifest.toml"))?;
        project.write("src/lib.rs", BUGGY)?;
        if Git::version().is_ok() {
            Git::recreate(
                &project.dir.path().join("checkout"),
                &["Cargo.toml", "src/lib.rs"],
                "Add the checkout",
            )?;
        }
        Ok(project)
    }

    fn write(&self, path: &str, text: &str) -> Result<()> {
        let path = self.dir.path().join("checkout").join(path);
        file::write(&path, text.as_bytes(), file::WriteMode::Cache)
    }

    /// Makes the command that runs this program in the crate. `args` are separated by spaces.
    fn command(&self, args: &str) -> Result<Command> {
        let program = std::env::current_exe().context("cannot tell where cargo-keep is")?;
        let sandbox = <&str>::from(self.sandbox);
        let dir = self.dir.path();
        let mut command = Command::new(program);
        command.args(args.split(' ')).current_dir(dir.join("checkout")).stdin(Stdio::null());
        command.env("CARGO_KEEP_HOME", dir.join("home")).env("CARGO_KEEP_SANDBOX", sandbox);
        for name in std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
            // In CI these describe the job's repository, not the demo's.
            if name.starts_with("GITHUB_") || name.starts_with("CI_") {
                command.env_remove(name);
            }
        }
        Ok(command)
    }
}

impl Drop for DemoProject {
    fn drop(&mut self) {
        let _ = self.command("clean").map(|mut clean| clean.output());
    }
}
