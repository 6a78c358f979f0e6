//! Values that only save time. One that is missing or damaged is simply made again.
//!
//! The encoding has no field names, so a type with `skip_serializing_if` or `flatten` cannot be kept here.

use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::file;

/// The encoding does not describe itself, so a value from another version must not be read at all.
fn checksum(body: &[u8]) -> [u8; 32] {
    Sha256::new().chain_update(env!("CARGO_PKG_VERSION")).chain_update(body).finalize().into()
}

pub fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let bytes = std::fs::read(path).ok()?;
    let (body, sum) = bytes.split_last_chunk::<32>()?;
    (checksum(body) == *sum).then(|| postcard::from_bytes(body).ok())?
}

pub fn save<T: Serialize>(path: &Path, value: &T) -> Result<()> {
    let mut bytes = postcard::to_stdvec(value)?;
    bytes.extend(checksum(&bytes));
    file::write(path, &bytes, file::Kind::Cache)
}

/// The saved value, or else a new one, which is saved.
pub fn remembered<T: Serialize + DeserializeOwned>(
    path: &Path,
    make: impl FnOnce() -> Result<T>,
) -> Result<T> {
    if let Some(value) = load(path) {
        return Ok(value);
    }
    let value = make()?;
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
