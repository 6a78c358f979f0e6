use super::approval::Approval;
use super::{Context, Reply, reply};
use crate::model::record::Action;
use crate::workflow::approve::Consent;

/// Let a known bug stay red without blocking; its test is still pinned and run
#[derive(clap::Args)]
pub struct Defer {
    /// The kept tests
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
    /// End the deferral, which needs no approval
    #[arg(long)]
    undo: bool,
    #[command(flatten)]
    approval: Approval,
}

impl Defer {
    pub(super) fn run(self, context: &Context<'_>) -> Reply {
        if !self.undo {
            return self.approval.apply(
                context,
                Action::Defer,
                &self.ids,
                "Let this stay red without blocking?",
            );
        }
        let keep = context.keep()?;
        reply(keep.apply(
            Action::Undo,
            &keep.choose_for(Action::Undo, &self.ids)?,
            &Consent { reason: String::new(), key: None },
        )?)
    }
}
