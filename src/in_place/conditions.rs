//! Evaluates the `cfg(...)` conditions on a test, without asking the compiler.

use std::collections::BTreeSet;
use std::env::consts::{ARCH, FAMILY, OS};

use cargo_platform::{Cfg, Platform};

use crate::project::cargo::layout::Package;
use crate::project::source::syntax::reachable;

/// The options that are set when a package's tests are built here. One from a build script counts as unset.
pub struct Configuration(Vec<Cfg>);

impl Configuration {
    pub fn new(package: &Package, features: &[String]) -> Self {
        let of_itself = package.all_dependencies.iter().filter(|it| it.package == package.name);
        let chosen = features.iter().chain(of_itself.flat_map(|dependency| &dependency.features));
        let enabled = reachable(chosen.cloned().chain(["default".to_owned()]), |feature| {
            let entries = package.features.get(feature).into_iter().flatten();
            Vec::from_iter(entries.filter_map(|entry| entry.split('/').next()).map(str::to_owned))
        });
        let endian = if cfg!(target_endian = "little") { "little" } else { "big" };
        let width = usize::BITS.to_string();
        let target = [
            ("target_os", OS),
            ("target_family", FAMILY),
            ("target_arch", ARCH),
            ("target_endian", endian),
            ("target_pointer_width", &width),
            ("target_env", if cfg!(target_env = "gnu") { "gnu" } else { "" }),
            ("panic", "unwind"),
        ];
        let target = target
            .into_iter()
            .chain(["8", "16", "32", "64", "ptr"].map(|size| ("target_has_atomic", size)));
        let pairs = enabled.iter().map(|feature| ("feature", feature.as_str())).chain(target);
        let names = ["test", "doctest", "debug_assertions", FAMILY].map(str::to_owned);
        let options = pairs.map(|(key, value)| format!("{key}=\"{value}\"")).chain(names);
        Self(options.filter_map(|option| option.parse().ok()).collect())
    }

    /// A macro call around a test may do anything with it, and so never holds.
    pub fn holds(&self, condition: &str) -> bool {
        matches!(condition.parse(), Ok(Platform::Cfg(expression)) if expression.matches(&self.0))
    }
}

/// Adds to `features` those that it takes to make each of `conditions` hold.
pub fn add_needed_features(package: &Package, conditions: &[String], features: &mut Vec<String>) {
    for condition in conditions {
        let holds_with = |more: &[String]| {
            Configuration::new(package, &[&features[..], more].concat()).holds(condition)
        };
        let named =
            condition.split("feature = \"").skip(1).filter_map(|rest| rest.split('"').next());
        let named =
            Vec::from_iter(named.filter(|name| package.has_feature(name)).map(str::to_owned));
        let mut choices = [&[][..]].into_iter().chain(named.chunks(1)).chain([&named[..]]);
        let needed = choices.find(|more| holds_with(more)).unwrap_or_default();
        features.extend_from_slice(needed);
    }
    *features = Vec::from_iter(BTreeSet::from_iter(features.drain(..)));
}

/// The conditions that depend on the platform alone, as one.
pub fn platform_of(conditions: &[String]) -> Option<String> {
    let is_of_platform = |condition: &&String| {
        let mut words =
            condition.split('"').step_by(2).flat_map(|part| part.split(['(', ')', ',', '=', ' ']));
        let known = ["", "cfg", "all", "any", "not", "unix", "windows"];
        words.all(|word| known.contains(&word) || word.starts_with("target_"))
    };
    let parts = conditions.iter().filter(is_of_platform);
    let parts = Vec::from_iter(parts.filter_map(|it| it.strip_prefix("cfg(")?.strip_suffix(')')));
    (!parts.is_empty()).then(|| format!("cfg(all({}))", parts.join(", ")))
}
