//! The difference between two versions of a file.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use similar::TextDiff;

use crate::model::id::Id;
use crate::model::pin::{BuildLocation, StoreArea, TestFileRef, TestFiles};
use crate::project::source::syntax::{lex, with_deep_stack};

/// A unified diff. `None` is a file that is not there.
pub fn unified(path: &str, before: Option<&[u8]>, after: Option<&[u8]>) -> String {
    let name = |side: &str, bytes: Option<&[u8]>| {
        bytes.map_or("/dev/null".to_owned(), |_| format!("{side}/{path}"))
    };
    let text = |bytes| str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let (Some(old), Some(new)) = (text(before.unwrap_or(b"")), text(after.unwrap_or(b""))) else {
        return format!("binary file {path} differs\n");
    };
    let mut settings = TextDiff::configure();
    let diff = settings.timeout(std::time::Duration::from_secs(2)).diff_lines(old, new);
    diff.unified_diff().header(&name("accepted", before), &name("now", after)).to_string()
}

/// The lines that differ, with a little context and no line numbers, under the name of their file.
pub fn excerpt(path: &str, before: Option<&[u8]>, after: Option<&[u8]>) -> String {
    let whole = unified(path, before, after);
    let Some((_, hunks)) = whole.split_once("@@\n") else { return whole };
    let lines = hunks.lines().filter(|line| !line.starts_with('\\'));
    let lines = lines.map(|line| if line.starts_with("@@") { "@@" } else { line });
    lines.fold(format!("--- {path}\n"), |all, line| all + line + "\n")
}

/// The diff between two versions of a kept test, which is at `placement` now.
pub fn of_test(id: &Id, placement: &BuildLocation, old: &TestFiles, new: &TestFiles) -> String {
    let removed = old.parts().filter(|(part, _)| new.get(*part).is_none());
    let parts = new.parts().chain(removed).map(|(part, _)| part);
    let diff_of = |part| {
        let path = match (&placement.in_place, part) {
            (None, _) => StoreArea::Kept.path(id, part).into(),
            (Some(_), TestFileRef::Test) => placement.path.with_dots(),
            (Some(_), TestFileRef::Support(path)) => path.with_dots(),
        };
        unified(&path, old.get(part), new.get(part))
    };
    parts.filter(|part| old.get(*part) != new.get(*part)).map(diff_of).collect()
}

/// Whether two Rust sources differ only in layout and comments.
pub fn is_cosmetic(before: &[u8], after: &[u8]) -> bool {
    let words = |bytes: &[u8]| Some(meaning(lex(std::str::from_utf8(bytes).ok()?)?, false));
    with_deep_stack(|| words(before).is_some_and(|before| Some(before) == words(after)))
}

#[derive(PartialEq)]
enum Token {
    Word(String),
    Group(Delimiter, Vec<Token>),
}

impl Token {
    fn word(&self) -> &str {
        if let Self::Word(word) = self { word } else { "" }
    }
}

/// The tokens of `stream`, without doc comments and the commas that end a list.
fn meaning(stream: TokenStream, is_list: bool) -> Vec<Token> {
    let mut tokens: Vec<Token> = Vec::new();
    for tree in stream {
        let TokenTree::Group(group) = tree else {
            tokens.push(Token::Word(tree.to_string()));
            continue;
        };
        let last = tokens.last().map_or("", Token::word);
        let follows_a_name = last == "!" || last.ends_with(char::is_alphanumeric);
        let inner =
            meaning(group.stream(), group.delimiter() != Delimiter::Parenthesis || follows_a_name);
        let marks = tokens.iter().rev().take(2).position(|token| token.word() == "#");
        match marks.filter(|_| inner.first().is_some_and(|token| token.word() == "doc")) {
            Some(extra) => tokens.truncate(tokens.len() - 1 - extra),
            None => tokens.push(Token::Group(group.delimiter(), inner)),
        }
    }
    // rustfmt adds and drops a last comma. In `(a,)` it is what makes a tuple.
    if is_list || tokens.iter().filter(|token| token.word() == ",").count() > 1 {
        tokens.pop_if(|token| token.word() == ",");
    }
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layout_and_comments_are_cosmetic_and_nothing_else_is() {
        let cosmetic =
            |after: &str| is_cosmetic(b"fn t() { f(1, (2,), \"a b\") }", after.as_bytes());
        assert!(cosmetic("//! Why.\n/// What.\nfn t() {\n f(\n1, // one\n(2,), \"a b\",\n)\n}"));
        assert!(!cosmetic("fn t() { f(1, (2), \"a b\") }"));
        assert!(!cosmetic("fn t() { f(1, (2,), \"a  b\") }"));
        assert!(!cosmetic("#[ignore] fn t() { f(1, (2,), \"a b\") }"));
    }
}
