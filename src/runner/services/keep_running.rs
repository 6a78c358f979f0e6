//! Services with no tests, for a person to use from the host.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;

use super::addresses::{self, HOST};
use super::{Services, StartedService};
use crate::model::outcome::SandboxKind;
use crate::model::problem::problem;
use crate::model::test::TestResult;
use crate::project::tree::Snapshot;
use crate::runner::Runner;
use crate::runner::session::{CargoSettings, Session};
use crate::sandbox::CacheAccess;
use crate::store::config::Config;

/// A service that is up.
pub struct RunningService {
    pub name: String,
    /// The address at which tests would reach it.
    pub inside: String,
    /// The address at which the host reaches it.
    pub outside: String,
    /// The environment variables that tests would get, with the host's address in them.
    pub variables: Vec<(String, String)>,
}

impl Runner<'_> {
    /// Starts the services, calls `ready`, and returns only when one of them fails.
    pub fn keep_services_running(
        &self,
        kind: SandboxKind,
        snapshot: &Snapshot,
        config: &Config,
        ready: &dyn Fn(&[RunningService]),
    ) -> Result<Infallible> {
        let context = self.context(kind, snapshot, config, CacheAccess::Read)?;
        let mut session = Session::start(&context)?;
        let started = session.materialize_tree(CargoSettings::Filtered);
        if let Err(error) = started.and_then(|()| session.start_services()) {
            let TestResult { message, output, .. } = error.into_test_result()?;
            return Err(problem(
                format!("{message}\n{output}").trim_end(),
                "make `cargo build` pass",
            ));
        }
        ready(&session.services.reach()?);
        loop {
            // Ports are left alone, since each try would be a line in the log of some servers.
            for started in &mut session.services.started {
                started.must_last(Duration::from_millis(100), "while it was held")?;
            }
        }
    }
}

impl Services<'_> {
    fn reach(&self) -> Result<Vec<RunningService>> {
        let is_contained = self.context.sandbox.info().environment.is_contained();
        let held = |StartedService { name, service, port, .. }: &StartedService<'_>| {
            let outer = match &self.gateway {
                Some(gateway) if is_contained => gateway.forward(*port)?,
                _ => *port,
            };
            Ok(RunningService {
                name: (*name).to_owned(),
                inside: format!("{HOST}:{port}"),
                outside: format!("{HOST}:{outer}"),
                variables: addresses::variables(name, service, outer),
            })
        };
        self.started.iter().map(held).collect()
    }
}
