//! Copies of a user's files, made before we or a host replace them.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use crate::{
    changes::Change,
    disk::{self, Disk},
    error::{At, Result},
    paths,
    receipt::Receipt,
    report::Step,
    site::Site,
};

pub struct Save {
    from: PathBuf,
    to: PathBuf,
}

/// The edits among `changes`.
pub fn edits(site: &Site, changes: &[Change]) -> Vec<Save> {
    let edits = changes.iter().filter(|change| change.is_edited);
    let save = |Change { path, old, .. }: &Change| {
        Some(Save { from: site.tree.join(path), to: site.saved_file(path, (*old)?.digest) })
    };
    edits.filter_map(save).collect()
}

/// What the user added to or edited in a copy that the host is about to wipe.
pub fn strays_in_host_copy(
    site: &Site,
    receipt: &Receipt,
    copy: &Path,
    is_generated: impl Fn(&str) -> bool,
) -> Result<Vec<Save>> {
    let mut saves = Vec::new();
    for entry in WalkDir::new(copy).sort_by_file_name() {
        let entry = entry.map_err(std::io::Error::from).at("list", copy)?;
        let Ok(path) = entry.path().strip_prefix(copy) else { continue };
        let name = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        if !entry.file_type().is_file() || is_generated(&name) {
            continue;
        }
        let digest = paths::hash(entry.path())?;
        let is_ours = receipt.claims(&name).any(|claim| claim.sha256 == digest);
        if !is_ours && paths::hash(&site.tree.join(path)).ok() != Some(digest) {
            saves.push(Save { to: site.saved_file(path, digest), from: entry.into_path() });
        }
    }
    Ok(saves)
}

impl Save {
    pub fn step(&self) -> Step {
        Step::Save { path: self.from.clone(), to: self.to.clone() }
    }

    /// Returns only when the copy is durable. It is private, as it may hold a secret.
    pub fn apply(&self, disk: &Disk) -> Result<()> {
        disk.make_folders(paths::parent(&self.to))?;
        // A killed run may have made these folders and not synced them.
        disk.sync(&Vec::from_iter(self.to.ancestors().skip(2).take_while(|f| self.is_near(f))))?;
        let bytes = File::open(&self.from).at("read", &self.from)?;
        disk.publish(&self.to, &paths::sibling(&self.to, "partial"), disk::PRIVATE, bytes)
    }

    /// Whether `folder` is the host's own or lies below it.
    fn is_near(&self, folder: &Path) -> bool {
        let shared = self.to.ancestors().find(|above| self.from.starts_with(above));
        shared.is_some_and(|shared| folder.starts_with(shared))
    }
}
