use super::{Context, Reply, reply};

/// Run kept tests on the code that had their bugs, to show that they would catch them again
#[derive(clap::Args)]
pub struct Prove {
    /// The kept tests [default: all]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
}

impl Prove {
    pub(super) fn run(self, context: &Context<'_>) -> Reply {
        reply(context.keep()?.prove(&self.ids)?)
    }
}
