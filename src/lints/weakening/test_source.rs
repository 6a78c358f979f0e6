//! Finds and traces the code of a test, given the name that its harness lists.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};

use crate::lints::symbolic::{SourceLine, Trace, cases};
use crate::model::path::{self, WorkspacePath};
use crate::model::test::{TargetKind, TestId, TestTarget};
use crate::project::file_role::may_be_for_tests;
use crate::project::source::doctest::{DoctestName, example};
use crate::project::source::item_index::{IndexCache, ItemIndex};
use crate::project::source::syntax::{Definition, ItemOrigin, ReadFile, canonical, parse};

pub struct TracedTest<'a> {
    pub test: &'a TestId,
    pub is_ignored: bool,
    /// A doctest marked `no_run`.
    pub is_compiled_only: bool,
    /// The item or function whose examples or cases it is one of. Their names shift with each edit.
    pub family: Option<String>,
    /// Its name without its modules or its number.
    pub leaf: String,
    pub site: Option<SourceLine>,
    pub trace: Option<Trace>,
    /// A hash that is equal for tests that do the same.
    pub fingerprint: Option<u64>,
}

/// A target keeps its tests when its root file moves.
pub fn identity(test: &TestId) -> (&str, u8, &str, &str) {
    (&test.target.package, test.target.kind as u8, &test.target.name, &test.name)
}

/// The sources before or after a change.
pub struct SourceTree<'a> {
    pub indexes: IndexCache<'a>,
    texts: HashMap<String, Option<Rc<str>>>,
    touched: HashMap<WorkspacePath, bool>,
}

impl<'a> SourceTree<'a> {
    pub fn new(source: ReadFile<'a>) -> Self {
        Self { indexes: IndexCache::new(source), texts: HashMap::new(), touched: HashMap::new() }
    }

    fn index(&mut self, root: &str, kind: TargetKind) -> Rc<ItemIndex> {
        self.indexes.get(root, matches!(kind, TargetKind::Test | TargetKind::Bench))
    }

    /// A doctest's file. Older versions of cargo name it from the package and not the workspace.
    fn documented(&mut self, file: &str, unit: &TestTarget) -> Option<(String, Rc<str>)> {
        let file = file.replace('\\', "/");
        let is_from_root = path::is_within(&file, path::parent(path::parent(&unit.root)));
        let dirs =
            path::ancestors(path::parent(path::parent(&unit.root))).filter(|_| !is_from_root);
        dirs.chain([""]).map(|dir| path::join(dir, &file)).find_map(|path| {
            let read = || (self.indexes.source)(&path).map(Rc::from);
            let text = self.texts.entry(path.clone()).or_insert_with(read);
            Some((path, text.clone()?))
        })
    }

    /// Whether a changed file may have a bearing on what the test checks.
    pub fn is_touched(&mut self, test: &TestId, changed: &HashSet<&str>) -> bool {
        let TestTarget { root, kind, .. } = &test.target;
        if let Some(doc) = DoctestName::parse(&test.name) {
            let file = self.documented(doc.file, &test.target);
            return file.is_none_or(|(path, _)| changed.contains(&*path));
        }
        if !self.touched.contains_key(root) {
            let is_data = |file: &&str| !path::is_rust(file) && may_be_for_tests(file);
            let is_read =
                |file: &&str| path::is_rust(file) && self.index(root, *kind).files.contains(*file);
            let is_touched = changed.iter().any(is_data) || changed.iter().any(is_read);
            self.touched.insert(root.clone(), is_touched);
        }
        self.touched[root]
    }

    pub fn test_source<'t>(&mut self, test: &'t TestId, is_ignored: bool) -> TracedTest<'t> {
        let leaf = test.name.rsplit("::").next().unwrap_or_default().to_owned();
        let mut entry = TracedTest {
            test,
            is_ignored,
            is_compiled_only: false,
            family: None,
            leaf,
            site: None,
            trace: None,
            fingerprint: None,
        };
        match DoctestName::parse(&test.name) {
            Some(doc) => self.read_example(doc, &mut entry),
            None => self.read_function(&mut entry),
        }
        entry
    }

    fn read_function(&mut self, entry: &mut TracedTest<'_>) {
        let test = entry.test;
        let index = self.index(&test.target.root, test.target.kind);
        let name = segments(&test.name);
        let Some((length, functions)) = definitions(&index, &name) else {
            let call_at = |at| Some((index.invocation(&name[..at], name[at])?, name[at]));
            if let Some((call, word)) = (0..name.len()).rev().find_map(call_at) {
                self.read(entry, &[&synthetic_test(call, word)], None, &index);
            }
            return;
        };
        let case = name.get(length).and_then(|case| position(case, functions[0]));
        if length < name.len() {
            entry.family = Some(format!("{:?} {}", test.target, name[..length].join("::")));
            entry.leaf = name[length - 1].to_owned();
        }
        self.read(entry, &functions, case, &index);
    }

    fn read_example(&mut self, doc: DoctestName<'_>, entry: &mut TracedTest<'_>) {
        entry.leaf = doc.leaf().to_owned();
        let is_markdown = !path::is_rust(doc.file);
        entry.family = Some(format!("{} {} {is_markdown}", entry.test.target.package, doc.item));
        let Some((path, text)) = self.documented(doc.file, &entry.test.target) else { return };
        let origin = ItemOrigin {
            path: path.into(),
            macro_call_lines: Some(doc.line..=doc.line),
            ..ItemOrigin::default()
        };
        entry.site = Some(SourceLine { path: origin.path.clone(), line: doc.line });
        let Some(example) = example(&text, doc.line) else { return };
        let is_tagged = |wanted: &str| example.tags.iter().any(|tag| tag == wanted);
        entry.is_compiled_only = is_tagged("no_run");
        entry.fingerprint = Some(hash(&example.code));
        let start = if example.code.contains("fn main(") { "; main()" } else { "" };
        let file = parse(&format!("fn example() {{ {}\n{start} }}", example.code));
        if let Some(syn::Item::Fn(function)) = file.and_then(|file| file.items.into_iter().next()) {
            let function = Definition::unnamed(origin, function.block.stmts);
            self.read(entry, &[&function], None, &ItemIndex::default());
        }
        if let Some(trace) = &mut entry.trace {
            trace.should_panic =
                (is_tagged("should_panic") || is_tagged("compile_fail")).then(String::new);
        }
    }

    /// `functions` has one for each `cfg` that the test is written for.
    fn read(
        &self,
        entry: &mut TracedTest<'_>,
        functions: &[&Definition],
        case: Option<usize>,
        index: &ItemIndex,
    ) {
        let traces =
            functions.iter().map(|function| Trace::of(function, case, index, self.indexes.source));
        let (Some(first), Some(trace)) = (functions.first(), traces.reduce(Trace::merge)) else {
            return;
        };
        let claims: Vec<_> = trace.claims().collect();
        let calls: Vec<_> = trace.calls.iter().map(|call| &call.term).collect();
        // A test with no checks may be all about types, which a trace leaves out.
        let text = claims.is_empty().then(|| canonical(&first.body));
        entry.fingerprint = Some(hash(&(claims, calls, text)));
        entry.site = Some(SourceLine::of(first));
        entry.trace = Some(trace);
    }

    /// The location of a test that is no longer listed, if its source is still there.
    pub fn remaining_source(&mut self, old: &TracedTest<'_>) -> Option<SourceLine> {
        let unit = &old.test.target;
        let name = segments(&old.test.name);
        if old.family.is_some() {
            let now = self.test_source(old.test, false);
            return if now.fingerprint? == old.fingerprint? { now.site } else { None };
        }

        let index = self.index(&unit.root, unit.kind);
        if let Some(function) = index.at(&name).first() {
            return Some(SourceLine::of(function));
        }
        // Its file may have lost its `mod`.
        let alone = self.index(&old.site.as_ref()?.path, unit.kind);
        let mut functions = (0..name.len()).flat_map(|start| alone.at(&name[start..]));
        functions.find(|function| function.is_test()).map(SourceLine::of)
    }
}

/// A program with a harness of its own is one test with no name.
fn segments(name: &str) -> Vec<&str> {
    let name = if name.is_empty() { "main" } else { name };
    name.split("::").map(|segment| segment.trim_start_matches("r#")).collect()
}

/// The functions behind a name, and how many of its segments lead to them. The rest name a case.
fn definitions<'o>(index: &'o ItemIndex, name: &[&str]) -> Option<(usize, Vec<&'o Definition>)> {
    (1..=name.len()).rev().find_map(|length| {
        let mut found = index.at(&name[..length]);
        found.retain(|function| {
            length == name.len()
                || function.is_test()
                || function.origin.is_test_code && !function.attrs.is_empty()
        });
        (!found.is_empty()).then_some((length, found))
    })
}

/// The position of the case with this name. rstest numbers them, and test-case spells out their words.
fn position(name: &str, function: &Definition) -> Option<usize> {
    if let Some(number) =
        name.strip_prefix("case_").and_then(|rest| rest.split('_').next()?.parse::<usize>().ok())
    {
        return number.checked_sub(1);
    }
    let letters = |text: &str| {
        text.to_lowercase().replace("expects", "").replace(|c: char| !c.is_alphanumeric(), "")
    };
    cases(function).iter().position(|attr| {
        let text = attr.meta.require_list().map(|list| list.tokens.to_string()).unwrap_or_default();
        text.rsplit(';').next().is_some_and(|words| letters(words) == letters(name))
    })
}

/// A test made by a macro from elsewhere counts as one assertion on the macro's arguments.
fn synthetic_test((origin, tokens): &(ItemOrigin, TokenStream), name: &str) -> Definition {
    let is_name = |tree: &TokenTree| matches!(tree, TokenTree::Ident(word) if word == name);
    let named =
        |tree: TokenTree| if is_name(&tree) { quote!(()) } else { tree.into_token_stream() };
    let arguments: TokenStream = tokens.clone().into_iter().map(named).collect();
    let statements = syn::parse2(quote!(assert_case!((), #arguments);)).into_iter().collect();
    Definition::unnamed(origin.clone(), statements)
}

fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
