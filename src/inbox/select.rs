//! Finds the tests that a user names to `add`: by name, by `FILE::NAME`, by `FILE:LINE`, or by their product file.

use std::path::Path;

use anyhow::Result;

use crate::in_place::{Site, TestIndex};
use crate::model::id::best_matches;
use crate::model::path::{self, RepoPath};
use crate::model::pin::TestForm;
use crate::model::problem::problem;
use crate::model::test::TargetKind;
use crate::os::file;
use crate::project::Project;
use crate::project::source::doctest::DoctestName;

const MOST_LISTED: usize = 8;

/// Whether an argument of `add` names tests that stay where they are, and not a file to copy.
pub fn is_selector(project: &Project, index: &TestIndex<'_>, typed: &Path) -> bool {
    let text = typed.to_string_lossy();
    if !typed.is_file() {
        let is_path = text.ends_with(".rs") || text.contains('/') && !text.contains([':', '(']);
        return !is_path && (!typed.is_dir() || index.tests().any(|site| site.item.name == text));
    }
    let Ok(file) = project.path_of(typed) else { return false };
    let file = index.snapshot.files.resolve_links(&file);
    let of_product = index.crates.iter().filter(|krate| krate.kind != TargetKind::Test);
    let near = of_product.filter(|krate| file.is_within(&krate.package.dir));
    near.flat_map(|krate| krate.tests()).any(|site| *site.file() == file)
}

pub fn select<'a>(
    project: &Project,
    index: &'a TestIndex<'a>,
    typed: &str,
    package: Option<&str>,
) -> Result<Vec<Site<'a>>> {
    let (file, line, name) = parts(typed);
    let mut tests = Vec::from_iter(index.tests());
    tests.retain(|site| package.is_none_or(|name| site.krate.package.name == name));
    if let Some(written) = file {
        let file = find_file(project, index, written)?;
        tests.retain(|site| *site.file() == file);
    }
    let found: Vec<&Site<'a>> = match (line, name) {
        (Some(line), _) => tests.iter().filter(|site| site.has_line(line)).collect(),
        (None, Some(name)) => best_matches(tests.iter(), |site| ways_of_naming(site, name)),
        (None, None) => {
            return Ok(tests.into_iter().filter(|site| !site.item.is_ignored).collect());
        }
    };
    let is_one = |a: &&Site<'_>, b: &&Site<'_>| {
        a.form() == Some(TestForm::Doctest) && (a.file(), a.name()) == (b.file(), b.name())
    };
    match found.chunk_by(is_one).count() {
        1 => Ok(found.into_iter().copied().collect()),
        0 => {
            let wanted = name.and_then(|name| name.rsplit("::").next()).unwrap_or_default();
            let distance = |site: &Site<'_>| match line {
                Some(line) => site.line().abs_diff(line),
                None => ((1.0 - strsim::jaro_winkler(wanted, &site.item.name)) * 100.0) as usize,
            };
            tests.sort_by_cached_key(distance);
            tests.retain(|site| file.is_some() || distance(site) < 25);
            let help = match tests.is_empty() {
                true => "name a test as `cargo test -- --list` does, or as FILE:LINE".to_owned(),
                false => format!("the nearest are:{}", listed(index, tests.iter())),
            };
            Err(problem(format!("there is no test `{typed}`"), help))
        }
        _ => {
            let help =
                format!("name one of them by its FILE:LINE:{}", listed(index, found.into_iter()));
            Err(problem(format!("`{typed}` fits more than one test"), help))
        }
    }
}

/// Splits an argument into a file, a line and a name.
fn parts(typed: &str) -> (Option<&str>, Option<usize>, Option<&str>) {
    if let Some(doctest) = DoctestName::parse(typed) {
        return (Some(doctest.file), Some(doctest.line), None);
    }
    match typed.split_once(':').filter(|(file, _)| file.contains('.')) {
        Some((file, rest)) if let Some(name) = rest.strip_prefix(':') => {
            (Some(file), None, Some(name))
        }
        // A compiler or a panic gives a column too.
        Some((file, rest)) if let Some(Ok(line)) = rest.split(':').next().map(str::parse) => {
            (Some(file), Some(line), None)
        }
        None if path::is_rust(typed) || typed.ends_with(".md") => (Some(typed), None, None),
        _ => (None, None, Some(typed)),
    }
}

/// Resolves a file from the current directory, or else from the workspace root, as cargo prints it.
fn find_file(project: &Project, index: &TestIndex<'_>, written: &str) -> Result<RepoPath> {
    let files = &index.snapshot.files;
    let mut paths =
        project.path_of(Path::new(written)).into_iter().chain([project.workspace.join(written)]);
    let found = paths.find(|file| files.is_file(file)).map(|file| files.resolve_links(&file));
    let help = || file::did_you_mean_path(written.as_ref()).unwrap_or("check its spelling".into());
    found.ok_or_else(|| problem(format!("the project has no file {written}"), help()))
}

/// The ways in which `typed` may be the name of the test at `site`, the strictest first.
fn ways_of_naming(site: &Site<'_>, typed: &str) -> [bool; 5] {
    let name = site.name();
    let full = format!("::{}::{name}", site.krate.target.name);
    let ends_with = |typed: &str| full.ends_with(&format!("::{typed}"));
    let (above, last) = typed.rsplit_once("::").unwrap_or(("", typed));
    let is_example = site.form() == Some(TestForm::Doctest);
    let is_in_module = || above.is_empty() || full.contains(&format!("::{above}::"));
    [
        name == typed && !is_example,
        ends_with(typed) && !is_example,
        ends_with(typed),
        // One case of a function that has several.
        !above.is_empty() && ends_with(above) && !is_example,
        site.form() == Some(TestForm::MacroCall)
            && is_in_module()
            && site.code().words.contains(last),
    ]
}

fn listed<'s, 'a: 's>(index: &TestIndex<'_>, sites: impl Iterator<Item = &'s Site<'a>>) -> String {
    let line = |site: &Site<'_>| {
        let file = site.file().in_workspace(&index.snapshot.layout.workspace);
        format!("\n  {file}:{}  {}", site.line(), site.name())
    };
    sites.take(MOST_LISTED).map(line).collect()
}
