//! What one failing test function feeds the product, and what it wants back.

use std::collections::BTreeSet;

use proc_macro2::{TokenStream, TokenTree};
use syn::{Expr, Lit};

use super::WasRed;
use super::diff::CallGraph;
use super::product::STANDARD;
use crate::project::source::syntax::{
    Function, Scope, TestFile, Value, Words, callee, compared, last_name, lex,
};
use crate::project::source::syntax::{macro_args, macro_name, peel, walk, walk_expr, words};

/// A test function, taken together with the helpers that it calls.
#[derive(Default)]
pub struct Red {
    pub words: Words,
    /// Every literal, except those that it only compares against or prints.
    pub inputs: BTreeSet<Value>,
    /// The lengths of its texts and lists.
    pub lengths: BTreeSet<usize>,
    pub expected: BTreeSet<Value>,
    /// What the bug produced instead.
    pub wrong: BTreeSet<Value>,
    /// Calls by name, with the literals of their arguments where all of them are constant.
    pub calls: Vec<(String, Vec<Value>)>,
    pub comparisons: Vec<[Operand; 2]>,
    pub expects_panic: bool,
    /// The last segments of its glob imports, other than those of the standard library.
    pub globs: Words,
    pub has_macro_use: bool,
    pub in_module: bool,
    reached: Words,
}

/// One side of a comparison.
pub struct Operand {
    /// The item that it consists of, as in `calc::LIMIT` or `limit()`.
    pub item: Option<String>,
    /// The functions and constructors that made it, innermost first.
    pub recipe: Vec<String>,
    /// Spelled out in the test, with no help from the product's logic.
    pub is_literal: bool,
    /// Comes from a call that was given something to work on.
    pub is_computed: bool,
}

impl Red {
    pub fn read(test: &WasRed, calls: &CallGraph) -> Vec<Red> {
        let file = TestFile::read(test.sources.iter().map(String::as_str));
        let failed = |function: &&Function| {
            let suffix = format!("::{}", function.full_name);
            test.tests.iter().any(|name| *name == function.full_name || name.ends_with(&suffix))
        };
        let tests = || file.functions.iter().filter(|function| function.is_test());
        let mut bodies: Vec<_> = tests().filter(failed).map(|it| file.with_helpers(it)).collect();
        if bodies.is_empty() {
            bodies = tests().map(|it| file.with_helpers(it)).collect();
        }
        // Tests that a macro generates have no function to find.
        if bodies.is_empty() && !file.functions.is_empty() {
            bodies = vec![file.functions.iter().collect()];
        }
        let read = |functions: Vec<&Function>| {
            let mut red = Red::in_file(&file, test.in_module);
            for function in functions {
                red.add_function(function, &file);
            }
            red.add_failures(&test.failures);
            red.reached = calls.reached_from(&red.words);
            red
        };
        bodies.into_iter().map(read).collect()
    }

    /// Whether the test can get to a definition with these handles.
    pub fn reaches(&self, handles: &[String]) -> bool {
        handles.iter().any(|name| self.reached.contains(name))
    }

    pub fn mentions_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.words.contains(*name))
    }

    fn in_file(file: &TestFile, in_module: bool) -> Red {
        let globs = file.imports.iter().filter(|(name, path)| {
            name == "*" && path.first().is_some_and(|root| !STANDARD.contains(&root.as_str()))
        });
        Red {
            globs: globs.filter_map(|(_, path)| path.last().cloned()).collect(),
            has_macro_use: file.has_macro_use,
            in_module,
            ..Red::default()
        }
    }

    fn add_function(&mut self, function: &Function, file: &TestFile) {
        let scope = file.constants.inside(&function.body);
        self.words.extend(words(&function.body));
        self.expects_panic |=
            function.should_panic().is_some() || self.words.contains("catch_unwind");
        let (mut literals, mut not_inputs) = (Vec::new(), Vec::new());
        for attr in function.attrs.iter().filter(|attr| last_name(attr.path()).ends_with("case")) {
            literals.extend(
                attr.meta.require_list().iter().flat_map(|it| values_in(it.tokens.clone())),
            );
        }
        walk(&function.body, |expr| {
            match expr {
                Expr::Lit(_) | Expr::Unary(_) | Expr::Binary(_) => {
                    literals.extend(scope.constant(expr).unwrap_or_default());
                }
                Expr::Path(_) => {
                    let source = file.constants.lookup(expr);
                    source.inspect(|it| literals.extend(values_in(quote::quote!(#it))));
                }
                Expr::Array(list) => self.lengths.extend([list.elems.len()]),
                Expr::Macro(call) if macro_name(&call.mac) == "vec" => {
                    self.lengths.insert(macro_args(&call.mac).len());
                }
                Expr::Call(call) => self.add_call(expr, call.args.iter(), &scope),
                Expr::MethodCall(call) if call.method == "expect" => {
                    not_inputs
                        .extend(call.args.iter().filter_map(|it| scope.constant(it)).flatten());
                }
                Expr::MethodCall(call) => self.add_call(expr, call.args.iter(), &scope),
                _ => {}
            }
            let Some(sides) = compared(expr).map(<[Expr; 2]>::from) else {
                return;
            };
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

    fn add_call<'e>(&mut self, call: &Expr, args: impl Iterator<Item = &'e Expr>, scope: &Scope) {
        let values: Option<Vec<_>> = args.map(|argument| scope.constant(argument)).collect();
        let name = callee(call).filter(|name| !["Some", "Ok", "Err"].contains(&name.as_str()));
        self.calls.extend(name.zip(values.map(|values| values.concat())));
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
        is_negative = matches!(token, TokenTree::Punct(punct) if punct.as_char() == '-');
    }
    values
}

impl Operand {
    fn read(expr: &Expr, scope: &Scope, file: &TestFile) -> Operand {
        let recipe = recipe(expr, scope);
        let mut origin = scope.origin(expr);
        while let Expr::Call(wrapper) = origin
            && callee(origin).is_some_and(|name| name == "Some" || name == "Ok")
            && let Some(inner) = wrapper.args.first()
        {
            origin = peel(inner);
        }
        let item = match origin {
            Expr::Path(name) => Some(last_name(&name.path)),
            Expr::Index(table) => match peel(&table.expr) {
                Expr::Path(name) => Some(last_name(&name.path)),
                _ => None,
            },
            Expr::Call(_) | Expr::MethodCall(_) => callee(origin),
            _ => None,
        };
        let item = item.filter(|name| !file.defines(name));
        let is_constant = scope.constant(expr).is_some();
        let mut is_computed = false;
        let mut inspect = |part: &Expr| {
            is_computed |= match part {
                Expr::Call(call) => {
                    !call.args.is_empty()
                        && scope.constant(part).is_none()
                        && !callee(part).is_some_and(|name| file.defines(&name))
                }
                Expr::MethodCall(call) => !matches!(scope.origin(&call.receiver), Expr::Lit(_)),
                _ => false,
            };
        };
        walk_expr(scope.origin(expr), |part| {
            inspect(part);
            inspect(scope.origin(part));
        });
        let is_item = matches!(origin, Expr::Path(_));
        Operand { item, recipe, is_literal: is_constant && !is_item, is_computed }
    }
}

fn recipe(expr: &Expr, scope: &Scope) -> Vec<String> {
    const MAX_STEPS: usize = 32;
    let mut steps = Vec::new();
    let mut next = Some(expr);
    for _ in 0..MAX_STEPS {
        let Some(expr) = next.map(|expr| scope.origin(expr)) else {
            break;
        };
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
