//! The files that a test will read at run time, as far as its source and its libraries' conventions tell.
//! A test that fails stops early, so watching it run does not show them all.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Gatherer;
use crate::analysis::source::Tokens;
use crate::model::path;
use crate::model::pin::Bundle;
use crate::os::file;

/// The extensions of the files in which trybuild, trycmd and their kin keep what an input should give.
const EXPECTATIONS: &[&str] =
    &["stderr", "stdout", "stdin", "expanded.rs", "expected", "golden", "snap", "out", "in"];

impl Gatherer<'_> {
    pub(super) fn add_guessed(&self, bundle: &mut Bundle) -> Result<()> {
        let tokens = Tokens::of(bundle.sources().iter().map(String::as_str));
        self.add_snapshots(bundle, &tokens)?;
        self.add_seeds(bundle)?;
        self.add_named(bundle, &tokens.strings)?;
        self.add_by_pattern(bundle, &tokens.strings)?;
        self.add_expectations(bundle)
    }

    /// Adds the files beside the test that a string such as `"{name}.expected"` may stand for.
    fn add_by_pattern(&self, bundle: &mut Bundle, strings: &BTreeSet<String>) -> Result<()> {
        let folder = self.folder();
        let beside = self.snapshot.files.below(&folder).filter(|file| path::parent(file) == folder);
        for file in beside.filter(|file| !path::is_rust(file) && self.is_test_data(file)) {
            let name = path::file_name(file);
            let fits = |text: &String| {
                let pattern = path::file_name(text);
                let ends = pattern.split_once('{').zip(pattern.rsplit_once('}'));
                ends.is_some_and(|((start, _), (_, end))| {
                    end.contains('.') && name.starts_with(start) && name.ends_with(end)
                })
            };
            if strings.iter().any(fits) {
                self.add(bundle, file)?;
            }
        }
        Ok(())
    }

    /// insta and snapbox name a snapshot after the test's target. Whatever its name and its directory, one
    /// of insta's says in its header which source it belongs to.
    fn add_snapshots(&self, bundle: &mut Bundle, tokens: &Tokens) -> Result<()> {
        let files = &self.snapshot.files;
        let folder = path::join(&self.folder(), "snapshots");
        let mut found: BTreeSet<String> = files.below(&folder).map(str::to_owned).collect();
        if let Some(origin) = self.origin {
            let names = file::list(&origin.join("snapshots"))?;
            found.extend(names.iter().map(|name| path::join(&folder, name)));
        }
        let prefix = format!("{}__", self.placement.target.replace('-', "_"));
        found.retain(|file| {
            let name = path::relative(&folder, file);
            let is_of_module = name.contains(&format!("__{prefix}"));
            (name.starts_with(&prefix) || is_of_module && self.placement.module.is_some())
                && !name.contains(".new")
        });

        if tokens.words.iter().any(|word| word.ends_with("snapshot") || word == "insta") {
            let helpers = bundle.support.keys().filter(|it| path::is_rust(it.as_str()));
            let mut sources: Vec<String> = helpers.map(|it| it.below("")).collect();
            sources.push(self.placement.path.below(""));
            let mut names = tokens.words.clone();
            names.extend(tokens.strings.iter().cloned());
            let snapshots = files.below(&self.package.folder).filter(|it| it.ends_with(".snap"));
            for file in snapshots {
                let text = files.text(file).unwrap_or_default();
                let source = text.lines().take(4).find_map(|line| line.strip_prefix("source: "));
                let is_from = |own: &String| source.is_some_and(|it| it.ends_with(own.as_str()));
                // A helper takes the snapshots of many tests, and a header outlasts a file's renaming.
                let name = path::stem(file).split(['@', '-']).next().unwrap_or_default();
                let is_named = names.contains(name) || names.contains(&format!("test_{name}"));
                if sources.last().is_some_and(is_from)
                    || is_named && (sources.iter().any(is_from) || path::parent(file) == folder)
                {
                    found.insert(file.to_owned());
                }
            }
        }
        found.iter().try_for_each(|file| self.add(bundle, file).map(drop))
    }

    /// proptest replays the failures that it has saved, in one of two places.
    fn add_seeds(&self, bundle: &mut Bundle) -> Result<()> {
        let (folder, test) = (self.folder(), self.test());
        let stem = path::stem(&test);
        let beside = path::join(&folder, &format!("{stem}.proptest-regressions"));
        let apart = path::join(&folder, &format!("../proptest-regressions/{stem}.txt"));
        [beside, apart].iter().try_for_each(|file| self.add(bundle, file).map(drop))
    }

    /// Adds the files and directories that are named after a pinned input, and hold what it should give.
    pub(super) fn add_expectations(&self, bundle: &mut Bundle) -> Result<()> {
        let inputs = bundle.files().map(|file| file.path.below(&self.package.folder));
        for input in inputs.collect::<Vec<_>>() {
            let stem = path::join(path::parent(&input), path::stem(&input));
            for extension in EXPECTATIONS {
                let beside = format!("{stem}.{extension}");
                if self.is_test_data(&beside) {
                    self.add(bundle, &beside)?;
                    self.add_folder(bundle, &beside)?;
                }
            }
        }
        Ok(())
    }

    /// Adds the files that the strings in the source name. A path is often put together from several, so
    /// each folder that one names is a start for the others.
    fn add_named(&self, bundle: &mut Bundle, strings: &BTreeSet<String>) -> Result<()> {
        let files = &self.snapshot.files;
        let pieces: Vec<(&str, bool)> =
            strings.iter().filter_map(|text| fixed_part(text)).collect();
        let mut folders = vec![self.package.folder.clone(), self.folder()];
        let mut next = 0;
        while let Some(folder) = folders.get(next).cloned() {
            let mut leads_on = false;
            for (piece, is_pattern) in &pieces {
                let named = path::join(&folder, piece);
                let inside = files.below(&files.real(&named)).count();
                let is_file = files.is_file(&named)
                    || inside == 0 && files.get(&named).is_some()
                    || next == 0
                        && self.beside_origin(&named).is_some()
                        && path::is_for_tests(&named);
                // Above the package, a stray ".." would lead to everything.
                if !is_file
                    && (inside == 0
                        || named == folder
                        || next > 1 && !path::is_within(&named, &folder))
                {
                    continue;
                }
                leads_on = true;
                // A link to a directory.
                if !is_file && files.get(&named).is_some() && self.is_test_data(&named) {
                    self.add(bundle, &named)?;
                }
                if is_file && self.is_fixture(&named) {
                    self.add(bundle, &named)?;
                } else if !is_file && *is_pattern {
                    self.add_folder(bundle, &named)?;
                } else if !is_file && !folders.contains(&named) {
                    folders.push(named);
                }
            }
            // With a pattern for a file's name about, any file in the folder may be the one that is read.
            let has_name_pattern =
                strings.iter().any(|text| text.starts_with('{') && text.contains('.'));
            if next > 1 && (!leads_on || has_name_pattern) {
                self.add_folder(bundle, &folder)?;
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
