//! The logins that `docker login` saved. The engine has no credentials of its own, and takes them with each request.

use std::collections::HashMap;

use bollard::Docker;
use bollard::auth::DockerCredentials;
use docker_credential::{CredentialRetrievalError, DockerCredential, get_credential_from_reader};
use serde_json::{Value, json};

use super::reference::HUB;
use crate::os::debug_log;
use crate::sandbox::docker::endpoint;

/// The name under which the docker CLI files a login to Docker Hub.
const HUB_SERVER: &str = "https://index.docker.io/v1/";

/// The user's Docker config.
pub struct Logins(Value);

impl Logins {
    pub fn of_user() -> Self {
        Self(endpoint::user_config())
    }

    /// Finds the login for a registry. The error is why a credential helper gave no answer.
    pub fn find(&self, registry: &str) -> Result<Option<DockerCredentials>, String> {
        let server = if host(registry) == HUB { HUB_SERVER } else { registry };
        let helper = self.entry("credHelpers", registry).unwrap_or(&self.0["credsStore"]);
        let found = match helper.as_str().filter(|helper| !helper.is_empty()) {
            Some(helper) => ask_helper(helper, server)?,
            None => None,
        };
        let found = found.or_else(|| stored(self.entry("auths", registry)?, server));
        Ok(found.map(|found| DockerCredentials { serveraddress: Some(server.into()), ..found }))
    }

    /// Finds the logins, by server, for Docker Hub and each registry that `dockerfile` mentions.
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

/// Makes a client for requests with credentials. bollard encodes them in the wrong base64 alphabet, so the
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

/// Extracts the host of a server, since older logins are filed under a whole URL.
fn host(server: &str) -> &str {
    let bare = server.split_once("://").map_or(server, |(_, rest)| rest);
    match bare.split_once('/').map_or(bare, |(host, _)| host) {
        "index.docker.io" | "registry-1.docker.io" => HUB,
        host => host,
    }
}

/// Reads an entry of `auths`. Its fields are tried apart, since an empty or stale one must not hide the rest.
fn stored(entry: &Value, server: &str) -> Option<DockerCredentials> {
    let field = |name: &str| entry[name].as_str().filter(|value| !value.is_empty());
    let choices = [
        json!({ "identitytoken": field("identitytoken") }),
        json!({ "auth": field("auth") }),
        json!({ "username": field("username"), "password": field("password") }),
    ];
    let mut configs = choices.iter().map(|entry| json!({ "auths": { server: entry } }));
    let found = configs.find_map(|config| look_up(&config, server).ok());
    let registrytoken = field("registrytoken").map(str::to_owned);
    let found = DockerCredentials { registrytoken, ..found.unwrap_or_default() };
    (found != DockerCredentials::default()).then_some(found)
}

fn ask_helper(helper: &str, server: &str) -> Result<Option<DockerCredentials>, String> {
    let program = format!("docker-credential-{helper}");
    match debug_log::timed(&program, || look_up(&json!({ "credsStore": helper }), server)) {
        Ok(found) => Ok(Some(found)),
        Err(CredentialRetrievalError::HelperFailure { stdout, stderr, .. }) => {
            let output = stdout + &stderr;
            let has_none = output.contains("credentials not found");
            if has_none { Ok(None) } else { Err(format!("{program} failed: {}", output.trim())) }
        }
        Err(CredentialRetrievalError::MalformedHelperResponse) => {
            Err(format!("{program} did not answer in JSON"))
        }
        Err(_) => Err(format!("cannot run {program}")),
    }
}

/// Looks `server` up in a config with a single source. Given a whole config, `docker_credential` would
/// prefer `auths` to `credsStore`, unlike the docker CLI, and would not say which helper failed to run.
fn look_up(config: &Value, server: &str) -> Result<DockerCredentials, CredentialRetrievalError> {
    let empty = DockerCredentials::default();
    Ok(match get_credential_from_reader(config.to_string().as_bytes(), server)? {
        DockerCredential::IdentityToken(token) => {
            DockerCredentials { identitytoken: Some(token), ..empty }
        }
        DockerCredential::UsernamePassword(username, password) => {
            DockerCredentials { username: Some(username), password: Some(password), ..empty }
        }
    })
}

#[cfg(test)]
mod tests {
    use base64::Engine as _;
    use base64::engine::general_purpose::STANDARD;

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
        let password = |registry| logins().find(registry).unwrap().and_then(|login| login.password);
        assert_eq!(password(HUB).as_deref(), Some("a:b"));
        assert_eq!(password("a.example").as_deref(), Some("1"));
        assert_eq!((password("b.example"), password("a.example:5000")), (None, None));
        assert!(logins().find("c.example").unwrap_err().contains("docker-credential-that-is"));
    }

    #[test]
    fn an_empty_field_does_not_hide_a_login() {
        let entry = json!({ "identitytoken": "", "auth": "", "username": "ann", "password": "1" });
        assert_eq!(stored(&entry, "a.example").unwrap().password.as_deref(), Some("1"));
    }

    #[test]
    fn the_credential_store_is_asked_before_a_stored_login() {
        let mut logins = logins();
        logins.0["credsStore"] = "that-is-not-installed".into();
        assert!(logins.find("a.example").is_err());
    }

    #[test]
    fn a_build_is_not_given_logins_that_it_has_no_use_for() {
        assert_eq!(logins().for_build("FROM rust").into_keys().collect::<Vec<_>>(), [HUB_SERVER]);
        assert!(logins().for_build("FROM a.example/rust").contains_key("a.example"));
    }
}
