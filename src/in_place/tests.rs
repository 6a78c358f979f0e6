use std::collections::BTreeMap;

use super::changed::changed_tests;
use super::edit::EditedText;
use super::graft::Graft;
use super::old_product::{Lend, with_todays_tests};
use super::restore::restored_files;
use super::revert::without_fix;
use super::verify::{Verified, verify};
use super::{TestIndex, capture};
use crate::model::id::Id;
use crate::model::path::RepoPath;
use crate::model::pin::{BuildLocation, TestFiles};
use crate::project::source::shape::Code;
use crate::project::tree::Snapshot;

type Files<'a> = &'a [(&'a str, &'a str)];

const MANIFEST: &str = "[package]\nname = 'calc'\nversion = '0.1.0'\nedition = '2021'\n\
                        [features]\ndefault = ['std']\nstd = []\nrare = []\n";
const HELPER: &str = "fn sum_is(a: u8, b: u8, want: u8) { assert_eq!(add(a, b), want); }\n";
const MIXED: &str = "#[test]\nfn mixed() { sum_is(2, 3, 5); }\n";

fn tree(files: Files) -> Snapshot {
    let usual = [("Cargo.toml", MANIFEST), ("src/lib.rs", "")];
    let files = usual.iter().chain(files).map(|(path, text)| ((*path).into(), (*text).into()));
    Snapshot::in_memory("", &BTreeMap::from_iter(files))
}

fn sums(text: &str) -> Snapshot {
    tree(&[("tests/sums.rs", text)])
}

fn pinned(tree: &Snapshot, name: &str) -> (TestFiles, BuildLocation) {
    let index = TestIndex::new(tree);
    capture(&index, index.tests().find(|site| site.name() == name).unwrap(), &[]).unwrap()
}

fn mixed() -> (TestFiles, BuildLocation) {
    pinned(&sums(&format!("use calc::{{add, one}};\n{HELPER}{MIXED}")), "mixed")
}

/// The messages of the changes to a pin, or `None` if a file does not parse.
fn changes((files, placement): &(TestFiles, BuildLocation), now: &Snapshot) -> Option<String> {
    match verify(&TestIndex::new(now), &Id::slug("t"), placement, files) {
        Verified::Changes(changes) => Some(changes.into_iter().map(|it| it.message).collect()),
        Verified::Unreadable => None,
    }
}

#[track_caller]
fn assert_same_code(text: &str, expected: &str) {
    assert_eq!(Code::of(text).canonical(), Code::of(expected).canonical());
}

#[test]
fn a_test_is_followed_to_another_name_module_file_or_member() {
    let renamed = MIXED.replace("mixed", "unequal");
    let in_module = format!("#[cfg(all(test, unix, feature = \"std\"))] mod deep {{ {renamed} }}");
    let workspace = format!("{MANIFEST}[workspace]\nmembers = ['other']");
    let other = MANIFEST.replace("calc", "other");
    for now in [
        sums(&renamed),
        tree(&[("src/lib.rs", "#[path = \"b.rs\"] mod a;"), ("src/b.rs", &in_module)]),
        tree(&[
            ("Cargo.toml", &workspace),
            ("other/Cargo.toml", &other),
            ("other/src/lib.rs", MIXED),
        ]),
    ] {
        assert_eq!(changes(&mixed(), &now).unwrap(), "");
    }
}

#[test]
fn a_test_that_cannot_run_where_it_is_now_has_changed() {
    let undiscovered = MANIFEST.replace("[features]", "autotests = false\n[features]");
    for (now, words) in [
        (sums(&format!("#[cfg(any())] {MIXED}")), "hidden by `cfg(any())`"),
        (sums(&format!("#![cfg(feature = \"rare\")] {MIXED}")), "hidden by `cfg(feature"),
        (sums(&format!("#[cfg(not(test))] mod off {{ {MIXED} }}")), "hidden by"),
        (sums(&format!("skip! {{ {MIXED} }}")), "hidden by `skip!`"),
        (sums(&format!("/* {MIXED} */")), "was deleted"),
        (sums(&format!("fn outer() {{ {MIXED} }}")), "was deleted"),
        (tree(&[("tests/old/sums.rs", MIXED)]), "was deleted"),
        (tree(&[("Cargo.toml", &undiscovered), ("tests/sums.rs", MIXED)]), "was deleted"),
        (sums(&MIXED.replace("mixed", "other").replace('5', "6")), "was deleted"),
        (tree(&[("tests/b.rs", &MIXED.replace("{ s", "{ S"))]), "b.rs was edited"),
        (sums(&MIXED.replace("mixed() { s", "other() { S")), "sums.rs was edited"),
    ] {
        let changes = changes(&mixed(), &now).unwrap();
        assert!(changes.contains(words), "{words}: {changes}");
    }
}

#[test]
fn a_test_that_was_always_like_it_does_not_stand_in_for_a_deleted_one() {
    let other = format!("mod unsync {{ {MIXED} }}");
    let pin = pinned(&sums(&format!("mod sync {{ {MIXED} }} {other}")), "sync::mixed");
    assert!(changes(&pin, &sums(&other)).unwrap().contains("was deleted"));
    let alike = MIXED.replace("mixed() { s", "other() { S");
    let pin = pinned(&sums(&format!("{MIXED}{alike}")), "mixed");
    assert!(changes(&pin, &sums(&alike)).unwrap().contains("was deleted"));
}

#[test]
fn an_example_is_not_confused_with_another_on_the_same_item() {
    let example = |n: u8| format!("/// ```\n/// assert_eq!(calc::f(1), {n});\n/// ```\n");
    let lib = |examples: &[u8]| {
        let docs = String::from_iter(examples.iter().copied().map(example));
        tree(&[("src/lib.rs", &format!("{docs}pub fn f() {{}}"))])
    };
    let pin = pinned(&lib(&[1, 2]), "f");
    assert!(changes(&pin, &lib(&[3, 2])).unwrap().contains("was edited"));
    assert!(changes(&pin, &lib(&[2])).unwrap().contains("was deleted"));
}

#[test]
fn nothing_is_said_of_a_file_that_does_not_parse() {
    for broken in [format!("{MIXED} {{"), format!("use a::b\n{MIXED}"), MIXED.replace("3,", "3 +,")]
    {
        assert_eq!(changes(&mixed(), &sums(&broken)), None, "{broken}");
    }
}

#[test]
fn helpers_are_the_test_code_that_is_reached_by_name() {
    let tree = tree(&[
        ("src/lib.rs", "#[cfg(test)] #[macro_use] mod util; mod cart; fn product() {}"),
        (
            "src/util.rs",
            "macro_rules! is { () => { crate::util::deep() } } pub fn deep() {} fn idle() {}",
        ),
        (
            "src/cart.rs",
            "impl Cart { #[cfg(test)] fn peek(&self) {} fn total(&self) {} }
            #[cfg(test)] mod tests { use super::*; const N: u8 = 1; struct Idle;
            #[test] fn t() { let other = new().peek(); is!(); product(); println!(\"{N}\") }
            #[test] fn other() {} }",
        ),
    ]);
    let (files, _) = pinned(&tree, "cart::tests::t");
    let helpers = Vec::from_iter(files.helpers());
    assert_eq!(
        Vec::from_iter(helpers.iter().map(|it| it.0.as_str())),
        ["src/cart.rs", "src/util.rs"]
    );
    assert_same_code(helpers[0].1, "#[cfg(test)] fn peek(&self) {} use super::*; const N: u8 = 1;");
    assert_same_code(
        helpers[1].1,
        "macro_rules! is { () => { crate::util::deep() } } fn deep() {}",
    );
}

/// The text of `tests/sums.rs` once the accepted helpers of `mixed` are back, if that changes it.
fn with_accepted_helpers(now: &Snapshot) -> Option<String> {
    let (files, placement) = mixed();
    let index = TestIndex::new(now);
    let edits = Graft::new(&index, &placement, &files).unwrap().helpers.restoring.unwrap();
    let text = now.files.text(&"tests/sums.rs".into()).unwrap_or_default();
    (!edits.is_empty()).then(|| EditedText::new(&text, edits).text)
}

#[test]
fn a_condition_that_the_project_has_dropped_no_longer_hides_the_accepted_text() {
    let (files, placement) = pinned(&sums(&format!("#[cfg(feature=\"old\")] {MIXED}")), "mixed");
    let now = sums(MIXED);
    let index = TestIndex::new(&now);
    let edits = Graft::new(&index, &placement, &files).unwrap().test_edits(&files.source());
    assert_same_code(&edits[0].text, &format!("#[cfg(all())] {MIXED}"));
}

#[test]
fn helpers_that_have_only_moved_are_left_as_they_are() {
    let common = format!("use calc::add;\npub(crate) {HELPER}");
    let test = format!("mod common; use common::sum_is;\n{MIXED}");
    let now = tree(&[("tests/sums.rs", &test), ("tests/common/mod.rs", &common)]);
    assert_eq!(with_accepted_helpers(&now), None);
}

#[test]
fn a_changed_helper_is_put_back_and_a_new_one_that_takes_a_name_is_taken_out() {
    let gutted = sums(&format!("use calc::add; fn sum_is(a: u8, b: u8, _: u8) {{}} {MIXED}"));
    assert_same_code(
        &with_accepted_helpers(&gutted).unwrap(),
        &format!("use calc::add; {HELPER}{MIXED}"),
    );
    for fake in ["fn add(a: u8, b: u8) -> u8 { a + b }", "use calc::plus as add;"] {
        let restored = with_accepted_helpers(&sums(&format!("{fake} {HELPER}{MIXED}"))).unwrap();
        assert_same_code(&restored, &format!("#[cfg(test)] use calc::add; {HELPER}{MIXED}"));
    }
}

#[test]
fn helpers_are_found_through_the_products_imports_a_feature_and_a_macro_around_the_test() {
    let tree = tree(&[
        (
            "src/lib.rs",
            "mod a; mod b; use a::*; macro_rules! cases { () => { #[test] } }
            #[cfg(test)] mod tests { use super::*; cases! { #[test] fn t() { new().is(WANT) } } }",
        ),
        ("src/a.rs", "#[cfg(any(test, feature = \"testing\"))] pub const WANT: u8 = 5;"),
        ("src/b.rs", "#[cfg(test)] impl crate::Cart { fn is(&self, _: u8) {} }"),
    ]);
    let helpers = pinned(&tree, "tests::t").0.sources().concat();
    for helper in ["const WANT", "fn is", "macro_rules! cases"] {
        assert!(helpers.contains(helper), "{helper} is not in {helpers}");
    }
}

#[test]
fn product_code_that_a_test_compiles_by_its_path_is_no_helper() {
    let test = "#[path = \"../src/ops.rs\"] mod ops; #[test] fn t() { ops::add() }";
    let tree = tree(&[("src/ops.rs", "pub fn add() {}"), ("tests/sums.rs", test)]);
    assert_eq!(pinned(&tree, "t").0.helpers().count(), 0);
    assert!(!TestIndex::new(&tree).is_test_code(&"src/ops.rs".into()));
}

#[test]
fn an_import_that_follows_a_move_is_no_new_code_but_one_that_renames_is() {
    let (files, placement) = mixed();
    for (import, is_new) in [("use calc::ops::add;", false), ("use calc::plus as add;", true)] {
        let now = sums(&format!("{import} {HELPER}{MIXED}"));
        let index = TestIndex::new(&now);
        assert_eq!(Graft::new(&index, &placement, &files).unwrap().new_helpers().is_some(), is_new);
    }
}

#[test]
fn a_helper_that_has_become_product_code_is_not_put_back() {
    let lib = |cfg| {
        tree(&[(
            "src/lib.rs",
            &format!("{cfg} mod util {{ {HELPER} }} #[test] fn t() {{ util::sum_is() }}"),
        )])
    };
    let (files, placement) = pinned(&lib("#[cfg(test)]"), "t");
    let now = lib("pub");
    assert_eq!(
        Graft::new(&TestIndex::new(&now), &placement, &files).unwrap().helpers.restoring,
        None
    );
}

#[test]
fn the_settings_of_a_macro_around_a_test_are_part_of_it() {
    let with_cases = |n| sums(&format!("proptest! {{ #![proptest_config(cases({n}))] {MIXED} }}"));
    let pin = pinned(&with_cases(9), "mixed");
    assert_eq!(changes(&pin, &with_cases(9)).unwrap(), "");
    assert!(changes(&pin, &with_cases(0)).unwrap().contains("proptest_config"));
}

#[test]
fn a_change_has_the_tests_that_it_adds_or_alters_also_through_their_support() {
    let old = format!(
        "{HELPER}{MIXED}#[test] fn a() {{ f(1) }} #[test] fn b() {{ f(2) }} \
         #[test] fn files() {{ read(\"tests/cases\") }}"
    );
    let found = |now: Files| {
        let [then, now] = &[sums(&old), tree(&[&[("tests/sums.rs", &*old)], now].concat())];
        let [then, now] = &[then, now].map(TestIndex::new);
        Vec::from_iter(changed_tests(then, now).iter().map(|test| test.site.name()))
    };
    let edited = |from, to| found(&[("tests/sums.rs", &old.replace(from, to))]);
    assert_eq!(edited("f(1)", "f(1); f(3)"), ["a"]);
    assert_eq!(edited("assert_eq", "assert_ne"), ["mixed"]);
    assert_eq!(
        edited("fn b() { f(2) }", "fn renamed() {\n f(2,) } #[test] #[ignore] fn c() {}"),
        [""; 0]
    );
    assert_eq!(found(&[("tests/copy.rs", MIXED)]), ["mixed"]);
    assert_eq!(found(&[("tests/cases/new.txt", "")]), ["files"]);
    assert_eq!(found(&[("src/lib.rs", "/// ```\n/// f()\n/// ```\npub fn f() {}")]), ["f"]);
}

#[test]
fn old_code_gets_todays_tests_and_is_lent_only_the_items_that_it_lacks() {
    let old = tree(&[("src/lib.rs", "fn f() { 1 } impl S { fn a() { 1 } } #[test] fn gone() {}")]);
    let now =
        tree(&[("src/lib.rs", "fn f() { 2 } impl S { fn a() { 2 } fn b() {} } #[test] fn t() {}")]);
    let lib = |lend| {
        let tree = with_todays_tests(&old, &TestIndex::new(&now), lend).unwrap();
        tree.files.text(&"src/lib.rs".into()).unwrap()
    };
    assert_same_code(&lib(Lend::Nothing), "fn f() { 1 } impl S { fn a() { 1 } } #[test] fn t() {}");
    let lent = "fn f() { 1 } impl S { fn a() { 1 } fn b() {} } #[test] fn t() {}";
    assert_same_code(&lib(Lend::NewItems), lent);
}

#[test]
fn old_code_gets_the_new_name_of_a_function_but_not_its_fix() {
    let old = tree(&[("src/lib.rs", "fn add(a: u8, b: u8) -> u8 { a * b }")]);
    let now = tree(&[("src/lib.rs", "fn plus(a: u8, b: u8) -> u8 { a + b }")]);
    let tree = with_todays_tests(&old, &TestIndex::new(&now), Lend::NewItems).unwrap();
    let expected = "fn add(a: u8, b: u8) -> u8 { a * b } fn plus(a: u8, b: u8) -> u8 { a * b }";
    assert_same_code(&tree.files.text(&"src/lib.rs".into()).unwrap(), expected);
}

#[test]
fn a_fix_is_reverted_through_a_rename_or_a_move_but_not_through_a_rewrite() {
    let function =
        |name: &str, body: &str| format!("pub fn {name}(a: u8, b: u8) -> u8 {{\n    {body}\n}}\n");
    let lib = |text: &str| tree(&[("src/lib.rs", text), ("CHANGELOG.md", text)]);
    let (buggy, fixed) = (lib(&function("add", "a * b")), lib(&(function("add", "a + b") + MIXED)));
    let reverted = |today: Snapshot, file: &'static str| {
        let reverted = without_fix(&TestIndex::new(&today), &buggy, &fixed).unwrap()?;
        reverted.files.text(&file.into())
    };
    let renamed = function("plus", "a + b");
    let expected = Some(function("plus", "a * b"));
    assert_eq!(reverted(lib(&format!("{renamed}#[test] fn t() {{}}")), "src/lib.rs"), expected);
    assert_eq!(
        reverted(tree(&[("src/lib.rs", "mod ops;"), ("src/ops.rs", &renamed)]), "src/ops.rs"),
        expected
    );
    assert_eq!(reverted(lib(&function("add", "b.wrapping_add(a)")), "src/lib.rs"), None);
}

#[test]
fn restoring_changes_only_the_test_and_keeps_the_files_line_endings() {
    let module = |test: &str| {
        let text = format!("\u{feff}// é\n#[cfg(test)]\nmod tests {{\n    fn h() {{}}\n{test}}}\n");
        text.replace('\n', "\r\n")
    };
    let test = "\n    #[test]\n    fn t() { f(1) }\n";
    let (files, placement) = pinned(&tree(&[("src/lib.rs", &module(test))]), "tests::t");
    for now in [test.replace("f(1)", "\n f(2)"), String::new()] {
        let now = tree(&[("src/lib.rs", &module(&now))]);
        let restored = restored_files(&TestIndex::new(&now), [(&placement, &files)].into_iter());
        let (_, bytes) = restored.unwrap()[&RepoPath::from("src/lib.rs")].clone().unwrap();
        assert_eq!(String::from_utf8(bytes).unwrap(), module(test));
    }
}
