//! A byte stream to a supervisor.

use std::sync::mpsc::Receiver;

use anyhow::Result;

/// The sandbox's end of the stream. Dropping it ends the supervisor, and waits until it is gone.
pub trait Link: Send {
    /// Never blocks. A failure shows when the reply is awaited.
    fn send(&mut self, bytes: Vec<u8>);

    /// The supervisor has said that it is leaving with nothing still running, so there is no need to wait.
    fn ended_cleanly(&mut self);
}

pub struct Channel {
    // Dropped first, so that a sender which is blocked on it lets go.
    pub(super) replies: Receiver<Result<Vec<u8>>>,
    pub(super) link: Box<dyn Link>,
}
