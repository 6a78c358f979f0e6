//! The supervisor's source, and its executable for the host's toolchain.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use super::{Compiler, SandboxConfig};
use crate::model::digest::Digest;
use crate::model::problem::problem;
use crate::os::{cache, file};

pub const SOURCES: [(&str, &str); 9] = [
    ("main.rs", include_str!("../../templates/supervisor/main.rs")),
    ("cache.rs", include_str!("../../templates/supervisor/cache.rs")),
    ("files.rs", include_str!("../../templates/supervisor/files.rs")),
    ("frame.rs", include_str!("../../templates/supervisor/frame.rs")),
    ("manner.rs", include_str!("../../templates/supervisor/manner.rs")),
    ("process.rs", include_str!("../../templates/supervisor/process.rs")),
    ("sockets.rs", include_str!("../../templates/supervisor/sockets.rs")),
    ("system.rs", include_str!("../../templates/supervisor/system.rs")),
    ("watch.rs", include_str!("../../templates/supervisor/watch.rs")),
];

/// It spends its time waiting, so optimising it would only make the first run slower.
pub const RUSTC_ARGS: &[&str] = &[
    "main.rs",
    "--edition=2021",
    "--crate-name=supervisor",
    "--cap-lints=allow",
    "-Cpanic=abort",
    "-Cstrip=symbols",
];

/// Compiles it unless an undamaged one is cached.
pub fn on_host(setup: &SandboxConfig, compiler: &Compiler) -> Result<PathBuf> {
    let key = Digest::of_json(&(SOURCES, RUSTC_ARGS, &compiler.version));
    let executable = setup.home.tools().join(format!("supervisor-{}", key.short()));
    let receipt = executable.with_extension("sum");
    let is_whole =
        |sum: Digest| std::fs::read(&executable).is_ok_and(|bytes| Digest::of(bytes) == sum);
    let can_run =
        std::fs::metadata(&executable).is_ok_and(|found| found.permissions().mode() & 1 != 0);
    if can_run && cache::load(&receipt).is_some_and(is_whole) {
        return Ok(executable);
    }

    file::make_dir(&setup.home.tools())?;
    let scratch =
        tempfile::tempdir_in(setup.home.tools()).context("cannot make a folder to compile in")?;
    for (name, source) in SOURCES {
        file::write(&scratch.path().join(name), source.as_bytes(), file::Kind::Cache)?;
    }
    let mut rustc = Command::new(&setup.rustc);
    let output = rustc.args(RUSTC_ARGS).current_dir(&scratch).stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("cannot run {}", setup.rustc.display()))?;
    if !output.status.success() {
        return Err(problem(
            format!(
                "cannot compile the test supervisor:\n{}",
                String::from_utf8_lossy(&output.stderr).trim()
            ),
            "check that the disk has room, and that `cargo build` works on a new project",
        ));
    }
    let built = scratch.path().join("supervisor");
    let sum = Digest::of(file::read(&built)?);
    // A container runs it as another user.
    std::fs::set_permissions(&built, std::fs::Permissions::from_mode(0o755))
        .and_then(|()| std::fs::rename(&built, &executable))
        .with_context(|| format!("cannot write {}", executable.display()))?;
    cache::save(&receipt, &sum)?;
    Ok(executable)
}
