//! The local sandbox: the same copy and supervisor, with a clean environment but no container.

use std::cell::OnceCell;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::{
    Channel, Compiler, Role, Sandbox, SandboxConfig, SandboxInfo, SandboxPaths, ScratchDirs, child,
    supervisor_build, text,
};
use crate::model::digest::Digest;
use crate::model::outcome::{Environment, SandboxKind};
use crate::model::path::SandboxPath;
use crate::os::temporary::TempDir;
use crate::os::{file, interrupt};

/// The environment variables by which compilers and linkers find the system's own tools and libraries.
const PASSED_ON: &[&str] =
    &["PKG_CONFIG_PATH", "LIBRARY_PATH", "CPATH", "SDKROOT", "DEVELOPER_DIR", "LIBCLANG_PATH"];

/// Lists those of ours that are set, with Nix's. `NIX_CONFIG` may hold access tokens.
pub fn build_variables() -> Vec<(String, String)> {
    let is_passed =
        |name: &str| PASSED_ON.contains(&name) || name.starts_with("NIX_") && name != "NIX_CONFIG";
    let mut variables: Vec<_> = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
        .filter(|(name, _)| is_passed(name))
        .collect();
    variables.sort();
    variables
}

pub struct LocalSandbox {
    config: SandboxConfig,
    pub info: SandboxInfo,
    variables: Vec<(String, String)>,
    /// The home and temporary directory of this run.
    scratch: OnceCell<(TempDir, interrupt::SignalGuard)>,
}

impl LocalSandbox {
    /// Opens it with the build cache of this `name`.
    pub fn open(config: SandboxConfig, name: &str) -> Result<Self> {
        let compiler = Compiler::on_host(&config.home, &config.rustc)?;
        let mut variables = build_variables();
        let info = SandboxInfo {
            environment: Environment::new(
                SandboxKind::Local,
                format!("toolchain {}", compiler.release),
            ),
            identity: Digest::of_json(&(
                name,
                &compiler.version,
                text(&config.sysroot),
                &variables,
            )),
            build_name: name.into(),
            compiler,
            paths: SandboxPaths {
                copy: SandboxPath::new(text(&config.copy)),
                target: SandboxPath::new(text(&config.checkout.cache.join("build").join(name))),
                downloads: SandboxPath::new(text(&config.cargo_home)),
                vendor: SandboxPath::new(text(&config.vendor)),
                sysroot: text(&config.sysroot),
                cargo: text(&config.cargo),
                rustc: text(&config.rustc),
            },
        };
        // PATH is no part of the identity: git and cargo each put a directory of their own in front of it.
        let path = std::env::var("PATH").unwrap_or_default();
        let user = crate::os::env_var("USER").unwrap_or_else(|| super::USER.to_owned());
        variables.extend(["USER", "LOGNAME"].map(|name| (name.to_owned(), user.clone())));
        variables.push(("PATH".into(), format!("{}:{path}", config.sysroot.join("bin").display())));
        Ok(Self { config, info, variables, scratch: OnceCell::new() })
    }

    pub fn scratch_dir(&self) -> Result<&Path> {
        if let Some((dir, _)) = self.scratch.get() {
            return Ok(dir.path());
        }
        let dir = TempDir::new()?;
        ["home", "tmp"].iter().try_for_each(|name| file::make_dir(&dir.path().join(name)))?;
        file::remove(self.info.paths.target.join("tmp").as_ref())?;
        file::make_dir(self.info.paths.target.join("tmp").as_ref())?;
        let path = dir.path().to_owned();
        let guard = interrupt::SignalGuard::new(move || drop(file::remove(&path)));
        Ok(self.scratch.get_or_init(|| (dir, guard)).0.path())
    }

    /// Makes the command that starts a supervisor.
    pub fn command(&self) -> Result<Command> {
        let scratch = self.scratch_dir()?;
        let mut command =
            Command::new(supervisor_build::on_host(&self.config, &self.info.compiler)?);
        command.env_clear().envs(self.variables.iter().cloned());
        command.env("HOME", scratch.join("home")).env("TMPDIR", scratch.join("tmp"));
        Ok(command)
    }
}

impl Sandbox for LocalSandbox {
    fn info(&self) -> &SandboxInfo {
        &self.info
    }

    fn scratch(&self) -> Result<ScratchDirs> {
        let dir = SandboxPath::new(text(self.scratch_dir()?));
        Ok(ScratchDirs { home: dir.join("home"), temporary: dir.join("tmp") })
    }

    fn start(&self, _: Role) -> Result<Channel> {
        child::connect(child::spawn(&mut self.command()?)?)
    }
}
