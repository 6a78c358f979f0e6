//! The commands in a line of shell, as far as they can be told without running it.

use std::mem::{replace, take};
use std::path::{Path, PathBuf};

#[derive(Debug, Default)]
pub struct ShellCommand {
    /// The directory in which it runs, from the one in which the line starts. It is `/` if it cannot be told.
    pub dir: PathBuf,
    /// The program and its arguments, without assignments and wrappers such as `env` in front.
    pub words: Vec<String>,
    /// The files that its output is sent to.
    pub outputs: Vec<String>,
}

const WRAPPERS: &[&str] = &[
    "env", "sudo", "command", "exec", "time", "timeout", "nice", "nohup", "xargs", "if", "then",
    "else", "while", "do", "{", "!",
];
const MAX_NESTING: usize = 8;
const LONGEST_PATH: usize = 1024;
const UNKNOWN_DIR: &str = "/";

pub fn commands(line: &str) -> Vec<ShellCommand> {
    nested_commands(line, Path::new(""), 0)
}

fn nested_commands(line: &str, start: &Path, depth: usize) -> Vec<ShellCommand> {
    let mut all = Vec::new();
    let mut current = ShellCommand::default();
    let mut redirection = None;
    let mut dir = start.to_owned();
    let mut previous_dir = PathBuf::from(UNKNOWN_DIR);
    let mut outer_dirs = Vec::new();
    for token in tokens(&without_heredocs(line)).into_iter().chain([ShellToken::End(';')]) {
        match (token, redirection.take()) {
            (ShellToken::Redirection(kind), _) => redirection = Some(kind),
            (ShellToken::Word(word), Some(Redirection::Output)) => current.outputs.push(word),
            (ShellToken::Word(_), Some(Redirection::Other)) => {}
            (ShellToken::Word(word), None) if current.words.is_empty() && is_preamble(&word) => {}
            (ShellToken::Word(word), None) => current.words.push(word),
            (ShellToken::End(operator), _) => {
                let command = ShellCommand { dir: dir.clone(), ..take(&mut current) };
                if let Some(script) = script_of(&command.words).filter(|_| depth < MAX_NESTING) {
                    all.extend(nested_commands(&script, &dir, depth + 1));
                }
                if let Some(next) = dir_after(&command, &previous_dir) {
                    previous_dir = replace(&mut dir, next);
                }
                match operator {
                    '(' => outer_dirs.push(dir.clone()),
                    ')' => dir = outer_dirs.pop().unwrap_or(dir),
                    _ => {}
                }
                all.extend(
                    Some(command).filter(|it| !it.words.is_empty() || !it.outputs.is_empty()),
                );
            }
        }
    }
    all
}

/// The directory to which `command` changes, if it does.
fn dir_after(command: &ShellCommand, previous: &Path) -> Option<PathBuf> {
    let (program, args) = command.words.split_first()?;
    let next = match (program.as_str(), args.last().map(String::as_str)) {
        ("popd", _) | ("cd", Some("-")) => previous.to_owned(),
        ("cd" | "pushd", Some(to)) if to.starts_with(['~', '$']) => Path::new(UNKNOWN_DIR).join(to),
        ("cd" | "pushd", to) => command.dir.join(to.unwrap_or(UNKNOWN_DIR)),
        _ => return None,
    };
    Some(if next.as_os_str().len() > LONGEST_PATH { UNKNOWN_DIR.into() } else { next })
}

fn is_preamble(word: &str) -> bool {
    WRAPPERS.contains(&word)
        || word.contains('=')
        || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
}

/// The script that is passed to `sh -c` or `eval`.
fn script_of(words: &[String]) -> Option<String> {
    let (program, args) = words.split_first()?;
    let is_script_flag = |arg: &String| arg.starts_with('-') && arg.ends_with('c');
    match program.rsplit('/').next()? {
        "eval" => Some(args.join(" ")),
        "sh" | "bash" | "zsh" | "dash" => {
            args.get(args.iter().position(is_script_flag)? + 1).cloned()
        }
        _ => None,
    }
}

/// A here-document is text, whatever commands it names.
fn without_heredocs(script: &str) -> String {
    let mut kept = Vec::new();
    let mut until = None;
    for line in script.lines() {
        if until.is_some() {
            until.take_if(|end| *end == line.trim());
            continue;
        }
        let opened = line
            .split_once("<<")
            .map(|(_, rest)| rest.trim_start_matches(['-', ' ', '\'', '"', '\\']));
        let end = opened.and_then(|rest| {
            rest.split(|c: char| !c.is_alphanumeric() && !"_-.".contains(c)).next()
        });
        until = end.filter(|end| end.starts_with(|c: char| c.is_alphabetic() || c == '_'));
        kept.push(line);
    }
    kept.join("\n")
}

enum ShellToken {
    Word(String),
    Redirection(Redirection),
    /// The end of a command, with the operator that ends it.
    End(char),
}

/// The meaning of the word after a redirection.
enum Redirection {
    Output,
    /// A file to read, or a file descriptor.
    Other,
}

fn tokens(line: &str) -> Vec<ShellToken> {
    let mut tokens = Vec::new();
    let mut word = None::<String>;
    let mut quote = None;
    let mut chars = line.chars().chain(['\n']).peekable();
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), _) if open == c => quote = None,
            (None | Some('"'), '\\') => {
                if let Some(next) = chars.next().filter(|next| *next != '\n') {
                    word.get_or_insert_default().push(next);
                }
            }
            (None, '\'' | '"') => quote = Some(c),
            (None, '#') if word.is_none() => while chars.next_if(|c| *c != '\n').is_some() {},
            (None, ' ' | '\t' | '<' | '>' | ';' | '&' | '|' | '(' | ')' | '`' | '\n') => {
                let is_descriptor = |word: &String| "<>".contains(c) && word.parse::<u8>().is_ok();
                tokens
                    .extend(word.take().filter(|word| !is_descriptor(word)).map(ShellToken::Word));
                match c {
                    ' ' | '\t' => {}
                    '<' | '>' => {
                        let second = chars.next_if(|c| matches!(c, '>' | '&' | '|'));
                        let is_copy = second == Some('&')
                            && chars.peek().is_some_and(|c| c.is_ascii_digit() || *c == '-');
                        let kind = if c == '<' || is_copy {
                            Redirection::Other
                        } else {
                            Redirection::Output
                        };
                        tokens.push(ShellToken::Redirection(kind));
                    }
                    _ => tokens.push(ShellToken::End(c)),
                }
            }
            _ => word.get_or_insert_default().push(c),
        }
    }
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_found_behind_operators_wrappers_and_shells_but_not_in_text() {
        for (line, expected) in [
            ("a 'b; c' && X=1 env -i d>e", &["a|b; c|", "d|e"][..]),
            ("bash -lc \"x y\"", &["x|y|", "bash|-lc|x y|"]),
            ("echo $(a) # b; c", &["echo|$|", "a|"]),
            ("cat >f <<'EOF'\nrm x\nEOF\nls", &["cat|f", "ls|"]),
            ("a <in 2>&1 >&2 3>out", &["a|out"]),
        ] {
            let show = |command: ShellCommand| {
                format!("{}|{}", command.words.join("|"), command.outputs.concat())
            };
            assert_eq!(
                commands(line).into_iter().map(show).collect::<Vec<_>>(),
                expected,
                "{line}"
            );
        }
    }
}
