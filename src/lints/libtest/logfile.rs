//! The record that libtest writes with `--logfile`. Unlike its output, no test or child writes into it.

use std::collections::BTreeSet;

use crate::model::test::Status::{self, Failed, Passed, Skipped};

/// The result of each of `names` that has ended, in the order in which they ended.
pub fn read<'a>(log: &str, names: &'a [String]) -> Vec<(&'a str, Status)> {
    let mut awaited: BTreeSet<&str> = names.iter().map(String::as_str).collect();
    let mut ended = Vec::new();
    // A reason may stand between the result and the name, and may have several lines.
    let mut pending = None;
    for line in log.lines() {
        let starts = [("ok ", Passed), ("failed", Failed), ("ignored", Skipped)];
        let start = starts.into_iter().find(|(word, _)| line.starts_with(word));
        let Some(status) = pending.take().or(start.map(|(_, status)| status)) else { continue };
        match line.rsplit(' ').next().and_then(|name| awaited.take(name)) {
            Some(name) => ended.push((name, status)),
            None if status != Passed => pending = Some(status),
            None => {}
        }
    }
    ended
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_of_several_lines_is_not_taken_for_a_result() {
        let names = ["a", "b", "m::c", "d"].map(str::to_owned);
        let log = "ok a\nignored: why\nok then b\nfailed: no panic\n  expected: \"q\" m::c\nok \
                   stranger\nfailed d\n";
        let expected = [("a", Passed), ("b", Skipped), ("m::c", Failed), ("d", Failed)];
        assert_eq!(read(log, &names), expected);
    }
}
