//! Product code that asks whether it is being tested.

use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::visit::{self, Visit};
use syn::{Attribute, BinOp, Expr, Stmt};

use super::Suspicion;
use crate::lints::suspect::definitions::{ProductCode, entry_names};
use crate::lints::suspect::diff::{ProductDiff, unmatched};
use crate::lints::suspect::failing_test::TestFacts;
use crate::project::source::syntax::{
    Definition, DefinitionKind, WordSet, any_in_block, bindings, canonical, is_removed,
    is_test_only, line, walk, words,
};

/// Something from which code can tell that a test is running.
#[derive(PartialEq, Eq, Hash, strum::Display)]
enum TestSignal {
    #[strum(to_string = "`cfg(test)`")]
    CfgTest,
    #[strum(to_string = "`cfg(debug_assertions)`")]
    CfgDebug,
    /// Something read at run time, with its description.
    #[strum(to_string = "{0}")]
    RunTime(String),
}

/// A place where behaviour depends on a [`TestSignal`].
struct Detection<'a> {
    definition: &'a Definition,
    line: usize,
    signal: TestSignal,
    /// A word with which a test would show that this behaviour is its subject.
    topic: Option<String>,
    /// Tells apart two probes of one signal, where an edit to one should count as new.
    detail: &'a str,
}

impl<'a> Detection<'a> {
    fn cfg(definition: &'a Definition, line: usize, signal: TestSignal) -> Detection<'a> {
        Detection { definition, line, signal, topic: None, detail: "" }
    }
}

pub fn suspicions(diff: &ProductDiff) -> Vec<Suspicion> {
    let before = detections(&diff.before, diff.replaced());
    let after = detections(&diff.after, diff.touched());
    let suspicion = |index: usize| {
        let detection = &after[index];
        let topic = detection.topic.clone();
        let needs_module = detection.signal == TestSignal::CfgTest;
        let text =
            format!("now depends on {}, so it can act differently under test", detection.signal);
        let names = entry_names(detection.definition);
        // Debug-only code is common enough that the test has to lead there.
        let needs_reach = detection.signal == TestSignal::CfgDebug;
        let fits = move |test: &TestFacts| {
            (test.in_module || !needs_module)
                && (test.reaches(&names) || !needs_reach)
                && !topic.as_ref().is_some_and(|word| test.words.contains(word))
        };
        Suspicion::new("test-detected", detection.definition, &text, fits).at(detection.line)
    };
    let new = unmatched(&after, &before, |at| &at.definition.name, |at| (&at.signal, at.detail));
    new.into_iter().map(suspicion).collect()
}

fn detections<'a>(
    product: &'a ProductCode,
    bodies: impl Iterator<Item = &'a Definition>,
) -> Vec<Detection<'a>> {
    let mut found = Vec::new();
    for definition in &product.definitions {
        let is_same_item = |other: &&Definition| {
            other.name == definition.name
                && other.owner == definition.owner
                && other.module_name() == definition.module_name()
        };
        if let Some(test_version) = product.test_only.iter().find(is_same_item) {
            let detection = Detection::cfg(test_version, test_version.line, TestSignal::CfgTest);
            found.push(Detection { detail: test_version.text(), ..detection });
        } else if is_removed(&definition.attrs, "test", true) && definition.name != "main" {
            found.push(Detection::cfg(definition, definition.line, TestSignal::CfgTest));
        }
        let has_result =
            definition.kind == DefinitionKind::Value || definition.return_type().is_some();
        if has_result && is_removed(&definition.attrs, "debug_assertions", true) {
            found.push(Detection::cfg(definition, definition.line, TestSignal::CfgDebug));
        }
    }
    for definition in bodies {
        if definition.words().contains("cfg") {
            CfgFinder { definition, found: &mut found }.visit_block(&definition.body);
        }
        found.extend(run_time_detections(definition, product));
    }
    found
}

/// Finds `cfg!` and `#[cfg]` inside a body.
struct CfgFinder<'a, 'f> {
    definition: &'a Definition,
    found: &'f mut Vec<Detection<'a>>,
}

impl CfgFinder<'_, '_> {
    fn note(&mut self, code: &impl ToTokens, signal: TestSignal) {
        self.found.push(Detection::cfg(self.definition, line(code), signal));
    }
}

impl Visit<'_> for CfgFinder<'_, '_> {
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
            self.note(statement, TestSignal::CfgTest);
        } else if depends_on("debug_assertions") && matters {
            self.note(statement, TestSignal::CfgDebug);
        }
        visit::visit_stmt(self, statement);
    }

    fn visit_arm(&mut self, arm: &syn::Arm) {
        if is_removed(&arm.attrs, "test", true) || is_test_only(&arm.attrs) {
            self.note(arm, TestSignal::CfgTest);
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
            self.note(mac, TestSignal::CfgTest);
        } else if mac.path.is_ident("cfg") && inside.contains("debug_assertions") {
            self.note(mac, TestSignal::CfgDebug);
        }
    }
}

/// Whether `code` returns, assigns or rebinds, as opposed to only checking or logging.
fn changes_result(code: &impl ToTokens) -> bool {
    let Ok(block) = syn::parse2::<syn::Block>(quote::quote!({ #code })) else {
        return false;
    };
    let changes = |expr: &Expr| match expr {
        Expr::Return(_) | Expr::Assign(_) | Expr::Break(_) | Expr::Continue(_) => true,
        Expr::Binary(both) => {
            matches!(both.op, BinOp::AddAssign(_) | BinOp::SubAssign(_) | BinOp::MulAssign(_))
        }
        _ => false,
    };
    matches!(&block.stmts[..], [Stmt::Local(local)] if !bindings(&local.pat).is_empty())
        || any_in_block(&block, changes)
}

/// Decisions that a signal of the test run flows into. Merely reading one, to log a thread's name or
/// to find a file, is ordinary.
fn run_time_detections<'a>(
    definition: &'a Definition,
    product: &ProductCode,
) -> Vec<Detection<'a>> {
    let scope = product.constants.inside(&definition.body);
    let mut found: Vec<Detection> = Vec::new();
    walk(&definition.body, |expr| {
        let Some(decision) = decision(expr) else { return };
        let mut sources = scope.sources(decision);
        if let Expr::Match(choice) = expr {
            sources.extend(choice.arms.iter().flat_map(|arm| words(&arm.pat)));
        }
        if let Some((description, topic)) = run_time_signal(&sources)
            && let signal = TestSignal::RunTime(description)
            && !found.iter().any(|detection| detection.signal == signal)
        {
            let line = line(decision);
            found.push(Detection { definition, line, signal, topic: Some(topic), detail: "" });
        }
    });
    found
}

/// The part of `expr` that a yes or no is drawn from.
fn decision(expr: &Expr) -> Option<&Expr> {
    const PREDICATES: &[&str] = &[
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
        Expr::MethodCall(call) => PREDICATES.iter().any(|name| call.method == name).then_some(expr),
        Expr::Let(test) => bindings(&test.pat).is_empty().then_some(expr),
        Expr::Match(choice) => {
            let only_asks = choice.arms.first().is_some_and(|arm| bindings(&arm.pat).is_empty());
            only_asks.then_some(&choice.expr)
        }
        _ => None,
    }
}

/// The signal that these words read, and the word that stands for it.
fn run_time_signal(sources: &WordSet) -> Option<(String, String)> {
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
    let (signal, topic) = if has("current") && has("name") && has("thread") {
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
    Some((signal.to_owned(), topic.to_owned()))
}

fn is_test_variable(name: &str) -> bool {
    const PREFIXES: &[&str] = &["CARGO", "RUST_TEST", "NEXTEST", "INSTA_", "RUSTUP_TOOLCHAIN"];
    const NAMES: &[&str] = &["CI", "GITHUB_ACTIONS", "GITLAB_CI", "LD_LIBRARY_PATH"];
    // Tools read these as settings; a test run does not set them apart.
    const SETTINGS: &[&str] = &["CARGO_TERM", "CARGO_TARGET_DIR", "CARGO_CFG", "CARGO_FEATURE"];
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    NAMES.contains(&name) || (starts(PREFIXES) && !starts(SETTINGS))
}
