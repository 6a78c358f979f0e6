use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{BIN, Files, Reply, engine};

/// How this machine finds Rust and reaches the registry. Nothing else of the environment is passed on.
pub(super) const PASSED_ON: &[&str] = &[
    "CARGO_HOME",
    "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "CARGO_HTTP_PROXY",
    "HTTPS_PROXY",
    "https_proxy",
    "SDKROOT",
];

/// A directory in which commands run, on one person's machine.
#[derive(Clone)]
pub struct Repo {
    pub path: PathBuf,
    pub keep_home: PathBuf,
    variables: BTreeMap<String, String>,
}

impl Repo {
    pub(super) fn new(world: &Path, name: &str, machine: &str, sandbox: &str) -> Self {
        let (path, keep_home, home) =
            (world.join(name), world.join(machine).join("keep"), world.join(machine).join("home"));
        let tmp = world.with_file_name("tmp");
        [&path, &home, &tmp].iter().for_each(|dir| std::fs::create_dir_all(dir).unwrap());
        let real_home = std::env::home_dir().unwrap();
        let own = [
            (
                "PATH",
                format!(
                    "{}:{}",
                    Path::new(BIN).parent().unwrap().display(),
                    std::env::var("PATH").unwrap()
                ),
            ),
            ("HOME", home.display().to_string()),
            ("TMPDIR", tmp.display().to_string()),
            ("CARGO_HOME", real_home.join(".cargo").display().to_string()),
            ("RUSTUP_HOME", real_home.join(".rustup").display().to_string()),
            ("RUSTUP_AUTO_INSTALL", "0".into()),
            ("CARGO_KEEP_HOME", keep_home.display().to_string()),
            ("CARGO_KEEP_SANDBOX", sandbox.into()),
            (
                "DOCKER_HOST",
                engine()
                    .filter(|_| sandbox == "docker")
                    .map_or(format!("unix://{}/no.sock", world.display()), str::to_owned),
            ),
            ("GIT_CONFIG_GLOBAL", world.join("gitconfig").display().to_string()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
        ];
        let inherited =
            PASSED_ON.iter().filter_map(|name| Some((*name, std::env::var(name).ok()?)));
        Self {
            path,
            keep_home,
            variables: own
                .into_iter()
                .chain(inherited)
                .map(|(name, value)| (name.to_owned(), value))
                .collect(),
        }
    }

    /// The same place, with one more variable. An empty value unsets it.
    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut repo = self.clone();
        repo.variables.insert(name.into(), value.into());
        repo.variables.retain(|_, value| !value.is_empty());
        repo
    }

    pub fn within(&self, dir: &str) -> Self {
        Self { path: self.path.join(dir), ..self.clone() }
    }

    /// `args` is split as a shell would split it.
    pub fn command(&self, program: &str, args: &str) -> Command {
        let mut command = Command::new(program);
        command
            .args(shlex::split(args).unwrap())
            .current_dir(&self.path)
            .env_clear()
            .envs(&self.variables);
        command
    }

    pub fn run(&self, program: &str, args: &str) -> Reply {
        Reply::new(
            format!("{program} {args}"),
            self.command(program, args).stdin(Stdio::null()).output().unwrap(),
        )
    }

    pub fn keep(&self, args: &str) -> Reply {
        self.run(BIN, args)
    }

    pub fn keep_with_input(&self, args: &str, input: &str) -> Reply {
        let mut command = self.command(BIN, args);
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped.spawn().unwrap();
        // It may have no use for its input.
        let _ = std::io::Write::write_all(&mut child.stdin.take().unwrap(), input.as_bytes());
        Reply::new(args.to_owned(), child.wait_with_output().unwrap())
    }

    #[track_caller]
    pub fn git(&self, args: &str) -> String {
        self.run("git", args).exits(0).out.trim_end().to_owned()
    }

    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.path.join(path))
            .unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    pub fn has(&self, path: &str) -> bool {
        self.path.join(path).symlink_metadata().is_ok()
    }

    /// A script is made executable.
    pub fn put(&self, path: &str, text: &str) -> &Self {
        let file = self.remove(path).path.join(path);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(&file, text.replace("@ROOT@", self.path.to_str().unwrap())).unwrap();
        if text.starts_with("#!/") {
            std::fs::set_permissions(&file, std::fs::Permissions::from_mode(0o755)).unwrap();
        }
        self
    }

    pub fn write(&self, files: Files) -> &Self {
        files.iter().fold(self, |repo, (path, text)| repo.put(path, text))
    }

    #[track_caller]
    pub fn replace(&self, path: &str, old: &str, new: &str) -> &Self {
        let text = self.read(path);
        assert!(text.contains(old), "{path} has no {old:?}");
        self.put(path, &text.replace(old, new))
    }

    pub fn link(&self, path: &str, target: &str) -> &Self {
        let link = self.remove(path).path.join(path);
        std::fs::create_dir_all(link.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(target.replace("@ROOT@", self.path.to_str().unwrap()), link)
            .unwrap();
        self
    }

    pub fn remove(&self, path: &str) -> &Self {
        let _ = std::fs::remove_file(self.path.join(path))
            .or_else(|_| std::fs::remove_dir_all(self.path.join(path)));
        self
    }

    pub fn commit(&self) -> &Self {
        self.git("add -A");
        self.git("commit -q --allow-empty -m change");
        self
    }

    pub fn publish(&self) -> &Self {
        self.commit().git("push -q --no-verify -u origin HEAD");
        self
    }

    /// Adds files that must all be confirmed, and accepts them.
    #[track_caller]
    pub fn pin(&self, args: &str) -> &Self {
        let added = self.keep(&format!("add --json {args}")).exits(0);
        let statuses = added.each("candidates", "status");
        assert!(
            !statuses.is_empty() && statuses.iter().all(|status| status == "confirmed"),
            "{}",
            added.out
        );
        self.keep("accept --no-check").exits(0);
        self
    }
}
