//! Merging the JSON files of `.keep/` after git could not.

use anyhow::Result;

use super::Keep;
use crate::model::manifest::Manifest;
use crate::model::problem::count;
use crate::model::report::Done;
use crate::os::text;
use crate::store::{KeepFiles, MANIFEST, decisions, json};

impl Keep<'_> {
    pub fn resolve(&self) -> Result<Done> {
        let (_lock, mut done, mut merged) = (self.lock_store()?, Done::default(), Vec::new());
        if let Some(sides) = self.sides(MANIFEST)? {
            let mut manifest = Manifest::default();
            for side in &sides {
                manifest.merge(&json::parse(side, MANIFEST)?);
            }
            self.store.save_manifest(&manifest)?;
            done.step(
                "Merged",
                format!("{MANIFEST}, which now has {}", count(manifest.tests.len(), "test")),
            );
            for (id, _) in manifest.tests.iter().filter(|(_, entry)| entry.heads().len() > 1) {
                done.help.push(format!("both sides changed `{id}`: settle its files, then join the two with `cargo keep accept --keep-edits`"));
            }
            merged.push(MANIFEST);
        }
        if let Some(sides) = self.sides(decisions::PATH)? {
            let all: Vec<_> =
                sides.iter().map(|side| decisions::parse(side)).collect::<Result<_>>()?;
            self.store.save_decisions(all.concat())?;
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

    /// The versions of a file that is in conflict.
    fn sides(&self, path: &str) -> Result<Option<Vec<Vec<u8>>>> {
        // git's index has each side whole. The markers alone may not: git merges the lines around them.
        let mut sides = Vec::new();
        for stage in [2, 3] {
            let name = format!(":{stage}:{}", self.project.in_tree(path));
            sides.extend(
                self.project.git.as_ref().map(|git| git.blob(&name)).transpose()?.flatten(),
            );
        }
        if !sides.is_empty() {
            return Ok(Some(sides));
        }
        let text = self.store.read(path)?.map(|bytes| text::decode(&bytes, path)).transpose()?;
        Ok(text
            .filter(|text| json::has_conflict_markers(text))
            .map(|text| json::conflict_sides(&text).map(String::into_bytes).into()))
    }
}
