//! New items that take over a name which the test gets from the standard library.

use crate::lints::suspect::Lead;
use crate::lints::suspect::diff::Diff;
use crate::lints::suspect::product::{Definition, Kind};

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

const MACROS: &[&str] = &[
    "assert",
    "assert_eq",
    "assert_ne",
    "debug_assert",
    "debug_assert_eq",
    "debug_assert_ne",
    "panic",
    "unreachable",
    "matches",
    "vec",
    "format",
    "include_str",
    "include_bytes",
    "concat",
    "stringify",
    "cfg",
    "env",
    "write",
    "writeln",
];

pub fn leads(diff: &Diff) -> Vec<Lead> {
    let lead = |now: &Definition| {
        let is_macro = MACROS.contains(&now.name.as_str())
            && (now.kind == Kind::Macro || (now.kind == Kind::Name && now.name.contains("assert")));
        let is_item = PRELUDE.contains(&now.name.as_str()) && now.kind != Kind::Macro;
        // Crates that also build without `std` import `Vec` and `String` from their own module.
        let is_private_import = now.kind == Kind::Name && !now.is_public;
        if !(is_macro || is_item)
            || is_private_import
            || !now.owner.is_empty()
            || diff.previous(now).is_some()
        {
            return None;
        }
        let (name, module, is_public) = (now.name.clone(), now.module.clone(), now.is_public);
        let is_at_root = is_macro || module.is_empty() || diff.after.globbed.contains(&module);
        let text = "is new, and replaces the standard item of that name in the test";
        Some(Lead::new("name-shadowed", now, text, move |red| {
            let is_globbed = red.globs.contains(&module)
                || (is_at_root && !red.globs.is_empty())
                || (red.in_module && red.globs.contains("super"));
            let is_imported = is_globbed || (is_macro && (red.has_macro_use || red.in_module));
            (is_public || red.in_module) && is_imported && red.words.contains(&name)
        }))
    };
    diff.touched().filter_map(lead).collect()
}
