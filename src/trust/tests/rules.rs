//! One table for each rule in `docs/trust.md`.

use super::*;
use crate::model::manifest::SignersChange;
use crate::model::notice::ChangeKind::*;
use crate::model::record::Signature;
use crate::trust::facts::{AllowedSigners, LocalRecordFacts, MadeOnBranch, SignerFacts};

fn accept() -> Record {
    record(&id("t"), Action::Accept, "old\n", &[])
}

fn edit() -> Record {
    record(&id("t"), Action::Edit, "new\n", &[&accept()])
}

/// A tree whose one test has these records, and the file `text`.
fn tree(records: &[Record], text: &str) -> Facts {
    let mut facts = Facts::default();
    records.iter().for_each(|record| facts.manifest.insert(&id("t"), record.clone()));
    write(&mut facts, &id("t"), text);
    facts
}

fn with(mut facts: Facts, change: impl FnOnce(&mut Facts)) -> Facts {
    change(&mut facts);
    facts
}

/// `notices` are their rules. A test that has changed must never be handed on to be run.
#[track_caller]
fn check(facts: Facts, expected: &[ChangeKind], notices: &[&str]) -> Audit {
    let audit = judge(facts);
    assert_eq!(changes(&audit), expected);
    assert_eq!(Vec::from_iter(audit.notices.iter().map(|notice| &notice.rule)), notices);
    assert!(audit.kept.is_empty() || audit.changes.iter().all(|change| change.id.is_none()));
    audit
}

#[test]
fn rule_1_a_file_must_match_its_pin() {
    for (file, expected) in [
        (FileLookup::File(b"old\n".into()), &[][..]),
        (FileLookup::File(b"\xEF\xBB\xBFold\r\n".into()), &[]),
        (FileLookup::File(b"old \n".into()), &[Edited]),
        (FileLookup::Missing, &[Deleted]),
        (FileLookup::NotAFile, &[NotAFile]),
    ] {
        let mut facts = tree(&[accept()], "");
        facts.files.insert(path_of(&id("t")), file);
        assert_eq!(check(facts, expected, &[]).kept.len(), usize::from(expected.is_empty()));
    }
}

#[test]
fn rule_1_two_newest_records_need_an_approval_that_joins_them() {
    let other = record(&id("t"), Action::Edit, "other\n", &[&accept()]);
    let join = record(&id("t"), Action::Edit, "new\n", &[&edit(), &other]);
    let approved = |records: &[Record]| {
        with(tree(records, "new\n"), |facts| facts.approvals.in_ledger = facts.manifest.hashes())
    };
    check(approved(&[accept(), edit(), other.clone()]), &[Diverged], &[]);
    check(approved(&[accept(), edit(), other, join]), &[], &[]);
}

#[test]
fn rule_2_a_committed_record_must_stay() {
    let committed = |facts: &mut Facts| {
        facts.committed.insert(&id("t"), accept());
        facts.committed.insert(&id("t"), edit());
        facts.approvals.on_trunk = facts.committed.hashes();
    };
    check(with(tree(&[accept(), edit()], "new\n"), committed), &[], &[]);
    check(with(tree(&[accept()], "new\n"), committed), &[RecordDropped], &[]);
    let audit = check(with(tree(&[], "new\n"), committed), &[RecordDropped], &[]);
    assert_eq!(audit.baseline(&id("t")), Some(&edit()));
}

#[test]
fn rule_2_a_record_must_match_its_hash() {
    let forged = Record { hash: accept().hash, ..record(&id("t"), Action::Accept, "new\n", &[]) };
    check(tree(&[forged], "new\n"), &[RecordAltered], &[]);
    let of_another_test = record(&id("u"), Action::Accept, "new\n", &[]);
    check(tree(&[of_another_test], "new\n"), &[RecordAltered], &[]);
}

#[test]
fn rule_3_an_approval_counts_by_where_it_is_held() {
    let edited = || tree(&[accept(), edit()], "new\n");
    let only_edit = || [edit().hash].into();
    check(edited(), &[Unapproved, Edited], &[]);
    check(with(edited(), |facts| facts.approvals.in_ledger = only_edit()), &[], &[]);
    check(with(edited(), |facts| facts.approvals.on_trunk = only_edit()), &[], &[]);
    check(with(edited(), |facts| facts.approvals.published = only_edit()), &[], &["edit"]);
    check(with(edited(), |facts| facts.approvals.base_is_given = true), &[], &["edit"]);
}

#[test]
fn rule_3_only_what_weakens_nothing_needs_no_approval() {
    let defer = record(&id("t"), Action::Defer, "old\n", &[&accept()]);
    let after_defer = |action, text| {
        let next = record(&id("t"), action, text, &[&defer]);
        let facts = tree(&[accept(), defer.clone(), next], "old\n");
        with(facts, |facts| facts.approvals.in_ledger = [defer.hash.clone()].into())
    };
    check(after_defer(Action::Undo, "old\n"), &[], &[]);
    check(after_defer(Action::Undo, "new\n"), &[Unapproved], &[]);
    check(after_defer(Action::Accept, "new\n"), &[Unapproved], &[]);
    check(after_defer(Action::Retire, "old\n"), &[Unapproved], &[]);
    check(tree(&[accept(), defer.clone()], "old\n"), &[Unapproved], &[]);
}

fn signers(checked: Option<&str>, at_merge_base: &str) -> Option<SignerFacts> {
    Some(SignerFacts {
        trusted: AllowedSigners::new("ann"),
        checked: checked.map(AllowedSigners::new),
        at_merge_base: Some(AllowedSigners::new(at_merge_base)),
        changes_on_trunk: Default::default(),
    })
}

#[test]
fn rule_4_with_signers_only_a_valid_signature_over_the_record_counts() {
    for (covered, is_valid, expected) in [
        (edit().hash, true, &[][..]),
        (edit().hash, false, &[Unapproved, Edited]),
        (accept().hash, true, &[Unapproved, Edited]),
    ] {
        let signature = Signature { covers: vec![covered], sshsig: "sig".into() };
        let signed = Record { signature: Some(signature.clone()), ..edit() };
        let mut facts = tree(&[accept(), signed], "new\n");
        facts.signers = signers(Some("ann"), "ann");
        facts.approvals.in_ledger = facts.manifest.hashes();
        facts.approvals.base_is_given = true;
        facts.approvals.valid_signatures.extend(is_valid.then_some(signature));
        check(facts, expected, &[]);
    }
}

#[test]
fn rule_4_the_list_of_signers_must_be_the_trunks() {
    for (checked, at_merge_base, expected) in [
        (Some("# a comment\r\nann\r\n"), "ann", &[][..]),
        (Some("bob"), "bob", &[]),
        (Some("ann\nbob"), "ann", &[SignersChanged]),
        (None, "ann", &[SignersChanged]),
    ] {
        check(
            Facts { signers: signers(checked, at_merge_base), ..Facts::default() },
            expected,
            &[],
        );
    }
}

#[test]
fn rule_4_a_signed_change_to_the_list_serves_once() {
    let digest = |list| Some(AllowedSigners::new(list).digest());
    let mut change = SignersChange {
        from: digest("ann"),
        to: digest("bob"),
        by: accept().content.by,
        reason: String::new(),
        signature: None,
    };
    change.signature = Some(Signature { covers: vec![change.hash()], sshsig: "sig".into() });
    for (checked, was_used, expected) in [
        ("bob", false, &[][..]),
        ("bob", true, &[SignersChanged]),
        ("eve", false, &[SignersChanged]),
    ] {
        let mut facts = Facts { signers: signers(Some(checked), "ann"), ..Facts::default() };
        facts.manifest.signers.push(change.clone());
        facts.approvals.valid_signatures.extend(change.signature.clone());
        facts.signers.as_mut().unwrap().changes_on_trunk.extend(was_used.then(|| change.hash()));
        check(facts, expected, &[]);
    }
}

#[test]
fn rule_5_a_record_made_here_must_stay_on_its_branch() {
    let other = || MadeOnBranch::Other("topic".into());
    for (made_on, is_held_elsewhere, expected, notices) in [
        (MadeOnBranch::Current, false, &[RecordDropped][..], &[][..]),
        (MadeOnBranch::Current, true, &[], &["held-elsewhere"]),
        (other(), false, &[], &["held-nowhere"]),
        (other(), true, &[], &[]),
        (MadeOnBranch::Gone, false, &[], &[]),
    ] {
        let mut facts = Facts::default();
        facts.ledger_copies.insert(&id("t"), accept());
        let hash = accept().hash;
        facts.local.push(LocalRecordFacts { id: id("t"), hash, made_on, is_held_elsewhere });
        check(facts, expected, notices);
    }
}
