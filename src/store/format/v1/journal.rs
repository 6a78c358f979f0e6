//! The files of a repair: `journal.json`, `nearby.json`, `work/trees.json` and `lease.json`.

use std::collections::BTreeMap;
use std::time::SystemTime;

use super::ledger::PatchV1;
use super::manifest::StatusV1;
use super::{Frozen, frozen_enums, frozen_structs};
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::nearby::{NearbyRow, NearbyTable};
use crate::model::notice::{Notice, NoticeKind};
use crate::model::outcome::{Environment, SandboxKind};
use crate::model::path::WorkspacePath;
use crate::model::record::CommitId;
use crate::model::repair::{
    Cycle, CycleOutcome, Driver, FailingTest, Goal, Journal, RunState, RunSummary,
};
use crate::model::suite::{Cluster, ClusterKind};
use crate::model::test::{Counts, Location};
use crate::store::format::v2::NativeLevelV2;
use crate::store::journal::{Lease, RepairTrees};

frozen_structs! {
    struct JournalV1 for Journal with schema_version {
        id: Id,
        started: String,
        driver: DriverV1,
        agent: String,
        goal: GoalV1,
        state: RunStateV1,
        ending: String,
        head: Option<CommitId>,
        before: Option<RunSummaryV1>,
        now: Option<RunSummaryV1>,
        cycles: Vec<CycleV1>,
        disputes: BTreeMap<String, String>,
        files: Vec<String>,
    }

    struct NearbyTableV1 for NearbyTable {
        id: Id,
        own: Option<NearbyRowV1>,
        rows: Vec<NearbyRowV1>,
        remark: Option<String>,
    }

    struct NearbyRowV1 for NearbyRow {
        input: String,
        before: String,
        after: String,
        shown: bool,
    }

    struct GoalV1 for Goal {
        suite: bool,
        base: Option<CommitId>,
        logged: Vec<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        only: Vec<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        packages: Vec<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        allowed: Vec<String>,
        e2e: bool,
        max_cycles: usize,
    }

    struct RunSummaryV1 for RunSummary {
        kept: CountsV1,
        suite: CountsV1,
        red: Vec<FailingTestV1>,
        clusters: Vec<ClusterV1>,
        flaky: Vec<String>,
        left_alone: BTreeMap<String, String>,
        notices: Vec<NoticeV1>,
        unproven: Vec<String>,
        environment: Option<EnvironmentV1>,
    }

    struct CountsV1 for Counts {
        passed: usize,
        failed: usize,
        flaky: usize,
        skipped: usize,
        not_run: usize,
    }

    struct FailingTestV1 for FailingTest {
        name: String,
        id: Option<Id>,
        status: StatusV1,
        message: String,
        location: Option<LocationV1>,
        log: String,
    }

    struct LocationV1 for Location {
        path: WorkspacePath,
        line: usize,
    }

    struct ClusterV1 for Cluster {
        kind: ClusterKindV1,
        summary: String,
        location: Option<LocationV1>,
        tests: Vec<String>,
    }

    struct NoticeV1 for Notice {
        kind: NoticeKindV1,
        rule: String,
        path: WorkspacePath,
        line: Option<usize>,
        message: String,
    }

    struct EnvironmentV1 for Environment {
        kind: SandboxKindV1,
        detail: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        level: Option<NativeLevelV2>,
    }

    struct CycleV1 for Cycle {
        number: usize,
        task: ClusterV1,
        red: Vec<String>,
        hypothesis: String,
        files: Vec<String>,
        diff: String,
        outcome: CycleOutcomeV1,
        turned_green: Vec<String>,
        remarks: Vec<String>,
    }

    struct TreesV1 for RepairTrees with schema_version {
        origin: PatchV1,
        change: PatchV1,
        config: Digest,
    }

    struct LeaseV1 for Lease with schema_version {
        client: Id,
        name: String,
        until: SystemTime,
    }
}

frozen_enums! {
    enum DriverV1 for Driver { Fix, Mcp }
    enum RunStateV1 for RunState { Running, Paused, Interrupted, Fixed, Held, Red, Aborted }
    enum CycleOutcomeV1 for CycleOutcome { Green, Progress, NoProgress, NoChange, Undone, Refused }
    enum SandboxKindV1 for SandboxKind { Docker, Local, Native }
    enum ClusterKindV1 for ClusterKind {
        CompileError, Panic, MissingVariable, MissingFile, ConnectionRefused, Assertion, Timeout,
        Crash, Other,
    }
    enum NoticeKindV1 for NoticeKind {
        BuildChanged, SuspectFix, UnverifiedApproval, PinElsewhere, TestWeakened, ProductPinned,
        // Only a journal in format 2 has this.
        SupportChanged,
    }
}
