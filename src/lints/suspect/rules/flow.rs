//! Control flow that does not depend on a function's input.

use syn::{BinOp, Block, Expr, Lit, Stmt};

use crate::project::source::syntax::{
    any_expr, any_in_block, callee, canonical, macro_args, macro_expr, peel, statement_expr,
};

/// The value of a condition that does not depend on anything, such as `x || true` or `a == a`.
pub fn truth(condition: &Expr) -> Option<bool> {
    match peel(condition) {
        Expr::Lit(syn::ExprLit { lit: Lit::Bool(flag), .. }) => Some(flag.value),
        Expr::Unary(not) => truth(&not.expr).map(|inner| !inner),
        Expr::Binary(both) => {
            let decided_by = |decisive: bool| {
                let [left, right] = [&both.left, &both.right].map(|side| truth(side));
                if [left, right].contains(&Some(decisive)) {
                    Some(decisive)
                } else {
                    left.and(right)
                }
            };
            match both.op {
                BinOp::Or(_) => decided_by(true),
                BinOp::And(_) => decided_by(false),
                BinOp::Eq(_) => (canonical(&both.left) == canonical(&both.right)).then_some(true),
                _ => None,
            }
        }
        _ => None,
    }
}

pub fn is_panic(expr: &Expr) -> bool {
    let Expr::Macro(call) = expr else { return false };
    match callee(expr).as_deref() {
        Some("panic" | "todo" | "unimplemented" | "unreachable") => true,
        Some("assert") => macro_args(&call.mac).first().and_then(truth) == Some(false),
        _ => false,
    }
}

/// The expression with which `body` always ends: its tail, or a `return` or panic that no other
/// `return` comes before.
pub fn outcome(body: &Block) -> Option<Expr> {
    for (number, statement) in (1..).zip(&body.stmts) {
        let (expr, is_tail) = match statement {
            Stmt::Expr(expr, end) => (expr.clone(), number == body.stmts.len() && end.is_none()),
            Stmt::Macro(call) => (macro_expr(&call.mac), call.semi_token.is_none()),
            Stmt::Local(local) => match &local.init {
                Some(init) if init.diverge.is_some() => return None,
                Some(init) => ((*init.expr).clone(), false),
                None => continue,
            },
            Stmt::Item(_) => continue,
        };
        if canonical(statement).starts_with("# [ cfg") {
            return None;
        }
        match expr {
            Expr::Return(exit) => return Some(exit.expr.map_or_else(unit, |value| *value)),
            Expr::If(branch)
                if truth(&branch.cond) == Some(true)
                    && (is_tail || leaves(&branch.then_branch)) =>
            {
                return outcome(&branch.then_branch);
            }
            _ if is_tail || is_panic(&expr) => return Some(expr),
            _ if any_expr(&expr, |part| matches!(part, Expr::Return(_))) => return None,
            _ => {}
        }
    }
    Some(unit())
}

/// Whether `body` ends in a panic or has a `return`.
pub fn leaves(body: &Block) -> bool {
    body.stmts.last().and_then(statement_expr).is_some_and(|last| is_panic(&last))
        || any_in_block(body, |part| matches!(part, Expr::Return(_)))
}

/// The statements of `body` that can run and do something: not `let _ = x;`, and nothing after an
/// unconditional `return`.
pub fn live_statements(body: &Block) -> Block {
    let mut stmts = Vec::new();
    for statement in &body.stmts {
        match statement {
            Stmt::Local(local) if matches!(local.pat, syn::Pat::Wild(_)) => {
                let is_call = |part: &Expr| callee(part).is_some();
                if local.init.as_ref().is_some_and(|init| any_expr(&init.expr, is_call)) {
                    stmts.push(statement.clone());
                }
            }
            Stmt::Expr(Expr::If(branch), _) if branch.attrs.is_empty() => match truth(&branch.cond)
            {
                Some(true) => stmts.extend(live_statements(&branch.then_branch).stmts),
                Some(false) if branch.else_branch.is_none() => {}
                _ => stmts.push(statement.clone()),
            },
            _ => stmts.push(statement.clone()),
        }
        if matches!(stmts.last(), Some(Stmt::Expr(Expr::Return(exit), _)) if exit.attrs.is_empty())
        {
            break;
        }
    }
    Block { brace_token: body.brace_token, stmts }
}

fn unit() -> Expr {
    syn::parse_quote!(())
}
