use std::path::PathBuf;

use super::{Context, Reply, reply};
use crate::ui::brief;

/// Print a Markdown brief, from the latest run, for whoever fixes the code
#[derive(clap::Args)]
pub struct Prompt {
    /// A template to use [default: .keep/prompt.md if there is one, else the built-in]
    #[arg(long, value_name = "FILE")]
    template: Option<PathBuf>,
    /// Print the built-in template, as a start for your own
    #[arg(long, conflicts_with = "template")]
    print_template: bool,
}

impl Prompt {
    pub(super) fn run(self, context: &Context<'_>) -> Reply {
        if self.print_template {
            return reply(brief::Prompt::built_in_template());
        }
        match context.keep()?.brief(self.template.as_deref())? {
            Ok(facts) => reply(brief::render(&facts)?),
            Err(check) => reply(check),
        }
    }
}
