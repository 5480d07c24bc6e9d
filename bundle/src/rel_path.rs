//! Paths that stay inside a plugin and mean the same on every system.

use std::{borrow::Borrow, fmt, ops::Deref, path::Path, str::FromStr};

use serde::{Deserialize, Serialize};

const MAX_DEPTH: usize = 64;
const MAX_NAME_BYTES: usize = 255;

/// A `/`-separated path below a plugin's root that Linux, macOS and Windows can all hold.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct RelPath(String);

/// Why some text is not a [`RelPath`].
#[derive(Debug, thiserror::Error)]
#[error("the path {path:?} {reason}")]
pub struct BadPath {
    pub path: String,
    pub reason: &'static str,
}

impl RelPath {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The folders above this path, nearest first.
    pub fn parents(&self) -> impl Iterator<Item = &str> {
        self.0.rmatch_indices('/').map(|(at, _)| &self.0[..at])
    }
}

fn fault(path: &str) -> Option<&'static str> {
    path.split('/').enumerate().find_map(|(depth, name)| {
        Some(match name {
            "" => "is absolute or has an empty part",
            "." | ".." => "has a `.` or `..` part",
            _ if depth >= MAX_DEPTH => "is nested more than 64 deep",
            _ if name.len() > MAX_NAME_BYTES => "has a name of more than 255 bytes",
            _ if name.bytes().any(is_forbidden) => {
                "has a control character or one of \\ < > : \" | ? *"
            }
            _ if name.ends_with(['.', ' ']) => "has a name that ends in a dot or a space",
            _ if is_device(name) => "has a name that Windows reserves for a device",
            _ => return None,
        })
    })
}

fn is_forbidden(byte: u8) -> bool {
    matches!(byte, 0..32 | 127 | b'\\' | b'<' | b'>' | b':' | b'"' | b'|' | b'?' | b'*')
}

fn is_device(name: &str) -> bool {
    let is = |stem: &[u8], devices: &[&[u8]]| devices.iter().any(|d| stem.eq_ignore_ascii_case(d));
    match name.split('.').next().unwrap_or(name).as_bytes() {
        [stem @ .., b'1'..=b'9'] => is(stem, &[b"com", b"lpt"]),
        stem => is(stem, &[b"con", b"prn", b"aux", b"nul"]),
    }
}

impl TryFrom<String> for RelPath {
    type Error = BadPath;

    fn try_from(path: String) -> Result<Self, BadPath> {
        match fault(&path) {
            Some(reason) => Err(BadPath { path, reason }),
            None => Ok(Self(path)),
        }
    }
}

impl FromStr for RelPath {
    type Err = BadPath;

    fn from_str(path: &str) -> Result<Self, BadPath> {
        path.to_owned().try_into()
    }
}

impl Deref for RelPath {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for RelPath {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl AsRef<Path> for RelPath {
    fn as_ref(&self) -> &Path {
        self.0.as_ref()
    }
}

impl fmt::Display for RelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
