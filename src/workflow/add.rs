//! Bringing test files into the inbox.

use std::path::PathBuf;

use anyhow::Result;

use super::candidate::Source;
use super::{Workspace, causes, triage, trial};
use crate::model::candidate::{Candidate, Mark, Marking};
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::path;
use crate::model::problem::{collect_errors, problem};
use crate::model::record::CommitId;
use crate::model::report::AddReport;
use crate::os::file;
use crate::project::tree::Tree;
use crate::runner::Job;
use crate::store::config::Config;
use crate::store::findings::{self};

#[derive(Default)]
pub struct AddRequest {
    pub files: Vec<PathBuf>,
    pub findings: Option<PathBuf>,
    pub from_arnx: bool,
    pub options: Options,
    pub base: Option<String>,
    /// Remove each original once it is in the inbox.
    pub take: bool,
}

/// How one test is to be placed and built.
#[derive(Clone, Default)]
pub struct Options {
    pub id: Option<Id>,
    pub package: Option<String>,
    pub features: Vec<String>,
    pub with: Vec<PathBuf>,
    pub module: Option<PathBuf>,
    pub platform: Option<String>,
}

/// A test at the door of the inbox.
pub(super) struct Offer {
    pub source: Source,
    pub options: Options,
}

/// What is the same for all the offers of one command.
#[derive(Default)]
pub(super) struct Terms {
    pub base: Option<CommitId>,
    pub are_accepted_elsewhere: bool,
    pub must_be_seen: bool,
    /// For an agent: the only candidates that it may put a new version in the place of.
    pub may_replace: Option<Vec<Id>>,
}

impl Workspace<'_> {
    pub fn add(&self, request: &AddRequest) -> Result<AddReport> {
        let base = request.base.as_deref().map(|base| self.commit(base)).transpose()?;
        let sources = match request.from_arnx {
            true => super::arnx::sources(&self.project)?,
            false => collect_errors(request.files.iter().map(|file| self.source(file)))?,
        };
        let (inbox, mut originals) = (self.project.in_tree(crate::store::DIR), Vec::new());
        if request.take {
            let layout = self.layout()?;
            if let Some(product) = sources.iter().find(|source| layout.is_product(&source.path)) {
                return Err(problem(
                    format!("{} lies among the sources of the code under test", product.path),
                    "leave out `--move`",
                ));
            }
            let outside = request
                .files
                .iter()
                .zip(&sources)
                .filter(|(_, it)| !path::is_within(&it.path, &inbox));
            originals.extend(outside.map(|(original, _)| original));
        }
        let offer = |source| Offer { source, options: request.options.clone() };
        let mut offers: Vec<Offer> = sources.into_iter().map(offer).collect();
        if let Some(path) = &request.findings {
            let reported = findings::read(path)?.into_iter();
            offers.extend(collect_errors(reported.map(|it| self.offer_of(it, &request.options)))?);
        }
        let terms = Terms { base, are_accepted_elsewhere: request.from_arnx, ..Terms::default() };
        let report = self.admit(&offers, &terms)?;
        originals.into_iter().try_for_each(|original| file::remove(original))?;
        Ok(report)
    }

    /// Runs each offer, and puts it in the inbox.
    pub(super) fn admit(&self, offers: &[Offer], terms: &Terms) -> Result<AddReport> {
        let config = Config::load(&self.store)?;
        let runner = self.runner()?;
        let snapshot = self.snapshot(&Tree::Working, &config)?;
        let (mut taken, mut report) = (self.taken()?, AddReport::default());
        if let Some(own) = &terms.may_replace {
            let is_offered = |it: &Candidate| {
                offers.iter().any(|offer| offer.source.text == it.test_files.source())
            };
            let others = self
                .store
                .inbox()?
                .candidates
                .into_iter()
                .filter(|it| !own.contains(&it.id) && !is_offered(it));
            taken.protect(others.map(|candidate| candidate.id));
        }
        let made = collect_errors(
            offers.iter().map(|it| self.candidate(&it.source, &it.options, &snapshot, &mut taken)),
        )?;
        let mut candidates = Vec::new();
        for (made, offer) in made.into_iter().zip(offers) {
            let stem = path::stem(&offer.source.path);
            if let Ok(Candidate { id, .. }) = &made
                && offer.options.id.is_none()
                && *id != Id::slug(stem)
            {
                report.hints.push(format!("{stem}.rs has the id `{id}`; `--id` chooses another"));
            }
            match made {
                Ok(candidate) => {
                    candidates.push(Candidate { must_be_seen: terms.must_be_seen, ..candidate })
                }
                Err(kept) => report.already_kept.push(kept),
            }
        }
        let origins: Vec<&str> = offers.iter().map(|offer| offer.source.path.as_str()).collect();
        let run = self.try_out(
            &runner,
            &snapshot,
            &config,
            &mut candidates,
            terms.base.as_ref(),
            &origins,
        )?;

        let _lock = self.lock_store()?;
        let settled = self.store.settled()?;
        for candidate in &mut candidates {
            let earlier = settled
                .decisions
                .iter()
                .find(|decision| decision.sha256 == Digest::of(&candidate.test_files.test));
            let mark = earlier.map(|decision| (decision.mark, decision.note.clone()));
            // Someone accepted an imported test already, and its bug is most likely fixed.
            let mark = mark.or(terms.are_accepted_elsewhere.then(|| (Mark::Real, String::new())));
            // What is replaced may be the only copy, so the ledger keeps it.
            let before = self.store.candidate(&candidate.id)?;
            before.iter().try_for_each(|before| self.ledger.add_test_files(&before.test_files))?;
            let unchanged =
                before.and_then(|before| before.marking).filter(|it| it.of == candidate.digest());
            candidate.marking = unchanged.or(mark.map(|(mark, note)| Marking {
                of: candidate.digest(),
                mark,
                note,
            }));
            self.store.save_candidate(candidate)?;
        }
        if let Some(run) = run {
            let jobs: Vec<Job> = candidates.iter().map(trial::job).collect();
            report.hints.extend(causes::hints_for_run(&self.project, &snapshot, &run, &jobs)?);
            for (candidate, result) in candidates.iter().zip(&run.files) {
                report.hints.extend(trial::unpinned_hint(&snapshot, candidate, result));
            }
            report.environment = Some(run.environment);
            report.findings = candidates
                .into_iter()
                .zip(run.files)
                .map(|(c, result)| triage::finding(c, Some(result), &snapshot.layout, &settled))
                .collect();
        }
        Ok(report)
    }
}
