use std::process::Stdio;

use anyhow::Context as _;

use super::{Context, Reply, reply};
use crate::model::problem::problem;
use crate::model::report::ActionLog;
use crate::model::verdict::SandboxKind;
use crate::ui::terminal::Tone;
use crate::workflow::demo::{self, Stage};

/// Take a real bug in a temporary crate from candidate to green
#[derive(clap::Args)]
pub struct Demo;

impl Demo {
    pub(super) fn run(self, context: &Context<'_>) -> Reply {
        let (terminal, stage) = (context.terminal, Stage::new(context.settings.sandbox)?);
        let place = match (stage.sandbox, context.settings.sandbox) {
            (SandboxKind::Docker, _) => "in Docker",
            (_, Some(SandboxKind::Local)) => "in the local sandbox, as you chose",
            (_, _) => "in the local sandbox, since no container engine answered",
        };
        terminal.status(
            "Demo",
            Tone::Neutral,
            &format!("in a temporary folder; tests run {place}"),
        );
        for step in demo::steps() {
            let shown = format!("cargo keep {}", step.args.join(" "));
            terminal.heading(step.story, &shown);
            let mut command = stage.prepare(&step)?;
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
                terminal.faint(&format!("(exit code {})", step.expected as i32));
            }
        }
        terminal.blank();
        let steps = vec![("Finished", format!("red, refused and green, {place}"))];
        reply(ActionLog {
            steps,
            help: vec!["in a project of your own, start with `cargo keep add FILE`".into()],
        })
    }
}
