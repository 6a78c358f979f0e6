//! Input that is far larger than usual, with at most 1 GB of memory.

use crate::support::*;

fn capped(repo: &Repo, args: &str) -> Reply {
    repo.run("prlimit", &format!("--data=1000000000 {BIN} {args}"))
}

#[test]
fn an_edit_of_any_shape_is_refused_as_an_edit() {
    let world = World::local();
    let repo = world.green();
    for expression in
        [format!("{}\"a\"{}", "[".repeat(60), "]".repeat(60)), "1 + ".repeat(200_000) + "1"]
    {
        capped(repo.put(KEPT, &format!("#[test] fn t() {{ let _ = {expression}; }}")), "check")
            .exits(4);
    }
}

#[test]
fn a_file_past_a_limit_is_refused_unread() {
    let world = World::local();
    let repo = world.committed(&[(
        "tests/big.rs",
        "#[test] fn t() { std::fs::metadata(\"tests/big.bin\").unwrap(); panic!() }",
    )]);
    repo.run("truncate", "-s 65M tests/big.bin").exits(0);
    capped(&repo, "add tests/big.rs").exits(2).says("big.bin is larger than 64 MiB");
    repo.run("truncate", "-s 3G ../huge").exits(0);
    for command in ["suite --from-log", "add --findings"] {
        capped(&repo, &format!("{command} ../huge")).exits(2).says("huge");
    }
    capped(repo.put("../lines", &"\n".repeat(5_000_000)), "suite --from-log ../lines")
        .exits(2)
        .says("4000000 lines");
}

#[test]
fn a_template_cannot_run_for_ever() {
    let world = World::local();
    let repo = world.red();
    let loops = "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}";
    capped(repo.put("../t.md", loops), "prompt --template ../t.md").exits(2).says("its loops take");
    let flat = format!("{{{{ {}1 }}}}", "1+".repeat(100_000));
    capped(repo.put("../t.md", &flat), "prompt --template ../t.md")
        .exits(2)
        .says("larger than 64 KiB");
}

#[test]
fn an_unrelated_large_file_costs_neither_the_witness_nor_a_repair() {
    let world = World::local();
    let repo = world.committed(&[("src/lib.rs", FIX)]);
    repo.run("truncate", "-s 70M recording.bin").exits(0);
    repo.run("truncate", "-s 17M data.bin").exits(0);
    repo.put("src/lib.rs", BUG).pin("tests/twice.rs");
    let agent =
        Agent::new(&world, &[&format!("test -e recording.bin && {}", writes("src/lib.rs", FIX))]);
    let shrinks = Agent::new(&world, &[&(writes("src/lib.rs", FIX) + &writes("data.bin", ""))]);
    repo.keep(&format!("fix {shrinks} --max-iterations 1"))
        .exits(1)
        .says("too large to be part of a repair");
    repo.keep(&format!("fix {agent}")).exits(0);
    repo.keep("prove").exits(0).says("Proven");
    assert!(repo.has("recording.bin"));
}
