use gbot_socket::Fault;
use serde::Serialize;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub reason: Reason,
    pub message: String,
}

/// The stable `reason` of JSON output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    UnknownSession,
    AmbiguousSession,
    /// The sender runs under the session, whose consent settings would therefore not apply.
    OwnSession,
    NoInbox,
    UnknownProtocol,
    MessageSize,
    BadName,
    NameTaken,
    Storage,
    /// The session's settings refuse messages.
    Refused,
    /// The session discarded the message unread.
    Dropped,
    /// It was held, and the user did not let it in.
    Expired,
    /// It waits for the session's user, who may yet let it in.
    Held,
    Timeout,
    Cancelled,
    SessionEnded,
    Transport,
    #[serde(untagged)]
    NoRoute(Fault),
}

impl Reason {
    pub fn error(self, message: impl Into<String>) -> Error {
        Error { reason: self, message: message.into() }
    }

    /// Whether Claude may have read the message, or may yet.
    pub fn leaves_doubt(self) -> bool {
        use Reason::{Cancelled, Held, SessionEnded, Timeout, Transport};
        matches!(self, Held | Timeout | Cancelled | SessionEnded | Transport)
    }
}

impl Error {
    pub(crate) fn transport(error: impl std::fmt::Display) -> Self {
        Reason::Transport.error(format!("the connection to Claude Code failed: {error}"))
    }

    pub(crate) fn storage(error: std::io::Error) -> Self {
        Reason::Storage.error(error.to_string())
    }

    pub(crate) fn gave_up(deadline: &crate::Deadline) -> Self {
        match deadline.is_cancelled() {
            true => Reason::Cancelled.error("the wait was cancelled"),
            false => Reason::Timeout.error("no reply came in time"),
        }
    }
}

impl From<gbot_socket::Error> for Error {
    fn from(error: gbot_socket::Error) -> Self {
        Reason::NoRoute(error.fault).error(format!("cannot use {error}"))
    }
}
