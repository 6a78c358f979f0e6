//! The whole terminal output of the main commands, with each stream apart.
//!
//! `SNAPSHOTS=overwrite cargo test output::` writes the snapshots anew.

use snapbox::str;

use crate::support::*;

static ADDED: Template = Template::new(|world| {
    world.published(&[]).keep("add tests/twice.rs").exits(0);
});

#[test]
fn add() {
    let world = World::local();
    let repo = world.committed(&[("tests/fine.rs", "#[test]\nfn t() {}\n")]);
    repo.keep("add tests/twice.rs tests/fine.rs").exits(0).prints(str![[r#"
         Ran 2 candidates in the local sandbox, with no container (toolchain [VERSION])
   Confirmed twice failed 3 times out of 3
             .keep/inbox/twice.rs:4: assertion `left == right` failed
               left: 49
              right: 14
      Passes fine shows no bug here
help: fine: to see it fail, add it again with `--base REV`, where REV is a commit that still has the bug
help: a test that fails may still be wrong; read it with `cargo keep triage`, then `cargo keep accept`

"#]], str![]);
}

#[test]
fn triage_with_no_terminal() {
    let world = World::local();
    world.copy(&ADDED).keep("triage").exits(0).prints(
        str![[r#"
   Confirmed twice failed 3 times out of 3
             Doubling squares.
             seven: assertion `left == right` failed
               left: 49
              right: 14
             mark: real by default, and not yet read
help: read one with `cargo keep show ID`, and mark it real, intended, noise or rewrite:
      cargo keep triage --mark ID=MARK [--note TEXT]

"#]],
        str![],
    );
}

#[test]
fn triage_with_a_mark() {
    let world = World::local();
    world.copy(&ADDED).keep("triage --mark twice=real").exits(0).prints(
        str![[r#"
      Marked twice as real
help: `cargo keep accept` acts on the marks

"#]],
        str![],
    );
}

#[test]
fn accept() {
    let world = World::local();
    world.copy(&ADDED).keep("accept").exits(0).prints(str![[r#"
        Kept twice, pinned as .keep/tests/twice.rs
      Unread 1 test was kept without being read in triage
     Checked 1 pin
         Ran 1 test in the local sandbox, with no container (toolchain [VERSION])
      FAILED twice::seven
             .keep/tests/twice.rs:4: assertion `left == right` failed
               left: 49
              right: 14
     Summary 0 passed, 1 failed in [TIME]
help: red is expected until the code is fixed; `cargo keep prompt` prints a brief for whoever fixes it

"#]], str![]);
}

#[test]
fn check_when_green_then_cached() {
    let world = World::local();
    let repo = world.green();
    repo.keep("check").exits(0).prints(
        str![[r#"
      Passed 1 test in the local sandbox, with no container (toolchain [VERSION]) in [TIME]

"#]],
        str![],
    );
    repo.keep("check").exits(0).prints(str![[r#"
      Passed 1 test in the local sandbox, with no container (toolchain [VERSION]), cached from an earlier run on the same code

"#]], str![]);
}

#[test]
fn check_when_red() {
    let world = World::local();
    world.red().keep("check").exits(1).prints(
        str![[r#"
     Checked 1 pin
         Ran 1 test in the local sandbox, with no container (toolchain [VERSION])
      FAILED twice::seven
             .keep/tests/twice.rs:4: assertion `left == right` failed
               left: 49
              right: 14
     Summary 0 passed, 1 failed in [TIME]
help: fix the code, not the test; `cargo keep prompt` prints a brief

"#]],
        str![],
    );
}

#[test]
fn check_when_the_code_does_not_build() {
    let world = World::local();
    let repo = world.green();
    repo.put("src/lib.rs", "compile_error!(\"half done\");\n");
    repo.keep("check").exits(1).prints(
        str![[r#"
     Checked 1 pin
         Ran 1 test in the local sandbox, with no container (toolchain [VERSION])
   NOT BUILT twice::seven
             error: half done
              --> src/lib.rs:1:1
               |
             1 | compile_error!("half done");
               | ^^^^^^^^^^^^^^^^^^^^^^^^^^^
     Summary 0 passed, 1 failed in [TIME]
help: fix the code, not the test; `cargo keep prompt` prints a brief

"#]],
        str![],
    );
}

#[test]
fn check_with_nothing_kept() {
    let world = World::local();
    world.committed(&[]).keep("check").exits(3).prints(
        str![[r#"
     Nothing is kept, so there is nothing to check
help: keep the tests of a fix: `cargo keep add`, then `cargo keep accept`

"#]],
        str![],
    );
}

#[test]
fn check_with_an_edited_test() {
    let world = World::local();
    world.red().replace(KEPT, "14", "49").keep("check").exits(4).prints(
        str![[r#"
     CHANGED twice: .keep/tests/twice.rs was edited
             --- accepted/.keep/tests/twice.rs
             +++ now/.keep/tests/twice.rs
             @@ -1,5 +1,5 @@
              //! Doubling squares.
              #[test]
              fn seven() {
             -    assert_eq!(maths::double(7), 14);
             +    assert_eq!(maths::double(7), 49);
              }
     Refused a kept test has changed without approval, so nothing was run
help: to restore what was accepted: cargo keep restore twice
      for a reviewer, to approve an edit: cargo keep approve
      (restore and approve are also `accept --again` and `accept --keep-edits`)

"#]],
        str![],
    );
}

#[test]
fn status_with_nothing_kept() {
    let world = World::local();
    world.committed(&[]).keep("status").exits(0).prints(
        str![[r#"
       Empty no test is kept, and the inbox is empty
        Next `cargo keep add`, on a branch with a fix and its test; `add --history` finds past ones

"#]],
        str![],
    );
}

#[test]
fn status_with_a_candidate() {
    let world = World::local();
    world.copy(&ADDED).keep("status").exits(0).prints(
        str![[r#"
       Inbox twice failed 3 times out of 3; real by default, and not yet read
        Next `cargo keep triage`, to look at the new candidates

"#]],
        str![],
    );
}

#[test]
fn status_with_a_red_test() {
    let world = World::local();
    let repo = world.red();
    repo.keep("check").exits(1);
    repo.keep("status").exits(0).prints(
        str![[r#"
         Red twice: Doubling squares.
        Next `cargo keep prompt`, to print a brief for whoever fixes the code

"#]],
        str![],
    );
}

#[test]
fn show_a_candidate() {
    let world = World::local();
    world.copy(&ADDED).keep("show twice").exits(0).prints(
        str![[r#"
   Confirmed twice failed 3 times out of 3
             Doubling squares.

         1 | //! Doubling squares.
         2 | #[test]
         3 | fn seven() {
         4 |     assert_eq!(maths::double(7), 14);
         5 | }

      FAILED seven, at or after line 4 above
             assertion `left == right` failed
               left: 49
              right: 14
        Mark real by default, and not yet read

"#]],
        str![],
    );
}

#[test]
fn show_a_kept_test() {
    let world = World::local();
    world.red().keep("show twice").exits(0).prints(
        str![[r#"
   Unchecked twice
             Doubling squares.
        Runs seven as tests/twice.rs of package maths
      Pinned [HASH]  .keep/tests/twice.rs
First failed on commit [HASH]
             seven: assertion `left == right` failed
               left: 49
              right: 14
      Record accept by Tester <tester@example.com> at [DATE]

         1 | //! Doubling squares.
         2 | #[test]
         3 | fn seven() {
         4 |     assert_eq!(maths::double(7), 14);
         5 | }

"#]],
        str![],
    );
}

#[test]
fn accept_keep_edits() {
    let world = World::local();
    let repo = world.green();
    repo.replace(KEPT, "7), 14", "5), 10").keep(APPROVE).exits(0).prints(
        str![[r#"
      Edited twice
             --- accepted/.keep/tests/twice.rs
             +++ now/.keep/tests/twice.rs
             @@ -1,5 +1,5 @@
              //! Doubling squares.
              #[test]
              fn seven() {
             -    assert_eq!(maths::double(7), 14);
             +    assert_eq!(maths::double(5), 10);
              }
        Here it passes
  On the bug it still fails, so it would catch the bug again
         Ran in the local sandbox, with no container (toolchain [VERSION])
    Approved the edit of `twice`

"#]],
        str![],
    );
}

#[test]
fn prove() {
    let world = World::local();
    world.green().keep("prove").exits(0).prints(
        str![[r#"
      Proven twice fails on its bug, and passes here
         Ran in the local sandbox, with no container (toolchain [VERSION])

"#]],
        str![],
    );
}

#[test]
fn suite_when_green() {
    let world = World::local();
    world.committed(&[("src/lib.rs", FIX)]).keep("suite").exits(0).prints(str![[r#"
     Summary 1 passed, 0 failed, 0 skipped, 0 not run in the local sandbox, with no container (toolchain [VERSION]) in [TIME]

"#]], str![]);
}

#[test]
fn suite_when_red() {
    let world = World::local();
    world.committed(&[]).keep("suite").exits(1).prints(str![[r#"
      FAILED twice::seven
             tests/twice.rs:4: assertion `left == right` failed
               left: 49
              right: 14
     Summary 0 passed, 1 failed, 0 skipped, 0 not run in the local sandbox, with no container (toolchain [VERSION]) in [TIME]

"#]], str![]);
}

#[test]
fn an_error() {
    let world = World::local();
    let repo = world.red();
    repo.put(".keep/config.toml", "timeot = 5\n").keep("check").exits(2).prints(str![], str![[r#"
error: .keep/config.toml:1: unknown field `timeot`, expected one of `timeout`, `build-timeout`, `memory`, `jobs`, `include`, `image`, `dockerfile`, `services`, `suite`
help: did you mean `timeout`?

"#]]);
}
