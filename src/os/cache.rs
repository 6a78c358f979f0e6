//! Caches values that only save time. One that is missing, damaged or from another release is made again.
//!
//! The encoding has no field names, so a type with `skip_serializing_if` or `flatten` cannot be kept here.

use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::file;

const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// The checksum covers the release, because the encoding does not describe itself.
fn checksum(release: &str, body: &[u8]) -> [u8; 32] {
    Sha256::new().chain_update(release).chain_update(body).finalize().into()
}

pub fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    load_from_release(path, RELEASE)
}

/// Reads a value that `release` saved. `T` must have the layout that it had then.
pub fn load_from_release<T: DeserializeOwned>(path: &Path, release: &str) -> Option<T> {
    let read = || {
        let bytes = std::fs::read(path).map_err(|error| {
            if file::is_absent(&error) { "it is missing" } else { "it is unreadable" }
        })?;
        let verified =
            bytes.split_last_chunk::<32>().filter(|(body, sum)| checksum(release, body) == **sum);
        let (body, _) = verified.ok_or("it is damaged, or from another version")?;
        postcard::from_bytes(body).map_err(|_| "it holds a value of another type")
    };
    read().inspect_err(|why| tracing::debug!("cache miss: {}: {why}", path.display())).ok()
}

pub fn save<T: Serialize>(path: &Path, value: &T) -> Result<()> {
    let mut bytes = postcard::to_stdvec(value)?;
    bytes.extend(checksum(RELEASE, &bytes));
    file::write(path, &bytes, file::WriteMode::Cache)
}

/// Saves a value for a command that only reads, which must work where nothing can be written.
pub fn save_if_possible<T: Serialize>(path: &Path, value: &T) {
    let _ = save(path, value).inspect_err(|error| tracing::debug!("not cached: {error:#}"));
}

/// Loads the saved value, or else computes and saves a new one.
pub fn get_or_compute<T: Serialize + DeserializeOwned>(
    path: &Path,
    compute: impl FnOnce() -> Result<T>,
) -> Result<T> {
    if let Some(value) = load(path) {
        return Ok(value);
    }
    let value = compute()?;
    save(path, &value)?;
    Ok(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_value_is_not_read() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("value");
        save(&path, &vec![1u8, 2, 3]).unwrap();
        assert_eq!(load(&path), Some(vec![1u8, 2, 3]));
        let mut bytes = std::fs::read(&path).unwrap();
        bytes[1] ^= 1;
        std::fs::write(&path, bytes).unwrap();
        assert_eq!(load::<Vec<u8>>(&path), None);
    }
}
