//! `[services.NAME]`: what has to be running for the tests. No key names anything on the host.

use std::collections::{BTreeMap, BTreeSet};
use std::num::{NonZeroU16, NonZeroU32};

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::PATH;
use super::cargo_run::CargoRun;
use crate::model::problem::{did_you_mean, problem};

/// Environment variables with which a service could change how tests are built or started.
const RESERVED_PREFIXES: &[&str] =
    &["CARGO_", "RUSTC", "RUSTDOC", "RUSTFLAGS", "RUSTUP_", "RUST_", "LD_", "DYLD_"];
const RESERVED: &[&str] = &["CARGO", "PATH", "HOME", "TMPDIR"];

pub type ServiceConfigs = BTreeMap<String, Service>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "ServiceKeys")]
#[schemars(with = "ServiceKeys")]
pub struct Service {
    pub program: Program,
    /// The port to listen on. The default is a free one.
    pub port: Option<u16>,
    /// Environment variables for the service itself.
    pub env: BTreeMap<String, String>,
    /// Environment variables for the tests.
    pub provides: BTreeMap<String, String>,
    pub ready: Probe,
    /// Seconds until it must be ready.
    pub timeout: u32,
    /// The services that must be ready before it starts.
    pub needs: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Program {
    /// `command` replaces the image's `CMD`.
    Image {
        name: String,
        command: Option<Vec<String>>,
    },
    Cargo(CargoRun),
    Command(Vec<String>),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Probe {
    #[default]
    Tcp,
    /// The path to get.
    Http(String),
    Command(Words),
}

/// A program and its arguments. There is at least the program.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Words(pub Vec<String>);

impl JsonSchema for Words {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Words".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": ["string", "array"], "items": { "type": "string" }, "minItems": 1 })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ServiceKeys {
    image: Option<String>,
    bin: Option<Words>,
    command: Option<Words>,
    port: Option<NonZeroU16>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    #[serde(default)]
    provides: BTreeMap<String, String>,
    #[serde(default)]
    ready: Probe,
    timeout: Option<NonZeroU32>,
    #[serde(default)]
    needs: Vec<String>,
}

impl TryFrom<toml::Value> for Words {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        let words = match value {
            toml::Value::String(line) => {
                let words = shlex::split(&line).ok_or("a quote in the command is not closed")?;
                let is_syntax = |word: &String| ["&&", "||", "|", ">", "<", "&"].contains(&&**word);
                if words.iter().any(is_syntax) {
                    return Err("no shell reads a command; write [\"sh\", \"-c\", \"...\"]");
                }
                words
            }
            other => other.try_into().map_err(|_| "a command is a string or a list of strings")?,
        };
        if words.is_empty() { Err("the command is empty") } else { Ok(Self(words)) }
    }
}

impl TryFrom<ServiceKeys> for Service {
    type Error = String;

    fn try_from(keys: ServiceKeys) -> Result<Self, String> {
        let ServiceKeys { image, bin, command, port, env, provides, ready, timeout, needs } = keys;
        let program = match (image, bin, command.map(|words| words.0)) {
            (Some(_), None, _) if port.is_none() => {
                return Err("a service from an image needs the `port` that it listens on".into());
            }
            (Some(name), None, command) => Program::Image { name, command },
            (None, Some(Words(words)), None) => Program::Cargo(CargoRun::of_bin(words)),
            (None, None, Some(words)) => {
                CargoRun::parse(&words)?.map_or(Program::Command(words), Program::Cargo)
            }
            _ => return Err("a service needs one of `image`, `bin` and `command`".into()),
        };
        if let Some(name) = env.keys().chain(provides.keys()).find(|name| !is_plain(name, "_.-")) {
            return Err(format!("{name:?} is not the name of a variable"));
        }
        let is_reserved = |name: &&String| {
            RESERVED.contains(&name.as_str())
                || RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        };
        if let Some(name) = provides.keys().find(is_reserved) {
            return Err(format!("a service cannot provide `{name}`, which bears on how tests run"));
        }
        if let Probe::Http(path) = &ready
            && !(path.starts_with('/') && path.chars().all(|c| c.is_ascii_graphic()))
        {
            return Err(format!("`http` is a path such as \"/health\", and not {path:?}"));
        }
        let port = port.map(u16::from);
        let timeout = timeout.map_or(60, u32::from);
        Ok(Self { program, port, env, provides, ready, timeout, needs })
    }
}

fn is_plain(name: &str, marks: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

/// The environment variable that holds a service's `HOST:PORT`.
pub fn address_variable(name: &str) -> String {
    format!("KEEP_SERVICE_{}", name.to_ascii_uppercase().replace('-', "_"))
}

/// Checks the services against each other: their names, ports, environment variables and `needs`.
pub(super) fn check(services: &ServiceConfigs) -> Result<()> {
    let refuse = |what: String, help: &str| Err(problem(format!("{PATH}: {what}"), help));
    let mut claims = BTreeMap::new();
    for (name, service) in services {
        if !is_plain(name, "_-") {
            let help = "use only letters, digits, `-` and `_`";
            return refuse(format!("a service cannot be called {name:?}"), help);
        }
        let variables = service.provides.keys().cloned().chain([address_variable(name)]);
        let port = service.port.map(|port| format!("port {port}"));
        for claim in variables.map(|variable| format!("the variable {variable}")).chain(port) {
            if let Some(other) = claims.insert(claim.clone(), name) {
                let help = "change one of them; all services share one address";
                return refuse(format!("services `{other}` and `{name}` both have {claim}"), help);
            }
        }
        if let Some(absent) = service.needs.iter().find(|other| !services.contains_key(*other)) {
            let help = did_you_mean(absent, services.keys().map(String::as_str))
                .unwrap_or("add it, or take it out of `needs`".into());
            return refuse(format!("service `{name}` needs `{absent}`, which is not there"), &help);
        }
    }
    let ordered: BTreeSet<_> = stages(services).into_iter().flatten().collect();
    match services.keys().find(|name| !ordered.contains(name.as_str())) {
        Some(name) => refuse(
            format!("service `{name}` can never start, since `needs` goes round in a circle"),
            "take one of the names out of `needs`",
        ),
        None => Ok(()),
    }
}

/// Groups the services in the order in which they start. Each needs only those in earlier groups.
pub fn stages(services: &ServiceConfigs) -> Vec<Vec<&str>> {
    let mut stages: Vec<Vec<&str>> = Vec::new();
    loop {
        let is_placed = |name: &String| stages.iter().flatten().any(|placed| placed == name);
        let next: Vec<&str> = (services.iter())
            .filter(|(name, service)| !is_placed(name) && service.needs.iter().all(is_placed))
            .map(|(name, _)| name.as_str())
            .collect();
        if next.is_empty() {
            return stages;
        }
        stages.push(next);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::problem::help_for;
    use crate::store::config::{Config, parse};

    fn read(text: &str) -> Result<ServiceConfigs> {
        let config: Config = parse(text.as_bytes(), PATH)?;
        check(&config.services).map(|()| config.services)
    }

    #[track_caller]
    fn refused(text: &str, words: &str) {
        let error = read(text).unwrap_err();
        let said = format!("{error}\n{}", help_for(&error).unwrap());
        assert!(said.contains(words), "{said}");
    }

    #[test]
    fn a_slip_gets_its_line_and_what_was_meant() {
        for (keys, words) in [
            ("bin = 'a'\nprot = 1", "config.toml:3: unknown field `prot`"),
            ("bin = 'a'\nprot = 1", "did you mean `port`?"),
            ("bin = 'a'\nready = { htp = '/' }", "did you mean `http`?"),
            ("bin = 'a'\nready = { http = 'http://localhost/' }", "is a path"),
            ("port = 1", "config.toml:1: a service needs one of"),
            ("bin = 'a'\ncommand = 'b'", "needs one of"),
            ("image = 'redis'", "needs the `port`"),
            ("command = ''", "config.toml:2: the command is empty"),
            ("command = 'a && b'", "no shell"),
            ("command = [1]", "list of strings"),
            ("bin = 'a'\nenv = { 'A=B' = '' }", "not the name of a variable"),
            ("bin = 'a'\nneeds = ['apj']", "did you mean `api`?"),
            ("bin = 'a'\nneeds = ['api']", "in a circle"),
            ("bin = 'a'\nport = 1\n[services.b]\nbin = 'b'\nport = 1", "both have port 1"),
            ("bin = 'a'\n[services.API]\nbin = 'b'", "both have the variable KEEP_SERVICE_API"),
            ("bin = 'a'\n[services.'a b']\nbin = 'b'", "cannot be called"),
        ] {
            refused(&format!("[services.api]\n{keys}"), words);
        }
    }

    #[test]
    fn a_service_can_reach_neither_the_host_nor_the_build() {
        let with = |key: &str| format!("[services.db]\nimage = 'redis'\nport = 1\n{key}");
        for key in ["volumes = ['/:/host']", "ports = [1]", "privileged = true", "network = 'host'"]
        {
            refused(&with(key), "unknown field");
        }
        for name in ["CARGO_BUILD_RUSTDOC", "RUSTDOCFLAGS", "LD_PRELOAD", "PATH"] {
            refused(&with(&format!("provides = {{ {name} = '' }}")), "cannot provide");
        }
    }

    #[test]
    fn a_service_comes_after_those_that_it_needs() {
        let text = "[services]\na = { bin = 'a', needs = ['b', 'c'] }\n\
                    b = { bin = 'b', needs = ['d'] }\nc.bin = 'c'\nd.bin = 'd'";
        assert_eq!(stages(&read(text).unwrap()), [vec!["c", "d"], vec!["b"], vec!["a"]]);
    }
}
