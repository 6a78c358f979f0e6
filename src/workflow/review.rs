//! Having an agent write candidates: for a change, for a finding, or for what a person said in triage.

use anyhow::Result;

use super::Keep;
use super::add::{Offer, Options, Terms};
use super::agent::{Agent, Briefing};
use super::candidate::Source;
use crate::analysis::source;
use crate::model::assignment::{Assignment, Topic, WritingTask};
use crate::model::candidate::{Candidate, Mark, Standing};
use crate::model::path;
use crate::model::pin::Shelf;
use crate::model::problem::{count, problem};
use crate::model::record::CommitId;
use crate::model::report::{AcceptReport, ReviewReport};
use crate::model::verdict::shorten;
use crate::os::text;
use crate::project::git::Mode;
use crate::project::tree::{Changes, Content, Scratch, Snapshot, Tree, changes};
use crate::store::config::Config;

/// How often what does not compile goes back to the agent.
const CORRECTIONS: usize = 2;
const LONGEST_DIFF: usize = 120_000;
const MOST_FILES: usize = 12;

pub struct ReviewRequest {
    pub base: Option<String>,
    pub finding: Option<String>,
}

/// A task, with what is needed to take in the tests that come of it.
pub struct Commission {
    pub task: WritingTask,
    snapshot: Snapshot,
    terms: Terms,
    /// The sources that it is about, from the workspace root.
    files: Vec<String>,
    rewrites: Vec<Candidate>,
}

impl Keep<'_> {
    pub fn commission(&self, request: &ReviewRequest) -> Result<Commission> {
        let base = request.base.as_deref().map(|base| self.fork_point(base)).transpose()?;
        let mut commission = self.blank_commission()?;
        if let Some(text) = &request.finding {
            if text.trim().is_empty() {
                return Err(problem("the finding is empty", "say what is wrong, in words"));
            }
            commission
                .task
                .topics
                .push(Topic::Finding { text: shorten(text.trim(), LONGEST_DIFF) });
            commission.terms.base = base;
            return Ok(commission);
        }
        let (base, then) = self.base_of_review(base, &commission.snapshot)?;
        let change = commission.snapshot.changes_from(&then)?;
        let diff =
            String::from_utf8_lossy(&changes::patch((&then.files).into(), &readable(&change))?)
                .into_owned();
        let shown = shorten(&diff, LONGEST_DIFF);
        let name = base.as_ref().map_or("nothing", CommitId::short).to_owned();
        commission.task.topics.push(Topic::Change {
            base: name,
            is_cut: shown != diff,
            diff: shown,
        });
        let sources =
            change.iter().filter(|(file, version)| path::is_rust(file) && version.is_some());
        commission.files = sources
            .take(MOST_FILES)
            .map(|(file, _)| path::relative(&self.project.workspace, file))
            .collect();
        commission.terms.base = base;
        Ok(commission)
    }

    /// By default the change is all that the trunk lacks, or else the last commit.
    fn base_of_review(
        &self,
        given: Option<CommitId>,
        now: &Snapshot,
    ) -> Result<(Option<CommitId>, Snapshot)> {
        let parent =
            self.project.git.as_ref().map(|git| git.find_commit("HEAD~1")).transpose()?.flatten();
        let choices = match given {
            Some(base) => vec![Some(base)],
            None => vec![self.trunk()?.merge_base, parent, None],
        };
        let config = Config::load(&self.store)?;
        for base in choices {
            let then = self.snapshot(&Tree::Patched(base.clone(), Changes::new()), &config)?;
            if !now.differences(&then).is_empty() {
                return Ok((base, then));
            }
        }
        Err(problem(
            "nothing has changed since the base",
            "name an earlier commit with `--base`, or pass `--finding TEXT`",
        ))
    }

    fn blank_commission(&self) -> Result<Commission> {
        let snapshot = self.snapshot(&Tree::Working, &Config::load(&self.store)?)?;
        let (audit, _lock) = self.audit(&self.trunk()?)?;
        let (settled, waiting) = (self.store.settled()?, self.store.inbox()?.candidates);
        let kept = audit.kept.iter().map(|(id, kept)| (id, &kept.head.record.finding));
        let known = kept.chain(waiting.iter().map(|candidate| (&candidate.id, &candidate.finding)));
        let folder =
            |folder: &str| path::relative(&self.project.workspace, &path::join(folder, "tests"));
        let task = WritingTask {
            topics: Vec::new(),
            folders: snapshot.layout.members().map(|package| folder(&package.folder)).collect(),
            known: known
                .map(|(id, words)| shorten(&format!("{id}: {}", words.replace('\n', " ")), 200))
                .collect(),
            decisions: settled.decisions,
            answers: settled.answers,
            corrections: Vec::new(),
            is_pasted: false,
        };
        Ok(Commission {
            task,
            snapshot,
            terms: Terms::default(),
            files: Vec::new(),
            rewrites: Vec::new(),
        })
    }

    /// Turns the answers and rewrite notes among `ids`, or all of them, into new candidates. Without an agent
    /// they wait.
    pub fn follow_up(
        &self,
        ids: &[String],
        agent: Option<Agent>,
        briefing: Briefing<'_>,
        report: &mut AcceptReport,
    ) -> Result<()> {
        let named: Vec<_> = report
            .kept
            .iter()
            .chain(&report.decided)
            .chain(report.waiting.iter().map(|it| &it.0))
            .collect();
        let is_chosen = |id| ids.is_empty() || named.contains(&&id);
        let mut answers = self.store.settled()?.answers;
        answers.retain(|answer| answer.pending && is_chosen(answer.id.clone()));
        let mut rewrites = self.store.inbox()?.candidates;
        rewrites.retain(|it| it.mark() == Some(Mark::Rewrite) && is_chosen(it.id.clone()));
        let waiting = count(answers.len() + rewrites.len(), "note");
        let agent = match agent {
            _ if answers.is_empty() && rewrites.is_empty() => return Ok(()),
            Some(agent) => agent,
            None => {
                report.hints.push(format!("`cargo keep accept --agent NAME` turns {waiting} from triage into new candidates"));
                return Ok(());
            }
        };
        let mut commission = self.blank_commission()?;
        for it in &answers {
            let (id, question, answer) =
                (it.id.to_string(), it.question.clone(), it.answer.clone());
            commission.task.topics.push(Topic::Answer { id, question, answer });
        }
        for it in &rewrites {
            let path = path::relative(
                &self.project.workspace,
                &place_of_rewrite(it, &commission.snapshot),
            );
            let (id, source, note) = (it.id.to_string(), it.bundle.source(), it.note().to_owned());
            commission.task.topics.push(Topic::Rewrite { id, path, source, note });
        }
        (commission.rewrites, commission.terms.must_be_seen) = (rewrites, true);
        let written = self.review(commission, &agent, briefing)?;
        report
            .waiting
            .retain(|(id, _)| written.added.findings.iter().all(|new| new.candidate.id != *id));
        let has_tests = !written.added.findings.is_empty();
        report.followed_up = Some(written);
        if !has_tests {
            report.hints.push(format!(
                "the next `accept` tries again with {waiting}, unless you pass `--no-answers`"
            ));
        } else if !answers.is_empty() {
            let _lock = self.lock_store()?;
            let mut settled = self.store.settled()?;
            settled
                .answers
                .iter_mut()
                .filter(|it| answers.contains(it))
                .for_each(|it| it.pending = false);
            self.store.save_settled(settled)?;
        }
        Ok(())
    }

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
        let mut written = Changes::new();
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
        written: &mut Changes,
        dropped: &mut Vec<(String, String)>,
    ) -> Vec<Offer> {
        let (snapshot, mut offers) = (&commission.snapshot, Vec::new());
        let members = snapshot.layout.members().map(|package| path::join(&package.folder, "tests"));
        let folders: Vec<String> =
            members.chain([self.project.in_tree(Shelf::Inbox.folder())]).collect();
        written.retain(|file, version| {
            let rewrite =
                commission.rewrites.iter().find(|it| place_of_rewrite(it, snapshot) == *file);
            let folder = folders.iter().find(|folder| path::is_within(file, folder));
            let why = match (&*version, folder) {
                _ if rewrite.is_none() && snapshot.files.get(file).is_some() => {
                    "only new files come back"
                }
                (Some((Mode::File | Mode::Executable, bytes)), Some(folder)) => {
                    let inside = path::relative(folder, file);
                    let is_root =
                        path::is_rust(file) && !inside.trim_end_matches("/main.rs").contains('/');
                    let text = text::decode(bytes, file).ok().filter(|_| is_root);
                    let text =
                        text.filter(|text| source::may_have_tests(std::slice::from_ref(text)));
                    offers.extend(text.map(|text| {
                        let folder_on_disk =
                            scratch.root().join(path::parent(file)).canonicalize().ok();
                        let options =
                            rewrite.map(|it| self.options_of(it, snapshot)).unwrap_or_default();
                        Offer {
                            source: Source { text, path: file.clone(), folder_on_disk },
                            options,
                        }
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
        let (placement, folder) = (&candidate.placement, package_folder(candidate, snapshot));
        Options {
            id: Some(candidate.id.clone()),
            package: Some(placement.package.clone()),
            features: placement.features.clone(),
            with: Vec::new(),
            module: placement
                .module
                .as_ref()
                .map(|module| self.project.root.join(module.below(folder))),
            platform: placement.platform.clone(),
        }
    }
}

fn package_folder<'s>(candidate: &Candidate, snapshot: &'s Snapshot) -> &'s str {
    snapshot.layout.member(&candidate.placement.package).map_or("", |package| &package.folder)
}

fn place_of_rewrite(candidate: &Candidate, snapshot: &Snapshot) -> String {
    path::join(package_folder(candidate, snapshot), &format!("tests/{}.rs", candidate.id))
}

/// Without the files that are no use to a reader.
fn readable(change: &Changes) -> Changes {
    let mut change = change.clone();
    change.retain(|file, version| {
        path::file_name(file) != "Cargo.lock"
            && version.as_ref().is_none_or(|(_, bytes)| !bytes.contains(&0))
    });
    change
}

/// The compiler's words for each file that did not build.
fn corrections(report: &ReviewReport, offers: &[Offer], workspace: &str) -> Vec<(String, String)> {
    let of_offer = |offer: &Offer| {
        let mut findings = report.added.findings.iter();
        let finding = findings
            .find(|it| it.candidate.bundle.source() == offer.source.text.replace("\r\n", "\n"))?;
        finding.candidate.trial.as_ref().filter(|trial| trial.status == Standing::NoBuild)?;
        let case = finding.result.as_ref()?.obstacle()?;
        let words = if case.output.is_empty() { &case.message } else { &case.output };
        Some((path::relative(workspace, &offer.source.path), shorten(words, 6000)))
    };
    offers.iter().filter_map(of_offer).collect()
}
