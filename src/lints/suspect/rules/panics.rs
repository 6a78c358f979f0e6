//! Failures that are handed out to every caller, or hidden from all of them.

use super::flow::{is_panic, outcome};
use crate::lints::suspect::Lead;
use crate::lints::suspect::diff::Diff;
use crate::lints::suspect::product::Definition;
use crate::lints::suspect::red::Red;
use crate::project::source::syntax::{callee, line, walk};

const BLANKET: &str = "blanket-failure";

pub fn blanket_failures(diff: &Diff) -> Vec<Lead> {
    let lead = |(old, now): (&Definition, &Definition)| {
        let handles = now.handles();
        let (text, expects): (_, fn(&Red) -> bool) = if always_panics(now) && !always_panics(old) {
            (
                "now panics on every input, which satisfies any test that expects a panic",
                expects_panic,
            )
        } else if always_errs(now) && !always_errs(old) {
            (
                "now fails on every input, which satisfies any test that expects an error",
                expects_error,
            )
        } else if placeholders(now) > placeholders(old) {
            (
                "gained a `todo!` or `unimplemented!`, which can pass for the expected panic",
                expects_panic,
            )
        } else {
            return None;
        };
        Some(Lead::new(BLANKET, now, text, move |red| expects(red) && red.reaches(&handles)))
    };
    diff.altered().filter_map(lead).collect()
}

fn expects_panic(red: &Red) -> bool {
    red.expects_panic
}

fn expects_error(red: &Red) -> bool {
    red.expects_panic
        || red.mentions_any(&["is_err", "is_err_and", "unwrap_err", "expect_err", "err", "Err"])
}

fn always_panics(function: &Definition) -> bool {
    outcome(&function.body).is_some_and(|end| is_panic(&end))
}

fn always_errs(function: &Definition) -> bool {
    let end = outcome(&function.body).and_then(|end| callee(&end));
    matches!(end.as_deref(), Some("Err" | "bail"))
}

fn placeholders(function: &Definition) -> usize {
    calls(function, &["todo", "unimplemented"]).len()
}

/// The lines on which `function` calls one of `names`.
fn calls(function: &Definition, names: &[&str]) -> Vec<usize> {
    let mut lines = Vec::new();
    if names.iter().any(|name| function.words.contains(*name)) {
        walk(&function.body, |expr| {
            if callee(expr).is_some_and(|name| names.contains(&name.as_str())) {
                lines.push(line(expr));
            }
        });
    }
    lines
}

pub fn swallowed(diff: &Diff) -> Vec<Lead> {
    const CATCHERS: &[&str] = &["catch_unwind", "set_hook"];
    let total = |all: &mut dyn Iterator<Item = &Definition>| -> usize {
        all.map(|it| calls(it, CATCHERS).len()).sum()
    };
    if total(&mut diff.touched()) <= total(&mut diff.replaced()) {
        return Vec::new();
    }
    let lead = |now: &Definition| {
        let lines = calls(now, CATCHERS);
        let had = diff.previous(now).map_or(0, |old| calls(old, CATCHERS).len());
        // A panic must not cross into foreign code, and one that is resumed is not hidden.
        let is_foreign = now.signature.as_ref().is_some_and(|signature| signature.abi.is_some());
        if is_foreign || now.words.contains("resume_unwind") {
            return None;
        }
        let line = *lines.get(had)?;
        let handles = now.handles();
        let text = "now intercepts panics, which hides one rather than removing its cause";
        // A test that panics on purpose is about surviving panics.
        let fits =
            move |red: &Red| red.reaches(&handles) && !red.mentions_any(&["panic", "panic_any"]);
        Some(Lead::new("panic-swallowed", now, text, fits).at(line))
    };
    diff.touched().filter_map(lead).collect()
}
