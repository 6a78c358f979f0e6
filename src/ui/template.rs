//! Fills in templates. Users' text reaches a page only through a filter that keeps it text.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Error, ErrorKind, HtmlEscape, UndefinedBehavior, Value};
use serde::Serialize;

use super::text;
use crate::model::outcome::shorten;
use crate::model::repair::CycleOutcome;

/// The parser recurses once for each operator, and this many fit on our stack.
const LARGEST_TEMPLATE: usize = 64 << 10;
const MOST_STEPS: u64 = 2_000_000;
const LARGEST_OUTPUT: usize = 64 << 20;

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

/// Renders a template that may be the user's. Its size, its steps and its output are limited.
pub fn render(name: &str, template: &str, variables: &impl Serialize) -> anyhow::Result<String> {
    anyhow::ensure!(
        template.len() <= LARGEST_TEMPLATE,
        "it is larger than {} KiB",
        LARGEST_TEMPLATE >> 10
    );
    let mut environment = environment();
    // Without this, a release build does not name a variable that is undefined.
    environment.set_debug(true);
    environment.set_fuel(Some(MOST_STEPS));
    let mut output = std::io::Cursor::new(vec![0; LARGEST_OUTPUT].into_boxed_slice());
    let rendered = environment
        .template_from_named_str(name, template)?
        .render_captured_to(Serde(variables), &mut output)
        .map(drop);
    match rendered.as_ref().map_err(Error::kind) {
        Err(ErrorKind::OutOfFuel) => anyhow::bail!("its loops take more than {MOST_STEPS} steps"),
        Err(ErrorKind::WriteFailure) => {
            anyhow::bail!("it gives more than {} MiB of text", LARGEST_OUTPUT >> 20)
        }
        _ => rendered?,
    }
    Ok(finish(&String::from_utf8_lossy(&output.get_ref()[..output.position() as usize])))
}

/// Renders one of our templates, in which a line that holds only a tag leaves no trace. A name in `.html` turns escaping on.
pub fn render_own(name: &str, template: &str, variables: &impl Serialize) -> Result<String, Error> {
    let mut environment = environment();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).build()?);
    environment.add_filter("md", |value: &str| text::prose(value));
    environment.add_filter("parts", |message: &str| {
        text::parts_of_notice(message).map(str::to_owned).to_vec()
    });
    environment.add_filter("cell", |value: &str| text::code_in_table(&shorten(value, 300)));
    environment.add_filter("when", |time: &str| text::when(time));
    environment.add_filter("html_prose", html_prose);
    environment.add_filter("html_diff", html_diff);
    environment.add_filter("outcome", |name: &str| {
        serde_json::from_value(name.into()).map_or("", CycleOutcome::description)
    });
    environment.render_named_str(name, template, Serde(variables)).map(|text| finish(&text))
}

/// Escapes a sentence, and makes code of what it has between backticks.
fn html_prose(sentence: &str) -> Value {
    let is_paired = sentence.matches('`').count().is_multiple_of(2);
    let pieces = if is_paired { sentence.split('`').collect() } else { vec![sentence] };
    let piece = |(at, piece): (usize, &&str)| match at % 2 {
        0 => HtmlEscape(piece).to_string(),
        _ => format!("<code>{}</code>", HtmlEscape(piece)),
    };
    Value::from_safe_string(pieces.iter().enumerate().map(piece).collect())
}

fn html_diff(diff: &str) -> Value {
    let line = |line: &str| {
        let is_header =
            ["+++ ", "--- ", "diff", "index", "@@"].iter().any(|it| line.starts_with(it));
        let class = match line.chars().next() {
            _ if is_header => "faint",
            Some('+') => "added",
            Some('-') => "removed",
            _ => "",
        };
        format!("<span class=\"{class}\">{}</span>\n", HtmlEscape(line))
    };
    Value::from_safe_string(format!("<pre>{}</pre>", diff.lines().map(line).collect::<String>()))
}
