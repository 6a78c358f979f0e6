use std::sync::{LazyLock, OnceLock};

use serde_json::Value;
use snapbox::data::Inline;

/// The placeholders in a snapshot, each with the pattern of the text that differs from one run to the next.
const REDACTIONS: &[(&str, &str)] = &[
    ("[WORLD]", r"/[^\s`]*/keep-test\w+/world"),
    ("[DATE]", r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?Z?)?"),
    ("[TIME]", r"\b(\d+m ?)?\d+(\.\d+)?m?s\b"),
    ("[HASH]", r"\b[0-9a-f]{7,64}\b"),
    ("[VERSION]", r"toolchain (?<redacted>\d+\.\d+\.\d+[\w.-]*)"),
];

static SNAPSHOTS: LazyLock<snapbox::Assert> = LazyLock::new(|| {
    let mut redactions = snapbox::Redactions::new();
    for (placeholder, pattern) in REDACTIONS {
        redactions.insert(placeholder, regex::Regex::new(pattern).unwrap()).unwrap();
    }
    snapbox::Assert::new().action_env("SNAPSHOTS").normalize_paths(false).redact_with(redactions)
});

/// What a command printed, and how it ended.
pub struct Reply {
    pub command: String,
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Reply {
    pub fn new(command: String, output: std::process::Output) -> Self {
        let [out, err] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { command, code: output.status.code(), out, err }
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.out, self.err)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "`{}` printed:\n{}", self.command, self.text());
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.text().contains(words),
            "`{}` did not say {words:?}:\n{}",
            self.command,
            self.text()
        );
        self
    }

    #[track_caller]
    pub fn omits(self, words: &str) -> Self {
        assert!(
            !self.text().contains(words),
            "`{}` said {words:?}:\n{}",
            self.command,
            self.text()
        );
        self
    }

    /// Compares the whole of each stream with its snapshot.
    #[track_caller]
    pub fn prints(self, stdout: Inline, stderr: Inline) -> Self {
        SNAPSHOTS.eq(self.out.as_str(), stdout);
        SNAPSHOTS.eq(self.err.as_str(), stderr);
        self
    }

    /// It must be as the published schema says.
    #[track_caller]
    pub fn json(&self) -> Value {
        let json = serde_json::from_str(&self.out)
            .unwrap_or_else(|error| panic!("`{}`: {error}:\n{}", self.command, self.text()));
        if let Err(why) = conforms(&json, "output") {
            panic!("`{}`: {why}", self.command);
        }
        json
    }

    /// One field of each object in the JSON's array `list`.
    #[track_caller]
    pub fn each(&self, list: &str, field: &str) -> Vec<String> {
        let text = |item: &Value| {
            item[field].as_str().map_or_else(|| item[field].to_string(), str::to_owned)
        };
        self.json()[list]
            .as_array()
            .unwrap_or_else(|| panic!("no `{list}` in {}", self.out))
            .iter()
            .map(text)
            .collect()
    }
}

/// Validates `value` against a published schema, which is compiled once for each process.
pub fn conforms(value: &Value, schema: &str) -> Result<(), String> {
    const NAMES: [&str; 4] = ["manifest", "config", "findings", "output"];
    static COMPILED: [OnceLock<(boon::Schemas, boon::SchemaIndex)>; NAMES.len()] =
        [const { OnceLock::new() }; NAMES.len()];
    let compile = || {
        let mut schemas = boon::Schemas::new();
        let path = format!("{}/schemas/{schema}.json", super::ROOT);
        let index = boon::Compiler::new().compile(&path, &mut schemas).unwrap();
        (schemas, index)
    };
    let nth = NAMES.iter().position(|name| *name == schema).unwrap();
    let (schemas, index) = COMPILED[nth].get_or_init(compile);
    schemas.validate(value, *index).map_err(|error| format!("{error:#}"))
}
