//! The helper process that enters new namespaces and starts a supervisor as their first process.
//!
//! It is this program, started afresh, because only a process with one thread may enter a user namespace.

use std::fs::File;
use std::io::Write;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};
use rustix::process::{Resource, Signal};
use rustix::thread::{UnshareFlags, move_into_link_name_space};
use serde::{Deserialize, Serialize};

use crate::sandbox::host::Bind;

const ARGUMENT: &str = "--enter-sandbox";

#[derive(Default, Serialize, Deserialize)]
pub struct Spec {
    /// Our user and group, as the sandbox sees them.
    pub user: (u32, u32),
    pub network: Network,
    pub binds: Vec<Bind>,
    /// Directories to cover with an empty one.
    pub hidden: Vec<String>,
    /// Directories that start empty, and the size of each.
    pub scratch: Vec<String>,
    pub scratch_mib: u32,
    /// The program to run, with its arguments. With none, the helper only tries the set-up.
    pub program: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Network {
    #[default]
    Own,
    /// A new one, which others may join once the helper has printed a byte.
    Shared,
    /// That of the helper with this process id.
    Of(u32),
}

impl Spec {
    pub fn command(&self) -> Result<Command> {
        // Unlike our path, this still leads to this version after an upgrade.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("cargo-keep").env_clear().arg(ARGUMENT).arg(serde_json::to_string(self)?);
        Ok(command)
    }
}

/// Does not return if this process was started as the helper.
pub fn enter_if_asked() {
    let mut args = std::env::args_os().skip(1);
    if args.next().is_some_and(|first| first == ARGUMENT) {
        exit(enter(args.next().unwrap_or_default().as_encoded_bytes()));
    }
}

fn exit(outcome: Result<i32>) -> ! {
    std::process::exit(outcome.unwrap_or_else(|error| {
        eprintln!("{error:#}");
        1
    }))
}

fn enter(spec: &[u8]) -> Result<i32> {
    let spec: Spec = serde_json::from_slice(spec)?;
    match spec.network {
        Network::Of(helper) => join_network(helper).context("cannot join the services' network")?,
        Network::Own | Network::Shared => make_network(spec.user)?,
    }
    if spec.network == Network::Shared {
        std::io::stdout().write_all(b"\n")?;
    }
    let rest = UnshareFlags::NEWPID | UnshareFlags::NEWIPC | UnshareFlags::NEWUTS;
    unshare(rest).context("cannot make a namespace for processes")?;
    rustix::system::sethostname(b"localhost").context("cannot set the host name")?;
    rustix::process::setrlimit(Resource::Nproc, super::process_limit(0))?;

    let mut command = Command::new(spec.program.first().map_or("", String::as_str));
    command.args(spec.program.iter().skip(1));
    let in_child = move || match prepare_first_process(&spec) {
        Ok(()) if !spec.program.is_empty() => Ok(()),
        tried => exit(tried.map(|()| 0)),
    };
    // SAFETY: this process has one thread, so its child may do anything between fork and exec.
    unsafe { command.pre_exec(in_child) };
    Ok(command.status().context("cannot start the supervisor")?.code().unwrap_or(1))
}

/// When this process ends, the kernel kills every other in its namespace.
fn prepare_first_process(spec: &Spec) -> Result<()> {
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    // A new session has no terminal for a test to type into.
    rustix::process::setsid()?;
    unshare(UnshareFlags::NEWNS).context("cannot make a namespace for mounts")?;
    super::root::replace(spec)?;
    // Our user is not the namespace's root, so the capabilities go with exec. This keeps them away.
    Ok(rustix::thread::set_no_new_privs(true)?)
}

fn unshare(flags: UnshareFlags) -> rustix::io::Result<()> {
    // SAFETY: no caller unshares the table of file descriptors.
    unsafe { rustix::thread::unshare_unsafe(flags) }
}

fn make_network((uid, gid): (u32, u32)) -> Result<()> {
    let settings = [
        ("setgroups", "deny".to_owned()),
        ("uid_map", format!("{uid} {} 1", rustix::process::geteuid().as_raw())),
        ("gid_map", format!("{gid} {} 1", rustix::process::getegid().as_raw())),
    ];
    unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNET).context("cannot make one")?;
    for (name, value) in settings {
        let path = format!("/proc/self/{name}");
        std::fs::write(&path, value).with_context(|| format!("cannot write {path}"))?;
    }
    // A container's tests may listen on any port. Where this is refused, only such tests notice.
    let _ = std::fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    bring_up_loopback().context("cannot bring up the loopback interface")
}

fn bring_up_loopback() -> std::io::Result<()> {
    // Any socket will do, and an agent's sandbox may allow no other kind.
    let socket = std::os::unix::net::UnixDatagram::unbound()?;
    let mut ifr_name = [0; libc::IFNAMSIZ];
    ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    let ifr_ifru = libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as _ };
    let request = libc::ifreq { ifr_name, ifr_ifru };
    // SAFETY: this request only reads an `ifreq`.
    match unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) } {
        0 => Ok(()),
        _ => Err(std::io::Error::last_os_error()),
    }
}

fn join_network(helper: u32) -> Result<()> {
    for name in ["user", "net"] {
        move_into_link_name_space(File::open(format!("/proc/{helper}/ns/{name}"))?.as_fd(), None)?;
    }
    Ok(())
}
