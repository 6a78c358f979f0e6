//! The commands with which a project's CI tests it. Only what is written out in full is taken.

use std::collections::BTreeMap;

use saphyr_parser::{Event, Parser};

use super::test_args;

const E2E_WORDS: &[&str] = &["e2e", "end-to-end", "end to end"];

#[derive(Debug, Default, PartialEq)]
pub struct CiCommands {
    /// The features of the test command, and its other arguments.
    pub test: Option<(Vec<String>, Vec<String>)>,
    pub uses_nextest: bool,
    pub lint: Option<String>,
    pub type_check: Option<String>,
    pub e2e: Option<String>,
}

struct CiStep {
    /// The step's name, and the keys above it.
    title: String,
    line: String,
}

/// A mapping that is being read: the key at hand, and the text under each key.
#[derive(Default)]
struct YamlMapping {
    key: Option<String>,
    values: BTreeMap<String, String>,
    open_lists: usize,
}

/// Reads GitHub workflows or GitLab pipelines, for the workspace in `dir`.
pub fn read(documents: &[String], dir: &str) -> CiCommands {
    let mut found = CiCommands::default();
    let mut clippy = None;
    let mut format = None;
    let mut tests = Vec::new();
    for CiStep { title, line } in documents.iter().flat_map(|text| steps(text, dir)) {
        let Some(words) = shlex::split(&line) else { continue };
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let is_e2e = |text: &str| E2E_WORDS.iter().any(|word| text.to_lowercase().contains(word));
        let sets_target = |word: &&str| *word == "--target" || word.starts_with("--target=");
        let runs_tests = match words[..] {
            ["cargo", verb, ..] => ["test", "nextest", "run", "xtask", "make"].contains(&verb),
            [program, ..] => {
                program.contains('/') || ["make", "just", "sh", "bash"].contains(&program)
            }
            [] => false,
        };
        match &words[..] {
            _ if runs_tests && (is_e2e(&line) || is_e2e(&title)) => {
                found.e2e = found.e2e.or(Some(line))
            }
            ["cargo", "clippy", ..] => clippy = clippy.or(Some(line)),
            ["cargo", "fmt", rest @ ..] if rest.contains(&"--check") => {
                format = format.or(Some(line))
            }
            ["cargo", "check", rest @ ..] if !rest.iter().any(sets_target) => {
                found.type_check = found.type_check.or(Some(line));
            }
            ["cargo", "test", args @ ..] => tests.extend(test_choice(args, false)),
            ["cargo", "nextest", "run", args @ ..] => {
                found.uses_nextest = true;
                tests.extend(test_choice(args, true));
            }
            _ => {}
        }
    }
    // Of several, the one that seems to run the most.
    let breadth = |(features, args): &(Vec<String>, Vec<String>)| {
        let has = |signs: &[&str]| {
            args.iter().any(|arg| signs.contains(&arg.split('=').next().unwrap_or(arg)))
        };
        let is_narrowed = has(&["--package", "--test", "--lib", "--no-default-features", "--"]);
        (!is_narrowed, has(&["--all-features"]), features.len())
    };
    found.test = tests.into_iter().rev().max_by_key(breadth);
    let lints = [format, clippy].into_iter().flatten();
    found.lint = lints.reduce(|first, second| format!("{first} && {second}"));
    found
}

fn test_choice(args: &[&str], is_nextest: bool) -> Option<(Vec<String>, Vec<String>)> {
    let selection = test_args::read(args).ok()?;
    let mut features = Vec::new();
    let mut args = Vec::new();
    for arg in selection.cargo {
        match arg.strip_prefix("--features=") {
            Some(list) => features
                .extend(list.split([',', ' ']).filter(|name| !name.is_empty()).map(str::to_owned)),
            // To nextest that is a profile of its own.
            None if is_nextest && arg.starts_with("--profile") => {}
            None => args.push(arg),
        }
    }
    args.extend(selection.targets);
    if !selection.harness.is_empty() {
        args.push("--".into());
        args.extend(selection.harness);
    }
    Some((features, args))
}

/// Events are read and no tree is built, so neither aliases nor depth cost anything.
fn steps(yaml: &str, dir: &str) -> Vec<CiStep> {
    let mut open: Vec<YamlMapping> = Vec::new();
    let mut steps = Vec::new();
    for (event, _) in Parser::new_from_str(yaml).map_while(Result::ok) {
        match (event, open.last_mut()) {
            (Event::MappingStart(..), _) => open.push(YamlMapping::default()),
            (Event::Scalar(text, ..), Some(at)) if at.key.is_none() => {
                at.key = Some(text.into_owned())
            }
            (Event::Scalar(text, ..), Some(at)) => {
                *at.values.entry(at.key.clone().unwrap_or_default()).or_default() +=
                    &format!("{text}\n");
                at.end_value();
            }
            (Event::Alias(_), Some(at)) => at.end_value(),
            (Event::SequenceStart(..), Some(at)) => at.open_lists += 1,
            (Event::SequenceEnd, Some(at)) => {
                at.open_lists = at.open_lists.saturating_sub(1);
                at.end_value();
            }
            (Event::MappingEnd, _) => {
                let ended = open.pop().unwrap_or_default();
                let above: Vec<&str> =
                    open.iter().take(8).filter_map(|at| at.key.as_deref()).collect();
                steps.extend(ended.steps(&above.join(" "), dir));
                if let Some(parent) = open.last_mut() {
                    parent.end_value();
                }
            }
            _ => {}
        }
    }
    steps
}

impl YamlMapping {
    fn end_value(&mut self) {
        if self.open_lists == 0 {
            self.key = None;
        }
    }

    fn steps(&self, above: &str, dir: &str) -> Vec<CiStep> {
        let value = |key: &str| self.values.get(key).map_or("", |text| text.trim());
        let elsewhere = self.values.contains_key("working-directory")
            && crate::model::path::join("", value("working-directory")) != dir;
        // The action `actions-rs/cargo` takes its command in two parts.
        let by_action = format!("cargo {} {}", value("command"), value("args"));
        let by_action = if above.ends_with("with") { &by_action } else { "" };
        let script = [value("run"), value("script"), by_action].join("\n").replace("\\\n", " ");
        let commands = script.lines().flat_map(|line| line.split("&&"));
        let lines = commands.map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
        let whole = lines
            .take_while(|line| !elsewhere && !line.starts_with("cd "))
            .filter(|line| !line.contains(['$', '`', '|', ';', '#']));
        whole.map(|line| CiStep { title: format!("{above} {}", value("name")), line }).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_taken_as_written_and_never_guessed() {
        let workflow = "
jobs:
  test:
    steps:
      - run: cargo test --no-default-features
      - name: All
        run: |
          cargo test --locked --workspace \\
            --features 'a b'
          cargo check --target wasm32-unknown-unknown
      - run: cargo test ${{ matrix.flags }}
      - { run: cargo check, working-directory: fuzz }
      - uses: actions-rs/cargo@v1
        with: { command: clippy, args: -- -D warnings }
      - run: cargo fmt --check
  e2e:
    steps:
      - run: sudo apt-get install curl
      - run: ./ci/browser.sh
";
        let expected = CiCommands {
            test: Some((vec!["a".into(), "b".into()], vec!["--workspace".into()])),
            lint: Some("cargo fmt --check && cargo clippy -- -D warnings".into()),
            e2e: Some("./ci/browser.sh".into()),
            ..CiCommands::default()
        };
        assert_eq!(read(&[workflow.into()], ""), expected);
        assert_eq!(
            read(&["run: [".into(), "# run: cargo clippy".into()], ""),
            CiCommands::default()
        );
    }

    #[test]
    fn a_pipeline_lists_its_script() {
        let found = read(
            &["test:\n  script:\n    - cargo check\n    - cargo nextest run --profile ci\n".into()],
            "",
        );
        assert_eq!(
            (found.uses_nextest, found.type_check.unwrap(), found.test),
            (true, "cargo check".into(), Some(Default::default()))
        );
    }
}
