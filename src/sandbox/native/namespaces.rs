//! The namespaces level: the file system, network and processes that a container would have.

use std::cell::Cell;
use std::io::Read;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};

use super::enter::{Network, Spec};
use crate::model::digest::Digest;
use crate::model::outcome::NativeLevel;
use crate::sandbox::host::{HostView, NOBODY, SUPERVISOR, skeleton};
use crate::sandbox::local::build_variables;
use crate::sandbox::{Channel, Compiler, Role, Sandbox, SandboxInfo, child, layout};

pub struct NamespaceSandbox {
    view: HostView,
    info: SandboxInfo,
    /// The process whose network later supervisors join.
    gateway: Cell<Option<u32>>,
}

/// Sets up a sandbox with nothing in it. Ubuntu lets anyone make a user namespace, and then denies what it is for.
pub fn probe() -> Result<()> {
    let mut command = Spec { user: user(), ..Spec::default() }.command()?;
    let output = command.stdin(Stdio::null()).output().context("cannot try user namespaces")?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "user namespaces do not work here ({})", said.trim());
    Ok(())
}

/// The ids that we have in the sandbox. Root would keep its capabilities there, so it goes by another.
fn user() -> (u32, u32) {
    let inside = |id| if id == 0 { NOBODY } else { id };
    (inside(rustix::process::geteuid().as_raw()), inside(rustix::process::getegid().as_raw()))
}

impl NamespaceSandbox {
    pub fn open(view: HostView) -> Result<Self> {
        let compiler = Compiler::on_host(&view.config.home, &view.config.rustc)?;
        let skeleton = skeleton::archive(user()).context("cannot lay out the sandbox")?;
        let info = SandboxInfo {
            environment: super::environment(NativeLevel::Namespaces, &compiler),
            identity: view
                .identity(&compiler, ("namespaces", Digest::of(skeleton), build_variables())),
            build_name: "native".into(),
            compiler,
            paths: view.paths(),
        };
        Ok(Self { view, info, gateway: Cell::new(None) })
    }
}

impl Sandbox for NamespaceSandbox {
    fn info(&self) -> &SandboxInfo {
        &self.info
    }

    fn start(&self, role: Role) -> Result<Channel> {
        let config = &self.view.config;
        let spec = Spec {
            user: user(),
            network: match role {
                Role::Gateway => Network::Shared,
                _ => self.gateway.get().map_or(Network::Own, Network::Of),
            },
            binds: self.view.binds(&self.info, role)?,
            hidden: self.view.hidden(),
            scratch: layout::scratch_dirs(role),
            scratch_mib: role.memory_limit(config.memory),
            program: [SUPERVISOR.into()]
                .into_iter()
                .chain(super::limit_args(config, role))
                .collect(),
        };
        let mut command = spec.command()?;
        let mut process = child::spawn(
            command.envs(build_variables()).envs(self.view.variables()).env("HOME", layout::HOME),
        )?;
        // If it fails instead, its channel says why.
        if role == Role::Gateway
            && process.stdout.as_mut().is_some_and(|pipe| pipe.read_exact(&mut [0]).is_ok())
        {
            self.gateway.set(Some(process.id()));
        }
        child::connect(process)
    }
}
