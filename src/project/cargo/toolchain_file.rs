//! Reads `rust-toolchain` and `rust-toolchain.toml`.

use std::path::Path;

use toml::Table;

use super::value::{canonical_text, lookup};
use crate::model::path::{self, RepoPath};
use crate::project::tree::Files;

pub(super) const FILE_NAMES: [&str; 2] = ["rust-toolchain", "rust-toolchain.toml"];

/// A toolchain file that names a toolchain.
pub struct ToolchainFile {
    /// Its path in the tree, or from `/` if it was found on disk.
    pub path: String,
    /// The channel or the directory that the file names.
    pub toolchain: String,
    /// Whether it names a directory. The repository chooses those programs, so they are never run.
    pub is_path: bool,
}

impl ToolchainFile {
    /// The file that rustup would follow in the directory `workspace`.
    pub fn on_disk(workspace: &Path) -> Option<Self> {
        Self::nearest(&workspace.to_string_lossy(), |path| {
            std::fs::read_to_string(Path::new("/").join(path)).ok()
        })
    }

    pub fn in_tree(files: &Files, workspace: &RepoPath) -> Option<Self> {
        Self::nearest(workspace, |path| files.text(&RepoPath::new(path)))
    }

    fn nearest(dir: &str, read: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let (text, path) = path::ancestors(dir)
            .flat_map(|dir| FILE_NAMES.map(|name| path::join(dir, name)))
            .find_map(|path| Some((read(&path)?, path)))?;
        let text = text.trim_start_matches('\u{feff}');
        let toolchain = match text.parse::<Table>() {
            Ok(table) => {
                if let Some(dir) = lookup(&table, &["toolchain", "path"]) {
                    return Some(Self { path, toolchain: canonical_text(dir), is_path: true });
                }
                lookup(&table, &["toolchain", "channel"])?.as_str()?.to_owned()
            }
            Err(_) => text.trim().to_owned(),
        };
        Some(Self { path, is_path: toolchain.contains(['/', '\\']), toolchain })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_told_from_a_channel_in_both_formats() {
        for (text, expected) in [
            ("nightly\n", Some(("nightly", false))),
            ("\u{feff}toolchain.channel = '1.70'\r\n", Some(("1.70", false))),
            ("toolchain.components = ['clippy']", None),
            ("toolchain.path = 'x'", Some(("x", true))),
            ("toolchain.channel = '/x'", Some(("/x", true))),
            ("/x", Some(("/x", true))),
        ] {
            let file = ToolchainFile::nearest("", |_| Some(text.to_owned()));
            let found = file.as_ref().map(|file| (file.toolchain.as_str(), file.is_path));
            assert_eq!(found, expected, "{text}");
        }
    }
}
