//! `init --agents`: the skill, the MCP entry and the hooks, merged into what the project has.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use toml_edit::{Array, DocumentMut, Item, Table, value};

use crate::model::problem::problem;
use crate::os::{file, text, user_file};
use crate::ui::action_log::{ActionLog, StepKind};
use crate::workspace::Workspace;

const SKILL: &str = include_str!("../../templates/agents/skill.md");
/// The paths of the skill. Claude Code reads the first, and Codex and Gemini CLI the second.
const SKILLS: [&str; 2] =
    [".claude/skills/cargo-keep/SKILL.md", ".agents/skills/cargo-keep/SKILL.md"];
const OTHER_SHAPE: &str = "it is not laid out as the agent's settings are";

type Object = Map<String, Value>;

/// A file, with the bytes that it had and its new text if that differs.
struct FileUpdate {
    name: &'static str,
    old: Option<Vec<u8>>,
    new: Option<String>,
}

/// Every file is read before any is written, so one that cannot be merged leaves them all as they were.
pub fn install(workspace: &Workspace<'_>, log: &mut ActionLog) -> Result<()> {
    let project = &workspace.project;
    let root = &project.root;
    let manifest = project.workspace.join("Cargo.toml");
    let mut args = vec!["mcp".to_owned()];
    args.extend((!project.workspace.is_empty()).then(|| format!("--manifest-path={manifest}")));
    let hooks = |top: &str, tools: &'static str| {
        let stop = format!(" --manifest-path \"{top}\"/{}", text::shell_word(&manifest));
        move |old: &str| merge_json(old, |json| add_hooks(json, tools, &stop))
    };
    let settings = [
        update(root, ".mcp.json", |old| merge_json(old, |json| add_server(json, &args)))?,
        update(
            root,
            ".claude/settings.json",
            hooks("$CLAUDE_PROJECT_DIR", "Edit|Write|MultiEdit|NotebookEdit|Bash"),
        )?,
        update(
            root,
            ".codex/hooks.json",
            hooks("$(git rev-parse --show-toplevel)", "apply_patch|Bash"),
        )?,
        update(root, ".codex/config.toml", |old| merge_codex_config(old, &args))?,
    ];
    let skills = SKILLS.map(|name| FileUpdate {
        name,
        old: None,
        new: (!root.join(name).exists()).then(|| SKILL.to_owned()),
    });
    for FileUpdate { name, old, new } in settings.into_iter().chain(skills) {
        match new {
            // One skills directory is often a symlink to the other.
            Some(_)
                if SKILLS.contains(&name) && file::first_symlink_ancestor(root, name).is_some() =>
            {
                log.step(StepKind::Skipped, format!("{name}, which lies behind a symlink"))
            }
            Some(new) => {
                user_file::replace_text(
                    &file::join_no_symlinks(root, name)?,
                    old.as_deref(),
                    &new,
                )?;
                log.step(StepKind::Wrote, name);
            }
            None => log.step(StepKind::Unchanged, name),
        }
    }
    log.help.push(
        "for an agent in a cloud sandbox, put these lines in its set-up script:\n  \
         cargo install --locked --git URL cargo-keep\n  cargo fetch\n\
         if `cargo keep doctor` finds no sandbox there, also set CARGO_KEEP_SANDBOX=local"
            .into(),
    );
    Ok(())
}

/// `merge` gives the new text of the file, or `None` if it has all that is needed.
fn update(
    root: &Path,
    name: &'static str,
    merge: impl Fn(&str) -> Result<Option<String>>,
) -> Result<FileUpdate> {
    let path = file::join_no_symlinks(root, &format!("{name}/"))?;
    let old = file::read_if_present(path.components().as_path())?;
    let text = text::decode(old.as_deref().unwrap_or_default(), name)?;
    let new = merge(&text).map_err(|why| {
        problem(format!("cannot add to {name}: {why}"), "correct it, and run this again")
    })?;
    Ok(FileUpdate { name, old, new: new.map(|new| text::with_line_ends_of(&text, &new)) })
}

/// `add` gives `None` if the file has another shape.
fn merge_json(old: &str, add: impl Fn(&mut Object) -> Option<()>) -> Result<Option<String>> {
    let before: Object =
        if old.trim().is_empty() { Object::new() } else { serde_json::from_str(old)? };
    let mut after = before.clone();
    add(&mut after).context(OTHER_SHAPE)?;
    Ok((after != before).then(|| format!("{:#}\n", Value::from(after))))
}

fn merge_codex_config(old: &str, args: &[String]) -> Result<Option<String>> {
    let mut config: DocumentMut = old.parse()?;
    let before = config.to_string();
    let server = Table::from_iter([
        ("command", value("cargo-keep")),
        ("args", value(Array::from_iter(args))),
    ]);
    for (table, key, item) in [
        ("features", "codex_hooks", value(true)),
        ("mcp_servers", "cargo-keep", Item::Table(server)),
    ] {
        let mut new = Table::new();
        new.set_implicit(true);
        let table = config
            .entry(table)
            .or_insert(Item::Table(new))
            .as_table_like_mut()
            .context(OTHER_SHAPE)?;
        if !table.contains_key(key) {
            table.insert(key, item);
        }
    }
    Ok(Some(config.to_string()).filter(|after| *after != before))
}

fn add_server(root: &mut Object, args: &[String]) -> Option<()> {
    let servers = root.entry("mcpServers").or_insert(json!({})).as_object_mut()?;
    servers.entry("cargo-keep").or_insert(json!({ "command": "cargo-keep", "args": args }));
    Some(())
}

/// `tools` matches the tools that can write, and `stop` has the arguments of the Stop hook.
fn add_hooks(root: &mut Object, tools: &str, stop: &str) -> Option<()> {
    let hooks = root.entry("hooks").or_insert(json!({})).as_object_mut()?;
    for (event, name, args, matcher) in
        [("PreToolUse", "pre-tool-use", "", Some(tools)), ("Stop", "stop", stop, None)]
    {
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
