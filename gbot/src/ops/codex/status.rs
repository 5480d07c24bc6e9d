//! Whether Codex can be reached, and which release it is.

use std::{io, process::Stdio, time::Duration};

use gbot_codex::{Connection, TESTED_VERSION};
use gbot_socket::Fault;
use serde_json::json;
use wait_timeout::ChildExt;

use crate::{
    Context, Report, Result, Status,
    ops::live::reported,
    report::{extend, word},
    shim::Shim,
};

const PROBE_LIMIT: Duration = Duration::from_secs(3);

pub fn status(context: &Context) -> Result<Report> {
    let (socket, shim) = (super::socket(context)?, Shim::at(context.codex_home()?));
    let cli = cli_version();
    let mut data = json!({
        "socketPath": socket.to_string_lossy(),
        "socketState": socket_state(&socket),
        "pinnedVersion": TESTED_VERSION,
        "cliVersionProbe": cli.as_ref().err().unwrap_or(&"ok"),
        "desktopAttached": shim.attachment(),
        "desktopShimConfigured": shim.is_installed(),
    });
    let (status, text) = match Connection::open(&socket) {
        Ok(codex) => {
            let (daemon, cli) = (codex.server().version(), cli.as_deref().ok());
            let compatibility = match daemon {
                Some(TESTED_VERSION) => "exact",
                Some(_) => "unverified",
                None => "unknown",
            };
            let found = json!({
                "reachable": true,
                "mode": "daemon",
                "daemonVersion": daemon,
                "codexHome": codex.server().codex_home,
                "schema": {"pinned": TESTED_VERSION, "daemon": daemon, "compatibility": compatibility},
                "versionMismatch": daemon.zip(cli).is_some_and(|(daemon, cli)| daemon != cli),
            });
            extend(&mut data, found);
            let text = format!(
                "The Codex daemon answers at {}\nDaemon: {}\nCommand: {}\nTested with: {TESTED_VERSION}\nDesktop app: {}",
                socket.display(),
                daemon.unwrap_or("unknown"),
                cli.unwrap_or("not found"),
                shim.attachment(),
            );
            (Status::Done, text)
        }
        Err(error) => {
            extend(
                &mut data,
                json!({"reachable": false, "mode": error.reason, "message": error.message}),
            );
            (Status::Incomplete, error.message)
        }
    };
    data["cliVersion"] = cli.ok().into();
    reported(json!({}), || Ok(Report { data, text, note: None, status }))
}

pub(crate) fn socket_state(socket: &std::path::Path) -> String {
    match gbot_socket::check(socket).map_err(|error| error.fault) {
        Ok(_) => "socket".into(),
        Err(fault @ (Fault::PermissionDenied | Fault::NotASocket)) => word(fault),
        Err(_) => "absent".into(),
    }
}

/// The version that `codex` on the path prints, or why there is none.
fn cli_version() -> Result<String, &'static str> {
    let mut command = std::process::Command::new("codex");
    command.arg("--version").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => "missing",
        _ => "error",
    })?;
    let Ok(Some(exit)) = child.wait_timeout(PROBE_LIMIT) else {
        let _ = child.kill().and_then(|()| child.wait());
        return Err("timeout");
    };
    let printed = child.stdout.take().and_then(|out| io::read_to_string(out).ok());
    let version = printed.filter(|_| exit.success());
    version.and_then(|it| Some(it.split_whitespace().last()?.to_owned())).ok_or("error")
}
