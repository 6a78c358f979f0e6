use super::{Context, Reply, reply};
use crate::model::report::ActionLog;

/// Put drafts of kept tests into their package's tests/, while the pins stay as they are
#[derive(clap::Args)]
pub struct Edit {
    /// The kept tests
    #[arg(value_name = "ID", required_unless_present = "broken")]
    ids: Vec<String>,
    /// Every kept test that does not compile any more
    #[arg(long, conflicts_with = "ids")]
    broken: bool,
}

impl Edit {
    pub(super) fn run(self, context: &Context<'_>) -> Reply {
        let keep = context.keep()?;
        let ids = if self.broken { keep.broken()? } else { self.ids };
        if ids.is_empty() {
            return reply(ActionLog {
                steps: vec![("Unchanged", "no kept test has a compile error of its own".into())],
                ..ActionLog::default()
            });
        }
        reply(keep.write_drafts(&ids)?)
    }
}
