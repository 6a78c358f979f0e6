//! Reads what each check of a varied test gave, from the output of its process.

use std::collections::BTreeMap;
use std::fmt;

use super::probe::{Point, Probe, Repeat};
use crate::in_place::TestIndex;
use crate::lints::libtest::failure::{PanicReport, panic_of};
use crate::model::test::{Location, Status, TestResult};
use crate::ui::text::first_line;

/// The start of each line that `templates/nearby.rs` prints.
const MARK: &str = "\ncargo-keep-nearby ";
const PASSES: &str = "passes";

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Value(String),
    Unprintable,
    /// The product panicked. It is deliberate if that is what the line is there for, as with `assert!`.
    Panic {
        message: String,
        place: Option<Location>,
        is_deliberate: bool,
    },
    /// The process hung or crashed, as the text says.
    Ended(String),
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value(text) | Self::Ended(text) => f.write_str(text),
            Self::Unprintable => f.write_str("cannot be printed"),
            Self::Panic { message, .. } => write!(f, "panics: {message}"),
        }
    }
}

impl Outcome {
    pub fn is_error(&self) -> bool {
        match self {
            Self::Value(text) => {
                text.starts_with("Err(")
                    || text.starts_with("fails: ") && text.contains(" Err(")
                    || ["is_err() is true", "is_ok() is false"].contains(&&**text)
            }
            _ => false,
        }
    }

    pub fn has_worked(&self) -> bool {
        // A program that fails, and a lookup that finds nothing, are no results to rely on.
        let is_refusal = |text: &str| {
            text == "None" || text.contains("ExitStatus(") && !text.contains("status(0)")
        };
        matches!(self, Self::Value(text) if !is_refusal(text)) && !self.is_error()
    }

    /// Its text with every number and quoted string blanked, so that results of one kind are equal.
    pub fn shape(&self) -> String {
        let text = self.to_string();
        let quotes: &[char] =
            if matches!(self, Self::Value(_)) { &['"'] } else { &['"', '`', '\''] };
        let unquoted = Vec::from_iter(text.split(quotes).step_by(2).flat_map(str::chars));
        let runs = unquoted.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
        runs.map(|run| if run[0].is_ascii_digit() { '0' } else { run[0] }).collect()
    }
}

/// Reads one run, in the tree of `index`, of a test that has `sources` with its helpers. It is empty if the run was not made, or its input does not fit its type.
pub fn read(
    probe: &Probe,
    sources: &[String],
    result: &TestResult,
    index: &TestIndex<'_>,
) -> BTreeMap<Point, Outcome> {
    let mut outcomes = BTreeMap::new();
    let mut passes = BTreeMap::<usize, usize>::new();
    let mut pieces = result.output.split(MARK);
    let mut printed = pieces.next().unwrap_or_default();
    for piece in pieces {
        let (line, rest) = piece.split_once('\n').unwrap_or((piece, ""));
        let [check, kind, text] = Vec::from_iter(line.splitn(3, ' '))[..] else {
            return BTreeMap::new();
        };
        // A program that the test ran has its panic in what it printed.
        let of_program = || panic_of("", &format!("{printed}{}", text.replace("\\n", "\n")));
        let outcome = match kind {
            "panic" => of_panic(panic_of(&probe.name, printed), sources, index),
            "value" if text.contains("ExitStatus(") && of_program().is_some() => {
                of_panic(of_program(), sources, index)
            }
            "value" => Outcome::Value(if text == "()" { PASSES } else { text }.to_owned()),
            _ => Outcome::Unprintable,
        };
        if let Ok(check) = check.parse() {
            let pass = passes.entry(check).or_default();
            outcomes.insert(Point { check, pass: *pass }, outcome);
            *pass += 1;
        }
        printed = rest;
    }
    let end = match result.status {
        Status::Passed if probe.checks.is_empty() => Outcome::Value(PASSES.into()),
        Status::Failed => match (panic_of(&probe.name, printed), printed.split_once("Error: ")) {
            (None, Some((_, error))) => Outcome::Value(format!("Err({})", first_line(error))),
            // A test that should panic has not, since the panic was caught.
            (None, None) if !probe.checks.is_empty() => return outcomes,
            (None, None) => Outcome::Value("does not panic".into()),
            (panic, _) => of_panic(panic, sources, index),
        },
        Status::TimedOut => Outcome::Ended("hangs".into()),
        Status::Crashed | Status::LeftEarly => {
            Outcome::Ended(format!("crashes: {}", first_line(&result.message)))
        }
        _ => return outcomes,
    };
    for point in probe.points() {
        // Only the next pass of a loop was cut short. Nothing is known of those after it.
        let is_once =
            probe.checks.get(point.check).is_none_or(|check| check.repeat == Repeat::Once);
        if is_once || point.pass == passes.get(&point.check).copied().unwrap_or(0) {
            outcomes.entry(point).or_insert_with(|| end.clone());
        }
    }
    outcomes
}

fn of_panic(panic: Option<PanicReport>, sources: &[String], index: &TestIndex<'_>) -> Outcome {
    let Some(PanicReport { location, message }) = panic else {
        return Outcome::Ended("panics with no message".into());
    };
    if let Some(line) = location.as_ref().and_then(|at| product_line(at, index)) {
        let is_deliberate = line.contains("assert") || line.contains("panic!");
        return Outcome::Panic {
            message: first_line(&message).into(),
            place: location,
            is_deliberate,
        };
    }
    let side = |label: &str| {
        let text = message.lines().find_map(|line| line.trim().strip_prefix(label))?;
        Some(text.trim_matches([' ', '`', ',']))
    };
    // `expect` panics with its own message, and then the error if there is one.
    let line = first_line(&message);
    let is_expected =
        |text: &str| sources.iter().any(|it| it.contains(&format!(".expect({text:?})")));
    let error = line.match_indices(": ").find_map(|(at, _)| {
        (line[..at].ends_with("on an `Err` value") || is_expected(&line[..at]))
            .then(|| &line[at + 2..])
    });
    Outcome::Value(match (side("left:").zip(side("right:")), error) {
        (Some((left, right)), _) => format!("fails: {left} against {right}"),
        (_, Some(error)) => format!("Err({error})"),
        _ if line.ends_with("on a `None` value") || is_expected(line) => "None".into(),
        _ => format!("fails: {line}"),
    })
}

/// The text of a line if it is product code. One in the standard library counts as that, and has no text.
fn product_line<'a>(at: &Location, index: &'a TestIndex<'_>) -> Option<&'a str> {
    if at.path.starts_with("/rustc/")
        || at.path.starts_with("library/")
        || at.path.contains("/rustlib/")
    {
        return Some("");
    }
    let outline = index.outline_of(&index.snapshot.layout.workspace.join(&at.path))?;
    let mut lines = outline.text.split_inclusive('\n');
    let start: usize = lines.by_ref().take(at.line.checked_sub(1)?).map(str::len).sum();
    let line = lines.next()?;
    let item = outline.item_at(start + line.len() - line.trim_start().len())?;
    (!item.is_test_only).then_some(line)
}
