//! What one failure has in common with others of its cause.

use std::cmp::Ordering;

use super::shape::{shape, steady, value_shape};
use super::subject::{Code, Failing, Subject};
use crate::model::suite::ClusterKind;
use crate::model::verdict::{Case, Location, Status};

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

pub struct Cause {
    pub key: Key,
    /// Its message, on one line.
    pub line: String,
    pub location: Option<Location>,
}

/// Failures with equal keys are one cluster.
#[derive(Clone, PartialEq, Eq)]
pub struct Key {
    pub kind: ClusterKind,
    pub detail: String,
    /// Whatever else must agree, and is not worth showing.
    pub place: String,
    pub subject: Option<Subject>,
}

impl Ord for Key {
    fn cmp(&self, other: &Key) -> Ordering {
        let [own, other] =
            [self, other].map(|key| (key.kind as u8, &key.detail, &key.place, &key.subject));
        own.cmp(&other)
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Key) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Key {
    fn new(kind: ClusterKind, detail: impl Into<String>) -> Key {
        Key { kind, detail: detail.into(), place: String::new(), subject: None }
    }
}

impl Cause {
    pub fn of(label: &str, case: &Case, code: &mut Code<'_>) -> Cause {
        let mut lines = case.message.lines().map(str::trim).filter(|line| !line.is_empty());
        let first = lines.next().unwrap_or(case.status.words());
        let first = first
            .strip_prefix("error")
            .and_then(|rest| rest.split_once(": "))
            .filter(|_| case.status == Status::NoBuild)
            .map_or(first, |(_, headline)| headline);
        let sides: Vec<&str> = lines
            .filter(|it| it.starts_with("left:") || it.starts_with("right:"))
            .take(2)
            .collect();
        let key = match case.status {
            Status::NoBuild => compile_error(first, case),
            Status::TimedOut => Key::new(ClusterKind::Timeout, ""),
            Status::Crashed => Key::new(ClusterKind::Crash, shape(first)),
            Status::Failed => failure(first, &sides, case, code.failing(label, case)),
            _ => Key::new(ClusterKind::Other, shape(first)),
        };
        let line = if sides.is_empty() {
            first.to_owned()
        } else {
            format!("{first} ({})", sides.join(", "))
        };
        Cause { key, line: steady(&line), location: case.location.clone() }
    }
}

fn compile_error(headline: &str, case: &Case) -> Key {
    // "mismatched types" names nothing, so its label has to tell two such errors apart.
    let label =
        case.output.lines().find_map(|line| line.split_once("^ ")).map(|(_, label)| label.trim());
    let place = label.filter(|_| !headline.contains('`')).unwrap_or_default().to_owned();
    Key { place, ..Key::new(ClusterKind::CompileError, steady(headline)) }
}

fn failure(first: &str, sides: &[&str], case: &Case, failing: Failing) -> Key {
    let site = case.location.as_ref().filter(|_| !failing.is_in_test).map(ToString::to_string);
    if let Some(key) = missing_thing(&case.message, &failing) {
        let place =
            site.filter(|_| key.detail.is_empty() && key.kind != ClusterKind::ConnectionRefused);
        return Key { place: place.unwrap_or_default(), ..key };
    }
    if let Some(place) = site {
        // One line of a library panics for many callers and reasons.
        let is_library = place.starts_with('/');
        return Key {
            place,
            ..Key::new(ClusterKind::Panic, if is_library { shape(first) } else { String::new() })
        };
    }
    let kind = match &case.location {
        _ if first.starts_with("assertion") || failing.is_assertion => ClusterKind::Assertion,
        Some(_) => ClusterKind::Panic,
        None => ClusterKind::Other,
    };
    if failing.subject.is_some() {
        return Key { subject: failing.subject, ..Key::new(kind, "") };
    }
    let mut values: Vec<String> = sides
        .iter()
        .filter_map(|side| side.split_once(':'))
        .map(|(_, it)| value_shape(it))
        .collect();
    values.sort();
    Key { place: values.join(" "), ..Key::new(kind, shape(first)) }
}

/// A variable, file or server that is not there, by its name if anything tells it.
fn missing_thing(message: &str, failing: &Failing) -> Option<Key> {
    let lower = message.to_lowercase();
    let says = |text: &str, phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    if says(&lower, REFUSED) {
        return Some(Key::new(ClusterKind::ConnectionRefused, ""));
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
        return Some(Key::new(ClusterKind::MissingVariable, name.unwrap_or_default()));
    }
    let is_path = |word: &&str| {
        let extension = word.rsplit_once('.').filter(|(_, it)| it.starts_with(char::is_alphabetic));
        word.len() > 1 && (word.contains('/') && *word != "I/O" || extension.is_some())
    };
    says(message, NO_FILE).then(|| {
        let words = message.split(|c: char| c.is_whitespace() || "\"'`(),".contains(c));
        let named = words.map(|word| word.trim_end_matches([':', '.'])).find(is_path);
        Key::new(
            ClusterKind::MissingFile,
            steady(named.or(failing.file.as_deref()).unwrap_or_default()),
        )
    })
}
