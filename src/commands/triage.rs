use anyhow::Result;

use super::{Context, Reply, reply};
use crate::model::candidate::{Candidate, Mark};
use crate::model::id::Id;
use crate::model::problem::problem;
use crate::model::report::{ActionLog, InboxReport};
use crate::ui::terminal::Tone;
use crate::ui::triage::{self as dialogue, Choice};
use crate::workflow::{Workspace, triage};

/// Read each candidate and mark it: real, intended, noise or rewrite
#[derive(clap::Args)]
pub struct Triage {
    /// Go through only these candidates, marked or not [default: those that nobody has marked]
    #[arg(value_name = "ID", conflicts_with = "mark")]
    ids: Vec<String>,
    /// Mark a candidate without being asked
    #[arg(long, value_name = "ID=MARK", value_parser = marking)]
    mark: Vec<(String, Mark)>,
    /// A note to go with the marks; for rewrite, what the test should check
    #[arg(long, value_name = "TEXT", requires = "mark", allow_hyphen_values = true)]
    note: Option<String>,
    /// Answer the question of a candidate without being asked
    #[arg(long, value_name = "ID=TEXT", value_parser = answering, conflicts_with = "ids")]
    answer: Vec<(String, String)>,
}

fn marking(text: &str) -> Result<(String, Mark), String> {
    let (id, typed) = text.split_once('=').ok_or("write it as ID=MARK")?;
    let typed = typed.trim().to_lowercase();
    match Mark::ALL.into_iter().filter(|mark| mark.name().starts_with(&typed)).collect::<Vec<_>>()[..]
    {
        [mark] => Ok((id.trim().to_owned(), mark)),
        _ => Err("the marks are real, intended, noise and rewrite".into()),
    }
}

fn answering(text: &str) -> Result<(String, String), &'static str> {
    let parts =
        text.split_once('=').map(|(id, answer)| (id.trim().to_owned(), answer.trim().to_owned()));
    parts.filter(|(_, answer)| !answer.is_empty()).ok_or("write it as ID=TEXT")
}

fn named<'a>(inbox: &'a InboxReport, typed: &str) -> Result<&'a crate::model::report::Finding> {
    let id =
        Id::choose(typed, inbox.findings.iter().map(|finding| &finding.candidate.id), "candidate")?;
    inbox
        .findings
        .iter()
        .find(|finding| finding.candidate.id == id)
        .ok_or_else(|| anyhow::anyhow!("`{id}` is gone"))
}

impl Triage {
    pub(super) fn run(self, context: &Context<'_>) -> Reply {
        let keep = context.keep()?;
        let mut inbox = InboxReport { disputes: keep.disputes()?, ..keep.inbox()? };
        if !self.mark.is_empty() || !self.answer.is_empty() {
            reply(self.mark_all(&keep, &inbox)?)
        } else if context.terminal.is_interactive() && !inbox.findings.is_empty() {
            reply(self.ask(context, &keep, &inbox)?)
        } else {
            let chosen =
                self.ids.iter().map(|typed| Ok(named(&inbox, typed)?.candidate.id.clone()));
            let chosen = chosen.collect::<Result<Vec<_>>>()?;
            inbox
                .findings
                .retain(|finding| chosen.is_empty() || chosen.contains(&finding.candidate.id));
            reply(inbox)
        }
    }

    fn mark_all(&self, keep: &Workspace<'_>, inbox: &InboxReport) -> Result<ActionLog> {
        let note = self.note.as_deref().unwrap_or_default().trim();
        let checked = |(typed, mark): &(String, Mark)| -> Result<(&Candidate, Mark)> {
            let candidate = &named(inbox, typed)?.candidate;
            if *mark == Mark::Rewrite && note.is_empty() {
                return Err(problem(
                    "a test cannot be rewritten without knowing what it should check",
                    "say that with `--note TEXT`",
                ));
            }
            triage::objection(candidate, *mark).map_or(Ok((candidate, *mark)), |why| {
                Err(problem(why, "correct it and add it again"))
            })
        };
        let mut done = ActionLog {
            help: vec!["`cargo keep accept` acts on the marks".into()],
            ..ActionLog::default()
        };
        let marks = self.mark.iter().map(checked).collect::<Result<Vec<_>>>()?;
        for (typed, answer) in &self.answer {
            let candidate = &named(inbox, typed)?.candidate;
            keep.answer(candidate, answer)?;
            done.step("Answered", format!("the question of {}", candidate.id));
        }
        for (candidate, mark) in marks {
            keep.mark(&candidate.id, &candidate.digest(), mark, note)?;
            done.step("Marked", format!("{} as {}", candidate.id, mark.name()));
        }
        Ok(done)
    }

    fn ask(
        &self,
        context: &Context<'_>,
        keep: &Workspace<'_>,
        inbox: &InboxReport,
    ) -> Result<ActionLog> {
        let terminal = context.terminal;
        let mut findings =
            self.ids.iter().map(|typed| named(inbox, typed)).collect::<Result<Vec<_>>>()?;
        if findings.is_empty() {
            // With all of them marked, a second look is what was asked for.
            let all_marked =
                inbox.findings.iter().all(|finding| finding.candidate.marking.is_some());
            findings.extend(
                inbox
                    .findings
                    .iter()
                    .filter(|finding| all_marked || finding.candidate.marking.is_none()),
            );
        }
        dialogue::show_asides(inbox, terminal);
        let mut marked = 0;
        'findings: for (position, finding) in (1..).zip(&findings) {
            let candidate = &finding.candidate;
            dialogue::present(finding, position, findings.len(), terminal);
            if let Some(answer) = dialogue::put_question(finding, terminal)? {
                keep.answer(candidate, &answer)?;
            }
            dialogue::show_legend(terminal);
            loop {
                let (mark, note) = match dialogue::choose(terminal)? {
                    Choice::Mark(mark, note) => (mark, note),
                    Choice::Skip => break,
                    Choice::Quit => break 'findings,
                };
                if let Some(why) = triage::objection(candidate, mark) {
                    terminal.status("Refused", Tone::Bad, &why);
                    continue;
                }
                keep.mark(&candidate.id, &candidate.digest(), mark, &note)?;
                terminal.status(
                    "Marked",
                    Tone::Good,
                    &format!("{} as {}", candidate.id, mark.name()),
                );
                marked += 1;
                break;
            }
        }
        let steps = vec![("Finished", format!("{marked} of {} marked", findings.len()))];
        Ok(ActionLog { steps, help: vec!["`cargo keep accept` acts on the marks".into()] })
    }
}
