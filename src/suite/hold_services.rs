//! Starts the services and runs no tests, so that a person can try them.

use std::convert::Infallible;

use anyhow::Result;

use crate::model::problem::problem;
use crate::os::interrupt;
use crate::project::tree::Tree;
use crate::runner::RunningService;
use crate::store::config;
use crate::ui;
use crate::ui::action_log::{ActionLog, StepKind};
use crate::ui::terminal::Terminal;
use crate::workspace::Workspace;

/// Prints their addresses once all are up. It ends with Ctrl-C, or else with the failure of the last service.
pub fn hold(workspace: &Workspace<'_>, terminal: &Terminal) -> Result<Infallible> {
    let config = workspace.config()?;
    if config.services.is_empty() {
        let help = format!("add a `[services.NAME]` table to {}", config::PATH);
        return Err(problem("there are no services to hold", help));
    }
    let runner = workspace.runner()?;
    let snapshot = workspace.snapshot(&Tree::Working, &config)?;
    let ready = |held: &[RunningService]| {
        interrupt::expect();
        ui::deliver(terminal, "suite", &describe(held));
    };
    workspace.in_sandbox(|kind| runner.keep_services_running(kind, &snapshot, &config, &ready))
}

fn describe(held: &[RunningService]) -> ActionLog {
    let mut log = ActionLog::default();
    for RunningService { name, inside, outside, variables } in held {
        let mut fact = format!("{name} at {outside}");
        if inside != outside {
            fact += &format!(", which leads to {inside} in the sandbox");
        }
        for (name, value) in variables {
            fact += &format!("\n{name}={}", shlex::try_quote(value).unwrap_or(value.into()));
        }
        log.step(StepKind::Holding, fact);
    }
    log.help.push("Ctrl-C ends them; until then, other runs in this checkout wait".into());
    log
}
