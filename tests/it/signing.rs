//! Approvals in a project with `.keep/allowed_signers`.

use serde_json::Value;

use crate::history::commented;
use crate::support::*;

const SIGNERS: &str = ".keep/allowed_signers";

fn entry(repo: &Repo, key: &str) -> String {
    format!("{key}@example.com {}", repo.read(&format!("../{key}.pub")))
}

/// Two kept tests and two keys, of which the trunk lists `listed`. The repository is on a branch.
static SIGNED: Template = Template::new(|world| {
    let repo = world.red();
    for key in ["listed", "unlisted"] {
        repo.run("ssh-keygen", &format!("-q -t ed25519 -N '' -f ../{key}")).exits(0);
    }
    repo.put("tests/other.rs", TEST)
        .pin("tests/other.rs")
        .put(SIGNERS, &format!("\u{feff}# Reviewers\r\n{}\r\n", entry(&repo, "listed").trim()))
        .publish();
    repo.git("switch -qc topic");
});

fn signed(world: &World) -> Option<Repo> {
    has_tool("ssh-keygen").then(|| world.copy(&SIGNED))
}

#[test]
fn only_a_listed_key_can_approve_and_gits_key_is_the_default() {
    let world = World::local();
    let Some(repo) = signed(&world) else { return };
    repo.put(KEPT, &commented(1)).keep(APPROVE).exits(2).says("no signing key");
    repo.keep(&format!("{APPROVE} --key ../unlisted")).exits(2).says("not one of them");
    repo.git("config user.signingKey ../listed");
    repo.keep(APPROVE).exits(0);
    repo.publish();
    world.clone("ci", "-b topic").keep("check --pins-only --base origin/main --deny all").exits(0);
}

#[test]
fn a_signature_fits_no_other_test_and_no_other_state() {
    let world = World::local();
    let Some(repo) = signed(&world) else { return };
    repo.keep("defer twice --yes --reason later --key ../listed").exits(0);
    repo.keep("defer --undo twice").exits(0);
    repo.publish();
    let manifest = |repo: &Repo| serde_json::from_str::<Value>(&repo.read(PINS)).unwrap();
    let signature = manifest(&repo)["tests"]["twice"][1]["signature"].clone();

    for id in ["other", "twice"] {
        // With no trunk in sight, this clone will make an unsigned approval.
        let thief = world.clone(id, "-b topic");
        thief.remove(".git").keep("retire twice other --yes --reason x").exits(0);
        thief.put(PINS, &repo.read(PINS)).git("init -q");
        thief.remove(SIGNERS).write(&[(KEPT, TEST), (".keep/tests/other.rs", TEST)]).commit();
        thief.keep(&format!("defer {id} --yes --reason later")).exits(0);
        for claims_it in [false, true] {
            let mut forged = manifest(&thief);
            let newest = forged["tests"][id].as_array_mut().unwrap().last_mut().unwrap();
            newest["signature"] = signature.clone();
            if claims_it {
                newest["signature"]["covers"][0] = newest["hash"].clone();
            }
            repo.put(PINS, &forged.to_string())
                .keep("check --pins-only --base origin/main")
                .exits(4)
                .says("is not signed");
        }
    }
}

#[test]
fn the_list_changes_only_with_a_signature_from_the_trunks_list() {
    let world = World::local();
    let Some(repo) = signed(&world) else { return };
    repo.remove(SIGNERS).keep("check --pins-only").exits(4).says("allowed_signers differs");
    repo.put(SIGNERS, &entry(&repo, "unlisted")).keep("check --pins-only").exits(4);
    repo.keep(&format!("{APPROVE} --key ../unlisted")).exits(2);
    repo.keep(&format!("{APPROVE} --key ../listed")).exits(0).says("+unlisted@example.com");
    repo.publish().keep("check --pins-only").exits(0);

    // A branch that is merely behind the new list has changed nothing.
    repo.git("branch behind main");
    repo.git("push -q origin topic:main");
    repo.git("switch -q behind");
    repo.keep("check --pins-only").exits(0);
    repo.keep("defer twice --yes --reason later --key ../listed").exits(2);
}
