//! Judges the process of one test.

use super::kept::sentinel;
use crate::lints::libtest::failure::{self, TestOutput, UNEXPLAINED};
use crate::lints::libtest::{self};
use crate::model::outcome::shorten_middle;
use crate::model::test::{Status, TestResult};
use crate::sandbox::supervisor::{ProcessEnd, ProcessOutput};

const LONGEST_MESSAGE: usize = 4000;

/// Judges a kept test. `listed` is its name in the binary, and `token` is the one that its sentinel was given.
pub fn with_sentinel(listed: &str, token: &str, output: &ProcessOutput) -> TestResult {
    let Some(answer) = sentinel::answer(&output.stdout, token) else {
        return conclude(listed, None, output);
    };
    // The first summary after the sentinel is libtest's own. Code can print another as the process exits.
    let summary = libtest::summary(answer.rest);
    let is_pass = summary == Some("ok. 2 passed; 0 failed; 0 ignored");
    let objection = match (answer.emptied.first(), summary) {
        (Some(name), _) => {
            Some(format!("`{name}!` has been replaced by a macro that does not fail"))
        }
        (None, Some(summary)) if !is_pass && summary.starts_with("ok") => {
            Some(format!("the process reported `{summary}`"))
        }
        _ => None,
    };
    let reported = match objection {
        None if is_pass => Some(Status::Passed),
        None if summary.is_none() => None,
        _ => Some(Status::Failed),
    };
    let mut result = conclude(listed, reported, output);
    if let Some(objection) = objection.filter(|_| result.status == Status::Failed) {
        result.message = objection;
    }
    TestResult { reached: answer.reached, ..result }
}

/// Judges a process by the status that its one test `reported`. A pass takes both that and a clean exit.
pub fn conclude(listed: &str, reported: Option<Status>, output: &ProcessOutput) -> TestResult {
    let ProcessOutput { end, stdout, stderr, took } = output;
    let (status, message) = match (end, reported) {
        (_, Some(Status::Skipped)) => (Status::Skipped, String::new()),
        (ProcessEnd::Timeout, _) => {
            (Status::TimedOut, format!("still running after {} s", took.as_secs()))
        }
        (ProcessEnd::Unstarted(why), _) => {
            (Status::NotRun, format!("cannot start the test binary: {why}"))
        }
        (ProcessEnd::Signal(signal), _) => (Status::Crashed, death(*signal, stderr)),
        (ProcessEnd::Exit(0), Some(Status::Passed)) => (Status::Passed, String::new()),
        (ProcessEnd::Exit(code), Some(Status::Passed)) => {
            (Status::Failed, format!("the process exited with {code} after it reported a pass"))
        }
        (_, Some(_)) => {
            let reason = failure::failure_message(listed, TestOutput::Separate { stdout, stderr });
            (Status::Failed, reason.unwrap_or_else(|| UNEXPLAINED.into()))
        }
        (ProcessEnd::Exit(code), None) => {
            (Status::LeftEarly, format!("the process exited with {code} before the test was over"))
        }
    };
    let mut result = TestResult::new(listed, status, shorten_middle(&message, LONGEST_MESSAGE));
    result.seconds = took.as_secs_f64();
    if status.is_red() {
        result.location = failure::panic_of(listed, stderr).and_then(|panic| panic.location);
        result.output = printed(listed, output);
    }
    result
}

fn death(signal: i32, stderr: &str) -> String {
    let name = signal_hook::low_level::signal_name(signal)
        .map_or_else(|| format!("signal {signal}"), str::to_owned);
    match failure::fatal_line(stderr) {
        Some(said) => format!("{said} ({name})"),
        None if signal == signal_hook::consts::SIGKILL => {
            "killed, most likely for going over the memory limit (SIGKILL)".into()
        }
        None => format!("ended by {name}"),
    }
}

/// The test's own output, without libtest's lines and the sentinel's.
pub fn printed(listed: &str, output: &ProcessOutput) -> String {
    let own = output
        .stdout
        .split_once(&format!("test {listed} "))
        .and_then(|(_, rest)| rest.split_once("... "));
    let own = own.map_or(output.stdout.as_str(), |(_, rest)| rest);
    let own = own.split("\n\nfailures:\n").next().unwrap_or(own);
    let before_sentinel = own
        .find(sentinel::SENTINEL)
        .and_then(|at| own[..at].rfind("\ntest "))
        .map_or(own, |end| &own[..end]);
    let verdict =
        if output.end == ProcessEnd::Exit(0) && before_sentinel != own { "ok" } else { "FAILED" };
    let stdout = before_sentinel.strip_suffix(verdict).unwrap_or(before_sentinel).trim();
    let noise = ["note: run with `RUST_BACKTRACE", "warning: `--logfile` is deprecated"];
    let stderr =
        output.stderr.lines().filter(|line| !noise.iter().any(|start| line.starts_with(start)));
    format!("{stdout}\n{}", stderr.collect::<Vec<_>>().join("\n").trim()).trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    const OK: &str = "test result: ok. 2 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out\n";
    const FAILED: &str =
        "test result: FAILED. 1 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out\n";

    fn status(end: ProcessEnd, stdout: &[&str]) -> Status {
        let output = ProcessOutput {
            end,
            took: Default::default(),
            stdout: stdout.concat(),
            stderr: String::new(),
        };
        with_sentinel("t", "abc", &output).status
    }

    #[test]
    fn a_pass_takes_the_exit_code_the_token_and_the_summary() {
        let answer = "__keep;;2;[4];abc\n";
        assert_eq!(status(ProcessEnd::Exit(0), &[answer, OK]), Status::Passed);
        assert_eq!(status(ProcessEnd::Exit(1), &[answer, OK]), Status::Failed);
        assert_eq!(status(ProcessEnd::Exit(0), &[OK]), Status::LeftEarly);
        assert_eq!(status(ProcessEnd::Exit(0), &["abc\n", OK]), Status::LeftEarly);
        assert_eq!(status(ProcessEnd::Exit(0), &[OK, answer]), Status::LeftEarly);
        assert_eq!(status(ProcessEnd::Exit(0), &[answer, FAILED, OK]), Status::Failed);
        assert_eq!(status(ProcessEnd::Exit(0), &[answer, &OK.replace('2', "1")]), Status::Failed);
        let emptied = answer.replace(";;", ";assert ;");
        assert_eq!(status(ProcessEnd::Exit(0), &[&emptied, OK]), Status::Failed);
        assert_eq!(status(ProcessEnd::Timeout, &[answer, OK]), Status::TimedOut);
    }
}
