//! Parses a `cargo run` in the config, because one container builds and another runs.

use serde::Serialize;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct CargoRun {
    pub package: Option<String>,
    pub bin: Option<String>,
    pub example: Option<String>,
    pub release: bool,
    /// Cargo's flags that choose features.
    pub features: Vec<String>,
    /// The program's own arguments.
    pub args: Vec<String>,
}

impl CargoRun {
    /// Reads a binary's name, followed by its arguments.
    pub(super) fn of_bin(words: Vec<String>) -> Self {
        let mut words = words.into_iter();
        Self { bin: words.next(), args: words.collect(), ..Self::default() }
    }

    /// Parses a command, and gives `None` if its program is not cargo.
    pub(super) fn parse(words: &[String]) -> Result<Option<Self>, String> {
        let mut words = words.iter().map(String::as_str);
        match (words.next(), words.next()) {
            (Some("cargo"), Some("run" | "r")) => {}
            (Some("cargo"), _) => return Err("of cargo, a service can be only `cargo run`".into()),
            _ => return Ok(None),
        }
        let mut run = Self::default();
        while let Some(word) = words.next() {
            let (flag, joined) = word.split_once('=').map_or((word, None), |(a, b)| (a, Some(b)));
            let mut value = || {
                let value = joined.or_else(|| words.next());
                value.map(str::to_owned).ok_or_else(|| format!("`{flag}` needs a value"))
            };
            match flag {
                "-p" | "--package" => run.package = Some(value()?),
                "--bin" => run.bin = Some(value()?),
                "--example" => run.example = Some(value()?),
                "-F" | "--features" => run.features.push(format!("--features={}", value()?)),
                "--all-features" | "--no-default-features" => run.features.push(flag.to_owned()),
                "-r" | "--release" => run.release = true,
                "-q" | "--quiet" | "--locked" | "--offline" | "--frozen" => {}
                "--" => run.args.extend(words.by_ref().map(str::to_owned)),
                _ if flag.starts_with('-') => {
                    return Err(format!(
                        "a service's `cargo run` cannot take `{flag}`; the program's own \
                         arguments go after `--`"
                    ));
                }
                _ => run.args.extend([word].into_iter().chain(words.by_ref()).map(str::to_owned)),
            }
        }
        Ok(Some(run))
    }
}

#[cfg(test)]
mod tests {
    use super::CargoRun;

    fn parse(line: &str) -> Result<Option<CargoRun>, String> {
        CargoRun::parse(&shlex::split(line).unwrap())
    }

    #[test]
    fn cargos_flags_are_told_from_the_programs() {
        let run = parse("cargo run -q -p web --bin=api -F tls -- --bin x").unwrap().unwrap();
        assert_eq!((run.package.unwrap(), run.bin.unwrap()), ("web".into(), "api".into()));
        assert_eq!(run.features, ["--features=tls"]);
        assert_eq!(run.args, ["--bin", "x"]);
        assert_eq!(parse("cargo run serve -p 1").unwrap().unwrap().args, ["serve", "-p", "1"]);
        assert_eq!(parse("./cargo run"), Ok(None));
        for line in ["cargo run --config x", "cargo run --bin", "cargo watch"] {
            assert!(parse(line).is_err(), "{line}");
        }
    }
}
