//! Removes what we hold for one checkout. The ledger stays.

use anyhow::Result;

use crate::model::problem::{NoEngine, count};
use crate::os::file;
use crate::os::lock::Lock;
use crate::sandbox::docker::Engine;
use crate::ui::action_log::{ActionLog, StepKind};
use crate::workspace::Workspace;

pub fn mebibytes(bytes: u64) -> String {
    format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20))
}

pub fn clean(workspace: &Workspace<'_>) -> Result<ActionLog> {
    let _lock = Lock::take(&workspace.checkout.cache_lock, "the build cache", workspace.frontend)?;
    let mut log = ActionLog::default();
    match Engine::connect(&workspace.home) {
        Ok(engine) => {
            let objects = count(engine.remove_all(&workspace.checkout.label)?, "object");
            log.step(StepKind::Removed, format!("{objects} from the engine"));
        }
        Err(error) if error.is::<NoEngine>() => {
            log.step(StepKind::Skipped, "containers, volumes and images, since no engine answered")
        }
        Err(error) => return Err(error),
    }
    let size = file::size_of(&workspace.checkout.cache);
    if !workspace.checkout.remove_cache()? {
        log.step(StepKind::Skipped, "the scratch copy, in which an agent is working");
    }
    let size = size.saturating_sub(file::size_of(&workspace.checkout.cache));
    file::remove(&workspace.checkout.runs)?;
    log.step(StepKind::Removed, format!("{} of copies and builds", mebibytes(size)));
    Ok(log)
}
