//! The world that a command runs in, as a value.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use crate::{
    disk::Disk,
    error::{At, Code, Error, Result},
};

const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(120);

/// The user's home, working directory and variables, and who is told of progress.
#[derive(Clone)]
pub struct Context {
    pub home: PathBuf,
    pub cwd: PathBuf,
    pub vars: BTreeMap<OsString, OsString>,
    /// For each run of a host's program, and for the wait on another installer.
    pub time_limit: Duration,
    pub progress: Arc<dyn Progress>,
    pub(crate) disk: Disk,
}

/// Hears of long work as it goes. Several threads may call at once.
pub trait Progress: Send + Sync {
    fn notice(&self, _text: &str) {}
    fn files_ahead(&self, _count: usize) {}
    fn file_done(&self) {}
}

struct Silence;

impl Progress for Silence {}

impl Context {
    /// A context with no variables, in which no host program can be found.
    pub fn new(home: PathBuf) -> Self {
        Self {
            cwd: home.clone(),
            home,
            vars: BTreeMap::new(),
            time_limit: DEFAULT_TIME_LIMIT,
            progress: Arc::new(Silence),
            disk: Disk::default(),
        }
    }

    pub fn of_process() -> Result<Self> {
        let home = env::home_dir().filter(|home| home.is_absolute()).ok_or_else(|| {
            Error::new(Code::Usage, "the home folder is unknown").hint("set HOME to a full path")
        })?;
        let name = |name: OsString| if cfg!(windows) { name.to_ascii_uppercase() } else { name };
        let mut context = Self {
            cwd: env::current_dir().and_then(dunce::canonicalize).at("find", Path::new("."))?,
            vars: env::vars_os().map(|(key, value)| (name(key), value)).collect(),
            ..Self::new(home)
        };
        if let Some(text) = context.var("GBOT_INSTALL_TIMEOUT").map(OsStr::to_string_lossy) {
            let seconds = text.trim().parse::<u32>().ok().filter(|&n| n > 0).ok_or_else(|| {
                Error::new(Code::Usage, format!("GBOT_INSTALL_TIMEOUT is {text:?}"))
                    .hint("give a whole number of seconds, such as 300")
            })?;
            context.time_limit = Duration::from_secs(seconds.into());
        }
        Ok(context)
    }

    /// An empty variable counts as unset.
    pub(crate) fn var(&self, name: &str) -> Option<&OsStr> {
        self.vars.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    /// The folder that a variable names, or else `default` in the home.
    pub(crate) fn folder(&self, variable: Option<&str>, default: &str) -> PathBuf {
        match variable.and_then(|name| self.var(name)) {
            Some(value) => self.cwd.join(value),
            None => self.home.join(default),
        }
    }
}
