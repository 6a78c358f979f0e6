//! The config's services, from their start to the end of a run.
//!
//! They start once and outlive any one tester. All listen on one loopback, which the tests share.

mod addresses;
mod keep_running;
mod probe;
mod program;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::{RunContext, RunError};
use crate::model::event::{Event, Observer};
use crate::model::problem::{ServiceFailure, problem};
use crate::model::test::TestResult;
use crate::project::cargo::resolve::Resolution;
use crate::sandbox::service::ServiceHandle;
use crate::sandbox::supervisor::{Gateway, ProcessEnd, SupervisedService, Supervisor};
use crate::sandbox::{Role, Sandbox};
use crate::store::config::services::{self, Program, Service};
use crate::store::config::{Config, PATH};
use addresses::Ports;
pub use keep_running::RunningService;
use probe::ProbeError;

/// Between two probes. It grows, so that a quick service is not waited for nor a slow one pestered.
const PAUSES: (Duration, Duration) = (Duration::from_millis(5), Duration::from_millis(200));
/// The time that the news of a service's end may take, once its port has closed.
const DYING: Duration = Duration::from_secs(5);
const LOG_LINES: usize = 40;

/// The facts about the services that are known without starting any.
pub struct ServicePlan {
    /// The id of each image, by the service's name.
    pub images: BTreeMap<String, String>,
    /// Chosen as late as can be, since a free port on the host may not stay free.
    ports: OnceCell<Ports>,
}

impl ServicePlan {
    pub fn new(config: &Config, sandbox: &dyn Sandbox, observer: &dyn Observer) -> Result<Self> {
        let mut images = BTreeMap::new();
        for (name, service) in &config.services {
            let Program::Image { name: image, .. } = &service.program else { continue };
            let engine = sandbox.images().ok_or_else(|| {
                problem(
                    format!("service `{name}` is an image, which only Docker can run"),
                    format!("use Docker, or give it a `command` in place of `image` in {PATH}"),
                )
            })?;
            images.insert(name.clone(), engine.find(image, observer)?);
        }
        Ok(Self { images, ports: OnceCell::new() })
    }
}

/// The variables that hold the services' addresses. There are none before [`Services::up`].
pub fn variables(context: &RunContext<'_>) -> Vec<(String, String)> {
    let ports = context.services.ports.get().into_iter().flatten();
    let of = |(name, port): (&String, &u16)| {
        addresses::variables(name, &context.config.services[name], *port)
    };
    ports.flat_map(of).collect()
}

struct StartedService<'a> {
    name: &'a str,
    service: &'a Service,
    port: u16,
    running: Box<dyn ServiceHandle>,
    /// Whether its port was open when it became ready.
    listens: bool,
}

pub struct Services<'a> {
    context: &'a RunContext<'a>,
    started: Vec<StartedService<'a>>,
    are_up: bool,
    /// The result for every test, once one of the project's programs has failed to compile.
    build_failure: Option<TestResult>,
    // Dropped last, since the others are on its network.
    gateway: Option<Gateway>,
}

impl<'a> Services<'a> {
    /// Comes before any other supervisor is started, so that each joins the network. Images that need no
    /// other service start at once, and get ready during the build.
    pub fn open(context: &'a RunContext<'a>) -> Result<Self> {
        let mut services = Self {
            context,
            started: Vec::new(),
            are_up: false,
            build_failure: None,
            gateway: None,
        };
        if !context.config.services.is_empty() {
            services.gateway = Some(Gateway::new(context.sandbox.start(Role::Gateway)?));
        }
        for (name, service) in
            context.config.services.iter().filter(|entry| entry.1.needs.is_empty())
        {
            if let (Program::Image { .. }, Some(port)) = (&service.program, service.port) {
                services.start(name, port, &program::Executables::new())?;
            }
        }
        Ok(services)
    }

    /// Builds, starts and awaits them, unless that has been done.
    pub(super) fn up(
        &mut self,
        builder: &mut Supervisor,
        resolution: &Resolution,
    ) -> Result<(), RunError> {
        if !self.are_up && self.build_failure.is_none() {
            match program::build_all(self.context, builder, resolution) {
                Ok(executables) => {
                    self.start_all(&executables)?;
                    self.are_up = true;
                }
                Err(error) => self.build_failure = Some(error.into_test_result()?),
            }
        }
        self.build_failure.clone().map_or(Ok(()), |failure| Err(failure.into()))
    }

    /// Fails with a [`ServiceFailure`] if one has ended, or stopped listening, since it was ready.
    pub fn check(&mut self) -> Result<()> {
        let Some(gateway) = self.gateway.as_ref().filter(|_| self.are_up) else { return Ok(()) };
        for started in &mut self.started {
            // A port closes before anyone hears of the end, and a test may have seen that already.
            let has_closed = started.listens && gateway.is_closed(started.port)?;
            started.must_last(if has_closed { DYING } else { Duration::ZERO }, "during the run")?;
            if has_closed {
                let why = format!("stopped listening on port {} during the run", started.port);
                return Err(started.failure(why));
            }
        }
        Ok(())
    }

    fn start_all(&mut self, executables: &program::Executables<'_>) -> Result<()> {
        let context = self.context;
        let chosen = addresses::choose_ports(context)?;
        let ports = context.services.ports.get_or_init(|| chosen);
        for stage in services::stages(&context.config.services) {
            for name in &stage {
                if self.started.iter().all(|started| started.name != *name) {
                    self.start(name, ports[*name], executables)?;
                }
            }
            self.await_ready(stage)?;
        }
        Ok(())
    }

    fn start(
        &mut self,
        name: &'a str,
        port: u16,
        executables: &program::Executables<'_>,
    ) -> Result<()> {
        let context = self.context;
        let service = &self.context.config.services[name];
        let running = match (&service.program, context.sandbox.images()) {
            (Program::Image { command, .. }, Some(engine)) => engine.start(
                &context.services.images[name],
                command.as_ref().map(|words| addresses::fill_all(words, port)),
                &addresses::fill_values(&service.env, port),
            )?,
            _ => {
                // Or the probe would pass, and the tests would write to somebody's own database.
                if !self.gateway.as_ref().map_or(Ok(true), |gateway| gateway.is_closed(port))? {
                    let why = format!("cannot start, since port {port} is taken");
                    return Err(ServiceFailure { name: name.into(), why, log: "".into() }.into());
                }
                let process = program::process(context, service, port, executables.get(name));
                let supervisor = Supervisor::new(context.sandbox.start(Role::Test)?);
                Box::new(SupervisedService::start(supervisor, process))
            }
        };
        self.started.push(StartedService { name, service, port, running, listens: false });
        Ok(())
    }

    fn await_ready(&mut self, mut awaited: Vec<&str>) -> Result<()> {
        let Some(gateway) = &self.gateway else { return Ok(()) };
        let context = self.context;
        let since = Instant::now();
        let mut pause = PAUSES.0;
        while let Some(first) = awaited.first() {
            context.observer.notify(Event::Preparing(&format!("service {first}")));
            for started in &mut self.started {
                if !awaited.contains(&started.name) {
                    started.must_last(Duration::ZERO, "before the tests began")?;
                } else if started.is_ready(context, gateway, since)? {
                    awaited.retain(|name| *name != started.name);
                }
            }
            if !awaited.is_empty() {
                std::thread::sleep(pause);
                pause = (pause + pause / 4).min(PAUSES.1);
            }
        }
        Ok(())
    }
}

impl StartedService<'_> {
    /// Probes once. It is an error if it never will be.
    fn is_ready(
        &mut self,
        context: &RunContext<'_>,
        gateway: &Gateway,
        since: Instant,
    ) -> Result<bool> {
        let timeout = self.service.timeout;
        let left = Duration::from_secs(timeout.into()).saturating_sub(since.elapsed());
        let answer = probe::once(context, gateway, self, left);
        self.must_last(Duration::ZERO, "before it was ready")?;
        match answer {
            Ok(()) => self.listens = !gateway.is_closed(self.port)?,
            Err(ProbeError::Infrastructure(error)) => return Err(error),
            Err(ProbeError::NotReady(why)) if since.elapsed().as_secs() >= timeout.into() => {
                return Err(self.failure(format!("was not ready in {timeout} s: {why}")));
            }
            Err(_) => return Ok(false),
        }
        Ok(true)
    }

    fn must_last(&mut self, span: Duration, when: &str) -> Result<()> {
        match self.running.end(span)? {
            None => Ok(()),
            Some(end @ ProcessEnd::Unstarted(_)) => Err(self.failure(describe(&end))),
            Some(end) => Err(self.failure(format!("{} {when}", describe(&end)))),
        }
    }

    fn failure(&mut self, why: String) -> anyhow::Error {
        let log = self.running.log();
        let lines: Vec<&str> = log.trim_end().lines().collect();
        let log = lines[lines.len().saturating_sub(LOG_LINES)..].join("\n");
        ServiceFailure { name: self.name.to_owned(), why, log }.into()
    }
}

fn describe(end: &ProcessEnd) -> String {
    match end {
        ProcessEnd::Exit(code) => format!("exited with code {code}"),
        ProcessEnd::Signal(signal) => format!("was killed by signal {signal}"),
        ProcessEnd::Timeout => "did not end".into(),
        ProcessEnd::Unstarted(why) => format!("cannot start: {why}"),
    }
}
