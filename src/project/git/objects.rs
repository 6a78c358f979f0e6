//! Commits as raw trees and blobs. `git archive` would leave out what is marked `export-ignore`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use anyhow::{Context, Result};
use sha2::Digest;

use super::Git;
use crate::model::digest::hex;
use crate::model::mode::Mode;
use crate::model::path::RepoPath;
use crate::model::record::CommitId;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ObjectFormat {
    #[default]
    Sha1,
    Sha256,
}

impl ObjectFormat {
    /// The id that git gives these bytes. Naming content this way lets a file on disk be compared with
    /// one in a commit without reading the commit's.
    pub fn blob_id(self, size: u64, content: impl Read) -> io::Result<String> {
        fn hash<D: Digest>(size: u64, content: impl Read) -> io::Result<String> {
            let mut hasher = D::new_with_prefix(format!("blob {size}\0"));
            let mut content = BufReader::new(content);
            loop {
                let chunk = content.fill_buf()?;
                let length = chunk.len();
                if length == 0 {
                    return Ok(hex(&hasher.finalize()));
                }
                hasher.update(chunk);
                content.consume(length);
            }
        }
        match self {
            Self::Sha1 => hash::<sha1::Sha1>(size, content),
            Self::Sha256 => hash::<sha2::Sha256>(size, content),
        }
    }

    pub fn id_of(self, bytes: &[u8]) -> String {
        self.blob_id(bytes.len() as u64, bytes).expect("reading from memory cannot fail")
    }
}

/// One entry of a commit.
pub struct CommitEntry {
    pub path: RepoPath,
    /// `None` for a submodule, whose `id` is a commit.
    pub mode: Option<Mode>,
    pub id: String,
}

const PIPE_SIZE: usize = 64 << 10;

/// A `git cat-file --batch` that stays open, since a process for each blob would be slow.
pub(super) struct BlobReader {
    child: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

impl BlobReader {
    fn start(git: &Git) -> Result<Self> {
        let mut command = super::command(git.root());
        let mut child = super::spawn(
            command.args(["cat-file", "--batch"]).stdin(Stdio::piped()).stderr(Stdio::null()),
        )?;
        tracing::debug!("git cat-file --batch: started");
        let (requests, replies) =
            child.stdin.take().zip(child.stdout.take()).context("git has no pipes")?;
        Ok(Self { child, requests, replies: BufReader::with_capacity(PIPE_SIZE, replies) })
    }

    /// Gives the id of the object `name`, and writes it to `to`, if it is of this `kind`.
    fn copy(&mut self, name: &str, kind: &str, to: &mut dyn Write) -> io::Result<Option<String>> {
        self.requests.write_all(format!("{name}\n").as_bytes())?;
        let mut header = String::new();
        if self.replies.read_line(&mut header)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let [id, found, size] = Vec::from_iter(header.trim_end().split(' '))[..] else {
            return Ok(None);
        };
        let Ok(size) = size.parse() else { return Ok(None) };
        let mut body = (&mut self.replies).take(size);
        if found == kind { io::copy(&mut body, to) } else { io::copy(&mut body, &mut io::sink()) }?;
        self.replies.read_exact(&mut [0])?;
        Ok((found == kind).then(|| id.to_owned()))
    }
}

impl Drop for BlobReader {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Git {
    /// Writes out the blob `name`, which is an id or `COMMIT:PATH`. False if there is none.
    pub fn copy_blob(&self, name: &str, to: &mut dyn Write) -> Result<bool> {
        Ok(self.copy_object(name, "blob", to)?.is_some())
    }

    pub(super) fn copy_object(
        &self,
        name: &str,
        kind: &str,
        to: &mut dyn Write,
    ) -> Result<Option<String>> {
        if name.contains('\n') {
            return Ok(None);
        }
        let mut slot = crate::os::locked(&self.0.reader);
        // After an error the reader is out of step with git, so it is put back only on success.
        let mut reader = slot.take().map_or_else(|| BlobReader::start(self), Ok)?;
        let found = reader
            .copy(name, kind, to)
            .with_context(|| format!("cannot copy {name} out of git"))?;
        *slot = Some(reader);
        Ok(found)
    }

    pub fn blob(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        Ok(self.copy_blob(name, &mut bytes)?.then_some(bytes))
    }

    pub fn file_at(&self, commit: &CommitId, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        self.blob(&format!("{}:{path}", commit.as_str()))
    }

    /// Lists everything in `commit` at or under `dir`.
    pub fn list_commit(&self, commit: &CommitId, dir: &RepoPath) -> Result<Vec<CommitEntry>> {
        let mut args = vec!["--literal-pathspecs", "ls-tree", "-r", "-z", commit.as_str()];
        if !dir.is_empty() {
            args.extend(["--", dir.as_str()]);
        }
        let parse = |field: String| {
            let (facts, path) = field.split_once('\t')?;
            let (bits, id) = facts
                .split_once(' ')
                .and_then(|(bits, rest)| Some((bits, rest.split_once(' ')?.1)))?;
            let mode = Mode::from_bits(u32::from_str_radix(bits, 8).ok()?);
            // A tree object can be made by hand with names that git would refuse to check out.
            let plain = path
                .split('/')
                .all(|part| !matches!(part, "" | "." | "..") && !part.eq_ignore_ascii_case(".git"));
            plain.then(|| CommitEntry { path: RepoPath::new(path), mode, id: id.to_owned() })
        };
        Ok(self.fields(&args)?.into_iter().filter_map(parse).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_empty_blob_has_the_id_that_git_gives_it() {
        assert_eq!(ObjectFormat::Sha1.id_of(b""), "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391");
    }
}
