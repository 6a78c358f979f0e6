//! The outcome of a whole command, and the sandbox that its tests ran in.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The outcome of a command. The discriminant is its exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Pass = 0,
    Fail = 1,
    Error = 2,
    NothingAccepted = 3,
    TestsChanged = 4,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum SandboxKind {
    Docker,
    Local,
    Native,
}

/// The means by which the native sandbox isolates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum NativeLevel {
    Namespaces,
    Landlock,
}

impl fmt::Display for NativeLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Namespaces => "namespaces",
            Self::Landlock => "Landlock, which leaves the network open and other processes visible",
        })
    }
}

/// The sandbox in which tests ran.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Environment {
    pub kind: SandboxKind,
    /// A description such as "host toolchain 1.95.0" or "image rust:1.95".
    pub detail: String,
    pub level: Option<NativeLevel>,
}

impl Environment {
    pub fn new(kind: SandboxKind, detail: String) -> Self {
        Self { kind, detail, level: None }
    }

    /// Whether tests have a file system, a network and processes of their own.
    pub fn is_contained(&self) -> bool {
        self.kind == SandboxKind::Docker || self.level == Some(NativeLevel::Namespaces)
    }
}

impl fmt::Display for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = match self.kind {
            SandboxKind::Docker => "Docker",
            SandboxKind::Native => "the native sandbox",
            SandboxKind::Local => "the local sandbox, with no container",
        };
        write!(f, "in {place} ({})", self.detail)
    }
}

/// Keeps at most `limit` characters from the start and the end of `text`, since the cause of a failure may be
/// at either.
pub fn shorten_middle(text: &str, limit: usize) -> String {
    let head = text.char_indices().nth(limit / 2).map(|(at, _)| at);
    let tail = text.char_indices().nth_back(limit / 2).map(|(at, _)| at);
    match head.zip(tail) {
        Some((head, tail)) if head < tail => format!("{}\n…\n{}", &text[..head], &text[tail..]),
        _ => text.to_owned(),
    }
}

/// Keeps at most `limit` characters of `text`, with a mark where it was cut.
pub fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((cut, _)) => format!("{}…", &text[..cut]),
        None => text.to_owned(),
    }
}
