//! Findings from other tools and from agents, as submissions to the inbox.

use anyhow::Result;

use super::add::{AddOptions, PlacementArgs, add_to_inbox};
use super::report::AddReport;
use super::submission::{Submission, TestSource, read_source};
use crate::model::candidate::QUESTION;
use crate::model::id::Id;
use crate::project::source;
use crate::store::DIR;
use crate::store::findings::Reported;
use crate::workspace::Workspace;

/// Adds one finding from an agent, which has submitted the candidates `own` before.
pub fn submit(
    workspace: &Workspace<'_>,
    reported: Reported,
    base: Option<&str>,
    own: Vec<Id>,
) -> Result<AddReport> {
    let base = base.map(|base| workspace.commit(base)).transpose()?;
    let submission = submission_of(workspace, reported, &PlacementArgs::default())?;
    let options = AddOptions { base, may_replace: Some(own), ..AddOptions::default() };
    add_to_inbox(workspace, &[submission], &options)
}

/// The finding's words become the test's leading comment, so that they go wherever the file goes.
pub fn submission_of(
    workspace: &Workspace<'_>,
    reported: Reported,
    usual: &PlacementArgs,
) -> Result<Submission> {
    let Reported { id, finding, question, source, file, package, features, module } = reported;
    let mut source = match file {
        Some(file) => read_source(workspace, &file)?,
        None => {
            let words: Vec<&str> = finding.split_whitespace().take(5).collect();
            let name = id.clone().unwrap_or_else(|| Id::slug(&words.join("_").to_lowercase()));
            // No candidate is at this path, so it is placed like a file from outside the package.
            let path = workspace.project.workspace.join(&format!("{DIR}/{name}.rs"));
            TestSource { text: source.unwrap_or_default(), path, dir_on_disk: None }
        }
    };
    let question = (!question.trim().is_empty()).then(|| format!("{QUESTION} {question}"));
    let said = source::leading_doc_comment(&source.text);
    let paragraphs = [finding].into_iter().chain(question).filter(|new| !said.contains(new.trim()));
    let comment = |paragraph: String| {
        let lines = paragraph.trim().lines().flat_map(|line| line.split('\r'));
        lines.map(|line| format!("{}\n", format!("//! {line}").trim_end())).collect::<String>()
    };
    let mut blocks: Vec<String> = paragraphs.map(comment).collect();
    if !blocks.is_empty() && !said.is_empty() {
        blocks.push(String::new());
    }
    source.text.insert_str(0, &blocks.join("//!\n"));
    let options = PlacementArgs {
        id,
        package: package.or(usual.package.clone()),
        features: [features, usual.features.clone()].concat(),
        module: module.map(|module| workspace.project.workspace_root().join(module)),
        ..usual.clone()
    };
    Ok(Submission { source, options })
}
