//! `suite --configure`.

use super::{CONFIG, sound};
use crate::support::*;

const WORKFLOW: (&str, &str) = (
    ".github/workflows/ci.yml",
    "jobs:\n  test:\n    steps:\n      - run: cargo test --locked --all-features\n      - run: cargo clippy -- -D warnings\n",
);

#[test]
fn what_was_found_is_saved_and_all_else_survives() {
    let world = World::local();
    let config = "timeout = 9 # slow\r\n[suite]\r\n# ours\r\ne2e = './e2e'\r\n";
    let repo = sound(&world, &[WORKFLOW, (CONFIG, config), ("AGENTS.md", "# Guide\n\nBe kind.")]);
    repo.link("CLAUDE.md", "AGENTS.md").keep("suite --configure").exits(0);
    let added = "args = [\"--all-features\"]\r\nlint = \"cargo clippy -- -D warnings\"\r\n";
    assert_eq!(repo.read(CONFIG), format!("{config}{added}"));
    let guide = repo.read("AGENTS.md");
    assert!(
        guide.starts_with("# Guide\n\nBe kind.\n\n<!--") && guide.contains("- Lint: `cargo clippy"),
        "{guide}"
    );

    repo.commit().keep("suite --configure").exits(0).omits("Wrote");
    repo.put("AGENTS.md", &format!("{guide}\nLast words.\n")).replace(CONFIG, "./e2e", "./browser");
    repo.keep("suite --configure").exits(0);
    assert_eq!(
        repo.read("CLAUDE.md"),
        format!("{}\nLast words.\n", guide.replace("./e2e", "./browser"))
    );
}

#[test]
fn nothing_is_invented_and_a_feature_that_a_test_requires_is_switched_on() {
    let world = World::local();
    let manifest = format!(
        "{MANIFEST}[features]\nextra = []\n[[test]]\nname = 'twice'\nrequired-features = ['extra']\n"
    );
    let repo = sound(&world, &[("Cargo.toml", &manifest)]);
    repo.keep("suite").exits(3);
    repo.keep("suite --configure").exits(0);
    assert_eq!(repo.read(CONFIG), "[suite]\nfeatures = [\"extra\"]\n");
    assert!(!repo.has("AGENTS.md"));
    repo.keep("suite").exits(0).says("2 passed");
}

#[test]
fn a_person_is_asked_about_each_thing_found() {
    let world = World::local();
    let repo = sound(&world, &[WORKFLOW]);
    let mut session = crate::terminal::at_terminal(&repo, "suite --configure");
    for (question, answer) in [("--all-features", "n\r"), ("cargo clippy", "y\r")] {
        session.exp_regex(&format!("{question}[^\n]*\\[y/N\\]")).unwrap();
        crate::terminal::press(&mut session, answer);
    }
    session.exp_string("Wrote").unwrap();
    assert_eq!(repo.read(CONFIG), "[suite]\nlint = \"cargo clippy -- -D warnings\"\n");
}
