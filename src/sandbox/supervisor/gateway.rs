//! Connections into the services' network. A supervisor makes them and carries them over its byte stream,
//! so that the engine publishes no port.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};

use super::REPLY_TIMEOUT;
use super::protocol::{SocketReply, SocketRequest, SupervisorReply, SupervisorRequest, to_frame};
use crate::model::problem::problem;
use crate::os::locked;
use crate::sandbox::RUN_AGAIN;
use crate::sandbox::channel::{Channel, Received, ReplyReader, Transport};

/// A supervisor that only makes connections. Dropping it ends the supervisor, and every connection with it.
pub struct Gateway(Arc<GatewayState>);

#[derive(Debug, thiserror::Error)]
pub enum SocketError {
    #[error("connection refused")]
    Refused,
    #[error("{0}")]
    Failed(String),
    /// The gateway itself is gone, which says nothing about the service.
    #[error(transparent)]
    GatewayLost(anyhow::Error),
}

impl SocketError {
    fn gateway_lost(why: &str) -> Self {
        Self::GatewayLost(problem(format!("cannot reach the services' network: {why}"), RUN_AGAIN))
    }
}

struct GatewayState {
    transport: Mutex<Option<Box<dyn Transport>>>,
    /// The waiter for the reply to each request id, or the reason that no more replies will come.
    waiters: Mutex<Result<HashMap<u64, Sender<SocketReply>>, String>>,
    next_id: AtomicU64,
}

impl Gateway {
    pub fn new(Channel { replies, transport }: Channel) -> Self {
        let state = Arc::new(GatewayState {
            transport: Mutex::new(Some(transport)),
            waiters: Mutex::new(Ok(HashMap::new())),
            next_id: AtomicU64::new(0),
        });
        let dispatcher = state.clone();
        std::thread::spawn(move || {
            let why = dispatcher.dispatch(replies).err().map(|error| format!("{error:#}"));
            *locked(&dispatcher.waiters) =
                Err(why.unwrap_or_else(|| "its supervisor ended".into()));
        });
        Self(state)
    }

    pub fn open(&self, port: u16) -> Result<Connection, SocketError> {
        Connection::open(&self.0, port)
    }

    /// Whether nothing listens on `port`. A listener that is only too busy to answer does listen.
    pub fn is_closed(&self, port: u16) -> Result<bool> {
        match self.open(port) {
            Err(SocketError::GatewayLost(error)) => Err(error),
            opened => Ok(matches!(opened, Err(SocketError::Refused))),
        }
    }

    /// Opens a free port on the host's loopback that leads to `port`, until the program ends.
    pub fn forward(&self, port: u16) -> Result<u16> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot open a port")?;
        let host_port = listener.local_addr()?.port();
        let state = self.0.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if let Ok(connection) = Connection::open(&state, port) {
                    std::thread::spawn(move || connection.splice(&client));
                }
            }
        });
        Ok(host_port)
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        // Dropping it waits for the supervisor, so the lock is released first.
        let transport = locked(&self.0.transport).take();
        drop(transport);
    }
}

impl GatewayState {
    /// Hands each reply to its waiter, until the stream ends.
    fn dispatch(&self, mut replies: ReplyReader) -> Result<()> {
        while let Received::Reply(reply) = replies.next(Duration::MAX)? {
            if let SupervisorReply::Socket { id, reply } = reply
                && let Ok(waiters) = &mut *locked(&self.waiters)
                && let Some(waiter) = waiters.remove(&id)
            {
                let _ = waiter.send(reply);
            }
        }
        Ok(())
    }

    fn new_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }
}

pub struct Connection {
    gateway: Arc<GatewayState>,
    socket: u64,
}

impl Connection {
    fn open(gateway: &Arc<GatewayState>, port: u16) -> Result<Self, SocketError> {
        let connection = Self { gateway: gateway.clone(), socket: gateway.new_id() };
        let reply = connection.ask(SocketRequest::Connect(port), REPLY_TIMEOUT)?;
        reply.ok_or_else(|| SocketError::gateway_lost("its supervisor stopped answering"))?;
        Ok(connection)
    }

    /// Writes all of `bytes`. Writing none shuts down the writing half.
    pub fn write(&self, bytes: &[u8], timeout: Duration) -> Result<(), SocketError> {
        let reply = self.ask(SocketRequest::Send(bytes.into()), timeout)?;
        reply.map(drop).ok_or_else(|| SocketError::Failed("it does not read".into()))
    }

    /// Reads some bytes, or none at the end of the stream.
    pub fn read(&self, timeout: Duration) -> Result<Vec<u8>, SocketError> {
        let reply = self.ask(SocketRequest::Receive, timeout)?;
        reply.ok_or_else(|| SocketError::Failed("it does not answer".into()))
    }

    /// Sends a request and waits for its reply. Returns `None` if that does not come in time.
    fn ask(
        &self,
        request: SocketRequest,
        timeout: Duration,
    ) -> Result<Option<Vec<u8>>, SocketError> {
        let id = self.gateway.new_id();
        let (waiter, reply) = mpsc::channel();
        match &mut *locked(&self.gateway.waiters) {
            Ok(waiters) => waiters.insert(id, waiter),
            Err(why) => return Err(SocketError::gateway_lost(why)),
        };
        self.send_request(id, request);
        match (reply.recv_timeout(timeout), &*locked(&self.gateway.waiters)) {
            (Ok(SocketReply::Bytes(bytes)), _) => Ok(Some(bytes)),
            (Ok(SocketReply::Refused), _) => Err(SocketError::Refused),
            (Ok(SocketReply::Failed(why)), _) => Err(SocketError::Failed(why)),
            (Err(RecvTimeoutError::Disconnected), Err(why)) => Err(SocketError::gateway_lost(why)),
            (Err(_), _) => Ok(None),
        }
    }

    fn send_request(&self, id: u64, request: SocketRequest) {
        if let Some(transport) = locked(&self.gateway.transport).as_mut() {
            let socket = self.socket;
            transport.send(to_frame(&SupervisorRequest::Socket { id, socket, request }));
        }
    }

    /// Carries bytes both ways until both have ended.
    fn splice(&self, mut client: &TcpStream) {
        let _ = client.set_nodelay(true);
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let mut chunk = vec![0; 1 << 16];
                loop {
                    let length = client.read(&mut chunk).unwrap_or(0);
                    if self.write(&chunk[..length], Duration::MAX).is_err() || length == 0 {
                        break;
                    }
                }
            });
            let halves = loop {
                match self.read(Duration::MAX) {
                    Ok(bytes) if bytes.is_empty() => break Shutdown::Write,
                    Ok(bytes) if client.write_all(&bytes).is_ok() => {}
                    _ => break Shutdown::Both,
                }
            };
            let _ = client.shutdown(halves);
        });
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.send_request(self.gateway.new_id(), SocketRequest::Close);
    }
}
