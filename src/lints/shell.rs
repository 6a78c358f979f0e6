//! The commands in a line of shell, as far as they can be told without running it.

#[derive(Debug, Default, PartialEq)]
pub struct Command {
    /// The program and its arguments, without assignments and wrappers such as `env` in front.
    pub words: Vec<String>,
    /// The files that its output is sent to.
    pub outputs: Vec<String>,
}

const WRAPPERS: &[&str] = &[
    "env", "sudo", "command", "exec", "time", "timeout", "nice", "nohup", "xargs", "if", "then",
    "else", "while", "do", "{", "!",
];
const DEEPEST: usize = 8;

pub fn commands(line: &str) -> Vec<Command> {
    within(line, 0)
}

fn within(line: &str, depth: usize) -> Vec<Command> {
    let (mut all, mut current, mut is_output) = (Vec::new(), Command::default(), false);
    for token in tokens(&without_documents(line)).into_iter().chain([Token::End]) {
        match token {
            Token::Output => is_output = true,
            Token::Word(word) if std::mem::take(&mut is_output) => current.outputs.push(word),
            Token::Word(word) if current.words.is_empty() && is_preamble(&word) => {}
            Token::Word(word) => current.words.push(word),
            Token::End => {
                let inner = script_of(&current.words).filter(|_| depth < DEEPEST);
                all.extend(inner.map(|script| within(&script, depth + 1)).unwrap_or_default());
                all.push(std::mem::take(&mut current));
            }
        }
    }
    all.retain(|command| *command != Command::default());
    all
}

fn is_preamble(word: &str) -> bool {
    WRAPPERS.contains(&word)
        || word.contains('=')
        || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
}

/// What `sh -c` or `eval` is given.
fn script_of(words: &[String]) -> Option<String> {
    let (program, args) = words.split_first()?;
    match program.rsplit('/').next()? {
        "eval" => Some(args.join(" ")),
        "sh" | "bash" | "zsh" | "dash" => args
            .iter()
            .skip_while(|arg| !(arg.starts_with('-') && arg.ends_with('c')))
            .nth(1)
            .cloned(),
        _ => None,
    }
}

/// A here-document is text, whatever commands it names.
fn without_documents(script: &str) -> String {
    let (mut kept, mut until) = (Vec::new(), None);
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

enum Token {
    Word(String),
    Output,
    End,
}

fn tokens(line: &str) -> Vec<Token> {
    let (mut tokens, mut word, mut quote) = (Vec::new(), None::<String>, None);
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
                tokens.extend(word.take().map(Token::Word));
                match c {
                    ' ' | '\t' | '<' => {}
                    '>' => {
                        chars.next_if(|c| matches!(c, '>' | '&' | '|'));
                        tokens.push(Token::Output);
                    }
                    _ => tokens.push(Token::End),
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
            let show = |it: Command| format!("{}|{}", it.words.join("|"), it.outputs.concat());
            assert_eq!(
                commands(line).into_iter().map(show).collect::<Vec<_>>(),
                expected,
                "{line}"
            );
        }
    }
}
