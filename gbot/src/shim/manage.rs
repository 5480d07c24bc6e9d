//! Installing, removing and inspecting the shim.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

use serde_json::json;
use wait_timeout::ChildExt;

use super::{
    PRIVATE, RECEIPT_VERSION, Receipt, SHARED, Shim, is_executable,
    login::{self, Launchd, Session},
};
use crate::{
    Context, Error, Reason, Report, Result, Status,
    ops::{codex, live::reported},
};

/// The first start copies the whole of Codex.
const START_LIMIT: Duration = Duration::from_secs(120);

pub fn install(context: &Context, starts_daemon: bool) -> Result<Report> {
    if cfg!(windows) {
        return Err(Reason::Unsupported.error("the shim does not work on native Windows"));
    }
    let shim = Shim::at(context.codex_home()?);
    let (wrapper, agent, earlier) = (shim.wrapper(), agent_path(context), shim.receipt()?);
    let is_foreign = earlier.is_none() && wrapper.symlink_metadata().is_ok();
    let foreign_agent =
        agent.as_ref().filter(|it| it.exists() && !login::is_agent_of(it, &wrapper));
    if let Some(path) = is_foreign.then_some(&wrapper).or(foreign_agent) {
        let why =
            format!("{} is there already, and this shim did not put it there", path.display());
        return Err(Reason::Storage.error(why).hint("uninstall the other shim first"));
    }
    let real_path = shim.real_codex().ok_or_else(no_codex)?;
    let mut changes = earlier.map(|it| it.changes).unwrap_or_default();
    if agent.is_some() {
        changes = login::plan(&Launchd, &wrapper, &shim.codex_home, &changes)?;
    }

    // The receipt comes first, so that uninstall can undo an install that was cut short.
    let receipt = Receipt { version: RECEIPT_VERSION, real_path, changes };
    save(&shim, &receipt)?;
    let program = std::env::current_exe()?;
    replace(&wrapper, &fs_err::read(&program)?, Some(fs_err::metadata(&program)?.permissions()))?;
    if let Some(agent) = &agent {
        replace(agent, &login::agent(&wrapper)?, None)?;
        login::apply(&Launchd, &receipt.changes)?;
    }
    let is_wanted = starts_daemon && gbot_socket::connect(&codex::socket(context)?).is_err();
    let warning = is_wanted.then(|| start_daemon(&shim, &receipt.real_path).err()).flatten();
    let warning = warning.map(|error| format!("the daemon did not start: {error}"));

    let next = match agent {
        Some(_) => "Quit the desktop app and open it again".into(),
        None => {
            let path = wrapper.to_string_lossy();
            let quoted = shlex::try_quote(&path).map_err(io::Error::other)?;
            format!("Start the desktop app with:\nexport CODEX_CLI_PATH={quoted}")
        }
    };
    let data =
        json!({"realPath": receipt.real_path.to_string_lossy(), "persisted": agent.is_some()});
    let report = Report::new(data, format!("Installed {}\n{next}", wrapper.display()));
    finish(context, &shim, "install", Report { note: warning, ..report })
}

pub fn uninstall(context: &Context) -> Result<Report> {
    let shim = Shim::at(context.codex_home()?);
    let (mut removed, mut agent) = (Vec::new(), None);
    if let Some(receipt) = shim.receipt()? {
        login::undo(&Launchd, &receipt.changes)?;
        agent = agent_path(context).filter(|it| login::is_agent_of(it, &shim.wrapper()));
        let files = ["log", PRIVATE, SHARED, "json"].map(|name| shim.file(name));
        for path in agent.iter().cloned().chain([shim.wrapper()]).chain(files) {
            match fs_err::remove_file(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                done => removed.push(done.map(|()| path.to_string_lossy().into_owned())?),
            }
        }
        // This fails, as it should, if anything else is in the folder.
        let _ = std::fs::remove_dir(shim.codex_home.join("bin"));
    }
    let text = match (removed.is_empty(), &agent) {
        (true, _) => "The shim is not installed",
        (false, Some(_)) => "Removed the shim. Quit the desktop app and open it again",
        (false, None) => "Removed the shim. Start the desktop app without CODEX_CLI_PATH",
    };
    let data = json!({"removed": removed, "plistRemoved": agent.is_some()});
    finish(context, &shim, "uninstall", Report::new(data, text))
}

pub fn status(context: &Context) -> Result<Report> {
    let (shim, socket) = (Shim::at(context.codex_home()?), codex::socket(context)?);
    let (wrapper, agent) = (shim.wrapper(), agent_path(context));
    let cli_path = std::env::var("CODEX_CLI_PATH").ok();
    let gui_path = agent.as_ref().map(|_| Launchd.get("CODEX_CLI_PATH")).transpose()?.flatten();
    let desktop_path = if agent.is_some() { &gui_path } else { &cli_path };
    let points_here = desktop_path.as_ref().is_some_and(|it| Path::new(it) == wrapper);
    let is_installed = shim.is_installed() && is_executable(&wrapper);
    let is_set = |name: &&str| context.env.path(name).is_some();
    let socket_state = codex::status::socket_state(&socket);
    let text = format!(
        "The shim is {}installed\nCODEX_CLI_PATH {} it\nDaemon's socket: {socket_state}\nDesktop app: {}",
        if is_installed { "" } else { "not " },
        if points_here { "names" } else { "does not name" },
        shim.attachment(),
    );
    let data = json!({
        "installed": is_installed,
        "wrapperPresent": wrapper.is_file(),
        "wrapperExecutable": is_executable(&wrapper),
        "plistPresent": agent.is_some_and(|it| login::is_agent_of(&it, &wrapper)),
        "cliPath": cli_path,
        "guiCliPath": gui_path,
        "desktopCliPath": desktop_path,
        "wrapperPointsAtShim": points_here,
        "desktopAttached": shim.attachment(),
        "socketPath": socket.to_string_lossy(),
        "socketSource": (["CODEX_APP_SERVER_SOCK", "CODEX_HOME"].into_iter().find(is_set).unwrap_or("default")),
        "socketState": socket_state,
        "codexHome": shim.codex_home.to_string_lossy(),
        "platform": if cfg!(target_os = "macos") { "darwin" } else { std::env::consts::OS },
    });
    let status = if is_installed { Status::Done } else { Status::Incomplete };
    finish(context, &shim, "status", Report { status, ..Report::new(data, text) })
}

/// macOS forgets the variables at logout, so what they were before is read afresh.
pub(super) fn at_login(shim: &Shim) -> Result<()> {
    let Some(mut receipt) = shim.receipt()? else { return Ok(()) };
    receipt.changes = login::plan(&Launchd, &shim.wrapper(), &shim.codex_home, &receipt.changes)?;
    save(shim, &receipt)?;
    login::apply(&Launchd, &receipt.changes)?;
    Ok(start_daemon(shim, &shim.real_codex().ok_or_else(no_codex)?)?)
}

pub(super) fn no_codex() -> Error {
    Reason::NotFound
        .error("the real codex was not found")
        .hint("put it on the PATH, or name it in CODEX_DESKTOP_WRAPPER_REAL")
}

fn finish(context: &Context, shim: &Shim, action: &str, mut report: Report) -> Result<Report> {
    report.data["plistPath"] =
        agent_path(context).map(|it| it.to_string_lossy().into_owned()).into();
    let warnings = Vec::from_iter(report.note.clone());
    let known = json!({"action": action, "wrapperPath": shim.wrapper().to_string_lossy(), "warnings": warnings});
    reported(known, || Ok(report))
}

fn agent_path(context: &Context) -> Option<PathBuf> {
    context.env.home().filter(|_| cfg!(target_os = "macos")).map(|home| login::agent_path(&home))
}

fn start_daemon(shim: &Shim, codex: &Path) -> io::Result<()> {
    let mut command = Command::new(codex);
    command.args(["app-server", "daemon", "start"]).env("CODEX_HOME", &shim.codex_home);
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    match child.wait_timeout(START_LIMIT)? {
        Some(exit) if exit.success() => Ok(()),
        Some(exit) => Err(io::Error::other(format!("`codex app-server daemon start`: {exit}"))),
        None => Err(io::Error::other("`codex app-server daemon start` is still running")),
    }
}

fn save(shim: &Shim, receipt: &Receipt) -> io::Result<()> {
    replace(&shim.file("json"), &serde_json::to_vec_pretty(receipt)?, None)
}

/// Never writes in place: the old wrapper may be running.
fn replace(path: &Path, bytes: &[u8], permissions: Option<std::fs::Permissions>) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs_err::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    permissions.map(|it| file.as_file().set_permissions(it)).transpose()?;
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|error| error.error)
}
