//! Finding an engine, and the image environment.

pub mod images;
mod servers;

use base64::Engine as _;
use sha2::Digest as _;

use crate::services::fixtures;
use crate::support::{BUG, FIX, Files, MANIFEST, Repo, World, has_tool, wait_until};
use images::{Tag, docker, printed};
use servers::{Mock, Proxy, Registry, TlsProxy};

const CONFIG: &str = ".keep/config.toml";

pub fn world() -> Option<World> {
    World::docker().filter(|_| has_tool("docker"))
}

/// The usual crate, whose engine is behind a proxy, with `setting` as its config.
fn remote(world: &World, setting: &str, files: Files) -> (Repo, Proxy) {
    let (repo, proxy) = (world.committed(files), Proxy::start());
    repo.put(CONFIG, setting);
    (repo.with("DOCKER_HOST", &proxy.endpoint), proxy)
}

/// What `ps -a`, `volume ls` or `images` lists under the label of `repo`.
pub fn held(repo: &Repo, listing: &str) -> String {
    let mut caches = std::fs::read_dir(repo.keep_home.join("cache/checkouts")).unwrap();
    let label = &sha256(caches.next().unwrap().unwrap().path().to_str().unwrap())[..16];
    printed(&mut docker(&format!("{listing} -q --filter label=cargo-keep.checkout={label}")))
}

/// The engine removes a run's containers after the run has returned.
pub fn at_rest(repo: &Repo) -> &Repo {
    wait_until("the containers were gone", || held(repo, "ps -a").is_empty());
    repo
}

fn sha256(text: &str) -> String {
    sha2::Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Passes only in a well isolated container with a pristine copy, and then spoils the copy.
const INSPECTOR: &str = r#"
mod generated;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
pub fn double(n: u32) -> u32 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    assert!(status.contains("Uid:\t65534") && status.contains("CapBnd:\t0000000000000000"), "{status}");
    assert!(fs::read_to_string("/proc/net/route").unwrap().lines().count() < 2);
    std::net::TcpListener::bind("localhost:0").unwrap();
    assert!(std::env::var("FROM_THE_IMAGE").is_ok());
    for folder in ["/", "/keep/target", "/keep/tools/build", "/keep/vendor"] {
        assert_eq!(fs::write(format!("{folder}/x"), "").unwrap_err().raw_os_error(), Some(30), "{folder}");
    }
    fs::write("/tmp/x", "").unwrap();
    assert!(std::process::Command::new("./script").status().unwrap().success());
    let large = fs::read("link").unwrap();
    assert!(large.len() == 9 << 20 && large[0] == large[large.len() - 1]);

    assert_eq!(fs::read_to_string("data/edited").unwrap(), "before");
    fs::write("data/edited", "after!").unwrap();
    fs::remove_file("data/removed").unwrap();
    fs::create_dir("left").unwrap();
    fs::write("left/behind", "").unwrap();
    for folder in ["left", "data"] {
        fs::set_permissions(folder, Permissions::from_mode(0)).unwrap();
    }
    generated::double(n)
}
"#;

const GENERATOR: &str = r#"fn main() {
    println!("cargo:rerun-if-changed=double.in");
    std::fs::copy("double.in", "src/generated.rs").unwrap();
}"#;

#[test]
fn a_volume_is_put_right_before_each_run_at_the_cost_of_what_changed() {
    let Some(world) = world() else { return };
    let image = images::rust();
    let files = [
        ("src/lib.rs", INSPECTOR),
        ("build.rs", GENERATOR),
        ("double.in", BUG),
        ("data/edited", "before"),
        ("data/removed", ""),
        ("script", "#!/bin/sh\n"),
    ];
    let (repo, proxy) = remote(&world, &format!("image = '{}'", image.0), &files);
    repo.put("large", &"a".repeat(9 << 20)).link("link", "large").pin("tests/twice.rs");
    repo.put("double.in", FIX).keep("check").exits(0).says(&image.0);

    // Only the volume shows that the build script's file was taken away, so that it must run again.
    let sent = proxy.measure(|| drop(repo.keep("check --no-cache").exits(0)));
    assert!(sent < 100 << 10, "{sent} bytes were sent");
    repo.put("double.in", BUG).keep("check").exits(1).says("49");

    proxy.cut_after(6 << 20);
    repo.put("double.in", FIX).put("large", &"b".repeat(9 << 20));
    repo.keep("check").exits(2).says("went away");
    repo.keep("check").exits(0);

    at_rest(&repo);
    let volumes = held(&repo, "volume ls");
    let pruned = volumes.lines().find(|name| name.ends_with("-tools")).unwrap();
    assert_eq!(printed(&mut docker(&format!("volume rm {pruned}"))), pruned);
    repo.keep("check --no-cache").exits(0);
    assert_eq!(held(&repo, "volume ls").lines().count(), volumes.lines().count());

    at_rest(&repo).keep("clean").exits(0).says("4 objects");
    assert!(image.exists());
}

#[test]
fn each_revision_of_a_git_dependency_reaches_the_volume() {
    let Some(world) = world() else { return };
    let image = images::rust();
    let inner = MANIFEST.replace("maths", "inner");
    let dependency = world.dir("inner", &[("Cargo.toml", &inner)]);
    dependency.git("init -q");
    let [buggy, fixed] = [BUG, FIX].map(|source| {
        let revision = dependency.put("src/lib.rs", source).commit().git("rev-parse HEAD");
        let url = format!("file://{}", dependency.path.display());
        format!("{MANIFEST}[dependencies]\ninner = {{ git = '{url}', rev = '{revision}' }}\n")
    });
    let files = [("Cargo.toml", buggy.as_str()), ("src/lib.rs", "pub use inner::double;\n")];
    let (repo, _proxy) = remote(&world, &format!("image = '{}'", image.0), &files);
    let repo = repo.with("CARGO_HOME", world.path().join("cargo").to_str().unwrap());
    repo.pin("tests/twice.rs");
    repo.put("Cargo.toml", &fixed).keep("check").exits(0);
    // With a build cache, cargo would not look at the earlier revision's source again.
    at_rest(&repo);
    docker(&format!("volume rm {}", held(&repo, "volume ls"))).output().unwrap();
    repo.put("Cargo.toml", &buggy).keep("check").exits(1).says("49");
    repo.keep("clean").exits(0);
}

#[test]
fn services_run_beside_an_image_on_an_engine_that_cannot_see_our_files() {
    let Some(world) = world().filter(|_| has_tool(fixtures::REDIS)) else { return };
    let (image, redis) = (images::rust(), fixtures::redis(&world, &[]));
    let config = format!("image = '{}'\n{}{}", image.0, fixtures::cache(&redis), fixtures::API);
    let (repo, _proxy) = remote(&world, &config, fixtures::WEB);
    repo.put("tests/twice.rs", &format!("{}{}", fixtures::ASKS_API, fixtures::ASKS_REDIS));
    repo.keep("add tests/twice.rs --json").exits(0).says("49").omits("refused");
    repo.keep("clean").exits(0);
}

#[test]
fn a_dockerfile_is_built_again_only_when_what_it_reads_changes() {
    let Some(world) = world() else { return };
    let base = images::rust();
    let dockerfile = format!("FROM {}\nCOPY factor /\n", base.0);
    let source =
        "pub fn double(n: u32) -> u32 { n * std::fs::read(\"/factor\").unwrap().len() as u32 }";
    let files =
        [("ci/Dockerfile", dockerfile.as_str()), ("ci/factor", "|||"), ("src/lib.rs", source)];
    let (repo, _proxy) = remote(&world, "dockerfile = 'ci/Dockerfile'", &files);
    let first = held(repo.pin("tests/twice.rs"), "images");

    repo.put("ci/unread", "").keep("check").exits(1).says("image from ci/Dockerfile");
    assert_eq!(held(&repo, "images"), first);
    repo.put("ci/factor", "||").keep("check").exits(0);
    let second = held(&repo, "images");
    assert!(second != first && second.lines().count() == 1, "{second}");

    let failing = format!("FROM {}\nRUN echo the last $((1 + 1)) words; exit 3\n", base.0);
    repo.put("ci/Dockerfile", &failing).keep("check").exits(2).says("the last 2 words");

    let users = Tag::unique("");
    docker(&format!("tag {second} {}", users.0)).output().unwrap();
    at_rest(&repo).keep("clean").exits(0).says("5 objects");
    assert!(users.exists() && base.exists());
}

#[test]
fn a_pass_is_not_answered_from_the_record_once_the_tag_names_another_image() {
    let Some(world) = world() else { return };
    let (base, tag, older) = (images::rust(), Tag::unique(""), Tag::unique(""));
    let build = |factor: usize| {
        let dockerfile = format!("FROM {}\nENV FACTOR={factor}\n", base.0);
        let context = world.dir("context", &[("Dockerfile", &dockerfile)]).path;
        let mut build = docker(&format!("build -q -t {} {}", tag.0, context.display()));
        assert!(build.env("DOCKER_BUILDKIT", "0").output().unwrap().status.success());
    };
    let source = "pub fn double(n: u32) -> u32 { n * std::env::var(\"FACTOR\").map_or(0, |it| it.parse().unwrap()) }";
    let repo = world.committed(&[("src/lib.rs", source)]);
    repo.pin("tests/twice.rs").put(CONFIG, &format!("image = '{}'", tag.0));
    build(2);
    repo.keep("check").exits(0);
    repo.keep("check").exits(0).says("cached");
    assert!(docker(&format!("tag {} {}", tag.0, older.0)).status().unwrap().success());
    build(3);
    repo.keep("check").exits(1).says("21");
    at_rest(&repo);
}

#[test]
fn an_image_without_a_usable_toolchain_is_refused_with_the_reason() {
    let Some(world) = world() else { return };
    let base = images::rust();
    let (repo, _proxy) = remote(&world, "dockerfile = 'Dockerfile'", &[]);
    repo.put(
        "Dockerfile",
        &format!("FROM {}\nCOPY rustc /opt/rust/bin/\nCOPY cargo /opt/rust/bin/\n", base.0),
    );
    repo.put("cargo", "not a program");
    for (release, reason) in [("1.59.0", "needs 1.60"), ("1.60.0", "has no `cargo`")] {
        let rustc = format!("#!/bin/sh\necho /opt/rust; echo host: x; echo release: {release}\n");
        repo.put("rustc", &rustc).keep("add tests/twice.rs").exits(2).says(reason);
    }
    assert_eq!(held(&repo, "ps -a"), "");
    repo.keep("clean").exits(0);
}

#[test]
fn a_private_image_is_pulled_with_each_kind_of_login() {
    // In every alignment, the two base64 alphabets differ on it.
    const PASSWORD: &str = "~~~???";
    let Some(world) = world().filter(|_| has_tool("docker-registry") && has_tool("htpasswd"))
    else {
        return;
    };
    let folder = world.dir("registry", &[]);
    let registry = Registry::start(&folder, "ann", PASSWORD);
    let server = &registry.address;
    let auth = base64::engine::general_purpose::STANDARD.encode(format!("ann:{PASSWORD}"));
    let stored = format!(r#"{{"auths": {{"{server}": {{"auth": "{auth}"}}}}}}"#);
    let helper = format!(
        "#!/bin/sh\n[ \"$1 $(cat)\" = 'get {server}' ] && echo '{{\"Username\": \"ann\", \"Secret\": \"{PASSWORD}\"}}'\n"
    );
    folder.put("config.json", &stored).put("docker-credential-test", &helper);

    // It holds no Rust, so the complaint about that shows that it arrived.
    let image = Tag::unique(&format!("{server}/"))
        .import(&[], [(folder.path.join("config.yml"), "/file".into())]);
    let pushed = docker(&format!("push {}", image.0)).env("DOCKER_CONFIG", &folder.path).output();
    assert!(pushed.unwrap().status.success());
    let (repo, _proxy) = remote(&world, &format!("image = '{}'", image.0), &[]);
    let path = format!("{}:{}", folder.path.display(), std::env::var("PATH").unwrap());
    let repo = repo.with("DOCKER_CONFIG", folder.path.to_str().unwrap()).with("PATH", &path);
    for (config, outcome) in [
        ("{}", &*format!("docker login {server}")),
        (r#"{"credsStore": "absent"}"#, "cannot run docker-credential-absent"),
        (r#"{"credsStore": "test"}"#, "has no `rustc`"),
        (
            &format!(r#"{{"credsStore": "absent", "credHelpers": {{"{server}": "test"}}}}"#),
            "has no `rustc`",
        ),
        (&stored, "has no `rustc`"),
    ] {
        image.remove();
        folder.put("config.json", config);
        repo.keep("add tests/twice.rs").exits(2).says(outcome).omits(PASSWORD);
    }

    image.remove();
    repo.put(CONFIG, "dockerfile = 'Dockerfile'").put("Dockerfile", &format!("FROM {}\n", image.0));
    repo.keep("add tests/twice.rs").exits(2).says("has no `rustc`");
    repo.keep("clean").exits(0);
    assert!(image.exists());
}

fn mocked(world: &World, mock: &Mock) -> Repo {
    let repo = world.committed(&[]).with("CARGO_KEEP_SANDBOX", "docker");
    repo.with("DOCKER_HOST", &format!("tcp://{}", mock.address))
}

#[test]
fn a_remote_engine_pulls_one_tag_and_a_late_failure_is_reported() {
    let (world, mock) = (World::local(), Mock::start());
    let repo = mocked(&world, &mock);
    let version = repo.run("rustc", "-V").out;
    let release = version.split(' ').nth(1).unwrap();
    if !release.contains('-') {
        repo.keep("add tests/twice.rs").exits(2).says("a layer broke");
        assert!(
            mock.requests().contains(&format!("fromImage=rust&tag={release}")),
            "{}",
            mock.requests()
        );
    }
    repo.put(CONFIG, "image = 'team/tools'")
        .keep("add tests/twice.rs")
        .exits(2)
        .says("a layer broke");
    assert!(mock.requests().contains("tools&tag=latest"), "{}", mock.requests());
}

#[test]
fn the_engine_is_the_one_that_the_docker_cli_would_use() {
    let (world, mock) = (World::local(), Mock::start());
    let repo = mocked(&world, &mock);
    let config = world.dir("docker", &[("config.json", r#"{"currentContext": "current"}"#)]);
    let stopped = format!("unix://{}/stopped.sock", config.path.display());
    for (name, host) in [("current", &format!("tcp://{}", mock.address)), ("other", &stopped)] {
        let meta = format!(r#"{{"Endpoints": {{"docker": {{"Host": "{host}"}}}}}}"#);
        config.put(&format!("contexts/meta/{}/meta.json", sha256(name)), &meta);
    }
    let repo = repo.with("DOCKER_CONFIG", config.path.to_str().unwrap());
    repo.with("DOCKER_HOST", &stopped).keep("doctor").says("stopped.sock");
    repo.with("DOCKER_HOST", &mock.address).keep("doctor").says("mock at tcp://");
    let repo = repo.with("DOCKER_HOST", "");
    repo.keep("doctor").says("mock at tcp://");
    repo.with("DOCKER_CONTEXT", "other").keep("doctor").says("stopped.sock");
    repo.with("DOCKER_CONTEXT", "gone").keep("doctor").says("`gone` does not exist");

    config.put(&format!("contexts/tls/{}/docker/key.pem", sha256("current")), "");
    repo.keep("doctor").says("https://").says("docker/ca.pem");
}

#[test]
fn an_endpoint_that_wants_tls_or_ssh_is_never_spoken_to_in_the_clear() {
    let (world, mock) = (World::local(), Mock::start());
    let repo = mocked(&world, &mock);
    repo.with("DOCKER_TLS_VERIFY", "1").keep("add tests/twice.rs").exits(2).says("ca.pem");
    let ssh = repo.with("DOCKER_HOST", &format!("ssh://{}", mock.address));
    ssh.keep("add tests/twice.rs").exits(2).says("ssh -NL");
    assert_eq!(mock.requests(), "");
}

#[test]
fn tests_run_in_an_engine_behind_tls_whose_certificate_is_checked() {
    let Some(world) = world().filter(|_| has_tool("openssl")) else { return };
    let [ours, other] = ["ours", "other"].map(|name| world.dir(name, &[]));
    let [proxy, _] = [&ours, &other].map(TlsProxy::start);
    let repo = world.committed(&[(CONFIG, &format!("image = '{}'", images::rust().0))]);
    let with = |certificates: &Repo| {
        let remote = repo.with("DOCKER_HOST", &proxy.endpoint).with("DOCKER_TLS_VERIFY", "1");
        remote.with("DOCKER_CERT_PATH", certificates.path.to_str().unwrap())
    };
    with(&other).keep("add tests/twice.rs").exits(2).says("certificate");
    with(&ours).keep("add tests/twice.rs").exits(0).says("left: 49");
}
