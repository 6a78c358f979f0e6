//! The debug log: this crate's `tracing` events, in a file for each run and, on request, on standard error.
//!
//! It must never hold a secret. Do not log the value of an environment variable, a login, a program's output
//! or an argument that a user wrote. [`command_label`] names a command safely.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Mutex;
use std::time::Instant;

use rustix::process::{Resource, getrlimit};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use super::home::UserDirs;

const FILES_KEPT: usize = 40;
const LARGEST_FILE: u64 = 2 << 20;
const TRUNCATED: &str = "the rest of this log is left out\n";

/// Starts the log. Its file is created at the first event, so a run that does no work leaves none.
pub fn init() {
    let to_stderr = super::env_var("CARGO_KEEP_LOG").is_some_and(|level| level == "debug");
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(Level::DEBUG)
        .with_timer(tracing_subscriber::fmt::time::uptime())
        .with_target(false)
        .with_writer(Mutex::new(LogWriter { to_stderr, file: LogFile::Unopened }))
        .finish()
        // Dependencies log whole requests.
        .with(Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::DEBUG));
    let _ = tracing::subscriber::set_global_default(subscriber);
}

/// Does `work`, and logs its duration and whether it failed. The error is left out, since it may quote a secret.
pub fn timed<T, E>(what: &str, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    let started = Instant::now();
    let result = work();
    log_call(what, started, result.is_ok());
    result
}

pub fn log_call(what: &str, started: Instant, is_ok: bool) {
    let outcome = if is_ok { "done" } else { "failed" };
    tracing::debug!("{what}: {outcome} in {:.1?}", started.elapsed());
}

/// Names a command by its program. Any argument might be a token, so they are left out, except cargo's
/// subcommand and those that select packages and targets.
pub fn command_label(command: &[String]) -> String {
    const SELECTORS: &[&str] = &["-p", "--package", "--test", "--bin", "--example"];
    let Some((program, args)) = command.split_first() else { return String::new() };
    // A whole shell line, or `NAME=value`, may have been given as the program by mistake.
    let program = program.split(['=', ' ']).next().and_then(|path| path.rsplit('/').next());
    let mut label = Vec::from_iter(program);
    if program == Some("cargo") {
        let mut args = args.iter().map(String::as_str).take_while(|arg| *arg != "--");
        label.extend(args.find(|arg| !arg.starts_with('-')).filter(|arg| is_lowercase_word(arg)));
        while let Some(arg) = args.next() {
            match arg.split_once('=') {
                Some((option, _)) if SELECTORS.contains(&option) => label.push(arg),
                None if SELECTORS.contains(&arg) => label.extend([arg, args.next().unwrap_or("")]),
                _ => {}
            }
        }
    }
    label.join(" ")
}

fn is_lowercase_word(text: &str) -> bool {
    text.len() <= 16 && text.bytes().all(|byte| byte.is_ascii_lowercase())
}

/// Removes the user and password from each URL, in case one reaches the log in a path or an argument.
fn without_userinfo(line: &str) -> String {
    let redact = |word: &str| match (word.find("://"), word.rfind('@')) {
        (Some(scheme), Some(at)) if scheme < at => {
            format!("{}://***{}", &word[..scheme], &word[at..])
        }
        _ => word.to_owned(),
    };
    line.split_inclusive(' ').map(redact).collect()
}

/// The destination of the log. It is given one whole line at a time, and never fails.
struct LogWriter {
    to_stderr: bool,
    file: LogFile,
}

enum LogFile {
    Unopened,
    Open { file: File, bytes_left: u64 },
    Closed,
}

impl Write for LogWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let line = without_userinfo(&String::from_utf8_lossy(bytes));
        if self.to_stderr {
            let _ = io::stderr().write_all(line.as_bytes());
        }
        if let LogFile::Unopened = self.file {
            self.file = LogFile::create().unwrap_or(LogFile::Closed);
            self.file.append(concat!("cargo-keep ", env!("CARGO_PKG_VERSION"), "\n"));
        }
        self.file.append(&line);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl LogFile {
    /// Creates `TIME-PID-SUBCOMMAND.log`, after removing the oldest logs to make room.
    fn create() -> Option<Self> {
        // A write past this limit would kill the process.
        let size_limit = getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX);
        let bytes_left = LARGEST_FILE.min(size_limit).checked_sub(TRUNCATED.len() as u64)?;
        let dir = UserDirs::locate().ok()?.logs();
        fs::create_dir_all(&dir).ok()?;
        let paths = fs::read_dir(&dir).ok()?.flatten().map(|entry| entry.path());
        let mut logs: Vec<_> =
            paths.filter(|path| path.extension() == Some("log".as_ref())).collect();
        logs.sort();
        for old in logs.iter().rev().skip(FILES_KEPT - 1) {
            let _ = fs::remove_file(old);
        }
        let first_arg =
            std::env::args_os().skip(1).find(|arg| arg != "keep").unwrap_or("status".into());
        let subcommand = first_arg.to_str().filter(|arg| is_lowercase_word(arg)).unwrap_or("run");
        let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ");
        let path = dir.join(format!("{time}-{}-{subcommand}.log", std::process::id()));
        let file = File::options().write(true).create_new(true).mode(0o600).open(path).ok()?;
        Some(Self::Open { file, bytes_left })
    }

    fn append(&mut self, line: &str) {
        let Self::Open { file, bytes_left } = self else { return };
        match bytes_left.checked_sub(line.len() as u64) {
            Some(left) if file.write_all(line.as_bytes()).is_ok() => *bytes_left = left,
            _ => {
                let _ = file.write_all(TRUNCATED.as_bytes());
                *self = Self::Closed;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_has_no_argument_that_could_be_a_secret() {
        for (command, label) in [
            ("/bin/server --token hush", "server"),
            ("TOKEN=a/hush server", "TOKEN"),
            ("'server --token hush'", "server"),
            (
                "/rust/bin/cargo --frozen test -p a --config k=hush --test=b",
                "cargo test -p a --test=b",
            ),
            ("cargo --config token=hush run -- -p hush", "cargo"),
        ] {
            assert_eq!(command_label(&shlex::split(command).unwrap()), label);
        }
    }

    #[test]
    fn a_url_loses_its_userinfo() {
        let line = without_userinfo("a@b tcp://ann:p/@ss@host:1/x https://host/y\n");
        assert_eq!(line, "a@b tcp://***@host:1/x https://host/y\n");
    }

    #[test]
    fn a_full_file_says_so_once_and_takes_no_more() {
        let temporary = tempfile::NamedTempFile::new().unwrap();
        let mut log = LogFile::Open { file: temporary.reopen().unwrap(), bytes_left: 10 };
        ["first\n", "second\n", "x\n"].iter().for_each(|line| log.append(line));
        assert_eq!(fs::read_to_string(temporary).unwrap(), format!("first\n{TRUNCATED}"));
    }
}
