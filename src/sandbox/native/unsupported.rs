//! The native sandbox on a system other than Linux, which has none.

use std::sync::LazyLock;

use anyhow::Result;

use super::{NativeSupport, Sandbox, SandboxConfig};

pub fn support() -> &'static NativeSupport {
    static SUPPORT: LazyLock<NativeSupport> =
        LazyLock::new(|| NativeSupport { level: None, why: "it needs Linux".into() });
    &SUPPORT
}

pub fn open(_: SandboxConfig) -> Result<Box<dyn Sandbox>> {
    Err(support().absence())
}

pub fn enter_if_asked() {}
