//! Notices, in words.

use std::collections::BTreeSet;

use super::terminal::{Terminal, Tone};
use crate::model::notice::{Notice, NoticeKind};
use crate::model::verdict::Outcome;

pub(super) fn show(notices: &[Notice], denied: &[NoticeKind], terminal: &Terminal) {
    for notice in notices {
        let (verb, tone) = match denied.contains(&notice.kind) {
            true => ("Denied", Tone::Bad),
            false => ("Notice", Tone::Warning),
        };
        terminal.status(verb, tone, &format!("{}\n{}", notice.heading(), notice.message));
    }
}

/// The error, if a denied notice is what decides the outcome.
pub(super) fn denial(
    outcome: Outcome,
    notices: &[Notice],
    denied: &[NoticeKind],
) -> Option<String> {
    let kinds = notices.iter().map(|notice| notice.kind).filter(|kind| denied.contains(kind));
    let names = Vec::from_iter(kinds.map(NoticeKind::name).collect::<BTreeSet<_>>());
    (outcome == Outcome::Error)
        .then(|| format!("`--deny` forbids a notice of {}", names.join(" and of ")))
}

pub(super) fn show_denial(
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
