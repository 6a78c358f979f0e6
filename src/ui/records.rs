//! Records and disputes as text.

use super::terminal::Terminal;
use crate::model::record::Record;
use crate::model::report::Dispute;

pub fn record_in_words(Record { content: record, signature, .. }: &Record) -> String {
    let remarks = [
        record.by.agent.as_ref().map(|agent| format!("in the shell of {agent}")),
        signature.as_ref().map(|_| "signed".to_owned()),
        record.teeth.as_ref().map(|teeth| {
            teeth.why().map_or(teeth.name().to_owned(), |why| format!("unproven: {why}"))
        }),
    ];
    let remarks: String = remarks.iter().flatten().map(|remark| format!(", {remark}")).collect();
    let reason = Some(&record.reason)
        .filter(|reason| !reason.is_empty())
        .map(|reason| format!(": {reason}"));
    format!(
        "{} by {} at {}{remarks}{}",
        record.action.name(),
        record.by.name,
        record.by.at,
        reason.unwrap_or_default()
    )
}

pub fn show_disputes(disputes: &[Dispute], terminal: &Terminal) {
    for dispute in disputes {
        let by = dispute.by.agent.as_ref().unwrap_or(&dispute.by.name);
        terminal.warning("Disputed", format!("{}, by {by}: {}", dispute.id, dispute.reason));
    }
}
