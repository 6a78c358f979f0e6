//! Fills in templates. Users' text reaches a page only through a filter that keeps it text.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Error, UndefinedBehavior};
use serde::Serialize;

use super::text;
use crate::model::repair::CycleOutcome;

fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.add_filter("fenced", |value: &str, language: Option<&str>| {
        text::fenced(value, language.unwrap_or("text"))
    });
    environment.add_filter("inline", |value: &str| {
        format!("`{}`", text::first_line(value).replace('`', "'"))
    });
    environment
}

fn finish(rendered: &str) -> String {
    format!("{}\n", text::plain(rendered).trim_end())
}

/// Renders a template that may be the user's.
pub fn render(name: &str, template: &str, variables: &impl Serialize) -> Result<String, Error> {
    environment().render_named_str(name, template, Serde(variables)).map(|text| finish(&text))
}

/// Renders one of our templates, in which a line that holds only a tag leaves no trace. A name in `.html` turns escaping on.
pub fn render_own(name: &str, template: &str, variables: &impl Serialize) -> Result<String, Error> {
    let mut environment = environment();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).build()?);
    environment.add_filter("md", |value: &str| text::prose(value));
    environment.add_filter("outcome", |name: &str| {
        serde_json::from_value(name.into()).map_or("", CycleOutcome::description)
    });
    environment.render_named_str(name, template, Serde(variables)).map(|text| finish(&text))
}
