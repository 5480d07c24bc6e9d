//! Who is sending, as far as the host and the system tell. No input can change it.

use std::path::PathBuf;

use gbot_claude::Registry;
use gbot_grok::text::{head, one_line};

use crate::{Context, EnvelopeInput, Reason, Result};

#[derive(Clone, Default)]
pub struct Caller {
    /// The name that an MCP client gave. `None` is a shell.
    pub client: Option<String>,
    pub codex_thread: Option<String>,
}

/// A message for a live agent, headed by its envelope and its sender.
pub(crate) struct Signed {
    pub id: String,
    pub text: String,
    /// The envelope's fields, for the report.
    pub fields: serde_json::Value,
}

impl Caller {
    pub fn of_shell() -> Self {
        Self { client: None, codex_thread: std::env::var("CODEX_THREAD_ID").ok() }
    }
}

impl Context {
    pub(crate) fn codex_home(&self) -> Result<PathBuf> {
        self.host_folder("CODEX_HOME", ".codex")
    }

    pub(crate) fn claude_registry(&self) -> Result<Registry> {
        Ok(Registry::in_config(&self.host_folder("CLAUDE_CONFIG_DIR", ".claude")?))
    }

    fn host_folder(&self, variable: &str, in_home: &str) -> Result<PathBuf> {
        let folder = self.env.path(variable).or_else(|| Some(self.env.home()?.join(in_home)));
        let unset =
            || Reason::Settings.error(format!("set {variable}, or HOME to an absolute path"));
        Ok(std::path::absolute(folder.ok_or_else(unset)?)?)
    }

    /// The receiver takes whatever comes as its user's words, or as another Claude's.
    pub(crate) fn sign(&self, message: &str, envelope: &EnvelopeInput) -> Result<Signed> {
        let text = crate::ops::send::check_message(message)?;
        let input = EnvelopeInput { envelope: true, ..envelope.clone() };
        let envelope = input.check(&self.env)?;
        let id = uuid::Uuid::new_v4().to_string();
        let text = format!("[Sent through gbot by {}]\n{text}", self.sender());
        let fields = serde_json::json!({
            "messageId": id,
            "correlationId": envelope.correlation_id(&id),
            "replyTo": input.reply_to,
            "hop": envelope.hop,
            "maxHops": envelope.max_hops,
        });
        Ok(Signed { text: envelope.wrap(&text, &id, &self.env), id, fields })
    }

    fn sender(&self) -> String {
        let Caller { client, codex_thread } = &self.caller;
        let tame = |name: &str| head(&one_line(name), 64).replace(['[', ']', '"'], "_");
        let codex = codex_thread.as_deref().filter(|id| !id.is_empty());
        let codex = codex.map(|id| format!("Codex thread {}", tame(id)));
        let claude = || {
            let session = self.claude_registry().ok()?.enclosing()?;
            Some(format!("Claude Code session \"{}\"", tame(session.label())))
        };
        match client.as_deref() {
            None => match Vec::from_iter(codex.into_iter().chain(claude())).join(" and ") {
                agents if agents.is_empty() => "a shell command".into(),
                agents => format!("a shell command under {agents}"),
            },
            Some(client) => {
                let codex = codex.filter(|_| client.starts_with("codex"));
                let known = if client == "claude-code" { claude() } else { codex };
                let agent = known.unwrap_or_else(|| format!("the MCP client \"{}\"", tame(client)));
                format!("{agent}, an agent and not your user")
            }
        }
    }
}
