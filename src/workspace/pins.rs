//! Reads and adds records under the lock of `.keep/`.

use anyhow::Result;

use super::Workspace;
use crate::audit::trunk::Trunk;
use crate::audit::{self, AuditScope};
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::manifest::Manifest;
use crate::model::pin::StoreArea;
use crate::model::problem::problem;
use crate::model::record::{Author, Record};
use crate::model::report::Dispute;
use crate::project::cargo::manifest::package_key;
use crate::store::ledger::LocalRecord;
use crate::store::{LockedStore, Store};
use crate::trust::Audit;

impl Workspace<'_> {
    /// Waits for the lock of `.keep/`, which is not re-entrant. A function that is given a [`LockedStore`]
    /// never calls this, and never waits for a [`crate::runner::Runner`].
    pub fn lock(&self) -> Result<LockedStore> {
        self.store.lock(&self.checkout.store_lock, self.frontend)
    }

    /// Judges the working tree's pins, which stay as they are for as long as `store` lives.
    pub fn audit(&self, store: &LockedStore) -> Result<Audit> {
        let audit = audit::audit(&self.scope(store, &self.trunk()?))?;
        // A `retire` that was killed may have left the files. They go only if the ledger has them.
        for (id, record) in audit.approved.iter().filter_map(|(id, all)| Some((id, all.last()?))) {
            if record.is_retired()
                && audit.heads(id) == [record]
                && self.ledger.has(&record.hash)
                && let Ok(Some(files)) = store.test_files(StoreArea::Kept, id)
                && files
                    .parts()
                    .all(|(_, bytes)| self.ledger.blobs().get(&Digest::of(bytes)).is_some())
            {
                let _ = store.remove_test_files(StoreArea::Kept, id);
            }
        }
        Ok(audit)
    }

    /// Fails if `cargo publish` would upload `.keep/`. A registry demands a description, so a package with none is safe.
    pub fn require_unpublished_store(&self) -> Result<()> {
        let text = std::fs::read_to_string(self.project.workspace_root().join("Cargo.toml"))
            .unwrap_or_default();
        let manifest = text.parse().unwrap_or_default();
        let key = |name| package_key(&manifest, name).map(ToString::to_string);
        let is_left_out =
            key("exclude").is_some_and(|list| list.contains(".keep") || list.contains(".*"));
        let is_private = key("publish").is_some_and(|it| it == "false" || it == "[]");
        if key("description").is_none() || key("include").is_some() || is_left_out || is_private {
            return Ok(());
        }
        let message =
            "`cargo publish` would upload .keep/, whose records have names and e-mail addresses";
        Err(problem(message, "put `exclude = [\".keep\"]` under [package] in Cargo.toml"))
    }

    /// The disputes that no later record has answered.
    pub fn disputes(&self, store: &LockedStore) -> Result<Vec<Dispute>> {
        let mut disputes = self.ledger.disputes(&self.project.worktree_identity())?;
        if !disputes.is_empty() {
            let audit = self.audit(store)?;
            disputes.retain(|dispute| {
                audit.baseline(&dispute.id).is_some_and(|record| record.hash == dispute.record)
            });
        }
        Ok(disputes)
    }

    pub fn scope<'s>(&'s self, store: &'s Store, trunk: &'s Trunk) -> AuditScope<'s> {
        AuditScope {
            project: &self.project,
            home: &self.home,
            checkout: &self.checkout,
            ledger: &self.ledger,
            files: store,
            trunk,
            is_working_tree: true,
        }
    }

    pub fn author(&self) -> Result<Author> {
        audit::author::author(&self.project, self.frontend.is_interactive())
    }

    /// Adds records, whose files are in place already. The order of the writes makes an interruption harmless:
    /// the ledger learns of an approval before the manifest has it, and demands a record only afterwards.
    pub fn record(
        &self,
        store: &LockedStore,
        mut manifest: Manifest,
        records: &[(Id, Record)],
    ) -> Result<()> {
        for (id, record) in records {
            self.ledger.add_record(record)?;
            manifest.insert(id, record.clone());
        }
        store.save_manifest(&manifest)?;
        if records.is_empty() {
            return Ok(());
        }
        let branch = audit::branch_of(&self.project)?;
        let local = records.iter().map(|(id, record)| LocalRecord {
            id: id.clone(),
            hash: record.hash.clone(),
            branch: branch.clone(),
        });
        self.ledger.add_local_records(&self.project.worktree_identity(), local.collect())
    }
}
