use std::path::PathBuf;

use super::World;

/// A scripted coding agent that keeps each prompt that it is given.
pub struct Agent {
    dir: PathBuf,
}

impl Agent {
    /// It runs the first of `turns` the first time, and so on; the last one repeats.
    pub fn new(world: &World, turns: &[&str]) -> Self {
        let dir = tempfile::tempdir_in(world.path()).unwrap().keep();
        let pattern = |nth: usize| if nth == turns.len() { "*".into() } else { nth.to_string() };
        let cases: String = (1..)
            .zip(turns)
            .map(|(nth, turn)| format!("{})\n{turn}\n;;\n", pattern(nth)))
            .collect();
        let script = format!(
            "here=$(dirname \"$0\")\nn=$(ls \"$here\" | wc -l | tr -d ' ')\ncat > \"$here/$n\"\ncase $n in\n{cases}esac\n"
        );
        std::fs::write(dir.join("script"), script).unwrap();
        Self { dir }
    }

    pub fn command(&self) -> String {
        format!("sh {}/script", self.dir.display())
    }

    pub fn calls(&self) -> usize {
        std::fs::read_dir(&self.dir).unwrap().count() - 1
    }

    /// From 1.
    #[track_caller]
    pub fn was_told(&self, nth: usize, words: &str) -> &Self {
        assert!(
            self.prompt(nth).contains(words),
            "prompt {nth} lacks {words:?}:\n{}",
            self.prompt(nth)
        );
        self
    }

    pub fn prompt(&self, nth: usize) -> String {
        std::fs::read_to_string(self.dir.join(nth.to_string())).unwrap()
    }
}

/// The option that chooses it.
impl std::fmt::Display for Agent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "--agent '{}'", self.command())
    }
}

/// A line of shell.
pub fn writes(path: &str, text: &str) -> String {
    format!("mkdir -p $(dirname {path}); printf %s {} > {path}\n", shlex::try_quote(text).unwrap())
}
