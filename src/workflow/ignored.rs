//! Telling the user when a failure comes from a file that git ignores, and that the copy therefore lacks.

use anyhow::Result;

use crate::model::path;
use crate::model::verdict::Case;
use crate::project::Project;
use crate::project::tree::Snapshot;

const SIGNS: &[&str] =
    &["No such file", "NotFound", "file not found", "couldn't read", "does not exist"];
const MOST_NAMED: usize = 5;

pub fn hints<'a>(
    project: &Project,
    snapshot: &Snapshot,
    cases: impl IntoIterator<Item = &'a Case>,
) -> Result<Vec<String>> {
    let cases = cases.into_iter().filter(|case| case.status.is_red());
    let texts = cases.map(|case| format!("{}\n{}", case.message, case.output));
    let said: String = texts.filter(|text| SIGNS.iter().any(|sign| text.contains(sign))).collect();
    let Some(git) = project.git.as_ref().filter(|_| !said.is_empty()) else {
        return Ok(Vec::new());
    };
    let mut ignored: Vec<String> =
        git.list_ignored()?.iter().map(|listed| listed.trim_end_matches('/').to_owned()).collect();
    ignored.retain(|file| {
        let is_copied =
            snapshot.files.get(file).is_some() || snapshot.files.below(file).next().is_some();
        let is_ours_or_cargos = matches!(path::file_name(file), "target" | ".keep");
        path::is_within(file, &project.workspace) && !is_copied && !is_ours_or_cargos
    });
    // A failure to open a file often does not name it.
    let is_named = |file: &String| said.contains(path::file_name(file));
    if ignored.iter().any(is_named) {
        ignored.retain(is_named);
    } else {
        ignored.retain(|file| !path::file_name(file).starts_with('.'));
    }
    let listed: Vec<String> = ignored
        .iter()
        .take(MOST_NAMED)
        .map(|file| format!("{:?}", path::relative(&project.workspace, file)))
        .collect();
    let hint = format!(
        "files that git ignores are not copied; if this needs them, put `include = [{}]` in .keep/config.toml",
        listed.join(", ")
    );
    Ok(if listed.is_empty() { Vec::new() } else { vec![hint] })
}
