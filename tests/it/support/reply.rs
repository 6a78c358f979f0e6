use serde_json::Value;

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

pub fn conforms(value: &Value, schema: &str) -> Result<(), String> {
    let (mut schemas, path) =
        (boon::Schemas::new(), format!("{}/schemas/{schema}.json", super::ROOT));
    let index = boon::Compiler::new().compile(&path, &mut schemas).unwrap();
    schemas.validate(value, index).map_err(|error| format!("{error:#}"))
}
