//! The manifest, `.keep/accepted-tests.json`, holds every kept test as a chain of records.

use std::collections::{BTreeMap, BTreeSet};

use super::digest::Digest;
use super::id::Id;
use super::record::{Author, Record, Signature};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Manifest {
    pub tests: BTreeMap<Id, ManifestEntry>,
    /// Approved changes to `.keep/allowed_signers`.
    pub signers: Vec<SignersChange>,
}

impl Manifest {
    pub fn records(&self) -> impl Iterator<Item = (&Id, &Record)> {
        self.tests.iter().flat_map(|(id, entry)| entry.0.iter().map(move |record| (id, record)))
    }

    /// The records that match their hashes. The rules treat any other as absent.
    pub fn intact_records(&self) -> impl Iterator<Item = (&Id, &Record)> {
        self.records().filter(|(id, record)| record.is_intact(id))
    }

    pub fn hashes(&self) -> BTreeSet<Digest> {
        self.intact_records().map(|(_, record)| record.hash.clone()).collect()
    }

    pub fn get(&self, id: &Id, hash: &Digest) -> Option<&Record> {
        self.tests.get(id)?.get(hash)
    }

    pub fn insert(&mut self, id: &Id, record: Record) {
        self.tests.entry(id.clone()).or_default().insert(id, record);
    }

    /// Adds the entries that `other` has changed since `base`. Records are never dropped, so this cannot
    /// conflict. The rest of `other` stays out: a cherry-pick does not bring the files of those entries.
    pub fn merge(&mut self, other: &Manifest, base: &Manifest) {
        let has_changed = |id: &Id| other.tests.get(id) != base.tests.get(id);
        for (id, record) in other.records().filter(|(id, _)| has_changed(id)) {
            self.insert(id, record.clone());
        }
        for change in &other.signers {
            if !self.signers.contains(change) {
                self.signers.push(change.clone());
            }
        }
    }
}

/// The records of one test, each after those that it follows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ManifestEntry(pub Vec<Record>);

impl ManifestEntry {
    pub fn get(&self, hash: &Digest) -> Option<&Record> {
        self.0.iter().find(|record| record.hash == *hash)
    }

    /// The records that no other follows. There is one, unless a merge brought two together.
    pub fn heads(&self) -> Vec<&Record> {
        let followed: BTreeSet<&Digest> =
            self.0.iter().flat_map(|record| &record.content.parents).collect();
        self.0.iter().filter(|record| !followed.contains(&record.hash)).collect()
    }

    /// The hash of every record that one of `records` follows, directly or not.
    pub fn ancestors<'a>(
        &'a self,
        records: impl IntoIterator<Item = &'a Record>,
    ) -> BTreeSet<&'a Digest> {
        let by_hash = BTreeMap::from_iter(self.0.iter().rev().map(|record| (&record.hash, record)));
        let mut found = BTreeSet::new();
        let mut pending =
            Vec::from_iter(records.into_iter().flat_map(|record| &record.content.parents));
        while let Some(hash) = pending.pop() {
            if found.insert(hash) {
                pending.extend(by_hash.get(hash).iter().flat_map(|parent| &parent.content.parents));
            }
        }
        found
    }

    /// The records in an order that is the same on every machine: by number of ancestors, then time, then hash.
    pub fn ordered(&self) -> Vec<&Record> {
        let mut depths = BTreeMap::new();
        for record in &self.0 {
            let depth = match &record.content.parents[..] {
                [] => 0,
                [parent] if let Some(depth) = depths.get(parent) => depth + 1,
                _ => self.ancestors([record]).len(),
            };
            depths.insert(&record.hash, depth);
        }
        let mut records: Vec<&Record> = self.0.iter().collect();
        records.sort_by_cached_key(|record| {
            (depths[&record.hash], &record.content.by.at, &record.hash)
        });
        records
    }

    fn insert(&mut self, id: &Id, record: Record) {
        // What follows the last record comes after all the others.
        if self.0.last().is_some_and(|last| record.content.parents.contains(&last.hash))
            && self.get(&record.hash).is_none()
        {
            return self.0.push(record);
        }
        match self.0.iter_mut().find(|existing| existing.hash == record.hash) {
            Some(existing) if !existing.is_intact(id) => *existing = record,
            Some(existing) => existing.signature = existing.signature.take().or(record.signature),
            None => self.0.push(record),
        }
        if self.0.len() > 1 {
            self.0 = self.ordered().into_iter().cloned().collect();
        }
    }
}

/// The approval of one version of `allowed_signers` in place of another. `None` is no file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SignersChange {
    pub from: Option<Digest>,
    pub to: Option<Digest>,
    pub by: Author,
    pub reason: String,
    pub signature: Option<Signature>,
}
