//! Copilot CLI, which reads Claude Code's hook file but speaks its own dialect through it.

use serde_json::json;

use super::{Commands, Context, File, Hooks, Profile, entry, in_tool_name, tool};
use crate::{
    Component, Kind,
    front_matter::Markdown,
    render::{Agent, Servers},
    spec::{Object, Server},
    templates::template,
    vars::{self, Piece, ROOT},
};

const PATH: (&str, &str) = ("path", "file_path");

pub(super) static PROFILE: Profile = Profile {
    folder: ".github/plugin",
    manifest: File {
        path: ".github/plugin/plugin.json",
        template: template!("copilot/plugin.json"),
    },
    // Copilot reads the marketplace file of Claude Code.
    marketplace: Some(File {
        path: ".claude-plugin/marketplace.json",
        template: template!("claude/marketplace.json"),
    }),
    mcp: Some(File { path: ".github/plugin/mcp.json", template: template!("common/mcp.json") }),
    default_mcp: &[".mcp.json"],
    disturbing: &[],
    loads: &[Kind::Skill, Kind::Agent, Kind::Rule],
    points_at: &[Kind::Skill, Kind::Command, Kind::Agent],
    commands: Commands::Skills,
    context: Context::Rules,
    markdown_root: None,
    description_limit: Some(1024),
    skill_keys: &["allowed-tools", "disable-model-invocation"],
    agent,
    server,
    setting: None,
    hooks: Some(Hooks {
        file: File { path: ".github/plugin/hooks.json", template: template!("common/hooks.json") },
        root: ROOT,
        timeout_units_per_second: 1,
        events: &[
            ("SessionStart", "SessionStart", None),
            ("UserPromptSubmit", "UserPromptSubmit", None),
            ("PreToolUse", "PreToolUse", None),
            ("PostToolUse", "PostToolUse", None),
            ("Stop", "Stop", None),
            ("SessionEnd", "SessionEnd", None),
            ("PreCompact", "PreCompact", None),
            ("SubagentStop", "SubagentStop", None),
        ],
        reply: Some(template!("copilot/reply.awk")),
        caveat: None,
        any_server: None,
    }),
    tools: &[
        tool("Bash", &["Bash"], &[]),
        tool("Read", &["Read"], &[PATH]),
        tool("Edit", &["Edit"], &[PATH, ("old_str", "old_string"), ("new_str", "new_string")]),
        // Some models create files with a patch, which Copilot reports as an edit.
        tool("Write", &["Write", "Edit"], &[PATH, ("file_text", "content")]),
        tool("Glob", &["Glob"], &[]),
        tool("Grep", &["Grep"], &[]),
        tool("WebFetch", &["WebFetch"], &[]),
        tool("Skill", &["skill"], &[]),
    ],
    tool_prefix: Some(|server| format!("{}-", in_tool_name(server))),
    features: &[],
};

/// Copilot knows Claude Code's tool names.
fn agent(agent: &Agent, markdown: &mut Markdown, row: &mut Component) {
    agent.drop_model(markdown, row);
    if let Some(tools) = agent.allowed() {
        markdown.set("tools", tools);
    }
}

fn spell(piece: Piece) -> Option<String> {
    matches!(piece, Piece::Root | Piece::Env { .. }).then(|| vars::neutral(piece))
}

fn server(server: &Server, servers: &Servers, row: &mut Component) -> Result<Object, String> {
    let mut object = if let Some((url, headers)) = servers.remote(server, spell)? {
        let transport = if server.sse { "sse" } else { "http" };
        entry(json!({ "type": transport, "url": url, "headers": headers }))
    } else if server.pieces().any(|piece| piece == Piece::Project) {
        return Err("Copilot CLI does not tell a server the project's folder".into());
    } else {
        let run = servers.launch(server, spell, false, row)?;
        entry(json!({ "type": "stdio", "command": run.command, "args": run.args, "env": run.env }))
    };
    object.extend(entry(json!({ "timeout": server.tool_timeout_ms() })));
    Ok(object)
}
