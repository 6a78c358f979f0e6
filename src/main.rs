//! `cargo keep` keeps a fixed bug fixed. `docs/architecture.md` has the code map.

mod accept;
mod agent;
mod approval;
mod audit;
mod check;
mod cli;
mod flake;
mod hooks;
mod in_place;
mod inbox;
mod lints;
mod mcp;
mod model;
mod nearby;
mod os;
mod project;
mod prove;
mod repair;
mod report;
mod review;
mod runner;
mod sandbox;
mod setup;
mod status;
mod store;
mod suite;
mod support;
mod trust;
mod ui;
mod workspace;

fn main() -> std::process::ExitCode {
    // A release build does not unwind. This gives a panic in any thread its usual exit code, and not SIGABRT.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(101);
    }));
    sandbox::native::enter_if_asked();
    os::debug_log::init();
    let run = || cli::run(std::env::args_os().collect());
    (project::source::syntax::reserve_deep_stack(run) as u8).into()
}
