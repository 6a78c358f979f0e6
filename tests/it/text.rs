//! Users' text stays text, wherever it is written.

use crate::support::*;

const HOSTILE: &str =
    "\x1b]0;x\x07<script>alert(1)</script>]]>\n::error::x\n##[group]\n```\n# [a](b) $(touch pwned)";

#[test]
fn a_finding_a_panic_and_a_hypothesis_inject_nothing_into_any_output() {
    let world = World::local();
    let comment: String = HOSTILE.lines().map(|line| format!("//! {line}\n")).collect();
    let test = format!(
        "{comment}#[test] fn t() {{ print!(\"{{0}}\", {HOSTILE:?}); panic!(\"{{}}\", {HOSTILE:?}) }}"
    );
    let repo = world.published(&[("tests/$(touch pwned) -x.rs", &test)]);
    repo.pin("'tests/$(touch pwned) -x.rs' --move");
    let agent = Agent::new(
        &world,
        &[&format!("echo 'HYPOTHESIS: <script>![a](b)'\n{}", writes("'<script>'", HOSTILE))],
    );
    let repo = repo.with("GITHUB_ACTIONS", "true").with("GITHUB_STEP_SUMMARY", "../summary.md");
    let fix = format!("fix --max-iterations 1 {agent}");
    for args in [
        "status",
        "show touch",
        "check --junit ../junit.xml",
        "check --json",
        "prompt",
        &fix,
        "report",
        "report --html",
    ] {
        let text = repo.keep(args).says("touch").text();
        let is_ours = |line: &str| line.starts_with("::error file=");
        assert!(!text.contains(['\x1b', '\x07']) && !text.contains("##["), "{args}: {text}");
        assert!(
            text.lines().all(|line| !line.trim_start().starts_with("::") || is_ours(line)),
            "{args}: {text}"
        );
    }
    repo.keep("report --html").omits("<script").says("&lt;script&gt;");
    let xml = repo.read("../junit.xml");
    assert!(
        roxmltree::Document::parse(&xml)
            .unwrap()
            .descendants()
            .all(|node| !node.has_tag_name("script"))
    );
    for markdown in [
        repo.keep("report").out,
        repo.keep("prompt").out,
        repo.read("../summary.md"),
        agent.prompt(1),
    ] {
        let outside = outside_code(&markdown);
        assert!(!outside.contains("<script") && !outside.contains("[a](b)"), "{markdown}");
    }
    assert!(!repo.has("pwned"));
}

/// What is in no fenced block or code span.
fn outside_code(markdown: &str) -> String {
    let mut fence = None;
    let is_outside = |line: &&str| {
        let ticks = line.len() - line.trim_start_matches('`').len();
        match fence {
            Some(open) => fence = (ticks < open).then_some(open),
            None if ticks >= 3 => fence = Some(ticks),
            None => return true,
        }
        false
    };
    markdown.lines().filter(is_outside).flat_map(|line| line.split('`').step_by(2)).collect()
}

#[test]
fn a_revision_is_never_an_option_of_git() {
    let world = World::local();
    let repo = world.green();
    for command in [
        "check --rev",
        "check --base",
        "suite --base",
        "fix --dry-run --base",
        "review --print-prompt --base",
    ] {
        repo.keep(&format!("{command}=--output=pwned")).exits(2).says("is not a commit");
    }
    assert!(!repo.has("pwned"));
}

#[test]
fn no_color_is_obeyed() {
    let world = World::local();
    let repo = world.red();
    let forced = repo.with("CLICOLOR_FORCE", "1");
    forced.keep("check").says("\x1b[");
    forced.with("NO_COLOR", "1").keep("check").omits("\x1b[");
}

#[test]
fn a_closed_pipe_changes_nothing() {
    let world = World::local();
    let repo = world.red();
    for (args, code) in [
        ("check", 1),
        ("check --json", 1),
        ("--help", 0),
        ("completions bash", 0),
        ("schema output", 0),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = repo.command(BIN, args).stdout(writer).output().unwrap();
        Reply::new(args.into(), output).exits(code).omits("panicked");
    }
}
