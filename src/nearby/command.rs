//! `prove --nearby`: the tables of kept tests, and the key that makes a candidate of a row.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::{Examined, FixedJob, examine};
use crate::check::notices::failures_of;
use crate::check::{self, CheckArgs};
use crate::in_place::TestIndex;
use crate::in_place::revert::changed_product;
use crate::model::names::choose_all;
use crate::model::nearby::{NearbyRow, NearbyTable};
use crate::model::notice::Notice;
use crate::model::outcome::{SandboxKind, shorten};
use crate::project::source::syntax::{expression_list, lex, with_deep_stack};
use crate::project::tree::{Snapshot, Tree};
use crate::prove::{OldCodeRunner, try_each_source};
use crate::ui::json::{NearbyTablesJson, NoticeJson};
use crate::ui::terminal::Terminal;
use crate::ui::{Report, ask, fields, notices};
use crate::workspace::{Invocation, Workspace};

/// The most columns of an input and its results that fit beside each other.
const ONE_LINE: usize = 62;

pub fn run(invocation: &Invocation, ids: &[String]) -> Result<NearbyReport> {
    let workspace = &invocation.workspace()?;
    let examined = examine_kept(workspace, ids)?;
    let terminal = invocation.terminal;
    for test in examined.iter().filter(|_| terminal.is_interactive()) {
        show(&test.table, terminal);
        notices::show(&test.signs, &[], terminal);
        offer_rows(workspace, terminal, test)?;
    }
    Ok(NearbyReport {
        notices: examined.iter().flat_map(|test| test.signs.clone()).collect(),
        tables: examined.into_iter().map(|test| test.table).collect(),
        sandbox: workspace.sandbox_kind(),
        was_shown: terminal.is_interactive(),
    })
}

fn examine_kept(workspace: &Workspace<'_>, ids: &[String]) -> Result<Vec<Examined>> {
    check::check(workspace, &CheckArgs { pins_only: true, ..CheckArgs::default() })?
        .require_pins()?;
    let audit = workspace.audit(&workspace.lock()?)?;
    let chosen = choose_all(ids, &audit.names(audit.kept.keys()), "kept test")?;
    let kept = audit.kept.iter().filter(|(id, _)| chosen.contains(id));
    let tests =
        Vec::from_iter(kept.map(|(id, kept)| FixedJob::kept(id, kept, failures_of(kept, None))));
    let config = &workspace.config()?;
    let runner = &workspace.runner()?;
    let snapshot = workspace.snapshot(&Tree::Working, config)?;
    let runner = OldCodeRunner { workspace, runner, config, today: &TestIndex::new(&snapshot) };
    let no_bug = "it was never seen to fail, so there is no code with its bug to compare with";
    let mut examined =
        Vec::from_iter(tests.iter().map(|it| Examined::without_rows(&it.job.id, no_bug.into())));
    let mut try_on = |tree: Result<&Snapshot, String>, due: &[usize]| {
        let due_tests = Vec::from_iter(due.iter().map(|at| &tests[*at]));
        let found = match tree {
            Ok(tree) => examine(runner, tree, &due_tests)?,
            Err(why) => due_tests
                .iter()
                .map(|it| Examined::without_the_bug(&it.job.id, why.clone()))
                .collect(),
        };
        due.iter().zip(found).for_each(|(at, found)| examined[*at] = found);
        anyhow::Ok(due.iter().map(|at| !examined[*at].needs_other_code).collect())
    };

    // A fix that is part of the change is best compared with the base.
    let trunk = workspace.trunk()?;
    let base = trunk
        .merge_base
        .clone()
        .map(|base| workspace.snapshot(&Tree::Commit(base), config))
        .transpose()?;
    let mut open = Vec::from_iter(0..tests.len());
    if let Some(base) = base.filter(|base| !changed_product(base, &snapshot).is_empty()) {
        let settled: Vec<bool> = try_on(Ok(&base), &open)?;
        open.retain(|at| !settled[*at]);
    }
    let records = Vec::from_iter(
        open.iter().map(|at| (&tests[*at].job.id, &audit.kept[&tests[*at].job.id].head.content)),
    );
    try_each_source(runner, &trunk, &records, |_, tree, due| {
        try_on(tree, &Vec::from_iter(due.iter().map(|at| open[*at])))
    })?;
    Ok(examined)
}

fn show(NearbyTable { id, own, rows, remark }: &NearbyTable, terminal: &Terminal) {
    let Some(own) = own else {
        return terminal
            .warning("No rows", format!("{id}: {}", remark.as_deref().unwrap_or_default()));
    };
    let shown = Vec::from_iter(rows.iter().filter(|row| row.shown));
    let result = |NearbyRow { before, after, .. }: &NearbyRow| match before == after {
        true => format!("{}   unchanged", shorten(before, 200)),
        false => format!("{} -> {}", shorten(before, 200), shorten(after, 200)),
    };
    let widest = |text: &dyn Fn(&NearbyRow) -> String| {
        shown.iter().chain([&own]).map(|row| text(row).chars().count()).max().unwrap_or(0)
    };
    let width = widest(&|row| row.input.clone());
    let line = |row: &NearbyRow| match width + widest(&result) <= ONE_LINE {
        true => format!("{:width$}   {}", row.input, result(row)),
        false => format!("{}\n    {}", shorten(&row.input, 300), result(row)),
    };
    terminal.neutral("Nearby", id.as_str());
    terminal.faint(format!("  {}   (the test)", line(own)));
    for (number, row) in (1..).zip(&shown) {
        terminal.detail(format!("{number} {}", line(row)));
    }
    remark.iter().for_each(|remark| terminal.faint(remark));
}

fn offer_rows(workspace: &Workspace<'_>, terminal: &Terminal, test: &Examined) -> Result<()> {
    while !test.offers.is_empty() {
        terminal.help("press the number of a wrong row to make a test of it, or Enter to go on");
        let number = ask::key()?.and_then(|key| key.to_digit(10)?.checked_sub(1));
        let Some((offer, row)) =
            number.and_then(|at| test.offers.iter().zip(&test.table.rows).nth(at as usize))
        else {
            break;
        };
        let Some(offer) = offer else {
            terminal.warning(
                "Skipped",
                "this row depends on a loop or a helper, so write its test yourself",
            );
            continue;
        };
        let question =
            format!("The right value of {}, as Rust (Enter to go back)", shorten(&row.input, 200));
        let expected = ask::line(terminal, &crate::ui::text::plain(&question), true)?;
        match with_deep_stack(|| lex(&expected).and_then(expression_list).map(|list| list.len())) {
            Some(0) => {}
            Some(1) => {
                terminal.detail(offer.function(&expected));
                offer.add(workspace, &expected)?.show(terminal);
            }
            _ => terminal.warning("Skipped", format!("`{expected}` is not one Rust expression")),
        }
    }
    Ok(())
}

pub struct NearbyReport {
    tables: Vec<NearbyTable>,
    notices: Vec<Notice>,
    sandbox: SandboxKind,
    /// Whether a person has been shown each table already.
    was_shown: bool,
}

impl Report for NearbyReport {
    fn show(&self, terminal: &Terminal) {
        if !self.was_shown {
            self.tables.iter().for_each(|table| show(table, terminal));
            notices::show(&self.notices, &[], terminal);
        }
    }

    fn json(&self) -> Value {
        let tables = NearbyTablesJson::new(&self.tables);
        fields(NearbyJson {
            tables,
            notices: NoticeJson::all(&self.notices, &[]),
            sandbox: self.sandbox,
        })
    }
}

#[derive(Serialize, JsonSchema)]
pub struct NearbyJson<'a> {
    #[serde(flatten)]
    tables: NearbyTablesJson<'a>,
    notices: Vec<NoticeJson<'a>>,
    sandbox: SandboxKind,
}
