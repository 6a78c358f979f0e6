//! The paths in a sandbox that has a file system of its own. They are the same in each one.

use super::SandboxPaths;
use crate::model::path::SandboxPath;

pub const COPY: &str = "/keep/copy";
pub const TARGET: &str = "/keep/target";
pub const DOWNLOADS: &str = "/keep/downloads";
pub const VENDOR: &str = "/keep/vendor";
pub const HOME: &str = "/keep/home";

/// The paths in a sandbox that has this toolchain.
pub fn paths(sysroot: String, cargo: String, rustc: String) -> SandboxPaths {
    let [copy, target, downloads, vendor] = [COPY, TARGET, DOWNLOADS, VENDOR].map(SandboxPath::new);
    SandboxPaths { copy, target, downloads, vendor, sysroot, cargo, rustc }
}

/// The directories that start empty for a supervisor in `role`.
pub fn scratch_dirs(role: super::Role) -> Vec<String> {
    // Cargo compiles this path into tests as CARGO_TARGET_TMPDIR.
    let of_target = (role == super::Role::Test).then(|| format!("{TARGET}/tmp"));
    ["/tmp".to_owned(), HOME.to_owned()].into_iter().chain(of_target).collect()
}
