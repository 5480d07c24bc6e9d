//! Files that lie in a plugin's folder but are its author's own.

use std::path::Path;

use ignore::gitignore::GitignoreBuilder;

use crate::{
    Content, Error, Place,
    plugin::Source,
    text::Text,
    tree::{is_within, normalize},
};

const PRIVATE_NAMES: [&str; 10] = [
    ".envrc",
    ".netrc",
    "_netrc",
    ".git-credentials",
    ".pgpass",
    "settings.local.json",
    "CLAUDE.local.md",
    "id_rsa",
    "id_ecdsa",
    "id_ed25519",
];

/// Whether a file is where people keep secrets, as opposed to a template for one.
pub(crate) fn is_private(path: &str, content: &Content) -> bool {
    let name = path.rsplit_once('/').map_or(path, |(_, name)| name);
    if name.ends_with(".env") || name.starts_with(".env.") {
        let templates = ["example", "sample", "template", "dist", "default"];
        return !templates.iter().any(|word| name.contains(word));
    }
    if [".npmrc", ".pypirc", ".yarnrc.yml"].contains(&name) {
        let is_login = |line: &str| {
            ["_auth", "password", "npmAuth"].iter().any(|key| line.contains(key))
                && !line.contains("${")
        };
        return Text::of(content, Path::new(path))
            .is_ok_and(|file| file.text.lines().any(is_login));
    }
    PRIVATE_NAMES.contains(&name)
}

/// Leaves out what the source's `.gitignore` names, unless `include` names it too.
pub(crate) fn leave_out_ignored(source: &mut Source) -> Result<(), Error> {
    let path = source.dir.join(".gitignore");
    // An imported plugin may have files that its repository tracks in spite of the rules.
    if !path.is_file() || source.spec.imported_from.is_some() {
        return Ok(());
    }
    let mut rules = GitignoreBuilder::new("");
    for line in Text::read(&path)?.text.lines() {
        // Git passes over a pattern that it cannot read.
        let _ = rules.add_line(None, line);
    }
    let rules =
        rules.build().map_err(|error| Error::refused(&path, format!("cannot be read: {error}")))?;
    let included: Vec<_> = source.spec.include.iter().filter_map(|path| normalize(path)).collect();
    let (mut first, mut count) = (None, 0);
    source.listing.files.retain(|path, _| {
        let is_ignored = rules.matched_path_or_any_parents(path, false).is_ignore()
            && !included.iter().any(|included| is_within(path, included));
        if is_ignored {
            first.get_or_insert_with(|| path.clone());
            count += 1;
        }
        !is_ignored
    });
    if let Some(first) = first {
        let message = format!(
            "what git ignores is left out ({count} in all, such as `{first}`); list it in `include` to ship it, or in `exclude`"
        );
        source.listing.found.push(Place::file(&path).warning("ignored", message));
    }
    Ok(())
}
