//! Gemini CLI, whose folders are fixed and whose agents have a closed schema.

use serde_json::json;

use super::{Commands, Context, File, Hooks, Profile, Tool, entry, in_tool_name, tool};
use crate::{
    Component, Kind,
    front_matter::Markdown,
    render::{Agent, Servers},
    spec::{Object, Server, Setting},
    templates::template,
    vars::{self, Piece},
};

const ROOT: &str = "${extensionPath}";
const FOLDER: (&str, &str) = ("dir_path", "path");

pub(super) static PROFILE: Profile = Profile {
    folder: ".gemini-plugin",
    manifest: File {
        path: "gemini-extension.json",
        template: template!("gemini/gemini-extension.json"),
    },
    marketplace: None,
    mcp: None,
    default_mcp: &[],
    disturbing: &["hooks/hooks.json"],
    loads: &[Kind::Skill, Kind::Agent],
    points_at: &[],
    commands: Commands::Toml,
    context: Context::Files,
    markdown_root: Some(ROOT),
    description_limit: None,
    skill_keys: &[],
    agent,
    server,
    setting: Some(setting),
    hooks: Some(Hooks {
        file: File { path: "hooks/hooks.json", template: template!("common/hooks.json") },
        root: ROOT,
        timeout_units_per_second: 1000,
        events: &[
            ("SessionStart", "SessionStart", None),
            ("UserPromptSubmit", "BeforeAgent", None),
            ("PreToolUse", "BeforeTool", None),
            ("PostToolUse", "AfterTool", None),
            ("Stop", "AfterAgent", None),
            ("SessionEnd", "SessionEnd", None),
            ("PreCompact", "PreCompress", None),
            ("Notification", "Notification", None),
        ],
        reply: Some(template!("gemini/reply.awk")),
        caveat: None,
        any_server: Some("mcp_.*"),
    }),
    tools: &[
        tool("Bash", &["run_shell_command"], &[]),
        tool("Read", &["read_file"], &[]),
        tool("Write", &["write_file"], &[]),
        tool("Edit", &["replace"], &[("allow_multiple", "replace_all")]),
        tool("Glob", &["glob"], &[FOLDER]),
        tool("Grep", &["grep_search"], &[FOLDER, ("include_pattern", "glob")]),
        tool("LS", &["list_directory"], &[FOLDER]),
        tool("WebSearch", &["google_web_search"], &[]),
        tool("Skill", &["activate_skill"], &[("name", "skill")]),
        Tool { claude: "WebFetch", own: &["web_fetch"], arguments: None },
        Tool { claude: "TodoWrite", own: &["write_todos"], arguments: None },
        Tool { claude: "AskUserQuestion", own: &["ask_user"], arguments: None },
    ],
    tool_prefix: Some(|server| format!("mcp_{}_", in_tool_name(server))),
    features: &[
        ("excludeTools", "", "excluded tools"),
        ("policies", "policies", "policies"),
        ("themes", "", "themes"),
    ],
};

fn agent(agent: &Agent, markdown: &mut Markdown, row: &mut Component) {
    let is_kept = |key: &str| ["name", "description"].contains(&key);
    if markdown.keys().any(|key| !is_kept(key)) {
        row.translate(
            "Gemini CLI takes only its name, its description and the tools that it has too",
        );
    }
    markdown.retain(is_kept);
    let Some(allowed) = agent.allowed() else { return };
    let own = |name: &String| match PROFILE.tools.iter().find(|tool| tool.claude == name) {
        Some(tool) => Some(tool.own[0].to_owned()),
        None => {
            let (server, tool) = agent.server_tool(name)?;
            Some(format!("mcp_{server}_{}", tool.unwrap_or("*")))
        }
    };
    markdown.set("tools", allowed.iter().filter_map(own).collect::<Vec<_>>());
}

fn server(server: &Server, servers: &Servers, row: &mut Component) -> Result<Object, String> {
    let spell = |piece: Piece| match piece {
        Piece::Root => Some(ROOT.into()),
        Piece::Project => Some("${workspacePath}".into()),
        Piece::Setting(key) => Some(servers.setting_as_variable(key)),
        Piece::Env { .. } => Some(vars::neutral(piece)),
        Piece::Text(_) | Piece::Data => None,
    };
    let mut object = if let Some((url, headers)) = servers.remote(server, spell)? {
        let transport = if server.sse { "sse" } else { "http" };
        entry(json!({ "type": transport, "url": url, "headers": headers }))
    } else {
        let mut run = servers.launch(server, spell, true, row)?;
        // Gemini CLI withholds variables whose names look secret unless the server asks.
        for name in &server.forward_env {
            run.env.entry(name.clone()).or_insert_with(|| vars::variable(name, None));
        }
        entry(json!({ "command": run.command, "args": run.args, "env": run.env, "cwd": run.cwd }))
    };
    object.extend(entry(json!({ "timeout": server.tool_timeout_ms() })));
    Ok(object)
}

fn setting(key: &str, setting: &Setting) -> Object {
    let title = setting.title.as_deref().unwrap_or(key);
    entry(json!({
        "name": title,
        "description": setting.description.as_deref().unwrap_or(title),
        "envVar": vars::setting_variable(key),
        "sensitive": setting.secret.then_some(true),
    }))
}
