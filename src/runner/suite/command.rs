//! Commands from `[suite]`. They get the project's own cargo config, and a build cache to themselves.

use std::time::Duration;

use anyhow::Result;

use super::{ExtraCommand, printed};
use crate::lints::junit;
use crate::model::event::Event;
use crate::model::outcome::shorten;
use crate::model::problem::problem;
use crate::model::test::{Proof, TargetKind, TestResult, TestTarget};
use crate::os::{random_token, text};
use crate::runner::copy::freshness;
use crate::runner::session::{CargoSettings, Session};
use crate::runner::{RunError, cargo, environment};
use crate::sandbox::supervisor::{ProcessEnd, ProcessOutput};
use crate::store::config::PATH;
use crate::store::config::suite::REPORT;

/// The allowance for a file system whose times are coarse.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

/// Runs the command that stands in for `cargo test`, and reads its JUnit report.
pub fn run_with_report(session: &mut Session<'_>, line: &str) -> Result<Vec<TestResult>> {
    let target = TestTarget::named(TargetKind::Command, "command");
    let help = |what: &str| format!("{what}, in `command` under [suite] in {PATH}");
    printed::run_with_retry(|| {
        let temporary = session.context.sandbox.scratch()?.temporary;
        let report = temporary.join(&format!("junit-{}.xml", random_token()?));
        let output = match run(session, "command", &line.replace(REPORT, &report)) {
            Ok(output) => output,
            Err(error) => {
                return Ok(vec![error.into_test_result()?.in_target(&target, Proof::Build)]);
            }
        };
        let said = end_of_stderr(&output);
        match session.builder.age(&report)? {
            None if output.end == ProcessEnd::Timeout
                || output.stderr.contains("error: could not compile") =>
            {
                return Ok(printed::result_of_program(&target, &output, &[], false)
                    .into_iter()
                    .collect());
            }
            None => {
                return Err(problem(
                    format!(
                        "the suite's command wrote no report, and a stale one from elsewhere is \
                         never read{said}"
                    ),
                    help(&format!("have it write JUnit XML to {REPORT}")),
                ));
            }
            Some(age) if age > output.took + CLOCK_SLACK => {
                return Err(problem(
                    format!(
                        "the report is stale: it was last written {} s before the suite's command \
                         began",
                        (age - output.took).as_secs()
                    ),
                    help("have the report come from this run"),
                ));
            }
            Some(_) => {}
        }
        let xml = text::decode(&session.builder.read(&[report])?.concat(), "the suite's report")?;
        let reported = junit::read(&xml).map_err(|why| {
            problem(
                format!("the suite's report is not JUnit XML: {why}"),
                help("choose that format"),
            )
        })?;
        let mut results = Vec::new();
        for (class, result) in reported {
            let name = if class.is_empty() { "command" } else { &class };
            results.push(
                result.in_target(&TestTarget::named(TargetKind::Command, name), Proof::Printed),
            );
        }
        results.extend(printed::result_of_program(&target, &output, &results, false));
        Ok(results)
    })
}

pub fn run_extra(
    session: &mut Session<'_>,
    extra: ExtraCommand,
    line: &str,
) -> Result<Vec<TestResult>> {
    let target = extra.target();
    printed::run_with_retry(|| {
        Ok(match run(session, &target.name, line) {
            Ok(output) => Vec::from_iter(printed::result_of_program(&target, &output, &[], true)),
            Err(error) => vec![error.into_test_result()?.in_target(&target, Proof::Build)],
        })
    })
}

/// Runs the shell `line`, which is the value of `key` in the config.
fn run(session: &mut Session<'_>, key: &str, line: &str) -> Result<ProcessOutput, RunError> {
    let context = session.context;
    // A service is built as tests are, so that the two share a cache.
    if !context.config.services.is_empty() {
        session.materialize_tree(CargoSettings::Filtered)?;
        session.start_services()?;
    }
    session.materialize_tree(CargoSettings::AsWritten)?;
    context.observer.notify(Event::Preparing(line));
    let mut process = cargo::process(context, &[]);
    process.command = ["/bin/sh", "-c", line].map(str::to_owned).into();
    process.dir = context.workspace_in_sandbox().into();
    let target = freshness::cache_of_commands(context);
    let own =
        [("CARGO_TARGET_DIR", &*target), ("CARGO_BUILD_BUILD_DIR", &target), ("RUSTC_WRAPPER", "")];
    process.variables.extend(own.map(|(name, value)| (name.to_owned(), value.to_owned())));
    process
        .variables
        .extend(environment::of_services(context).into_iter().chain(environment::fixed()));
    let output = session.builder.run(process)?;
    let cannot_start = matches!(output.end, ProcessEnd::Unstarted(_) | ProcessEnd::Exit(126 | 127))
        || output.end != ProcessEnd::Exit(0)
            && [
                "error: no such command",
                "error: no such subcommand",
                "' is not installed for the toolchain",
                "is not applicable to the '",
            ]
            .iter()
            .any(|sign| output.stderr.contains(sign));
    if cannot_start {
        return Err(problem(
            format!("the suite's {key} `{line}` cannot start{}", end_of_stderr(&output)),
            format!(
                "install the program where the sandbox sees it (a system directory, cargo's `bin`, \
                 or the image), or correct `{key}` under [suite] in {PATH}"
            ),
        )
        .into());
    }
    Ok(output)
}

fn end_of_stderr(output: &ProcessOutput) -> String {
    let said = match &output.end {
        ProcessEnd::Unstarted(why) => why,
        _ => &output.stderr,
    };
    let lines: Vec<&str> = said.trim().lines().collect();
    lines[lines.len().saturating_sub(8)..]
        .iter()
        .map(|line| format!("\n  {}", shorten(line, 300)))
        .collect()
}
