//! One run of one libtest binary.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::result::failed;
use crate::lints::libtest::failure::fatal_line;
use crate::model::test::Status::{self, Failed, Passed, Skipped};
use crate::model::test::TestResult;

#[derive(Clone, Copy)]
pub struct RunCounts {
    pub passed: usize,
    pub failed: usize,
    pub ignored: usize,
    pub total: usize,
}

impl RunCounts {
    pub fn parse(line: &str) -> Option<RunCounts> {
        let (_, counts) = line.strip_prefix("test result: ")?.split_once(". ")?;
        let count = |what| {
            let count = counts.split("; ").find_map(|part| part.strip_suffix(what)?.parse().ok());
            count.map(|count: u32| count as usize)
        };
        let [passed, failed, ignored] = [count(" passed")?, count(" failed")?, count(" ignored")?];
        let total = passed + failed + ignored + count(" measured").unwrap_or(0);
        Some(RunCounts { passed, failed, ignored, total })
    }
}

#[derive(Default)]
pub struct LibtestRun<'a> {
    pub lines: Range<usize>,
    /// The lines that repeat what tests printed.
    pub replay: Range<usize>,
    /// From `running 3 tests`, which a pasted piece may lack.
    pub announced: Option<usize>,
    pub summary: Option<RunCounts>,
    /// Each test with its status, or with `None` if it has only started.
    pub marks: Vec<(&'a str, Option<Status>)>,
    /// The thread that spoke last, which after a crash is the best guess at the culprit.
    pub last_thread: Option<&'a str>,
    pub fatal: Option<&'a str>,
    positions: HashMap<&'a str, usize>,
    printed: HashMap<&'a str, Vec<&'a str>>,
    started: Option<&'a str>,
    printing_thread: Option<&'a str>,
}

impl<'a> LibtestRun<'a> {
    pub fn starting(at: usize, announced: Option<usize>) -> Self {
        LibtestRun { lines: at..at + 1, announced, ..LibtestRun::default() }
    }

    pub fn mark(&mut self, name: &'a str, mark: Option<Status>) {
        let position = *self.positions.entry(name).or_insert(self.marks.len());
        match self.marks.get_mut(position) {
            Some(held) => held.1 = mark,
            None => self.marks.push((name, mark)),
        }
    }

    pub fn has_test(&self, name: &str) -> bool {
        self.positions.contains_key(name)
    }

    pub fn has_failed(&self, name: &str) -> bool {
        self.positions.get(name).is_some_and(|&position| self.marks[position].1 == Some(Failed))
    }

    pub fn count(&self, wanted: Option<Status>) -> usize {
        self.marks.iter().filter(|(_, mark)| *mark == wanted).count()
    }

    pub fn is_doctests(&self) -> bool {
        self.marks.first().is_some_and(|(name, _)| name.ends_with(')'))
    }

    pub fn is_red(&self) -> bool {
        self.summary.is_none_or(|summary| summary.failed > 0)
    }

    pub fn print(&mut self, name: &'a str, line: &'a str) {
        self.printed.entry(name).or_default().push(line);
    }

    pub fn output(&self, name: &str) -> String {
        self.printed.get(name).map(|lines| lines.join("\n")).unwrap_or_default()
    }

    /// Takes a line from the part where results arrive, mixed with output that was not captured.
    pub fn take(&mut self, line: &'a str) {
        if let Some((name, rest)) = result_line(line) {
            let mark = mark_in(rest);
            self.mark(name, mark);
            self.started = mark.is_none().then_some(name);
            self.printing_thread = None;
            if mark.is_none() {
                self.take_output(rest);
            }
        } else if let Some((name, mark)) = self.started.zip(mark_in(line)) {
            self.mark(name, Some(mark));
            self.started = None;
            self.printing_thread = None;
        } else {
            self.take_output(line);
        }
    }

    pub fn take_output(&mut self, line: &'a str) {
        if let Some(thread) = thread_in(line) {
            self.printing_thread = Some(thread);
            self.last_thread = Some(thread);
        }
        self.fatal = fatal_line(line).or(self.fatal);
        // A thread that a test spawned speaks for the test that is known to be running.
        let own = self.printing_thread.filter(|thread| !["main", "<unnamed>"].contains(thread));
        let is_sibling = |thread: &&str| self.started.is_none() || !thread.contains('-');
        if let Some(name) = own.filter(is_sibling).or(self.started).or(self.printing_thread) {
            self.print(name, line);
        }
        if line.starts_with("note: run with `RUST_BACKTRACE") {
            self.printing_thread = None;
        }
    }

    /// Ends the run. libtest's closing list of failures outranks lines that tests could have printed.
    pub fn close(&mut self, summary: RunCounts, listed: Option<&[&'a str]>) {
        self.summary = Some(summary);
        let Some(listed) = listed else { return };
        let is_listed: HashSet<&str> = listed.iter().copied().collect();
        for (_, mark) in self.marks.iter_mut().filter(|(name, _)| !is_listed.contains(name)) {
            match mark {
                None => *mark = Some(Passed),
                Some(Failed) => *mark = None,
                Some(_) => {}
            }
        }
        listed.iter().for_each(|name| self.mark(name, Some(Failed)));
    }

    pub fn results(&self) -> Vec<TestResult> {
        let result = |&(name, mark): &(&str, Option<Status>)| match mark? {
            Failed => Some(failed(name, &self.output(name))),
            status => Some(TestResult::new(name, status, "")),
        };
        self.marks.iter().filter_map(result).collect()
    }
}

/// The name and the rest of `test NAME ... ok`, or of the terse `NAME --- FAILED`.
pub fn result_line(line: &str) -> Option<(&str, &str)> {
    if let Some(name) = line.strip_suffix(" --- FAILED") {
        return Some((without_mode(name), "FAILED"));
    }
    let (head, rest) = line.split_once(" ... ").or(line.strip_suffix(" ...").map(|h| (h, "")))?;
    // Output with no line end of its own runs into the result.
    let run_into =
        || head.rsplit_once("test ").map(|(_, name)| name).filter(|_| mark_in(rest).is_some());
    let name = without_mode(head.strip_prefix("test ").or_else(run_into)?.trim_end());
    let is_name = !name.contains(' ')
        || name.ends_with(')')
        || mark_in(rest).is_some() && head.starts_with("test ");
    // trybuild reports its files in the same form.
    (is_name && !name.is_empty() && !name.ends_with(".rs")).then_some((name, rest))
}

pub fn without_mode(name: &str) -> &str {
    let modes = [" - should panic", " - compile fail", " - compile"];
    modes.iter().find_map(|mode| name.strip_suffix(mode)).unwrap_or(name)
}

fn mark_in(text: &str) -> Option<Status> {
    let text = text.trim_end();
    let is = |word: &str, then: &[&str]| {
        let rest = text.strip_prefix(word);
        rest.is_some_and(|rest| rest.is_empty() || then.iter().any(|next| rest.starts_with(next)))
    };
    if is("ok", &[" <"]) || text.starts_with("bench:") {
        Some(Passed)
    } else if is("FAILED", &[" <", " ("]) {
        Some(Failed)
    } else {
        is("ignored", &[", "]).then_some(Skipped)
    }
}

/// The thread in the first line of a panic or a stack overflow.
pub fn thread_in(line: &str) -> Option<&str> {
    let (name, rest) = line.split_once("thread '")?.1.split_once("' ")?;
    (rest.contains("panicked at") || rest.ends_with("has overflowed its stack")).then_some(name)
}
