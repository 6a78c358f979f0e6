//! Foreseeable errors, each with the step that gets the user past it.

use anyhow::Result;

/// An error whose cause is known well enough to say what to do next.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub message: String,
    pub help: String,
}

/// A problem with what one tree needs, so that another tree may still be run.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct TreeProblem(Problem);

pub fn problem(message: impl Into<String>, help: impl Into<String>) -> anyhow::Error {
    Problem { message: message.into(), help: help.into() }.into()
}

pub fn tree_problem(message: impl Into<String>, help: impl Into<String>) -> anyhow::Error {
    TreeProblem(Problem { message: message.into(), help: help.into() }).into()
}

/// No container engine answered. It is a type of its own because another sandbox may take over.
#[derive(Debug, thiserror::Error)]
#[error("no container engine answered:\n  {}", tried.join("\n  "))]
pub struct NoEngine {
    /// Each endpoint, with what was wrong with it.
    pub tried: Vec<String>,
}

/// The file at this path changed between being read and being written. It is a type of its own because a command
/// may go on without that write.
#[derive(Debug, thiserror::Error)]
#[error("{0} was saved while this command ran, so it is left as it is")]
pub struct SavedMeanwhile(pub String);

/// A service did not come up, or did not last. It is a type of its own because it is no test's failure,
/// and yet may be the code's to put right.
#[derive(Debug, thiserror::Error)]
#[error("service `{name}` {why}{}", quoted_log(log))]
pub struct ServiceFailure {
    pub name: String,
    /// The reason, as in "exited with code 1 before it was ready".
    pub why: String,
    /// The last lines that it printed.
    pub log: String,
}

fn quoted_log(log: &str) -> String {
    let lines: String = log.lines().map(|line| format!("\n  {line}")).collect();
    if lines.is_empty() { lines } else { format!("\nits log ends:{lines}") }
}

/// The next step for `error`, if a cause in its chain knows one.
pub fn help_for(error: &anyhow::Error) -> Option<String> {
    error.chain().find_map(|cause| {
        if cause.is::<NoEngine>() {
            let help = "start Docker, or run without a container: pass `--sandbox native` on Linux, \
                        or `--sandbox local` for no isolation";
            return Some(help.to_owned());
        }
        if cause.is::<SavedMeanwhile>() {
            return Some("run the command again".to_owned());
        }
        if let Some(ServiceFailure { name, .. }) = cause.downcast_ref() {
            let table = format!("`[services.{name}]` in .keep/config.toml");
            return Some(format!("no test has a verdict; fix the service, or {table}"));
        }
        if let Some(io) = cause.downcast_ref::<std::io::Error>() {
            return (io.kind() == std::io::ErrorKind::StorageFull).then(|| DISK_FULL.to_owned());
        }
        let of_tree = cause.downcast_ref().map(|TreeProblem(problem)| problem);
        of_tree.or(cause.downcast_ref()).map(|problem| problem.help.clone())
    })
}

pub const DISK_FULL: &str =
    "free some disk space; `cargo keep clean` removes this project's build cache";

/// The one of `known` that `typed` is most likely a slip for.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    known
        .into_iter()
        .map(|name| (strsim::jaro_winkler(&typed, &name.to_lowercase()), name))
        .filter(|(likeness, _)| *likeness > 0.75)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

/// Suggests the one of `known` that `typed` is most likely a typo for.
pub fn did_you_mean<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    nearest(typed, known).map(|name| format!("did you mean `{name}`?"))
}

/// Suggests a field, where serde says: unknown field `typed`, expected one of `first`, `second`.
pub fn suggest_field(message: &str) -> Option<String> {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let typed = quoted.next().filter(|_| message.starts_with("unknown"))?;
    did_you_mean(typed, quoted)
}

/// Finds a key that is one letter away from a `known` one that is not `given`, and returns both. Any other unknown
/// key is taken for an addition by the tool that wrote it.
pub fn find_typo<'a>(given: &[&'a str], known: &[&'a str]) -> Option<(&'a str, &'a str)> {
    given.iter().filter(|typed| !known.contains(typed)).find_map(|typed| {
        let is_meant =
            |name: &&&str| !given.contains(name) && strsim::damerau_levenshtein(typed, name) == 1;
        Some((*typed, *known.iter().find(is_meant)?))
    })
}

/// "1 test", "2 tests".
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// Collects all errors into one, so that ten bad files take one run to find, not ten.
pub fn collect_errors<T>(results: impl Iterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut bad = Vec::new();
    let good = results.filter_map(|result| result.map_err(|error| bad.push(error)).ok()).collect();
    if bad.len() < 2 {
        return bad.pop().map_or(Ok(good), Err);
    }
    let mut helps: Vec<String> = bad.iter().filter_map(help_for).collect();
    helps.dedup();
    let messages: Vec<String> = bad.iter().map(|error| format!("{error:#}")).collect();
    Err(problem(messages.join("\n"), helps.join("\n")))
}

/// The largest file that is kept, or is read whole.
pub const LARGEST_FILE: u64 = 64 << 20;

pub fn too_large(path: &str) -> anyhow::Error {
    problem(
        format!("{path} is larger than {} MiB, the limit for one file", LARGEST_FILE >> 20),
        "cut it down to what the test needs",
    )
}
