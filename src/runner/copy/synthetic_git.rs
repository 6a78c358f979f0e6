//! The `.git` of the copy, for build scripts and tests that ask git about the revision.
//!
//! It is made, not mounted, so it works with any engine and from a linked worktree, and holds no remote,
//! hook or credential.

use std::path::Path;

use anyhow::Result;

use super::overlay::{Overlay, OverlayContent};
use crate::model::digest::Digest;
use crate::model::path::RepoPath;
use crate::os::file;
use crate::project::git::{Git, ObjectFormat};
use crate::project::tree::Snapshot;

/// Adds a repository that gives HEAD its id. A `whole` one also has every commit, the tags, and the files of HEAD.
pub fn place(
    overlay: &mut Overlay<'_>,
    snapshot: &Snapshot,
    git: &Git,
    cache: &Path,
    whole: bool,
) -> Result<()> {
    let Some(head) = &snapshot.head else {
        return Ok(());
    };
    let at = |name: &str| snapshot.files.to_mirror_path(&RepoPath::new(".git").join(name));
    let config = match git.format() {
        ObjectFormat::Sha1 => "[core]\nrepositoryformatversion = 0\n",
        ObjectFormat::Sha256 => {
            "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
        }
    };
    overlay.put_text(at("config"), config.to_owned());
    overlay.put(
        at("HEAD"),
        OverlayContent::Bytes(format!("{}\n", head.as_str()).into_bytes().into()),
        whole,
    );
    // git needs the two directories, and passes over names that start with a dot.
    overlay.put_text(at("objects/info/.empty"), String::new());
    overlay.put_text(at("refs/.empty"), String::new());
    if !whole {
        return Ok(());
    }

    let tags = git.refs(&["refs/tags"])?;
    let listing: String =
        tags.iter().map(|tag| format!("{} {}\n", tag.commit.as_str(), tag.name)).collect();
    let made = cache.join("git").join(Digest::of_json(&(head, &listing)).short());
    let names = [
        ("pack.pack", "objects/pack/pack-keep.pack"),
        ("pack.idx", "objects/pack/pack-keep.idx"),
        ("index", "index"),
    ];
    if !names.iter().all(|(name, _)| made.join(name).is_file()) {
        file::remove(&cache.join("git"))?;
        file::make_dir(&made)?;
        git.write_pack(head, &made.join("pack.pack"))?;
        git.write_index(head, &made.join("index"))?;
    }
    for (name, place) in names {
        overlay.put(at(place), OverlayContent::Cached(made.join(name)), false);
    }
    overlay.put(at("packed-refs"), OverlayContent::Bytes(listing.into_bytes().into()), true);
    if let Some(cuts) = file::read_if_present(&git.common_dir().join("shallow"))? {
        overlay.put(at("shallow"), OverlayContent::Bytes(cuts.into()), false);
    }
    Ok(())
}
