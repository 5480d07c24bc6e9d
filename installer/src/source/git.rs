//! Fetches one commit with the user's own git, and so with the user's logins and mirrors.

use std::{ffi::OsStr, fs, path::Path};

use super::without_credentials;
use crate::{
    Context,
    error::{At, Code, Error, Result},
    program::Program,
};

/// Set inside a git hook, these would aim every command at the user's own repository.
const REPOSITORY_VARIABLES: [&str; 7] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
];

pub fn outside_any_repository(cx: &Context, args: &[&dyn AsRef<OsStr>]) -> Result<Program> {
    let mut git = Program::new(cx, "git", args)?;
    for name in REPOSITORY_VARIABLES {
        git.command.env_remove(name);
    }
    Ok(git)
}

/// Writes the files of `reference` into the new folder `into`, and returns the commit.
pub fn check_out(cx: &Context, url: &str, reference: Option<&str>, into: &Path) -> Result<String> {
    let git_dir = crate::paths::sibling(into, "git");
    let run = |args: &[&dyn AsRef<OsStr>]| {
        let mut git = outside_any_repository(cx, args)?;
        git.command.current_dir(into).env("GIT_DIR", &git_dir).env("GIT_WORK_TREE", into);
        git.run().map_err(|error| {
            let hint = error
                .hint
                .unwrap_or("check the address and the ref; a commit takes its full hash".into());
            Error::new(Code::BadSource, without_credentials(&error.message)).hint(hint)
        })
    };
    fs::create_dir(into).at("create", into)?;
    run(&[&"init", &"--quiet", &"--template="])?;
    let reference = reference.unwrap_or("HEAD");
    run(&[&"fetch", &"--quiet", &"--depth=1", &"--no-tags", &"--", &url, &reference])?;
    // Unlike a checkout this runs no hook. Line ends stay as the repository has them.
    let (eol, crlf) = ("core.eol=lf", "core.autocrlf=false");
    run(&[&"-c", &eol, &"-c", &crlf, &"read-tree", &"--reset", &"-u", &"FETCH_HEAD"])?;
    let commit = run(&[&"rev-parse", &"FETCH_HEAD^{commit}"])?;
    Ok(String::from_utf8_lossy(&commit).trim().to_owned())
}
