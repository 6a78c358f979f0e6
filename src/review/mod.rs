//! Has an agent write candidates: for a change, for a finding, or for what a person said in triage.

mod follow_up;
mod writing;

use anyhow::Result;
use serde::Serialize;

use crate::agent::{self, AgentArgs};
use crate::inbox::AddOptions;
use crate::model::candidate::{Answer, Candidate, Decision};
use crate::model::id::Id;
use crate::model::outcome::shorten;
use crate::model::path::{self, RepoPath};
use crate::model::problem::problem;
use crate::model::record::CommitId;
use crate::os::{file, text};
use crate::project::tree::{FileEdits, Snapshot, Tree, changes};
use crate::ui::template::render_own;
use crate::ui::{Prompt, Reply, reply};
use crate::workspace::Workspace;
pub use follow_up::follow_up;
use writing::write_tests;

const LONGEST_DIFF: usize = 120_000;
const MOST_FILES: usize = 12;
const LARGEST_FINDING: u64 = 1 << 20;

/// Have your coding agent write a candidate for each bug that it suspects
#[derive(clap::Args)]
pub struct ReviewArgs {
    /// Review what has changed since this branch left REV [default: the trunk, or else the last commit]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Write a test for this finding in place of reviewing the change; `-` reads standard input
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    finding: Option<String>,
    #[command(flatten)]
    agent: AgentArgs,
    /// Print the prompt, to paste into any agent, and start none
    #[arg(long)]
    print_prompt: bool,
}

/// A task, with what is needed to take in the tests that come of it.
struct ReviewTask {
    task: WritingTask,
    snapshot: Snapshot,
    add_options: AddOptions,
    /// The sources that it is about, from the workspace root.
    files: Vec<String>,
    rewrites: Vec<Candidate>,
}

pub fn run(workspace: &Workspace<'_>, mut args: ReviewArgs) -> Reply {
    let agent =
        (!args.print_prompt).then(|| agent::required(workspace, &args.agent)).transpose()?;
    if args.finding.as_deref() == Some("-") {
        let bytes = file::read_input("-".as_ref(), LARGEST_FINDING)?;
        args.finding = Some(text::decode(&bytes, "the finding")?);
    }
    let review = plan_review(workspace, &args)?;
    match agent {
        Some(agent) => reply(write_tests(workspace, review, &agent)?),
        None => reply(Prompt(WritingTask { is_pasted: true, ..review.task }.prompt()?)),
    }
}

fn plan_review(workspace: &Workspace<'_>, args: &ReviewArgs) -> Result<ReviewTask> {
    let base = args.base.as_deref().map(|base| workspace.fork_point(base)).transpose()?;
    let mut review = empty_review_task(workspace)?;
    if let Some(text) = &args.finding {
        if text.trim().is_empty() {
            return Err(problem("the finding is empty", "say what is wrong, in words"));
        }
        review.task.topics.push(Topic::Finding { text: shorten(text.trim(), LONGEST_DIFF) });
        review.add_options.base = base;
        return Ok(review);
    }
    let (base, then) = base_of_review(workspace, base, &review.snapshot)?;
    let mut change = review.snapshot.changes_from(&then)?;
    let sources = change.iter().filter(|(file, version)| path::is_rust(file) && version.is_some());
    for (file, _) in sources.take(MOST_FILES) {
        review.files.push(file.in_workspace(&workspace.project.workspace).into());
    }
    // The lock file and binary files are no use to a reader.
    change.retain(|file, _| path::file_name(file) != "Cargo.lock");
    change.retain(|_, version| version.as_ref().is_none_or(|(_, bytes)| !bytes.contains(&0)));
    let patch = changes::patch((&then.files).into(), &change)?;
    let diff = String::from_utf8_lossy(&patch);
    let shown = shorten(&diff, LONGEST_DIFF);
    review.task.topics.push(Topic::Change { is_cut: shown != diff, diff: shown });
    review.add_options.base = base;
    Ok(review)
}

/// By default the change is all that the trunk lacks, or else the last commit.
fn base_of_review(
    workspace: &Workspace<'_>,
    given: Option<CommitId>,
    now: &Snapshot,
) -> Result<(Option<CommitId>, Snapshot)> {
    let choices = match given {
        Some(base) => vec![Some(base)],
        None => {
            let parent = workspace.project.git.as_ref().map(|git| git.find_commit("HEAD~1"));
            vec![workspace.trunk()?.merge_base, parent.transpose()?.flatten(), None]
        }
    };
    let config = workspace.config()?;
    for base in choices {
        let then = workspace.snapshot(&Tree::Patched(base.clone(), FileEdits::new()), &config)?;
        if !now.differences(&then).is_empty() {
            return Ok((base, then));
        }
    }
    let help = "name an earlier commit with `--base`, or pass `--finding TEXT`";
    Err(problem("nothing has changed since the base", help))
}

fn empty_review_task(workspace: &Workspace<'_>) -> Result<ReviewTask> {
    let snapshot = workspace.working_tree()?;
    let store = workspace.lock()?;
    let audit = workspace.audit(&store)?;
    let decisions = store.settled()?;
    let waiting = store.inbox()?.candidates;
    let kept = audit.kept.iter().map(|(id, kept)| (id, &kept.head.content.finding));
    let known = kept.chain(waiting.iter().map(|candidate| (&candidate.id, &candidate.finding)));
    let dir = |dir: &RepoPath| dir.join("tests").in_workspace(&workspace.project.workspace).into();
    let known = known.map(|(id, words)| shorten(&format!("{id}: {words}").replace('\n', " "), 200));
    let task = WritingTask {
        dirs: snapshot.layout.members().map(|package| dir(&package.dir)).collect(),
        known: known.collect(),
        decisions: decisions.decisions,
        answers: decisions.answers,
        ..WritingTask::default()
    };
    let add_options = AddOptions::default();
    Ok(ReviewTask { task, snapshot, add_options, files: Vec::new(), rewrites: Vec::new() })
}

/// A subject for which an agent is to write tests.
#[derive(Clone, Serialize)]
#[serde(rename_all = "kebab-case", tag = "kind")]
pub enum Topic {
    Change {
        diff: String,
        is_cut: bool,
    },
    Finding {
        text: String,
    },
    Answer {
        id: Id,
        question: String,
        answer: String,
    },
    /// `module` is the source file as whose child the new version is compiled.
    Rewrite {
        id: Id,
        path: String,
        module: Option<String>,
        source: String,
        note: String,
    },
}

#[derive(Default, Serialize)]
pub struct WritingTask {
    pub topics: Vec<Topic>,
    /// The directories in which tests may be written.
    pub dirs: Vec<String>,
    /// The findings that are kept or wait in the inbox.
    pub known: Vec<String>,
    pub decisions: Vec<Decision>,
    pub answers: Vec<Answer>,
    /// The files of the last round that did not build, each with the compiler's errors.
    pub corrections: Vec<(String, String)>,
    /// Whether a person pastes the prompt into an agent, and brings the tests back.
    pub is_pasted: bool,
}

impl WritingTask {
    pub fn prompt(&self) -> Result<String> {
        Ok(render_own("review.md", include_str!("../../templates/agents/review.md"), self)?)
    }
}
