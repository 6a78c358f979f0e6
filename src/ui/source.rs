//! Rust source as a person reads it: in colour, and in a pager.

use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use console::Style;
use proc_macro2::{TokenStream, TokenTree};

use super::text;
use crate::os::env_var;

/// Gives the lines of `source`, made [plain](text::plain) and then coloured.
pub fn coloured_lines(source: &str) -> Vec<String> {
    let source = text::plain(source);
    let tokens = console::colors_enabled().then(|| source.parse::<TokenStream>().ok()).flatten();
    let Some(tokens) = tokens else { return source.lines().map(str::to_owned).collect() };
    let styles = [Style::new().dim(), Style::new(), Style::new().magenta(), Style::new().green()];
    let [comment, plain, keyword, literal] = [0, 1, 2, 3];
    // What belongs to no token is a comment or a space.
    let mut style_at = vec![comment; source.len()];
    let mut pending = Vec::from_iter(tokens);
    while let Some(token) = pending.pop() {
        let range = token.span().byte_range();
        // A doc comment is lexed as an attribute.
        if ["//", "/*"].iter().any(|start| source[range.start..].starts_with(start)) {
            continue;
        }
        match token {
            TokenTree::Group(group) => {
                [group.span_open(), group.span_close()]
                    .iter()
                    .for_each(|it| style_at[it.byte_range()].fill(plain));
                pending.extend(group.stream());
            }
            TokenTree::Literal(_) => style_at[range].fill(literal),
            TokenTree::Ident(_) if syn::parse2::<syn::Ident>(token.clone().into()).is_err() => {
                style_at[range].fill(keyword)
            }
            _ => style_at[range].fill(plain),
        }
    }
    let mut coloured = String::new();
    let mut start = 0;
    for run in style_at.chunk_by(|a, b| a == b) {
        let lines = source[start..start + run.len()].split('\n');
        let paint = |line: &str| {
            if line.trim().is_empty() {
                line.to_owned()
            } else {
                styles[run[0]].apply_to(line).to_string()
            }
        };
        coloured += &Vec::from_iter(lines.map(paint)).join("\n");
        start += run.len();
    }
    coloured.lines().map(str::to_owned).collect()
}

/// Shows `source` in the user's `PAGER`, or in `less`.
pub fn page(source: &str) -> Result<()> {
    let pager = env_var("PAGER").unwrap_or_else(|| "less".into());
    let mut command = Command::new("sh");
    command
        .args(["-c", &pager])
        .env("LESS", env_var("LESS").unwrap_or_default() + " -R")
        .stdin(Stdio::piped());
    let mut child = command.spawn().context("cannot start the pager")?;
    let numbered =
        (1..).zip(coloured_lines(source)).map(|(number, line)| format!("{number:>4} | {line}\n"));
    // The pager may be closed before it has read everything.
    let _ =
        child.stdin.take().map(|mut input| input.write_all(String::from_iter(numbered).as_bytes()));
    child.wait().map(drop).context("cannot wait for the pager")
}
