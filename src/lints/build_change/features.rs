//! Changes to the features that local packages are tested with.

use super::{BuildChange, BuildComparison};
use crate::project::cargo::features::enabled;
use crate::project::cargo::layout::Package;

pub fn changes(sides: &BuildComparison) -> Vec<BuildChange> {
    let mut found = Vec::new();
    for tested in sides.after.tested {
        let before = enabled(&sides.before, tested);
        let after = enabled(&sides.after, tested);
        for (_, package) in sides.common_packages() {
            let name = &package.name;
            let Some((old, now)) = before.get(name).zip(after.get(name)) else { continue };
            let on = now.difference(old).map(|feature| format!("`{feature}` is now on"));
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
