use super::*;

const RUNNING: &str = "     Running tests/sums.rs (target/debug/deps/sums-0123456789abcdef)\n";
const PANIC: &str = "thread 'adds' (7) panicked at tests/sums.rs:2:5:\nno\n";
const ADDS: &str = "sums::adds failed at tests/sums.rs:2: no";

fn summary(passed: usize, failed: usize, ignored: usize) -> String {
    let word = if failed == 0 { "ok" } else { "FAILED" };
    format!(
        "\ntest result: {word}. {passed} passed; {failed} failed; {ignored} ignored; 0 measured; 0 filtered out; finished in 0.00s\n\n"
    )
}

/// A run of three tests, in which `name` fails after printing `output`.
fn run(name: &str, output: &str) -> String {
    format!(
        "\nrunning 3 tests\ntest zero ... ok\ntest slow ... ignored, why\ntest {name} ... FAILED\n\nfailures:\n\n\
         ---- {name} stdout ----\n{output}\n\nfailures:\n    {name}\n{}",
        summary(1, 1, 1)
    )
}

fn show(name: &str, case: &TestResult) -> String {
    let place = case.location.as_ref().map(|at| format!(" at {at}")).unwrap_or_default();
    format!("{name} {}{place}: {}", case.status.description(), case.message)
}

#[track_caller]
fn check(text: &str, counts: &str, failures: &[&str]) {
    let log = read(text);
    let shown: Vec<String> = log.failures.iter().map(|(name, case)| show(name, case)).collect();
    assert_eq!(shown, failures);
    let flaky: String = log.flaky.iter().map(|name| format!(" flaky {name}")).collect();
    let cut = if log.is_cut_short { " cut" } else { "" };
    assert_eq!(format!("{}/{}{flaky}{cut}", log.passed, log.skipped), counts);
    assert!(log.is_recognised);
}

#[track_caller]
fn check_results(stdout: &str, expected: &[&str]) {
    let shown = results(stdout).into_iter().map(|result| match result.is_red() {
        true => show(&result.test.name, &result),
        false => format!("{} {:?}", result.test.name, result.status),
    });
    assert_eq!(shown.collect::<Vec<_>>(), expected);
}

#[test]
fn what_ci_adds_to_each_line_is_ignored() {
    let plain = format!("{RUNNING}{}", run("adds", PANIC));
    let coloured = plain
        .replace("FAILED", "\x1b[31mFAILED\x1b(B\x1b[m")
        .replace("Running", "^[[1mRunning^[[0m");
    for prefix in [
        "",
        "    ",
        "2026-01-02T03:04:05.1234567Z ",
        "2026-01-02T03:04:05.1234567Z ##[error]",
        "test (linux)\tRun cargo test\t2026-01-02T03:04:05.1234567Z ",
        "2026-01-02T03:04:05.123456Z 01O ",
        "[2026-01-02T03:04:05.123Z] ",
        "section_start:1700000000:step_script\r\x1b[0K",
    ] {
        let log: String = coloured.lines().map(|line| format!("{prefix}{line}\r\n")).collect();
        check(&format!("\u{feff}{log}"), "1/1", &[ADDS]);
    }
    check(&plain.replace("s/sums", "s\\sums"), "1/1", &[ADDS]);
    check(&plain.replace('\n', "\r"), "1/1", &[ADDS]);
    check(&plain.repeat(2), "2/2", &[ADDS]);
}

#[test]
fn each_way_to_fail_has_its_message() {
    let check = |output, expected| check(&run("t", output), "1/1", &[expected]);
    check("thread 't' panicked at 'it's off', src/a.rs:3:1", "t failed at src/a.rs:3: it's off");
    check("hello\nError: NotPresent", "t failed: Error: NotPresent");
    check(
        "note: test did not panic as expected at t.rs:3:9",
        "t failed at t.rs:3: test did not panic as expected at t.rs:3:9",
    );
    check(
        "thread 't' panicked at t.rs:1:1:\ny\nnote: panic did not contain expected string",
        "t failed at t.rs:1: panic did not contain expected string",
    );
    check("", "t failed: the test failed");
}

#[test]
fn streams_out_of_order_keep_their_targets() {
    let other = RUNNING.replace("sums", "more");
    let (first, second) = (run("adds", PANIC), run("t", ""));
    let expected = [ADDS, "more::t failed: the test failed"];
    check(&format!("{RUNNING}{other}{first}{second}"), "2/2", &expected);
    check(&format!("{first}{second}{RUNNING}{other}"), "2/2", &expected);
    check(
        &format!("{RUNNING}{}{second}", first.replace("no\n", &format!("{other}no\n"))),
        "2/2",
        &expected,
    );
}

#[test]
fn quiet_and_uncaptured_runs_are_read() {
    let end = format!(
        "\nfailures:\n    adds\n{}error: test failed, to rerun pass `--test sums`\n",
        summary(1, 1, 0)
    );
    check(
        &format!(
            "running 2 tests\n. 1/2\nadds --- FAILED\n\nfailures:\n\n---- adds stdout ----\n{PANIC}{end}"
        ),
        "1/0",
        &[ADDS],
    );
    check(
        &format!("running 2 tests\n.F\nfailures:\n\n---- adds stdout ----\n{PANIC}{end}"),
        "1/0",
        &[ADDS],
    );
    check(
        &format!(
            "running 2 tests\n{PANIC}test zero ... ok\ntest adds ... FAILED\n\nfailures:\n{end}"
        ),
        "1/0",
        &[ADDS],
    );
    check(
        &format!(
            "running 2 tests\ntest adds ... \n{PANIC}FAILED\ntest zero ... hiok\n\nfailures:\n{end}"
        ),
        "1/0",
        &[ADDS],
    );
}

#[test]
fn a_piece_of_a_log_gives_what_it_has() {
    let bare = "adds failed at tests/sums.rs:2: no";
    check(&format!("---- adds stdout ----\n{PANIC}"), "0/0 cut", &[bare]);
    check(PANIC, "0/0 cut", &[bare]);
    check("running 9 tests\ntest a ... ok\n", "1/0 cut", &[]);
    for text in ["", "hello\nfailures:\nnone\n", "error: no such command: `tset`"] {
        assert_eq!(CiLog { job_lines: Vec::new(), ..read(text) }, CiLog::default());
    }
}

#[test]
fn a_process_that_dies_is_a_failure() {
    let died = |body: &str, how: &str| {
        format!(
            "{RUNNING}{body}error: test failed, to rerun pass `--test sums`\n\nCaused by:\n  \
                 process didn't exit successfully: `/w/target/debug/deps/sums-0123456789abcdef` ({how})\n"
        )
    };
    let abort = "signal: 6, SIGABRT: process abort signal";
    check(&died("running 2 tests\n", abort), "0/0 cut", &["sums crashed: ended by SIGABRT"]);
    check(
        &died(
            "running 2 tests\nthread 'deep' (3) has overflowed its stack\nfatal runtime error: stack overflow\n",
            abort,
        ),
        "0/0 cut",
        &["sums::deep crashed: fatal runtime error: stack overflow (SIGABRT)"],
    );
    check(
        &died("running 1 test\ntest t ... \n", "exit status: 3"),
        "0/0 cut",
        &["sums::t left early: the process exited with 3 before the test was over"],
    );
    check(
        &died("Error: no harness\n", "exit status: 1"),
        "0/0",
        &["sums failed: Error: no harness"],
    );
}

#[test]
fn a_compile_error_is_named_for_its_target() {
    let error = |what: &str, file: &str| format!("error[E0425]: {what}\n --> {file}:4:2\n  |\n\n");
    let broke = |what: &str| {
        format!("error: could not compile `my-calc` ({what}) due to 1 previous error\n")
    };
    check(
        &[
            error("x", "tests/a.rs"),
            error("y", "tests/b/main.rs"),
            broke("test \"b\""),
            broke("test \"a\""),
        ]
        .concat(),
        "0/0",
        &["b not built at tests/b/main.rs:4: y", "a not built at tests/a.rs:4: x"],
    );
    check(
        &[error("x", "src/lib.rs"), broke("lib"), broke("lib test")].concat(),
        "0/0",
        &["my_calc not built at src/lib.rs:4: x"],
    );
    check(&error("x", "tests/a.rs"), "0/0", &["a not built at tests/a.rs:4: x"]);
    check(
        &run("t", &(error("x", "tests/ui/a.rs") + &broke("lib"))),
        "1/1",
        &["t failed: the test failed"],
    );
}

#[test]
fn nextest_reports_each_test_once() {
    let body: String = PANIC.lines().map(|line| format!("    {line}\n")).collect();
    let log = format!(
        "    Starting 5 tests across 2 binaries (1 test skipped)\n\
         \x20 TRY 1 FAIL [   0.004s] (───) calc::sums adds\n  stderr ───\n    old\n\
         \x20 TRY 2 FAIL [   0.004s] (1/5) calc::sums adds\n  stdout ───\n    running 1 test\n\
         \x20           PASS [   0.001s] inner run\n  stderr ───\n{body}\n\
         \x20 TRY 1 FAIL [   0.004s] (───) my-calc t::luck\n  TRY 2 PASS [   0.004s] (2/5) my-calc t::luck\n\
         \x20       PASS [   0.004s] (3/5) calc::sums zero\n\
         \x20    SIGSEGV [   0.004s] (4/5) calc::bin/tool wild\n\
         \x20    TIMEOUT [   9.004s] (5/5) calc::sums slow\n"
    );
    let end = "     Summary [   9.1s] 5 tests run: 2 passed (1 flaky), 2 failed, 1 timed out, 1 skipped\n\
               \x20 TRY 2 FAIL [   0.004s] (1/5) calc::sums adds\nerror: test run failed\n";
    let failures =
        [ADDS, "tool::wild crashed: ended by SIGSEGV", "sums::slow timed out: timed out"];
    check(&format!("{log}{end}"), "1/1 flaky my_calc::t::luck", &failures);
    check(&log, "1/0 flaky my_calc::t::luck cut", &failures);
    check(
        &format!(
            "        FAIL [   0.004s] calc::sums adds\n\n--- STDERR:    calc::sums adds ---\n{PANIC}"
        ),
        "0/0 cut",
        &[ADDS],
    );
}

#[test]
fn replayed_output_is_not_a_result() {
    let inner = run("fake", "");
    let expected = ["zero Passed", "slow Skipped", "adds failed at tests/sums.rs:2: no"];
    check_results(&run("adds", &format!("{inner}test zero ... FAILED\n{PANIC}")), &expected);
}

#[test]
fn a_run_that_a_test_starts_is_not_counted() {
    let child = format!("\nrunning 1 test\ntest child ... ok\n{}", summary(1, 0, 0));
    check_results(
        &format!(
            "running 2 tests\n{child}test a ... ok\ntest b - should panic ... ok\n{}",
            summary(2, 0, 0)
        ),
        &["a Passed", "b Passed"],
    );
}

#[test]
fn doctests_are_read_across_both_of_their_runs() {
    let merged =
        format!("running 1 test\ntest a.rs - f (line 1) - compile ... ok\n{}", summary(1, 0, 0));
    let alone = run(
        "a.rs - g (line 9)",
        "error[E0425]: no `x`\n --> a.rs:10:1\n\nCouldn't compile the test.",
    );
    check_results(
        &(merged + &alone.replace(") ... FAILED", ") - compile fail ... FAILED")),
        &[
            "a.rs - f (line 1) Passed",
            "zero Passed",
            "slow Skipped",
            "a.rs - g (line 9) not built at a.rs:10: no `x`",
        ],
    );
}

#[test]
fn a_log_may_be_cut_anywhere() {
    let log = format!(
        "é\x1b[1m{RUNNING}{}        FAIL [ 1s] (1/1) a é\n  stdout ───\n{PANIC}",
        run("adds", PANIC)
    );
    for (at, _) in log.char_indices() {
        read(&log[..at]);
        read(&log[at..]);
    }
}
