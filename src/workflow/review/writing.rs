//! The rounds in which an agent writes tests, and what is taken from its copy.

use anyhow::Result;

use crate::model::assignment::Assignment;
use crate::model::candidate::{Candidate, Standing};
use crate::model::mode::Mode;
use crate::model::path;
use crate::model::pin::StoreArea;
use crate::model::problem::problem;
use crate::model::report::ReviewReport;
use crate::model::verdict::shorten;
use crate::os::text;
use crate::project::source;
use crate::project::tree::{Content, FileEdits, Scratch, Snapshot, changes};
use crate::workflow::Workspace;
use crate::workflow::add::{Offer, Options};
use crate::workflow::agent::{Agent, Briefing};
use crate::workflow::candidate::Source;

use super::Commission;

/// How often what does not compile goes back to the agent.
const CORRECTIONS: usize = 2;

impl Workspace<'_> {
    pub fn review(
        &self,
        mut commission: Commission,
        agent: &Agent,
        briefing: Briefing<'_>,
    ) -> Result<ReviewReport> {
        let (scratch, store) =
            (Scratch::open(&self.project, &self.checkout)?, self.store_for_agent()?);
        let log = self.journals().spare("review").path().join("agent.log");
        let mut report = ReviewReport { log: log.display().to_string(), ..ReviewReport::default() };
        let mut written = FileEdits::new();
        for round in 0..=CORRECTIONS {
            let content = Content { files: &commission.snapshot.files, store: &store };
            scratch.lay_out(content)?;
            changes::write(&scratch.root(), &written, crate::os::file::Kind::Cache)?;
            let (title, files) = match round {
                0 => ("writing tests", commission.files.clone()),
                _ => (
                    "correcting tests",
                    commission.task.corrections.iter().map(|it| it.0.clone()).collect(),
                ),
            };
            let prompt = briefing(Assignment::Write(&commission.task))?;
            let turn = self.turn(agent, &scratch, (title, &prompt), &files, &log)?;
            let (before, dropped) = (written, &mut report.dropped);
            written = scratch.changes(content)?;
            let offers = self.sort_out(&commission, &scratch, &mut written, dropped);
            if let Some(mishap) = turn.mishap.filter(|_| offers.is_empty() && round == 0) {
                return Err(problem(mishap, format!("all that it printed is in {}", report.log)));
            }
            if written == before {
                break;
            }
            let own = commission
                .rewrites
                .iter()
                .chain(report.added.findings.iter().map(|it| &it.candidate));
            commission.terms.may_replace =
                Some(own.map(|candidate| candidate.id.clone()).collect());
            report.added = self.admit(&offers, &commission.terms)?;
            commission.task.corrections = corrections(&report, &offers, &self.project.workspace);
            if commission.task.corrections.is_empty() {
                break;
            }
        }
        Ok(report)
    }

    /// Leaves in `written` only new files for tests, and gives those that are candidates.
    fn sort_out(
        &self,
        commission: &Commission,
        scratch: &Scratch,
        written: &mut FileEdits,
        dropped: &mut Vec<(String, String)>,
    ) -> Vec<Offer> {
        let (snapshot, mut offers) = (&commission.snapshot, Vec::new());
        let members = snapshot.layout.members().map(|package| path::join(&package.dir, "tests"));
        let dirs: Vec<String> =
            members.chain([self.project.in_tree(StoreArea::Inbox.dir())]).collect();
        written.retain(|file, version| {
            let rewrite =
                commission.rewrites.iter().find(|it| place_of_rewrite(it, snapshot) == *file);
            let dir = dirs.iter().find(|dir| path::is_within(file, dir));
            let why = match (&*version, dir) {
                _ if rewrite.is_none() && snapshot.files.get(file).is_some() => {
                    "only new files come back"
                }
                (Some((Mode::File | Mode::Executable, bytes)), Some(dir)) => {
                    let inside = path::relative(dir, file);
                    let is_root =
                        path::is_rust(file) && !inside.trim_end_matches("/main.rs").contains('/');
                    let text = text::decode(bytes, file).ok().filter(|_| is_root);
                    let text =
                        text.filter(|text| source::may_have_tests(std::slice::from_ref(text)));
                    offers.extend(text.map(|text| {
                        let dir_on_disk =
                            scratch.root().join(path::parent(file)).canonicalize().ok();
                        let options =
                            rewrite.map(|it| self.options_of(it, snapshot)).unwrap_or_default();
                        Offer { source: Source { text, path: file.clone(), dir_on_disk }, options }
                    }));
                    return true;
                }
                _ => "only test files come back",
            };
            let entry = (path::relative(&self.project.workspace, file), why.to_owned());
            dropped.extend((!dropped.contains(&entry)).then_some(entry));
            false
        });
        offers
    }

    /// Those that put a new version in the place of `candidate`.
    fn options_of(&self, candidate: &Candidate, snapshot: &Snapshot) -> Options {
        let (placement, dir) = (&candidate.placement, package_dir(candidate, snapshot));
        Options {
            id: Some(candidate.id.clone()),
            package: Some(placement.package.clone()),
            features: placement.features.clone(),
            with: Vec::new(),
            module: placement
                .module
                .as_ref()
                .map(|module| self.project.root.join(module.below(dir))),
            platform: placement.platform.clone(),
        }
    }
}

fn package_dir<'s>(candidate: &Candidate, snapshot: &'s Snapshot) -> &'s str {
    snapshot.layout.member(&candidate.placement.package).map_or("", |package| &package.dir)
}

pub(super) fn place_of_rewrite(candidate: &Candidate, snapshot: &Snapshot) -> String {
    path::join(package_dir(candidate, snapshot), &format!("tests/{}.rs", candidate.id))
}

/// The compiler's words for each file that did not build.
fn corrections(report: &ReviewReport, offers: &[Offer], workspace: &str) -> Vec<(String, String)> {
    let of_offer = |offer: &Offer| {
        let mut findings = report.added.findings.iter();
        let finding = findings.find(|it| {
            it.candidate.test_files.source() == offer.source.text.replace("\r\n", "\n")
        })?;
        finding.candidate.trial.as_ref().filter(|trial| trial.status == Standing::NoBuild)?;
        let case = finding.result.as_ref()?.obstacle()?;
        let words = if case.output.is_empty() { &case.message } else { &case.output };
        Some((path::relative(workspace, &offer.source.path), shorten(words, 6000)))
    };
    offers.iter().filter_map(of_offer).collect()
}
