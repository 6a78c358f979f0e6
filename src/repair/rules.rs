//! The rules that reject a change, or hold it for a person to review.

use anyhow::Result;

use super::full_run::FullRun;
use super::{Repair, RepairInputs};
use crate::check::notices::{self, CodeChange};
use crate::in_place::TestIndex;
use crate::lints::shell;
use crate::lints::suspect::FixedTest;
use crate::model::mode::Mode;
use crate::model::notice::{Notice, NoticeKind};
use crate::model::path::{self, RepoPath};
use crate::model::repair::RunSummary;
use crate::model::suite::SuiteRun;
use crate::model::test::{TargetKind, TestResult};
use crate::nearby::{self, Examined, FixedJob, MOST_UNASKED};
use crate::project::cargo::graph::TestedPackage;
use crate::project::file_role::may_be_for_tests;
use crate::project::tree::FileEdits;
use crate::prove::OldCodeRunner;
use crate::runner::Job;
use crate::store::DIR;
use crate::suite::old_tests::OldTests;
use crate::suite::{compare, source_only_diff};

/// Lists the objections to a change before anything is run.
pub fn forbidden_edits(change: &FileEdits) -> Vec<String> {
    let why = |(file, version): (&RepoPath, &Option<(Mode, Vec<u8>)>)| {
        let leads_out = |(mode, target): &(Mode, Vec<u8>)| {
            let to = file.parent().join(&String::from_utf8_lossy(target));
            *mode == Mode::Link && (target.starts_with(b"/") || path::is_outside(&to))
        };
        // A file system may ignore case.
        if path::parent(file).split('/').any(|part| part.eq_ignore_ascii_case(DIR)) {
            Some(format!("it touched {file}, and nothing in {DIR}/ may change"))
        } else if path::is_outside(file) {
            Some(format!("it touched {file}, which is outside the repository"))
        } else {
            let is_escape = version.as_ref().is_some_and(leads_out);
            is_escape.then(|| format!("{file} is a symlink that leads out of the repository"))
        }
    };
    change.iter().filter_map(why).collect()
}

impl Repair<'_> {
    /// Lists the ways in which the project's own tests got weaker. A test that was out of sight at the origin is
    /// guarded from the moment that a run has listed it, and by its source until then.
    pub fn weakenings(&self, new: &FullRun) -> Result<Vec<String>> {
        let mut differences = Vec::new();
        let origin = &self.origin;
        let is_blind = origin.results.suite.as_ref().is_none_or(SuiteRun::has_unbuilt_target);
        let earlier = [Some(origin), is_blind.then_some(&self.now)];
        for (then, now) in earlier.into_iter().filter_map(|then| then?.side().zip(new.side())) {
            differences.push(compare::compare(then, now));
        }
        let config = &self.inputs.config;
        if is_blind || config.suite.command.is_some() {
            differences.push(source_only_diff::compare(&origin.snapshot, &new.snapshot));
        }
        let allowed = &self.journal.goal.allowed;
        let lost = differences.iter().flat_map(|it| &it.lost);
        let lost = lost.filter(|loss| !allowed.iter().any(|name| loss.test.is_within(name)));
        let mut found = Vec::from_iter(lost.map(compare::as_notice));
        let mut old_tests =
            OldTests::find(&origin.snapshot, &new.snapshot, &config.suite, None)?.allowing(allowed);
        old_tests.run(self.workspace, &self.workspace.runner()?, config)?;
        found.extend(old_tests.notices(differences.into_iter().flat_map(|it| it.weaker).collect()));
        if let Some(now) = new.side().filter(|_| is_blind) {
            found.extend(source_only_diff::switched_off(&origin.snapshot, now));
        }
        found.sort();
        found.dedup_by(|later, earlier| later.repeats(earlier));
        let describe =
            |Notice { path, message, .. }| format!("it weakened the tests in {path}: {message}");
        Ok(found.into_iter().map(describe).collect())
    }

    /// Lists the tests that are red in `summary`, and were sound before this cycle.
    pub fn breakages(&self, new: &FullRun, summary: &RunSummary) -> Vec<String> {
        let Some(before) = self.now.side().filter(|_| !summary.red.is_empty()) else {
            return Vec::new();
        };
        let renamed = new.old_names(&self.now);
        let was_sound = |result: &&TestResult| {
            let test = renamed.get(&result.test).unwrap_or(&result.test);
            match before.run.results.iter().find(|earlier| earlier.test == *test) {
                Some(earlier) => earlier.has_passed(),
                // A target that no longer builds.
                None => test.name.is_empty() && !before.run.could_not_list(&test.target),
            }
        };
        let kept = self.now.kept().map(|(_, result)| result).filter(|result| result.has_passed());
        let sound = new.own().iter().filter(was_sound).chain(kept);
        let sound: Vec<String> = sound.map(|result| result.test.to_string()).collect();
        let is_broken = |name: &String| sound.contains(name) || new.results.service.is_some();
        let broken = summary.red.iter().filter(|red| is_broken(&red.name));
        broken.map(|red| format!("it broke {}: {}", red.name, red.message)).collect()
    }

    /// Files that decide a test's result, and of which nobody can tell whether they now ask less.
    fn oracle_file_edits(&self, new: &FullRun) -> Vec<Notice> {
        let origin = &self.origin.snapshot;
        let suite = &self.inputs.config.suite;
        let lines =
            [&suite.command, &suite.lint, &suite.type_check, &suite.e2e].into_iter().flatten();
        let words = lines.flat_map(|line| shell::commands(line)).flat_map(|command| command.words);
        let runs = |word: String| match path::file_name(&word) {
            "make" => vec!["Makefile".into(), "makefile".into()],
            "just" => vec!["Justfile".into(), "justfile".into()],
            _ => vec![origin.layout.workspace.join(&word)],
        };
        let scripts: Vec<RepoPath> = words.flat_map(runs).collect();
        let notice = |file: RepoPath| {
            origin.files.get(&file).filter(|_| !origin.layout.is_product(&file))?;
            let (rule, message) = if scripts.contains(&file) {
                ("command-changed", "one of the suite's commands runs this file")
            } else if !path::is_rust(&file) && may_be_for_tests(path::parent(&file)) {
                ("fixture-changed", "tests may take their inputs or expected values from this file")
            } else {
                return None;
            };
            let path = file.in_workspace(&origin.layout.workspace);
            Some(Notice::new(NoticeKind::TestWeakened, rule, path, message.into()))
        };
        new.snapshot.differences(origin).into_iter().filter_map(notice).collect()
    }

    /// Lists the notices about changed helpers, except those that were there before the agent touched any.
    pub fn helper_notices(&self, new: &FullRun) -> Vec<Notice> {
        let [old_helpers, new_helpers] = [&self.origin, new]
            .map(|run| Vec::from_iter(run.results.kept.iter().map(|file| &file.new_helpers)));
        let is_old = |notice: &Notice| {
            old_helpers == new_helpers && self.origin.results.unproven_helpers.contains(notice)
        };
        new.results.unproven_helpers.iter().filter(|notice| !is_old(notice)).cloned().collect()
    }

    /// Once the change is green, stores the table of each kept test that it has turned green, and adds the signs in
    /// those to its notices.
    pub fn try_nearby_inputs(&mut self) -> Result<()> {
        let is_green = self.journal.red().is_empty();
        let fixed = |job: &Job| {
            let failures = self.origin.kept_file(&job.id)?.failures();
            let is_fixed =
                is_green && !failures.is_empty() && !self.now.kept_file(&job.id)?.is_red();
            is_fixed.then(|| FixedJob { job: job.clone(), failures })
        };
        let fixed = Vec::from_iter(self.inputs.jobs.iter().filter_map(fixed).take(MOST_UNASKED));
        let Self { workspace, inputs: RepairInputs { config, .. }, .. } = self;
        let today = &TestIndex::new(&self.now.snapshot);
        let runner = OldCodeRunner { workspace, runner: &workspace.runner()?, config, today };
        let mut tables = Vec::new();
        let examined = nearby::examine(runner, &self.origin.snapshot, &Vec::from_iter(&fixed));
        // A green change is not lost for the sake of its table.
        let not_tried = |error: anyhow::Error| {
            fixed
                .iter()
                .map(|test| Examined::without_rows(&test.job.id, format!("{error:#}")))
                .collect()
        };
        for test in examined.unwrap_or_else(not_tried) {
            tables.push(test.table.only_shown());
            self.journal.now.iter_mut().for_each(|now| now.notices.extend(test.signs.clone()));
        }
        self.dir.save_nearby(tables)
    }

    /// Lists the notices that the whole change draws.
    pub fn notices(&self, new: &FullRun) -> Result<Vec<Notice>> {
        let project = &self.workspace.project;
        let origin = &self.origin;
        let jobs = &self.inputs.jobs;
        let mut subjects = notices::subjects(jobs);
        if self.journal.goal.suite {
            let names = origin.snapshot.layout.members().map(|package| package.name.clone());
            subjects.extend(names.map(|package| TestedPackage { package, features: Vec::new() }));
        }
        let trees = [&origin.snapshot, &new.snapshot];
        let mut change = CodeChange::between(project, trees, [None, None], &subjects);
        let turned_green = |was: &&TestResult| {
            let is_pass = |now: &TestResult| now.test == was.test && now.has_passed();
            was.is_red() && was.status.shows_a_bug() && new.own().iter().any(is_pass)
        };
        let as_fixed = |TestResult { test, location, message, .. }: &TestResult| {
            let target = Some(&test.target).filter(|target| target.kind != TargetKind::Doc)?;
            let in_module = matches!(target.kind, TargetKind::Lib | TargetKind::Bin);
            let file = location.as_ref().filter(|_| in_module).map_or(&target.root, |at| &at.path);
            Some(FixedTest {
                id: test.to_string(),
                sources: vec![origin.snapshot.source(file)?],
                tests: vec![test.name.clone()],
                failures: vec![message.clone()],
                in_module,
            })
        };
        let own = Vec::from_iter(origin.own().iter().filter(turned_green).filter_map(as_fixed));
        let around_own = change.suspect_fixes(project, &own);

        // Behind a service that did not start, any of them may have been red.
        let seen_red = jobs.iter().filter_map(|job| match origin.kept_file(&job.id) {
            Some(result) => result.is_red().then(|| (&job.id, result.failures())),
            None => Some((&job.id, Vec::new())),
        });
        let (audit, seen_red) = (&self.inputs.audit, &seen_red.collect());
        change.find_suspects(project, &self.workspace.checkout, (audit, jobs), seen_red)?;
        let mut notices = change.notices(audit, &new.results.kept, seen_red);
        for notice in around_own.into_iter().chain(self.oracle_file_edits(new)) {
            if !notices.iter().any(|earlier| notice.repeats(earlier)) {
                notices.push(notice);
            }
        }
        notices.extend(self.helper_notices(new));
        if let Some(run) =
            origin.results.suite.as_ref().filter(|run| run.failures().next().is_some())
        {
            let config = &self.inputs.config;
            let mut edited = OldTests::find(&origin.snapshot, &new.snapshot, &config.suite, None)?
                .failed_in(run)
                .allowing(&self.journal.goal.allowed);
            edited.run(self.workspace, &self.workspace.runner()?, config)?;
            notices.extend(edited.not_run());
        }
        Ok(notices)
    }
}
