//! rustc's errors, and the targets that cargo says they broke.

use std::collections::HashMap;

use super::CiLog;
use super::result::parse_location;
use crate::model::path;
use crate::model::test::{Location, Status, TestResult};

const MAX_ERROR_LINES: usize = 60;

#[derive(Clone)]
pub struct RustcError<'a> {
    pub headline: &'a str,
    pub location: Option<Location>,
    lines: &'a [&'a str],
    at: usize,
}

impl RustcError<'_> {
    fn result(&self) -> TestResult {
        TestResult {
            location: self.location.clone(),
            output: self.lines.join("\n").trim_end().to_owned(),
            ..TestResult::new("", Status::NoBuild, self.headline)
        }
    }

    /// The target that its file most likely belongs to, unless it is in a library.
    fn target(&self) -> Option<String> {
        let mut parts = self.location.as_ref()?.path.split('/');
        parts.find(|part| ["tests", "examples", "benches", "bin"].contains(part))?;
        Some(path::stem(parts.next()?).to_owned())
    }
}

pub fn errors<'a>(lines: &'a [&'a str]) -> Vec<RustcError<'a>> {
    (0..lines.len()).filter_map(|at| error_at(lines, at)).collect()
}

fn error_at<'a>(lines: &'a [&'a str], at: usize) -> Option<RustcError<'a>> {
    // `--message-format short` puts the place first.
    let place_end = lines[at].find(": error");
    let short = place_end.and_then(|end| Some((parse_location(&lines[at][..end])?, end + 2)));
    let rest = lines[at][short.as_ref().map_or(0, |(_, start)| *start)..].strip_prefix("error")?;
    let (code, headline) = rest.split_once(": ")?;
    let has_code = code.starts_with("[E") && code.ends_with(']');
    if !has_code && !code.is_empty() {
        return None;
    }
    let is_script = headline.starts_with("failed to run custom build command");
    let continues = |line: &&&str| {
        let starts_another = line.starts_with("error") || line.starts_with("warning");
        !starts_another && (is_script || !line.is_empty())
    };
    let length = lines[at + 1..].iter().take(MAX_ERROR_LINES).take_while(continues).count();
    let lines = &lines[at..=at + length];
    let arrow =
        || lines.iter().find_map(|line| parse_location(line.trim_start().strip_prefix("--> ")?));
    let location = short.map(|(location, _)| location).or_else(arrow);
    let is_from_rustc = has_code || location.as_ref().is_some_and(|at| path::is_rust(&at.path));
    let is_from_linker = headline.starts_with("linking with") || headline.starts_with("linker `");
    let error = RustcError { headline, location, lines, at };
    (is_from_rustc || is_script || is_from_linker).then_some(error)
}

/// The target in ``could not compile `calc` (test "sums") due to``.
fn broken_target(line: &str) -> Option<String> {
    let (package, rest) = line.strip_prefix("error: could not compile `")?.split_once('`')?;
    Some(rest.split('"').nth(1).map_or_else(|| package.replace('-', "_"), str::to_owned))
}

/// Adds the first error of each target. Targets compile side by side, so their errors are mixed.
pub fn read(lines: &[&str], log: &mut CiLog) {
    let errors = errors(lines);
    let mut coming = errors.iter().peekable();
    let mut unclaimed: HashMap<Option<String>, &RustcError> = HashMap::new();
    let mut latest = None;
    for (at, line) in lines.iter().enumerate() {
        if let Some(error) = coming.next_if(|error| error.at == at) {
            if let Some(rest) =
                error.headline.strip_prefix("failed to run custom build command for `")
            {
                let package = rest.split([' ', '`']).next().unwrap_or(rest);
                log.failures.push((package.replace('-', "_"), error.result()));
            } else {
                latest = Some(*unclaimed.entry(error.target()).or_insert(error));
            }
        } else if let Some(target) = broken_target(line) {
            let own = unclaimed.remove(&Some(target.clone()));
            let result = match own.or_else(|| unclaimed.remove(&None)).or(latest) {
                Some(error) => error.result(),
                None => TestResult::new("", Status::NoBuild, line.trim_start_matches("error: ")),
            };
            log.failures.push((target, result));
        }
    }
    if log.failures.iter().all(|(_, result)| result.status != Status::NoBuild) {
        let mut left: Vec<&RustcError> = unclaimed.into_values().collect();
        left.sort_by_key(|error| error.at);
        for error in left {
            let file = error.location.as_ref().map(|at| at.path.clone());
            log.failures.push((
                error.target().or(file.map(String::from)).unwrap_or("build".into()),
                error.result(),
            ));
        }
    }
}
