//! Fills in `[suite]` from what the project already says about its tests.

use std::collections::BTreeSet;

use anyhow::Result;

use super::plan::uses_nextest;
use crate::lints::ci_config;
use crate::model::path::{self, RepoPath};
use crate::os::{file, text, user_file};
use crate::project::tree::{Snapshot, Tree};
use crate::store::config;
use crate::store::config::suite::SuiteConfig;
use crate::ui::action_log::{ActionLog, StepKind};
use crate::ui::ask;
use crate::ui::terminal::Terminal;
use crate::workspace::Workspace;

const GUIDES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md"];
const START: &str = "<!-- cargo-keep testing: start -->";
const END: &str = "<!-- cargo-keep testing: end -->";
const ADVICE: &str = "\
## Testing

- `cargo keep suite` runs the project's tests in a sandbox, and groups the failures by cause.
- `cargo keep suite --base REV` also refuses a test that is gone or newly ignored since REV.
- `cargo keep check` runs the kept regression tests. Fix the code, and never edit `.keep/`.
- `cargo keep flake NAME` finds out why a test is unreliable. Do not add a retry or a sleep.";

/// Fills in `[suite]`. With nobody to ask, it takes what it finds, and what is set already stays
/// unless the user asks to `reset` it.
pub fn configure(workspace: &Workspace<'_>, terminal: &Terminal, reset: bool) -> Result<ActionLog> {
    let config = workspace.config()?;
    let snapshot = workspace.snapshot(&Tree::Working, &config)?;
    let found = detect(&snapshot);
    let mut new = config.suite.clone();
    if reset {
        // Removals are a record of decisions, which cannot be found again.
        new = SuiteConfig { removed: new.removed, ..SuiteConfig::default() };
    }
    let mut log = ActionLog::default();
    let mut takes = |what: &str, found: &str, is_set: bool| {
        let in_place = if is_set { ", in place of what is set" } else { "" };
        let question = format!("Use `{found}` {what}{in_place}?");
        let answer =
            if terminal.is_interactive() { ask::confirm(terminal, &question)? } else { !is_set };
        let step = if answer { StepKind::Found } else { StepKind::Skipped };
        log.step(step, format!("`{found}` {what}"));
        anyhow::Ok(answer)
    };
    let chooses = |suite: &SuiteConfig| !suite.args.is_empty() || !suite.features.is_empty();
    let is_same = (&found.args, &found.features) == (&new.args, &new.features);
    if chooses(&found)
        && !is_same
        && takes("to choose the tests", &as_cargo_test(&found), chooses(&new))?
    {
        new.args = found.args;
        new.features = found.features;
    }
    new.isolate = new.isolate.or(found.isolate);
    for (what, held, found) in [
        ("to lint", &mut new.lint, found.lint),
        ("to check types", &mut new.type_check, found.type_check),
        ("for end-to-end tests", &mut new.e2e, found.e2e),
    ] {
        if let Some(line) = found.filter(|line| Some(line) != held.as_ref())
            && takes(what, &line, held.is_some())?
        {
            *held = Some(line);
        }
    }

    let store = workspace.lock()?;
    let has_changed = store.save_suite(&config.suite, &new)?;
    log.step(written(has_changed), format!("[suite] in {}", config::PATH));
    update_guide(workspace, &new, &mut log)?;
    if (&new.lint, &new.type_check) != (&config.suite.lint, &config.suite.type_check) {
        log.help.push(
            "`fix` succeeds only if these commands pass; `cargo keep suite --lint` shows \
             whether they do"
                .into(),
        );
    }
    Ok(log)
}

fn written(has_changed: bool) -> StepKind {
    if has_changed { StepKind::Wrote } else { StepKind::Unchanged }
}

/// Writes the Testing block to the guide that has one, or else to the first guide that exists.
fn update_guide(workspace: &Workspace<'_>, suite: &SuiteConfig, log: &mut ActionLog) -> Result<()> {
    let mut guides = Vec::new();
    let places = [workspace.project.workspace.as_str(), ""]
        .map(|dir| GUIDES.map(|name| path::join(dir, name)));
    for name in places.iter().flatten() {
        // One is often a symlink to another.
        if file::first_symlink_ancestor(&workspace.project.root, name).is_some() {
            continue;
        }
        let full = file::join_no_symlinks(&workspace.project.root, name)?;
        if let Some(bytes) = file::read_if_present(&full)?.filter(|_| !full.is_symlink()) {
            let text = text::decode(&bytes, name)?;
            guides.push((name, full, bytes, text));
        }
    }
    let guide = guides.iter().find(|(.., text)| text.contains(START)).or(guides.first());
    let Some((name, full, bytes, old)) = guide else { return Ok(()) };
    let Some(new) = with_block(old, &block(suite)) else {
        let fact = format!("{name}, whose Testing block lacks its last line, {END}");
        log.step(StepKind::Skipped, fact);
        return Ok(());
    };
    if new != *old {
        user_file::replace_text(full, Some(bytes), &new)?;
    }
    log.step(written(new != *old), format!("the Testing block in {name}"));
    Ok(())
}

fn detect(snapshot: &Snapshot) -> SuiteConfig {
    let is_workflow = |file: &&RepoPath| file.ends_with(".yml") || file.ends_with(".yaml");
    let gitlab = ".gitlab-ci.yml".into();
    let workflows =
        snapshot.files.under(&".github/workflows".into()).filter(is_workflow).chain([&gitlab]);
    let texts: Vec<String> = workflows.filter_map(|file| snapshot.files.text(file)).collect();
    let found = ci_config::read(&texts, &snapshot.layout.workspace);
    // Without its features, cargo leaves such a test out and does not say so.
    let mut required = BTreeSet::new();
    let has_several = snapshot.layout.members().count() > 1;
    for package in snapshot.layout.members().filter(|_| found.test.is_none()) {
        let qualifier = format!("{}/", package.name);
        for name in package.tests.iter().flat_map(|(_, features)| features) {
            let prefix = if has_several && !name.contains('/') { &qualifier } else { "" };
            required.insert(format!("{prefix}{name}"));
        }
    }
    let (features, args) = found.test.unwrap_or_default();
    SuiteConfig {
        features: features.into_iter().chain(required).collect(),
        args,
        isolate: (found.uses_nextest || uses_nextest(snapshot)).then_some(true),
        lint: found.lint,
        type_check: found.type_check,
        e2e: found.e2e,
        ..SuiteConfig::default()
    }
}

fn as_cargo_test(suite: &SuiteConfig) -> String {
    let mut line = "cargo test".to_owned();
    let features = format!("--features={}", suite.features.join(","));
    for word in (!suite.features.is_empty()).then_some(&features).into_iter().chain(&suite.args) {
        line += &format!(" {}", text::shell_word(word));
    }
    line
}

fn block(suite: &SuiteConfig) -> String {
    let mut lines = vec![ADVICE.to_owned()];
    let tests = suite.command.clone().unwrap_or_else(|| as_cargo_test(suite));
    let commands = [
        ("Tests", &Some(tests)),
        ("Lint", &suite.lint),
        ("Type check", &suite.type_check),
        ("End to end", &suite.e2e),
    ];
    for (name, line) in commands.iter().filter_map(|(name, line)| Some((name, line.as_ref()?))) {
        let line = line.replace(['\n', '\r'], " ").replace("<!--", "<! --");
        let ticks = "`".repeat(line.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
        let gap = if ticks.len() > 1 { " " } else { "" };
        lines.push(format!("- {name}: {ticks}{gap}{line}{gap}{ticks}"));
    }
    format!("{START}\n{}\n{END}", lines.join("\n"))
}

/// `None` if there is no telling where the old block ends.
fn with_block(guide: &str, block: &str) -> Option<String> {
    let ends = |text: &str| text::with_line_ends_of(guide, text);
    Some(match guide.split_once(START) {
        Some((before, rest)) => format!("{before}{}{}", ends(block), rest.split_once(END)?.1),
        None if guide.is_empty() => format!("{block}\n"),
        None if guide.ends_with('\n') => format!("{guide}{}", ends(&format!("\n{block}\n"))),
        None => format!("{guide}{}", ends(&format!("\n\n{block}\n"))),
    })
}
