//! The command line as a whole: the commands, their groups, and the options that they share.

use std::path::PathBuf;

use clap::{Args, ColorChoice, CommandFactory, Parser, Subcommand, ValueEnum};

use super::completions::CompletionsArgs;
use super::examples;
use super::schema::SchemaArgs;
use crate::accept::{AcceptArgs, ApproveArgs, RestoreArgs};
use crate::approval::{DeferArgs, DisputeArgs, EditArgs, RetireArgs};
use crate::check::{CheckArgs, PromptArgs};
use crate::flake::FlakeArgs;
use crate::hooks::HookArgs;
use crate::inbox::{AddArgs, DiscardArgs, TriageArgs};
use crate::mcp::McpArgs;
use crate::prove::ProveArgs;
use crate::repair::FixArgs;
use crate::report::ReportArgs;
use crate::review::ReviewArgs;
use crate::setup::InitArgs;
use crate::status::ShowArgs;
use crate::suite::{PromoteArgs, SuiteArgs};

const EVERY_DAY: [&str; 5] = ["add", "triage", "accept", "check", "status"];
const GROUPS: [(&str, &[&str]); 6] = [
    ("Look closer", &["show", "prove", "report", "flake"]),
    ("Change or undo", &["restore", "approve", "edit", "retire", "defer", "discard"]),
    ("All your tests", &["suite", "promote"]),
    ("Coding agents", &["prompt", "fix", "review", "dispute", "mcp"]),
    ("Set up", &["demo", "init", "doctor", "completions"]),
    ("Upkeep", &["resolve", "clean", "schema", "hook"]),
];

pub const OVERVIEW: &str = "New here? `cargo keep demo` shows the whole idea on a small crate.";

pub const EXIT_CODES: &str = "  0  done; for `check`, every kept test ran as accepted and passed
  1  a test failed
  2  no verdict: bad input, no sandbox, or a notice that --deny refuses
  3  there is nothing to check
  4  a kept test changed without approval; nothing was run";

/// Keep a fixed bug fixed: pin regression tests by hash, and run them in a sandbox
#[derive(Parser)]
#[command(name = "cargo-keep", bin_name = "cargo keep", version, max_term_width = 80)]
#[command(after_help = format!("Exit codes:\n{EXIT_CODES}"))]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<CliCommand>,
    #[command(flatten)]
    pub global: GlobalArgs,
}

#[derive(Subcommand)]
pub enum CliCommand {
    Add(AddArgs),
    Triage(TriageArgs),
    Accept(AcceptArgs),
    Check(CheckArgs),
    /// Show where things stand, and the one command to run next
    #[command(alias = "list")]
    Status,
    Show(ShowArgs),
    Prove(ProveArgs),
    Report(ReportArgs),
    Flake(FlakeArgs),
    Restore(RestoreArgs),
    Approve(ApproveArgs),
    Edit(EditArgs),
    Retire(RetireArgs),
    Defer(DeferArgs),
    Discard(DiscardArgs),
    Suite(SuiteArgs),
    Promote(PromoteArgs),
    Prompt(PromptArgs),
    Fix(FixArgs),
    Review(ReviewArgs),
    Dispute(DisputeArgs),
    Mcp(McpArgs),
    /// Take a real bug in a temporary crate from its first test to its fix
    Demo,
    Init(InitArgs),
    /// Check the sandboxes, toolchain, git, config, hook and cache
    Doctor,
    Completions(CompletionsArgs),
    /// Merge a manifest that git left in conflict, entry by entry
    Resolve,
    /// Remove this project's containers, volumes, images and caches
    Clean,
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
    let daily = EVERY_DAY.map(|name| {
        let about = cli.find_subcommand(name).and_then(clap::Command::get_about);
        format!(
            "  {literal}{name:7}{literal:#} {}\n",
            about.map(ToString::to_string).unwrap_or_default()
        )
    });
    let others = GROUPS
        .map(|(title, names)| format!("  {title:15} {literal}{}{literal:#}\n", names.join(" ")));
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{heading}Every day:{heading:#}\n{}\n\
         {heading}More commands, each with its own --help:{heading:#}\n{}\n{OVERVIEW}\n\n\
         {heading}Options:{heading:#}\n{{options}}{{after-help}}",
        daily.concat(),
        others.concat()
    );
    cli.help_template(template).mut_subcommands(|command| {
        let examples =
            format!("{heading}Examples:{heading:#}\n{}", examples::of(command.get_name()));
        command
            .after_help(examples)
            .help_template("{about}\n\n{usage-heading} {usage}{after-help}\n\n{all-args}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_in_one_group() {
        let cli = command();
        let names: Vec<&str> = cli.get_subcommands().map(clap::Command::get_name).collect();
        assert_eq!(names, [&EVERY_DAY[..], &GROUPS.map(|(_, names)| names).concat()].concat());
        cli.debug_assert();
    }

    #[test]
    fn every_command_has_examples_that_parse() {
        for name in command().get_subcommands().map(clap::Command::get_name) {
            let examples = examples::of(name);
            let lines =
                Vec::from_iter(examples.lines().filter_map(|line| line.split_once("cargo keep ")));
            assert!(!lines.is_empty(), "{name}");
            for (_, line) in lines {
                let words = shlex::split(line.split([')', '>']).next().unwrap()).unwrap();
                let parsed =
                    command().try_get_matches_from([String::new()].into_iter().chain(words));
                assert_eq!(parsed.unwrap().subcommand_name(), Some(name));
            }
        }
    }
}
