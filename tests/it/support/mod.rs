//! Scratch projects, and the calls that drive the program in them.

mod agent;
mod reply;
mod repo;
mod template;
mod tools;
mod world;

pub use agent::{Agent, writes};
pub use reply::{Reply, conforms};
pub use repo::Repo;
pub use template::Template;
pub use tools::{containers_of, engine, has_tool, skip, wait_until};
pub use world::World;

pub const BIN: &str = env!("CARGO_BIN_EXE_cargo-keep");

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The crate that most tests start from: its `double` squares.
pub const MANIFEST: &str = "[package]\nname = \"maths\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";
pub const BUG: &str = "pub fn double(n: u32) -> u32 { n * n }\n";
pub const FIX: &str = "pub fn double(n: u32) -> u32 { n + n }\n";
pub const TEST: &str =
    "//! Doubling squares.\n#[test]\nfn seven() {\n    assert_eq!(maths::double(7), 14);\n}\n";
pub const CRATE: Files = &[("Cargo.toml", MANIFEST), ("src/lib.rs", BUG), ("tests/twice.rs", TEST)];

pub const KEPT: &str = ".keep/tests/twice.rs";
pub const PINS: &str = ".keep/accepted-tests.json";
pub const APPROVE: &str = "accept --keep-edits --yes --reason reviewed";

/// The manifest of a package of this name, with `more` after it.
pub fn named(name: &str, more: &str) -> String {
    MANIFEST.replace("maths", name) + more
}

/// Paths with their text. `@ROOT@` in the text is the project's directory.
pub type Files<'a> = &'a [(&'a str, &'a str)];
