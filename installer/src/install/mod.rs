//! Brings a site to a wanted version: stage, claim, place, register, settle.
//!
//! Our files change in place, one rename each, under a receipt that claims the old and the new
//! bytes beforehand. Recovery from any interruption is therefore the ordinary command, run again.

mod next_receipt;
mod place;
mod plan;
mod stage;

use std::{collections::BTreeMap, path::PathBuf};

use gbot_bundle::{CopyFile, Digest, HostCopy, Placement, RelPath, Table};

use self::{place::Placed, plan::Plan};
use crate::{
    Context, Plugin, UninstallOptions,
    error::{Code, Error, Result},
    host::{self, registration},
    receipt::{About, FileRecord, Provenance, Receipt, Scope},
    report::Report,
    session::Session,
    shared_folders,
    site::Site,
    uninstall,
};

#[derive(Clone, Debug)]
pub struct InstallOptions {
    /// The scope to register. `None` leaves the host's registrations as they are.
    pub scope: Option<Scope>,
    /// Allows a lower version.
    pub replace: bool,
    /// Overrides a user's edit, after saving a copy of it.
    pub force: bool,
    /// Refuses a plugin that loses a component on this host.
    pub strict: bool,
    pub plan: bool,
}

impl Default for InstallOptions {
    fn default() -> Self {
        Self { scope: Some(Scope::User), replace: false, force: false, strict: false, plan: false }
    }
}

/// The version that a site is to hold.
pub(crate) struct Target {
    pub about: About,
    pub files: BTreeMap<RelPath, CopyFile>,
    pub marketplace: String,
    pub data: Vec<PathBuf>,
    pub course: Course,
    /// In a rollback, how the receipt is to list each file, and whether it is left as it is found.
    pub restored: BTreeMap<RelPath, (FileRecord, bool)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Course {
    Install,
    /// Back to the version before the current one.
    ToPrevious,
    /// Back to the current version, from an update that did not settle.
    ToCurrent,
}

/// Installs, updates or repairs a plugin at a site.
pub fn install(
    cx: &Context,
    site: &Site,
    plugin: &Plugin,
    options: &InstallOptions,
) -> Result<Report> {
    host::require(cx, site.host)?;
    plugin.check_fits(site)?;
    let session = Session::open(cx, site, options.plan)?;
    // The name is part of the plugin's id and data folder in the host, so it never changes.
    let marketplace = session.receipt.as_ref().map_or(&plugin.marketplace, |r| &r.marketplace);
    let placement = Placement { root: site.tree.clone(), marketplace: marketplace.clone() };
    let mut copy = plugin.package.copy_for(site.host, &placement)?;
    if options.strict && copy.has_loss() {
        let table = Table::from_iter([(site.host, copy.components)]);
        return Err(Error::new(
            Code::Loss,
            format!("components would be lost:\n{}", table.to_string().trim_end()),
        )
        .hint("without --strict, the rest is installed"));
    }
    copy.warnings.iter_mut().for_each(|warning| plugin.shorten(&mut warning.place.file));
    let contents = crate::report::Contents::take_from(&mut copy);
    let target = Target::new(cx, copy, plugin.provenance.clone(), placement.marketplace);
    Ok(Report { contents: Some(contents), ..reach(&session, &target, options)? })
}

impl Target {
    fn new(cx: &Context, copy: HostCopy, source: Provenance, marketplace: String) -> Self {
        let data = copy.state.iter().map(|state| cx.folder(state.env.as_deref(), &state.path));
        Self {
            data: data.filter(|folder| !shared_folders::is_common(cx, folder)).collect(),
            about: About { version: copy.version, source, servers: copy.servers },
            files: copy.files,
            marketplace,
            course: Course::Install,
            restored: BTreeMap::new(),
        }
    }

    fn leaves_as_is(&self, path: &str) -> bool {
        self.restored.get(path).is_some_and(|&(_, as_is)| as_is)
    }

    fn record(&self, path: &str, file: &CopyFile, sha256: Digest) -> FileRecord {
        let new = FileRecord {
            sha256,
            executable: file.executable,
            manifest: file.is_manifest,
            edit: false,
        };
        self.restored.get(path).map_or(new, |&(record, _)| record)
    }
}

pub(crate) fn reach(
    session: &Session,
    target: &Target,
    options: &InstallOptions,
) -> Result<Report> {
    let blank;
    let before = match &session.receipt {
        Some(receipt) => receipt,
        None => {
            blank = next_receipt::blank(session, &target.marketplace)?;
            &blank
        }
    };
    let plan = Plan::make(session, before, target, options)?;
    let mut report = plan.report();
    if options.plan {
        return Ok(report);
    }
    session.recover()?;
    if plan.is_empty() {
        plan.remember(&[]);
        return Ok(report);
    }
    let settled = transact(&plan)?;
    if settled.previous.is_none() && plan.supersedes_a_version() {
        report
            .notes
            .push("Files of the old version were missing, so it is not kept for rollback.".into());
    }
    report.notes.push((session.site.profile().next_step)(session.site));
    Ok(report)
}

fn transact(plan: &Plan) -> Result<Receipt> {
    // A full disk stops here, with nothing changed.
    let staged = stage::stage(plan).inspect_err(|_| abandon(plan))?;
    let placed = staged.claim().and_then(place::Claimed::place).map_err(|error| {
        abandon(plan);
        unfinished(plan, error)
    })?;
    register(plan, &placed)?;
    placed.settle().map_err(|error| unfinished(plan, error))
}

fn register(plan: &Plan, placed: &Placed) -> Result<()> {
    let session = plan.session;
    let Some(registry) = session.site.registry() else { return Ok(()) };
    let listing = session.listing(placed.receipt());
    let Err(error) = registration::register(registry, &listing, &plan.host_steps) else {
        return Ok(());
    };
    abandon(plan);
    if plan.before.current.is_some() {
        return Err(unfinished(plan, error));
    }
    // Nothing worked before this run, so nothing of it is worth keeping.
    let scope = plan.scopes.first().cloned().unwrap_or_default();
    let undone = Receipt::of(session.site).and_then(|receipt| {
        uninstall::remove(
            session,
            receipt.as_ref(),
            &UninstallOptions { scope, ..Default::default() },
        )
    });
    Err(match undone {
        Ok(_) => error,
        Err(second) => {
            let message = format!("{error}\nUndoing the install failed too: {second}");
            Error::new(error.code, message)
                .hint(format!("run `{}`", session.site.command("uninstall")))
        }
    })
}

/// Clears the stage after a failure. What cannot be cleared now, the next run clears.
fn abandon(plan: &Plan) {
    let session = plan.session;
    let _ = session.finish(|| {
        let receipt = Receipt::of(session.site)?;
        session.tidy(receipt.as_ref())?;
        let keep = plan.before.keep_folder.as_deref();
        session.folders_on_the_way(keep).try_for_each(|folder| session.cx.disk.prune(folder))
    });
}

fn unfinished(plan: &Plan, error: Error) -> Error {
    let mut hint = error.hint.clone().unwrap_or("run the same command again to finish".into());
    if plan.before.current.is_some()
        && plan.target.course == Course::Install
        && error.code != Code::Edited
    {
        hint += &format!("; `{}` goes back", plan.session.site.command("rollback"));
    }
    error.hint(hint)
}
