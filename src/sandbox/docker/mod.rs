//! Docker, and engines that speak its API. Async code stays in this folder.

mod container;
mod endpoint;
mod engine;
mod host;

use anyhow::Result;

use super::{Sandbox, Setup};
use crate::model::event::Observer;
pub use engine::Engine;

pub(super) fn open(setup: Setup, _observer: &dyn Observer) -> Result<Box<dyn Sandbox>> {
    let engine = Engine::connect(&setup.home)?;
    Ok(Box::new(host::HostToolchain::open(engine, setup)?))
}
