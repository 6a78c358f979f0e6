use super::{Context, Reply, reply};
use crate::store::schemas;
use crate::ui::{self, Document};

/// Print the JSON Schema of a file or of `--json`
#[derive(clap::Args)]
pub struct Schema {
    /// What to describe
    #[arg(ignore_case = true)]
    subject: Subject,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Subject {
    Manifest,
    Config,
    Findings,
    Output,
}

impl Schema {
    pub(super) fn run(self, _: &Context<'_>) -> Reply {
        let schema = match self.subject {
            Subject::Manifest => schemas::of_manifest(),
            Subject::Config => schemas::of_config(),
            Subject::Findings => schemas::of_findings(),
            Subject::Output => ui::schema::of_output(),
        };
        reply(Document(format!("{schema:#}\n")))
    }
}
