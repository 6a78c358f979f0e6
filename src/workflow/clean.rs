//! Removing what we hold for one checkout. The ledger stays.

use anyhow::Result;

use super::Workspace;
use crate::model::problem::{NoEngine, count};
use crate::model::report::ActionLog;
use crate::os::file;
use crate::os::lock::Lock;
use crate::sandbox::docker::Engine;

pub(super) fn mebibytes(bytes: u64) -> String {
    format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20))
}

impl Workspace<'_> {
    pub fn clean(&self) -> Result<ActionLog> {
        let (_lock, mut done) = (
            Lock::take(&self.checkout.cache_lock, "the build cache", self.frontend)?,
            ActionLog::default(),
        );
        match Engine::connect(&self.home) {
            Ok(engine) => done.step(
                "Removed",
                format!(
                    "{} from the engine",
                    count(engine.remove_all(&self.checkout.label)?, "object")
                ),
            ),
            Err(error) if error.is::<NoEngine>() => {
                done.step("Skipped", "containers, volumes and images, since no engine answered")
            }
            Err(error) => return Err(error),
        }
        let size = file::size_of(&self.checkout.cache);
        file::remove(&self.checkout.cache)?;
        file::remove(&self.checkout.runs)?;
        done.step("Removed", format!("{} of copies and builds", mebibytes(size)));
        Ok(done)
    }
}
