//! The walk towards an empty tree: unregister, manifests, files, data, and the receipt last.
//!
//! It makes no claim, so it works on a full disk.

mod removal;

use std::path::PathBuf;

use self::removal::{Removal, prune_the_way, put_receipt};
use crate::{
    Context,
    data::{Fate, Hold},
    error::Result,
    host::{self, registration},
    paths,
    receipt::{Receipt, Scope},
    report::{HostStep, Outcome, Report, Step},
    saved::{self, Save},
    session::Session,
    site::Site,
};

#[derive(Clone, Debug, Default)]
pub struct UninstallOptions {
    pub scope: Scope,
    /// Also removes the data folders that are provably ours.
    pub purge: bool,
    /// Removes a user's edit, after saving a copy of it.
    pub force: bool,
    pub plan: bool,
    /// The roots of installs that the same plan removes first, and so no longer use the data.
    pub leaving: Vec<PathBuf>,
}

/// Removes a plugin from a site, by its receipt alone.
pub fn uninstall(cx: &Context, site: &Site, options: &UninstallOptions) -> Result<Report> {
    let session = Session::open(cx, site, options.plan || !site.host_root.is_dir())?;
    remove(&session, session.receipt.as_ref(), options)
}

pub(crate) fn remove(
    session: &Session,
    receipt: Option<&Receipt>,
    options: &UninstallOptions,
) -> Result<Report> {
    let Some(receipt) = receipt else {
        if !options.plan && (session.follows_a_dead_run() || paths::exists(&session.site.root)?) {
            session.finish(|| session.recover().and_then(|()| prune_the_way(session, None)))?;
        }
        return Ok(Report::new(session.site, Outcome::NotInstalled));
    };
    let mut report = Report::new(session.site, Outcome::Uninstalled);
    report.version = receipt.version().map(str::to_owned);
    let _data_lock = session.lock_data(&receipt.data)?;
    let release = Release::plan(session, receipt, options, &mut report.notes)?;
    let removal = release
        .staying
        .is_empty()
        .then(|| Removal::plan(session, receipt, &release.steps, options));
    let removal = removal.transpose()?;

    let edits = removal.iter().flat_map(|removal| saved::edits(session.site, &removal.changes));
    let saves: Vec<_> = edits.chain(release.saves).collect();
    report.steps.extend(saves.iter().map(Save::step));
    report.steps.extend(release.steps.iter().cloned().map(Step::Host));
    match &removal {
        Some(removal) => removal.describe(&mut report)?,
        None => describe_staying(&release.steps, &release.staying, &mut report),
    }
    if options.plan {
        return Ok(report);
    }

    saves.iter().try_for_each(|save| save.apply(&session.cx.disk))?;
    if let Some(registry) = session.site.registry() {
        registration::unregister(registry, &session.listing(receipt), &release.steps)?;
    }
    match removal {
        Some(removal) => removal.apply()?,
        None if receipt.registrations.contains(&options.scope) => {
            let mut receipt = receipt.clone();
            receipt.registrations.remove(&options.scope);
            put_receipt(session, &receipt)?;
        }
        None => {}
    }
    if report.outcome != Outcome::NotInstalled
        && !receipt.is_remnant()
        && session.site.profile().scanned.is_some()
    {
        report.notes.push((session.site.profile().next_step)(session.site));
    }
    Ok(report)
}

/// The host's part of an uninstall.
#[derive(Default)]
struct Release {
    steps: Vec<HostStep>,
    /// The scopes that still need the copy.
    staying: Vec<Scope>,
    saves: Vec<Save>,
}

impl Release {
    fn plan(
        session: &Session,
        receipt: &Receipt,
        options: &UninstallOptions,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let Some(registry) = session.site.registry().filter(|_| !receipt.is_remnant()) else {
            return Ok(Self::default());
        };
        let listing = session.listing(receipt);
        if let Err(error) = host::require(session.cx, session.site.host) {
            if !options.force {
                return Err(error.hint("put it on PATH; if it is gone for good, add --force"));
            }
            notes.push(format!("{error}, so {} may still be in its settings.", listing.id()));
            return Ok(Self::default());
        }
        let data = receipt
            .data
            .iter()
            .filter(|folder| Some(&folder.path) == listing.data_folder().as_ref());
        let fates =
            data.map(|folder| Hold::new(session.site, folder).fate(session.cx, options.purge, &[]));
        let has_data =
            fates.collect::<Result<Vec<_>>>()?.iter().any(|fate| matches!(fate, Fate::Keep(_)));
        let standing = registration::ask(registry, &listing)?;
        let (steps, staying) =
            registration::steps_to_unregister(&standing, &options.scope, has_data);
        Ok(Self { saves: registration::endangered(registry, &listing, &steps)?, steps, staying })
    }
}

fn describe_staying(steps: &[HostStep], staying: &[Scope], report: &mut Report) {
    report.outcome = if steps.is_empty() { Outcome::NotInstalled } else { Outcome::Unregistered };
    report.notes.extend(staying.iter().map(|scope| {
        let place = match scope.project() {
            Some(project) if !project.is_dir() => " in that folder, made again",
            Some(_) => " there",
            None => "",
        };
        let flag = scope.id();
        format!(
            "Files and data stay for {scope}; to remove it, uninstall with --scope {flag}{place}."
        )
    }));
}
