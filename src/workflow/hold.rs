//! Starting the services and running no tests, so that a person can try them.

use std::convert::Infallible;

use anyhow::Result;

use super::Workspace;
use crate::model::problem::problem;
use crate::model::report::ActionLog;
use crate::os::interrupt;
use crate::project::tree::Tree;
use crate::runner::Held;
use crate::store::config::{self, Config};

impl Workspace<'_> {
    /// Calls `ready` once all are up. It ends with Ctrl-C, or else with the failure of a service.
    pub fn hold(&self, ready: impl Fn(&ActionLog)) -> Result<Infallible> {
        let config = Config::load(&self.store)?;
        if config.services.is_empty() {
            return Err(problem(
                "there are no services to hold",
                format!("add a `[services.NAME]` table to {}", config::PATH),
            ));
        }
        let runner = self.runner()?;
        let snapshot = self.snapshot(&Tree::Working, &config)?;
        let ready = |held: &[Held]| {
            interrupt::expect();
            ready(&describe(held));
        };
        self.in_sandbox(|kind| runner.hold(kind, &snapshot, &config, &ready))
    }
}

fn describe(held: &[Held]) -> ActionLog {
    let mut done = ActionLog::default();
    for Held { name, inside, outside, variables } in held {
        let mut fact = format!("{name} at {outside}");
        if inside != outside {
            fact += &format!(", which leads to {inside} in the sandbox");
        }
        for (name, value) in variables {
            fact += &format!("\n{name}={}", shlex::try_quote(value).unwrap_or(value.into()));
        }
        done.step("Holding", fact);
    }
    done.help.push("Ctrl-C ends them; until then, other runs in this checkout wait".into());
    done
}
