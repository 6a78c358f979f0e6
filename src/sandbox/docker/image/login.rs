//! What `docker login` left: the engine has no credentials of its own, and takes them with each request.

use std::collections::HashMap;
use std::io::Write;
use std::process::{Command, Stdio};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use bollard::Docker;
use bollard::auth::DockerCredentials;
use serde_json::Value;

use super::reference::HUB;
use crate::sandbox::docker::endpoint;

/// The name under which the docker CLI files a login to Docker Hub.
const HUB_SERVER: &str = "https://index.docker.io/v1/";

/// The user's Docker config.
pub struct Logins(Value);

impl Logins {
    pub fn of_user() -> Self {
        Self(endpoint::user_config())
    }

    /// The error is why a credential helper gave no answer.
    pub fn find(&self, registry: &str) -> Result<Option<DockerCredentials>, String> {
        let server = if host(registry) == HUB { HUB_SERVER } else { registry };
        let helper = self.entry("credHelpers", registry).unwrap_or(&self.0["credsStore"]);
        let found = match helper.as_str().filter(|helper| !helper.is_empty()) {
            Some(helper) => ask(helper, server)?,
            None => None,
        };
        let found = found.or_else(|| stored(self.entry("auths", registry)?));
        Ok(found.map(|found| DockerCredentials { serveraddress: Some(server.into()), ..found }))
    }

    /// By server: for Docker Hub, and for each registry that `dockerfile` mentions.
    pub fn for_build(&self, dockerfile: &str) -> HashMap<String, DockerCredentials> {
        let tables = ["auths", "credHelpers"].into_iter().filter_map(|key| self.0[key].as_object());
        let known = tables.flat_map(|table| table.keys()).map(|server| host(server));
        let needed = known.filter(|registry| *registry == HUB || dockerfile.contains(registry));
        let found = needed.filter_map(|registry| self.find(registry).ok()?);
        found.filter_map(|found| Some((found.serveraddress.clone()?, found))).collect()
    }

    fn entry(&self, table: &str, registry: &str) -> Option<&Value> {
        let mut entries = self.0[table].as_object()?.iter();
        entries.find(|(server, _)| host(server) == host(registry)).map(|(_, entry)| entry)
    }
}

/// A client for requests with credentials. bollard encodes them in the wrong base64 alphabet, so the
/// engine would silently drop a password with `?`, `>` or `~` in certain places.
pub fn client(docker: &Docker) -> Docker {
    docker.clone().with_request_modifier(|mut request| {
        for name in ["x-registry-auth", "x-registry-config"] {
            let Some(header) = request.headers_mut().get_mut(name) else { continue };
            let text = header.to_str().unwrap_or_default().replace('+', "-").replace('/', "_");
            if let Ok(corrected) = text.parse() {
                *header = corrected;
            }
        }
        request
    })
}

/// Older logins are filed under a whole URL.
fn host(server: &str) -> &str {
    let bare = server.split_once("://").map_or(server, |(_, rest)| rest);
    match bare.split_once('/').map_or(bare, |(host, _)| host) {
        "index.docker.io" | "registry-1.docker.io" => HUB,
        host => host,
    }
}

fn stored(entry: &Value) -> Option<DockerCredentials> {
    let field = |name: &str| entry[name].as_str().filter(|it| !it.is_empty()).map(str::to_owned);
    let pair = field("auth").and_then(|auth| String::from_utf8(STANDARD.decode(auth).ok()?).ok());
    let (username, password) = pair.as_deref().and_then(|pair| pair.split_once(':')).unzip();
    let found = DockerCredentials {
        username: username.map(str::to_owned).or_else(|| field("username")),
        password: password.map(str::to_owned).or_else(|| field("password")),
        identitytoken: field("identitytoken"),
        registrytoken: field("registrytoken"),
        ..DockerCredentials::default()
    };
    (found != DockerCredentials::default()).then_some(found)
}

fn ask(helper: &str, server: &str) -> Result<Option<DockerCredentials>, String> {
    let program = format!("docker-credential-{helper}");
    let call = || {
        let mut command = Command::new(&program);
        command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        // One that does not read its input still has an answer.
        let _ = child.stdin.take().map(|mut input| input.write_all(server.as_bytes()));
        child.wait_with_output()
    };
    let output = call().map_err(|error| format!("cannot run {program}: {error}"))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let has_none = said.contains("credentials not found");
        return if has_none { Ok(None) } else { Err(format!("{program} failed: {}", said.trim())) };
    }
    let answer: Value = serde_json::from_slice(&output.stdout)
        .map_err(|_| format!("{program} did not answer in JSON"))?;
    let [username, secret] = ["Username", "Secret"].map(|key| answer[key].as_str().map(Into::into));
    Ok(Some(if answer["Username"] == "<token>" {
        DockerCredentials { identitytoken: secret, ..DockerCredentials::default() }
    } else {
        DockerCredentials { username, password: secret, ..DockerCredentials::default() }
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn logins() -> Logins {
        let auth = |pair: &str| serde_json::json!({ "auth": STANDARD.encode(pair) });
        Logins(serde_json::json!({
            "auths": { HUB_SERVER: auth("hub:a:b"), "https://a.example/v1/": auth("a:1"), "b.example": {} },
            "credHelpers": { "c.example": "that-is-not-installed" },
        }))
    }

    #[test]
    fn a_registry_gets_its_own_login_and_no_other() {
        let password = |registry| logins().find(registry).unwrap().and_then(|it| it.password);
        assert_eq!(password(HUB).as_deref(), Some("a:b"));
        assert_eq!(password("a.example").as_deref(), Some("1"));
        assert_eq!((password("b.example"), password("a.example:5000")), (None, None));
        assert!(logins().find("c.example").unwrap_err().contains("docker-credential-that-is"));
    }

    #[test]
    fn a_build_is_not_given_logins_that_it_has_no_use_for() {
        assert_eq!(logins().for_build("FROM rust").into_keys().collect::<Vec<_>>(), [HUB_SERVER]);
        assert!(logins().for_build("FROM a.example/rust").contains_key("a.example"));
    }
}
