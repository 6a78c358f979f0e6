//! Images made of this machine's own files, so that no test needs a public registry.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use crate::support::engine;

/// What `cc` needs in order to link a Rust program.
const LINKED: &str = "Scrt1.o crti.o crtn.o crtbeginS.o crtendS.o libgcc.a libgcc_s.so libgcc_s.so.1 \
                      liblto_plugin.so libc.so libc_nonshared.a libm.so libdl.a \
                      librt.a libutil.a libpthread.a collect2 lto-wrapper";

pub fn docker(args: &str) -> Command {
    let mut command = Command::new("docker");
    command.env("DOCKER_HOST", engine().unwrap()).args(shlex::split(args).unwrap());
    command
}

pub fn printed(command: &mut Command) -> String {
    String::from_utf8(command.output().unwrap().stdout).unwrap().trim().to_owned()
}

/// A name in the engine, which is taken away again at the end.
pub struct Tag(pub String);

impl Tag {
    pub fn unique(prefix: &str) -> Self {
        Self(format!("{prefix}keep-test-{:x}:1", getrandom::u64().unwrap()))
    }

    pub fn exists(&self) -> bool {
        docker(&format!("image inspect {}", self.0)).output().unwrap().status.success()
    }

    pub fn remove(&self) {
        docker(&format!("rmi --force {}", self.0)).output().unwrap();
    }

    /// `changes` are Dockerfile instructions.
    pub fn import(
        self,
        changes: &[&str],
        files: impl IntoIterator<Item = (PathBuf, PathBuf)>,
    ) -> Self {
        let mut command = docker("import");
        command.args(changes.iter().flat_map(|change| ["--change", change])).args(["-", &self.0]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        let mut archive = tar::Builder::new(std::io::BufWriter::new(child.stdin.take().unwrap()));
        archive.sparse(false);
        for (from, to) in files {
            archive.append_path_with_name(from, to.strip_prefix("/").unwrap()).unwrap();
        }
        drop(archive);
        assert!(child.wait().unwrap().success());
        self
    }
}

impl Drop for Tag {
    fn drop(&mut self) {
        self.remove();
    }
}

/// An image with this machine's Rust in `/opt/rust`, and with each declaration that could get in our way.
/// It is slow to import, so all tests share it, and it is removed when the process exits.
pub fn rust() -> &'static Tag {
    static SHARED: OnceLock<Tag> = OnceLock::new();
    unsafe extern "C" {
        safe fn atexit(callback: extern "C" fn()) -> std::ffi::c_int;
    }
    extern "C" fn remove() {
        if let Some(image) = SHARED.get() {
            image.remove();
        }
    }
    let changes = [
        "ENV PATH=/opt/rust/bin:/usr/bin:/bin FROM_THE_IMAGE=1",
        "ENTRYPOINT [\"/missing\"]",
        "CMD [\"--missing\"]",
        "HEALTHCHECK --interval=1s CMD [\"/missing\"]",
        "USER 0",
        "VOLUME /data /tmp",
    ];
    SHARED.get_or_init(|| {
        assert_eq!(atexit(remove), 0);
        Tag::unique("").import(&changes, toolchain_files())
    })
}

/// The shared libraries that a program loads.
pub fn libraries(program: &Path) -> Vec<PathBuf> {
    let listed = printed(Command::new("ldd").arg(program));
    listed.split_whitespace().map(PathBuf::from).filter(|path| path.is_absolute()).collect()
}

fn toolchain_files() -> Vec<(PathBuf, PathBuf)> {
    let ask = |program: &str, arg: &str| printed(Command::new(program).arg(arg));
    let sysroot = PathBuf::from(ask("rustc", "--print=sysroot"));
    let target = PathBuf::from(ask("rustc", "--print=target-libdir"));
    let mut files: BTreeSet<PathBuf> =
        ["/usr/bin/cc", "/usr/bin/ld", "/bin/sh"].map(Into::into).into();
    files.extend(["bin/cargo", "bin/rustc"].map(|tool| sysroot.join(tool)));
    files.extend(files.clone().iter().flat_map(|program| libraries(program)));
    let linked =
        LINKED.split_whitespace().map(|name| ask("cc", &format!("-print-file-name={name}")));
    for file in linked {
        // Some are linker scripts, which name the real libraries.
        let script = std::fs::read_to_string(&file).unwrap_or_default();
        files.extend(script.split_whitespace().chain([file.as_str()]).map(PathBuf::from));
    }
    let std = walkdir::WalkDir::new(target.parent().unwrap()).into_iter().flatten();
    files.extend(std.map(|entry| entry.path().to_owned()));

    let files = files.iter().filter(|file| file.is_absolute() && file.is_file());
    let tidy: BTreeSet<PathBuf> = files.map(|file| without_dots(file)).collect();
    let inside = |file: &Path| match file.strip_prefix(&sysroot) {
        Ok(inside) => Path::new("/opt/rust").join(inside),
        Err(_) => file.to_owned(),
    };
    tidy.into_iter().map(|file| (file.clone(), inside(&file))).collect()
}

fn without_dots(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path {
        if part == ".." {
            tidy.pop();
        } else {
            tidy.push(part);
        }
    }
    tidy
}
