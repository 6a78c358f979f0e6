//! The parts of an image's name.

use anyhow::Result;

use crate::model::problem::problem;

/// The registry of a name that gives none.
pub const HUB: &str = "docker.io";

#[derive(Debug, PartialEq, Eq)]
pub struct ImageReference<'a> {
    pub registry: &'a str,
    pub repository: &'a str,
    /// A tag or a digest. A pull with neither would fetch every tag.
    pub version: &'a str,
}

impl<'a> ImageReference<'a> {
    pub fn parse(name: &'a str) -> Result<Self> {
        // The name comes with the repository, and goes into the path of a request.
        let is_plain = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-:@".contains(c))
        };
        if !name.split('/').all(is_plain) || name.ends_with([':', '@']) {
            return Err(problem(
                format!("{name:?} is not the name of an image"),
                "correct `image` in .keep/config.toml; a name looks like `rust:1.95`",
            ));
        }
        let (tagged, digest) =
            name.split_once('@').map_or((name, None), |(tagged, digest)| (tagged, Some(digest)));
        let tag = tagged.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        let (repository, tag) = tag.unwrap_or((tagged, "latest"));
        let first = repository.split_once('/').map(|(first, _)| first);
        let registry = first.filter(|first| first.contains(['.', ':']) || *first == "localhost");
        Ok(Self { registry: registry.unwrap_or(HUB), repository, version: digest.unwrap_or(tag) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_always_gives_one_version() {
        for (name, registry, repository, version) in [
            ("rust", HUB, "rust", "latest"),
            ("team/rust:1.95", HUB, "team/rust", "1.95"),
            ("localhost:5000/rust", "localhost:5000", "localhost:5000/rust", "latest"),
            ("a.example/rust:1@sha256:ab", "a.example", "a.example/rust", "sha256:ab"),
        ] {
            assert_eq!(
                ImageReference::parse(name).unwrap(),
                ImageReference { registry, repository, version }
            );
        }
    }

    #[test]
    fn what_is_no_name_is_refused() {
        for name in ["", "rust:", "rust@", "a/../b", "rust?all=1", "rust 1"] {
            assert!(ImageReference::parse(name).is_err(), "{name}");
        }
    }
}
