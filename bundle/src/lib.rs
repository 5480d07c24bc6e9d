//! Reads a plugin, checks it, and renders it for each host.

mod copy;
mod digest;
mod host;
mod rel_path;

pub use copy::{Content, CopyFile, HostCopy, Launch, StateFolder};
pub use digest::{Digest, Hasher};
pub use host::Host;
pub use rel_path::{BadPath, RelPath};
