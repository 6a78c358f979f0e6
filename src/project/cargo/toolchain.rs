//! Finds the installed toolchain that a tree is built with.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::cargo_home;
use super::toolchain_file::{FILE_NAMES, ToolchainFile};
use crate::model::digest::Digest;
use crate::model::problem::{problem, tree_problem};
use crate::os::file_stat::FileStat;
use crate::os::{cache, debug_log, env_var, file};
use crate::project::Project;
use crate::project::tree::Files;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InstalledToolchain {
    pub sysroot: PathBuf,
    pub rustc: PathBuf,
    pub cargo: PathBuf,
}

/// The directory in which rustup is asked, and the toolchain that it is asked for.
type Question = (PathBuf, Option<String>);

impl InstalledToolchain {
    /// The toolchain that `cargo test` would use on `files`, unless the repository names one by its path.
    pub fn find(project: &Project, files: &Files) -> Result<Self> {
        Self::query(&question(project, files))
    }

    /// Does as [`Self::find`], and saves rustup's answer at `cache_path` for as long as its inputs stay the same.
    pub fn find_cached(project: &Project, files: &Files, cache_path: &Path) -> Result<Self> {
        let question = question(project, files);
        let Some(inputs) = rustup_inputs(&question) else { return Self::query(&question) };
        let holds = |(key, found): &(Digest, Self)| {
            *key == inputs
                && found.rustc.is_file()
                && found.cargo.starts_with(&found.sysroot)
                && found.cargo.is_file()
        };
        if let Some((_, found)) = cache::load(cache_path).filter(holds) {
            return Ok(found);
        }
        Self::query(&question)
            .inspect(|found| cache::save_if_possible(cache_path, &(inputs, found)))
    }

    fn query((dir, name): &Question) -> Result<Self> {
        let rustc = find_program("rustc")?;
        // `rustup which` answers without starting the compiler, which takes several times as long.
        let rustup = rustup_behind(&rustc);
        let is_proxy = rustup.is_some();
        let mut command = Command::new(rustup.as_ref().unwrap_or(&rustc));
        command.args(if is_proxy { ["which", "rustc"] } else { ["--print", "sysroot"] });
        command.current_dir(dir).stdin(Stdio::null()).env_remove("RUSTUP_TOOLCHAIN");
        command.envs(name.iter().map(|name| ("RUSTUP_TOOLCHAIN", name)));
        let output = debug_log::timed("finding the toolchain", || command.output())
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

fn rustup_behind(rustc: &Path) -> Option<PathBuf> {
    let rustup = rustc.with_file_name("rustup");
    (FileStat::of(rustc)? == FileStat::of(&rustup)?).then_some(rustup)
}

/// Hashes all that rustup reads in order to answer. It gives `None` unless `rustc` is rustup's proxy, since
/// any other shim may depend on anything.
fn rustup_inputs((dir, name): &Question) -> Option<Digest> {
    let rustup = rustup_behind(&find_program("rustc").ok()?)?;
    let home = env_var("RUSTUP_HOME")
        .map(PathBuf::from)
        .or(std::env::home_dir().map(|home| home.join(".rustup")))?;
    let settings = [home.join("settings.toml"), "/etc/rustup/settings.toml".into()];
    let files =
        dir.ancestors().flat_map(|dir| FILE_NAMES.map(|name| dir.join(name))).chain(settings);
    let texts = Vec::from_iter(files.map(|file| std::fs::read(file).ok().map(Digest::of)));
    // A linked toolchain is a symlink, and may lead to another.
    let place = |name: PathBuf| format!("{name:?} {:?}", name.canonicalize().ok());
    let installed = BTreeSet::from_iter(file::entries(&home.join("toolchains")).map(place));
    Some(Digest::of_json(&(dir.to_str()?, name, FileStat::of(&rustup), installed, texts)))
}

fn question(project: &Project, files: &Files) -> Question {
    let in_tree = ToolchainFile::in_tree(files, &project.workspace).filter(|file| !file.is_path);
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
