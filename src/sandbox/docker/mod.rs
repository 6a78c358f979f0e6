//! Docker, and engines that speak its API. Async code stays in this directory.

mod container;
mod endpoint;
mod engine;
mod errand;
mod host;
mod image;
mod network;
mod service;
mod skeleton;
mod user_programs;

use anyhow::Result;

use super::{Sandbox, SandboxConfig, Scratch};
use crate::model::event::Observer;
pub use engine::Engine;

pub(super) fn open(setup: SandboxConfig, observer: &dyn Observer) -> Result<Box<dyn Sandbox>> {
    let engine = Engine::connect(&setup.home)?;
    if setup.image.is_some() || !engine.info.shares_files {
        return Ok(Box::new(image::InImage::open(engine, setup, observer)?));
    }
    Ok(Box::new(host::HostToolchain::open(engine, setup)?))
}

pub(super) fn scratch() -> Scratch {
    Scratch { home: container::HOME.into(), temporary: "/tmp".into() }
}
