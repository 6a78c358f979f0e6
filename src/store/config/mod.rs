//! `.keep/config.toml`. It comes with the repository, so it cannot choose the local sandbox or name
//! a path outside the workspace.

pub mod cargo_run;
pub mod services;
pub mod suite;

use std::num::{NonZeroU32, NonZeroUsize};

use anyhow::Result;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::KeepFiles;
use crate::model::outcome::shorten;
use crate::model::path::PackagePath;
use crate::model::problem::{problem, suggest_field};
use crate::os::text;

pub const PATH: &str = ".keep/config.toml";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    /// Seconds that one test may take.
    pub timeout: NonZeroU32,
    /// Seconds that one build may take.
    pub build_timeout: NonZeroU32,
    /// MiB for the container in which tests run.
    pub memory: NonZeroU32,
    /// Tests that run at once. The default is the number of CPUs.
    pub jobs: Option<NonZeroUsize>,
    /// Files, directories or globs that git ignores but the build needs.
    pub include: Vec<Include>,
    pub image: Option<String>,
    pub dockerfile: Option<PackagePath>,
    pub services: services::ServiceConfigs,
    pub suite: suite::SuiteConfig,
    /// The value of `RUST_BACKTRACE` for tests. Only a command sets this.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub backtrace: Option<String>,
    /// Whether the output of a test that passes is wanted. Only a command sets this.
    #[serde(skip_deserializing, skip_serializing_if = "std::ops::Not::not")]
    #[schemars(skip)]
    pub shows_output: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Include(pub PackagePath);

impl TryFrom<String> for Include {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        globset::Glob::new(&text).map_err(|error| error.to_string())?;
        text.trim_start_matches("./").trim_end_matches('/').to_owned().try_into().map(Self)
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            timeout: const { NonZeroU32::new(60).unwrap() },
            build_timeout: const { NonZeroU32::new(3600).unwrap() },
            memory: const { NonZeroU32::new(4096).unwrap() },
            jobs: None,
            include: Vec::new(),
            image: None,
            dockerfile: None,
            services: services::ServiceConfigs::new(),
            suite: suite::SuiteConfig::default(),
            backtrace: None,
            shows_output: false,
        }
    }
}

impl Config {
    pub fn load(files: &dyn KeepFiles) -> Result<Self> {
        let config: Self =
            files.read(PATH)?.map(|bytes| parse(&bytes, PATH)).transpose()?.unwrap_or_default();
        if config.image.is_some() && config.dockerfile.is_some() {
            let message = format!("{PATH} sets both `image` and `dockerfile`");
            return Err(problem(message, "remove one of them"));
        }
        services::check(&config.services)?;
        Ok(config)
    }

    pub fn include_patterns(&self) -> Vec<&str> {
        self.include.iter().map(|pattern| pattern.0.as_str()).collect()
    }
}

/// Translates serde's name for a type.
fn in_plain_words(expected: &str) -> Option<&'static str> {
    Some(match expected {
        "a boolean" => "`true` or `false`, with no quotes",
        "a string" => "text in quotes",
        "a sequence" => "a list in square brackets",
        "u16" | "a nonzero u16" => "a whole number from 1 to 65535, with no quotes",
        _ if expected.starts_with("a nonzero ") => "a whole number above 0, with no quotes or unit",
        _ if expected == "a map" || expected.starts_with("struct ") => "a table",
        _ => return None,
    })
}

/// Reads TOML settings. An error gives the line and, for an unknown key, the nearest known one.
pub(super) fn parse<T: DeserializeOwned>(bytes: &[u8], name: &str) -> Result<T> {
    let text = text::decode(bytes, name)?;
    toml::from_str(&text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        let written = text.lines().nth(line - 1).unwrap_or_default();
        let key = written.split('=').next().unwrap_or_default().trim();
        let Some(expected) = error
            .message()
            .rsplit_once(", expected ")
            .and_then(|(_, it)| in_plain_words(it.trim()))
        else {
            let help =
                suggest_field(error.message()).unwrap_or_else(|| "correct that line".to_owned());
            return problem(format!("{name}:{line}: {}", error.message().trim()), help);
        };
        let schema = super::schemas::of_config();
        let meaning =
            schema["properties"][key]["description"].as_str().map(|it| format!("`{key}`: {it}"));
        let message = format!(
            "{name}:{line}: this value must be {expected}:\n  {}",
            shorten(written.trim(), 200)
        );
        problem(message, meaning.unwrap_or("correct that line".into()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::problem::help_for;

    #[test]
    fn the_template_with_its_examples_switched_on_is_valid_and_shows_the_defaults() {
        let template = include_str!("../../../templates/config.toml");
        assert_eq!(parse::<Config>(template.as_bytes(), PATH).unwrap(), Config::default());
        let is_example = |line: &&str| line.contains(" = ") || line.starts_with("# [");
        let examples = template.lines().filter(is_example).map(|line| &line[2..]);
        let config: Config =
            parse(examples.collect::<Vec<_>>().join("\n").as_bytes(), PATH).unwrap();
        let limits = |c: Config| (c.timeout, c.build_timeout, c.memory);
        assert_eq!(limits(config), limits(Config::default()));
    }

    #[test]
    fn an_unknown_key_gets_its_line_and_the_nearest_match() {
        let error = parse::<Config>(b"\r\ntimeot = 3\r\n", PATH).unwrap_err();
        assert!(
            error.to_string().starts_with(".keep/config.toml:2: unknown field `timeot`"),
            "{error}"
        );
        assert_eq!(help_for(&error).unwrap(), "did you mean `timeout`?");
    }

    #[test]
    fn a_value_of_the_wrong_type_is_explained_in_plain_words() {
        let error = parse::<Config>(b"timeout = \"30s\"", PATH).unwrap_err();
        assert!(
            error.to_string().contains(":1: this value must be a whole number above 0"),
            "{error}"
        );
        assert_eq!(help_for(&error).unwrap(), "`timeout`: Seconds that one test may take.");
    }

    #[test]
    fn the_repository_cannot_choose_local_or_reach_the_host() {
        for line in [
            "sandbox = 'local'",
            "include = ['../secret']",
            "include = ['/etc']",
            "dockerfile = '../D'",
            "timeout = 0",
        ] {
            assert!(parse::<Config>(line.as_bytes(), PATH).is_err(), "{line}");
        }
    }
}
