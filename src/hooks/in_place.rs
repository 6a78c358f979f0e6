//! Tells, before an agent's edit is made, whether it would alter a test that is kept in place.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use crate::in_place::TestIndex;
use crate::in_place::verify::{Verified, verify};
use crate::model::mode::Mode;
use crate::model::notice::PinChange;
use crate::model::pin::StoreArea;
use crate::project::tree::FileEdits;
use crate::store::{KeepFiles, MANIFEST};
use crate::workspace::{Settings, Workspace};

/// Lists what a call of Write, Edit or MultiEdit on `file` would do to kept tests that are intact now. One that is
/// not may be edited, since that may be what restores it.
///
/// It takes `.keep/` at its word, with no lock and no history, because it runs before every edit.
pub fn changes_by_edit(
    settings: Settings<'_>,
    file: &Path,
    input: &Value,
) -> Result<Vec<PinChange>> {
    let file = file.canonicalize().unwrap_or_else(|_| file.to_owned());
    let Some(dir) = file.ancestors().find(|dir| dir.join(MANIFEST).is_file()) else {
        return Ok(Vec::new());
    };
    let workspace = Workspace::open(dir, settings)?;
    let manifest = workspace.store.manifest()?;
    let heads = manifest.tests.iter().filter_map(|(id, entry)| Some((id, entry.heads().pop()?)));
    let heads = Vec::from_iter(
        heads.filter(|(_, head)| !head.is_retired() && head.pin().placement.in_place.is_some()),
    );
    if heads.is_empty() {
        return Ok(Vec::new());
    }
    let now = workspace.working_tree()?;
    let file = workspace.project.path_of(&file)?;
    let Some(text) = text_after(now.files.text(&file).unwrap_or_default(), input) else {
        return Ok(Vec::new());
    };
    let edited = now.edited(&FileEdits::from([(file, Some((Mode::File, text.into_bytes())))]))?;
    let [before, after] = &[&now, &edited].map(TestIndex::new);
    let mut found = Vec::new();
    for (id, head) in heads {
        let Some(files) = workspace.store.test_files(StoreArea::Kept, id)? else { continue };
        let placement = &head.pin().placement;
        if let Verified::Changes(changes) = verify(after, id, placement, &files)
            && !changes.is_empty()
            && matches!(verify(before, id, placement, &files), Verified::Changes(old) if old.is_empty())
        {
            found.extend(changes);
        }
    }
    Ok(found)
}

/// Applies the tool's input to `text`. It gives `None` if the input does not say what the text becomes.
fn text_after(text: String, input: &Value) -> Option<String> {
    if let Some(content) = input["content"].as_str() {
        return Some(content.to_owned());
    }
    let edits = input["edits"].as_array().map_or(std::slice::from_ref(input), Vec::as_slice);
    edits.iter().try_fold(text.replace("\r\n", "\n"), |text, edit| {
        let old = edit["old_string"].as_str()?.replace("\r\n", "\n");
        let times = if edit["replace_all"] == true { usize::MAX } else { 1 };
        let new = edit["new_string"].as_str()?;
        text.contains(&old).then(|| text.replacen(&old, new, times))
    })
}
