//! The local sandbox: the same copy and supervisor, with a clean environment but no container.

use std::cell::OnceCell;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError, mpsc};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::channel::{Channel, Link};
use super::supervisor::Supervisor;
use super::{Compiler, Paths, Role, Sandbox, SandboxConfig, SandboxInfo, Scratch, program, text};
use crate::model::digest::Digest;
use crate::model::verdict::{Environment, SandboxKind};
use crate::os::{file, interrupt};

/// How compilers and linkers find the system's own tools and libraries.
const PASSED_ON: &[&str] =
    &["PKG_CONFIG_PATH", "LIBRARY_PATH", "CPATH", "SDKROOT", "DEVELOPER_DIR", "LIBCLANG_PATH"];

pub struct Local {
    setup: SandboxConfig,
    info: SandboxInfo,
    variables: Vec<(String, String)>,
    /// The home and temporary directory of this run.
    scratch: OnceCell<(TempDir, interrupt::Guard)>,
}

impl Local {
    pub fn open(setup: SandboxConfig) -> Result<Self> {
        let compiler = Compiler::on_host(&setup.home, &setup.rustc)?;
        let all = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let mut variables: Vec<_> = all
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
                text(&setup.sysroot),
                &variables,
            )),
            build_name: "local".into(),
            compiler,
            paths: Paths {
                copy: text(&setup.copy),
                target: text(&setup.checkout.cache.join("build/local")),
                downloads: text(&setup.cargo_home),
                vendor: text(&setup.vendor),
                sysroot: text(&setup.sysroot),
                cargo: text(&setup.cargo),
                rustc: text(&setup.rustc),
            },
        };
        // PATH is no part of the identity: git and cargo each put a directory of their own in front of it.
        let path = std::env::var("PATH").unwrap_or_default();
        let user = crate::os::variable("USER").unwrap_or_else(|| super::USER.to_owned());
        variables.extend(["USER", "LOGNAME"].map(|name| (name.to_owned(), user.clone())));
        variables.push(("PATH".into(), format!("{}:{path}", setup.sysroot.join("bin").display())));
        Ok(Self { setup, info, variables, scratch: OnceCell::new() })
    }

    fn dir(&self) -> Result<&TempDir> {
        if let Some((dir, _)) = self.scratch.get() {
            return Ok(dir);
        }
        let dir = tempfile::Builder::new()
            .prefix("keep")
            .tempdir()
            .context("cannot make a temporary folder")?;
        ["home", "tmp"].iter().try_for_each(|name| file::make_dir(&dir.path().join(name)))?;
        file::remove(&PathBuf::from(&self.info.paths.target).join("tmp"))?;
        file::make_dir(&PathBuf::from(&self.info.paths.target).join("tmp"))?;
        let path = dir.path().to_owned();
        let guard = interrupt::Guard::new(move || drop(file::remove(&path)));
        Ok(&self.scratch.get_or_init(|| (dir, guard)).0)
    }
}

impl Sandbox for Local {
    fn info(&self) -> &SandboxInfo {
        &self.info
    }

    fn scratch(&self) -> Result<Scratch> {
        let dir = self.dir()?.path();
        Ok(Scratch { home: text(&dir.join("home")), temporary: text(&dir.join("tmp")) })
    }

    fn can_read(&self, _: &[PathBuf]) -> bool {
        true
    }

    fn start(&self, _: Role) -> Result<Channel> {
        let (program, scratch) =
            (program::on_host(&self.setup, &self.info.compiler)?, self.dir()?.path());
        let mut command = Command::new(&program);
        command.env_clear().envs(self.variables.iter().cloned()).env("LANG", "C.UTF-8");
        command.env("HOME", scratch.join("home")).env("TMPDIR", scratch.join("tmp"));
        // In a group of its own it outlives a Ctrl-C for long enough to end the tests.
        command
            .process_group(0)
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child =
            command.spawn().with_context(|| format!("cannot run {}", program.display()))?;
        let (mut stdin, mut stdout) =
            child.stdin.take().zip(child.stdout.take()).context("the supervisor has no pipes")?;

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
        let running = Running(Arc::new(Mutex::new((Some(requests), child))));
        let on_signal = running.clone();
        let link = LocalLink { running, _guard: interrupt::Guard::new(move || on_signal.end()) };
        Ok(Channel { replies, link: Box::new(link) })
    }

    fn sync(&self, _: &mut Supervisor) -> Result<()> {
        Ok(())
    }
}

type Requests = mpsc::Sender<Vec<u8>>;

#[derive(Clone)]
struct Running(Arc<Mutex<(Option<Requests>, Child)>>);

impl Running {
    fn end(&self) {
        let (requests, child) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *requests = None;
        let _ = child.wait();
    }
}

struct LocalLink {
    running: Running,
    _guard: interrupt::Guard,
}

impl Link for LocalLink {
    fn send(&mut self, bytes: Vec<u8>) {
        if let Some(requests) = &self.running.0.lock().unwrap_or_else(PoisonError::into_inner).0 {
            let _ = requests.send(bytes);
        }
    }

    fn ended_cleanly(&mut self) {}
}

impl Drop for LocalLink {
    fn drop(&mut self) {
        self.running.end();
    }
}
