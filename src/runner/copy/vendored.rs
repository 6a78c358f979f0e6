//! Edits to a project's vendored crates. Cargo takes those to be unchanging and never rebuilds one.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::model::digest::Digest;
use crate::model::path::RepoPath;
use crate::os::cache;
use crate::runner::RunContext;

/// Calls `forget` if a crate has other content than it had when it was built. A crate is told by its
/// manifest, so a new version is a new crate and costs nothing.
pub fn when_edited(context: &RunContext<'_>, forget: impl FnOnce() -> Result<()>) -> Result<()> {
    let files = &context.snapshot.files;
    let vendored = context
        .snapshot
        .cargo_config
        .vendored
        .iter()
        .flat_map(|dir| files.under(&files.resolve_links(dir)));
    let describe = |dir: &RepoPath| {
        let content: Vec<_> =
            files.under(dir).map(|file| files.get(file).map(|entry| &entry.id)).collect();
        Some((files.get(&dir.join("Cargo.toml"))?.id.clone(), Digest::of_json(&content)))
    };
    let crates: BTreeMap<_, _> = vendored
        .filter_map(|file| {
            file.ends_with("/.cargo-checksum.json").then(|| describe(&file.parent()))?
        })
        .collect();
    if crates.is_empty() {
        return Ok(());
    }
    let saved =
        context.checkout.cache.join(format!("vendored-{}", context.sandbox.info().build_name));
    let mut built: BTreeMap<String, Digest> = cache::load(&saved).unwrap_or_default();
    if crates
        .iter()
        .any(|(manifest, content)| built.get(manifest).is_some_and(|before| before != content))
    {
        tracing::debug!("rebuilding everything: a vendored crate was edited");
        forget()?;
    }
    built.extend(crates);
    cache::save(&saved, &built)
}
