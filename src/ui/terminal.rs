//! Lines in cargo's manner: a right-aligned verb, then the fact. Results go to stdout; errors, and progress
//! on a terminal, go to stderr. All text passes through [`text::plain`] on its way.

use std::io::{ErrorKind, IsTerminal, Write};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use console::Style;
use indicatif::{ProgressBar, ProgressStyle};

use super::text;
use crate::model::event::{Event, Observer};
use crate::model::outcome::Environment;
use crate::model::problem::count;
use crate::os::{env_var, locked};

const VERB_WIDTH: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Good,
    Bad,
    Warning,
    Neutral,
}

impl Tone {
    fn style(self) -> Style {
        match self {
            Tone::Good => Style::new().green(),
            Tone::Bad => Style::new().red(),
            Tone::Warning => Style::new().yellow(),
            Tone::Neutral => Style::new().cyan(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

/// The time between two lines about a long build, where there is no terminal to show progress on.
const LOG_INTERVAL: Duration = Duration::from_secs(30);

pub struct Terminal {
    json: bool,
    verbosity: Verbosity,
    in_actions: bool,
    /// The number of columns, if the output is a terminal.
    width: Option<usize>,
    progress: Mutex<Option<ProgressBar>>,
    started: Instant,
    /// The time at which a log was last told how the build is going.
    last_logged: Mutex<Instant>,
    lost_output: OnceLock<std::io::Error>,
}

impl Terminal {
    /// `colour` is the user's choice, if they made one.
    pub fn new(json: bool, verbosity: Verbosity, colour: Option<bool>) -> Self {
        if let Some(colour) = colour.or(env_var("NO_COLOR").map(|_| false)) {
            console::set_colors_enabled(colour);
            console::set_colors_enabled_stderr(colour);
        }
        let in_actions = env_var("GITHUB_ACTIONS").is_some();
        let started = Instant::now();
        let last_logged = Mutex::new(started);
        Self {
            json,
            verbosity,
            in_actions,
            width: console::Term::stdout().size_checked().map(|(_, columns)| columns.into()),
            progress: Mutex::new(None),
            started,
            last_logged,
            lost_output: OnceLock::new(),
        }
    }

    pub fn is_json(&self) -> bool {
        self.json
    }

    pub fn is_verbose(&self) -> bool {
        self.verbosity == Verbosity::Verbose
    }

    /// Whether good news is printed.
    pub fn is_chatty(&self) -> bool {
        !self.json && self.verbosity != Verbosity::Quiet
    }

    pub fn is_in_actions(&self) -> bool {
        self.in_actions
    }

    /// Whether a person can be asked. With `--json` nothing is.
    pub fn is_interactive(&self) -> bool {
        !self.json && std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
    }

    /// Prints a verb and its fact. `--quiet` leaves out all but warnings and bad news.
    pub fn status(&self, verb: &str, tone: Tone, fact: impl AsRef<str>) {
        if self.verbosity != Verbosity::Quiet || matches!(tone, Tone::Bad | Tone::Warning) {
            self.out(&self.labelled(&format!("{verb:>VERB_WIDTH$}"), tone.style(), fact.as_ref()));
        }
    }

    pub fn good(&self, verb: &str, fact: impl AsRef<str>) {
        self.status(verb, Tone::Good, fact);
    }

    pub fn bad(&self, verb: &str, fact: impl AsRef<str>) {
        self.status(verb, Tone::Bad, fact);
    }

    pub fn warning(&self, verb: &str, fact: impl AsRef<str>) {
        self.status(verb, Tone::Warning, fact);
    }

    pub fn neutral(&self, verb: &str, fact: impl AsRef<str>) {
        self.status(verb, Tone::Neutral, fact);
    }

    /// Says where tests ran, if any did.
    pub fn ran(&self, environment: Option<&Environment>) {
        if let Some(environment) = environment {
            self.good("Ran", environment.to_string());
        }
    }

    /// Prints more about the line before, under its fact.
    pub fn detail(&self, text: impl AsRef<str>) {
        self.styled(text.as_ref(), Style::new());
    }

    pub fn faint(&self, text: impl AsRef<str>) {
        self.styled(text.as_ref(), Style::new().dim());
    }

    fn styled(&self, text: &str, style: Style) {
        let indented =
            |line: String| format!("{:VERB_WIDTH$} {}\n", "", style.apply_to(self.folded(&line)));
        self.out(&self.lines(text).into_iter().map(indented).collect::<String>());
    }

    pub fn diff(&self, diff: &str) {
        for line in diff.lines() {
            let style = match line.as_bytes() {
                [b'-', b'-', b'-', ..] | [b'+', b'+', b'+', ..] | [b'@', ..] => Style::new().dim(),
                [b'-', ..] => Tone::Bad.style(),
                [b'+', ..] => Tone::Good.style(),
                _ => Style::new(),
            };
            self.styled(line, style);
        }
    }

    /// Prints source with line numbers from `first_line`, and each of `notes` under its line.
    pub fn source(&self, source: &str, first_line: usize, notes: &[(usize, &str)]) {
        for (number, line) in (first_line..).zip(super::source::coloured_lines(source)) {
            let gutter = console::style(format!("{:>VERB_WIDTH$}", format!("{number} |"))).dim();
            self.out(&format!("{gutter} {}\n", self.folded(&self.escaped(&line))));
            for (_, note) in notes.iter().filter(|(at, _)| *at == number) {
                self.styled(&format!("^ hint: {note}"), Tone::Warning.style());
            }
        }
    }

    /// Prints a step of a walk-through, and its command.
    pub fn heading(&self, story: &str, command: &str) {
        if self.is_chatty() {
            let story = self.wrapped(story, 0).join("\n");
            self.out(&format!("\n{}\n$ {command}\n", Style::new().bold().apply_to(story)));
        }
    }

    pub fn blank(&self) {
        self.out("\n");
    }

    pub fn help(&self, help: impl AsRef<str>) {
        if self.verbosity != Verbosity::Quiet {
            self.out(&self.labelled("help:", Tone::Neutral.style(), help.as_ref()));
        }
    }

    pub fn error(&self, message: &str, help: Option<&str>) {
        self.err(&self.labelled("error:", Tone::Bad.style().for_stderr(), message));
        if let Some(help) = help {
            self.err(&self.labelled("help:", Tone::Neutral.style().for_stderr(), help));
        }
    }

    /// Prints a line about the work, not its result, on stderr.
    pub fn aside(&self, verb: &str, fact: &str) {
        if self.verbosity != Verbosity::Quiet {
            let style = Tone::Neutral.style().for_stderr();
            self.err(&self.labelled(&format!("{verb:>VERB_WIDTH$}"), style, fact));
        }
    }

    /// Prints a document that has been made safe for its own format.
    pub fn verbatim(&self, document: &str) {
        self.end_progress();
        let text: String = document.split_inclusive('\n').map(|line| self.escaped(line)).collect();
        self.write_to_stdout(&text);
    }

    /// Prints a command for GitHub's runner, which reads both streams.
    pub fn workflow_command(&self, line: &str) {
        if self.json { self.err(&format!("{line}\n")) } else { self.out(&format!("{line}\n")) }
    }

    fn lines(&self, text: &str) -> Vec<String> {
        text::plain(text).lines().map(|line| self.escaped(line)).collect()
    }

    /// Splits `text` into lines that fit the terminal after `indent` columns. For a pipe or a file, lines stay whole.
    fn wrapped(&self, text: &str, indent: usize) -> Vec<String> {
        let Some(width) = self.width else { return self.lines(text) };
        let plain = text::plain(text);
        let lines = plain.lines().flat_map(|line| text::wrap(line, width.saturating_sub(indent)));
        lines.map(|line| self.escaped(line)).collect()
    }

    /// Breaks a line that stands beside the verbs and is too wide, and keeps its indentation.
    fn folded(&self, line: &str) -> String {
        let Some(width) = self.width else { return line.to_owned() };
        let (margin, words) = line.split_at(line.len() - line.trim_start_matches(' ').len());
        let indent = VERB_WIDTH + 1 + margin.len();
        let pieces = text::wrap(words, width.saturating_sub(indent));
        margin.to_owned() + &pieces.join(&format!("\n{:indent$}", ""))
    }

    fn escaped(&self, line: &str) -> String {
        if self.in_actions { text::escape_workflow_commands(line) } else { line.to_owned() }
    }

    fn labelled(&self, label: &str, style: Style, text: &str) -> String {
        let indent = format!("\n{:width$} ", "", width = label.len());
        let lines = self.wrapped(text, label.len() + 1);
        format!("{} {}\n", style.bold().apply_to(label), lines.join(&indent))
    }

    fn out(&self, text: &str) {
        self.end_progress();
        if !self.json {
            self.write_to_stdout(text);
        }
    }

    fn write_to_stdout(&self, text: &str) {
        let mut stdout = std::io::stdout();
        match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
            // A reader that has seen enough, such as `head`, must not change the exit code.
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                drop(self.lost_output.set(error))
            }
            _ => {}
        }
    }

    /// The first failure to write to standard output.
    pub fn lost_output(&self) -> Option<&std::io::Error> {
        self.lost_output.get()
    }

    fn err(&self, text: &str) {
        self.end_progress();
        write_to_stderr(text);
    }

    pub fn end_progress(&self) {
        if let Some(bar) = locked(&self.progress).take() {
            bar.finish_and_clear();
        }
    }

    fn progress(&self, verb: &'static str, fact: &str) {
        if self.verbosity == Verbosity::Quiet || !std::io::stderr().is_terminal() {
            return;
        }
        let mut progress = locked(&self.progress);
        let bar = progress.get_or_insert_with(|| {
            let style = ProgressStyle::with_template(
                "{prefix:>12.cyan.bold} {spinner} {wide_msg} {elapsed}",
            );
            let bar = ProgressBar::new_spinner()
                .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
            bar.enable_steady_tick(Duration::from_millis(100));
            bar
        });
        bar.set_prefix(verb);
        bar.set_message(text::plain(text::first_line(fact)));
    }
}

/// Prints where nothing can be done about a failure.
fn write_to_stderr(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

impl Observer for Terminal {
    fn notify(&self, event: Event<'_>) {
        match event {
            Event::Waiting(what) => {
                let fact = format!("waiting for another cargo keep to finish with {what}");
                self.aside("Blocking", &fact);
            }
            Event::PinsChecked(pins) => self.progress("Checked", &count(pins, "pin")),
            Event::Fetching => self.progress("Resolving", "dependencies"),
            Event::Preparing(step) => self.progress("Preparing", step),
            Event::Starting { files, environment } => {
                self.progress("Starting", &format!("{} {environment}", count(files, "test file")))
            }
            Event::Compiled { name, packages_done, packages } => {
                let fact = format!("{packages_done} of up to {}: {name}", count(packages, "crate"));
                self.progress("Compiled", &fact);
                let mut last_logged = locked(&self.last_logged);
                if !std::io::stderr().is_terminal() && last_logged.elapsed() > LOG_INTERVAL {
                    *last_logged = Instant::now();
                    self.aside(
                        "Compiled",
                        &format!("{fact}, after {} s", self.started.elapsed().as_secs()),
                    );
                }
            }
            Event::Tested { done, of } => {
                self.progress("Running", &format!("{done} of {} done", count(of, "test")))
            }
            Event::Handed { agent, task } => {
                self.aside("Starting", &format!("{agent}, {task}"));
                self.progress("Waiting", &format!("for {agent}"));
            }
            Event::Aside { verb, fact } => self.aside(verb, fact),
            Event::Detail(detail) if self.is_verbose() => self.aside("Detail", detail),
            Event::Detail(_) => {}
        }
    }
}

/// Prints help from the signal handler, which has no [`Terminal`].
pub fn announce_help(help: &str) {
    write_to_stderr(&format!("help: {help}\n"));
}

/// Reports a signal, from its handler.
pub fn announce_interruption(signal: &str) {
    let term = console::Term::stderr();
    if term.is_term() {
        let _ = term.clear_line().and_then(|()| term.show_cursor());
    }
    let message = format!("error: interrupted by {signal}, so there is no verdict\n");
    write_to_stderr(&message);
}
