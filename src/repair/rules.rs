//! What a change may not do, and what it may do only with a person's eyes on it.

use anyhow::Result;

use super::Repair;
use super::full_run::FullRun;
use crate::check::notices::{self, Change};
use crate::lints::shell;
use crate::lints::suspect::FixedTest;
use crate::model::mode::Mode;
use crate::model::notice::{Notice, NoticeKind};
use crate::model::path;
use crate::model::repair::RunSummary;
use crate::model::test::{TargetKind, TestResult};
use crate::project::cargo::graph::TestedPackage;
use crate::project::tree::FileEdits;
use crate::store::DIR;
use crate::suite::{compare, source_only_diff};

/// What is wrong with a change before anything is run.
pub fn forbidden_edits(change: &FileEdits) -> Vec<String> {
    let why = |(file, version): (&String, &Option<(Mode, Vec<u8>)>)| {
        let leads_out = |(mode, target): &(Mode, Vec<u8>)| {
            let to = path::join(path::parent(file), &String::from_utf8_lossy(target));
            *mode == Mode::Link && (target.starts_with(b"/") || path::is_outside(&to))
        };
        // A file system may ignore case.
        if path::parent(file).split('/').any(|part| part.eq_ignore_ascii_case(DIR)) {
            Some(format!("it touched {file}, and nothing in {DIR}/ may change"))
        } else if path::is_outside(file) {
            Some(format!("it touched {file}, which is outside the repository"))
        } else {
            version
                .as_ref()
                .is_some_and(leads_out)
                .then(|| format!("{file} is a link that leads out of the repository"))
        }
    };
    change.iter().filter_map(why).collect()
}

impl Repair<'_> {
    /// How the project's own tests ask less than they did. A test that was out of sight at the origin is
    /// guarded from the moment that a run has listed it, and by its source until then.
    pub fn weakenings(&self, new: &FullRun) -> Vec<String> {
        let mut found = Vec::new();
        let origin = &self.origin;
        let is_blind = |full_run: &FullRun| {
            full_run.side().is_none() || full_run.own().iter().any(TestResult::is_unbuilt_target)
        };
        let earlier = [Some(origin), is_blind(origin).then_some(&self.now)];
        for (then, now) in earlier.into_iter().filter_map(|then| then?.side().zip(new.side())) {
            let difference = compare::compare(then, now);
            found.extend(difference.lost.iter().map(compare::as_notice).chain(difference.weaker));
        }
        if is_blind(origin) || self.inputs.config.suite.command.is_some() {
            found.extend(source_only_diff::weakened(&origin.snapshot, &new.snapshot));
        }
        if let Some(now) = new.side().filter(|_| is_blind(origin)) {
            found.extend(source_only_diff::switched_off(&origin.snapshot, now));
        }
        found.sort();
        found.dedup_by(|a, b| (&a.rule, &a.path, a.line) == (&b.rule, &b.path, b.line));
        found
            .iter()
            .map(|it| format!("it weakened the tests in {}: {}", it.path, it.message))
            .collect()
    }

    /// What is red in `reading`, and was sound before this cycle.
    pub fn breakages(&self, new: &FullRun, reading: &RunSummary) -> Vec<String> {
        let Some(before) = self.now.side().filter(|_| !reading.red.is_empty()) else {
            return Vec::new();
        };
        let renamed =
            new.side().map(|now| compare::compare(before, now).was_called).unwrap_or_default();
        let was_sound = |result: &&TestResult| {
            let test = renamed.get(&result.test).unwrap_or(&result.test);
            match before.run.results.iter().find(|it| it.test == *test) {
                Some(earlier) => earlier.has_passed(),
                // A target that no longer builds.
                None => test.name.is_empty() && !before.run.could_not_list(&test.target),
            }
        };
        let mut sound: Vec<String> =
            new.own().iter().filter(was_sound).map(|it| it.test.to_string()).collect();
        let passed = self.now.kept().filter(|(_, result)| result.has_passed());
        sound.extend(passed.map(|(_, result)| result.test.to_string()));
        let broken = reading
            .red
            .iter()
            .filter(|red| sound.contains(&red.name) || new.results.service.is_some());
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
            _ => vec![path::join(&origin.layout.workspace, &word)],
        };
        let scripts: Vec<String> = words.flat_map(runs).collect();
        let notice = |file: String| {
            let is_data = !path::is_rust(&file)
                && path::is_for_tests(path::parent(&file))
                && !origin.layout.is_product(&file);
            let (rule, message) = match origin.files.get(&file)? {
                _ if scripts.contains(&file) && !origin.layout.is_product(&file) => {
                    ("command-changed", "one of the suite's commands runs this file")
                }
                _ if is_data => (
                    "fixture-changed",
                    "tests may take their inputs or expected values from this file",
                ),
                _ => return None,
            };
            let path = path::relative(&origin.layout.workspace, &file);
            Some(Notice {
                kind: NoticeKind::TestWeakened,
                rule: rule.into(),
                path,
                line: None,
                message: message.into(),
            })
        };
        new.snapshot.differences(origin).into_iter().filter_map(notice).collect()
    }

    /// Those that the whole change draws.
    pub fn notices(&self, new: &FullRun) -> Result<Vec<Notice>> {
        let project = &self.workspace.project;
        let origin = &self.origin;
        let jobs = &self.inputs.jobs;
        let mut subjects = notices::subjects(jobs);
        if self.journal.goal.suite {
            let members = origin.snapshot.layout.members();
            subjects.extend(members.map(|package| TestedPackage {
                package: package.name.clone(),
                features: Vec::new(),
            }));
        }
        let change =
            Change::between(project, [&origin.snapshot, &new.snapshot], [None, None], &subjects);
        let is_green =
            |was: &&TestResult| new.own().iter().any(|it| it.test == was.test && it.has_passed());
        let was_red = |result: &TestResult| {
            let case =
                Some(result).filter(|result| result.is_red() && result.status.shows_a_bug())?;
            let unit = &result.test.target;
            let in_module = matches!(unit.kind, TargetKind::Lib | TargetKind::Bin);
            let file =
                case.location.as_ref().filter(|_| in_module).map_or(&unit.root, |at| &at.path);
            Some(FixedTest {
                id: result.test.to_string(),
                sources: vec![
                    origin.snapshot.source(file).filter(|_| unit.kind != TargetKind::Doc)?,
                ],
                tests: vec![result.test.name.clone()],
                failures: vec![case.message.clone()],
                in_module,
            })
        };
        let own: Vec<FixedTest> =
            origin.own().iter().filter(is_green).filter_map(was_red).collect();
        let around_own = change.ways_around(project, &own);

        // Behind a service that did not start, any of them may have been red.
        let seen_red = jobs.iter().filter_map(|job| {
            match origin.results.kept.iter().find(|it| it.id == job.id) {
                Some(result) => result.is_red().then(|| (&job.id, result.failures())),
                None => Some((&job.id, Vec::new())),
            }
        });
        let mut notices =
            change.notices(project, &self.inputs.audit, &new.results.kept, &seen_red.collect())?;
        for notice in around_own.into_iter().chain(self.oracle_file_edits(new)) {
            if !notices.iter().any(|it| {
                (&it.rule, &it.path, it.line) == (&notice.rule, &notice.path, notice.line)
            }) {
                notices.push(notice);
            }
        }
        Ok(notices)
    }
}
