//! Programs that keep running beside the tests, on the network of a [`super::Role::Gateway`].

use std::time::Duration;

use anyhow::Result;

use super::supervisor::End;
use crate::model::event::Observer;

/// Dropping it ends it.
pub trait Running {
    /// How it ended, if it has or does within `patience`.
    fn end(&mut self, patience: Duration) -> Result<Option<End>>;

    /// Runs a command where the service runs, and gives its end and what it printed. This is cut short
    /// if the service ends.
    fn run_beside(&mut self, command: &[String], patience: Duration) -> Result<(End, String)>;

    /// The last of what it printed. Asking may end it.
    fn log(&mut self) -> String;
}

/// What a sandbox with an engine can do besides.
pub trait Images {
    /// The image's id. It is pulled if the engine does not have it.
    fn find(&self, name: &str, observer: &dyn Observer) -> Result<String>;

    /// Starts the image's own entry point without waiting for it. `command` replaces its `CMD`.
    fn start(
        &self,
        id: &str,
        command: Option<Vec<String>>,
        variables: &[(String, String)],
    ) -> Result<Box<dyn Running>>;
}
