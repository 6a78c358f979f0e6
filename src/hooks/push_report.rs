//! The result of the pre-push hook.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::check::json::CheckJson;
use crate::check::{self, CheckReport};
use crate::model::id::Id;
use crate::model::outcome::Outcome;
use crate::ui::terminal::Terminal;
use crate::ui::text::prefixed;
use crate::ui::{Report, fields};

/// The verdict on one ref of a push, for one workspace.
pub struct PushedRef {
    pub name: String,
    pub check: CheckReport,
    /// It is red, but only in tests that are new on a branch.
    pub work_in_progress: bool,
    /// Tests that the remote keeps and the pushed commit knows nothing of.
    pub lost: Vec<Id>,
}

impl PushedRef {
    pub fn outcome(&self) -> Outcome {
        match self.check.outcome() {
            _ if !self.lost.is_empty() => Outcome::TestsChanged,
            Outcome::Fail if self.work_in_progress => Outcome::Pass,
            Outcome::NothingAccepted => Outcome::Pass,
            other => other,
        }
    }
}

impl Report for Vec<PushedRef> {
    fn outcome(&self) -> Outcome {
        let ranked = [Outcome::TestsChanged, Outcome::Fail, Outcome::Error];
        let occurs = |outcome: &Outcome| self.iter().any(|pushed| pushed.outcome() == *outcome);
        ranked.into_iter().find(occurs).unwrap_or(Outcome::Pass)
    }

    fn show(&self, terminal: &Terminal) {
        for PushedRef { name, check, work_in_progress, lost } in self {
            if check.outcome() == Outcome::NothingAccepted && lost.is_empty() {
                continue;
            }
            terminal.neutral("Pushing", format!("{name}{}", prefixed(" in ", &check.workspace)));
            if !lost.is_empty() {
                let lost = Vec::from_iter(lost.iter().map(Id::as_str)).join(", ");
                let fact = format!("the remote keeps records that this commit lacks: {lost}");
                terminal.bad("Refused", fact);
                terminal.help(
                    "merge or rebase onto the remote's branch; to remove a whole workspace, \
                     retire its tests and push that first",
                );
            } else if *work_in_progress && check.outcome() == Outcome::Fail {
                check::show(check, terminal, "they must be green before this reaches the trunk");
                let fact = "only tests that are new on this branch are red, so it is pushed as \
                            work in progress";
                terminal.warning("Warning", fact);
            } else {
                let help = "this is the commit being pushed, not the working tree; commit the fix \
                            and push again";
                check::show(check, terminal, help);
            }
        }
        if self.outcome() != Outcome::Pass {
            terminal.bad("Blocked", "nothing was pushed");
        }
    }

    fn json(&self) -> Value {
        let refs = self.iter().map(|pushed| PushedRefJson {
            name: &pushed.name,
            lost: &pushed.lost,
            check: CheckJson::new(&pushed.check),
        });
        fields(PushJson { refs: refs.collect() })
    }
}

#[derive(Serialize, JsonSchema)]
pub struct PushJson<'a> {
    pub refs: Vec<PushedRefJson<'a>>,
}

#[derive(Serialize, JsonSchema)]
pub struct PushedRefJson<'a> {
    pub name: &'a str,
    pub lost: &'a [Id],
    #[serde(flatten)]
    pub check: CheckJson<'a>,
}
