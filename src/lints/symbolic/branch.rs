//! Traces conditions, loops and early exits.

use std::ops::Range;

use proc_macro2::Span;
use syn::{Expr, ExprForLoop, ExprIf, ExprMatch};

use super::tracer::Tracer;
use super::{Relation, Term, TestClaim, TraceEvent};
use crate::project::source::syntax::Value;

struct BranchPath {
    value: Term,
    fails: bool,
    checks: Range<usize>,
}

impl Tracer<'_> {
    pub fn branch(&mut self, expr: &Expr) -> Term {
        match expr {
            Expr::If(choice) => return self.choice(choice),
            Expr::Match(choice) => return self.cases(choice),
            Expr::Let(test) => {
                let value = self.expression(&test.expr);
                return self.fit(&test.pat, &value);
            }
            Expr::Return(exit) => {
                let value = exit.expr.as_ref().map(|value| self.expression(value));
                let fails = |value: Term| value.is_named(&["Err"]) || value.is("failure");
                if self.frame.is_test && value.is_some_and(fails) {
                    return Term::failure();
                }
                self.exit(exit.return_token.span, true);
            }
            Expr::Break(exit) => {
                self.each(exit.expr.as_deref());
                self.exit(exit.break_token.span, false);
            }
            Expr::Continue(exit) => self.exit(exit.continue_token.span, false),
            Expr::ForLoop(each) => self.for_loop(each),
            Expr::Loop(repeat) => self.repeat(repeat.loop_token.span, |tracer| {
                tracer.block(&repeat.body.stmts);
                true
            }),
            Expr::While(repeat) => self.repeat(repeat.while_token.span, |tracer| {
                let condition = tracer.expression(&repeat.cond);
                if condition.as_bool() != Some(false) {
                    tracer.block(&repeat.body.stmts);
                }
                // `while let Some(..)` walks through something.
                !(condition.is("matches")
                    && condition.parts().iter().any(|part| part.is_named(&["Some", "Ok"])))
            }),
            _ => return Term::input(0),
        }
        Term::unit()
    }

    fn path_of(&mut self, work: impl FnOnce(&mut Self) -> Term) -> BranchPath {
        let first = self.trace.checks.len();
        let value = self.scoped(work);
        BranchPath { fails: value.is("failure"), value, checks: first..self.trace.checks.len() }
    }

    fn choice(&mut self, choice: &ExprIf) -> Term {
        let outer = self.bindings.len();
        let condition = self.expression(&choice.cond);
        let known = condition.as_bool();
        let mut paths = Vec::new();
        if known != Some(false) {
            paths.push(self.path_of(|tracer| tracer.block(&choice.then_branch.stmts)));
        }
        self.bindings.truncate(outer);
        if known != Some(true) {
            paths.push(self.path_of(|tracer| match &choice.else_branch {
                Some((_, otherwise)) => tracer.expression(otherwise),
                None => Term::unit(),
            }));
        }
        match &paths[..] {
            [yes, no] if yes.fails != no.fails => {
                self.check(TestClaim::that(&condition, no.fails), choice.if_token.span);
            }
            [_, _] => {
                for claim in TestClaim::that(&condition, true) {
                    if claim.expected.is_named(&["Ok", "Err", "Some", "None"]) {
                        self.note_swallowed(&claim.subject, choice.if_token.span);
                    }
                }
            }
            _ => {}
        }
        self.join(condition, paths)
    }

    fn cases(&mut self, choice: &ExprMatch) -> Term {
        let subject = self.expression(&choice.expr);
        let span = choice.match_token.span;
        let mut paths = Vec::new();
        let mut allowed = Vec::new();
        let mut refused = Vec::new();
        for arm in &choice.arms {
            let pattern = self.pattern(&arm.pat);
            // A helper often matches on what the test told it to expect.
            let pairs = [["Ok", "Err"], ["Some", "None"], ["true", "false"]];
            let is_known =
                pairs.iter().any(|pair| subject.is_named(pair) && pattern.is_named(pair));
            if is_known && subject.head() != pattern.head() {
                continue;
            }
            let mut condition = Term::unit();
            let path = self.path_of(|tracer| {
                condition = tracer.fit(&arm.pat, &subject);
                tracer.expression(&arm.body)
            });
            if path.fails { &mut refused } else { &mut allowed }.push((pattern, condition));
            paths.push(path);
        }
        let is_open =
            allowed.iter().any(|(pattern, condition)| pattern.is_any() && condition.is("matches"));
        match &allowed[..] {
            [_, _, ..] if refused.is_empty() => self.note_swallowed(&subject, span),
            _ if refused.is_empty() || allowed.is_empty() => {}
            _ if is_open => refused
                .iter()
                .for_each(|(_, condition)| self.check(TestClaim::that(condition, false), span)),
            [(_, condition)] => self.check(TestClaim::that(condition, true), span),
            several => {
                let patterns = several.iter().map(|(pattern, _)| pattern.clone());
                let any_of = Term::form("|", Vec::from_iter(patterns));
                self.claim(&subject, Relation::Is, &any_of, span);
            }
        }
        self.join(subject, paths)
    }

    /// The value of a choice. If one way through it checks nothing, the checks in the others can be skipped.
    fn join(&mut self, condition: Term, mut paths: Vec<BranchPath>) -> Term {
        paths.retain(|path| !path.fails);
        if paths.iter().any(|path| path.checks.is_empty()) {
            for position in paths.iter().flat_map(|path| path.checks.clone()) {
                self.trace.checks[position].guards += 1;
            }
        }
        match &paths[..] {
            [] => Term::failure(),
            [only] => only.value.clone(),
            _ => {
                let values = paths.into_iter().map(|path| path.value);
                Term::form("choice", Vec::from_iter(std::iter::once(condition).chain(values)))
            }
        }
    }

    fn for_loop(&mut self, each: &ExprForLoop) {
        let items = self.expression(&each.expr);
        self.repeat(each.for_token.span, |tracer| {
            let exits = tracer.exits.len();
            for row in rows(&items) {
                tracer.scoped(|tracer| {
                    tracer.bind(&each.pat, &row);
                    tracer.block(&each.body.stmts)
                });
            }
            items.is_range() && tracer.exits.len() > exits
        });
    }

    /// Follows a loop once. `body` says whether it goes on until something holds.
    fn repeat(&mut self, span: Span, body: impl FnOnce(&mut Self) -> bool) {
        let calls = self.trace.calls.len();
        let exits = self.exits.len();
        if self.scoped(body) {
            self.retry(calls, span);
        }
        let inner = self.exits.split_off(exits);
        self.exits.extend(inner.into_iter().filter(|exit| exit.leaves_function));
    }

    /// Notes the calls from the `first` on as retried.
    pub fn retry(&mut self, first: usize, span: Span) {
        let site = self.site(span);
        let retried = |call: &TraceEvent| TraceEvent { site: site.clone(), ..call.clone() };
        self.trace.retried.extend(self.trace.calls[first..].iter().map(retried));
        self.fuel = self.fuel.saturating_sub(self.trace.calls.len() - first);
    }
}

/// The rows of a table, or one term that stands for each item of anything else.
pub fn rows(items: &Term) -> Vec<Term> {
    match items.parts() {
        rows if items.is("list") => rows.to_vec(),
        [start, end] if items.is("..") && start == end => Vec::new(),
        [start, end]
            if items.is("..=")
                && let Some(Value::Integer(last)) = end.literal() =>
        {
            let end = Term::value(Value::Integer(last.saturating_add(1)));
            rows(&Term::form("..", [start.clone(), end]))
        }
        _ => vec![Term::form("each", [items.clone()])],
    }
}
