//! The user's own environment variables and compiler flags, which a run does not get.

use std::collections::BTreeSet;

use super::{FailureEvidence, MOST_NAMED};
use crate::os::env_var;
use crate::project::cargo::config::may_bless;
use crate::project::tree::Snapshot;

/// Environment variables that the sandbox sets, or that nearly every shell has and few tests depend on.
const COMMON_VARIABLES: &[&str] = &[
    "CI",
    "COLORTERM",
    "EDITOR",
    "HOME",
    "LANG",
    "LD_LIBRARY_PATH",
    "LOGNAME",
    "NO_COLOR",
    "PAGER",
    "PATH",
    "PWD",
    "RUST_BACKTRACE",
    "RUST_LOG",
    "SHELL",
    "TERM",
    "TMPDIR",
    "USER",
    "VISUAL",
];

/// The hint names each variable, and never its value.
pub fn variables(snapshot: &Snapshot, evidence: &FailureEvidence) -> Option<String> {
    let config = &snapshot.cargo_config;
    let of_shell = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let mut names: BTreeSet<String> = of_shell.chain(config.outside_variables().cloned()).collect();
    names.retain(|name| {
        let is_common = COMMON_VARIABLES.contains(&name.as_str())
            || ["CARGO", "RUSTUP", "XDG_", "_"].iter().any(|start| name.starts_with(start));
        let is_read = evidence.sources.contains(&format!("(\"{name}\")"))
            || evidence.nearby.contains(&format!("\"{name}\""))
            || name.contains('_') && evidence.says_word(name)
            // The C library reads this one.
            || name == "TZ";
        is_read
            && !is_common
            && !may_bless(name)
            && !config.variables().any(|(set, ..)| set == name)
    });
    let names: Vec<String> = names.into_iter().take(MOST_NAMED).collect();
    (!names.is_empty()).then(|| {
        format!(
            "your environment variables are not passed in; if this needs {}, set it under [env] \
             in the project's .cargo/config.toml",
            names.join(" or ")
        )
    })
}

pub fn rustflags(snapshot: &Snapshot) -> Option<String> {
    let of_shell = ["RUSTFLAGS", "CARGO_BUILD_RUSTFLAGS", "RUSTDOCFLAGS"].map(env_var);
    let mut flags = of_shell.into_iter().flatten().chain(snapshot.cargo_config.outside_flags());
    let matters =
        |flags: String| ["cfg", "target-", "-L", "-Z"].iter().any(|word| flags.contains(word));
    flags.any(matters).then(|| {
        "RUSTFLAGS and the flags in your own cargo config are not used; put those that the project \
         needs in its .cargo/config.toml"
            .to_owned()
    })
}
