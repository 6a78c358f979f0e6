//! Records and disputes as text.

use super::terminal::Terminal;
use super::text::prefixed;
use crate::model::record::{Author, FailsOnBug, Record};
use crate::model::report::Dispute;

pub fn record_in_words(Record { content: record, signature, .. }: &Record) -> String {
    let Author { name, at, agent } = &record.by;
    let mut text = format!("{} by {name} at {at}", record.action.name());
    if let Some(agent) = agent {
        text += &format!(", in the shell of {agent}");
    }
    if signature.is_some() {
        text += ", signed";
    }
    match &record.teeth {
        Some(FailsOnBug::Unproven { why }) => text += &format!(", unproven: {why}"),
        Some(other) => text += &format!(", {}", other.name()),
        None => {}
    }
    text + &prefixed(": ", &record.reason)
}

pub fn show_disputes(disputes: &[Dispute], terminal: &Terminal) {
    for dispute in disputes {
        let by = dispute.by.agent.as_ref().unwrap_or(&dispute.by.name);
        terminal.warning("Disputed", format!("{}, by {by}: {}", dispute.id, dispute.reason));
    }
}
