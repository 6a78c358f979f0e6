//! Commands from `[suite]`. They get the project's own cargo config, and a build cache to themselves.

use std::time::Duration;

use anyhow::Result;

use super::{failure_of, printed};
use crate::lints::junit;
use crate::model::event::Event;
use crate::model::problem::problem;
use crate::model::suite::{OwnResult, TargetKind, TestTarget};
use crate::model::verdict::{Case, shorten};
use crate::os::{random_token, text};
use crate::runner::session::{CargoSettings, Session};
use crate::runner::{build, environment, freshness};
use crate::sandbox::supervisor::{End, Finished};
use crate::store::config::{PATH, suite::REPORT};

/// For a file system whose times are coarse.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

/// The command that stands in for `cargo test`.
pub fn with_report(session: &mut Session<'_>, line: &str) -> Result<Vec<OwnResult>> {
    let unit = TestTarget::named(TargetKind::Command, "command");
    let help = |what: &str| format!("{what}, in `command` under [suite] in {PATH}");
    printed::twice(|| {
        let report = format!(
            "{}/junit-{}.xml",
            session.context.sandbox.scratch()?.temporary,
            random_token()?
        );
        let finished = match run(session, "command", &line.replace(REPORT, &report))? {
            Ok(finished) => finished,
            Err(verdict) => return Ok(vec![failure_of(&unit, *verdict)]),
        };
        let said = last_words(&finished);
        match session.builder.age(&report)? {
            None if finished.end == End::Timeout
                || finished.stderr.contains("error: could not compile") =>
            {
                return Ok(printed::whole(&unit, &finished, &[], false).into_iter().collect());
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
            Some(age) if age > finished.took + CLOCK_SLACK => {
                return Err(problem(
                    format!(
                        "the report is stale: it was last written {} s before the suite's command \
                         began",
                        (age - finished.took).as_secs()
                    ),
                    help("have the report come from this run"),
                ));
            }
            Some(_) => {}
        }
        let xml = text::decode(&session.builder.read(&[report])?.concat(), "the suite's report")?;
        let cases = junit::read(&xml).map_err(|why| {
            problem(
                format!("the suite's report is not JUnit XML: {why}"),
                help("choose that format"),
            )
        })?;
        let mut results = Vec::new();
        for (suite, test) in cases {
            let unit = TestTarget::named(
                TargetKind::Command,
                if suite.is_empty() { "command" } else { &suite },
            );
            results.extend(printed::results([test], |name| unit.test(name)));
        }
        results.extend(printed::whole(&unit, &finished, &results, false));
        Ok(results)
    })
}

/// A command that passes or fails as a whole.
pub fn as_a_whole(session: &mut Session<'_>, name: &str, line: &str) -> Result<Vec<OwnResult>> {
    let unit = TestTarget::named(TargetKind::Command, name);
    printed::twice(|| {
        Ok(match run(session, name, line)? {
            Ok(finished) => printed::whole(&unit, &finished, &[], true).into_iter().collect(),
            Err(verdict) => vec![failure_of(&unit, *verdict)],
        })
    })
}

/// The inner error is the verdict on a tree that cannot be made ready.
fn run(session: &mut Session<'_>, key: &str, line: &str) -> Result<Result<Finished, Box<Case>>> {
    // A service is built as tests are, so that the two share a cache.
    let has_services = !session.context.config.services.is_empty();
    if has_services
        && let Err(verdict) =
            session.lay_out_tree(CargoSettings::Ours)?.and(session.start_services()?)
    {
        return Ok(Err(verdict));
    }
    if let Err(verdict) = session.lay_out_tree(CargoSettings::AsWritten)? {
        return Ok(Err(verdict));
    }
    let context = session.context;
    context.observer.notify(Event::Preparing(line));
    let mut process = build::cargo(context, &[]);
    process.command = ["/bin/sh", "-c", line].map(str::to_owned).into();
    process.dir = context.in_sandbox(&context.snapshot.layout.workspace);
    let target = freshness::cache_of_commands(context);
    let own =
        [("CARGO_TARGET_DIR", &*target), ("CARGO_BUILD_BUILD_DIR", &target), ("RUSTC_WRAPPER", "")];
    process.variables.extend(own.map(|(name, value)| (name.to_owned(), value.to_owned())));
    process
        .variables
        .extend(environment::of_services(context).into_iter().chain(environment::fixed()));
    let finished = session.builder.run(process)?;
    let cannot_start = matches!(finished.end, End::Unstarted(_) | End::Exit(126 | 127))
        || finished.end != End::Exit(0)
            && ["error: no such command", "error: no such subcommand"]
                .iter()
                .any(|sign| finished.stderr.contains(sign));
    if cannot_start {
        return Err(problem(
            format!("the suite's {key} `{line}` cannot start{}", last_words(&finished)),
            format!(
                "install the program where the sandbox sees it (a system folder, cargo's `bin`, \
                 or the image), or correct `{key}` under [suite] in {PATH}"
            ),
        ));
    }
    Ok(Ok(finished))
}

fn last_words(finished: &Finished) -> String {
    let said = match &finished.end {
        End::Unstarted(why) => why,
        _ => &finished.stderr,
    };
    let lines: Vec<&str> = said.trim().lines().collect();
    lines[lines.len().saturating_sub(8)..]
        .iter()
        .map(|line| format!("\n  {}", shorten(line, 300)))
        .collect()
}
