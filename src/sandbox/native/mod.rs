//! The native sandbox: isolation by the Linux kernel alone, with no engine and no privileges.

mod enter;
mod landlock;
mod namespaces;
mod root;

use std::sync::LazyLock;

use anyhow::Result;
use rustix::process::{Resource, Rlimit};

use super::host::HostView;
use super::{Compiler, NativeSupport, PROCESS_LIMIT, Role, Sandbox, SandboxConfig};
use crate::model::outcome::{Environment, NativeLevel, SandboxKind};
pub use enter::enter_if_asked;

/// Finds the level by trying it. The answer is not saved, since one home directory serves both an agent's
/// sandbox and the user's own shell.
pub fn support() -> &'static NativeSupport {
    static SUPPORT: LazyLock<NativeSupport> = LazyLock::new(|| {
        let support = match namespaces::probe() {
            Ok(()) => (Some(NativeLevel::Namespaces), "user namespaces work".into()),
            Err(error) => match landlock::probe() {
                Ok(()) => (Some(NativeLevel::Landlock), format!("{error:#}")),
                Err(lack) => (None, format!("{error:#}; {lack:#}")),
            },
        };
        tracing::debug!("native sandbox: {support:?}");
        NativeSupport { level: support.0, why: support.1 }
    });
    &SUPPORT
}

pub fn open(config: SandboxConfig) -> Result<Box<dyn Sandbox>> {
    let view = HostView::new(config);
    Ok(match support().require()? {
        NativeLevel::Namespaces => Box::new(namespaces::NamespaceSandbox::open(view)?),
        NativeLevel::Landlock => Box::new(landlock::LandlockSandbox::open(view)?),
    })
}

fn environment(level: NativeLevel, compiler: &Compiler) -> Environment {
    let detail = format!("{level}; toolchain {}", compiler.release);
    Environment { kind: SandboxKind::Native, detail, level: Some(level) }
}

/// The arguments that make a supervisor enforce the limits, which elsewhere is the engine's job.
fn limit_args(config: &SandboxConfig, role: Role) -> [String; 2] {
    [role.memory_limit(config.memory), PROCESS_LIMIT].map(|limit| limit.to_string())
}

/// The limit that leaves room for [`PROCESS_LIMIT`] beside `others`. The kernel does not hold root to it.
fn process_limit(others: u64) -> Rlimit {
    let present = rustix::process::getrlimit(Resource::Nproc).current.unwrap_or(u64::MAX);
    let limit = Some(present.min(others + u64::from(PROCESS_LIMIT)));
    Rlimit { current: limit, maximum: limit }
}
