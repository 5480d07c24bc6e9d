use std::{fs, os::unix::fs::PermissionsExt};

use crate::user::{SKILL, User, skill};

const ROLLBACK: &str = "rollback cursor --plugin demo";

#[test]
fn it_restores_the_previous_tree_with_no_source_and_keeps_only_what_changed() {
    let user = User::new();
    user.write(user.source("same.bin"), vec![7; 100_000]);
    user.write(user.source("dropped.md"), "dropped");
    user.install("").success();
    user.is_refused(ROLLBACK, "no-previous");
    let tree = || {
        let mut tree = testkit::read_tree(&user.copy(""));
        tree.retain(|path, _| !path.starts_with(".gbot-"));
        tree
    };
    let first = tree();

    user.release("2.0.0");
    fs::rename(user.source("dropped.md"), user.source("added.md")).unwrap();
    user.install("").success();
    let kept = testkit::read_tree(&user.copy(".gbot-previous"));
    assert!(kept.values().flatten().map(Vec::len).sum::<usize>() < 2000);

    fs::remove_dir_all(user.outside("demo")).unwrap();
    let plan = user.result(&format!("{ROLLBACK} --plan"));
    assert_eq!(user.result(ROLLBACK)["steps"], plan["steps"]);
    assert_eq!(tree(), first);
    assert!(!user.copy(".gbot-previous").exists());
    user.run(ROLLBACK).success().says("rolled back already");
    assert_eq!(tree(), first);
}

#[test]
fn a_repair_does_not_use_up_the_previous_version() {
    let user = User::with_demo();
    user.release("2.0.0");
    user.install("").success();
    user.write(user.copy(SKILL), "mine");
    user.is_refused(ROLLBACK, "edited");
    user.install("--force").success();
    user.run(ROLLBACK).success().says("Rolled back demo from 2.0.0 to 1.0.0");
    assert_eq!(user.read(user.copy(SKILL)), skill("1.0.0"));
}

#[test]
fn an_edit_that_a_forced_update_replaced_comes_back() {
    let user = User::with_demo();
    let file = user.write(user.copy(SKILL), "mine");
    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
    user.release("2.0.0");
    user.install("--force").success();
    user.run(ROLLBACK).success();
    assert_eq!(user.read(&file), "mine");
    assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
    user.run("doctor").says("was edited");
    user.is_refused("uninstall cursor --plugin demo", "edited");
}

#[test]
fn an_edit_of_a_file_that_both_versions_share_is_left_alone() {
    let user = User::new();
    user.write(user.source("shared.md"), "theirs");
    user.install("").success();
    user.release("2.0.0");
    user.install("").success();
    user.write(user.copy("shared.md"), "mine");
    user.run(ROLLBACK).success();
    assert_eq!(user.read(user.copy("shared.md")), "mine");
    user.run("doctor").says("shared.md was edited");
}

#[test]
fn a_damaged_kept_file_is_not_put_back() {
    let user = User::with_demo();
    user.release("2.0.0");
    user.install("").success();
    let digest = gbot_bundle::Digest::of(skill("1.0.0").as_bytes());
    user.write(user.copy(&format!(".gbot-previous/{digest}")), "damaged");
    user.is_refused(ROLLBACK, "wrong-hash");
    user.is_refused("rollback gemini --plugin demo", "not-installed");
}
