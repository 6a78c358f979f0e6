//! The namespaces level: the file system, network and processes that a container would have.

use std::cell::Cell;
use std::sync::Mutex;

use anyhow::{Context, Result, anyhow};

use super::enter::{Helper, Network, Spec};
use crate::model::digest::Digest;
use crate::model::outcome::NativeLevel;
use crate::os::locked;
use crate::sandbox::host::{HostView, NOBODY, SUPERVISOR, skeleton};
use crate::sandbox::local::build_variables;
use crate::sandbox::{Channel, Compiler, Role, Sandbox, SandboxInfo, layout};

pub struct NamespaceSandbox {
    view: HostView,
    info: SandboxInfo,
    /// The process whose network later supervisors join.
    gateway: Cell<Option<u32>>,
}

/// The helper of the probe, until a sandbox takes it.
static SPARE: Mutex<Option<Helper>> = Mutex::new(None);

/// Sets up a sandbox with nothing in it. Ubuntu lets anyone make a user namespace, and then denies what it is for.
pub fn probe() -> Result<()> {
    *locked(&SPARE) = Some(tried_helper()?);
    Ok(())
}

fn tried_helper() -> Result<Helper> {
    Helper::start(user(), Network::Tried)
        .map_err(|error| anyhow!("user namespaces do not work here ({error:#})"))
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
        let helper = match (role, self.gateway.get()) {
            // Others join its network, which must be there by then.
            (Role::Gateway, _) => locked(&SPARE).take().map_or_else(tried_helper, Ok)?,
            (_, Some(gateway)) => Helper::start(user(), Network::Of(gateway))?,
            (_, None) => {
                locked(&SPARE).take().map_or_else(|| Helper::start(user(), Network::Own), Ok)?
            }
        };
        if role == Role::Gateway {
            self.gateway.set(Some(helper.id()));
        }
        let ours = self.view.variables().into_iter().chain([("HOME", layout::HOME.into())]);
        helper.run(&Spec {
            user: user(),
            binds: self.view.binds(&self.info, role)?,
            hidden: self.view.hidden(),
            scratch: layout::scratch_dirs(role),
            scratch_mib: role.memory_limit(config.memory),
            program: [SUPERVISOR.into()]
                .into_iter()
                .chain(super::limit_args(config, role))
                .collect(),
            variables: build_variables()
                .into_iter()
                .chain(ours.map(|(name, value)| (name.into(), value)))
                .collect(),
        })
    }
}
