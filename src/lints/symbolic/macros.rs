//! Assertions and other macros.

use proc_macro2::{Span, TokenStream, TokenTree};
use syn::parse::{ParseStream, Parser};
use syn::{Block, Expr, Macro, Pat, Token};

use super::expression::literal;
use super::tracer::{Binding, Frame, Tracer};
use super::{Relation, Term, TestClaim};
use crate::model::path;
use crate::project::source::syntax::{Value, expression_list, is_punct, macro_name};

const FAILURES: &[&str] = &["panic", "unreachable", "unimplemented", "todo", "bail"];
const PRINTS: &[&str] =
    &["print", "println", "eprint", "eprintln", "trace", "debug", "info", "warn"];
const MAX_EXPANSION_DEPTH: usize = 64;

impl Tracer<'_> {
    pub fn invocation(&mut self, call: &Macro) -> Term {
        let name = macro_name(call);
        let tokens = &call.tokens;
        let span =
            call.path.segments.first().map_or(call.bang_token.span, |first| first.ident.span());
        if let Some(value) = self.expanded(&name, tokens, span) {
            return value;
        }
        let is_assertion = name.split('_').any(|word| word == "assert") || name == "ensure";
        if FAILURES.contains(&&*name) {
            return Term::failure();
        }
        if name.ends_with("matches")
            && let Ok((subject, pattern)) = subject_and_pattern.parse2(tokens.clone())
        {
            let subject = self.expression(&subject);
            let fits = self.scoped(|tracer| tracer.fit(&pattern, &subject));
            if is_assertion {
                self.check(TestClaim::that(&fits, true), span);
            }
            return fits;
        }
        let parts = self.parts(tokens.clone());
        let is_false = |condition: &Term| condition.as_bool() == Some(false);
        match (&*name, &parts[..]) {
            (_, [first, ..]) if is_assertion && is_false(first) && !name.contains('_') => {
                Term::failure()
            }
            _ if is_assertion => {
                self.assertion(&name, &parts, span);
                parts.into_iter().next().unwrap_or_else(Term::unit)
            }
            _ if PRINTS.contains(&&*name) => Term::unit(),
            ("dbg" | "pin", [only]) => only.clone(),
            ("try", [result]) => self.unwrapped(result.clone(), span),
            ("vec", _) if tokens.clone().into_iter().any(|tree| is_punct(&tree, ';')) => {
                let array = syn::parse2::<Expr>(quote::quote!([#tokens]));
                array.map_or(Term::input(0), |array| self.expression(&array))
            }
            ("vec", _) => Term::form("list", parts),
            ("format" | "format_args", [template, rest @ ..]) => self.format(template, rest),
            ("concat", _) if parts.iter().all(|part| part.literal().is_some()) => Term::text(
                parts.iter().filter_map(Term::literal).map(Value::unquoted).collect::<String>(),
            ),
            ("indoc", [text]) => unindented(text),
            ("expect" | "str", [inner]) => {
                snapshot(inner.parts().first().filter(|_| inner.is("list")).unwrap_or(inner))
            }
            ("include_str" | "include_bytes", [file]) => {
                let dir = path::parent(&self.frame.origin.path);
                let read = |file: &Value| (self.source)(&path::join(dir, &file.unquoted()));
                let text = file.literal().and_then(read).map(|text| text.replace("\r\n", "\n"));
                Term::form("file", [text.map_or_else(|| file.clone(), Term::text)])
            }
            _ => Term::form("macro", parts),
        }
    }

    /// The value of a macro that the test's own code defines.
    fn expanded(&mut self, name: &str, tokens: &TokenStream, span: Span) -> Option<Term> {
        if self.active.len() > MAX_EXPANSION_DEPTH {
            self.trace.is_partial = true;
            return None;
        }
        let code = if let Some(Binding::Macro(rules)) = self.binding(&format!("{name}!")).cloned() {
            rules.expand(tokens, &mut self.fuel)
        } else {
            let (origin, rules) = self.index.rules(name, &self.frame.origin)?;
            origin.is_test_code.then_some(rules)?.expand(tokens, &mut self.fuel)
        };
        let statements = Block::parse_within.parse2(code?).ok()?;
        // Unlike a helper, a macro can return from the test.
        let inner = Frame { fixed_line: Some(self.site(span).line), ..self.frame.clone() };
        let outer = std::mem::replace(&mut self.frame, inner);
        self.active.push(String::new());
        let value = self.step(|tracer| tracer.block(&statements));
        self.active.pop();
        self.frame = outer;
        Some(value)
    }

    /// The arguments of a macro, or whatever can be made out in a syntax of its own.
    fn parts(&mut self, tokens: TokenStream) -> Vec<Term> {
        if let Some(list) = expression_list(tokens.clone()) {
            // `epsilon = 1e-6`, or a named argument of a format string.
            return self.each(list.iter().map(|arg| match arg {
                Expr::Assign(named) => &*named.right,
                _ => arg,
            }));
        }
        let trees: Vec<TokenTree> = tokens.clone().into_iter().collect();
        if let [head @ .., at, TokenTree::Literal(text)]
        | [head @ .., at, TokenTree::Literal(text), TokenTree::Punct(_)] = &trees[..]
            && is_punct(at, '@')
        {
            let subject = self.parts(head.iter().cloned().collect()).into_iter().take(1);
            return subject.chain([snapshot(&literal(&syn::Lit::new(text.clone())))]).collect();
        }
        // `value; count` reads as statements too.
        let is_code = !trees.iter().any(|tree| is_punct(tree, ';'))
            || trees.last().is_some_and(|tree| is_punct(tree, ';'));
        if is_code && let Ok(statements) = Block::parse_within.parse2(tokens) {
            return vec![self.block(&statements)];
        }
        let mut found = Vec::new();
        for tree in trees {
            match tree {
                TokenTree::Literal(token) => found.push(literal(&syn::Lit::new(token))),
                TokenTree::Group(group) => found
                    .push(self.step(|tracer| Term::form("macro", tracer.parts(group.stream())))),
                TokenTree::Ident(name) => match self.binding(&name.to_string()) {
                    Some(Binding::Value(value)) => found.push(value.clone()),
                    _ if name == "true" || name == "false" || name == "null" => {
                        found.push(Term::name(&name.to_string(), []))
                    }
                    _ => {}
                },
                TokenTree::Punct(_) => {}
            }
        }
        found
    }

    /// Notes the check that a macro or function called `name` makes.
    pub fn assertion(&mut self, name: &str, parts: &[Term], span: Span) {
        let has = |words: &[&str]| name.split('_').any(|word| words.contains(&word));
        let compared = |sign, a: &Term, b: &Term| {
            TestClaim::that(&Term::form(sign, [a.clone(), b.clone()]), true)
        };
        let is_approximate =
            has(&["approx", "near", "close", "abs", "relative", "float", "ulps", "almost"]);
        let asked = |method: &str, parts: &[Term]| {
            TestClaim::that(&Term::new(super::Head::Call(method.to_owned()), parts.to_vec()), true)
        };
        let claims = match (name.rsplit("assert").next().unwrap_or(name), parts) {
            (_, [a, b, ..]) if a.is("snapshot") => TestClaim::equal(b, a, true),
            (_, [a, b, ..]) if b.is("snapshot") => TestClaim::equal(a, b, true),
            ("" | "ensure", [condition, ..]) => TestClaim::that(condition, true),
            (_, [a, b, rest @ ..]) if is_approximate && !has(&["ne"]) => {
                let tolerance = rest.iter().find(|part| part.number().is_some());
                vec![TestClaim::near(a, b, tolerance.unwrap_or(&Term::unit()))]
            }
            ("_eq" | "_str_eq" | "_equal" | "_json_eq" | "_data_eq", [a, b, ..]) => {
                TestClaim::equal(a, b, true)
            }
            ("_ne", [a, b, ..]) => TestClaim::equal(a, b, false),
            ("_lt", [a, b, ..]) => compared("<", a, b),
            ("_le", [a, b, ..]) => compared("<=", a, b),
            ("_gt", [a, b, ..]) => compared(">", a, b),
            ("_ge", [a, b, ..]) => compared(">=", a, b),
            (kind @ ("_ok" | "_err" | "_some" | "_none"), [_]) => {
                asked(&format!("is{kind}"), parts)
            }
            ("_contains", [_, _, ..]) => asked("contains", &parts[..2]),
            (_, [label, subject, ..])
                if has(&["snapshot"]) && !label.is_computed() && subject.is_computed() =>
            {
                vec![TestClaim::new(subject, Relation::Other(name.to_owned()), &Term::unit())]
            }
            (_, parts) => {
                let subject = parts.first().cloned().unwrap_or_else(Term::unit);
                let rest = Term::form("tuple", parts.get(1..).unwrap_or_default());
                vec![TestClaim::new(&subject, Relation::Other(name.to_owned()), &rest)]
            }
        };
        self.check(claims, span);
    }

    /// The pieces of a formatted text, whether its values are captured or passed.
    fn format(&mut self, template: &Term, passed: &[Term]) -> Term {
        let template = template.literal().map(Value::unquoted).unwrap_or_default();
        let template = template.replace("{{", "(").replace("}}", ")");
        let mut pieces = Vec::new();
        let mut passed = passed.iter().cloned();
        for (position, piece) in template.split(['{', '}']).enumerate() {
            pieces.extend(match self.binding(piece.split(':').next().unwrap_or_default()) {
                _ if position % 2 == 0 => (!piece.is_empty()).then(|| Term::text(piece)),
                Some(Binding::Value(value)) => Some(value.clone()),
                _ => passed.next(),
            });
        }
        match &pieces[..] {
            [only] => only.clone(),
            _ => Term::form("format", pieces),
        }
    }
}

fn subject_and_pattern(input: ParseStream) -> syn::Result<(Expr, Pat)> {
    let subject = input.parse()?;
    input.parse::<Token![,]>()?;
    let mut pattern = Pat::parse_multi_with_leading_vert(input)?;
    if let Some(if_token) = input.parse::<Option<Token![if]>>()? {
        let pat = Box::new(pattern);
        let guard = input.parse()?;
        pattern = Pat::Guard(syn::PatGuard { attrs: Vec::new(), pat, if_token, guard });
    }
    input.parse::<TokenStream>()?;
    Ok((subject, pattern))
}

/// Text whose indentation follows that of the code around it.
fn unindented(text: &Term) -> Term {
    let lines =
        |text: &Value| text.unquoted().trim().lines().map(str::trim).collect::<Vec<_>>().join("\n");
    text.literal().map_or_else(|| text.clone(), |text| Term::text(lines(text)))
}

fn snapshot(text: &Term) -> Term {
    Term::form("snapshot", [unindented(text)])
}
