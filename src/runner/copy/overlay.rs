//! The differences between the copy and the tree: pinned files in place, our targets in the manifests, and a cargo
//! home with a config that names no program.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result};
use toml_edit::visit_mut::{self, VisitMut};
use toml_edit::{DocumentMut, Item, KeyMut, Table, value};

use crate::model::mode::Mode;
use crate::model::path::{self, MirrorPath, RepoPath};
use crate::project::tree::{Files, Snapshot};
use crate::runner::kept::in_place::EditedFiles;
use crate::runner::kept::plan::{Batch, Binary, CrateRoot, twin_of};
use crate::runner::kept::sentinel;

/// The directory at the root of the copy that serves as CARGO_HOME.
pub const CARGO_HOME: &str = ".cargo";

#[derive(Clone)]
pub enum OverlayContent<'a> {
    Bytes(Cow<'a, [u8]>),
    /// A kept test's helper, fixture or snapshot.
    Pinned(Mode, &'a [u8]),
    /// A file whose content is told by its path, which is too large to hold in memory.
    Cached(PathBuf),
    /// A symlink to a path as the sandbox sees it.
    Link(String),
    Absent,
}

#[derive(Clone)]
pub struct OverlayFile<'a> {
    pub content: OverlayContent<'a>,
    /// A build script or a macro might read it without cargo's knowledge. If not, whatever the tree has at
    /// that path is what counts for such readers.
    pub is_data: bool,
}

#[derive(Clone, Default)]
pub struct Overlay<'a>(pub BTreeMap<MirrorPath, OverlayFile<'a>>);

impl<'a> Overlay<'a> {
    pub fn put(&mut self, path: MirrorPath, content: OverlayContent<'a>, is_data: bool) {
        self.0.insert(path, OverlayFile { content, is_data });
    }

    pub fn put_text(&mut self, path: MirrorPath, text: String) {
        self.put(path, OverlayContent::Bytes(text.into_bytes().into()), false);
    }

    pub fn of_batch(batch: &Batch<'a>, edited: &EditedFiles, snapshot: &Snapshot) -> Result<Self> {
        let mut overlay = Self::default();
        let files = &snapshot.files;
        for (file, edited) in &edited.files {
            overlay.put_text(files.to_mirror_path(file), edited.text.clone());
        }
        for test in batch.tests().filter(|test| test.graft.is_none()) {
            let snapshots = test.path.parent().join("snapshots");
            let prefix = format!("{}__", test.job.placement.target.replace('-', "_"));
            // A snapshot that was not accepted with the test would be an expected value that nobody pinned.
            let unpinned = files.under(&snapshots).filter(|file| match test.parent {
                Some(_) => file.contains(&format!("__{prefix}")),
                None => path::file_name(file).starts_with(&prefix),
            });
            let twins = test.support.keys().filter_map(twin_of);
            let twins = twins.filter(|twin| !snapshot.layout.is_product(twin));
            for path in unpinned.cloned().chain(twins) {
                overlay.put(files.to_mirror_path(&path), OverlayContent::Absent, false);
            }
        }
        // A trial has yet to find out which files are pinned.
        for test in batch.tests().filter(|test| test.job.tests.is_some()) {
            // A file that was added to a fixture's case, such as `case.skip`, could switch it off.
            let fixtures = test.job.placement.in_place.iter().flat_map(|pinned| &pinned.fixtures);
            for file in
                fixtures.flat_map(|fixture| files.of_same_case(&fixture.under(&test.package.dir)))
            {
                overlay.put(files.to_mirror_path(&file), OverlayContent::Absent, true);
            }
        }
        for (path, file) in batch.tests().flat_map(|test| &test.support) {
            let content = OverlayContent::Pinned(file.mode, file.bytes);
            overlay.put(files.to_mirror_path(path), content, !path::is_rust(path));
        }

        let mut appended: BTreeMap<RepoPath, String> = BTreeMap::new();
        let mut manifests = Manifests { snapshot, edited: BTreeMap::new() };
        for build in &batch.builds {
            for binary in &build.binaries {
                overlay.place_sources(binary, files, &mut appended);
                manifests.declare(&build.package.dir, binary)?;
            }
        }
        for (file, tail) in appended {
            let source = files.text(&file).with_context(|| format!("cannot read {file}"))?;
            overlay.put_text(files.to_mirror_path(&file), source + &tail);
        }
        manifests.finish(&mut overlay);
        Ok(overlay)
    }

    /// Makes the overlay for the project's own tests, which are built as they are.
    pub fn of_tree(snapshot: &Snapshot) -> Self {
        let mut overlay = Self::default();
        Manifests { snapshot, edited: BTreeMap::new() }.finish(&mut overlay);
        overlay
    }

    fn place_sources(
        &mut self,
        binary: &Binary<'a>,
        files: &Files,
        appended: &mut BTreeMap<RepoPath, String>,
    ) {
        let mut modules = BTreeSet::new();
        for test in binary.members.iter().map(|member| member.test) {
            let root = test.graft.as_ref().map_or(&test.path, |graft| &graft.krate.target.path);
            let declaration = |from: &RepoPath| {
                format!("#[path = {:?}] mod {};\n", root.relative_to(from), test.module_name())
            };
            if test.graft.is_some() {
                modules.insert(declaration(&test.package.dir));
                continue;
            }
            let sentinel::Instrumented { marked, sentinel, may_import_macros, .. } = &test.source;
            let text = match binary.root {
                CrateRoot::Own => format!("{marked}{sentinel}{}", sentinel::SUPPORT),
                CrateRoot::Shared(_) if !may_import_macros => marked.clone(),
                _ => format!("{marked}{sentinel}"),
            };
            self.put_text(files.to_mirror_path(&test.path), text);
            match &test.parent {
                Some((file, _)) => {
                    *appended.entry(file.clone()).or_default() +=
                        &format!("\n#[cfg(test)] {}", declaration(&file.parent()))
                }
                None => drop(modules.insert(declaration(&test.package.dir))),
            }
        }
        match &binary.root {
            CrateRoot::Own | CrateRoot::InPlace(_) | CrateRoot::Examples => {}
            CrateRoot::Shared(root) => {
                let modules = String::from_iter(modules);
                let sources: Vec<_> =
                    binary.members.iter().map(|member| &member.test.source).collect();
                self.put_text(
                    files.to_mirror_path(root),
                    format!("#![allow(warnings)]\n{modules}{}", sentinel::shared_root(&sources)),
                );
            }
            CrateRoot::Product(parent_target) => {
                *appended.entry(files.resolve_links(&parent_target.target.path)).or_default() +=
                    sentinel::SUPPORT
            }
        }
    }

    /// Gives the copy the `target/` that tests count on: they write there, and run the programs in it.
    pub fn place_target_dir(&mut self, snapshot: &Snapshot, build_cache: &str) {
        let Snapshot { files, layout, .. } = snapshot;
        let at =
            |name: &str| files.to_mirror_path(&layout.workspace.join(&format!("target/{name}")));
        self.put_text(at("debug/.cargo-keep"), String::new());
        for program in layout.members().flat_map(|package| package.program_files()) {
            let program = format!("debug/{program}");
            self.put(at(&program), OverlayContent::Link(format!("{build_cache}/{program}")), false);
        }
    }

    pub fn place_cargo_home(&mut self, config: &toml::Table, downloads: &str) {
        let home = MirrorPath::new(CARGO_HOME);
        self.put_text(home.join("config.toml"), config.to_string());
        for name in ["registry", "git"] {
            self.put(home.join(name), OverlayContent::Link(format!("{downloads}/{name}")), false);
        }
    }
}

struct Manifests<'a> {
    snapshot: &'a Snapshot,
    edited: BTreeMap<RepoPath, DocumentMut>,
}

impl Manifests<'_> {
    /// Replaces all that the package's manifest says about tests with `binary` and those declared before. A test
    /// that is kept in place is in a target that the manifest has.
    fn declare(&mut self, dir: &RepoPath, binary: &Binary<'_>) -> Result<()> {
        let manifest = dir.join("Cargo.toml");
        if !self.edited.contains_key(&manifest) {
            let mut document =
                self.parse(&manifest).with_context(|| format!("cannot read {manifest}"))?;
            if binary.members[0].test.graft.is_none() {
                document.remove("test");
                document["package"]["autotests"] = value(false);
            }
            self.edited.insert(manifest.clone(), document);
        }
        let document = self.edited.get_mut(&manifest).context("the manifest was just read")?;
        let root = match &binary.root {
            CrateRoot::Own => &binary.members[0].test.path,
            CrateRoot::Shared(root) => root,
            CrateRoot::InPlace(_) | CrateRoot::Examples => return Ok(()),
            CrateRoot::Product(_) => {
                EditKeys(|key: &str, item: &mut Item| {
                    if key == "harness" {
                        *item = value(true)
                    }
                })
                .visit_document_mut(document);
                return Ok(());
            }
        };
        let table =
            Table::from_iter([("name", binary.target.clone()), ("path", root.relative_to(dir))]);
        let tests = document.remove("test").and_then(|tests| tests.into_array_of_tables().ok());
        let mut tests = tests.unwrap_or_default();
        tests.push(table);
        document["test"] = Item::ArrayOfTables(tests);
        Ok(())
    }

    fn parse(&self, manifest: &RepoPath) -> Option<DocumentMut> {
        self.snapshot.files.text(manifest)?.parse().ok()
    }

    /// Places every manifest that differs in the copy.
    fn finish(mut self, overlay: &mut Overlay<'_>) {
        let files = &self.snapshot.files;
        let has_our_targets = !self.edited.is_empty();
        for manifest in &self.snapshot.layout.manifests {
            let may_differ = |text: String| {
                ["\"/", "'/", "default-members"].iter().any(|sign| text.contains(sign))
            };
            let unedited = || {
                files
                    .text(manifest)
                    .is_some_and(may_differ)
                    .then(|| files.text(manifest)?.parse().ok())?
            };
            let Some(mut document) = self.edited.remove(manifest).or_else(unedited) else {
                continue;
            };
            // Without this, the package whose manifest is named is the only one that cargo selects.
            if let Some(workspace) = document.get_mut("workspace").and_then(Item::as_table_like_mut)
                && has_our_targets
            {
                workspace.remove("default-members");
            }
            let from = files.to_mirror_path(&manifest.parent());
            let make_relative = |key: &str, item: &mut Item| {
                if let Some(absolute) =
                    item.as_str().filter(|written| key == "path" && written.starts_with('/'))
                {
                    *item = value(format!("./{}", path::relative(&from, absolute)));
                }
            };
            EditKeys(make_relative).visit_document_mut(&mut document);
            overlay.put_text(
                files.to_mirror_path(&files.resolve_links(manifest)),
                document.to_string(),
            );
        }
    }
}

/// Calls a function on every key of a document, at any depth.
struct EditKeys<F>(F);

impl<F: FnMut(&str, &mut Item)> VisitMut for EditKeys<F> {
    fn visit_table_like_kv_mut(&mut self, key: KeyMut<'_>, item: &mut Item) {
        (self.0)(key.get(), item);
        visit_mut::visit_table_like_kv_mut(self, key, item);
    }
}
