//! Works out which tests and commands to run, from the config and the command line.

use anyhow::Result;

use crate::lints::test_args;
use crate::model::problem::problem;
use crate::model::suite::{ExtraCommand, Selection};
use crate::project::cargo::threads::NEXTEST_CONFIG;
use crate::project::tree::Snapshot;
use crate::runner::Suite;
use crate::store::config::PATH;
use crate::store::config::suite::SuiteConfig;

/// The options that add to `[suite]` in the config.
#[derive(clap::Args, Clone, Default)]
pub struct SuiteChoice {
    /// Run only the tests of this package [default: the whole workspace]
    #[arg(short, long = "package", value_name = "NAME")]
    pub packages: Vec<String>,
    /// Features to switch on, besides those in the config
    #[arg(short = 'F', long, value_name = "LIST")]
    pub features: Vec<String>,
    /// Leave out the doctests
    #[arg(long)]
    pub no_doc: bool,
    /// Also run the config's lint and type-check commands
    #[arg(long)]
    pub lint: bool,
    /// Also run the config's end-to-end command
    #[arg(long)]
    pub e2e: bool,
    /// After `--`: arguments of `cargo test` that choose features, targets or tests
    #[arg(last = true, value_name = "ARGS")]
    pub args: Vec<String>,
}

pub fn uses_nextest(snapshot: &Snapshot) -> bool {
    snapshot.files.is_file(&snapshot.layout.workspace.join(NEXTEST_CONFIG))
}

pub fn plan(config: &SuiteConfig, snapshot: &Snapshot, choice: &SuiteChoice) -> Result<Suite> {
    let mut extras = Vec::new();
    if choice.lint {
        extras.extend(config.lint.clone().map(|line| (ExtraCommand::Lint, line)));
        extras.extend(config.type_check.clone().map(|line| (ExtraCommand::TypeCheck, line)));
    }
    if choice.e2e {
        let help = format!(
            "set `e2e` under [suite] in {PATH}; `cargo keep suite --configure` looks for one"
        );
        let line =
            config.e2e.clone().ok_or_else(|| problem("there is no end-to-end command", help))?;
        extras.push((ExtraCommand::EndToEnd, line));
    }
    Ok(Suite {
        selection: selection(config, choice)?,
        isolate: config.isolate.unwrap_or_else(|| uses_nextest(snapshot)),
        doctests: config.doctests != Some(false) && !choice.no_doc,
        command: config.command()?,
        extras,
        first: Vec::new(),
    })
}

pub fn selection(config: &SuiteConfig, choice: &SuiteChoice) -> Result<Selection> {
    let help = format!(
        "it takes what chooses packages, features, targets and tests; for more, set `command` \
         under [suite] in {PATH}"
    );
    let read = |args: &[String], place: &str| {
        let refuse = |arg| problem(format!("the suite cannot take `{arg}`, {place}"), &help);
        test_args::read(args).map_err(refuse)
    };
    let mut selection = read(&config.args, &format!("from `args` in {PATH}"))?;
    let typed = read(&choice.args, "from the command line")?;
    if !choice.packages.is_empty() {
        selection.cargo.retain(|arg| !Selection::chooses_packages(arg));
    }
    selection.cargo.extend(choice.packages.iter().map(|name| format!("--package={name}")));
    let features = config.features.iter().chain(&choice.features);
    selection.cargo.extend(features.map(|list| format!("--features={list}")));
    for arg in typed.cargo {
        // Cargo refuses a switch that is given twice.
        if !selection.cargo.contains(&arg) {
            selection.cargo.push(arg);
        }
    }
    if !typed.targets.is_empty() {
        selection.targets = typed.targets;
    }
    selection.harness.extend(typed.harness);
    Ok(selection)
}
