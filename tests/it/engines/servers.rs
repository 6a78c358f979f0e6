//! Servers on loopback that stand for a remote engine, an engine's answers and a private registry.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use crate::support::{Repo, engine, wait_until};

/// Gives its address.
fn listen(serve: impl Fn(TcpStream) + Clone + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let serve = serve.clone();
            std::thread::spawn(move || serve(client));
        }
    });
    address
}

/// The machine's engine behind TCP, where it is taken to share no files with us.
pub struct Proxy {
    pub endpoint: String,
    sent: Arc<AtomicUsize>,
    limit: Arc<AtomicUsize>,
}

impl Proxy {
    pub fn start() -> Self {
        let (sent, limit) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(usize::MAX)));
        let (counter, cut_at) = (sent.clone(), limit.clone());
        let address = listen(move |client| {
            let socket = engine().unwrap().strip_prefix("unix://").unwrap();
            let engine = UnixStream::connect(socket).unwrap();
            client.set_nodelay(true).unwrap();
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    relay(&engine, &client, |_| true);
                    client.shutdown(Shutdown::Both)
                });
                relay(&client, &engine, |length| {
                    let before = counter.fetch_add(length, SeqCst);
                    !(before..before + length).contains(&cut_at.load(SeqCst))
                });
                let _ = engine.shutdown(Shutdown::Both);
            });
        });
        Self { endpoint: format!("tcp://{address}"), sent, limit }
    }

    /// The bytes that went to the engine during `work`.
    pub fn measure(&self, work: impl FnOnce()) -> usize {
        let before = self.sent.load(SeqCst);
        work();
        self.sent.load(SeqCst) - before
    }

    /// Drops the one connection that carries the byte so far ahead.
    pub fn cut_after(&self, bytes: usize) {
        self.limit.store(self.sent.load(SeqCst) + bytes, SeqCst);
    }
}

fn relay(mut from: impl Read, mut to: impl Write, lets_through: impl Fn(usize) -> bool) {
    let mut chunk = vec![0; 1 << 16];
    while let Ok(length @ 1..) = from.read(&mut chunk) {
        if !lets_through(length) || to.write_all(&chunk[..length]).is_err() {
            break;
        }
    }
}

/// An engine that has no image, and whose pulls fail after they have answered 200.
pub struct Mock {
    pub address: String,
    requests: Arc<Mutex<String>>,
}

impl Mock {
    pub fn start() -> Self {
        let requests = Arc::new(Mutex::new(String::new()));
        let log = requests.clone();
        let address = listen(move |mut client| {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
            let (status, body) = match () {
                () if head.contains("/info") => (200, r#"{"ServerVersion":"mock"}"#),
                () if head.contains("/images/create") => (
                    200,
                    "{\"status\":\"Pulling\"}\n{\"errorDetail\":{\"message\":\"a layer broke\"}}\n",
                ),
                () => (404, r#"{"message":"no such thing"}"#),
            };
            log.lock().unwrap().push_str(&head);
            let head = format!("Connection: close\r\nContent-Length: {}", body.len());
            write!(client, "HTTP/1.1 {status} X\r\n{head}\r\n\r\n{body}").unwrap();
        });
        Self { address, requests }
    }

    pub fn requests(&self) -> String {
        self.requests.lock().unwrap().clone()
    }
}

pub struct Registry {
    pub address: String,
    child: Child,
}

impl Registry {
    pub fn start(dir: &Repo, user: &str, password: &str) -> Self {
        dir.run("htpasswd", &format!("-Bbc users {user} '{password}'")).exits(0);
        let config = "version: 0.1\nhttp: {addr: '127.0.0.1:0'}\n\
                      storage: {filesystem: {rootdirectory: '@ROOT@/store'}}\n\
                      auth: {htpasswd: {realm: test, path: '@ROOT@/users'}}\n";
        let mut command =
            dir.put("config.yml", config).command("docker-registry", "serve config.yml");
        let log = std::fs::File::create(dir.path.join("log")).unwrap();
        let child = command.stdout(Stdio::null()).stderr(log).spawn().unwrap();
        let mut registry = Self { address: String::new(), child };
        let address = || {
            let log = dir.read("log");
            Some(log.split_once("listening on ")?.1.split_once('"')?.0.to_owned())
        };
        wait_until("the registry listened", || address().is_some());
        registry.address = address().unwrap();
        registry
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The machine's engine behind TLS, which demands a client certificate.
pub struct TlsProxy {
    pub endpoint: String,
    _runtime: tokio::runtime::Runtime,
}

impl TlsProxy {
    /// Writes `ca.pem`, `cert.pem` and `key.pem` to `dir`. Both ends use that one certificate.
    pub fn start(dir: &Repo) -> Self {
        use tokio_rustls::rustls::pki_types::pem::PemObject;
        use tokio_rustls::rustls::{RootCertStore, ServerConfig, crypto, server};

        const NEW: &str = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
        dir.run("openssl", &format!("{NEW} -subj /CN=ca -keyout ca.key -out ca.pem")).exits(0);
        let leaf = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false -CA ca.pem -CAkey ca.key";
        dir.run("openssl", &format!("{NEW} -subj /CN=leaf {leaf} -keyout key.pem -out cert.pem"))
            .exits(0);
        let [ca, cert] = ["ca.pem", "cert.pem"]
            .map(|name| PemObject::from_pem_file(dir.path.join(name)).unwrap());
        let key = PemObject::from_pem_file(dir.path.join("key.pem")).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(ca).unwrap();
        #[expect(deprecated, reason = "bollard builds this provider, and no other")]
        let ring = Arc::new(crypto::ring::default_provider());
        let clients =
            server::WebPkiClientVerifier::builder_with_provider(roots.into(), ring.clone())
                .build()
                .unwrap();
        let config = ServerConfig::builder_with_provider(ring)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(clients)
            .with_single_cert(vec![cert], key);
        let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap()));

        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let endpoint = format!("tcp://{}", listener.local_addr().unwrap());
        let socket = engine().unwrap().strip_prefix("unix://").unwrap();
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let handshake = acceptor.accept(client);
                tokio::spawn(async move {
                    let mut engine = tokio::net::UnixStream::connect(socket).await?;
                    tokio::io::copy_bidirectional(&mut handshake.await?, &mut engine).await
                });
            }
        });
        Self { endpoint, _runtime: runtime }
    }
}
