//! Docker, and engines that speak its API. Async code stays in this directory.

mod container;
mod endpoint;
mod engine;
mod host;
mod image;
mod network;
mod oneshot;
mod service;

use anyhow::Result;

use super::{Sandbox, SandboxConfig};
use crate::model::event::Observer;
pub use engine::Engine;

pub(super) fn open(config: SandboxConfig, observer: &dyn Observer) -> Result<Box<dyn Sandbox>> {
    let engine = Engine::connect(&config.home)?;
    if config.image.is_some() || !engine.info.shares_files {
        return Ok(Box::new(image::ImageSandbox::open(engine, config, observer)?));
    }
    Ok(Box::new(host::HostToolchainSandbox::open(engine, config)?))
}
