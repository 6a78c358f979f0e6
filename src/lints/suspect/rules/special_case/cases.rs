//! Finds each place where a body treats particular values in a way of their own.

use std::collections::HashMap;

use syn::visit::{self, Visit};
use syn::{BinOp, Block, Expr, Stmt};

use super::condition::{ConditionReader, Conjunction, MAX_EXPANSIONS, RANGE};
use super::weight::{Weight, weight};
use crate::lints::suspect::rules::flow::leaves;
use crate::project::source::syntax::{
    Definition, Value, ValueScope, any_expr, callee, line, macro_args, macro_name, peel,
};
use BranchOutcome::{Admitted, Branches, Computed, Fixed};

/// A longer table is data, not a list of a test's inputs.
const MAX_ROWS: usize = 48;

/// The subject of a case that is a row of a list; no expression reads like this.
const ROW: &str = "<row>";

/// The result of the branch that a special case takes.
#[derive(Clone, PartialEq)]
pub enum BranchOutcome {
    /// A fixed result, a panic or an error, made of these literals.
    Fixed(Vec<Value>),
    Computed,
    /// Further conditions decide.
    Branches,
    /// Nothing: they are the ones let through by a guard against all others.
    Admitted,
}

#[derive(Clone)]
pub struct SpecialCase {
    pub line: usize,
    pub subjects: Vec<String>,
    pub values: Vec<Value>,
    pub is_general: bool,
    pub outcome: BranchOutcome,
    /// Shared by the cases of one `match`, condition or list.
    pub table: usize,
    /// Shared by the cases that lead to one outcome.
    pub branch: usize,
    /// Its table says what happens to all other values, without computing.
    pub is_exhaustive: bool,
    /// The position of the case that it is nested in.
    pub parent: Option<usize>,
}

impl SpecialCase {
    pub fn max_weight(&self) -> Weight {
        self.values.iter().map(weight).max().unwrap_or(Weight::Trivial)
    }

    /// A row may be any kind of data: that it maps a key to a result is only a guess.
    pub fn is_row(&self) -> bool {
        self.subjects.iter().any(|subject| subject == ROW)
    }

    pub fn is_range(&self) -> bool {
        self.subjects.iter().any(|subject| subject == RANGE)
    }
}

pub fn cases(
    definition: &Definition,
    constants: &ValueScope,
    helpers: &HashMap<&str, &Definition>,
) -> Vec<SpecialCase> {
    let scope = constants.inside(&definition.body);
    let mut finder =
        CaseFinder { scope: &scope, helpers, found: Vec::new(), parent: None, last_id: 0 };
    finder.visit_block(&definition.body);
    finder.found
}

struct CaseFinder<'a> {
    scope: &'a ValueScope<'a>,
    helpers: &'a HashMap<&'a str, &'a Definition>,
    found: Vec<SpecialCase>,
    parent: Option<usize>,
    last_id: usize,
}

impl<'a> CaseFinder<'a> {
    fn reader(&self) -> ConditionReader<'a> {
        ConditionReader { scope: self.scope, helpers: self.helpers, expansions: MAX_EXPANSIONS }
    }

    fn id(&mut self) -> usize {
        self.last_id += 1;
        self.last_id
    }

    /// Records the ways into one branch, and gives the case that code in that branch is nested in.
    fn add(
        &mut self,
        conjunctions: Vec<Conjunction>,
        outcome: &BranchOutcome,
        line: usize,
        table: usize,
    ) -> Option<usize> {
        let first = self.found.len();
        let branch = self.id();
        let is_only_one = conjunctions.len() == 1;
        let result = if let Fixed(result) = outcome { &result[..] } else { &[] };
        let range = |it: &Conjunction| {
            it.as_range(result).filter(|_| !matches!(outcome, Admitted | Branches))
        };
        let resolved =
            conjunctions.into_iter().map(|it| range(&it).unwrap_or_else(|| it.resolve_limits()));
        for conjunction in resolved.filter(|conjunction| !conjunction.equalities.is_empty()) {
            let (subjects, values) = conjunction.equalities.into_iter().unzip();
            self.found.push(SpecialCase {
                line,
                subjects,
                values,
                is_general: conjunction.is_general,
                outcome: outcome.clone(),
                table,
                branch,
                is_exhaustive: false,
                parent: self.parent,
            });
        }
        (is_only_one && self.found.len() > first).then_some(first).or(self.parent)
    }

    /// Records the ways for `condition` to come out as `wanted`, as [`Self::add`] does.
    fn add_condition(
        &mut self,
        condition: &Expr,
        wanted: bool,
        outcome: &BranchOutcome,
        table: usize,
    ) -> Option<usize> {
        self.add(self.reader().conjunctions(condition, wanted), outcome, line(condition), table)
    }

    fn nested(&mut self, parent: Option<usize>, visit: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.parent, parent);
        visit(self);
        self.parent = outer;
    }

    fn outcome(&self, expr: &Expr) -> BranchOutcome {
        let is_failure = |name: String| ["Err", "bail", "panic"].contains(&name.as_str());
        match expr {
            Expr::Block(inner) => self.outcome_of(&inner.block.stmts),
            Expr::Assign(assignment) => self.outcome(&assignment.right),
            Expr::Return(exit) => {
                exit.expr.as_ref().map_or(Fixed(Vec::new()), |value| self.outcome(value))
            }
            _ if let Some(values) = self.scope.constant(expr) => Fixed(values),
            _ if callee(expr).is_some_and(is_failure) => Fixed(Vec::new()),
            _ if any_expr(expr, is_branching) => Branches,
            _ => Computed,
        }
    }

    fn outcome_of(&self, statements: &[Stmt]) -> BranchOutcome {
        let branches = |stmt: &Stmt| matches!(stmt, Stmt::Expr(expr, _) if is_branching(expr));
        match statements {
            [] => Admitted,
            [earlier @ .., _] if earlier.iter().any(branches) => Branches,
            [.., Stmt::Expr(last, _)] => self.outcome(last),
            [.., Stmt::Macro(last)] if ["panic", "bail"].contains(&&*macro_name(&last.mac)) => {
                Fixed(Vec::new())
            }
            _ => Computed,
        }
    }

    /// `rest` is what runs if the `if` has no `else` and is not taken.
    fn branch(&mut self, branch: &syn::ExprIf, rest: &[Stmt]) {
        let table = self.id();
        let taken = self.outcome_of(&branch.then_branch.stmts);
        let inside = self.add_condition(&branch.cond, true, &taken, table);
        self.nested(inside, |finder| finder.visit_block(&branch.then_branch));
        let otherwise = match &branch.else_branch {
            _ if matches!(taken, Fixed(_)) => Admitted,
            Some((_, other)) => self.outcome(other),
            None if leaves(&branch.then_branch) => self.outcome_of(rest),
            None => Admitted,
        };
        let inside = self.add_condition(&branch.cond, false, &otherwise, table);
        if let Some((_, other)) = &branch.else_branch {
            self.nested(inside, |finder| finder.visit_expr(other));
        }
    }

    fn choice(&mut self, choice: &syn::ExprMatch) {
        let first = self.found.len();
        let table = self.id();
        for arm in &choice.arms {
            let conjunctions = self.reader().pattern(&arm.pat, &choice.expr);
            if let syn::Pat::Guard(guarded) = &arm.pat {
                // The values that a guard turns away are left to the other arms.
                self.add_condition(&guarded.guard, false, &Computed, table);
            }
            let inside = self.add(conjunctions, &self.outcome(&arm.body), line(&arm.pat), table);
            self.nested(inside, |finder| finder.visit_expr(&arm.body));
        }
        let last = choice.arms.last().map(|arm| self.outcome(&arm.body));
        for case in self.found[first..].iter_mut().filter(|case| case.table == table) {
            case.is_exhaustive = matches!(last, Some(Fixed(_)));
        }
        self.visit_expr(&choice.expr);
    }

    /// Reads `(key, ..., result)` as a case.
    fn row(&mut self, cells: Vec<&Expr>, subject: &str, table: usize) {
        let values = self.scope.constants(cells.iter().copied());
        if let (Some([keys @ .., result]), Some(first)) = (values.as_deref(), cells.first()) {
            let conjunction = Conjunction::equal_to(subject, keys.concat());
            self.add(vec![conjunction], &Fixed(result.clone()), line(first), table);
        }
    }

    fn rows(&mut self, rows: Vec<&Expr>) {
        let table = self.id();
        for row in rows.iter().filter(|_| rows.len() <= MAX_ROWS) {
            match peel(row) {
                Expr::Tuple(cells) => self.row(cells.elems.iter().collect(), ROW, table),
                Expr::Array(cells) => self.row(cells.elems.iter().collect(), ROW, table),
                Expr::Struct(cells) => {
                    self.row(cells.fields.iter().map(|field| &field.expr).collect(), ROW, table)
                }
                _ => self.visit_expr(row),
            }
        }
    }

    /// A condition whose answer is kept or computed with, as in `(a == 2) as u8`.
    fn standalone_condition(&mut self, condition: &Expr, outcome: &BranchOutcome) {
        let table = self.id();
        self.add_condition(condition, true, outcome, table);
        self.add_condition(
            condition,
            false,
            if *outcome == Computed { outcome } else { &Admitted },
            table,
        );
    }
}

fn is_branching(expr: &Expr) -> bool {
    matches!(expr, Expr::If(_) | Expr::Match(_))
}

/// Whether `pair` gives a truth value from equalities, as `a == 1 && b` and `(a == 1) & b` do.
fn is_condition(pair: &syn::ExprBinary) -> bool {
    matches!(pair.op, BinOp::And(_) | BinOp::Or(_) | BinOp::Eq(_) | BinOp::Ne(_))
        || matches!(pair.op, BinOp::BitAnd(_)) && is_equation(&pair.left)
}

fn is_equation(expr: &Expr) -> bool {
    matches!(peel(expr), Expr::Binary(pair) if matches!(pair.op, BinOp::Eq(_)))
}

impl Visit<'_> for CaseFinder<'_> {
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
                        Fixed(_) => Admitted,
                        _ => self.outcome_of(rest),
                    };
                    let conjunctions = self.reader().pattern(&local.pat, &init.expr);
                    let table = self.id();
                    self.add(conjunctions, &outcome, line(&local.pat), table);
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
            Expr::Binary(pair) if is_condition(pair) => self.standalone_condition(expr, &Computed),
            Expr::MethodCall(call) => {
                let name = call.method.to_string();
                match (name.as_str(), call.args.last()) {
                    ("then_some", Some(result)) => {
                        return self.standalone_condition(&call.receiver, &self.outcome(result));
                    }
                    ("then", Some(Expr::Closure(result))) => {
                        return self
                            .standalone_condition(&call.receiver, &self.outcome(&result.body));
                    }
                    ("insert" | "replace", _) if call.args.len() == 2 => {
                        self.row(call.args.iter().collect(), &name, 0)
                    }
                    ("eq" | "contains" | "starts_with" | "ends_with", _) => {
                        self.standalone_condition(expr, &Computed)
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
                let table = self.id();
                self.add_condition(condition, false, &Fixed(Vec::new()), table);
            }
            (name, _) if name.contains("assert") => {}
            _ => arguments.iter().for_each(|argument| self.visit_expr(argument)),
        }
    }
}
