use std::num::NonZeroU32;
use std::path::PathBuf;

use super::deny::Deny;
use super::{Context, Reply, reply};
use crate::ui::{self, ask};
use crate::workflow::suite::SuiteRequest;
use crate::workflow::suite::configure::Ask;
use crate::workflow::suite::plan::Choice;

/// Run the project's own tests, group failures by cause, and see if they got weaker
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("mode").conflicts_with_all(["base", "e2e", "lint", "args"]))]
pub struct Suite {
    /// Compare with where this branch left REV: only what is newly broken fails, and a lost test is exit 4
    #[arg(long, visible_alias = "baseline", value_name = "REV")]
    base: Option<String>,
    /// Let this test, module or target be lost, with a notice
    #[arg(long, value_name = "NAME", requires = "base")]
    allow: Vec<String>,
    /// Run only the tests of this package [default: the whole workspace]
    #[arg(short, long, value_name = "NAME")]
    package: Vec<String>,
    /// Features to switch on, besides those in the config
    #[arg(short = 'F', long, value_name = "LIST")]
    features: Vec<String>,
    /// Leave out the doctests
    #[arg(long)]
    no_doc: bool,
    /// Also run the config's lint and type-check commands
    #[arg(long)]
    lint: bool,
    /// Also run the config's end-to-end command
    #[arg(long)]
    e2e: bool,
    /// How long one test may run [default: `timeout` in the config, else 60]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<NonZeroU32>,
    #[command(flatten)]
    deny: Deny,
    /// Read a log of `cargo test` or nextest, or `-` for standard input, and run nothing
    #[arg(long, value_name = "FILE", group = "mode")]
    from_log: Option<PathBuf>,
    /// Fill in [suite] in the config from the manifests and the CI workflows, and run nothing
    #[arg(long, group = "mode")]
    configure: bool,
    /// Start the services, run no tests, and wait for Ctrl-C
    #[arg(long, group = "mode")]
    hold: bool,
    /// After `--`: arguments of `cargo test` that choose features, targets or tests
    #[arg(last = true, value_name = "ARGS")]
    args: Vec<String>,
}

impl Suite {
    pub(super) fn run(self, context: &Context<'_>) -> Reply {
        let (keep, terminal) = (context.keep()?, context.terminal);
        if let Some(log) = &self.from_log {
            return reply(keep.read_log(log)?);
        }
        if self.configure {
            let ask: Ask<'_> = Some(&|question| ask::confirm(terminal, question));
            return reply(keep.configure_suite(ask.filter(|_| terminal.is_interactive()))?);
        }
        if self.hold {
            match keep.hold(|held| ui::deliver(terminal, "suite", held))? {}
        }
        let Self {
            base,
            allow,
            package: packages,
            features,
            no_doc,
            lint,
            e2e,
            timeout,
            deny,
            args,
            ..
        } = self;
        let choice = Choice { packages, features, args, no_doc, lint, e2e };
        reply(keep.suite(&SuiteRequest { choice, base, timeout, allow, deny: deny.kinds() })?)
    }
}
