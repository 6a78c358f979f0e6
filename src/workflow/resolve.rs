//! Merging the JSON files of `.keep/` after git could not.

use anyhow::Result;

use super::Workspace;
use crate::model::manifest::Manifest;
use crate::model::problem::count;
use crate::model::report::ActionLog;
use crate::os::text;
use crate::store::decisions::{self, Decisions};
use crate::store::{KeepFiles, MANIFEST, json};

/// The versions of a file that is in conflict.
struct Sides {
    base: Option<Vec<u8>>,
    ours: Option<Vec<u8>>,
    theirs: Option<Vec<u8>>,
}

impl Workspace<'_> {
    pub fn resolve(&self) -> Result<ActionLog> {
        let (_lock, mut done, mut merged) = (self.lock_store()?, ActionLog::default(), Vec::new());
        if let Some(Sides { base, ours, theirs }) = self.sides(MANIFEST)? {
            let parse = |side: Option<Vec<u8>>| {
                side.map_or(Ok(Manifest::default()), |bytes| json::parse(&bytes, MANIFEST))
            };
            let mut manifest = parse(ours)?;
            manifest.merge(&parse(theirs)?, &parse(base)?);
            self.store.save_manifest(&manifest)?;
            done.step(
                "Merged",
                format!("{MANIFEST}, which now has {}", count(manifest.tests.len(), "test")),
            );
            for (id, _) in manifest.tests.iter().filter(|(_, entry)| entry.heads().len() > 1) {
                done.help.push(format!(
                    "both sides changed `{id}`: settle its files, then join the two with `cargo \
                     keep accept --keep-edits`"
                ));
            }
            merged.push(MANIFEST);
        }
        if let Some(Sides { ours, theirs, .. }) = self.sides(decisions::PATH)? {
            let mut all = Decisions::default();
            for side in ours.iter().chain(&theirs) {
                let side = Decisions::parse(side)?;
                all.decisions.extend(side.decisions);
                all.answers.extend(side.answers);
            }
            self.store.save_settled(all)?;
            done.step("Merged", decisions::PATH);
            merged.push(decisions::PATH);
        }
        if merged.is_empty() {
            done.step("Unchanged", "no file in .keep/ has a conflict that this can merge");
        } else {
            done.help.push(format!("run `git add {}`, then finish the merge", merged.join(" ")));
        }
        Ok(done)
    }

    fn sides(&self, path: &str) -> Result<Option<Sides>> {
        // git's index has each side whole. The markers alone may not: git merges the lines around them.
        let stage = |number: u8| {
            let name = format!(":{number}:{}", self.project.in_tree(path));
            anyhow::Ok(self.project.git.as_ref().map(|git| git.blob(&name)).transpose()?.flatten())
        };
        let sides = Sides { base: stage(1)?, ours: stage(2)?, theirs: stage(3)? };
        if sides.ours.is_some() || sides.theirs.is_some() {
            return Ok(Some(sides));
        }
        let text = self.store.read(path)?.map(|bytes| text::decode(&bytes, path)).transpose()?;
        Ok(text.filter(|text| json::has_conflict_markers(text)).map(|text| {
            let [ours, theirs] = json::conflict_sides(&text).map(|side| Some(side.into_bytes()));
            Sides { base: None, ours, theirs }
        }))
    }
}
