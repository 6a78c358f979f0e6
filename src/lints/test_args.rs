//! The arguments of `cargo test`, as far as they choose tests.

use crate::model::suite::Selection;

/// A group of arguments.
struct ArgGroup {
    switches: &'static [&'static str],
    /// The options that take a value.
    options: &'static [&'static str],
}

const CARGO: ArgGroup = ArgGroup {
    switches: &[
        "--workspace",
        "--all",
        "--all-features",
        "--no-default-features",
        "--release",
        "-r",
    ],
    options: &["--package", "-p", "--exclude", "--features", "-F", "--profile"],
};
const TARGETS: ArgGroup = ArgGroup {
    switches: &["--lib", "--bins", "--tests", "--examples", "--benches", "--all-targets"],
    options: &["--bin", "--test", "--example", "--bench"],
};
const HARNESS: ArgGroup = ArgGroup {
    switches: &["--exact", "--ignored", "--include-ignored"],
    options: &["--skip", "--test-threads"],
};
/// These change how a run looks, or what we settle anyway.
const IGNORED: ArgGroup = ArgGroup {
    switches: &[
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
    options: &["--color", "--jobs", "-j"],
};

/// Sorts `args` into their groups. The error is the first argument that a suite cannot take.
pub fn read(args: &[impl AsRef<str>]) -> Result<Selection, String> {
    let mut selection = Selection::default();
    let mut ignored = Vec::new();
    let mut is_for_harness = false;
    let mut args = args.iter().map(AsRef::as_ref);
    while let Some(arg) = args.next() {
        if arg == "--" && !is_for_harness {
            is_for_harness = true;
            continue;
        }
        let (option, value) = arg.split_once('=').map_or((arg, None), |(a, b)| (a, Some(b)));
        let is_in =
            |group: ArgGroup| group.switches.contains(&arg) || group.options.contains(&option);
        let (list, group) = if !arg.starts_with('-') || is_for_harness && is_in(HARNESS) {
            (&mut selection.harness, HARNESS)
        } else if is_in(IGNORED) {
            (&mut ignored, IGNORED)
        } else if !is_for_harness && is_in(CARGO) {
            (&mut selection.cargo, CARGO)
        } else if !is_for_harness && is_in(TARGETS) {
            (&mut selection.targets, TARGETS)
        } else {
            return Err(arg.to_owned());
        };
        if group.options.contains(&option) {
            let value = value.or_else(|| args.next()).ok_or(arg)?;
            let long = match option {
                "-p" => "--package",
                "-F" => "--features",
                long => long,
            };
            list.push(format!("{long}={value}"));
        } else {
            list.push(arg.to_owned());
        }
    }
    Ok(selection)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(line: &str, expected: Result<[&str; 3], &str>) {
        let read = read(&shlex::split(line).unwrap());
        let lists =
            read.map(|args| [args.cargo, args.targets, args.harness].map(|list| list.join(" ")));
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
