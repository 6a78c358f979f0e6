//! Old tests on new code: runs the earlier version of each test that a change alters or removes against the product
//! as it is now. If that fails, the edit was needed to get green.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::in_place::changed::{changed_data, changed_with_data, data_of};
use crate::in_place::old_product::{Lend, with_todays_tests};
use crate::in_place::{Site, TestIndex, capture, locate};
use crate::lints::diff;
use crate::lints::weakening::Weakening;
use crate::model::id::Id;
use crate::model::notice::{Notice, NoticeKind, OLD_TEST_FAILS};
use crate::model::outcome::shorten;
use crate::model::path::{self, PackagePath, RepoPath};
use crate::model::pin::{StoreArea, TestFiles, TestForm};
use crate::model::problem::{ServiceFailure, TreeProblem, count};
use crate::model::suite::SuiteRun;
use crate::model::test::{FileResult, Location, Status, TargetKind};
use crate::project::cargo::layout::Package;
use crate::project::tree::Snapshot;
use crate::runner::{Job, Purpose, Runner};
use crate::store::config::Config;
use crate::store::config::suite::SuiteConfig;
use crate::workspace::Workspace;

const MOST_DIFF_LINES: usize = 40;
/// A test counts as failing only if it fails in each of this many runs.
const RUNS: usize = 2;

/// The tests that a change alters or removes, or whose helpers or data it touches.
pub struct OldTests<'a> {
    then: &'a Snapshot,
    now: &'a Snapshot,
    tests: Vec<OldTest>,
}

struct OldTest {
    name: String,
    target: String,
    job: Job,
    /// Its first line before the change, and the number of its last.
    lines: (Location, usize),
    /// The test that it has become, with its place.
    successor: Option<(Job, Location)>,
    diff: String,
    on_new_code: OnNewCode,
}

#[derive(PartialEq)]
enum OnNewCode {
    NotRun,
    /// The user has allowed it to change, so it is not run.
    Allowed,
    /// It cannot be built, as after a change of API.
    NotBuilt,
    /// It passes, or else its failure is not what the edit hides.
    Harmless,
    Fails {
        message: String,
        passed_before: bool,
    },
}

impl<'a> OldTests<'a> {
    /// Finds the tests, of the targets that `ran` if that is given, and runs nothing.
    pub fn find(
        then: &'a Snapshot,
        now: &'a Snapshot,
        suite: &SuiteConfig,
        ran: Option<&SuiteRun>,
    ) -> Result<Self> {
        let [old, new] = &[then, now].map(TestIndex::new);
        let mut data = [changed_data(new, old), changed_data(old, new)].concat();
        data.sort();
        data.dedup();
        let targets = ran.filter(|_| suite.command.is_none()).map(|run| {
            BTreeSet::from_iter(
                run.results
                    .iter()
                    .map(|it| (&it.test.target.root, it.test.target.kind == TargetKind::Doc)),
            )
        });
        let workspace = &then.layout.workspace;
        let place = |site: Site<'_>| Location {
            path: site.file().in_workspace(workspace),
            line: site.line(),
        };
        let mut tests = Vec::new();
        let runs_ignored = suite.args.iter().any(|arg| arg.ends_with("-ignored"));
        let sites = changed_with_data(new, old, &data).into_iter().map(|test| test.site);
        for site in sites.filter(|site| runs_ignored || !site.item.is_ignored) {
            let root = site.krate.target.path.in_workspace(workspace);
            if targets
                .as_ref()
                .is_some_and(|ran| !ran.contains(&(&root, site.form() == Some(TestForm::Doctest))))
            {
                continue;
            }
            let id = Id::slug(&format!("old-{}", tests.len()));
            let job_of = |index, site: Site<'_>| {
                let (files, placement) =
                    capture(index, site, &features_of(site.krate.package, suite))?;
                let job = Job::unpinned(&id, StoreArea::Inbox, &placement, &files);
                let tests = site.item.is_ignored.then(|| vec![site.item.name.clone()]);
                let must_be_at = Some((site.file().clone(), site.name()));
                anyhow::Ok(Job { uses_project_helpers: true, must_be_at, tests, ..job })
            };
            let job = job_of(old, site)?;
            let successor = locate(new, &job.placement, site.source()).site();
            let successor =
                successor.map(|it| job_of(new, it).map(|job| (job, place(it)))).transpose()?;
            let mut diff = code_diff(
                site,
                &job.test_files,
                successor.as_ref().map(|(job, _)| &job.test_files),
                workspace,
            );
            for file in data_of(old, site, &data) {
                let [before, after] = [then.files.read(file)?, now.files.read(file)?];
                diff += &diff::excerpt(
                    &file.in_workspace(workspace),
                    before.as_deref(),
                    after.as_deref(),
                );
            }
            let last = site.module().outline.line_of(site.item.range.end);
            let lines = (place(site), last);
            tests.push(OldTest {
                name: site.name(),
                target: site.krate.target.name.clone(),
                job,
                lines,
                successor,
                diff,
                on_new_code: OnNewCode::NotRun,
            });
        }
        Ok(Self { then, now, tests })
    }

    /// Runs the tests on today's product. Those that fail also run on the base, and then their successors run.
    pub fn run(
        &mut self,
        workspace: &Workspace<'_>,
        runner: &Runner<'_>,
        config: &Config,
    ) -> Result<()> {
        let tests = Vec::from_iter(
            self.tests.iter_mut().filter(|test| test.on_new_code != OnNewCode::Allowed),
        );
        if tests.is_empty() {
            return Ok(());
        }
        let run = |tree: &Snapshot, jobs: Vec<Job>| {
            let run = (!jobs.is_empty())
                .then(|| workspace.run_tests(runner, tree, config, &jobs, Purpose::Trial(RUNS)));
            let files = match run.transpose() {
                // Old tests may need a dependency or a service that the new code cannot have.
                Err(error) if error.is::<TreeProblem>() || error.is::<ServiceFailure>() => {
                    Vec::new()
                }
                other => other?.map(|run| run.files).unwrap_or_default(),
            };
            anyhow::Ok(BTreeMap::from_iter(files.into_iter().map(|file| (file.id.clone(), file))))
        };
        let mixed = with_todays_tests(self.now, &TestIndex::new(self.then), Lend::Nothing)?;
        let on_new_code = run(&mixed, tests.iter().map(|test| test.job.clone()).collect())?;
        let mut failing = Vec::new();
        for test in tests {
            test.on_new_code = OnNewCode::NotBuilt;
            let Some(result) = on_new_code.get(&test.job.id) else { continue };
            test.on_new_code = match result.not_run_reason().map(|reason| reason.status) {
                Some(Status::NoBuild) => OnNewCode::NotBuilt,
                Some(_) => OnNewCode::NotRun,
                None => OnNewCode::Harmless,
            };
            let mut failures = result.failures();
            failures.retain(|failure| !ever_passes(result, &failure.test));
            failing.extend((!failures.is_empty()).then_some((test, failures)));
        }

        let on_base = run(self.then, failing.iter().map(|(test, _)| test.job.clone()).collect())?;
        failing.retain_mut(|(test, failures)| {
            let passed =
                |name: &str| on_base.get(&test.job.id).is_some_and(|it| ever_passes(it, name));
            let Some(broken) = failures.iter().find(|failure| passed(&failure.test)) else {
                return true;
            };
            test.on_new_code =
                OnNewCode::Fails { message: broken.message.clone(), passed_before: true };
            false
        });
        let successors =
            failing.iter().filter_map(|(test, _)| Some(test.successor.as_ref()?.0.clone()));
        let as_edited = run(self.now, successors.collect())?;
        for (test, failures) in failing {
            let successor = as_edited.get(&test.job.id);
            // Only a successor that fails as well shows that the edit hides nothing.
            if successor.is_none_or(|result| result.failures().is_empty()) {
                test.on_new_code =
                    OnNewCode::Fails { message: failures[0].message.clone(), passed_before: false };
            }
        }
        Ok(())
    }

    /// Gives a notice for each edit that an old test fails without, and for those of `weaker` that running has not
    /// answered.
    pub fn notices(&self, weaker: Vec<Weakening>) -> Vec<Notice> {
        let fails = |test: &&OldTest| matches!(test.on_new_code, OnNewCode::Fails { .. });
        // One edit to a helper or a fixture is one notice, however many tests it breaks.
        let mut failing = Vec::from_iter(self.tests.iter().filter(fails));
        failing.sort_by_key(|test| &test.diff);
        let mut notices =
            Vec::from_iter(failing.chunk_by(|a, b| a.diff == b.diff).filter_map(failure_notice));
        notices.sort();
        for Weakening { old_tests, rule, place, message, is_sure } in weaker {
            let holds = |test: &&OldTest| {
                let (first, last) = &test.lines;
                old_tests
                    .iter()
                    .any(|at| at.path == first.path && (first.line..=*last).contains(&at.line))
            };
            let tests = Vec::from_iter(self.tests.iter().filter(holds));
            let is_answered = |test: &&OldTest| {
                fails(test)
                    || test.on_new_code == OnNewCode::Allowed
                    || test.on_new_code == OnNewCode::Harmless && !is_sure
            };
            if tests.is_empty() || !tests.iter().all(is_answered) {
                let message = with_diff(message, tests.first().map_or("", |test| &test.diff));
                notices.push(
                    Notice::new(NoticeKind::TestWeakened, rule, place.path, message)
                        .at_line(place.line),
                );
            }
        }
        notices
    }

    /// Lets the tests change that are among `names`, or in a module or a target that is.
    pub fn allowing(mut self, names: &[String]) -> Self {
        for test in &mut self.tests {
            let path = format!("::{}::{}::", test.target, test.name);
            if names.iter().any(|name| path.contains(&format!("::{}::", path::file_name(name)))) {
                test.on_new_code = OnNewCode::Allowed;
            }
        }
        self
    }

    /// Leaves only the tests that failed in `run`.
    pub fn failed_in(mut self, run: &SuiteRun) -> Self {
        let failed = Vec::from_iter(run.failures().map(|it| format!("::{}::", it.test.name)));
        // A macro adds to the name of a case, and rustdoc puts an example's between its file and its line.
        let is_named = |test: &OldTest, name: &String| {
            [format!("::{}::", test.name), format!(" - {} (", test.name)]
                .iter()
                .any(|it| name.contains(it))
        };
        self.tests.retain(|test| failed.iter().any(|name| is_named(test, name)));
        self
    }

    /// Gives a notice for each test that could not be run, and so may have been made to agree with its bug.
    pub fn not_run(&self) -> impl Iterator<Item = Notice> {
        let unrun = self
            .tests
            .iter()
            .filter(|it| matches!(it.on_new_code, OnNewCode::NotRun | OnNewCode::NotBuilt));
        unrun.map(|test| {
            let fact = format!(
                "`{}` was red and has been edited, and its old version cannot be run on this code",
                test.name
            );
            test.notice("old-test-not-run", fact)
        })
    }

    /// Counts the tests about which running says nothing.
    pub fn hint(&self) -> Option<String> {
        let unbuilt =
            self.tests.iter().filter(|test| test.on_new_code == OnNewCode::NotBuilt).count();
        let tests = count(unbuilt, "altered or removed test");
        (unbuilt > 0).then(|| format!("the base's version of {tests} cannot be built with this code, and so was not run on it"))
    }
}

fn ever_passes(result: &FileResult, name: &str) -> bool {
    result.tests.iter().any(|run| run.test.name == name && run.has_passed())
}

/// The features that the suite switches on in `package`.
fn features_of(package: &Package, suite: &SuiteConfig) -> Vec<String> {
    if suite.args.iter().any(|arg| arg == "--all-features") {
        return package.features.keys().cloned().collect();
    }
    let is_option = |arg: &String| ["--features", "-F"].contains(&&**arg);
    let separate = suite.args.windows(2).filter(|pair| is_option(&pair[0])).map(|pair| &*pair[1]);
    let joined = suite.args.iter().filter_map(|arg| arg.strip_prefix("--features="));
    let lists = suite.features.iter().map(String::as_str).chain(separate).chain(joined);
    let own = format!("{}/", package.name);
    let names =
        lists.flat_map(|list| list.split([',', ' '])).map(|name| name.trim_start_matches(&own));
    names.filter(|name| package.has_feature(name)).map(str::to_owned).collect()
}

/// The lines that have changed in a test and in its helpers.
fn code_diff(
    site: Site<'_>,
    old: &TestFiles,
    new: Option<&TestFiles>,
    workspace: &RepoPath,
) -> String {
    let excerpt = |file: &RepoPath, old: &str, new: Option<&str>| {
        let path = file.in_workspace(workspace);
        (Some(old) != new)
            .then(|| diff::excerpt(&path, Some(old.as_bytes()), new.map(str::as_bytes)))
    };
    let own = excerpt(site.file(), &old.source(), new.map(TestFiles::source).as_deref());
    let helpers = BTreeMap::<PackagePath, _>::from_iter(new.iter().flat_map(|new| new.helpers()));
    let of_helpers = old.helpers().filter_map(|(path, text)| {
        excerpt(&path.under(&site.krate.package.dir), text, helpers.get(&path).copied())
    });
    // Beside an edit to the test itself, new helpers and other imports explain nothing.
    let removes_code = |line: &str| {
        line.strip_prefix('-').is_some_and(|it| !it.trim().is_empty() && !it.contains("use "))
    };
    let is_telling =
        |diff: &String| new.is_some() && (own.is_none() || diff.lines().skip(1).any(removes_code));
    own.clone().into_iter().chain(of_helpers.filter(is_telling)).collect()
}

fn failure_notice(tests: &[&OldTest]) -> Option<Notice> {
    let OldTest {
        name, successor, on_new_code: OnNewCode::Fails { message, passed_before }, ..
    } = tests[0]
    else {
        return None;
    };
    let others = (tests.len() > 1)
        .then(|| format!(", like that of {},", count(tests.len() - 1, "other test")));
    let others = others.unwrap_or_default();
    let fact = match passed_before {
        true => "passed there and fails on this code, so the behaviour has changed",
        false if successor.is_some() => {
            "fails on this code too, so it is the edit that gets past it"
        }
        false => "fails on this code too, and has been renamed or removed",
    };
    let fact = format!("the base's version of `{name}`{others} {fact}\n{}", message.trim_end());
    Some(tests[0].notice(OLD_TEST_FAILS, fact))
}

impl OldTest {
    fn notice(&self, rule: &str, fact: String) -> Notice {
        let place = self.successor.as_ref().map_or(&self.lines.0, |(_, place)| place);
        Notice::new(NoticeKind::TestWeakened, rule, place.path.clone(), with_diff(fact, &self.diff))
            .at_line(place.line)
    }
}

fn with_diff(message: String, diff: &str) -> String {
    let shown = diff.lines().take(MOST_DIFF_LINES).map(|line| shorten(line, 300));
    let rest = diff.lines().count().saturating_sub(MOST_DIFF_LINES);
    let end = (rest > 0).then(|| format!("@@ and {}", count(rest, "more line")));
    shown.chain(end).fold(message, |all, line| all + "\n" + &line)
}
