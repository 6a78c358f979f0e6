//! Conditions, loops and ways out.

use std::ops::Range;

use proc_macro2::Span;
use syn::{Expr, ExprForLoop, ExprIf, ExprMatch};

use super::tracer::Tracer;
use super::{Claim, Event, Head, Relation, Term};
use crate::project::source::syntax::Value;

struct Path {
    value: Term,
    checks: Range<usize>,
}

impl Path {
    fn fails(&self) -> bool {
        self.value.is("failure")
    }
}

impl Tracer<'_> {
    pub fn branch(&mut self, expr: &Expr) -> Term {
        match expr {
            Expr::If(it) => return self.choice(it),
            Expr::Match(it) => return self.cases(it),
            Expr::Let(it) => {
                let value = self.expression(&it.expr);
                return self.fit(&it.pat, &value);
            }
            Expr::Return(it) => {
                let value = it.expr.as_ref().map(|value| self.expression(value));
                if self.frame.is_test
                    && value.is_some_and(|it| it.is_named(&["Err"]) || it.is("failure"))
                {
                    return Term::failure();
                }
                self.exit(it.return_token.span, true);
            }
            Expr::Break(it) => {
                self.each(it.expr.as_deref());
                self.exit(it.break_token.span, false);
            }
            Expr::Continue(it) => self.exit(it.continue_token.span, false),
            Expr::ForLoop(it) => self.for_loop(it),
            Expr::Loop(it) => self.repeat(it.loop_token.span, |tracer| {
                tracer.block(&it.body);
                true
            }),
            Expr::While(it) => self.repeat(it.while_token.span, |tracer| {
                let condition = tracer.expression(&it.cond);
                if condition.as_bool() != Some(false) {
                    tracer.block(&it.body);
                }
                // `while let Some(..)` walks through something.
                !(condition.is("matches")
                    && condition.parts().iter().any(|it| it.is_named(&["Some", "Ok"])))
            }),
            _ => return Term::input(0),
        }
        Term::unit()
    }

    fn path_of(&mut self, work: impl FnOnce(&mut Self) -> Term) -> Path {
        let first = self.trace.checks.len();
        let value = self.scoped(work);
        Path { value, checks: first..self.trace.checks.len() }
    }

    fn choice(&mut self, choice: &ExprIf) -> Term {
        let outer = self.bindings.len();
        let condition = self.expression(&choice.cond);
        let known = condition.as_bool();
        let yes = (known != Some(false)).then(|| self.path_of(|it| it.block(&choice.then_branch)));
        self.bindings.truncate(outer);
        let otherwise = |it: &mut Self| {
            choice.else_branch.as_ref().map_or_else(Term::unit, |(_, expr)| it.expression(expr))
        };
        let no = (known != Some(true)).then(|| self.path_of(otherwise));
        let paths: Vec<Path> = yes.into_iter().chain(no).collect();
        match &paths[..] {
            [yes, no] if yes.fails() != no.fails() => {
                self.check(Claim::that(&condition, no.fails()), choice.if_token.span);
            }
            [_, _] => {
                let is_about_success =
                    |claim: &Claim| claim.expected.is_named(&["Ok", "Err", "Some", "None"]);
                for claim in Claim::that(&condition, true).into_iter().filter(is_about_success) {
                    self.swallow(&claim.subject, choice.if_token.span);
                }
            }
            _ => {}
        }
        self.join(condition, paths)
    }

    fn cases(&mut self, choice: &ExprMatch) -> Term {
        let (subject, span) = (self.expression(&choice.expr), choice.match_token.span);
        let (mut paths, mut allowed, mut refused) = (Vec::new(), Vec::new(), Vec::new());
        for arm in &choice.arms {
            let pattern = self.pattern(&arm.pat);
            // A helper often matches on what the test told it to expect.
            let is_known =
                matches!((subject.head(), pattern.head()), (Head::Name(_), Head::Name(_)))
                    && [["Ok", "Err"], ["Some", "None"], ["true", "false"]]
                        .iter()
                        .any(|it| subject.is_named(it) && pattern.is_named(it));
            if is_known && subject.head() != pattern.head() {
                continue;
            }
            let mut condition = Term::unit();
            let path = self.path_of(|tracer| {
                condition = tracer.fit(&arm.pat, &subject);
                tracer.expression(&arm.body)
            });
            if path.fails() { &mut refused } else { &mut allowed }.push((pattern, condition));
            paths.push(path);
        }
        let is_open = allowed
            .iter()
            .any(|(pattern, condition)| *pattern.head() == Head::Any && condition.is("matches"));
        match &allowed[..] {
            [_, _, ..] if refused.is_empty() => self.swallow(&subject, span),
            _ if refused.is_empty() || allowed.is_empty() => {}
            _ if is_open => {
                refused.iter().for_each(|(_, it)| self.check(Claim::that(it, false), span))
            }
            [(_, condition)] => self.check(Claim::that(condition, true), span),
            several => {
                let patterns: Vec<Term> =
                    several.iter().map(|(pattern, _)| pattern.clone()).collect();
                self.check([Claim::new(&subject, Relation::Is, &Term::form("|", patterns))], span);
            }
        }
        self.join(subject, paths)
    }

    /// The value of a choice. If one way through it checks nothing, the checks in the others can be skipped.
    fn join(&mut self, condition: Term, mut paths: Vec<Path>) -> Term {
        paths.retain(|path| !path.fails());
        if paths.iter().any(|path| path.checks.is_empty()) {
            for path in &paths {
                self.trace.checks[path.checks.clone()]
                    .iter_mut()
                    .for_each(|check| check.guards += 1);
            }
        }
        match &paths[..] {
            [] => Term::failure(),
            [only] => only.value.clone(),
            _ => Term::form(
                "choice",
                [condition]
                    .into_iter()
                    .chain(paths.into_iter().map(|it| it.value))
                    .collect::<Vec<_>>(),
            ),
        }
    }

    fn for_loop(&mut self, each: &ExprForLoop) {
        let items = self.expression(&each.expr);
        self.repeat(each.for_token.span, |tracer| {
            let exits = tracer.exits.len();
            for row in rows(&items) {
                tracer.scoped(|tracer| {
                    tracer.bind(&each.pat, &row);
                    tracer.block(&each.body)
                });
            }
            (items.is("..") || items.is("..=")) && tracer.exits.len() > exits
        });
    }

    /// Follows a loop once. `body` says whether it goes on until something holds.
    fn repeat(&mut self, span: Span, body: impl FnOnce(&mut Self) -> bool) {
        let (calls, exits) = (self.trace.calls.len(), self.exits.len());
        if self.scoped(body) {
            self.retry(calls, span);
        }
        let inner = self.exits.split_off(exits);
        self.exits.extend(inner.into_iter().filter(|exit| exit.leaves_function));
    }

    /// Notes the calls from the `first` on as retried.
    pub fn retry(&mut self, first: usize, span: Span) {
        let site = self.site(span);
        let retried = |call: &Event| Event { site: site.clone(), ..call.clone() };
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
                && let Some(Value::Whole(last)) = end.literal() =>
        {
            rows(&Term::form(
                "..",
                [start.clone(), Term::value(Value::Whole(last.saturating_add(1)))],
            ))
        }
        _ => vec![Term::form("each", [items.clone()])],
    }
}
