//! Reduces a failure to a key that it shares with others of the same cause.

use super::failure_site::{FailureSite, SourceLookup, TestedFunction};
use super::normalize::{is_word_break, shape, value_shape, without_volatile_parts};
use crate::model::suite::ClusterKind;
use crate::model::test::{Location, Status, TestResult};

const REFUSED: &[&str] =
    &["connection refused", "connectionrefused", "econnrefused", "actively refused"];
const NO_VARIABLE: &[&str] = &["NotPresent", "environment variable not found"];
const NO_FILE: &[&str] = &[
    "No such file or directory",
    "cannot find the file",
    "cannot find the path",
    "kind: NotFound",
];
const UNSET: &[&str] =
    &["not set", "be set", "unset", "missing", "not defined", "not found", "required"];

pub struct FailureCause {
    pub key: ClusterKey,
    /// The failure's message, on one line.
    pub line: String,
    pub location: Option<Location>,
}

/// Failures with equal keys are one cluster.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClusterKey {
    pub kind: ClusterKind,
    pub detail: String,
    /// Any other text that must agree, and is not shown.
    pub place: String,
    pub subject: Option<TestedFunction>,
}

impl ClusterKey {
    fn new(kind: ClusterKind, detail: impl Into<String>) -> ClusterKey {
        ClusterKey { kind, detail: detail.into(), place: String::new(), subject: None }
    }
}

impl FailureCause {
    pub fn of(label: &str, result: &TestResult, code: &mut SourceLookup<'_>) -> FailureCause {
        let mut lines = result.message.lines().map(str::trim).filter(|line| !line.is_empty());
        let mut first = lines.next().unwrap_or(result.status.description());
        if result.status == Status::NoBuild && first.starts_with("error") {
            first = first.split_once(": ").map_or(first, |(_, headline)| headline);
        }
        let is_side = |line: &&str| line.starts_with("left:") || line.starts_with("right:");
        let sides: Vec<&str> = lines.filter(is_side).take(2).collect();
        let key = match result.status {
            Status::NoBuild => compile_error(first, result),
            Status::TimedOut => ClusterKey::new(ClusterKind::Timeout, ""),
            Status::Crashed => ClusterKey::new(ClusterKind::Crash, shape(first)),
            Status::Failed => failure(first, &sides, result, code.failing(label, result)),
            _ => ClusterKey::new(ClusterKind::Other, shape(first)),
        };
        let line = match sides[..] {
            [] => first.to_owned(),
            _ => format!("{first} ({})", sides.join(", ")),
        };
        FailureCause { key, line: without_volatile_parts(&line), location: result.location.clone() }
    }
}

fn compile_error(headline: &str, result: &TestResult) -> ClusterKey {
    // "mismatched types" names nothing, so its label has to tell two such errors apart.
    let label =
        result.output.lines().find_map(|line| line.split_once("^ ")).map(|(_, label)| label.trim());
    let place = label.filter(|_| !headline.contains('`')).unwrap_or_default().to_owned();
    let detail = without_volatile_parts(headline);
    ClusterKey { place, ..ClusterKey::new(ClusterKind::CompileError, detail) }
}

fn failure(first: &str, sides: &[&str], result: &TestResult, failing: FailureSite) -> ClusterKey {
    let site = result.location.as_ref().filter(|_| !failing.is_in_test).map(ToString::to_string);
    if let Some(key) = missing_resource(&result.message, &failing) {
        let place =
            site.filter(|_| key.detail.is_empty() && key.kind != ClusterKind::ConnectionRefused);
        return ClusterKey { place: place.unwrap_or_default(), ..key };
    }
    if let Some(place) = site {
        // One line of a library panics for many callers and reasons.
        let is_library = place.starts_with('/');
        let detail = if is_library { shape(first) } else { String::new() };
        return ClusterKey { place, ..ClusterKey::new(ClusterKind::Panic, detail) };
    }
    let kind = match &result.location {
        _ if first.starts_with("assertion") || failing.is_assertion => ClusterKind::Assertion,
        Some(_) => ClusterKind::Panic,
        None => ClusterKind::Other,
    };
    if failing.subject.is_some() {
        return ClusterKey { subject: failing.subject, ..ClusterKey::new(kind, "") };
    }
    let values = sides.iter().filter_map(|side| side.split_once(':'));
    let mut values: Vec<String> = values.map(|(_, value)| value_shape(value)).collect();
    values.sort();
    ClusterKey { place: values.join(" "), ..ClusterKey::new(kind, shape(first)) }
}

/// An environment variable, file or server that is missing, by its name if anything tells it.
fn missing_resource(message: &str, failing: &FailureSite) -> Option<ClusterKey> {
    let lower = message.to_lowercase();
    let says = |text: &str, phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    if says(&lower, REFUSED) {
        return Some(ClusterKey::new(ClusterKind::ConnectionRefused, ""));
    }
    let is_variable = |word: &&str| {
        word.len() > 2
            && word.starts_with(|c: char| c.is_ascii_uppercase())
            && !word.contains(|c: char| c.is_lowercase())
    };
    let variable =
        message.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').find(is_variable);
    let is_likely = variable.is_some_and(|name| name.contains('_') || lower.contains("variable"))
        && says(&lower, UNSET)
        && !message.starts_with("assertion");
    if says(message, NO_VARIABLE) || is_likely && !says(message, NO_FILE) {
        let name = failing.variable.as_deref().or(variable);
        return Some(ClusterKey::new(ClusterKind::MissingVariable, name.unwrap_or_default()));
    }
    let is_path = |word: &&str| {
        let extension =
            word.rsplit_once('.').filter(|(_, end)| end.starts_with(char::is_alphabetic));
        word.len() > 1 && (word.contains('/') && *word != "I/O" || extension.is_some())
    };
    if !says(message, NO_FILE) {
        return None;
    }
    let named =
        message.split(is_word_break).map(|word| word.trim_end_matches([':', '.'])).find(is_path);
    let file = named.or(failing.file.as_deref()).unwrap_or_default();
    Some(ClusterKey::new(ClusterKind::MissingFile, without_volatile_parts(file)))
}
