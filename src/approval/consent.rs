//! A person's approval: asking for it, and signing the records that it covers.

use std::path::PathBuf;

use anyhow::Result;

use crate::audit::signature::{self, Key};
use crate::audit::{author, signers};
use crate::model::id::Id;
use crate::model::manifest::{Manifest, SignersChange};
use crate::model::problem::problem;
use crate::model::record::Record;
use crate::store::LockedStore;
use crate::trust::Audit;
use crate::ui::ask;
use crate::ui::terminal::Terminal;
use crate::workspace::Workspace;

#[derive(clap::Args, Default)]
pub struct ApprovalArgs {
    /// Why; it is kept in the record
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
    /// Approve without being asked; this is refused in a coding agent's shell
    #[arg(short, long)]
    yes: bool,
    /// The SSH key to sign with [default: git's user.signingKey]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

/// A person's consent. Only [`obtain`] can make one, and no edit, deferral or retirement is recorded without
/// one.
pub struct Approval {
    pub reason: String,
    key: Option<PathBuf>,
}

/// Asks `question` at the terminal, or accepts `--yes` from a shell that is not a coding agent's.
pub fn obtain(
    terminal: &Terminal,
    args: ApprovalArgs,
    question: &str,
    needs_reason: bool,
) -> Result<Approval> {
    require_a_person(terminal)?;

    let mut reason = args.reason.filter(|reason| !reason.trim().is_empty());
    if !args.yes && !terminal.is_interactive() {
        let help = "read what it changes, then pass `--yes --reason TEXT`";
        return Err(problem("an approval needs a yes, and there is no terminal to ask at", help));
    }
    // An agent can have a terminal too, so in its shell the question is always put.
    if terminal.is_interactive() && (!args.yes || author::agent().is_some()) {
        if !ask::confirm(terminal, question)? {
            let help = "`cargo keep status` shows where things stand";
            return Err(problem("it was not approved, so nothing changed", help));
        }
        reason =
            Some(reason.map_or_else(|| ask::line(terminal, "Reason, for the record", false), Ok)?);
    }
    if needs_reason && reason.is_none() {
        return Err(problem("this approval needs a reason", "pass `--reason TEXT`"));
    }
    Ok(Approval { reason: reason.unwrap_or_default(), key: args.key })
}

/// Fails in a coding agent's shell, where nobody is there to approve.
pub fn require_a_person(terminal: &Terminal) -> Result<()> {
    match author::agent().filter(|_| !terminal.is_interactive()) {
        None => Ok(()),
        Some(agent) => Err(problem(
            format!("an approval is a person's, and this is the shell of {agent}"),
            "if a kept test is wrong, say so with `cargo keep dispute ID --reason TEXT` and leave \
             it to a reviewer",
        )),
    }
}

/// Signs the records and any change to the signers with one signature, if the project asks for signatures.
pub fn sign(
    workspace: &Workspace<'_>,
    store: &LockedStore,
    audit: &Audit,
    mut manifest: Manifest,
    records: &mut [(Id, Record)],
    signers_change: Option<SignersChange>,
    approval: &Approval,
) -> Result<Manifest> {
    // A list that the trunk does not have yet will be in force by the time this is merged.
    let is_wanted = audit.signers.is_some()
        || approval.key.is_some()
        || signers::own_list(&workspace.scope(store, &workspace.trunk()?))?.is_some();
    let key =
        if is_wanted { Key::choose(approval.key.as_deref(), &workspace.project)? } else { None };
    let mut covers: Vec<_> = records.iter().map(|(_, record)| record.hash.clone()).collect();
    covers.extend(signers_change.as_ref().map(SignersChange::hash));
    if covers.is_empty() {
        return Ok(manifest);
    }
    let signature = key.map(|key| key.sign(&workspace.project, covers)).transpose()?;
    if let Some(signers) = &audit.signers
        && !signature.as_ref().map_or(Ok(false), |made| signature::verify(made, signers))?
    {
        let what = match signature {
            Some(_) => "the signing key is not one of them",
            None => "no signing key is set",
        };
        return Err(problem(
            format!("only the keys in the trunk's .keep/allowed_signers can approve, and {what}"),
            "name a listed key with `--key`, or set git's `user.signingKey` to it",
        ));
    }
    records.iter_mut().for_each(|(_, record)| record.signature = signature.clone());
    manifest.signers.extend(signers_change.map(|change| SignersChange { signature, ..change }));
    Ok(manifest)
}

/// Returns the newest records of `id`, provided that they are those which the person has `seen`. An approval
/// lapses if another command got in between.
pub fn unchanged_heads<'a>(audit: &'a Audit, id: &Id, seen: &[Record]) -> Result<Vec<&'a Record>> {
    let heads = audit.heads(id);
    if heads.iter().copied().eq(seen) {
        return Ok(heads);
    }
    let message = format!("the records of `{id}` changed while you were asked about it");
    Err(problem(message, "run the command again"))
}
