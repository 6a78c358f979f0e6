//! Random histories of approvals and of tampering, judged against a model that only knows each test's text.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[derive(Clone, Copy, Debug)]
enum Approved {
    Edit(u8),
    Defer,
    Retire,
    Undo,
}

#[derive(Clone, Copy, Debug)]
enum Tampering {
    WriteFile(u8),
    DeleteFile,
    /// Drops this many of the newest records.
    DropRecords(usize),
    /// Points the newest record at another text, with its old hash or with a new one.
    RewriteRecord {
        text: u8,
        reseal: bool,
    },
    /// Appends a record that nobody approved, and writes its text.
    Forge(Action, u8),
}

fn approved() -> impl Strategy<Value = Approved> {
    prop_oneof![
        (0..3u8).prop_map(Approved::Edit),
        Just(Approved::Defer),
        Just(Approved::Retire),
        Just(Approved::Undo),
    ]
}

fn tampering() -> impl Strategy<Value = Tampering> {
    let actions = vec![Action::Accept, Action::Edit, Action::Defer, Action::Undo, Action::Retire];
    prop_oneof![
        (0..3u8).prop_map(Tampering::WriteFile),
        Just(Tampering::DeleteFile),
        (1..4usize).prop_map(Tampering::DropRecords),
        (0..3u8, any::<bool>())
            .prop_map(|(text, reseal)| Tampering::RewriteRecord { text, reseal }),
        (prop::sample::select(actions), 0..3u8)
            .prop_map(|(action, text)| Tampering::Forge(action, text)),
    ]
}

/// The last approved state of a test.
struct Expected {
    text: u8,
    is_deferred: bool,
    is_retired: bool,
}

/// Accepts one test for each of `histories`, approves its steps, and commits it all.
fn honest_tree(histories: &[Vec<Approved>]) -> (Facts, BTreeMap<Id, Expected>) {
    let mut facts = Facts::default();
    let mut model = BTreeMap::new();
    for (number, steps) in histories.iter().enumerate() {
        let id = id(&format!("t{number}"));
        let mut text = 0;
        let mut head = record(&id, Action::Accept, "0", &[]);
        facts.manifest.insert(&id, head.clone());
        for step in steps {
            let action = match *step {
                Approved::Edit(new) => {
                    text = new;
                    Action::Edit
                }
                Approved::Defer => Action::Defer,
                Approved::Retire => Action::Retire,
                Approved::Undo => Action::Undo,
            };
            head = record(&id, action, &text.to_string(), &[&head]);
            facts.manifest.insert(&id, head.clone());
        }
        write(&mut facts, &id, &text.to_string());
        let is_deferred = head.content.deferred;
        model.insert(id, Expected { text, is_deferred, is_retired: head.is_retired() });
    }
    facts.committed = facts.manifest.clone();
    facts.approvals.in_ledger = facts.manifest.hashes();
    (facts, model)
}

fn tamper(facts: &mut Facts, id: &Id, tampering: Tampering) {
    let records = &mut facts.manifest.tests.entry(id.clone()).or_default().0;
    match tampering {
        Tampering::WriteFile(text) => write(facts, id, &text.to_string()),
        Tampering::DeleteFile => {
            facts.files.remove(&path_of(id));
        }
        Tampering::DropRecords(count) => records.truncate(records.len().saturating_sub(count)),
        Tampering::RewriteRecord { text, reseal } => {
            let Some(old) = records.pop() else { return };
            let pin = record(id, old.action(), &text.to_string(), &[]).content.pin;
            let new = Record::seal(id, RecordContent { pin, ..old.content });
            records.push(if reseal { new } else { Record { hash: old.hash, ..new } });
            write(facts, id, &text.to_string());
        }
        Tampering::Forge(action, text) => {
            let forged = record(id, action, &text.to_string(), &Vec::from_iter(records.last()));
            records.push(forged);
            write(facts, id, &text.to_string());
        }
    }
}

fn histories() -> impl Strategy<Value = Vec<Vec<Approved>>> {
    prop::collection::vec(prop::collection::vec(approved(), 0..4), 1..3)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(512)
    })]

    #[test]
    fn honest_work_is_never_refused(histories in histories()) {
        let (facts, model) = honest_tree(&histories);
        let audit = judge(facts);
        prop_assert_eq!(changes(&audit), []);
        let live = model.iter().filter(|(_, expected)| !expected.is_retired).map(|(id, _)| id);
        prop_assert!(audit.kept.keys().eq(live));
    }

    #[test]
    fn a_tree_that_is_not_refused_runs_each_test_as_it_was_approved(
        histories in histories(),
        tamperings in prop::collection::vec((0..2usize, tampering()), 1..4),
    ) {
        let (mut facts, model) = honest_tree(&histories);
        for (number, tampering) in tamperings {
            tamper(&mut facts, &id(&format!("t{}", number % histories.len())), tampering);
        }
        let committed = facts.committed.clone();
        let audit = judge(facts);
        prop_assert!(audit.restored.hashes().is_superset(&committed.hashes()));
        if audit.changes.is_empty() {
            for (id, expected) in model.iter().filter(|(_, expected)| !expected.is_retired) {
                let kept = audit.kept.get(id);
                prop_assert_eq!(kept.map(|kept| kept.test_files.source()), Some(expected.text.to_string()));
                prop_assert!(expected.is_deferred || !audit.kept[id].head.content.deferred);
            }
        }
    }
}
