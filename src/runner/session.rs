//! A started sandbox and its copy. It takes plans and gives results.

use std::collections::BTreeSet;

use anyhow::Result;

use super::built::Built;
use super::dependencies::Dependencies;
use super::execute::Execution;
use super::mirror::Mirror;
use super::overlay::{Content, Overlay};
use super::plan::{self, Binary, Build, Member, Root, Wave};
use super::services::Services;
use super::{Context, build, explain, freshness, repository, run_by_tests, signs, vendored};
use crate::model::event::Event;
use crate::model::path;
use crate::model::verdict::{Case, FileResult, Status};
use crate::project::cargo::resolve::Resolution;
use crate::sandbox::Role;
use crate::sandbox::supervisor::Supervisor;

pub struct Ran<'a> {
    pub member: Member<'a>,
    pub result: FileResult,
    /// It shared a binary, or other tests ran at the same time.
    pub in_company: bool,
}

pub struct Session<'a> {
    pub context: &'a Context<'a>,
    pub builder: Supervisor,
    /// Started once the builder is up. It is not needed before the build ends, and would slow that start.
    tester: Option<Supervisor>,
    /// `check` on them must follow any tests whose results are to count.
    pub services: Services<'a>,
    pub mirror: Mirror,
    pub dependencies: Option<Dependencies>,
    /// What the user should know about this run, besides its results.
    pub hints: BTreeSet<String>,
    /// After their own processes, the tests of each file also share one, for the sake of a hint.
    pub tries_one_process: bool,
    /// The build cache has been emptied once already.
    started_afresh: bool,
}

/// Whose cargo config a copy is built with.
#[derive(Clone, Copy)]
pub enum CargoSettings {
    /// The project's, less all that names a program.
    Ours,
    /// For a cargo that starts inside the copy, and so finds the project's own files.
    AsWritten,
}

/// What became of the binaries of one build.
#[derive(Default)]
struct Progress<'a> {
    ran: Vec<Ran<'a>>,
    /// Their shared binary did not build, so they have no verdict yet.
    again: Vec<Member<'a>>,
}

impl<'a> Session<'a> {
    /// Returns while the container is still starting.
    pub fn start(context: &'a Context<'a>) -> Result<Self> {
        let services = Services::open(context)?;
        let builder = Supervisor::new(context.sandbox.start(Role::Build)?);
        let dependencies =
            Dependencies::saved(context).filter(|saved| saved.are_present(&context.vendor()));
        Ok(Self {
            context,
            builder,
            tester: None,
            services,
            mirror: Mirror::open(context.checkout)?,
            hints: BTreeSet::new(),
            tries_one_process: false,
            dependencies,
            started_afresh: false,
        })
    }

    /// Runs each member once. A file that does not compile costs only its own tests.
    pub fn round<'t>(&mut self, members: &[Member<'t>]) -> Result<Vec<Ran<'t>>> {
        let mut progress = Progress { ran: Vec::new(), again: members.to_vec() };
        while !progress.again.is_empty() {
            for wave in
                plan::plan(&std::mem::take(&mut progress.again), &self.context.snapshot.files)
            {
                match self.lay_out(&wave)? {
                    Ok(()) => self.run_wave(&wave, &mut progress)?,
                    Err(complaint) => {
                        let members = wave
                            .builds
                            .iter()
                            .flat_map(|build| &build.binaries)
                            .flat_map(|binary| &binary.members);
                        progress.ran.extend(members.map(|member| {
                            synthetic(*member, &explain::not_built(&[], &complaint))
                        }));
                    }
                }
            }
        }
        for ran in &mut progress.ran {
            ran.result
                .cases
                .iter_mut()
                .for_each(|case| explain::localise(self.context, ran.member.test, case));
        }
        Ok(progress.ran)
    }

    /// A supervisor for tests, on the services' network: the one that was put back, or else a new one.
    pub fn tester(&mut self) -> Result<Supervisor> {
        let start = || self.context.sandbox.start(Role::Test).map(Supervisor::new);
        self.tester.take().map_or_else(start, Ok)
    }

    /// Has the services up, once the copy is laid out. The inner error is the tests' verdict when a
    /// service does not compile.
    pub fn start_services(&mut self) -> Result<Result<(), Box<Case>>> {
        let Some(Dependencies { resolution, .. }) = &self.dependencies else { return Ok(Ok(())) };
        self.services.up(&mut self.builder, resolution)
    }

    pub fn asks_git(&self) -> bool {
        self.mirror.signs().any(|(_, signs)| signs.asks_git)
    }

    /// Brings the copy to the state of `wave`. The inner error is cargo's complaint about the manifests.
    pub fn lay_out(&mut self, wave: &Wave<'_>) -> Result<Result<(), String>> {
        let tests: Vec<&str> = wave.tests().map(|test| test.path.as_str()).collect();
        self.place(&Overlay::of_wave(wave, self.context.snapshot)?, &tests, CargoSettings::Ours)
    }

    /// Brings the copy to the tree as it is. The inner error is the verdict on manifests that cargo refuses.
    pub fn lay_out_tree(&mut self, settings: CargoSettings) -> Result<Result<(), Box<Case>>> {
        let placed = self.place(&Overlay::of_tree(self.context.snapshot), &[], settings)?;
        Ok(placed.map_err(|complaint| explain::not_built(&[], &complaint).into()))
    }

    /// Builds the binaries of `build`, once the copy is laid out.
    pub fn build(&mut self, build: &Build<'_>) -> Result<Built> {
        let wanted = run_by_tests::wanted(build, self.context.snapshot, &self.mirror);
        build::build(self.context, &mut self.builder, build, &wanted)
    }

    pub fn resolution(&self) -> Option<&Resolution> {
        self.dependencies.as_ref().map(|dependencies| &dependencies.resolution)
    }

    /// Empties a build cache that seems damaged. False if that has been tried.
    pub fn start_afresh(&mut self) -> Result<bool> {
        if std::mem::replace(&mut self.started_afresh, true) {
            return Ok(false);
        }
        self.empty_build_cache().map(|()| true)
    }

    fn place(
        &mut self,
        placed: &Overlay<'_>,
        tests: &[&str],
        settings: CargoSettings,
    ) -> Result<Result<(), String>> {
        let (context, snapshot) = (self.context, self.context.snapshot);
        // Both the lock file and whether git is needed are learned from a copy, so the first may not be the last.
        loop {
            let asked_git = self.asks_git();
            self.mirror
                .sync(&snapshot.files, &self.complete(placed.clone(), asked_git, settings)?)?;
            if self.dependencies.is_none() {
                match Dependencies::fetch(context)? {
                    Ok(dependencies) => self.dependencies = Some(dependencies),
                    Err(complaint) => return Ok(Err(complaint)),
                }
            } else if asked_git == self.asks_git() {
                break;
            }
        }
        self.mirror.note_put_back(context.sandbox.written(&mut self.builder)?);
        if let Some(Dependencies { resolution, .. }) = &self.dependencies {
            self.mirror.settle(|mirror, disturbance| {
                signs::stale(mirror, disturbance, snapshot, resolution, tests)
            })?;
        }
        context.sandbox.sync(&mut self.builder)?;
        vendored::when_edited(context, || self.empty_build_cache())?;
        freshness::before_build(context, &mut self.builder, &self.mirror)?;
        Ok(Ok(()))
    }

    fn complete<'o>(
        &self,
        mut overlay: Overlay<'o>,
        asks_git: bool,
        settings: CargoSettings,
    ) -> Result<Overlay<'o>> {
        let (snapshot, info) = (self.context.snapshot, self.context.sandbox.info());
        let mut config = match settings {
            CargoSettings::Ours => snapshot.cargo_config.for_host(&info.compiler.host),
            CargoSettings::AsWritten => snapshot.cargo_config.for_sources(),
        };
        if let Some(dependencies) = &self.dependencies {
            dependencies.redirect(&mut config, &info.paths.vendor);
            let lock = snapshot.files.rooted(&path::join(&snapshot.layout.workspace, "Cargo.lock"));
            overlay.put(lock, Content::Bytes(dependencies.resolution.lock.clone().into()), false);
        }
        let build_cache = match settings {
            CargoSettings::Ours => info.paths.target.clone(),
            CargoSettings::AsWritten => freshness::cache_of_commands(self.context),
        };
        overlay.place_target_dir(snapshot, &build_cache);
        overlay.place_cargo_home(&config, &info.paths.downloads);
        if let Some(git) = &self.context.project.git {
            repository::place(&mut overlay, snapshot, git, &self.context.checkout.cache, asks_git)?;
        }
        Ok(overlay)
    }

    fn empty_build_cache(&mut self) -> Result<()> {
        self.context.observer.notify(Event::Detail("emptying the build cache"));
        freshness::empty_cache(self.context, &mut self.builder)
    }

    fn run_wave<'t>(&mut self, wave: &Wave<'t>, progress: &mut Progress<'t>) -> Result<()> {
        // All are taken first, since one package's build runs the build scripts of others.
        let stamp = |build| self.builder.stamps(&in_sandbox(self.context, &watched(build)));
        let laid_out: Vec<_> = wave.builds.iter().map(stamp).collect::<Result<_>>()?;
        let mut tester = self.tester()?;
        for (build, laid_out) in wave.builds.iter().zip(&laid_out) {
            self.build_and_run(build, laid_out, &mut tester, progress)?;
        }
        self.tester = Some(tester);
        Ok(())
    }

    fn build_and_run<'t>(
        &mut self,
        build: &Build<'t>,
        laid_out: &[Vec<u8>],
        tester: &mut Supervisor,
        progress: &mut Progress<'t>,
    ) -> Result<()> {
        let context = self.context;
        let members = || build.binaries.iter().flat_map(|binary| &binary.members);
        let watched = watched(build);
        let paths = in_sandbox(context, &watched);
        let altered = |before: &[Vec<u8>], after: &[Vec<u8>]| -> Vec<&String> {
            let stamps = watched.iter().zip(before.iter().zip(after));
            stamps.filter(|(_, (before, after))| before != after).map(|(path, _)| *path).collect()
        };

        let built = self.build(build)?;
        let after_build = self.builder.stamps(&paths)?;
        if let Some(path) = altered(laid_out, &after_build).first() {
            let verdict = Case::synthetic(
                "",
                Status::Tampered,
                format!("the build changed {path} in the copy, and that file is pinned"),
            );
            progress.ran.extend(members().map(|member| synthetic(*member, &verdict)));
            return Ok(());
        }

        if !built.artifacts.is_empty()
            && let Err(verdict) = self.start_services()?
        {
            progress.ran.extend(members().map(|member| synthetic(*member, &verdict)));
            return Ok(());
        }

        let Some(Dependencies { resolution, .. }) = &self.dependencies else { return Ok(()) };
        let mut execution = Execution::list(context, tester, build, &built, resolution)?;
        let is_complete =
            build.binaries.iter().all(|binary| built.artifacts.contains_key(&binary.target));
        if (execution.suggests_damage || !is_complete && built.suggests_damage())
            && self.start_afresh()?
        {
            progress.again.extend(members());
            return Ok(());
        }
        for binary in
            build.binaries.iter().filter(|binary| !built.artifacts.contains_key(&binary.target))
        {
            blame(context, binary, &built, progress);
        }
        let mut ran = execution.run(tester, &mut self.hints)?;
        self.services.check()?;
        let altered = altered(&after_build, &tester.stamps(&paths)?);
        ran.iter_mut().for_each(|ran| note_alterations(ran, &altered));
        if self.tries_one_process {
            self.hints.extend(execution.try_in_one_process(tester, &ran)?);
        }
        progress.ran.extend(ran);
        Ok(())
    }
}

/// The files of a build that nothing may alter.
fn watched<'b>(build: &'b Build<'_>) -> Vec<&'b String> {
    let members = build.binaries.iter().flat_map(|binary| &binary.members);
    let roots = build.binaries.iter().filter_map(|binary| match &binary.root {
        Root::Shared(root) => Some(root),
        Root::Own | Root::Product(_) => None,
    });
    members.flat_map(|member| member.test.paths()).chain(roots).collect()
}

fn in_sandbox(context: &Context<'_>, paths: &[&String]) -> Vec<String> {
    paths.iter().map(|path| context.in_sandbox(path)).collect()
}

fn synthetic<'a>(member: Member<'a>, verdict: &Case) -> Ran<'a> {
    Ran { member, result: member.test.job.synthetic(verdict), in_company: false }
}

/// Settles a binary that was not built: gives its members a verdict, or splits it for another try.
fn blame<'a>(
    context: &Context<'_>,
    binary: &Binary<'a>,
    built: &Built,
    progress: &mut Progress<'a>,
) {
    let own = built.errors.get(&binary.target).map_or(&[][..], Vec::as_slice);
    let named: Vec<String> = own
        .iter()
        .flat_map(|error| &error.files)
        .map(|file| explain::in_tree(context, file))
        .collect();
    let is_named = |member: &Member<'_>| member.test.paths().any(|path| named.contains(path));
    let anyone_named = binary.members.iter().any(is_named);
    let is_the_products_fault =
        own.is_empty() || !anyone_named && matches!(binary.root, Root::Product(_));
    if binary.members.len() == 1 || is_the_products_fault {
        let verdict = explain::not_built(
            &built.common_errors.iter().chain(own).collect::<Vec<_>>(),
            &built.stderr,
        );
        progress.ran.extend(binary.members.iter().map(|member| synthetic(*member, &verdict)));
    } else {
        // The error may be in an innocent file, so none is believed until it shows in a file alone.
        progress.again.extend(
            binary
                .members
                .iter()
                .map(|member| Member { apart: is_named(member) || !anyone_named, ..*member }),
        );
    }
}

/// A pinned file that the run wrote to may have been made to agree with the bug.
fn note_alterations(ran: &mut Ran<'_>, altered: &[&String]) {
    let test = ran.member.test;
    let own = test.support.iter().filter(|(path, _)| altered.contains(path));
    ran.result.altered = own.map(|(_, file)| file.path.clone()).collect();
    let unexpected = ran
        .result
        .altered
        .iter()
        .find(|path| test.job.tests.is_some() && !test.job.writable.contains(path));
    if let Some(path) = unexpected {
        for case in ran.result.cases.iter_mut().filter(|case| case.status == Status::Passed) {
            *case = Case::synthetic(
                &case.name,
                Status::Tampered,
                format!("the run changed {path} in the copy, and that file is pinned"),
            );
        }
    }
}
