//! Plans the runs for a test: its own variants, and those of the project's tests that call the same functions.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;

use super::probe::{Probe, Variant, instrument};
use super::read::{Lists, probes};
use crate::in_place::{Site, TestIndex, capture, locate};
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::pin::{StoreArea, TestForm};
use crate::project::source::shape::Code;
use crate::project::source::syntax::{CONVERSIONS, is_std_method};
use crate::runner::{Job, VariantRun, Variation};

const MOST_VARIANTS: usize = 120;
const MOST_RELATED: usize = 4;
const VARIANTS_OF_RELATED: usize = 24;
/// The runs of each test that are made twice, to find the values that differ from run to run.
const REPEATED: usize = 8;
const VARIABLE: &str = "CARGO_KEEP_NEARBY";
/// The time that one variant may run.
pub const TIME_LIMIT: Duration = Duration::from_secs(2);
/// The time for all the variants in one build.
const BUDGET: Duration = Duration::from_secs(10);

/// A test file, or a test in place, with all of its runs.
pub struct VariedJob {
    pub job: Job,
    pub probes: Vec<(Probe, Vec<Variant>)>,
    /// The positions of the probe and the variant of each run. The run with the test's own inputs has no variant.
    pub runs: Vec<(usize, Option<usize>)>,
}

impl VariedJob {
    /// Reads the tests of `job`, or only those in `failed` if it has any of them.
    pub fn new(job: &Job, failed: &[String], lists: Lists) -> Self {
        Self::with_limit(job, failed, lists, MOST_VARIANTS)
    }

    fn with_limit(job: &Job, failed: &[String], lists: Lists, limit: usize) -> Self {
        let text = job.test_files.source();
        let form = job.placement.in_place.as_ref().map(|pinned| pinned.form);
        let case = match job.tests.as_deref() {
            Some([only]) if form == Some(TestForm::MacroCall) => Some(only.as_str()),
            _ => None,
        };
        let mut found =
            if form == Some(TestForm::Doctest) { Vec::new() } else { probes(&text, case, lists) };
        found.retain(|probe| job.tests.as_ref().is_none_or(|names| names.contains(&probe.name)));
        if found.iter().any(|probe| failed.contains(&probe.name)) {
            found.retain(|probe| failed.contains(&probe.name));
        }
        let share = (limit / found.len().max(1)).max(1);
        let probes = Vec::from_iter(found.into_iter().map(|probe| {
            let variants = probe.variants(share);
            (probe, variants)
        }));

        let mut runs = Vec::new();
        let mut settings = Vec::new();
        for (at, (probe, variants)) in probes.iter().enumerate() {
            let needs_isolation = probe.needs_isolation();
            let all = std::iter::once(None).chain((0..variants.len()).map(Some));
            for nth in all.clone().take(REPEATED).chain(all) {
                let variant = nth.map(|nth| &variants[nth]);
                let setting = variant
                    .map(|it| (VARIABLE.into(), format!("{}={}", it.slot, it.input.setting())));
                runs.push((at, nth));
                settings.push(VariantRun {
                    test: probe.name.clone(),
                    variables: setting
                        .into_iter()
                        .chain([("RUST_BACKTRACE".into(), "0".into())])
                        .collect(),
                    needs_isolation: variant.is_some_and(&needs_isolation),
                });
            }
        }
        let text = instrument(&text, probes.iter().map(|(probe, variants)| (probe, &variants[..])));
        let variation = Variation { text, runs: settings, time_limit: TIME_LIMIT, budget: BUDGET };
        let tests = Some(probes.iter().map(|(probe, _)| probe.name.clone()).collect());
        Self { job: Job { tests, variation: Some(variation), ..job.clone() }, probes, runs }
    }

    /// Makes a job of one of the project's tests.
    pub fn of_related(
        index: &TestIndex<'_>,
        site: Site<'_>,
        features: &[String],
        lists: Lists,
    ) -> Result<Self> {
        let (test_files, placement) = capture(index, site, features)?;
        let id =
            Id::slug(&format!("nearby-{}", Digest::of_json(&(site.file(), site.name())).short()));
        let job = Job::unpinned(&id, StoreArea::Inbox, &placement, &test_files);
        Ok(Self::with_limit(
            &Job { uses_project_helpers: true, ..job },
            &[],
            lists,
            VARIANTS_OF_RELATED,
        ))
    }
}

/// Finds the project's tests that have the most functions in common with `job`. They are all in one crate, so that
/// they cost one binary. None of `subjects` is among them.
pub fn related<'a>(index: &'a TestIndex<'a>, job: &Job, subjects: &[&Job]) -> Vec<Site<'a>> {
    let source = job.test_files.source();
    let code = Code::of(&source);
    let is_telling = |word: &&String| {
        word.starts_with(char::is_lowercase)
            && !is_std_method(word)
            && !CONVERSIONS
                .iter()
                .chain(&["unwrap", "unwrap_err", "expect", "new", "from", "cfg"])
                .any(|it| it == word)
    };
    let calls = |source: &str, name: &str| source.contains(&format!("{name}("));
    let called =
        Vec::from_iter(code.words.iter().filter(is_telling).filter(|name| calls(&source, name)));
    let site_of = |job: &Job| locate(index, &job.placement, &job.test_files.source()).site();
    let taken = BTreeSet::from_iter(subjects.iter().filter_map(|job| Some(site_of(job)?.key())));
    let home = site_of(job).map(|site| site.krate);
    let crates = index.crates.iter().filter(|krate| krate.package.name == job.placement.package);
    let mut found = Vec::new();
    for site in crates.flat_map(|krate| krate.tests()) {
        let is_original =
            home.is_none() && *site.file() == job.placement.path.under(&site.krate.package.dir);
        if site.form() == Some(TestForm::Function)
            && !site.item.is_ignored
            && !is_original
            && !taken.contains(&site.key())
        {
            let shared = called
                .iter()
                .filter(|name| calls(site.source(), name) && site.code().words.contains(**name))
                .count();
            let is_at_home = home.is_some_and(|home| std::ptr::eq(home, site.krate));
            found.extend((shared > 0).then_some(((is_at_home, shared), site)));
        }
    }
    found.sort_by_key(|(rank, _)| std::cmp::Reverse(*rank));
    let first = found.first().map(|(_, site)| site.krate);
    let sites = found.into_iter().map(|(_, site)| site);
    sites
        .filter(|site| first.is_some_and(|it| std::ptr::eq(it, site.krate)))
        .take(MOST_RELATED)
        .collect()
}
