//! Reads a test's source for its inputs, and for the expressions that it asserts on.

use std::collections::BTreeMap;
use std::ops::Range;

use proc_macro2::{TokenStream, TokenTree};
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Expr, Item, Macro, Pat, Stmt, Token};

use super::input::Input;
use super::probe::{Check, Probe, Repeat, Slot, Variable};
use super::subject::{Asserted, Comparison};
use crate::project::source::syntax::{
    TestAttributes, any_expr, any_in_block, bindings, called_path, callee, expression_list,
    is_assertion_name, last_name, macro_name, parse, peel, with_deep_stack,
};

/// The calls whose arguments are no input of the code under test.
const NOT_INPUTS: &[&str] = &["expect", "expect_err", "var", "var_os", "sleep", "cargo_bin"];
const PRINTING: &[&str] = &["println", "eprintln", "print", "eprint", "panic", "unreachable"];

/// Whether the length of a borrowed list is varied. That makes a slice of it, which a function may not take.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Lists {
    #[default]
    Resized,
    Fixed,
}

pub fn range_of(code: &impl Spanned) -> Range<usize> {
    code.span().byte_range()
}

/// Reads each test function that takes no argument. `case` is the name of the test that `text` makes, if it is a
/// call of a macro.
pub fn probes(text: &str, case: Option<&str>, lists: Lists) -> Vec<Probe> {
    with_deep_stack(|| {
        // The parser drops a shebang, which would shift every offset.
        let file = parse(text).filter(|_| !text.starts_with("#!/"));
        let mut found = Vec::new();
        file.iter().for_each(|file| add_probes(text, &file.items, "", (case, lists), &mut found));
        found
    })
}

fn add_probes(
    text: &str,
    items: &[Item],
    module: &str,
    (case, lists): (Option<&str>, Lists),
    found: &mut Vec<Probe>,
) {
    for item in items {
        let reader = |name: String, header: Range<usize>| Reader {
            probe: Probe {
                name,
                text: text.to_owned(),
                item: range_of(item),
                header,
                ..Probe::default()
            },
            lists,
            ..Reader::default()
        };
        match (item, case) {
            (Item::Mod(inner), _) if let Some((_, items)) = &inner.content => {
                add_probes(
                    text,
                    items,
                    &format!("{module}{}::", inner.ident),
                    (case, lists),
                    found,
                );
            }
            (Item::Fn(test), _)
                if TestAttributes::EndingInTest.any_in(&test.attrs)
                    && test.sig.inputs.is_empty() =>
            {
                let header = range_of(&test.sig.ident).end..range_of(&test.block).start;
                let mut reader = reader(format!("{module}{}", test.sig.ident), header);
                let asserts =
                    |expr: &Expr| matches!(expr, Expr::Macro(it) if is_assertion(&it.mac));
                reader.has_assertions = any_in_block(&test.block, asserts);
                reader.visit_block(&test.block);
                reader.probe.statements = test.block.stmts.iter().map(range_of).collect();
                found.push(reader.finish());
            }
            (Item::Macro(call), Some(name)) => {
                let mut reader = reader(name.to_owned(), 0..0);
                reader.probe.case = Some(range_of(&call.mac));
                reader.case_arguments(call.mac.tokens.clone());
                // The last one is most likely the expected value.
                let inputs = reader.probe.slots.len().saturating_sub(1).max(1);
                reader.probe.slots.truncate(inputs);
                found.push(reader.finish());
            }
            _ => {}
        }
    }
}

fn is_assertion(call: &Macro) -> bool {
    macro_name(call).contains("assert")
}

/// The arguments of a macro call, up to the first that is no expression.
pub fn leading_arguments(call: &Macro) -> Vec<Expr> {
    let read = |input: ParseStream<'_>| {
        let mut arguments = Vec::new();
        while input.fork().parse::<Expr>().is_ok() {
            arguments.push(input.parse()?);
            if input.parse::<Option<Token![,]>>()?.is_none() {
                break;
            }
        }
        input.parse::<TokenStream>().map(|_| arguments)
    };
    call.parse_body_with(read).unwrap_or_default()
}

/// What a name in the test stands for.
#[derive(Clone)]
enum Binding {
    /// An expression that can be written in its place.
    Exactly(Box<Expr>),
    /// A cell of each row of the table that a loop goes through.
    Column(Vec<Expr>),
    /// A value that can change, or is a part of another.
    Unknown,
}

#[derive(Default)]
struct Reader {
    probe: Probe,
    lists: Lists,
    has_assertions: bool,
    names: BTreeMap<String, Binding>,
    /// The names that the statement being read has used.
    used: Vec<String>,
    /// The calls, ranges and tuples around the place being read, the innermost last.
    contexts: Vec<Range<usize>>,
    repeat: Repeat,
    /// Whether a statement has been run for its effect, on which anything later may depend.
    has_effects: bool,
    /// The expected value of the latest check.
    expected: Range<usize>,
}

impl Reader {
    fn finish(mut self) -> Probe {
        self.probe.variables.sort_by_key(|variable| variable.range.start);
        self.probe
    }

    fn add_slot(&mut self, range: Range<usize>, input: Input, around: [&str; 2]) {
        let context = self.contexts.last().unwrap_or(&range).clone();
        if !self.expected.contains(&range.start) {
            self.probe.slots.push(Slot {
                range,
                input,
                around: around.map(str::to_owned),
                context,
            });
        }
    }

    fn add_variable(&mut self, range: Range<usize>, values: &[&Expr]) {
        use Expr::{Array, Call, Field, Index, Lit, Macro, MethodCall, Paren, Path, Try, Tuple};
        let is_atom = |value: &&Expr| {
            matches!(value, Array(_) | Call(_) | Field(_) | Index(_) | Lit(_) | Macro(_))
                || matches!(value, MethodCall(_) | Paren(_) | Path(_) | Try(_) | Tuple(_))
        };
        let is_alone = self.probe.text[..range.start].trim_end().ends_with(['(', ',', '[', '&'])
            && self.probe.text[range.end..].trim_start().starts_with([')', ',', ']']);
        let needs_brackets = !is_alone && !values.iter().all(is_atom);
        let values = values.iter().map(range_of).collect();
        self.probe.variables.push(Variable { range, values, needs_brackets });
    }

    /// The expression that a variable was given, or else `expr` itself.
    fn resolve<'e>(&'e self, expr: &'e Expr) -> &'e Expr {
        let Expr::Path(name) = peel(expr) else { return expr };
        match self.names.get(&last_name(&name.path)) {
            Some(Binding::Exactly(value)) => value,
            Some(Binding::Column(cells)) => &cells[0],
            _ => expr,
        }
    }

    /// Binds the names of `pattern` to the parts of `values`, which are one expression or the rows of a table.
    fn bind(&mut self, pattern: &Pat, values: &[&Expr], is_table: bool) {
        for name in bindings(pattern) {
            self.names.insert(name, Binding::Unknown);
        }
        match pattern {
            _ if values.is_empty() => {}
            Pat::Type(inner) => self.bind(&inner.pat, values, is_table),
            Pat::Reference(inner) => self.bind(&inner.pat, values, is_table),
            Pat::Ident(name) if name.mutability.is_none() => {
                let binding = match is_table {
                    true => Binding::Column(values.iter().copied().cloned().collect()),
                    false => Binding::Exactly(values[0].clone().into()),
                };
                self.names.insert(name.ident.to_string(), binding);
            }
            Pat::Tuple(parts) => {
                for (at, part) in parts.elems.iter().enumerate() {
                    let cells = values.iter().map(|row| match row {
                        Expr::Tuple(row) if row.elems.len() == parts.elems.len() => {
                            row.elems.get(at)
                        }
                        _ => None,
                    });
                    self.bind(
                        part,
                        &cells.collect::<Option<Vec<_>>>().unwrap_or_default(),
                        is_table,
                    );
                }
            }
            _ => {}
        }
    }

    fn add_check(&mut self, whole: Range<usize>, asserted: Asserted) {
        let Asserted { subject, expected, .. } = &asserted;
        let expected = expected.as_ref().map(|(expected, _)| expected);
        self.expected = expected.map(range_of).unwrap_or_default();
        self.visit_expr(subject);
        expected
            .filter(|_| !range_of(subject).contains(&self.expected.start))
            .into_iter()
            .for_each(|it| self.visit_expr(it));
        self.probe.checks.push(Check {
            whole,
            subject: range_of(subject),
            expected: expected.map(range_of),
            code: asserted.code(&self.probe.text),
            repeat: self.repeat,
            follows_effects: self.has_effects,
        });
    }

    /// Reads the literals in the call of a macro that makes a test, whatever its syntax is.
    fn case_arguments(&mut self, tokens: TokenStream) {
        for token in tokens {
            match token {
                TokenTree::Group(group) => self.case_arguments(group.stream()),
                TokenTree::Literal(_) => {
                    syn::parse2(token.into()).iter().for_each(|it| self.visit_expr(it))
                }
                _ => {}
            }
        }
    }

    /// Reads a call that is a check in itself. A helper that asserts takes the expected value last.
    fn checking_call(&mut self, call: &Expr) {
        let mut asserted = Asserted::whole(call.clone());
        if let Expr::Call(syn::ExprCall { args, .. }) = call
            && callee(call).is_some_and(|name| args.len() > 1 && is_assertion_name(&name))
        {
            asserted.expected = args.last().map(|last| (last.clone(), Comparison::Unknown));
        }
        self.add_check(range_of(call), asserted);
    }

    fn assertion(&mut self, call: &Macro) {
        if let Some(asserted) = Asserted::read(call, &|expr| self.resolve(expr).clone()) {
            self.add_check(range_of(call), asserted);
        }
    }

    /// Reads code that runs any number of times, and whose names end with it.
    fn nested(&mut self, repeat: Repeat, read: impl FnOnce(&mut Self)) {
        let outer = (self.names.clone(), self.repeat);
        self.repeat = repeat;
        read(self);
        (self.names, self.repeat) = outer;
    }

    fn for_loop(&mut self, each: &syn::ExprForLoop) {
        self.visit_expr(&each.expr);
        let rows = match peel(self.resolve(&each.expr)) {
            Expr::Array(table) => Vec::from_iter(table.elems.iter().cloned()),
            Expr::Macro(call) if macro_name(&call.mac) == "vec" => leading_arguments(&call.mac),
            _ => Vec::new(),
        };
        let skips = any_in_block(&each.body, |expr| matches!(expr, Expr::Continue(_)));
        let is_table = !rows.is_empty() && !skips && self.repeat == Repeat::Once;
        self.nested(if is_table { Repeat::Rows(rows.len()) } else { Repeat::Unknown }, |reader| {
            reader.bind(&each.pat, &Vec::from_iter(rows.iter().filter(|_| is_table)), true);
            reader.visit_block(&each.body);
        });
    }

    /// Reads a statement that is there for its effect. The variables that it uses may be changed by it.
    fn effect(&mut self, statement: &Stmt, expr: &Expr) {
        self.used.clear();
        self.visit_expr(expr);
        for name in std::mem::take(&mut self.used) {
            let is_object = |value: &Expr| any_expr(value, |part| callee(part).is_some());
            if matches!(self.names.get(&name), Some(Binding::Exactly(value)) if is_object(value)) {
                self.names.insert(name, Binding::Unknown);
            }
        }
        self.has_effects = true;
        if self.has_assertions && !matches!(expr, Expr::Assign(_) | Expr::Binary(_)) {
            self.contexts.push(range_of(expr));
            self.add_slot(range_of(statement), Input::Statement, ["", ""]);
            self.contexts.pop();
        }
    }
}

impl Visit<'_> for Reader {
    fn visit_stmt(&mut self, statement: &Stmt) {
        use Expr::{Assign, Await, Binary, Call, MethodCall, Try};
        let checks = |call: &Expr| {
            called_path(call)
                .is_some_and(|it| !self.has_assertions || is_assertion_name(&last_name(it)))
        };
        match statement {
            Stmt::Item(item) => self.probe.items.push(range_of(item)),
            Stmt::Local(local) => {
                let value = local.init.as_ref().map(|init| &*init.expr);
                self.contexts.push(range_of(local));
                value.iter().for_each(|value| self.visit_expr(value));
                self.contexts.pop();
                self.has_effects |= bindings(&local.pat).iter().all(|name| name.starts_with('_'));
                self.bind(&local.pat, value.as_slice(), false);
            }
            Stmt::Macro(call) if is_assertion(&call.mac) => self.assertion(&call.mac),
            Stmt::Macro(call) => self.has_effects |= !PRINTING.contains(&&*macro_name(&call.mac)),
            Stmt::Expr(call, Some(_)) if checks(call) => self.checking_call(call),
            Stmt::Expr(
                expr @ (Call(_) | MethodCall(_) | Try(_) | Await(_) | Assign(_) | Binary(_)),
                Some(_),
            ) => self.effect(statement, expr),
            Stmt::Expr(expr, _) => self.visit_expr(expr),
        }
    }

    fn visit_expr(&mut self, expr: &Expr) {
        if let Some((input, suffix)) = Input::of(expr) {
            return self.add_slot(range_of(expr), input, ["", &suffix]);
        }
        let is_other_call = |call: &Expr| {
            let names_a_program = called_path(call)
                .is_some_and(|it| it.segments.iter().any(|it| it.ident == "Command"));
            names_a_program || callee(call).is_some_and(|name| NOT_INPUTS.contains(&&*name))
        };
        match expr {
            Expr::Reference(borrow)
                if self.lists == Lists::Resized
                    && let Expr::Array(list) = &*borrow.expr
                    && let Some(list) = Input::list_of(&list.elems) =>
            {
                let prefix = if borrow.mutability.is_some() { "&mut " } else { "&" };
                self.add_slot(range_of(expr), list, [prefix, ""]);
            }
            Expr::Path(name) if let Some(name) = name.path.get_ident() => {
                self.used.push(name.to_string());
                match self.names.get(&name.to_string()).cloned() {
                    Some(Binding::Exactly(value)) => self.add_variable(range_of(name), &[&value]),
                    Some(Binding::Column(cells)) => {
                        self.add_variable(range_of(name), &Vec::from_iter(&cells))
                    }
                    Some(Binding::Unknown) => self.add_variable(range_of(name), &[]),
                    None => {}
                }
            }
            Expr::MethodCall(call) if is_other_call(expr) => self.visit_expr(&call.receiver),
            Expr::Call(_) if is_other_call(expr) => {}
            Expr::Call(_) | Expr::MethodCall(_) | Expr::Range(_) | Expr::Tuple(_) => {
                self.contexts.push(range_of(expr));
                visit::visit_expr(self, expr);
                self.contexts.pop();
            }
            Expr::ForLoop(each) => self.for_loop(each),
            Expr::Closure(closure) => self.nested(Repeat::Unknown, |reader| {
                for name in closure.inputs.iter().flat_map(bindings) {
                    reader.names.remove(&name);
                }
                reader.visit_expr(&closure.body);
            }),
            Expr::While(_) | Expr::Loop(_) | Expr::If(_) | Expr::Match(_) => {
                self.nested(Repeat::Unknown, |reader| visit::visit_expr(reader, expr))
            }
            Expr::Block(_) => self.nested(self.repeat, |reader| visit::visit_expr(reader, expr)),
            // A constant cannot be looked up, and a literal takes its type from a cast only if it stands right in it.
            Expr::Const(_) | Expr::Repeat(_) => {}
            Expr::Cast(cast) if Input::of(&cast.expr).is_some() => {}
            _ => visit::visit_expr(self, expr),
        }
    }

    fn visit_macro(&mut self, call: &Macro) {
        let name = macro_name(call);
        let arguments = expression_list(call.tokens.clone());
        match (name.as_str(), arguments) {
            ("assert" | "assert_eq" | "assert_ne", _) => self.assertion(call),
            ("vec", Some(items)) => match Input::list_of(&items) {
                Some(list) => self.add_slot(range_of(call), list, ["vec!", ""]),
                None => items.iter().for_each(|item| self.visit_expr(item)),
            },
            ("env" | "concat" | "include_str" | "include_bytes", _) => {}
            (_, arguments) => {
                // It may use any variable, as a format string does.
                let start = range_of(call).start;
                self.add_variable(start..start, &[]);
                let values = arguments.iter().flatten().skip(1).filter(|_| name == "format");
                values.for_each(|value| self.visit_expr(value));
            }
        }
    }

    fn visit_field_value(&mut self, field: &syn::FieldValue) {
        match field.colon_token {
            Some(_) => self.visit_expr(&field.expr),
            None => self.add_variable(range_of(field), &[]),
        }
    }

    fn visit_pat(&mut self, pattern: &Pat) {
        self.bind(pattern, &[], false);
    }

    fn visit_type(&mut self, _: &syn::Type) {}
    fn visit_generic_argument(&mut self, _: &syn::GenericArgument) {}
    fn visit_attribute(&mut self, _: &syn::Attribute) {}
}
