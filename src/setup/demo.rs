//! The demo: a small crate with a real bug, and the commands that take it from candidate to green.

use std::process::{Command, Stdio};

use anyhow::{Context as _, Result};
use tempfile::TempDir;

use crate::model::problem::{NoEngine, problem};
use crate::model::verdict::{Outcome, SandboxKind};
use crate::os::home::UserDirs;
use crate::os::{file, interrupt};
use crate::project::git::Git;
use crate::sandbox::docker::Engine;
use crate::ui::action_log::{ActionLog, StepKind};
use crate::workspace::Invocation;

const TEST: &str = include_str!("../../templates/demo/test.rs");
const ID: &str = "discount_over_100";

struct DemoStep {
    story: &'static str,
    /// A file that is written first.
    edit: Option<(String, String)>,
    args: Vec<String>,
    expected: Outcome,
}

pub fn demo(invocation: &Invocation) -> Result<ActionLog> {
    let terminal = invocation.terminal;
    let project = DemoProject::new(invocation.settings.sandbox)?;
    let place = match (project.sandbox, invocation.settings.sandbox) {
        (SandboxKind::Docker, _) => "in Docker",
        (_, Some(SandboxKind::Local)) => "in the local sandbox, as you chose",
        (_, _) => "in the local sandbox, since no container engine answered",
    };
    terminal.neutral("Demo", format!("in a temporary folder; tests run {place}"));
    for step in steps() {
        let shown = format!("cargo keep {}", step.args.join(" "));
        terminal.heading(step.story, &shown);
        let mut command = project.prepare(&step)?;
        command.arg(if console::colors_enabled() { "--color=always" } else { "--color=never" });
        let status = command
            .stdout(if terminal.is_chatty() { Stdio::inherit() } else { Stdio::null() })
            .status();
        let code = status.with_context(|| format!("cannot run `{shown}`"))?.code();
        if code != Some(step.expected as i32) {
            return Err(problem(
                format!("`{shown}` was meant to exit {}", step.expected as i32),
                "`cargo keep doctor` checks this machine",
            ));
        }
        if terminal.is_chatty() {
            terminal.faint(format!("(exit code {})", step.expected as i32));
        }
    }
    terminal.blank();
    let log = ActionLog::of(StepKind::Finished, format!("red, refused and green, {place}"));
    Ok(log.with_help("in a project of your own, start with `cargo keep add FILE`"))
}

fn steps() -> Vec<DemoStep> {
    let step = |story, edit: Option<(&str, String)>, args: &str, expected| DemoStep {
        story,
        edit: edit.map(|(path, text)| (path.replace("ID", ID), text)),
        args: args.replace("ID", ID).split(' ').map(str::to_owned).collect(),
        expected,
    };
    let fixed = include_str!("../../templates/demo/fixed.rs").to_owned();
    vec![
        step(
            "A reviewer suspects a bug in a small checkout crate, and writes a test. Does it show one?",
            Some(("tests/ID.rs", TEST.into())),
            "add tests/ID.rs --move",
            Outcome::Pass,
        ),
        step("It does. Keep it, pinned by its SHA-256.", None, "accept --no-check", Outcome::Pass),
        step("The bug is still there, so the check is red.", None, "check", Outcome::Fail),
        step(
            "Someone in a hurry makes the test agree with the bug. Nothing runs.",
            Some((".keep/tests/ID.rs", TEST.replace("), 0)", "), -500)"))),
            "check",
            Outcome::TestsChanged,
        ),
        step("Put back what was accepted.", None, "accept --again ID --no-check", Outcome::Pass),
        step(
            "Now fix the code, by capping the discount at 100%.",
            Some(("src/lib.rs", fixed)),
            "check",
            Outcome::Pass,
        ),
    ]
}

/// The crate, with a ledger and caches of its own, in a directory that is removed afterwards.
struct DemoProject {
    dir: TempDir,
    sandbox: SandboxKind,
    _guard: interrupt::SignalGuard,
}

impl DemoProject {
    fn new(chosen: Option<SandboxKind>) -> Result<Self> {
        let dir = tempfile::Builder::new()
            .prefix("cargo-keep-demo")
            .tempdir()
            .context("cannot make a temporary folder")?;
        let sandbox = match (chosen != Some(SandboxKind::Local))
            .then(|| Engine::connect(&UserDirs::at(&dir.path().join("home"))))
        {
            Some(Ok(_)) => SandboxKind::Docker,
            Some(Err(error)) if !error.is::<NoEngine>() => return Err(error),
            _ => SandboxKind::Local,
        };
        let path = dir.path().to_owned();
        let project = Self {
            dir,
            sandbox,
            _guard: interrupt::SignalGuard::new(move || drop(file::remove(&path))),
        };
        project.write("Cargo.toml", include_str!("../../templates/demo/manifest.toml"))?;
        project.write("src/lib.rs", include_str!("../../templates/demo/buggy.rs"))?;
        if Git::version().is_ok() {
            Git::create(&project.dir.path().join("checkout"), None, "Add the checkout")?;
        }
        Ok(project)
    }

    fn write(&self, path: &str, text: &str) -> Result<()> {
        file::write(
            &self.dir.path().join("checkout").join(path),
            text.as_bytes(),
            file::WriteMode::Cache,
        )
    }

    /// Makes the step's edit, and gives its command, which is this program.
    fn prepare(&self, step: &DemoStep) -> Result<Command> {
        step.edit.iter().try_for_each(|(path, text)| self.write(path, text))?;
        self.command(&step.args)
    }

    fn command(&self, args: &[String]) -> Result<Command> {
        let mut command =
            Command::new(std::env::current_exe().context("cannot tell where cargo-keep is")?);
        command.args(args).current_dir(self.dir.path().join("checkout")).stdin(Stdio::null());
        command.env("CARGO_KEEP_HOME", self.dir.path().join("home"));
        command.env(
            "CARGO_KEEP_SANDBOX",
            if self.sandbox == SandboxKind::Local { "local" } else { "docker" },
        );
        // In CI these describe the job's repository, not the demo's.
        let about_the_job = |name: &std::ffi::OsString| {
            name.to_str().is_some_and(|name| name.starts_with("GITHUB_") || name.starts_with("CI_"))
        };
        for name in std::env::vars_os().map(|(name, _)| name).filter(about_the_job) {
            command.env_remove(name);
        }
        Ok(command)
    }
}

impl Drop for DemoProject {
    fn drop(&mut self) {
        let _ = self.command(&["clean".into()]).map(|mut clean| clean.output());
    }
}
