//! Cursor, as its documentation and schemas describe it.

use serde_json::json;

use super::{Commands, Context, File, Hooks, Profile, entry, tool};
use crate::{
    Component, Kind,
    front_matter::Markdown,
    render::{Agent, Servers},
    spec::{Object, Server, Setting},
    templates::template,
    vars::Piece,
};

const ROOT: &str = "${CURSOR_PLUGIN_ROOT}";
const KINDS: &[Kind] = &[Kind::Skill, Kind::Command, Kind::Agent, Kind::Rule];

pub(super) static PROFILE: Profile = Profile {
    folder: ".cursor-plugin",
    manifest: File {
        path: ".cursor-plugin/plugin.json",
        template: template!("cursor/plugin.json"),
    },
    marketplace: Some(File {
        path: ".cursor-plugin/marketplace.json",
        template: template!("cursor/marketplace.json"),
    }),
    mcp: Some(File { path: ".cursor-plugin/mcp.json", template: template!("common/mcp.json") }),
    default_mcp: &["mcp.json", ".mcp.json"],
    disturbing: &[],
    loads: KINDS,
    points_at: KINDS,
    commands: Commands::Markdown,
    context: Context::Rules,
    markdown_root: None,
    description_limit: None,
    skill_keys: &["disable-model-invocation"],
    agent,
    server,
    setting: Some(setting),
    hooks: Some(Hooks {
        file: File { path: ".cursor-plugin/hooks.json", template: template!("cursor/hooks.json") },
        root: ROOT,
        timeout_units_per_second: 1,
        events: &[
            ("SessionStart", "sessionStart", None),
            (
                "UserPromptSubmit",
                "beforeSubmitPrompt",
                Some("it can block a prompt but adds no context"),
            ),
            ("PreToolUse", "preToolUse", None),
            ("PostToolUse", "postToolUse", None),
            ("Stop", "stop", None),
            ("SessionEnd", "sessionEnd", None),
            ("PreCompact", "preCompact", None),
        ],
        reply: Some(template!("cursor/reply.awk")),
        caveat: Some("this follows Cursor's documentation and was never run in Cursor"),
        any_server: None,
    }),
    tools: &[tool("Bash", &["Shell"], &[])],
    tool_prefix: None,
    features: &[],
};

/// Cursor has no list of tools, only a switch that forbids writing.
fn agent(agent: &Agent, markdown: &mut Markdown, row: &mut Component) {
    agent.drop_model(markdown, row);
    let Some(tools) = agent.allowed() else { return };
    if tools.iter().any(|tool| ["Write", "Edit", "Bash"].contains(&tool.as_str())) {
        row.translate("Cursor does not limit an agent to a list of tools");
    } else {
        markdown.set("readonly", true);
        row.translate("its list of tools becomes `readonly`");
    }
}

fn spell(piece: Piece) -> Option<String> {
    match piece {
        Piece::Root => Some(ROOT.into()),
        Piece::Project => Some("${workspaceFolder}".into()),
        Piece::Setting(key) => Some(format!("${{{key}}}")),
        Piece::Env { name, default: None | Some("") } => Some(format!("${{env:{name}}}")),
        _ => None,
    }
}

fn server(server: &Server, servers: &Servers, row: &mut Component) -> Result<Object, String> {
    if let Some((url, headers)) = servers.remote(server, spell)? {
        let transport = if server.sse { "sse" } else { "http" };
        return Ok(entry(json!({ "type": transport, "url": url, "headers": headers })));
    }
    let run = servers.launch(server, spell, false, row)?;
    Ok(entry(json!({ "command": run.command, "args": run.args, "env": run.env })))
}

fn setting(_: &str, setting: &Setting) -> Object {
    entry(json!({
        "type": "string",
        "title": setting.title,
        "description": setting.description,
        "default": setting.default,
    }))
}
