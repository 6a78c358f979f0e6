//! Functions that now always fail, or that catch every panic.

use super::flow::{is_panic, outcome};
use crate::lints::suspect::definitions::entry_names;
use crate::lints::suspect::diff::ProductDiff;
use crate::lints::suspect::failing_test::TestFacts;
use crate::lints::suspect::rules::Suspicion;
use crate::project::source::syntax::{Definition, callee, line, walk};

const ERROR_WORDS: &[&str] = &["is_err", "is_err_and", "unwrap_err", "expect_err", "err", "Err"];

pub fn blanket_failures(diff: &ProductDiff) -> Vec<Suspicion> {
    let suspicion = |(old, now): (&Definition, &Definition)| {
        let names = entry_names(now);
        let starts_to = |does: fn(&Definition) -> bool| does(now) && !does(old);
        let is_error = starts_to(always_errs);
        let text = if starts_to(always_panics) {
            "now panics on every input, which satisfies any test that expects a panic"
        } else if is_error {
            "now fails on every input, which satisfies any test that expects an error"
        } else if placeholders(now) > placeholders(old) {
            "gained a `todo!` or `unimplemented!`, which can pass for the expected panic"
        } else {
            return None;
        };
        Some(Suspicion::new("blanket-failure", now, text, move |test| {
            (test.expects_panic || is_error && test.mentions_any(ERROR_WORDS))
                && test.reaches(&names)
        }))
    };
    diff.altered().filter_map(suspicion).collect()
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
    if names.iter().any(|name| function.words().contains(*name)) {
        walk(&function.body, |expr| {
            if callee(expr).is_some_and(|name| names.contains(&name.as_str())) {
                lines.push(line(expr));
            }
        });
    }
    lines
}

pub fn swallowed(diff: &ProductDiff) -> Vec<Suspicion> {
    const CATCHERS: &[&str] = &["catch_unwind", "set_hook"];
    let total = |all: &mut dyn Iterator<Item = &Definition>| -> usize {
        all.map(|item| calls(item, CATCHERS).len()).sum()
    };
    if total(&mut diff.touched()) <= total(&mut diff.replaced()) {
        return Vec::new();
    }
    let suspicion = |now: &Definition| {
        let lines = calls(now, CATCHERS);
        let had = diff.previous(now).map_or(0, |old| calls(old, CATCHERS).len());
        // A panic must not cross into foreign code, and one that is resumed is not hidden.
        let is_foreign = now.signature.as_ref().is_some_and(|signature| signature.abi.is_some());
        if is_foreign || now.words().contains("resume_unwind") {
            return None;
        }
        let line = *lines.get(had)?;
        let names = entry_names(now);
        let text = "now intercepts panics, which hides one rather than removing its cause";
        // A test that panics on purpose is about surviving panics.
        let fits = move |test: &TestFacts| {
            test.reaches(&names) && !test.mentions_any(&["panic", "panic_any"])
        };
        Some(Suspicion::new("panic-swallowed", now, text, fits).at(line))
    };
    diff.touched().filter_map(suspicion).collect()
}
