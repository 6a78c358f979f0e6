//! Nearby inputs: runs a test with other literals on the code before and after its fix, and shows what its asserted
//! expressions give. A lazy fix passes the test and is wrong next to it.
//!
//! `read` and `subject` make a `probe` of a test, `input` says what is near a value, and `plan` makes the jobs.
//! `outcome` reads each run, `rows` pairs and judges them, and `choose` picks those to show.

mod candidate;
mod choose;
mod command;
mod input;
mod outcome;
mod plan;
mod probe;
mod read;
mod rows;
mod subject;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::in_place::TestIndex;
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::nearby::{CHANGED, NearbyTable, PANICS};
use crate::model::notice::{Notice, NoticeKind};
use crate::model::outcome::shorten;
use crate::model::test::{Failure, FileResult, Status};
use crate::os::cache;
use crate::project::tree::Snapshot;
use crate::prove::{LentPass, OldCodeRunner, reason_not_run};
use crate::runner::Job;
use crate::trust::Kept;
use crate::ui::text::first_line;
use crate::workspace::TestPlace;
use candidate::Offer;
pub use command::{NearbyJson, run};
use outcome::Outcome;
use plan::{TIME_LIMIT, VariedJob};
use read::Lists;
use rows::{Outcomes, Row};

/// The most tests that are examined without being asked for.
pub const MOST_UNASKED: usize = 8;

/// A test that a fix has turned green, with the ways in which it failed.
pub struct FixedJob {
    pub job: Job,
    pub failures: Vec<Failure>,
}

impl FixedJob {
    pub fn kept(id: &Id, kept: &Kept, failures: &[Failure]) -> Self {
        let job = Job::kept(id, kept.pin(), kept.test_files.clone());
        Self { job, failures: failures.to_vec() }
    }
}

/// Whether a test that failed like this may have had a panic or an error for its bug. If not, no row is a sign of a
/// lazy fix.
pub fn may_show_a_sign(failures: &[Failure]) -> bool {
    let is_wrong_value = |text: &str| text.contains("\n  left: ") && !text.contains("Err(");
    failures.iter().any(|it| it.status == Status::Failed && !is_wrong_value(&it.message))
}

pub struct Examined {
    pub table: NearbyTable,
    /// The `suspect-fix` notices that its rows give.
    pub signs: Vec<Notice>,
    /// For each row that is shown, the test that it can become.
    offers: Vec<Option<Offer>>,
    /// Whether it lacks rows only because the older code does not show its bug.
    pub needs_other_code: bool,
    /// Whether it does not compile with its literals looked up.
    is_unbuilt: bool,
    /// Whether another fix for the same older code could give a sign, as far as is known.
    pub may_show_a_sign: bool,
}

impl Examined {
    pub fn without_rows(id: &Id, remark: String) -> Self {
        let table =
            NearbyTable { id: id.clone(), own: None, rows: Vec::new(), remark: Some(remark) };
        Self {
            table,
            signs: Vec::new(),
            offers: Vec::new(),
            needs_other_code: false,
            is_unbuilt: false,
            may_show_a_sign: false,
        }
    }

    fn without_the_bug(id: &Id, remark: String) -> Self {
        Self { needs_other_code: true, ..Self::without_rows(id, remark) }
    }
}

/// Examines each test with one build of `before`, which should have their bugs, and one of today's code.
pub fn examine(
    runner: OldCodeRunner<'_>,
    before: &Snapshot,
    tests: &[&FixedJob],
) -> Result<Vec<Examined>> {
    let mut examined = examine_with(runner, before, tests, Lists::Resized)?;
    let may_be_an_array = |test: &FixedJob| test.job.test_files.source().contains("&[");
    let unbuilt =
        examined.iter_mut().zip(tests).filter(|(it, test)| it.is_unbuilt && may_be_an_array(test));
    let (places, unbuilt): (Vec<_>, Vec<_>) = unbuilt.map(|(place, test)| (place, *test)).unzip();
    let again = examine_with(runner, before, &unbuilt, Lists::Fixed)?;
    places.into_iter().zip(again).for_each(|(place, again)| *place = again);
    Ok(examined)
}

fn examine_with(
    runner: OldCodeRunner<'_>,
    before: &Snapshot,
    tests: &[&FixedJob],
    lists: Lists,
) -> Result<Vec<Examined>> {
    if tests.is_empty() {
        return Ok(Vec::new());
    }
    let subjects = Vec::from_iter(tests.iter().map(|test| &test.job));
    let mut jobs = BTreeMap::new();
    let mut members = Vec::new();
    for FixedJob { job, failures } in tests {
        let own =
            VariedJob::new(job, &Vec::from_iter(failures.iter().map(|it| it.test.clone())), lists);
        let related = if own.runs.is_empty() {
            Vec::new()
        } else {
            plan::related(runner.today, job, &subjects)
        };
        let mut ids = Vec::new();
        let related = related
            .into_iter()
            .map(|site| VariedJob::of_related(runner.today, site, &job.placement.features, lists));
        for varied in std::iter::once(Ok(own)).chain(related) {
            let varied = varied?;
            ids.extend((!varied.runs.is_empty()).then(|| varied.job.id.clone()));
            jobs.insert(varied.job.id.clone(), varied);
        }
        members.push(ids);
    }
    let runnable =
        Vec::from_iter(jobs.values().filter(|it| !it.runs.is_empty()).map(|it| it.job.clone()));
    // Today's code goes last, so that the build cache is left as the next run needs it.
    let trees = [before, runner.today.snapshot];
    let results = run_cached(runner, trees[0], &runnable, "before")
        .and_then(|old| Ok([old, run_cached(runner, trees[1], &runnable, "after")?]));
    let results = match results {
        Ok(results) => results,
        Err(error) => {
            let why = reason_not_run(error)?;
            return Ok(subjects
                .iter()
                .map(|job| Examined {
                    may_show_a_sign: true,
                    ..Examined::without_the_bug(&job.id, why.clone())
                })
                .collect());
        }
    };
    let sides = Sides { indexes: [&TestIndex::new(before), runner.today], results };
    let judge = |(job, ids): (&&Job, &Vec<Id>)| {
        sides.judge(job, &Vec::from_iter(ids.iter().map(|id| &jobs[id])))
    };
    Ok(subjects.iter().zip(&members).map(judge).collect())
}

/// Runs the jobs on `tree`, unless the latest results for this `side` of a fix are of that very content.
fn run_cached(
    runner: OldCodeRunner<'_>,
    tree: &Snapshot,
    jobs: &[Job],
    side: &str,
) -> Result<BTreeMap<Id, FileResult>> {
    let OldCodeRunner { workspace, config, .. } = runner;
    let path = workspace.checkout.runs.join(format!("nearby-{side}"));
    let planned = Vec::from_iter(jobs.iter().map(|job| (job.digest(), &job.variation)));
    let key =
        || Digest::of_json(&(tree.files.digest(), &planned, config, workspace.sandbox_kind()));
    let results = match cache::load::<(Digest, Vec<FileResult>)>(&path) {
        Some((saved, results)) if saved == key() => results,
        _ => {
            let results = runner.run_with_todays_tests(tree, jobs, LentPass::Counts)?;
            cache::save(&path, &(key(), &results))?;
            results
        }
    };
    Ok(results.into_iter().map(|result| (result.id.clone(), result)).collect())
}

/// The trees before and after a fix, with the results of every job on each.
struct Sides<'a> {
    indexes: [&'a TestIndex<'a>; 2],
    results: [BTreeMap<Id, FileResult>; 2],
}

impl Sides<'_> {
    /// `jobs` has the varied `subject` first, if that can be varied, and then its related tests.
    fn judge(&self, subject: &Job, jobs: &[&VariedJob]) -> Examined {
        let id = &subject.id;
        let Some(own) = jobs.first() else {
            let remark = "only a test function with no arguments, or a macro call that makes one test, can be varied";
            return Examined::without_rows(id, remark.into());
        };
        if let Some(examined) = self.obstacle(own) {
            return examined;
        }
        let mut rows = Vec::new();
        let mut remark = None;
        for varied in jobs {
            let is_of_subject = varied.job.id == *id;
            let (found, missing) = self.rows_of(varied, is_of_subject);
            remark = remark.or(missing.filter(|_| is_of_subject).map(str::to_owned));
            rows.extend(found);
        }
        let mut inputs = BTreeSet::new();
        rows.sort_by_key(|row| row.variant.is_some());
        rows.retain(|row| inputs.insert(row.input.clone()));
        let Some(bug) = rows.iter().find(|row| row.shows_the_bug()) else {
            let same =
                "what it asserts on is the same on the older code, so that does not show its bug";
            return remark.map_or_else(
                || Examined::without_the_bug(id, same.into()),
                |it| Examined::without_rows(id, it),
            );
        };
        if own.probes.iter().all(|(_, variants)| variants.is_empty()) {
            remark = Some("it has no literal that can be varied".into());
        }

        let found = [
            (
                rows::changed_result(&rows),
                CHANGED,
                "a nearby input that worked now gives another result",
            ),
            (rows::same_panic(&rows), PANICS, "a nearby input still panics where the bug did"),
        ];
        let chosen =
            choose::choose(&rows, &Vec::from_iter(found.iter().filter_map(|(row, ..)| *row)));
        let place =
            TestPlace::of(self.indexes[1], id, &subject.placement, &subject.test_files.source());
        let sign = |(row, rule, fact): (Option<&Row<'_>>, &str, &str)| {
            let row = row?;
            let [before, after] = [&row.before, &row.after].map(|it| shorten(&it.to_string(), 200));
            let input = shorten(&row.input, 400);
            let message = format!(
                "`{id}` turned green, but {fact}\n{input}\nbefore: {before}\n   now: {after}"
            );
            Some(Notice::new(NoticeKind::SuspectFix, rule, place.path.clone(), message))
        };
        let others =
            (0..rows.len()).filter(|at| !chosen.contains(at) && !rows[*at].shows_the_bug());
        let all =
            chosen.iter().copied().chain(others).map(|at| rows[at].plain(chosen.contains(&at)));
        let offer = |at: &usize| {
            let has_it = |it: &&&VariedJob| {
                it.probes.iter().any(|(probe, _)| std::ptr::eq(probe, rows[*at].probe))
            };
            Offer::new(&jobs.iter().find(has_it)?.job, &rows[*at])
        };
        Examined {
            table: NearbyTable {
                id: id.clone(),
                own: Some(bug.plain(false)),
                rows: all.collect(),
                remark,
            },
            signs: found.into_iter().filter_map(sign).collect(),
            offers: chosen.iter().map(offer).collect(),
            needs_other_code: false,
            is_unbuilt: false,
            may_show_a_sign: rows::bug_was_a_failure(&rows),
        }
    }

    /// Says why a test could not be run with its own inputs, if it could not.
    fn obstacle(&self, varied: &VariedJob) -> Option<Examined> {
        let id = &varied.job.id;
        let [then, now] = self.results.each_ref().map(|side| side.get(id)?.tests.first());
        let (then, now) = then.zip(now)?;
        let is_unrun = |status: Status| !matches!(status, Status::Passed) && !status.shows_a_bug();
        if now.status == Status::TimedOut {
            let why = format!(
                "it runs for longer than the {} s that a variant gets",
                TIME_LIMIT.as_secs()
            );
            Some(Examined { may_show_a_sign: true, ..Examined::without_rows(id, why) })
        } else if is_unrun(now.status) {
            let why = format!(
                "it cannot be run with its literals looked up: {}",
                first_line(&now.message)
            );
            Some(Examined {
                is_unbuilt: now.status == Status::NoBuild,
                ..Examined::without_rows(id, why)
            })
        } else {
            let why = format!("it cannot be run on the older code: {}", first_line(&then.message));
            is_unrun(then.status).then(|| Examined::without_the_bug(id, why))
        }
    }

    /// Makes the rows of one job, and gives the reason why any are left out.
    fn rows_of<'j>(
        &self,
        varied: &'j VariedJob,
        is_of_subject: bool,
    ) -> (Vec<Row<'j>>, Option<&'static str>) {
        let results = self
            .results
            .each_ref()
            .map(|side| side.get(&varied.job.id).map_or(&[][..], |it| &it.tests));
        let mut runs = BTreeMap::<_, Outcomes>::new();
        let sources = varied.job.test_files.sources();
        let mut unsteady = BTreeSet::new();
        let mut missing = None;
        for (nth, &(probe, variant)) in varied.runs.iter().enumerate() {
            let outcomes: Outcomes = [0, 1].map(|side| {
                let result = results[side].get(nth);
                if result.is_some_and(|result| result.status == Status::NotRun) {
                    missing = Some(
                        "some variants were not run, for lack of time or of an isolated sandbox",
                    );
                }
                let read = |result| {
                    outcome::read(&varied.probes[probe].0, &sources, result, self.indexes[side])
                };
                result.map(read).unwrap_or_default()
            });
            for (first, again) in runs.get(&(probe, variant)).into_iter().flatten().zip(&outcomes) {
                let differing =
                    again.iter().filter(|(at, it)| first.get(at).is_some_and(|first| first != *it));
                unsteady.extend(differing.map(|(at, _)| (probe, at.check)));
            }
            runs.entry((probe, variant)).or_insert(outcomes);
        }
        let mut rows = Vec::new();
        for (&(at, variant), outcomes) in &runs {
            let (probe, variants) = &varied.probes[at];
            for row in
                Row::of_run(probe, is_of_subject, variant.map(|nth| &variants[nth]), outcomes)
            {
                if unsteady.contains(&(at, row.point.check)) {
                    missing = Some("a value that it asserts on differs from run to run");
                } else if [&row.before, &row.after].contains(&&Outcome::Unprintable) {
                    missing =
                        Some("a value that it asserts on has no `Debug`, so it cannot be printed");
                } else {
                    rows.push(row);
                }
            }
        }
        (rows, missing)
    }
}
