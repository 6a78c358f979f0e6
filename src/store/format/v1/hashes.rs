//! The hashes that are stored or signed. Each is taken over the compact JSON of a frozen type.

use super::Frozen;
use super::inbox::TrialV1;
use super::ledger::PatchV1;
use super::manifest::{AuthorV1, PinV1, RecordContentV1};
use crate::model::candidate::Trial;
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::manifest::SignersChange;
use crate::model::pin::Pin;
use crate::model::record::RecordContent;
use crate::store::ledger::{Ledger, Patch};

impl RecordContent {
    /// The hash of a record with this content, for the test `id`.
    pub fn hash(&self, id: &Id) -> Digest {
        Digest::of_json(&(id, RecordContentV1::from_working(self)))
    }
}

impl SignersChange {
    pub fn hash(&self) -> Digest {
        let by = AuthorV1::from_working(&self.by);
        Digest::of_json(&("allowed_signers", &self.from, &self.to, by, &self.reason))
    }
}

impl Pin {
    pub fn hash(&self) -> Digest {
        Digest::of_json(&PinV1::from_working(self))
    }
}

impl Ledger {
    pub(in crate::store) fn trial_key(trial: &Trial) -> Digest {
        Digest::of_json(&TrialV1::from_working(trial))
    }

    pub(in crate::store) fn patch_key(patch: &Patch) -> Digest {
        Digest::of_json(&PatchV1::from_working(patch))
    }
}
