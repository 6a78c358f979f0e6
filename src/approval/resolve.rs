//! `cargo keep resolve`: merging the JSON files of `.keep/` after git could not.

use anyhow::Result;

use crate::model::manifest::Manifest;
use crate::model::problem::count;
use crate::os::text;
use crate::store::decisions::{self, Decisions};
use crate::store::{KeepFiles, MANIFEST, format, json};
use crate::ui::action_log::{ActionLog, StepKind};
use crate::workspace::Workspace;

/// The versions of a file that is in conflict.
struct ConflictSides {
    base: Option<Vec<u8>>,
    ours: Option<Vec<u8>>,
    theirs: Option<Vec<u8>>,
}

pub fn resolve(workspace: &Workspace<'_>) -> Result<ActionLog> {
    let store = workspace.lock()?;
    let mut log = ActionLog::default();
    let mut merged = Vec::new();
    if let Some(ConflictSides { base, ours, theirs }) = conflict_sides(workspace, MANIFEST)? {
        let parse = |side: Option<Vec<u8>>| {
            side.map_or(Ok(Manifest::default()), |bytes| format::parse(&bytes, MANIFEST))
        };
        let mut manifest = parse(ours)?;
        manifest.merge(&parse(theirs)?, &parse(base)?);
        store.save_manifest(&manifest)?;
        let tests = count(manifest.tests.len(), "test");
        log.step(StepKind::Merged, format!("{MANIFEST}, which now has {tests}"));
        for (id, _) in manifest.tests.iter().filter(|(_, entry)| entry.heads().len() > 1) {
            log.help.push(format!(
                "both sides changed `{id}`: resolve the conflict in that test, run `cargo keep \
                 approve`, and stage the test with all of .keep"
            ));
        }
        merged.push(MANIFEST);
    }
    if let Some(ConflictSides { ours, theirs, .. }) = conflict_sides(workspace, decisions::PATH)? {
        let mut all = Decisions::default();
        for side in ours.iter().chain(&theirs) {
            let side = Decisions::parse(side)?;
            all.decisions.extend(side.decisions);
            all.answers.extend(side.answers);
        }
        store.save_settled(all)?;
        log.step(StepKind::Merged, decisions::PATH);
        merged.push(decisions::PATH);
    }
    if merged.is_empty() {
        log.step(StepKind::Unchanged, "no file in .keep/ has a conflict that this can merge");
    } else {
        log.help.push(format!("run `git add {}`, then finish the merge", merged.join(" ")));
    }
    Ok(log)
}

fn conflict_sides(workspace: &Workspace<'_>, path: &str) -> Result<Option<ConflictSides>> {
    // git's index has each side whole. The markers alone may not: git merges the lines around them.
    let stage = |number: u8| {
        let name = format!(":{number}:{}", workspace.project.workspace.join(path));
        workspace.project.git.as_ref().map_or(Ok(None), |git| git.blob(&name))
    };
    let sides = ConflictSides { base: stage(1)?, ours: stage(2)?, theirs: stage(3)? };
    if sides.ours.is_some() || sides.theirs.is_some() {
        return Ok(Some(sides));
    }
    let text = workspace.store.read(path)?.map(|bytes| text::decode(&bytes, path)).transpose()?;
    Ok(text.filter(|text| json::has_conflict_markers(text)).map(|text| {
        let [ours, theirs] = json::conflict_sides(&text).map(|side| Some(side.into_bytes()));
        ConflictSides { base: None, ours, theirs }
    }))
}
