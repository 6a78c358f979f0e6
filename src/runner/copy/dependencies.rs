//! A tree's dependencies, resolved once for each state of its manifests, lock file and config.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::mirror::Mirror;
use crate::model::digest::Digest;
use crate::model::event::Event;
use crate::os::{cache, file};
use crate::project::cargo::resolve::{Resolution, ResolveOutcome, Resolver};
use crate::project::cargo::value::table_at;
use crate::runner::build_output::not_built;
use crate::runner::{RunContext, RunError};

const RESOLUTIONS_KEPT: usize = 64;

#[derive(Serialize, Deserialize)]
pub struct Dependencies {
    pub resolution: Resolution,
    /// If the sandbox cannot read cargo's downloads: their copy's name in the vendor directory, and the
    /// `[source]` table that cargo asks for.
    vendored: Option<(String, String)>,
}

fn saved_path(context: &RunContext<'_>) -> PathBuf {
    let snapshot = context.snapshot;
    let info = context.sandbox.info();
    let files = &snapshot.files;
    let layout = &snapshot.layout;
    let lock = layout.workspace.join("Cargo.lock");
    let inputs = layout
        .manifests
        .iter()
        .chain([&lock])
        .map(|file| (file, files.get(&files.resolve_links(file)).map(|entry| &entry.id)));
    let targets =
        layout.packages.iter().flat_map(|package| package.targets()).map(|target| &target.path);
    let config = snapshot.cargo_config.for_host(&info.compiler.host).to_string();
    let key = (
        inputs.collect::<Vec<_>>(),
        targets.collect::<Vec<_>>(),
        config,
        &info.compiler.version,
        &info.build_name,
    );
    context.checkout.cache.join("resolved").join(Digest::of_json(&key).short())
}

/// Lock files share a directory, so that a crate keeps its path and is not built again; but only if they have
/// the same sources, since cargo gives two git revisions of one version the same place in it.
fn vendor_name(lock: &[u8]) -> String {
    let lock = String::from_utf8_lossy(lock);
    let sources: BTreeSet<_> = lock.lines().filter(|line| line.starts_with("source = ")).collect();
    format!("crates-{}", &Digest::of_json(&sources).short()[..8])
}

impl Dependencies {
    pub fn saved(context: &RunContext<'_>) -> Option<Self> {
        cache::load(&saved_path(context))
    }

    /// Cargo, or the user, may have cleaned out the downloads since.
    pub fn are_present(&self, vendor: &Path) -> bool {
        match &self.vendored {
            Some((name, _)) => vendor.join(name).is_dir(),
            None => self.resolution.sources.iter().all(|dir| dir.join("Cargo.toml").exists()),
        }
    }

    /// Resolves in the copy as it stands.
    pub(in crate::runner) fn fetch(context: &RunContext<'_>) -> Result<Self, RunError> {
        context.observer.notify(Event::Fetching);
        let snapshot = context.snapshot;
        let copy = Mirror::root_of(context.checkout);
        let workspace = copy.join(&*snapshot.files.to_mirror_path(&snapshot.layout.workspace));
        let resolver = Resolver { toolchain: &context.toolchain, copy: &copy, workspace };
        let host = &context.sandbox.info().compiler.host;
        let target = snapshot.cargo_config.target(host);
        let resolution = match resolver
            .resolve(&[host.as_str()].into_iter().chain(target.as_deref()).collect::<Vec<_>>())?
        {
            ResolveOutcome::Resolved(resolution) => resolution,
            ResolveOutcome::BadManifest(stderr) => return Err(not_built([], &stderr).into()),
        };
        let mut vendored = None;
        if !resolution.sources.is_empty() && !context.sandbox.can_read(&resolution.sources) {
            let name = vendor_name(&resolution.lock);
            let dir = context.vendor().join(&name);
            vendored = Some((name, resolver.vendor(&dir)?));
            file::share(&dir)?;
        }
        let dependencies = Self { resolution, vendored };
        cache::save(&saved_path(context), &dependencies)?;
        file::keep_newest(&context.checkout.cache.join("resolved"), RESOLUTIONS_KEPT)?;
        Ok(dependencies)
    }

    /// Points `config` at the vendored copy, if there is one.
    pub fn redirect(&self, config: &mut toml::Table, vendor: &str) {
        let Some((name, sources)) = &self.vendored else { return };
        let mut sources: toml::Table = sources.parse().unwrap_or_default();
        let store = table_at(&mut sources, &["source", "vendored-sources"]);
        store.insert("directory".into(), format!("{vendor}/{name}").into());
        config.extend(sources);
    }
}
