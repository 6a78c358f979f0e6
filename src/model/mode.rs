//! The mode of a file.

use serde::{Deserialize, Serialize};

/// The three kinds of file that git tells apart, with its numbers for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    File = 0o100644,
    Executable = 0o100755,
    /// A symlink. Its bytes are the path that it leads to.
    Link = 0o120000,
}

impl Mode {
    /// Converts a mode as git or `stat` gives it. A directory, a submodule or a device has none.
    pub fn from_bits(bits: u32) -> Option<Self> {
        match bits & 0o170000 {
            0o120000 => Some(Self::Link),
            0o100000 if bits & 0o100 != 0 => Some(Self::Executable),
            0o100000 => Some(Self::File),
            _ => None,
        }
    }
}
