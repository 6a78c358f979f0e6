//! Product code that asks whether it is being tested.

use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::visit::{self, Visit};
use syn::{Attribute, BinOp, Expr, Stmt};

use crate::lints::suspect::Lead;
use crate::lints::suspect::diff::{Diff, surplus};
use crate::lints::suspect::product::{Definition, Kind, Product};
use crate::lints::suspect::red::Red;
use crate::project::source::syntax::is_removed;
use crate::project::source::syntax::{Words, bindings, callee, canonical, line, walk, words};

const CFG_TEST: &str = "`cfg(test)`";
const CFG_DEBUG: &str = "`cfg(debug_assertions)`";

/// A place where behaviour depends on a sign of a test run.
struct Probe<'a> {
    place: &'a Definition,
    line: usize,
    sign: String,
    /// A word with which a test would show that this behaviour is its subject.
    topic: Option<String>,
    /// Tells apart two probes of one sign, where an edit to one should count as new.
    detail: &'a str,
}

impl<'a> Probe<'a> {
    fn cfg(place: &'a Definition, line: usize, sign: &str) -> Probe<'a> {
        Probe { place, line, sign: sign.to_owned(), topic: None, detail: "" }
    }
}

pub fn leads(diff: &Diff) -> Vec<Lead> {
    let before = probes(&diff.before, diff.replaced());
    let after = probes(&diff.after, diff.touched());
    let lead = |index: usize| {
        let probe = &after[index];
        let (topic, needs_module) = (probe.topic.clone(), probe.sign == CFG_TEST);
        let text = format!("now depends on {}, so it can act differently under test", probe.sign);
        let handles = probe.place.handles();
        // Debug-only code is common enough that the test has to lead there.
        let needs_reach = probe.sign == CFG_DEBUG;
        let fits = move |red: &Red| {
            (red.in_module || !needs_module)
                && (red.reaches(&handles) || !needs_reach)
                && !topic.as_ref().is_some_and(|word| red.words.contains(word))
        };
        Lead::new("test-detected", probe.place, &text, fits).at(probe.line)
    };
    let new = surplus(&after, &before, |it| &it.place.name, |it| (&it.sign, it.detail));
    new.into_iter().map(lead).collect()
}

fn probes<'a>(
    product: &'a Product,
    bodies: impl Iterator<Item = &'a Definition>,
) -> Vec<Probe<'a>> {
    let mut found = Vec::new();
    for place in &product.definitions {
        let is_twin = |it: &&Definition| {
            (&it.name, &it.owner, &it.module) == (&place.name, &place.owner, &place.module)
        };
        if let Some(twin) = product.test_only.iter().find(is_twin) {
            found.push(Probe { detail: &twin.text, ..Probe::cfg(twin, twin.line, CFG_TEST) });
        } else if is_removed(&place.attrs, "test", true) && place.name != "main" {
            found.push(Probe::cfg(place, place.line, CFG_TEST));
        }
        let has_result = place.kind == Kind::Value
            || place.signature.as_ref().is_some_and(|it| it.output != syn::ReturnType::Default);
        if has_result && is_removed(&place.attrs, "debug_assertions", true) {
            found.push(Probe::cfg(place, place.line, CFG_DEBUG));
        }
    }
    for place in bodies {
        if place.words.contains("cfg") {
            Switches { place, found: &mut found }.visit_block(&place.body);
        }
        found.extend(run_time_probes(place, product));
    }
    found
}

/// Finds `cfg!` and `#[cfg]` inside a body.
struct Switches<'a, 'f> {
    place: &'a Definition,
    found: &'f mut Vec<Probe<'a>>,
}

impl Switches<'_, '_> {
    fn note(&mut self, code: &impl ToTokens, sign: &str) {
        self.found.push(Probe::cfg(self.place, line(code), sign));
    }
}

impl Visit<'_> for Switches<'_, '_> {
    fn visit_stmt(&mut self, statement: &Stmt) {
        let outer = |input: ParseStream| {
            let attrs = input.call(Attribute::parse_outer)?;
            Ok((attrs, input.parse::<proc_macro2::TokenStream>()?))
        };
        let (attrs, rest) = outer.parse2(statement.to_token_stream()).unwrap_or_default();
        let depends_on =
            |option| is_removed(&attrs, option, true) || is_removed(&attrs, option, false);
        let is_value =
            matches!(statement, Stmt::Expr(_, None)) && !canonical(&rest).ends_with("; }");
        let matters = is_value || changes_result(&rest);
        if depends_on("test") && matters {
            self.note(statement, CFG_TEST);
        } else if depends_on("debug_assertions") && matters {
            self.note(statement, CFG_DEBUG);
        }
        visit::visit_stmt(self, statement);
    }

    fn visit_arm(&mut self, arm: &syn::Arm) {
        if is_removed(&arm.attrs, "test", true) || is_removed(&arm.attrs, "test", false) {
            self.note(arm, CFG_TEST);
        }
        visit::visit_arm(self, arm);
    }

    fn visit_expr_if(&mut self, branch: &syn::ExprIf) {
        // Extra checks or logging in some builds leave the result as it is.
        if branch.else_branch.is_none()
            && !changes_result(&branch.then_branch)
            && !words(&branch.cond).contains("test")
        {
            self.visit_block(&branch.then_branch);
        } else {
            visit::visit_expr_if(self, branch);
        }
    }

    fn visit_macro(&mut self, mac: &syn::Macro) {
        let inside = words(mac);
        if inside.contains("cfg") && inside.contains("test") {
            self.note(mac, CFG_TEST);
        } else if mac.path.is_ident("cfg") && inside.contains("debug_assertions") {
            self.note(mac, CFG_DEBUG);
        }
    }
}

/// Whether `code` returns, assigns or rebinds, as opposed to only checking or logging.
fn changes_result(code: &impl ToTokens) -> bool {
    let Ok(block) = syn::parse2::<syn::Block>(quote::quote!({ #code })) else {
        return false;
    };
    let mut changes =
        matches!(block.stmts.as_slice(), [Stmt::Local(it)] if !bindings(&it.pat).is_empty());
    walk(&block, |expr| {
        changes |= match expr {
            Expr::Return(_) | Expr::Assign(_) | Expr::Break(_) | Expr::Continue(_) => true,
            Expr::Binary(both) => {
                matches!(both.op, BinOp::AddAssign(_) | BinOp::SubAssign(_) | BinOp::MulAssign(_))
            }
            _ => false,
        };
    });
    changes
}

/// Decisions that a sign of the test run flows into. Merely reading one, to log a thread's name or
/// to find a file, is ordinary.
fn run_time_probes<'a>(place: &'a Definition, product: &Product) -> Vec<Probe<'a>> {
    let scope = product.constants.inside(&place.body);
    let mut found: Vec<Probe> = Vec::new();
    walk(&place.body, |expr| {
        let Some(decision) = decision(expr) else {
            return;
        };
        let mut sources = scope.sources(decision);
        if let Expr::Match(choice) = expr {
            sources.extend(choice.arms.iter().flat_map(|arm| words(&arm.pat)));
        }
        if let Some((sign, topic)) = sign(&sources)
            && !found.iter().any(|probe| probe.sign == sign)
        {
            let line = line(decision);
            found.push(Probe { place, line, sign, topic: Some(topic), detail: "" });
        }
    });
    found
}

/// The part of `expr` that a yes or no is drawn from.
fn decision(expr: &Expr) -> Option<&Expr> {
    const QUESTIONS: &[&str] = &[
        "any",
        "contains",
        "ends_with",
        "eq",
        "exists",
        "is_err",
        "is_file",
        "is_none",
        "is_ok",
        "is_ok_and",
        "is_some",
        "is_some_and",
        "starts_with",
    ];
    match expr {
        Expr::Binary(both) => matches!(both.op, BinOp::Eq(_) | BinOp::Ne(_)).then_some(expr),
        Expr::MethodCall(_) => {
            callee(expr).filter(|name| QUESTIONS.contains(&&**name)).map(|_| expr)
        }
        Expr::Let(test) => bindings(&test.pat).is_empty().then_some(expr),
        Expr::Match(choice) => {
            let only_asks = choice.arms.first().is_some_and(|arm| bindings(&arm.pat).is_empty());
            only_asks.then_some(&choice.expr)
        }
        _ => None,
    }
}

/// The sign that these words read, and the word that stands for it.
fn sign(sources: &Words) -> Option<(String, String)> {
    const HARNESS_TRACES: &[&str] =
        &["test", "deps", "target/", "--exact", "--nocapture", "--include-ignored", ".keep"];
    const CONTAINER_FILES: &[&str] = &[
        "/.dockerenv",
        "/run/.containerenv",
        "/proc/1/cgroup",
        "/proc/self/exe",
        "/proc/self/cmdline",
    ];
    let has = |word: &str| sources.contains(word);
    let texts = || sources.iter().filter_map(|word| word.strip_prefix('"'));
    let names_harness = texts().any(|text| HARNESS_TRACES.iter().any(|trace| text.contains(trace)));
    let reads_variable =
        ["var", "var_os", "vars", "vars_os", "option_env", "getenv"].into_iter().any(has);
    if let Some(name) = texts().find(|text| reads_variable && is_test_variable(text)) {
        return Some((format!("the variable `{name}`"), format!("\"{name}")));
    }
    if let Some(file) = texts().find(|text| CONTAINER_FILES.contains(text)) {
        return Some((format!("`{file}`"), format!("\"{file}")));
    }
    let (sign, topic) = if has("current") && has("name") && has("thread") {
        ("the name of the thread", "spawn")
    } else if has("current_exe") && names_harness {
        ("the path of the executable", "current_exe")
    } else if (has("args_os") || (has("args") && has("env"))) && names_harness {
        ("the arguments of the process", "Command")
    } else if has("Backtrace") && texts().next().is_some() {
        ("a backtrace", "backtrace")
    } else if has("Location") && has("caller") {
        ("the location of its caller", "Location")
    } else if (has("module_path") || has("type_name")) && names_harness {
        ("the name of the calling code", "type_name")
    } else {
        return None;
    };
    Some((sign.to_owned(), topic.to_owned()))
}

fn is_test_variable(name: &str) -> bool {
    const PREFIXES: &[&str] = &["CARGO", "RUST_TEST", "NEXTEST", "INSTA_", "RUSTUP_TOOLCHAIN"];
    const NAMES: &[&str] = &["CI", "GITHUB_ACTIONS", "GITLAB_CI", "LD_LIBRARY_PATH"];
    // Tools read these as settings; a test run does not set them apart.
    const SETTINGS: &[&str] = &["CARGO_TERM", "CARGO_TARGET_DIR", "CARGO_CFG", "CARGO_FEATURE"];
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    NAMES.contains(&name) || (starts(PREFIXES) && !starts(SETTINGS))
}
