//! A run or a check as a document: Markdown, JSON, or one HTML page that needs nothing else.

use anyhow::Result;
use serde_json::{Value, json};

use super::template::render_own;
use super::terminal::Terminal;
use super::{Report, fields, merged, wire};
use crate::model::repair::Account;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[value(alias = "md")]
    Markdown,
    Json,
    Html,
}

fn facts(account: &Account) -> Value {
    fields(match account {
        Account::Run(run) => wire::repair::Account::of_run(run),
        Account::Check { outcome, ending, reading } => {
            wire::repair::Account::of_check(*outcome, ending, reading)
        }
    })
}

/// What the two templates share, beyond the JSON.
fn layout(account: &Account) -> Value {
    let (title, before, after) = match account {
        Account::Run(run) => (
            format!("run {}", run.journal.id),
            run.journal.before.as_ref(),
            run.journal.now.as_ref(),
        ),
        Account::Check { reading, .. } => ("check".into(), None, Some(&**reading)),
    };
    let counts = match (before, after) {
        (Some(before), Some(after)) => vec![
            ("Kept, before", before.kept),
            ("Kept, after", after.kept),
            ("Suite, before", before.suite),
            ("Suite, after", after.suite),
        ],
        (_, after) => Vec::from_iter(after.map(|after| ("Kept", after.kept))),
    };
    let after = after.cloned().unwrap_or_default();
    let left_alone: Vec<String> =
        after.left_alone.iter().map(|(test, why)| format!("{test}: {why}")).collect();
    let lists =
        [("Flaky", after.flaky), ("Left alone", left_alone), ("Not proven", after.unproven)];
    json!({ "title": title, "counts": counts, "lists": lists })
}

pub struct Rendered {
    pub text: String,
    facts: Value,
}

pub fn render(account: &Account, format: Format) -> Result<Rendered> {
    let facts = facts(account);
    let variables = merged(facts.clone(), layout(account));
    let text = match format {
        Format::Markdown => {
            render_own("report.md", include_str!("../../templates/report.md"), &variables)?
        }
        Format::Html => {
            render_own("report.html", include_str!("../../templates/report.html"), &variables)?
        }
        Format::Json => {
            super::in_envelope("report", crate::model::verdict::Outcome::Pass, facts.clone())
        }
    };
    Ok(Rendered { text, facts })
}

impl Report for Rendered {
    fn show(&self, terminal: &Terminal) {
        terminal.verbatim(&self.text);
    }

    fn json(&self) -> Value {
        self.facts.clone()
    }
}
