//! A started sandbox with its copy of the tree, which every kind of run works in.

use std::collections::BTreeSet;

use anyhow::Result;

use super::copy::dependencies::Dependencies;
use super::copy::mirror::Mirror;
use super::copy::overlay::{Overlay, OverlayContent};
use super::copy::{freshness, synthetic_git, untracked_inputs, vendored};
use super::kept::in_place::EditedFiles;
use super::services::Services;
use super::{RunContext, RunError};
use crate::model::event::Event;
use crate::model::path::RepoPath;
use crate::project::cargo::resolve::Resolution;
use crate::sandbox::Role;
use crate::sandbox::supervisor::Supervisor;

pub struct Session<'a> {
    pub context: &'a RunContext<'a>,
    pub builder: Supervisor,
    /// A supervisor for tests that is not in use.
    pub idle_tester: Option<Supervisor>,
    /// [`Services::check`] must follow any tests whose results are to count.
    pub services: Services<'a>,
    pub mirror: Mirror,
    pub edited: EditedFiles,
    pub dependencies: Option<Dependencies>,
    /// The things that the user should know about this run, besides its results.
    pub hints: BTreeSet<String>,
    /// Whether the tests of each kept file also run in one process, for the sake of a hint.
    pub tries_one_process: bool,
    /// The test binaries that have been built for copied files.
    pub binaries: BTreeSet<String>,
    has_cleared_cache: bool,
}

/// The cargo config that a copy is built with.
#[derive(Clone, Copy)]
pub enum CargoSettings {
    /// The project's, without the settings that name a program.
    Filtered,
    /// The project's own files, for a cargo that starts inside the copy and so finds them.
    AsWritten,
}

impl<'a> Session<'a> {
    /// Returns while the container is still starting.
    pub fn start(context: &'a RunContext<'a>) -> Result<Self> {
        let services = Services::open(context)?;
        let builder = Supervisor::new(context.sandbox.start(Role::Build)?);
        let dependencies =
            Dependencies::saved(context).filter(|saved| saved.are_present(&context.vendor()));
        Ok(Self {
            context,
            builder,
            idle_tester: None,
            services,
            mirror: Mirror::open(context.checkout)?,
            edited: EditedFiles::default(),
            hints: BTreeSet::new(),
            tries_one_process: false,
            dependencies,
            binaries: BTreeSet::new(),
            has_cleared_cache: false,
        })
    }

    /// Takes the idle tester or starts one. Call it once the builder is up, whose start it would slow.
    pub fn tester(&mut self) -> Result<Supervisor> {
        let start = || self.context.sandbox.start(Role::Test).map(Supervisor::new);
        self.idle_tester.take().map_or_else(start, Ok)
    }

    /// Builds and starts the services. The copy must have been materialized.
    pub(super) fn start_services(&mut self) -> Result<(), RunError> {
        let Some(Dependencies { resolution, .. }) = &self.dependencies else { return Ok(()) };
        self.services.up(&mut self.builder, resolution)
    }

    pub fn uses_git(&self) -> bool {
        self.mirror.hints().any(|(_, hints)| hints.uses_git)
    }

    pub fn resolution(&self) -> Option<&Resolution> {
        self.dependencies.as_ref().map(|dependencies| &dependencies.resolution)
    }

    /// Empties a build cache that seems damaged. It returns false if that has been tried.
    pub fn clear_build_cache(&mut self) -> Result<bool> {
        if std::mem::replace(&mut self.has_cleared_cache, true) {
            return Ok(false);
        }
        tracing::debug!("rebuilding everything: the build cache seems damaged");
        self.empty_build_cache().map(|()| true)
    }

    /// Makes the copy equal to the tree, with no kept tests in it.
    pub(super) fn materialize_tree(&mut self, settings: CargoSettings) -> Result<(), RunError> {
        self.materialize(&Overlay::of_tree(self.context.snapshot), &[], settings)
    }

    /// Makes the copy equal to the tree with `overlay` on top, which holds the kept `tests`.
    pub(super) fn materialize(
        &mut self,
        overlay: &Overlay<'_>,
        tests: &[&RepoPath],
        settings: CargoSettings,
    ) -> Result<(), RunError> {
        let context = self.context;
        let snapshot = context.snapshot;
        // Both the lock file and whether git is needed are learned from a copy, so one sync may not be enough.
        loop {
            let used_git = self.uses_git();
            self.mirror
                .sync(&snapshot.files, &self.complete(overlay.clone(), used_git, settings)?)?;
            if self.dependencies.is_none() {
                self.dependencies = Some(Dependencies::fetch(context)?);
            } else if used_git == self.uses_git() {
                break;
            }
        }
        self.mirror.note_restored(context.sandbox.written(&mut self.builder)?);
        if let Some(Dependencies { resolution, .. }) = &self.dependencies {
            context.packages.set(resolution.packages.len() + resolution.sources.len());
            self.mirror.touch_stale_and_save(|mirror, changed| {
                untracked_inputs::stale(mirror, changed, snapshot, resolution, tests)
            })?;
        }
        context.sandbox.sync(&mut self.builder)?;
        vendored::when_edited(context, || self.empty_build_cache())?;
        Ok(freshness::before_build(context, &mut self.builder, &self.mirror)?)
    }

    /// Adds what every copy needs: the lock file, `target/`, cargo's home and `.git`.
    fn complete<'o>(
        &self,
        mut overlay: Overlay<'o>,
        uses_git: bool,
        settings: CargoSettings,
    ) -> Result<Overlay<'o>> {
        let snapshot = self.context.snapshot;
        let info = self.context.sandbox.info();
        let mut config = match settings {
            CargoSettings::Filtered => snapshot.cargo_config.for_host(&info.compiler.host),
            CargoSettings::AsWritten => snapshot.cargo_config.for_sources(),
        };
        if let Some(dependencies) = &self.dependencies {
            dependencies.redirect(&mut config, &info.paths.vendor);
            let lock = snapshot.files.to_mirror_path(&snapshot.layout.workspace.join("Cargo.lock"));
            overlay.put(
                lock,
                OverlayContent::Bytes(dependencies.resolution.lock.clone().into()),
                false,
            );
        }
        let build_cache = match settings {
            CargoSettings::Filtered => info.paths.target.clone(),
            CargoSettings::AsWritten => freshness::cache_of_commands(self.context),
        };
        overlay.place_target_dir(snapshot, &build_cache);
        overlay.place_cargo_home(&config, &info.paths.downloads);
        if let Some(git) = &self.context.project.git {
            synthetic_git::place(
                &mut overlay,
                snapshot,
                git,
                &self.context.checkout.cache,
                uses_git,
            )?;
        }
        Ok(overlay)
    }

    fn empty_build_cache(&mut self) -> Result<()> {
        self.context.observer.notify(Event::Detail("emptying the build cache"));
        freshness::empty_cache(self.context, &mut self.builder)
    }
}
