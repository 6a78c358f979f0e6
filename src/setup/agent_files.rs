//! `init --agents`: the skill, the MCP entry and the hooks, merged into what the project has.

use anyhow::Result;
use serde_json::{Map, Value, json};

use crate::model::problem::problem;
use crate::os::{file, text};
use crate::ui::action_log::{ActionLog, StepKind};
use crate::workspace::Workspace;

const SKILL: &str = include_str!("../../templates/agents/skill.md");
/// Claude Code reads the first, and Codex and Gemini CLI the second.
const SKILLS: [&str; 2] =
    [".claude/skills/cargo-keep/SKILL.md", ".agents/skills/cargo-keep/SKILL.md"];
const SERVERS: &str = ".mcp.json";
const SETTINGS: &str = ".claude/settings.json";

type Object = Map<String, Value>;

/// Every file is read before any is written, so one that cannot be merged leaves them all as they were.
pub fn install(workspace: &Workspace<'_>, log: &mut ActionLog) -> Result<()> {
    let manifest =
        (!workspace.project.workspace.is_empty()).then(|| workspace.project.in_tree("Cargo.toml"));
    let mut planned = vec![
        (SERVERS, merged(workspace, SERVERS, |root| add_server(root, manifest.as_deref()))?),
        (SETTINGS, merged(workspace, SETTINGS, |root| add_hooks(root, manifest.as_deref()))?),
    ];
    for name in SKILLS {
        let is_there = workspace.project.root.join(name).exists();
        planned.push((name, (!is_there).then(|| SKILL.to_owned())));
    }
    for (name, text) in planned {
        // One skills directory is often a link to the other.
        let is_linked = SKILLS.contains(&name)
            && file::first_symlink_ancestor(&workspace.project.root, name).is_some();
        match text {
            Some(_) if is_linked => {
                log.step(StepKind::Skipped, format!("{name}, which lies behind a link"))
            }
            Some(text) => {
                file::write(
                    &file::join_no_symlinks(&workspace.project.root, name)?,
                    text.as_bytes(),
                    file::WriteMode::Durable,
                )?;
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

/// The new text of a JSON file, if `change` alters it. `change` gives `None` if the file has another shape.
fn merged(
    workspace: &Workspace<'_>,
    name: &str,
    change: impl Fn(&mut Object) -> Option<()>,
) -> Result<Option<String>> {
    let full = file::join_no_symlinks(&workspace.project.root, &format!("{name}/"))?
        .components()
        .collect::<std::path::PathBuf>();
    let old = text::decode(&file::read_if_present(&full)?.unwrap_or_default(), name)?;
    let refuse = |why: String| {
        problem(format!("cannot add to {name}: {why}"), "correct it, and run this again")
    };
    let before: Object = match old.trim() {
        "" => Object::new(),
        _ => serde_json::from_str(&old).map_err(|error| refuse(error.to_string()))?,
    };
    let mut after = before.clone();
    change(&mut after)
        .ok_or_else(|| refuse("it is not laid out as Claude Code's settings are".into()))?;
    let new = text::with_line_ends_of(&old, &format!("{:#}\n", Value::from(after.clone())));
    Ok((after != before).then_some(new))
}

fn add_server(root: &mut Object, manifest: Option<&str>) -> Option<()> {
    let args: Vec<String> = ["mcp".into()]
        .into_iter()
        .chain(manifest.map(|at| format!("--manifest-path={at}")))
        .collect();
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
            let mut group =
                Object::from_iter(matcher.map(|tools| ("matcher".into(), tools.into())));
            group.insert(
                "hooks".into(),
                json!([{ "type": "command", "command": format!("{call}{args}") }]),
            );
            groups.push(group.into());
        }
    }
    Some(())
}
