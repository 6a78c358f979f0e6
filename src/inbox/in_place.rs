//! Makes candidates of tests that stay in the project's own files.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};

use super::add::{PlacementArgs, report_run, save_candidates};
use super::candidate_run::CandidateRunner;
use super::change::Base;
use super::report::AddReport;
use super::select::select;
use super::submission::{Intake, Placed};
use crate::in_place::changed::{ChangedTest, changed_data, changed_tests};
use crate::in_place::verify::{Verified, verify};
use crate::in_place::{Site, TestIndex, capture, locate};
use crate::model::candidate::{Candidate, CandidateStatus};
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::outcome::shorten;
use crate::model::path::{self, PackagePath, RepoPath};
use crate::model::pin::{BuildLocation, TestFiles, TestForm};
use crate::model::problem::{collect_errors, problem};
use crate::model::test::Status;
use crate::project::source::shape::Code;
use crate::project::source::syntax::{lex, with_deep_stack};
use crate::project::tree::Tree;
use crate::support::SupportCollector;
use crate::trust::Kept;
use crate::workspace::Workspace;

/// A tree's tests, and which of them are kept.
pub struct InPlaceIntake<'a> {
    workspace: &'a Workspace<'a>,
    index: &'a TestIndex<'a>,
    ids: Intake<'a>,
    /// The kept tests, by their places in the tree.
    kept: BTreeMap<(&'a RepoPath, usize), Vec<(Id, Kept)>>,
}

impl<'a> InPlaceIntake<'a> {
    pub fn new(workspace: &'a Workspace<'a>, index: &'a TestIndex<'a>) -> Result<Self> {
        let mut ids = Intake::new(workspace, index.snapshot)?;
        let mut kept = BTreeMap::<_, Vec<_>>::new();
        for (id, test) in std::mem::take(&mut ids.intact) {
            if let Some(site) =
                locate(index, &test.pin().placement, &test.test_files.source()).site()
            {
                kept.entry(site.key()).or_default().push((id, test));
            }
        }
        Ok(Self { workspace, index, ids, kept })
    }

    /// The id under which the test at `site` is kept with its present text, and with each of `data` that it reads.
    pub fn kept_as(&self, site: Site<'a>, data: &[RepoPath]) -> Option<&Id> {
        let files = &self.index.snapshot.files;
        let has_it_all = |(_, kept): &&(Id, Kept)| {
            let has_file = |file: &RepoPath| {
                let stored = PackagePath::between(&site.krate.package.dir, file).ok();
                stored.and_then(|it| kept.test_files.support.get(&it))
                    == files.read(file).ok().flatten().as_ref()
            };
            let text = kept.test_files.source();
            let is_same = text.trim() == site.source().trim()
                || Code::of(&text).canonical() == site.code().canonical();
            is_same && (data.is_empty() || data.iter().any(has_file))
        };
        self.kept.get(&site.key())?.iter().find(has_it_all).map(|(id, _)| id)
    }

    /// Makes a candidate with a new id. Those of the changed files in `data` that it reads become part of it.
    pub fn candidate(
        &mut self,
        site: Site<'_>,
        options: &PlacementArgs,
        data: &[RepoPath],
    ) -> Result<Candidate> {
        let (test_files, placement) = read_test(self.workspace, self.index, site, options, data)?;
        let name = site.name();
        let own = name.rsplit("::").next().unwrap_or_default();
        let own = if site.form() == Some(TestForm::Doctest) {
            format!("doc-{own}")
        } else {
            own.to_owned()
        };
        let modules = site.module().path.iter().rfind(|module| !module.starts_with("test"));
        let prefixed = format!("{}-{own}", modules.unwrap_or(&placement.target));
        let digest = Digest::of_json(&(test_files.digest(&placement), site.line()));
        let hashed = format!("{}-{}", shorten(&own, 60), &digest.short()[..8]);
        let choices = options
            .id
            .clone()
            .map_or([&own, &prefixed, &hashed].map(|it| Id::slug(it)).into(), |id| vec![id]);
        let Some(id) =
            choices.iter().find(|id| self.ids.is_free(id, &placement, options.id.is_some()))
        else {
            return Err(problem(
                format!("the id `{}` is taken", choices[0]),
                "choose another with `--id`",
            ));
        };
        self.ids.reserved.push(id.clone());
        let comment = site.source().lines().filter(|_| site.form() != Some(TestForm::Doctest));
        let comment =
            comment.map_while(|line| line.trim_start().strip_prefix("///")).map(str::trim);
        Ok(Candidate {
            id: id.clone(),
            finding: Vec::from_iter(comment).join("\n"),
            test_files,
            placement,
            trial: None,
            marking: None,
            must_be_seen: false,
        })
    }

    /// Gives back the id of a candidate that is not wanted after all.
    pub fn release(&mut self, id: &Id) {
        self.ids.reserved.retain(|reserved| reserved != id);
    }

    fn place(
        &mut self,
        test: &ChangedTest<'a>,
        options: &PlacementArgs,
        data: &[RepoPath],
    ) -> Result<Placed> {
        if let Some(id) = self.kept_as(test.site, if test.is_for_data { data } else { &[] }) {
            return Ok(Placed::Kept(id.clone()));
        }
        Ok(Placed::New(self.candidate(test.site, options, data)?.into()))
    }
}

/// Reads the test at `site`, with its helpers and the files that its source names.
fn read_test(
    workspace: &Workspace<'_>,
    index: &TestIndex<'_>,
    site: Site<'_>,
    options: &PlacementArgs,
    data: &[RepoPath],
) -> Result<(TestFiles, BuildLocation)> {
    let (mut test_files, mut placement) = capture(index, site, &options.features)?;
    placement.platform = options.platform.clone().or(placement.platform);
    let package = site.krate.package;
    let collector =
        SupportCollector { snapshot: index.snapshot, package, placement: &placement, origin: None };
    for given in &options.with {
        collector
            .add_given(&mut test_files, given, &workspace.project.path_of(given)?)
            .with_context(|| format!("cannot keep {}", given.display()))?;
    }
    let mut fixtures = Vec::from_iter(test_files.files().map(|file| file.path.clone()));
    fixtures.extend(data.iter().filter_map(|file| PackagePath::between(&package.dir, file).ok()));
    collector.complete(&mut test_files)?;
    placement.in_place.iter_mut().for_each(|pinned| pinned.fixtures.clone_from(&fixtures));
    Ok((test_files, placement))
}

/// How a candidate compared with its test in the project.
#[derive(PartialEq)]
pub enum Freshness {
    Current,
    Updated,
    Gone,
}

/// Brings a candidate up to date with any edit to its test since `add`. Accepting the older text would be exit 4 at
/// once.
pub fn refresh(
    workspace: &Workspace<'_>,
    index: &TestIndex<'_>,
    candidate: &mut Candidate,
) -> Result<Freshness> {
    let Candidate { id, placement, test_files, .. } = &*candidate;
    let (Some(pinned), Verified::Changes(changes)) =
        (&placement.in_place, verify(index, id, placement, test_files))
    else {
        return Ok(Freshness::Current);
    };
    if changes.is_empty() {
        return Ok(Freshness::Current);
    }
    let Some(site) = locate(index, placement, &test_files.source()).site() else {
        return Ok(Freshness::Gone);
    };
    let BuildLocation { features, platform, .. } = candidate.placement.clone();
    let options = PlacementArgs { features, platform, ..PlacementArgs::default() };
    let data =
        Vec::from_iter(pinned.fixtures.iter().map(|file| file.under(&site.krate.package.dir)));
    (candidate.test_files, candidate.placement) =
        read_test(workspace, index, site, &options, &data)?;
    (candidate.trial, candidate.marking) = (None, None);
    Ok(Freshness::Updated)
}

/// The tests to try, and what to do with them.
pub struct InPlaceRequest<'a> {
    /// With none, the tests of the change are taken.
    pub selectors: &'a [String],
    pub options: &'a PlacementArgs,
    pub base: Option<&'a str>,
    pub saves: bool,
}

/// Finds the tests of the change and runs them, as `add` does, but writes nothing.
pub fn try_change(workspace: &Workspace<'_>, base: Option<&str>) -> Result<AddReport> {
    let options = &PlacementArgs::default();
    add_in_place(workspace, &InPlaceRequest { selectors: &[], options, base, saves: false })
}

/// Adds the one test that `selector` names, as `add` does.
pub fn add_named(
    workspace: &Workspace<'_>,
    selector: &str,
    options: &PlacementArgs,
) -> Result<AddReport> {
    let selectors = &[selector.to_owned()];
    add_in_place(workspace, &InPlaceRequest { selectors, options, base: None, saves: true })
}

/// Counts the tests that the change adds or alters in its source, and that are neither kept nor in the inbox.
pub fn count_keepable(workspace: &Workspace<'_>) -> Result<usize> {
    let config = &workspace.config()?;
    let snapshot = &workspace.snapshot(&Tree::Working, config)?;
    let Some(base) = Base::find(workspace, config, snapshot, None)? else { return Ok(0) };
    let [then, index] = &[&base.snapshot, snapshot].map(TestIndex::new);
    let intake = InPlaceIntake::new(workspace, index)?;
    let waiting = intake
        .ids
        .waiting
        .iter()
        .filter_map(|it| locate(index, &it.placement, &it.test_files.source()).site());
    let waiting = BTreeSet::from_iter(waiting.map(|site| site.key()));
    let decided = workspace.store.settled()?.decisions;
    let is_keepable = |ChangedTest { site, is_for_data }: &&ChangedTest<'_>| {
        let sha256 = Digest::of(format!("{}\n", site.source()));
        !is_for_data
            && intake.kept_as(*site, &[]).is_none()
            && !waiting.contains(&site.key())
            && !intake.ids.has_copy_of(site.file())
            && decided.iter().all(|decision| decision.sha256 != sha256)
    };
    Ok(changed_tests(then, index).iter().filter(is_keepable).count())
}

pub fn add_in_place(workspace: &Workspace<'_>, request: &InPlaceRequest<'_>) -> Result<AddReport> {
    let InPlaceRequest { selectors, options, .. } = *request;
    let config = &workspace.config()?;
    let runner = workspace.runner()?;
    let snapshot = &workspace.snapshot(&Tree::Working, config)?;
    if let Some((file, why)) = &snapshot.layout.broken {
        return Err(problem(
            format!("cannot read {file}: {why}"),
            "correct it; cargo cannot read it either",
        ));
    }
    let index = &TestIndex::new(snapshot);
    let base = Base::find(workspace, config, snapshot, request.base)?;
    let then = base.as_ref().map(|base| TestIndex::new(&base.snapshot));
    let changed = then.iter().flat_map(|then| snapshot.differences(then.snapshot));
    let hides_its_tests = |file: &RepoPath| {
        let outline = path::is_rust(file).then(|| index.outline_of(file)).flatten();
        outline.is_some_and(|it| it.items.is_empty() && with_deep_stack(|| lex(&it.text).is_none()))
    };
    let broken =
        changed.filter(hides_its_tests).map(|file| file.in_workspace(&snapshot.layout.workspace));
    let broken = Vec::from_iter(broken.map(String::from)).join(", ");
    if !broken.is_empty() && request.saves {
        let help = "correct that first; `cargo check --tests` shows the error";
        return Err(problem(
            format!("no test can be found in {broken}, which does not parse"),
            help,
        ));
    }
    let package = options.package.as_deref();
    let mut tests = match &then {
        _ if !selectors.is_empty() => {
            let named =
                selectors.iter().map(|typed| select(&workspace.project, index, typed, package));
            let sites = collect_errors(named)?.into_iter().flatten();
            sites.map(|site| ChangedTest { site, is_for_data: false }).collect()
        }
        Some(then) => changed_tests(then, index),
        None if request.saves => {
            let help = "name a test or a file: `cargo keep add NAME`";
            return Err(problem(
                "the project has no commit, so there is no change to look at",
                help,
            ));
        }
        None => Vec::new(),
    };
    let mut seen = BTreeSet::new();
    tests.retain(|test| {
        package.is_none_or(|name| test.site.krate.package.name == name)
            && seen.insert(test.site.key())
    });
    if options.id.is_some() && tests.len() > 1 {
        return Err(problem(
            "`--id` names one test, and several were found",
            "add them one at a time",
        ));
    }

    let data = then.as_ref().map(|then| changed_data(then, index)).unwrap_or_default();
    let mut intake = InPlaceIntake::new(workspace, index)?;
    let mut report = AddReport {
        base: base.as_ref().map(|base| base.name.clone()),
        is_dry_run: !request.saves,
        ..AddReport::default()
    };
    let mut candidates = Vec::new();
    let mut for_data = BTreeSet::new();
    for test in &tests {
        match intake.place(test, options, &data)? {
            Placed::Kept(id) => report.already_kept.push(id),
            Placed::New(candidate) => {
                for_data.extend(test.is_for_data.then(|| candidate.id.clone()));
                candidates.push(*candidate);
            }
        }
    }
    let runner = CandidateRunner { workspace, runner, config, snapshot };
    // The source alone does not show whether a macro call makes tests, whether a cfg holds, or what a test reads.
    let is_wanted = |candidate: &Candidate| {
        let Some((trial, pinned)) =
            candidate.trial.as_ref().zip(candidate.placement.in_place.as_ref())
        else {
            return true;
        };
        let is_absent = trial.status == CandidateStatus::NotApplicable
            || trial.failures.iter().any(|failure| failure.status == Status::Missing);
        let is_unaffected = for_data.contains(&candidate.id)
            && pinned.fixtures.iter().all(|fixture| {
                !data
                    .contains(&fixture.under(&snapshot.layout.dir_of(&candidate.placement.package)))
            });
        !selectors.is_empty() && tests.len() == selectors.len() || !is_absent && !is_unaffected
    };
    let run = runner.run_here(&mut candidates)?;
    candidates.retain(is_wanted);
    runner.run_on_past(&mut candidates, base.as_ref().map(|base| &base.snapshot), &[])?;
    if request.saves {
        save_candidates(workspace, &mut candidates, false)?;
    }
    if request.saves && selectors.is_empty() {
        // What an earlier change left unmarked is still in the project's files, so nothing is lost with it.
        let is_left_over = |old: &&Candidate| {
            old.placement.in_place.is_some()
                && old.mark().is_none()
                && candidates.iter().all(|new| new.id != old.id)
        };
        let store = workspace.lock()?;
        intake
            .ids
            .waiting
            .iter()
            .filter(is_left_over)
            .try_for_each(|old| store.remove_candidate(&old.id))?;
    }
    report_run(&runner, candidates, run, report)
}
