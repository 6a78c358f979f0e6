//! Gives the first process of new namespaces a file system that holds only what its spec names.

use std::ffi::CString;
use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{CWD, FileType};
use rustix::mount::{
    MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags,
};

use super::enter::Spec;
use crate::sandbox::host::skeleton;

/// The directory that the new root covers while it is built. Any that always exists would do.
const STAGE: &str = "/tmp";
pub const DEVICES: &[&str] =
    &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
const DEVICE_LINKS: &[(&str, &str)] = &[
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];
/// The machine's root may write to these with no capability, and we may be it.
const KERNEL_SETTINGS: &[&str] = &["sys", "sysrq-trigger", "irq", "bus", "fs", "acpi", "scsi"];
/// Rust reads the CPU quota here, to choose how many threads to use.
const CGROUPS: &str = "/sys/fs/cgroup";

pub fn replace(spec: &Spec) -> Result<()> {
    rustix::mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)
        .context("cannot change mounts")?;
    // All that comes from the host is taken first, since some of it may lie under the stage.
    let skeleton = skeleton::archive(spec.user)?;
    let binds = spec.binds.iter().map(|it| (it.host.as_str(), it.inside.as_str(), it.is_writable));
    let binds = binds.chain(DEVICES.iter().map(|device| (*device, *device, false)));
    let trees = binds.map(|(host, inside, is_writable)| Ok((inside, take(host, is_writable)?)));
    let trees: Vec<_> = trees.collect::<Result<_>>()?;

    mount_new("tmpfs", "/", "mode=755")?;
    tar::Archive::new(&skeleton[..]).unpack(STAGE).context("cannot lay out the sandbox")?;
    trees.iter().try_for_each(|(inside, tree)| attach(tree, inside))?;
    for dir in spec.scratch.iter().map(String::as_str).chain(["/dev/shm"]) {
        mount_new("tmpfs", dir, &format!("mode=1777,size={}m", spec.scratch_mib))?;
    }
    spec.hidden.iter().try_for_each(|dir| mount_new("tmpfs", dir, "ro"))?;
    mount_new("devpts", "/dev/pts", "newinstance,ptmxmode=666")?;
    for (link, target) in DEVICE_LINKS {
        std::os::unix::fs::symlink(target, staged(link))?;
    }
    mount_new("proc", "/proc", "")?;
    for inside in KERNEL_SETTINGS.iter().map(|name| format!("/proc/{name}")) {
        if staged(&inside).exists() {
            attach(&take(staged(&inside), false)?, &inside)?;
        }
    }
    // A container around us may refuse these, and few programs miss them.
    let _ = mount_new("sysfs", "/sys", "ro").and_then(|()| attach(&take(CGROUPS, false)?, CGROUPS));

    make_read_only(&File::open(STAGE)?.into(), 0).context("cannot make a mount read-only")?;
    std::env::set_current_dir(STAGE)?;
    // This stacks the old root on the new one, from where it can be taken off.
    rustix::process::pivot_root(".", ".").context("cannot change the root directory")?;
    rustix::mount::unmount(".", UnmountFlags::DETACH).context("cannot drop the old root")?;
    Ok(std::env::set_current_dir("/")?)
}

fn staged(inside: &str) -> PathBuf {
    PathBuf::from(format!("{STAGE}{inside}"))
}

/// Makes a detached copy of the mounts at and below `path`.
fn take(path: impl AsRef<Path>, is_writable: bool) -> Result<OwnedFd> {
    let failed = || format!("cannot mount {}", path.as_ref().display());
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE;
    let tree = rustix::mount::open_tree(CWD, path.as_ref(), flags).with_context(failed)?;
    if !is_writable {
        make_read_only(&tree, libc::AT_RECURSIVE).with_context(failed)?;
    }
    Ok(tree)
}

fn attach(tree: &OwnedFd, inside: &str) -> Result<()> {
    let place = staged(inside);
    let attach = || {
        if FileType::from_raw_mode(rustix::fs::fstat(tree)?.st_mode).is_dir() {
            std::fs::create_dir_all(&place)?;
        } else if !place.exists() {
            place.parent().map(std::fs::create_dir_all).transpose()?;
            File::create(&place)?;
        }
        let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH;
        anyhow::Ok(rustix::mount::move_mount(tree, "", CWD, &place, flags)?)
    };
    attach().with_context(|| format!("cannot mount {inside}"))
}

fn mount_new(file_system: &str, inside: &str, options: &str) -> Result<()> {
    let place = staged(inside);
    let mut flags = MountFlags::NOSUID;
    flags.set(MountFlags::RDONLY, options == "ro");
    let mount = || {
        std::fs::create_dir_all(&place)?;
        let options = CString::new(options)?;
        anyhow::Ok(rustix::mount::mount(file_system, &place, file_system, flags, &*options)?)
    };
    mount().with_context(|| format!("cannot mount {file_system} on {inside}"))
}

/// Unlike a remount, `mount_setattr` can reach the mounts below, and leaves the other flags as they are.
fn make_read_only(tree: &OwnedFd, flags: libc::c_int) -> std::io::Result<()> {
    let attr_set = libc::MOUNT_ATTR_RDONLY;
    let change = libc::mount_attr { attr_set, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let (fd, flags) = (tree.as_raw_fd(), flags | libc::AT_EMPTY_PATH);
    // SAFETY: the path ends in a zero, and the pointer and the size describe `change`.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            fd,
            c"".as_ptr(),
            flags,
            &change,
            size_of_val(&change),
        )
    };
    if result == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) }
}
