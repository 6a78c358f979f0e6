//! A value, as the expression that it came from, without variables, types or conversions.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use crate::project::source::syntax::{Value, is_std_method};

/// Substitution can double a term at each `let`.
const MAX_SIZE: usize = 20_000;

#[derive(Clone)]
pub struct Term(Rc<TermNode>);

struct TermNode {
    head: Head,
    parts: Vec<Term>,
    size: usize,
    hash: u64,
    syntax: CallSyntax,
}

/// The way in which a call was written. It has no bearing on equality.
#[derive(Clone, Default)]
pub struct CallSyntax {
    pub is_method: bool,
    /// The type or module in front of its name.
    pub owner: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Head {
    Value(Value),
    /// A variant, a struct, a constant of the product, `true` or `false`.
    Name(String),
    Call(String),
    /// A field of its one part.
    Field(String),
    /// A field in a struct expression, whose value is its one part.
    Label(String),
    /// An operator, or a form such as `list`.
    Form(&'static str),
    /// A value that comes from outside, such as a parameter.
    Input(usize),
    /// `_` in a pattern.
    Any,
}

impl Term {
    pub fn new(head: Head, parts: Vec<Term>) -> Term {
        Term::with_syntax(head, parts, CallSyntax::default())
    }

    pub fn with_syntax(head: Head, parts: Vec<Term>, syntax: CallSyntax) -> Term {
        let size = 1 + parts.iter().map(Term::size).sum::<usize>();
        if size > MAX_SIZE {
            return Term::input(0);
        }
        let mut hasher = DefaultHasher::new();
        (&head, &parts).hash(&mut hasher);
        Term(Rc::new(TermNode { head, parts, size, hash: hasher.finish(), syntax }))
    }

    pub fn form(form: &'static str, parts: impl Into<Vec<Term>>) -> Term {
        Term::new(Head::Form(form), parts.into())
    }

    pub fn name(name: &str, parts: impl Into<Vec<Term>>) -> Term {
        Term::new(Head::Name(name.to_owned()), parts.into())
    }

    pub fn value(value: Value) -> Term {
        Term::new(Head::Value(value), Vec::new())
    }

    pub fn text(text: impl Into<String>) -> Term {
        Term::value(Value::Text(text.into()))
    }

    pub fn bool(value: bool) -> Term {
        Term::name(&value.to_string(), [])
    }

    pub fn input(position: usize) -> Term {
        Term::new(Head::Input(position), Vec::new())
    }

    pub fn any() -> Term {
        Term::new(Head::Any, Vec::new())
    }

    pub fn unit() -> Term {
        Term::form("tuple", [])
    }

    /// The value of code that fails the test.
    pub fn failure() -> Term {
        Term::form("failure", [])
    }

    pub fn head(&self) -> &Head {
        &self.0.head
    }

    pub fn parts(&self) -> &[Term] {
        &self.0.parts
    }

    pub fn size(&self) -> usize {
        self.0.size
    }

    pub fn syntax(&self) -> &CallSyntax {
        &self.0.syntax
    }

    pub fn is(&self, form: &str) -> bool {
        matches!(self.head(), Head::Form(own) if *own == form)
    }

    pub fn is_range(&self) -> bool {
        self.is("..") || self.is("..=")
    }

    pub fn is_any(&self) -> bool {
        *self.head() == Head::Any
    }

    pub fn is_named(&self, names: &[&str]) -> bool {
        matches!(self.head(), Head::Name(own) if names.contains(&own.as_str()))
    }

    pub fn callee(&self) -> Option<&str> {
        if let Head::Call(name) = self.head() { Some(name) } else { None }
    }

    pub fn literal(&self) -> Option<&Value> {
        if let Head::Value(value) = self.head() { Some(value) } else { None }
    }

    pub fn as_bool(&self) -> Option<bool> {
        self.is_named(&["true", "false"]).then(|| self.is_named(&["true"]))
    }

    /// This term, then everything in it, from left to right.
    pub fn all(&self) -> impl Iterator<Item = &Term> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            pending.extend(next.parts().iter().rev());
            Some(next)
        })
    }

    pub fn contains(&self, other: &Term) -> bool {
        self.size() >= other.size() && self.all().any(|part| part == other)
    }

    /// The value of a field, if this is a struct that was written out.
    pub fn field(&self, name: &str) -> Option<&Term> {
        let is_it = |part: &&Term| matches!(part.head(), Head::Label(label) if label == name);
        self.parts().iter().find(is_it)?.parts().first()
    }

    /// The last call that had a hand in it, apart from methods of the standard library.
    pub fn product_call(&self) -> Option<&Term> {
        self.all().find(|part| {
            part.callee().is_some_and(|name| !(part.syntax().is_method && is_std_method(name)))
        })
    }

    pub fn literals(&self) -> Vec<&Value> {
        self.all().filter_map(Term::literal).collect()
    }

    /// Whether its value depends on running something.
    pub fn is_computed(&self) -> bool {
        self.all()
            .any(|part| matches!(part.head(), Head::Call(_) | Head::Input(_)) || part.is("mut"))
    }

    /// Its value if it is a number, or its milliseconds if it is a duration.
    pub fn number(&self) -> Option<f64> {
        match (self.head(), self.parts()) {
            (Head::Value(Value::Integer(number)), _) => Some(*number as f64),
            (Head::Value(Value::Float(digits)), _) => digits.parse().ok(),
            (Head::Name(name), []) if name == "EPSILON" => Some(f64::EPSILON),
            (Head::Form("*"), [a, b]) => Some(a.number()? * b.number()?),
            (Head::Form("+"), [a, b]) => Some(a.number()? + b.number()?),
            (Head::Call(name), [count]) => Some(count.number()? * unit_of(name)?),
            (Head::Call(_), [seconds, nanos]) if self.is_duration() => {
                Some(seconds.number()? * 1e3 + nanos.number()? / 1e6)
            }
            _ => None,
        }
    }

    pub fn is_duration(&self) -> bool {
        match self.callee() {
            Some("new") => self.syntax().owner.as_deref() == Some("Duration"),
            Some(name) => unit_of(name).is_some(),
            None => (self.is("*") || self.is("+")) && self.parts().iter().any(Term::is_duration),
        }
    }
}

/// The milliseconds in the unit of a constructor of `Duration`.
fn unit_of(constructor: &str) -> Option<f64> {
    Some(match constructor.trim_end_matches("_f32").trim_end_matches("_f64") {
        "from_hours" => 3.6e6,
        "from_mins" => 6e4,
        "from_secs" => 1e3,
        "from_millis" => 1.0,
        "from_micros" => 1e-3,
        "from_nanos" => 1e-6,
        _ => return None,
    })
}

impl PartialEq for Term {
    fn eq(&self, other: &Term) -> bool {
        self.0.hash == other.0.hash
    }
}

impl Eq for Term {}

impl Hash for Term {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash.hash(state);
    }
}
