//! `suite --from-log` on what cargo really prints, as CI services and other tools pass it on.

use crate::support::*;

#[test]
fn a_log_reads_the_same_behind_any_prefix() {
    let world = World::local();
    let repo = world.committed(&[]);
    let [red, green] =
        ["test", "test --lib"].map(|args| repo.run("sh", &format!("-c 'cargo {args} 2>&1'")).out);
    let read = |log: &str| repo.keep_with_input("suite --from-log - --json", log);
    let prefixes: [fn(usize) -> String; 6] = [
        |_| "       > ".into(),
        |n| format!("#9 {}.{n} ", n * 7),
        |n| format!("{:>3}s ", n * 9),
        |n| format!("[{:>6.2}] web-1  | ", n as f64),
        |n| format!("Dec 31 10:00:{:02} host runner[{}]: ", n % 60, 98 + n),
        |n| format!("12:00:{:02}\t", n % 60),
    ];
    for (log, code) in [(&red, 1), (&green, 0)] {
        let plain = read(log).exits(code).out;
        for prefix in prefixes {
            let lines = String::from_iter(
                log.lines().enumerate().map(|(n, line)| format!("{}{line}  \n", prefix(n))),
            );
            assert_eq!(read(&format!("Starting the job\n{lines}")).out, plain, "{lines}");
        }
    }
}

#[test]
fn failures_that_cannot_be_read_are_never_taken_for_a_pass() {
    let world = World::local();
    let repo = world.committed(&[]);
    let green = "running 1 test\ntest a ... ok\n\ntest result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out\n";
    for rest in [
        "{ \"type\": \"suite\", \"event\": \"failed\" }",
        "xyz: test result: FAILED. 0 passed; 1 failed",
    ] {
        repo.keep_with_input("suite --from-log -", &format!("{green}{rest}\n"))
            .exits(2)
            .says("could not be read");
    }
}

#[test]
fn a_junit_report_is_read_as_one_although_it_quotes_libtest() {
    let world = World::local();
    let repo = world.committed(&[]);
    let read = |cases: &str| {
        let report = format!(
            "\u{feff}<?xml version=\"1.0\"?>\r\n<testsuites><testsuite name=\"maths\">{cases}</testsuite></testsuites>"
        );
        repo.keep_with_input("suite --from-log -", &report)
    };
    let quoted = "<system-out>\nrunning 1 test\ntest a ... FAILED\n</system-out>";
    read(&format!("<testcase name='a'><flakyFailure>{quoted}</flakyFailure></testcase>"))
        .exits(0)
        .says("Flaky maths::a");
    read("<testcase name='a'><failure message='no'/></testcase><testcase name='b'/>")
        .exits(1)
        .says("1 passed, 1 failed");
    read("<testcase name='a'>").exits(2).says("JUnit");
}
