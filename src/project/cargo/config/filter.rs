//! Removes the settings of cargo's config that name a program, hold a secret or rewrite snapshots.

use toml::{Table, Value};

use crate::project::cargo::value::{arguments, values_mut};

const FLAG_LISTS: [&str; 2] = ["rustflags", "rustdocflags"];

/// Environment variables with which snapshot libraries rewrite or skip what a test expects.
const SNAPSHOT_SWITCHES: &[&str] = &[
    "INSTA_UPDATE",
    "INSTA_FORCE_PASS",
    "INSTA_FORCE_UPDATE",
    "INSTA_FORCE_UPDATE_SNAPSHOTS",
    "INSTA_GLOB_FILTER",
    "INSTA_WORKSPACE_ROOT",
    "UPDATE_EXPECT",
    "SNAPSHOTS",
    "TRYCMD",
    "TRYBUILD",
    "UPDATE_GOLDENFILES",
    "REGENERATE_GOLDENFILES",
];

/// Whether an environment variable is named like one that makes a test rewrite its expected output.
pub fn may_bless(name: &str) -> bool {
    let is_variable = name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    let words = ["BLESS", "UPDATE", "OVERWRITE", "REGEN"];
    SNAPSHOT_SWITCHES.contains(&name) || is_variable && words.iter().any(|word| name.contains(word))
}

/// Whether a project may give its tests an environment variable of this name.
pub fn is_allowed_variable(name: &str) -> bool {
    !SNAPSHOT_SWITCHES.contains(&name) && !name.contains(['=', '\0'])
}

pub(super) fn drop_programs_and_secrets(config: &mut Table) {
    let keep = |value: Option<&mut Value>, wanted: &dyn Fn(&str, &Value) -> bool| {
        if let Some(Value::Table(table)) = value {
            table.retain(|key, value| wanted(key, value));
        }
    };
    keep(config.get_mut("build"), &|key, _| {
        FLAG_LISTS.contains(&key) || matches!(key, "target" | "incremental" | "jobs")
    });
    config.get_mut("build").into_iter().for_each(drop_programs_from_flags);
    keep(config.get_mut("registry"), &|key, value| match key {
        "global-credential-providers" => {
            value.as_array().is_some_and(|all| all.iter().all(is_built_in_provider))
        }
        "credential-provider" => is_built_in_provider(value),
        _ => key == "default",
    });
    keep(config.get_mut("env"), &|key, _| {
        is_allowed_variable(key) && (!key.starts_with("RUSTC") || key == "RUSTC_BOOTSTRAP")
    });
    for registry in values_mut(config, "registries") {
        keep(Some(registry), &|key, value| {
            matches!(key, "index" | "protocol")
                || key == "credential-provider" && is_built_in_provider(value)
        });
    }
    for platform in values_mut(config, "target") {
        // A table here replaces the build script of a `links` package.
        keep(Some(platform), &|key, value| FLAG_LISTS.contains(&key) || value.is_table());
        drop_programs_from_flags(platform);
    }
}

/// Whether `provider` is one of cargo's own that start no program.
fn is_built_in_provider(provider: &Value) -> bool {
    matches!(
        provider.as_str(),
        Some("cargo:token" | "cargo:libsecret" | "cargo:macos-keychain" | "cargo:wincred")
    )
}

/// Drops the choice of linker, and of the programs that rustdoc builds and runs doctests with.
fn drop_programs_from_flags(section: &mut Value) {
    const RUSTDOC_PROGRAMS: [&str; 3] = ["--runtool", "--test-runtool", "--test-builder"];
    for list in FLAG_LISTS {
        let Some(written) = section.get_mut(list) else { continue };
        let mut kept: Vec<String> = Vec::new();
        let mut rest = arguments(Some(written)).into_iter();
        while let Some(flag) = rest.next() {
            let setting = flag.trim_start_matches("--codegen=").trim_start_matches("-C").trim();
            if setting.starts_with("linker=")
                || ["-fuse-ld=", "--ld-path="].iter().any(|choice| flag.contains(choice))
            {
                kept.pop_if(|last| last == "-C" || last == "--codegen");
            } else if !RUSTDOC_PROGRAMS.iter().any(|option| flag.starts_with(option)) {
                kept.push(flag);
            } else if !flag.contains('=') {
                rest.next();
            }
        }
        // Cargo joins the arrays of several files, and lets one string replace another.
        *written = if written.is_str() { kept.join(" ").into() } else { kept.into() };
    }
}
