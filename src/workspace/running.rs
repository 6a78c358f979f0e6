//! Runs tests in the sandbox that the user chose, and prunes the caches afterwards.

use anyhow::Result;

use super::Workspace;
use crate::model::outcome::{NativeLevel, SandboxKind};
use crate::model::problem::NoEngine;
use crate::model::suite::SuiteRun;
use crate::project::tree::Snapshot;
use crate::runner::{Job, KeptRun, Purpose, Runner, Suite};
use crate::sandbox::docker::Engine;
use crate::sandbox::native;
use crate::store::config::Config;
use crate::store::user_config::UserConfig;

impl Workspace<'_> {
    pub fn runner(&self) -> Result<Runner<'_>> {
        Runner::open(&self.project, &self.home, &self.checkout, self.frontend)
    }

    pub fn run_tests(
        &self,
        runner: &Runner<'_>,
        snapshot: &Snapshot,
        config: &Config,
        jobs: &[Job],
        purpose: Purpose,
    ) -> Result<KeptRun> {
        let run = self.in_sandbox(|kind| runner.run(kind, snapshot, config, jobs, purpose))?;
        if !run.cached {
            self.prune(runner)?;
        }
        Ok(run)
    }

    pub fn run_suite(
        &self,
        runner: &Runner<'_>,
        snapshot: &Snapshot,
        config: &Config,
        suite: &Suite,
        use_cache: bool,
    ) -> Result<SuiteRun> {
        let run = self.in_sandbox(|kind| runner.suite(kind, snapshot, config, suite, use_cache))?;
        self.prune(runner).map(|()| run)
    }

    /// Works in the sandbox that the user chose, else in Docker, else in the [fallback](Self::fallback).
    pub fn in_sandbox<T>(&self, work: impl Fn(SandboxKind) -> Result<T>) -> Result<T> {
        let user = UserConfig::load(&self.home.config)?;
        self.sandbox.set(self.sandbox.get().or(user.sandbox));
        let outcome = work(self.sandbox_kind());
        if let (Err(error), None) = (&outcome, self.sandbox.get())
            && let Some(why) = error.downcast_ref()
            && let Some(kind) = self.fallback(why, &user)?
        {
            self.sandbox.set(Some(kind));
            return work(kind);
        }
        outcome
    }

    /// The sandbox that runs have used, or will try first.
    pub fn sandbox_kind(&self) -> SandboxKind {
        self.sandbox.get().unwrap_or(SandboxKind::Docker)
    }

    /// Whether tests have a file system and a network of their own in that sandbox.
    pub fn is_contained(&self) -> bool {
        match self.sandbox_kind() {
            SandboxKind::Native => native::support().level == Some(NativeLevel::Namespaces),
            kind => kind == SandboxKind::Docker,
        }
    }

    fn prune(&self, runner: &Runner<'_>) -> Result<()> {
        let limit = UserConfig::load(&self.home.config)?.cache_limit;
        for pruned in runner.prune(u64::from(limit.get()) << 20)? {
            // What an engine holds for it goes too. If none answers, `clean` can see to that later.
            let _ = Engine::connect(&self.home).and_then(|engine| engine.remove_all(&pruned.label));
        }
        Ok(())
    }

    /// Whether the config names an image. The host's toolchain could pass code that the image's does not.
    pub fn names_an_image(&self) -> bool {
        self.config().is_ok_and(|config| config.image.is_some() || config.dockerfile.is_some())
    }

    /// The sandbox for when no engine answers. The local one takes the user's consent.
    fn fallback(&self, why: &NoEngine, user: &UserConfig) -> Result<Option<SandboxKind>> {
        let may_run_locally = match user.local_without_engine {
            Some(true) => true,
            _ if !self.names_an_image() && native::support().level.is_some() => {
                return Ok(Some(SandboxKind::Native));
            }
            None if self.frontend.is_interactive()
                && self.frontend.may_run_locally(why, &self.home.config)? =>
            {
                UserConfig::allow_local_without_engine(&self.home.config).map(|()| true)?
            }
            _ => false,
        };
        Ok(may_run_locally.then_some(SandboxKind::Local))
    }
}
