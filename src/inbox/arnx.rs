//! Reads the Rust tests of an `.arnx/` directory.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;

use super::submission::TestSource;
use crate::model::digest::Digest;
use crate::model::path::{self, PackagePath, RepoPath};
use crate::model::problem::{collect_errors, problem};
use crate::os::{file, text};
use crate::project::{Project, source};
use crate::store::json;

/// The newest `schema_version` of its manifest that we can read.
const NEWEST_VERSION: u32 = 1;
const MANIFEST: &str = ".arnx/accepted-tests.json";

#[derive(Deserialize)]
struct ArnxManifest {
    /// The tests, by the path in the repository from which each runs.
    files: BTreeMap<PackagePath, ArnxEntry>,
}

#[derive(Deserialize)]
struct ArnxEntry {
    sha256: String,
}

/// Reads all the tests or none, since one whose hash is wrong was edited after it was accepted.
pub fn sources(project: &Project) -> Result<Vec<TestSource>> {
    let bytes = file::read_if_present(&file::join_no_symlinks(&project.root, MANIFEST)?)?;
    let bytes = bytes.ok_or_else(|| {
        let message = format!("there is no {MANIFEST} in {}", project.root.display());
        problem(message, "name test files in place of `--from-arnx`")
    })?;
    let manifest: ArnxManifest = json::read(&bytes, MANIFEST, NEWEST_VERSION)?;
    let read = |(runs_from, listed): (&PackagePath, &ArnxEntry)| {
        let names = [format!(".arnx/tests/{runs_from}.arnx"), format!(".arnx/tests/{runs_from}")];
        let name = names.iter().find(|name| project.root.join(name).exists()).unwrap_or(&names[1]);
        let stored = file::join_no_symlinks(&project.root, &format!("{name}/"))?;
        let bytes = file::read(stored.components().as_path())?;
        if !Digest::of(&bytes).as_str().eq_ignore_ascii_case(&listed.sha256) {
            let message = format!("{name} does not match its hash in {MANIFEST}");
            return Err(problem(message, "restore the accepted version, then import again"));
        }
        let text = text::decode(&bytes, name)?;
        Ok(TestSource { text, path: RepoPath::new(runs_from.as_str()), dir_on_disk: None })
    };
    let rust_files = manifest.files.iter().filter(|(path, _)| path::is_rust(path.as_str()));
    let mut sources = collect_errors(rust_files.map(read))?;
    sources.retain(|found| source::may_have_tests(std::slice::from_ref(&found.text)));
    if sources.is_empty() {
        let message = format!("{MANIFEST} lists no Rust test");
        return Err(problem(message, "only Rust tests can be imported"));
    }
    Ok(sources)
}
