//! Progress, as the work reports it while it goes on.

use super::outcome::Environment;

#[derive(Debug)]
pub enum Event<'a> {
    /// Another `cargo keep` holds this.
    Waiting(&'a str),
    PinsChecked(usize),
    Fetching,
    /// A step of pulling or building an image.
    Preparing(&'a str),
    Starting {
        files: usize,
        environment: &'a Environment,
    },
    /// A target has been compiled. Of the packages that the lock file has, a build may need only some.
    Compiled {
        name: &'a str,
        packages_done: usize,
        packages: usize,
    },
    Tested {
        done: usize,
        of: usize,
    },
    /// An agent starts on this.
    Handed {
        agent: &'a str,
        task: &'a str,
    },
    /// A line about the work, not its result.
    Aside {
        verb: &'a str,
        fact: &'a str,
    },
    /// Worth showing only with `--verbose`.
    Detail(&'a str),
}

pub trait Observer: Sync {
    fn notify(&self, event: Event<'_>);
}
