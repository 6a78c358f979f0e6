//! Renders the facts of a report with the templates in `templates/report/`.

use anyhow::Result;
use serde_json::Value;

use crate::model::outcome::Outcome;
use crate::ui::template::render_own;
use crate::ui::text::LONGEST_SUMMARY;
use crate::ui::{in_envelope, merged};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ReportFormat {
    #[value(alias = "md")]
    Markdown,
    Json,
    Html,
}

#[derive(Clone, Copy, PartialEq)]
pub enum PageKind {
    /// A repair or a check.
    Run,
    Change,
}

pub struct Page {
    pub kind: PageKind,
    /// The JSON of the report.
    pub facts: Value,
    /// The variables that the templates have besides those.
    pub layout: Value,
}

/// Reads the template of a page in one format, and puts the parts that pages share where it names them.
macro_rules! template {
    ($kind:expr, $extension:literal, $($part:literal),+) => {{
        let page = match $kind {
            PageKind::Run => include_str!(concat!("../../templates/report/run.", $extension)),
            PageKind::Change => include_str!(concat!("../../templates/report/change.", $extension)),
        };
        page$(.replace(
            concat!("{# ", $part, " #}\n"),
            include_str!(concat!("../../templates/report/", $part, ".", $extension)),
        ))+
    }};
}

impl Page {
    pub fn render(&self, format: ReportFormat) -> Result<String> {
        let variables = merged(self.facts.clone(), self.layout.clone());
        Ok(match format {
            ReportFormat::Markdown => render_own(
                "report.md",
                &template!(self.kind, "md", "notices", "nearby"),
                &variables,
            )?,
            ReportFormat::Html => {
                let template = template!(self.kind, "html", "head", "notices", "nearby");
                render_own("report.html", &template, &variables)?
            }
            ReportFormat::Json => in_envelope("report", Outcome::Pass, self.facts.clone()),
        })
    }

    /// The Markdown, cut to the size that GitHub takes.
    pub fn job_summary(&self) -> Result<String> {
        let text = self.render(ReportFormat::Markdown)?;
        Ok(match text.floor_char_boundary(LONGEST_SUMMARY) {
            end if end < text.len() => {
                format!("This is cut short; the job's log has all of it.\n\n{}", &text[..end])
            }
            _ => text,
        })
    }
}
