use std::path::PathBuf;

use super::{Context, Reply, reply};
use crate::model::id::Id;
use crate::model::problem::problem;
use crate::workflow::add::{AddRequest, Options};

/// Copy test files into the inbox, and run each 3 times to see if it shows a bug
#[derive(clap::Args)]
pub struct Add {
    /// Rust test files; a leading `//!` comment is the finding
    #[arg(value_name = "FILE", required_unless_present_any = ["from_arnx", "findings"])]
    files: Vec<PathBuf>,
    /// The name to keep it under [default: the file's stem]
    #[arg(long)]
    id: Option<Id>,
    /// The package to run it in [default: the one that holds it, or that it uses]
    #[arg(short, long, value_name = "NAME")]
    package: Option<String>,
    /// Features to switch on, separated by commas or spaces
    #[arg(short = 'F', long, value_name = "LIST")]
    features: Vec<String>,
    /// A file or directory to keep with it, besides those that it is seen to need
    #[arg(long, value_name = "PATH")]
    with: Vec<PathBuf>,
    /// Compile it as a child of this source file, so that `use super::*` reaches private items
    #[arg(long, value_name = "FILE")]
    module: Option<PathBuf>,
    /// Keep it only for platforms that match, such as `unix` or `cfg(target_os = "linux")`
    #[arg(long, value_name = "CFG", value_parser = platform)]
    platform: Option<String>,
    /// Also run it on this commit, to tell a regression from an old bug or a fixed one
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Remove the original once it is in the inbox
    #[arg(long = "move")]
    take: bool,
    /// Add the findings in this JSON file, or `-` for standard input; `cargo keep schema findings` has the format
    #[arg(long, value_name = "FILE", conflicts_with_all = ["from_arnx", "id", "take", "module"])]
    findings: Option<PathBuf>,
    /// Import the Rust tests of the repository's .arnx/ directory, after checking their hashes
    #[arg(long, conflicts_with_all = ["files", "id", "take", "module"])]
    from_arnx: bool,
}

/// A target triple as it is, and anything else as a `cfg(...)` expression.
fn platform(text: &str) -> Result<String, String> {
    let is_triple = text.contains('-') && !text.contains(['"', '(']);
    let written = if is_triple || text.starts_with("cfg(") {
        text.to_owned()
    } else {
        format!("cfg({text})")
    };
    written
        .parse::<cargo_platform::Platform>()
        .map(|platform| platform.to_string())
        .map_err(|error| error.to_string())
}

impl Add {
    pub(super) fn run(self, context: &Context<'_>) -> Reply {
        let Self {
            files,
            id,
            package,
            features,
            with,
            module,
            platform,
            base,
            take,
            findings,
            from_arnx,
        } = self;
        if id.is_some() && files.len() > 1 {
            return Err(problem(
                "`--id` names one test, and several files were given",
                "add them one at a time",
            ));
        }
        let features = features
            .iter()
            .flat_map(|list| list.split([',', ' ']))
            .filter(|name| !name.is_empty())
            .map(str::to_owned)
            .collect();
        let options = Options { id, package, features, with, module, platform };
        reply(context.keep()?.add(&AddRequest {
            files,
            findings,
            from_arnx,
            options,
            base,
            take,
        })?)
    }
}
