//! The variables that macOS gives to apps, and the agent that sets them at each login.

use std::{
    io,
    path::{Path, PathBuf},
    process::Command,
};

use serde::{Deserialize, Serialize};

/// The wrapper's one argument at login.
pub const FLAG: &str = "--gbot-login";
const LABEL: &str = "gbot.codex-desktop-shim";

/// One variable. `None` is unset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    name: String,
    before: Option<String>,
    after: Option<String>,
}

pub trait Session {
    fn get(&self, name: &str) -> io::Result<Option<String>>;
    fn set(&self, name: &str, value: Option<&str>) -> io::Result<()>;
}

pub struct Launchd;

impl Session for Launchd {
    fn get(&self, name: &str) -> io::Result<Option<String>> {
        let output = Command::new("/bin/launchctl").args(["getenv", name]).output()?;
        let value = String::from_utf8_lossy(&output.stdout);
        Ok(Some(value.trim_end_matches('\n').to_owned()).filter(|it| !it.is_empty()))
    }

    fn set(&self, name: &str, value: Option<&str>) -> io::Result<()> {
        let verb = if value.is_some() { "setenv" } else { "unsetenv" };
        let exit = Command::new("/bin/launchctl").args([verb, name]).args(value).status()?;
        let failed = || io::Error::other(format!("launchctl {verb} {name}: {exit}"));
        exit.success().then_some(()).ok_or_else(failed)
    }
}

/// What has to change. A second install keeps what the first one found.
pub fn plan(
    session: &dyn Session,
    wrapper: &Path,
    codex_home: &Path,
    earlier: &[Change],
) -> io::Result<Vec<Change>> {
    let text = |path: &Path| Some(path.to_string_lossy().into_owned());
    let wanted = [
        ("CODEX_CLI_PATH", text(wrapper)),
        ("CODEX_HOME", text(codex_home)),
        ("CODEX_APP_SERVER_USE_LOCAL_DAEMON", Some("1".into())),
        ("CODEX_APP_SERVER_WS_URL", None),
    ];
    let change = |(name, after): (&str, _)| {
        let now = session.get(name)?;
        let ours = earlier.iter().find(|it| it.name == name && it.after == now);
        Ok(Change { name: name.into(), before: ours.map_or(now, |it| it.before.clone()), after })
    };
    wanted.into_iter().map(change).collect()
}

pub fn apply(session: &dyn Session, changes: &[Change]) -> io::Result<()> {
    changes.iter().try_for_each(|it| session.set(&it.name, it.after.as_deref()))
}

/// Puts back each variable that still has the value that was set.
pub fn undo(session: &dyn Session, changes: &[Change]) -> io::Result<()> {
    for Change { name, before, after } in changes {
        if before != after && session.get(name)? == *after {
            session.set(name, before.as_deref())?;
        }
    }
    Ok(())
}

pub fn agent_path(home: &Path) -> PathBuf {
    home.join(format!("Library/LaunchAgents/{LABEL}.plist"))
}

pub fn agent(wrapper: &Path) -> io::Result<Vec<u8>> {
    let job = serde_json::json!({
        "Label": LABEL,
        "ProgramArguments": [wrapper.to_string_lossy(), FLAG],
        "RunAtLoad": true,
        // The daemon that it starts must outlive it.
        "AbandonProcessGroup": true,
    });
    let mut xml = Vec::new();
    plist::to_writer_xml(&mut xml, &job).map_err(io::Error::other)?;
    Ok(xml)
}

/// Whether the agent at `path` runs this wrapper, and not that of another Codex home.
pub fn is_agent_of(path: &Path, wrapper: &Path) -> bool {
    let job = plist::from_file::<_, serde_json::Value>(path).unwrap_or_default();
    job["ProgramArguments"][0] == *wrapper.to_string_lossy()
}

#[cfg(test)]
mod tests {
    use std::{cell::RefCell, collections::BTreeMap};

    use super::*;

    impl Session for RefCell<BTreeMap<String, String>> {
        fn get(&self, name: &str) -> io::Result<Option<String>> {
            Ok(self.borrow().get(name).cloned())
        }

        fn set(&self, name: &str, value: Option<&str>) -> io::Result<()> {
            self.borrow_mut().remove(name);
            self.borrow_mut().extend(value.map(|it| (name.into(), it.into())));
            Ok(())
        }
    }

    #[test]
    fn undoing_restores_what_was_found_and_keeps_later_edits() {
        let found = [("CODEX_HOME", "/h"), ("CODEX_APP_SERVER_WS_URL", "ws://mine")];
        let mut expected = BTreeMap::from(found.map(|(name, value)| (name.into(), value.into())));
        let session = RefCell::new(expected.clone());
        let mut changes = Vec::new();
        for _ in 0..2 {
            changes = plan(&session, "/h/bin/w".as_ref(), "/h".as_ref(), &changes).unwrap();
            apply(&session, &changes).unwrap();
        }
        assert_eq!(session.get("CODEX_APP_SERVER_WS_URL").unwrap(), None);
        Session::set(&session, "CODEX_CLI_PATH", Some("/edited")).unwrap();
        undo(&session, &changes).unwrap();
        expected.insert("CODEX_CLI_PATH".into(), "/edited".into());
        assert_eq!(session.into_inner(), expected);
    }

    #[test]
    fn any_path_survives_the_agents_file() {
        let (folder, wrapper) = (tempfile::tempdir().unwrap(), Path::new("/a b/<é>&'\"$(x)/w"));
        let path = folder.path().join("agent.plist");
        std::fs::write(&path, agent(wrapper).unwrap()).unwrap();
        assert!(is_agent_of(&path, wrapper) && !is_agent_of(&path, "/other".as_ref()));
    }
}
