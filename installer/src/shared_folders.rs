//! Folders that no one plugin may call its own, whoever made them.

use std::path::{Path, PathBuf};

use crate::{Context, HOSTS, Receipt, Site, error::Result, host, paths};

/// Below the home. Other programs put their files in these, or the user does.
const COMMON: [&str; 24] = [
    ".agents",
    ".aws",
    ".cache",
    ".cargo",
    ".config",
    ".docker",
    ".gnupg",
    ".kube",
    ".local/bin",
    ".local/lib",
    ".local/share",
    ".local/state",
    ".npm",
    ".ssh",
    "AppData/Local",
    "AppData/Roaming",
    "bin",
    "Desktop",
    "Documents",
    "Downloads",
    "Library/Application Support",
    "Library/Caches",
    "Pictures",
    "Projects",
];

/// Whether `folder` is or holds a common folder, or overlaps a host's own.
pub fn is_common(cx: &Context, folder: &Path) -> bool {
    let folded = |path: &Path| PathBuf::from(paths::real(path).to_string_lossy().to_lowercase());
    let folder = folded(folder);
    let profiles = HOSTS.into_iter().filter_map(|host| host::profile(host).ok());
    let mut host_roots = profiles.map(|profile| folded(&(profile.root)(cx)));
    let home = folded(&cx.home);
    COMMON.iter().any(|common| home.join(common.to_lowercase()).starts_with(&folder))
        || host_roots.any(|root| root.starts_with(&folder) || folder.starts_with(&root))
}

/// Whether another plugin has its copy or its data in `folder`. One that cannot be read may have.
pub fn holds_another_plugin(
    cx: &Context,
    plugin: &str,
    folder: &Path,
    leaving: &[PathBuf],
) -> Result<bool> {
    for host in HOSTS {
        for site in Site::all(cx, host)? {
            let has_data = |receipt: Receipt| {
                receipt.data.iter().any(|data| data.real_path.starts_with(folder))
            };
            let is_inside = || {
                site.root.starts_with(folder)
                    || Receipt::of(&site).map_or(true, |it| it.is_some_and(has_data))
            };
            if site.plugin != plugin && !leaving.contains(&site.root) && is_inside() {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// `folder`, or if an install made it on the way to its data, the folder above that was there
/// before. The last plugin to leave then removes it, whichever that is.
pub fn there_before_any_install(cx: &Context, folder: &Path) -> Result<PathBuf> {
    // An install that made it has its data inside, so an empty one is the user's.
    if folder != paths::real(&cx.home) && !paths::names_in(folder)?.is_empty() {
        for host in HOSTS {
            let receipts =
                Site::all(cx, host)?.into_iter().filter_map(|site| Receipt::of(&site).ok()?);
            let mut data = receipts.flat_map(|receipt| receipt.data);
            if let Some(maker) = data.find(|data| data.made_above().any(|made| made == folder)) {
                return Ok(maker.made_below);
            }
        }
    }
    Ok(folder.to_owned())
}
