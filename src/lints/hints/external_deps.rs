//! Hints about a test's dependencies on the clock, the network and other outside state.

use syn::Expr;

use super::{NameResolver, TestHint};
use crate::project::source::syntax::{Definition, callee, line, walk};

struct ExternalDep {
    rule: &'static str,
    /// Runs of path segments, any of which gives it away.
    paths: &'static [&'static str],
    text: &'static str,
}

const EXTERNAL_DEPS: &[ExternalDep] = &[
    ExternalDep {
        rule: "uses-clock",
        paths: &[
            "Instant::now",
            "SystemTime::now",
            "Utc::now",
            "Local::now",
            "Zoned::now",
            "Timestamp::now",
            "OffsetDateTime::now_utc",
            "OffsetDateTime::now_local",
            "Local::today",
        ],
        text: "reads the clock, so its result can depend on the date or on the machine's speed",
    },
    ExternalDep {
        rule: "uses-network",
        paths: &[
            "TcpStream::connect",
            "TcpStream::connect_timeout",
            "TcpListener::bind",
            "UdpSocket::bind",
            "net::lookup_host",
            "reqwest::get",
            "reqwest::Client",
            "reqwest::blocking",
            "ureq::get",
            "ureq::post",
            "ureq::agent",
        ],
        text: "uses the network, of which the sandbox has only its own loopback",
    },
    ExternalDep {
        rule: "uses-randomness",
        paths: &[
            "thread_rng",
            "rand::rng",
            "rand::random",
            "rand::random_range",
            "OsRng",
            "from_entropy",
            "from_os_rng",
            "getrandom",
            "Uuid::new_v4",
            "RandomState::new",
            "fastrand::Rng::new",
            "fastrand::u8",
            "fastrand::u32",
            "fastrand::u64",
            "fastrand::usize",
            "fastrand::i32",
            "fastrand::f64",
            "fastrand::bool",
            "fastrand::shuffle",
        ],
        text: "uses unseeded randomness, so it may check something different on each run",
    },
    ExternalDep {
        rule: "sleeps",
        paths: &[
            "thread::sleep",
            "time::sleep",
            "time::sleep_until",
            "task::sleep",
            "park_timeout",
        ],
        text: "sleeps, so its result can depend on how busy the machine is",
    },
    ExternalDep {
        rule: "process-state",
        paths: &[
            "env::set_var",
            "env::remove_var",
            "env::set_current_dir",
            "env::var",
            "env::var_os",
            "panic::set_hook",
            "set_global_default",
            "log::set_logger",
        ],
        text: "uses state of the whole process, so its result can depend on what else runs",
    },
];

pub fn hints(test: &Definition, names: &NameResolver) -> Vec<TestHint> {
    let mut found = Vec::new();
    for function in names.file.with_helpers(test) {
        let scope = names.file.constants.inside(&function.body);
        walk(&function.body, |expr| {
            if let Expr::Path(used) = expr {
                let segments = names.resolve(&used.path);
                // A bare name that no import explains is a variable, and the product's own
                // `Instant` or `sleep` is what is being tested.
                if segments.len() < 2 || names.crate_names.contains(&segments[0]) {
                    return;
                }
                let path = format!("::{}::", segments.join("::"));
                for ExternalDep { rule, paths, text } in EXTERNAL_DEPS {
                    if paths.iter().any(|run| path.contains(&format!("::{run}::"))) {
                        found.push(TestHint::new(rule, line(expr), &test.name, text));
                    }
                }
            } else if callee(expr).is_some_and(|name| FILE_READERS.contains(&name.as_str()))
                && !matches!(expr, Expr::MethodCall(_))
                && scope.sources(expr).iter().any(|word| is_source_path(word))
            {
                let text =
                    "reads source text, so it checks how the code is written, not what it does";
                found.push(TestHint::new("reads-source", line(expr), &test.name, text));
            }
        });
    }
    found
}

const FILE_READERS: &[&str] =
    &["include_str", "include_bytes", "read_to_string", "read", "open", "read_dir"];

/// A Rust file outside `src` is more likely a fixture.
fn is_source_path(word: &str) -> bool {
    let Some(path) = word.strip_prefix('"') else { return false };
    let is_in_src = path.split('/').any(|part| part == "src");
    let is_root = ["lib.rs", "main.rs", "../lib.rs"].contains(&path);
    is_root || (is_in_src && (path.ends_with(".rs") || path.trim_end_matches('/').ends_with("src")))
}
