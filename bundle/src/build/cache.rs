//! Hashes remembered between builds, keyed by all that `stat` says of a file.
//!
//! The change time is part of the key, and no program can set it back, so an edit that keeps a
//! file's size and modification time is still noticed.

use std::{
    collections::HashMap,
    fs::Metadata,
    io::Write,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use crate::Digest;

/// Also changes when the checks of a file's content do, since only clean files are remembered.
const HEADER: &[u8] = concat!("gbot-bundle hashes 1 ", env!("CARGO_PKG_VERSION"), "\n").as_bytes();
const STAMP_BYTES: usize = 40;

/// A file changed this recently could change again within the same tick of the disk's clock.
const TICK: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Measure {
    pub digest: Digest,
    pub size: u64,
}

/// Device, inode, size, modification time and change time.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Stamp([u64; 5]);

impl Stamp {
    #[cfg(unix)]
    pub fn of(metadata: &Metadata) -> Option<Self> {
        use std::os::unix::fs::MetadataExt;
        let nanos = |seconds: i64, nanos: i64| {
            seconds.wrapping_mul(1_000_000_000).wrapping_add(nanos) as u64
        };
        let modified = nanos(metadata.mtime(), metadata.mtime_nsec());
        let changed = nanos(metadata.ctime(), metadata.ctime_nsec());
        // A disk that counts whole seconds cannot tell two quick edits apart.
        (metadata.ctime_nsec() != 0)
            .then(|| Self([metadata.dev(), metadata.ino(), metadata.len(), modified, changed]))
    }

    #[cfg(not(unix))]
    pub fn of(_: &Metadata) -> Option<Self> {
        None
    }

    /// Whether any change after `seen` would give another stamp.
    pub fn is_settled(self, seen: SystemTime) -> bool {
        SystemTime::UNIX_EPOCH + Duration::from_nanos(self.0[4]) + TICK < seen
    }
}

/// Losing it costs only time, so no failure to read or write it is an error.
#[derive(Default)]
pub(super) struct Cache {
    file: Option<PathBuf>,
    known: HashMap<Stamp, Digest>,
    current: Vec<(Stamp, Digest)>,
}

impl Cache {
    pub fn open(folder: Option<&Path>, out: &Path) -> Self {
        let Some((folder, out)) = folder.zip(std::path::absolute(out).ok()) else {
            return Self::default();
        };
        let file = folder.join(format!("{:.32}", Digest::of(out.as_os_str().as_encoded_bytes())));
        let bytes = std::fs::read(&file).unwrap_or_default();
        let records =
            bytes.strip_prefix(HEADER).unwrap_or_default().as_chunks::<{ STAMP_BYTES + 32 }>().0;
        let known = records.iter().map(|record| {
            let words = record.as_chunks::<8>().0;
            let stamp = Stamp(std::array::from_fn(|at| u64::from_le_bytes(words[at])));
            (stamp, Digest(std::array::from_fn(|at| record[STAMP_BYTES + at])))
        });
        Self { known: known.collect(), file: Some(file), current: Vec::new() }
    }

    pub fn get(&self, stamp: Stamp) -> Option<Digest> {
        self.known.get(&stamp).copied()
    }

    pub fn keep(&mut self, entries: impl IntoIterator<Item = (Stamp, Digest)>) {
        self.current.extend(entries);
    }

    pub fn save(self) {
        let Some(file) = self
            .file
            .as_ref()
            .filter(|_| self.current.iter().any(|(stamp, _)| !self.known.contains_key(stamp)))
        else {
            return;
        };
        let mut bytes = HEADER.to_vec();
        for (stamp, digest) in &self.current {
            bytes.extend(stamp.0.iter().flat_map(|word| word.to_le_bytes()).chain(digest.0));
        }
        let folder = file.parent().unwrap_or(file);
        let _ = std::fs::create_dir_all(folder).and_then(|()| {
            let mut fresh = tempfile::NamedTempFile::new_in(folder)?;
            fresh.write_all(&bytes)?;
            Ok(fresh.persist(file)?)
        });
    }
}
