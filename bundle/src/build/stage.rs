//! The only code of a build that changes the disk.
//!
//! Changed files are hashed and checked while they are copied to a staging folder, so a build
//! that fails leaves the artifact as it was, and one with nothing to do writes nothing.

use std::{
    fs::Metadata,
    io::{self, Read, Write},
    path::{Path, PathBuf},
    sync::{Mutex, OnceLock},
    time::{Duration, SystemTime},
};

use tempfile::TempDir;

use super::{
    Batch,
    cache::{Cache, Measure, Stamp},
};
use crate::{
    Content, CopyFile, Diagnostic, Digest, Error, Hasher,
    artifact::{FOLDER, STAGE_PREFIX},
    check::{self, SCANNED_BYTES},
    parallel,
    tree::{Files, is_executable},
};

pub(super) struct Stage<'a> {
    out: &'a Path,
    /// There is no artifact yet, so it can appear whole by one rename.
    is_new: bool,
    folder: OnceLock<TempDir>,
    creating: Mutex<()>,
    started: SystemTime,
    staged: Vec<(String, Option<(Stamp, Digest)>)>,
}

/// What one thread learns as it goes.
#[derive(Default)]
struct Worker {
    buffer: Vec<u8>,
    last_folder: PathBuf,
    staged: Vec<(String, Option<(Stamp, Digest)>)>,
    hashes: Vec<(Stamp, Digest)>,
    found: Vec<Diagnostic>,
}

fn create(path: &Path, executable: bool) -> io::Result<fs_err::File> {
    let mut options = fs_err::OpenOptions::new();
    #[cfg(unix)]
    fs_err::os::unix::fs::OpenOptionsExt::mode(
        &mut options,
        if executable { 0o755 } else { 0o644 },
    );
    #[cfg(not(unix))]
    let _ = executable;
    options.write(true).create_new(true).open(path)
}

/// Removes the staging folders of killed builds. A recent one may belong to a running build.
fn sweep(out: &Path) {
    for entry in out.read_dir().into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|found| found.modified()).map(|time| time.elapsed());
        let is_stage = entry.file_name().to_string_lossy().starts_with(STAGE_PREFIX);
        if is_stage && matches!(age, Ok(Ok(age)) if age > Duration::from_secs(3600)) {
            let _ = std::fs::remove_dir_all(entry.path());
        }
    }
}

/// Hashes `source` while it writes it to `sink`, and checks how it begins.
pub(super) fn transfer(
    source: &Path,
    sink: &mut impl Write,
    buffer: &mut Vec<u8>,
) -> io::Result<(Measure, Vec<Diagnostic>)> {
    let mut file = fs_err::File::open(source)?;
    let (mut hasher, mut size, mut found) = (Hasher::default(), 0, None);
    buffer.reserve(SCANNED_BYTES.saturating_sub(buffer.len()));
    loop {
        buffer.clear();
        file.file_mut().take(SCANNED_BYTES as u64).read_to_end(buffer)?;
        let found = found.get_or_insert_with(|| check::content(source, buffer));
        hasher.update(buffer);
        sink.write_all(buffer)?;
        size += buffer.len() as u64;
        if buffer.len() < SCANNED_BYTES {
            return Ok((Measure { digest: hasher.finish(), size }, std::mem::take(found)));
        }
    }
}

impl<'a> Stage<'a> {
    pub fn new(out: &'a Path, is_new: bool) -> Self {
        let (folder, creating, staged) = Default::default();
        Self { out, is_new, folder, creating, started: SystemTime::now(), staged }
    }

    fn folder(&self) -> io::Result<&Path> {
        let _creating = self.creating.lock();
        if let Some(folder) = self.folder.get() {
            return Ok(folder.path());
        }
        fs_err::create_dir_all(self.out)?;
        sweep(self.out);
        let folder = tempfile::Builder::new().prefix(STAGE_PREFIX).tempdir_in(self.out)?;
        Ok(self.folder.get_or_init(|| folder).path())
    }

    /// Stages each file that the output folder lacks or has otherwise, and measures all.
    pub fn gather(
        &mut self,
        files: Batch,
        cache: &mut Cache,
        found: &mut Vec<Diagnostic>,
    ) -> Result<Vec<Measure>, Error> {
        let (measures, workers) = parallel::map(&files, |worker: &mut Worker, (path, file)| {
            let measure = match self.unchanged(worker, path, file, cache)? {
                Some(measure) => measure,
                None => self.copy(worker, path, file)?,
            };
            if file.digest.is_some_and(|promised| promised != measure.digest) {
                return Err(Error::refused(
                    &self.out.join(path),
                    "has changed since it was built; delete it",
                ));
            }
            Ok(measure)
        });
        for mut worker in workers {
            self.staged.append(&mut worker.staged);
            found.append(&mut worker.found);
            cache.keep(worker.hashes);
        }
        measures.into_iter().collect()
    }

    fn unchanged(
        &self,
        worker: &mut Worker,
        path: &str,
        file: &CopyFile,
        cache: &Cache,
    ) -> io::Result<Option<Measure>> {
        if self.is_new && path.starts_with(FOLDER) {
            return Ok(None);
        }
        let target = self.out.join(path);
        let has_mode =
            |found: &Metadata| cfg!(not(unix)) || is_executable(found) == file.executable;
        let Some(found) =
            target.symlink_metadata().ok().filter(|found| found.is_file() && has_mode(found))
        else {
            return Ok(None);
        };
        let digest = match &file.content {
            Content::Bytes(bytes) if bytes.len() as u64 == found.len() => Digest::of(bytes),
            Content::Bytes(_) => return Ok(None),
            Content::File(source) => match fs_err::metadata(source)? {
                metadata if metadata.len() == found.len() => {
                    self.digest(worker, source, &metadata, cache, true)?
                }
                _ => return Ok(None),
            },
        };
        let is_same = self.digest(worker, &target, &found, cache, false)? == digest;
        Ok(is_same.then_some(Measure { digest, size: found.len() }))
    }

    fn digest(
        &self,
        worker: &mut Worker,
        path: &Path,
        metadata: &Metadata,
        cache: &Cache,
        is_source: bool,
    ) -> io::Result<Digest> {
        let stamp = Stamp::of(metadata);
        if let Some((stamp, digest)) = stamp.and_then(|stamp| Some((stamp, cache.get(stamp)?))) {
            worker.hashes.push((stamp, digest));
            return Ok(digest);
        }
        let (measure, found) = transfer(path, &mut io::sink(), &mut worker.buffer)?;
        self.learn(worker, stamp, measure.digest, if is_source { found } else { Vec::new() });
        Ok(measure.digest)
    }

    /// A file with findings is read every time, so that they are reported every time.
    fn learn(
        &self,
        worker: &mut Worker,
        stamp: Option<Stamp>,
        digest: Digest,
        found: Vec<Diagnostic>,
    ) {
        let stamp = stamp.filter(|stamp| found.is_empty() && stamp.is_settled(self.started));
        worker.hashes.extend(stamp.map(|stamp| (stamp, digest)));
        worker.found.extend(found);
    }

    fn copy(&self, worker: &mut Worker, path: &str, file: &CopyFile) -> io::Result<Measure> {
        let target = self.folder()?.join(path);
        if let Some(parent) = target.parent().filter(|parent| *parent != worker.last_folder) {
            fs_err::create_dir_all(parent)?;
            parent.clone_into(&mut worker.last_folder);
        }
        let mut sink = create(&target, file.executable)?;
        let measure = match &file.content {
            Content::Bytes(bytes) => {
                sink.write_all(bytes)?;
                Measure { digest: Digest::of(bytes), size: bytes.len() as u64 }
            }
            Content::File(source) => {
                let stamp = Stamp::of(&fs_err::metadata(source)?);
                let (measure, found) = transfer(source, &mut sink, &mut worker.buffer)?;
                self.learn(worker, stamp, measure.digest, found);
                measure
            }
        };
        let stamp = Stamp::of(&sink.metadata()?);
        worker.staged.push((path.to_owned(), stamp.map(|stamp| (stamp, measure.digest))));
        Ok(measure)
    }

    /// Removes `stale` and moves the staged files into place, in the order of their batches.
    /// Returns how many were written and removed.
    pub fn publish(self, stale: Vec<String>, cache: &mut Cache) -> Result<(usize, usize), Error> {
        let mut removed = 0;
        for path in stale
            .iter()
            .map(|path| self.out.join(path))
            .filter(|path| path.symlink_metadata().is_ok())
        {
            self.refuse_links_above(&path)?;
            fs_err::remove_file(&path)?;
            removed += 1;
            // Removing a folder fails, as it should, while anything is left in it.
            let mut above = path.ancestors().skip(1).take_while(|folder| *folder != self.out);
            above.find(|folder| std::fs::remove_dir(folder).is_err());
        }
        let Some(stage) = self.folder.get().map(TempDir::path) else { return Ok((0, removed)) };
        if self.is_new {
            let _ = std::fs::remove_dir(self.out.join(FOLDER));
            fs_err::rename(stage.join(FOLDER), self.out.join(FOLDER))?;
            let now = SystemTime::now();
            cache.keep(
                self.staged
                    .iter()
                    .filter_map(|(_, hash)| *hash)
                    .filter(|(stamp, _)| stamp.is_settled(now)),
            );
        }
        for (path, _) in
            self.staged.iter().filter(|(path, _)| !(self.is_new && path.starts_with(FOLDER)))
        {
            let target = self.out.join(path);
            self.refuse_links_above(&target)?;
            fs_err::create_dir_all(target.parent().unwrap_or(self.out))?;
            fs_err::rename(stage.join(path), target)?;
        }
        Ok((self.staged.len(), removed))
    }

    fn refuse_links_above(&self, path: &Path) -> Result<(), Error> {
        let artifact = self.out.join(FOLDER);
        let mut above = path
            .ancestors()
            .skip(1)
            .take_while(|folder| folder.starts_with(&artifact) && *folder != artifact);
        match above.find(|folder| folder.is_symlink()) {
            Some(link) => Err(Error::refused(link, "is a link, which no build makes; remove it")),
            None => Ok(()),
        }
    }
}

/// Creates `dir` with `files` in it, or fills it if it holds no more than a git repository.
pub(crate) fn write_new_folder(dir: &Path, files: &Files) -> Result<(), Error> {
    if dir
        .read_dir()
        .is_ok_and(|entries| entries.flatten().any(|entry| entry.file_name() != ".git"))
    {
        return Err(Error::refused(dir, "is not empty; name a new folder"));
    }
    let (mut stage, mut cache) = (Stage::new(dir, false), Cache::default());
    let batch = files.iter().map(|(path, file)| (path.to_string(), file)).collect();
    stage.gather(batch, &mut cache, &mut Vec::new())?;
    stage.publish(Vec::new(), &mut cache).map(drop)
}
