//! The facts for whoever is to fix the code.

use std::path::Path;

use anyhow::Result;

use super::check::CheckRequest;
use super::status::latest;
use super::{Workspace, causes};
use crate::audit::Audit;
use crate::model::report::{Brief, BriefTest, CheckReport};
use crate::model::verdict::{Case, Outcome};
use crate::os::{file, text};
use crate::project::tree::Tree;
use crate::runner::Job;
use crate::store::KeepFiles;
use crate::store::config::Config;
use crate::store::runs::Runs;

const TEMPLATE: &str = ".keep/prompt.md";

impl Workspace<'_> {
    /// From the latest run, which is made now if a test has had none. The inner error is a check that did not
    /// get as far as running anything.
    pub fn brief(&self, template: Option<&Path>) -> Result<Result<Brief, CheckReport>> {
        let (audit, _) = self.audit(&self.trunk()?)?;
        let mut seen = Runs::new(&self.checkout).load();
        if !audit.changes.is_empty()
            || audit.kept.is_empty()
            || audit.kept.keys().any(|id| latest(&audit, &seen, id).is_none())
        {
            let report = self.check(&CheckRequest::default())?;
            if matches!(report.outcome(), Outcome::TestsChanged | Outcome::NothingAccepted) {
                return Ok(Err(report));
            }
            seen = Runs::new(&self.checkout).load();
        }
        let disputes = self.disputes()?;
        let red = audit.kept.iter().filter(|(_, kept)| !kept.head.record.deferred).filter_map(
            |(id, kept)| {
                let result =
                    &latest(&audit, &seen, id).filter(|latest| latest.result.is_red())?.result;
                Some(BriefTest {
                    id: id.clone(),
                    finding: kept.head.record.finding.clone(),
                    package: kept.head.record.pin.placement.package.clone(),
                    source: kept.test_files.source(),
                    dispute: disputes.iter().find(|it| it.id == *id).map(|it| it.reason.clone()),
                    cases: result
                        .cases
                        .iter()
                        .filter(|case| case.status.is_red())
                        .cloned()
                        .collect(),
                })
            },
        );
        let template = match template {
            Some(path) => Some(text::decode(&file::read(path)?, &path.display().to_string())?),
            None => self
                .store
                .read(TEMPLATE)?
                .map(|bytes| text::decode(&bytes, TEMPLATE))
                .transpose()?,
        };
        let intended = self.store.settled()?.intended();
        let red: Vec<BriefTest> = red.collect();
        Ok(Ok(Brief { hints: self.hints_for_brief(&red, &audit)?, red, intended, template }))
    }

    fn hints_for_brief(&self, red: &[BriefTest], audit: &Audit) -> Result<Vec<String>> {
        let job = |test: &BriefTest| {
            let kept = &audit.kept[&test.id];
            Job::kept(&test.id, &kept.head.record.pin, kept.test_files.clone())
        };
        let jobs: Vec<Job> = red.iter().map(job).collect();
        let cases: Vec<&Case> = red.iter().flat_map(|test| &test.cases).collect();
        let snapshot = self.snapshot(&Tree::Working, &Config::load(&self.store)?)?;
        causes::hints(&self.project, &snapshot, self.sandbox_kind(), &cases, &Vec::from_iter(&jobs))
    }
}
