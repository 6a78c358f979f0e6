//! The JSON Schemas of the files that people and other tools write or read.

use schemars::schema_for;
use serde_json::Value;

pub fn of_manifest() -> Value {
    schema_for!(super::format::v1::manifest::ManifestV1).into()
}

pub fn of_config() -> Value {
    schema_for!(super::config::Config).into()
}

pub fn of_findings() -> Value {
    schema_for!(super::findings::Findings).into()
}
