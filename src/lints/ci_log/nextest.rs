//! nextest's report.

use std::collections::HashMap;

use super::clean::dedent;
use super::result::{crashed, failed, left_early, signal_in};
use super::{CiLog, qualified, results};
use crate::model::test::{Status, TestResult};

/// nextest aligns its statuses to end here. One that ends later is in a test's indented output.
const STATUS_WIDTH: usize = 13;

#[derive(Clone, Copy, PartialEq, Eq)]
enum NextestStatus<'a> {
    Started,
    Passed,
    Flaky,
    Skipped,
    Failed,
    TimedOut,
    Signalled(&'a str),
    Progress,
}

struct NextestTest<'a> {
    binary: &'a str,
    name: &'a str,
    last: NextestStatus<'a>,
    /// The output of its latest attempt.
    body: Vec<&'a str>,
}

#[derive(Default)]
struct NextestReport<'a> {
    tests: Vec<NextestTest<'a>>,
    positions: HashMap<(&'a str, &'a str), usize>,
    summary: Option<&'a str>,
}

/// Adds what nextest reported to `log`, and returns the lines that are not nextest's.
pub fn read<'a>(lines: &[&'a str], log: &mut CiLog) -> Vec<&'a str> {
    let mut rest = Vec::new();
    let mut reports = Vec::new();
    let mut report: Option<NextestReport> = None;
    let mut current = None;
    let mut is_in_body = false;
    for &line in lines {
        let text = line.trim();
        let is_nested = is_in_body && line.find('[') > Some(STATUS_WIDTH);
        if text.starts_with("Starting ") && text.contains(" across ") && !is_in_body {
            reports.extend(report.replace(NextestReport::default()));
        } else if text.starts_with("Summary [") && text.contains(" run: ") && !is_nested {
            report.get_or_insert_default().summary = Some(text);
            current = None;
            is_in_body = false;
        } else if let Some((event, binary, name)) = status(text).filter(|_| !is_nested) {
            current = Some(report.get_or_insert_default().record(event, binary, name));
            is_in_body = event == NextestStatus::Started;
        } else if ends_output(line) {
            is_in_body = false;
        } else if let Some(test) = current.and_then(|at| report.as_mut()?.tests.get_mut(at))
            && (is_in_body || is_section(text) || text.starts_with("(test "))
        {
            if !std::mem::replace(&mut is_in_body, true) {
                test.body.clear();
            }
            test.body.push(line);
        } else {
            rest.push(line);
        }
    }
    reports.into_iter().chain(report).for_each(|report| report.add_to(log));
    rest
}

fn ends_output(line: &str) -> bool {
    let starts = [
        "error: test run failed",
        "────────────",
        "------------",
        "  Cancelling",
        "   Canceling",
        "   Doc-tests ",
    ];
    starts.iter().any(|start| line.starts_with(start))
}

/// The heading above a test's output, in any of the styles that nextest has had.
fn is_section(text: &str) -> bool {
    let is_rule = |c| c == '─' || c == '-';
    let title = text.trim_matches(is_rule).trim();
    title.len() < text.len()
        && (["stdout", "stderr", "output"].contains(&title)
            || ["STDOUT:", "STDERR:", "OUTPUT:"].iter().any(|word| title.contains(word)))
}

/// Reads `TRY 2 FAIL [ 0.004s] (3/9) calc::sums adds`.
fn status(text: &str) -> Option<(NextestStatus<'_>, &str, &str)> {
    let (words, rest) = text.split_once(" [")?;
    let (time, mut rest) = rest.split_once(']')?;
    if !time.ends_with('s') && !time.trim().is_empty() {
        return None;
    }
    let retried = words.strip_prefix("TRY ").and_then(|rest| rest.split_once(' '));
    let words = retried.map_or(words, |(_, words)| words);
    let is_retry = retried.is_some_and(|(attempt, _)| attempt != "1");
    let event = match words.split(' ').next()? {
        "START" | "RETRY" => NextestStatus::Started,
        "PASS" | "LEAK" | "TMPASS" | "TIMEOUT-PASS" if is_retry => NextestStatus::Flaky,
        "PASS" | "LEAK" | "TMPASS" | "TIMEOUT-PASS" => NextestStatus::Passed,
        "FLAKY" => NextestStatus::Flaky,
        "SKIP" => NextestStatus::Skipped,
        "FAIL" | "FL+LK" | "LEAK-FAIL" | "LKFAIL" | "XFAIL" | "FLKY-FL" => NextestStatus::Failed,
        "TIMEOUT" | "TMT" => NextestStatus::TimedOut,
        "SLOW" | "TERMINATING" | "TRMNTG" | "DELAY" => NextestStatus::Progress,
        word @ ("ABORT" | "ABRT" | "SEGV" | "KILL" | "ILL" | "BUS" | "FPE" | "TERM" | "TRAP"
        | "INT") => NextestStatus::Signalled(word),
        word if word.starts_with("SIG") => NextestStatus::Signalled(word),
        _ => return None,
    };
    while rest.trim_start().starts_with(['(', '[']) {
        rest = rest.split_once([')', ']'])?.1;
    }
    let (binary, name) = rest.trim().split_once(' ')?;
    Some((event, binary, name.trim()))
}

impl<'a> NextestReport<'a> {
    fn record(&mut self, event: NextestStatus<'a>, binary: &'a str, name: &'a str) -> usize {
        let position = *self.positions.entry((binary, name)).or_insert(self.tests.len());
        if position == self.tests.len() {
            self.tests.push(NextestTest { binary, name, last: event, body: Vec::new() });
        }
        let test = &mut self.tests[position];
        match event {
            NextestStatus::Progress => {}
            NextestStatus::Started => test.body.clear(),
            _ => test.last = event,
        }
        position
    }

    fn add_to(self, log: &mut CiLog) {
        log.is_recognised = true;
        let count = |wanted| self.tests.iter().filter(|test| test.last == wanted).count();
        match self.summary.and_then(|summary| summary.split_once(" run: ")) {
            Some((head, counts)) => {
                let words: Vec<&str> = counts.split([' ', ',', '(', ')']).collect();
                let said = |what| {
                    let pair = words.windows(2).find(|pair| pair[1] == what);
                    pair.and_then(|pair| pair[0].parse::<u32>().ok()).unwrap_or(0) as usize
                };
                log.passed += said("passed").saturating_sub(said("flaky"));
                log.skipped += said("skipped");
                // `3/9 tests run` is a run that was cancelled.
                log.is_cut_short |= head.contains('/');
            }
            None => {
                log.passed += count(NextestStatus::Passed);
                log.skipped += count(NextestStatus::Skipped);
                log.is_cut_short = true;
            }
        }
        for test in &self.tests {
            let name = || qualified(Some(&target(test.binary)), test.name);
            if test.last == NextestStatus::Flaky {
                log.flaky.push(name());
            }
            log.failures.extend(test.result().map(|result| (name(), result)));
        }
    }
}

/// The target in a binary id: `calc`, `calc::sums` or `calc::bin/tool`.
fn target(binary: &str) -> String {
    match binary.split_once("::") {
        Some((_, target)) => target.rsplit('/').next().unwrap_or(target).to_owned(),
        None => binary.replace('-', "_"),
    }
}

impl NextestTest<'_> {
    fn result(&self) -> Option<TestResult> {
        let said = |start| {
            let mut lines = self.body.iter().rev();
            lines.find_map(|line| line.trim().strip_prefix(start)?.strip_suffix(')'))
        };
        Some(match self.last {
            NextestStatus::Failed => match said("(test failed with exit code ") {
                Some(code) if code != "101" => left_early(self.name, code, &self.output()),
                _ => failed(self.name, &self.output()),
            },
            NextestStatus::TimedOut => {
                let message = "timed out".into();
                TestResult {
                    status: Status::TimedOut,
                    message,
                    ..failed(self.name, &self.output())
                }
            }
            NextestStatus::Signalled(word) => {
                let short =
                    format!("SIG{}", word.trim_start_matches("SIG").replace("ABORT", "ABRT"));
                let signal = said("(test aborted with ").and_then(signal_in).unwrap_or(&short);
                crashed(self.name, signal, &self.output())
            }
            _ => return None,
        })
    }

    /// The test's output, without the lines of the libtest run around it.
    fn output(&self) -> String {
        let mut body = self.body.clone();
        body.retain(|line| !line.starts_with("    (test "));
        let sections = body.split(|line| is_section(line.trim())).map(dedent);
        let own = |section: String| {
            let test = results(&section).into_iter().rfind(|test| test.test.name == self.name);
            match test.filter(TestResult::is_red) {
                Some(result) if section.contains("running 1 test") => result.output,
                _ => section.replacen("running 1 test\n", "", 1),
            }
        };
        sections.map(own).collect::<Vec<_>>().join("\n\n")
    }
}
