//! Replacements in a file's text, and the way back from the result to the original.

use std::ops::Range;

use crate::model::path::RepoPath;

/// A replacement in the text of a file's outline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub file: RepoPath,
    pub range: Range<usize>,
    pub text: String,
}

impl Edit {
    pub fn new(file: &RepoPath, range: Range<usize>, text: impl Into<String>) -> Self {
        Self { file: file.clone(), range, text: text.into() }
    }

    pub fn insertion(file: &RepoPath, at: usize, text: impl Into<String>) -> Self {
        Self::new(file, at..at, text)
    }
}

/// A text with edits applied. Lines keep their numbers, unless an edit is longer than what it replaces.
pub struct EditedText {
    pub text: String,
    /// Each edit that was applied, with its place in `text`.
    applied: Vec<(Edit, Range<usize>)>,
}

/// The source of one byte of an edited text.
pub struct Origin<'a> {
    /// Its offset in the original, or that of the edit which put it there.
    pub offset: usize,
    /// That edit, and the number of its lines that come before the byte.
    pub edit: Option<(&'a Edit, usize)>,
}

impl EditedText {
    /// An edit that repeats an earlier one, or lies within its range, is left out.
    pub fn new(original: &str, mut edits: Vec<Edit>) -> Self {
        edits.sort_by_key(|edit| (edit.range.start, !edit.range.is_empty(), !edit.range.end));
        let mut edited = Self { text: String::new(), applied: Vec::new() };
        let mut copied = 0;
        for edit in edits {
            let at_its_place =
                edited.applied.iter().rev().take_while(|(it, _)| it.range == edit.range);
            if edit.range.start < copied
                || at_its_place.into_iter().any(|(other, _)| *other == edit)
            {
                continue;
            }
            edited.text += &original[copied..edit.range.start];
            let start = edited.text.len();
            let lines = |text: &str| text.matches('\n').count();
            let lost = lines(&original[edit.range.clone()]).saturating_sub(lines(&edit.text));
            edited.text.extend([edit.text.as_str(), &"\n".repeat(lost)]);
            copied = edit.range.end;
            edited.applied.push((edit, start..edited.text.len()));
        }
        edited.text += &original[copied..];
        edited
    }

    /// Traces a line and a column, both counted from 1.
    pub fn origin(&self, line: usize, column: usize) -> Origin<'_> {
        let offset = offset_of(&self.text, line, column);
        match self.applied.iter().rfind(|(_, place)| place.start <= offset) {
            Some((edit, place)) if offset < place.end => {
                let lines = self.text[place.start..offset].matches('\n').count();
                Origin { offset: edit.range.start, edit: Some((edit, lines)) }
            }
            Some((edit, place)) => {
                Origin { offset: edit.range.end + offset - place.end, edit: None }
            }
            None => Origin { offset, edit: None },
        }
    }
}

/// The offset of a line and a column in characters, both counted from 1. Past the end of the line, it is that end.
fn offset_of(text: &str, line: usize, column: usize) -> usize {
    let start: usize = text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
    let before = text[start..].chars().take(column.saturating_sub(1)).take_while(|c| *c != '\n');
    start + before.map(char::len_utf8).sum::<usize>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_traced_through_shorter_and_longer_edits() {
        let edit = |range, text| Edit::new(&RepoPath::default(), range, text);
        let edits = vec![
            edit(6..7, "x\ny"),
            edit(0..3, ""),
            edit(2..3, "inside"),
            edit(6..6, "é"),
            edit(6..6, "é"),
        ];
        let edited = EditedText::new("a\nb\nc\nd\ne", edits);
        assert_eq!(edited.text, "\n\nc\néx\ny\ne");
        let trace = |line, column| {
            let origin = edited.origin(line, column);
            (origin.offset, origin.edit.map(|(edit, lines)| (edit.text.as_str(), lines)))
        };
        assert_eq!(trace(3, 1), (4, None));
        assert_eq!(trace(4, 2), (6, Some(("x\ny", 0))));
        assert_eq!(trace(5, 1), (6, Some(("x\ny", 1))));
        assert_eq!(trace(6, 1), (8, None));
    }
}
