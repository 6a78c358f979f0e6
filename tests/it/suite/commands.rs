//! The commands under `[suite]`.

use super::{CONFIG, sound, statuses};
use crate::support::*;

const REPORT: &str = "<testsuite name='web'><testcase name='up'/><testcase name='off'><skipped/></testcase></testsuite>";

#[test]
fn a_custom_command_is_believed_only_with_a_fresh_report() {
    let world = World::either();
    let failed = REPORT.replace("<skipped/>", "<failure message='down'/>");
    let repo = sound(&world, &[("good.xml", REPORT), ("bad.xml", &failed)]);
    let with = |command: &str| {
        repo.put(CONFIG, &format!("[suite]\ncommand = '{command}'")).keep("suite --json")
    };
    assert_eq!(
        statuses(&with("cp good.xml {report}").exits(0)),
        ["web::up passed", "web::off skipped"]
    );
    with("cp bad.xml {report}").exits(1).says("down");
    with("cp good.xml {report}; exit 3").exits(1).says("exited with 3");
    with("true").exits(2).says("lacks the placeholder");
    with("no-such-runner {report}").exits(2).says("cannot start");
    with("true {report}").exits(2).says("wrote no report");
    with("cp good.xml {report}; touch -t 200101010000 {report}")
        .exits(2)
        .says("the report is stale");
    with("cp Cargo.toml {report}").exits(2).says("not JUnit");
}

#[test]
fn lint_and_end_to_end_commands_run_only_when_asked_for() {
    let world = World::either();
    let repo = sound(&world, &[]);
    repo.keep("suite --e2e").exits(2).says("no end-to-end command");
    repo.put(CONFIG, "[suite]\ntype-check = 'cargo check'\ne2e = 'echo error: no page >&2; touch litter; exit 1'");
    repo.keep("suite").exits(0).says("2 passed");
    repo.keep("suite --lint").exits(0).says("3 passed");
    repo.keep("suite --e2e").exits(1).says("no page");
    assert!(!repo.has("litter") && !repo.has("target"));
}
