//! `cargo keep show`: one kept test or candidate in full.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::{KeptState, ListedTest};
use crate::check::latest;
use crate::in_place::TestIndex;
use crate::inbox::report::{Finding, WaitingJson};
use crate::inbox::show_finding;
use crate::model::candidate::Candidate;
use crate::model::names::{self, ChosenTest};
use crate::model::pin::{BuildLocation, StoreArea, TestFiles};
use crate::model::problem::problem;
use crate::model::record::{Record, RecordContent, Witness};
use crate::model::test::TestResult;
use crate::store::decisions;
use crate::ui::failures::{full_name, show_failure};
use crate::ui::json::{ApprovalJson, TestJson};
use crate::ui::records::record_in_words;
use crate::ui::terminal::Terminal;
use crate::ui::text::prefixed;
use crate::ui::{Reply, Report, fields, reply};
use crate::workspace::{TestPlace, Workspace};

/// Show one kept test or candidate: its finding, source, records and latest failure
#[derive(clap::Args)]
pub struct ShowArgs {
    /// Its id or the start of that, or its test's name
    id: String,
}

struct KeptTestReport {
    test: ListedTest,
    records: Vec<Record>,
    place: Option<TestPlace>,
    source: Option<String>,
    helpers: Vec<HelpersJson>,
    /// The results of its latest run.
    results: Vec<TestResult>,
}

pub fn show(workspace: &Workspace<'_>, ShowArgs { id: typed }: &ShowArgs) -> Reply {
    let store = workspace.lock()?;
    let audit = workspace.audit(&store)?;
    let candidates = store.inbox()?.candidates;
    let mut known = audit.names(audit.ids());
    known
        .extend(candidates.iter().filter(|it| !audit.ids().contains(&it.id)).map(Candidate::names));
    let decisions = store.settled()?;
    let ChosenTest { id, .. } =
        names::choose(typed, &known, "kept test or candidate").map_err(|error| {
            let decided = decisions.decisions.iter().find(|decision| decision.id.as_str() == typed);
            let Some(decided) = decided else { return error };
            let message = format!("`{typed}` was decided to be {}", decided.mark.name());
            problem(message, format!("{} has the decision", decisions::PATH))
        })?;
    let snapshot = workspace.working_tree()?;
    let index = TestIndex::new(&snapshot);
    let candidate = candidates.into_iter().find(|candidate| candidate.id == id);
    if let Some(candidate) = candidate.filter(|_| !audit.ids().contains(&id)) {
        return reply(Finding::new(candidate, None, &index, &decisions));
    }
    let history = workspace.runs().history()?;
    let records = audit.restored.tests.get(&id).map(|entry| entry.0.clone()).unwrap_or_default();
    let test_files = store.test_files(StoreArea::Kept, &id)?;
    let source = test_files.as_ref().map(TestFiles::source);
    let helpers = test_files.iter().flat_map(TestFiles::helpers);
    let helpers = helpers
        .map(|(path, source)| HelpersJson { path: path.with_dots(), source: source.to_owned() })
        .collect();
    let place = records.last().map(|record| {
        let text = source.as_deref().unwrap_or_default();
        TestPlace::of(&index, &id, &record.pin().placement, text)
    });
    let results = latest(&audit, &history, &id).map_or(Vec::new(), |run| run.result.tests.clone());
    let finding = records.last().map(|record| record.content.finding.clone()).unwrap_or_default();
    let test =
        ListedTest { finding, ..ListedTest::new(&audit, &history, &snapshot.files.digest(), &id) };
    reply(KeptTestReport { test, records, place, source, helpers, results })
}

impl Report for KeptTestReport {
    fn show(&self, terminal: &Terminal) {
        let id = &self.test.id;
        self.test.state.show(id.as_str(), terminal);
        if let Some(newest) = self.records.last() {
            let RecordContent { finding, pin, witness, .. } = &newest.content;
            let BuildLocation { package, path, module, features, platform, .. } = &pin.placement;
            terminal.detail(finding);
            let names = pin.tests.join(", ");
            let mut runs = match self.place.as_ref().filter(|place| place.in_place) {
                Some(place) => {
                    terminal.neutral("Kept", format!("in place, as {place}"));
                    format!("{names} in package {package}")
                }
                None => format!("{names} as {path} of package {package}"),
            };
            runs.extend(module.iter().map(|module| format!(", inside {module}")));
            runs += &prefixed(", with features ", &features.join(", "));
            runs.extend(platform.iter().map(|platform| format!(", on {platform} only")));
            terminal.neutral("Runs", runs);
            for (part, digest) in pin.parts() {
                terminal.neutral("Pinned", format!("{digest}  {}", StoreArea::Kept.path(id, part)));
            }
            terminal.neutral("First failed", describe_witness(witness.as_ref()));
            for failure in witness.iter().flat_map(|witness| &witness.failures) {
                terminal.faint(format!("{}: {}", failure.test, failure.message));
            }
        }
        self.records.iter().for_each(|record| terminal.neutral("Record", record_in_words(record)));
        if let Some(source) = &self.source {
            terminal.blank();
            terminal.source(source, self.place.as_ref().and_then(|it| it.line).unwrap_or(1), &[]);
        }
        for HelpersJson { path, source } in &self.helpers {
            terminal.blank();
            terminal.neutral("Helpers", format!("from {path}, as they were accepted"));
            terminal.source(source, 1, &[]);
        }
        for result in self.results.iter().filter(|result| result.status.is_red()) {
            terminal.blank();
            show_failure(&format!("{}, when it last ran", full_name(id, result)), result, terminal);
        }
    }

    fn json(&self) -> Value {
        let id = &self.test.id;
        let newest = self.records.last().map(|record| &record.content);
        let deferred = self.test.state == KeptState::Deferred;
        fields(ShownJson {
            test: &self.test,
            name: self.place.as_ref().map(|place| place.name.as_str()),
            path: self.place.as_ref().map(|place| place.path.as_str()),
            package: newest.map(|record| record.pin.placement.package.as_str()),
            sha256: newest.map(|record| record.pin.sha256.as_str()),
            witness: newest
                .and_then(|record| Some(record.witness.as_ref()?.commit.as_ref()?.as_str())),
            source: self.source.as_deref(),
            helpers: &self.helpers,
            records: self.records.iter().map(|record| ApprovalJson::new(id, record)).collect(),
            tests: self.results.iter().map(|result| TestJson::new(id, result, deferred)).collect(),
        })
    }
}

fn describe_witness(witness: Option<&Witness>) -> String {
    let Some(witness) = witness else { return "never, as far as is known".into() };
    let Some(commit) = &witness.commit else {
        return "on code that was in no commit".into();
    };
    let changes = if witness.changes.is_some() { " with uncommitted changes" } else { "" };
    format!("on commit {}{changes}", commit.short())
}

impl Report for Finding {
    fn show(&self, terminal: &Terminal) {
        show_finding(self, terminal);
    }

    fn json(&self) -> Value {
        let source = self.candidate.test_files.source();
        fields(ShownCandidateJson { candidate: WaitingJson::of(self), state: "candidate", source })
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ShownJson<'a> {
    #[serde(flatten)]
    test: &'a ListedTest,
    /// The module path and name of a test in place, or the id of a copied file.
    name: Option<&'a str>,
    /// The project's file that a test in place is in now, or the copied file.
    path: Option<&'a str>,
    package: Option<&'a str>,
    sha256: Option<&'a str>,
    witness: Option<&'a str>,
    source: Option<&'a str>,
    helpers: &'a [HelpersJson],
    records: Vec<ApprovalJson<'a>>,
    tests: Vec<TestJson<'a>>,
}

/// The accepted helpers that a test in place had in one file.
#[derive(Serialize, JsonSchema)]
struct HelpersJson {
    /// The file, from the package's directory.
    path: String,
    source: String,
}

#[derive(Serialize, JsonSchema)]
pub struct ShownCandidateJson<'a> {
    #[serde(flatten)]
    candidate: WaitingJson<'a>,
    state: &'static str,
    source: String,
}
