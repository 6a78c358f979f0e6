//! A byte stream to a supervisor.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result};

use super::supervisor::GARBLED;
use super::supervisor::protocol::{SupervisorReply, take_frame};

/// The sending half of the stream. Dropping it ends the supervisor, and waits until it is gone.
pub trait Transport: Send {
    /// Queues bytes without blocking. A failure shows when the reply is awaited.
    fn send(&mut self, bytes: Vec<u8>);

    /// Notes that the supervisor is exiting with nothing still running, so there is no need to wait.
    fn ended_cleanly(&mut self) {}
}

pub struct Channel {
    // Dropped first, so that a sender which is blocked on it lets go.
    pub(super) replies: ReplyReader,
    pub(super) transport: Box<dyn Transport>,
}

impl Channel {
    pub(super) fn new(chunks: Receiver<Result<Vec<u8>>>, transport: Box<dyn Transport>) -> Self {
        Self { replies: ReplyReader { chunks, unread: Vec::new() }, transport }
    }
}

/// The receiving half of the stream.
pub(super) struct ReplyReader {
    chunks: Receiver<Result<Vec<u8>>>,
    unread: Vec<u8>,
}

pub(super) enum Received {
    Reply(SupervisorReply),
    TimedOut,
    Closed,
}

impl ReplyReader {
    /// Waits for the next reply, unless no bytes arrive for as long as `timeout`.
    pub fn next(&mut self, timeout: Duration) -> Result<Received> {
        loop {
            if let Some(reply) = take_frame(&mut self.unread).ok().context(GARBLED)? {
                return Ok(Received::Reply(reply));
            }
            match self.chunks.recv_timeout(timeout) {
                Ok(bytes) => self.unread.extend(bytes?),
                Err(RecvTimeoutError::Timeout) => return Ok(Received::TimedOut),
                Err(RecvTimeoutError::Disconnected) => return Ok(Received::Closed),
            }
        }
    }
}
