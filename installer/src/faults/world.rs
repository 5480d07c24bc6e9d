//! A home with a small plugin in three versions, the commands to run on it, and one checker.

use std::{collections::BTreeMap, fs, io, path::Path, sync::Arc, time::Duration};

use gbot_bundle::{Content, CopyFile, Digest};
use testkit::{Home, Tree, read_tree};

use crate::{
    Context, Host, InstallOptions, Mode, Receipt, Result, Site, Source, UninstallOptions,
    disk::Op,
    install::{self, Course, Target},
    receipt::{About, Provenance},
    session::Session,
};

const MANIFEST: &str = ".cursor-plugin/plugin.json";
const DATA: &str = ".local/state/demo";
const USERS_FILES: [&str; 3] = [".env", "skills/a/notes.md", "state/db"];
const EDITED: &str = "skills/a/SKILL.md";
const EDIT: &str = "the user's edit";

/// From one version to the next, files change, stay, go, and come in old and in new folders.
fn files_of(version: u8) -> BTreeMap<String, String> {
    let changing =
        [MANIFEST, EDITED, "bin/run"].map(|path| (path.to_owned(), format!("{path} {version}")));
    let own = [format!("v{version}/deep/a.md"), format!("skills/a/only-{version}.md")];
    let same = own.into_iter().chain(["README.md".to_owned()]).map(|path| (path.clone(), path));
    changing.into_iter().chain(same).collect()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    Install(u8),
    Rollback,
    Uninstall,
    Purge,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Story {
    FirstInstall,
    Replace,
    ReplaceAnEdit,
    Rollback,
    Uninstall,
    UninstallKeepingOnlyData,
    UninstallWithNothingToKeep,
    Purge,
}

impl Story {
    pub const ALL: [Self; 8] = [
        Self::FirstInstall,
        Self::Replace,
        Self::ReplaceAnEdit,
        Self::Rollback,
        Self::Uninstall,
        Self::UninstallKeepingOnlyData,
        Self::UninstallWithNothingToKeep,
        Self::Purge,
    ];

    pub fn command(self) -> Command {
        match self {
            Self::FirstInstall | Self::Replace | Self::ReplaceAnEdit => Command::Install(3),
            Self::Rollback => Command::Rollback,
            Self::Purge => Command::Purge,
            _ => Command::Uninstall,
        }
    }

    /// Each of these, run once, must converge from wherever the story's command stopped.
    pub fn follow_ups(self) -> Vec<Command> {
        let mut commands =
            vec![Command::Install(2), Command::Install(3), Command::Uninstall, Command::Purge];
        commands.extend((self == Self::Rollback).then_some(Command::Rollback));
        commands
    }
}

pub struct World {
    pub home: Home,
    pub site: Site,
    story: Story,
    /// Paths from the home, with their text.
    pub users_files: BTreeMap<String, String>,
}

type Act<'a> = &'a mut dyn FnMut() -> io::Result<()>;

/// These tests model what a sync does, so they need not wait for real ones.
pub fn quickly(op: Op, act: Act) -> io::Result<()> {
    if matches!(op, Op::Sync(_) | Op::SyncAll) { Ok(()) } else { act() }
}

impl World {
    pub fn before(story: Story, mode: Mode) -> Self {
        let home = Home::in_memory();
        fs::create_dir(home.join(".cursor")).unwrap();
        let site =
            Site::new(&Context::new(home.path().into()), Host::Cursor, "demo", Some(mode)).unwrap();
        let mut world = Self { home, site, story, users_files: BTreeMap::new() };
        if story == Story::FirstInstall {
            return world;
        }
        world.run(Command::Install(1)).unwrap();
        world.run(Command::Install(2)).unwrap();
        if story != Story::UninstallWithNothingToKeep {
            world.home.write(format!("{DATA}/history"), "data");
        }
        if !matches!(story, Story::UninstallKeepingOnlyData | Story::UninstallWithNothingToKeep) {
            USERS_FILES.iter().for_each(|path| world.user_saves(path));
        }
        if story == Story::ReplaceAnEdit {
            world.home.write(world.site.tree.join(EDITED), EDIT);
        }
        world
    }

    pub fn user_saves(&mut self, path: &str) {
        let file = self.home.write(self.site.tree.join(path), path);
        self.users_files.insert(self.in_home(&file), path.to_owned());
    }

    fn in_home(&self, path: &Path) -> String {
        path.strip_prefix(self.home.path()).unwrap().to_str().unwrap().to_owned()
    }

    pub fn run(&self, command: Command) -> Result<()> {
        self.run_with(command, quickly)
    }

    pub fn run_with(
        &self,
        command: Command,
        probe: impl Fn(Op, Act) -> io::Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        run_in(self.home.path(), &self.site, command, self.story == Story::ReplaceAnEdit, probe)
    }

    /// What must hold at every instant.
    pub fn check_invariants(&self, may_have_purged: bool) -> Result<(), String> {
        let home = self.home.tree();
        let text = |path: &str| {
            home.get(path)
                .cloned()
                .flatten()
                .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        };
        for (path, saved) in &self.users_files {
            ensure(text(path).as_ref() == Some(saved), || format!("the user's {path} is harmed"))?;
        }
        let has_edit = home.values().flatten().any(|bytes| bytes == EDIT.as_bytes());
        ensure(has_edit || self.story != Story::ReplaceAnEdit, || {
            "the user's edit is lost".into()
        })?;
        let has_no_data =
            matches!(self.story, Story::FirstInstall | Story::UninstallWithNothingToKeep);
        let has_data = text(&format!("{DATA}/history")).as_deref() == Some("data");
        ensure(has_data || has_no_data || may_have_purged, || "the data is lost".into())?;

        let receipt = Receipt::of(&self.site).map_err(|error| error.message)?;
        let live = |path: &str| text(&self.in_home(&self.site.tree.join(path)));
        let versions = [1, 2, 3].map(files_of);
        for path in versions.iter().flat_map(BTreeMap::keys) {
            let Some(found) = live(path).filter(|found| found != EDIT) else { continue };
            ensure(versions.iter().any(|files| files.get(path) == Some(&found)), || {
                format!("{path} is torn")
            })?;
            let mut claims = receipt.iter().flat_map(|receipt| receipt.claims(path));
            let digest = Digest::of(found.as_bytes());
            ensure(claims.any(|claim| claim.sha256 == digest), || {
                format!("{path} is not claimed")
            })?;
        }
        for files in versions.iter().filter(|files| live(MANIFEST).as_ref() == files.get(MANIFEST))
        {
            let is_whole = files.keys().all(|path| live(path).is_some());
            ensure(is_whole, || "a manifest is there without all its files".into())?;
        }
        Ok(())
    }

    /// That the home holds exactly what `command` should leave, but for what `is_excused`.
    pub fn check_settled(
        &self,
        command: Command,
        is_excused: impl Fn(&str) -> bool,
    ) -> Result<(), String> {
        let receipt = Receipt::of(&self.site).map_err(|error| error.message)?;
        let mut expected = self.users_files.clone();
        let mut records = Vec::new();
        let version = match command {
            Command::Install(version) => Some(version),
            Command::Rollback => Some(1),
            Command::Uninstall | Command::Purge => None,
        };
        let has_data = self.home.join(DATA).join("history").exists();
        ensure(!has_data || command != Command::Purge, || "the data outlived a purge".into())?;
        if let Some(version) = version {
            let files = files_of(version).into_iter();
            expected
                .extend(files.map(|(path, text)| (self.in_home(&self.site.tree.join(path)), text)));
            let receipt = receipt
                .as_ref()
                .filter(|receipt| receipt.pending.is_none())
                .ok_or("not settled")?;
            ensure(receipt.version() == Some(&format!("{version}.0.0")), || {
                "another version".into()
            })?;
            for file in
                receipt.previous.iter().flat_map(|previous| previous.files.values().flatten())
            {
                records.push(self.site.previous_file(file.sha256));
            }
            records.push(self.site.receipt());
        } else if !self.users_files.is_empty() || has_data {
            ensure(receipt.is_some_and(|receipt| receipt.is_remnant()), || "no remnant".into())?;
            records.push(
                self.site
                    .shelf()
                    .filter(|_| self.users_files.is_empty())
                    .unwrap_or(self.site.receipt()),
            );
        }

        let mut found = self.home.tree();
        let keeps_data = version.is_some() || has_data;
        ensure(
            !keeps_data || read_tree(&self.home.join(DATA).join(".gbot-install")).len() == 1,
            || "no marker".into(),
        )?;
        let is_optional = |path: &str| {
            is_excused(path)
                || path.starts_with(".cursor/gbot-install-saved")
                || keeps_data
                    && (path.starts_with(&format!("{DATA}/")) || Path::new(DATA).starts_with(path))
                || version.is_some() && (path.ends_with(".gbot-stamps") || path.contains("/.git"))
        };
        let mut wanted = Tree::from([(".cursor".to_owned(), None)]);
        for path in records.iter().map(|path| self.in_home(path)) {
            let bytes = found.get(&path).cloned().ok_or(format!("{path} is missing"))?;
            wanted.insert(path, bytes);
        }
        wanted.extend(expected.into_iter().map(|(path, text)| (path, Some(text.into_bytes()))));
        for path in Vec::from_iter(wanted.keys().cloned()) {
            wanted.extend(path.match_indices('/').map(|(at, _)| (path[..at].to_owned(), None)));
        }
        found.retain(|path, _| wanted.contains_key(path) || !is_optional(path));
        let differing =
            found.iter().chain(&wanted).filter(|(path, _)| found.get(*path) != wanted.get(*path));
        let differing: Vec<_> = differing.map(|(path, _)| path).collect();
        ensure(differing.is_empty(), || format!("these differ: {differing:?}"))
    }

    /// One ordinary run must end in the exact tree.
    pub fn check_recovery(
        &self,
        command: Command,
        may_have_purged: bool,
        is_excused: impl Fn(&str) -> bool,
    ) -> Result<(), String> {
        self.check_invariants(may_have_purged)?;
        self.run(command).map_err(|error| format!("{command:?} fails: {error}"))?;
        self.check_invariants(may_have_purged || command == Command::Purge)?;
        self.check_settled(command, is_excused).map_err(|why| format!("after {command:?}: {why}"))
    }
}

pub fn run_in(
    home: &Path,
    site: &Site,
    command: Command,
    force: bool,
    probe: impl Fn(Op, Act) -> io::Result<()> + Send + Sync + 'static,
) -> Result<()> {
    let mut cx = Context::new(home.into());
    cx.vars.insert("PATH".into(), std::env::var_os("PATH").unwrap());
    cx.disk.probe = Some(Arc::new(probe));
    if site.mode == Mode::Local {
        cx.time_limit = Duration::ZERO;
    }
    match command {
        Command::Install(version) => {
            let options = InstallOptions { replace: true, force, ..Default::default() };
            install::reach(&Session::open(&cx, site, false)?, &target(home, version), &options)
        }
        Command::Rollback => crate::rollback(&cx, site, force, false),
        Command::Uninstall | Command::Purge => {
            let options =
                UninstallOptions { purge: command == Command::Purge, force, ..Default::default() };
            crate::uninstall(&cx, site, &options)
        }
    }
    .map(drop)
}

fn target(home: &Path, version: u8) -> Target {
    let file = |(path, text): (String, String)| {
        let (executable, is_manifest) = (path == "bin/run", path == MANIFEST);
        let content = Content::Bytes(text.into_bytes().into());
        (
            path.parse().unwrap(),
            CopyFile { content, executable, digest: None, stamp: None, is_manifest },
        )
    };
    let source = Provenance { source: Source::BuiltIn, entry: "demo".into(), commit: None };
    Target {
        about: About { version: Some(format!("{version}.0.0")), source, servers: BTreeMap::new() },
        files: files_of(version).into_iter().map(file).collect(),
        marketplace: "demo-marketplace".into(),
        data: vec![home.join(DATA)],
        course: Course::Install,
        restored: BTreeMap::new(),
    }
}

pub fn ensure(holds: bool, otherwise: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise()) }
}
