//! The command line as a whole: the commands, their groups, and the options that they share.

use std::path::PathBuf;

use clap::{Args, ColorChoice, CommandFactory, Parser, Subcommand, ValueEnum};

use super::completions::CompletionsArgs;
use super::schema::SchemaArgs;
use crate::accept::AcceptArgs;
use crate::approval::{DeferArgs, DisputeArgs, EditArgs, RetireArgs};
use crate::check::{CheckArgs, PromptArgs};
use crate::flake::FlakeArgs;
use crate::hooks::HookArgs;
use crate::inbox::{AddArgs, TriageArgs};
use crate::mcp::McpArgs;
use crate::prove::ProveArgs;
use crate::repair::FixArgs;
use crate::report::ReportArgs;
use crate::review::ReviewArgs;
use crate::setup::InitArgs;
use crate::status::ShowArgs;
use crate::suite::{PromoteArgs, SuiteArgs};

const GROUPS: [(&str, &[&str]); 5] = [
    ("Every day", &["status", "add", "triage", "accept", "check", "prompt", "show"]),
    ("Changing a kept test", &["edit", "retire", "defer", "prove", "promote"]),
    ("The project's own tests", &["suite", "flake"]),
    ("Coding agents", &["review", "fix", "dispute", "report", "mcp"]),
    ("Upkeep", &["init", "doctor", "resolve", "clean", "demo", "completions", "schema", "hook"]),
];

pub const OVERVIEW: &str = "The way through: add, triage, accept, check, prompt, check.";

pub const EXIT_CODES: &str = "  0  done; for `check`, every kept test ran as accepted and passed
  1  the code is at fault
  2  no verdict: no engine, bad input, or a denied notice
  3  there is nothing to check
  4  a kept test changed without approval; nothing was run";

/// Keep a fixed bug fixed: pin regression tests by hash, and run them in a sandbox
#[derive(Parser)]
#[command(name = "cargo-keep", bin_name = "cargo keep", version, max_term_width = 100)]
#[command(after_help = format!("{OVERVIEW}\n\nExit codes:\n{EXIT_CODES}"))]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<CliCommand>,
    #[command(flatten)]
    pub global: GlobalArgs,
}

#[derive(Subcommand)]
pub enum CliCommand {
    /// Show where things stand, and the one command to run next
    #[command(alias = "list")]
    Status,
    Add(AddArgs),
    Triage(TriageArgs),
    Accept(AcceptArgs),
    Check(CheckArgs),
    Prompt(PromptArgs),
    Show(ShowArgs),
    Edit(EditArgs),
    Retire(RetireArgs),
    Defer(DeferArgs),
    Prove(ProveArgs),
    Promote(PromoteArgs),
    Suite(SuiteArgs),
    Flake(FlakeArgs),
    Review(ReviewArgs),
    Fix(FixArgs),
    Dispute(DisputeArgs),
    Report(ReportArgs),
    Mcp(McpArgs),
    Init(InitArgs),
    /// Check the engine, toolchain, git, config, hook and cache
    Doctor,
    /// Merge a manifest that git left in conflict, entry by entry
    Resolve,
    /// Remove this project's containers, volumes, images and caches; never the ledger
    Clean,
    /// Take a real bug in a temporary crate from candidate to green
    Demo,
    Completions(CompletionsArgs),
    Schema(SchemaArgs),
    Hook(HookArgs),
}

#[derive(Args)]
#[command(next_help_heading = "Options for every command")]
pub struct GlobalArgs {
    /// Print one JSON object, and ask nothing
    #[arg(long, global = true)]
    pub json: bool,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    pub color: ColorChoice,
    /// Print only what is wrong
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Print every test, whole output, and how things are built
    #[arg(short, long, global = true)]
    pub verbose: bool,
    /// The Cargo.toml of the project [default: found from the current directory]
    #[arg(long, global = true, value_name = "PATH")]
    pub manifest_path: Option<PathBuf>,
    /// Where tests run; also CARGO_KEEP_SANDBOX [default: docker, or native if no engine answers]
    #[arg(long, global = true, ignore_case = true)]
    pub sandbox: Option<SandboxChoice>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SandboxChoice {
    Docker,
    Native,
    Local,
}

/// The command line's definition, with the commands listed in groups, which clap cannot do itself.
pub fn command() -> clap::Command {
    let cli = Cli::command();
    let heading = *cli.get_styles().get_header();
    let literal = *cli.get_styles().get_literal();
    let line = |name: &&str| {
        let about = cli.find_subcommand(name).and_then(clap::Command::get_about);
        let about = about.map(ToString::to_string).unwrap_or_default();
        format!("  {literal}{name:12}{literal:#} {about}\n")
    };
    let groups = GROUPS.map(|(title, names)| {
        format!("{heading}{title}:{heading:#}\n{}\n", names.iter().map(line).collect::<String>())
    });
    let options = format!("{heading}Options:{heading:#}\n{{options}}{{after-help}}");
    cli.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{}{options}",
        groups.concat()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_in_one_group() {
        let cli = command();
        let names: Vec<&str> = cli.get_subcommands().map(clap::Command::get_name).collect();
        assert_eq!(names, GROUPS.map(|(_, names)| names).concat());
        cli.debug_assert();
    }
}
