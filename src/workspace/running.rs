//! Runs tests in the sandbox that the user chose, and prunes the caches afterwards.

use anyhow::Result;

use super::Workspace;
use crate::model::outcome::SandboxKind;
use crate::model::problem::NoEngine;
use crate::model::suite::SuiteRun;
use crate::project::tree::Snapshot;
use crate::runner::{Job, KeptRun, Purpose, Runner, Suite};
use crate::sandbox::docker::Engine;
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

    /// Works in the sandbox that the user chose, else in Docker, else locally if the user has agreed to that.
    pub fn in_sandbox<T>(&self, work: impl Fn(SandboxKind) -> Result<T>) -> Result<T> {
        let user = UserConfig::load(&self.home.config)?;
        match work(self.sandbox_kind()) {
            Err(error) if self.sandbox.get().is_none() && self.falls_back(&error, &user)? => {
                self.sandbox.set(Some(SandboxKind::Local));
                work(SandboxKind::Local)
            }
            other => other,
        }
    }

    /// The sandbox that runs have used, or will try first.
    pub fn sandbox_kind(&self) -> SandboxKind {
        self.sandbox.get().unwrap_or(SandboxKind::Docker)
    }

    fn prune(&self, runner: &Runner<'_>) -> Result<()> {
        let limit = UserConfig::load(&self.home.config)?.cache_limit;
        for pruned in runner.prune(u64::from(limit.get()) << 20)? {
            // What an engine holds for it goes too. If none answers, `clean` can see to that later.
            let _ = Engine::connect(&self.home).and_then(|engine| engine.remove_all(&pruned.label));
        }
        Ok(())
    }

    fn falls_back(&self, error: &anyhow::Error, user: &UserConfig) -> Result<bool> {
        match (error.downcast_ref::<NoEngine>(), user.local_without_engine) {
            (Some(_), Some(answer)) => Ok(answer),
            (Some(why), None) if self.frontend.is_interactive() => {
                let answer = self.frontend.may_run_locally(why)?;
                UserConfig::save_local_without_engine(&self.home.config, answer)?;
                Ok(answer)
            }
            _ => Ok(false),
        }
    }
}
