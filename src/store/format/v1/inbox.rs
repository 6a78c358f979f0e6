//! `.keep/inbox/<id>.json`, `.keep/decisions.json` and `.keep/drafts.json`.

use std::collections::BTreeSet;

use super::manifest::{AuthorV1, BuildLocationV1, FailureV1, WitnessV1};
use super::{Frozen, frozen_enums, frozen_structs};
use crate::model::candidate::{Answer, CandidateStatus, Decision, Mark, Marking, OnBase, Trial};
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::path::PackagePath;
use crate::store::decisions::Decisions;
use crate::store::drafts::Drafts;
use crate::store::inbox::CandidateMetadata;

frozen_structs! {
    #[serde(deny_unknown_fields)]
    struct CandidateMetadataV1 for CandidateMetadata with schema_version {
        placement: BuildLocationV1,
        finding: String,
        trial: Option<TrialV1>,
        marking: Option<MarkingV1>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        must_be_seen: bool,
    }

    #[serde(deny_unknown_fields)]
    struct TrialV1 for Trial {
        of: Digest,
        status: CandidateStatusV1,
        base: Option<OnBaseV1>,
        tests: Vec<String>,
        failures: Vec<FailureV1>,
        writable: Vec<PackagePath>,
        witness: Option<WitnessV1>,
    }

    #[serde(deny_unknown_fields)]
    struct MarkingV1 for Marking {
        of: Digest,
        mark: MarkV1,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        note: String,
    }

    #[serde(deny_unknown_fields)]
    struct DecisionsV1 for Decisions with schema_version {
        decisions: Vec<DecisionV1>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        answers: Vec<AnswerV1>,
    }

    #[serde(deny_unknown_fields)]
    struct DecisionV1 for Decision {
        id: Id,
        sha256: Digest,
        mark: MarkV1,
        finding: String,
        note: String,
        failures: Vec<FailureV1>,
        by: AuthorV1,
    }

    #[serde(deny_unknown_fields)]
    struct AnswerV1 for Answer {
        id: Id,
        question: String,
        answer: String,
        by: AuthorV1,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pending: bool,
    }

    #[serde(deny_unknown_fields)]
    struct DraftsV1 for Drafts with schema_version {
        drafts = ids: BTreeSet<Id>,
    }
}

frozen_enums! {
    enum CandidateStatusV1 for CandidateStatus { Confirmed, Flaky, Passes, NoBuild, NotApplicable }
    enum OnBaseV1 for OnBase { Regression, AlreadyFailing, NewCode, Fixed, Passes }
    enum MarkV1 for Mark { Real, Intended, Noise, Rewrite }
}
