//! The state of a walk through a test: scopes, frames and what was seen so far.

use std::rc::Rc;

use proc_macro2::{LineColumn, Span};
use syn::{Attribute, Block, Expr, Item, Local, Pat, Stmt};

use super::{Check, Claim, Event, Relation, Site, Term, Trace};
use crate::project::source::outline::{Home, Outline, Rules};
use crate::project::source::syntax::Source;

const MOST_STEPS: usize = 400_000;
const DEEPEST: usize = 300;

#[derive(Clone)]
pub enum Binding {
    Value(Term),
    /// A closure or an inner function, which does nothing until it is used.
    Code(Rc<(Vec<Pat>, Expr)>),
    Macro(Rc<Rules>),
}

#[derive(Clone)]
pub struct Frame {
    pub home: Home,
    /// The line to report in place of those of a macro's tokens.
    pub fixed_line: Option<usize>,
    /// Where the test called the outermost helper.
    pub caller: Option<Site>,
    /// The first of the bindings that it can see.
    pub scope: usize,
    /// Whether `return` leaves the test itself.
    pub is_test: bool,
}

pub struct Exit {
    pub site: Site,
    pub at: LineColumn,
    pub leaves_function: bool,
}

pub struct Tracer<'a> {
    pub outline: &'a Outline,
    pub source: Source<'a>,
    pub trace: Trace,
    pub frame: Frame,
    pub bindings: Vec<(String, Binding)>,
    pub exits: Vec<Exit>,
    /// The helpers being followed, so that recursion ends.
    pub active: Vec<String>,
    pub fuel: usize,
    depth: usize,
}

impl<'a> Tracer<'a> {
    pub fn new(outline: &'a Outline, source: Source<'a>, home: &Home, line: usize) -> Self {
        let fixed_line = home.made_at.as_ref().map(|_| line);
        Tracer {
            outline,
            source,
            trace: Trace::default(),
            frame: Frame { home: home.clone(), fixed_line, caller: None, scope: 0, is_test: true },
            bindings: Vec::new(),
            exits: Vec::new(),
            active: Vec::new(),
            fuel: MOST_STEPS,
            depth: 0,
        }
    }

    /// Takes one step inward, unless the test is too long or too deep.
    pub fn step(&mut self, work: impl FnOnce(&mut Self) -> Term) -> Term {
        if self.fuel == 0 || self.depth > DEEPEST {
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
        let (outer, exits) = (std::mem::replace(&mut self.frame, frame), self.exits.len());
        let value = self.scoped(work);
        self.frame = outer;
        self.exits.truncate(exits);
        value
    }

    pub fn binding(&mut self, name: &str) -> Option<&mut Binding> {
        let visible = self.bindings.get_mut(self.frame.scope..)?;
        visible.iter_mut().rfind(|(bound, _)| bound == name).map(|(_, binding)| binding)
    }

    pub fn define(&mut self, name: String, value: Term) {
        self.bindings.push((name, Binding::Value(value)));
    }

    pub fn site(&self, span: Span) -> Site {
        let line = self.frame.fixed_line.unwrap_or_else(|| span.start().line);
        Site { path: self.frame.home.path.clone(), line }
    }

    pub fn event(&self, term: &Term, span: Span) -> Event {
        Event { term: term.clone(), site: self.site(span), after: self.trace.checks.len() }
    }

    pub fn check(&mut self, claims: impl IntoIterator<Item = Claim>, span: Span) {
        let own_site = self.site(span);
        for claim in claims {
            self.trace.checks.push(Check {
                claim,
                site: self.frame.caller.clone().unwrap_or_else(|| own_site.clone()),
                own_site: own_site.clone(),
                is_in_helper: self.frame.caller.is_some(),
                guards: 0,
                exits: self.exits.iter().map(|exit| exit.site.clone()).collect(),
                is_caught: false,
            });
        }
    }

    pub fn must_succeed(&mut self, result: &Term, span: Span) {
        self.check([Claim::new(result, Relation::Succeeds, &Term::unit())], span);
    }

    pub fn swallow(&mut self, result: &Term, span: Span) {
        self.trace.swallowed.push(self.event(result, span));
    }

    pub fn exit(&mut self, span: Span, leaves_function: bool) {
        // An unrolled loop meets the same exit once for each row.
        if self.exits.iter().all(|exit| exit.at != span.start()) {
            self.exits.push(Exit { site: self.site(span), at: span.start(), leaves_function });
        }
    }

    /// Notes `value` as a timeout if `name` says that it is one.
    pub fn limit(&mut self, name: &str, value: &Term, span: Span) {
        let name = name.to_lowercase();
        if ["timeout", "deadline", "time_limit", "max_wait"].iter().any(|word| name.contains(word))
        {
            let inside =
                value.parts().iter().filter(|_| value.is("+") || value.is_named(&["Some"]));
            if let Some(length) = [value].into_iter().chain(inside).find(|it| it.number().is_some())
            {
                self.trace.timeouts.push(self.event(length, span));
            }
        }
    }

    pub fn block(&mut self, block: &Block) -> Term {
        self.scoped(|tracer| tracer.statements(&block.stmts))
    }

    pub fn statements(&mut self, statements: &[Stmt]) -> Term {
        for statement in statements {
            if let Stmt::Item(item) = statement {
                self.item(item);
            }
        }
        let (mut last, mut fails) = (Term::unit(), false);
        for statement in statements.iter().filter(|it| !matches!(it, Stmt::Item(_))) {
            let first = self.trace.checks.len();
            let (value, is_kept, attrs) = match statement {
                Stmt::Local(local) => (self.local(local), false, &local.attrs[..]),
                Stmt::Macro(it) => {
                    (self.invocation(&it.mac), it.semi_token.is_none(), &it.attrs[..])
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
                self.limit(&ident.to_string(), &value, ident.span());
                self.define(ident.to_string(), value);
            }
            Item::Fn(function) => {
                let patterns = function.sig.inputs.iter().filter_map(|input| match input {
                    syn::FnArg::Typed(typed) => Some((*typed.pat).clone()),
                    syn::FnArg::Receiver(_) => None,
                });
                let block = (*function.block).clone();
                let body = Expr::Block(syn::ExprBlock { attrs: Vec::new(), label: None, block });
                let code = Binding::Code(Rc::new((patterns.collect(), body)));
                self.bindings.push((function.sig.ident.to_string(), code));
            }
            Item::Macro(syn::ItemMacro { ident: Some(name), mac, .. }) => {
                let rules = Binding::Macro(Rc::new(Rules::read(mac.tokens.clone())));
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
                self.check(Claim::that(&fits, true), span);
            } else {
                self.swallow(&value, span);
            }
        }
        if let Pat::Ident(name) = pattern {
            self.limit(&name.ident.to_string(), &value, span);
        }
        self.bind(pattern, &value);
        Term::unit()
    }
}

/// The attributes of the kinds of statement that people put a `cfg` on.
fn attributes(expr: &Expr) -> &[Attribute] {
    match expr {
        Expr::Block(it) => &it.attrs,
        Expr::Call(it) => &it.attrs,
        Expr::ForLoop(it) => &it.attrs,
        Expr::If(it) => &it.attrs,
        Expr::Macro(it) => &it.attrs,
        Expr::MethodCall(it) => &it.attrs,
        _ => &[],
    }
}
