//! The frames that pass between `cargo keep` and the supervisor. Both sides compile this file.
//!
//! A frame is its length, then its fields, each of which is its length and then its bytes. A length is
//! four bytes, most significant first.

pub type Frame = Vec<Vec<u8>>;

/// How the stamp of a directory starts.
pub const DIR_STAMP: &[u8] = b"folder ";

/// Why a connection to a port on which nothing listens fails.
pub const REFUSED: &str = "connection refused";

/// A sum of paths with their stamps, in any order, so that two listings can be compared without being sent.
pub fn tally<'a>(listing: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> String {
    let mut sum = 0u64;
    for (path, stamp) in listing {
        // FNV-1a with the high bits folded down, since std's hasher may differ between the two compilers.
        let mut hash = 0xcbf2_9ce4_8422_2325u64;
        for byte in &[stamp, b"/", path].concat() {
            hash = (hash ^ *byte as u64).wrapping_mul(0x0100_0000_01b3);
            hash ^= hash >> 29;
        }
        sum = sum.wrapping_add(hash);
    }
    sum.to_string()
}

pub fn encode<F: AsRef<[u8]>>(fields: &[F]) -> Vec<u8> {
    let length: usize = fields.iter().map(|field| 4 + field.as_ref().len()).sum();
    let mut bytes = Vec::with_capacity(4 + length);
    bytes.extend_from_slice(&(length as u32).to_be_bytes());
    for field in fields {
        bytes.extend_from_slice(&(field.as_ref().len() as u32).to_be_bytes());
        bytes.extend_from_slice(field.as_ref());
    }
    bytes
}

/// Takes the first frame out of `buffer`, once all of it has arrived.
pub fn take(buffer: &mut Vec<u8>) -> Option<Frame> {
    let (mut body, _) = split(buffer)?;
    let taken = 4 + body.len();
    let mut fields = Vec::new();
    while let Some((field, rest)) = split(body) {
        fields.push(field.to_vec());
        body = rest;
    }
    buffer.drain(..taken);
    Some(fields)
}

fn split(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let length = u32::from_be_bytes(bytes.get(..4)?.try_into().ok()?) as usize;
    Some((bytes[4..].get(..length)?, &bytes[4 + length..]))
}
