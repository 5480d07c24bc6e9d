use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure whose message is safe to show: it holds no secret.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub reason: Reason,
    pub message: String,
    /// What was asked for may have happened all the same.
    pub is_uncertain: bool,
}

/// The stable `reason` of JSON output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    Usage,
    Settings,
    Storage,
    Cancelled,
    HopLimit,
    RequestConflict,
    UnknownTarget,
    AmbiguousTarget,
    NoCredentials,
    Auth,
    ClientVersion,
    RouteNotAllowed,
    ConnectFailed,
    Redirect,
    RateLimited,
    BoxAsleep,
    DeadRoute,
    /// The box refuses a bot that runs on the server.
    ServerRun,
    Unsupported,
    NotFound,
    Refused,
    /// The service answered that it made a change, and did not.
    NoEffect,
    /// The request left, and no definite answer came.
    Transport,
    BadResponse,
    /// The service has the message and has not yet decided on it.
    Pending,
    /// The service shows no sign of the message, which does not prove that it never came.
    NoTrace,
}

impl Reason {
    pub fn error(self, message: impl Into<String>) -> Error {
        Error { reason: self, message: message.into(), is_uncertain: self.leaves_doubt() }
    }

    fn leaves_doubt(self) -> bool {
        matches!(self, Self::Transport | Self::BadResponse | Self::Pending | Self::NoTrace)
    }

    /// Whether the same read may work a moment later.
    pub fn is_transient(self) -> bool {
        self.leaves_doubt()
            || matches!(self, Self::RateLimited | Self::ConnectFailed | Self::BoxAsleep)
    }
}

impl Error {
    /// Adds a line that says what to do next.
    pub fn hint(self, hint: impl AsRef<str>) -> Self {
        Self { message: format!("{}\nhint: {}", self.message, hint.as_ref()), ..self }
    }

    /// For a failure before anything was changed, such as a lost answer to a look-up.
    pub fn certain(self) -> Self {
        Self { is_uncertain: false, ..self }
    }

    /// For a failure to confirm a change that was already requested.
    pub fn uncertain(self) -> Self {
        Self { is_uncertain: true, ..self }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Reason::Storage.error(error.to_string())
    }
}
