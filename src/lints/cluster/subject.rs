//! What the source says about the place where a test failed.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::rc::Rc;

use crate::lints::trace::{Check, Relation, Term, Trace};
use crate::model::path;
use crate::model::verdict::{Case, Location};
use crate::project::source::doctest::DocName;
use crate::project::source::outline::{Defined, Function, Outline};
use crate::project::source::syntax::{Source, Value, callee, is_std_method, walk};

const TEST_DIRS: [&str; 3] = ["tests", "benches", "examples"];

/// The function whose result a failing check looked at.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    name: String,
    owner: Option<String>,
    /// The directory of the package whose test it was.
    package: String,
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.owner.iter().try_for_each(|owner| write!(f, "{owner}::"))?;
        f.write_str(&self.name)
    }
}

#[derive(Default)]
pub struct Failing {
    pub is_in_test: bool,
    pub is_assertion: bool,
    pub subject: Option<Subject>,
    /// The environment variable and the file that the failing code reads.
    pub variable: Option<String>,
    pub file: Option<String>,
}

pub struct Code<'a> {
    source: Source<'a>,
    outlines: HashMap<String, Rc<Outline>>,
    reached: HashMap<(String, String), HashSet<String>>,
}

impl<'a> Code<'a> {
    pub fn new(source: Source<'a>) -> Self {
        Code { source, outlines: HashMap::new(), reached: HashMap::new() }
    }

    fn outline(&mut self, root: &str) -> Rc<Outline> {
        let read = || Rc::new(Outline::read(root, is_in_test_dir(root), self.source));
        self.outlines.entry(root.to_owned()).or_insert_with(read).clone()
    }

    pub fn failing(&mut self, label: &str, case: &Case) -> Failing {
        let Some(at) = &case.location else {
            return Failing { is_in_test: true, ..Failing::default() };
        };
        if let Some(doc) = DocName::parse(&case.name)
            && (case.message.starts_with("assertion") || at.path.contains("doctest"))
        {
            let name = doc.leaf().to_owned();
            let subject = Subject { name, owner: None, package: package(doc.file).to_owned() };
            let subject = Some(subject).filter(|it| !it.name.is_empty());
            return Failing { is_in_test: true, subject, ..Failing::default() };
        }
        if at.path.starts_with('/') {
            return Failing::default();
        }
        let found = roots(label, &at.path).iter().find_map(|root| self.failing_in(root, case, at));
        found.unwrap_or_else(|| {
            // With no source, an assertion beside a unit test is more likely the test's than the product's.
            let is_unread =
                (self.source)(&at.path).is_none() && case.message.starts_with("assertion");
            let is_in_test =
                is_unread || is_in_test_dir(&at.path) || path::stem(&at.path) == "tests";
            Failing { is_in_test, ..Failing::default() }
        })
    }

    fn failing_in(&mut self, root: &str, case: &Case, at: &Location) -> Option<Failing> {
        let outline = self.outline(root);
        let is_around =
            |it: &&Defined<Function>| *it.home.path == *at.path && it.item.lines.contains(&at.line);
        let name: Vec<&str> = case.name.split("::").collect();
        // The name may have a case after it, and modules before it that this root does not know.
        let mut spans =
            (1..=name.len()).rev().flat_map(|end| (0..end).map(move |start| start..end));
        let test =
            spans.find_map(|span| outline.at(&name[span]).into_iter().find(|it| it.item.is_test()));
        let around = test.filter(is_around).or_else(|| {
            outline
                .functions()
                .filter(is_around)
                .min_by_key(|it| (it.home.is_for_tests, &it.item.name))
        })?;
        let mut failing = Failing { is_in_test: around.home.is_for_tests, ..Failing::default() };
        for function in test.filter(|_| failing.is_in_test).into_iter().chain([around]) {
            let trace = Trace::of(function, None, &outline, self.source);
            let check = failing_check(&trace, case, at, function.home.made_at.is_some());
            let last_call =
                trace.calls.last().map(|call| &call.term).filter(|_| trace.should_panic.is_some());
            let Some(term) = check.map(|check| &check.claim.subject).or(last_call) else {
                continue;
            };
            failing.is_assertion = check.is_some_and(|it| it.claim.relation != Relation::Succeeds);
            let text_in = |wanted: &dyn Fn(&str) -> bool| {
                let call = term.all().find(|part| part.callee().is_some_and(wanted))?;
                call.literals().into_iter().rev().find_map(|it| {
                    if let Value::Text(text) = it { Some(text.clone()) } else { None }
                })
            };
            failing.variable = text_in(&|name| name == "var" || name == "var_os");
            failing.file = text_in(&|name| {
                ["read", "open", "load", "metadata"].iter().any(|it| name.starts_with(it))
            });
            failing.subject = subject(term, package(&at.path));
            break;
        }
        Some(failing)
    }

    /// Whether `subject` is `other` less exactly named, or calls it in the product.
    pub fn depends(&mut self, subject: &Subject, other: &Subject) -> bool {
        if subject.package != other.package || subject.name == other.name {
            return subject.package == other.package
                && subject.owner.is_none()
                && other.owner.is_some();
        }
        let outline = self.outline(&path::join(&subject.package, "src/lib.rs"));
        let key = (subject.package.clone(), subject.name.clone());
        self.reached
            .entry(key)
            .or_insert_with(|| reached(&outline, &subject.name))
            .contains(&other.name)
    }
}

/// The functions that `start` leads to. Only a name with one definition can be followed.
fn reached(outline: &Outline, start: &str) -> HashSet<String> {
    let (mut found, mut pending) = (HashSet::new(), vec![start.to_owned()]);
    while let Some(name) = pending.pop() {
        let mut definitions = outline.named(&name).iter().filter(|it| !it.home.is_for_tests);
        if let (Some(only), None) = (definitions.next(), definitions.next())
            && found.insert(name)
        {
            walk(&only.item.body, |expr| {
                pending.extend(callee(expr).filter(|it| !is_std_method(it)))
            });
        }
    }
    found
}

/// Of the checks on the line of the panic, the one that its message fits best.
fn failing_check<'t>(
    trace: &'t Trace,
    case: &Case,
    at: &Location,
    is_made: bool,
) -> Option<&'t Check> {
    let is_there = |check: &&Check| {
        is_made || check.own_site.location() == *at || check.site.location() == *at
    };
    let sides: Vec<&str> =
        case.message.lines().filter_map(|line| Some(line.split_once("t: ")?.1)).collect();
    let misfit = |check: &&Check| {
        let is_unwrap = check.claim.relation == Relation::Succeeds;
        let is_shown = sides.contains(&check.claim.expected.to_string().as_str());
        let is_named = check.claim.subject.callee().is_some_and(|name| case.message.contains(name));
        (is_unwrap != case.message.starts_with("called `"), !is_shown, !is_named)
    };
    trace.checks.iter().filter(is_there).min_by_key(misfit)
}

fn subject(term: &Term, package: &str) -> Option<Subject> {
    let call = term.own_call()?;
    Some(Subject {
        name: call.callee()?.to_owned(),
        owner: call.spelling().owner.clone(),
        package: package.to_owned(),
    })
}

/// The directory above the first `src` or `tests` in a path.
fn package(file: &str) -> &str {
    let is_layout =
        |dir: &&str| path::file_name(dir) == "src" || TEST_DIRS.contains(&path::file_name(dir));
    path::ancestors(path::parent(file)).filter(is_layout).last().map_or("", path::parent)
}

fn is_in_test_dir(file: &str) -> bool {
    let nearest = file.rsplit('/').find(|part| *part == "src" || TEST_DIRS.contains(part));
    nearest.is_some_and(|dir| dir != "src")
}

/// The crate roots that `file` may belong to, the likeliest first.
fn roots(label: &str, file: &str) -> Vec<String> {
    let target = path::file_name(label.split("::").next().unwrap_or(label));
    let usual = if is_in_test_dir(file) {
        [format!("tests/{target}.rs"), format!("tests/{target}/main.rs")]
    } else {
        ["src/lib.rs".into(), "src/main.rs".into()]
    };
    usual.iter().map(|root| path::join(package(file), root)).chain([file.to_owned()]).collect()
}
