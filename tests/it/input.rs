//! Files as editors and shells save them.

use crate::support::*;

const CONFIG: &str = ".keep/config.toml";

/// `text` with CRLF, a byte-order mark, no last newline, blank lines, and as PowerShell writes it.
fn variants(text: &str) -> Vec<Vec<u8>> {
    let crlf = text.replace('\n', "\r\n");
    let utf16 = format!("\u{feff}{crlf}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let others =
        [format!("\u{feff}{text}"), text.trim_end().to_owned(), format!("\n\n{text}\n\n"), crlf];
    others.into_iter().map(String::into_bytes).chain([utf16]).collect()
}

fn each_variant(repo: &Repo, path: &str, text: &str, check: impl Fn()) {
    for bytes in variants(text) {
        std::fs::write(repo.path.join(path), bytes).unwrap();
        check();
    }
}

#[test]
fn a_test_file_and_a_findings_file_give_the_same_candidate_however_they_are_saved() {
    let world = World::local();
    let repo = world.committed(&[]);
    let test = TEST.replace("Doubling", "Verdopplung größer").replace("seven", "größe");
    let is_confirmed = |args: &str| {
        let reply = repo.keep(&format!("add --json {args}")).exits(0);
        let found =
            ["id", "status", "finding"].map(|field| reply.each("candidates", field).concat());
        assert_eq!(found, ["größe", "confirmed", "Verdopplung größer squares."]);
    };
    each_variant(&repo, "tests/größe.rs", &test, || is_confirmed("tests/größe.rs"));
    let findings =
        "{\n\"findings\": [{ \"file\": \"tests/größe.rs\" }],\n\"schema_version\": 1\n}\n";
    each_variant(&repo, "found.json", findings, || is_confirmed("--findings found.json"));
    repo.keep("triage --mark GRÖ=Rea").exits(0).says("größe as real");
}

#[test]
fn the_manifest_means_the_same_however_it_is_saved() {
    let world = World::local();
    let repo = world.green();
    let mut sorted: serde_json::Value = serde_json::from_str(&repo.read(PINS)).unwrap();
    conforms(&sorted, "manifest").unwrap();
    sorted.sort_all_objects();
    each_variant(&repo, PINS, &format!("{sorted:#}\n"), || {
        drop(repo.keep("check").exits(0).says("1 test"))
    });
}

#[test]
fn the_config_means_the_same_however_it_is_saved() {
    let world = World::local();
    let repo = world.green();
    let config =
        "# Größe\ntimeout = 9\n[services.api]\ncommand = 'true'\n[suite]\nargs = ['--lib']\n";
    conforms(&toml::from_str(config).unwrap(), "config").unwrap();
    assert!(conforms(&toml::from_str("timeot = 9").unwrap(), "config").is_err());
    each_variant(&repo, CONFIG, config, || drop(repo.keep("check").exits(2).says("service `api`")));
}

#[test]
fn a_slip_in_an_id_gets_the_nearest_match() {
    let world = World::local();
    let repo = world.green();
    repo.keep("show twcie").exits(2).says("did you mean `twice`?");
}

#[test]
fn a_slip_in_the_manifest_gets_its_file_its_line_and_the_nearest_match() {
    let world = World::local();
    let repo = world.green();
    repo.replace(PINS, "\"finding\"", "\"findnig\"")
        .keep("check")
        .exits(2)
        .says(PINS)
        .says("at line")
        .says("did you mean `finding`?");
}

#[test]
fn a_file_that_is_too_large_is_refused_with_the_limit() {
    let world = World::local();
    let repo = world.committed(&[]);
    std::fs::File::create(repo.path.join("huge")).unwrap().set_len(300 << 20).unwrap();
    repo.keep("add huge").exits(2).says("64 MiB");
    repo.keep("add --findings huge").exits(2).says("64 MiB");
    repo.keep("suite --from-log huge").exits(2).says("256 MiB");
}

#[test]
fn too_many_findings_are_refused_with_the_limit() {
    let world = World::local();
    let repo = world.committed(&[]);
    let many = format!("{{\"schema_version\": 1, \"findings\": [{}{{}}]}}", "{},".repeat(1000));
    repo.keep_with_input("add --findings -", &many).exits(2).says("the limit is 1000");
}

#[test]
fn input_that_is_nested_too_deeply_is_refused() {
    let world = World::local();
    let repo = world.committed(&[]);
    let deep = "[".repeat(100_000);
    repo.keep_with_input("add --findings -", &format!("{{\"findings\": {deep}")).exits(2);
    repo.put("deep.rs", &format!("#[test] fn t() {{ {deep}{} }}", "]".repeat(100_000)));
    repo.keep("add deep.rs").exits(2).says("deep.rs").says("the limit");
    repo.put(CONFIG, &format!("include = {deep}")).keep("status").exits(2).says("config.toml:1");
}
