//! Cursor loads every folder in `plugins/local`. A marketplace is a git repository that the
//! user imports, so there registering means committing.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use super::{Listing, Marketplace, Profile, Registry, Row, Standing};
use crate::{disk, error::Result, paths, report::HostStep, site::Mode, source};

const AUTHOR: &str = "gbot-install@localhost";
/// Whatever the plugin's own `.gitattributes` say, each blob is the file's very bytes.
const NO_CONVERSION: &str = "* -text -filter -ident -working-tree-encoding\n";

pub static PROFILE: Profile = Profile {
    root: |cx| cx.folder(None, ".cursor"),
    program: None,
    scanned: Some("plugins/local"),
    registry: Some(&Repository),
    root_variables: &["CURSOR_PLUGIN_ROOT"],
    data_folder: |_, _| None,
    next_step: |site| match site.mode {
        Mode::Local => "In Cursor, run Developer: Reload Window.".into(),
        Mode::Marketplace => format!(
            "Cursor keeps its own copy: under Customize, Plugins, add, renew or remove {}",
            site.tree.display()
        ),
    },
    is_enabled: |_, _| None,
    enable: |_| "switch it on under Customize, Plugins".into(),
};

struct Repository;

fn git_dir(listing: &Listing) -> PathBuf {
    listing.site.tree.join(".git")
}

/// Git with none of the user's configuration, hooks or identity.
fn git(listing: &Listing, git_dir: &Path, args: &[&dyn AsRef<OsStr>]) -> Result<Vec<u8>> {
    let mut git = source::git_outside_any_repository(listing.cx, args)?.under(listing.lock);
    git.command.current_dir(&listing.site.tree).env("GIT_DIR", git_dir);
    git.command.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_CONFIG_GLOBAL", git_dir.join("none"));
    for role in ["AUTHOR", "COMMITTER"] {
        git.command.env(format!("GIT_{role}_NAME"), "gbot-install");
        git.command.env(format!("GIT_{role}_EMAIL"), AUTHOR);
    }
    git.command.env("GIT_LITERAL_PATHSPECS", "1").env("GIT_WORK_TREE", &listing.site.tree);
    git.run()
}

impl Registry for Repository {
    fn ask(&self, listing: &Listing) -> Result<Standing> {
        let git_dir = git_dir(listing);
        if !paths::exists(&git_dir)? {
            return Ok(Standing::default());
        }
        let log = git(listing, &git_dir, &[&"log", &"--all", &"--reflog", &"--format=%ce"])?;
        let log = String::from_utf8_lossy(&log);
        if log.lines().any(|committer| committer != AUTHOR) {
            let place = format!("{}, which has commits of your own", git_dir.display());
            return Ok(Standing { marketplace: Marketplace::Elsewhere(place), rows: Vec::new() });
        }
        let rows = Vec::from_iter(log.lines().next().map(|_| Row::default()));
        Ok(Standing { marketplace: Marketplace::Ours, rows })
    }

    fn act(&self, listing: &Listing, step: &HostStep) -> Result<()> {
        let (disk, stage, git_dir) = (&listing.cx.disk, listing.site.stage(), git_dir(listing));
        match step {
            // The repository comes and goes by way of the stage, so it is never half there.
            HostStep::AddMarketplace => {
                let draft = stage.join("git");
                git(listing, &draft, &[&"init", &"--template=", &"--initial-branch=main"])?;
                git(listing, &draft, &[&"config", &"--unset-all", &"core.worktree"])?;
                disk.make_folders(&draft.join("info"))?;
                disk.rewrite(
                    &draft.join("info/attributes"),
                    disk::PLAIN,
                    NO_CONVERSION.as_bytes(),
                )?;
                disk.rename(&draft, &git_dir)
            }
            HostStep::Register(_) | HostStep::Refresh(_) => commit(listing, &git_dir),
            HostStep::KeepDisabled | HostStep::Unregister(_) => Ok(()),
            HostStep::RemoveMarketplace => {
                disk.remove_tree(&stage)?;
                disk.rename(&git_dir, &stage)?;
                disk.remove_tree(&stage)
            }
        }
    }

    fn records(&self, listing: &Listing) -> Vec<PathBuf> {
        vec![git_dir(listing), git_dir(listing).join("refs/heads/main")]
    }
}

/// Commits our files and no others: one that the user added may hold a secret.
fn commit(listing: &Listing, git_dir: &Path) -> Result<()> {
    let disk = &listing.cx.disk;
    // Every git that we start holds our lock, so these are a killed one's.
    for stale in ["index.lock", "HEAD.lock", "refs/heads/main.lock"] {
        disk.remove_file(&git_dir.join(stale))?;
    }
    let list = listing.site.stage().join("paths");
    let names: String = listing.receipt.paths().map(|path| format!("{path}\0")).collect();
    disk.rewrite(&list, disk::PLAIN, names.as_bytes())?;
    let message =
        format!("{} {}", listing.site.plugin, listing.receipt.version().unwrap_or_default());
    git(listing, git_dir, &[&"read-tree", &"--empty"])?;
    git(
        listing,
        git_dir,
        &[&"add", &"--force", &"--pathspec-file-nul", &"--pathspec-from-file", &list],
    )?;
    let commit: &[&dyn AsRef<OsStr>] =
        &[&"-c", &"maintenance.auto=false", &"commit", &"--allow-empty", &"--message", &message];
    git(listing, git_dir, commit).map(drop)
}
