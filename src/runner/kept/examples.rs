//! Runs the doc examples that are kept in place. rustdoc gives each its own process, and only prints the results.

use anyhow::Result;

use super::in_place::EXAMPLE_ITEM;
use super::plan::{Build, PlannedTest};
use super::round::TestRun;
use crate::lints::ci_log;
use crate::model::test::{Location, Proof, Status, TestResult, TestTarget};
use crate::runner::build_output::not_built;
use crate::runner::session::Session;
use crate::runner::suite::printed;
use crate::runner::verdict;
use crate::sandbox::supervisor::ProcessEnd;

/// The name that the one test of an example or of a custom harness is given.
pub const MAIN: &str = "main";

pub fn run<'t>(session: &mut Session<'_>, build: &Build<'t>) -> Result<Vec<TestRun<'t>>> {
    let context = session.context;
    let manifest = context.in_sandbox(&build.package.manifest());
    let mut options = vec![format!("--manifest-path={manifest}")];
    options.extend(build.features.iter().map(|feature| format!("--features={feature}")));
    let mut filters = vec![EXAMPLE_ITEM.to_owned()];
    if build.members().any(|member| member.exclusive) {
        filters.push("--test-threads=1".into());
    }
    let process = printed::doctest_process(context, options, &filters);
    let output = printed::capture(&mut session.builder, &process)?;
    let results = ci_log::results(&output.stdout);
    let run = |member: PlannedTest<'t>| {
        let job = member.test.job;
        let own = results.iter().find(|result| result.test.name.contains(&member.example_item()));
        let mut result = match (own, &output.end) {
            (Some(result), _) if result.status != Status::Skipped => result.clone(),
            (Some(_), _) | (None, ProcessEnd::Exit(0)) => {
                TestResult::new(MAIN, Status::Missing, "rustdoc does not run it")
            }
            (None, ProcessEnd::Exit(_)) => not_built([], &output.stderr),
            (None, _) => verdict::conclude(MAIN, None, &output),
        };
        // The place that rustdoc gives is in our copy of the example.
        let site = member.test.graft.as_ref().and_then(|graft| graft.site);
        result.location = site.filter(|_| result.is_red()).map(|site| Location {
            path: site.file().in_workspace(&context.snapshot.layout.workspace),
            line: site.line(),
        });
        let test = TestTarget::kept(&job.id).test(MAIN);
        let result = job.file_result(vec![TestResult { test, proof: Proof::Printed, ..result }]);
        TestRun { member, result, ran_with_others: !member.exclusive && results.len() > 1 }
    };
    Ok(build.members().map(run).collect())
}
