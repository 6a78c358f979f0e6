//! The environment variables that `cargo test` would give a test binary, which we run without cargo.
//! Each sandbox sets `HOME`, `PATH`, `LANG` and the like itself.

use cargo_metadata::{Artifact, BuildScript};

use super::RunContext;
use super::build_output::BuildOutput;
use super::cargo::common_variables;
use crate::project::cargo::config::is_allowed_variable;
use crate::project::cargo::layout::Package;
use crate::project::cargo::resolve::Resolution;

/// insta can be told to pass or to rewrite by a file in the project, and these outrank that.
const FIXED: &[(&str, &str)] = &[
    ("INSTA_UPDATE", "no"),
    ("INSTA_FORCE_PASS", "0"),
    ("INSTA_FORCE_UPDATE", "0"),
    ("INSTA_FORCE_UPDATE_SNAPSHOTS", "0"),
];

pub fn fixed() -> impl Iterator<Item = (String, String)> {
    FIXED.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned()))
}

/// The environment variables that hold the services' addresses, once they are up.
pub fn of_services(context: &RunContext<'_>) -> Vec<(String, String)> {
    super::services::variables(context)
        .into_iter()
        .filter(|(name, _)| is_allowed_variable(name))
        .collect()
}

pub fn for_test(
    context: &RunContext<'_>,
    package: &Package,
    resolution: &Resolution,
    built: &BuildOutput,
    artifact: &Artifact,
) -> Vec<(String, String)> {
    let info = context.sandbox.info();
    let mut variables = common_variables(context);
    let mut set = |name: &str, value: &str| variables.push((name.to_owned(), value.to_owned()));

    context.config.backtrace.iter().for_each(|value| set("RUST_BACKTRACE", value));
    for (name, value, is_path) in context.snapshot.cargo_config.variables() {
        set(name, &if is_path { format!("{}/{value}", info.paths.copy) } else { value.to_owned() });
    }
    for script in built.scripts.iter().filter(|script| script.package_id == artifact.package_id) {
        set("OUT_DIR", script.out_dir.as_str());
        script
            .env
            .iter()
            .filter(|(name, _)| is_allowed_variable(name))
            .for_each(|(name, value)| set(name, value));
    }
    for (name, value) in
        resolution.packages.get(&package.name).iter().flat_map(|resolved| &resolved.variables)
    {
        set(name, value);
    }
    for program in &built.programs {
        let is_ours = program.package_id == artifact.package_id && program.target.is_bin();
        if let Some(path) = program.executable.as_ref().filter(|_| is_ours) {
            set(&format!("CARGO_BIN_EXE_{}", program.target.name), path.as_str());
        }
    }
    of_services(context).iter().for_each(|(name, value)| set(name, value));
    set("CARGO", &info.paths.cargo);
    set("CARGO_MANIFEST_DIR", &context.in_sandbox(&package.dir));
    set("CARGO_MANIFEST_PATH", &context.in_sandbox(&package.manifest()));
    // Without it insta runs `cargo metadata` in every test.
    set("INSTA_WORKSPACE_ROOT", &context.workspace_in_sandbox());

    variables.extend(fixed());
    let name = if info.compiler.host.contains("apple") {
        "DYLD_FALLBACK_LIBRARY_PATH"
    } else {
        "LD_LIBRARY_PATH"
    };
    let mut dirs = Vec::new();
    if may_load_libraries(context, package, built, artifact) {
        dirs = library_dirs(context, built, artifact);
    }
    dirs.extend(variables.iter().rfind(|(set, _)| set == name).map(|(_, own)| own.clone()));
    variables.push((name.to_owned(), dirs.join(":")));
    variables
}

/// Whether a test may need a library from the build or the toolchain. Naming their directories is not free:
/// the loader tries some twenty paths in each, at the start of every test.
fn may_load_libraries(
    context: &RunContext<'_>,
    package: &Package,
    built: &BuildOutput,
    artifact: &Artifact,
) -> bool {
    let compiler = &context.sandbox.info().compiler;
    let links =
        |script: &BuildScript| !script.linked_libs.is_empty() || !script.linked_paths.is_empty();
    let config = context.snapshot.cargo_config.for_host(&compiler.host).to_string();
    !built.library_dirs.is_empty()
        || package.build_script.is_some()
        || built.scripts.iter().any(links)
        // These are linked to std, or to the compiler's own crates, dynamically.
        || artifact.target.is_proc_macro()
        || ["prefer-dynamic", "RUSTC_BOOTSTRAP"].iter().any(|setting| config.contains(setting))
        || compiler.release.contains('-')
}

/// The directories in which cargo has the loader look for libraries.
fn library_dirs(context: &RunContext<'_>, built: &BuildOutput, artifact: &Artifact) -> Vec<String> {
    let info = context.sandbox.info();
    let linked = built.scripts.iter().flat_map(|script| &script.linked_paths);
    let linked =
        linked.map(|path| path.as_str().split_once('=').map_or(path.as_str(), |(_, path)| path));
    let mut dirs: Vec<String> =
        linked.filter(|path| path.starts_with(&*info.paths.target)).map(str::to_owned).collect();
    dirs.extend(built.library_dirs.iter().cloned());
    // Build scripts copy libraries to these.
    let above = artifact.executable.iter().flat_map(|file| file.ancestors().skip(1));
    let in_cache = above.take_while(|dir| dir.as_str().len() > info.paths.target.len());
    dirs.extend(in_cache.map(ToString::to_string));
    let triple = context.snapshot.cargo_config.target(&info.compiler.host);
    let triple = triple.filter(|_| !artifact.target.is_proc_macro());
    let triple = triple.as_ref().unwrap_or(&info.compiler.host);
    dirs.push(format!("{}/lib/rustlib/{triple}/lib", info.paths.sysroot));
    dirs.push(format!("{}/lib", info.paths.sysroot));
    dirs
}
