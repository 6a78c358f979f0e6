//! The one way to overwrite or remove a file that is the user's. An editor may save it at any moment, so it is first
//! compared with what the command read.

use std::ffi::OsStr;
use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result};

use super::file::{self, WriteMode};
use crate::model::mode::Mode;
use crate::model::problem::SavedMeanwhile;

/// A fingerprint of a file's bytes or a symlink's target as they were read, or of the file's absence.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Seen(Option<u64>);

impl Seen {
    pub const ABSENT: Self = Self(None);

    pub fn of(bytes: Option<&[u8]>) -> Self {
        Self(bytes.map(|bytes| {
            let mut hasher = DefaultHasher::new();
            hasher.write(bytes);
            hasher.finish()
        }))
    }

    /// Reads `path` now. A directory counts as absent.
    pub fn at(path: &Path) -> Result<Self> {
        let bytes = match fs::read_link(path) {
            Ok(target) => Some(target.into_os_string().into_encoded_bytes()),
            Err(_) if !path.is_file() => None,
            Err(_) => file::read_if_present(path)?,
        };
        Ok(Self::of(bytes.as_deref()))
    }
}

/// Makes `path` hold `new`, or removes it for `None`. If it is no longer as it was `seen`, it is left alone and the
/// error is [`SavedMeanwhile`]. A file keeps its permissions.
pub fn replace(path: &Path, seen: Seen, new: Option<(Mode, &[u8])>) -> Result<()> {
    let is_as_seen = || match Seen::at(path)? == seen {
        true => Ok(()),
        false => Err(SavedMeanwhile(path.display().to_string()).into()),
    };
    let context = || format!("cannot write {}", path.display());
    let Some((mode, bytes)) = new.filter(|(mode, _)| *mode != Mode::Link) else {
        is_as_seen()?;
        if seen != Seen::ABSENT {
            fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        let Some((_, target)) = new else { return Ok(()) };
        path.parent().map(file::make_dir).transpose()?;
        return std::os::unix::fs::symlink(OsStr::from_bytes(target), path).with_context(context);
    };
    let before =
        fs::symlink_metadata(path).ok().filter(|found| Mode::from_bits(found.mode()) == Some(mode));
    let kind = if mode == Mode::Executable { WriteMode::Script } else { WriteMode::Durable };
    file::write_if(path, bytes, kind, is_as_seen)?;
    before
        .map_or(Ok(()), |before| fs::set_permissions(path, before.permissions()))
        .with_context(context)
}

/// Replaces a text file whose bytes were `old`.
pub fn replace_text(path: &Path, old: Option<&[u8]>, new: &str) -> Result<()> {
    replace(path, Seen::of(old), Some((Mode::File, new.as_bytes())))
}
