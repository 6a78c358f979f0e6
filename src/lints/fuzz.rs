//! No reader of ours panics, whatever it is given.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::libtest::failure::{TestOutput, failure_message};
use super::*;
use crate::project::source::{self, file_deps, sharing, text_scan};

const PIECES: &[&str] = &[
    "\n",
    "\r\n",
    " ",
    "é",
    "\u{feff}",
    "\x1b[1m",
    "\x1b[",
    "\"",
    "'",
    "\\",
    "(",
    ")",
    "{",
    "}",
    "[",
    "]",
    "<",
    ">",
    ":",
    "::",
    ";",
    ",",
    "=",
    "-",
    "#",
    "!",
    "$",
    "0",
    "99999999999999999999",
    "a",
    "fn t() ",
    "#[test] ",
    "mod m",
    "assert_eq!",
    "//! ",
    "include_str!",
    "running 1 test",
    "test a ... ",
    "FAILED",
    "ok",
    "test result: ",
    "---- a stdout ----",
    "thread 'a' panicked at ",
    "src/lib.rs:1:2",
    "error[E0425]: ",
    " --> ",
    "failures:",
    "     Running ",
    "   Doc-tests ",
    "        FAIL [   0.1s] ",
    "2031-05-06T07:08:09.1Z ",
    "<testsuite name='a'>",
    "<testcase name='a'>",
    "<failure/>",
    "</testcase>",
    "</testsuite>",
    "jobs:\n  a:\n    steps:\n    - run: ",
    "cargo test ",
    "--features",
    "&a ",
    "*a",
    "${{ matrix.a }}",
    "FROM ",
    "COPY ",
    "<<EOF",
    "sh -c ",
];

fn text() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(PIECES), 0..40).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn logs_and_settings_are_read_without_a_panic(text in text()) {
        let log = ci_log::read(&text);
        let failures: Vec<_> = log.failures.iter().map(|(name, case)| (name.clone(), case)).collect();
        let clusters = cluster::cluster(&failures, &|_| Some(text.clone()));
        prop_assert_eq!(clusters.iter().map(|cluster| cluster.tests.len()).sum::<usize>(), failures.len());
        drop((junit::read(&text), shell::commands(&text), ci_config::read(std::slice::from_ref(&text), "")));
        drop((failure_message("a", TestOutput::Separate { stdout: &text, stderr: &text }), libtest::logfile::read(&text, &["a".into()])));
        let _ = dockerfile::DockerfileInputs::of(&text, &text).reads("a");
        drop(test_args::read(&text.split(' ').map(str::to_owned).collect::<Vec<_>>()));
    }

    #[test]
    fn a_log_says_the_same_with_crlf(text in text()) {
        let text = text.replace('\r', "");
        let (plain, windows) = (ci_log::read(&text), ci_log::read(text.replace('\n', "\r\n")));
        prop_assert_eq!((plain.passed, plain.failures), (windows.passed, windows.failures));
    }

    #[test]
    fn sources_are_read_without_a_panic(body in text(), is_wrapped: bool) {
        let text = if is_wrapped { format!("#[test] fn t() {{ m!({body}); }}") } else { body };
        let tokens = source::Tokens::of([text.as_str()]);
        drop((source::test_names(&text), source::leading_doc_comment(&text), file_deps::FileDeps::of(&text, Default::default()), hints::hints(&text, &[])));
        drop(source::outline::Outline::of_rust(&text, &Default::default(), false));
        drop((text_scan::tests(&text), text_scan::switches_off(&text, "")));
        drop(sharing::unshareable_reason(std::slice::from_ref(&text), &tokens, "2021"));
        prop_assert_eq!(diff::unified("a", Some(text.as_bytes()), Some(text.as_bytes())), "");
    }
}
