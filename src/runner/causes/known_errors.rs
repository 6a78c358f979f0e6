//! The differences that show in what a failure printed.

pub struct KnownError {
    /// Any one of these in the output is enough.
    pub texts: &'static [&'static str],
    pub only_if_contained: bool,
    pub hint: &'static str,
}

pub const KNOWN_ERRORS: &[KnownError] = &[
    KnownError {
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
        only_if_contained: true,
        hint: "the sandbox has no network but its own loopback; declare a server that tests \
               need under `[services]` in .keep/config.toml, or pass `--sandbox local`",
    },
    KnownError {
        texts: &["Read-only file system", "ReadOnlyFilesystem"],
        only_if_contained: true,
        hint: "in the sandbox a test can write to the project, `temp_dir()`, HOME and \
               CARGO_TARGET_TMPDIR; write to one of those, or pass `--sandbox local`",
    },
    KnownError {
        texts: &["Operation not permitted", "Permission denied", "PermissionDenied", "EPERM"],
        only_if_contained: true,
        hint: "in the sandbox a test is not root and has no capabilities; if it needs them, \
               pass `--sandbox local`",
    },
    KnownError {
        texts: &["cannot open shared object file"],
        only_if_contained: false,
        hint: "your LD_LIBRARY_PATH is not passed in; for a library in the project, put \
               `LD_LIBRARY_PATH = { value = \"DIRECTORY\", relative = true }` under [env] in \
               .cargo/config.toml, and install any other in a system directory",
    },
    KnownError {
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
        only_if_contained: true,
        hint: "the sandbox has only what is in system directories such as /usr and on your PATH, \
               or else in its image; install what is missing there, set `dockerfile` in \
               .keep/config.toml, or pass `--sandbox local`",
    },
    KnownError {
        texts: &["tell me who you are", "identity unknown"],
        only_if_contained: false,
        hint: "HOME is empty, so git has no identity; set GIT_AUTHOR_NAME, GIT_AUTHOR_EMAIL and \
               their COMMITTER twins under [env] in .cargo/config.toml",
    },
    KnownError {
        texts: &["error: linking with"],
        only_if_contained: false,
        hint: "the linker is always the toolchain's default, whatever cargo's config chooses; if \
               `cargo test` links this, make it link with `cc` too",
    },
    KnownError {
        texts: &[
            "requires rustc",
            "[E0554]",
            "[E0658]",
            "target may not be installed",
            "only accepted on the nightly",
            "is not stabilized in this version",
        ],
        only_if_contained: false,
        hint: "the toolchain may be too old, or lack a target; choose another as in `cargo \
               +nightly keep`, in rust-toolchain.toml, or with `image` in .keep/config.toml",
    },
    KnownError {
        texts: &["over the memory limit", "memory allocation of"],
        only_if_contained: true,
        hint: "`cargo test` has no memory limit; if the test needs more, raise `memory` in \
               .keep/config.toml",
    },
    KnownError {
        texts: &["CrossesDevices", "cross-device link"],
        only_if_contained: true,
        hint: "in the sandbox the project, `temp_dir()` and CARGO_TARGET_TMPDIR are on three file \
               systems; make the file where it is to be renamed or linked, or pass `--sandbox local`",
    },
];
