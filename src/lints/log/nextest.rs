//! nextest's report.

use std::collections::HashMap;

use super::clean::dedent;
use super::failure::{crashed, failed, left_early, signal_in};
use super::{Log, Verdict, qualified, results};
use crate::model::verdict::{Case, Status};

/// nextest aligns its statuses to end here. One that ends later is in a test's indented output.
const STATUS_WIDTH: usize = 13;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Event<'a> {
    Started,
    Passed,
    Flaky,
    Skipped,
    Failed,
    TimedOut,
    Signalled(&'a str),
    Progress,
}

struct Test<'a> {
    binary: &'a str,
    name: &'a str,
    last: Event<'a>,
    /// What its latest attempt printed.
    body: Vec<&'a str>,
}

#[derive(Default)]
struct Report<'a> {
    tests: Vec<Test<'a>>,
    positions: HashMap<(&'a str, &'a str), usize>,
    summary: Option<&'a str>,
}

/// Adds what nextest reported to `log`, and returns the lines that are not nextest's.
pub fn read<'a>(lines: &[&'a str], log: &mut Log) -> Vec<&'a str> {
    let mut rest = Vec::new();
    let mut report: Option<Report> = None;
    let (mut current, mut is_in_body) = (None, false);
    for &line in lines {
        let (text, is_nested) = (line.trim(), is_in_body && line.find('[') > Some(STATUS_WIDTH));
        if text.starts_with("Starting ") && text.contains(" across ") && !is_in_body {
            report.replace(Report::default()).into_iter().for_each(|done| done.add_to(log));
        } else if text.starts_with("Summary [") && text.contains(" run: ") && !is_nested {
            report.get_or_insert_default().summary = Some(text);
            (current, is_in_body) = (None, false);
        } else if let Some((event, binary, name)) = status(text).filter(|_| !is_nested) {
            current = Some(report.get_or_insert_default().record(event, binary, name));
            is_in_body = event == Event::Started;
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
    report.into_iter().for_each(|done| done.add_to(log));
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
fn status(text: &str) -> Option<(Event<'_>, &str, &str)> {
    let (words, rest) = text.split_once(" [")?;
    let (time, mut rest) = rest.split_once(']')?;
    (time.ends_with('s') || time.trim().is_empty()).then_some(())?;
    let retried = words.strip_prefix("TRY ").and_then(|rest| rest.split_once(' '));
    let words = retried.map_or(words, |(_, words)| words);
    let event = match words.split(' ').next()? {
        "START" | "RETRY" => Event::Started,
        "PASS" | "LEAK" | "TMPASS" | "TIMEOUT-PASS" if retried.is_some_and(|(n, _)| n != "1") => {
            Event::Flaky
        }
        "PASS" | "LEAK" | "TMPASS" | "TIMEOUT-PASS" => Event::Passed,
        "FLAKY" => Event::Flaky,
        "SKIP" => Event::Skipped,
        "FAIL" | "FL+LK" | "LEAK-FAIL" | "LKFAIL" | "XFAIL" | "FLKY-FL" => Event::Failed,
        "TIMEOUT" | "TMT" => Event::TimedOut,
        "SLOW" | "TERMINATING" | "TRMNTG" | "DELAY" => Event::Progress,
        word @ ("ABORT" | "ABRT" | "SEGV" | "KILL" | "ILL" | "BUS" | "FPE" | "TERM" | "TRAP"
        | "INT") => Event::Signalled(word),
        word if word.starts_with("SIG") => Event::Signalled(word),
        _ => return None,
    };
    while rest.trim_start().starts_with(['(', '[']) {
        rest = rest.split_once([')', ']'])?.1;
    }
    let (binary, name) = rest.trim().split_once(' ')?;
    Some((event, binary, name.trim()))
}

impl<'a> Report<'a> {
    fn record(&mut self, event: Event<'a>, binary: &'a str, name: &'a str) -> usize {
        let position = *self.positions.entry((binary, name)).or_insert(self.tests.len());
        if position == self.tests.len() {
            self.tests.push(Test { binary, name, last: event, body: Vec::new() });
        }
        let test = &mut self.tests[position];
        match event {
            Event::Progress => {}
            Event::Started => test.body.clear(),
            _ => test.last = event,
        }
        position
    }

    fn add_to(self, log: &mut Log) {
        log.is_recognised = true;
        let count = |wanted| self.tests.iter().filter(|test| test.last == wanted).count();
        match self.summary.and_then(|summary| summary.split_once(" run: ")) {
            Some((head, counts)) => {
                let words: Vec<&str> = counts.split([' ', ',', '(', ')']).collect();
                let said = |what| {
                    words
                        .windows(2)
                        .find(|pair| pair[1] == what)
                        .and_then(|pair| pair[0].parse::<u32>().ok())
                        .unwrap_or(0) as usize
                };
                log.passed += said("passed").saturating_sub(said("flaky"));
                log.skipped += said("skipped");
                // `3/9 tests run` is a run that was cancelled.
                log.is_cut_short |= head.contains('/');
            }
            None => {
                log.passed += count(Event::Passed);
                log.skipped += count(Event::Skipped);
                log.is_cut_short = true;
            }
        }
        for test in &self.tests {
            let name = || qualified(Some(&target(test.binary)), test.name);
            if test.last == Event::Flaky {
                log.flaky.push(name());
            }
            log.failures.extend(test.case().map(|case| (name(), case)));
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

impl Test<'_> {
    fn case(&self) -> Option<Case> {
        let said = |start| {
            self.body
                .iter()
                .rev()
                .find_map(|line| line.trim().strip_prefix(start)?.strip_suffix(')'))
        };
        Some(match self.last {
            Event::Failed => match said("(test failed with exit code ") {
                Some(code) if code != "101" => left_early(self.name, code, &self.output()),
                _ => failed(self.name, &self.output()),
            },
            Event::TimedOut => Case {
                status: Status::TimedOut,
                message: "timed out".into(),
                ..failed(self.name, &self.output())
            },
            Event::Signalled(word) => {
                let short =
                    format!("SIG{}", word.trim_start_matches("SIG").replace("ABORT", "ABRT"));
                let signal = said("(test aborted with ").and_then(signal_in).unwrap_or(&short);
                crashed(self.name, signal, &self.output())
            }
            _ => return None,
        })
    }

    /// What the test printed, without the lines of the libtest run around it.
    fn output(&self) -> String {
        let mut body = self.body.clone();
        body.retain(|line| !line.starts_with("    (test "));
        let sections = body.split(|line| is_section(line.trim())).map(dedent);
        let own = |section: String| match results(&section)
            .into_iter()
            .rfind(|(name, _)| name == self.name)
        {
            Some((_, Verdict::Failed(case))) if section.contains("running 1 test") => case.output,
            _ => section.replacen("running 1 test\n", "", 1),
        };
        sections.map(own).collect::<Vec<_>>().join("\n\n")
    }
}
