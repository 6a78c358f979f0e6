//! Arguments in, report out, with one file for each command. It knows nothing of how anything is done.

mod accept;
mod add;
mod approval;
mod check;
mod clean;
mod defer;
mod demo;
mod deny;
mod dispute;
mod doctor;
mod edit;
mod flake;
mod hook;
mod init;
mod promote;
mod prompt;
mod prove;
mod resolve;
mod retire;
mod show;
mod status;
mod suite;
mod triage;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, ColorChoice, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};

use crate::model::problem::{NoEngine, problem};
use crate::model::verdict::{Outcome, SandboxKind};
use crate::os::{interrupt, variable};
use crate::output::terminal::{self, Terminal, Verbosity};
use crate::output::{self, Report, ask};
use crate::workflow::{Frontend, Keep, Settings};

const EXIT_CODES: &str = "\
The way through: add, triage, accept, check, prompt, check.

Exit codes:
  0  done; for `check`, every kept test ran as accepted and passed
  1  the code is at fault
  2  no verdict: no engine, bad input, or a denied notice
  3  there is nothing to check
  4  a kept test changed without approval; nothing was run";

/// Keep a fixed bug fixed: pin regression tests by hash, and run them in a sandbox
#[derive(Parser)]
#[command(name = "cargo-keep", bin_name = "cargo keep", version, after_help = EXIT_CODES, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    global: Global,
}

#[derive(Subcommand)]
enum Command {
    Status(status::Status),
    Add(add::Add),
    Triage(triage::Triage),
    Accept(accept::Accept),
    Check(check::Check),
    Prompt(prompt::Prompt),
    Show(show::Show),
    Edit(edit::Edit),
    Retire(retire::Retire),
    Defer(defer::Defer),
    Prove(prove::Prove),
    Promote(promote::Promote),
    Suite(suite::Suite),
    Flake(flake::Flake),
    Dispute(dispute::Dispute),
    Init(init::Init),
    Doctor(doctor::Doctor),
    Resolve(resolve::Resolve),
    Clean(clean::Clean),
    Demo(demo::Demo),
    Hook(hook::Hook),
}

#[derive(Args)]
#[command(next_help_heading = "Options for every command")]
struct Global {
    /// Print one JSON object, and ask nothing
    #[arg(long, global = true)]
    json: bool,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,
    /// Print only what is wrong
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    quiet: bool,
    /// Print every test, whole output, and how things are built
    #[arg(short, long, global = true)]
    verbose: bool,
    /// The Cargo.toml of the project [default: found from the current folder]
    #[arg(long, global = true, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
    /// Where tests run; also CARGO_KEEP_SANDBOX [default: docker]
    #[arg(long, global = true, ignore_case = true)]
    sandbox: Option<SandboxChoice>,
}

#[derive(Clone, Copy, ValueEnum)]
enum SandboxChoice {
    Docker,
    Local,
}

/// What every command is given.
struct Context<'a> {
    terminal: &'a Terminal,
    start: &'a Path,
    settings: Settings<'a>,
}

impl<'a> Context<'a> {
    fn keep(&self) -> Result<Keep<'a>> {
        Keep::open(self.start, self.settings)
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
    let parsed = Cli::command()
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
    output::deliver(&terminal, matches.subcommand_name().unwrap_or("status"), &*report);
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
    let cli = Cli::command();
    let command = args
        .iter()
        .skip(1)
        .find_map(|arg| cli.find_subcommand(arg))
        .map_or("status", clap::Command::get_name);
    let text = error.to_string();
    let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    output::deliver(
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
            "Run tests on this machine, with no container, whenever no engine answers? You are asked only once.",
        )
    }
}
