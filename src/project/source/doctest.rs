//! The examples in documentation, as rustdoc names and compiles them.

/// A name such as `src/lib.rs - Cart::total (line 12)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DoctestName<'a> {
    /// The path as rustdoc prints it: from the workspace root, or in older versions the package.
    pub file: &'a str,
    /// Empty for the crate's own documentation.
    pub item: &'a str,
    pub line: usize,
}

impl<'a> DoctestName<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        let (head, line) = name.rsplit_once("(line ")?;
        let (file, item) = head.split_once(" - ")?;
        Some(DoctestName { file, item: item.trim(), line: line.split_once(')')?.0.parse().ok()? })
    }

    /// The item without its module or type.
    pub fn leaf(&self) -> &'a str {
        self.item.rsplit("::").next().unwrap_or(self.item)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct DoctestCode {
    /// The words after the opening fence, such as `no_run`.
    pub tags: Vec<String>,
    /// The code with its hidden lines, from the line after the fence.
    pub code: String,
}

/// The example that starts at `line` of a Rust or Markdown file, fenced or indented.
pub fn example(text: &str, line: usize) -> Option<DoctestCode> {
    let mut lines = text.lines().skip(line.checked_sub(1)?).peekable();
    let marker = ["///", "//!", "* "]
        .into_iter()
        .find(|marker| lines.peek().is_some_and(|first| first.trim_start().starts_with(marker)));
    let mut lines = lines.map_while(|line| match marker {
        // An attribute may stand between the lines of a comment.
        Some(_) if line.trim_start().starts_with("#") => Some(""),
        Some(marker) => line.trim_start().strip_prefix(marker.trim_end()),
        None => Some(line),
    });
    let first = lines.next()?;
    let fence = ["```", "~~~"].into_iter().find(|fence| first.trim_start().starts_with(fence));
    let (tags, code): (&str, Vec<&str>) = match fence {
        Some(fence) => {
            (first, lines.take_while(|line| !line.trim_start().starts_with(fence)).collect())
        }
        None if first.starts_with("    ") && marker.is_some() => {
            let rest = lines.take_while(|line| line.starts_with("    ") || line.trim().is_empty());
            ("", [first].into_iter().chain(rest).collect())
        }
        None => return None,
    };
    let shown = |line: &&str| match line.trim_start() {
        "#" => String::new(),
        line => line.strip_prefix("# ").unwrap_or(line).to_owned(),
    };
    let tags = tags.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|tag| !tag.is_empty());
    Some(DoctestCode {
        tags: tags.map(String::from).collect(),
        code: code.iter().map(shown).collect::<Vec<_>>().join("\n"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_its_file_item_and_line() {
        let name = DoctestName::parse("a b.rs - Cart<T>::total (line 12)").unwrap();
        assert_eq!((name.file, name.leaf(), name.line), ("a b.rs", "total", 12));
        assert_eq!(DoctestName::parse("src/lib.rs - (line 3)").map(|name| name.item), Some(""));
        assert_eq!(DoctestName::parse("tests::adds"), None);
    }

    #[test]
    fn an_example_is_read_with_its_hidden_lines() {
        let expected = Some(DoctestCode { tags: vec!["no_run".into()], code: "a();\nb();".into() });
        assert_eq!(
            example("/// Hi\n/// ```no_run\n/// # a();\n/// b();\n/// ```\nfn f() {}", 2),
            expected
        );
        assert_eq!(example("~~~ no_run\n# a();\nb();\n~~~\nmore", 1), expected);
        assert_eq!(example("//!     a();\n//! more", 1).unwrap().code, "a();");
        assert_eq!((example("fn f() {}", 1), example("", 0)), (None, None));
    }
}
