//! The version and target of a sandbox's rustc.

use std::path::Path;
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::model::digest::Digest;
use crate::model::problem::tree_problem;
use crate::os::file_stat::FileStat;
use crate::os::home::UserDirs;
use crate::os::{cache, debug_log};

/// The oldest Rust 1.x that compiles the supervisor and what is added to a test.
const OLDEST: u32 = 60;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Compiler {
    /// The whole output of `rustc -vV`.
    pub version: String,
    pub release: String,
    pub host: String,
    /// The lines of `rustc --print cfg`.
    pub cfg: Vec<String>,
}

impl Compiler {
    pub fn parse(version: &str, cfg: &str) -> Result<Self> {
        let field = |name| {
            let value = version.lines().find_map(|line| line.strip_prefix(name));
            let value = value.with_context(|| format!("rustc gave no version: {version}"))?;
            anyhow::Ok(value.trim().to_owned())
        };
        let cfg = cfg.lines().map(str::to_owned).collect();
        let compiler = Self {
            version: version.into(),
            release: field("release:")?,
            host: field("host:")?,
            cfg,
        };
        if compiler.minor() < OLDEST {
            return Err(tree_problem(
                format!(
                    "the toolchain is Rust {}, and the test supervisor needs 1.{OLDEST} or later",
                    compiler.release
                ),
                "use a newer toolchain for this, as in `cargo +stable keep check`, or set a newer `image`",
            ));
        }
        Ok(compiler)
    }

    /// Asks the host's rustc, once for each time that it is installed.
    pub fn on_host(home: &UserDirs, rustc: &Path) -> Result<Self> {
        let key = Digest::of_json(&(super::text(rustc), FileStat::of(rustc)));
        cache::get_or_compute(&home.tools().join(format!("rustc-{}", key.short())), || {
            let ask = |args: &[&str]| {
                let output = run_rustc(rustc, args, Path::new("/"))?;
                anyhow::Ok(String::from_utf8_lossy(&output.stdout).into_owned())
            };
            Self::parse(&ask(&["-vV"])?, &ask(&["--print", "cfg"])?)
        })
    }

    /// Returns the x of Rust 1.x.
    pub fn minor(&self) -> u32 {
        self.release.split('.').nth(1).and_then(|minor| minor.parse().ok()).unwrap_or(0)
    }
}

pub(super) fn run_rustc(rustc: &Path, args: &[&str], dir: &Path) -> Result<Output> {
    let run = || Command::new(rustc).args(args).current_dir(dir).stdin(Stdio::null()).output();
    debug_log::timed(&format!("rustc {}", args.join(" ")), run)
        .with_context(|| format!("cannot run {}", rustc.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_toolchain_before_1_60_is_refused_with_the_reason() {
        let parse = |release| Compiler::parse(&format!("host: x\nrelease: {release}\n"), "unix");
        assert_eq!(parse("1.60.0").unwrap().minor(), 60);
        assert!(parse("1.59.0").unwrap_err().to_string().contains("needs 1.60"));
    }
}
