//! The options and the question that every approval shares.

use std::path::PathBuf;

use anyhow::Result;

use super::{Context, Reply, reply};
use crate::model::problem::problem;
use crate::model::record::Action;
use crate::ui::ask;
use crate::ui::terminal::Tone;
use crate::workflow::approve::{self, Consent};

#[derive(clap::Args)]
pub struct Approval {
    /// Why; it is kept in the record
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
    /// Approve without being asked; this is refused in a coding agent's shell
    #[arg(short, long)]
    yes: bool,
    /// The SSH key to sign with [default: git's user.signingKey]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

impl Approval {
    pub(super) fn consent(
        self,
        context: &Context<'_>,
        question: &str,
        needs_reason: bool,
    ) -> Result<Consent> {
        let (terminal, mut reason) =
            (context.terminal, self.reason.filter(|reason| !reason.trim().is_empty()));
        if !self.yes && !terminal.is_interactive() {
            return Err(problem(
                "an approval needs a yes, and there is no terminal to ask at",
                "read what it changes, then pass `--yes --reason TEXT`",
            ));
        }
        // An agent can have a terminal too, so in its shell the question is always put.
        if terminal.is_interactive() && (!self.yes || approve::is_agents_shell()) {
            if !ask::confirm(terminal, question)? {
                return Err(problem(
                    "it was not approved, so nothing changed",
                    "`cargo keep status` shows where things stand",
                ));
            }
            reason = Some(reason.map_or_else(|| ask::line(terminal, "Why?", false), Ok)?);
        }
        if needs_reason && reason.is_none() {
            return Err(problem("this approval needs a reason", "pass `--reason TEXT`"));
        }
        Ok(Consent { reason: reason.unwrap_or_default(), key: self.key })
    }

    /// Retires or defers `ids`.
    pub(super) fn apply(
        self,
        context: &Context<'_>,
        action: Action,
        ids: &[String],
        question: &str,
    ) -> Reply {
        approve::require_a_person(context.terminal.is_interactive())?;
        let keep = context.keep()?;
        let chosen = keep.choose_for(action, ids)?;
        for (id, finding) in chosen.tests.iter().filter(|_| context.terminal.is_interactive()) {
            context.terminal.status("Test", Tone::Warning, format!("{id}\n{finding}").trim_end());
        }
        reply(keep.apply(action, &chosen, &self.consent(context, question, true)?)?)
    }
}
