//! `cargo bench --bench agreement`: `suite` beside `cargo test` on published crates, test by test.
//!
//! Words after `--` choose from `crates.txt` by name, and `NAME@VERSION` names any other crate. It exits 1
//! if the two disagree on a test for which `crates.txt` gives no reason. `docs/cargo-test.md` has the figures.
//!
//! It runs each crate's tests on this machine with no sandbox, so use one that you can throw away.
//! The crates and both sets of results stay in `cargo-keep-agreement` in the temporary directory, and
//! `cargo test` is not run again while its log is there. `CARGO_KEEP_BIN` names another build to compare.

mod results;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Output, Stdio};

use anyhow::{Context, Result, ensure};
use results::Results;

const CRATES: &str = include_str!("crates.txt");

struct Crate {
    name: String,
    version: String,
    /// The start of the name of each test on which the two are known to disagree, with the reason.
    known: Vec<(String, String)>,
}

impl Crate {
    fn new(spec: &str) -> Option<Self> {
        let (name, version) = spec.split_once('@')?;
        Some(Self { name: name.into(), version: version.into(), known: Vec::new() })
    }

    fn reason_for(&self, test: &str) -> Option<&str> {
        let known = self.known.iter().find(|(start, _)| test.starts_with(start));
        known.map(|(_, reason)| reason.as_str())
    }
}

fn listed() -> Vec<Crate> {
    let mut crates: Vec<Crate> = Vec::new();
    for line in CRATES.lines().filter(|line| !line.starts_with('#')) {
        match (line.split_once(" => "), crates.last_mut()) {
            (Some((test, reason)), Some(last)) => {
                last.known.push((test.trim().into(), reason.into()))
            }
            _ => crates.extend(Crate::new(line)),
        }
    }
    crates
}

/// Runs a shell line with none of the variables that cargo gave this program.
fn shell(directory: &Path, line: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-ec", line]).current_dir(directory).stdin(Stdio::null());
    let is_from_cargo = |name: &str| {
        ["CARGO_PKG_", "CARGO_MANIFEST_", "CARGO_BIN_EXE_"].iter().any(|it| name.starts_with(it))
            || ["CARGO_TARGET_DIR", "LD_LIBRARY_PATH", "RUST_BACKTRACE"].contains(&name)
    };
    for (name, _) in std::env::vars().filter(|(name, _)| is_from_cargo(name)) {
        command.env_remove(name);
    }
    command
}

fn succeed(command: &mut Command) -> Result<Output> {
    let output = command.output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(output)
}

/// The directory in which cargo has unpacked the crate.
fn download(Crate { name, version, .. }: &Crate) -> Result<PathBuf> {
    let scratch = tempfile::tempdir()?;
    let manifest = format!(
        "package.name = 'download'\nlib.path = 'lib.rs'\ndependencies.{name} = '={version}'\n[workspace]"
    );
    fs::write(scratch.path().join("Cargo.toml"), manifest)?;
    let output = succeed(&mut shell(scratch.path(), "cargo metadata --format-version 1"))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    // Metadata leaves out a dependency that has no library, so the directory is found from any other.
    let home = std::env::var_os("CARGO_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(std::env::home_dir()?.join(".cargo"))).context("no home")?;
    let registries = fs::read_dir(home.join("registry/src"))?.flatten();
    let mut unpacked = registries.map(|it| it.path().join(format!("{name}-{version}")));
    unpacked.find(|it| it.is_dir()).with_context(|| format!("cargo did not unpack it: {stderr}"))
}

fn compare(subject: &Crate, work: &Path) -> Result<(Results, Results)> {
    let spec = format!("{}-{}", subject.name, subject.version);
    let project = work.join(&spec);
    let cargo_log = work.join(format!("{spec}.log"));
    if !cargo_log.exists() {
        let script = r#"rm -rf "$PROJECT"; cp -R "$SOURCE" "$PROJECT"; cd "$PROJECT"
            rm -f .cargo-ok .cargo_vcs_info.json Cargo.toml.orig
            cargo fetch --quiet; git init -q; git add -Af
            git -c user.name=bench -c user.email=bench@example.invalid commit -qm published
            timeout 900 cargo test --no-fail-fast >"$LOG.part" 2>&1 || true
            git reset -q --hard; git clean -qffdx; mv "$LOG.part" "$LOG""#;
        let paths = [("SOURCE", &download(subject)?), ("PROJECT", &project), ("LOG", &cargo_log)];
        succeed(shell(work, script).envs(paths))?;
    }
    let by_cargo = results::of_cargo(&String::from_utf8_lossy(&fs::read(cargo_log)?));
    ensure!(!by_cargo.is_empty(), "`cargo test` runs no test");

    let program = std::env::var("CARGO_KEEP_BIN");
    let program = program.as_deref().unwrap_or(env!("CARGO_BIN_EXE_cargo-keep"));
    let mut suite = shell(&project, r#""$BIN" suite --json || true; "$BIN" clean >&2"#);
    let output = suite.env("BIN", program).env("CARGO_KEEP_HOME", work.join("home")).output()?;
    fs::write(work.join(format!("{spec}.json")), &output.stdout)?;
    Ok((by_cargo, results::of_suite(&output.stdout)?))
}

fn main() -> Result<ExitCode> {
    let words: Vec<String> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    let mut crates = listed();
    crates.retain(|it| words.is_empty() || words.contains(&it.name));
    crates.extend(words.iter().filter_map(|word| Crate::new(word)));
    let work = std::env::temp_dir().join("cargo-keep-agreement");
    fs::create_dir_all(&work)?;

    let (mut tests, mut explained, mut unexplained) = (0, 0, 0);
    let (mut compared, mut identical) = (0, 0);
    for subject in &crates {
        let (by_cargo, by_suite) = match compare(subject, &work) {
            Ok(results) => results,
            Err(error) => {
                println!("{}: NOT COMPARED: {error:#}", subject.name);
                continue;
            }
        };
        let (count, disagreements) = results::compare(&by_cargo, &by_suite);
        println!("{}: {} of {count} agree", subject.name, count - disagreements.len());
        for (test, what) in &disagreements {
            let reason = subject.reason_for(test);
            *if reason.is_some() { &mut explained } else { &mut unexplained } += 1;
            println!("    {test}: {what}; {}", reason.unwrap_or("UNEXPLAINED"));
        }
        tests += count;
        compared += 1;
        identical += usize::from(disagreements.is_empty());
    }
    println!(
        "\n{identical} of {compared} crates agree on every test. Of {tests} tests, {} agree, \
         {explained} differ for a known reason and {unexplained} for none.",
        tests - explained - unexplained
    );
    Ok(ExitCode::from(u8::from(unexplained > 0 || compared < crates.len())))
}
