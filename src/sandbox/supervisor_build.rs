//! The supervisor's source, and its executable for the host's toolchain.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::compiler::run_rustc;
use super::{Compiler, SandboxConfig};
use crate::model::digest::Digest;
use crate::model::problem::problem;
use crate::os::file_stat::FileStat;
use crate::os::{cache, file};

/// The name and text of each source file.
pub const SOURCES: [(&str, &str); 11] = [
    ("main.rs", include_str!("../../supervisor/main.rs")),
    ("cache.rs", include_str!("../../supervisor/cache.rs")),
    ("encoding.rs", include_str!("../../supervisor/encoding.rs")),
    ("event_loop.rs", include_str!("../../supervisor/event_loop.rs")),
    ("files.rs", include_str!("../../supervisor/files.rs")),
    ("limits.rs", include_str!("../../supervisor/limits.rs")),
    ("process.rs", include_str!("../../supervisor/process.rs")),
    ("protocol.rs", include_str!("../../supervisor/protocol.rs")),
    ("sockets.rs", include_str!("../../supervisor/sockets.rs")),
    ("system.rs", include_str!("../../supervisor/system.rs")),
    ("watch.rs", include_str!("../../supervisor/watch.rs")),
];

/// The arguments that compile it. It spends its time waiting, so optimising it would only make the first run slower.
pub fn rustc_args(compiler: &Compiler) -> Vec<&'static str> {
    let mut args =
        vec!["main.rs", "--edition=2021", "--crate-name=supervisor", "--cap-lints=allow"];
    args.extend(["-Cpanic=abort", "-Cstrip=symbols"]);
    args.extend((compiler.minor() < 64).then_some("--cfg=before_rust_1_64"));
    args
}

/// Returns the executable's path, after compiling it unless an undamaged one is cached.
pub fn on_host(config: &SandboxConfig, compiler: &Compiler) -> Result<PathBuf> {
    let key = Digest::of_json(&(
        SOURCES.map(|(_, text)| Digest::of(text)),
        rustc_args(compiler),
        &compiler.version,
    ));
    let executable = config.home.tools().join(format!("supervisor-{}", key.short()));
    let checksum_path = executable.with_extension("sum");
    let is_intact = |(sum, stat): (Digest, Option<FileStat>)| {
        stat == FileStat::of(&executable)
            || std::fs::read(&executable).is_ok_and(|bytes| Digest::of(bytes) == sum)
    };
    let can_run =
        std::fs::metadata(&executable).is_ok_and(|metadata| metadata.permissions().mode() & 1 != 0);
    if can_run && cache::load(&checksum_path).is_some_and(is_intact) {
        return Ok(executable);
    }

    file::make_dir(&config.home.tools())?;
    let scratch = tempfile::tempdir_in(config.home.tools())
        .context("cannot make a directory to compile in")?;
    for (name, source) in SOURCES {
        file::write(&scratch.path().join(name), source.as_bytes(), file::WriteMode::Cache)?;
    }
    let output = run_rustc(&config.rustc, &rustc_args(compiler), scratch.path())?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(problem(
            format!("cannot compile the test supervisor:\n{}", stderr.trim()),
            "check that the disk has room, and that `cargo build` works on a new project",
        ));
    }
    let built = scratch.path().join("supervisor");
    let sum = Digest::of(file::read(&built)?);
    // A container runs it as another user.
    std::fs::set_permissions(&built, std::fs::Permissions::from_mode(0o755))
        .and_then(|()| std::fs::rename(&built, &executable))
        .with_context(|| format!("cannot write {}", executable.display()))?;
    cache::save(&checksum_path, &(sum, FileStat::of(&executable)))?;
    Ok(executable)
}
