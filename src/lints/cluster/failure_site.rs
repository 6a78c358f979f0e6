//! Looks up the source code at which a test failed.

use std::collections::{HashMap, HashSet};
use std::fmt;

use crate::lints::symbolic::{Relation, Trace, TracedCheck};
use crate::model::path;
use crate::model::test::{Location, TestResult};
use crate::project::file_role::TEST_TARGET_DIRS;
use crate::project::source::doctest::DoctestName;
use crate::project::source::item_index::{IndexCache, ItemIndex};
use crate::project::source::syntax::{Definition, ReadFile, Value, callee, is_std_method, walk};

/// The function whose result a failing check looked at.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct TestedFunction {
    name: String,
    owner: Option<String>,
    /// The directory of the package whose test it was.
    package: String,
}

impl fmt::Display for TestedFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.owner.iter().try_for_each(|owner| write!(f, "{owner}::"))?;
        f.write_str(&self.name)
    }
}

#[derive(Default)]
pub struct FailureSite {
    pub is_in_test: bool,
    pub is_assertion: bool,
    pub subject: Option<TestedFunction>,
    /// The environment variable and the file that the failing code reads.
    pub variable: Option<String>,
    pub file: Option<String>,
}

pub struct SourceLookup<'a> {
    indexes: IndexCache<'a>,
    reached: HashMap<(String, String), HashSet<String>>,
}

impl<'a> SourceLookup<'a> {
    pub fn new(source: ReadFile<'a>) -> Self {
        SourceLookup { indexes: IndexCache::new(source), reached: HashMap::new() }
    }

    pub fn failing(&mut self, label: &str, result: &TestResult) -> FailureSite {
        let Some(at) = &result.location else {
            return FailureSite { is_in_test: true, ..FailureSite::default() };
        };
        if let Some(doc) = DoctestName::parse(&result.test.name)
            && (result.message.starts_with("assertion") || at.path.contains("doctest"))
        {
            let name = doc.leaf().to_owned();
            let subject =
                TestedFunction { name, owner: None, package: package(doc.file).to_owned() };
            let subject = Some(subject).filter(|subject| !subject.name.is_empty());
            return FailureSite { is_in_test: true, subject, ..FailureSite::default() };
        }
        if at.path.starts_with('/') {
            return FailureSite::default();
        }
        let found =
            roots(label, &at.path).iter().find_map(|root| self.failing_in(root, result, at));
        found.unwrap_or_else(|| {
            // With no source, an assertion beside a unit test is more likely the test's than the product's.
            let is_unread = (self.indexes.source)(&at.path).is_none()
                && result.message.starts_with("assertion");
            let is_in_test =
                is_unread || is_in_test_dir(&at.path) || path::stem(&at.path) == "tests";
            FailureSite { is_in_test, ..FailureSite::default() }
        })
    }

    fn failing_in(
        &mut self,
        root: &str,
        result: &TestResult,
        at: &Location,
    ) -> Option<FailureSite> {
        let index = self.indexes.get(root, is_in_test_dir(root));
        let is_around =
            |item: &&Definition| *item.origin.path == *at.path && item.lines().contains(&at.line);
        let name: Vec<&str> = result.test.name.split("::").collect();
        // The name may have a case after it, and modules before it that this root does not know.
        let mut spans =
            (1..=name.len()).rev().flat_map(|end| (0..end).map(move |start| start..end));
        let test = spans
            .find_map(|span| index.at(&name[span]).into_iter().find(|function| function.is_test()));
        let rank = |item: &&Definition| (item.origin.is_test_code, item.name.clone());
        let other = || index.functions().filter(is_around).min_by_key(rank);
        let around = test.filter(is_around).or_else(other)?;
        let mut failing =
            FailureSite { is_in_test: around.origin.is_test_code, ..FailureSite::default() };
        for function in test.filter(|_| failing.is_in_test).into_iter().chain([around]) {
            let trace = Trace::of(function, None, &index, self.indexes.source);
            let check =
                failing_check(&trace, result, at, function.origin.macro_call_lines.is_some());
            let last_call =
                trace.calls.last().map(|call| &call.term).filter(|_| trace.should_panic.is_some());
            let Some(term) = check.map(|check| &check.claim.subject).or(last_call) else {
                continue;
            };
            failing.is_assertion =
                check.is_some_and(|check| check.claim.relation != Relation::Succeeds);
            let text_in = |wanted: &dyn Fn(&str) -> bool| {
                let call = term.all().find(|part| part.callee().is_some_and(wanted))?;
                let is_text = |value: &&Value| matches!(value, Value::Text(_));
                call.literals().into_iter().rfind(is_text).map(Value::unquoted)
            };
            failing.variable = text_in(&|name| name == "var" || name == "var_os");
            failing.file = text_in(&|name| {
                ["read", "open", "load", "metadata"].iter().any(|verb| name.starts_with(verb))
            });
            failing.subject = term.product_call().and_then(|call| {
                let owner = call.syntax().owner.clone();
                let package = package(&at.path).to_owned();
                Some(TestedFunction { name: call.callee()?.to_owned(), owner, package })
            });
            break;
        }
        Some(failing)
    }

    /// Whether `subject` is `other` less exactly named, or calls it in the product.
    pub fn depends(&mut self, subject: &TestedFunction, other: &TestedFunction) -> bool {
        if subject.package != other.package {
            return false;
        } else if subject.name == other.name {
            return subject.owner.is_none() && other.owner.is_some();
        }
        let index = self.indexes.get(&path::join(&subject.package, "src/lib.rs"), false);
        let key = (subject.package.clone(), subject.name.clone());
        let names = self.reached.entry(key).or_insert_with(|| reached(&index, &subject.name));
        names.contains(&other.name)
    }
}

/// The functions that `start` leads to. Only a name with one definition can be followed.
fn reached(index: &ItemIndex, start: &str) -> HashSet<String> {
    let mut found = HashSet::new();
    let mut pending = vec![start.to_owned()];
    while let Some(name) = pending.pop() {
        let mut definitions = index.named(&name).iter().filter(|item| !item.origin.is_test_code);
        if let (Some(only), None) = (definitions.next(), definitions.next())
            && found.insert(name)
        {
            walk(&only.body, |expr| {
                pending.extend(callee(expr).filter(|name| !is_std_method(name)))
            });
        }
    }
    found
}

/// The check on the line of the panic that best fits its message.
fn failing_check<'t>(
    trace: &'t Trace,
    result: &TestResult,
    at: &Location,
    is_generated: bool,
) -> Option<&'t TracedCheck> {
    let is_there = |check: &&TracedCheck| {
        is_generated || check.own_site.location() == *at || check.site.location() == *at
    };
    let sides: Vec<&str> =
        result.message.lines().filter_map(|line| Some(line.split_once("t: ")?.1)).collect();
    let mismatch = |check: &&TracedCheck| {
        let is_unwrap = check.claim.relation == Relation::Succeeds;
        let literals =
            Vec::from_iter(check.claim.expected.literals().iter().map(ToString::to_string));
        let is_shown = match check.claim.expected.literal() {
            Some(_) => sides.contains(&&*literals[0]),
            None => sides.iter().any(|side| literals.iter().all(|it| side.contains(it))),
        };
        let is_named =
            check.claim.subject.callee().is_some_and(|name| result.message.contains(name));
        (is_unwrap != result.message.starts_with("called `"), !is_shown, !is_named)
    };
    trace.checks.iter().filter(is_there).min_by_key(mismatch)
}

/// The directory above the first `src` or `tests` in a path.
fn package(file: &str) -> &str {
    let is_layout = |dir: &&str| {
        path::file_name(dir) == "src" || TEST_TARGET_DIRS.contains(&path::file_name(dir))
    };
    path::ancestors(path::parent(file)).filter(is_layout).last().map_or("", path::parent)
}

fn is_in_test_dir(file: &str) -> bool {
    let nearest = file.rsplit('/').find(|part| *part == "src" || TEST_TARGET_DIRS.contains(part));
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
