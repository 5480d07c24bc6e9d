//! The steps that change the live copy. Each takes the one before, so no other order compiles.

use std::{collections::BTreeSet, path::PathBuf};

use super::stage::{CLAIM, Move, MoveKind, SETTLED, Staged};
use crate::{
    changes,
    data::Hold,
    error::Result,
    paths,
    receipt::Receipt,
    survey::{self, Found},
};

/// A synced receipt claims every byte that is about to appear.
pub struct Claimed<'a>(Staged<'a>);

/// The tree is the new version, and synced.
pub struct Placed<'a>(Staged<'a>);

impl<'a> Staged<'a> {
    pub fn claim(self) -> Result<Claimed<'a>> {
        self.put_receipt(CLAIM)?;
        Ok(Claimed(self))
    }

    fn put_receipt(&self, name: &str) -> Result<()> {
        let (site, disk) = (self.plan.session.site, &self.plan.session.cx.disk);
        disk.rename(&site.stage().join(name), &site.receipt())?;
        disk.sync(&[&site.root])
    }
}

impl<'a> Claimed<'a> {
    /// Manifests come after the files they name, and outgoing files go after the old manifests.
    pub fn place(self) -> Result<Placed<'a>> {
        let plan = self.0.plan;
        let data_lock = plan.session.lock_data(&plan.data)?;
        for folder in
            plan.data.iter().filter(|folder| paths::real(&folder.path) == folder.real_path)
        {
            Hold::new(plan.session.site, folder).take(&plan.session.cx.disk)?;
        }
        drop(data_lock);
        if plan.needs_room {
            self.remove_outgoing()?;
        }
        self.move_in(|file| !file.is_manifest)?;
        self.move_in(|file| file.is_manifest)?;
        if !plan.needs_room {
            self.remove_outgoing()?;
        }
        Ok(Placed(self.0))
    }

    fn move_in(&self, is_due: impl Fn(&Move) -> bool) -> Result<()> {
        let session = self.0.plan.session;
        let disk = &session.cx.disk;
        let mut touched = BTreeSet::<PathBuf>::new();
        for Move { from, to, kind, .. } in self.0.moves.iter().filter(|file| is_due(file)) {
            let to = session.site.tree.join(to);
            if touched.insert(paths::parent(&to).to_owned()) {
                touched.extend(disk.make_folders(paths::parent(&to))?);
            }
            match *kind {
                MoveKind::Folder => disk.rename(from, &to)?,
                MoveKind::Add => disk.rename_new(from, &to)?,
                MoveKind::Replace(old) => {
                    survey::confirm(&to, old)?;
                    disk.rename(from, &to)?;
                }
            }
        }
        disk.sync(&Vec::from_iter(touched))
    }

    fn remove_outgoing(&self) -> Result<()> {
        let plan = self.0.plan;
        let needed = survey::folders_above(plan.target.files.keys());
        let ours = plan.survey.folders.iter().filter(|(_, found)| matches!(found, Found::Folder));
        let emptied = ours.map(|(&folder, _)| folder).filter(|folder| !needed.contains(folder));
        let (site, disk) = (plan.session.site, &plan.session.cx.disk);
        changes::remove(disk, &site.tree, &plan.changes, &Vec::from_iter(emptied))
    }
}

impl Placed<'_> {
    pub fn receipt(&self) -> &Receipt {
        &self.0.settled
    }

    pub fn settle(self) -> Result<Receipt> {
        let Staged { plan, settled, hashed, .. } = &self.0;
        self.0.put_receipt(SETTLED)?;
        plan.remember(hashed);
        plan.session.tidy(Some(settled))?;
        Ok(self.0.settled)
    }
}
