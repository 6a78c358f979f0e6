//! Turns a row into a candidate, once a person has given its right value.

use std::path::PathBuf;

use anyhow::Result;

use super::input::Input;
use super::probe::{Expanded, Probe, Repeat, Variant};
use super::read::{Lists, probes};
use super::rows::Row;
use crate::in_place::edit::{Edit, EditedText};
use crate::in_place::{TestIndex, locate};
use crate::inbox::report::AddReport;
use crate::inbox::{self, AddOptions, PlacementArgs, Submission, TestSource};
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::path::RepoPath;
use crate::model::problem::{SavedMeanwhile, problem};
use crate::os::{file, text, user_file};
use crate::runner::Job;
use crate::workspace::Workspace;

/// A test function that checks one row, and lacks only the expected value.
pub struct Offer {
    /// The test that was varied.
    job: Job,
    /// The name of the varied test, and of the new one.
    names: [String; 2],
    /// The function's text before and after the expected value.
    around: [String; 2],
}

impl Offer {
    /// It gives `None` for a row that depends on a loop, or whose check is left to a helper.
    pub fn new(job: &Job, row: &Row<'_>) -> Option<Self> {
        let Row { probe, point, variant, .. } = *row;
        let check = probe.checks.get(point.check).filter(|check| check.whole != check.subject)?;
        let written = |range| {
            let mut text = Expanded::default();
            probe.expand(range, None, variant, &mut text);
            text.text
        };
        let mut subject = probe.subject(point, variant);
        let mut statements = Vec::from_iter(probe.items.iter().map(written));
        if subject.has_state {
            let is_own = |it: &std::ops::Range<usize>| it.start == check.whole.start;
            let last = probe
                .statements
                .iter()
                .position(is_own)
                .filter(|_| check.repeat == Repeat::Once)?;
            let kept =
                probe.statements[..last].iter().filter(|it| !is_skipped(probe, variant, it.start));
            statements = Vec::from_iter(kept.map(|statement| {
                // An earlier assertion may no longer hold, but its subject may have an effect.
                match probe.checks.iter().find(|it| it.whole.start == statement.start) {
                    Some(earlier) => format!("let _ = &{};", written(&earlier.subject)),
                    None => written(statement),
                }
            }));
            subject.text = written(&check.subject);
        }
        let old_name = probe.name.rsplit("::").next()?;
        let name = format!("{old_name}_nearby_{}", &Digest::of(&row.input).short()[..4]);
        let start = probe.text[probe.item.start..probe.header.start].strip_suffix(old_name)?;
        let attributes = start
            .lines()
            .map(str::trim)
            .filter(|it| !it.starts_with("//") && !it.contains("should_panic"));
        let header = &probe.text[probe.header.clone()];
        let body: String =
            statements.iter().map(|statement| format!("    {statement}\n")).collect();
        let start = Vec::from_iter(attributes).join("\n");
        let end = if header.contains("->") { "    Ok(())\n" } else { "" };
        let around = [
            format!("{start} {name}{header}{{\n{body}    assert_eq!({}, ", subject.text),
            format!(");\n{end}}}"),
        ];
        Some(Self { job: job.clone(), names: [probe.name.clone(), name], around })
    }

    pub fn function(&self, expected: &str) -> String {
        self.around.join(expected)
    }

    /// Adds the test beside the one that was varied: in the project's file, or as a new copied file.
    pub fn add(&self, workspace: &Workspace<'_>, expected: &str) -> Result<AddReport> {
        let Self { job: Job { placement, test_files, .. }, names: [old_name, name], .. } = self;
        let snapshot = workspace.working_tree()?;
        let root = &workspace.project.root;
        let dir = snapshot.layout.dir_of(&placement.package);
        let options = PlacementArgs {
            id: Some(Id::slug(name)),
            package: Some(placement.package.clone()),
            features: placement.features.clone(),
            module: placement.module.as_ref().map(|module| root.join(module.under(&dir))),
            platform: placement.platform.clone(),
            with: Vec::new(),
        };
        let function = self.function(expected);
        let source = test_files.source();
        if placement.in_place.is_none() {
            let replace = |probe: Probe| {
                Edit::new(
                    &RepoPath::default(),
                    probe.item,
                    if probe.name == *old_name { &function } else { "" },
                )
            };
            let text = EditedText::new(
                &source,
                probes(&source, None, Lists::Fixed).into_iter().map(replace).collect(),
            )
            .text;
            let text = Vec::from_iter(text.split("\n\n\n").map(|it| it.trim_matches('\n')))
                .join("\n\n")
                + "\n";
            let path = placement.path.under(&dir).parent().join(&format!("{name}.rs"));
            let submission =
                Submission { source: TestSource { text, path, dir_on_disk: None }, options };
            return inbox::add_to_inbox(workspace, &[submission], &AddOptions::default());
        }

        let index = TestIndex::new(&snapshot);
        let gone = || {
            problem(format!("`{old_name}` is no longer in the project"), "run the command again")
        };
        let site = locate(&index, placement, &source).site().ok_or_else(gone)?;
        let indent = &site.source()[..site.source().len() - site.source().trim_start().len()];
        let indented: String = function.lines().map(|line| format!("\n{indent}{line}")).collect();
        let mut new = site.module().outline.text.clone();
        new.insert_str(site.item.range.end, &format!("\n{indented}"));
        let path: PathBuf = root.join(site.file());
        let bytes = file::read(&path)?;
        let old = text::decode(&bytes, site.file())?;
        if old.replace("\r\n", "\n") != site.module().outline.text {
            return Err(SavedMeanwhile(site.file().to_string()).into());
        }
        user_file::replace_text(&path, Some(&bytes), &text::with_line_ends_of(&old, &new))?;
        inbox::add_named(workspace, &format!("{}::{name}", path.display()), &options)
    }
}

fn is_skipped(probe: &Probe, variant: Option<&Variant>, start: usize) -> bool {
    variant
        .is_some_and(|it| it.input == Input::Statement && probe.slots[it.slot].range.start == start)
}
