//! What installing must know of each host. A new host is one module and one line in [`profile`].

mod claude;
mod codex;
mod config;
mod copilot;
mod cursor;
mod gemini;
pub mod registration;

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use gbot_bundle::Host;

use crate::{
    Context,
    error::{Code, Error, Result},
    lock::Lock,
    paths,
    program::{self, Program},
    receipt::{Receipt, Scope},
    report::HostStep,
    site::Site,
};

/// The hosts that a plugin can be installed into.
pub const HOSTS: [Host; 5] = [Host::Claude, Host::Codex, Host::Cursor, Host::Gemini, Host::Copilot];

pub struct Profile {
    pub root: fn(&Context) -> PathBuf,
    /// Its command-line program.
    pub program: Option<&'static str>,
    /// A folder below the root in which it loads every plugin that it finds.
    pub scanned: Option<&'static str>,
    pub registry: Option<&'static dyn Registry>,
    /// The variables by which it gives a plugin the plugin's own folder.
    pub root_variables: &'static [&'static str],
    /// Below the root, the data folder that it gives a plugin of a marketplace.
    pub data_folder: fn(&str, &str) -> Option<String>,
    /// What the user does to make it see a change.
    pub next_step: fn(&Site) -> String,
    /// For a scanned copy: whether the user has it switched on, where that can be read.
    pub is_enabled: fn(&Context, &Site) -> Option<bool>,
    /// How the user switches it on.
    pub enable: fn(&Listing) -> String,
}

pub fn profile(host: Host) -> Result<&'static Profile> {
    Ok(match host {
        Host::Claude => &claude::PROFILE,
        Host::Codex => &codex::PROFILE,
        Host::Cursor => &cursor::PROFILE,
        Host::Gemini => &gemini::PROFILE,
        Host::Copilot => &copilot::PROFILE,
        Host::Portable => {
            return Err(Error::new(Code::Usage, "portable is a build target, not a host"));
        }
    })
}

/// Fails if the host is not on this machine.
pub fn require(cx: &Context, host: Host) -> Result<()> {
    let profile = profile(host)?;
    let root = (profile.root)(cx);
    let has_folder = profile.scanned.is_some() && root.is_dir();
    if has_folder || profile.program.is_some_and(|name| program::find(cx, name).is_some()) {
        return Ok(());
    }
    let (why, hint) = match profile.program {
        Some(name) => (format!("`{name}` is not on PATH"), "install it, or add its folder to PATH"),
        None => (format!("there is no {}", root.display()), "install it and start it once"),
    };
    Err(Error::new(Code::HostMissing, format!("{host} was not found: {why}")).hint(hint))
}

/// A host's own list of marketplaces and plugins.
pub trait Registry: Sync {
    fn ask(&self, listing: &Listing) -> Result<Standing>;

    fn act(&self, listing: &Listing, step: &HostStep) -> Result<()>;

    /// The paths whose state decides the answer of [`Registry::ask`].
    fn records(&self, listing: &Listing) -> Vec<PathBuf>;

    /// The copies that the host runs instead of ours, and wipes when it refreshes or removes.
    fn own_copies(&self, _: &Listing) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    /// Whether the host, not the user, wrote this path of its own copy.
    fn is_generated(&self, _path: &str) -> bool {
        false
    }

    /// The step that makes the host take in changed files, if it needs one.
    fn refresh(&self, row: &Row) -> Option<HostStep> {
        Some(HostStep::Refresh(row.scope.clone()))
    }

    /// Whether that step switches a disabled plugin on.
    fn refresh_enables(&self) -> bool {
        false
    }
}

/// One plugin in one host's registry.
pub struct Listing<'a> {
    pub cx: &'a Context,
    pub site: &'a Site,
    /// Its `current` lists the files of the copy, whenever a step needs them.
    pub receipt: &'a Receipt,
    pub lock: Option<&'a Lock>,
}

/// What the host says of the plugin.
#[derive(Debug, Default)]
pub struct Standing {
    pub marketplace: Marketplace,
    pub rows: Vec<Row>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub enum Marketplace {
    #[default]
    Absent,
    /// It points at our copy.
    Ours,
    /// The user has one of that name from this other place.
    Elsewhere(String),
}

#[derive(Debug, Default)]
pub struct Row {
    pub scope: Scope,
    pub disabled: bool,
    /// Why the host cannot load it.
    pub errors: Vec<String>,
}

impl Listing<'_> {
    pub fn id(&self) -> String {
        format!("{}@{}", self.site.plugin, self.receipt.marketplace)
    }

    pub fn data_folder(&self) -> Option<PathBuf> {
        self.site.registry()?;
        let folder =
            (self.site.profile().data_folder)(&self.site.plugin, &self.receipt.marketplace);
        Some(self.site.host_root.join(folder?))
    }

    /// The host's program, started where no project's settings can reach it.
    fn program(&self, root_variable: &str, args: &[&dyn AsRef<OsStr>]) -> Result<Program> {
        let name = self.site.profile().program.expect("only hosts with a program run one");
        let mut program = Program::new(self.cx, name, args)?.under(self.lock);
        program.command.current_dir(paths::nearest_existing(&self.site.host_root));
        // The variable may be relative to the folder that the user is in.
        if self.cx.var(root_variable).is_some() {
            program.command.env(root_variable, &self.site.host_root);
        }
        Ok(program)
    }

    fn marketplace_at(&self, location: Option<&str>) -> Marketplace {
        match location {
            None => Marketplace::Absent,
            Some(path) if paths::real(Path::new(path)) == paths::real(&self.site.tree) => {
                Marketplace::Ours
            }
            Some(other) => Marketplace::Elsewhere(crate::source::without_credentials(other)),
        }
    }
}
