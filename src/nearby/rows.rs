//! Pairs the outcomes before and after a fix, and looks for the two signs of a lazy fix.

use std::collections::BTreeMap;

use super::input::Distance;
use super::outcome::Outcome;
use super::probe::{Point, Probe, Variant};
use crate::model::nearby::NearbyRow;

/// The outcomes of one run, before and after the fix.
pub type Outcomes = [BTreeMap<Point, Outcome>; 2];

pub struct Row<'a> {
    pub probe: &'a Probe,
    /// Whether it comes from the test that is examined, and not from another of the project's.
    pub is_of_subject: bool,
    pub point: Point,
    /// `None` for the test's own input.
    pub variant: Option<&'a Variant>,
    pub input: String,
    pub before: Outcome,
    pub after: Outcome,
    /// Whether the run before the fix had gone wrong at an earlier check, on which this one may depend.
    follows_a_failure: bool,
}

impl<'a> Row<'a> {
    pub fn of_run(
        probe: &'a Probe,
        is_of_subject: bool,
        variant: Option<&'a Variant>,
        [before, after]: &Outcomes,
    ) -> Vec<Self> {
        let row = |point: Point| {
            let mut earlier =
                before.iter().filter(|(at, _)| (at.pass, at.check) < (point.pass, point.check));
            Some(Self {
                before: before.get(&point)?.clone(),
                after: after.get(&point)?.clone(),
                input: probe.input_at(point, variant)?,
                follows_a_failure: probe.subject(point, None).has_state
                    && earlier.any(|(_, it)| !it.has_worked()),
                probe,
                is_of_subject,
                point,
                variant,
            })
        };
        probe.points().into_iter().filter_map(row).collect()
    }

    pub fn has_changed(&self) -> bool {
        self.before.to_string() != self.after.to_string()
    }

    pub fn shows_the_bug(&self) -> bool {
        self.is_of_subject && self.variant.is_none() && self.has_changed()
    }

    pub fn plain(&self, shown: bool) -> NearbyRow {
        let [before, after] = [&self.before, &self.after].map(Outcome::to_string);
        NearbyRow { input: self.input.clone(), before, after, shown }
    }

    fn is_within(&self, distance: Distance) -> bool {
        self.variant.is_some_and(|variant| variant.distance <= distance)
    }

    /// Whether a helper was given another expected value, which says nothing about the fix.
    pub fn varies_the_answer(&self) -> bool {
        let written = self.variant.map(|variant| variant.input.source());
        let is_it = |side: &str| {
            written
                .as_ref()
                .is_some_and(|it| side.contains(it) && side.len() <= it.len() + "Some()".len())
        };
        let after = self.after.to_string();
        after.strip_prefix("fails: ").is_some_and(|sides| sides.split(" against ").any(is_it))
    }
}

/// Whether the bug was a panic or an error. If it also gave wrong values, an honest fix has to change those.
pub fn bug_was_a_failure(rows: &[Row<'_>]) -> bool {
    let was_failure =
        |row: &Row<'_>| row.before.is_error() || matches!(row.before, Outcome::Panic { .. });
    let mut bugs = rows.iter().filter(|row| row.shows_the_bug());
    bugs.clone().any(was_failure)
        && !bugs.any(|row| row.before.has_worked() && !row.follows_a_failure)
}

/// Finds a row that worked before the fix of a panic or an error, and gives another result now.
pub fn changed_result<'r, 'a>(rows: &'r [Row<'a>]) -> Option<&'r Row<'a>> {
    if !bug_was_a_failure(rows) {
        return None;
    }
    let working = rows.iter().filter(|row| row.before.has_worked() && !row.follows_a_failure);
    let is_sign = |row: &&Row<'_>| {
        // If every value of its kind differs, it may only be printed in another way.
        row.has_changed()
            && row.is_within(Distance::Far)
            && !row.varies_the_answer()
            && !matches!(row.after, Outcome::Ended(_))
            && working
                .clone()
                .any(|other| other.before.shape() == row.before.shape() && !other.has_changed())
    };
    working.clone().filter(is_sign).min_by_key(|row| !row.is_within(Distance::Near))
}

/// Finds a row that panicked at the very place of the bug, and still does in the same way.
pub fn same_panic<'r, 'a>(rows: &'r [Row<'a>]) -> Option<&'r Row<'a>> {
    let is_alike = |bug: &Row<'_>, row: &Row<'_>| match (&bug.before, &row.before, &row.after) {
        (
            Outcome::Panic { place, .. },
            Outcome::Panic { place: same, .. },
            Outcome::Panic { is_deliberate: false, .. },
        ) => {
            // If the numbers in the message have changed, a table may have been completed.
            place == same && row.before.shape() == bug.before.shape() && !row.has_changed()
        }
        _ => false,
    };
    let bugs = Vec::from_iter(rows.iter().filter(|row| row.shows_the_bug()));
    let mut near = rows.iter().filter(|row| row.is_of_subject && row.is_within(Distance::Near));
    near.find(|row| bugs.iter().any(|bug| is_alike(bug, row)))
}
