//! Resolves and fetches dependencies. This is the one step that needs the network and the user's
//! credentials, and so runs on the host. It runs in a copy, because cargo may write a lock file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use cargo_metadata::{Metadata, PackageId};
use serde::{Deserialize, Serialize};

use super::toolchain::InstalledToolchain;
use crate::model::problem::tree_problem;
use crate::os::{debug_log, file};
use crate::project::git::REPOSITORY_VARIABLES;

#[derive(Serialize, Deserialize)]
pub struct Resolution {
    pub lock: Vec<u8>,
    /// The local packages, by name.
    pub packages: BTreeMap<String, ResolvedPackage>,
    /// The directories in which cargo unpacked all other packages.
    pub sources: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub struct ResolvedPackage {
    /// The `CARGO_PKG_*` variables that cargo gives its tests.
    pub variables: Vec<(String, String)>,
    /// Whether it depends on a proc macro, which may read files that cargo does not track.
    pub uses_macros: bool,
}

pub enum ResolveOutcome {
    Resolved(Resolution),
    /// Cargo's error message about a fault in the project's manifests or lock file.
    BadManifest(String),
}

enum CargoOutput {
    Success { stdout: Vec<u8> },
    Failure { message: String },
}

/// Runs cargo on the workspace in a copy of a tree.
pub struct Resolver<'a> {
    pub toolchain: &'a InstalledToolchain,
    /// The root of the copy, which holds its `.cargo/config.toml`.
    pub copy: &'a Path,
    pub workspace: PathBuf,
}

/// Parts of cargo's error messages that blame the manifests, and not the network or the disk.
const MANIFEST_FAULTS: &[&str] = &[
    "failed to parse manifest",
    "failed to load manifest",
    "failed to parse lock file",
    "failed to select a version",
    "no matching package",
    "cyclic package dependency",
    "believes it's in a workspace",
    "Cargo.toml`",
    "Cargo.toml:",
];

impl Resolver<'_> {
    pub fn resolve(&self, platforms: &[&str]) -> Result<ResolveOutcome> {
        let mut args = vec!["metadata", "--format-version=1"];
        args.extend(platforms.iter().flat_map(|platform| ["--filter-platform", platform]));
        let mut first_error = None;
        // Without a network, what is already downloaded may do, at least for the default features.
        for extra in [&["--all-features"][..], &["--all-features", "--offline"], &["--offline"]] {
            match self.run(&[&args, extra].concat())? {
                CargoOutput::Success { stdout } => {
                    return self.read_metadata(&stdout).map(ResolveOutcome::Resolved);
                }
                CargoOutput::Failure { .. } if first_error.is_some() => {}
                CargoOutput::Failure { message } => {
                    if MANIFEST_FAULTS.iter().any(|fault| message.contains(fault)) {
                        return Ok(ResolveOutcome::BadManifest(message));
                    }
                    first_error = Some(message);
                }
            }
        }
        Err(fetch_failed(&first_error.unwrap_or_default()))
    }

    fn read_metadata(&self, json: &[u8]) -> Result<Resolution> {
        let metadata: Metadata =
            serde_json::from_slice(json).context("cannot read the output of `cargo metadata`")?;
        let local = metadata.packages.iter().filter(|package| package.source.is_none());
        let resolved = |package: &cargo_metadata::Package| {
            let variables = variables(package);
            let uses_macros = uses_macros(&metadata, &package.id);
            (package.name.to_string(), ResolvedPackage { variables, uses_macros })
        };
        let fetched = metadata.packages.iter().filter(|package| package.source.is_some());
        let dirs = fetched
            .filter_map(|package| Some(package.manifest_path.parent()?.as_std_path().to_owned()));
        Ok(Resolution {
            lock: file::read(&self.workspace.join("Cargo.lock"))?,
            packages: local.map(resolved).collect(),
            sources: dirs.filter(|dir| !dir.starts_with(self.copy)).collect(),
        })
    }

    /// Adds the dependencies to `dir`, and gives the config that makes cargo use them there.
    pub fn vendor(&self, dir: &Path) -> Result<String> {
        let dir = crate::project::as_text(dir)?;
        let args = ["vendor", "--respect-source-config", "--versioned-dirs", "--no-delete", dir];
        match self.run(&args)? {
            CargoOutput::Success { stdout } => Ok(String::from_utf8_lossy(&stdout).into_owned()),
            CargoOutput::Failure { message } => Err(fetch_failed(&message)),
        }
    }

    fn run(&self, args: &[&str]) -> Result<CargoOutput> {
        let mut cargo = Command::new(&self.toolchain.cargo);
        cargo
            .args(args)
            .arg("--manifest-path")
            .arg(self.workspace.join("Cargo.toml"))
            .arg("--color=never");
        let build_variables = ["RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS", "CARGO_BUILD_TARGET"];
        for name in REPOSITORY_VARIABLES.iter().chain(&build_variables) {
            cargo.env_remove(name);
        }
        cargo
            .env("RUSTC", &self.toolchain.rustc)
            .env("RUSTC_WRAPPER", "")
            .env("RUSTC_WORKSPACE_WRAPPER", "");
        // Cargo notes what rustc told it in the target directory, which must not be the user's.
        let scratch = self.copy.join(".cargo/target");
        cargo.env("CARGO_TARGET_DIR", &scratch).env("CARGO_BUILD_BUILD_DIR", &scratch);
        cargo.current_dir(self.copy).stdin(Stdio::null());
        let output = debug_log::timed(&format!("cargo {} on the host", args[0]), || cargo.output());
        let output =
            output.with_context(|| format!("cannot run {}", self.toolchain.cargo.display()))?;
        if output.status.success() {
            return Ok(CargoOutput::Success { stdout: output.stdout });
        }
        let stderr = String::from_utf8_lossy(&output.stderr);
        let message = stderr.find("error").map_or(&*stderr, |start| &stderr[start..]);
        let message = message.trim().replace(&*self.copy.to_string_lossy(), "");
        Ok(CargoOutput::Failure { message })
    }
}

fn fetch_failed(message: &str) -> anyhow::Error {
    let help = match message.contains("No space left") {
        true => crate::model::problem::DISK_FULL,
        false => "make `cargo fetch` work in the project, then try again",
    };
    tree_problem(format!("cargo could not fetch the dependencies:\n{message}"), help)
}

fn uses_macros(metadata: &Metadata, start: &PackageId) -> bool {
    let nodes: BTreeMap<_, _> = metadata
        .resolve
        .iter()
        .flat_map(|graph| &graph.nodes)
        .map(|node| (&node.id, node))
        .collect();
    let mut reached = BTreeSet::new();
    let mut pending = vec![start];
    while let Some(id) = pending.pop() {
        if reached.insert(id) {
            pending.extend(nodes.get(id).into_iter().flat_map(|node| &node.dependencies));
        }
    }
    let reached = metadata.packages.iter().filter(|package| reached.contains(&package.id));
    reached.flat_map(|package| &package.targets).any(|target| target.is_proc_macro())
}

fn variables(package: &cargo_metadata::Package) -> Vec<(String, String)> {
    fn text(value: Option<&impl ToString>) -> String {
        value.map(ToString::to_string).unwrap_or_default()
    }
    let version = &package.version;
    // Metadata fills in a missing patch number, and cargo's variable is as it was written.
    let rust_version = text(package.rust_version.as_ref());
    let values = [
        ("NAME", package.name.to_string()),
        ("VERSION", version.to_string()),
        ("VERSION_MAJOR", version.major.to_string()),
        ("VERSION_MINOR", version.minor.to_string()),
        ("VERSION_PATCH", version.patch.to_string()),
        ("VERSION_PRE", version.pre.to_string()),
        ("AUTHORS", package.authors.join(":")),
        ("DESCRIPTION", text(package.description.as_ref())),
        ("HOMEPAGE", text(package.homepage.as_ref())),
        ("REPOSITORY", text(package.repository.as_ref())),
        ("LICENSE", text(package.license.as_ref())),
        ("LICENSE_FILE", text(package.license_file.as_ref())),
        ("README", text(package.readme.as_ref())),
        ("RUST_VERSION", rust_version.strip_suffix(".0").unwrap_or(&rust_version).to_owned()),
    ];
    values.into_iter().map(|(name, value)| (format!("CARGO_PKG_{name}"), value)).collect()
}
