//! The helper process that enters new namespaces and starts a supervisor as their first process.
//!
//! It is this program, started afresh, because only a process with one thread may enter a user namespace. It gets its
//! network first and then reads a [`Spec`], so that the one which proved that namespaces work can also serve.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use anyhow::{Context, Result, bail};
use rustix::io::Errno;
use rustix::process::{Resource, Signal};
use rustix::thread::{UnshareFlags, move_into_link_name_space};
use serde::{Deserialize, Serialize};

use crate::sandbox::host::Bind;
use crate::sandbox::{Channel, child};

const ARGUMENT: &str = "--enter-sandbox";

#[derive(Default, Serialize, Deserialize)]
pub struct Spec {
    /// Our user and group, as the sandbox sees them.
    pub user: (u32, u32),
    pub binds: Vec<Bind>,
    /// Directories to cover with an empty one.
    pub hidden: Vec<String>,
    /// Directories that start empty, and the size of each.
    pub scratch: Vec<String>,
    pub scratch_mib: u32,
    /// The program to run, with its arguments. With none, the set-up is only tried.
    pub program: Vec<String>,
    pub variables: Vec<(String, String)>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Network {
    Own,
    /// A new one, in which an empty sandbox has been set up by the time that [`Helper::start`] returns.
    Tried,
    /// That of the helper with this process id.
    Of(u32),
}

/// A helper that waits for its spec. It ends when this is dropped, or when we end.
pub struct Helper(Child);

impl Helper {
    pub fn start(user: (u32, u32), network: Network) -> Result<Self> {
        // Unlike our path, this still leads to this version after an upgrade.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("cargo-keep").env_clear();
        let mut process =
            child::spawn(command.arg(ARGUMENT).arg(serde_json::to_string(&(user, network))?))?;
        if network == Network::Tried
            && process.stdout.as_mut().is_none_or(|pipe| pipe.read_exact(&mut [0]).is_err())
        {
            let said = process.wait_with_output()?.stderr;
            bail!("{}", String::from_utf8_lossy(&said).trim());
        }
        Ok(Self(process))
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    pub fn run(mut self, spec: &Spec) -> Result<Channel> {
        let spec = serde_json::to_vec(spec)?;
        if let Some(pipe) = &mut self.0.stdin {
            // If the helper has failed, its channel says why.
            let _ = pipe.write_all(&[&spec.len().to_ne_bytes(), &spec[..]].concat());
        }
        child::connect(self.0)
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

fn enter(argument: &[u8]) -> Result<i32> {
    let (user, network) = serde_json::from_slice(argument)?;
    match network {
        Network::Of(helper) => join_network(helper).context("cannot join the services' network")?,
        Network::Own | Network::Tried => make_network(user)?,
    }
    if network == Network::Tried {
        // A process can make only one namespace for processes, so a child makes that of the trial.
        let mut trial = Command::new("");
        // SAFETY: this process has one thread, so its child may do anything between fork and exec.
        unsafe { trial.pre_exec(move || exit(run(Spec { user, ..Spec::default() }))) };
        if !trial.status()?.success() {
            return Ok(1);
        }
        std::io::stdout().write_all(b"\n")?;
    }
    // The input ends with no spec if no sandbox was needed after all.
    read_spec().map_or(Ok(0), run)
}

/// Reads with no buffer, since the rest of the input is the supervisor's.
fn read_spec() -> Result<Spec> {
    let mut input = File::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    let mut length = [0; size_of::<usize>()];
    input.read_exact(&mut length)?;
    let mut spec = vec![0; usize::from_ne_bytes(length)];
    input.read_exact(&mut spec)?;
    Ok(serde_json::from_slice(&spec)?)
}

fn run(spec: Spec) -> Result<i32> {
    let rest = UnshareFlags::NEWPID | UnshareFlags::NEWIPC | UnshareFlags::NEWUTS;
    unshare(rest).context("cannot make a namespace for processes")?;
    rustix::system::sethostname(b"localhost").context("cannot set the host name")?;
    rustix::process::setrlimit(Resource::Nproc, super::process_limit(0))?;

    let mut command = Command::new(spec.program.first().map_or("", String::as_str));
    command.args(spec.program.iter().skip(1)).envs(spec.variables.clone());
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
    match unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNET) {
        // The kernel's words for this are about a full disk.
        Err(Errno::NOSPC) => bail!("a limit in /proc/sys/user allows no more"),
        made => made.context("cannot make one")?,
    }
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
