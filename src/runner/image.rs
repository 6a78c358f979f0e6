//! The image that the config asks for, as a sandbox takes it.

use std::collections::BTreeSet;
use std::io::{BufWriter, Seek};
use std::path::Path;

use anyhow::{Context, Result};

use crate::lints::dockerfile::DockerfileInputs;
use crate::model::digest::Digest;
use crate::model::mode::Mode;
use crate::model::path::{self, RepoPath};
use crate::model::problem::problem;
use crate::os::file;
use crate::os::home::CheckoutDirs;
use crate::project::tree::{Files, Snapshot};
use crate::sandbox::{ImageSource, Recipe};
use crate::store::config::Config;

pub fn source(
    snapshot: &Snapshot,
    config: &Config,
    checkout: &CheckoutDirs,
) -> Result<Option<ImageSource>> {
    let Some(name) = &config.dockerfile else {
        return Ok(config.image.clone().map(ImageSource::Named));
    };
    let files = &snapshot.files;
    let file = snapshot.layout.workspace.join(name.as_str());
    let text = files.text(&file).ok_or_else(|| {
        problem(
            format!("cannot read {file}"),
            "set `dockerfile` in .keep/config.toml to a file outside .keep/ that git does not ignore",
        )
    })?;
    let dir = &file.parent();
    let context = context(files, &file, &text);
    let describe = |path| files.get(path).map(|entry| (entry.mode as u32, &entry.id));
    let listing: Vec<_> = context.iter().map(|path| (path, describe(path))).collect();
    let digest = Digest::of_json(&(&file, &text, listing));

    let archives = checkout.cache.join("context");
    let archive = archives.join(format!("{}.tar", digest.short()));
    if !archive.exists() {
        file::remove(&archives)?;
        file::make_dir(&archives)?;
        pack(files, &file, &text, &context, &archive)
            .with_context(|| format!("cannot pack the files in /{dir} for {name}"))?;
    }
    Ok(Some(ImageSource::Built(Recipe { name: name.to_string(), text, archive, digest })))
}

/// The files beside and below the Dockerfile that it reads, and those that links among them lead to.
fn context(files: &Files, dockerfile: &RepoPath, text: &str) -> BTreeSet<RepoPath> {
    let dir = &dockerfile.parent();
    let ignored = files
        .text(&RepoPath::new(format!("{dockerfile}.dockerignore")))
        .or_else(|| files.text(&dir.join(".dockerignore")));
    let inputs = DockerfileInputs::of(text, &ignored.unwrap_or_default());
    let mut context = BTreeSet::new();
    for file in files.under(dir) {
        let inside = file.relative_to(dir);
        if inputs.reads(&inside) || files.is_link(file) && inputs.reads_through(&inside) {
            let real = files.resolve_links(file);
            context.extend(files.under(&real).cloned());
            context.extend([file.to_owned(), real]);
        }
    }
    context.retain(|file| {
        let inside = file.relative_to(dir);
        let is_offered = !path::is_outside(&inside) && !inputs.ignores(&inside);
        is_offered && file != dockerfile && files.get(file).is_some()
    });
    context
}

fn pack(
    files: &Files,
    dockerfile: &RepoPath,
    text: &str,
    context: &BTreeSet<RepoPath>,
    to: &Path,
) -> Result<()> {
    let unfinished = to.with_extension("part");
    let mut archive = tar::Builder::new(BufWriter::new(std::fs::File::create(&unfinished)?));
    let header = |kind, mode, size| {
        let mut header = crate::os::tar_header(kind, mode, size as usize);
        header.set_uid(0);
        header.set_gid(0);
        header
    };
    let mut own = header(tar::EntryType::Regular, 0o644, text.len() as u64);
    archive.append_data(&mut own, path::file_name(dockerfile), text.as_bytes())?;
    for (file, entry) in context.iter().filter_map(|file| Some((file, files.get(file)?))) {
        let name = file.relative_to(&dockerfile.parent());
        // The size comes before the bytes, and a file may be too large to hold in memory.
        let mut content = tempfile::spooled_tempfile(1 << 20);
        files.copy(file, &mut content)?;
        let size = content.stream_position()?;
        content.rewind()?;
        if entry.mode == Mode::Link {
            let target = std::io::read_to_string(content)?;
            archive.append_link(&mut header(tar::EntryType::Symlink, 0o777, 0), name, target)?;
        } else {
            let mode = if entry.mode == Mode::Executable { 0o755 } else { 0o644 };
            archive.append_data(&mut header(tar::EntryType::Regular, mode, size), name, content)?;
        }
    }
    archive.into_inner()?.into_inner()?;
    Ok(std::fs::rename(unfinished, to)?)
}
