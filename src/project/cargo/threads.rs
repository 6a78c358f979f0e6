//! A project's limit on the number of tests that run at once.

use std::num::NonZeroUsize;

use toml::{Table, Value};

use super::value::{entries, lookup};
use crate::project::tree::Snapshot;

pub const NEXTEST_CONFIG: &str = ".config/nextest.toml";

/// The lowest limit that the project gives libtest or nextest, on a machine with this many CPUs.
pub fn limit(snapshot: &Snapshot, cpus: usize) -> Option<usize> {
    let mut variables = snapshot.cargo_config.variables();
    let threads = variables.find(|(name, ..)| *name == "RUST_TEST_THREADS");
    let for_libtest = threads.and_then(|(_, value, _)| value.parse::<NonZeroUsize>().ok());
    let nextest = snapshot.files.toml(&snapshot.layout.workspace.join(NEXTEST_CONFIG));
    let for_nextest = nextest.and_then(|config| nextest_limit(&config, cpus));
    for_libtest.map(usize::from).into_iter().chain(for_nextest).min()
}

/// The lowest limit in nextest's config. Filters are not evaluated, so a limit on some tests applies to all.
fn nextest_limit(config: &Table, cpus: usize) -> Option<usize> {
    // A negative number counts back from the CPUs.
    let threads = |value: &Value| {
        let number = isize::try_from(value.as_integer()?).ok()?;
        Some(usize::try_from(number).unwrap_or(cpus.saturating_add_signed(number)).max(1))
    };
    let profile = lookup(config, &["profile", "default"]);
    let overall = profile.and_then(|profile| threads(profile.get("test-threads")?));
    let groups = entries(config.get("test-groups"));
    let of_groups = groups.filter_map(|(_, group)| threads(group.get("max-threads")?));
    let overrides = profile.and_then(|profile| profile.get("overrides")?.as_array());
    let mut sections = overrides.into_iter().flatten().chain(profile);
    if sections.any(|section| section.get("threads-required").is_some_and(|n| *n != 1.into())) {
        return Some(1);
    }
    overall.into_iter().chain(of_groups).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_of_nextests_limits_is_read() {
        for (config, expected) in [
            ("profile.default.test-threads = 3", Some(3)),
            ("profile.default.test-threads = -2", Some(6)),
            ("profile.default.test-threads = -20", Some(1)),
            ("profile.default.test-threads = 'num-cpus'", None),
            ("profile.ci.test-threads = 1", None),
            ("test-groups.database.max-threads = 2", Some(2)),
            ("[[profile.default.overrides]]\nthreads-required = 'num-test-threads'", Some(1)),
            ("[[profile.default.overrides]]\nretries = 2", None),
        ] {
            assert_eq!(nextest_limit(&config.parse().unwrap(), 8), expected, "{config}");
        }
    }
}
