//! A test that has been read for varying: its variants, the code that runs them, and the words for each input.

use std::collections::BTreeSet;
use std::ops::Range;

use super::input::{Distance, Input, interleave};
use crate::in_place::edit::{Edit, EditedText};
use crate::model::digest::Digest;
use crate::model::path::RepoPath;
use crate::project::source::Tokens;

/// The name of the module in [`RUNTIME`]. Each test has its own copy, with a hash after this name.
pub const MODULE: &str = "__keep_nearby";
const RUNTIME: &str = include_str!("../../templates/nearby.rs");
/// The passes of a loop that are looked at, unless it goes through a table.
const PASSES: usize = 3;
const MOST_ROWS: usize = 40;
/// Variables are no longer replaced by their values in a text of this length, since each `let` can double it.
const LONGEST_INPUT: usize = 2000;

#[derive(Default)]
pub struct Probe {
    /// The test's name, from the module that `text` is.
    pub name: String,
    /// The source that holds the test. Every range is into this.
    pub text: String,
    pub item: Range<usize>,
    /// The part of a function between its name and its body.
    pub header: Range<usize>,
    /// The call, if a macro makes the test.
    pub case: Option<Range<usize>>,
    pub statements: Vec<Range<usize>>,
    /// The items among the statements, such as imports.
    pub items: Vec<Range<usize>>,
    pub slots: Vec<Slot>,
    pub variables: Vec<Variable>,
    /// With none, all that can be seen is whether the test passes.
    pub checks: Vec<Check>,
}

/// A place in the test where an input is written.
pub struct Slot {
    pub range: Range<usize>,
    pub input: Input,
    /// The text before and after the value, such as `vec!` or a type suffix.
    pub around: [String; 2],
    /// The call that it is given to, or the like.
    pub context: Range<usize>,
}

/// A use of a variable.
pub struct Variable {
    pub range: Range<usize>,
    /// The expression that it holds, or one for each row of a table. It has none if that is not known.
    pub values: Vec<Range<usize>>,
    pub needs_brackets: bool,
}

/// An assertion, or a call of a helper that makes one.
pub struct Check {
    pub whole: Range<usize>,
    pub subject: Range<usize>,
    pub expected: Option<Range<usize>>,
    /// The code that goes before and after the subject.
    pub code: [String; 2],
    pub repeat: Repeat,
    pub follows_effects: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Repeat {
    #[default]
    Once,
    /// Once for each of this many rows of a table.
    Rows(usize),
    Unknown,
}

/// One run of the test, with another value in one slot.
#[derive(Clone)]
pub struct Variant {
    pub slot: usize,
    pub input: Input,
    pub distance: Distance,
}

/// One pass through one check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    pub check: usize,
    pub pass: usize,
}

/// An expression with the values of its variables in their places.
#[derive(Default)]
pub struct Expanded {
    pub text: String,
    slots: BTreeSet<usize>,
    /// Whether its value may depend on more than `text`.
    pub has_state: bool,
}

impl Probe {
    pub fn points(&self) -> Vec<Point> {
        let passes = |(check, it): (usize, &Check)| {
            let count = match it.repeat {
                Repeat::Once => 1,
                Repeat::Rows(rows) => rows.min(MOST_ROWS),
                Repeat::Unknown => PASSES,
            };
            (0..count).map(move |pass| Point { check, pass })
        };
        let mut points = Vec::from_iter(self.checks.iter().enumerate().flat_map(passes));
        if points.is_empty() {
            points.push(Point { check: 0, pass: 0 });
        }
        points
    }

    pub fn subject(&self, point: Point, variant: Option<&Variant>) -> Expanded {
        let check = self.checks.get(point.check);
        let Some(range) = check.map(|check| &check.subject).or(self.case.as_ref()) else {
            return Expanded { text: "the test".into(), has_state: true, ..Expanded::default() };
        };
        let has_state = check.is_some_and(|it| it.follows_effects || it.repeat == Repeat::Unknown);
        let mut expanded = Expanded { has_state, ..Expanded::default() };
        self.expand(range, Some(point.pass), variant, &mut expanded);
        expanded
    }

    /// Writes the text at `range` as `variant` has it. Given the pass of a loop, it also replaces variables.
    pub fn expand(
        &self,
        range: &Range<usize>,
        pass: Option<usize>,
        variant: Option<&Variant>,
        to: &mut Expanded,
    ) {
        let is_inside = |inner: &Range<usize>| range.start <= inner.start && inner.end <= range.end;
        let slots = self.slots.iter().enumerate();
        let slots =
            slots.filter(|(_, slot)| is_inside(&slot.range) && slot.input != Input::Statement);
        let variables = self.variables.iter().filter(|it| is_inside(&it.range));
        let mut holes = Vec::from_iter(slots.map(|(at, slot)| (&slot.range, Ok(at))));
        holes.extend(variables.map(|variable| (&variable.range, Err(variable))));
        holes.sort_by_key(|(range, _)| (range.start, range.end));
        let mut copied = range.start;
        for (place, hole) in holes {
            to.text += &self.text[copied..place.start];
            copied = place.end;
            match hole {
                Ok(at) => {
                    let Slot { input, around: [before, after], .. } = &self.slots[at];
                    let written = &self.text[place.clone()];
                    to.slots.insert(at);
                    to.text += &match variant.filter(|variant| variant.slot == at) {
                        None if !written.contains('\n') => written.to_owned(),
                        varied => format!(
                            "{before}{}{after}",
                            varied.map_or(input, |it| &it.input).source()
                        ),
                    };
                }
                Err(Variable { values, needs_brackets, .. }) => {
                    let value = pass.and_then(|pass| values.get(pass).or(values.first()));
                    let Some(value) = value.filter(|_| to.text.len() < LONGEST_INPUT) else {
                        to.has_state = true;
                        to.text += &self.text[place.clone()];
                        continue;
                    };
                    to.text.extend(needs_brackets.then_some('('));
                    self.expand(value, pass, variant, to);
                    to.text.extend(needs_brackets.then_some(')'));
                }
            }
        }
        to.text += &self.text[copied..range.end];
    }

    /// Describes what a run evaluates at `point`, or gives `None` if `variant` has no bearing on that.
    pub fn input_at(&self, point: Point, variant: Option<&Variant>) -> Option<String> {
        let subject = self.subject(point, variant);
        let mut input = subject.text;
        if let Some(check) = self.checks.get(point.check).filter(|_| subject.has_state) {
            let is_same =
                |it: &&Check| self.text[it.subject.clone()] == self.text[check.subject.clone()];
            let earlier = self.checks[..point.check].iter().filter(is_same).count() + point.pass;
            input.extend((earlier > 0).then(|| format!(" #{}", earlier + 1)));
        }
        if let Some(variant) = variant.filter(|variant| !subject.slots.contains(&variant.slot)) {
            let slot = &self.slots[variant.slot];
            let is_earlier = |check: &Check| slot.range.end <= check.whole.start;
            if !subject.has_state || !self.checks.get(point.check).is_none_or(is_earlier) {
                return None;
            }
            let mut context = Expanded::default();
            self.expand(&slot.context, None, Some(variant), &mut context);
            let word = if slot.input == Input::Statement { "without" } else { "with" };
            input += &format!(" {word} {}", context.text.trim_end_matches(';'));
        }
        let lines = input.lines().map(str::trim);
        Some(lines.fold(String::new(), |all, line| {
            let is_joined =
                all.is_empty() || all.ends_with(['(', '[']) || line.starts_with(['.', ')', ']']);
            all + if is_joined { "" } else { " " } + line
        }))
    }

    /// Lists at most `limit` variants, with a share for each input. The last assertion of a long test is most likely
    /// the newest, so the last input goes first.
    pub fn variants(&self, limit: usize) -> Vec<Variant> {
        let points = self.points();
        let mut expected = Expanded::default();
        let mut asserted = Expanded::default();
        for point in &points {
            let Some(check) = self.checks.get(point.check) else { continue };
            let mut subject = check.subject.clone();
            if let Some(range) = &check.expected {
                expected.text.clear();
                self.expand(range, Some(point.pass), None, &mut expected);
                // The call of a helper ends with its expected value.
                subject.end =
                    if subject.contains(&range.start) { range.start } else { subject.end };
            }
            asserted.text.clear();
            self.expand(&subject, Some(point.pass), None, &mut asserted);
        }
        let mut slots = Vec::from_iter((0..self.slots.len()).rev());
        slots.retain(|at| asserted.slots.contains(at) || !expected.slots.contains(at));
        slots.truncate(limit);
        let others = Vec::from_iter(slots.iter().map(|at| &self.slots[*at].input));
        let of_slot = |&slot: &usize| {
            let neighbours = self.slots[slot].input.neighbours(&others).into_iter();
            let variants = Vec::from_iter(neighbours.map(|(input, distance)| Variant {
                slot,
                input,
                distance,
            }));
            let has_bearing =
                points.iter().any(|point| self.input_at(*point, variants.first()).is_some());
            if has_bearing { variants } else { Vec::new() }
        };
        interleave(slots.iter().map(of_slot).collect()).into_iter().take(limit).collect()
    }

    /// Whether a run of `variant` might touch another file, program or host than the test does.
    pub fn needs_isolation(&self) -> impl Fn(&Variant) -> bool {
        const OUTSIDE: &[&str] =
            &["fs", "File", "Path", "PathBuf", "Command", "env", "net", "TcpStream"];
        let reaches_out = Tokens::of([&self.text[self.item.clone()]]).has_any(OUTSIDE);
        move |variant| {
            let [old, new] = [&self.slots[variant.slot].input, &variant.input].map(Input::source);
            let [old_words, new_words] = [&old, &new].map(|it| it.replace(char::is_numeric, ""));
            old.contains('"') && old.contains(['/', '.', ':', '~'])
                || reaches_out && (old_words != new_words || variant.input == Input::Statement)
        }
    }

    /// The edits that make the test look up the inputs of `variants`, and print what it asserts on.
    fn edits(&self, variants: &[Variant]) -> Vec<Edit> {
        let module = format!("{MODULE}_{}", Digest::of(&self.text[self.item.clone()]).short());
        let edit = |range: Range<usize>, text: &str| {
            Edit::new(&RepoPath::default(), range, text.replace(MODULE, &module))
        };
        let at = |place: usize, text: &str| edit(place..place, text);
        let mut edits = vec![at(self.item.start, "#[allow(unused)] ")];
        for (number, Check { whole, subject, code: [before, after], .. }) in
            self.checks.iter().enumerate()
        {
            edits.push(edit(whole.start..subject.start, &before.replace('@', &number.to_string())));
            // Braces may have ended the assertion's statement.
            let end = if self.text[..whole.end].ends_with('}') { ";" } else { "" };
            edits.push(edit(subject.end..whole.end, &format!("{after}{end}")));
        }
        for number in BTreeSet::from_iter(variants.iter().map(|variant| variant.slot)) {
            let Slot { range, input, around: [prefix, _], .. } = &self.slots[number];
            let written = &self.text[range.clone()];
            let list = || format!("{MODULE}::list({number}, [{}])", inside_brackets(written));
            match input {
                Input::Statement => edits.extend([
                    at(range.start, &format!("if !{MODULE}::skips({number}) {{ ")),
                    at(range.end, " }"),
                ]),
                Input::List(_) if prefix == "vec!" => edits.push(edit(range.clone(), &list())),
                // The literal could be borrowed for any time, so the list is leaked.
                Input::List(_) => {
                    edits.push(edit(range.clone(), &format!("{prefix}*{}.leak()", list())))
                }
                _ => edits
                    .push(edit(range.clone(), &format!("{MODULE}::value({number}, {written})"))),
            }
        }
        let code = RUNTIME.lines().map(str::trim).filter(|line| !line.starts_with("//"));
        edits.push(at(self.item.end, &code.flat_map(|line| [" ", line]).collect::<String>()));
        edits
    }
}

fn inside_brackets(list: &str) -> &str {
    &list[list.find(['[', '(', '{']).map_or(0, |at| at + 1)..list.len() - 1]
}

/// Rewrites `text`, which holds each of `probes`, so that it can run their variants.
pub fn instrument<'a>(
    text: &str,
    probes: impl Iterator<Item = (&'a Probe, &'a [Variant])>,
) -> String {
    EditedText::new(text, probes.flat_map(|(probe, variants)| probe.edits(variants)).collect()).text
}
