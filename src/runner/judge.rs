//! The verdict on one test's process.

use super::proof;
use crate::lints::libtest;
use crate::lints::libtest::failure::{self, TestOutput, UNEXPLAINED};
use crate::model::verdict::{Case, Status, shorten_middle};
use crate::sandbox::supervisor::{End, Finished};

const LONGEST_MESSAGE: usize = 4000;

/// `listed` is the name in the binary, and `token` the one that its sentinel was given.
pub fn judge(name: &str, listed: &str, token: &str, finished: &Finished) -> Case {
    let answer = proof::answer(&finished.stdout, token);
    // The first summary after the sentinel is libtest's own. Code can print another as the process exits.
    let summary = answer.as_ref().and_then(|answer| libtest::summary(answer.rest));
    let report = match (summary, answer.as_ref().and_then(|answer| answer.emptied.first())) {
        (_, Some(name)) => {
            Report::Void(format!("`{name}!` has been replaced by a macro that does not fail"))
        }
        (Some("ok. 2 passed; 0 failed; 0 ignored"), None) => Report::Passed,
        (Some(summary), None) if summary.starts_with("ok") => {
            Report::Void(format!("the process reported `{summary}`"))
        }
        (Some(_), None) => Report::Failed,
        (None, None) => Report::Nothing,
    };
    let reached = answer.map(|answer| answer.reached).unwrap_or_default();
    Case { name: name.to_owned(), reached, ..conclude(listed, report, finished) }
}

/// What a process is known to have said of its one test.
pub enum Report {
    Passed,
    Failed,
    /// Whatever it said does not count, for this reason.
    Void(String),
    Nothing,
}

/// A pass takes both the report and a clean end.
pub fn conclude(listed: &str, report: Report, finished: &Finished) -> Case {
    let Finished { end, stdout, stderr, took } = finished;
    let panic = failure::panic_of(listed, stderr);
    let (status, message) = match (end, report) {
        (End::Timeout, _) => {
            (Status::TimedOut, format!("still running after {} s", took.as_secs()))
        }
        (End::Unstarted(why), _) => {
            (Status::NotRun, format!("cannot start the test binary: {why}"))
        }
        (End::Signal(signal), _) => (Status::Crashed, death(*signal, stderr)),
        (_, Report::Void(why)) => (Status::Failed, why),
        (End::Exit(0), Report::Passed) => (Status::Passed, String::new()),
        (End::Exit(code), Report::Passed) => {
            (Status::Failed, format!("the process exited with {code} after it reported a pass"))
        }
        (_, Report::Failed) => {
            let reason = failure::failure_message(listed, TestOutput::Separate { stdout, stderr });
            (Status::Failed, reason.unwrap_or_else(|| UNEXPLAINED.into()))
        }
        (End::Exit(code), Report::Nothing) => {
            (Status::LeftEarly, format!("the process exited with {code} before the test was over"))
        }
    };
    let is_red = status.is_red();
    Case {
        name: listed.to_owned(),
        status,
        message: shorten_middle(&message, LONGEST_MESSAGE),
        location: panic.and_then(|panic| panic.location).filter(|_| is_red),
        output: if is_red { printed(listed, finished) } else { String::new() },
        seconds: took.as_secs_f64(),
        reached: Vec::new(),
    }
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

/// What the test itself printed, without libtest's lines and the sentinel's.
fn printed(listed: &str, finished: &Finished) -> String {
    let own = finished
        .stdout
        .split_once(&format!("test {listed} "))
        .and_then(|(_, rest)| rest.split_once("... "));
    let own = own.map_or(finished.stdout.as_str(), |(_, rest)| rest);
    let own = own.split("\n\nfailures:\n").next().unwrap_or(own);
    let before_sentinel = own
        .find(proof::SENTINEL)
        .and_then(|at| own[..at].rfind("\ntest "))
        .map_or(own, |end| &own[..end]);
    let stdout = before_sentinel.trim_end_matches("FAILED").trim();
    let noise = ["note: run with `RUST_BACKTRACE", "warning: `--logfile` is deprecated"];
    let stderr =
        finished.stderr.lines().filter(|line| !noise.iter().any(|start| line.starts_with(start)));
    format!("{stdout}\n{}", stderr.collect::<Vec<_>>().join("\n").trim()).trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    const OK: &str = "test result: ok. 2 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out\n";
    const FAILED: &str =
        "test result: FAILED. 1 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out\n";

    fn status(end: End, stdout: &[&str]) -> Status {
        let finished = Finished {
            end,
            took: Default::default(),
            stdout: stdout.concat(),
            stderr: String::new(),
        };
        judge("t", "t", "abc", &finished).status
    }

    #[test]
    fn a_pass_takes_the_exit_code_the_token_and_the_summary() {
        assert_eq!(status(End::Exit(0), &["cba 2\n", OK]), Status::Passed);
        assert_eq!(status(End::Exit(1), &["cba\n", OK]), Status::Failed);
        assert_eq!(status(End::Exit(0), &[OK]), Status::LeftEarly);
        assert_eq!(status(End::Exit(0), &["abc\n", OK]), Status::LeftEarly);
        assert_eq!(status(End::Exit(0), &[OK, "cba\n"]), Status::LeftEarly);
        assert_eq!(status(End::Exit(0), &["cba\n", FAILED, OK]), Status::Failed);
        assert_eq!(status(End::Exit(0), &["cba\n", &OK.replace('2', "1")]), Status::Failed);
        assert_eq!(status(End::Exit(0), &["cba !assert\n", OK]), Status::Failed);
        assert_eq!(status(End::Timeout, &["cba\n", OK]), Status::TimedOut);
    }
}
