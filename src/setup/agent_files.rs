//! `init --agents`: the skill, the MCP entry and the hooks, merged into what the project has.

use std::path::Path;

use anyhow::Result;
use serde_json::{Map, Value, json};

use crate::model::problem::problem;
use crate::os::{file, text};
use crate::ui::action_log::{ActionLog, StepKind};
use crate::workspace::Workspace;

const SKILL: &str = include_str!("../../templates/agents/skill.md");
/// The paths of the skill. Claude Code reads the first, and Codex and Gemini CLI the second.
const SKILLS: [&str; 2] =
    [".claude/skills/cargo-keep/SKILL.md", ".agents/skills/cargo-keep/SKILL.md"];
const SERVERS: &str = ".mcp.json";
const SETTINGS: &str = ".claude/settings.json";

type Object = Map<String, Value>;

/// Every file is read before any is written, so one that cannot be merged leaves them all as they were.
pub fn install(workspace: &Workspace<'_>, log: &mut ActionLog) -> Result<()> {
    let project = &workspace.project;
    let root = &project.root;
    let manifest = (!project.workspace.is_empty()).then(|| project.workspace.join("Cargo.toml"));
    let settings = [
        (SERVERS, merged(root, SERVERS, |json| add_server(json, manifest.as_deref()))?),
        (SETTINGS, merged(root, SETTINGS, |json| add_hooks(json, manifest.as_deref()))?),
    ];
    let skills = SKILLS.map(|name| (name, (!root.join(name).exists()).then(|| SKILL.to_owned())));
    for (name, text) in settings.into_iter().chain(skills) {
        match text {
            // One skills directory is often a symlink to the other.
            Some(_)
                if SKILLS.contains(&name) && file::first_symlink_ancestor(root, name).is_some() =>
            {
                log.step(StepKind::Skipped, format!("{name}, which lies behind a link"))
            }
            Some(text) => {
                let path = file::join_no_symlinks(root, name)?;
                file::write(&path, text.as_bytes(), file::WriteMode::Durable)?;
                log.step(StepKind::Wrote, name);
            }
            None => log.step(StepKind::Unchanged, name),
        }
    }
    log.help.push(format!(
        "for an agent in a cloud sandbox with no Docker, put these lines in its set-up script:\n  \
         cargo install --locked cargo-keep@{}  # or: --git URL cargo-keep\n  cargo fetch\n\
         and set CARGO_KEEP_SANDBOX=local in its environment",
        env!("CARGO_PKG_VERSION")
    ));
    Ok(())
}

/// Returns the new text of a JSON file, if `add` alters it. `add` gives `None` if the file has another shape.
fn merged(
    root: &Path,
    name: &str,
    add: impl Fn(&mut Object) -> Option<()>,
) -> Result<Option<String>> {
    let path = file::join_no_symlinks(root, &format!("{name}/"))?;
    let bytes = file::read_if_present(path.components().as_path())?;
    let old = text::decode(&bytes.unwrap_or_default(), name)?;
    let refuse = |why: String| {
        problem(format!("cannot add to {name}: {why}"), "correct it, and run this again")
    };
    let before: Object = match old.trim() {
        "" => Object::new(),
        _ => serde_json::from_str(&old).map_err(|error| refuse(error.to_string()))?,
    };
    let mut after = before.clone();
    add(&mut after)
        .ok_or_else(|| refuse("it is not laid out as Claude Code's settings are".into()))?;
    let new = text::with_line_ends_of(&old, &format!("{:#}\n", Value::from(after.clone())));
    Ok((after != before).then_some(new))
}

fn add_server(root: &mut Object, manifest: Option<&str>) -> Option<()> {
    let mut args = vec!["mcp".to_owned()];
    args.extend(manifest.map(|path| format!("--manifest-path={path}")));
    let servers = root.entry("mcpServers").or_insert(json!({})).as_object_mut()?;
    servers.entry("cargo-keep").or_insert(json!({ "command": "cargo-keep", "args": args }));
    Some(())
}

fn add_hooks(root: &mut Object, manifest: Option<&str>) -> Option<()> {
    let manifest = text::shell_word(manifest.unwrap_or("Cargo.toml"));
    let stop = format!(" --manifest-path \"$CLAUDE_PROJECT_DIR\"/{manifest}");
    let hooks = root.entry("hooks").or_insert(json!({})).as_object_mut()?;
    for (event, name, args, matcher) in [
        ("PreToolUse", "pre-tool-use", "", Some("Edit|Write|MultiEdit|NotebookEdit|Bash")),
        ("Stop", "stop", &stop, None),
    ] {
        let call = format!("cargo-keep hook {name}");
        let groups = hooks.entry(event).or_insert(json!([])).as_array_mut()?;
        if !groups.iter().any(|group| group.to_string().contains(&call)) {
            let hooks = json!([{ "type": "command", "command": format!("{call}{args}") }]);
            groups.push(match matcher {
                Some(tools) => json!({ "matcher": tools, "hooks": hooks }),
                None => json!({ "hooks": hooks }),
            });
        }
    }
    Some(())
}
