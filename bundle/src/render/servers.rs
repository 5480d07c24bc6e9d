//! MCP servers: what all hosts' entries have in common.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Rendering, data_folder, json_file, members};
use crate::{
    Component, Host, Kind, Launch,
    spec::{Object, Server, Spec, admits, merge},
    tree::rel,
    vars::{self, Piece, pieces, respell, shell_word},
};

/// Keys of one host's entry without which the server cannot be logged in to.
const LOGIN_KEYS: [&str; 3] = ["auth", "oauth", "headersHelper"];

type Remote = (String, BTreeMap<String, String>);

/// Spells servers for one host.
pub(crate) struct Servers<'a> {
    pub spec: &'a Spec,
    pub host: Host,
}

impl Server {
    pub(crate) fn texts(&self) -> impl Iterator<Item = &String> {
        let words = self.command.iter().chain(&self.args).chain(&self.cwd).chain(&self.url);
        words.chain(self.env.values()).chain(self.headers.values())
    }

    pub(crate) fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let words = self.command.iter_mut().chain(&mut self.args).chain(&mut self.cwd);
        words.chain(&mut self.url).chain(self.env.values_mut()).chain(self.headers.values_mut())
    }

    pub(crate) fn pieces(&self) -> impl Iterator<Item = Piece<'_>> {
        self.texts().flat_map(|text| pieces(text)).map(|(piece, _)| piece)
    }

    pub(crate) fn tool_timeout_ms(&self) -> Option<u64> {
        self.tool_timeout.map(|seconds| u64::from(seconds) * 1000)
    }
}

impl Servers<'_> {
    /// The host's entry for `server`, or why there can be none.
    pub fn entry(&self, server: &Server, row: &mut Component) -> Result<Object, String> {
        let own = server.host.get(&self.host).map(|raw| &raw.0);
        let replaces =
            |own: &&Object| ["command", "url", "httpUrl"].iter().any(|k| own.contains_key(*k));
        if let Some(own) = own.filter(replaces) {
            return Ok(own.clone());
        }
        if server.command.is_none() && server.url.is_none() {
            return Err("it is described only in another host's form".into());
        }
        let profile = self.host.profile();
        let mut neutral = server.clone();
        for text in neutral.texts_mut() {
            *text = respell(text, |piece| match piece {
                Piece::Setting(key) if profile.setting.is_none() => {
                    Some(self.setting_as_variable(key))
                }
                other => Some(vars::neutral(other)),
            });
        }
        let mut entry = (profile.server)(&neutral, self, row)?;
        if let Some(own) = own {
            merge(&mut entry, own);
        }
        Ok(entry)
    }

    pub fn setting_as_variable(&self, key: &str) -> String {
        let default = self.spec.settings.get(key).and_then(|setting| setting.default.as_deref());
        vars::variable(&vars::setting_variable(key), default.filter(|d| !d.contains(['}', '$'])))
    }

    /// The URL and headers of a remote server. `spell` knows what the host expands.
    pub fn remote(
        &self,
        server: &Server,
        spell: impl Fn(Piece) -> Option<String>,
    ) -> Result<Option<Remote>, String> {
        let text = |text: &str| -> Result<String, String> {
            let spelt = pieces(text).map(|(piece, as_is)| match piece {
                Piece::Text(text) => Ok(text.to_owned()),
                Piece::Env { default: Some(default), .. } => {
                    Ok(spell(piece).unwrap_or(default.into()))
                }
                _ => spell(piece)
                    .ok_or_else(|| format!("{} cannot fill in {as_is} there", self.host)),
            });
            spelt.collect()
        };
        let Some(url) = &server.url else { return Ok(None) };
        let headers = server.headers.iter().map(|(name, value)| Ok((name.clone(), text(value)?)));
        Ok(Some((text(url)?, headers.collect::<Result<_, String>>()?)))
    }

    /// How to start a local server. What the host cannot expand, a shell does.
    pub fn launch(
        &self,
        server: &Server,
        spell: impl Fn(Piece) -> Option<String>,
        has_cwd: bool,
        row: &mut Component,
    ) -> Result<Launch, String> {
        let command = server.command.as_ref().ok_or("it has no command")?;
        let is_spelt = |piece| matches!(piece, Piece::Text(_)) || spell(piece).is_some();
        if server.pieces().all(is_spelt) && (has_cwd || server.cwd.is_none()) {
            let text = |text: &String| respell(text, &spell);
            return Ok(Launch {
                command: text(command),
                args: server.args.iter().map(text).collect(),
                env: server.env.iter().map(|(name, value)| (name.clone(), text(value))).collect(),
                cwd: server.cwd.as_ref().map(text),
            });
        }
        row.translate("it starts through `sh`, which sets up what the host cannot");
        let data = format!("\"$HOME\"/{}", shell_word(&data_folder(&self.spec.name)));
        // What the host expands arrives as an argument, so that the shell never parses it.
        let mut passed = Vec::new();
        let mut word = |text: &str| -> String {
            let parts = pieces(text).map(|(piece, _)| match (piece, spell(piece)) {
                (Piece::Text(text), _) => shell_word(text),
                (_, Some(spelling)) => {
                    passed.push(spelling);
                    format!("\"$a{}\"", passed.len())
                }
                (Piece::Data, _) => data.clone(),
                (Piece::Env { name, default: Some(default) }, _) => {
                    format!("\"${{{name}:-{}}}\"", in_double_quotes(default))
                }
                (Piece::Env { name, .. }, _) => format!("\"${name}\""),
                _ => "\"$started_in\"".to_owned(),
            });
            Some(parts.collect::<String>()).filter(|word| !word.is_empty()).unwrap_or("''".into())
        };
        let mut steps = vec!["started_in=$PWD".to_owned()];
        if server.pieces().any(|piece| piece == Piece::Data) {
            steps.push(format!("mkdir -p {}", word("${PLUGIN_DATA}")));
        }
        steps.extend(server.cwd.iter().map(|cwd| format!("cd {}", word(cwd))));
        let words = [command].into_iter().chain(&server.args).map(|text| word(text));
        steps.push(format!("set -- {}", words.collect::<Vec<_>>().join(" ")));
        let env =
            server.env.iter().map(|(name, value)| format!("{}={}", shell_word(name), word(value)));
        let env = env.collect::<Vec<_>>().join(" ");
        steps.extend((!env.is_empty()).then(|| format!("export {env}")));
        let names = (1..=passed.len()).map(|number| format!("a{number}=$1 && shift"));
        let script =
            names.chain(steps).chain(["exec \"$@\"".into()]).collect::<Vec<_>>().join(" && ");
        let args = ["-c".into(), script, "sh".into()].into_iter().chain(passed).collect();
        Ok(Launch { command: "sh".into(), args, env: BTreeMap::new(), cwd: None })
    }
}

fn in_double_quotes(text: &str) -> String {
    text.replace('\\', r"\\").replace('"', "\\\"").replace('`', "\\`")
}

impl Rendering<'_> {
    /// Writes the MCP file, and returns what the manifest says of servers.
    pub(super) fn servers(&mut self) -> Object {
        let (spec, host) = (&self.plugin.spec, self.host);
        let (mut entries, mut channels) = (Object::new(), Vec::new());
        for (name, server) in spec.servers.iter().filter(|(_, server)| admits(&server.hosts, host))
        {
            let mut row = Component::new(Kind::Server, name);
            match (Servers { spec, host }).entry(server, &mut row) {
                Ok(entry) => {
                    note_foreign_keys(server, host, &mut row);
                    let entry = Value::from(entry);
                    if let Ok(launch) = serde_json::from_value::<Launch>(entry.clone()) {
                        self.uses_data |= launch.args.concat().contains(&data_folder(&spec.name));
                        self.facts.servers.insert(name.clone(), launch);
                    }
                    entries.insert(name.clone(), entry);
                    channels.extend(server.channel.then_some(name));
                }
                Err(reason) => row.lose(reason),
            }
            self.facts.components.push(row);
        }
        let mut context = members(json!({ "servers": entries, "channels": channels }));
        let file = host.profile().mcp.filter(|_| !entries.is_empty());
        if let Some(file) = file {
            self.files.insert(rel(file.path), json_file(file.template.object(&context)));
        }
        context.insert("mcp_file".into(), json!(file.map(|file| format!("./{}", file.path))));
        context
    }
}

fn note_foreign_keys(server: &Server, host: Host, row: &mut Component) {
    if server.channel && host != Host::Claude {
        row.translate("its tools work, but only Claude Code takes messages from a channel");
    }
    if server.host.contains_key(&host) {
        return;
    }
    for (owner, raw) in &server.host {
        if let Some(key) = LOGIN_KEYS.iter().find(|key| raw.0.contains_key(**key)) {
            row.lose(format!(
                "it is listed without its `{key}` settings, which only {owner} reads"
            ));
        }
    }
}
