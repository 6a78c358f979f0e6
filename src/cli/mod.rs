//! The command line: it parses the arguments, calls the feature that they name, and prints its report.

mod completions;
mod definition;
mod examples;
mod schema;

use std::ffi::OsString;
use std::path::Path;

use clap::{ColorChoice, FromArgMatches, ValueEnum};

use crate::check::{self, NothingRan};
use crate::inbox::Triaged;
use crate::model::outcome::{Outcome, SandboxKind};
use crate::model::problem::problem;
use crate::os::{env_var, interrupt};
use crate::ui::terminal::{self, Terminal, Verbosity};
use crate::ui::{self, Reply, Report, reply};
use crate::workspace::{Invocation, Settings};
use crate::{
    accept, approval, flake, hooks, inbox, mcp, prove, repair, report, review, setup, status, suite,
};
use definition::{Cli, CliCommand, GlobalArgs, SandboxChoice};

pub fn run(mut args: Vec<OsString>) -> Outcome {
    // As `cargo keep X`, we are started as `cargo-keep keep X`.
    if args.get(1).is_some_and(|first| first == "keep") {
        args.remove(1);
    }
    let parsed = definition::command()
        .try_get_matches_from(&args)
        .and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, matches)));
    let (Cli { command, global }, matches) = match parsed {
        Ok(parsed) => parsed,
        Err(error) => return refuse_usage(&error, &args),
    };
    let verbosity = match (global.quiet, global.verbose) {
        (true, _) => Verbosity::Quiet,
        (_, true) => Verbosity::Verbose,
        _ => Verbosity::Normal,
    };
    let colour = (global.color != ColorChoice::Auto).then_some(global.color == ColorChoice::Always);
    let terminal = Terminal::new(global.json, verbosity, colour);
    let report = dispatch(command.unwrap_or(CliCommand::Status), &global, &terminal)
        .unwrap_or_else(report_of);
    ui::deliver(&terminal, matches.subcommand_name().unwrap_or("status"), &*report);
    terminal.end_progress();
    let Some(error) = terminal.lost_output() else { return report.outcome() };
    terminal.error(
        &format!("cannot write the output: {error}"),
        Some("send it to a place that has room"),
    );
    Outcome::Error
}

fn dispatch(command: CliCommand, global: &GlobalArgs, terminal: &Terminal) -> Reply {
    interrupt::watch(terminal::announce_interruption)?;
    let sandbox = chosen_sandbox(global)?;
    let start = global.manifest_path.as_deref().unwrap_or(Path::new("."));
    let invocation =
        &Invocation { terminal, start, settings: Settings { frontend: terminal, sandbox } };
    let workspace = || invocation.workspace();
    match command {
        CliCommand::Status => reply(status::status(&workspace()?)?),
        CliCommand::Add(args) => reply(inbox::add(&workspace()?, args)?),
        CliCommand::Triage(args) => match inbox::triage(invocation, &args)? {
            Triaged::Done(report) => Ok(report),
            Triaged::ToAccept(ids) => accept::accept_marked(invocation, ids),
        },
        CliCommand::Accept(args) => accept::accept(invocation, args),
        CliCommand::Restore(args) => accept::restore(invocation, args),
        CliCommand::Approve(args) => accept::approve(invocation, args),
        CliCommand::Discard(args) => reply(inbox::discard(&workspace()?, &args)?),
        CliCommand::Check(args) => reply(check::run(invocation, &args)?),
        CliCommand::Prompt(args) => reply(check::prompt(invocation, &args)?),
        CliCommand::Show(args) => status::show(&workspace()?, &args),
        CliCommand::Edit(args) => reply(approval::edit(&workspace()?, args)?),
        CliCommand::Retire(args) => reply(approval::retire(invocation, args)?),
        CliCommand::Defer(args) => reply(approval::defer(invocation, args)?),
        CliCommand::Prove(args) => prove::run(invocation, &args),
        CliCommand::Promote(args) => reply(suite::promote(&workspace()?, &args)?),
        CliCommand::Suite(args) => suite::run(invocation, &args),
        CliCommand::Flake(args) => flake::run(invocation, &args),
        CliCommand::Dispute(args) => reply(approval::run_dispute(invocation, &args)?),
        CliCommand::Review(args) => review::run(&workspace()?, args),
        CliCommand::Fix(args) => repair::fix(&workspace()?, &args),
        CliCommand::Report(args) => report::run(invocation, args),
        CliCommand::Mcp(args) => reply(mcp::run(invocation, &args)?),
        CliCommand::Completions(args) => reply(completions::run(&args)?),
        CliCommand::Schema(args) => reply(schema::run(&args)),
        CliCommand::Init(args) => reply(setup::init(&workspace()?, &args)?),
        CliCommand::Doctor => reply(setup::doctor(start, invocation.settings)?),
        CliCommand::Resolve => reply(approval::resolve(&workspace()?)?),
        CliCommand::Clean => reply(setup::clean(&workspace()?)?),
        CliCommand::Demo => reply(setup::demo(invocation)?),
        CliCommand::Hook(args) => hooks::run(invocation, &args),
    }
}

/// Returns the sandbox that `--sandbox` names, or else `CARGO_KEEP_SANDBOX`.
fn chosen_sandbox(global: &GlobalArgs) -> anyhow::Result<Option<SandboxKind>> {
    let choice = match (global.sandbox, env_var("CARGO_KEEP_SANDBOX")) {
        (Some(choice), _) => choice,
        (None, None) => return Ok(None),
        (None, Some(value)) => SandboxChoice::from_str(&value, true).map_err(|_| {
            problem(
                format!("CARGO_KEEP_SANDBOX is {value:?}"),
                "set it to `docker`, `native` or `local`",
            )
        })?,
    };
    Ok(Some(match choice {
        SandboxChoice::Docker => SandboxKind::Docker,
        SandboxChoice::Native => SandboxKind::Native,
        SandboxChoice::Local => SandboxKind::Local,
    }))
}

fn report_of(error: anyhow::Error) -> Box<dyn Report> {
    match error.downcast() {
        Ok(NothingRan(check)) => Box::new(check),
        Err(error) => Box::new(error),
    }
}

/// Reports bad arguments. A program that asked for JSON gets JSON, even then.
fn refuse_usage(error: &clap::Error, args: &[OsString]) -> Outcome {
    if !error.use_stderr() || !args.iter().any(|arg| arg == "--json") {
        let _ = error.print();
        return if error.use_stderr() { Outcome::Error } else { Outcome::Pass };
    }
    let cli = definition::command();
    let command = args.iter().skip(1).find_map(|arg| cli.find_subcommand(arg));
    let command = command.map_or("status", clap::Command::get_name);
    let text = error.to_string();
    let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    let terminal = Terminal::new(true, Verbosity::Normal, None);
    ui::deliver(&terminal, command, &problem(message, "`--help` lists the options"));
    Outcome::Error
}
