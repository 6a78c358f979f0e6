//! `cargo keep` keeps a fixed bug fixed. `docs/architecture.md` has the code map.

mod analysis;
mod commands;
mod mcp;
mod model;
mod os;
mod output;
mod project;
mod runner;
mod sandbox;
mod store;
mod trust;
mod workflow;

fn main() -> std::process::ExitCode {
    (commands::run(std::env::args_os().collect()) as u8).into()
}
