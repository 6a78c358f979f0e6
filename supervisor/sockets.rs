//! Connections to ports on the sandbox's loopback, for a `cargo keep` that is outside its network.
//!
//! Bytes move only when they are asked for, so one slow reader neither holds up the rest nor fills memory.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::os::unix::io::AsRawFd;
use std::time::Duration;

use crate::protocol::{SocketReply, SocketRequest, SupervisorReply};

struct Socket {
    stream: TcpStream,
    /// The id of an unanswered `Send`, and the bytes that it has yet to write.
    sending: Option<(u64, Vec<u8>)>,
    /// The id of an unanswered `Receive`.
    receiving: Option<u64>,
}

#[derive(Default)]
pub struct Sockets {
    open: BTreeMap<u64, Socket>,
    replies: Vec<SupervisorReply>,
}

impl Sockets {
    /// Accepts a request. Its reply comes from a later `poll`.
    pub fn handle(&mut self, id: u64, number: u64, request: SocketRequest) {
        match (request, self.open.get_mut(&number)) {
            (SocketRequest::Connect(port), _) => {
                let outcome = connect(port).map(|stream| {
                    self.open.insert(number, Socket { stream, sending: None, receiving: None });
                    Vec::new()
                });
                self.replies.push(reply(id, outcome));
            }
            (SocketRequest::Close, _) => {
                self.open.remove(&number);
            }
            (SocketRequest::Send(bytes), Some(socket)) => socket.sending = Some((id, bytes)),
            (SocketRequest::Receive, Some(socket)) => socket.receiving = Some(id),
            (_, None) => self.replies.push(reply(id, Err(ErrorKind::NotConnected.into()))),
        }
    }

    /// Lists the descriptors on which input is awaited.
    pub fn descriptors(&self) -> impl Iterator<Item = i32> + '_ {
        let receiving = self.open.values().filter(|socket| socket.receiving.is_some());
        receiving.map(|socket| socket.stream.as_raw_fd())
    }

    /// Whether a write is unfinished. Only input wakes the supervisor, so it must then wake by itself.
    pub fn have_unsent(&self) -> bool {
        self.open.values().any(|socket| socket.sending.is_some())
    }

    /// Moves the bytes that can be moved without blocking, and returns the replies that are due.
    pub fn poll(&mut self) -> Vec<SupervisorReply> {
        for socket in self.open.values_mut() {
            self.replies.extend(socket.send());
            self.replies.extend(socket.receive());
        }
        std::mem::take(&mut self.replies)
    }
}

impl Socket {
    fn send(&mut self) -> Option<SupervisorReply> {
        let (_, unsent) = self.sending.as_mut()?;
        let written = if unsent.is_empty() {
            self.stream.shutdown(Shutdown::Write).map(|()| 0)
        } else {
            self.stream.write(unsent)
        };
        match written {
            Err(error) if error.kind() == ErrorKind::WouldBlock => None,
            Ok(length) if length < unsent.len() => {
                unsent.drain(..length);
                None
            }
            outcome => Some(reply(self.sending.take()?.0, outcome.map(|_| Vec::new()))),
        }
    }

    fn receive(&mut self) -> Option<SupervisorReply> {
        self.receiving?;
        let mut chunk = [0; 1 << 16];
        match self.stream.read(&mut chunk) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => None,
            read => Some(reply(self.receiving.take()?, read.map(|end| chunk[..end].to_vec()))),
        }
    }
}

fn connect(port: u16) -> io::Result<TcpStream> {
    let address = SocketAddr::from(([127, 0, 0, 1], port));
    let stream = TcpStream::connect_timeout(&address, Duration::from_secs(1))?;
    stream.set_nonblocking(true)?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

fn reply(id: u64, outcome: io::Result<Vec<u8>>) -> SupervisorReply {
    let reply = match outcome {
        Ok(bytes) => SocketReply::Bytes(bytes),
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => SocketReply::Refused,
        Err(error) => SocketReply::Failed(error.to_string()),
    };
    SupervisorReply::Socket { id, reply }
}
