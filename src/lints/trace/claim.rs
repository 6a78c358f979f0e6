//! What a check demands, in one form however it was written.

use std::fmt;

use super::term::{Head, Term};
use crate::project::source::syntax::Value;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Claim {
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

impl Claim {
    pub fn new(subject: &Term, relation: Relation, expected: &Term) -> Claim {
        Claim { subject: subject.clone(), relation, expected: expected.clone() }
    }

    /// Whether someone wrote it as a check, and not just to get at a value.
    pub fn is_assertion(&self) -> bool {
        self.relation != Relation::Succeeds
    }

    /// Whether it asks for `Ok` or `Some` and no more.
    pub fn is_success(&self) -> bool {
        let is_open = self.expected.is_named(&["Ok", "Some"])
            && self
                .expected
                .parts()
                .iter()
                .all(|it| *it.head() == Head::Any || *it == Term::unit());
        !self.is_assertion() || self.relation == Relation::Is && is_open
    }

    /// The claims that together say that `condition` is `wanted`.
    pub fn that(condition: &Term, wanted: bool) -> Vec<Claim> {
        let is = if wanted { Relation::Is } else { Relation::IsNot };
        let variant = |subject, [yes, no]: [&str; 2]| {
            let name = if wanted { yes } else { no };
            let parts = if name == "None" { Vec::new() } else { vec![Term::any()] };
            vec![Claim::new(subject, Relation::Is, &Term::name(name, parts))]
        };
        match (condition.head(), condition.parts()) {
            (Head::Form("!"), [inner]) => Claim::that(inner, !wanted),
            (Head::Form(sign @ ("&&" | "||")), [a, b]) => {
                let both = [Claim::that(a, wanted), Claim::that(b, wanted)].concat();
                if (*sign == "&&") == wanted { both } else { vec![Claim::either(both)] }
            }
            (Head::Form(sign @ ("==" | "!=")), [a, b]) => {
                Claim::equal(a, b, (*sign == "==") == wanted)
            }
            (Head::Form(sign @ ("<" | "<=" | ">" | ">=")), [a, b]) => {
                let (low, high) = if sign.starts_with('<') == wanted { (a, b) } else { (b, a) };
                vec![Claim::ordered(low, high, sign.ends_with('=') == wanted)]
            }
            (Head::Form("matches"), [subject, pattern]) => {
                vec![Claim::fitting(subject, is, pattern)]
            }
            (Head::Call(name), parts) => match (name.as_str(), parts) {
                ("is_ok", [subject]) => variant(subject, ["Ok", "Err"]),
                ("is_err", [subject]) => variant(subject, ["Err", "Ok"]),
                ("is_some", [subject]) => variant(subject, ["Some", "None"]),
                ("is_none", [subject]) => variant(subject, ["None", "Some"]),
                ("is_empty", [subject]) => vec![Claim::new(subject, is, &Term::form("list", []))],
                ("eq", [a, b]) => Claim::equal(a, b, wanted),
                ("contains", [range, subject]) if wanted && (range.is("..") || range.is("..=")) => {
                    let ends = range
                        .parts()
                        .iter()
                        .enumerate()
                        .filter(|(_, end)| *end.head() != Head::Any);
                    let bound = |(at, end)| match at {
                        0 => Claim::ordered(end, subject, true),
                        _ => Claim::ordered(subject, end, range.is("..=")),
                    };
                    ends.map(bound).collect()
                }
                ("contains", [options, subject])
                    if wanted && options.is("list") && !options.is_computed() =>
                {
                    vec![Claim::new(subject, is, &Term::form("|", options.parts()))]
                }
                (search, [subject, part]) if SEARCHES.contains(&search) => {
                    let has = if wanted { Relation::Has(name.clone()) } else { Relation::Lacks };
                    let is_vacuous = wanted && *part == Term::text("");
                    vec![Claim::new(
                        subject,
                        if is_vacuous { Relation::Trivial } else { has },
                        part,
                    )]
                }
                _ => vec![Claim::truth(condition, wanted)],
            },
            _ => vec![Claim::truth(condition, wanted)],
        }
    }

    fn truth(subject: &Term, wanted: bool) -> Claim {
        let relation = if subject.as_bool().is_some() { Relation::Trivial } else { Relation::Is };
        Claim::new(subject, relation, &Term::name(&wanted.to_string(), []))
    }

    fn either(options: Vec<Claim>) -> Claim {
        let is_trivial = options.iter().any(|option| option.relation == Relation::Trivial);
        let flat = |pick: fn(&Claim) -> &Term| -> Vec<Term> {
            let of = |option| match pick(option) {
                nested if nested.is("||") || nested.is("|") => nested.parts().to_vec(),
                single => vec![single.clone()],
            };
            options.iter().flat_map(of).collect()
        };
        let (mut subjects, expected) =
            (flat(|it| &it.subject), Term::form("|", flat(|it| &it.expected)));
        subjects.dedup();
        match &subjects[..] {
            [only] if options.iter().all(|option| option.relation == Relation::Is) => {
                Claim::new(only, Relation::Is, &expected)
            }
            _ => {
                let relation = if is_trivial { Relation::Trivial } else { Relation::Either };
                Claim { subject: Term::form("||", subjects), relation, expected }
            }
        }
    }

    pub fn equal(a: &Term, b: &Term, wanted: bool) -> Vec<Claim> {
        let (subject, expected) = if is_expectation(a, b) { (b, a) } else { (a, b) };
        if let Some(truth) = expected.as_bool() {
            return Claim::that(subject, truth == wanted);
        }
        let is_written_out =
            !subject.is_computed() && subject.all().all(|it| !matches!(it.head(), Head::Name(_)));
        if wanted && subject == expected || is_written_out {
            return vec![Claim::new(subject, Relation::Trivial, expected)];
        }
        vec![Claim::fitting(subject, if wanted { Relation::Is } else { Relation::IsNot }, expected)]
    }

    fn fitting(subject: &Term, relation: Relation, expected: &Term) -> Claim {
        let empty = Term::form("list", []);
        match subject.parts() {
            _ if *expected.head() == Head::Any => Claim::new(subject, Relation::Trivial, expected),
            [whole] if subject.is("err") && relation == Relation::Is => {
                Claim::new(whole, relation, &Term::name("Err", [expected.clone()]))
            }
            [whole] if subject.callee() == Some("len") && expected.number() == Some(0.0) => {
                Claim::new(whole, relation, &empty)
            }
            _ if *expected == Term::text("") => Claim::new(subject, relation, &empty),
            _ => Claim::new(subject, relation, expected),
        }
    }

    pub fn near(a: &Term, b: &Term, tolerance: &Term) -> Claim {
        let (subject, expected) = if is_expectation(a, b) { (b, a) } else { (a, b) };
        Claim::new(subject, Relation::Near(tolerance.clone()), expected)
    }

    fn ordered(low: &Term, high: &Term, or_equal: bool) -> Claim {
        match (low.callee(), low.parts()) {
            (Some("abs"), [gap]) if gap.is("-") && gap.parts().len() == 2 => {
                return Claim::near(&gap.parts()[0], &gap.parts()[1], high);
            }
            (Some("abs_diff"), [a, b]) => return Claim::near(a, b, high),
            _ => {}
        }
        if let (Some("len"), [whole], Some(&Value::Whole(least))) =
            (high.callee(), high.parts(), low.literal())
            && least == i128::from(or_equal)
        {
            return Claim::new(whole, Relation::IsNot, &Term::form("list", []));
        }
        if is_expectation(low, high) {
            Claim::new(high, Relation::Above { or_equal }, low)
        } else {
            Claim::new(low, Relation::Below { or_equal }, high)
        }
    }
}

/// Whether `left` looks more like what was expected than `right` does. People write them in either order.
fn is_expectation(left: &Term, right: &Term) -> bool {
    let doubt = |term: &Term| {
        if term.is_duration() || !term.is_computed() {
            return usize::from(term.literals().is_empty() && term.all().any(is_constant));
        }
        let is_type = |owner: &String| owner.starts_with(char::is_uppercase);
        let builds = |part: &Term| match part.head() {
            Head::Call(name) => {
                part.spelling().owner.as_ref().is_some_and(is_type)
                    && (name == "new" || name == "default" || name.starts_with("from"))
            }
            other => !matches!(other, Head::Input(_)),
        };
        if term.all().all(builds) { 2 } else { 3 }
    };
    doubt(left) < doubt(right)
}

fn is_constant(term: &Term) -> bool {
    matches!(term.head(), Head::Name(name) if !name.contains(char::is_lowercase))
}

impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Claim { subject, relation, expected } = self;
        let sign =
            |sign: &str, or_equal: &bool| format!("{sign}{}", if *or_equal { "=" } else { "" });
        match relation {
            Relation::Is | Relation::Trivial if expected.as_bool() == Some(true) => {
                write!(f, "{subject}")
            }
            Relation::Is | Relation::Trivial => write!(f, "{subject} == {expected}"),
            Relation::IsNot => write!(f, "{subject} != {expected}"),
            Relation::Near(tolerance) => write!(f, "{subject} == {expected} ± {tolerance}"),
            Relation::Below { or_equal } => {
                write!(f, "{subject} {} {expected}", sign("<", or_equal))
            }
            Relation::Above { or_equal } => {
                write!(f, "{subject} {} {expected}", sign(">", or_equal))
            }
            Relation::Has(search) => write!(f, "{subject}.{search}({expected})"),
            Relation::Lacks => write!(f, "!{subject}.contains({expected})"),
            Relation::Either => {
                let subjects: Vec<String> = subject.parts().iter().map(Term::to_string).collect();
                write!(f, "{} || ..", subjects.join(" || "))
            }
            Relation::Succeeds => write!(f, "{subject}.unwrap()"),
            Relation::Other(name) if expected.parts().is_empty() => write!(f, "{name}({subject})"),
            Relation::Other(name) => write!(f, "{name}({subject}, {expected})"),
        }
    }
}
