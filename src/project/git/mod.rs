//! The one way in which git is run.

mod checkout;
mod objects;
mod own_repository;
mod patches;
mod queries;
mod reflog;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use crate::model::problem::problem;
use crate::os::debug_log;
pub use checkout::may_convert;
pub use objects::{CommitEntry, ObjectFormat};
pub use queries::{HistoryCommit, Ref};

pub const UNSHALLOW: &str = "run `git fetch --unshallow`; in GitHub Actions set `fetch-depth: 0`, \
                             and in GitLab `GIT_DEPTH: 0`";

/// A hook inherits these, and they would point a git that runs elsewhere at the hook's repository.
pub const REPOSITORY_VARIABLES: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

#[derive(Clone)]
pub struct Git(Arc<Repository>);

struct Repository {
    root: PathBuf,
    dir: PathBuf,
    common: PathBuf,
    shallow: bool,
    format: ObjectFormat,
    reader: Mutex<Option<objects::BlobReader>>,
}

impl Git {
    /// The repository that holds `dir`. One that git refuses to read is an error, since treating
    /// it as no repository would switch off every rule about history.
    pub fn discover(dir: &Path) -> Result<Option<Self>> {
        let Some(top) = dir.ancestors().find(|dir| dir.join(".git").exists()) else {
            return Ok(None);
        };
        let mut git = command(top);
        git.args(["rev-parse", "--show-toplevel", "--absolute-git-dir", "--git-common-dir"]);
        let output = finish(git.args(["--is-shallow-repository", "--show-object-format"]), None)?;
        let text = String::from_utf8_lossy(&output.stdout);
        let [root, own, common, shallow, format] = text.lines().collect::<Vec<_>>()[..] else {
            let message =
                format!("git cannot read the repository in {}: {}", top.display(), stderr(&output));
            return Err(problem(message, "make `git status` work there"));
        };
        Ok(Some(Self(Arc::new(Repository {
            root: root.into(),
            dir: own.into(),
            common: top.join(common),
            shallow: shallow == "true",
            format: if format == "sha256" { ObjectFormat::Sha256 } else { ObjectFormat::Sha1 },
            reader: Mutex::new(None),
        }))))
    }

    /// The same repository, from which another thread can read objects at the same time.
    pub fn with_own_reader(&self) -> Self {
        let Repository { root, dir, common, .. } = &*self.0;
        let (root, dir, common) = (root.clone(), dir.clone(), common.clone());
        Self(Arc::new(Repository { root, dir, common, reader: Mutex::new(None), ..*self.0 }))
    }

    pub fn version() -> Result<String> {
        let output = finish(command(Path::new("/")).arg("--version"), None)?;
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    /// The top of the working tree.
    pub fn root(&self) -> &Path {
        &self.0.root
    }

    /// The git directory of this worktree.
    pub fn dir(&self) -> &Path {
        &self.0.dir
    }

    /// The git directory that all worktrees share.
    pub fn common_dir(&self) -> &Path {
        &self.0.common
    }

    /// Whether the two are worktrees of one repository.
    pub fn is_same_repository(&self, other: &Git) -> bool {
        self.common_dir().canonicalize().ok() == other.common_dir().canonicalize().ok()
    }

    pub fn is_shallow(&self) -> bool {
        self.0.shallow
    }

    pub fn format(&self) -> ObjectFormat {
        self.0.format
    }

    fn bytes(&self, args: &[&str], input: Option<&[u8]>) -> Result<Vec<u8>> {
        run(&mut command(self.root()), args, input)
    }

    fn text(&self, args: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(args, None)?).trim_end().to_owned())
    }

    /// The output of a command for which failure is an answer.
    fn answer(&self, args: &[&str]) -> Result<Option<String>> {
        let output = finish(command(self.root()).args(args), None)?;
        let text = String::from_utf8_lossy(&output.stdout);
        Ok(output.status.success().then(|| text.trim_end().to_owned()))
    }

    /// The fields of output in which each ends with a zero byte. Names that are not UTF-8 are left out.
    fn fields(&self, args: &[&str]) -> Result<Vec<String>> {
        self.bytes(args, None).map(|bytes| fields(&bytes))
    }
}

fn fields(bytes: &[u8]) -> Vec<String> {
    let fields = bytes.split(|byte| *byte == 0).filter(|field| !field.is_empty());
    fields.filter_map(|field| std::str::from_utf8(field).ok()).map(str::to_owned).collect()
}

fn command(dir: &Path) -> Command {
    let mut git = Command::new("git");
    for name in REPOSITORY_VARIABLES {
        git.env_remove(name);
    }
    // Replacements and grafts would let a local setting rewrite the history that is judged.
    git.env("GIT_NO_REPLACE_OBJECTS", "1").env("GIT_GRAFT_FILE", "/dev/null/none");
    git.env("GIT_OPTIONAL_LOCKS", "0").env_remove("GIT_LITERAL_PATHSPECS").env("LC_ALL", "C");
    git.current_dir(dir).args(["-c", "core.fsmonitor=false"]);
    git.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    git
}

/// Prepares git for a directory of our own, where the user's hooks, filters, signing and diff tools have no place.
fn without_settings(dir: &Path) -> Command {
    let mut git = command(dir);
    git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    git.args(["-c", "core.hooksPath=/dev/null", "-c", "gc.auto=0", "-c", "maintenance.auto=false"]);
    git
}

fn spawn(git: &mut Command) -> Result<std::process::Child> {
    git.spawn().map_err(|error| {
        problem(format!("cannot run git: {error}"), "install git and put it on PATH")
    })
}

fn finish(git: &mut Command, input: Option<&[u8]>) -> Result<Output> {
    if input.is_some() {
        git.stdin(Stdio::piped());
    }
    // Only the subcommand is logged, since an argument may be a user's text.
    let args: Vec<_> = git.get_args().map(|arg| arg.to_string_lossy().into_owned()).collect();
    let subcommand = args.iter().find(|arg| !arg.starts_with('-') && !arg.contains('='));
    debug_log::timed(&format!("git {}", subcommand.map_or("", String::as_str)), || {
        let mut child = spawn(git)?;
        std::thread::scope(|scope| {
            if let Some((mut stdin, input)) = child.stdin.take().zip(input) {
                scope.spawn(move || stdin.write_all(input));
            }
            child.wait_with_output().context("cannot read from git")
        })
    })
}

/// Runs a command that must succeed, and returns its output.
fn run(git: &mut Command, args: &[&str], input: Option<&[u8]>) -> Result<Vec<u8>> {
    succeeded(finish(git.args(args), input)?, args)
}

fn zero_terminated(paths: &[&str]) -> Vec<u8> {
    paths.iter().flat_map(|path| path.bytes().chain([0])).collect()
}

fn succeeded(output: Output, args: &[&str]) -> Result<Vec<u8>> {
    if output.status.success() {
        return Ok(output.stdout);
    }
    let message = format!("`git {}` failed: {}", args.join(" "), stderr(&output));
    Err(problem(message, "`git status` and `git fsck` show what is wrong with the repository"))
}

fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).trim().to_owned()
}
