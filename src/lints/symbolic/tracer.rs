//! The state of a walk through a test: scopes, frames and what was seen so far.

use std::rc::Rc;

use proc_macro2::{LineColumn, Span};
use syn::{Attribute, Expr, Item, Local, Pat, Stmt};

use super::{Relation, SourceLine, Term, TestClaim, Trace, TraceEvent, TracedCheck};
use crate::project::source::item_index::{ItemIndex, MacroRules};
use crate::project::source::syntax::{Definition, ItemOrigin, ReadFile, block_expr, items_of};

const MAX_STEPS: usize = 400_000;
const MAX_NESTING: usize = 300;

#[derive(Clone)]
pub enum Binding {
    Value(Term),
    /// A closure or an inner function, which does nothing until it is used.
    Code(Rc<Closure>),
    Macro(Rc<MacroRules>),
}

/// The parameters and the body of a closure or an inner function.
pub type Closure = (Vec<Pat>, Expr);

#[derive(Clone)]
pub struct Frame {
    pub origin: ItemOrigin,
    /// The line to report in place of those of a macro's tokens.
    pub fixed_line: Option<usize>,
    /// The line at which the test called the outermost helper.
    pub caller: Option<SourceLine>,
    /// The first of the bindings that it can see.
    pub scope: usize,
    /// Whether `return` leaves the test itself.
    pub is_test: bool,
}

impl Frame {
    pub fn of(function: &Definition, caller: Option<SourceLine>, scope: usize) -> Frame {
        let fixed_line = function.origin.macro_call_lines.as_ref().map(|_| function.line);
        Frame { origin: function.origin.clone(), fixed_line, caller, scope, is_test: false }
    }
}

pub struct EarlyExit {
    pub site: SourceLine,
    pub at: LineColumn,
    pub leaves_function: bool,
}

pub struct Tracer<'a> {
    pub index: &'a ItemIndex,
    pub source: ReadFile<'a>,
    pub trace: Trace,
    pub frame: Frame,
    pub bindings: Vec<(String, Binding)>,
    pub exits: Vec<EarlyExit>,
    /// The helpers being followed, so that recursion ends.
    pub active: Vec<String>,
    pub fuel: usize,
    depth: usize,
}

impl<'a> Tracer<'a> {
    pub fn new(index: &'a ItemIndex, source: ReadFile<'a>, test: &Definition) -> Self {
        Tracer {
            index,
            source,
            trace: Trace::default(),
            frame: Frame { is_test: true, ..Frame::of(test, None, 0) },
            bindings: Vec::new(),
            exits: Vec::new(),
            active: Vec::new(),
            fuel: MAX_STEPS,
            depth: 0,
        }
    }

    /// Takes one step inward, unless the test is too long or too deep.
    pub fn step(&mut self, work: impl FnOnce(&mut Self) -> Term) -> Term {
        if self.fuel == 0 || self.depth > MAX_NESTING {
            self.trace.is_partial = true;
            return Term::input(0);
        }
        self.fuel -= 1;
        self.depth += 1;
        let value = work(self);
        self.depth -= 1;
        value
    }

    pub fn scoped<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.bindings.len();
        let value = work(self);
        self.bindings.truncate(outer);
        value
    }

    /// Runs the body of a function or closure, whose exits end with it.
    pub fn framed(&mut self, frame: Frame, work: impl FnOnce(&mut Self) -> Term) -> Term {
        let outer = std::mem::replace(&mut self.frame, frame);
        let exits = self.exits.len();
        let value = self.scoped(work);
        self.frame = outer;
        self.exits.truncate(exits);
        value
    }

    /// Like [`Self::framed`], with `key` marked as active so that recursion ends.
    pub fn enter(
        &mut self,
        key: String,
        frame: Frame,
        work: impl FnOnce(&mut Self) -> Term,
    ) -> Term {
        self.active.push(key);
        let value = self.framed(frame, work);
        self.active.pop();
        value
    }

    pub fn binding(&mut self, name: &str) -> Option<&mut Binding> {
        let visible = self.bindings.get_mut(self.frame.scope..)?;
        visible.iter_mut().rfind(|(bound, _)| bound == name).map(|(_, binding)| binding)
    }

    pub fn define(&mut self, name: String, value: Term) {
        self.bindings.push((name, Binding::Value(value)));
    }

    pub fn site(&self, span: Span) -> SourceLine {
        let line = self.frame.fixed_line.unwrap_or_else(|| span.start().line);
        SourceLine { path: self.frame.origin.path.clone(), line }
    }

    /// The line in the test itself that leads to `span`.
    pub fn outer_site(&self, span: Span) -> SourceLine {
        self.frame.caller.clone().unwrap_or_else(|| self.site(span))
    }

    pub fn event(&self, term: &Term, span: Span) -> TraceEvent {
        TraceEvent { term: term.clone(), site: self.site(span), after: self.trace.checks.len() }
    }

    pub fn check(&mut self, claims: impl IntoIterator<Item = TestClaim>, span: Span) {
        for claim in claims {
            self.trace.checks.push(TracedCheck {
                claim,
                site: self.outer_site(span),
                own_site: self.site(span),
                is_in_helper: self.frame.caller.is_some(),
                guards: 0,
                exits: self.exits.iter().map(|exit| exit.site.clone()).collect(),
                is_caught: false,
            });
        }
    }

    pub fn claim(&mut self, subject: &Term, relation: Relation, expected: &Term, span: Span) {
        self.check([TestClaim::new(subject, relation, expected)], span);
    }

    pub fn must_succeed(&mut self, result: &Term, span: Span) {
        self.claim(result, Relation::Succeeds, &Term::unit(), span);
    }

    pub fn note_swallowed(&mut self, result: &Term, span: Span) {
        self.trace.swallowed.push(self.event(result, span));
    }

    pub fn exit(&mut self, span: Span, leaves_function: bool) {
        // An unrolled loop meets the same exit once for each row.
        let at = span.start();
        if self.exits.iter().all(|exit| exit.at != at) {
            self.exits.push(EarlyExit { site: self.site(span), at, leaves_function });
        }
    }

    /// Notes `value` as a timeout if `name` says that it is one.
    pub fn note_timeout(&mut self, name: &str, value: &Term, span: Span) {
        let name = name.to_lowercase();
        if ["timeout", "deadline", "time_limit", "max_wait"].iter().any(|word| name.contains(word))
        {
            let inside =
                value.parts().iter().filter(|_| value.is("+") || value.is_named(&["Some"]));
            if let Some(length) =
                [value].into_iter().chain(inside).find(|term| term.number().is_some())
            {
                self.trace.timeouts.push(self.event(length, span));
            }
        }
    }

    pub fn block(&mut self, statements: &[Stmt]) -> Term {
        self.scoped(|tracer| tracer.statements(statements))
    }

    fn statements(&mut self, statements: &[Stmt]) -> Term {
        items_of(statements).for_each(|item| self.item(item));
        let mut last = Term::unit();
        let mut fails = false;
        for statement in statements {
            let first = self.trace.checks.len();
            let (value, is_kept, attrs) = match statement {
                Stmt::Local(local) => (self.local(local), false, &local.attrs[..]),
                Stmt::Macro(call) => {
                    (self.invocation(&call.mac), call.semi_token.is_none(), &call.attrs[..])
                }
                Stmt::Expr(expr, None) => (self.expression(expr), true, attributes(expr)),
                Stmt::Expr(expr, Some(_)) => (self.discarded(expr), false, attributes(expr)),
                Stmt::Item(_) => continue,
            };
            if attrs.iter().any(|attr| attr.path().is_ident("cfg")) {
                self.trace.checks[first..].iter_mut().for_each(|check| check.guards += 1);
            }
            fails |= value.is("failure");
            last = if is_kept { value } else { Term::unit() };
        }
        if fails { Term::failure() } else { last }
    }

    fn item(&mut self, item: &Item) {
        match item {
            Item::Const(syn::ItemConst { ident, expr, .. })
            | Item::Static(syn::ItemStatic { ident, expr, .. }) => {
                let value = self.expression(expr);
                self.note_timeout(&ident.to_string(), &value, ident.span());
                self.define(ident.to_string(), value);
            }
            Item::Fn(function) => {
                let patterns = function.sig.inputs.iter().filter_map(|input| match input {
                    syn::FnArg::Typed(typed) => Some((*typed.pat).clone()),
                    syn::FnArg::Receiver(_) => None,
                });
                let body = block_expr((*function.block).clone());
                let code = Binding::Code(Rc::new((patterns.collect(), body)));
                self.bindings.push((function.sig.ident.to_string(), code));
            }
            Item::Macro(syn::ItemMacro { ident: Some(name), mac, .. }) => {
                let rules = Binding::Macro(Rc::new(MacroRules::read(mac.tokens.clone())));
                self.bindings.push((format!("{name}!"), rules));
            }
            _ => {}
        }
    }

    fn local(&mut self, local: &Local) -> Term {
        let span = local.let_token.span;
        let pattern = if let Pat::Type(typed) = &local.pat { &*typed.pat } else { &local.pat };
        let Some(init) = &local.init else {
            self.bind(pattern, &Term::input(0));
            return Term::unit();
        };
        if let (Pat::Ident(name), Expr::Closure(closure)) = (pattern, &*init.expr) {
            let code = (closure.inputs.iter().cloned().collect(), (*closure.body).clone());
            self.bindings.push((name.ident.to_string(), Binding::Code(Rc::new(code))));
            return Term::unit();
        }
        let is_dropped = match pattern {
            Pat::Ident(name) => name.ident.to_string().starts_with('_'),
            other => matches!(other, Pat::Wild(_)),
        };
        let value =
            if is_dropped { self.dropped(&init.expr, span) } else { self.expression(&init.expr) };
        if let Some((_, otherwise)) = &init.diverge {
            if self.expression(otherwise).is("failure") {
                let fits = Term::form("matches", [value.clone(), self.pattern(pattern)]);
                self.check(TestClaim::that(&fits, true), span);
            } else {
                self.note_swallowed(&value, span);
            }
        }
        if let Pat::Ident(name) = pattern {
            self.note_timeout(&name.ident.to_string(), &value, span);
        }
        self.bind(pattern, &value);
        Term::unit()
    }
}

/// The attributes of the kinds of statement that people put a `cfg` on.
fn attributes(expr: &Expr) -> &[Attribute] {
    match expr {
        Expr::Block(block) => &block.attrs,
        Expr::Call(call) => &call.attrs,
        Expr::ForLoop(each) => &each.attrs,
        Expr::If(choice) => &choice.attrs,
        Expr::Macro(call) => &call.attrs,
        Expr::MethodCall(call) => &call.attrs,
        _ => &[],
    }
}
