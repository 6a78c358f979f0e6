//! The options of `check`.

use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::Result;

use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::ui::notices::DenyArgs;

/// Make sure that no kept test was edited, then run them all
#[derive(clap::Args, Default)]
pub struct CheckArgs {
    /// Run only these, by id or by a test's name; every pin is still verified
    #[arg(value_name = "TEST")]
    pub ids: Vec<String>,
    /// Run only the tests of this package
    #[arg(short, long = "package", value_name = "NAME")]
    pub packages: Vec<String>,
    /// Check a commit in place of the working tree
    #[arg(long = "rev", value_name = "REV")]
    pub revision: Option<String>,
    /// The trunk to judge the change against [default: the merge request's target in CI, else the remotes' default branches]
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
    /// Verify the pins and run nothing
    #[arg(long)]
    pub pins_only: bool,
    /// Run the tests even if this very code has passed before
    #[arg(long)]
    pub no_cache: bool,
    /// Show all that each test prints, also if it passes; RUST_BACKTRACE=1 adds a backtrace
    #[arg(long, alias = "nocapture")]
    pub no_capture: bool,
    /// How long one test may run [default: `timeout` in the config, else 60]
    #[arg(long, value_name = "SECONDS")]
    pub timeout: Option<NonZeroU32>,
    #[command(flatten)]
    pub deny: DenyArgs,
    /// Run part K of N; a test is always in the same part
    #[arg(long, value_name = "K/N", value_parser = partition)]
    pub partition: Option<Partition>,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
}

/// Part `index` of `count`, from 1.
#[derive(Clone, Copy, Debug)]
pub struct Partition {
    index: u64,
    count: u64,
}

impl Partition {
    /// A test's part depends on its id alone, so adding one test moves no other.
    pub fn holds(self, id: &Id) -> bool {
        u64::from_str_radix(Digest::of(id.as_str()).short(), 16)
            .is_ok_and(|hash| hash % self.count + 1 == self.index)
    }
}

fn partition(text: &str) -> Result<Partition, &'static str> {
    let parts = text.split_once('/');
    match parts.map(|(index, count)| (index.parse(), count.parse())) {
        Some((Ok(index), Ok(count))) if (1..=count).contains(&index) => {
            Ok(Partition { index, count })
        }
        _ => Err("write it as K/N, with K from 1 to N"),
    }
}
