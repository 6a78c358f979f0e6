//! A Redis image, a project with a web server, and tests that talk to them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::engines::images::{Tag, libraries};
use crate::support::{Files, World};

/// Debian's `redis-server` is a link to this, which is the server when it is called by that name.
pub const REDIS: &str = "redis-check-rdb";

/// As the official images do, it starts as root, gives its directory away and becomes another user.
const ENTRY: &str = "#!/bin/sh\nset -e\nchown 999:999 /data\n\
                     exec setpriv --reuid=999 --regid=999 --clear-groups \"$@\"\n";

/// `changes` are more Dockerfile instructions.
pub fn redis(world: &World, changes: &[&str]) -> Tag {
    let on_path = |name| {
        let dirs = std::env::var_os("PATH").unwrap();
        std::env::split_paths(&dirs).map(|dir| dir.join(name)).find(|it| it.is_file())
    };
    let mut files = BTreeSet::new();
    for name in [REDIS, "redis-cli", "sh", "chown", "setpriv"] {
        let program = on_path(name).unwrap();
        files.extend(libraries(&program).into_iter().map(|file| (file.clone(), file)));
        files.insert((program, PathBuf::from("/bin").join(name.replace(REDIS, "redis-server"))));
    }
    let dir = world.dir("image", &[("entry", ENTRY)]);
    files.insert((dir.path.join("entry"), "/entry".into()));
    let usual =
        ["ENTRYPOINT [\"/entry\"]", "CMD [\"redis-server\"]", "VOLUME /data", "WORKDIR /data"];
    Tag::unique("").import(&[&usual, changes].concat(), files)
}

/// Its table in the config.
pub fn cache(image: &Tag) -> String {
    format!(
        "[services.cache]\nimage = '{}'\nport = 6379\n\
         provides = {{ REDIS_URL = 'redis://{{host}}:{{port}}/0' }}\n",
        image.0
    )
}

pub const ASKS_REDIS: &str = r#"
#[test]
fn stored() {
    use std::io::{Read, Write};
    let address = std::env::var("KEEP_SERVICE_CACHE").unwrap();
    assert_eq!(std::env::var("REDIS_URL").unwrap(), format!("redis://{address}/0"));
    let mut redis = std::net::TcpStream::connect(address).unwrap();
    write!(redis, "SET n {}\r\nGET n\r\nQUIT\r\n", maths::double(7)).unwrap();
    let mut answer = String::new();
    redis.read_to_string(&mut answer).unwrap();
    assert_eq!(answer.lines().nth(2), Some("14"));
}
"#;

pub const API: &str = "[services.api]\nbin = 'api'\nready = { http = '/health' }\n";

/// Its port is open at once, but it serves only after it has been asked three times how it is.
const SERVER: &str = r#"
use std::io::{BufRead, BufReader, Write};
fn main() {
    let Ok(port) = std::env::var("PORT") else { return print!("{}", cfg!(feature = "extra")) };
    let listener = std::net::TcpListener::bind(format!("127.0.0.1:{port}")).unwrap();
    let mut asked = 0;
    for mut client in listener.incoming().flatten() {
        let lines = BufReader::new(&client).lines().map_while(Result::ok);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
        asked += usize::from(path == "/health");
        let answer = match path {
            "/crash" => panic!("asked to crash"),
            "/missing" => "404 Not Found\r\n\r\n".to_owned(),
            _ if asked < 3 => "503 Warming Up\r\n\r\n".to_owned(),
            _ => format!("200 OK\r\n\r\n{}", maths::double(7)),
        };
        println!("served {path}");
        let _ = write!(client, "HTTP/1.1 {answer}");
    }
}
"#;

pub const ASKS_API: &str = r#"
#[test]
fn served() {
    use std::io::{Read, Write};
    let mut api = std::net::TcpStream::connect(std::env::var("KEEP_SERVICE_API").unwrap()).unwrap();
    api.write_all(b"GET /double HTTP/1.1\r\n\r\n").unwrap();
    let mut answer = String::new();
    api.read_to_string(&mut answer).unwrap();
    assert_eq!(answer.lines().last(), Some("14"));
}
"#;

pub const WEB: Files = &[("src/bin/api.rs", SERVER), ("tests/twice.rs", ASKS_API)];
