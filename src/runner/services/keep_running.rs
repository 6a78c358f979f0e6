//! Services with no tests, for a person to use from the host.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;

use super::addresses::{self, HOST};
use super::{Services, StartedService};
use crate::model::event::Event;
use crate::model::outcome::SandboxKind;
use crate::model::problem::{ServiceFailure, problem};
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
    /// Starts the services, calls `ready`, and returns only when all of them have failed.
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
        let mut running = Vec::from_iter(&mut session.services.started);
        loop {
            // Ports are left alone, since each try would be a line in the log of some servers.
            let Err(error) = running[0].must_last(Duration::from_millis(100), "while it was held")
            else {
                running.rotate_left(1);
                continue;
            };
            running.remove(0);
            if running.is_empty() || !error.is::<ServiceFailure>() {
                return Err(error);
            }
            self.observer.notify(Event::Aside {
                verb: "Lost",
                fact: &format!("{error}\nthe other services keep running"),
            });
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
