//! Bringing test files into the inbox.

use std::path::PathBuf;

use anyhow::Result;

use super::{Keep, triage};
use crate::model::candidate::Marking;
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::path;
use crate::model::problem::{all_or_every_problem, problem};
use crate::model::report::AddReport;
use crate::os::file;
use crate::project::tree::Tree;
use crate::store::config::Config;

#[derive(Default)]
pub struct AddRequest {
    pub files: Vec<PathBuf>,
    pub id: Option<Id>,
    pub package: Option<String>,
    pub features: Vec<String>,
    pub with: Vec<PathBuf>,
    pub module: Option<PathBuf>,
    pub platform: Option<String>,
    pub base: Option<String>,
    /// Remove each original once it is in the inbox.
    pub take: bool,
    pub from_arnx: bool,
}

impl Keep<'_> {
    pub fn add(&self, request: &AddRequest) -> Result<AddReport> {
        let base = request.base.as_deref().map(|base| self.commit(base)).transpose()?;
        let config = Config::load(&self.store)?;
        let sources = if request.from_arnx {
            super::arnx::sources(&self.project)?
        } else {
            all_or_every_problem(request.files.iter().map(|file| self.source(file)))?
        };
        let runner = self.runner()?;
        let snapshot = self.snapshot(&Tree::Working, &config)?;
        if let Some(product) =
            sources.iter().find(|source| request.take && snapshot.layout.is_product(&source.path))
        {
            return Err(problem(
                format!("{} lies among the sources of the code under test", product.path),
                "leave out `--move`",
            ));
        }

        let (mut taken, mut report) = (self.taken()?, AddReport::default());
        let made = all_or_every_problem(
            sources.iter().map(|source| self.candidate(source, request, &snapshot, &mut taken)),
        )?;
        let mut candidates = Vec::new();
        for made in made {
            match made {
                Ok(candidate) => candidates.push(candidate),
                Err(kept) => report.already_kept.push(kept),
            }
        }
        let origins: Vec<&str> = sources.iter().map(|source| source.path.as_str()).collect();
        let run =
            self.try_out(&runner, &snapshot, &config, &mut candidates, base.as_ref(), &origins)?;

        let _lock = self.lock_store()?;
        let decisions = self.store.decisions()?;
        for candidate in &mut candidates {
            let earlier = decisions
                .iter()
                .find(|decision| decision.sha256 == Digest::of(&candidate.bundle.test));
            let mark = earlier.map(|decision| (decision.mark, decision.note.clone()));
            // Someone accepted an imported test already, and its bug is most likely fixed.
            let mark = mark.or(request
                .from_arnx
                .then(|| (crate::model::candidate::Mark::Real, String::new())));
            let unchanged = self
                .store
                .candidate(&candidate.id)?
                .and_then(|before| before.marking)
                .filter(|marking| marking.of == candidate.digest());
            candidate.marking = unchanged.or(mark.map(|(mark, note)| Marking {
                of: candidate.digest(),
                mark,
                note,
            }));
            self.store.save_candidate(candidate)?;
        }
        let inbox = self.project.in_tree(crate::store::FOLDER);
        for (original, _) in request
            .files
            .iter()
            .zip(&sources)
            .filter(|(_, source)| request.take && !path::is_within(&source.path, &inbox))
        {
            file::remove(original)?;
        }
        if let Some(run) = run {
            report.hints = super::ignored::hints(&self.project, &snapshot, run.cases())?;
            report.environment = Some(run.environment);
            report.findings = candidates
                .into_iter()
                .zip(run.files)
                .map(|(c, result)| triage::finding(c, Some(result), &snapshot.layout))
                .collect();
        }
        Ok(report)
    }
}
