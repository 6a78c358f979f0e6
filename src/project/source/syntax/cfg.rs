//! Evaluates `#[cfg(...)]` for one option, whatever the others are.

use syn::punctuated::Punctuated;
use syn::{Attribute, Meta, Token};

/// Whether the attributes limit their item to builds with `cfg(test)`.
pub fn is_test_only(attrs: &[Attribute]) -> bool {
    is_removed(attrs, "test", false)
}

/// Whether the attributes remove their item when `option` is `on` (or off), and only then.
pub fn is_removed(attrs: &[Attribute], option: &str, on: bool) -> bool {
    let cfgs = attrs.iter().filter(|attr| attr.path().is_ident("cfg"));
    let removes = |cfg: &Meta, on| holds(cfg, option, on) == Some(false);
    cfgs.flat_map(Attribute::parse_args).any(|cfg| removes(&cfg, on) && !removes(&cfg, !on))
}

/// `None` when the answer depends on other options.
fn holds(cfg: &Meta, option: &str, on: bool) -> Option<bool> {
    let Meta::List(list) = cfg else {
        return cfg.path().is_ident(option).then_some(on);
    };
    let parts = list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).ok()?;
    let parts: Vec<_> = parts.iter().map(|part| holds(part, option, on)).collect();
    if list.path.is_ident("not") {
        return parts.first().copied().flatten().map(|inner| !inner);
    }
    let decisive = list.path.is_ident("any");
    if parts.contains(&Some(decisive)) {
        Some(decisive)
    } else {
        (!parts.contains(&None)).then_some(!decisive)
    }
}
