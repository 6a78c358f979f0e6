//! The few system calls that std does not offer.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::raw::{c_char, c_int, c_short};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::io::FromRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

#[repr(C)]
struct PollFd {
    fd: c_int,
    events: c_short,
    revents: c_short,
}

mod c {
    use super::{PollFd, c_char, c_int};

    #[cfg(target_os = "linux")]
    pub type Count = std::os::raw::c_ulong;
    #[cfg(not(target_os = "linux"))]
    pub type Count = std::os::raw::c_uint;

    macro_rules! declare_functions {
        ($($qualifier:tt)?) => { $($qualifier)? extern "C" {
            pub fn dup2(from: c_int, to: c_int) -> c_int;
            pub fn getsid(pid: c_int) -> c_int;
            pub fn kill(pid: c_int, signal: c_int) -> c_int;
            pub fn poll(fds: *mut PollFd, count: Count, millis: c_int) -> c_int;
            pub fn setsid() -> c_int;
            pub fn utimes(path: *const c_char, times: *const i64) -> c_int;
            pub fn waitpid(pid: c_int, status: *mut c_int, options: c_int) -> c_int;
            #[cfg(target_os = "linux")]
            pub fn inotify_init1(flags: c_int) -> c_int;
            #[cfg(target_os = "linux")]
            pub fn inotify_add_watch(fd: c_int, path: *const c_char, mask: u32) -> c_int;
            #[cfg(target_os = "linux")]
            pub fn prctl(option: c_int, ...) -> c_int;
            #[cfg(target_os = "linux")]
            pub fn sched_getcpu() -> c_int;
            #[cfg(target_os = "linux")]
            pub fn sched_setaffinity(pid: c_int, bytes: usize, mask: *const Count) -> c_int;
        }};
    }

    // Cargo builds the test target in edition 2024, which requires `unsafe`. Rust before 1.82 rejects it.
    #[cfg(test)]
    declare_functions!(unsafe);
    #[cfg(not(test))]
    declare_functions!();
}

const POLLIN: c_short = 1;
const SIGKILL: c_int = 9;
const SIGSTOP: c_int = if cfg!(target_os = "linux") { 19 } else { 17 };
const SIGCONT: c_int = if cfg!(target_os = "linux") { 18 } else { 19 };
const WNOHANG: c_int = 1;

/// Makes this process adopt orphans, so that it can kill them, and keeps tests from opening its pipes
/// through `/proc`.
pub fn prepare() {
    #[cfg(target_os = "linux")]
    {
        const PR_SET_DUMPABLE: c_int = 4;
        const PR_SET_CHILD_SUBREAPER: c_int = 36;
        // SAFETY: both options take one integer and touch no memory.
        unsafe {
            c::prctl(PR_SET_CHILD_SUBREAPER, 1usize);
            c::prctl(PR_SET_DUMPABLE, 0usize);
        }
    }
}

pub fn date_to_1970(path: &Path) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the path ends in a zero, and the array is as large as two `timeval`s are on any system.
    match unsafe { c::utimes(path.as_ptr(), [0; 4].as_ptr()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Opens a queue of file events that never blocks. Only Linux has one.
pub fn inotify() -> Option<File> {
    #[cfg(target_os = "linux")]
    {
        const IN_NONBLOCK: c_int = 0o4000;
        const IN_CLOEXEC: c_int = 0o2000000;
        // SAFETY: it takes only an integer.
        let fd = unsafe { c::inotify_init1(IN_NONBLOCK | IN_CLOEXEC) };
        if fd >= 0 {
            // SAFETY: the descriptor is new, so nothing else owns it.
            return Some(unsafe { File::from_raw_fd(fd) });
        }
    }
    None
}

/// Watches `directory`, and returns the number by which its events will name it.
#[cfg(target_os = "linux")]
pub fn add_watch(queue: &File, directory: &Path, mask: u32) -> Option<u32> {
    use std::os::unix::io::AsRawFd;
    let path = CString::new(directory.as_os_str().as_bytes()).ok()?;
    // SAFETY: the descriptor is open, and the path ends in a zero.
    unsafe { c::inotify_add_watch(queue.as_raw_fd(), path.as_ptr(), mask) }.try_into().ok()
}

#[cfg(not(target_os = "linux"))]
pub fn add_watch(_: &File, _: &Path, _: u32) -> Option<u32> {
    None
}

/// Opens standard input or output with no buffer, since one would hide bytes from `poll`.
pub fn standard_stream(fd: c_int) -> File {
    // SAFETY: each is taken once, and nothing else in the program uses them.
    unsafe { File::from_raw_fd(fd) }
}

/// Makes `command` start a process group. `merge_stderr` gives it one pipe, which keeps its output in order.
pub fn in_own_group(command: &mut Command, merge_stderr: bool, on_one_cpu: bool) {
    // A supervisor with a session of its own has no terminal to keep from the child. Then std can spawn it without
    // a fork, which is quicker.
    #[cfg(not(before_rust_1_64))]
    #[expect(clippy::incompatible_msrv, reason = "the cfg leaves it out on older compilers")]
    // SAFETY: it takes only an integer.
    if !merge_stderr && !on_one_cpu && unsafe { c::getsid(0) } as u32 == std::process::id() {
        command.process_group(0);
        return;
    }
    // SAFETY: these calls neither allocate nor lock, so they may be made between fork and exec.
    unsafe {
        command.pre_exec(move || {
            c::setsid();
            if merge_stderr {
                c::dup2(1, 2);
            }
            if on_one_cpu {
                stay_on_this_cpu();
            }
            Ok(())
        });
    }
}

fn stay_on_this_cpu() {
    #[cfg(target_os = "linux")]
    // SAFETY: the pointer and the size describe `mask`.
    unsafe {
        let (mut mask, bits) = ([0; 32], c::Count::BITS as usize);
        let cpu = c::sched_getcpu() as usize % (mask.len() * bits);
        mask[cpu / bits] = 1 << (cpu % bits);
        c::sched_setaffinity(0, std::mem::size_of_val(&mask), mask.as_ptr());
    }
}

pub fn stop_or_continue(pid: c_int, stop: bool) {
    // SAFETY: it takes only integers.
    unsafe { c::kill(pid, if stop { SIGSTOP } else { SIGCONT }) };
}

/// Sends SIGKILL. A negative `pid` names a group.
pub fn kill(pid: c_int) {
    // SAFETY: it takes only integers.
    unsafe { c::kill(pid, SIGKILL) };
}

/// Waits until some of `pipes` can be read without blocking, and returns those.
pub fn wait_for_input(pipes: &[c_int], timeout: Duration) -> Vec<c_int> {
    if timeout.is_zero() {
        std::thread::sleep(Duration::from_micros(20));
    }
    let mut fds: Vec<PollFd> =
        pipes.iter().map(|&fd| PollFd { fd, events: POLLIN, revents: 0 }).collect();
    // SAFETY: the pointer and the count describe `fds`.
    unsafe { c::poll(fds.as_mut_ptr(), fds.len() as c::Count, timeout.as_millis() as c_int) };
    fds.iter().filter(|fd| fd.revents != 0).map(|fd| fd.fd).collect()
}

/// Collects a child that has ended, if there is one.
pub fn reap() -> Option<(c_int, ExitStatus)> {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    let pid = unsafe { c::waitpid(-1, &mut status, WNOHANG) };
    if pid > 0 { Some((pid, ExitStatus::from_raw(status))) } else { None }
}

fn has_children() -> bool {
    while reap().is_some() {}
    // SAFETY: the status may be null.
    unsafe { c::waitpid(-1, std::ptr::null_mut(), WNOHANG) >= 0 }
}

/// Kills what tests left behind, including processes that moved to a group of their own.
pub fn kill_all_descendants() {
    let start = Instant::now();
    while has_children() && start.elapsed() < Duration::from_secs(5) {
        if std::process::id() == 1 {
            // In a namespace of our own, this reaches every other process at once, however fast they fork.
            kill(-1);
        } else {
            children().for_each(kill);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Lists the program name of each child. The list is empty except on Linux.
pub fn names_of_children() -> Vec<Vec<u8>> {
    while reap().is_some() {}
    let name = |pid| std::fs::read(format!("/proc/{}/comm", pid)).ok();
    children().filter_map(name).collect()
}

fn children() -> impl Iterator<Item = c_int> {
    processes().filter(|it| it.parent as u32 == std::process::id()).map(|it| it.pid)
}

pub struct ProcessFacts {
    pub pid: c_int,
    pub parent: c_int,
    pub group: c_int,
    pub threads: u64,
}

pub fn processes() -> impl Iterator<Item = ProcessFacts> {
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // The name in brackets may hold anything. The fields that follow it start with the state.
        let stat = String::from_utf8_lossy(&stat);
        let fields: Vec<&str> = stat.rsplit(')').next()?.split_whitespace().collect();
        let (parent, group) = (fields.get(1)?.parse().ok()?, fields.get(2)?.parse().ok()?);
        Some(ProcessFacts { pid, parent, group, threads: fields.get(17)?.parse().ok()? })
    })
}
