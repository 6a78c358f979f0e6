use std::io::IsTerminal;

use anyhow::{Context as _, Result};

use super::{Context, Reply, reply};
use crate::os::variable;
use crate::workflow::push::{self, Update};

/// What hooks call
#[derive(clap::Args)]
pub struct Hook {
    #[command(subcommand)]
    event: Event,
}

#[derive(clap::Subcommand)]
enum Event {
    /// Check the commits being pushed, which git lists on standard input
    PrePush {
        /// The remote's name and URL, as git passes them
        #[arg(value_name = "REMOTE", allow_hyphen_values = true)]
        _remote: Vec<std::ffi::OsString>,
    },
}

impl Hook {
    pub(super) fn run(self, context: &Context<'_>) -> Reply {
        let Event::PrePush { .. } = self.event;
        reply(push::check_push(context.start, &updates()?, context.settings)?)
    }
}

fn updates() -> Result<Vec<Update>> {
    let stdin = std::io::stdin();
    let listed = if stdin.is_terminal() {
        String::new()
    } else {
        std::io::read_to_string(&stdin).context("cannot read what is being pushed")?
    };
    // pre-commit reads git's list itself, and passes on its first ref in variables.
    if let Some(remote_ref) =
        variable("PRE_COMMIT_REMOTE_BRANCH").filter(|_| listed.trim().is_empty())
    {
        let local = variable("PRE_COMMIT_TO_REF")
            .or_else(|| variable("PRE_COMMIT_LOCAL_BRANCH"))
            .unwrap_or_else(|| "HEAD".into());
        return Ok(vec![Update { local, remote_ref, remote: variable("PRE_COMMIT_FROM_REF") }]);
    }
    if stdin.is_terminal() {
        return Err(crate::model::problem::problem(
            "git's list of what is being pushed did not arrive on standard input",
            "with lefthook, set `use_stdin: true`; by hand, run `cargo keep check --rev HEAD`",
        ));
    }
    Ok(listed.lines().filter_map(Update::parse).collect())
}
