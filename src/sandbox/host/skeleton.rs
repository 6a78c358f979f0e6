//! The files of the almost empty file system in which the host's toolchain runs.

use std::io;
use std::path::PathBuf;

use tar::{Builder, EntryType};

use crate::os::tar_header;
use crate::sandbox::USER;
use crate::sandbox::layout::HOME;

/// The host's system directories. Each is mounted, or is a symlink in the image where it is one on the host.
pub const SYSTEM_DIRS: &[&str] =
    &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store"];
/// The directories that are mounted even where they are symlinks. Every program that starts opens several
/// files in them, and on some storage drivers each reading of a symlink in the image is a call to a daemon.
const LIBRARY_DIRS: &[&str] = &["/lib", "/lib64"];
/// The files in `/etc` that describe the system, and say nothing about its user or its network.
pub const SYSTEM_FACTS: &[&str] = &[
    "localtime",
    "timezone",
    "os-release",
    "lsb-release",
    "debian_version",
    "services",
    "protocols",
    "mime.types",
    "shells",
];

pub fn link_in_image(dir: &str) -> Option<PathBuf> {
    std::fs::read_link(dir).ok().filter(|_| !LIBRARY_DIRS.contains(&dir))
}

/// Makes a tar archive of the host's top-level symlinks, its [`SYSTEM_FACTS`], and names for the user and root.
pub fn archive((uid, gid): (u32, u32)) -> io::Result<Vec<u8>> {
    let mut links: Vec<(String, PathBuf)> = vec![("var/tmp".into(), "/tmp".into())];
    for dir in SYSTEM_DIRS {
        links.extend(link_in_image(dir).map(|target| (dir[1..].to_owned(), target)));
    }
    // What `/lib/..` leads to on a host where `/lib` is a symlink into `/usr`.
    for name in ["include", "libexec", "share"] {
        links.push((name.into(), format!("usr/{name}").into()));
    }
    let mut passwd = format!("{USER}:x:{uid}:{gid}::{HOME}:/bin/sh\n");
    passwd += "root:x:0:0:root:/root:/bin/sh\n";
    let mut files = vec![
        ("passwd", passwd.into_bytes()),
        ("group", format!("root:x:0:\n{USER}:x:{gid}:\n").into_bytes()),
        ("nsswitch.conf", b"passwd: files\ngroup: files\nhosts: files\n".to_vec()),
    ];
    // The host's own is confidential.
    files.push(("machine-id", b"6b656570000000000000000000000001\n".to_vec()));
    for name in SYSTEM_FACTS {
        let on_host = PathBuf::from("/etc").join(name);
        let is_mounted = |real: PathBuf| SYSTEM_DIRS.iter().any(|dir| real.starts_with(dir));
        // A symlink stays one, since programs take the name of the time zone from its target.
        match std::fs::read_link(&on_host) {
            Ok(target) if on_host.canonicalize().is_ok_and(is_mounted) => {
                links.push((format!("etc/{name}"), target));
            }
            _ => files.extend(std::fs::read(on_host).map(|bytes| (*name, bytes))),
        }
    }

    let mut archive = Builder::new(Vec::new());
    for dir in ["etc", "var", "keep"] {
        archive.append_data(&mut tar_header(EntryType::Directory, 0o755, 0), dir, io::empty())?;
    }
    for (path, target) in links {
        archive.append_link(&mut tar_header(EntryType::Symlink, 0o777, 0), path, target)?;
    }
    for (name, bytes) in files {
        let mut header = tar_header(EntryType::Regular, 0o644, bytes.len());
        archive.append_data(&mut header, format!("etc/{name}"), &bytes[..])?;
    }
    archive.into_inner()
}
