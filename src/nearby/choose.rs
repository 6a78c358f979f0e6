//! Chooses the few rows that a reader is shown, so that a wrong one is likely to be among them.
//!
//! A fix that is too narrow leaves rows as they were on the bug, and one that is too wide or simply wrong changes some.
//! So each next row is the one that has least in common with those before it. `docs/evidence.md` has the success rate.

use std::collections::BTreeSet;

use super::input::Distance;
use super::outcome::Outcome;
use super::probe::Probe;
use super::rows::Row;

const MOST_SHOWN: usize = 8;

/// The look of a wrong result, which others may share.
struct Symptom {
    shape: String,
    /// The pairs of characters that it has and the right result lacks, such as a doubled separator.
    marks: BTreeSet<[char; 2]>,
}

impl Symptom {
    fn of(bug: &Row<'_>) -> Self {
        Self { shape: bug.before.shape(), marks: &pairs(&bug.before) - &pairs(&bug.after) }
    }

    fn is_in(&self, outcome: &Outcome) -> bool {
        if !outcome.has_worked() {
            return outcome.shape() == self.shape;
        }
        let shared = self.marks.intersection(&pairs(outcome)).count();
        let kind = |shape: &str| {
            shape.chars().take_while(|c| c.is_alphanumeric() || *c == '-').collect::<String>()
        };
        kind(&outcome.shape()) == kind(&self.shape) && 2 * shared >= self.marks.len()
    }
}

fn pairs(outcome: &Outcome) -> BTreeSet<[char; 2]> {
    let letters = Vec::from_iter(outcome.to_string().chars().filter(|c| !c.is_ascii_digit()));
    letters.array_windows().copied().collect()
}

struct Traits {
    /// Whether it has changed, and whether it looks like the bug before and after.
    class: [bool; 3],
    slot: (*const Probe, Option<usize>),
    /// Where its input first differs from the one that it was made from.
    place: usize,
    distance: Option<Distance>,
    values: [String; 2],
    /// The reasons against showing it, whatever else is shown.
    cost: usize,
}

impl Traits {
    fn of(row: &Row<'_>, bugs: &[(&Row<'_>, Symptom)]) -> Self {
        let is_like_a_bug = |outcome| bugs.iter().any(|(_, symptom)| symptom.is_in(outcome));
        let [has_changed, was_like, is_like] =
            [row.has_changed(), is_like_a_bug(&row.before), is_like_a_bug(&row.after)];
        let is_at_a_bug = bugs
            .iter()
            .any(|(bug, _)| std::ptr::eq(bug.probe, row.probe) && bug.point == row.point);
        let distance = row.variant.map(|variant| variant.distance);
        let costs = [
            (!has_changed && !is_like, 24),
            (!has_changed && !is_at_a_bug, 5),
            (has_changed && was_like && !is_like, 2),
            (!has_changed && distance == Some(Distance::Odd), 4),
        ];
        let place = row.variant.map_or(0, |variant| {
            let [old, new] =
                [&row.probe.slots[variant.slot].input, &variant.input].map(|it| it.source());
            let common = old.chars().zip(new.chars()).take_while(|(a, b)| a == b);
            common.filter(|(c, _)| !c.is_alphanumeric()).count()
        });
        Self {
            class: [has_changed, was_like, is_like],
            slot: (row.probe, row.variant.map(|variant| variant.slot)),
            place,
            distance,
            values: [&row.before, &row.after].map(Outcome::to_string),
            cost: total(costs),
        }
    }

    fn overlap(&self, other: &Self) -> usize {
        let [is_same_class, is_same_slot] = [self.class == other.class, self.slot == other.slot];
        let is_same_place = is_same_slot && self.place == other.place;
        total([
            (is_same_class, 3),
            (is_same_slot, 2),
            (is_same_class && is_same_place, 3),
            (is_same_class && is_same_place && self.distance == other.distance, 4),
            (is_same_slot && self.values == other.values, 3),
        ])
    }
}

fn total<const N: usize>(weights: [(bool, usize); N]) -> usize {
    weights.iter().filter(|(holds, _)| *holds).map(|(_, weight)| weight).sum()
}

/// Gives the positions of the rows to show, among which are those of `first`.
pub fn choose(rows: &[Row<'_>], first: &[&Row<'_>]) -> Vec<usize> {
    let bugs = Vec::from_iter(
        rows.iter().filter(|row| row.shows_the_bug()).map(|row| (row, Symptom::of(row))),
    );
    let traits = Vec::from_iter(rows.iter().map(|row| Traits::of(row, &bugs)));
    let is_telling = |at: &usize| {
        let (row, [has_changed, _, is_like_a_bug]) = (&rows[*at], traits[*at].class);
        // Another test's rows are far from the bug, and count only if they change or panic as it did.
        let is_near = row.is_of_subject
            || has_changed
            || is_like_a_bug && matches!(row.after, Outcome::Panic { .. });
        is_near
            && (row.variant.is_some() || has_changed && !row.is_of_subject)
            && !row.varies_the_answer()
    };
    let mut chosen = Vec::from_iter(
        (0..rows.len()).filter(|at| first.iter().any(|row| std::ptr::eq(*row, &rows[*at]))),
    );
    let mut open = Vec::from_iter((0..rows.len()).filter(is_telling));
    while chosen.len() < MOST_SHOWN {
        open.retain(|at| !chosen.contains(at));
        let overlap = |at: usize| {
            chosen.iter().map(|other| traits[at].overlap(&traits[*other])).sum::<usize>()
        };
        let Some(next) = open.iter().copied().min_by_key(|at| traits[*at].cost + overlap(*at))
        else {
            break;
        };
        chosen.push(next);
    }
    chosen.sort_by_key(|at| (!rows[*at].has_changed(), *at));
    chosen
}
