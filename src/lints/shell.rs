//! The commands in a line of shell, as far as they can be told without running it.

#[derive(Debug, Default, PartialEq)]
pub struct ShellCommand {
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

pub fn commands(line: &str) -> Vec<ShellCommand> {
    nested_commands(line, 0)
}

fn nested_commands(line: &str, depth: usize) -> Vec<ShellCommand> {
    let mut all = Vec::new();
    let mut current = ShellCommand::default();
    let mut is_output = false;
    for token in tokens(&without_heredocs(line)).into_iter().chain([ShellToken::End]) {
        match token {
            ShellToken::Output => is_output = true,
            ShellToken::Word(word) if std::mem::take(&mut is_output) => current.outputs.push(word),
            ShellToken::Word(word) if current.words.is_empty() && is_preamble(&word) => {}
            ShellToken::Word(word) => current.words.push(word),
            ShellToken::End => {
                if let Some(script) = script_of(&current.words).filter(|_| depth < MAX_NESTING) {
                    all.extend(nested_commands(&script, depth + 1));
                }
                all.push(std::mem::take(&mut current));
            }
        }
    }
    all.retain(|command| *command != ShellCommand::default());
    all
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
        let opened =
            line.split_once("<<").map(|(_, rest)| rest.trim_start_matches(['-', ' ', '\'', '"']));
        let end =
            opened.and_then(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next());
        until = end.filter(|end| end.starts_with(char::is_alphabetic));
        kept.push(line);
    }
    kept.join("\n")
}

enum ShellToken {
    Word(String),
    Output,
    End,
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
                tokens.extend(word.take().map(ShellToken::Word));
                match c {
                    ' ' | '\t' | '<' => {}
                    '>' => {
                        chars.next_if(|c| matches!(c, '>' | '&' | '|'));
                        tokens.push(ShellToken::Output);
                    }
                    _ => tokens.push(ShellToken::End),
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
            ("cat >f <<'EOF'\nrm x\nEOF\nls", &["cat|EOF|f", "ls|"]),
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
