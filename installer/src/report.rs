//! What a command did, or under `--plan` would do, at one site.

use std::path::{Path, PathBuf};

use gbot_bundle::{Component, Diagnostic, Host, HostCopy};
use serde::Serialize;

use crate::{Mode, Site, receipt::Scope};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub host: Host,
    pub plugin: String,
    pub mode: Mode,
    pub outcome: Outcome,
    pub version: Option<String>,
    pub previous_version: Option<String>,
    /// The folder that the host loads.
    pub path: PathBuf,
    pub receipt: PathBuf,
    pub steps: Vec<Step>,
    pub kept: Vec<Kept>,
    /// What is left for the user to do or to know.
    pub notes: Vec<String>,
    #[serde(flatten)]
    pub contents: Option<Contents>,
}

/// What an installed plugin brings to a host.
#[derive(Clone, Debug, Serialize)]
pub struct Contents {
    pub components: Vec<Component>,
    pub warnings: Vec<Diagnostic>,
    /// What the host will run. The installer runs none of it.
    pub runs: Vec<Run>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Run {
    /// Such as `server notes` or `hook SessionStart`.
    pub by: String,
    pub command: String,
}

impl Contents {
    pub(crate) fn take_from(copy: &mut HostCopy) -> Self {
        let servers = copy.servers.iter().map(|(name, launch)| {
            let words = [&launch.command].into_iter().chain(&launch.args).map(String::as_str);
            Run { by: format!("server {name}"), command: Vec::from_iter(words).join(" ") }
        });
        let hooks = copy.hook_commands.drain(..);
        let hooks = hooks.map(|(event, command)| Run { by: format!("hook {event}"), command });
        Self {
            runs: servers.chain(hooks).collect(),
            components: std::mem::take(&mut copy.components),
            warnings: std::mem::take(&mut copy.warnings),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Installed,
    Replaced,
    Unchanged,
    RolledBack,
    Uninstalled,
    /// One scope went. Others still use the copy.
    Unregistered,
    NotInstalled,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "action", rename_all = "kebab-case")]
pub enum Step {
    Save {
        path: PathBuf,
        to: PathBuf,
    },
    Add {
        path: PathBuf,
    },
    Replace {
        path: PathBuf,
    },
    Remove {
        path: PathBuf,
    },
    RemoveFolder {
        path: PathBuf,
    },
    /// Makes a marked folder for the plugin's data, which a purge may later delete.
    MakeDataFolder {
        path: PathBuf,
    },
    /// Removes a data folder with all that it holds.
    Purge {
        path: PathBuf,
    },
    #[serde(untagged)]
    Host(HostStep),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "action", rename_all = "kebab-case")]
pub enum HostStep {
    AddMarketplace,
    Register(Scope),
    /// Has the host take in the changed files.
    Refresh(Scope),
    /// Switches the plugin off again after a refresh that switched it on.
    KeepDisabled,
    Unregister(Scope),
    RemoveMarketplace,
}

/// Something that an uninstall leaves.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Kept {
    pub path: PathBuf,
    pub reason: KeptReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum KeptReason {
    /// The user or the plugin added it to the copy.
    Added,
    /// Data, which goes only in a purge.
    Data,
    /// Data that another install still uses.
    InUse,
    /// A data folder without our marker.
    NotOurs,
    /// A data folder whose path now leads somewhere else.
    Moved,
}

impl Step {
    /// The path that is gone after this step.
    pub fn removed(&self) -> Option<&Path> {
        match self {
            Self::Remove { path } | Self::RemoveFolder { path } | Self::Purge { path } => {
                Some(path)
            }
            _ => None,
        }
    }
}

impl Report {
    pub(crate) fn new(site: &Site, outcome: Outcome) -> Self {
        Self {
            host: site.host,
            plugin: site.plugin.clone(),
            mode: site.mode,
            outcome,
            version: None,
            previous_version: None,
            path: site.tree.clone(),
            receipt: site.receipt(),
            steps: Vec::new(),
            kept: Vec::new(),
            notes: Vec::new(),
            contents: None,
        }
    }
}
