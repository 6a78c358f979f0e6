//! The way in to the services' network: connections that a supervisor makes for us and carries over its
//! byte stream, so that the engine publishes no port. `templates/supervisor/sockets.rs` has the protocol.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};

use super::SILENCE;
use super::frame::{self, REFUSED};
use crate::model::problem::problem;
use crate::sandbox::channel::{Channel, Link};

/// Dropping it ends the supervisor, and every connection with it.
pub struct Gateway(Arc<Shared>);

/// The inner error is the connection's, where the gateway itself is well.
pub type Outcome<T> = Result<Result<T, String>>;

struct Shared {
    link: Mutex<Option<Box<dyn Link>>>,
    /// Who waits for each reply, or why none will come.
    waiting: Mutex<Result<Waiting, String>>,
    last_id: AtomicU64,
}

type Waiting = HashMap<Vec<u8>, Sender<Result<Vec<u8>, String>>>;

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Gateway {
    pub fn new(Channel { replies, link }: Channel) -> Self {
        let shared = Arc::new(Shared {
            link: Mutex::new(Some(link)),
            waiting: Mutex::new(Ok(Waiting::new())),
            last_id: AtomicU64::new(0),
        });
        let sorter = shared.clone();
        std::thread::spawn(move || {
            let why = sorter.sort(&replies).err().map(|error| format!("{error:#}"));
            *locked(&sorter.waiting) = Err(why.unwrap_or_else(|| "its supervisor ended".into()));
        });
        Self(shared)
    }

    pub fn connect(&self, port: u16) -> Outcome<Connection> {
        Connection::open(&self.0, port)
    }

    /// Whether nothing listens there. A listener that is only too busy to answer does listen.
    pub fn is_closed(&self, port: u16) -> Result<bool> {
        Ok(self.connect(port)?.is_err_and(|why| why == REFUSED))
    }

    /// Opens a free port on the host's loopback that leads to `port`, until the program ends.
    pub fn forward(&self, port: u16) -> Result<u16> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot open a port")?;
        let (shared, outer) = (self.0.clone(), listener.local_addr()?.port());
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if let Ok(Ok(connection)) = Connection::open(&shared, port) {
                    std::thread::spawn(move || connection.splice(&client));
                }
            }
        });
        Ok(outer)
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        let link = locked(&self.0.link).take();
        drop(link);
    }
}

impl Shared {
    /// Hands each reply to whoever waits for it.
    fn sort(&self, replies: &Receiver<Result<Vec<u8>>>) -> Result<()> {
        let mut unread = Vec::new();
        for bytes in replies {
            unread.extend(bytes?);
            while let Some(reply) = frame::take(&mut unread) {
                let Ok([kind, id, body]) = <[Vec<u8>; 3]>::try_from(reply) else { continue };
                let outcome = match &kind[..] {
                    b"data" => Ok(body),
                    _ => Err(String::from_utf8_lossy(&body).into_owned()),
                };
                let waiter = locked(&self.waiting).as_mut().ok().and_then(|all| all.remove(&id));
                let _ = waiter.map(|waiter| waiter.send(outcome));
            }
        }
        Ok(())
    }

    fn new_id(&self) -> Vec<u8> {
        self.last_id.fetch_add(1, Ordering::Relaxed).to_string().into_bytes()
    }

    fn send(&self, fields: &[&[u8]]) {
        if let Some(link) = locked(&self.link).as_mut() {
            link.send(frame::encode(fields));
        }
    }

    fn gone(why: &str) -> anyhow::Error {
        problem(
            format!("cannot reach the services' network: {why}"),
            "run it again; `cargo keep doctor` checks the engine",
        )
    }
}

pub struct Connection {
    shared: Arc<Shared>,
    name: Vec<u8>,
}

impl Connection {
    fn open(shared: &Arc<Shared>, port: u16) -> Outcome<Self> {
        let connection = Self { shared: shared.clone(), name: shared.new_id() };
        match connection.ask("connect", port.to_string().as_bytes(), SILENCE)? {
            Some(outcome) => Ok(outcome.map(|_| connection)),
            None => Err(Shared::gone("its supervisor stopped answering")),
        }
    }

    /// No bytes is the end of what will be sent.
    pub fn send(&self, bytes: &[u8], patience: Duration) -> Outcome<()> {
        let outcome = self.ask("send", bytes, patience)?;
        Ok(outcome.unwrap_or_else(|| Err("it does not read".into())).map(drop))
    }

    /// No bytes is the end of what will come.
    pub fn receive(&self, patience: Duration) -> Outcome<Vec<u8>> {
        Ok(self.ask("receive", &[], patience)?.unwrap_or_else(|| Err("it does not answer".into())))
    }

    /// `None` if there is no reply in time.
    fn ask(
        &self,
        verb: &str,
        body: &[u8],
        patience: Duration,
    ) -> Result<Option<Result<Vec<u8>, String>>> {
        let (shared, id, (waiter, reply)) = (&self.shared, self.shared.new_id(), mpsc::channel());
        let _ = locked(&shared.waiting).as_mut().map(|all| all.insert(id.clone(), waiter));
        shared.send(&[verb.as_bytes(), &id, &self.name, body]);
        match (reply.recv_timeout(patience), &*locked(&shared.waiting)) {
            (Ok(outcome), _) => Ok(Some(outcome)),
            (Err(RecvTimeoutError::Disconnected), Err(why)) => Err(Shared::gone(why)),
            (Err(_), _) => Ok(None),
        }
    }

    /// Carries bytes both ways until both have ended.
    fn splice(&self, client: &TcpStream) {
        let _ = client.set_nodelay(true);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let (mut client, mut chunk) = (client, vec![0; 1 << 16]);
                loop {
                    let length = client.read(&mut chunk).unwrap_or(0);
                    let sent = self.send(&chunk[..length], Duration::MAX);
                    if length == 0 || !matches!(sent, Ok(Ok(()))) {
                        break;
                    }
                }
            });
            let mut client = client;
            let how = loop {
                match self.receive(Duration::MAX) {
                    Ok(Ok(bytes)) if bytes.is_empty() => break Shutdown::Write,
                    Ok(Ok(bytes)) if client.write_all(&bytes).is_ok() => {}
                    _ => break Shutdown::Both,
                }
            };
            let _ = client.shutdown(how);
        });
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.shared.send(&[b"close", b"", &self.name]);
    }
}
