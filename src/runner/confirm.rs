//! Making sure that company, in a binary or on the machine, never decides a verdict.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::job::Prepared;
use super::plan::Member;
use super::session::{Ran, Session};
use crate::model::digest::Digest;
use crate::model::verdict::{FileResult, Status};
use crate::os::cache;
use crate::os::home::CheckoutDirs;

const FEW: usize = 16;

/// What earlier runs taught, by the digest of each test.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Lessons {
    /// These fail only in company.
    split: BTreeSet<Digest>,
    /// These did not compile last time, and would break a shared binary again.
    unbuilt: BTreeSet<Digest>,
    /// How each of these failed when it was alone. The same failure in company needs no second look.
    red: BTreeMap<Digest, Digest>,
}

impl Lessons {
    fn path(checkout: &CheckoutDirs) -> PathBuf {
        checkout.runs.join("lessons")
    }

    pub fn load(checkout: &CheckoutDirs) -> Self {
        cache::load(&Self::path(checkout)).unwrap_or_default()
    }

    pub fn save(&self, checkout: &CheckoutDirs) -> Result<()> {
        if *self == Self::load(checkout) {
            Ok(())
        } else {
            cache::save(&Self::path(checkout), self)
        }
    }

    pub fn failed_last(&self) -> BTreeSet<Digest> {
        self.red.keys().cloned().collect()
    }

    fn member<'a>(&self, test: &'a Prepared<'a>) -> Member<'a> {
        let is_split = self.split.contains(&test.digest);
        let apart = is_split || test.obstacle.is_some() || self.unbuilt.contains(&test.digest);
        Member { test, apart, exclusive: is_split || test.exclusive }
    }

    fn learn(&mut self, ran: &Ran<'_>) {
        let test = &ran.member.test.digest;
        self.red.remove(test);
        self.unbuilt.remove(test);
        let is_own_error = |case: &crate::model::verdict::Case| {
            case.location.as_ref().is_some_and(|at| at.path.starts_with(".keep/"))
        };
        match ran.result.obstacle() {
            Some(case) if case.status == Status::NoBuild && is_own_error(case) => {
                self.unbuilt.insert(test.clone());
            }
            None if ran.result.is_red() => {
                drop(self.red.insert(test.clone(), signature(&ran.result)))
            }
            _ => {}
        }
    }
}

fn signature(result: &FileResult) -> Digest {
    Digest::of_json(&result.failures())
}

fn alone<'a>(test: &'a Prepared<'a>) -> Member<'a> {
    Member { test, apart: true, exclusive: true }
}

/// Runs each test `times` times, one at a time, on a copy that is put back in between.
pub fn repeat(
    session: &mut Session<'_>,
    tests: &[Prepared<'_>],
    times: usize,
    lessons: &mut Lessons,
) -> Result<Vec<FileResult>> {
    // A few candidates are expected to fail, and a failure counts only in a binary of its own. Many at
    // once are an import or a mass edit, and mostly pass.
    let member = |test| {
        if tests.len() <= FEW {
            alone(test)
        } else {
            Member { exclusive: true, ..lessons.member(test) }
        }
    };
    let first = session.round(&tests.iter().map(member).collect::<Vec<_>>())?;
    let (doubtful, mut all): (Vec<_>, Vec<_>) =
        first.into_iter().partition(|ran| ran.in_company && ran.result.is_red());
    all.extend(
        session.round(&doubtful.iter().map(|ran| alone(ran.member.test)).collect::<Vec<_>>())?,
    );
    all.iter().for_each(|ran| lessons.learn(ran));
    for round in 2..=times {
        session.tries_one_process = round == times;
        let runnable: Vec<Member<'_>> = all
            .iter()
            .filter(|ran| ran.result.obstacle().is_none())
            .map(|ran| ran.member)
            .collect();
        for again in session.round(&runnable)? {
            if let Some(ran) = all.iter_mut().find(|ran| ran.result.id == again.result.id) {
                ran.result.cases.extend(again.result.cases);
                ran.result.read.extend(again.result.read);
                ran.result.altered.extend(again.result.altered);
            }
        }
    }
    Ok(all.into_iter().map(|ran| ran.result).collect())
}

/// Runs the tests together, and takes a second look at each new failure.
pub fn together(
    session: &mut Session<'_>,
    tests: &[Prepared<'_>],
    lessons: &mut Lessons,
) -> Result<Vec<FileResult>> {
    let members: Vec<Member<'_>> = tests.iter().map(|test| lessons.member(test)).collect();
    let is_doubtful = |ran: &Ran<'_>| {
        ran.in_company
            && ran.result.is_red()
            && lessons.red.get(&ran.member.test.digest) != Some(&signature(&ran.result))
    };
    let (doubtful, mut settled): (Vec<_>, Vec<_>) =
        session.round(&members)?.into_iter().partition(is_doubtful);

    let by_themselves = |session: &mut Session<'_>, these: &[Ran<'_>]| -> Result<BTreeMap<_, _>> {
        let ran =
            session.round(&these.iter().map(|ran| alone(ran.member.test)).collect::<Vec<_>>())?;
        Ok(ran.into_iter().map(|ran| (ran.result.id.clone(), ran.result)).collect())
    };
    let mut results = by_themselves(session, &doubtful)?;
    let (confirmed, puzzling): (Vec<_>, Vec<_>) = doubtful
        .into_iter()
        .partition(|ran| results.get(&ran.result.id).is_none_or(FileResult::is_red));
    settled.extend(
        confirmed
            .into_iter()
            .map(|ran| Ran { result: results.remove(&ran.result.id).unwrap_or(ran.result), ..ran }),
    );

    // One pass alone could be a flaky test's second chance. Company is blamed only if the pattern repeats.
    if !puzzling.is_empty() {
        let in_company = session.round(&members)?;
        let repeats = [by_themselves(session, &puzzling)?, by_themselves(session, &puzzling)?];
        for mut ran in puzzling {
            let id = &ran.result.id;
            let fails_again =
                in_company.iter().any(|again| again.result.id == *id && again.result.is_red());
            let passes_alone = repeats
                .iter()
                .all(|results| results.get(id).is_some_and(|result| !result.is_red()));
            lessons.split.insert(ran.member.test.digest.clone());
            match results.remove(id).filter(|_| fails_again && passes_alone) {
                Some(passed) => ran.result = passed,
                None => {
                    let red = ran.result.cases.iter_mut().filter(|case| case.status.is_red());
                    red.for_each(|case| {
                        case.message += "\nit passed when it was run again, so it is flaky"
                    });
                }
            }
            settled.push(ran);
        }
    }
    settled.iter().for_each(|ran| lessons.learn(ran));
    Ok(settled.into_iter().map(|ran| ran.result).collect())
}
