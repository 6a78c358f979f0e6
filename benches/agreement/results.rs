//! The results of both programs in one form. Cargo's log is read here, and not with the product's own
//! reader, so that a fault in that one cannot make the two agree.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use serde_json::Value;

/// The statuses of the tests of each name. A library and a binary may have tests of the same name.
pub type Results = BTreeMap<String, Vec<String>>;

fn add(results: &mut Results, target: &str, test: &str, status: &str) {
    let suffixes = [" - should panic", " - compile fail", " - compile"];
    let test = suffixes.iter().fold(test.trim(), |test, suffix| test.trim_end_matches(suffix));
    let target = target.replace('-', "_");
    let parts = [&target, test].into_iter().filter(|part| !part.is_empty());
    let name = parts.collect::<Vec<_>>().join("::");
    let statuses = results.entry(name).or_default();
    statuses.push(status.to_owned());
    statuses.sort();
}

pub fn of_cargo(log: &str) -> Results {
    let mut results = Results::new();
    let log = log.replace("\n   Doc-tests ", "\n     Running doctests ");
    for section in log.split("\n     Running ").skip(1) {
        let heading = section.lines().next().unwrap_or_default();
        let binary = heading.rsplit_once('/').and_then(|(_, binary)| binary.rsplit_once('-'));
        let target = binary.map_or("", |(target, _hash)| target);
        if !section.contains("\nrunning ") && !section.contains(" ... ") {
            let has_failed = section.contains("error: test failed");
            add(&mut results, target, "", if has_failed { "failed" } else { "passed" });
            continue;
        }
        // A child's output may land between a test's name and its result, so failures are taken from the
        // list at the end.
        let failures = section.rsplit_once("\nfailures:\n").map_or("", |(_, list)| list);
        let failed: BTreeSet<&str> = failures.lines().map(str::trim).collect();
        for line in section.lines() {
            let Some((start, end)) = line.split_once(" ... ") else { continue };
            let Some((_, test)) = start.split_once("test ") else { continue };
            // trybuild prints lines of this shape for its files.
            if test.contains('/') && !test.contains("(line ") && section.contains("\n\n\ntest ") {
                continue;
            }
            let has_failed = failed.iter().any(|it| Some(*it) == test.split(" - should").next());
            let status = match end {
                _ if has_failed || end.starts_with("FAILED") => "failed",
                _ if end.starts_with("ignored") => "skipped",
                _ => "passed",
            };
            add(&mut results, target, test, status);
        }
    }
    results
}

pub fn of_suite(json: &[u8]) -> Result<Results> {
    let reply: Value = serde_json::from_slice(json).context("`suite` printed no JSON")?;
    let mut results = Results::new();
    for test in reply["tests"].as_array().with_context(|| reply["error"].to_string())? {
        let name = test["name"].as_str().context("a test has no name")?;
        let (target, name) = match test["kind"].as_str() {
            Some("doc") => ("", name),
            _ => name.split_once("::").unwrap_or((name, "")),
        };
        let status = match test["status"].as_str() {
            Some(status @ ("passed" | "skipped" | "flaky")) => status,
            _ => "failed",
        };
        add(&mut results, target.rsplit('/').next().unwrap_or(target), name, status);
    }
    Ok(results)
}

/// The number of names, and each on which the two differ, with how.
pub fn compare(by_cargo: &Results, by_suite: &Results) -> (usize, Vec<(String, String)>) {
    let names: BTreeSet<&String> = by_cargo.keys().chain(by_suite.keys()).collect();
    let status = |results: &Results, name: &str| {
        results.get(name).map_or("absent".into(), |it| it.join("+"))
    };
    let differing = names.iter().filter(|name| by_cargo.get(**name) != by_suite.get(**name));
    let describe = |name: &&String| {
        let (cargo, suite) = (status(by_cargo, name), status(by_suite, name));
        (name.to_string(), format!("{cargo} in cargo, {suite} in suite"))
    };
    (names.len(), differing.map(describe).collect())
}
