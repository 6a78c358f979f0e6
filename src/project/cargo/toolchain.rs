//! Finds the installed toolchain that a tree is built with.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::thread::JoinHandle;

use anyhow::Result;

use super::cargo_home;
use super::toolchain_file::ToolchainFile;
use crate::model::problem::{problem, tree_problem};
use crate::os::file_stat::FileStat;
use crate::os::{env_var, locked};
use crate::project::Project;
use crate::project::tree::Files;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InstalledToolchain {
    pub sysroot: PathBuf,
    pub rustc: PathBuf,
    pub cargo: PathBuf,
}

/// The directory in which rustup is asked, and the toolchain that it is asked for.
type Question = (PathBuf, Option<String>);

static ASKED_AHEAD: Mutex<Option<(Question, JoinHandle<Result<InstalledToolchain>>)>> =
    Mutex::new(None);

impl InstalledToolchain {
    /// The toolchain that `cargo test` would use on `files`, unless the repository names one by its path.
    pub fn find(project: &Project, files: &Files) -> Result<Self> {
        let in_tree = ToolchainFile::in_tree(files, &project.workspace);
        let question = question(project, in_tree.filter(|file| !file.is_path));
        let ahead = locked(&ASKED_AHEAD).take().filter(|(asked, _)| *asked == question);
        match ahead.and_then(|(_, answer)| answer.join().ok()) {
            Some(Ok(found)) => Ok(found),
            _ => Self::query(&question, &[]),
        }
    }

    /// Starts to find the working tree's toolchain, for a [`Self::find`] that is soon to come. It installs nothing.
    pub fn ask_ahead(project: &Project) {
        let question = question(project, None);
        let asked = question.clone();
        let ask = move || Self::query(&asked, &[("RUSTUP_AUTO_INSTALL", "0")]);
        *locked(&ASKED_AHEAD) =
            std::thread::Builder::new().spawn(ask).ok().map(|answer| (question, answer));
    }

    fn query((dir, name): &Question, variables: &[(&str, &str)]) -> Result<Self> {
        let rustc = find_program("rustc")?;
        // `rustup which` answers without starting the compiler, which takes several times as long.
        let rustup = rustc.with_file_name("rustup");
        let is_proxy = FileStat::of(&rustc).is_some_and(|stat| Some(stat) == FileStat::of(&rustup));
        let mut command = Command::new(if is_proxy { &rustup } else { &rustc });
        command.args(if is_proxy { ["which", "rustc"] } else { ["--print", "sysroot"] });
        command.current_dir(dir).stdin(Stdio::null()).env_remove("RUSTUP_TOOLCHAIN");
        command
            .envs(name.iter().map(|name| ("RUSTUP_TOOLCHAIN", name)))
            .envs(variables.iter().copied());
        let output = command
            .output()
            .map_err(|error| rust_missing(&format!("cannot run {}: {error}", rustc.display())))?;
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
                .map_or_else(|| find_program(name), Ok)
        };
        Ok(Self { rustc: tool("rustc")?, cargo: tool("cargo")?, sysroot })
    }
}

fn question(project: &Project, in_tree: Option<ToolchainFile>) -> Question {
    let workspace = project.workspace_root();
    let on_disk = ToolchainFile::on_disk(&workspace);
    // Where the tree agrees with the disk, rustup's own order holds: `+name`, overrides, the file.
    let chosen = in_tree
        .map(|file| file.toolchain)
        .filter(|channel| on_disk.as_ref().is_none_or(|file| file.toolchain != *channel))
        .or_else(|| env_var("RUSTUP_TOOLCHAIN").filter(|name| !name.contains('/')));
    let avoid_workspace = on_disk.is_some_and(|file| file.is_path) || !workspace.is_dir();
    (if avoid_workspace { "/".into() } else { workspace }, chosen)
}

/// Finds a program on PATH, or else where rustup installs, since a hook may run with a short PATH.
fn find_program(name: &str) -> Result<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let dirs = std::env::split_paths(&path).filter(|dir| dir.is_absolute());
    let mut candidates =
        dirs.chain(cargo_home().map(|home| home.join("bin"))).map(|dir| dir.join(name));
    candidates
        .find(|candidate| candidate.is_file())
        .ok_or_else(|| rust_missing(&format!("{name} is not on PATH")))
}

fn rust_missing(message: &str) -> anyhow::Error {
    problem(message, "install Rust with rustup, or put its `bin` directory on PATH")
}
