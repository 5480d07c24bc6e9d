//! Returns to the previous version from what was kept of it, with no source at hand.

use std::collections::BTreeMap;

use gbot_bundle::{Content, CopyFile};

use crate::{
    Context, InstallOptions,
    error::{Code, Error, Result},
    install::{self, Course, Target},
    paths,
    receipt::{About, FileRecord, Files, Receipt},
    report::{Outcome, Report},
    session::Session,
    site::Site,
};

const INSTALL_IT: &str = "install the version that you want, with --from and --replace";

/// Undoes the last update, settled or not. A second rollback changes nothing.
pub fn rollback(cx: &Context, site: &Site, force: bool, plan: bool) -> Result<Report> {
    let not_installed = || {
        let message = format!("{} is not installed for {}", site.plugin, site.host);
        Error::new(Code::NotInstalled, message).hint("`gbot-install list` shows what is")
    };
    if !paths::exists(&site.root)? {
        return Err(not_installed());
    }
    let session = Session::open(cx, site, plan)?;
    let receipt = session.receipt.as_ref().filter(|r| !r.is_remnant()).ok_or_else(not_installed)?;
    let Some((course, about, files)) = destination(receipt) else {
        if !receipt.rolled_back {
            let message =
                format!("no earlier version of {} is kept for {}", site.plugin, site.host);
            return Err(Error::new(Code::NoPrevious, message).hint(INSTALL_IT));
        }
        if !plan {
            session.recover()?;
        }
        let version = receipt.version().map(str::to_owned);
        let notes = vec!["It is rolled back already; only one earlier version is kept.".into()];
        return Ok(Report { version, notes, ..Report::new(site, Outcome::Unchanged) });
    };
    let mut target = Target {
        about: about.clone(),
        files: BTreeMap::new(),
        marketplace: receipt.marketplace.clone(),
        data: Vec::new(),
        course,
        restored: BTreeMap::new(),
    };
    let kept = BTreeMap::from_iter(session.previous_files()?);
    for (path, record) in files {
        // A file that the update did not touch was not kept, and a rollback does not touch it either.
        let as_is = !kept.contains_key(&record.sha256) && receipt.claims(&path).eq([&record]);
        let source = kept.get(&record.sha256).cloned().unwrap_or_else(|| site.tree.join(&path));
        if !as_is && !source.is_file() {
            let message = format!("no copy of the earlier {} is kept", source.display());
            return Err(Error::new(Code::NoPrevious, message).hint(INSTALL_IT));
        }
        let FileRecord { sha256, executable, manifest: is_manifest, .. } = record;
        let file = CopyFile {
            content: Content::File(source),
            executable,
            stamp: None,
            digest: Some(sha256),
            is_manifest,
        };
        target.files.insert(path.clone(), file);
        target.restored.insert(path, (record, as_is));
    }
    install::reach(
        &session,
        &target,
        &InstallOptions { scope: None, force, plan, ..Default::default() },
    )
}

fn destination(receipt: &Receipt) -> Option<(Course, &About, Files)> {
    let current = receipt.current.as_ref()?;
    let mut files = current.files.clone();
    if let Some(run) = receipt.pending.as_ref().filter(|run| !run.to_previous) {
        files.iter_mut().for_each(|(path, file)| *file = run.as_it_stood(path, *file));
        return Some((Course::ToCurrent, &current.about, files));
    }
    let previous = receipt.previous.as_ref()?;
    for (path, file) in &previous.files {
        match file {
            Some(file) => files.insert(path.clone(), *file),
            None => files.remove(path),
        };
    }
    Some((Course::ToPrevious, &previous.about, files))
}
