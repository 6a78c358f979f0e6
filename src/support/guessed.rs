//! The files that a test will read at run time, as far as its source and its libraries' conventions tell.
//! A test that fails stops early, so watching it run does not show them all.

use std::collections::BTreeSet;

use anyhow::Result;

use super::SupportCollector;
use crate::model::path::{self, RepoPath};
use crate::model::pin::{InPlace, TestFiles};
use crate::os::file;
use crate::project::file_role::may_be_for_tests;
use crate::project::source::Tokens;

/// The extensions of the files in which trybuild, trycmd and their kin keep what an input should give.
const EXPECTATIONS: &[&str] =
    &["stderr", "stdout", "stdin", "expanded.rs", "expected", "golden", "snap", "out", "in"];

impl SupportCollector<'_> {
    pub fn add_guessed(&self, test_files: &mut TestFiles) -> Result<()> {
        let tokens = Tokens::of(test_files.sources().iter().map(String::as_str));
        self.add_seeds(test_files)?;
        self.add_named(test_files, &tokens.strings)?;
        if let Some(test) = &self.placement.in_place {
            self.add_snapshots_of(test, test_files)?;
        } else {
            self.add_snapshots(test_files, &tokens)?;
            self.add_by_pattern(test_files, &tokens.strings)?;
        }
        self.add_expectations(test_files)
    }

    /// Adds the files beside the test that a string such as `"{name}.expected"` may stand for.
    fn add_by_pattern(&self, test_files: &mut TestFiles, strings: &BTreeSet<String>) -> Result<()> {
        let dir = self.dir();
        let beside = self.snapshot.files.under(&dir).filter(|file| file.parent() == dir);
        for file in
            beside.filter(|file| !path::is_rust(file) && self.snapshot.layout.is_test_data(file))
        {
            let name = path::file_name(file);
            let fits = |text: &String| {
                let pattern = path::file_name(text);
                let ends = pattern.split_once('{').zip(pattern.rsplit_once('}'));
                ends.is_some_and(|((start, _), (_, end))| {
                    end.contains('.') && name.starts_with(start) && name.ends_with(end)
                })
            };
            if strings.iter().any(fits) {
                self.add(test_files, file)?;
            }
        }
        Ok(())
    }

    /// insta and snapbox name a snapshot after the test's target. Whatever its name and its directory, one
    /// of insta's says in its header which source it belongs to.
    fn add_snapshots(&self, test_files: &mut TestFiles, tokens: &Tokens) -> Result<()> {
        let files = &self.snapshot.files;
        let dir = self.dir().join("snapshots");
        let mut found: BTreeSet<RepoPath> = files.under(&dir).cloned().collect();
        if let Some(origin) = self.origin {
            let names = file::list(&origin.join("snapshots"))?;
            found.extend(names.iter().map(|name| dir.join(name)));
        }
        let prefix = format!("{}__", self.placement.target.replace('-', "_"));
        found.retain(|file| {
            let name = file.relative_to(&dir);
            let is_of_module = name.contains(&format!("__{prefix}"));
            (name.starts_with(&prefix) || is_of_module && self.placement.module.is_some())
                && !name.contains(".new")
        });

        if tokens.words.iter().any(|word| word.ends_with("snapshot") || word == "insta") {
            let helpers = test_files.support.keys().filter(|file| path::is_rust(file.as_str()));
            let mut sources: Vec<String> = helpers.map(|file| file.with_dots()).collect();
            sources.push(self.placement.path.with_dots());
            let mut names = tokens.words.clone();
            names.extend(tokens.strings.iter().cloned());
            let snapshots = files.under(&self.package.dir).filter(|file| file.ends_with(".snap"));
            for file in snapshots {
                let text = files.text(file).unwrap_or_default();
                let source = text.lines().take(4).find_map(|line| line.strip_prefix("source: "));
                let is_from =
                    |own: &String| source.is_some_and(|source| source.ends_with(own.as_str()));
                // A helper takes the snapshots of many tests, and a header outlasts a file's renaming.
                let name = path::stem(file).split(['@', '-']).next().unwrap_or_default();
                let is_named = names.contains(name) || names.contains(&format!("test_{name}"));
                if sources.last().is_some_and(is_from)
                    || is_named && (sources.iter().any(is_from) || file.parent() == dir)
                {
                    found.insert(file.to_owned());
                }
            }
        }
        found.iter().try_for_each(|file| self.add(test_files, file).map(drop))
    }

    /// Adds the snapshots that insta names after one function. Any other is seen when the test reads it.
    fn add_snapshots_of(&self, test: &InPlace, test_files: &mut TestFiles) -> Result<()> {
        let modules = test.name.trim_end_matches(test.own_name()).replace("::", "__");
        let name = test.own_name().trim_start_matches("test_");
        let stem = format!("{}__{modules}{name}", self.placement.target.replace('-', "_"));
        let is_its = |file: &&RepoPath| {
            let rest = path::file_name(file).strip_prefix(&stem);
            rest.is_some_and(|rest| rest.starts_with(['.', '-', '@']) && rest.ends_with(".snap"))
        };
        let mut snapshots = self.snapshot.files.under(&self.dir().join("snapshots")).filter(is_its);
        snapshots.try_for_each(|file| self.add(test_files, file).map(drop))
    }

    /// proptest replays the failures that it has saved, in one of two places.
    fn add_seeds(&self, test_files: &mut TestFiles) -> Result<()> {
        let dir = self.dir();
        let test = self.test();
        let stem = path::stem(&test);
        let beside = dir.join(&format!("{stem}.proptest-regressions"));
        let apart = dir.join(&format!("../proptest-regressions/{stem}.txt"));
        [beside, apart].iter().try_for_each(|file| self.add(test_files, file).map(drop))
    }

    /// Adds the files and directories that are named after a pinned input, and hold what it should give.
    pub fn add_expectations(&self, test_files: &mut TestFiles) -> Result<()> {
        let inputs = test_files.files().map(|file| file.path.under(&self.package.dir));
        for input in inputs.collect::<Vec<_>>() {
            for extension in EXPECTATIONS {
                let beside = input.parent().join(&format!("{}.{extension}", path::stem(&input)));
                if self.snapshot.layout.is_test_data(&beside) {
                    self.add(test_files, &beside)?;
                    self.add_dir(test_files, &beside)?;
                }
            }
        }
        Ok(())
    }

    /// Adds the files that the strings in the source name. A path is often put together from several, so
    /// each directory that one names is a start for the others.
    fn add_named(&self, test_files: &mut TestFiles, strings: &BTreeSet<String>) -> Result<()> {
        let files = &self.snapshot.files;
        let pieces: Vec<(&str, bool)> =
            strings.iter().filter_map(|text| fixed_part(text)).collect();
        let mut dirs = vec![self.package.dir.clone(), self.dir()];
        let mut next = 0;
        while let Some(dir) = dirs.get(next).cloned() {
            let mut leads_on = false;
            for (piece, is_pattern) in &pieces {
                let named = dir.join(piece);
                let inside = files.under(&files.resolve_links(&named)).count();
                let is_file = files.is_file(&named)
                    || inside == 0 && files.get(&named).is_some()
                    || next == 0
                        && self.beside_origin(&named).is_some()
                        && may_be_for_tests(&named);
                // Above the package, a stray ".." would lead to everything.
                if !is_file && (inside == 0 || named == dir || next > 1 && !named.is_within(&dir)) {
                    continue;
                }
                leads_on = true;
                // A link to a directory.
                if !is_file
                    && files.get(&named).is_some()
                    && self.snapshot.layout.is_test_data(&named)
                {
                    self.add(test_files, &named)?;
                }
                if is_file && self.is_fixture(&named) {
                    self.add(test_files, &named)?;
                } else if !is_file && *is_pattern {
                    self.add_dir(test_files, &named)?;
                } else if !is_file && !dirs.contains(&named) {
                    dirs.push(named);
                }
            }
            // With a pattern for a file's name about, any file in the directory may be the one that is read.
            let has_name_pattern =
                strings.iter().any(|text| text.starts_with('{') && text.contains('.'));
            if next > 1 && (!leads_on || has_name_pattern) {
                self.add_dir(test_files, &dir)?;
            }
            next += 1;
        }
        Ok(())
    }
}

/// The part of a string that can be taken as a path, and whether a placeholder or wildcard follows it.
fn fixed_part(text: &str) -> Option<(&str, bool)> {
    // As in `format!("{}/tests/want.txt", root)`.
    let text = text
        .strip_prefix('{')
        .and_then(|rest| rest.split_once("}/"))
        .map_or(text, |(_, rest)| rest);
    let (fixed, is_pattern) = match text.find(['{', '*']) {
        Some(at) => (path::parent(&text[..at]), true),
        None => (text, false),
    };
    let is_plausible =
        fixed.len() < 300 && !fixed.contains('\n') && !path::join("", fixed).is_empty();
    is_plausible.then_some((fixed, is_pattern))
}
