//! All that rendering knows about each host: one [`Profile`] a module.

mod claude;
mod codex;
mod copilot;
mod cursor;
mod gemini;
mod portable;

use crate::{
    Component, Host, Kind,
    front_matter::Markdown,
    render::{Agent, Servers},
    spec::{Object, Server, Setting},
    templates::Template,
};

pub(crate) struct Profile {
    /// The folder for files that only this host reads.
    pub folder: &'static str,
    pub manifest: File,
    pub marketplace: Option<File>,
    /// `None` if the servers stand in the manifest.
    pub mcp: Option<File>,
    /// Where the host looks for servers when the manifest names no file.
    pub default_mcp: &'static [&'static str],
    /// Generated files that other hosts would misread.
    pub disturbing: &'static [&'static str],
    /// The components that the host loads from Markdown of their own kind.
    pub loads: &'static [Kind],
    /// The components whose folders the manifest can name.
    pub points_at: &'static [Kind],
    pub commands: Commands,
    pub context: Context,
    /// How the host spells the plugin's root in skills and agents, if it expands it.
    pub markdown_root: Option<&'static str>,
    /// The host skips a skill whose description has more characters.
    pub description_limit: Option<usize>,
    /// Claude Code's front matter keys that change how a skill runs and that this host obeys.
    pub skill_keys: &'static [&'static str],
    /// Fits the front matter of another host's agent to this one.
    pub agent: fn(&Agent, &mut Markdown, &mut Component),
    /// The server's entry, or why there can be none.
    pub server: fn(&Server, &Servers, &mut Component) -> Result<Object, String>,
    /// The setting's entry in the manifest, for a host that stores settings.
    pub setting: Option<fn(&str, &Setting) -> Object>,
    pub hooks: Option<Hooks>,
    pub tools: &'static [Tool],
    /// What the names of a server's tools begin with.
    pub tool_prefix: Option<fn(server: &str) -> String>,
    /// What only this host has: the manifest key, the default path, and a name for it.
    pub features: &'static [(&'static str, &'static str, &'static str)],
}

#[derive(Clone, Copy)]
pub(crate) struct File {
    pub path: &'static str,
    pub template: Template,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Commands {
    Markdown,
    Toml,
    Skills,
}

/// How text reaches the model in every session.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Context {
    Rules,
    Files,
    Hook,
    Never,
}

pub(crate) struct Hooks {
    pub file: File,
    pub root: &'static str,
    pub timeout_units_per_second: u64,
    /// Claude Code's name for each event, the host's, and what a hook cannot do there.
    pub events: &'static [(&'static str, &'static str, Option<&'static str>)],
    /// The adapter's `reply` function. Claude Code needs no adapter.
    pub reply: Option<Template>,
    /// Something that the user should know about every hook.
    pub caveat: Option<&'static str>,
    /// A matcher for the tools of all servers.
    pub any_server: Option<&'static str>,
}

/// One of Claude Code's tools on another host.
pub(crate) struct Tool {
    pub claude: &'static str,
    /// The host's names; the first is the nearest.
    pub own: &'static [&'static str],
    /// The host's argument names with Claude Code's. `None` if a hook cannot be given them.
    pub arguments: Option<&'static [(&'static str, &'static str)]>,
}

const fn tool(
    claude: &'static str,
    own: &'static [&'static str],
    arguments: &'static [(&'static str, &'static str)],
) -> Tool {
    Tool { claude, own, arguments: Some(arguments) }
}

impl Host {
    pub(crate) fn profile(self) -> &'static Profile {
        match self {
            Self::Claude => &claude::PROFILE,
            Self::Codex => &codex::PROFILE,
            Self::Cursor => &cursor::PROFILE,
            Self::Gemini => &gemini::PROFILE,
            Self::Copilot => &copilot::PROFILE,
            Self::Portable => &portable::PROFILE,
        }
    }
}

/// The members of a `json!` object, less those that are null or empty.
fn entry(value: serde_json::Value) -> Object {
    let serde_json::Value::Object(mut object) = value else { unreachable!("callers pass objects") };
    object.retain(|_, value| {
        !value.is_null()
            && value.as_array().is_none_or(|items| !items.is_empty())
            && value.as_object().is_none_or(|members| !members.is_empty())
    });
    object
}

/// `name` as hosts spell it inside the name of a tool.
pub(crate) fn in_tool_name(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}
