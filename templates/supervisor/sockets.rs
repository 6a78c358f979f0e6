//! Connections to ports on the sandbox's loopback, for a `cargo keep` that is outside its network.
//!
//! - `connect ID SOCKET PORT`: opens one, and calls it SOCKET.
//! - `send ID SOCKET BYTES`: answered once all are written. No bytes is the end of what will be sent.
//! - `receive ID SOCKET`: answered once there are bytes, or with none at their end.
//! - `close ID SOCKET`: not answered.
//!
//! Bytes move only when they are asked for, so one slow reader neither holds up the rest nor fills memory.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::os::unix::io::AsRawFd;
use std::time::Duration;

use crate::frame::{self, Frame};

struct Socket {
    name: Vec<u8>,
    stream: TcpStream,
    /// The id of a request that waits, and what it has yet to write.
    sending: Option<(Vec<u8>, Vec<u8>)>,
    receiving: Option<Vec<u8>>,
}

#[derive(Default)]
pub struct Sockets {
    open: Vec<Socket>,
    replies: Vec<Frame>,
}

impl Sockets {
    /// `None` if the request makes no sense.
    pub fn take(&mut self, request: Frame) -> Option<()> {
        let (verb, id, name) = (&request[0][..], request.get(1)?.clone(), request.get(2)?);
        match (verb, self.open.iter().position(|socket| socket.name == *name)) {
            (b"connect", _) => {
                let opened = connect(std::str::from_utf8(request.get(3)?).ok()?.parse().ok()?);
                let outcome = opened.map(|stream| {
                    let name = name.clone();
                    self.open.push(Socket { name, stream, sending: None, receiving: None });
                    Vec::new()
                });
                self.replies.push(reply(id, outcome));
            }
            (b"close", Some(at)) => drop(self.open.swap_remove(at)),
            (b"close", None) => {}
            (b"send", Some(at)) => self.open[at].sending = Some((id, request.get(3)?.clone())),
            (_, Some(at)) => self.open[at].receiving = Some(id),
            (_, None) => self.replies.push(reply(id, Err(ErrorKind::NotConnected.into()))),
        }
        Some(())
    }

    pub fn awaited(&self) -> impl Iterator<Item = i32> + '_ {
        let receiving = self.open.iter().filter(|socket| socket.receiving.is_some());
        receiving.map(|socket| socket.stream.as_raw_fd())
    }

    /// Only input wakes the supervisor, so it must come back by itself for these.
    pub fn have_unsent(&self) -> bool {
        self.open.iter().any(|socket| socket.sending.is_some())
    }

    /// Moves what can be moved without blocking, and gives the replies that are due.
    pub fn tend(&mut self) -> Vec<Frame> {
        for socket in &mut self.open {
            self.replies.extend(socket.send());
            self.replies.extend(socket.receive());
        }
        std::mem::take(&mut self.replies)
    }
}

impl Socket {
    fn send(&mut self) -> Option<Frame> {
        let (_, unsent) = self.sending.as_mut()?;
        let written = if unsent.is_empty() {
            self.stream.shutdown(Shutdown::Write)
        } else {
            self.stream.write(unsent).map(|length| drop(unsent.drain(..length)))
        };
        match written {
            Err(error) if error.kind() == ErrorKind::WouldBlock => None,
            Ok(()) if !unsent.is_empty() => None,
            outcome => Some(reply(self.sending.take()?.0, outcome.map(|()| Vec::new()))),
        }
    }

    fn receive(&mut self) -> Option<Frame> {
        self.receiving.as_ref()?;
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

fn reply(id: Vec<u8>, outcome: io::Result<Vec<u8>>) -> Frame {
    match outcome {
        Ok(bytes) => vec!["data".into(), id, bytes],
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => {
            vec!["failed".into(), id, frame::REFUSED.into()]
        }
        Err(error) => vec!["failed".into(), id, error.to_string().into()],
    }
}
