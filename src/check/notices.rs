//! `build-changed` and `suspect-fix`: what the change since the merge base does to the meaning of a green.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use anyhow::Result;

use crate::audit::Committed;
use crate::lints::build_change::{self, BuildComparison};
use crate::lints::suspect::{self, FixedTest, SourceChange};
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::manifest::Manifest;
use crate::model::notice::NoticeKind::{BuildChanged, SuspectFix};
use crate::model::notice::{NOT_ANALYSED, Notice, UNPARSED};
use crate::model::path::{self, RepoPath};
use crate::model::pin::{StoreArea, TestFileRef};
use crate::model::record::{CommitId, Witness};
use crate::model::test::{Failure, FileResult};
use crate::os::home::CheckoutDirs;
use crate::os::{cache, text};
use crate::project::Project;
use crate::project::cargo::graph::TestedPackage;
use crate::project::file_role::{may_be_for_tests, may_be_product};
use crate::project::git::Git;
use crate::project::source::module_tree::ModuleDirs;
use crate::project::source::outline::{Item, ItemKind, Outline};
use crate::project::tree::{Snapshot, Tree};
use crate::runner::Job;
use crate::store::config::{self, Config};
use crate::support::unpinned_inputs;
use crate::trust::{Audit, Kept};

/// The difference between two trees, as far as it bears on notices.
#[derive(Default)]
pub struct CodeChange {
    base: Option<CommitId>,
    /// The tree of `base`.
    pub(super) before: Option<Snapshot>,
    /// Whether anything at all differs from the merge base.
    has_changes: bool,
    build: Vec<Notice>,
    pub(super) sources: Vec<SourceChange>,
    /// The manifest at the base, once it has been read.
    on_trunk: Option<Manifest>,
    /// Whether the code at the base is still that of each witness commit that has been looked up.
    unfixed: BTreeMap<CommitId, bool>,
    /// The suspect edits for each kept test that the change has turned green, if it passes.
    suspects: BTreeMap<Id, Vec<Notice>>,
}

impl CodeChange {
    /// A change of which only the base is known.
    pub fn since(base: &CommitId) -> Self {
        Self { base: Some(base.clone()), ..Self::default() }
    }

    pub fn read(
        project: &Project,
        checkout: &CheckoutDirs,
        base: Option<&CommitId>,
        now: &Snapshot,
        (config, config_bytes): (&Config, Option<Vec<u8>>),
        jobs: &[Job],
    ) -> Result<Self> {
        let Some((git, base)) = project.git.as_ref().zip(base) else {
            return Ok(Self { has_changes: true, ..Self::default() });
        };
        let include = config.include_patterns();
        let then = match Snapshot::take(project, checkout, &Tree::Commit(base.clone()), &include) {
            Ok(then) => then,
            // The verdict does not depend on the base, but nobody should take silence for a clean change.
            Err(error) => {
                let commit = base.short();
                let message =
                    format!("the change since commit {commit} could not be looked at: {error:#}");
                let notice = Notice::new(BuildChanged, "base-unreadable", "Cargo.toml", message);
                return Ok(Self { build: vec![notice], ..Self::default() });
            }
        };
        let configs = [git.file_at(base, &project.workspace.join(config::PATH))?, config_bytes];
        let mut change = Self::between(project, [&then, now], configs, &subjects(jobs));
        change.base = Some(base.clone());
        change.build.extend(unpinned_inputs(&then, now, jobs));
        Ok(Self { before: Some(then), ..change })
    }

    /// `configs` has the bytes of the config on each side.
    pub fn between(
        project: &Project,
        [then, now]: [&Snapshot; 2],
        [old_config, new_config]: [Option<Vec<u8>>; 2],
        subjects: &[TestedPackage],
    ) -> Self {
        let mut changed = now.differences(then);
        // A link that was pointed elsewhere, or whose target changed, changes what is read through it.
        let links =
            now.files.links().filter(|link| changed.contains(&now.files.resolve_links(link)));
        let links: Vec<_> = links.cloned().collect();
        changed.extend(links);
        if old_config != new_config {
            changed.extend([project.workspace.join(config::PATH)]);
        }
        if changed.is_empty() {
            return Self::default();
        }

        let comparison = BuildComparison::new([then, now], &changed, subjects);
        let configs = [old_config, new_config].map(|bytes| text::decode(&bytes?, "").ok());
        let notice = |found: build_change::BuildChange| {
            let path = found.path.in_workspace(&project.workspace);
            Notice::new(BuildChanged, found.rule, path, found.message)
        };
        let dirs = comparison.product_dirs();
        let is_product = |file: &&RepoPath| {
            let mut packages = now.layout.packages.iter().chain(&then.layout.packages);
            let is_source = packages.any(|package| {
                dirs.contains(&package.dir)
                    && package.has_source(file)
                    && package.build_script.as_ref() != Some(file)
            });
            // Sources that `#[path]` or a symlink reaches may lie anywhere.
            let is_stray = may_be_product(file)
                && now.layout.owner(file).is_some_and(|owner| dirs.contains(&owner.dir));
            path::is_rust(file) && (is_source || is_stray)
        };
        let versions = |file: &RepoPath| SourceChange {
            path: file.to_string(),
            before: then.files.text(file),
            after: now.files.text(file),
        };
        Self {
            has_changes: true,
            build: comparison.changes(&configs).into_iter().map(notice).collect(),
            sources: changed.iter().filter(is_product).map(versions).collect(),
            ..Self::default()
        }
    }

    /// Finds the edits that look like a way around `tests`, which are the project's own.
    pub fn suspect_fixes(&self, project: &Project, tests: &[FixedTest]) -> Vec<Notice> {
        let added = suspect::FixAnalysis::read(&self.sources);
        tests.iter().flat_map(|test| suspicions(project, &added, test)).collect()
    }

    /// Looks for the edits that work around each of `jobs` that was red before the change. It needs no result, so
    /// it can go on beside the run. `seen_red` has the tests that were red here, with how they failed if they ran.
    pub fn find_suspects(
        &mut self,
        project: &Project,
        checkout: &CheckoutDirs,
        (audit, jobs): (&Audit, &[Job]),
        seen_red: &BTreeMap<&Id, Vec<Failure>>,
    ) -> Result<()> {
        if !self.has_changes {
            return Ok(());
        }
        let sources =
            Vec::from_iter(self.sources.iter().map(|it| (&it.path, &it.before, &it.after)));
        let tests = Vec::from_iter(jobs.iter().map(|job| {
            let failures = seen_red
                .get(&job.id)
                .map(|all| Vec::from_iter(all.iter().map(|it| (&it.test, &it.message))));
            (&audit.kept[&job.id].head.hash, failures)
        }));
        let key = Digest::of_json(&(&self.base, sources, tests));
        let path = checkout.runs.join("suspects");
        let (base, unfixed, of, suspects): (Option<CommitId>, _, Option<Digest>, _) =
            cache::load(&path).unwrap_or_default();
        if of.as_ref() == Some(&key) {
            self.suspects = suspects;
            return Ok(());
        }
        self.unfixed = if base == self.base { unfixed } else { BTreeMap::new() };
        let mut analysis = None;
        for Job { id, .. } in jobs {
            let (kept, seen_red) = (&audit.kept[id], seen_red.get(id));
            if seen_red.is_none() && !self.was_red_at_base(project, id, kept)? {
                continue;
            }
            let analysis =
                analysis.get_or_insert_with(|| suspect::FixAnalysis::read(&self.sources));
            let failures = failures_of(kept, seen_red);
            let test = FixedTest {
                id: id.to_string(),
                sources: kept.test_files.sources(),
                tests: failures.iter().map(|failure| failure.test.clone()).collect(),
                failures: failures.iter().map(|failure| failure.message.clone()).collect(),
                in_module: kept.pin().placement.is_in_product(),
            };
            self.suspects.insert(id.clone(), suspicions(project, analysis, &test));
        }
        cache::save_if_possible(&path, &(&self.base, &self.unfixed, Some(key), &self.suspects));
        Ok(())
    }

    /// Gives the notices about the build, and from [`Self::find_suspects`] those about the tests that now pass.
    pub fn notices(
        &mut self,
        audit: &Audit,
        results: &[FileResult],
        seen_red: &BTreeMap<&Id, Vec<Failure>>,
    ) -> Vec<Notice> {
        let mut notices = take(&mut self.build);
        for result in results.iter().filter(|result| !result.is_red()) {
            let Some(suspects) = self.suspects.remove(&result.id) else { continue };
            let failures = failures_of(&audit.kept[&result.id], seen_red.get(&result.id));
            notices.extend(
                failures.iter().filter_map(|failure| unreached(result, failure)).chain(suspects),
            );
        }
        notices
    }

    /// Tells, for a machine that never saw a test fail, whether the change is what made it green.
    pub fn was_red_at_base(&mut self, project: &Project, id: &Id, kept: &Kept) -> Result<bool> {
        let (Some(git), Some(base)) = (&project.git, &self.base) else { return Ok(false) };
        if self.on_trunk.is_none() {
            self.on_trunk = Some(Committed::manifest_at(project, base)?);
        }
        let entry = self.on_trunk.as_ref().and_then(|manifest| manifest.tests.get(id));
        if entry.is_none_or(|entry| entry.heads().iter().any(|head| head.content.deferred)) {
            return Ok(true);
        }
        let witness =
            kept.head.content.witness.as_ref().filter(|witness| witness.changes.is_none());
        let Some(Witness { commit: Some(witness), .. }) = witness else { return Ok(false) };
        if !self.unfixed.contains_key(witness) {
            let is_code = |file: &String| {
                !file.split('/').any(|part| part == ".keep")
                    && !may_be_for_tests(file)
                    && !file.ends_with(".md")
                    && !differs_only_in_tests(git, file, [witness, base])
            };
            let is_known = git.find_commit(witness.as_str())?.is_some();
            if !is_known {
                return Ok(false);
            }
            let is_unfixed = !git.changed_between(witness, base)?.iter().any(is_code);
            self.unfixed.insert(witness.clone(), is_unfixed);
        }
        Ok(self.unfixed[witness])
    }
}

/// The ways in which a test failed here, or else on its witness.
pub fn failures_of<'a>(kept: &'a Kept, seen_red: Option<&'a Vec<Failure>>) -> &'a [Failure] {
    let witnessed = kept.head.content.witness.as_ref().map(|witness| &witness.failures);
    seen_red.filter(|failures| !failures.is_empty()).or(witnessed).map_or(&[], Vec::as_slice)
}

/// Whether a Rust file has the same product code in two commits, as when one only adds a test to it.
fn differs_only_in_tests(git: &Git, file: &str, commits: [&CommitId; 2]) -> bool {
    let product = |commit| {
        let bytes = git.file_at(commit, &RepoPath::new(file)).ok()??;
        Some(product_items(str::from_utf8(&bytes).ok()?))
    };
    path::is_rust(file) && product(commits[0]).is_some_and(|old| Some(old) == product(commits[1]))
}

/// The code of each function, constant and other such item that a file has outside its tests, without its layout.
pub(super) fn product_items(text: &str) -> Vec<String> {
    let outline = Outline::of_rust(text, &ModuleDirs::default(), false);
    let is_product =
        |item: &&Item| !item.is_test_only && item.inner.is_none() && item.kind != ItemKind::Example;
    outline.items.iter().filter(is_product).map(|item| outline.code(item).canonical()).collect()
}

/// Lists each way in which one of `jobs` is built.
pub fn subjects(jobs: &[Job]) -> Vec<TestedPackage> {
    let ways: BTreeSet<_> =
        jobs.iter().map(|job| (&job.placement.package, &job.placement.features)).collect();
    let ways = ways.into_iter().map(|(package, features)| (package.clone(), features.clone()));
    ways.map(|(package, features)| TestedPackage { package, features }).collect()
}

fn suspicions(project: &Project, added: &suspect::FixAnalysis, test: &FixedTest) -> Vec<Notice> {
    let notice = |rule: &str, file: &str, test: &str, why: &str| {
        let path = RepoPath::new(file).in_workspace(&project.workspace);
        Notice::new(SuspectFix, rule, path, format!("`{test}` turned green, but {why}"))
    };
    let found = added.suspicions(test).into_iter();
    let found =
        found.map(|fix| notice(fix.rule, &fix.path, &fix.test, &fix.message).at_line(fix.line));
    let unread = added.unread.iter().map(|file| notice(NOT_ANALYSED, file, &test.id, UNPARSED));
    found.chain(unread).collect()
}

/// Reports a test that passes without reaching the assertion at which it failed, since that proves little.
fn unreached(FileResult { id, tests, .. }: &FileResult, failure: &Failure) -> Option<Notice> {
    let name = &failure.test;
    let now = tests.iter().find(|result| result.test.name == *name && result.has_passed())?;
    let line = failure.line.filter(|line| !now.reached.contains(line))?;
    let path = StoreArea::Kept.path(id, TestFileRef::Test);
    let message =
        format!("`{id}::{name}` turned green without reaching the check at which it failed");
    Some(Notice::new(SuspectFix, "assertion-not-reached", path, message).at_line(line))
}
