use std::path::PathBuf;

use super::{Context, Reply, reply};
use crate::model::report::ActionLog;
use crate::os::file;
use crate::ui::account::{self, Format};

/// Tell of a repair or a check, as Markdown, JSON or one HTML page
///
/// It exits 0 when the report is made, whatever the report says.
#[derive(clap::Args)]
pub struct Report {
    /// The start of a run's id, or `check` [default: the newest run, or a check if there is none]
    #[arg(value_name = "RUN")]
    run: Option<String>,
    /// The form to give it in [default: from the name of the output file, else markdown]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// The same as `--format html`
    #[arg(long, conflicts_with = "format")]
    html: bool,
    /// Write it to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// List the runs
    #[arg(long, conflicts_with_all = ["run", "format", "html", "output"])]
    list: bool,
}

impl Report {
    pub(super) fn run(self, context: &Context<'_>) -> Reply {
        let keep = context.keep()?;
        if self.list {
            return reply(keep.runs()?);
        }
        let extension = self.output.as_ref().and_then(|path| path.extension()?.to_str());
        let by_name = extension.and_then(|name| clap::ValueEnum::from_str(name, true).ok());
        let format = self
            .format
            .or(self.html.then_some(Format::Html))
            .or(by_name)
            .unwrap_or(Format::Markdown);
        let rendered = account::render(&keep.account(self.run.as_deref())?, format)?;
        let Some(path) = self.output else { return reply(rendered) };
        file::write(&path, rendered.text.as_bytes(), file::Kind::Durable)?;
        reply(ActionLog { steps: vec![("Wrote", path.display().to_string())], help: Vec::new() })
    }
}
