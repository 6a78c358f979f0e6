//! The normal form of an assertion, which is the same however it was written.

use super::term::{Head, Term};
use crate::project::source::syntax::Value;
use Relation::*;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct TestClaim {
    pub subject: Term,
    pub relation: Relation,
    pub expected: Term,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Relation {
    /// Equal to a value, or fitting a pattern.
    Is,
    IsNot,
    /// Within this tolerance.
    Near(Term),
    Below {
        or_equal: bool,
    },
    Above {
        or_equal: bool,
    },
    /// `contains`, `starts_with` or `ends_with`.
    Has(String),
    Lacks,
    /// One of several claims holds. The subject and the expected value list theirs.
    Either,
    /// It holds whatever the product does.
    Trivial,
    /// `unwrap`, `expect` or `?`.
    Succeeds,
    /// An assertion from a library that we do not know.
    Other(String),
}

const SEARCHES: [&str; 4] = ["contains", "starts_with", "ends_with", "contains_key"];

impl TestClaim {
    pub fn new(subject: &Term, relation: Relation, expected: &Term) -> TestClaim {
        TestClaim { subject: subject.clone(), relation, expected: expected.clone() }
    }

    /// Whether someone wrote it as a check, and not just to get at a value.
    pub fn is_assertion(&self) -> bool {
        self.relation != Succeeds
    }

    /// Whether it asks for `Ok` or `Some` and no more.
    pub fn is_success(&self) -> bool {
        let is_open = self.expected.is_named(&["Ok", "Some"])
            && self.expected.parts().iter().all(|part| part.is_any() || *part == Term::unit());
        !self.is_assertion() || self.relation == Is && is_open
    }

    /// The claims that together say that `condition` is `wanted`.
    pub fn that(condition: &Term, wanted: bool) -> Vec<TestClaim> {
        let is = if wanted { Is } else { IsNot };
        let variant = |subject, [yes, no]: [&str; 2]| {
            let name = if wanted { yes } else { no };
            let parts = if name == "None" { Vec::new() } else { vec![Term::any()] };
            vec![Self::new(subject, Is, &Term::name(name, parts))]
        };
        match (condition.head(), condition.parts()) {
            (Head::Form("!"), [inner]) => Self::that(inner, !wanted),
            (Head::Form(sign @ ("&&" | "||")), [a, b]) => {
                let both = [Self::that(a, wanted), Self::that(b, wanted)].concat();
                if (*sign == "&&") == wanted { both } else { vec![Self::either(both)] }
            }
            (Head::Form(sign @ ("==" | "!=")), [a, b]) => {
                Self::equal(a, b, (*sign == "==") == wanted)
            }
            (Head::Form(sign @ ("<" | "<=" | ">" | ">=")), [a, b]) => {
                let (low, high) = if sign.starts_with('<') == wanted { (a, b) } else { (b, a) };
                vec![Self::ordered(low, high, sign.ends_with('=') == wanted)]
            }
            (Head::Form("matches"), [subject, pattern]) => {
                vec![Self::fitting(subject, is, pattern)]
            }
            (Head::Call(name), parts) => match (name.as_str(), parts) {
                ("is_ok", [subject]) => variant(subject, ["Ok", "Err"]),
                ("is_err", [subject]) => variant(subject, ["Err", "Ok"]),
                ("is_some", [subject]) => variant(subject, ["Some", "None"]),
                ("is_none", [subject]) => variant(subject, ["None", "Some"]),
                ("is_empty", [subject]) => {
                    vec![Self::new(subject, is, &Term::form("list", []))]
                }
                ("eq", [a, b]) => Self::equal(a, b, wanted),
                ("contains", [range, subject]) if wanted && range.is_range() => {
                    let ends = range.parts().iter().enumerate().filter(|(_, end)| !end.is_any());
                    let bound = |(at, end)| match at {
                        0 => Self::ordered(end, subject, true),
                        _ => Self::ordered(subject, end, range.is("..=")),
                    };
                    ends.map(bound).collect()
                }
                ("contains", [options, subject])
                    if wanted && options.is("list") && !options.is_computed() =>
                {
                    vec![Self::new(subject, is, &Term::form("|", options.parts()))]
                }
                (search, [subject, part]) if SEARCHES.contains(&search) => {
                    let has = if wanted { Has(name.clone()) } else { Lacks };
                    let is_vacuous = wanted && *part == Term::text("");
                    let relation = if is_vacuous { Trivial } else { has };
                    vec![Self::new(subject, relation, part)]
                }
                _ => vec![Self::truth(condition, wanted)],
            },
            _ => vec![Self::truth(condition, wanted)],
        }
    }

    fn truth(subject: &Term, wanted: bool) -> TestClaim {
        let relation = if subject.as_bool().is_some() { Trivial } else { Is };
        Self::new(subject, relation, &Term::bool(wanted))
    }

    fn either(options: Vec<TestClaim>) -> TestClaim {
        let is_trivial = options.iter().any(|option| option.relation == Trivial);
        let flat = |pick: fn(&TestClaim) -> &Term| -> Vec<Term> {
            let of = |option| match pick(option) {
                nested if nested.is("||") || nested.is("|") => nested.parts().to_vec(),
                single => vec![single.clone()],
            };
            options.iter().flat_map(of).collect()
        };
        let mut subjects = flat(|option| &option.subject);
        let expected = Term::form("|", flat(|option| &option.expected));
        subjects.dedup();
        match &subjects[..] {
            [only] if options.iter().all(|option| option.relation == Is) => {
                Self::new(only, Is, &expected)
            }
            _ => {
                let relation = if is_trivial { Trivial } else { Either };
                TestClaim { subject: Term::form("||", subjects), relation, expected }
            }
        }
    }

    pub fn equal(a: &Term, b: &Term, wanted: bool) -> Vec<TestClaim> {
        let (subject, expected) = if is_expectation(a, b) { (b, a) } else { (a, b) };
        if let Some(truth) = expected.as_bool() {
            return Self::that(subject, truth == wanted);
        }
        let is_written_out = !subject.is_computed()
            && subject.all().all(|part| !matches!(part.head(), Head::Name(_)));
        if wanted && subject == expected || is_written_out {
            return vec![Self::new(subject, Trivial, expected)];
        }
        vec![Self::fitting(subject, if wanted { Is } else { IsNot }, expected)]
    }

    fn fitting(subject: &Term, relation: Relation, expected: &Term) -> TestClaim {
        let empty = Term::form("list", []);
        match subject.parts() {
            _ if expected.is_any() => Self::new(subject, Trivial, expected),
            [whole] if subject.is("err") && relation == Is => {
                Self::new(whole, relation, &Term::name("Err", [expected.clone()]))
            }
            [whole] if subject.callee() == Some("len") && expected.number() == Some(0.0) => {
                Self::new(whole, relation, &empty)
            }
            _ if *expected == Term::text("") => Self::new(subject, relation, &empty),
            _ => Self::new(subject, relation, expected),
        }
    }

    pub fn near(a: &Term, b: &Term, tolerance: &Term) -> TestClaim {
        let (subject, expected) = if is_expectation(a, b) { (b, a) } else { (a, b) };
        Self::new(subject, Near(tolerance.clone()), expected)
    }

    fn ordered(low: &Term, high: &Term, or_equal: bool) -> TestClaim {
        let is_about_emptiness = low.literal() == Some(&Value::Integer(or_equal.into()));
        match (low.callee(), low.parts(), high.parts()) {
            (Some("abs"), [gap], _)
                if gap.is("-")
                    && let [a, b] = gap.parts() =>
            {
                Self::near(a, b, high)
            }
            (Some("abs_diff"), [a, b], _) => Self::near(a, b, high),
            (_, _, [whole]) if high.callee() == Some("len") && is_about_emptiness => {
                Self::new(whole, IsNot, &Term::form("list", []))
            }
            _ if is_expectation(low, high) => Self::new(high, Above { or_equal }, low),
            _ => Self::new(low, Below { or_equal }, high),
        }
    }
}

/// Whether `left` looks more like what was expected than `right` does. People write them in either order.
fn is_expectation(left: &Term, right: &Term) -> bool {
    let computedness = |term: &Term| {
        if term.is_duration() || !term.is_computed() {
            return usize::from(term.literals().is_empty() && term.all().any(is_constant));
        }
        let is_type = |owner: &String| owner.starts_with(char::is_uppercase);
        let builds = |part: &Term| match part.head() {
            Head::Call(name) => {
                part.syntax().owner.as_ref().is_some_and(is_type)
                    && (name == "new" || name == "default" || name.starts_with("from"))
            }
            other => !matches!(other, Head::Input(_)),
        };
        if term.all().all(builds) { 2 } else { 3 }
    };
    computedness(left) < computedness(right)
}

fn is_constant(term: &Term) -> bool {
    matches!(term.head(), Head::Name(name) if !name.contains(char::is_lowercase))
}
