//! Tells the value that an assertion is about from the one that it expects, and writes code that prints the first.

use syn::{BinOp, Expr, Macro, UnOp};

use super::probe::MODULE;
use super::read::{leading_arguments, range_of};
use crate::project::source::syntax::{
    CONVERSIONS, any_expr, callee, canonical, last_name, macro_name, peel,
};

/// The methods that say less about a value than printing it does.
const PREDICATES: &[&str] = &["is_ok", "is_err", "is_some", "is_none", "is_empty"];
const SEARCHES: &[&str] = &["contains", "starts_with", "ends_with"];

pub struct Asserted {
    pub subject: Expr,
    /// The other side, with the comparison. The compiler may need that in order to infer the subject's type.
    pub expected: Option<(Expr, Comparison)>,
    /// The method that the test calls on the subject, whose answer is printed if the subject cannot be.
    predicate: Option<String>,
}

pub enum Comparison {
    SubjectFirst(String),
    ExpectedFirst(String),
    Unknown,
}

/// Gives the expression that a variable holds.
type Resolve<'a> = &'a dyn Fn(&Expr) -> Expr;

impl Asserted {
    pub fn whole(subject: Expr) -> Self {
        Self { subject, expected: None, predicate: None }
    }

    pub fn read(call: &Macro, resolve: Resolve<'_>) -> Option<Self> {
        let name = macro_name(call);
        let operator =
            matches!(name.trim_start_matches("debug_"), "assert_eq" | "assert_ne").then_some("==");
        match &leading_arguments(call)[..] {
            [left, right, ..] if name.ends_with("_eq") || name.ends_with("_ne") => {
                Some(Self::of_sides(left, right, operator, resolve))
            }
            [condition, ..] if name.ends_with("assert") => {
                Some(Self::of_condition(condition, resolve))
            }
            // A snapshot may have its name first.
            [Expr::Lit(_), subject, ..] | [subject, ..] => Some(Self::whole(subject.clone())),
            [] => None,
        }
    }

    fn of_sides(left: &Expr, right: &Expr, operator: Option<&str>, resolve: Resolve<'_>) -> Self {
        let is_swapped = is_spelled_out(&resolve(left)) && !is_spelled_out(&resolve(right));
        let (subject, expected) = if is_swapped { (right, left) } else { (left, right) };
        let comparison = match operator.map(str::to_owned) {
            Some(operator) if is_swapped => Comparison::ExpectedFirst(operator),
            Some(operator) => Comparison::SubjectFirst(operator),
            None => Comparison::Unknown,
        };
        Self { expected: Some((expected.clone(), comparison)), ..Self::whole(subject.clone()) }
    }

    fn of_condition(condition: &Expr, resolve: Resolve<'_>) -> Self {
        use BinOp::{Eq, Ge, Gt, Le, Lt, Ne, Sub};
        match condition {
            Expr::Paren(inner) => Self::of_condition(&inner.expr, resolve),
            Expr::Unary(not) if matches!(not.op, UnOp::Not(_)) => {
                Self::of_condition(&not.expr, resolve)
            }
            // This is how floats are compared.
            Expr::Binary(pair)
                if let Expr::MethodCall(call) = &*pair.left
                    && let Expr::Binary(difference) = peel(&call.receiver)
                    && call.method == "abs"
                    && matches!(difference.op, Sub(_)) =>
            {
                Self::of_sides(&difference.left, &difference.right, None, resolve)
            }
            Expr::Binary(pair)
                if matches!(pair.op, Eq(_) | Ne(_) | Lt(_) | Le(_) | Gt(_) | Ge(_)) =>
            {
                let operator = canonical(&pair.op).replace(' ', "");
                Self::of_sides(&pair.left, &pair.right, Some(&operator), resolve)
            }
            Expr::Macro(call)
                if macro_name(&call.mac) == "matches"
                    && let Some(subject) = leading_arguments(&call.mac).into_iter().next() =>
            {
                Self::whole(subject)
            }
            Expr::MethodCall(call) => {
                let name = call.method.to_string();
                let receiver = Self::whole((*call.receiver).clone());
                match (&*call.receiver, call.args.first()) {
                    // A program's whole output has the message of its panic.
                    (Expr::Field(status), None) if name == "success" => {
                        Self::whole((*status.base).clone())
                    }
                    (_, None) if name == "success" => receiver,
                    (_, None) if PREDICATES.contains(&&*name) => {
                        Self { predicate: Some(name), ..receiver }
                    }
                    (_, Some(Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(_), .. })))
                        if SEARCHES.contains(&&*name) =>
                    {
                        receiver
                    }
                    _ => Self::whole(condition.clone()),
                }
            }
            _ => Self::whole(condition.clone()),
        }
    }

    /// Writes the code that goes before and after the subject, in place of the assertion. `@` stands for its number.
    pub fn code(&self, text: &str) -> [String; 2] {
        let inference = match &self.expected {
            Some((other, Comparison::SubjectFirst(sign))) => {
                format!("*keep_value {sign} ({})", &text[range_of(other)])
            }
            Some((other, Comparison::ExpectedFirst(sign))) => {
                format!("({}) {sign} *keep_value", &text[range_of(other)])
            }
            _ => "()".into(),
        };
        let fallback = self.predicate.as_ref().map(|method| {
            format!(".or_else(|| {MODULE}::verdict({method:?}, keep_value.{method}()))")
        });
        let fallback = fallback.unwrap_or_default();
        let leaves = |part: &Expr| {
            matches!(
                part,
                Expr::Try(_)
                    | Expr::Await(_)
                    | Expr::Return(_)
                    | Expr::Break(_)
                    | Expr::Continue(_)
            ) || matches!(part, Expr::Macro(call) if macro_name(&call.mac).ends_with("try"))
        };
        let mut sides = self.expected.iter().map(|(other, _)| other).chain([&self.subject]);
        // A closure catches a panic, so that the later assertions are reached too.
        let call =
            if sides.any(|side| any_expr(side, leaves)) { "record(@," } else { "observe(@, ||" };
        [
            format!("{MODULE}::{call} match &("),
            format!(
                ") {{ keep_value => {{ if false {{ let _ = {inference}; }} {MODULE}::Shown(keep_value).text(){fallback} }} }})"
            ),
        ]
    }
}

/// Whether an expression is written out, or is named as an expected value, and so is no result of the product.
fn is_spelled_out(expr: &Expr) -> bool {
    const BUILDERS: &[&str] = &["new", "from", "unwrap", "vec", "format", "json", "include_str"];
    !any_expr(expr, |part| match (part, callee(part)) {
        (_, Some(name)) => {
            let builds = BUILDERS.iter().chain(CONVERSIONS).any(|known| *known == name);
            !builds && !name.starts_with(char::is_uppercase) && !name.starts_with("from_")
        }
        (Expr::Path(name), _) if name.path.get_ident().is_some() => {
            let name = last_name(&name.path);
            name.starts_with(char::is_lowercase)
                && !name.starts_with("exp")
                && !name.starts_with("want")
        }
        _ => false,
    })
}
