//! Splits a log into libtest runs, whatever their tests printed.

use std::collections::{HashMap, HashSet};

use super::cargo;
use super::libtest_run::{LibtestRun, RunCounts, result_line, thread_in, without_mode};
use crate::model::test::Status::Failed;

pub fn find<'a>(lines: &[&'a str]) -> Vec<LibtestRun<'a>> {
    let mut reader =
        RunSplitter { lines, runs: Vec::new(), open: Vec::new(), ends: HashMap::new() };
    for (at, line) in lines.iter().enumerate() {
        if let Some(summary) = RunCounts::parse(line) {
            reader.ends.entry(Some(summary.total)).or_default().push(at);
            reader.ends.entry(None).or_default().push(at);
        }
    }
    let mut at = 0;
    while at < lines.len() {
        at = reader.take(at);
    }
    if reader.runs.is_empty() {
        reader.runs.extend(bare_panics(lines));
    }
    reader.runs
}

/// The lines, with those that repeat a test's output left blank.
pub fn outside<'a>(lines: &[&'a str], runs: &[LibtestRun<'_>]) -> Vec<&'a str> {
    let mut lines = lines.to_vec();
    for run in runs {
        let whole = if run.summary.is_some() { &run.lines } else { &run.replay };
        lines[whole.clone()].fill("");
    }
    lines
}

struct RunSplitter<'l, 'a> {
    lines: &'l [&'a str],
    runs: Vec<LibtestRun<'a>>,
    /// Runs with no summary yet. One before the last has crashed, or has a test that started the last.
    open: Vec<usize>,
    /// The lines that look like a summary, by their number of tests.
    ends: HashMap<Option<usize>, Vec<usize>>,
}

impl<'a> RunSplitter<'_, 'a> {
    /// Reads from line `at`, and returns the next line to read.
    fn take(&mut self, at: usize) -> usize {
        let line = self.lines[at];
        let summary = RunCounts::parse(line);

        if let Some(count) = announcement(line) {
            self.start(at, Some(count));
        } else if cargo::process_exit(line).is_some() {
            self.open.clear();
        } else if summary.is_some() || starts_replay(line) || result_line(line).is_some() {
            if self.open.is_empty() {
                let next = self.lines[at + 1..].iter().take(2).find(|line| !line.is_empty());
                if line.ends_with(':')
                    && !next.is_some_and(|l| l.starts_with("    ") || heading(l).is_some())
                {
                    return at + 1;
                }
                self.start(at, None);
            }
            // Whatever ran since the open run last spoke was a child of one of its tests.
            self.runs.truncate(self.open.last().map_or(0, |position| position + 1));
            if starts_replay(line) {
                return self.replay(at).unwrap_or(at + 1);
            }
            self.result(at, summary);
        } else if let Some(run) = self.open.last().and_then(|&open| self.runs.get_mut(open))
            && !cargo::is_cargo_line(line)
        {
            run.take(line);
        }
        at + 1
    }

    fn start(&mut self, at: usize, announced: Option<usize>) {
        self.open.push(self.runs.len());
        self.runs.push(LibtestRun::starting(at, announced));
    }

    fn result(&mut self, at: usize, summary: Option<RunCounts>) {
        let Some(run) = self.runs.last_mut() else { return };
        run.lines.end = at + 1;
        match summary.filter(|summary| run.announced.is_none_or(|count| count == summary.total)) {
            Some(summary) => {
                let list = closing_list(self.lines, at);
                run.close(summary, list.as_ref().map(|(_, names)| &names[..]));
                self.open.pop();
            }
            None => run.take(self.lines[at]),
        }
    }

    /// Reads from the first `failures:` to the summary, unless a test printed that line itself.
    fn replay(&mut self, start: usize) -> Option<usize> {
        let lines = self.lines;
        let run = self.runs.last()?;
        let next =
            lines[start + 1..].iter().find(|line| !line.is_empty() && !cargo::is_cargo_line(line));
        let is_from_libtest = heading(lines[start]).is_some()
            || run.announced.is_none()
            || next.is_none_or(|line| starts_replay(line));
        if !is_from_libtest {
            return None;
        }
        let end = self.end_of(run, start);
        let ends_run = |line| announcement(line).is_some() || cargo::process_exit(line).is_some();
        let stop = end.or_else(|| (start..lines.len()).find(|&at| ends_run(lines[at])));
        let stop = stop.unwrap_or(lines.len());
        let summary = end.and_then(|end| RunCounts::parse(lines[end]));
        let list = end.and_then(|end| closing_list(lines, end));
        let run = self.runs.last_mut()?;
        if let Some(summary) = summary {
            run.close(summary, list.as_ref().map(|(_, names)| &names[..]));
        }
        let is_known = list.is_some() || run.announced.is_some() && run.count(Some(Failed)) > 0;
        assign_output(run, &lines[start..list.map_or(stop, |(at, _)| at.max(start))], is_known);
        run.replay = start..stop;
        run.lines.end = stop + usize::from(end.is_some());
        self.open.pop();
        Some(run.lines.end.max(start + 1))
    }

    /// The first summary after `start` that agrees with what the run has reported.
    fn end_of(&self, run: &LibtestRun<'_>, start: usize) -> Option<usize> {
        const TRIES: usize = 16;
        let ends = self.ends.get(&run.announced)?;
        let failed = run.count(Some(Failed));
        let is_whole = run.announced == Some(run.marks.len());
        let agrees = |&at: &usize| {
            let Some(summary) = RunCounts::parse(self.lines[at]) else { return false };
            let names = closing_list(self.lines, at).map(|(_, names)| names);
            let is_ours = |name: &&str| !is_whole || run.has_test(name);
            (failed == 0 || summary.failed > 0)
                && (failed == summary.failed || !is_whole || run.count(None) > 0 || names.is_some())
                && names.is_none_or(|names| names.iter().all(is_ours))
        };
        ends[ends.partition_point(|&at| at < start)..].iter().copied().take(TRIES).find(agrees)
    }
}

/// Gives each test the lines under its heading. If the failures are not known, the headings name them.
fn assign_output<'a>(run: &mut LibtestRun<'a>, lines: &[&'a str], is_known: bool) {
    let mut owner = None;
    let mut seen = HashSet::new();
    let mut are_failures = true;
    for (at, &line) in lines.iter().enumerate() {
        let ends_blocks =
            || lines.get(at + 1).is_some_and(|next| run.has_failed(next.trim_start()));
        match heading(line) {
            Some(name) if (!is_known || run.has_test(name)) && seen.insert(name) => {
                if !is_known && are_failures && run.summary.is_none_or(|all| all.failed > 0) {
                    run.mark(name, Some(Failed));
                }
                owner = Some(name);
            }
            _ if line == "failures:" && (!are_failures || ends_blocks()) => {
                owner = None;
                are_failures = true;
            }
            _ if line == "successes:" && at == 0 => are_failures = false,
            _ if cargo::is_cargo_line(line) => {}
            _ => owner.into_iter().for_each(|name| run.print(name, line)),
        }
    }
}

/// The line of the last `failures:` and the names under it, which end just before the summary at `end`.
fn closing_list<'a>(lines: &[&'a str], end: usize) -> Option<(usize, Vec<&'a str>)> {
    let summary = RunCounts::parse(lines[end])?;
    let mut names = Vec::new();
    for at in (0..end).rev().filter(|&at| !lines[at].is_empty() && !cargo::is_cargo_line(lines[at]))
    {
        if names.len() == summary.failed {
            names.reverse();
            return (names.is_empty() || lines[at] == "failures:")
                .then_some((at + usize::from(names.is_empty()), names));
        }
        names.push(without_mode(lines[at].strip_prefix("    ")?));
    }
    None
}

fn starts_replay(line: &str) -> bool {
    ["failures:", "successes:"].contains(&line) || heading(line).is_some()
}

fn announcement(line: &str) -> Option<usize> {
    let rest = line.strip_prefix("running ")?.trim_end();
    rest.strip_suffix(" tests").or(rest.strip_suffix(" test"))?.parse().ok()
}

fn heading(line: &str) -> Option<&str> {
    line.strip_prefix("---- ")?.trim_end().strip_suffix(" stdout ----").map(without_mode)
}

/// Someone may paste only the panics, whose threads are named for their tests.
fn bare_panics<'a>(lines: &[&'a str]) -> Option<LibtestRun<'a>> {
    let mut run = LibtestRun::default();
    for line in lines {
        run.take_output(line);
        if let Some(name) =
            thread_in(line).filter(|name| !["main", "<unnamed>", "rustc"].contains(name))
        {
            run.mark(name, Some(Failed));
        }
    }
    (!run.marks.is_empty()).then_some(run)
}
