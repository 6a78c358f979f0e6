//! The inputs and expected values of one failing test.

use std::collections::BTreeSet;

use proc_macro2::{TokenStream, TokenTree};
use syn::{Expr, Lit};

use super::FixedTest;
use super::diff::CallGraph;
use crate::project::source::syntax::{
    Definition, STD_CRATES, TestFile, Value, ValueScope, WordSet, any_expr, callee, compared,
    is_punct, last_name, lex, macro_args, macro_name, peel, walk,
};

/// A test function, taken together with the helpers that it calls.
#[derive(Default)]
pub struct TestFacts {
    pub words: WordSet,
    /// Every literal, except those that it only compares against or prints.
    pub inputs: BTreeSet<Value>,
    /// The lengths of its texts and lists.
    pub lengths: BTreeSet<usize>,
    pub expected: BTreeSet<Value>,
    /// The values that the bug produced instead.
    pub wrong: BTreeSet<Value>,
    /// Calls by name, with the literals of their arguments where all of them are constant.
    pub calls: Vec<(String, Vec<Value>)>,
    pub comparisons: Vec<[Operand; 2]>,
    pub expects_panic: bool,
    /// The last segments of its glob imports, other than those of the standard library.
    pub globs: WordSet,
    pub has_macro_use: bool,
    pub in_module: bool,
    reached: WordSet,
}

/// One side of a comparison.
pub struct Operand {
    /// The item that it consists of, as in `calc::LIMIT` or `limit()`.
    pub item: Option<String>,
    /// The functions and constructors that made it, innermost first.
    pub call_chain: Vec<String>,
    /// Spelled out in the test, with no help from the product's logic.
    pub is_literal: bool,
    /// Comes from a call that was given something to work on.
    pub is_computed: bool,
}

impl TestFacts {
    pub fn read(fixed: &FixedTest, calls: &CallGraph) -> Vec<TestFacts> {
        let file = TestFile::read(fixed.sources.iter().map(String::as_str));
        let failed = |function: &&Definition| {
            let suffix = format!("::{}", function.full_name());
            fixed.tests.iter().any(|failed| format!("::{failed}").ends_with(&suffix))
        };

        let mut bodies: Vec<_> =
            file.tests().filter(failed).map(|test| file.with_helpers(test)).collect();
        if bodies.is_empty() {
            bodies = file.tests().map(|test| file.with_helpers(test)).collect();
        }
        // Tests that a macro generates have no function to find.
        if bodies.is_empty() && !file.functions.is_empty() {
            bodies = vec![file.functions.iter().collect()];
        }
        let is_foreign =
            |path: &&[String]| path.first().is_some_and(|root| !STD_CRATES.contains(&&**root));
        let read = |functions: Vec<&Definition>| {
            let mut test = TestFacts {
                globs: file.globs().filter(is_foreign).filter_map(<[_]>::last).cloned().collect(),
                has_macro_use: file.has_macro_use,
                in_module: fixed.in_module,
                ..TestFacts::default()
            };
            for function in functions {
                test.add_function(function, &file);
            }
            test.add_failures(&fixed.failures);
            if test.mentions_any(&["Command", "cargo_bin"]) {
                test.words.insert("main".into());
            }
            test.reached = calls.reached_from(&test.words);
            test
        };
        bodies.into_iter().map(read).collect()
    }

    /// Whether the test can get to a definition with these entry names.
    pub fn reaches(&self, names: &[String]) -> bool {
        names.iter().any(|name| self.reached.contains(name))
    }

    pub fn mentions_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.words.contains(*name))
    }

    fn add_function(&mut self, function: &Definition, file: &TestFile) {
        let scope = file.constants.inside(&function.body);
        self.words.extend(function.words().iter().cloned());
        self.expects_panic |=
            function.attr("should_panic").is_some() || self.words.contains("catch_unwind");
        let mut literals = Vec::new();
        let mut not_inputs = Vec::new();
        for attr in function.attrs.iter().filter(|attr| last_name(attr.path()).ends_with("case")) {
            if let Ok(list) = attr.meta.require_list() {
                literals.extend(values_in(list.tokens.clone()));
            }
        }
        walk(&function.body, |expr| {
            match expr {
                Expr::Lit(_) | Expr::Unary(_) | Expr::Binary(_) => {
                    literals.extend(scope.constant(expr).unwrap_or_default());
                }
                Expr::Path(_) if let Some(source) = file.constants.lookup(expr) => {
                    literals.extend(values_in(quote::quote!(#source)));
                }
                Expr::Array(list) => {
                    self.lengths.insert(list.elems.len());
                }
                Expr::Macro(call) if macro_name(&call.mac) == "vec" => {
                    self.lengths.insert(macro_args(&call.mac).len());
                }
                Expr::MethodCall(call) if call.method == "expect" => {
                    let messages = call.args.iter().filter_map(|arg| scope.constant(arg));
                    not_inputs.extend(messages.flatten());
                }
                Expr::Call(syn::ExprCall { args, .. })
                | Expr::MethodCall(syn::ExprMethodCall { args, .. }) => {
                    let name =
                        callee(expr).filter(|name| !["Some", "Ok", "Err"].contains(&&**name));
                    self.calls.extend(name.zip(scope.constants(args).map(|each| each.concat())));
                }
                _ => {}
            }
            let Some(sides) = compared(expr).map(<[Expr; 2]>::from) else { return };
            match sides.each_ref().map(|side| scope.constant(side)) {
                [None, Some(values)] | [Some(values), None] => {
                    self.expected.extend(values.iter().cloned());
                    not_inputs.extend(values);
                }
                [Some(left), Some(right)] => self.expected.extend([left, right].concat()),
                [None, None] => {}
            }
            self.comparisons.push(sides.map(|side| Operand::read(&side, &scope, file)));
        });
        for value in not_inputs {
            if let Some(position) = literals.iter().position(|literal| *literal == value) {
                literals.swap_remove(position);
            }
        }
        for value in literals {
            if let Value::Text(text) = &value {
                self.lengths.extend([text.len(), text.chars().count()]);
            }
            self.inputs.insert(value);
        }
    }

    /// Tests put the expected value on either side, so the side that the test spells out is taken
    /// to be it, and otherwise the right one.
    fn add_failures(&mut self, failures: &[String]) {
        for failure in failures {
            let side = |label: &str| {
                let text = failure.lines().find_map(|line| line.trim().strip_prefix(label))?;
                Some(values_in(lex(text.trim_matches([' ', '`', ',']))?))
            };
            let (Some(mut wrong), Some(mut wanted)) = (side("left:"), side("right:")) else {
                continue;
            };
            let spelled = |values: &[Value]| {
                let is_in = |set: &BTreeSet<Value>| values.iter().all(|value| set.contains(value));
                (is_in(&self.expected), is_in(&self.inputs))
            };
            if spelled(&wrong) > spelled(&wanted) {
                std::mem::swap(&mut wrong, &mut wanted);
            }
            self.wrong.extend(wrong.into_iter().filter(|value| !wanted.contains(value)));
            self.expected.extend(wanted);
        }
    }
}

fn values_in(tokens: TokenStream) -> Vec<Value> {
    let mut values = Vec::new();
    let mut is_negative = false;
    for token in tokens {
        match &token {
            TokenTree::Group(group) => values.extend(values_in(group.stream())),
            TokenTree::Literal(literal) => {
                let value = Value::of(&Lit::new(literal.clone()));
                values.extend(if is_negative { value.and_then(Value::negated) } else { value });
            }
            _ => {}
        }
        is_negative = is_punct(&token, '-');
    }
    values
}

impl Operand {
    fn read(expr: &Expr, scope: &ValueScope, file: &TestFile) -> Operand {
        let call_chain = call_chain(expr, scope);
        let mut origin = scope.origin(expr);
        while let Expr::Call(wrapper) = origin
            && callee(origin).is_some_and(|name| name == "Some" || name == "Ok")
            && let Some(inner) = wrapper.args.first()
        {
            origin = peel(inner);
        }
        let item = match origin {
            Expr::Path(name) => Some(last_name(&name.path)),
            Expr::Index(table) if let Expr::Path(name) = peel(&table.expr) => {
                Some(last_name(&name.path))
            }
            Expr::Call(_) | Expr::MethodCall(_) => callee(origin),
            _ => None,
        };
        let item = item.filter(|name| !file.defines(name));
        let is_constant = scope.constant(expr).is_some();
        let computes = |part: &Expr| match part {
            Expr::Call(call) => {
                let is_helper = callee(part).is_some_and(|name| file.defines(&name));
                !call.args.is_empty() && scope.constant(part).is_none() && !is_helper
            }
            Expr::MethodCall(call) => !matches!(scope.origin(&call.receiver), Expr::Lit(_)),
            _ => false,
        };
        let is_computed =
            any_expr(scope.origin(expr), |part| computes(part) || computes(scope.origin(part)));
        let is_item = matches!(origin, Expr::Path(_));
        Operand { item, call_chain, is_literal: is_constant && !is_item, is_computed }
    }
}

fn call_chain(expr: &Expr, scope: &ValueScope) -> Vec<String> {
    const MAX_STEPS: usize = 32;
    let mut steps = Vec::new();
    let mut next = Some(expr);
    for _ in 0..MAX_STEPS {
        let Some(expr) = next.map(|expr| scope.origin(expr)) else { break };
        steps.extend(match expr {
            Expr::Struct(built) => Some(last_name(&built.path)),
            Expr::Binary(_) => Some("operator".to_owned()),
            _ => callee(expr).filter(|name| !["unwrap", "expect", "Some", "Ok"].contains(&&**name)),
        });
        next = match expr {
            Expr::MethodCall(call) => Some(&call.receiver),
            Expr::Try(inner) => Some(&inner.expr),
            Expr::Call(call) => call.args.first(),
            _ => None,
        };
    }
    steps.reverse();
    steps
}
