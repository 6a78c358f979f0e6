//! `prove --change`: which tests of a change would catch its bug. It writes nothing to the project.

use anyhow::Result;

use crate::inbox::report::{AddReport, Finding};
use crate::inbox::{describe_trial, try_change};
use crate::model::candidate::OnBase;
use crate::model::problem::count;
use crate::os::{env_var, file};
use crate::ui::text::inline_markdown;
use crate::workspace::Invocation;

pub fn prove_change(invocation: &Invocation, base: Option<&str>) -> Result<AddReport> {
    let report = try_change(&invocation.workspace()?, base)?;
    if let Some(path) =
        env_var("GITHUB_STEP_SUMMARY").filter(|_| invocation.terminal.is_in_actions())
    {
        file::append(path.as_ref(), summary(&report).as_bytes())?;
    }
    Ok(report)
}

fn summary(report: &AddReport) -> String {
    let base_of = |finding: &Finding| finding.candidate.trial.as_ref().and_then(|trial| trial.base);
    let catching = report.findings.iter().filter(|it| base_of(it) == Some(OnBase::Fixed)).count();
    let tests = count(report.findings.len(), "new or changed test");
    let mut text = format!("### cargo keep: {catching} of {tests} would catch a bug\n\n");
    if !report.findings.is_empty() {
        text += "| Test | File | Result |\n|---|---|---|\n";
    }
    for Finding { candidate, path, .. } in &report.findings {
        let (_, _, meaning) = describe_trial(candidate, report.base.as_deref());
        let cells = [&candidate.name(), path.as_str(), &meaning].map(inline_markdown);
        text += &format!("| {} |\n", cells.join(" | "));
    }
    for id in &report.already_kept {
        text += &format!("\n`{id}` is kept already.\n");
    }
    text
}
