//! Checks what `cargo keep` depends on.

use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::clean::mebibytes;
use super::push_hook;
use crate::audit::trunk::local_trunk;
use crate::model::outcome::Outcome;
use crate::model::outcome::SandboxKind;
use crate::model::problem::{count, help_for, problem};
use crate::os::home::UserDirs;
use crate::os::{env_var, file};
use crate::project::cargo::toolchain::InstalledToolchain;
use crate::project::cargo::toolchain_file::ToolchainFile;
use crate::project::git::{Git, UNSHALLOW};
use crate::project::tree::Tree;
use crate::sandbox::docker::Engine;
use crate::sandbox::{Compiler, native};
use crate::store::config::{self, Config};
use crate::store::user_config::UserConfig;
use crate::store::{KeepFiles, MANIFEST};
use crate::ui::terminal::{Terminal, Tone};
use crate::ui::{Report, fields};
use crate::workspace::{Settings, Workspace};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
enum Health {
    Ok,
    Warning,
    Problem,
}

#[derive(Serialize, JsonSchema)]
struct Diagnosis {
    name: &'static str,
    status: Health,
    message: String,
    help: Option<String>,
}

#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "Diagnoses")]
pub struct DoctorReport {
    checks: Vec<Diagnosis>,
    // The message of the first check that found a problem.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl DoctorReport {
    fn add(&mut self, name: &'static str, found: Result<String>, if_wrong: Health) {
        let (status, message, help) = match found {
            Ok(message) => (Health::Ok, message, None),
            Err(error) => (if_wrong, format!("{error:#}"), help_for(&error)),
        };
        if status == Health::Problem && self.error.is_none() {
            self.error = Some(message.clone());
        }
        self.checks.push(Diagnosis { name, status, message, help });
    }
}

impl Report for DoctorReport {
    fn outcome(&self) -> Outcome {
        if self.error.is_some() { Outcome::Error } else { Outcome::Pass }
    }

    fn show(&self, terminal: &Terminal) {
        for Diagnosis { name, status, message, help } in &self.checks {
            let tone = match status {
                Health::Ok => Tone::Good,
                Health::Warning => Tone::Warning,
                Health::Problem => Tone::Bad,
            };
            let help = help.as_ref().map(|help| format!("\nhelp: {help}")).unwrap_or_default();
            terminal.status(status.into(), tone, format!("{name}: {message}{help}"));
        }
    }

    fn json(&self) -> Value {
        fields(self)
    }
}

/// Goes on past each problem, so that all are reported at once.
pub fn doctor(start: &Path, settings: Settings<'_>) -> Result<DoctorReport> {
    let home = UserDirs::locate()?;
    let user = UserConfig::load(&home.config)?;
    let mut report = DoctorReport::default();
    let chosen = settings.sandbox.or(user.sandbox);
    let support = native::support();
    let workspace = Workspace::open(start, settings);
    let may_use_native = !workspace.as_ref().is_ok_and(Workspace::names_an_image);
    let has_fallback =
        may_use_native && support.level.is_some() || user.local_without_engine == Some(true);
    let unless = |is_needed| if is_needed { Health::Problem } else { Health::Warning };
    let needs_engine = chosen.map_or(!has_fallback, |kind| kind == SandboxKind::Docker);
    report.add("engine", examine_engine(&home), unless(needs_engine));
    match workspace {
        Ok(workspace) => examine_project(&workspace, &user, &mut report)?,
        Err(error) => {
            report.add("git", Git::version(), Health::Warning);
            report.add("project", Err(error), Health::Problem);
        }
    }
    let level = support.require().map(|level| format!("{level}; {}", support.why));
    report.add("native sandbox", level, unless(chosen == Some(SandboxKind::Native)));
    Ok(report)
}

fn examine_project(
    workspace: &Workspace<'_>,
    user: &UserConfig,
    report: &mut DoctorReport,
) -> Result<()> {
    let project = &workspace.project;
    let snapshot = workspace.snapshot(&Tree::Working, &Config::default())?;
    let toolchain = InstalledToolchain::find(project, &snapshot.files).and_then(|toolchain| {
        let release = Compiler::on_host(&workspace.home, &toolchain.rustc)?.release;
        Ok(format!("Rust {release} in {}", toolchain.sysroot.display()))
    });
    report.add("toolchain", toolchain, Health::Problem);
    let mut bypassed_by = |cause: &str| {
        let message =
            format!("{cause}, so `cargo keep check` can exit 0 without starting this program");
        let help = "remove it, or call `cargo-keep` directly, as the hook and CI do";
        report.add("cargo", Err(problem(message, help)), Health::Problem);
    };
    let variable = env_var("CARGO_ALIAS_KEEP").map(|_| "CARGO_ALIAS_KEEP".into());
    if let Some(place) = snapshot.cargo_config.shadowing_alias.or(variable) {
        bypassed_by(&format!("{place} defines an alias `keep`"));
    }
    if ToolchainFile::on_disk(&project.workspace_root()).is_some_and(|file| file.is_path) {
        bypassed_by("the toolchain file names a toolchain by its path");
    }
    report.add("git", examine_git(workspace), Health::Warning);
    report.add("config", examine_config(workspace), Health::Problem);
    report.add("pins", examine_pins(workspace), Health::Problem);
    if let Some(git) = &project.git {
        report.add("hook", push_hook::examine(git), Health::Warning);
    }
    if let Err(error) = workspace.require_unpublished_store() {
        report.add("package", Err(error), Health::Warning);
    }
    let own = mebibytes(file::size_of(&workspace.checkout.cache));
    let caches = &workspace.home.cache;
    let all = format!("{} in {}", mebibytes(file::size_of(caches)), caches.display());
    let limit = mebibytes(u64::from(user.cache_limit.get()) << 20);
    let cache = format!("{own} for this project; {all}, whose limit is {limit}");
    report.add("cache", Ok(cache), Health::Warning);
    Ok(())
}

fn examine_engine(home: &UserDirs) -> Result<String> {
    let engine = Engine::connect(home)?;
    let rootless = if engine.info.rootless { ", rootless" } else { "" };
    let mode = match engine.info.shares_files {
        true => "it can mount the host toolchain",
        false => "it cannot see your files, so an image is used",
    };
    Ok(format!("{} at {}{rootless}; {mode}", engine.info.version, engine.endpoint))
}

fn examine_git(workspace: &Workspace<'_>) -> Result<String> {
    let Some(git) = &workspace.project.git else {
        let message =
            "this is not a git repository, so pins are guarded only by this machine's ledger";
        return Err(problem(message, "run `git init`"));
    };
    if git.is_ignored(&workspace.project.workspace.join(MANIFEST))? {
        let message = "git ignores .keep/, so no clone or CI job gets the pins";
        return Err(problem(message, "take it out of .gitignore"));
    }
    if git.is_shallow() {
        let message = "this clone is shallow, so older records, and the commits on which tests first failed, are missing";
        return Err(problem(message, UNSHALLOW));
    }
    let trunk = match workspace.trunk()?.names.first() {
        Some(name) => format!("the trunk is `{name}`"),
        None => {
            let base = local_trunk(git)?.map_or("HEAD", |(name, _)| name);
            format!("no remote has a trunk, so changes are compared with {base}")
        }
    };
    Ok(format!("{}; {trunk}", Git::version()?))
}

fn examine_config(workspace: &Workspace<'_>) -> Result<String> {
    workspace.config()?;
    Ok(match workspace.store.read(config::PATH)? {
        Some(_) => format!("{} is valid", config::PATH),
        None => "none, so the defaults hold".into(),
    })
}

fn examine_pins(workspace: &Workspace<'_>) -> Result<String> {
    let audit = workspace.audit(&workspace.lock()?)?;
    match audit.changes.first() {
        Some(change) => Err(problem(&change.message, "`cargo keep check` shows the ways out")),
        None => Ok(format!("{} kept, and all as approved", count(audit.kept.len(), "test file"))),
    }
}
