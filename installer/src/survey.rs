//! What is on disk at the paths that a receipt claims or a plugin wants.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::Metadata,
    path::{Path, PathBuf},
};

use gbot_bundle::RelPath;

use crate::{
    error::{Code, Error, Result},
    parallel, paths,
    receipt::Receipt,
    stamps::{Hashed, Stamp, Stamps},
};

#[derive(Clone, Copy, Debug)]
pub enum Found {
    Nothing,
    /// A file at a claimed path. `executable` is `None` where there are no execute bits.
    File {
        hashed: Hashed,
        executable: Option<bool>,
    },
    /// A file at a path that the receipt does not name.
    Unclaimed,
    Folder,
    /// A link or a special file. Nothing is read or written through it.
    Link,
}

pub struct Survey<'a> {
    /// Sorted by path.
    pub files: Vec<(&'a RelPath, Found)>,
    /// Every folder above those paths; the tree itself is `""`.
    pub folders: BTreeMap<&'a str, Found>,
}

impl<'a> Survey<'a> {
    pub fn take(
        tree: &Path,
        receipt: Option<&'a Receipt>,
        wanted: impl Iterator<Item = &'a RelPath>,
        stamps: &Stamps,
    ) -> Result<Self> {
        let claimed = receipt.into_iter().flat_map(Receipt::paths).map(|path| (path, true));
        let mut named: Vec<_> = claimed.chain(wanted.map(|path| (path, false))).collect();
        // Stable, so that of two equal paths the claimed one stays.
        named.sort_by_key(|&(path, _)| path);
        named.dedup_by_key(|&mut (path, _)| path);

        let mut folders = BTreeMap::new();
        for folder in folders_above(named.iter().map(|&(path, _)| path)) {
            let is_reachable =
                folder.is_empty() || matches!(folders[parent(folder)], Found::Folder);
            let found = if is_reachable { paths::inspect(&under(tree, folder))? } else { None };
            folders.insert(folder, found.as_ref().map_or(Found::Nothing, kind));
        }
        let files = parallel::map(&named, |&(path, is_claimed)| {
            if !matches!(folders[parent(path)], Found::Folder) {
                return Ok((path, Found::Nothing));
            }
            let file = tree.join(path);
            let found = match paths::inspect(&file)? {
                Some(metadata) if is_claimed && metadata.is_file() => Found::File {
                    hashed: stamps.hash(&file, &metadata)?,
                    executable: paths::is_executable(&metadata),
                },
                other => other.as_ref().map_or(Found::Nothing, kind),
            };
            Ok((path, found))
        })?;
        Ok(Self { files, folders })
    }

    pub fn file(&self, path: &str) -> Found {
        let at = self.files.binary_search_by_key(&path, |(path, _)| path.as_str());
        at.map_or(Found::Nothing, |at| self.files[at].1)
    }

    /// The entries of `folder` and of our folders below it that are not ours.
    pub fn strays(&self, tree: &Path, folder: &str) -> Result<Vec<PathBuf>> {
        let ours = self.folders.iter().filter(|(_, found)| matches!(found, Found::Folder));
        let below = ours.map(|(&path, _)| path).filter(|path| Path::new(path).starts_with(folder));
        let listed = Vec::from_iter(below.chain([folder]).collect::<BTreeSet<_>>());
        let strays = parallel::map(&listed, |&folder| {
            let is_stray = |path: &PathBuf| {
                let path = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
                !matches!(self.file(&path), Found::File { .. })
                    && !matches!(self.folders.get(&*path), Some(Found::Folder))
            };
            let names = paths::names_in(&under(tree, folder))?.into_iter();
            Ok(names.map(|name| Path::new(folder).join(name)).filter(is_stray).collect::<Vec<_>>())
        })?;
        Ok(strays.concat())
    }

    /// The links that stand where one of our files or folders belongs.
    pub fn links(&self) -> impl Iterator<Item = &'a str> {
        let files = self.files.iter().map(|(path, found)| (path.as_str(), found));
        let all = files.chain(self.folders.iter().map(|(path, found)| (*path, found)));
        all.filter(|(_, found)| matches!(found, Found::Link)).map(|(path, _)| path)
    }
}

/// Fails unless `file` still holds the bytes that the survey saw, or has gone since.
pub fn confirm(file: &Path, seen: Hashed) -> Result<()> {
    let Some(metadata) = paths::inspect(file)? else { return Ok(()) };
    let is_untouched = seen.stamp.is_some() && seen.stamp == Stamp::of(&metadata);
    if is_untouched || metadata.is_file() && paths::hash(file)? == seen.digest {
        return Ok(());
    }
    Err(Error::new(Code::Edited, format!("{} changed during this run", file.display()))
        .hint("it was left as it is; run the command again"))
}

/// All the folders above some paths, parents first, with `""` for the tree.
pub fn folders_above<'a>(paths: impl Iterator<Item = &'a RelPath>) -> BTreeSet<&'a str> {
    let mut folders = BTreeSet::from([""]);
    for path in paths {
        for folder in path.parents() {
            if !folders.insert(folder) {
                break;
            }
        }
    }
    folders
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

/// As `join`, but `""` adds no slash, which would make the system follow a link.
pub fn under(tree: &Path, path: &str) -> PathBuf {
    if path.is_empty() { tree.to_owned() } else { tree.join(path) }
}

fn kind(metadata: &Metadata) -> Found {
    match metadata.file_type() {
        kind if kind.is_file() => Found::Unclaimed,
        kind if kind.is_dir() => Found::Folder,
        _ => Found::Link,
    }
}
