//! The fenced examples in doc comments and Markdown, which rustdoc runs as tests.

use std::ops::Range;

use super::{Item, ItemKind, Outline};
use crate::project::source::doctest;
use crate::project::source::shape::Code;

/// The words after a fence that leave its content Rust.
const RUST_TAGS: &[&str] = &[
    "rust",
    "should_panic",
    "compile_fail",
    "test_harness",
    "standalone_crate",
    "ignore",
    "no_run",
];

/// An example without its comment markers, from fence to fence.
pub struct Example(String);

impl Example {
    pub fn read(source: &str) -> Self {
        let is_comment = comment_in(source.lines().next().unwrap_or_default()).is_some();
        let lines = source
            .lines()
            .filter_map(|line| if is_comment { comment_in(line) } else { Some(line) });
        Self(lines.map(|line| format!("{line}\n")).collect())
    }

    pub fn as_doc_comment(&self) -> String {
        let space = if self.0.starts_with(' ') { "" } else { " " };
        self.0.lines().map(|line| format!("///{space}{line}\n")).collect()
    }

    /// Its tags, and its code as a block.
    pub fn code(&self) -> Code {
        let Some(mut example) = doctest::example(&self.0, 1) else { return Code::default() };
        example.tags.retain(|tag| tag != "rust");
        example.tags.sort();
        Code::of(&format!("{} {{\n{}\n}}", example.tags.join(" "), example.code))
    }
}

/// The text of a line that is a doc comment.
fn comment_in(line: &str) -> Option<&str> {
    let line = line.trim_start();
    line.strip_prefix("///").filter(|text| !text.starts_with('/')).or(line.strip_prefix("//!"))
}

pub fn add_from_comments(outline: &mut Outline) {
    if !outline.text.contains("```") && !outline.text.contains("~~~") {
        return;
    }
    for (range, is_ignored) in fenced(&outline.text, comment_in) {
        let owner = outline.item_at(range.start);
        // rustdoc does not see test code.
        if owner.is_some_and(|owner| owner.is_test_only) || outline.scopes[0].is_test_only {
            continue;
        }
        let scope = owner.map_or(0, |owner| owner.scope);
        let of_impl =
            outline.items.iter().find(|it| it.inner == Some(scope) && it.kind == ItemKind::Impl);
        let names =
            of_impl.into_iter().chain(owner).map(|item| item.defines.first().unwrap_or(&item.name));
        let name = Vec::from_iter(names.map(String::as_str)).join("::");
        let mut item = Item::new(ItemKind::Example, name, range, (scope, &outline.scopes[scope]));
        item.conditions = owner.map_or(item.conditions, |owner| owner.conditions.clone());
        outline.items.push(Item { is_ignored, defines: Vec::new(), ..item });
    }
}

pub fn add_from_markdown(outline: &mut Outline) {
    for (range, is_ignored) in fenced(&outline.text, |line| Some(line)) {
        let item = Item::new(ItemKind::Example, String::new(), range, (0, &outline.scopes[0]));
        outline.items.push(Item { is_ignored, ..item });
    }
}

/// Finds each block of Rust in the lines of which `prose_in` gives the text, and whether rustdoc skips it.
fn fenced(text: &str, prose_in: fn(&str) -> Option<&str>) -> Vec<(Range<usize>, bool)> {
    let mut found = Vec::new();
    let mut open: Option<(usize, &str, &str)> = None;
    let mut end = 0;
    for line in text.split_inclusive('\n') {
        let start = end + line.len() - line.trim_start().len();
        end += line.len();
        let Some(prose) = prose_in(line).map(str::trim) else {
            open = None;
            continue;
        };
        let tags = prose.trim_start_matches(['`', '~']);
        let fence = &prose[..prose.len() - tags.len()];
        match open {
            None if fence.len() >= 3 && !tags.contains('`') => open = Some((start, fence, tags)),
            Some((start, opening, tags)) if prose == fence && fence.starts_with(opening) => {
                let tags = Vec::from_iter(tags.split([',', ' ']).filter(|tag| !tag.is_empty()));
                let is_rust = |tag: &&str| RUST_TAGS.contains(tag) || tag.starts_with("edition");
                if tags.is_empty() || tags.iter().any(is_rust) {
                    let is_ignored = tags.contains(&"ignore") || tags.contains(&"no_run");
                    found.push((start..text[..end].trim_end().len(), is_ignored));
                }
                open = None;
            }
            _ => {}
        }
    }
    found
}
