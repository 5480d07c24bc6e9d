//! Folders that a plugin keeps its user's data in: making them, proving them ours, letting go.
//!
//! A folder that we made holds one marker for each install that uses it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use gbot_bundle::Digest;
use serde::{Deserialize, Serialize};

use crate::{
    Context,
    disk::{self, Disk},
    error::{Code, Error, Result},
    paths,
    receipt::{DataFolder, Receipt},
    report::{Kept, KeptReason, Step},
    shared_folders::{holds_another_plugin, there_before_any_install},
    site::{RECEIPT, Site},
};

const MARKERS: &str = ".gbot-install";

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Marker {
    format: u32,
    plugin: String,
    real_path: PathBuf,
    /// The folder with the receipt of the install.
    install: PathBuf,
}

/// What an uninstall does with a data folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    Absent,
    /// It holds nothing but these markers.
    Prune(Vec<PathBuf>),
    Purge,
    /// Another install carries it on, so only our marker goes.
    HandOver {
        has_data: bool,
    },
    Keep(KeptReason),
}

/// One install's hold on one data folder.
pub struct Hold<'a> {
    site: &'a Site,
    folder: &'a DataFolder,
    id: String,
}

impl DataFolder {
    /// The folders that were made on the way to this one, nearest first.
    pub(crate) fn made_above(&self) -> impl Iterator<Item = &Path> {
        let is_made =
            |folder: &&Path| folder.starts_with(&self.made_below) && *folder != self.made_below;
        self.real_path.ancestors().skip(1).take_while(is_made)
    }

    pub(crate) fn at(cx: &Context, path: PathBuf) -> Result<Self> {
        let real_path = paths::real(&path);
        let made_below = paths::nearest_existing(paths::parent(&real_path)).to_owned();
        if !made_below.is_dir() {
            let message = format!(
                "the plugin keeps data in {}, but {} is a file",
                path.display(),
                made_below.display()
            );
            return Err(Error::new(Code::InTheWay, message).hint("move it away, then try again"));
        }
        Ok(Self { path, real_path, made_below: there_before_any_install(cx, &made_below)? })
    }
}

impl<'a> Hold<'a> {
    pub fn new(site: &'a Site, folder: &'a DataFolder) -> Self {
        let id = format!("{:.16}", Digest::of(site.root.as_os_str().as_encoded_bytes()));
        Self { site, folder, id }
    }

    /// Makes the folder, or joins one that another install of the plugin made.
    pub fn take(&self, disk: &Disk) -> Result<()> {
        let path = &self.folder.real_path;
        self.sweep(disk)?;
        if !paths::exists(path)? {
            // It appears with its marker in it, so a kill cannot leave it made but unproven.
            let draft = self.aside("making");
            let mut made = disk.make_folders(paths::parent(path))?;
            disk.make_folder(&draft, 0o700)?;
            disk.make_folder(&draft.join(MARKERS), 0o700)?;
            made.push(draft.clone());
            self.write_marker(disk, &draft, made)?;
            disk.rename(&draft, path)?;
            return disk.sync(&[paths::parent(path)]);
        }
        if self.others()?.iter().any(|(_, marker)| self.agrees(marker)) && !self.is_marked() {
            self.write_marker(disk, path, Vec::new())?;
        }
        Ok(())
    }

    /// `leaving` names installs that this run removes first, and under `--plan` has not.
    pub fn fate(&self, cx: &Context, purge: bool, leaving: &[PathBuf]) -> Result<Fate> {
        let path = &self.folder.real_path;
        let Some(metadata) = paths::inspect(&self.folder.path)? else { return Ok(Fate::Absent) };
        if paths::real(&self.folder.path) != *path {
            return Ok(Fate::Keep(KeptReason::Moved));
        }
        let others = self.others()?;
        let has_data = paths::names_in(path)?.iter().any(|name| name != MARKERS);
        let plugin = &self.site.plugin;
        let is_shared = others.iter().any(|(_, marker)| is_in_use(marker, leaving));
        let is_marked = metadata.is_dir() && self.is_marked();
        // A marker that a kill tore proves nothing, but is ours to remove.
        let is_ours = is_marked || others.iter().any(|(_, marker)| self.agrees(marker));
        Ok(match (metadata.is_dir() && is_ours, is_shared) {
            (true, _) if purge && has_data && holds_another_plugin(cx, plugin, path, leaving)? => {
                Fate::Keep(KeptReason::InUse)
            }
            (true, true) if purge || !has_data => Fate::HandOver { has_data },
            (false, _) => Fate::Keep(KeptReason::NotOurs),
            (true, false) if !has_data => {
                let others = others.into_iter().map(|(file, _)| file);
                Fate::Prune(others.chain([self.marker_in(path)]).collect())
            }
            (true, false) if purge => Fate::Purge,
            (true, _) => Fate::Keep(KeptReason::Data),
        })
    }

    pub fn describe(&self, fate: &Fate, steps: &mut Vec<Step>, kept: &mut Vec<Kept>) {
        let path = self.folder.real_path.clone();
        match fate {
            Fate::Absent => {}
            Fate::Prune(markers) => {
                steps.extend(markers.iter().map(|path| Step::Remove { path: path.clone() }));
                steps.extend([path.join(MARKERS), path].map(|path| Step::RemoveFolder { path }));
            }
            Fate::Purge => steps.push(Step::Purge { path }),
            Fate::HandOver { has_data } => {
                steps.push(Step::Remove { path: self.marker_in(&path) });
                kept.extend(has_data.then_some(Kept { path, reason: KeptReason::InUse }));
            }
            &Fate::Keep(reason) => kept.push(Kept { path: self.folder.path.clone(), reason }),
        }
    }

    pub fn made_above(&self) -> impl Iterator<Item = &'a Path> + use<'a> {
        self.folder.made_above()
    }

    pub fn release(&self, disk: &Disk, fate: &Fate) -> Result<()> {
        let path = &self.folder.real_path;
        self.sweep(disk)?;
        match fate {
            // One rename ends our claim, so a kill cannot leave half a folder without its proof.
            Fate::Prune(_) => disk.rename(path, &self.aside("making"))?,
            Fate::Purge => disk.rename(path, &self.aside("purging"))?,
            Fate::HandOver { .. } => return disk.remove_file(&self.marker_in(path)),
            Fate::Keep(_) => return Ok(()),
            Fate::Absent => {}
        }
        disk.sync(&[paths::parent(path)])?;
        self.sweep(disk)?;
        self.made_above().try_for_each(|folder| disk.prune(folder))?;
        disk.sync(&[paths::nearest_existing(path)])
    }

    /// Finishes with a folder that was set aside.
    fn sweep(&self, disk: &Disk) -> Result<()> {
        let (purging, draft) = (self.aside("purging"), self.aside("making"));
        if paths::exists(&purging)? {
            disk.remove_tree(&purging)?;
        }
        if !paths::exists(&draft)? {
            return Ok(());
        }
        // The plugin wrote to the folder just as it was found empty.
        if paths::names_in(&draft)?.iter().any(|name| name != MARKERS) {
            return disk.rename(&draft, &self.folder.real_path);
        }
        disk.remove_tree(&draft.join(MARKERS))?;
        disk.prune(&draft)
    }

    fn aside(&self, purpose: &str) -> PathBuf {
        paths::sibling(&self.folder.real_path, &format!("{}.{purpose}", self.id))
    }

    fn marker(&self) -> Marker {
        let (plugin, install) = (self.site.plugin.clone(), self.site.root.clone());
        Marker { format: 1, plugin, real_path: self.folder.real_path.clone(), install }
    }

    fn marker_in(&self, folder: &Path) -> PathBuf {
        folder.join(MARKERS).join(format!("{}.json", self.id))
    }

    fn write_marker(&self, disk: &Disk, folder: &Path, mut to_sync: Vec<PathBuf>) -> Result<()> {
        let file = self.marker_in(folder);
        let bytes = serde_json::to_vec(&self.marker()).expect("the receipt holds the same paths");
        disk.rewrite(&file, disk::PLAIN, &bytes[..])?;
        to_sync.extend([folder.join(MARKERS), file]);
        disk.sync(&to_sync)
    }

    fn is_marked(&self) -> bool {
        read_marker(&self.marker_in(&self.folder.real_path)) == Some(self.marker())
    }

    fn agrees(&self, marker: &Option<Marker>) -> bool {
        let (plugin, path) = (&self.site.plugin, &self.folder.real_path);
        marker.as_ref().is_some_and(|marker| marker.plugin == *plugin && marker.real_path == *path)
    }

    fn others(&self) -> Result<Vec<(PathBuf, Option<Marker>)>> {
        let own = self.marker_in(&self.folder.real_path);
        let folder = paths::parent(&own);
        let files = paths::names_in(folder)?.into_iter().map(|name| folder.join(name));
        Ok(files
            .filter(|file| *file != own)
            .map(|file| (file.clone(), read_marker(&file)))
            .collect())
    }
}

fn read_marker(path: &Path) -> Option<Marker> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

/// What cannot be read counts as in use.
fn is_in_use(marker: &Option<Marker>, leaving: &[PathBuf]) -> bool {
    let Some(Marker { install, .. }) = marker else { return true };
    let receipt = Receipt::read(&install.join(RECEIPT));
    !leaving.contains(install) && !receipt.is_ok_and(|r| r.is_none_or(|r| r.is_remnant()))
}
