use anyhow::{Context as _, Result};

use super::agent::AgentOptions;
use super::approval::Approval;
use super::{Context, Reply, reply};
use crate::model::id::Id;
use crate::model::path::RelPath;
use crate::model::problem::{count, problem};
use crate::model::record::FailsOnBug;
use crate::model::report::ActionLog;
use crate::ui::review::{self, Reviewed};
use crate::ui::{Report, ThenChecked, brief};
use crate::workflow::check::CheckRequest;
use crate::workflow::edits::{EditRequest, Proposal};
use crate::workflow::{Workspace, approve};

/// Keep and pin the candidates marked real; or restore or approve kept tests
#[derive(clap::Args)]
pub struct Accept {
    /// Act on only these [default: all]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Do not run the tests afterwards
    #[arg(long)]
    no_check: bool,
    /// Start no agent to turn answers and rewrite notes into new candidates
    #[arg(long)]
    no_answers: bool,
    #[command(flatten)]
    agent: AgentOptions,
    /// Restore the files and records of these kept tests as they were accepted
    #[arg(long, requires = "ids", conflicts_with = "keep_edits")]
    again: bool,
    /// Show the edits to kept tests and their drafts, run them here and on their bugs, and approve them
    #[arg(long)]
    keep_edits: bool,
    #[command(flatten)]
    approval: Approval,
    /// Approve an edit even though it passes on the bug; the record says so
    #[arg(long, requires = "keep_edits")]
    force: bool,
    /// Point the tests of a package that was renamed at its new name
    #[arg(long, value_name = "OLD=NEW", requires = "keep_edits", value_parser = renaming::<String>)]
    rename_package: Vec<(String, String)>,
    /// Point the tests inside a module that was moved at its new file, from its package's directory
    #[arg(long, value_name = "OLD=NEW", requires = "keep_edits", value_parser = renaming::<RelPath>)]
    rename_module: Vec<(RelPath, RelPath)>,
}

fn renaming<T: TryFrom<String, Error: ToString>>(text: &str) -> Result<(T, T), String> {
    let (old, new) = text.split_once('=').ok_or("write it as OLD=NEW")?;
    let parse = |side: &str| T::try_from(side.to_owned()).map_err(|error| error.to_string());
    Ok((parse(old)?, parse(new)?))
}

impl Accept {
    pub(super) fn run(self, context: &Context<'_>) -> Reply {
        let keep = context.keep()?;
        if self.keep_edits {
            self.keep_edits(context, &keep)
        } else if self.again {
            let (done, ids) = keep.restore(&self.ids)?;
            self.then_check(&keep, done, &ids)
        } else {
            let mut report = keep.accept(&self.ids)?;
            if !self.no_answers {
                let agent = keep.chosen_agent(&self.agent.choice())?;
                let followed = keep.follow_up(&self.ids, agent, &brief::assignment, &mut report);
                followed
                    .context("the marks were acted on, but answers and notes got no new tests")?;
            }
            let ids = report.kept.clone();
            self.then_check(&keep, report, &ids)
        }
    }

    fn then_check(&self, keep: &Workspace<'_>, first: impl Report + 'static, ids: &[Id]) -> Reply {
        let request = CheckRequest {
            ids: ids.iter().map(Id::to_string).collect(),
            ..CheckRequest::default()
        };
        let check = (!self.no_check && !ids.is_empty()).then(|| keep.check(&request)).transpose();
        reply(ThenChecked {
            first,
            check: check.context("the pins are in place, but the tests could not be run")?,
        })
    }

    fn keep_edits(self, context: &Context<'_>, keep: &Workspace<'_>) -> Reply {
        approve::require_a_person(context.terminal.is_interactive())?;
        let proposal = keep.propose_edits(&EditRequest {
            ids: self.ids,
            packages: self.rename_package,
            modules: self.rename_module,
        })?;
        review::show_edits(
            &proposal.reviews,
            proposal.signers.as_ref(),
            proposal.environment.as_ref(),
            context.terminal,
        );
        let end = approve(context, keep, &proposal, self.approval, self.force);
        reply(Reviewed { reviews: proposal.reviews, environment: proposal.environment, end })
    }
}

fn approve(
    context: &Context<'_>,
    keep: &Workspace<'_>,
    proposal: &Proposal,
    approval: Approval,
    force: bool,
) -> Result<ActionLog> {
    if proposal.is_empty() {
        let mut done =
            keep.approve_edits(proposal, &approve::Consent { reason: String::new(), key: None })?;
        done.step("Unchanged", "no kept test has been edited");
        return Ok(done);
    }
    let toothless: Vec<&str> = proposal
        .reviews
        .iter()
        .filter(|review| review.teeth == FailsOnBug::Toothless)
        .map(|review| review.id.as_str())
        .collect();
    if !toothless.is_empty() && !force {
        return Err(problem(
            format!(
                "the edit of `{}` passes on the bug that the test was kept for",
                toothless.join("`, `")
            ),
            "make it fail on the bug again; if that is really meant, `--force` approves it and \
             the record says so",
        ));
    }
    let edits = proposal.reviews.len() + usize::from(proposal.signers.is_some());
    keep.approve_edits(
        proposal,
        &approval.consent(context, &format!("Approve {}?", count(edits, "edit")), false)?,
    )
}
