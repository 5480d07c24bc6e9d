//! Listing a plugin's files without reading them.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap},
    fs::Metadata,
    io,
    ops::Bound,
    path::{Path, PathBuf},
};

use crate::{BadPath, Content, CopyFile, Diagnostic, Error, Place, RelPath};

const MAX_ENTRIES: usize = 500_000;

pub(crate) type Files = BTreeMap<RelPath, CopyFile>;

impl CopyFile {
    pub(crate) fn generated(text: impl Into<Vec<u8>>) -> Self {
        Self::new(Content::Bytes(Cow::Owned(text.into())), false)
    }

    pub(crate) fn new(content: Content, executable: bool) -> Self {
        Self { content, executable, digest: None, is_manifest: false }
    }
}

/// A path put together from parts that are known to be valid.
pub(crate) fn rel(path: impl Into<String>) -> RelPath {
    path.into().try_into().expect("the parts were checked when they were read")
}

/// `./a/b/` as `a/b`, and the root as the empty string. `None` if it leads out of the root.
pub(crate) fn normalize(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            part => parts.push(part),
        }
    }
    (!path.starts_with(['/', '\\']) && !path.contains(':')).then(|| parts.join("/"))
}

/// The files below `folder`, each with its path from there.
pub(crate) fn below<'a, T>(
    files: &'a BTreeMap<RelPath, T>,
    folder: &str,
) -> impl Iterator<Item = (&'a str, &'a T)> + use<'a, T> {
    let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
    let from = files.range::<str, _>((Bound::Included(prefix.as_str()), Bound::Unbounded));
    from.map_while(move |(path, file)| Some((path.as_str().strip_prefix(&prefix)?, file)))
}

/// Whether `path` is a file or a folder with files in it.
pub(crate) fn exists(files: &Files, path: &str) -> bool {
    files.contains_key(path) || below(files, path).next().is_some()
}

/// Whether `path` is `folder` or lies below it.
pub(crate) fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Removes the files below `folder` and returns them by their paths from there.
pub(crate) fn take_below(files: &mut Files, folder: &str) -> Files {
    let inner: Vec<_> = below(files, folder).map(|(path, _)| rel(path)).collect();
    let take = |path: RelPath| Some((path.clone(), files.remove(&*format!("{folder}/{path}"))?));
    inner.into_iter().filter_map(take).collect()
}

/// Two paths that cannot both exist: they differ only in letter case, or one is a file where the
/// other needs a folder.
pub fn collision<'a>(paths: impl Iterator<Item = &'a RelPath>) -> Option<(String, String)> {
    let mut seen = HashMap::with_capacity(paths.size_hint().0);
    let mut last_folder = None;
    for path in paths {
        // Sorted paths mostly share their folder with the one before.
        let folder = path.parents().next();
        let folders = path.parents().take_while(|_| folder != last_folder);
        for (name, is_file) in
            [(path.as_str(), true)].into_iter().chain(folders.map(|f| (f, false)))
        {
            match seen.insert(name.to_lowercase(), (name, is_file, path)) {
                None => {}
                Some((other, was_file, _)) if (other, was_file) == (name, is_file) => break,
                Some((.., other)) => return Some((other.to_string(), path.to_string())),
            }
        }
        last_folder = folder;
    }
    None
}

pub(crate) fn refuse_collision<T>(files: &BTreeMap<RelPath, T>, dir: &Path) -> Result<(), Error> {
    let Some((a, b)) = collision(files.keys()) else { return Ok(()) };
    let message = format!("`{a}` and `{b}` cannot both exist on every disk; rename one");
    Err(Place::file(&dir.join(&b)).error("name-clash", message).into())
}

#[cfg(unix)]
pub(crate) fn is_executable(metadata: &Metadata) -> bool {
    std::os::unix::fs::PermissionsExt::mode(&metadata.permissions()) & 0o111 != 0
}

#[cfg(not(unix))]
pub(crate) fn is_executable(_: &Metadata) -> bool {
    false
}

/// The real path of `path`, which must lie in `boundary` and outside its git data.
pub(crate) fn resolve_within(path: &Path, boundary: &Path) -> Result<PathBuf, Diagnostic> {
    let fault = |what| {
        let message = format!("this {what}; put the file or folder itself here");
        Place::file(path).error("link", message)
    };
    let real = path.canonicalize().map_err(|_| fault("leads to nothing"))?;
    match real.strip_prefix(boundary) {
        Ok(inner) if !inner.iter().any(|part| part == ".git") => Ok(real),
        _ => Err(fault("is a link that leads out of the plugin")),
    }
}

/// A plugin's files, with links replaced by what they lead to.
#[derive(Default)]
pub(crate) struct Listing {
    pub files: Files,
    /// Files left out because some system cannot hold their names.
    pub unportable: Vec<BadPath>,
    pub found: Vec<Diagnostic>,
}

/// Lists `dir`. Links may lead anywhere in `boundary`, a real path; `skip` prunes by path.
pub(crate) fn list(
    dir: &Path,
    boundary: &Path,
    skip: &dyn Fn(&str) -> bool,
) -> Result<Listing, Error> {
    let mut walk = Walk {
        boundary,
        skip,
        files: Vec::new(),
        listing: Listing::default(),
        links: Vec::new(),
        entries: 0,
    };
    walk.folder(dir, "")?;
    Ok(Listing { files: Files::from_iter(walk.files), ..walk.listing })
}

struct Walk<'a> {
    boundary: &'a Path,
    skip: &'a dyn Fn(&str) -> bool,
    files: Vec<(RelPath, CopyFile)>,
    listing: Listing,
    /// The real paths of the linked folders that the walk is inside.
    links: Vec<PathBuf>,
    entries: usize,
}

impl Walk<'_> {
    fn folder(&mut self, dir: &Path, prefix: &str) -> Result<(), Error> {
        let entries = fs_err::read_dir(dir)?.collect::<io::Result<Vec<_>>>()?;
        let entries: Vec<_> = entries.into_iter().map(|entry| (entry.file_name(), entry)).collect();
        let marks_output = |name| name == "CACHEDIR.TAG" || name == crate::artifact::MANIFEST;
        if !prefix.is_empty() && entries.iter().any(|(name, _)| marks_output(name)) {
            return Ok(());
        }
        self.entries += entries.len();
        if self.entries > MAX_ENTRIES {
            let message = format!("a plugin may hold at most {MAX_ENTRIES} files and folders");
            return Err(Place::file(dir).error("limit", message).into());
        }
        for (name, entry) in entries {
            let path = [prefix, &name.to_string_lossy()].concat();
            if name == ".git" || name == ".DS_Store" || (self.skip)(&path) {
                continue;
            }
            let path = match name.to_str() {
                Some(_) => RelPath::try_from(path),
                None => Err(BadPath { path, reason: "is not UTF-8" }),
            };
            match path {
                Ok(path) => self.entry(dir.join(name), path, entry.metadata()?)?,
                Err(bad) => self.listing.unportable.push(bad),
            }
        }
        Ok(())
    }

    fn entry(&mut self, source: PathBuf, path: RelPath, metadata: Metadata) -> Result<(), Error> {
        if metadata.is_file() {
            self.files.push((path, CopyFile::new(Content::File(source), is_executable(&metadata))));
        } else if metadata.is_dir() {
            self.folder(&source, &format!("{path}/"))?;
        } else if metadata.is_symlink() {
            self.link(&source, path)?;
        } else {
            let message = "this is neither a file nor a folder; remove it";
            self.listing.found.push(Place::file(&source).error("special-file", message));
        }
        Ok(())
    }

    fn link(&mut self, link: &Path, path: RelPath) -> Result<(), Error> {
        let real = match resolve_within(link, self.boundary) {
            Ok(real) => real,
            Err(fault) => {
                self.listing.found.push(fault);
                return Ok(());
            }
        };
        let parent = fs_err::canonicalize(link.parent().unwrap_or(link))?;
        if parent.starts_with(&real) || self.links.contains(&real) {
            let message = "this link leads to a folder that holds it, so it is left out";
            self.listing.found.push(Place::file(link).warning("link", message));
            return Ok(());
        }
        self.links.push(real.clone());
        let metadata = fs_err::metadata(&real)?;
        self.entry(real, path, metadata)?;
        self.links.pop();
        Ok(())
    }
}

/// The regular files below `dir` by path, with no link followed.
pub(crate) fn regular_files(dir: &Path) -> Result<HashMap<String, PathBuf>, Error> {
    let mut files = HashMap::new();
    for entry in walkdir::WalkDir::new(dir) {
        let entry = entry.map_err(io::Error::from)?;
        if entry.file_type().is_file() {
            let path = entry.relative_path().to_string_lossy();
            files.insert(path.replace(std::path::MAIN_SEPARATOR, "/"), entry.into_path());
        }
    }
    Ok(files)
}
