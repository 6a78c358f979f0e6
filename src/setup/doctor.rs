//! Checking what `cargo keep` depends on.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;

use super::clean::mebibytes;
use super::doctor_report::{Diagnosis, Health};
use super::init::hook_path;
use crate::model::problem::{count, help_for, problem};
use crate::model::verdict::SandboxKind;
use crate::os::home::UserDirs;
use crate::os::{env_var, file};
use crate::project::cargo::toolchain::InstalledToolchain;
use crate::project::cargo::toolchain_file::ToolchainFile;
use crate::project::git::{Git, UNSHALLOW};
use crate::project::tree::Tree;
use crate::sandbox::Compiler;
use crate::sandbox::docker::Engine;
use crate::store::config::{self, Config};
use crate::store::user_config::UserConfig;
use crate::store::{KeepFiles, MANIFEST};
use crate::workspace::{Settings, Workspace};

fn diagnosis(subject: &'static str, found: Result<String>, if_wrong: Health) -> Diagnosis {
    match found {
        Ok(detail) => Diagnosis { subject, health: Health::Ok, detail, help: None },
        Err(error) => Diagnosis {
            subject,
            health: if_wrong,
            detail: format!("{error:#}"),
            help: help_for(&error),
        },
    }
}

/// Goes on past each problem, so that all are reported at once.
pub fn doctor(start: &Path, settings: Settings<'_>) -> Result<Vec<Diagnosis>> {
    let home = UserDirs::locate()?;
    let user = UserConfig::load(&home.config)?;
    let may_be_local = settings
        .sandbox
        .map_or(user.local_without_engine == Some(true), |kind| kind == SandboxKind::Local);
    let engine = Engine::connect(&home).map(|engine| {
        let mode = if engine.info.shares_files {
            "it can mount the host toolchain"
        } else {
            "it cannot see your files, so an image is used"
        };
        format!(
            "{} at {}{}; {mode}",
            engine.info.version,
            engine.endpoint,
            if engine.info.rootless { ", rootless" } else { "" }
        )
    });
    let mut found = vec![diagnosis(
        "engine",
        engine,
        if may_be_local { Health::Warning } else { Health::Problem },
    )];
    let workspace = match Workspace::open(start, settings) {
        Ok(workspace) => workspace,
        Err(error) => {
            found.extend([
                diagnosis("git", Git::version(), Health::Warning),
                diagnosis("project", Err(error), Health::Problem),
            ]);
            return Ok(found);
        }
    };
    let snapshot = workspace.snapshot(&Tree::Working, &Config::default())?;
    let toolchain =
        InstalledToolchain::find(&workspace.project, &snapshot.files).and_then(|toolchain| {
            Ok(format!(
                "Rust {} in {}",
                Compiler::on_host(&home, &toolchain.rustc)?.release,
                toolchain.sysroot.display()
            ))
        });
    found.push(diagnosis("toolchain", toolchain, Health::Problem));
    let alias = snapshot
        .cargo_config
        .shadowing_alias
        .or(env_var("CARGO_ALIAS_KEEP").map(|_| "CARGO_ALIAS_KEEP".into()));
    let by_path = ToolchainFile::on_disk(&workspace.project.workspace_root())
        .is_some_and(|file| file.is_path);
    let shadows = alias
        .map(|place| format!("{place} defines an alias `keep`"))
        .into_iter()
        .chain(by_path.then(|| "the toolchain file names a toolchain by its path".into()));
    found.extend(shadows.map(|what| {
        let message =
            format!("{what}, so `cargo keep check` can exit 0 without starting this program");
        diagnosis(
            "cargo",
            Err(problem(
                message,
                "remove it, or call `cargo-keep` directly, as the hook and CI do",
            )),
            Health::Problem,
        )
    }));
    found.push(diagnosis("git", examine_git(&workspace), Health::Warning));
    let config = workspace.config().and_then(|_| workspace.store.read(config::PATH));
    found.push(diagnosis(
        "config",
        config.map(|bytes| {
            bytes.map_or("none, so the defaults hold".into(), |_| {
                format!("{} is valid", config::PATH)
            })
        }),
        Health::Problem,
    ));
    found.push(diagnosis("pins", examine_pins(&workspace), Health::Problem));
    found.extend(
        workspace
            .project
            .git
            .as_ref()
            .map(|git| diagnosis("hook", examine_hook(git), Health::Warning)),
    );
    let sizes = [
        file::size_of(&workspace.checkout.cache),
        file::size_of(&home.cache),
        u64::from(user.cache_limit.get()) << 20,
    ]
    .map(mebibytes);
    let cache = format!(
        "{} for this project; {} in {}, whose limit is {}",
        sizes[0],
        sizes[1],
        home.cache.display(),
        sizes[2]
    );
    found.push(diagnosis("cache", Ok(cache), Health::Warning));
    Ok(found)
}

fn examine_git(workspace: &Workspace<'_>) -> Result<String> {
    let git = workspace.project.git.as_ref().ok_or_else(|| {
        problem(
            "this is not a git repository, so pins are guarded only by this machine's ledger",
            "run `git init`",
        )
    })?;
    if git.is_ignored(&workspace.project.in_tree(MANIFEST))? {
        return Err(problem(
            "git ignores .keep/, so no clone or CI job gets the pins",
            "take it out of .gitignore",
        ));
    }
    if git.is_shallow() {
        return Err(problem(
            "this clone is shallow, so older records and witnesses are out of sight",
            UNSHALLOW,
        ));
    }
    let trunk = workspace
        .trunk()?
        .names
        .first()
        .map_or("no remote has a trunk, so changes are taken against HEAD".into(), |name| {
            format!("the trunk is `{name}`")
        });
    Ok(format!("{}; {trunk}", Git::version()?))
}

fn examine_pins(workspace: &Workspace<'_>) -> Result<String> {
    let store = workspace.lock()?;
    let audit = workspace.audit(&store)?;
    match audit.changes.first() {
        Some(change) => {
            Err(problem(change.message.clone(), "`cargo keep check` shows the ways out"))
        }
        None => Ok(format!("{} kept, and all as approved", count(audit.kept.len(), "test file"))),
    }
}

fn examine_hook(git: &Git) -> Result<String> {
    let path = hook_path(git)?;
    let calls_us = |path: &Path| {
        std::fs::read(path)
            .is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains("cargo-keep"))
    };
    let managers = [".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml"]
        .map(|name| git.root().join(name));
    let is_executable = path.metadata().is_ok_and(|found| found.permissions().mode() & 0o100 != 0)
        || path.ends_with(".husky/pre-push");
    match managers.iter().find(|config| calls_us(config)) {
        _ if calls_us(&path) && is_executable => {
            Ok(format!("{} checks what is pushed", path.display()))
        }
        Some(config) if path.exists() => Ok(format!("set up in {}", config.display())),
        _ => Err(problem(
            "no pre-push hook runs the kept tests",
            "install it with `cargo keep init --hook`",
        )),
    }
}
