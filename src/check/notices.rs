//! `build-changed` and `suspect-fix`: what the change since the merge base does to the meaning of a green.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::audit::Committed;
use crate::lints::build_change::{self, BuildComparison};
use crate::lints::suspect::{self, FixedTest, SourceChange};
use crate::model::id::Id;
use crate::model::manifest::Manifest;
use crate::model::notice::{NOT_ANALYSED, Notice, NoticeKind, UNPARSED};
use crate::model::path;
use crate::model::pin::{StoreArea, TestFileRef};
use crate::model::record::CommitId;
use crate::model::test::{Failure, FileResult, Status};
use crate::os::home::CheckoutDirs;
use crate::os::text;
use crate::project::Project;
use crate::project::cargo::graph::TestedPackage;
use crate::project::tree::{Snapshot, Tree};
use crate::runner::Job;
use crate::store::config::{self, Config};
use crate::support::unpinned_inputs;
use crate::trust::{Audit, Kept};

#[derive(Default)]
pub struct Change {
    base: Option<CommitId>,
    /// Anything at all differs from the merge base.
    is_something: bool,
    build: Vec<Notice>,
    sources: Vec<SourceChange>,
}

impl Change {
    pub fn read(
        project: &Project,
        checkout: &CheckoutDirs,
        base: Option<&CommitId>,
        now: &Snapshot,
        (config, config_bytes): (&Config, Option<Vec<u8>>),
        jobs: &[Job],
    ) -> Result<Self> {
        let Some((git, base)) = project.git.as_ref().zip(base) else {
            return Ok(Self { is_something: true, ..Self::default() });
        };
        let include: Vec<&str> = config.include.iter().map(|pattern| pattern.0.as_str()).collect();
        let then = match Snapshot::take(project, checkout, &Tree::Commit(base.clone()), &include) {
            Ok(then) => then,
            // The verdict does not depend on the base, but nobody should take silence for a clean change.
            Err(error) => {
                return Ok(Self { build: vec![unreadable(base, &error)], ..Self::default() });
            }
        };
        let configs = [git.file_at(base, &project.in_tree(config::PATH))?, config_bytes];
        let mut change = Self::between(project, [&then, now], configs, &subjects(jobs));
        change.base = Some(base.clone());
        change.build.extend(unpinned_inputs(&then, now, jobs));
        Ok(change)
    }

    /// `configs` has the bytes of the config on each side.
    pub fn between(
        project: &Project,
        [then, now]: [&Snapshot; 2],
        [old_config, new_config]: [Option<Vec<u8>>; 2],
        subjects: &[TestedPackage],
    ) -> Self {
        let config_path = project.in_tree(config::PATH);
        let mut changed = now.differences(then);
        // A link that was pointed elsewhere, or whose target changed, changes what is read through it.
        changed.extend(
            now.files
                .links()
                .filter(|link| changed.contains(&now.files.real(link)))
                .map(str::to_owned)
                .collect::<Vec<_>>(),
        );
        changed.extend((old_config != new_config).then(|| config_path.clone()));
        if changed.is_empty() {
            return Self::default();
        }

        let comparison = BuildComparison::new([then, now], &changed, subjects);
        let configs = [old_config, new_config].map(|bytes| text::decode(&bytes?, "").ok());
        let notice = |found: build_change::BuildChange| Notice {
            kind: NoticeKind::BuildChanged,
            rule: found.rule.into(),
            path: path::relative(&project.workspace, &found.path),
            line: None,
            message: found.message,
        };
        let dirs = comparison.product_dirs();
        let is_product = |file: &&String| {
            let has_it = |snapshot: &Snapshot| {
                let mut packages =
                    snapshot.layout.packages.iter().filter(|package| dirs.contains(&package.dir));
                packages.any(|package| {
                    package.has_source(file) && package.build_script.as_ref() != Some(file)
                })
            };
            // Sources that `#[path]` or a link reaches may lie anywhere.
            let is_stray = || {
                !["tests", "benches", "examples", "build.rs", "build", "fuzz"]
                    .iter()
                    .any(|name| file.split('/').any(|part| part == *name))
            };
            let owner = now.layout.owner(file);
            path::is_rust(file)
                && (has_it(now)
                    || has_it(then)
                    || is_stray() && owner.is_some_and(|owner| dirs.contains(&owner.dir)))
        };
        let versions = |file: &String| SourceChange {
            path: file.clone(),
            before: then.files.text(file),
            after: now.files.text(file),
        };
        Self {
            base: None,
            is_something: true,
            build: comparison.changes(&configs).into_iter().map(notice).collect(),
            sources: changed.iter().filter(is_product).map(versions).collect(),
        }
    }

    /// What looks like a way around `tests`, which are the project's own.
    pub fn ways_around(&self, project: &Project, tests: &[FixedTest]) -> Vec<Notice> {
        let added = suspect::FixAnalysis::read(&self.sources);
        tests.iter().flat_map(|test| suspicions(project, &added, test)).collect()
    }

    /// `seen_red` has the tests that were red here, with how they failed if they ran.
    pub fn notices(
        self,
        project: &Project,
        audit: &Audit,
        results: &[FileResult],
        seen_red: &BTreeMap<&Id, Vec<Failure>>,
    ) -> Result<Vec<Notice>> {
        let mut notices = self.build;
        let added = suspect::FixAnalysis::read(&self.sources);
        let mut reds =
            Reds { project, base: self.base.as_ref(), on_trunk: None, unfixed: BTreeMap::new() };
        for result in results.iter().filter(|result| self.is_something && !result.is_red()) {
            let kept = &audit.kept[&result.id];
            let pin = kept.pin();
            let seen_red = seen_red.get(&result.id);
            let witnessed =
                || kept.head.content.witness.as_ref().map(|witness| witness.failures.clone());
            let failures = seen_red
                .filter(|it| !it.is_empty())
                .cloned()
                .or_else(witnessed)
                .unwrap_or_default();

            let mut found: Vec<Notice> = unreached(result, &failures).collect();
            let is_in_question = !found.is_empty() || !added.is_plain();
            if !is_in_question || seen_red.is_none() && !reds.was_red_at_base(&result.id, kept)? {
                continue;
            }
            if !added.is_plain() {
                let test = FixedTest {
                    id: result.id.to_string(),
                    sources: kept.test_files.sources(),
                    tests: failures.iter().map(|failure| failure.test.clone()).collect(),
                    failures: failures.iter().map(|failure| failure.message.clone()).collect(),
                    in_module: pin.placement.module.is_some(),
                };
                found.extend(suspicions(project, &added, &test));
            }
            notices.extend(found);
        }
        Ok(notices)
    }
}

/// Each way in which one of `jobs` is built.
pub fn subjects(jobs: &[Job]) -> Vec<TestedPackage> {
    let ways: BTreeSet<_> =
        jobs.iter().map(|job| (&job.placement.package, &job.placement.features)).collect();
    ways.into_iter()
        .map(|(package, features)| TestedPackage {
            package: package.clone(),
            features: features.clone(),
        })
        .collect()
}

fn suspicions(project: &Project, added: &suspect::FixAnalysis, test: &FixedTest) -> Vec<Notice> {
    let notice = |suspicion: suspect::SuspectFix| Notice {
        kind: NoticeKind::SuspectFix,
        rule: suspicion.rule.into(),
        path: path::relative(&project.workspace, &suspicion.path),
        line: Some(suspicion.line),
        message: format!("`{}` turned green, but {}", suspicion.test, suspicion.message),
    };
    let unread = added.unread.iter().map(|file| Notice {
        kind: NoticeKind::SuspectFix,
        rule: NOT_ANALYSED.into(),
        path: path::relative(&project.workspace, file),
        line: None,
        message: format!("`{}` turned green, but {UNPARSED}", test.id),
    });
    added.suspicions(test).into_iter().map(notice).chain(unread).collect()
}

fn unreadable(base: &CommitId, error: &anyhow::Error) -> Notice {
    Notice {
        kind: NoticeKind::BuildChanged,
        rule: "base-unreadable".into(),
        path: "Cargo.toml".into(),
        line: None,
        message: format!(
            "the change since commit {} could not be looked at: {error:#}",
            base.short()
        ),
    }
}

/// The executed check: a test that passes without coming to the assertion at which it failed proves little.
fn unreached<'a>(
    result: &'a FileResult,
    failures: &'a [Failure],
) -> impl Iterator<Item = Notice> + 'a {
    failures.iter().filter_map(|failure| {
        let now = result
            .tests
            .iter()
            .find(|case| case.test.name == failure.test && case.status == Status::Passed)?;
        let line = failure.line.filter(|line| !now.reached.contains(line))?;
        Some(Notice {
            kind: NoticeKind::SuspectFix,
            rule: "assertion-not-reached".into(),
            path: StoreArea::Kept.path(&result.id, TestFileRef::Test),
            line: Some(line),
            message: format!(
                "`{}::{}` turned green without reaching the check at which it failed",
                result.id, failure.test
            ),
        })
    })
}

/// Tells, for a machine that never saw a test fail, whether the change is what made it green.
struct Reds<'a> {
    project: &'a Project,
    base: Option<&'a CommitId>,
    on_trunk: Option<Manifest>,
    /// By witness: whether the code at the base is still the witness's.
    unfixed: BTreeMap<CommitId, bool>,
}

impl Reds<'_> {
    fn was_red_at_base(&mut self, id: &Id, kept: &Kept) -> Result<bool> {
        let Some((git, base)) = self.project.git.as_ref().zip(self.base) else {
            return Ok(false);
        };
        if self.on_trunk.is_none() {
            self.on_trunk = Some(Committed::manifest_at(self.project, base)?);
        }
        let entry = self.on_trunk.as_ref().and_then(|manifest| manifest.tests.get(id));
        if entry.is_none_or(|entry| entry.heads().iter().any(|head| head.content.deferred)) {
            return Ok(true);
        }
        let Some(witness) = kept
            .head
            .content
            .witness
            .as_ref()
            .filter(|witness| witness.changes.is_none())
            .and_then(|witness| witness.commit.as_ref())
        else {
            return Ok(false);
        };
        if !self.unfixed.contains_key(witness) {
            let is_code = |file: &String| {
                !file.split('/').any(|part| part == ".keep")
                    && !path::is_for_tests(file)
                    && !file.ends_with(".md")
            };
            let is_known = git.find_commit(witness.as_str())?.is_some();
            self.unfixed.insert(
                witness.clone(),
                is_known && !git.changed_between(witness, base)?.iter().any(is_code),
            );
        }
        Ok(self.unfixed[witness])
    }
}
