//! The record that libtest writes with `--logfile`. Unlike its output, no test or child writes into it.

use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Logged {
    Passed,
    Failed,
    Ignored,
}

/// Each of `names` that has ended, in the order of their ends.
pub fn read<'a>(log: &str, names: &'a [String]) -> Vec<(&'a str, Logged)> {
    let mut awaited: BTreeSet<&str> = names.iter().map(String::as_str).collect();
    let (mut ended, mut open) = (Vec::new(), None);
    for line in log.lines() {
        let starts =
            [("ok ", Logged::Passed), ("failed", Logged::Failed), ("ignored", Logged::Ignored)];
        // A reason may stand between the word and the name, and may have several lines.
        open = open.or(starts.iter().find(|(word, _)| line.starts_with(word)).map(|(_, it)| *it));
        let name =
            line.rsplit(' ').next().filter(|_| open.is_some()).and_then(|name| awaited.take(name));
        ended.extend(name.and_then(|name| Some((name, open.take()?))));
        open = open.filter(|logged| *logged != Logged::Passed);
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
        let expected = [
            ("a", Logged::Passed),
            ("b", Logged::Ignored),
            ("m::c", Logged::Failed),
            ("d", Logged::Failed),
        ];
        assert_eq!(read(log, &names), expected);
    }
}
