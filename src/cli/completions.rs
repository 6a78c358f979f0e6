//! `cargo keep completions`: shell completions and the man page.

use std::io::Write;

use anyhow::Result;
use clap_complete::Shell;

use super::definition::{self, EXIT_CODES, OVERVIEW};
use super::examples;
use crate::ui::Document;

/// Print completions for a shell, or the man page
#[derive(clap::Args)]
pub struct CompletionsArgs {
    /// What to print
    #[arg(ignore_case = true)]
    kind: CompletionsKind,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum CompletionsKind {
    Bash,
    Zsh,
    Fish,
    Elvish,
    Powershell,
    Man,
}

pub fn run(args: &CompletionsArgs) -> Result<Document> {
    let shell = match args.kind {
        CompletionsKind::Bash => Shell::Bash,
        CompletionsKind::Zsh => Shell::Zsh,
        CompletionsKind::Fish => Shell::Fish,
        CompletionsKind::Elvish => Shell::Elvish,
        CompletionsKind::Powershell => Shell::PowerShell,
        CompletionsKind::Man => return Ok(Document(man_page()?)),
    };
    let mut text = Vec::new();
    clap_complete::generate(shell, &mut definition::command(), "cargo-keep", &mut text);
    let mut text = String::from_utf8(text)?;
    match shell {
        // The generator spells a dash in the program's name in two ways.
        Shell::Bash => {
            text = text.replace("cargo__subcmd__keep", "cargo__keep")
                + include_str!("../../templates/completions/cargo.bash")
        }
        Shell::Fish => text += include_str!("../../templates/completions/cargo.fish"),
        // In zsh, cargo's own completion calls ours.
        _ => {}
    }
    Ok(Document(text))
}

const ENVIRONMENT_AND_FILES: &str = "\
.SH ENVIRONMENT
.TP\n.B CARGO_KEEP_SANDBOX\ndocker, native or local
.TP\n.B CARGO_KEEP_HOME\nOne directory for the ledger, the caches and your own settings
.TP\n.B NO_COLOR\nPrint no colour
.SH FILES
.TP\n.B \\&.keep/\nThe kept tests, their manifest, the inbox and config.toml
.TP\n.B ~/.config/cargo-keep/config.toml\nYour own settings
.TP\n.B ~/.local/state/cargo-keep\nThe ledger, and the journals of repairs
.TP\n.B ~/.cache/cargo-keep\nCopies and builds
";

/// Renders one page for all the commands, so that `cargo help keep` has everything.
fn man_page() -> Result<String> {
    let mut cli = definition::command().disable_help_subcommand(true);
    let page = clap_mangen::Man::new(cli.clone());
    let mut text = Vec::new();
    page.render_title(&mut text)?;
    page.render_name_section(&mut text)?;
    page.render_synopsis_section(&mut text)?;
    page.render_options_section(&mut text)?;
    writeln!(text, ".SH DESCRIPTION\n{OVERVIEW}\n.SH \"EXIT STATUS\"\n.nf\n{EXIT_CODES}\n.fi")?;
    text.extend(ENVIRONMENT_AND_FILES.bytes());
    for command in cli.get_subcommands_mut() {
        let name = command.get_name().to_owned();
        let mut own =
            command.clone().bin_name(format!("cargo keep {name}")).disable_help_flag(true);
        let usage = own.render_usage().to_string().replace("Usage: ", "").replace('-', "\\-");
        text.extend(format!(".SH \"CARGO KEEP {}\"\n.B {usage}\n", name.to_uppercase()).bytes());
        let page = clap_mangen::Man::new(own.clone());
        let mut part = Vec::new();
        page.render_description_section(&mut part)?;
        page.render_options_section(&mut part)?;
        let examples = examples::of(&name).replace('-', "\\-");
        write!(part, ".SH EXAMPLES\n.nf\n{examples}\n.fi\n")?;
        text.extend(String::from_utf8(part)?.replace(".SH ", ".SS ").bytes());
        for inner in own.get_subcommands().filter(|inner| inner.get_name() != "help") {
            let about = inner.get_about().map(ToString::to_string).unwrap_or_default();
            text.extend(format!(".TP\n.B {}\n{about}\n", inner.get_name()).bytes());
        }
    }
    Ok(String::from_utf8(text)?)
}
