//! Pairs the outcomes before and after a fix, chooses the rows to show, and looks for the two signs of a lazy fix.

use std::collections::{BTreeMap, BTreeSet};

use super::input::Distance;
use super::outcome::Outcome;
use super::probe::{Point, Probe, Variant};
use crate::model::nearby::NearbyRow;

/// The most rows that are shown for a test.
const MOST_SHOWN: usize = 8;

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

    fn is_at_check_of(&self, other: &Row<'_>) -> bool {
        std::ptr::eq(self.probe, other.probe) && self.point.check == other.point.check
    }

    /// Whether it can tell a reader anything about the fix.
    fn is_telling(&self) -> bool {
        let Some(variant) = self.variant else { return !self.is_of_subject && self.has_changed() };
        // A helper is given the expected value among its inputs, and fails on any other.
        let written = variant.input.source();
        let varies_the_answer =
            self.after.to_string().strip_prefix("fails: ").is_some_and(|sides| {
                sides.split(" against ").any(|side| {
                    side.contains(&written) && side.len() <= written.len() + "Some()".len()
                })
            });
        !varies_the_answer
            && (self.has_changed()
                || self.is_of_subject && !matches!(self.after, Outcome::Stopped(_)))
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
        // If every value differs, it may only be printed in another way.
        row.has_changed()
            && row.is_within(Distance::Far)
            && row.is_telling()
            && !matches!(row.after, Outcome::Ended(_))
            && working.clone().any(|other| other.is_at_check_of(row) && !other.has_changed())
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
            place == same
                && [&row.before, &row.after].iter().all(|it| it.shape() == bug.before.shape())
        }
        _ => false,
    };
    let bugs = Vec::from_iter(rows.iter().filter(|row| row.shows_the_bug()));
    let mut near = rows.iter().filter(|row| row.is_of_subject && row.is_within(Distance::Near));
    near.find(|row| bugs.iter().any(|bug| is_alike(bug, row)))
}

/// What a row has in common with others. The table is spread over each of these.
#[derive(PartialEq)]
struct Traits {
    has_changed: bool,
    was_like_the_bug: bool,
    slot: (*const Probe, Option<usize>),
    distance: Option<Distance>,
    shapes: [String; 2],
    values: [String; 2],
}

impl Traits {
    fn overlap(&self, other: &Self) -> usize {
        let is_same_class = (self.has_changed, self.was_like_the_bug)
            == (other.has_changed, other.was_like_the_bug);
        let shared = [
            (is_same_class, 3),
            (self.slot == other.slot, 2),
            (is_same_class && self.slot == other.slot, 2),
            (is_same_class && self.slot == other.slot && self.distance == other.distance, 3),
            (self.shapes == other.shapes, 1),
            (self.values == other.values, 3),
        ];
        shared.iter().filter(|(is_shared, _)| *is_shared).map(|(_, weight)| weight).sum()
    }
}

/// Chooses the positions of the rows to show, starting with `first`.
///
/// A fix that is too narrow leaves rows as they were on the bug, and one that is too wide or simply wrong changes
/// some. So each next row is the one that has least in common with those before it.
pub fn choose(rows: &[Row<'_>], first: &[&Row<'_>]) -> Vec<usize> {
    let bugs = BTreeSet::from_iter(
        rows.iter().filter(|row| row.shows_the_bug()).map(|row| row.before.shape()),
    );
    let traits = Vec::from_iter(rows.iter().map(|row| Traits {
        has_changed: row.has_changed(),
        was_like_the_bug: bugs.contains(&row.before.shape()),
        slot: (row.probe, row.variant.map(|variant| variant.slot)),
        distance: row.variant.map(|variant| variant.distance),
        shapes: [&row.before, &row.after].map(Outcome::shape),
        values: [&row.before, &row.after].map(Outcome::to_string),
    }));
    let mut chosen = Vec::from_iter(
        (0..rows.len()).filter(|at| first.iter().any(|row| std::ptr::eq(*row, &rows[*at]))),
    );
    let mut open = Vec::from_iter((0..rows.len()).filter(|at| rows[*at].is_telling()));
    while chosen.len() < MOST_SHOWN {
        open.retain(|at| !chosen.contains(at));
        let cost = |at: &usize| {
            let own = &traits[*at];
            let is_unrelated = !own.has_changed && !own.was_like_the_bug;
            let is_odd = own.distance == Some(Distance::Odd);
            let overlap: usize = chosen.iter().map(|other| own.overlap(&traits[*other])).sum();
            overlap + 20 * usize::from(is_unrelated) + 4 * usize::from(is_odd && !own.has_changed)
        };
        let Some(next) = open.iter().copied().min_by_key(cost) else { break };
        chosen.push(next);
    }
    chosen.sort_by_key(|at| (!traits[*at].has_changed, *at));
    chosen
}
