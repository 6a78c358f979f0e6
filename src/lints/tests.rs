//! Input that no reader may fall over.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::{ci_log, diff, junit};
use crate::project::source::{self, assertion_sites, file_deps, sharing};

const LOG_PIECES: &[&str] = &[
    "running 1 test",
    "running 2 tests",
    "test a ... ok",
    "test a ... FAILED",
    "test b ... ",
    "test é.rs - f (line 1) - compile fail ... ignored",
    "FAILED",
    "b --- FAILED",
    "failures:",
    "successes:",
    "    a",
    "---- a stdout ----",
    "",
    "test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out",
    "test result: FAILED. 1 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out",
    "thread 'a' (1) panicked at é.rs:1:1:",
    "thread 'b' has overflowed its stack",
    "note: test did not panic as expected at ",
    "Couldn't compile the test.",
    "     Running tests/s.rs (target/debug/deps/s-0123456789abcdef)",
    "   Doc-tests s",
    "error: test failed, to rerun pass `--test s`",
    "  process didn't exit successfully: `s-0123456789abcdef` (signal: 6, SIGABRT: abort)",
    "error[E0425]: no",
    " --> tests/s.rs:1:1",
    "error: could not compile `s` (test \"s\")",
    "    Starting 2 tests across 1 binary",
    "  TRY 2 FAIL [   0.004s] (1/2) s::s a",
    "     SIGSEGV [   0.004s] s b",
    "  stdout ───",
    "     Summary [   1s] 1/2 tests run: 1 passed (2 flaky)",
    "2026-01-02T03:04:05.1Z 01O+",
    "\x1b[",
    "\x1b]8;;",
    "\r",
];

const XML_PIECES: &[&str] = &[
    "<testcase name='a'/>",
    "<testcase name='é' time='NaN'><failure>thread 'é' panicked at :</failure></testcase>",
    "<testcase name='b'>",
    "</testcase>",
    "<failure message='m'/>",
    "<skipped/>",
    "<![CDATA[",
    "]]>",
    "<!--",
    "&#27;",
    "<",
    "'",
    "\x1b[",
];

/// Known pieces in any order, with a little noise.
fn jumble(pieces: &'static [&'static str], ends: &'static [&'static str]) -> BoxedStrategy<String> {
    let piece = prop_oneof![12 => select(pieces).prop_map(String::from), 1 => ".{0,6}"];
    let part = (piece, select(ends)).prop_map(|(piece, end)| piece + end);
    prop::collection::vec(part, 0..30).prop_map(|parts| parts.concat()).boxed()
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn random_logs_give_only_red_failures(text in jumble(LOG_PIECES, &["\n", "\n", "\r\n", ""])) {
        let log = ci_log::read(&text);
        prop_assert!(log.is_recognised || log.failures.is_empty());
        prop_assert!(log.failures.iter().all(|(_, case)| case.status.is_red()));
        for test in ci_log::results(&text) {
            prop_assert!(test.is_red() || test.message.is_empty());
        }
    }

    #[test]
    fn random_reports_are_read_or_refused_with_a_reason(text in jumble(XML_PIECES, &[""])) {
        match junit::read(&format!("<testsuite>{text}</testsuite>")) {
            Ok(tests) => prop_assert!(tests.len() <= text.matches("<testcase").count()),
            Err(reason) => prop_assert!(!reason.is_empty()),
        }
    }
}

#[test]
fn source_that_nests_without_end_is_unreadable_rather_than_fatal() {
    let brackets = format!("{}1{}", "(".repeat(50_000), ")".repeat(50_000));
    for deep in [brackets, "!".repeat(50_000) + "x"] {
        let text = format!("mod m; #[test] fn t() {{ assert!(a); {deep}; }}");
        let sources = [text.clone()];
        assert_eq!(assertion_sites::find(&text).found, []);
        assert_eq!(file_deps::FileDeps::of(&text, Default::default()).files, []);
        assert!(source::may_have_tests(&sources));
        assert!(
            sharing::unshareable_reason(&sources, &source::Tokens::of([&*text]), "2024").is_some()
        );
        assert!(!diff::is_cosmetic(text.as_bytes(), text.as_bytes()));
    }
}
