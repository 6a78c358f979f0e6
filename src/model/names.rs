//! Finds the kept test or candidate that a person means, by any name that we print for it.

use std::collections::BTreeSet;

use anyhow::Result;

use super::id::{Id, best_matches};
use super::path;
use super::pin::BuildLocation;
use super::problem::{did_you_mean, problem};

/// A kept test or a candidate, with the tests that it holds.
pub struct TestNames<'a> {
    pub id: &'a Id,
    pub placement: Option<&'a BuildLocation>,
    pub tests: &'a [String],
}

pub struct ChosenTest {
    pub id: Id,
    /// The one test that was named, if there are several under this id.
    pub test: Option<String>,
}

/// Takes an id in any form that [`Id::choose`] does, `ID::TEST`, `kept/ID::TEST`, or a test's own path.
pub fn choose(typed: &str, known: &[TestNames<'_>], noun: &str) -> Result<ChosenTest> {
    let typed = typed.strip_prefix("kept/").unwrap_or(typed);
    let by_id = Id::choose(typed, known.iter().map(|it| it.id), noun);
    let Err(no_such_id) = by_id else { return by_id.map(|id| ChosenTest { id, test: None }) };

    let mut all = Vec::new();
    for names in known {
        let in_place = names.placement.and_then(|it| it.in_place.as_ref());
        let module =
            in_place.and_then(|it| it.name.strip_suffix(it.own_name())).unwrap_or_default();
        all.extend(
            in_place.filter(|_| names.tests.len() != 1).map(|it| (names, None, it.name.clone())),
        );
        all.extend(names.tests.iter().map(|test| (names, Some(test), format!("{module}{test}"))));
    }
    let in_full = |(names, test, _): &(&TestNames<'_>, Option<&String>, String)| {
        test.map_or(names.id.to_string(), |test| format!("{}::{test}", names.id))
    };
    let found = best_matches(all.iter(), |it| {
        let (names, _, path) = it;
        let front = typed.strip_suffix(path.as_str()).and_then(|front| front.strip_suffix("::"));
        let is_placed = |(front, placement): (&str, &BuildLocation)| {
            let target = path::file_name(front).replace('-', "_");
            placement.in_place.is_some()
                && (front.ends_with(placement.path.as_str())
                    || target == placement.target.replace('-', "_"))
        };
        [
            in_full(it) == typed,
            path == typed,
            front.zip(names.placement).is_some_and(is_placed),
            path.ends_with(&format!("::{typed}")),
        ]
    });
    match found[..] {
        [(names, test, _), ref others @ ..]
            if others.iter().all(|other| other.0.id == names.id) =>
        {
            let test = test.filter(|_| names.tests.len() > 1 && others.is_empty()).cloned();
            Ok(ChosenTest { id: names.id.clone(), test })
        }
        [] => {
            let names = Vec::from_iter(all.iter().map(in_full).filter(|_| typed.contains("::")));
            let help = did_you_mean(typed, names.iter().map(String::as_str));
            Err(help
                .map_or(no_such_id, |help| problem(format!("there is no {noun} `{typed}`"), help)))
        }
        _ => {
            let names = Vec::from_iter(found.into_iter().map(in_full)).join(", ");
            Err(problem(
                format!("`{typed}` fits more than one {noun}"),
                format!("name one of: {names}"),
            ))
        }
    }
}

/// The ids that a person meant, or all of `known` if none was typed.
pub fn choose_all(typed: &[String], known: &[TestNames<'_>], noun: &str) -> Result<BTreeSet<Id>> {
    if typed.is_empty() {
        return Ok(known.iter().map(|it| it.id.clone()).collect());
    }
    typed.iter().map(|typed| Ok(choose(typed, known, noun)?.id)).collect()
}

/// Like [`choose_all`], for a command that removes something: one test must not stand for others that nobody named.
pub fn choose_whole(typed: &[String], known: &[TestNames<'_>], noun: &str) -> Result<BTreeSet<Id>> {
    for typed in typed {
        if let ChosenTest { id, test: Some(_) } = choose(typed, known, noun)? {
            return Err(problem(
                format!("`{typed}` is only one of the tests in `{id}`"),
                format!("to act on all of them, name `{id}`"),
            ));
        }
    }
    choose_all(typed, known, noun)
}
