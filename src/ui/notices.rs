//! Notices at the terminal, and the option that turns them into errors.

use std::collections::BTreeSet;

use clap::builder::PossibleValuesParser;
use strum::VariantArray;

use super::terminal::{Terminal, Tone};
use super::text;
use crate::model::notice::{Notice, NoticeKind};
use crate::model::outcome::Outcome;

pub fn show(notices: &[Notice], denied: &[NoticeKind], terminal: &Terminal) {
    for notice in notices {
        let (verb, tone) = match denied.contains(&notice.kind) {
            true => ("Denied", Tone::Bad),
            false => ("Notice", Tone::Warning),
        };
        let [sentence, details, diff] = text::parts_of_notice(&notice.message);
        terminal.status(verb, tone, format!("{}\n{sentence}\n{details}", notice.heading()));
        terminal.diff(diff);
    }
}

/// Returns the error message, if a denied notice is what decides the outcome.
pub fn denial(outcome: Outcome, notices: &[Notice], denied: &[NoticeKind]) -> Option<String> {
    let kinds = notices.iter().map(|notice| notice.kind).filter(|kind| denied.contains(kind));
    let names = Vec::from_iter(kinds.map(NoticeKind::name).collect::<BTreeSet<_>>());
    (outcome == Outcome::Error)
        .then(|| format!("`--deny` forbids a notice of {}", names.join(" and of ")))
}

pub fn show_denial(
    outcome: Outcome,
    notices: &[Notice],
    denied: &[NoticeKind],
    terminal: &Terminal,
) {
    if let Some(message) = denial(outcome, notices, denied) {
        let help = "deal with what the notice says, or have a reviewer merge it as it is";
        terminal.error(&message, Some(help));
    }
}

#[derive(clap::Args, Default)]
pub struct DenyArgs {
    /// Exit 2 on a notice of this kind
    #[arg(long, value_name = "KIND", value_delimiter = ',', ignore_case = true, value_parser = names())]
    deny: Vec<String>,
}

fn names() -> PossibleValuesParser {
    PossibleValuesParser::new(NoticeKind::VARIANTS.iter().map(|kind| kind.name()).chain(["all"]))
}

impl DenyArgs {
    pub fn kinds(&self) -> Vec<NoticeKind> {
        let has = |name: &str| self.deny.iter().any(|typed| typed.eq_ignore_ascii_case(name));
        NoticeKind::VARIANTS.iter().copied().filter(|kind| has("all") || has(kind.name())).collect()
    }
}
