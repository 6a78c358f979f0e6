//! The user's own settings, which no repository can alter.

use std::num::NonZeroU32;
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use crate::model::outcome::SandboxKind;
use crate::os::{file, text, user_file};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct UserConfig {
    /// The sandbox to use, unless the command line or the environment names one.
    pub sandbox: Option<SandboxKind>,
    /// Whether to run locally when no engine answers. It is asked where there is no native sandbox.
    pub local_without_engine: Option<bool>,
    /// MiB for the caches of all checkouts together.
    pub cache_limit: NonZeroU32,
    /// The coding agent to start: a preset's name or a shell command.
    pub agent: Option<String>,
    /// Seconds that one turn of the agent may take.
    pub agent_timeout: NonZeroU32,
}

impl Default for UserConfig {
    fn default() -> Self {
        Self {
            sandbox: None,
            local_without_engine: None,
            agent: None,
            agent_timeout: const { NonZeroU32::new(1800).unwrap() },
            cache_limit: const { NonZeroU32::new(20 << 10).unwrap() },
        }
    }
}

impl UserConfig {
    pub fn load(path: &Path) -> Result<Self> {
        let parse = |bytes: Vec<u8>| super::config::parse(&bytes, &path.display().to_string());
        Ok(file::read_if_present(path)?.map(parse).transpose()?.unwrap_or_default())
    }

    pub fn allow_local_without_engine(path: &Path) -> Result<()> {
        let path = &path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let bytes = file::read_if_present(path)?;
        let mut document: toml_edit::DocumentMut =
            text::decode(bytes.as_deref().unwrap_or_default(), &path.display().to_string())?
                .parse()?;
        document["local-without-engine"] = toml_edit::value(true);
        user_file::replace_text(path, bytes.as_deref(), &document.to_string())
    }
}
