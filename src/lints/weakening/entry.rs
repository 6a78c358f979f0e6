//! From the name that a harness lists to the code behind it.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::Block;

use super::snapshots::is_snapshot;
use crate::lints::trace::{Site, Trace, cases};
use crate::model::path;
use crate::model::suite::{LossKind, LostTest, TargetKind, TestId, TestTarget};
use crate::project::source::doctest::{DocName, example};
use crate::project::source::outline::{Defined, Function, Home, Outline};
use crate::project::source::syntax::{Source, canonical, parse};

pub struct Entry<'a> {
    pub test: &'a TestId,
    pub is_ignored: bool,
    /// A doctest marked `no_run`.
    pub is_compiled_only: bool,
    /// The item or function whose examples or cases it is one of. Their names shift with each edit.
    pub family: Option<String>,
    /// Its name without its modules or its number.
    pub leaf: String,
    pub site: Option<Site>,
    pub trace: Option<Trace>,
    /// Equal for tests that do the same.
    pub print: Option<u64>,
}

/// A target keeps its tests when its root file moves.
pub fn identity(test: &TestId) -> (&str, u8, &str, &str) {
    (&test.unit.package, test.unit.kind as u8, &test.unit.name, &test.name)
}

impl Entry<'_> {
    pub fn loss(&self, test: &TestId, kind: LossKind) -> LostTest {
        LostTest { test: test.clone(), kind, location: self.site.as_ref().map(Site::location) }
    }
}

/// One side's sources.
pub struct Tree<'a> {
    source: Source<'a>,
    outlines: HashMap<String, Rc<Outline>>,
    texts: HashMap<String, Option<Rc<str>>>,
    touched: HashMap<String, bool>,
}

impl<'a> Tree<'a> {
    pub fn new(source: Source<'a>) -> Self {
        Tree { source, outlines: HashMap::new(), texts: HashMap::new(), touched: HashMap::new() }
    }

    fn outline(&mut self, root: &str, kind: TargetKind) -> Rc<Outline> {
        let is_for_tests = matches!(kind, TargetKind::Test | TargetKind::Bench);
        let read = || {
            if root.is_empty() {
                Outline::default()
            } else {
                Outline::read(root, is_for_tests, self.source)
            }
        };
        self.outlines.entry(root.to_owned()).or_insert_with(|| Rc::new(read())).clone()
    }

    /// The sources that were needed so far, and cannot be parsed.
    pub fn unread(&self) -> impl Iterator<Item = &String> {
        self.outlines.values().flat_map(|outline| &outline.unread)
    }

    /// A doctest's file. Older versions of cargo name it from the package and not the workspace.
    fn documented(&mut self, file: &str, unit: &TestTarget) -> Option<(String, Rc<str>)> {
        let file = file.replace('\\', "/");
        let is_from_root = path::is_within(&file, path::parent(path::parent(&unit.root)));
        let dirs =
            path::ancestors(path::parent(path::parent(&unit.root))).filter(|_| !is_from_root);
        dirs.chain([""]).map(|dir| path::join(dir, &file)).find_map(|path| {
            let text = self
                .texts
                .entry(path.clone())
                .or_insert_with(|| (self.source)(&path).map(Rc::from));
            Some((path, text.clone()?))
        })
    }

    /// Whether a changed file may have a bearing on what the test checks.
    pub fn is_touched(&mut self, test: &TestId, changed: &HashSet<&str>) -> bool {
        let TestTarget { root, kind, .. } = &test.unit;
        if let Some(doc) = DocName::parse(&test.name) {
            return self
                .documented(doc.file, &test.unit)
                .is_none_or(|(path, _)| changed.contains(&*path));
        }
        if !self.touched.contains_key(root) {
            let is_data = |file: &&str| {
                !path::is_rust(file) && path::is_for_tests(file) && !is_snapshot(file)
            };
            let is_read = |file: &&str| {
                path::is_rust(file) && self.outline(root, *kind).files.contains(*file)
            };
            let is_touched = changed.iter().any(is_data) || changed.iter().any(is_read);
            self.touched.insert(root.clone(), is_touched);
        }
        self.touched[root]
    }

    pub fn entry<'t>(&mut self, test: &'t TestId, is_ignored: bool) -> Entry<'t> {
        let leaf = test.name.rsplit("::").next().unwrap_or_default().to_owned();
        let mut entry = Entry {
            test,
            is_ignored,
            is_compiled_only: false,
            family: None,
            leaf,
            site: None,
            trace: None,
            print: None,
        };
        match DocName::parse(&test.name) {
            Some(doc) => self.read_example(doc, &mut entry),
            None => self.read_function(&mut entry),
        }
        entry
    }

    fn read_function(&mut self, entry: &mut Entry<'_>) {
        let (test, outline) =
            (entry.test, self.outline(&entry.test.unit.root, entry.test.unit.kind));
        let name = segments(&test.name);
        let Some((length, functions)) = definitions(&outline, &name) else {
            let call = (0..name.len())
                .rev()
                .find_map(|at| Some((outline.invocation(&name[..at], name[at])?, name[at])));
            if let Some((call, word)) = call {
                self.read(entry, &[&stand_in(call, word)], None, &outline);
            }
            return;
        };
        let case = name.get(length).and_then(|case| position(case, &functions[0].item));
        if length < name.len() {
            entry.family = Some(format!("{:?} {}", test.unit, name[..length].join("::")));
            entry.leaf = name[length - 1].to_owned();
        }
        self.read(entry, &functions, case, &outline);
    }

    fn read_example(&mut self, doc: DocName<'_>, entry: &mut Entry<'_>) {
        entry.leaf = doc.leaf().to_owned();
        let is_markdown = !path::is_rust(doc.file);
        entry.family = Some(format!("{} {} {is_markdown}", entry.test.unit.package, doc.item));
        let Some((path, text)) = self.documented(doc.file, &entry.test.unit) else { return };
        let home =
            Home { path: path.into(), made_at: Some(doc.line..=doc.line), ..Home::default() };
        entry.site = Some(Site { path: home.path.clone(), line: doc.line });
        let Some(example) = example(&text, doc.line) else { return };
        let is_tagged = |wanted: &str| example.tags.iter().any(|tag| tag == wanted);
        entry.is_compiled_only = is_tagged("no_run");
        entry.print = Some(hash(&example.code));
        let start = if example.code.contains("fn main(") { "; main()" } else { "" };
        let file = parse(&format!("fn example() {{ {}\n{start} }}", example.code));
        if let Some(syn::Item::Fn(function)) = file.and_then(|file| file.items.into_iter().next()) {
            self.read(entry, &[&function_at(home, *function.block)], None, &Outline::default());
        }
        if let Some(trace) = &mut entry.trace {
            trace.should_panic =
                (is_tagged("should_panic") || is_tagged("compile_fail")).then(String::new);
        }
    }

    /// `functions` has one for each `cfg` that the test is written for.
    fn read(
        &self,
        entry: &mut Entry<'_>,
        functions: &[&Defined<Function>],
        case: Option<usize>,
        outline: &Outline,
    ) {
        let traces =
            functions.iter().map(|function| Trace::of(function, case, outline, self.source));
        let (Some(first), Some(trace)) = (functions.first(), traces.reduce(Trace::followed_by))
        else {
            return;
        };
        let claims: Vec<_> = trace.checks.iter().map(|check| &check.claim).collect();
        let calls: Vec<_> = trace.calls.iter().map(|call| &call.term).collect();
        // A test with no checks may be all about types, which a trace leaves out.
        let text = claims.is_empty().then(|| canonical(&first.item.body));
        entry.print = Some(hash(&(claims, calls, text)));
        entry.site = Some(Site { path: first.home.path.clone(), line: first.item.line });
        entry.trace = Some(trace);
    }

    /// Where the source of a test that is no longer listed still is.
    pub fn remains(&mut self, old: &Entry<'_>) -> Option<Site> {
        let (unit, name) = (&old.test.unit, segments(&old.test.name));
        if old.family.is_some() {
            let now = self.entry(old.test, false);
            return now.site.filter(|_| now.print.is_some() && now.print == old.print);
        }
        let site = |it: &Defined<Function>| Site { path: it.home.path.clone(), line: it.item.line };
        let outline = self.outline(&unit.root, unit.kind);
        let in_place = outline.at(&name).first().map(|it| site(it));
        // Its file may have lost its `mod`.
        in_place.or_else(|| {
            let alone = self.outline(&old.site.as_ref()?.path, unit.kind);
            (0..name.len()).find_map(|start| {
                alone.at(&name[start..]).iter().find(|it| it.item.is_test()).map(|it| site(it))
            })
        })
    }
}

/// A program with a harness of its own is one test with no name.
fn segments(name: &str) -> Vec<&str> {
    let name = if name.is_empty() { "main" } else { name };
    name.split("::").map(|segment| segment.trim_start_matches("r#")).collect()
}

/// The functions behind a name, and how many of its segments lead to them. The rest name a case.
fn definitions<'o>(
    outline: &'o Outline,
    name: &[&str],
) -> Option<(usize, Vec<&'o Defined<Function>>)> {
    (1..=name.len()).rev().find_map(|length| {
        let mut found = outline.at(&name[..length]);
        found.retain(|it| {
            length == name.len()
                || it.item.is_test()
                || it.home.is_for_tests && !it.item.attrs.is_empty()
        });
        (!found.is_empty()).then_some((length, found))
    })
}

/// Which case a name stands for. rstest numbers them, and test-case spells out their words.
fn position(name: &str, function: &Function) -> Option<usize> {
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
fn stand_in(call: &Defined<TokenStream>, name: &str) -> Defined<Function> {
    let is_name = |tree: &TokenTree| matches!(tree, TokenTree::Ident(word) if word == name);
    let named =
        |tree: TokenTree| if is_name(&tree) { quote!(()) } else { tree.into_token_stream() };
    let arguments: TokenStream = call.item.clone().into_iter().map(named).collect();
    let statements = syn::parse2(quote!(assert_case!((), #arguments);)).into_iter().collect();
    function_at(call.home.clone(), Block { brace_token: Default::default(), stmts: statements })
}

fn function_at(home: Home, body: Block) -> Defined<Function> {
    let lines = home.made_at.clone().unwrap_or(1..=1);
    let (line, name) = (*lines.start(), String::new());
    Defined {
        home,
        item: Function {
            name,
            owner: None,
            line,
            lines,
            attrs: Vec::new(),
            parameters: Vec::new(),
            body,
        },
    }
}

fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
