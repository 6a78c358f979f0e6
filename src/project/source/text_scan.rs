//! Finds tests in the plain text of a source file, which need not parse.

use std::collections::BTreeSet;

use super::syntax::TestAttributes;

/// The name of each function under a test attribute, unless it is ignored.
pub fn tests(source: &str) -> Vec<&str> {
    let under_attribute = |(at, _): (usize, &str)| {
        let (name, rest) = source[at + 2..].split_at(source[at + 2..].find([']', '('])?);
        let (attributes, function) =
            rest.split_once("fn ").filter(|_| TestAttributes::EndingInTest.contains(name))?;
        let above = source[..at].rsplit(['}', ';']).next().unwrap_or_default();
        let is_off = above.rsplit('\n').next()?.contains("//")
            || [above, attributes].iter().any(|text| text.contains("#[ignore"));
        function.split(['(', '<']).next().map(str::trim).filter(|_| !is_off)
    };
    source.match_indices("#[").filter_map(under_attribute).collect()
}

/// The part of a source above its unit tests, which by custom stand at the end.
fn above_unit_tests(source: &str) -> &str {
    source.split("#[cfg(test)]").next().unwrap_or(source)
}

/// The signature of each function above the unit tests that is not a test, without its white space.
pub fn signatures(source: &str) -> BTreeSet<String> {
    let code = above_unit_tests(source);
    let tests = tests(source);
    let starts = code.match_indices("fn ").map(|(at, word)| &code[at + word.len()..]);
    let written = starts.filter_map(|rest| rest.split(['{', ';']).next());
    let is_test = |signature: &str| {
        signature.split(['(', '<']).next().is_some_and(|name| tests.contains(&name))
    };
    written.filter(|text| !is_test(text)).map(|text| text.split_whitespace().collect()).collect()
}

/// Whether an edit could have switched tests off without removing them: it adds a condition, or takes away a
/// module's declaration.
pub fn switches_off(before: &str, after: &str) -> bool {
    let pieces = |source: &str, start: &str, ends: &[char]| -> Vec<String> {
        let lines = source.lines().filter_map(|line| line.split("//").next());
        let code = Vec::from_iter(lines).join(" ");
        let piece = |rest: &str| Some(rest.split(ends).next()?.split_whitespace().collect());
        code.split(start).skip(1).filter_map(piece).collect()
    };
    let outnumbers = |more: Vec<String>, fewer: Vec<String>| {
        let times =
            |list: &[String], one: &String| list.iter().filter(|other| *other == one).count();
        more.iter().any(|one| times(&more, one) > times(&fewer, one))
    };
    let gains = |start| outnumbers(pieces(after, start, &[']']), pieces(before, start, &[']']));
    gains("[cfg")
        || gains("[path")
        || outnumbers(pieces(before, "mod ", &[';', '{']), pieces(after, "mod ", &[';', '{']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_found_in_a_file_that_does_not_parse() {
        let source = "fn broken( {\n#[test] fn a() {}\n#[ignore]\n#[test] fn b() {}\n#[cfg(test)] fn c() {}\n\
            // #[test] fn d() {}\n#[tokio::test(start_paused = true)]\nasync fn e() {}";
        assert_eq!(tests(source), ["a", "e"]);
    }

    #[test]
    fn a_new_condition_or_a_lost_module_is_a_switch_and_a_new_module_is_not() {
        let before = "#[cfg(test)] mod tests;";
        for (after, expected) in [
            ("", true),
            ("// mod tests;", true),
            ("#[cfg(any())] mod tests;", true),
            ("mod a; #[cfg(test)]\nmod tests;", false),
        ] {
            assert_eq!(switches_off(before, after), expected, "{after}");
        }
    }
}
