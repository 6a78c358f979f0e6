//! The files of its build context that a Dockerfile reads. In doubt, a file counts as read.

use globset::{GlobBuilder, GlobMatcher};

use crate::model::path;

pub struct DockerfileInputs {
    sources: Vec<PathPattern>,
    /// The lines of `.dockerignore`, each with whether it ignores or takes back.
    ignored: Vec<(PathPattern, bool)>,
}

impl DockerfileInputs {
    pub fn of(dockerfile: &str, dockerignore: &str) -> Self {
        let rule = |line: &str| match line.strip_prefix('!') {
            Some(negated) => (PathPattern::new(negated.trim()), false),
            None => (PathPattern::new(line), true),
        };
        let instructions =
            Vec::from_iter(non_comment_lines(dockerfile)).join("\n").replace("\\\n", " ");
        let sources = instructions.lines().flat_map(sources);
        Self {
            sources: sources.map(|source| PathPattern::new(&source)).collect(),
            ignored: non_comment_lines(dockerignore).map(rule).collect(),
        }
    }

    pub fn reads(&self, file: &str) -> bool {
        self.sources.iter().any(|source| source.covers(file))
    }

    /// Whether a source's path goes on below `link`.
    pub fn reads_through(&self, link: &str) -> bool {
        self.sources.iter().any(|source| path::is_within(&source.text, link))
    }

    pub fn ignores(&self, file: &str) -> bool {
        self.ignored.iter().rfind(|(rule, _)| rule.covers(file)).is_some_and(|(_, on)| *on)
    }
}

struct PathPattern {
    text: String,
    glob: Option<GlobMatcher>,
}

impl PathPattern {
    fn new(written: &str) -> Self {
        let text = path::join("", written);
        let glob = GlobBuilder::new(&text).literal_separator(true).build();
        Self { glob: glob.ok().map(|glob| glob.compile_matcher()), text }
    }

    /// Whether it names `file` or a directory that holds it.
    fn covers(&self, file: &str) -> bool {
        let fits = |at: &str| !at.is_empty() && self.glob.iter().any(|glob| glob.is_match(at));
        path::ancestors(file).any(|at| at == self.text || fits(at))
    }
}

fn non_comment_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
}

fn sources(instruction: &str) -> Vec<String> {
    let (verb, mut rest) = first_word(instruction);
    if verb.eq_ignore_ascii_case("ONBUILD") {
        return sources(rest);
    }
    if !verb.eq_ignore_ascii_case("COPY") && !verb.eq_ignore_ascii_case("ADD") {
        return Vec::new();
    }
    while rest.starts_with("--") {
        if rest.starts_with("--from=") {
            return Vec::new();
        }
        rest = first_word(rest).1;
    }
    let words = serde_json::from_str(rest).ok().or_else(|| shlex::split(rest));
    let Some(mut words) = words else { return vec![".".to_owned()] };
    words.pop();
    words.retain(|word| !word.contains("://"));
    // An environment variable may stand for anything below the directory that is spelt out before it.
    let known = |word: String| match word.split_once('$') {
        Some((before, _)) => path::parent(before).to_owned(),
        None => word,
    };
    words.into_iter().map(known).collect()
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(dockerfile: &str, dockerignore: &str) -> String {
        let inputs = DockerfileInputs::of(dockerfile, dockerignore);
        let files = ["a b", "a.sh", "conf/x.sh", "conf/y"].into_iter();
        let read = files.filter(|file| inputs.reads(file) && !inputs.ignores(file));
        read.collect::<Vec<_>>().join(",")
    }

    #[test]
    fn only_the_sources_of_copy_and_add_are_read() {
        for (dockerfile, expected) in [
            ("FROM x\nRUN cat a.sh\n# COPY a.sh /", ""),
            ("copy --chown=1:1 ./a.sh conf", "a.sh"),
            ("COPY *.sh /", "a.sh"),
            ("ADD a.sh \\\r\n # why\r\n  /conf/ /to/", "a.sh,conf/x.sh,conf/y"),
            ("COPY [\"a b\", \"/to\"]", "a b"),
            ("COPY --from=base a.sh /\nADD https://example.com/$V /", ""),
            ("COPY conf/${NAME} /", "conf/x.sh,conf/y"),
            ("COPY . .", "a b,a.sh,conf/x.sh,conf/y"),
        ] {
            assert_eq!(read(dockerfile, ""), expected, "{dockerfile}");
        }
    }

    #[test]
    fn the_last_line_of_dockerignore_that_matches_decides() {
        assert_eq!(read("COPY . .", "# no\n/conf\n!**/x.sh\n*.sh"), "a b,conf/x.sh");
    }
}
