//! Tests that are kept in place lie in files that an agent may edit, and are among the project's own tests too.

use super::RepairInputs;
use super::full_run::FullRun;
use crate::in_place::verify::{Verified, verify};
use crate::in_place::{Site, TestIndex, locate};
use crate::model::path;
use crate::model::pin::TestForm;
use crate::model::test::{FileResult, TargetKind, TestId};
use crate::project::tree::Snapshot;

impl RepairInputs {
    /// Describes each test in place that `snapshot` does not have as it was accepted. One in a file that does not
    /// parse is left to the compiler.
    pub fn altered_tests(&self, snapshot: &Snapshot) -> Vec<String> {
        let index = TestIndex::new(snapshot);
        let changes = self.jobs.iter().flat_map(|job| {
            match verify(&index, &job.id, &job.placement, &job.test_files) {
                Verified::Changes(changes) => changes,
                Verified::Unreadable => Vec::new(),
            }
        });
        let describe = |id: Option<_>, what| {
            let id = id.map(|id| format!(" `{id}`")).unwrap_or_default();
            format!(
                "it changed the kept test{id}, and only the code around that may change: {what}"
            )
        };
        changes.map(|change| describe(change.id, change.message)).collect()
    }

    /// Lists the project's own red tests that are kept tests which are red or deferred, and so are accounted for.
    /// Once the accepted text passes, a failure of the project's version is a failure like any other.
    pub fn repeated_failures<'r>(&self, run: &'r FullRun) -> Vec<&'r TestId> {
        let index = TestIndex::new(&run.snapshot);
        let mut repeated = Vec::new();
        for file in &run.results.kept {
            let kept = &self.audit.kept[&file.id];
            if (file.is_red() || kept.head.content.deferred)
                && let Some(site) =
                    locate(&index, &kept.pin().placement, &kept.test_files.source()).site()
            {
                let red = run.own().iter().filter(|own| own.status.is_red());
                let own = red.filter(|own| !own.is_unbuilt_target()).map(|own| &own.test);
                repeated.extend(own.filter(|test| is_made_by(test, site, file, &run.snapshot)));
            }
        }
        repeated
    }
}

/// Whether `test` is one that the item at `site` makes. `kept` has the names that its accepted text makes.
fn is_made_by(test: &TestId, site: Site<'_>, kept: &FileResult, snapshot: &Snapshot) -> bool {
    let is_doctest = test.target.kind == TargetKind::Doc;
    // The targets of a suite that a command runs are not known.
    let is_command = test.target.kind == TargetKind::Command;
    let is_in_crate = snapshot.layout.workspace.join(&test.target.root) == site.krate.target.path;
    match site.form() {
        Some(TestForm::Doctest) => {
            let file = test.name.split(" - ").next().unwrap_or_default();
            is_in_crate
                && is_doctest
                && path::file_name(file) == path::file_name(site.file())
                && test.name.contains(&format!("(line {})", site.line()))
        }
        Some(TestForm::Harness) => is_in_crate,
        form if is_command || is_in_crate && !is_doctest => {
            let module: String = site.module().path.iter().map(|it| format!("{it}::")).collect();
            let listed = format!("::{}::", test.name.replace("r#", ""));
            let is_listed = |name: String| {
                let name = format!("::{}::", name.replace("r#", ""));
                listed.starts_with(&name) || is_command && listed.ends_with(&name)
            };
            match form {
                Some(TestForm::Function) => is_listed(site.name()),
                _ => kept.names().iter().any(|name| is_listed(format!("{module}{name}"))),
            }
        }
        _ => false,
    }
}
