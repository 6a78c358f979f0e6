//! The code that is added to a test in the copy, so that a run can prove that the test reached its end.
//!
//! An exit status and printed lines prove nothing, since the code under test can produce both. So each
//! file gets a sentinel test that runs after the real one in the same process and answers with a token.

use crate::project::source::Tokens;
use crate::project::source::assertion_sites::{self, InsertionPoint};

/// Tests run in the order of their names' bytes, and this is a letter near the end of Unicode.
pub const SENTINEL: &str = "𪛖";
/// The code that goes in the root of every crate that holds a sentinel.
pub const SUPPORT: &str = include_str!("../../../templates/sentinel.rs");
const BUILT_IN_TEST: &str = "::std::prelude::v1::test";
const REACH: &str = "crate::__keep::reach(";
/// The support code has a bit for each line before this one, in words of 32.
const LINES: usize = 512 * 32;
const ANSWER: &str = "__keep;";

/// The assertion macros, each with a use of it that must panic.
const PROBES: &[(&str, &str)] = &[
    ("assert", "assert!(false);"),
    ("assert_eq", "assert_eq!(0, 1);"),
    ("assert_ne", "assert_ne!(0, 0);"),
    ("panic", "panic!();"),
    ("unreachable", "unreachable!();"),
    ("matches", "assert!(matches!(0, 1));"),
    ("debug_assert", "debug_assert!(false);"),
    ("debug_assert_eq", "debug_assert_eq!(0, 1);"),
    ("debug_assert_ne", "debug_assert_ne!(0, 0);"),
];

/// A test file as it is compiled. Every line keeps its number.
pub struct Instrumented {
    /// The source with a marker before each assertion.
    pub marked: String,
    /// The sentinel test, which goes after the source.
    pub sentinel: String,
    /// An import may bring in another `assert!` or `#[test]`. Without one, a file in a shared binary has the
    /// macros of the crate's root, and the root's sentinel can stand for its own, which is quicker to compile.
    pub may_import_macros: bool,
    probed: Vec<&'static str>,
}

pub fn instrument(source: &str, tokens: &Tokens) -> Instrumented {
    let checks = assertion_sites::find(source);
    let mut insertions: Vec<(usize, String)> = Vec::new();
    for check in checks.found.iter().filter(|check| check.line < LINES) {
        let line = check.line;
        let mark = format!("{REACH}{line},{},{});", line / 32, 1_u32 << (line % 32));
        match &check.place {
            InsertionPoint::Statement(at) => insertions.push((*at, mark)),
            InsertionPoint::Expression(range) => {
                insertions.extend([(range.start, format!("{{{mark}")), (range.end, "}".into())])
            }
        }
    }
    insertions.sort_by_key(|(at, _)| *at);
    let mut text = source.to_owned();
    for (at, inserted) in insertions.iter().rev().filter(|(at, _)| source.is_char_boundary(*at)) {
        text.insert_str(*at, inserted);
    }

    // The probes stand in the file's own scope, and so does `#[test]`, to meet whatever replaced them there.
    let is_used =
        |name: &str| tokens.macros.contains(name) && !tokens.defined_macros.contains(name);
    let test = if checks.has_own_test_attribute { BUILT_IN_TEST } else { "test" };
    let may_import_macros =
        checks.imports.iter().any(|name| matches!(name.as_str(), "*" | "test") || is_used(name));
    let probed = PROBES.iter().map(|(name, _)| *name).filter(|name| is_used(name)).collect();
    Instrumented { marked: text, sentinel: sentinel(test, is_used), may_import_macros, probed }
}

/// The code that a shared binary's root needs after its modules.
pub fn shared_root(members: &[&Instrumented]) -> String {
    sentinel("test", |name| members.iter().any(|member| member.probed.contains(&name))) + SUPPORT
}

/// The sentinel for a module of the project's that holds these tests.
pub fn for_module(members: &[&Instrumented], has_own_test_attribute: bool) -> String {
    let test = if has_own_test_attribute { BUILT_IN_TEST } else { "test" };
    let is_used = |name: &str| members.iter().any(|member| member.probed.contains(&name));
    // On one line, so that the lines below it keep their numbers.
    sentinel(test, is_used).replace('\n', " ")
}

fn sentinel(test: &str, is_used: impl Fn(&str) -> bool) -> String {
    let probes = PROBES.iter().filter(|(name, _)| is_used(name)).map(|(name, code)| {
        let only_when_on = if name.starts_with("debug") { "#[cfg(debug_assertions)] " } else { "" };
        format!("{only_when_on}(\"{name}\", || {{ {code} }}), ")
    });
    let probes: String = probes.collect();
    format!("\n#[{test}] #[ignore] fn {SENTINEL}() {{ crate::__keep::finish(&[{probes}]) }}\n")
}

pub fn starts_with_mark(text: &str) -> bool {
    text.trim_start_matches('{').starts_with(REACH)
}

/// Takes the markers out of source lines that a compiler quotes.
pub fn without_marks(text: &str) -> String {
    let mut pieces = text.split(REACH);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |all, piece| all + piece.split_once(");").map_or(piece, |(_, rest)| rest))
}

/// The answer of a sentinel.
pub struct SentinelAnswer<'a> {
    /// Macros that no longer panic.
    pub emptied: Vec<&'a str>,
    /// The lines of the assertions that were reached, the latest last.
    pub reached: Vec<usize>,
    /// The output that followed the answer.
    pub rest: &'a str,
}

/// Reads the first answer that has `token`.
pub fn answer<'a>(stdout: &'a str, token: &str) -> Option<SentinelAnswer<'a>> {
    stdout.match_indices(ANSWER).find_map(|(at, _)| {
        let (line, rest) = stdout[at + ANSWER.len()..].split_once('\n')?;
        let [emptied, latest, words, arguments] = Vec::from_iter(line.splitn(4, ';'))[..] else {
            return None;
        };
        let latest: usize = latest.parse().ok().filter(|_| arguments.contains(token))?;
        let words: Vec<u32> = serde_json::from_str(words).ok()?;
        let used = words.iter().enumerate().filter(|(_, word)| **word != 0);
        let lines = used.flat_map(|(index, word)| {
            (0..32).filter(move |bit| word >> bit & 1 == 1).map(move |bit| 32 * index + bit)
        });
        let mut reached = Vec::from_iter(lines);
        reached.sort_by_key(|line| *line == latest);
        Some(SentinelAnswer { emptied: emptied.split_whitespace().collect(), reached, rest })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_move_no_line_and_come_out_again() {
        let source = "#[test]\nfn t() {\n    assert_eq!(1, 1);\n    assert!(true);\n}";
        let marked = instrument(source, &Tokens::of([source])).marked;
        assert_eq!(marked.lines().nth(1), Some("fn t() {crate::__keep::reach(3,0,8);"));
        assert_eq!(without_marks(&marked), source);
    }

    #[test]
    fn an_answer_needs_the_token_and_gives_the_latest_line_last() {
        let stdout =
            "__keep;;0;[0];[\"old\"]\n__keep;assert panic ;3;[10, 1];[\"a;b\", \"abc\"]\nok";
        let SentinelAnswer { emptied, reached, rest } = answer(stdout, "abc").unwrap();
        assert_eq!((emptied, reached, rest), (vec!["assert", "panic"], vec![1, 32, 3], "ok"));
        assert!(answer(stdout, "xyz").is_none());
    }
}
