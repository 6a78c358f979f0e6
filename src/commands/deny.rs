//! The option that turns notices into errors.

use clap::builder::PossibleValuesParser;

use crate::model::notice::NoticeKind;

#[derive(clap::Args)]
pub struct Deny {
    /// Exit 2 on a notice of this kind
    #[arg(long, value_name = "KIND", value_delimiter = ',', ignore_case = true, value_parser = names())]
    deny: Vec<String>,
}

fn names() -> PossibleValuesParser {
    PossibleValuesParser::new(NoticeKind::ALL.map(NoticeKind::name).into_iter().chain(["all"]))
}

impl Deny {
    pub fn kinds(&self) -> Vec<NoticeKind> {
        let has = |name: &str| self.deny.iter().any(|typed| typed.eq_ignore_ascii_case(name));
        NoticeKind::ALL.into_iter().filter(|kind| has("all") || has(kind.name())).collect()
    }
}
