//! Changes to the features that local packages are tested with.

use super::{BuildChange, BuildComparison};
use crate::project::cargo::features::enabled;
use crate::project::cargo::layout::Package;

pub fn changes(sides: &BuildComparison) -> Vec<BuildChange> {
    let mut found = Vec::new();
    for tested in sides.after.tested {
        let before = enabled(&sides.before, tested);
        let after = enabled(&sides.after, tested);
        for (earlier, package) in sides.common_packages() {
            let name = &package.name;
            let Some((old, now)) = before.get(name).zip(after.get(name)) else { continue };
            let on = now.difference(old).filter(|it| !only_adds(sides, [earlier, package], it));
            let on = on.map(|feature| format!("`{feature}` is now on"));
            let off = old.difference(now).map(|feature| format!("`{feature}` is now off"));
            let switched = on.chain(off).collect::<Vec<_>>().join(", ");
            if switched.is_empty() {
                continue;
            }
            // The switch may be in the manifest of a package that depends on this one.
            let manifests = [package].into_iter().chain(sides.after.used()).map(Package::manifest);
            found.push(BuildChange {
                rule: "features-changed",
                path: sides.changed_file(manifests),
                message: format!("the tests build `{name}` with other features: {switched}"),
            });
        }
    }
    found
}

/// Whether a feature is new, is on by default, and switches none of the package's code off.
fn only_adds(sides: &BuildComparison, [old, now]: [&Package; 2], feature: &String) -> bool {
    let switches = [format!("cfg(not(feature={feature:?}"), format!("cfg!(feature={feature:?}")];
    let sources = sides.changed.iter().filter(|file| now.has_source(file));
    let mut texts = sources.filter_map(|file| sides.after.snapshot.files.text(file));
    !old.has_feature(feature)
        && now.features.get("default").is_some_and(|list| list.contains(feature))
        && !texts.any(|text| {
            switches.iter().any(|it| text.replace(char::is_whitespace, "").contains(it))
        })
}
