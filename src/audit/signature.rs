//! Signs and verifies with `ssh-keygen -Y`.
//!
//! The signed message is a list of record hashes. Each hash covers the test's id, its whole pin and its
//! predecessors, so a signature fits no other test, and not the same test in another state.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result};

use crate::model::digest::Digest;
use crate::model::problem::problem;
use crate::model::record::Signature;
use crate::os::file;
use crate::os::temporary::TempDir;
use crate::project::Project;
use crate::trust::facts::AllowedSigners;

const NAMESPACE: &str = "cargo-keep";

fn message(covers: &[Digest]) -> String {
    let hashes: String = covers.iter().map(|hash| format!("{hash}\n")).collect();
    format!("cargo keep approval 1\n{hashes}")
}

/// A key file's path, or a public key whose private half is in ssh-agent.
pub struct Key(String);

impl Key {
    /// Chooses the key that was named, or else git's signing key if that is an SSH key.
    pub fn choose(named: Option<&Path>, project: &Project) -> Result<Option<Self>> {
        if let Some(path) = named {
            return Ok(Some(Self(std::path::absolute(path)?.to_string_lossy().into_owned())));
        }
        let Some(git) = &project.git else { return Ok(None) };
        let is_ssh = git.setting("gpg.format")?.as_deref() == Some("ssh");
        let key = git.setting("user.signingKey")?.map(Self);
        Ok(key.filter(|key| is_ssh || key.literal().is_some() || key.path(&project.root).is_file()))
    }

    fn literal(&self) -> Option<&str> {
        self.0.strip_prefix("key::").or(self.0.starts_with("ssh-").then_some(&self.0))
    }

    fn path(&self, root: &Path) -> PathBuf {
        let in_home =
            self.0.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        in_home.unwrap_or_else(|| root.join(&self.0))
    }

    pub fn sign(&self, project: &Project, covers: Vec<Digest>) -> Result<Signature> {
        let scratch = TempDir::new()?;
        let mut path = self.path(&project.root);
        if let Some(public) = self.literal() {
            path = scratch.path().join("key.pub");
            file::write(&path, public.as_bytes(), file::WriteMode::Cache)?;
        }
        let mut command = Command::new("ssh-keygen");
        command.args(["-Y", "sign", "-n", NAMESPACE, "-f"]).arg(&path);
        let output = ssh_keygen(&mut command, &message(&covers))?;
        let armoured = String::from_utf8_lossy(&output.stdout);
        let sshsig: String = armoured.lines().filter(|line| !line.starts_with("-----")).collect();
        if !output.status.success() || sshsig.is_empty() {
            let stderr = String::from_utf8_lossy(&output.stderr);
            let message = format!("cannot sign with {}: {}", path.display(), stderr.trim());
            return Err(problem(message, "name your SSH key with `--key`"));
        }
        Ok(Signature { covers, sshsig })
    }
}

/// Whether a key in `allowed` made `signature`.
pub fn verify(signature: &Signature, allowed: &AllowedSigners) -> Result<bool> {
    let scratch = TempDir::new()?;
    let Signature { covers, sshsig } = signature;
    let armoured =
        format!("-----BEGIN SSH SIGNATURE-----\n{sshsig}\n-----END SSH SIGNATURE-----\n");
    file::write(&scratch.path().join("signature"), armoured.as_bytes(), file::WriteMode::Cache)?;
    file::write(&scratch.path().join("allowed"), allowed.as_bytes(), file::WriteMode::Cache)?;
    let run = |args: &[&str], input: &str| {
        let mut command = Command::new("ssh-keygen");
        command.current_dir(scratch.path()).arg("-Y").args(args);
        ssh_keygen(command.args(["-f", "allowed", "-s", "signature"]), input)
    };
    // The first call names the signer without looking at the message, so it proves nothing by itself.
    let principals = run(&["find-principals"], "")?.stdout;
    for principal in String::from_utf8_lossy(&principals).lines().flat_map(|line| line.split(',')) {
        if run(&["verify", "-n", NAMESPACE, "-I", principal], &message(covers))?.status.success() {
            return Ok(true);
        }
    }
    Ok(false)
}

fn ssh_keygen(command: &mut Command, input: &str) -> Result<Output> {
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let help = "install OpenSSH 8.2 or later; this project signs its approvals";
    let mut child =
        child.map_err(|error| problem(format!("cannot run ssh-keygen: {error}"), help))?;
    // It reads all of its input before it writes. If it stops reading, its exit status says why.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
    child.wait_with_output().context("cannot read from ssh-keygen")
}
