//! The variables that `cargo test` would give a test binary, which we run without cargo.

use cargo_metadata::Artifact;

use super::Context;
use super::build::{Built, common_variables};
use crate::project::cargo::layout::Package;
use crate::project::cargo::resolve::Resolution;

/// These come last, so that the project's `[env]` cannot alter them.
const FIXED: &[(&str, &str)] = &[
    ("INSTA_UPDATE", "no"),
    ("INSTA_FORCE_PASS", "0"),
    ("INSTA_FORCE_UPDATE", "0"),
    ("INSTA_FORCE_UPDATE_SNAPSHOTS", "0"),
    ("RUST_BACKTRACE", "0"),
];

/// Switches with which other snapshot libraries rewrite what a test expects.
const BLESSINGS: &[&str] = &[
    "UPDATE_EXPECT",
    "SNAPSHOTS",
    "TRYCMD",
    "TRYBUILD",
    "UPDATE_GOLDENFILES",
    "REGENERATE_GOLDENFILES",
];

fn is_allowed(name: &str) -> bool {
    !BLESSINGS.contains(&name) && !name.starts_with("INSTA_") && !name.contains(['=', '\0'])
}

pub fn fixed() -> impl Iterator<Item = (String, String)> {
    FIXED.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned()))
}

/// Where the services are, once they are up.
pub fn of_services(context: &Context<'_>) -> Vec<(String, String)> {
    super::services::variables(context).into_iter().filter(|(name, _)| is_allowed(name)).collect()
}

pub fn for_test(
    context: &Context<'_>,
    package: &Package,
    resolution: &Resolution,
    built: &Built,
    artifact: &Artifact,
) -> Vec<(String, String)> {
    let facts = context.sandbox.facts();
    let mut variables = common_variables(context);
    let mut set = |name: &str, value: &str| variables.push((name.to_owned(), value.to_owned()));

    for (name, value, is_path) in
        context.snapshot.cargo_config.variables().filter(|(name, ..)| is_allowed(name))
    {
        set(
            name,
            &if is_path { format!("{}/{value}", facts.paths.copy) } else { value.to_owned() },
        );
    }
    for script in built.scripts.iter().filter(|script| script.package_id == artifact.package_id) {
        set("OUT_DIR", script.out_dir.as_str());
        script
            .env
            .iter()
            .filter(|(name, _)| is_allowed(name))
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
    set("CARGO", &facts.paths.cargo);
    set("CARGO_MANIFEST_DIR", &context.in_sandbox(&package.folder));
    set("CARGO_MANIFEST_PATH", &context.in_sandbox(&package.manifest()));
    // Without it insta runs `cargo metadata` in every test.
    set("INSTA_WORKSPACE_ROOT", &context.in_sandbox(&context.snapshot.layout.workspace));

    variables.extend(fixed());
    variables
}

/// Where the loader is to look for libraries. It tries some twenty paths in each folder at every start, so
/// unless `thorough`, only folders that the build has put a library in are named.
pub fn library_path(
    context: &Context<'_>,
    built: &Built,
    artifact: &Artifact,
    thorough: bool,
) -> (String, String) {
    let facts = context.sandbox.facts();
    let linked = built.scripts.iter().flat_map(|script| &script.linked_paths);
    let linked =
        linked.map(|path| path.as_str().split_once('=').map_or(path.as_str(), |(_, path)| path));
    let mut folders: Vec<String> =
        linked.filter(|path| path.starts_with(&facts.paths.target)).map(str::to_owned).collect();
    if thorough || built.has_shared_library {
        folders.extend(
            artifact
                .executable
                .iter()
                .flat_map(|file| file.ancestors().skip(1).take(2))
                .map(ToString::to_string),
        );
        folders.push(format!("{}/lib/rustlib/{}/lib", facts.paths.sysroot, facts.compiler.host));
        folders.push(format!("{}/lib", facts.paths.sysroot));
    }
    let name = if facts.compiler.host.contains("apple") {
        "DYLD_FALLBACK_LIBRARY_PATH"
    } else {
        "LD_LIBRARY_PATH"
    };
    (name.to_owned(), folders.join(":"))
}
