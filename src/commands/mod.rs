//! Arguments in, report out, with one file for each command. It knows nothing of how anything is done.

mod accept;
mod add;
mod agent;
mod approval;
mod check;
mod clean;
mod cli;
mod completions;
mod defer;
mod demo;
mod deny;
mod dispute;
mod doctor;
mod edit;
mod fix;
mod flake;
mod hook;
mod init;
mod mcp;
mod promote;
mod prompt;
mod prove;
mod report;
mod resolve;
mod retire;
mod review;
mod schema;
mod show;
mod status;
mod suite;
mod triage;

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use clap::{ColorChoice, FromArgMatches, ValueEnum};

use crate::model::problem::{NoEngine, problem};
use crate::model::verdict::{Outcome, SandboxKind};
use crate::os::{interrupt, variable};
use crate::ui::terminal::{self, Terminal, Verbosity};
use crate::ui::{self, Report, ask};
use crate::workflow::{Frontend, Settings, Workspace};
use cli::{Cli, Command, Global, SandboxChoice};

/// What every command is given.
struct Context<'a> {
    terminal: &'a Terminal,
    start: &'a Path,
    settings: Settings<'a>,
}

impl<'a> Context<'a> {
    fn keep(&self) -> Result<Workspace<'a>> {
        Workspace::open(self.start, self.settings)
    }
}

type Reply = Result<Box<dyn Report>>;

fn reply(report: impl Report + 'static) -> Reply {
    Ok(Box::new(report))
}

pub fn run(mut args: Vec<OsString>) -> Outcome {
    // As `cargo keep X`, we are started as `cargo-keep keep X`.
    if args.get(1).is_some_and(|first| first == "keep") {
        args.remove(1);
    }
    let parsed = cli::definition()
        .try_get_matches_from(&args)
        .and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, matches)));
    let (Cli { command, global }, matches) = match parsed {
        Ok(parsed) => parsed,
        Err(error) => return refuse_usage(&error, &args),
    };
    let verbosity = if global.quiet {
        Verbosity::Quiet
    } else if global.verbose {
        Verbosity::Verbose
    } else {
        Verbosity::Normal
    };
    let colour = (global.color != ColorChoice::Auto).then_some(global.color == ColorChoice::Always);
    let terminal = Terminal::new(global.json, verbosity, colour);
    let report = dispatch(command.unwrap_or(Command::Status(status::Status)), &global, &terminal)
        .unwrap_or_else(|error| Box::new(error));
    ui::deliver(&terminal, matches.subcommand_name().unwrap_or("status"), &*report);
    terminal.end_progress();
    report.outcome()
}

fn dispatch(command: Command, global: &Global, terminal: &Terminal) -> Reply {
    interrupt::watch(terminal::announce_interruption)?;
    let from_variable = |value: String| {
        SandboxChoice::from_str(&value, true).map_err(|_| {
            problem(format!("CARGO_KEEP_SANDBOX is {value:?}"), "set it to `docker` or `local`")
        })
    };
    let sandbox = global
        .sandbox
        .map(Ok)
        .or_else(|| variable("CARGO_KEEP_SANDBOX").map(from_variable))
        .transpose()?
        .map(|choice| match choice {
            SandboxChoice::Docker => SandboxKind::Docker,
            SandboxChoice::Local => SandboxKind::Local,
        });
    let start = global.manifest_path.as_deref().unwrap_or(Path::new("."));
    let context = &Context { terminal, start, settings: Settings { frontend: terminal, sandbox } };
    match command {
        Command::Status(command) => command.run(context),
        Command::Add(command) => command.run(context),
        Command::Triage(command) => command.run(context),
        Command::Accept(command) => command.run(context),
        Command::Check(command) => command.run(context),
        Command::Prompt(command) => command.run(context),
        Command::Show(command) => command.run(context),
        Command::Edit(command) => command.run(context),
        Command::Retire(command) => command.run(context),
        Command::Defer(command) => command.run(context),
        Command::Prove(command) => command.run(context),
        Command::Promote(command) => command.run(context),
        Command::Suite(command) => command.run(context),
        Command::Flake(command) => command.run(context),
        Command::Dispute(command) => command.run(context),
        Command::Review(command) => command.run(context),
        Command::Fix(command) => command.run(context),
        Command::Report(command) => command.run(context),
        Command::Mcp(command) => command.run(context),
        Command::Completions(command) => command.run(context),
        Command::Schema(command) => command.run(context),
        Command::Init(command) => command.run(context),
        Command::Doctor(command) => command.run(context),
        Command::Resolve(command) => command.run(context),
        Command::Clean(command) => command.run(context),
        Command::Demo(command) => command.run(context),
        Command::Hook(command) => command.run(context),
    }
}

/// A program that asked for JSON gets JSON, also when the rest of its arguments make no sense.
fn refuse_usage(error: &clap::Error, args: &[OsString]) -> Outcome {
    if !error.use_stderr() || !args.iter().any(|arg| arg == "--json") {
        let _ = error.print();
        return if error.use_stderr() { Outcome::Error } else { Outcome::Pass };
    }
    let cli = cli::definition();
    let command = args
        .iter()
        .skip(1)
        .find_map(|arg| cli.find_subcommand(arg))
        .map_or("status", clap::Command::get_name);
    let text = error.to_string();
    let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    ui::deliver(
        &Terminal::new(true, Verbosity::Normal, None),
        command,
        &problem(message, "`--help` lists the options"),
    );
    Outcome::Error
}

impl Frontend for Terminal {
    fn is_interactive(&self) -> bool {
        Terminal::is_interactive(self)
    }

    fn may_run_locally(&self, why: &NoEngine) -> Result<bool> {
        self.aside("Docker", &why.to_string());
        ask::confirm(
            self,
            "Run tests on this machine, with no container, whenever no engine answers? You are \
             asked only once.",
        )
    }
}
