//! Runs other programs: with a time limit, and never through a shell.

use std::{
    ffi::OsStr,
    path::PathBuf,
    process::{Command, Stdio},
    time::Duration,
};

use process_control::{ChildExt, Control};

use crate::{
    Context,
    error::{At, Code, Error, Result},
    lock::Lock,
};

const MAX_QUOTED_CHARS: usize = 600;

/// Searches `PATH`, and on Windows each of `PATHEXT`, which is how a `.cmd` host is found.
pub fn find(cx: &Context, name: &str) -> Option<PathBuf> {
    which::which_in(name, cx.var("PATH"), &cx.cwd).ok()
}

pub struct Program {
    pub command: Command,
    /// How messages name this run.
    shown: String,
    time_limit: Duration,
}

impl Program {
    pub fn new(cx: &Context, name: &str, args: &[&dyn AsRef<OsStr>]) -> Result<Self> {
        let path = find(cx, name).ok_or_else(|| {
            Error::new(Code::HostMissing, format!("`{name}` is not on PATH"))
                .hint("install it, or add its folder to PATH")
        })?;
        let mut command = Command::new(path);
        command.args(args).env_clear().envs(&cx.vars).current_dir(&cx.cwd).stdin(Stdio::null());
        let words: Vec<_> = args.iter().map(|word| word.as_ref().to_string_lossy()).collect();
        let shown = format!("{name} {}", words.join(" "));
        Ok(Self { command, shown, time_limit: cx.time_limit })
    }

    /// For a program that changes a host's folder, and may have a launcher in front of it.
    pub fn under(mut self, lock: Option<&Lock>) -> Self {
        if let Some(file) = lock.and_then(|lock| lock.file.try_clone().ok()) {
            self.command.stdin(file);
        }
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut self.command, 0);
        self
    }

    /// Returns stdout.
    pub fn run(mut self) -> Result<Vec<u8>> {
        let path = PathBuf::from(self.command.get_program());
        let piped = self.command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = piped.spawn().at("start", &path)?;
        let id = child.id();
        let waited = child.controlled_with_output().time_limit(self.time_limit);
        let failed =
            |what: String| Error::new(Code::HostFailed, format!("`{}` {what}", self.shown));
        let Some(output) = waited.terminate_for_timeout().wait().at("wait for", &path)? else {
            kill_group(id);
            let seconds = self.time_limit.as_secs();
            return Err(failed(format!("was stopped after {seconds} s"))
                .hint("try again; GBOT_INSTALL_TIMEOUT sets the limit in seconds"));
        };
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said = [output.stdout, output.stderr].map(|bytes| last_words(&bytes)).join(" ");
        Err(failed(format!("failed ({}): {}", output.status, said.trim())))
    }

    pub fn json<T: serde::de::DeserializeOwned>(self) -> Result<T> {
        let shown = self.shown.clone();
        serde_json::from_slice(&self.run()?).map_err(|error| {
            Error::new(Code::HostFailed, format!("cannot read what `{shown}` printed: {error}"))
                .hint("update that program, and gbot-install too")
        })
    }
}

/// Ends a process group that `leader` started, if there is one.
#[cfg_attr(not(unix), expect(unused_variables))]
pub fn kill_group(leader: u32) {
    #[cfg(unix)]
    if let Some(group) = rustix::process::Pid::from_raw(leader.cast_signed()) {
        let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
    }
}

fn last_words(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes).split_whitespace().collect::<Vec<_>>().join(" ");
    let start = text.char_indices().nth_back(MAX_QUOTED_CHARS).map_or(0, |(at, _)| at);
    text[start..].to_owned()
}
