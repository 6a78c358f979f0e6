//! `report change`: all that a reviewer should know about the tests of a change, found by running them.

use std::collections::BTreeSet;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::{Page, PageKind};
use crate::audit::trunk::{Trunk, merge_request_base};
use crate::audit::{self, Committed};
use crate::check::json::CheckJson;
use crate::check::notices::CodeChange;
use crate::check::{self, CheckArgs, CheckReport};
use crate::in_place::TestIndex;
use crate::in_place::revert::changed_product;
use crate::inbox::report::{Finding, WaitingJson};
use crate::inbox::{describe_trial, try_change};
use crate::lints::diff;
use crate::model::candidate::OnBase;
use crate::model::id::Id;
use crate::model::nearby::NearbyTable;
use crate::model::notice::{Notice, OLD_TEST_FAILS};
use crate::model::outcome::{Outcome, shorten};
use crate::model::pin::{StoreArea, TestFiles};
use crate::model::problem::{count, problem};
use crate::model::record::{Action, CommitId, FailsOnBug, Record};
use crate::nearby::{self, FixedJob, MOST_UNASKED};
use crate::project::tree::Tree;
use crate::prove::{OldCodeRunner, TestProof, prove_checked};
use crate::runner::Job;
use crate::suite::old_tests::OldTests;
use crate::suite::{compare, new_removals, source_only_diff};
use crate::trust::Audit;
use crate::ui::fields;
use crate::ui::json::{ApprovalJson, NearbyTablesJson, NoticeJson, TestJson};
use crate::workspace::{TestPlace, Workspace};

const LONGEST_DIFF: usize = 20_000;

/// A record that the base does not have.
struct NewRecord {
    id: Id,
    record: Record,
    place: TestPlace,
    /// What it changes in the test. The first record of a test has all of its text.
    diff: String,
}

pub fn page(workspace: &Workspace<'_>, base: Option<String>) -> Result<Page> {
    let given =
        base.clone().map_or_else(|| merge_request_base(&workspace.project), |it| Ok(Some(it)))?;
    let trunk = Trunk::find(&workspace.project, None, given.as_deref())?;
    let no_base = || {
        problem(
            "the project has no commit, so there is no change to look at",
            "commit once, and run it again",
        )
    };
    let commit = trunk.merge_base.clone().ok_or_else(no_base)?;
    let check = check::check(workspace, &CheckArgs { base, ..CheckArgs::default() })?;
    let mut added = try_change(workspace, Some(commit.as_str()))?;

    let config = &workspace.config()?;
    let now = &workspace.snapshot(&Tree::Working, config)?;
    let then = &workspace.snapshot(&Tree::Commit(commit.clone()), config)?;
    let today = &TestIndex::new(now);
    let (audit, records) = new_records(workspace, &trunk, &commit, today)?;
    // A kept test that was edited is listed as changed without approval, and not again as a new one.
    let place = |id: &Id| {
        let text = workspace.store.test_files(StoreArea::Kept, id).ok()??.source();
        let place = TestPlace::of(today, id, &audit.baseline(id)?.pin().placement, &text);
        Some((place.path, place.line))
    };
    let edited = Vec::from_iter(check.changes().iter().filter_map(|it| place(it.id.as_ref()?)));
    added.findings.retain(|it| !edited.contains(&(it.path.clone(), it.line)));
    let runner = OldCodeRunner { workspace, runner: &workspace.runner()?, config, today };
    let recorded = BTreeSet::from_iter(records.iter().map(|new| &new.id));
    let files =
        Vec::from_iter(check.files().iter().filter(|file| recorded.contains(&file.result.id)));
    let proofs = prove_checked(runner, &trunk, &audit, &files)?;

    let mut old_tests = OldTests::find(then, now, &config.suite, None)?;
    old_tests.run(workspace, runner.runner, config)?;
    let difference = source_only_diff::compare(then, now);
    let removals = new_removals(workspace, &commit, config)?;
    let mut notices = check.notices.clone();
    notices.extend(difference.lost.iter().map(|loss| {
        compare::recorded(loss, &removals).unwrap_or_else(|| compare::as_notice(loss))
    }));
    notices.extend(old_tests.notices(difference.weaker));

    let mut tables = Vec::new();
    let fixed = match changed_product(then, now).is_empty() {
        true => Vec::new(),
        false => fixed_jobs(workspace, &commit, &check, &audit, &added.findings)?,
    };
    for test in nearby::examine(runner, then, &Vec::from_iter(&fixed))? {
        let new = Vec::from_iter(test.signs.iter().filter(|sign| !notices.contains(sign)).cloned());
        notices.extend(new);
        tables.extend((!test.needs_other_code).then(|| test.table.only_shown()));
    }

    let (failing, notices): (Vec<_>, Vec<_>) =
        notices.into_iter().partition(|it| it.rule == OLD_TEST_FAILS);
    let report = ChangeReport { commit, check, audit, records, proofs, failing, notices, tables };
    let trials = added.findings.iter().map(|it| describe_trial(&it.candidate, Some("the base")).2);
    let layout = json!({
        "title": format!("the change since {}", report.commit.short()),
        "ending": report.ending(&added.findings),
        "red": Vec::from_iter(report.check.failures().map(|(id, it)| TestJson::new(id, it, false))),
        "verbs": { "accept": "Kept", "edit": "Edited", "defer": "Deferred", "undo": "No longer deferred", "retire": "Retired" },
        "proofs": { "proven": "it fails, as it should", "toothless": "it passes, so it would not catch the bug again", "unproven": "not known" },
        "trials": Vec::from_iter(trials),
        "hints": Vec::from_iter(old_tests.hint()),
        "environment": report.check.environment().or(added.environment.as_ref()).map(ToString::to_string),
    });
    Ok(Page { kind: PageKind::Change, facts: fields(report.json(&added.findings)), layout })
}

fn new_records(
    workspace: &Workspace<'_>,
    trunk: &Trunk,
    base: &CommitId,
    today: &TestIndex<'_>,
) -> Result<(Audit, Vec<NewRecord>)> {
    let store = workspace.lock()?;
    let scope = workspace.scope(&store, trunk);
    let audit = audit::audit(&scope)?;
    let known = Committed::manifest_at(&workspace.project, base)?.hashes();
    let mut records = Vec::new();
    for (id, record) in audit.restored.records().filter(|(_, record)| !known.contains(&record.hash))
    {
        // A clone may lack the text of a version that was never committed.
        let files = |record: &Record| {
            audit::accepted_test_files(&scope, id, record.pin()).unwrap_or_default()
        };
        let parent = record.content.parents.last().and_then(|hash| audit.restored.get(id, hash));
        let [old, new] = [parent.map(files).unwrap_or_default(), files(record)];
        let placement = &record.pin().placement;
        let diff = match record.action() {
            Action::Retire => diff::of_test(
                id,
                placement,
                &TestFiles { support: Default::default(), ..old },
                &TestFiles::default(),
            ),
            Action::Accept => diff::of_test(
                id,
                placement,
                &old,
                &TestFiles { support: Default::default(), ..new.clone() },
            ),
            _ if new.test.is_empty() => String::new(),
            _ => diff::of_test(id, placement, &old, &new),
        };
        let place = TestPlace::of(today, id, placement, &new.source());
        records.push(NewRecord {
            id: id.clone(),
            record: record.clone(),
            place,
            diff: shorten(&diff, LONGEST_DIFF),
        });
    }
    Ok((audit, records))
}

/// Lists the tests that the change may have turned green: those that are kept first, and then its other new ones.
fn fixed_jobs(
    workspace: &Workspace<'_>,
    base: &CommitId,
    check: &CheckReport,
    audit: &Audit,
    findings: &[Finding],
) -> Result<Vec<FixedJob>> {
    let seen_red = workspace.runs().history()?.red;
    let mut change = CodeChange::since(base);
    let mut jobs = Vec::new();
    for result in check.files().iter().map(|file| &file.result).filter(|result| !result.is_red()) {
        let id = &result.id;
        if let Some(kept) = audit.kept.get(id)
            && let Some(witness) = &kept.head.content.witness
            && (seen_red.contains_key(id)
                || change.was_red_at_base(&workspace.project, id, kept)?)
        {
            jobs.push(FixedJob::kept(id, kept, &witness.failures));
        }
    }
    let new = findings.iter().filter_map(|Finding { candidate: it, .. }| {
        let trial = it.trial.as_ref().filter(|trial| trial.base == Some(OnBase::Fixed))?;
        let job = Job::unpinned(&it.id, StoreArea::Inbox, &it.placement, &it.test_files);
        Some(FixedJob {
            job: Job { tests: Some(trial.tests.clone()), ..job },
            failures: Vec::new(),
        })
    });
    Ok(jobs.into_iter().chain(new).take(MOST_UNASKED).collect())
}

struct ChangeReport {
    commit: CommitId,
    check: CheckReport,
    audit: Audit,
    records: Vec<NewRecord>,
    proofs: Vec<TestProof>,
    /// The notices about old tests that fail on the new code.
    failing: Vec<Notice>,
    notices: Vec<Notice>,
    tables: Vec<NearbyTable>,
}

impl ChangeReport {
    fn ending(&self, findings: &[Finding]) -> String {
        let counts = self.check.counts();
        let mut parts = vec![match self.check.outcome() {
            Outcome::TestsChanged => {
                "A kept test changed without approval, so no kept test was run".into()
            }
            Outcome::NothingAccepted => "No test is kept".into(),
            _ => format!("Kept tests: {} passed, {} failed", counts.passed, counts.failed),
        }];
        let catches = |it: &&Finding| {
            it.candidate.trial.as_ref().is_some_and(|it| it.base == Some(OnBase::Fixed))
        };
        let approvals = self.records.iter().filter(|new| new.record.action().is_approval()).count();
        for (label, number) in [
            ("Approvals to read", approvals),
            ("Old tests that fail on this code", self.failing.len()),
            ("Notices", self.notices.len()),
        ] {
            parts.extend((number > 0).then(|| format!("{label}: {number}")));
        }
        if !findings.is_empty() {
            let (catching, all) = (
                findings.iter().filter(catches).count(),
                count(findings.len(), "other new or changed test"),
            );
            parts.push(format!("Of {all}, {catching} would catch a bug"));
        }
        parts.join(". ")
    }

    fn json<'a>(&'a self, findings: &'a [Finding]) -> ChangeJson<'a> {
        let record = |NewRecord { id, record, place, diff }: &'a NewRecord| {
            let is_head = self.audit.kept.get(id).is_some_and(|kept| kept.head.hash == record.hash);
            let proof = self
                .proofs
                .iter()
                .find(|proof| is_head && proof.id == *id)
                .map(|proof| &proof.fails_on_bug);
            RecordJson {
                record: ApprovalJson::new(id, record),
                test: place,
                finding: &record.content.finding,
                unverified: self
                    .audit
                    .unverified
                    .get(id)
                    .is_some_and(|it| it.approvals.contains(record)),
                diff,
                proof: proof.map(FailsOnBug::name),
                why: proof.and_then(FailsOnBug::why),
            }
        };
        ChangeJson {
            base: &self.commit,
            verdict: self.check.outcome(),
            check: CheckJson::new(&self.check),
            records: self.records.iter().map(record).collect(),
            candidates: findings.iter().map(WaitingJson::of).collect(),
            old_tests: NoticeJson::all(&self.failing, &[]),
            nearby: NearbyTablesJson::new(&self.tables),
            notices: NoticeJson::all(&self.notices, &[]),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ChangeJson<'a> {
    base: &'a CommitId,
    /// Of the check, whatever became of this command.
    verdict: Outcome,
    check: CheckJson<'a>,
    /// What was kept, edited, deferred or retired since the base.
    records: Vec<RecordJson<'a>>,
    /// The tests that the change adds or alters, and that are not kept.
    candidates: Vec<WaitingJson<'a>>,
    /// The `old-test-fails` notices.
    old_tests: Vec<NoticeJson<'a>>,
    #[serde(flatten)]
    nearby: NearbyTablesJson<'a>,
    /// All other notices.
    notices: Vec<NoticeJson<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct RecordJson<'a> {
    #[serde(flatten)]
    record: ApprovalJson<'a>,
    test: &'a TestPlace,
    finding: &'a str,
    unverified: bool,
    diff: &'a str,
    /// What became of the test with its bug put back just now. Only a test's newest record has this.
    proof: Option<&'static str>,
    why: Option<&'a str>,
}
