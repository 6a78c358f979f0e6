use std::num::NonZeroU32;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::{Context, Reply, reply};
use crate::model::flake::Condition;
use crate::workflow::flake::FlakeRequest;
use crate::workflow::suite::plan::Choice;

/// Find out why a test is unreliable, by changing one condition at a time
#[derive(clap::Args)]
pub struct Flake {
    /// One of the project's tests, or a kept test or candidate as ID or ID::NAME
    name: String,
    /// How long the experiments may take, once the test is built
    #[arg(long, value_name = "SECONDS", default_value = "60")]
    budget: NonZeroU32,
    /// Try only this condition, to reproduce a failure
    #[arg(long, value_name = "CONDITION", value_parser = conditions())]
    under: Option<Condition>,
    /// A sibling to run it with [default: every test of its binary]
    #[arg(long, value_name = "NAME")]
    with: Vec<String>,
    /// Take the project's own test, where a kept one has the same name
    #[arg(long)]
    own: bool,
    /// Look only in this package
    #[arg(short, long, value_name = "NAME")]
    package: Vec<String>,
    /// Features to switch on, besides those in the config
    #[arg(short = 'F', long, value_name = "LIST")]
    features: Vec<String>,
}

fn conditions() -> impl TypedValueParser<Value = Condition> {
    PossibleValuesParser::new(Condition::ALL.map(Condition::name))
        .try_map(|name| Condition::ALL.into_iter().find(|it| it.name() == name).ok_or("unknown"))
}

impl Flake {
    pub(super) fn run(self, context: &Context<'_>) -> Reply {
        let Self { name, budget, under, with, own, package: packages, features } = self;
        let choice = Choice { packages, features, ..Choice::default() };
        let budget = Duration::from_secs(budget.get().into());
        reply(context.keep()?.flake(&FlakeRequest { name, budget, under, with, own, choice })?)
    }
}
