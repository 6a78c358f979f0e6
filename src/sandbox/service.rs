//! Programs that keep running beside the tests, on the network of a [`super::Role::Gateway`].

use std::time::Duration;

use anyhow::Result;

use super::supervisor::ProcessEnd;
use crate::model::event::Observer;

/// A service that was started. Dropping it ends the service.
pub trait ServiceHandle {
    /// Waits up to `timeout` for the service to end, and returns its end if it has.
    fn end(&mut self, timeout: Duration) -> Result<Option<ProcessEnd>>;

    /// Runs a command where the service runs, and returns its end and output. This is cut short
    /// if the service ends.
    fn run_beside(&mut self, command: &[String], timeout: Duration)
    -> Result<(ProcessEnd, String)>;

    /// Returns the end of the service's output. This may end the service.
    fn log(&mut self) -> String;
}

/// The means to run services from container images.
pub trait ServiceImages {
    /// Returns the image's id. The image is pulled if the engine does not have it.
    fn find(&self, name: &str, observer: &dyn Observer) -> Result<String>;

    /// Starts the image's own entry point without waiting for it. `command` replaces its `CMD`.
    fn start(
        &self,
        id: &str,
        command: Option<Vec<String>>,
        variables: &[(String, String)],
    ) -> Result<Box<dyn ServiceHandle>>;
}
