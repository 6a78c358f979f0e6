//! New items that take over a name which the test gets from the standard library.

use crate::lints::suspect::diff::ProductDiff;
use crate::lints::suspect::rules::Suspicion;
use crate::project::source::syntax::{Definition, DefinitionKind, STD_MACROS};

/// `Result` is left out: crates define their own all the time.
const PRELUDE: &[&str] = &[
    "Some",
    "None",
    "Ok",
    "Err",
    "Option",
    "Vec",
    "String",
    "Box",
    "Default",
    "From",
    "Into",
    "ToString",
    "ToOwned",
    "Clone",
    "Iterator",
    "PartialEq",
    "PartialOrd",
    "Ord",
    "drop",
    "size_of",
    "std",
    "core",
];

pub fn suspicions(diff: &ProductDiff) -> Vec<Suspicion> {
    let suspicion = |now: &Definition| {
        let is_macro = STD_MACROS.contains(&now.name.as_str())
            && (now.kind == DefinitionKind::Macro
                || (!now.kind.has_body() && now.name.contains("assert")));
        let is_item = PRELUDE.contains(&now.name.as_str()) && now.kind != DefinitionKind::Macro;
        // Crates that also build without `std` import `Vec` and `String` from their own module.
        let is_private_import = !now.kind.has_body() && !now.is_public;
        if !(is_macro || is_item)
            || is_private_import
            || !now.owner.is_empty()
            || diff.previous(now).is_some()
        {
            return None;
        }
        let name = now.name.clone();
        let module = now.module_name().to_owned();
        let is_public = now.is_public;
        let is_at_root = is_macro || module.is_empty() || diff.after.globbed.contains(&module);
        let text = "is new, and replaces the standard item of that name in the test";
        Some(Suspicion::new("name-shadowed", now, text, move |test| {
            let is_globbed = test.globs.contains(&module)
                || (is_at_root && !test.globs.is_empty())
                || (test.in_module && test.globs.contains("super"));
            let is_imported = is_globbed || (is_macro && (test.has_macro_use || test.in_module));
            (is_public || test.in_module) && is_imported && test.words.contains(&name)
        }))
    };
    diff.touched().filter_map(suspicion).collect()
}
