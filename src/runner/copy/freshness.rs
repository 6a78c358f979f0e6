//! Keeps what was built for an earlier tree from reaching the tests of this one.
//!
//! Cargo judges freshness by file times, and never removes what it has built. So before a build, the cache
//! is made older than every file that the copy knows to have changed, and a build script that may now write
//! other files loses its old ones. After a build, each program and library that only earlier builds reported
//! is removed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use cargo_metadata::{Artifact, BuildScript};
use serde::{Deserialize, Serialize};

use super::mirror::{Mirror, Revision};
use crate::model::digest::Digest;
use crate::model::path::{self, MirrorPath, RepoPath, SandboxPath};
use crate::os::cache;
use crate::project::tree::Snapshot;
use crate::runner::{RunContext, remap_paths};
use crate::sandbox::supervisor::{Supervisor, TreeEdit};

/// The directory in the build cache that holds the programs of services.
pub const FOR_SERVICES: &str = "services";

/// The known state of one build cache. Each sandbox has its own, and they share the copy.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct CacheState {
    /// The cache is older than every file that was written to the copy up to this revision.
    revision: Option<Revision>,
    /// The `OUT_DIR`s of each local build script, by its path in the copy.
    out_dirs: BTreeMap<MirrorPath, BTreeSet<SandboxPath>>,
    /// The [`shape_of_inputs`] of each of those scripts, as it was for the latest build.
    shapes: BTreeMap<MirrorPath, Digest>,
    /// The [`findable`] files that cargo has put there.
    findable: BTreeSet<String>,
    /// The test binaries that were made for copied files, by their paths from the top of the cache. Each has the
    /// day on which a verdict last needed it, or 0 if only trials did.
    binaries: BTreeMap<String, u64>,
}

fn state_path(context: &RunContext<'_>) -> PathBuf {
    context.checkout.cache.join(format!("state-{}", context.sandbox.info().build_name))
}

fn update(
    context: &RunContext<'_>,
    change: impl FnOnce(&mut CacheState) -> Result<()>,
) -> Result<()> {
    let before: CacheState = cache::load(&state_path(context)).unwrap_or_default();
    let mut state = before.clone();
    change(&mut state)?;
    if state == before { Ok(()) } else { cache::save(&state_path(context), &state) }
}

/// The directory in which the commands of `[suite]` build.
pub fn cache_of_commands(context: &RunContext<'_>) -> SandboxPath {
    context.sandbox.info().paths.target.join("commands")
}

pub fn empty_cache(context: &RunContext<'_>, builder: &mut Supervisor) -> Result<()> {
    let target = &context.sandbox.info().paths.target;
    builder.clear(target, &format!("{target}/tmp"))
}

/// Call this after each change to the copy, once the sandbox sees it.
pub fn before_build(
    context: &RunContext<'_>,
    builder: &mut Supervisor,
    mirror: &Mirror,
) -> Result<()> {
    let paths = &context.sandbox.info().paths;
    update(context, |state| {
        // Nothing is known of a cache that has no state, such as one that release 0.1.0 left.
        if state.revision.is_none() {
            tracing::debug!("rebuilding everything: the build cache is new, or its state is lost");
            empty_cache(context, builder)?;
        }
        let mut changed = Vec::new();
        for file in mirror.written_since(state.revision.as_ref()) {
            changed.push(paths.copy.join(file));
            if let Some(out_dirs) = state.out_dirs.get(file) {
                let shape = shape_of_inputs(context, file);
                if state.shapes.insert(file.to_owned(), shape.clone()) != Some(shape) {
                    tracing::debug!(
                        "emptying the OUT_DIR of /{file}: it or its data files changed"
                    );
                    out_dirs.iter().try_for_each(|out_dir| builder.clear(out_dir, ""))?;
                }
            }
        }
        if state.revision.is_some() {
            for file in &changed {
                tracing::debug!("rebuilding what depends on {}", &file[paths.copy.len()..]);
            }
        }
        state.revision = Some(mirror.revision());
        if changed.is_empty() { Ok(()) } else { builder.expire(&paths.target, &changed) }
    })
}

/// A digest of a build script's text, and of the names of its package's data files. While those stay, the
/// script is taken to write the same files, and one that compiles C need not start from nothing.
fn shape_of_inputs(context: &RunContext<'_>, script: &MirrorPath) -> Digest {
    let Snapshot { files, layout, .. } = context.snapshot;
    let script = files.to_repo_path(script);
    let dir_of = |file: &RepoPath| layout.owner(file).map(|package| &package.dir);
    let dir = dir_of(&script).cloned().unwrap_or_default();
    let data = files.under(&dir).filter(|file| !path::is_rust(file) && dir_of(file) == Some(&dir));
    Digest::of_json(&(files.get(&script).map(|entry| &entry.id), data.collect::<Vec<_>>()))
}

/// The files of an artifact that a test could find by name, from the top of the cache. The others have a
/// hash in their paths.
fn findable(context: &RunContext<'_>, artifact: &Artifact) -> Vec<String> {
    let is_hash =
        |part: &str| part.len() == 16 && part.bytes().all(|byte| byte.is_ascii_hexdigit());
    let files = artifact.filenames.iter().chain(&artifact.executable);
    let inside =
        files.filter_map(|file| file.strip_prefix(&context.sandbox.info().paths.target).ok());
    let named = inside.map(|file| file.as_str()).filter(|file| {
        !file.split(['/', '-', '.']).any(is_hash) && !path::is_within(file, FOR_SERVICES)
    });
    // Of a library that cargo has linked into place, it does not report the original.
    let original = |file| format!("{}/deps/{}", path::parent(file), path::file_name(file));
    named.flat_map(|file| [file.to_owned(), original(file)]).collect()
}

/// Records an artifact as soon as cargo reports it, since the run may be killed. Gives its findable files.
pub fn note_artifact(context: &RunContext<'_>, artifact: &Artifact) -> Result<Vec<String>> {
    let files = findable(context, artifact);
    if !files.is_empty() {
        update(context, |state| {
            state.findable.extend(files.iter().cloned());
            Ok(())
        })?;
    }
    Ok(files)
}

/// Records the run of a build script whose root file, as cargo names it, is `source`.
pub fn note_script(context: &RunContext<'_>, script: &BuildScript, source: &str) -> Result<()> {
    let files = &context.snapshot.files;
    let source = files.resolve_links(&remap_paths::in_tree(context, source));
    if files.get(&source).is_none() {
        return Ok(());
    }
    update(context, |state| {
        let source = files.to_mirror_path(&source);
        state.shapes.entry(source.clone()).or_insert_with(|| shape_of_inputs(context, &source));
        state.out_dirs.entry(source).or_default().insert(SandboxPath::new(script.out_dir.as_str()));
        Ok(())
    })
}

/// Whether the cache holds no findable file except the `fresh` ones, which a build has reported so far.
pub fn holds_only(context: &RunContext<'_>, fresh: &BTreeSet<String>) -> bool {
    cache::load(&state_path(context))
        .is_some_and(|state: CacheState| state.findable.is_subset(fresh))
}

/// Call this between a build and its tests, with the findable files that the build reported.
pub fn after_build(
    context: &RunContext<'_>,
    builder: &mut Supervisor,
    fresh: &BTreeSet<String>,
) -> Result<()> {
    let info = context.sandbox.info();
    let target = &info.paths.target;
    update(context, |state| {
        builder.remove(target, state.findable.extract_if(.., |file| !fresh.contains(file)))
    })?;

    // With a target triple, cargo moves CARGO_TARGET_TMPDIR from the one place where kept tests may write.
    if let Some(triple) = context.snapshot.cargo_config.target(&info.compiler.host) {
        let triple = target.join(&triple);
        // Cargo makes the directory unless it fails at once.
        if builder.age(&triple)?.is_some() {
            let steps = [TreeEdit::Remove, TreeEdit::Link("../tmp".into())];
            builder.edit(&triple, &steps.map(|step| ("tmp".into(), step)))?;
        }
    }
    Ok(())
}

/// Removes the binaries of earlier candidates, and those of kept files that no check has needed for a while.
/// `used` has the binaries that this run has built for copied files.
pub fn remove_unused_binaries(
    context: &RunContext<'_>,
    builder: &mut Supervisor,
    used: &BTreeSet<String>,
) -> Result<()> {
    const DAYS_KEPT: u64 = 14;
    let today = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / (24 * 3600);
    let target = &context.sandbox.info().paths.target;
    let used = BTreeSet::from_iter(
        used.iter().filter_map(|binary| binary.strip_prefix(&format!("{target}/"))),
    );
    update(context, |state| {
        for binary in &used {
            let day = state.binaries.entry((*binary).to_owned()).or_default();
            *day = if context.is_trial { *day } else { today };
        }
        let is_unused = |binary: &String, day: &mut u64| {
            *day + DAYS_KEPT < today && !used.contains(binary.as_str())
        };
        let unused =
            Vec::from_iter(state.binaries.extract_if(.., is_unused).map(|(binary, _)| binary));
        let name = |binary: &String| {
            path::file_name(binary).rsplit_once('-').map(|(name, _)| format!("{name}-"))
        };
        let live = BTreeSet::from_iter(state.binaries.keys().filter_map(name));
        let mut edits = Vec::new();
        for binary in unused {
            // The hash in the name of its incremental cache is not known. A crate of the same name may lose its own.
            if let Some(name) = name(&binary).filter(|name| !live.contains(name)) {
                let profile = path::parent(path::parent(&binary));
                edits.push((
                    format!("{profile}/incremental/{name}").into_bytes(),
                    TreeEdit::RemoveByPrefix,
                ));
            }
            edits.push((binary.into_bytes(), TreeEdit::RemoveByPrefix));
        }
        if edits.is_empty() { Ok(()) } else { builder.edit(target, &edits).map(drop) }
    })
}

/// A command reports nothing, so the programs of earlier ones go. Its own cargo puts back those it builds.
pub fn before_commands(context: &RunContext<'_>, builder: &mut Supervisor) -> Result<()> {
    let programs = || context.snapshot.layout.members().flat_map(|package| package.program_files());
    let of_profile = |profile| programs().map(move |program| format!("{profile}/{program}"));
    builder
        .remove(&cache_of_commands(context), ["debug", "release"].into_iter().flat_map(of_profile))
}
