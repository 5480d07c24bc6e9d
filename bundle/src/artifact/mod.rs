//! A built plugin: one tree that every host installs from, and a manifest of it.

mod layout;
mod manifest;

use std::path::{Path, PathBuf};

pub(crate) use self::{
    layout::{Tree, lay_out},
    manifest::{FileEntry, Manifest, Mode},
};

pub(crate) const FOLDER: &str = "artifact";
pub(crate) const MANIFEST: &str = "bundle-manifest.json";
/// Begins the name of the folder in which a build gathers what it will publish.
pub(crate) const STAGE_PREFIX: &str = ".gbot-bundle-stage-";

/// What a build may write beside the artifact's folder.
pub(crate) const ROOT_FILES: [&str; 6] = [
    ".claude-plugin/marketplace.json",
    ".cursor-plugin/marketplace.json",
    ".agents/plugins/marketplace.json",
    ".codex-plugin/plugin.json",
    ".codex-plugin/mcp.json",
    ".codex-plugin/hooks.json",
];

/// The artifact that `dir` is or holds.
pub(crate) fn find(dir: &Path) -> Option<PathBuf> {
    [dir.to_owned(), dir.join(FOLDER)].into_iter().find(|dir| dir.join(MANIFEST).is_file())
}

/// Whether a build whose `--out` lay in the source `dir` wrote `path`.
pub(crate) fn is_root_file(dir: &Path, path: &str) -> bool {
    let mut roots =
        ROOT_FILES.iter().chain(&[".gitattributes"]).filter_map(|file| path.strip_suffix(file));
    roots.any(|root| find(&dir.join(root)).is_some())
}
