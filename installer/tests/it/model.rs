//! Random sequences of commands and of a user's changes, against a model of a few maps.

use std::{collections::BTreeMap, fs};

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

use crate::user::User;

const PATHS: [&str; 5] = ["a", "b", "docs/c", "docs/deep/d", "other/e"];

type Files = BTreeMap<&'static str, String>;

#[derive(Clone, Debug)]
enum Action {
    /// For each path, one of two contents or none.
    Install {
        version: u8,
        files: Vec<u8>,
        force: bool,
    },
    /// An edit or an addition, by what is there.
    Write(usize),
    Delete(usize),
    Rollback,
    Uninstall {
        force: bool,
    },
}

#[derive(Default)]
struct Model {
    disk: Files,
    current: Option<(u8, Files)>,
    previous: Option<(u8, Files)>,
    rolled_back: bool,
    /// The user's texts that `--force` took away.
    saved: Vec<String>,
}

impl Model {
    fn ours(&self) -> Files {
        self.current.clone().map(|(_, files)| files).unwrap_or_default()
    }

    /// Brings the disk to `wanted`. Returns the edits overridden, or `None` for a refusal.
    fn reach(&mut self, wanted: &Files, force: bool) -> Option<Files> {
        let ours = self.ours();
        let mut edits = self.disk.clone();
        edits.retain(|path, text| {
            ours.contains_key(path) && text.starts_with("mine") && wanted.get(path) != Some(text)
        });
        let is_blocked =
            wanted.keys().any(|path| self.disk.contains_key(path) && !ours.contains_key(path));
        if is_blocked || !force && !edits.is_empty() {
            return None;
        }
        self.saved.extend(edits.values().cloned());
        self.disk.retain(|path, _| !ours.contains_key(path));
        self.disk.extend(wanted.clone());
        Some(edits)
    }

    fn install(&mut self, version: u8, wanted: Files, force: bool) -> Option<()> {
        if self.current.as_ref().is_some_and(|(installed, _)| *installed > version) {
            return None;
        }
        let on_disk = self.disk.clone();
        let edits = self.reach(&wanted, force)?;
        match self.current.replace((version, wanted.clone())) {
            Some(old) if old == (version, wanted.clone()) => {}
            Some((version, mut files)) => {
                let mut is_whole = true;
                for (path, text) in
                    files.iter_mut().filter(|(path, text)| wanted.get(*path) != Some(text))
                {
                    is_whole &= on_disk.contains_key(path);
                    *text = edits.get(path).unwrap_or(text).clone();
                }
                (self.previous, self.rolled_back) = (is_whole.then_some((version, files)), false);
            }
            None => (self.previous, self.rolled_back) = (None, false),
        }
        Some(())
    }

    fn rollback(&mut self) -> Option<()> {
        let ours = self.current.clone()?.1;
        let Some((version, files)) = self.previous.clone() else {
            return self.rolled_back.then_some(());
        };
        // What the two versions share is left as it is found.
        let mut wanted = files.clone();
        wanted.retain(|path, text| ours.get(path) != Some(text));
        let shared = self
            .disk
            .iter()
            .filter(|(path, _)| files.contains_key(*path) && files.get(*path) == ours.get(*path));
        wanted.extend(shared.map(|(path, text)| (*path, text.clone())));
        self.reach(&wanted, false)?;
        (self.current, self.previous, self.rolled_back) = (Some((version, files)), None, true);
        Some(())
    }
}

fn action() -> impl Strategy<Value = Action> {
    let files = prop::collection::vec(0..3u8, PATHS.len());
    prop_oneof![
        5 => (0..3u8, files, any::<bool>()).prop_map(|(version, files, force)| Action::Install { version, files, force }),
        2 => (0..PATHS.len()).prop_map(Action::Write),
        2 => (0..PATHS.len()).prop_map(Action::Delete),
        3 => Just(Action::Rollback),
        1 => any::<bool>().prop_map(|force| Action::Uninstall { force }),
    ]
}

/// Does one action in both worlds.
fn act(user: &User, model: &mut Model, turn: usize, action: &Action) {
    let flag = |force: bool| if force { "--force" } else { "" };
    let (outcome, expected) = match *action {
        Action::Install { version, ref files, force } => {
            fs::remove_dir_all(user.outside("demo")).unwrap();
            user.release(&format!("1.0.{version}"));
            let present = PATHS.into_iter().zip(files).filter(|&(_, &content)| content > 0);
            let wanted: Files =
                present.map(|(path, content)| (path, format!("{path} {content}"))).collect();
            wanted.iter().for_each(|(path, text)| drop(user.write(user.source(path), text)));
            (user.install(flag(force)), model.install(version, wanted, force))
        }
        Action::Write(at) if model.current.is_some() => {
            user.write(user.copy(PATHS[at]), format!("mine {turn}"));
            return drop(model.disk.insert(PATHS[at], format!("mine {turn}")));
        }
        Action::Delete(at) if model.disk.remove(PATHS[at]).is_some() => {
            return fs::remove_file(user.copy(PATHS[at])).unwrap();
        }
        Action::Write(_) | Action::Delete(_) => return,
        Action::Rollback => (user.run("rollback cursor --plugin demo"), model.rollback()),
        Action::Uninstall { force } => {
            let removed = model.reach(&Files::new(), force);
            (user.uninstall(flag(force)), removed.map(|_| model.current = None))
        }
    };
    outcome.exits(expected.map_or(1, |()| 0));
}

proptest! {
    #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_disk_follows_the_model(actions in prop::collection::vec(action(), 10..30)) {
        let (user, mut model) = (User::new(), Model::default());
        for (turn, action) in actions.iter().enumerate() {
            act(&user, &mut model, turn, action);
            let read = |path| Some((path, fs::read_to_string(user.copy(path)).ok()?));
            prop_assert_eq!(&Files::from_iter(PATHS.into_iter().filter_map(read)), &model.disk, "turn {}", turn);
        }
        let saved = testkit::read_tree(&user.join(".cursor/gbot-install-saved"));
        for text in &model.saved {
            prop_assert!(saved.values().flatten().any(|bytes| bytes == text.as_bytes()), "{} is lost", text);
        }
    }
}
