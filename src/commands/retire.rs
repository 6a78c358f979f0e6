use super::approval::Approval;
use super::{Context, Reply};
use crate::model::record::Action;

/// Approve the removal of kept tests
#[derive(clap::Args)]
pub struct Retire {
    /// The kept tests, whether or not they are still in the tree
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
    #[command(flatten)]
    approval: Approval,
}

impl Retire {
    pub(super) fn run(self, context: &Context<'_>) -> Reply {
        self.approval.apply(context, Action::Retire, &self.ids, "Stop guarding against this?")
    }
}
