//! Returns to the previous version from what was kept of it, with no source at hand.

use std::collections::BTreeMap;

use gbot_bundle::{Content, CopyFile, RelPath};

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
            return Err(Error::new(Code::NoPrevious, message)
                .hint("install the version that you want, with --from and --replace"));
        }
        if !plan {
            session.recover()?;
        }
        let version = receipt.version().map(str::to_owned);
        let notes = vec!["It is rolled back already; only one earlier version is kept.".into()];
        return Ok(Report { version, notes, ..Report::new(site, Outcome::Unchanged) });
    };
    let files =
        files.into_iter().map(|(path, file)| Ok((path.clone(), locate(site, &path, file)?)));
    let target = Target {
        about: about.clone(),
        files: files.collect::<Result<BTreeMap<_, _>>>()?,
        marketplace: receipt.marketplace.clone(),
        data: Vec::new(),
        course,
    };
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
        // A file that the user had edited comes back as the user had it.
        for (path, &digest) in &run.saved {
            files.entry(path.clone()).and_modify(|file| file.sha256 = digest);
        }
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

/// A file that did not change was not kept: it is still in the tree.
fn locate(site: &Site, path: &RelPath, file: FileRecord) -> Result<CopyFile> {
    let places = [site.previous_file(file.sha256), site.tree.join(path)];
    let source = places.into_iter().find(|place| place.is_file()).ok_or_else(|| {
        let message =
            format!("{} is missing, and no copy of it is kept", site.tree.join(path).display());
        Error::new(Code::NoPrevious, message)
            .hint(format!("`{}` restores it", site.command("update")))
    })?;
    Ok(CopyFile {
        content: Content::File(source),
        executable: file.executable,
        digest: Some(file.sha256),
        is_manifest: file.manifest,
    })
}
