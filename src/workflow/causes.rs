//! Hints for a failure that may come from how a run here differs from `cargo test`, and not from the code.
//! Each names a difference in `docs/cargo-test.md`, and the way forward.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::model::path;
use crate::model::verdict::{Case, SandboxKind, Status};
use crate::os::{file, text, variable};
use crate::project::Project;
use crate::project::tree::Snapshot;
use crate::runner::{FIRST_ARGUMENT, Job, Run};

/// A difference that shows in what a failure printed.
struct Sign {
    texts: &'static [&'static str],
    only_in_docker: bool,
    hint: &'static str,
}

const NOT_FOUND: &[&str] =
    &["No such file", "NotFound", "file not found", "couldn't read", "does not exist"];

const SIGNS: &[Sign] = &[
    Sign {
        texts: &[
            "Network is unreachable",
            "NetworkUnreachable",
            "failed to lookup address",
            "in name resolution",
            "Could not resolve host",
            "dns error",
            "Connection refused",
            "ConnectionRefused",
        ],
        only_in_docker: true,
        hint: "the container has no network but its own loopback; declare a server that tests \
               need under `[services]` in .keep/config.toml, or pass `--sandbox local`",
    },
    Sign {
        texts: &["Read-only file system", "ReadOnlyFilesystem"],
        only_in_docker: true,
        hint: "in the container a test can write to the project, `temp_dir()`, HOME and \
               CARGO_TARGET_TMPDIR; write to one of those, or pass `--sandbox local`",
    },
    Sign {
        texts: &["Operation not permitted", "Permission denied", "PermissionDenied", "EPERM"],
        only_in_docker: true,
        hint: "in the container a test is not root and has no capabilities; if it needs them, \
               pass `--sandbox local`",
    },
    Sign {
        texts: &["cannot open shared object file"],
        only_in_docker: false,
        hint: "your LD_LIBRARY_PATH is not passed in; for a library in the project, put \
               `LD_LIBRARY_PATH = { value = \"DIRECTORY\", relative = true }` under [env] in \
               .cargo/config.toml, and install any other in a system directory",
    },
    Sign {
        texts: &[
            "command not found",
            ": not found",
            "failed to find tool",
            "pkg-config",
            "Could not find `",
            "unable to find library",
            "cannot find -l",
            "not installed?",
        ],
        only_in_docker: true,
        hint: "the container has only what is in system directories such as /usr and on your PATH, \
               or else in its image; install what is missing there, set `dockerfile` in \
               .keep/config.toml, or pass `--sandbox local`",
    },
    Sign {
        texts: &["tell me who you are", "identity unknown"],
        only_in_docker: false,
        hint: "HOME is empty, so git has no identity; set GIT_AUTHOR_NAME, GIT_AUTHOR_EMAIL and \
               their COMMITTER twins under [env] in .cargo/config.toml",
    },
    Sign {
        texts: &["error: linking with"],
        only_in_docker: false,
        hint: "the linker is always the toolchain's default, whatever cargo's config chooses; if \
               `cargo test` links this, make it link with `cc` too",
    },
    Sign {
        texts: &[
            "requires rustc",
            "[E0554]",
            "[E0658]",
            "target may not be installed",
            "only accepted on the nightly",
            "is not stabilized in this version",
        ],
        only_in_docker: false,
        hint: "the toolchain may be too old, or lack a target; choose another as in `cargo \
               +nightly keep`, in rust-toolchain.toml, or with `image` in .keep/config.toml",
    },
    Sign {
        texts: &["over the memory limit", "memory allocation of"],
        only_in_docker: true,
        hint: "`cargo test` has no memory limit; if the test needs more, raise `memory` in \
               .keep/config.toml",
    },
    Sign {
        texts: &["Backtrace", "backtrace::", "<unknown>"],
        only_in_docker: false,
        hint: "debug info is off unless the project asks for it; if the test reads a backtrace, \
               set `debug = true` under [profile.dev] in Cargo.toml",
    },
];

const TIMEOUT: &str = "`cargo test` has no time limit; if the test is slow and not stuck, raise \
                       `timeout` in .keep/config.toml";
const OUT_OF_SIGHT: &str = "the container sees only the copy of the project, the toolchain, \
                            system directories and your PATH; if the test needs another file of \
                            yours, pass `--sandbox local`";
pub const ARGUMENTS: &str = "a test's process is given arguments that select the test, as it is by \
                             `cargo test NAME`; have the code take its arguments as a parameter, \
                             and call `std::env::args` only in `main`";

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
const MOST_NAMED: usize = 5;
/// The project's sources are searched for names up to this many bytes.
const MOST_SEARCHED: usize = 16 << 20;

/// What the red cases of a run printed, and the code that they ran.
struct Evidence {
    said: String,
    /// The sources of the red tests, and each file in which a failure lies.
    nearby: String,
    /// Those, and the product's sources.
    sources: String,
}

impl Evidence {
    fn says(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.said.contains(text))
    }

    fn says_word(&self, word: &str) -> bool {
        self.said.split(|c: char| !c.is_alphanumeric() && c != '_').any(|said| said == word)
    }
}

/// Whether a failure quotes an argument that only we pass, and so is surely not the code's bug.
pub fn is_of_our_arguments(case: &Case) -> bool {
    case.message.contains(FIRST_ARGUMENT) || case.output.contains(FIRST_ARGUMENT)
}

/// For a run of `jobs`, which are kept tests or candidates.
pub fn hints_for_run(
    project: &Project,
    snapshot: &Snapshot,
    run: &Run,
    jobs: &[Job],
) -> Result<Vec<String>> {
    let red_jobs = jobs.iter().zip(&run.files).filter(|(_, result)| result.is_red());
    let red_jobs: Vec<&Job> = red_jobs.map(|(job, _)| job).collect();
    let mut all = hints(project, snapshot, run.environment.kind, &run.red_cases(), &red_jobs)?;
    all.extend(run.hints.iter().cloned());
    Ok(all)
}

/// `jobs` are the kept tests or candidates that the `red` cases belong to, if they belong to any.
pub fn hints(
    project: &Project,
    snapshot: &Snapshot,
    sandbox: SandboxKind,
    red: &[&Case],
    jobs: &[&Job],
) -> Result<Vec<String>> {
    if red.is_empty() {
        return Ok(Vec::new());
    }
    let evidence = evidence(snapshot, red, jobs);
    let is_docker = sandbox == SandboxKind::Docker;
    let mut hints = Vec::new();
    hints.extend(ignored_files(project, snapshot, &evidence)?);
    if evidence.says(NOT_FOUND) {
        hints.extend(empty_folders(project, snapshot)?);
    }
    if hints.is_empty() && is_docker && evidence.says(&["No such file", "NotFound"]) {
        hints.push(OUT_OF_SIGHT.to_owned());
    }
    for sign in SIGNS.iter().filter(|sign| is_docker || !sign.only_in_docker) {
        if evidence.says(sign.texts) {
            hints.push(sign.hint.to_owned());
        }
    }
    hints.extend(variables(snapshot, &evidence));
    hints.extend(rustflags(snapshot));
    let has = |status| red.iter().any(|case| case.status == status);
    if has(Status::TimedOut) {
        hints.push(TIMEOUT.to_owned());
    }
    let reader = if has(Status::LeftEarly) { &evidence.sources } else { &evidence.nearby };
    let may_read_arguments = ["env::args", "::parse()"].iter().any(|call| reader.contains(call));
    if red.iter().any(|case| is_of_our_arguments(case)) {
        hints.push(format!("this failure comes from cargo keep, and is not the bug: {ARGUMENTS}"));
    } else if may_read_arguments && !has(Status::NoBuild) {
        hints.push(ARGUMENTS.to_owned());
    }
    Ok(hints)
}

fn evidence(snapshot: &Snapshot, red: &[&Case], jobs: &[&Job]) -> Evidence {
    let Snapshot { files, layout, .. } = snapshot;
    let said = red.iter().flat_map(|case| [&case.message, "\n", &case.output, "\n"]).collect();
    let places: BTreeSet<&str> =
        red.iter().filter_map(|case| Some(case.location.as_ref()?.path.as_str())).collect();
    let mut nearby: String = places.into_iter().filter_map(|file| snapshot.source(file)).collect();
    nearby.extend(jobs.iter().flat_map(|job| job.bundle.sources()));
    let mut sources = nearby.clone();
    for package in layout.members() {
        for file in files.below(&package.folder).filter(|file| package.has_source(file)) {
            if sources.len() < MOST_SEARCHED {
                sources.extend(files.text(file));
            }
        }
    }
    Evidence { said, nearby, sources }
}

fn ignored_files(
    project: &Project,
    snapshot: &Snapshot,
    evidence: &Evidence,
) -> Result<Option<String>> {
    let Some(git) = &project.git else { return Ok(None) };
    let mut ignored: Vec<String> =
        git.list_ignored()?.iter().map(|listed| listed.trim_end_matches('/').to_owned()).collect();
    ignored.retain(|file| {
        let is_copied =
            snapshot.files.get(file).is_some() || snapshot.files.below(file).next().is_some();
        let is_ours_or_cargos = matches!(path::file_name(file), "target" | ".keep");
        path::is_within(file, &project.workspace) && !is_copied && !is_ours_or_cargos
    });
    let lacks_a_file = evidence.says(NOT_FOUND);
    // A library that reads a `.env` names the variable that it lacks, and not the file.
    let sets_what_is_missing = |name: &str| {
        let settings = file::read_input(&project.root.join(name), 1 << 20).unwrap_or_default();
        let settings = text::decode_lossily(&settings);
        let keys =
            settings.lines().filter_map(|line| line.split_once('=')?.0.split(' ').next_back());
        evidence.says(&["NotPresent"])
            || keys.filter(|key| !key.is_empty()).any(|key| {
                evidence.says_word(key) || evidence.sources.contains(&format!("\"{key}\""))
            })
    };
    let is_named = |file: &String| {
        let name = path::file_name(file);
        lacks_a_file && evidence.said.contains(name)
            || ['"', '/'].iter().any(|start| evidence.sources.contains(&format!("{start}{name}\"")))
            || name.starts_with(".env") && sets_what_is_missing(file)
    };
    // A failure to open a file often does not name it.
    if !lacks_a_file || ignored.iter().any(is_named) {
        ignored.retain(is_named);
    } else {
        ignored.retain(|file| !path::file_name(file).starts_with('.'));
    }
    let quoted = |file: &String| format!("{:?}", path::relative(&project.workspace, file));
    let listed: Vec<String> = ignored.iter().take(MOST_NAMED).map(quoted).collect();
    Ok((!listed.is_empty()).then(|| {
        format!(
            "files that git ignores are not copied; if this needs them, put `include = [{}]` in \
             .keep/config.toml",
            listed.join(", ")
        )
    }))
}

fn empty_folders(project: &Project, snapshot: &Snapshot) -> Result<Option<String>> {
    let Some(git) = &project.git else { return Ok(None) };
    let untracked = git.list_untracked_folders()?;
    let is_empty = |folder: &&String| {
        snapshot.files.below(folder).next().is_none()
            && !["target", ".keep"].iter().any(|own| path::is_within(folder, &project.in_tree(own)))
    };
    let empty: Vec<&str> =
        untracked.iter().filter(is_empty).map(String::as_str).take(MOST_NAMED).collect();
    Ok((!empty.is_empty()).then(|| {
        format!(
            "an empty directory is not copied, as git does not hold one; if this needs {}, put a \
             `.gitkeep` there",
            empty.join(" or ")
        )
    }))
}

/// The hint names each variable, and never its value.
fn variables(snapshot: &Snapshot, evidence: &Evidence) -> Option<String> {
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
        is_read && !is_common && !config.variables().any(|(set, ..)| set == name)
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

fn rustflags(snapshot: &Snapshot) -> Option<String> {
    let of_shell = ["RUSTFLAGS", "CARGO_BUILD_RUSTFLAGS", "RUSTDOCFLAGS"].map(variable);
    let mut flags = of_shell.into_iter().flatten().chain(snapshot.cargo_config.outside_flags());
    let matters =
        |flags: String| ["cfg", "target-", "-L", "-Z"].iter().any(|it| flags.contains(it));
    flags.any(matters).then(|| {
        "RUSTFLAGS and the flags in your own cargo config are not used; put those that the project \
         needs in its .cargo/config.toml"
            .to_owned()
    })
}
