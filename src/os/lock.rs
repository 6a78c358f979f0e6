//! Locks between processes. The system releases one when its holder dies.

use std::fs::{File, TryLockError};
use std::path::Path;

use anyhow::{Context, Result};

use crate::model::event::{Event, Observer};

pub struct Lock {
    _file: File,
    /// Whether another process held it first.
    pub has_waited: bool,
}

impl Lock {
    /// Waits for the lock, saying so if it has to.
    pub fn take(path: &Path, what: &str, observer: &dyn Observer) -> Result<Self> {
        if let Some(lock) = Self::try_take(path)? {
            return Ok(lock);
        }
        observer.notify(Event::Waiting(what));
        let file = open(path)?;
        file.lock().with_context(|| format!("cannot lock {}", path.display()))?;
        Ok(Self { _file: file, has_waited: true })
    }

    pub fn try_take(path: &Path) -> Result<Option<Self>> {
        let file = open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { _file: file, has_waited: false })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => {
                Err(error).with_context(|| format!("cannot lock {}", path.display()))
            }
        }
    }
}

fn open(path: &Path) -> Result<File> {
    let made = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    made.and_then(|()| File::options().create(true).append(true).open(path))
        // A file that cannot be written can still be locked, and so can a directory.
        .or_else(|error| File::open(path).map_err(|_| error))
        .with_context(|| format!("cannot open {}", path.display()))
}
