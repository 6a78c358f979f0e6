use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::Result;

use super::deny::Deny;
use super::{Context, Reply, reply};
use crate::model::report::CheckReport;
use crate::os::{file, variable};
use crate::ui::{github, junit};
use crate::workflow::check::{CheckRequest, Partition};

/// Verify the pins, then run the kept tests in a throwaway copy
#[derive(clap::Args)]
pub struct Check {
    /// Run only these; every pin is verified all the same
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Run only the tests of this package
    #[arg(short, long, value_name = "NAME")]
    package: Vec<String>,
    /// Check a commit in place of the working tree
    #[arg(long, value_name = "REV")]
    rev: Option<String>,
    /// The trunk to judge the change against [default: the merge request's target in CI, else the remotes' default branches]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Verify the pins and run nothing
    #[arg(long)]
    pins_only: bool,
    /// Run the tests even if this very code has passed before
    #[arg(long)]
    no_cache: bool,
    /// How long one test may run [default: `timeout` in the config, else 60]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<NonZeroU32>,
    #[command(flatten)]
    deny: Deny,
    /// Run part K of N; a test is always in the same part
    #[arg(long, value_name = "K/N", value_parser = partition)]
    partition: Option<Partition>,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

fn partition(text: &str) -> Result<Partition, &'static str> {
    let numbers =
        text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
    let valid = numbers.filter(|(index, count)| (1..=*count).contains(index));
    valid
        .map(|(index, count)| Partition { index, count })
        .ok_or("write it as K/N, with K from 1 to N")
}

impl Check {
    pub(super) fn run(self, context: &Context<'_>) -> Reply {
        let Self {
            ids,
            package: packages,
            rev: revision,
            base,
            pins_only,
            no_cache,
            timeout,
            deny,
            partition,
            junit,
        } = self;
        let deny = deny.kinds();
        let request = CheckRequest {
            ids,
            packages,
            partition,
            revision,
            base,
            pins_only,
            no_cache,
            timeout,
            deny,
        };
        let report = context.keep().and_then(|keep| keep.check(&request));
        // Written also without a verdict, so that a file from an earlier run is never taken for this one's.
        if let Some(path) = junit {
            file::write(&path, junit::render(report.as_ref())?.as_bytes(), file::Kind::Cache)?;
        }
        let report = report?;
        if context.terminal.is_in_actions() {
            github::annotate(&report, context.terminal);
            append_job_summary(&report)?;
        }
        reply(report)
    }
}

fn append_job_summary(report: &CheckReport) -> Result<()> {
    let Some(path) = variable("GITHUB_STEP_SUMMARY") else {
        return Ok(());
    };
    file::append(path.as_ref(), github::summary(report).as_bytes())
}
