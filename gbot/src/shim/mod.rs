//! The desktop shim: a copy of gbot that a desktop app runs in place of `codex`.
//!
//! The app starts a private app server, whose threads nobody else sees live. Under the name
//! [`WRAPPER`], gbot joins the app's stdio to the shared daemon instead. No shell is involved, so
//! no path is ever parsed.

mod arguments;
mod bridge;
mod login;
mod manage;

use std::{
    env, io,
    path::{Path, PathBuf},
    process::ExitCode,
};

use serde::{Deserialize, Serialize};

pub use manage::{install, status, uninstall};

use crate::{Reason, Result};

const WRAPPER: &str = "codex-desktop-to-daemon";
const RECEIPT_VERSION: u32 = 1;
/// How the app reaches Codex. A running wrapper holds a shared lock on the file of that name.
const SHARED: &str = "shared-daemon";
const PRIVATE: &str = "private-stdio";

/// The shim of one Codex home.
pub struct Shim {
    codex_home: PathBuf,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Receipt {
    version: u32,
    /// The `codex` that was found at install. A desktop app has a shorter `PATH` than a shell.
    real_path: PathBuf,
    changes: Vec<login::Change>,
}

/// Runs the wrapper, if that is the name that this program was started under.
pub fn run_as_wrapper() -> Option<ExitCode> {
    let mut arguments = env::args_os();
    let is_wrapper = Path::new(&arguments.next()?).file_name()? == WRAPPER;
    is_wrapper.then(|| bridge::run(&Vec::from_iter(arguments)))
}

impl Shim {
    pub fn at(codex_home: PathBuf) -> Self {
        Self { codex_home }
    }

    pub fn is_installed(&self) -> bool {
        self.wrapper().is_file() && self.file("json").is_file()
    }

    /// How a desktop app that runs through the shim is connected at this moment.
    pub fn attachment(&self) -> &'static str {
        let is_held = |name: &&str| {
            let file = std::fs::File::open(self.file(name));
            file.is_ok_and(|it| matches!(it.try_lock(), Err(std::fs::TryLockError::WouldBlock)))
        };
        [PRIVATE, SHARED].into_iter().find(is_held).unwrap_or("unknown")
    }

    fn wrapper(&self) -> PathBuf {
        self.codex_home.join("bin").join(WRAPPER)
    }

    fn file(&self, extension: &str) -> PathBuf {
        self.wrapper().with_extension(extension)
    }

    fn receipt(&self) -> Result<Option<Receipt>> {
        let path = self.file("json");
        let bytes = match fs_err::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            bytes => bytes?,
        };
        let receipt = serde_json::from_slice(&bytes).ok();
        let unreadable = || {
            let why = format!("{} is damaged, or from a newer gbot", path.display());
            Reason::Storage.error(why).hint("update gbot, or delete it and the wrapper beside it")
        };
        receipt
            .filter(|it: &Receipt| it.version == RECEIPT_VERSION)
            .map(Some)
            .ok_or_else(unreadable)
    }

    /// The real `codex`, which is never the wrapper under another name.
    fn real_codex(&self) -> Option<PathBuf> {
        let chosen = env::var_os("CODEX_DESKTOP_WRAPPER_REAL").map(PathBuf::from);
        let standalone = self.codex_home.join("packages/standalone/current/bin/codex");
        let path = env::var_os("PATH").unwrap_or_default();
        let on_path = env::split_paths(&path).map(|folder| folder.join("codex"));
        let recorded = self.receipt().ok().flatten().map(|it| it.real_path);
        let is_real = |path: &PathBuf| {
            let is_wrapper = path.canonicalize().is_ok_and(|it| it.ends_with(WRAPPER));
            path.is_absolute() && is_executable(path) && !is_wrapper
        };
        chosen.into_iter().chain([standalone]).chain(on_path).chain(recorded).find(is_real)
    }
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| {
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::mode(&found) & 0o100 == 0 {
            return false;
        }
        found.is_file()
    })
}
