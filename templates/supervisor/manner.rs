//! How a process is treated while it runs. Both ends of the conversation compile this file.

use std::time::Duration;

#[derive(Clone, Copy, Debug, Default)]
pub struct Manner {
    pub timeout: Duration,
    /// It is also ended once it has printed nothing for this long, unless that is zero.
    pub silence: Duration,
    /// With a `pause`, it is stopped for that long after each `slice` of running.
    pub slice: Duration,
    pub pause: Duration,
    pub one_cpu: bool,
    /// What it starts is left running when it ends, until `strays` is asked for.
    pub lingers: bool,
}
