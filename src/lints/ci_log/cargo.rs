//! cargo's own lines, which tell whose run each is and how a process died.
//!
//! They go to stderr and libtest's to stdout, so each stream is in order but the two may not be.

use std::collections::{HashMap, HashSet, VecDeque};

use super::libtest_run::LibtestRun;
use super::result::{crashed, failed, left_early, portable, signal_in};
use super::{CiLog, qualified};
use crate::model::path;
use crate::model::test::Status::{Passed, Skipped};
use crate::model::test::TestResult;

const RERUN: &str = "error: test failed, to rerun pass ";
const EXIT_MESSAGE: &str = "process didn't exit successfully: `";

/// A line that announces a run. Doctests have no target.
struct RunHeader {
    at: usize,
    target: Option<String>,
}

pub fn is_cargo_line(line: &str) -> bool {
    line.starts_with(RERUN) || line.starts_with("error: doctest failed") || header(line).is_some()
}

fn header(line: &str) -> Option<Option<String>> {
    let line = line.trim();
    if line.starts_with("Doc-tests ") {
        return Some(None);
    }
    let rest = line.strip_prefix("Running ")?;
    let (source, program) = rest.split_once(" (").unwrap_or(("", rest));
    let target = target_of(program.trim_end_matches(')').trim_matches('`'))?;
    let source = portable(source);
    let spelled = Some(path::stem(&source)).filter(|stem| stem.replace('-', "_") == target);
    Some(Some(spelled.map_or(target, str::to_owned)))
}

/// The target that a command such as `target/debug/deps/sums-0123456789abcdef --quiet` runs.
fn target_of(command: &str) -> Option<String> {
    let program = portable(command.split(" -").next()?);
    let (target, hash) = path::stem(&program).rsplit_once('-')?;
    (hash.len() == 16 && hash.bytes().all(|b| b.is_ascii_hexdigit())).then(|| target.to_owned())
}

/// The target, and the words for how its process ended.
pub fn process_exit(line: &str) -> Option<(String, &str)> {
    let (command, ending) = line.trim_start().strip_prefix(EXIT_MESSAGE)?.rsplit_once("` (")?;
    Some((target_of(command)?, ending.trim_end_matches(')')))
}

/// The target in ``to rerun pass `-p calc --test sums` ``. A lone `--lib` names none.
fn rerun(line: &str) -> Option<Option<String>> {
    let flags: Vec<&str> = line.strip_prefix(RERUN)?.trim_matches(['`', '\'']).split(' ').collect();
    Some(match flags[..] {
        ["-p", package, "--lib"] => Some(package.replace('-', "_")),
        [.., "--test" | "--bin" | "--example" | "--bench", target] => Some(target.to_owned()),
        _ => None,
    })
}

/// Adds `runs` to `log`, under their targets. `outside` is `lines` without the tests' output.
pub fn read(lines: &[&str], outside: &[&str], runs: &[LibtestRun<'_>], log: &mut CiLog) {
    let targets = targets(lines, runs);
    let mut exits: VecDeque<(String, &str)> =
        outside.iter().filter_map(|line| process_exit(line)).collect();
    let same = |a: &str, b: &str| a.replace('-', "_") == b.replace('-', "_");
    let mut explained = HashSet::new();
    for (run, target) in runs.iter().zip(&targets) {
        let target = target.as_deref().filter(|_| !run.is_doctests());
        log.is_recognised = true;
        log.is_cut_short |= run.summary.is_none();
        log.passed += run.summary.map_or_else(|| run.count(Some(Passed)), |all| all.passed);
        log.skipped += run.summary.map_or_else(|| run.count(Some(Skipped)), |all| all.ignored);
        for failure in run.results().into_iter().filter(TestResult::is_red) {
            log.failures.push((qualified(target, &failure.test.name), failure));
        }
        if run.is_red() {
            explained.extend(target.map(|target| target.replace('-', "_")));
        }
        let is_same_target =
            |(exited, _): &(String, &str)| target.is_none_or(|target| same(exited, target));
        let position =
            exits.iter().take(8).position(is_same_target).filter(|_| run.summary.is_none());
        if let Some((exited, ending)) = position.and_then(|position| exits.remove(position)) {
            log.failures.push(interrupted_test(run, target.unwrap_or(&exited), ending));
            explained.insert(exited);
        }
    }
    without_harness(outside, exits.into_iter().collect(), &explained, log);
}

/// The failure that a run's sudden end stands for.
fn interrupted_test(run: &LibtestRun<'_>, target: &str, ending: &str) -> (String, TestResult) {
    let running = run.marks.iter().rfind(|(_, mark)| mark.is_none()).map(|(name, _)| *name);
    let is_unreported = |name: &&str| !run.has_test(name) && !["main", "<unnamed>"].contains(name);
    let name = running.or(run.last_thread.filter(is_unreported));
    let output = format!("{}\n{}", run.output(name.unwrap_or("")), run.fatal.unwrap_or(""));
    let test = name.unwrap_or("");
    let result = match signal_in(ending) {
        Some(signal) => crashed(test, signal, &output),
        None => left_early(test, ending.rsplit(' ').next().unwrap_or(ending), &output),
    };
    (name.map_or_else(|| target.to_owned(), |name| qualified(Some(target), name)), result)
}

/// Adds the targets that cargo says failed although no run of theirs did, as with `harness = false`.
fn without_harness(
    lines: &[&str],
    exits: HashMap<String, &str>,
    explained: &HashSet<String>,
    log: &mut CiLog,
) {
    let mut start = 0;
    let mut announced = None;
    for (at, line) in lines.iter().enumerate() {
        if let Some(target) = header(line) {
            start = at + 1;
            announced = target;
        } else if let Some(named) = rerun(line) {
            let is_certain = announced.is_some() || explained.is_empty() && log.failures.is_empty();
            if let Some(target) = named.or(announced.take()).filter(|_| is_certain)
                && let crate_name = target.replace('-', "_")
                && !explained.contains(&crate_name)
            {
                let output = lines[start..at].join("\n");
                let result = match exits.get(&crate_name).and_then(|end| signal_in(end)) {
                    Some(signal) => crashed("", signal, &output),
                    None => failed("", &output),
                };
                log.failures.push((target, result));
            }
            start = at + 1;
        }
    }
}

fn targets(lines: &[&str], runs: &[LibtestRun<'_>]) -> Vec<Option<String>> {
    let found = |(at, line): (usize, &&str)| header(line).map(|target| RunHeader { at, target });
    let headers: Vec<RunHeader> = lines.iter().enumerate().filter_map(found).collect();
    if !headers.is_empty() {
        return pair_by_order(&headers, runs).unwrap_or_else(|| nearest(&headers, runs));
    }
    // `--quiet` leaves only the hints after failures.
    let hints: Vec<_> = lines.iter().filter_map(|line| rerun(line)).collect();
    let is_hinted = |run: &LibtestRun<'_>| run.is_red() && !run.is_doctests();
    let is_complete = hints.len() == runs.iter().filter(|run| is_hinted(run)).count();
    let mut hints = hints.into_iter().filter(|_| is_complete);
    runs.iter().map(|run| is_hinted(run).then(|| hints.next()?).flatten()).collect()
}

/// Pairs the two streams by order alone, if each header has its run.
fn pair_by_order(headers: &[RunHeader], runs: &[LibtestRun<'_>]) -> Option<Vec<Option<String>>> {
    let mut headers = headers.iter().map(|header| header.target.clone()).peekable();
    let mut targets: Vec<Option<String>> = Vec::new();
    for run in runs {
        // Merged doctests make two runs under one header.
        let may_be_docs = run.is_doctests()
            || run.marks.is_empty() && targets.last() == Some(&None) && headers.peek().is_none();
        let target = if may_be_docs {
            headers.next_if(Option::is_none).flatten()
        } else {
            headers.next()?
        };
        targets.push(target);
    }
    headers.next().is_none().then_some(targets)
}

/// Gives each run the last header between the start of the previous run and its own.
fn nearest(headers: &[RunHeader], runs: &[LibtestRun<'_>]) -> Vec<Option<String>> {
    let mut previous = 0;
    let target = |run: &LibtestRun<'_>| {
        let before = &headers[..headers.partition_point(|header| header.at < run.lines.start)];
        let since = std::mem::replace(&mut previous, run.lines.start);
        before.last().filter(|header| header.at >= since)?.target.clone()
    };
    runs.iter().map(target).collect()
}
