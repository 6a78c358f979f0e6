//! `cargo keep` keeps a fixed bug fixed. `docs/architecture.md` has the code map.

mod audit;
mod commands;
mod lints;
mod mcp;
mod model;
mod os;
mod project;
mod runner;
mod sandbox;
mod store;
mod ui;
mod workflow;

fn main() -> std::process::ExitCode {
    (commands::run(std::env::args_os().collect()) as u8).into()
}
