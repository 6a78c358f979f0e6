//! Which of the user's toolchains a tree is built with.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Result;
use toml::{Table, Value};

use super::{cargo_home, lookup};
use crate::model::path;
use crate::model::problem::{problem, tree_problem};
use crate::os::variable;
use crate::project::Project;
use crate::project::tree::Files;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Toolchain {
    pub sysroot: PathBuf,
    pub rustc: PathBuf,
    pub cargo: PathBuf,
}

/// What a toolchain file asks for.
#[derive(Debug, PartialEq, Eq)]
pub enum Request {
    Channel(String),
    /// Programs of the repository's choosing, which are never run.
    Path,
}

const FILE_NAMES: [&str; 2] = ["rust-toolchain", "rust-toolchain.toml"];

impl Request {
    fn parse(text: &str) -> Option<Self> {
        let channel = match text.parse::<Table>() {
            Ok(table) if lookup(&table, &["toolchain", "path"]).is_some() => {
                return Some(Self::Path);
            }
            Ok(table) => {
                lookup(&table, &["toolchain", "channel"]).and_then(Value::as_str)?.to_owned()
            }
            Err(_) => text.trim().to_owned(),
        };
        Some(if channel.contains('/') { Self::Path } else { Self::Channel(channel) })
    }

    /// The request that rustup would follow on disk.
    pub fn on_disk(workspace: &Path) -> Option<Self> {
        let files = workspace.ancestors().flat_map(|dir| FILE_NAMES.map(|name| dir.join(name)));
        Self::parse(
            files
                .into_iter()
                .find_map(|file| std::fs::read_to_string(file).ok())?
                .trim_start_matches('\u{feff}'),
        )
    }

    fn in_tree(files: &Files, workspace: &str) -> Option<Self> {
        let paths =
            path::ancestors(workspace).flat_map(|dir| FILE_NAMES.map(|name| path::join(dir, name)));
        Self::parse(&paths.into_iter().find_map(|path| files.text(&path))?)
    }
}

impl Toolchain {
    /// The toolchain that `cargo test` would use on `files`, unless the repository names one by its path.
    pub fn find(project: &Project, files: &Files) -> Result<Self> {
        let workspace = project.workspace_root();
        let on_disk = Request::on_disk(&workspace);
        let in_tree = Request::in_tree(files, &project.workspace);
        let inherited = variable("RUSTUP_TOOLCHAIN").filter(|name| !name.contains('/'));
        // Where the tree agrees with the disk, rustup's own order holds: `+name`, overrides, the file.
        let chosen = match in_tree {
            Some(Request::Channel(channel))
                if on_disk != Some(Request::Channel(channel.clone())) =>
            {
                Some(channel)
            }
            _ => inherited,
        };
        let dir = if on_disk == Some(Request::Path) || !workspace.is_dir() {
            Path::new("/")
        } else {
            &workspace
        };
        Self::ask(dir, chosen.as_deref())
    }

    fn ask(dir: &Path, name: Option<&str>) -> Result<Self> {
        let rustc = program("rustc")?;
        // `rustup which` answers without starting the compiler, which takes several times as long.
        let rustup = rustc.with_file_name("rustup");
        let is_proxy = same_file(&rustc, &rustup);
        let mut command = Command::new(if is_proxy { &rustup } else { &rustc });
        command.args(if is_proxy { ["which", "rustc"] } else { ["--print", "sysroot"] });
        command.current_dir(dir).stdin(Stdio::null()).env_remove("RUSTUP_TOOLCHAIN");
        command.envs(name.map(|name| ("RUSTUP_TOOLCHAIN", name)));
        let output = command
            .output()
            .map_err(|error| missing(&format!("cannot run {}: {error}", rustc.display())))?;
        let answer = Path::new(String::from_utf8_lossy(&output.stdout).trim_end()).canonicalize();
        let (true, Ok(answer)) = (output.status.success(), answer) else {
            return Err(tree_problem(
                format!(
                    "cannot find the project's toolchain: {}",
                    String::from_utf8_lossy(&output.stderr).trim()
                ),
                "install it; `rustup toolchain install` in the project does that",
            ));
        };
        let sysroot =
            answer.ancestors().nth(if is_proxy { 2 } else { 0 }).unwrap_or(&answer).to_owned();
        let tool = |name: &str| {
            Some(sysroot.join("bin").join(name))
                .filter(|tool| tool.is_file())
                .map_or_else(|| program(name), Ok)
        };
        Ok(Self { rustc: tool("rustc")?, cargo: tool("cargo")?, sysroot })
    }
}

fn same_file(a: &Path, b: &Path) -> bool {
    crate::os::file_stat::FileStat::of(a)
        .is_some_and(|stamp| Some(stamp) == crate::os::file_stat::FileStat::of(b))
}

/// Looks on PATH, then where rustup installs, since a hook may run with a short PATH.
fn program(name: &str) -> Result<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let dirs = std::env::split_paths(&path).filter(|dir| dir.is_absolute());
    let mut candidates =
        dirs.chain(cargo_home().map(|home| home.join("bin"))).map(|dir| dir.join(name));
    candidates
        .find(|candidate| candidate.is_file())
        .ok_or_else(|| missing(&format!("{name} is not on PATH")))
}

fn missing(message: &str) -> anyhow::Error {
    problem(message, "install Rust with rustup, or put its `bin` folder on PATH")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_told_from_a_channel_in_both_formats() {
        assert_eq!(Request::parse("nightly\n"), Some(Request::Channel("nightly".into())));
        assert_eq!(
            Request::parse("toolchain.channel = '1.70'"),
            Some(Request::Channel("1.70".into()))
        );
        assert_eq!(Request::parse("toolchain.components = ['clippy']"), None);
        for text in ["toolchain.path = '/x'", "toolchain.channel = '/x'", "/x"] {
            assert_eq!(Request::parse(text), Some(Request::Path), "{text}");
        }
    }
}
