//! The arguments of `cargo test`, as far as they choose tests.

use crate::model::suite::Selection;

/// Each list has the switches, then the options that take a value.
type Known = (&'static [&'static str], &'static [&'static str]);

const CARGO: Known = (
    &["--workspace", "--all", "--all-features", "--no-default-features", "--release", "-r"],
    &["--package", "-p", "--exclude", "--features", "-F", "--profile"],
);
const TARGETS: Known = (
    &["--lib", "--bins", "--tests", "--examples", "--benches", "--all-targets"],
    &["--bin", "--test", "--example", "--bench"],
);
const HARNESS: Known =
    (&["--exact", "--ignored", "--include-ignored"], &["--skip", "--test-threads"]);
/// These change how a run looks, or what we settle anyway.
const IDLE: Known = (
    &[
        "-v",
        "-vv",
        "--verbose",
        "-q",
        "--quiet",
        "--locked",
        "--frozen",
        "--offline",
        "--no-fail-fast",
        "--nocapture",
        "--no-capture",
        "--show-output",
    ],
    &["--color", "--jobs", "-j"],
);

/// The error is the first argument that has no place in a suite.
pub fn read(args: &[String]) -> Result<Selection, String> {
    let (mut selection, mut idle, mut is_for_harness) = (Selection::default(), Vec::new(), false);
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        let (option, value) =
            arg.split_once('=').map_or((arg.as_str(), None), |(a, b)| (a, Some(b)));
        let is_in = |known: Known| known.0.contains(&arg.as_str()) || known.1.contains(&option);
        let (list, known) = match () {
            () if arg == "--" && !is_for_harness => {
                is_for_harness = true;
                continue;
            }
            () if !arg.starts_with('-') => (&mut selection.harness, HARNESS),
            () if is_in(IDLE) => (&mut idle, IDLE),
            () if is_for_harness && is_in(HARNESS) => (&mut selection.harness, HARNESS),
            () if !is_for_harness && is_in(CARGO) => (&mut selection.cargo, CARGO),
            () if !is_for_harness && is_in(TARGETS) => (&mut selection.targets, TARGETS),
            () => return Err(arg.clone()),
        };
        if known.1.contains(&option) {
            let value = value.or_else(|| args.next().map(String::as_str)).ok_or(arg)?;
            let long = match option {
                "-p" => "--package",
                "-F" => "--features",
                long => long,
            };
            list.push(format!("{long}={value}"));
        } else {
            list.push(arg.clone());
        }
    }
    Ok(selection)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(line: &str, expected: Result<[&str; 3], &str>) {
        let read = read(&shlex::split(line).unwrap());
        let lists = read.map(|it| [it.cargo, it.targets, it.harness].map(|list| list.join(" ")));
        assert_eq!(lists, expected.map(|lists| lists.map(str::to_owned)).map_err(str::to_owned));
    }

    #[test]
    fn arguments_are_sorted_by_who_takes_them() {
        check(
            "-p a --features 'x y' --lib slow -- --skip net",
            Ok(["--package=a --features=x y", "--lib", "slow --skip=net"]),
        );
        check("--locked -j 2 --all-features -- --nocapture", Ok(["--all-features", "", ""]));
    }

    #[test]
    fn nothing_that_redirects_a_run_gets_through() {
        check("--config target.x.runner=true", Err("--config"));
        check("--no-run", Err("--no-run"));
        check("-- --list", Err("--list"));
        check("--features", Err("--features"));
    }
}
