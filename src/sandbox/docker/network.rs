//! The network of a run that has services: one container's loopback, which all the others join. The engine
//! has no network to make or to leave behind, and there is no interface that could lead out.

use std::sync::{Arc, OnceLock};

use bollard::models::{ContainerCreateBody, Mount};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::sandbox::layout::{COPY, DOWNLOADS, TARGET, VENDOR};

#[derive(Default)]
pub struct Network {
    /// The gateway, as the engine's `container:NAME`.
    mode: OnceLock<String>,
    /// A lock that is held while the gateway starts.
    starting: Arc<Mutex<()>>,
}

/// A future that resolves once a container may be created. Its output is held until that container has started.
pub type StartPermit = BoxFuture<'static, Option<OwnedMutexGuard<()>>>;

impl Network {
    pub fn mode(&self) -> Option<&String> {
        self.mode.get()
    }

    /// Makes the container `name` the gateway.
    pub fn create(&self, name: &str, body: &mut ContainerCreateBody) -> StartPermit {
        self.mode.get_or_init(|| format!("container:{name}"));
        // Containers that join are given its /etc/hosts, so that must be the engine's and not a file of the host's.
        body.network_disabled = None;
        let unused = [COPY, TARGET, VENDOR, DOWNLOADS, "/etc/hosts"];
        let is_needed = |mount: &Mount| {
            !mount.target.iter().any(|target| unused.iter().any(|dir| target.starts_with(dir)))
        };
        body.host_config.get_or_insert_default().mounts.get_or_insert_default().retain(is_needed);
        std::future::ready(self.starting.clone().try_lock_owned().ok()).boxed()
    }

    /// Puts a container on the network, if there is one.
    pub fn join(&self, body: &mut ContainerCreateBody) -> StartPermit {
        if let Some(mode) = self.mode() {
            // With networking disabled, the engine would silently give it a loopback of its own.
            body.network_disabled = None;
            body.hostname = None;
            body.host_config.get_or_insert_default().network_mode = Some(mode.clone());
        }
        self.starting.clone().lock_owned().map(|_| None).boxed()
    }
}
