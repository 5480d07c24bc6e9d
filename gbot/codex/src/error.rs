use gbot_socket::Fault;
use serde::Serialize;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub reason: Reason,
    pub message: String,
    /// The daemon's own words, if it refused.
    pub detail: Option<String>,
}

/// The stable `reason` of JSON output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    HandshakeFailed,
    UnknownThread,
    UnknownTurn,
    ExternalOwner,
    Archived,
    /// For callers that check where a thread works.
    CwdMismatch,
    Busy,
    UnknownStatus,
    /// The turn to steer is no longer the running one.
    StaleTurn,
    /// The turn was interrupted before it read the steer.
    SteerLost,
    /// The daemon has the steer, and the turn has not read it yet.
    Pending,
    /// Neither the queue nor the history has the message.
    NoTrace,
    Unsupported,
    /// Any other refusal by the daemon.
    Rejected,
    Transport,
    BadResponse,
    #[serde(untagged)]
    NoRoute(Fault),
}

/// The daemon gives nearly every refusal the same code, so only its words tell them apart.
const REFUSALS: &[(&[&str], Reason, &str)] = &[
    (
        &["invalid session id", "invalid thread id", "no rollout found", "thread not loaded"],
        Reason::UnknownThread,
        "Codex has no such thread\nhint: `gbot codex list-threads` shows the ids",
    ),
    (&["thread not found"], Reason::UnknownThread, "Codex has not loaded this thread"),
    (&["active writer"], Reason::ExternalOwner, "another Codex process has the thread open"),
    (&["is archived"], Reason::Archived, "the thread is archived\nhint: run `codex unarchive`"),
    (
        &["no active turn to steer", "expected active turn id"],
        Reason::StaleTurn,
        "the turn to steer is not running",
    ),
    (
        &["requires experimentalApi", "unknown variant"],
        Reason::Unsupported,
        "this release of Codex cannot do that\nhint: update Codex and restart its daemon",
    ),
];

impl Reason {
    pub fn error(self, message: impl Into<String>) -> Error {
        Error { reason: self, message: message.into(), detail: None }
    }

    /// Whether the call that failed may have taken effect all the same.
    pub fn leaves_doubt(self) -> bool {
        matches!(self, Self::Transport | Self::BadResponse)
    }
}

impl Error {
    pub(crate) fn refusal(words: &str) -> Self {
        let detail: String = words.chars().take(2048).collect();
        let known = REFUSALS.iter().find(|(signs, ..)| signs.iter().any(|it| detail.contains(it)));
        let error = match known {
            Some((_, reason, message)) => reason.error(*message),
            None => Reason::Rejected.error(format!("Codex refused: {detail}")),
        };
        Self { detail: Some(detail), ..error }
    }
}

impl From<gbot_socket::Error> for Error {
    fn from(error: gbot_socket::Error) -> Self {
        let hint = match error.fault {
            Fault::SocketAbsent | Fault::ConnectFailed => {
                "\nhint: open `codex`, or run `codex app-server daemon start`. gbot must run on the \
                 same machine as Codex; a Grok Bot bot uses its shell with the user's machineId"
            }
            _ => "",
        };
        Reason::NoRoute(error.fault).error(format!("cannot reach Codex at {error}{hint}"))
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Reason::BadResponse.error(format!("cannot read what Codex sent: {error}"))
    }
}
