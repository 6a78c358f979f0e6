//! The values that a test spells out, and those that are near them.

use syn::{Expr, Lit, UnOp};

use crate::project::source::syntax::path_segments;

const LONGEST_TEXT: usize = 1000;
const LONGEST_LIST: usize = 64;
/// Numbers that often end a range, so that the next one is not a valid input.
const LIMITS: [i128; 12] = [9, 12, 23, 24, 31, 59, 60, 100, 127, 255, 360, 1000];

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Integer(i128),
    Float(f64),
    Text(String),
    Bytes(Vec<u8>),
    Char(char),
    Bool(bool),
    List(Vec<Input>),
    /// A statement, whose one neighbour is to leave it out.
    Statement,
}

/// How far a neighbour is from the test's own input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Distance {
    /// It is a small step, and most likely as valid as the original.
    Near,
    /// It is of the same kind, but may be past a limit.
    Far,
    /// It may well be invalid, so that no result is the right one.
    Odd,
}

use Distance::{Far, Near, Odd};

impl Input {
    /// Reads a literal, a negated one, or a limit such as `u8::MAX`. The second part is its type suffix.
    pub fn of(expr: &Expr) -> Option<(Self, String)> {
        let literal = match expr {
            Expr::Lit(literal) => &literal.lit,
            Expr::Unary(inner) if matches!(inner.op, UnOp::Neg(_)) => {
                return match Self::of(&inner.expr)? {
                    (Self::Integer(n), suffix) => Some((Self::Integer(n.checked_neg()?), suffix)),
                    (Self::Float(x), suffix) => Some((Self::Float(-x), suffix)),
                    _ => None,
                };
            }
            Expr::Path(name) => return limit_named(&path_segments(&name.path)),
            _ => return None,
        };
        let input = match literal {
            Lit::Int(n) if n.suffix().starts_with('f') => Self::Float(n.base10_parse().ok()?),
            Lit::Int(n) => Self::Integer(n.base10_parse().ok()?),
            Lit::Float(x) => Self::Float(x.base10_parse().ok()?),
            Lit::Byte(byte) => return Some((Self::Integer(byte.value().into()), "u8".into())),
            Lit::Str(text) if text.value().len() <= LONGEST_TEXT => Self::Text(text.value()),
            Lit::ByteStr(text) if text.value().len() <= LONGEST_TEXT => Self::Bytes(text.value()),
            Lit::Char(letter) => Self::Char(letter.value()),
            Lit::Bool(value) => Self::Bool(value.value),
            _ => return None,
        };
        Some((input, literal.suffix().to_owned()))
    }

    /// Reads a list whose length can be varied too. The type of an empty one's items is not known.
    pub fn list_of<'a>(items: impl IntoIterator<Item = &'a Expr>) -> Option<Self> {
        let item = |expr| Some(Self::of(expr)?.0).filter(|it| !matches!(it, Self::Bytes(_)));
        let items: Vec<Self> = items.into_iter().map(item).collect::<Option<_>>()?;
        (1..=LONGEST_LIST).contains(&items.len()).then_some(Self::List(items))
    }

    /// Writes it as Rust.
    pub fn source(&self) -> String {
        match self {
            Self::Integer(n) => n.to_string(),
            Self::Float(x) => format!("{x:?}"),
            Self::Text(text) => format!("{text:?}"),
            Self::Bytes(bytes) => format!("b\"{}\"", bytes.escape_ascii()),
            Self::Char(letter) => format!("{letter:?}"),
            Self::Bool(value) => value.to_string(),
            Self::List(items) => {
                format!("[{}]", Vec::from_iter(items.iter().map(Self::source)).join(", "))
            }
            Self::Statement => String::new(),
        }
    }

    /// Writes it as `templates/nearby.rs` reads it.
    pub fn setting(&self) -> String {
        let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        match self {
            Self::Text(text) => hex(text.as_bytes()),
            Self::Bytes(bytes) => hex(bytes),
            Self::Char(letter) => hex(letter.to_string().as_bytes()),
            Self::List(items) => items.iter().map(|item| item.setting() + ",").collect(),
            other => hex(other.source().as_bytes()),
        }
    }

    /// Lists other values, the most telling first. `others` are the test's other inputs.
    pub fn neighbours(&self, others: &[&Input]) -> Vec<(Input, Distance)> {
        fn all<T>(kind: fn(T) -> Input, values: Vec<(T, Distance)>) -> Vec<(Input, Distance)> {
            values.into_iter().map(|(value, distance)| (kind(value), distance)).collect()
        }
        let found = match self {
            Self::Integer(n) => {
                // A boundary often lies where two inputs are equal.
                let same = others.iter().filter(|it| matches!(it, Self::Integer(_))).take(3);
                let mut found = all(Self::Integer, integers(*n));
                found.extend(same.map(|it| ((*it).clone(), Far)));
                found
            }
            Self::Float(x) => all(Self::Float, floats(*x)),
            Self::Text(text) => all(Self::Text, texts(text)),
            Self::Bytes(bytes) => all(Self::Bytes, same_length(bytes)),
            Self::Char(letter) => {
                let steps = [1, -1].map(|step| (shifted(*letter, step), Near));
                all(
                    Self::Char,
                    [&steps[..], &[('a', Far), ('0', Far), (' ', Odd), ('é', Odd)]].concat(),
                )
            }
            Self::Bool(value) => vec![(Self::Bool(!value), Far)],
            Self::List(items) => all(Self::List, lists(items)),
            Self::Statement => return vec![(Self::Statement, Odd)],
        };
        let mut distinct: Vec<(Input, Distance)> = Vec::new();
        for (input, distance) in found {
            if input != *self && distinct.iter().all(|(earlier, _)| *earlier != input) {
                distinct.push((input, distance));
            }
        }
        distinct
    }

    fn number(&self) -> Option<f64> {
        match self {
            Self::Integer(n) => Some(*n as f64),
            Self::Float(x) => Some(*x),
            _ => None,
        }
    }
}

fn limit_named(path: &[String]) -> Option<(Input, String)> {
    let [.., kind, name] = path else { return None };
    let bits: u32 =
        kind.strip_prefix(['u', 'i'])?.parse().ok().filter(|bits| (8..=64).contains(bits))?;
    let (least, range) = (if kind.starts_with('i') { -1 << (bits - 1) } else { 0 }, 1_i128 << bits);
    let value = match name.as_str() {
        "MIN" => least,
        "MAX" => least + range - 1,
        _ => return None,
    };
    Some((Input::Integer(value), kind.clone()))
}

fn integers(n: i128) -> Vec<(i128, Distance)> {
    let step = |by| n.saturating_add(by);
    let times = |by| n.saturating_mul(by);
    let small = [step(1), step(-1), n / 2, step(2), step(-2), step(4), step(-4), step(3)];
    let large = [times(2), times(10), times(-1), 0, n / 10, 1, step(10), times(3), times(100)];
    let distance = |m: i128, usual| match m {
        _ if (m < 0) != (n < 0) => Odd,
        0 => Far,
        _ if m > n && LIMITS.contains(&n) => Far,
        _ => usual,
    };
    let mut found = Vec::from_iter(small.map(|m| (m, distance(m, Near))));
    for (at, m) in large.into_iter().enumerate() {
        found.insert((2 * at + 2).min(found.len()), (m, distance(m, Far)));
    }
    found
}

fn floats(x: f64) -> Vec<(f64, Distance)> {
    let near = [x + 1.0, x - 1.0, x + 0.1, x / 2.0, x - 0.1, x + 0.5].map(|y| (y, Near));
    let far = [-x, x * 2.0, x * 10.0, 0.0, x.round()].map(|y| (y, Far));
    // Rounding keeps `0.30000000000000004` out of the table.
    let tidy = |(y, distance): (f64, Distance)| {
        let y: f64 = format!("{y:.12e}").parse().ok().filter(|y: &f64| y.is_finite())?;
        Some((y + 0.0, if (y < 0.0) == (x < 0.0) { distance } else { Odd }))
    };
    near.into_iter().chain(far).filter_map(tidy).collect()
}

/// The next or the previous letter or digit of the same kind, or any other character as it is.
fn shifted(letter: char, step: i32) -> char {
    let next = char::from_u32((letter as u32).wrapping_add_signed(step));
    next.filter(|next| next.is_alphanumeric() && letter.is_alphanumeric()).unwrap_or(letter)
}

fn texts(text: &str) -> Vec<(String, Distance)> {
    let letters = Vec::from_iter(text.chars());
    let Some(last) = letters.len().checked_sub(1) else {
        let some = [("a", Near), ("ab", Near), (" ", Far), ("0", Far), ("a b", Far), ("é", Odd)];
        return some.map(|(text, distance)| (text.to_owned(), distance)).into();
    };
    let with = |at: usize, new: &[char]| -> String {
        letters[..at].iter().chain(new).chain(&letters[at + 1..]).collect()
    };
    let mut edits = vec![(with(last, &[]), Near), (text.repeat(2), Far)];
    let mut places = (0..=last).filter(|at| letters[*at].is_alphabetic());
    for at in [places.next_back(), places.next(), places.nth(last / 3)].into_iter().flatten() {
        edits.extend([-1, 1].map(|step| (with(at, &[shifted(letters[at], step)]), Near)));
        edits.push((with(at, &[]), Near));
    }
    edits.extend([
        (with(0, &[]), Near),
        (with(last, &[letters[last]; 2]), Near),
        (with(0, &[letters[0]; 2]), Near),
        (letters[..1].iter().collect(), Far),
        (letters[..last.div_ceil(2)].iter().collect(), Far),
        (format!("a{text}"), Far),
        (format!("{text}a"), Far),
    ]);

    // Words and numbers alternate with what separates them.
    let kind = |letter: &char| (letter.is_ascii_digit(), letter.is_alphabetic());
    let parts = Vec::from_iter(letters.chunk_by(|a, b| kind(a) == kind(b)).map(String::from_iter));
    let with_part = |at: usize, new: &str| parts[..at].concat() + new + &parts[at + 1..].concat();
    let of_part = |(at, part): (usize, &String)| match part.parse() {
        Ok(n) if part.starts_with(|c: char| c.is_ascii_digit()) => {
            let width = if part.starts_with('0') { part.len() } else { 0 };
            let numbers = integers(n).into_iter().filter(|(m, _)| *m >= 0).take(7);
            numbers
                .map(|(m, distance)| (with_part(at, &format!("{m:0width$}")), distance))
                .collect()
        }
        _ => {
            let one = String::from_iter(part.chars().take(1));
            [&part.repeat(2), &one, "", &(part.clone() + &one)]
                .map(|new| (with_part(at, new), Far))
                .to_vec()
        }
    };
    let mut lists = vec![edits];
    lists.extend(parts.iter().enumerate().take(12).map(of_part));
    let mut found = interleave(lists);
    let odd = [
        String::new(),
        text.to_uppercase(),
        text.to_lowercase(),
        format!(" {text}"),
        format!("{text} "),
        format!("é{text}"),
        letters.iter().rev().collect(),
    ];
    found.extend(odd.map(|text| (text, Odd)));
    found
}

/// The length of a byte string is part of its type.
fn same_length(bytes: &[u8]) -> Vec<(Vec<u8>, Distance)> {
    let places = [bytes.len().wrapping_sub(1), 0, bytes.len() / 2];
    let edits = |at: usize| {
        let new = [bytes[at].wrapping_add(1), bytes[at].wrapping_sub(1), 0, 0xff];
        let with = move |byte: u8| [&bytes[..at], &[byte], &bytes[at + 1..]].concat();
        new.map(with).into_iter().zip([Near, Near, Far, Far]).collect()
    };
    interleave(places.into_iter().filter(|at| *at < bytes.len()).map(edits).collect())
}

fn lists(items: &[Input]) -> Vec<(Vec<Input>, Distance)> {
    let last = items.len() - 1;
    let steps = |from: &Input| {
        let next = |it: &Input| Some(it.neighbours(&[]).into_iter().next()?.0);
        Vec::from_iter(std::iter::successors(next(from), next).take(items.len().max(2)))
    };
    let more = steps(&items[last]);
    let mut lists = vec![vec![
        ([items, &more[..more.len().min(1)]].concat(), Near),
        (items[..last].to_vec(), Near),
        ([items, &more[..]].concat(), Near),
        (items[1..].to_vec(), Near),
        (items[..1].to_vec(), Far),
        ([items, &items[last..]].concat(), Far),
        (items.iter().rev().cloned().collect(), Far),
        (Vec::new(), Odd),
    ]];
    for at in [last, 0, items.len() / 2] {
        let with =
            |(item, distance)| ([&items[..at], &[item], &items[at + 1..]].concat(), distance);
        lists.push(items[at].neighbours(&[]).into_iter().take(4).map(with).collect());
    }
    // The function may demand a sorted list.
    let is_sorted = |list: &[Input]| list.iter().map(Input::number).is_sorted();
    let judged = |(list, distance): (Vec<Input>, Distance)| {
        let is_odd = list.is_empty() || is_sorted(items) && !is_sorted(&list);
        (list, if is_odd { Odd } else { distance })
    };
    interleave(lists).into_iter().map(judged).collect()
}

/// Takes the first of each list, then the second of each, and so on.
pub fn interleave<T>(lists: Vec<Vec<T>>) -> Vec<T> {
    let mut ranked =
        Vec::from_iter(lists.into_iter().flat_map(|list| list.into_iter().enumerate()));
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, item)| item).collect()
}
