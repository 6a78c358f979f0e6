//! Stored formats come back as they went in, and damage to one is an error and never a panic.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::config::{self, Config};
use super::decisions::Decisions;
use super::format;
use crate::model::manifest::Manifest;
use crate::model::record::Record;
use crate::os::text;

const MANIFEST: &str = include_str!("../../tests/fixtures/format-1/keep/accepted-tests.json");
const DECISIONS: &str = include_str!("../../tests/fixtures/format-1/keep/decisions.json");
const CONFIG: &str = "timeout = 9\ninclude = ['a/*']\n[suite]\nargs = ['--lib']\n[services.a]\ncommand = 'cargo run --bin a'\n";

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_record_with_any_words_is_intact_after_it_is_stored(words in "(?s).*") {
        let mut manifest = Manifest::default();
        for (id, record) in format::parse::<Manifest>(MANIFEST.as_bytes(), "m").unwrap().records() {
            let mut content = record.content.clone();
            (content.finding, content.reason, content.by.name) = (words.clone(), words.clone(), words.clone());
            manifest.insert(id, Record::seal(id, content));
        }
        let read: Manifest = format::parse(&format::render(&manifest), "m").unwrap();
        prop_assert_eq!(read.intact_records().count(), manifest.records().count());
        prop_assert_eq!(read, manifest);
    }

    #[test]
    fn damage_is_read_or_refused_with_the_files_name(at: prop::sample::Index, cut in 0..9usize, new in prop::collection::vec(any::<u8>(), 0..4)) {
        let damaged = |text: &str| {
            let (mut bytes, at) = (text.as_bytes().to_vec(), at.index(text.len()));
            bytes.splice(at..text.len().min(at + cut), new.clone());
            bytes
        };
        for error in [
            format::parse::<Manifest>(&damaged(MANIFEST), ".keep/m").err().map(Into::into),
            Decisions::parse(&damaged(DECISIONS)).err(),
            config::parse::<Config>(&damaged(CONFIG), ".keep/c").err(),
        ] {
            prop_assert!(error.is_none_or(|error| error.to_string().starts_with(".keep/")));
        }
    }

    #[test]
    fn text_is_the_same_in_each_encoding(words in "[^\0]*") {
        let marked = format!("\u{feff}{words}");
        let utf16: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        prop_assert_eq!(&text::decode(&utf16, "f").unwrap(), &words);
        prop_assert_eq!(text::decode(marked.as_bytes(), "f").unwrap(), words);
    }

    #[test]
    fn a_shell_word_is_one_word(word in "[^\0]*") {
        prop_assert_eq!(shlex::split(&text::shell_word(&word)), Some(vec![word]));
    }
}
