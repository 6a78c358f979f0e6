//! Scans the files on disk. Each is looked at, whatever git's index claims, and read only if its stat is new.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use foldhash::HashMap;
use walkdir::{DirEntry, WalkDir};

use super::files::{BlobSource, Files, TreeEntry};
use crate::model::mode::Mode;
use crate::model::path::{self, RepoPath};
use crate::os::file_stat::FileStat;
use crate::os::{cache, file, map_in_halves, temporary};
use crate::project::git::Git;
use crate::project::{Project, as_text, cargo};

struct HashedFile {
    stat: FileStat,
    id: String,
    in_use: bool,
}

pub(super) struct Scanner {
    path: PathBuf,
    /// Loaded on first use: a commit may need nothing from the disk.
    known: Option<HashMap<RepoPath, HashedFile>>,
    learned: bool,
    started: SystemTime,
}

impl Scanner {
    /// `path` is the file in which hashes are saved.
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path, known: None, learned: false, started: SystemTime::now() }
    }

    /// Saves the hashes. After a `complete` scan, a file that was not asked about is gone and is forgotten.
    pub(super) fn save(self, complete: bool) {
        let Some(known) = self.known.filter(|_| self.learned) else { return };
        let wanted = known.iter().filter(|(_, known)| known.in_use || !complete);
        let wanted = Vec::from_iter(wanted.map(|(path, known)| (path, known.stat, &known.id)));
        cache::save_if_possible(&self.path, &wanted);
    }

    pub(super) fn add_working_tree(&mut self, files: &mut Files, project: &Project) -> Result<()> {
        if let Some(git) = &project.git {
            let [target, store] = ["target", ".keep"].map(|name| project.workspace.join(name));
            self.add_listed(files, git, "", &[&target, &store])?;
        }
        // A workspace that its repository ignores whole, as under a dotfiles repository, is not in it.
        if files.get(&project.workspace.join("Cargo.toml")).is_none() {
            self.add_walked(files, &project.workspace, |entry| !is_build_output(entry))?;
        }
        files.remove_files_behind_links();
        Ok(())
    }

    fn add_listed(
        &mut self,
        files: &mut Files,
        git: &Git,
        dir: &str,
        skipped: &[&str],
    ) -> Result<()> {
        let top = files.resolve_absolute(as_text(git.root())?);
        let listed = git.list_working(dir, skipped)?;
        // Build output that nobody told git to ignore.
        let tagged: Vec<&str> =
            listed.iter().filter_map(|path| path.strip_suffix("/CACHEDIR.TAG")).collect();
        let is_output = |dir: &&str| git.root().join(dir).join(".rustc_info.json").exists();
        let output: Vec<&str> = tagged.into_iter().filter(is_output).collect();
        let place = |name: &String| match top.is_empty() {
            true => RepoPath::new(name.trim_end_matches('/')),
            false => files.resolve_relative(&top, name),
        };
        let names = Vec::from_iter(
            listed.iter().filter(|name| !output.iter().any(|dir| path::is_within(name, dir))),
        );
        let look_up = |name: &&String| {
            let path = place(name);
            (fs::symlink_metadata(files.on_disk(&path)), path)
        };
        for (found, path) in map_in_halves(&names, look_up) {
            if temporary::is_half_written(&path) && files.on_disk(&path).is_file() {
                temporary::sweep(&files.on_disk(&path));
                continue;
            }
            if self.add_found(files, &path, found)? || !files.on_disk(&path).join(".git").exists() {
                continue;
            }
            // Another worktree of this repository, such as an agent's, is no part of this one.
            if let Some(nested) = Git::discover(&files.on_disk(&path))?
                .filter(|nested| !nested.is_same_repository(git))
            {
                self.add_listed(files, &nested, "", &["target"])?;
            }
        }
        Ok(())
    }

    fn add_walked(
        &mut self,
        files: &mut Files,
        dir: &RepoPath,
        wanted: impl Fn(&DirEntry) -> bool,
    ) -> Result<()> {
        let root = files.on_disk(dir);
        if !root.is_dir() {
            return Ok(());
        }
        let enter = |entry: &DirEntry| entry.file_name() != ".git" && wanted(entry);
        for entry in WalkDir::new(&root).min_depth(1).into_iter().filter_entry(enter) {
            let entry = entry.with_context(|| format!("cannot list {}", root.display()))?;
            if let Some(full) = entry.path().to_str().filter(|_| !entry.file_type().is_dir()) {
                self.add_file(files, &files.resolve_absolute(full))?;
            }
        }
        Ok(())
    }

    pub(super) fn add_everything(&mut self, files: &mut Files, dir: &RepoPath) -> Result<()> {
        self.add_walked(files, &files.resolve_links(dir), |_| true)
    }

    /// Adds what `pattern` names below `dir`: a file, a directory or a glob.
    pub(super) fn add_matching(
        &mut self,
        files: &mut Files,
        dir: &RepoPath,
        pattern: &str,
    ) -> Result<()> {
        let fixed: Vec<&str> =
            pattern.split('/').take_while(|part| !part.contains(['*', '?', '[', '{'])).collect();
        let start = dir.join(&fixed.join("/"));
        // A link must not lead a repository's config to the rest of the machine.
        file::join_no_symlinks(&files.on_disk(&RepoPath::default()), &start)?;
        if self.add_file(files, &start)? {
            return Ok(());
        }
        let glob =
            globset::GlobBuilder::new(pattern).literal_separator(true).build()?.compile_matcher();
        let base = files.on_disk(dir);
        let matches = |full: &Path| {
            full.strip_prefix(&base).is_ok_and(|rest| rest.ancestors().any(|at| glob.is_match(at)))
        };
        self.add_walked(files, &start, |entry| {
            matches(entry.path()) || entry.file_type().is_dir() && !is_build_output(entry)
        })
    }

    /// Adds Rust sources that links reach outside the tree. A link to anything else there dangles in the
    /// copy, so that a repository cannot hand its tests the user's other files.
    pub(super) fn add_linked_sources(&mut self, files: &mut Files) -> Result<()> {
        let targets: Vec<RepoPath> = files
            .links()
            .map(|link| files.resolve_links(link))
            .filter(|to| path::is_outside(to))
            .collect();
        for target in targets {
            if path::is_rust(&target) {
                self.add_file(files, &target)?;
            } else if files.on_disk(&target).join("mod.rs").is_file() {
                let is_source =
                    |entry: &DirEntry| entry.path().extension().is_some_and(|kind| kind == "rs");
                self.add_walked(files, &target, |entry| {
                    entry.file_type().is_dir() || is_source(entry)
                })?;
            }
        }
        Ok(())
    }

    /// Adds a path dependency from outside the tree, with the workspace that it may inherit from.
    pub(super) fn add_outside_package(&mut self, files: &mut Files, dir: &RepoPath) -> Result<()> {
        let on_disk = files.on_disk(dir);
        if !on_disk.join("Cargo.toml").is_file() || !files.wants(&dir.join("Cargo.toml")) {
            return Ok(());
        }
        let top = cargo::workspace_root(&on_disk).unwrap_or(on_disk);
        let is_real = top.canonicalize().is_ok_and(|real| real == top);
        if let Some(git) = Git::discover(&top)?.filter(|_| is_real) {
            let inside = path::relative(as_text(git.root())?, as_text(&top)?);
            self.add_listed(files, &git, &inside, &[&path::join(&inside, "target")])?;
        }
        if files.wants(&dir.join("Cargo.toml")) {
            self.add_walked(files, &files.resolve_absolute(as_text(&top)?), |entry| {
                !is_build_output(entry)
            })?;
        }
        Ok(())
    }

    /// Returns false if `path` is a directory or is not there.
    pub(super) fn add_file(&mut self, files: &mut Files, path: &RepoPath) -> Result<bool> {
        self.add_found(files, path, fs::symlink_metadata(files.on_disk(path)))
    }

    fn add_found(
        &mut self,
        files: &mut Files,
        path: &RepoPath,
        found: std::io::Result<fs::Metadata>,
    ) -> Result<bool> {
        if !files.wants(path) {
            return Ok(true);
        }
        let full = files.on_disk(path);
        let context = || format!("cannot read {}", full.display());
        let found = match found {
            Err(error) if file::is_absent(&error) => return Ok(false),
            found => found.with_context(context)?,
        };
        let Some(mode) = Mode::from_bits(found.mode()) else {
            return Ok(false);
        };
        let stat = FileStat::new(&found);
        let known = self.known.get_or_insert_with(|| load(&self.path));
        let id = if let Some(known) = known.get_mut(path).filter(|known| known.stat == stat) {
            known.in_use = true;
            known.id.clone()
        } else {
            let id = match mode {
                Mode::Link => fs::read_link(&full)
                    .map(|to| files.format.id_of(to.as_os_str().as_encoded_bytes())),
                _ => fs::File::open(&full)
                    .and_then(|opened| files.format.blob_id(found.len(), opened)),
            };
            let id = id.with_context(context)?;
            if stat.is_settled(self.started) {
                known.insert(path.to_owned(), HashedFile { stat, id: id.clone(), in_use: true });
                self.learned = true;
            }
            id
        };
        files
            .insert(path.to_owned(), TreeEntry { mode, id, source: BlobSource::Disk(found.len()) });
        Ok(true)
    }
}

fn load(path: &Path) -> HashMap<RepoPath, HashedFile> {
    let saved: Vec<(RepoPath, FileStat, String)> = cache::load(path).unwrap_or_default();
    saved
        .into_iter()
        .map(|(path, stat, id)| (path, HashedFile { stat, id, in_use: false }))
        .collect()
}

/// A `target` beside a manifest, or any directory that is tagged as a cache. `src/target/` is neither.
fn is_build_output(entry: &DirEntry) -> bool {
    let dir = entry.path();
    let beside_manifest =
        entry.file_name() == "target" && dir.with_file_name("Cargo.toml").exists();
    beside_manifest || entry.file_type().is_dir() && dir.join("CACHEDIR.TAG").exists()
}
