//! The local sandbox: the same copy and supervisor, with a clean environment but no container.

use std::cell::OnceCell;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::channel::{Channel, Transport};
use super::{
    Compiler, Role, Sandbox, SandboxConfig, SandboxInfo, SandboxPaths, ScratchDirs,
    supervisor_build, text,
};
use crate::model::digest::Digest;
use crate::model::outcome::{Environment, SandboxKind};
use crate::model::path::SandboxPath;
use crate::os::{file, interrupt, locked};

/// The environment variables by which compilers and linkers find the system's own tools and libraries.
const PASSED_ON: &[&str] =
    &["PKG_CONFIG_PATH", "LIBRARY_PATH", "CPATH", "SDKROOT", "DEVELOPER_DIR", "LIBCLANG_PATH"];

pub struct LocalSandbox {
    config: SandboxConfig,
    info: SandboxInfo,
    variables: Vec<(String, String)>,
    /// The home and temporary directory of this run.
    scratch: OnceCell<(TempDir, interrupt::SignalGuard)>,
}

impl LocalSandbox {
    pub fn open(config: SandboxConfig) -> Result<Self> {
        let compiler = Compiler::on_host(&config.home, &config.rustc)?;
        let mut variables: Vec<_> = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .filter(|(name, _)| PASSED_ON.contains(&name.as_str()) || name.starts_with("NIX_"))
            .collect();
        variables.sort();
        let info = SandboxInfo {
            environment: Environment {
                kind: SandboxKind::Local,
                detail: format!("toolchain {}", compiler.release),
            },
            identity: Digest::of_json(&(
                "local",
                &compiler.version,
                text(&config.sysroot),
                &variables,
            )),
            build_name: "local".into(),
            compiler,
            paths: SandboxPaths {
                copy: SandboxPath::new(text(&config.copy)),
                target: SandboxPath::new(text(&config.checkout.cache.join("build/local"))),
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

    fn dir(&self) -> Result<&TempDir> {
        if let Some((dir, _)) = self.scratch.get() {
            return Ok(dir);
        }
        let dir = TempDir::with_prefix("keep").context("cannot make a temporary folder")?;
        ["home", "tmp"].iter().try_for_each(|name| file::make_dir(&dir.path().join(name)))?;
        file::remove(self.info.paths.target.join("tmp").as_ref())?;
        file::make_dir(self.info.paths.target.join("tmp").as_ref())?;
        let path = dir.path().to_owned();
        let guard = interrupt::SignalGuard::new(move || drop(file::remove(&path)));
        Ok(&self.scratch.get_or_init(|| (dir, guard)).0)
    }
}

impl Sandbox for LocalSandbox {
    fn info(&self) -> &SandboxInfo {
        &self.info
    }

    fn scratch(&self) -> Result<ScratchDirs> {
        let dir = self.dir()?.path();
        let dir = SandboxPath::new(text(dir));
        Ok(ScratchDirs { home: dir.join("home"), temporary: dir.join("tmp") })
    }

    fn can_read(&self, _: &[PathBuf]) -> bool {
        true
    }

    fn start(&self, _: Role) -> Result<Channel> {
        let program = supervisor_build::on_host(&self.config, &self.info.compiler)?;
        let scratch = self.dir()?.path();
        let mut command = Command::new(&program);
        command.env_clear().envs(self.variables.iter().cloned()).env("LANG", "C.UTF-8");
        command.env("HOME", scratch.join("home")).env("TMPDIR", scratch.join("tmp"));
        // In a group of its own it outlives a Ctrl-C for long enough to end the tests.
        command.process_group(0).current_dir("/");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child =
            command.spawn().with_context(|| format!("cannot run {}", program.display()))?;
        let mut stdin = child.stdin.take().context("the supervisor has no pipes")?;
        let mut stdout = child.stdout.take().context("the supervisor has no pipes")?;

        let (requests, unsent) = mpsc::channel::<Vec<u8>>();
        std::thread::spawn(move || {
            unsent.into_iter().try_for_each(|bytes| stdin.write_all(&bytes))
        });
        let (received, replies) = mpsc::sync_channel(64);
        std::thread::spawn(move || {
            let mut chunk = vec![0; 1 << 16];
            while let Ok(length @ 1..) = stdout.read(&mut chunk) {
                if received.send(Ok(chunk[..length].to_vec())).is_err() {
                    break;
                }
            }
        });
        let supervisor = Arc::new(Mutex::new((Some(requests), child)));
        let on_signal = supervisor.clone();
        let _guard = interrupt::SignalGuard::new(move || end(&on_signal));
        Ok(Channel::new(replies, Box::new(LocalTransport { supervisor, _guard })))
    }
}

/// The input of a supervisor, until it is closed, and its process.
type LocalSupervisor = Mutex<(Option<mpsc::Sender<Vec<u8>>>, Child)>;

fn end(supervisor: &LocalSupervisor) {
    let (requests, child) = &mut *locked(supervisor);
    *requests = None;
    let _ = child.wait();
}

struct LocalTransport {
    supervisor: Arc<LocalSupervisor>,
    _guard: interrupt::SignalGuard,
}

impl Transport for LocalTransport {
    fn send(&mut self, bytes: Vec<u8>) {
        if let Some(requests) = &locked(&self.supervisor).0 {
            let _ = requests.send(bytes);
        }
    }
}

impl Drop for LocalTransport {
    fn drop(&mut self) {
        end(&self.supervisor);
    }
}
