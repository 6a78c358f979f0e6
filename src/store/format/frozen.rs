//! Declares frozen types together with their conversions from and to working types.
//!
//! The names on the left are stored, and never change. When a working field or variant is renamed,
//! the build fails here until the new name is given on the right: `after = parents: Vec<Digest>`,
//! or `NoBuild = NotBuilt`. When a working type changes shape, implement [`Frozen`] by hand.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::path::{PackagePath, RepoPath, WorkspacePath};
use crate::model::record::CommitId;

/// The stored form of the working type `W`.
pub trait Frozen<W> {
    fn from_working(working: &W) -> Self;
    fn into_working(self) -> W;
}

/// Declares frozen structs. `with schema_version` marks the top level of a file.
macro_rules! frozen_structs {
    ($(
        $(#[$attribute:meta])*
        struct $name:ident for $working:ident $(with $version:ident)? {
            $($(#[$field_attribute:meta])* $field:ident $(= $renamed:ident)?: $type:ty,)+
        }
    )+) => {$(
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        $(#[$attribute])*
        pub struct $name {
            $(pub $version: u32,)?
            $($(#[$field_attribute])* pub $field: $type,)+
        }

        impl Frozen<$working> for $name {
            fn from_working(working: &$working) -> Self {
                let $working { $($($renamed:)? $field,)+ } = working;
                Self {
                    $($version: $crate::store::format::StoredFile::version(working),)?
                    $($field: Frozen::from_working($field),)+
                }
            }

            fn into_working(self) -> $working {
                $(let $field = Frozen::into_working(self.$field);)+
                $working { $($($renamed:)? $field,)+ }
            }
        }
    )+};
}

/// Declares frozen enums. The order of variants is frozen too: release 0.1.0 stored some by index.
macro_rules! frozen_enums {
    ($(
        $(#[$attribute:meta])*
        enum $name:ident for $working:ident {
            $(
                $(#[$variant_attribute:meta])*
                $variant:ident $(= $renamed:ident)? $({ $field:ident: $type:ty })?
            ),+ $(,)?
        }
    )+) => {$(
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "kebab-case")]
        $(#[$attribute])*
        pub enum $name {
            $($(#[$variant_attribute])* $variant $({ $field: $type })?,)+
        }

        impl Frozen<$working> for $name {
            fn from_working(working: &$working) -> Self {
                use $working::{$($($renamed as)? $variant),+};
                match working {
                    $($variant { $($field)? } => Self::$variant { $($field: $field.clone())? },)+
                }
            }

            fn into_working(self) -> $working {
                use $working::{$($($renamed as)? $variant),+};
                match self {
                    $(Self::$variant { $($field)? } => $variant { $($field)? },)+
                }
            }
        }
    )+};
}

pub(super) use {frozen_enums, frozen_structs};

/// These types have no field names of ours, so each is its own stored form.
macro_rules! stored_as_is {
    ($($type:ty),+) => {$(
        impl Frozen<$type> for $type {
            fn from_working(working: &Self) -> Self {
                working.clone()
            }

            fn into_working(self) -> Self {
                self
            }
        }
    )+};
}

stored_as_is!(bool, u32, usize, f64, String, SystemTime, BTreeSet<String>);
stored_as_is!(RepoPath, WorkspacePath);
stored_as_is!(CommitId, Digest, Id, PackagePath, BTreeSet<Id>);

impl<W, F: Frozen<W>> Frozen<Option<W>> for Option<F> {
    fn from_working(working: &Option<W>) -> Self {
        working.as_ref().map(F::from_working)
    }

    fn into_working(self) -> Option<W> {
        self.map(F::into_working)
    }
}

impl<W, F: Frozen<W>> Frozen<Vec<W>> for Vec<F> {
    fn from_working(working: &Vec<W>) -> Self {
        working.iter().map(F::from_working).collect()
    }

    fn into_working(self) -> Vec<W> {
        self.into_iter().map(F::into_working).collect()
    }
}

impl<K: Clone + Ord, W, F: Frozen<W>> Frozen<BTreeMap<K, W>> for BTreeMap<K, F> {
    fn from_working(working: &BTreeMap<K, W>) -> Self {
        working.iter().map(|(key, value)| (key.clone(), F::from_working(value))).collect()
    }

    fn into_working(self) -> BTreeMap<K, W> {
        self.into_iter().map(|(key, value)| (key, value.into_working())).collect()
    }
}
