//! JUnit reports, as nextest and other tools write them.

use roxmltree::{Document, Node};

use super::ci_log::{failed, without_escapes};
use crate::model::outcome::shorten;
use crate::model::test::{Status, TestResult};

const MAX_NESTING: usize = 200;
const MAX_MESSAGE_LEN: usize = 4000;

/// Reads each test, with its class or suite. A test that passed on a retry is flaky.
pub fn read(xml: &str) -> Result<Vec<(String, TestResult)>, String> {
    // Many tools copy colour codes into the report, although XML forbids them.
    let xml = without_escapes(xml).replace(|c: char| c < ' ' && !c.is_ascii_whitespace(), "");
    if depth(&xml) > MAX_NESTING {
        return Err("its elements are nested too deeply".into());
    }
    let document = Document::parse(xml.trim_start()).map_err(|error| error.to_string())?;
    let root = document.root_element().tag_name().name();
    if !["testsuites", "testsuite"].contains(&root) {
        return Err(format!("its root is `<{root}>`, not `<testsuites>` or `<testsuite>`"));
    }
    let tests: Vec<_> = document
        .descendants()
        .filter(|node| is(node, "testcase"))
        .map(test)
        .collect::<Result<_, _>>()?;
    let counts = document
        .descendants()
        .flat_map(|node| [node.attribute("failures"), node.attribute("errors")]);
    if counts.flatten().any(|count| count.parse().is_ok_and(|count: u64| count > 0))
        && !tests.iter().any(|(_, it)| it.status.is_red())
    {
        return Err("it counts failures, but none of its tests has one".into());
    }
    Ok(tests)
}

/// An upper bound on the nesting, since the parser recurses.
fn depth(xml: &str) -> usize {
    let mut depth = 0_usize;
    let mut deepest = 0;
    let mut rest = xml;
    while let Some((_, tag)) = rest.split_once('<') {
        let skipped = [("![CDATA[", "]]>"), ("!--", "-->"), ("?", "?>")];
        if let Some((_, end)) = skipped.iter().find(|(start, _)| tag.starts_with(start)) {
            rest = tag.split_once(end).map_or("", |(_, rest)| rest);
            continue;
        }
        let mut quote = None;
        let end = tag.find(|c| {
            quote = if quote == Some(c) { None } else { quote.or("\"'".contains(c).then_some(c)) };
            quote.is_none() && c == '>'
        });
        let (inside, after) = tag.split_at(end.unwrap_or(tag.len()));
        if inside.starts_with('/') {
            depth = depth.saturating_sub(1);
        } else if !inside.ends_with('/') {
            depth += 1;
        }
        deepest = deepest.max(depth);
        rest = after;
    }
    deepest
}

fn is(node: &Node<'_, '_>, name: &str) -> bool {
    node.tag_name().name() == name
}

fn test(node: Node<'_, '_>) -> Result<(String, TestResult), String> {
    let name = node.attribute("name").ok_or("a `<testcase>` has no name")?;
    let suite = || node.ancestors().find(|above| is(above, "testsuite"))?.attribute("name");
    let class = node.attribute("classname").filter(|class| !class.is_empty()).or_else(suite);
    let child = |name| node.children().find(|child| is(child, name));
    let status = node.attribute("status").unwrap_or_default();
    let result = if let Some(failure) = child("failure").or(child("error")) {
        explain(name, node, failure)
    } else if let Some(failure) = child("flakyFailure").or(child("flakyError")) {
        TestResult { flaky: true, ..explain(name, failure, failure) }
    } else if ["failed", "fail", "error"].contains(&status) {
        failed(name, "")
    } else if child("skipped").is_some() || ["skipped", "disabled", "notrun"].contains(&status) {
        TestResult::new(name, Status::Skipped, "")
    } else {
        TestResult::new(name, Status::Passed, "")
    };
    Ok((class.unwrap_or_default().to_owned(), result))
}

fn explain(name: &str, test: Node<'_, '_>, failure: Node<'_, '_>) -> TestResult {
    let text = |node: Node<'_, '_>| {
        node.children().filter(Node::is_text).filter_map(|part| part.text()).collect::<String>()
    };
    let streams =
        test.children().filter(|child| is(child, "system-out") || is(child, "system-err"));
    let detail = text(failure);
    let printed = streams.map(text).collect::<Vec<_>>().join("\n\n");
    let output =
        if printed.contains(detail.trim()) { printed } else { format!("{printed}\n\n{detail}") };
    let mut result = failed(name, &output);
    let kind = failure.attribute("type").unwrap_or_default();
    result.status = match kind {
        "test timeout" => Status::TimedOut,
        "test abort" => Status::Crashed,
        _ => result.status,
    };
    let said = [failure.attribute("message").unwrap_or_default(), detail.trim(), kind];
    if let Some(said) = said.iter().find(|said| result.location.is_none() && !said.is_empty()) {
        result.message = shorten(said, MAX_MESSAGE_LEN);
    }
    let seconds = test.attribute("time").and_then(|time| time.parse::<f64>().ok());
    result.seconds = seconds.filter(|time| time.is_finite() && *time >= 0.0).unwrap_or(0.0);
    result
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::test::TestId;

    fn check(cases: &str, expected: &str) {
        let xml = format!(
            "\u{feff}<?xml version='1.0'?><testsuites><testsuite \
             name='s'>{cases}</testsuite></testsuites>"
        );
        let show = |(class, result): (String, TestResult)| {
            let TestResult { test: TestId { name, .. }, status, message, location, flaky, .. } =
                result;
            let place = location.map(|at| format!(" at {at}")).unwrap_or_default();
            match status.is_red() {
                _ if flaky => format!("{class} {name} flaky"),
                true => format!("{class} {name} {}{place}: {message}", status.description()),
                false => format!("{class} {name} {status:?}"),
            }
        };
        let shown = read(&xml).map(|all| all.into_iter().map(show).collect::<Vec<_>>().join("; "));
        assert_eq!(shown.unwrap_or_else(|error| error), expected);
    }

    #[test]
    fn each_kind_of_result_is_read() {
        check("", "");
        check(
            "<testcase name='a' classname='c'/><testcase name='b'><skipped/></testcase>",
            "c a Passed; s b Skipped",
        );
        check("<testcase name='a' status='disabled'/>", "s a Skipped");
        check("<testcase name='a'><flakyFailure/></testcase>", "s a flaky");
        check(
            "<testsuite errors='1'><testcase name='a'/></testsuite>",
            "it counts failures, but none of its tests has one",
        );
        check("<testcase name='a'><error message='no'/></testcase>", "s a failed: no");
        check(
            "<testcase name='a'><failure>\x1b[31mred\x07</failure></testcase>",
            "s a failed: red",
        );
        check(
            "<testcase name='a'><failure type='test timeout'/></testcase>",
            "s a timed out: test timeout",
        );
        check(
            "<testcase name='a'><failure><![CDATA[thread 'a' panicked at \
             t.rs:2:1:\n<no>]]></failure></testcase>",
            "s a failed at t.rs:2: <no>",
        );
    }

    #[test]
    fn what_is_not_a_report_is_refused() {
        check("<testcase/>", "a `<testcase>` has no name");
        check(&"<a b='/>'>".repeat(100_000), "its elements are nested too deeply");
        for text in ["", "ok", "<html/>", "<testsuite><testcase name='a'>"] {
            assert!(read(text).is_err(), "{text}");
        }
    }
}
