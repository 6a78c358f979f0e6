//! The global options and the front end, which every command is given.

use std::path::Path;

use anyhow::Result;

use super::Workspace;
use crate::model::event::Observer;
use crate::model::outcome::SandboxKind;
use crate::model::problem::NoEngine;
use crate::os::home::UserDirs;
use crate::os::temporary;
use crate::sandbox::native;
use crate::store::user_config::UserConfig;
use crate::ui::ask;
use crate::ui::terminal::Terminal;

/// The terminal or the MCP session that a command reports to.
pub trait Frontend: Observer {
    /// Whether a person is there to be asked.
    fn is_interactive(&self) -> bool;

    /// Asks that person whether tests may run without a container. A yes is `saved_in` that file.
    fn may_run_locally(&self, why: &NoEngine, saved_in: &Path) -> Result<bool>;
}

/// The settings that do not depend on the project.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub frontend: &'a dyn Frontend,
    /// The user's explicit choice.
    pub sandbox: Option<SandboxKind>,
}

impl Frontend for Terminal {
    fn is_interactive(&self) -> bool {
        Terminal::is_interactive(self)
    }

    fn may_run_locally(&self, why: &NoEngine, saved_in: &Path) -> Result<bool> {
        self.aside("Docker", &format!("{why}\nA yes is saved in {}", saved_in.display()));
        ask::confirm(self, "Run tests with no isolation whenever no engine answers?")
    }
}

/// One run of the command line.
pub struct Invocation<'a> {
    pub terminal: &'a Terminal,
    /// The directory or `Cargo.toml` from which the workspace is found.
    pub start: &'a Path,
    pub settings: Settings<'a>,
}

impl<'a> Invocation<'a> {
    /// Starts to probe the native sandbox if that was chosen, so that the probe overlaps with reading the project.
    pub fn prepare_to_run(&self) {
        let of_user = || UserConfig::load(&UserDirs::locate().ok()?.config).ok()?.sandbox;
        if self.settings.sandbox.or_else(of_user) == Some(SandboxKind::Native) {
            let _ = std::thread::Builder::new().spawn(native::support);
        }
    }

    /// Opens the workspace, and removes what killed commands have left.
    pub fn workspace(&self) -> Result<Workspace<'a>> {
        let workspace = Workspace::open(self.start, self.settings)?;
        workspace.store.sweep();
        temporary::sweep_dirs();
        Ok(workspace)
    }
}
