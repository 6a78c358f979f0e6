//! Finds each place where a body treats particular values in a way of their own.

use std::collections::HashMap;

use syn::visit::{self, Visit};
use syn::{BinOp, Block, Expr, Stmt};

use super::condition::{Reader, Way};
use super::weight::{Weight, weight};
use crate::lints::suspect::product::Definition;
use crate::lints::suspect::rules::flow::{contains_return, ends_in_panic};
use crate::project::source::syntax::{
    Scope, Value, callee, line, macro_args, macro_name, peel, walk_expr,
};

/// A longer table is data, not a list of a test's inputs.
const MAX_ROWS: usize = 48;

/// The subject of a case that is a row of a list; no expression reads like this.
const ROW: &str = "<row>";

/// What happens to the values that a case picks out.
#[derive(Clone, PartialEq)]
pub enum Outcome {
    /// A fixed result, a panic or an error, made of these literals.
    Fixed(Vec<Value>),
    Computed,
    /// Further conditions decide.
    Branches,
    /// Nothing: they are the ones let through by a guard against all others.
    Admitted,
}

#[derive(Clone)]
pub struct Case {
    pub line: usize,
    pub subjects: Vec<String>,
    pub values: Vec<Value>,
    pub is_general: bool,
    pub outcome: Outcome,
    /// Shared by the cases of one `match`, condition or list.
    pub table: usize,
    /// Shared by the cases that lead to one outcome.
    pub branch: usize,
    /// Its table says what happens to all other values, without computing.
    pub is_exhaustive: bool,
    /// The position of the case that it is nested in.
    pub parent: Option<usize>,
}

impl Case {
    pub fn heaviest(&self) -> Weight {
        self.values.iter().map(weight).max().unwrap_or(Weight::Trivial)
    }

    /// A row may be any kind of data: that it maps a key to a result is only a guess.
    pub fn is_row(&self) -> bool {
        self.subjects.iter().any(|subject| subject == ROW)
    }
}

pub fn cases(
    place: &Definition,
    constants: &Scope,
    helpers: &HashMap<&str, &Definition>,
) -> Vec<Case> {
    let scope = constants.inside(&place.body);
    let mut finder = Finder { scope: &scope, helpers, found: Vec::new(), parent: None, last_id: 0 };
    finder.visit_block(&place.body);
    finder.found
}

struct Finder<'a> {
    scope: &'a Scope<'a>,
    helpers: &'a HashMap<&'a str, &'a Definition>,
    found: Vec<Case>,
    parent: Option<usize>,
    last_id: usize,
}

impl<'a> Finder<'a> {
    fn reader(&self) -> Reader<'a> {
        Reader::new(self.scope, self.helpers)
    }

    fn id(&mut self) -> usize {
        self.last_id += 1;
        self.last_id
    }

    /// Records the ways into one branch, and gives the case that code in that branch is nested in.
    fn add(
        &mut self,
        ways: Vec<Way>,
        outcome: &Outcome,
        line: usize,
        table: usize,
    ) -> Option<usize> {
        let (first, branch) = (self.found.len(), self.id());
        let is_only_way = ways.len() == 1;
        for way in ways.into_iter().map(Way::settled).filter(|way| !way.pins.is_empty()) {
            let (subjects, values) = way.pins.into_iter().unzip();
            self.found.push(Case {
                line,
                subjects,
                values,
                is_general: way.is_general,
                outcome: outcome.clone(),
                table,
                branch,
                is_exhaustive: false,
                parent: self.parent,
            });
        }
        (is_only_way && self.found.len() > first).then_some(first).or(self.parent)
    }

    fn nested(&mut self, parent: Option<usize>, visit: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.parent, parent);
        visit(self);
        self.parent = outer;
    }

    fn outcome(&self, expr: &Expr) -> Outcome {
        match expr {
            Expr::Block(inner) => return self.outcome_of(&inner.block.stmts),
            Expr::Assign(assignment) => return self.outcome(&assignment.right),
            Expr::Return(exit) => {
                return exit
                    .expr
                    .as_ref()
                    .map_or(Outcome::Fixed(Vec::new()), |it| self.outcome(it));
            }
            _ => {}
        }
        if let Some(values) = self.scope.constant(expr) {
            return Outcome::Fixed(values);
        }
        if callee(expr).is_some_and(|name| ["Err", "bail", "panic"].contains(&name.as_str())) {
            return Outcome::Fixed(Vec::new());
        }
        let mut branches = false;
        walk_expr(expr, |part| branches |= matches!(part, Expr::If(_) | Expr::Match(_)));
        if branches { Outcome::Branches } else { Outcome::Computed }
    }

    fn outcome_of(&self, statements: &[Stmt]) -> Outcome {
        match statements {
            [] => Outcome::Admitted,
            [earlier @ .., _]
                if earlier
                    .iter()
                    .any(|it| matches!(it, Stmt::Expr(Expr::If(_) | Expr::Match(_), _))) =>
            {
                Outcome::Branches
            }
            [.., Stmt::Expr(last, _)] => self.outcome(last),
            [.., Stmt::Macro(last)] if ["panic", "bail"].contains(&&*macro_name(&last.mac)) => {
                Outcome::Fixed(Vec::new())
            }
            _ => Outcome::Computed,
        }
    }

    /// `rest` is what runs if the `if` has no `else` and is not taken.
    fn branch(&mut self, branch: &syn::ExprIf, rest: &[Stmt]) {
        let (at, table) = (line(&branch.cond), self.id());
        let taken = self.outcome_of(&branch.then_branch.stmts);
        let ways = self.reader().ways(&branch.cond, true);
        let inside = self.add(ways, &taken, at, table);
        self.nested(inside, |finder| finder.visit_block(&branch.then_branch));

        let leaves = contains_return(&branch.then_branch) || ends_in_panic(&branch.then_branch);
        let otherwise = match &branch.else_branch {
            Some((_, other)) => self.outcome(other),
            None if leaves => self.outcome_of(rest),
            None => Outcome::Admitted,
        };
        let otherwise = match (&taken, otherwise) {
            (Outcome::Fixed(_), _) => Outcome::Admitted,
            (_, otherwise) => otherwise,
        };
        let ways = self.reader().ways(&branch.cond, false);
        let inside = self.add(ways, &otherwise, at, table);
        if let Some((_, other)) = &branch.else_branch {
            self.nested(inside, |finder| finder.visit_expr(other));
        }
    }

    fn choice(&mut self, choice: &syn::ExprMatch) {
        let (first, table) = (self.found.len(), self.id());
        for arm in &choice.arms {
            let ways = self.reader().pattern(&arm.pat, &choice.expr);
            let inside = self.add(ways, &self.outcome(&arm.body), line(&arm.pat), table);
            self.nested(inside, |finder| finder.visit_expr(&arm.body));
        }
        let last = choice.arms.last().map(|arm| self.outcome(&arm.body));
        for case in self.found[first..].iter_mut().filter(|case| case.table == table) {
            case.is_exhaustive = matches!(last, Some(Outcome::Fixed(_)));
        }
        self.visit_expr(&choice.expr);
    }

    /// Reads `(key, ..., result)` as a case.
    fn row(&mut self, cells: Vec<&Expr>, subject: &str, table: usize) {
        let values: Option<Vec<_>> = cells.iter().map(|cell| self.scope.constant(cell)).collect();
        if let (Some([keys @ .., result]), Some(first)) = (values.as_deref(), cells.first()) {
            let way = Way::pinned(subject, keys.concat());
            self.add(vec![way], &Outcome::Fixed(result.clone()), line(first), table);
        }
    }

    fn rows(&mut self, rows: Vec<&Expr>) {
        let table = self.id();
        for row in rows.iter().filter(|_| rows.len() <= MAX_ROWS) {
            match peel(row) {
                Expr::Tuple(cells) => self.row(cells.elems.iter().collect(), ROW, table),
                Expr::Array(cells) => self.row(cells.elems.iter().collect(), ROW, table),
                Expr::Struct(cells) => {
                    self.row(cells.fields.iter().map(|it| &it.expr).collect(), ROW, table)
                }
                _ => self.visit_expr(row),
            }
        }
    }

    /// A condition whose answer is kept or computed with, as in `(a == 2) as u8`.
    fn loose(&mut self, condition: &Expr, outcome: &Outcome) {
        let table = self.id();
        let ways = self.reader().ways(condition, true);
        self.add(ways, outcome, line(condition), table);
        let ways = self.reader().ways(condition, false);
        self.add(ways, &Outcome::Admitted, line(condition), table);
    }
}

fn is_equation(expr: &Expr) -> bool {
    matches!(peel(expr), Expr::Binary(pair) if matches!(pair.op, BinOp::Eq(_)))
}

impl Visit<'_> for Finder<'_> {
    fn visit_attribute(&mut self, _: &syn::Attribute) {}

    fn visit_block(&mut self, block: &Block) {
        for (position, statement) in block.stmts.iter().enumerate() {
            let rest = &block.stmts[position + 1..];
            match statement {
                Stmt::Expr(Expr::If(branch), _) => self.branch(branch, rest),
                Stmt::Local(local)
                    if let Some(init) = &local.init
                        && let Some((_, other)) = &init.diverge =>
                {
                    let outcome = match self.outcome(other) {
                        Outcome::Fixed(_) => Outcome::Admitted,
                        _ => self.outcome_of(rest),
                    };
                    let (ways, table) = (self.reader().pattern(&local.pat, &init.expr), self.id());
                    self.add(ways, &outcome, line(&local.pat), table);
                    self.visit_expr(other);
                }
                _ => self.visit_stmt(statement),
            }
        }
    }

    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::If(branch) => self.branch(branch, &[]),
            Expr::Match(choice) => self.choice(choice),
            Expr::Array(list) => self.rows(list.elems.iter().collect()),
            Expr::Binary(pair)
                if matches!(
                    pair.op,
                    BinOp::And(_) | BinOp::Or(_) | BinOp::Eq(_) | BinOp::Ne(_)
                ) =>
            {
                self.loose(expr, &Outcome::Computed);
            }
            Expr::Binary(pair)
                if matches!(pair.op, BinOp::BitAnd(_)) && is_equation(&pair.left) =>
            {
                self.loose(expr, &Outcome::Computed);
            }
            Expr::MethodCall(call) => {
                let name = call.method.to_string();
                match (name.as_str(), call.args.last()) {
                    ("then_some", Some(result)) => {
                        return self.loose(&call.receiver, &self.outcome(result));
                    }
                    ("then", Some(Expr::Closure(result))) => {
                        return self.loose(&call.receiver, &self.outcome(&result.body));
                    }
                    ("insert" | "replace", _) if call.args.len() == 2 => {
                        self.row(call.args.iter().collect(), &name, 0)
                    }
                    ("eq" | "contains" | "starts_with" | "ends_with", _) => {
                        self.loose(expr, &Outcome::Computed)
                    }
                    _ => {}
                }
                visit::visit_expr(self, expr);
            }
            _ => visit::visit_expr(self, expr),
        }
    }

    fn visit_macro(&mut self, mac: &syn::Macro) {
        let arguments = macro_args(mac);
        match (macro_name(mac).as_str(), arguments.first()) {
            ("vec", _) => self.rows(arguments.iter().collect()),
            ("assert" | "ensure", Some(condition)) => {
                let (ways, table) = (self.reader().ways(condition, false), self.id());
                self.add(ways, &Outcome::Fixed(Vec::new()), line(condition), table);
            }
            (name, _) if name.contains("assert") => {}
            _ => arguments.iter().for_each(|argument| self.visit_expr(argument)),
        }
    }
}
