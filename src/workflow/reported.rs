//! Findings from other tools, as offers to the inbox.

use anyhow::Result;

use super::Workspace;
use super::add::{Offer, Options, Terms};
use super::candidate::Source;
use crate::model::candidate::QUESTION;
use crate::model::id::Id;
use crate::model::report::AddReport;
use crate::store::findings::Reported;

impl Workspace<'_> {
    /// One finding from an agent, which has submitted the candidates `own` before.
    pub fn submit(
        &self,
        reported: Reported,
        base: Option<&str>,
        own: Vec<Id>,
    ) -> Result<AddReport> {
        let base = base.map(|base| self.commit(base)).transpose()?;
        self.admit(
            &[self.offer_of(reported, &Options::default())?],
            &Terms { base, may_replace: Some(own), ..Terms::default() },
        )
    }

    /// Its words become the test's leading comment, so that they go wherever the file goes.
    pub(super) fn offer_of(&self, reported: Reported, usual: &Options) -> Result<Offer> {
        let Reported { id, finding, question, source, file, package, features, module } = reported;
        let mut source = match file {
            Some(file) => self.source(&file)?,
            None => {
                let words =
                    finding.split_whitespace().take(5).collect::<Vec<_>>().join("_").to_lowercase();
                let name = id.clone().unwrap_or_else(|| Id::slug(&words));
                // Where no candidate of that name lies, so that it is placed as a file from elsewhere is.
                let path = self.project.in_tree(&format!("{}/{name}.rs", crate::store::DIR));
                Source { text: source.unwrap_or_default(), path, dir_on_disk: None }
            }
        };
        let question =
            Some(question).filter(|it| !it.trim().is_empty()).map(|it| format!("{QUESTION} {it}"));
        let said = crate::project::source::finding(&source.text);
        let paragraphs =
            [finding].into_iter().chain(question).filter(|it| !said.contains(it.trim()));
        let comment = |paragraph: String| {
            let lines = paragraph.trim().lines().flat_map(|line| line.split('\r'));
            lines.map(|line| format!("{}\n", format!("//! {line}").trim_end())).collect::<String>()
        };
        let mut blocks: Vec<String> = paragraphs.map(comment).collect();
        blocks.extend((!blocks.is_empty() && !said.is_empty()).then(String::new));
        source.text.insert_str(0, &blocks.join("//!\n"));
        let options = Options {
            id,
            package: package.or(usual.package.clone()),
            features: [features, usual.features.clone()].concat(),
            module: module.map(|module| self.project.workspace_root().join(module)),
            ..usual.clone()
        };
        Ok(Offer { source, options })
    }
}
