//! The outcome of a build, as cargo's messages report it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use cargo_metadata::diagnostic::{Diagnostic, DiagnosticLevel, DiagnosticSpan};
use cargo_metadata::{Artifact, BuildScript, Message, PackageId, Target};

use super::copy::freshness;
use super::kept::denied_lints::Lint;
use super::kept::sentinel;
use super::{RunContext, TestResult};
use crate::model::event::Event;
use crate::model::outcome::shorten_middle;
use crate::model::path::WorkspacePath;
use crate::model::test::{Location, Status};

const LONGEST_OUTPUT: usize = 64 << 10;
const ERRORS_SHOWN: usize = 20;
/// More, since each has to be looked at before a lint is allowed or a test is taken out.
const ERRORS_KEPT: usize = 2000;

pub struct CompileError {
    pub headline: String,
    pub rendered: String,
    /// Its path is as rustc names it: from the workspace root, or absolute.
    pub location: Option<Location>,
    /// Every file that it points into.
    pub files: Vec<String>,
    /// Each place that is wrong, or the macro call that leads there.
    pub places: Vec<ErrorPlace>,
    /// Whether it has a number or a lint's name. A syntax error has neither.
    pub has_code: bool,
    pub lint: Option<Lint>,
}

pub struct ErrorPlace {
    pub file: String,
    pub line: usize,
    pub column: usize,
}

/// Only executables that this build's messages name are ever run. After a failure an old one is still there.
#[derive(Default)]
pub struct BuildOutput {
    pub artifacts: BTreeMap<String, Artifact>,
    /// The errors in each of our targets.
    pub errors: BTreeMap<String, Vec<CompileError>>,
    /// The errors in what all of them depend on.
    pub common_errors: Vec<CompileError>,
    /// Each program that is not a test.
    pub programs: Vec<Artifact>,
    pub scripts: Vec<BuildScript>,
    /// The programs and libraries that a test could find by name, from the top of the build cache.
    pub findable: BTreeSet<String>,
    /// The directories of the libraries that a test could load at run time.
    pub library_dirs: BTreeSet<String>,
    /// Cargo's own standard error.
    pub stderr: String,
    pub failed: bool,
    /// The number of crates that were not fresh.
    pub compiled: usize,
    packages: BTreeSet<PackageId>,
    /// The root file of each package's build script.
    script_sources: BTreeMap<PackageId, String>,
}

impl CompileError {
    pub fn is_missing_linker(&self) -> bool {
        self.location.is_none()
            && self.headline.starts_with("linker `")
            && self.headline.ends_with("` not found")
    }
}

impl BuildOutput {
    /// Takes in one line of cargo's JSON. `ours` gives the key of a target that holds tests.
    pub fn read(
        &mut self,
        context: &RunContext<'_>,
        line: &[u8],
        ours: impl Fn(&Target) -> Option<String>,
    ) -> Result<()> {
        match serde_json::from_slice(line) {
            Ok(Message::CompilerArtifact(artifact)) => {
                self.packages.insert(artifact.package_id.clone());
                if !artifact.fresh {
                    self.compiled += 1;
                    tracing::debug!("compiled {}", artifact.target.name);
                    context.observer.notify(Event::Compiled {
                        name: &artifact.target.name,
                        packages_done: self.packages.len(),
                        packages: context.packages.get(),
                    });
                }
                self.findable.extend(freshness::note_artifact(context, &artifact)?);
                let key = artifact.executable.as_ref().and_then(|_| ours(&artifact.target));
                self.add_artifact(key, artifact);
            }
            Ok(Message::CompilerMessage(said))
                if matches!(said.message.level, DiagnosticLevel::Error | DiagnosticLevel::Ice) =>
            {
                self.add_error(ours(&said.target), compile_error(said.message));
            }
            Ok(Message::BuildScriptExecuted(script)) => {
                if let Some(source) = self.script_sources.get(&script.package_id) {
                    freshness::note_script(context, &script, source)?;
                }
                self.scripts.extend(Some(script).filter(|it| !self.scripts.contains(it)));
            }
            _ => {}
        }
        Ok(())
    }

    fn add_artifact(&mut self, key: Option<String>, artifact: Artifact) {
        let target = &artifact.target;
        if target.is_custom_build() {
            self.script_sources.insert(artifact.package_id.clone(), target.src_path.to_string());
        }
        if target.is_dylib() || target.is_cdylib() {
            let dirs = artifact.filenames.iter().filter_map(|file| file.parent());
            self.library_dirs.extend(dirs.map(ToString::to_string));
        }
        match key.filter(|_| artifact.profile.test) {
            Some(key) => drop(self.artifacts.insert(key, artifact)),
            // A second call of cargo reports the same programs again.
            None if self.programs.iter().any(|it| it.executable == artifact.executable) => {}
            None if artifact.executable.is_some() => self.programs.push(artifact),
            None => {}
        }
    }

    fn add_error(&mut self, key: Option<String>, error: CompileError) {
        let errors = match key {
            Some(key) => self.errors.entry(key).or_default(),
            None => &mut self.common_errors,
        };
        // Many files in one binary may be broken at once, and each must still be named.
        let is_new_file = errors.iter().all(|held| held.files != error.files);
        let is_lint = error.lint.is_some();
        let has_room =
            errors.iter().filter(|held| held.lint.is_some() == is_lint).count() < ERRORS_KEPT;
        if (has_room || is_new_file) && !error.headline.starts_with("aborting due to") {
            errors.push(error);
        }
    }

    pub fn all_errors(&self) -> impl Iterator<Item = &CompileError> {
        self.common_errors.iter().chain(self.errors.values().flatten())
    }

    pub fn mentions(&self, signs: &[&str]) -> bool {
        // Only what a tool said of itself: an error that has a place quotes the user's source.
        let texts = self
            .all_errors()
            .filter(|error| error.location.is_none())
            .map(|error| &error.rendered)
            .chain([&self.stderr]);
        texts.into_iter().any(|text| signs.iter().any(|sign| text.contains(sign)))
    }

    /// Whether the failure reads as if files in the build cache were not what cargo left there.
    pub fn suggests_damage(&self) -> bool {
        const SIGNS: &[&str] = &[
            "invalid metadata",
            "corrupt",
            "memory map",
            "mmap",
            "Exec format error",
            "(never executed)",
            "failed to parse",
            "can't find crate",
            "extern location",
            "internal compiler error",
            "unknown file type",
            "file too short",
            "invalid ELF header",
            "truncated",
            "could not parse/generate dep info",
            "failed to open",
        ];
        self.mentions(SIGNS)
            || self.all_errors().any(|error| SIGNS.iter().any(|sign| error.headline.contains(sign)))
    }
}

/// Makes the result of a target that was not built, from the compiler's errors or else from cargo's.
pub fn not_built<'a>(
    errors: impl IntoIterator<Item = &'a CompileError>,
    stderr: &str,
) -> TestResult {
    let errors: Vec<_> = errors.into_iter().take(ERRORS_SHOWN).collect();
    let Some(first) = errors.first() else {
        let from_cargo = stderr.find("error").map_or(stderr, |start| &stderr[start..]).trim();
        let headline = from_cargo.lines().next().unwrap_or("cargo did not build it");
        let result = TestResult::of_build(Status::NoBuild, headline.trim_start_matches("error: "));
        return TestResult { output: from_cargo.to_owned(), ..result };
    };
    let rendered: String = errors.iter().map(|error| error.rendered.as_str()).collect();
    TestResult {
        location: first.location.clone(),
        output: shorten_middle(sentinel::without_marks(&rendered).trim_end(), LONGEST_OUTPUT),
        ..TestResult::of_build(Status::NoBuild, &first.headline)
    }
}

fn compile_error(diagnostic: Diagnostic) -> CompileError {
    let callers = |span| {
        std::iter::successors(Some(span), |span: &&DiagnosticSpan| {
            Some(&span.expansion.as_ref()?.span)
        })
    };
    let primary = diagnostic.spans.iter().filter(|span| span.is_primary);
    let places =
        Vec::from_iter(primary.filter_map(|span| callers(span).last()).map(|span| ErrorPlace {
            file: span.file_name.clone(),
            line: span.line_start,
            column: span.column_start,
        }));
    CompileError {
        lint: Lint::of(&diagnostic),
        has_code: diagnostic.code.is_some(),
        location: places
            .first()
            .map(|at| Location { path: WorkspacePath::new(&at.file), line: at.line }),
        places,
        files: diagnostic
            .spans
            .iter()
            .flat_map(callers)
            .map(|span| span.file_name.clone())
            .collect(),
        rendered: diagnostic.rendered.unwrap_or_default(),
        headline: diagnostic.message,
    }
}
