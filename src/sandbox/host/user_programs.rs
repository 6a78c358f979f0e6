//! The programs on the user's PATH that lie outside the system directories, such as a Python from pyenv.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use super::skeleton::SYSTEM_DIRS;

/// The entries that an installation needs beside its `bin`. Its directory is never shown whole, since many tools keep
/// their credentials there.
const INSTALLED: &[&str] =
    &["lib", "lib64", "libexec", "include", "share", "versions", "version", "pyvenv.cfg"];

#[derive(Default)]
pub struct UserPrograms {
    /// The directories to add to the sandbox's PATH.
    pub path: Vec<PathBuf>,
    /// The absolute paths to mount read-only, each where it is on the host.
    pub mounts: Vec<PathBuf>,
}

impl UserPrograms {
    /// Searches a PATH. Nothing in `hidden` is mounted, and `home` is never taken for an installation.
    pub fn find(search_path: &OsStr, hidden: &[&Path], home: Option<&Path>) -> Self {
        let may_show = |path: &Path| {
            let Ok(real) = path.canonicalize() else { return false };
            let is_private = |dir: &&Path| {
                path.starts_with(dir) || real.starts_with(dir) || dir.starts_with(&real)
            };
            !hidden.iter().any(is_private) && !home.is_some_and(|home| home.starts_with(&real))
        };
        let is_plain = |path: &Path| {
            path.is_absolute() && path.components().all(|part| part != Component::ParentDir)
        };
        let mut found = Self::default();
        for dir in std::env::split_paths(search_path) {
            // git puts its own directory there for a hook, which must not change the sandbox's identity.
            let is_usable = is_plain(&dir) && dir.is_dir() && !dir.ends_with("git-core");
            if !is_usable || !may_show(&dir) || found.path.contains(&dir) {
                continue;
            }
            found.path.push(dir.clone());
            if SYSTEM_DIRS.iter().any(|system| dir.starts_with(system)) {
                continue;
            }
            // The home directory and `~/.local` have a `bin` too, and a `share` that is no part of it.
            let is_personal = |prefix: &Path| Some(prefix) == home || prefix.ends_with(".local");
            let is_conventional = dir.ends_with("bin") || dir.ends_with("shims");
            if let Some(prefix) = dir.parent().filter(|dir| is_conventional && !is_personal(dir)) {
                let beside = INSTALLED.iter().map(|name| prefix.join(name));
                found.mounts.extend(beside.filter(|path| may_show(path)));
            }
            found.mounts.push(dir);
        }
        found.mounts.sort();
        found.mounts.dedup_by(|inner, outer| inner.starts_with(outer));
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_installation_is_shown_and_nothing_personal_is() {
        let top = tempfile::tempdir().unwrap();
        let home = top.path().canonicalize().unwrap();
        let dirs = [".tool/bin", ".tool/lib", ".tool/tokens", ".local/bin", ".local/share"];
        for dir in dirs.iter().chain(&["bin", "share", "project/bin"]) {
            std::fs::create_dir_all(home.join(dir)).unwrap();
        }
        let on_path = ["", ".tool/bin", ".local/bin", "bin", "project/bin", "absent", "bin/.."];
        let search_path = std::env::join_paths(on_path.map(|dir| home.join(dir))).unwrap();
        let found = UserPrograms::find(&search_path, &[&home.join("project")], Some(&home));
        let shown = [".local/bin", ".tool/bin", ".tool/lib", "bin"];
        assert_eq!(found.mounts, shown.map(|dir| home.join(dir)));
    }
}
