//! Data is kept by default, and purged only where it is provably ours.

use std::{fs, os::unix::fs::symlink};

use testkit::Outcome;

use crate::user::{COPY, DATA, PURGE, User};

fn with_data() -> User {
    let user = User::with_demo();
    user.write(format!("{DATA}/history"), "data");
    user
}

fn purge(user: &User, hosts: &str) -> serde_json::Value {
    user.uninstalls_as_planned(&format!("uninstall {hosts} --plugin demo {PURGE}"))
}

#[test]
fn a_purge_works_after_an_uninstall_that_kept_the_data() {
    let user = with_data();
    user.uninstalls_as_planned("uninstall cursor --plugin demo --keep-data");
    assert_eq!(user.read(format!("{DATA}/history")), "data");
    assert!(!user.join(COPY).exists(), "a remnant lies where Cursor looks for plugins");
    user.run("list").success().says("remnant");
    purge(&user, "");
    assert_eq!(user.tree(), User::new().tree());
}

#[test]
fn data_stays_put_across_versions_reinstalls_and_hosts() {
    let user = with_data();
    user.uninstall("").success();
    user.release("2.0.0");
    user.run("cursor gemini --from demo").success();
    assert_eq!(user.read(format!("{DATA}/history")), "data");
    purge(&user, "all");
    assert_eq!(user.tree(), User::new().tree());
}

#[test]
fn data_that_another_install_uses_goes_with_the_last() {
    let user = with_data();
    user.run("gemini --from demo").success();
    assert_eq!(purge(&user, "cursor")["results"][0]["kept"][0]["reason"], "in-use");
    assert_eq!(user.read(format!("{DATA}/history")), "data");
    purge(&user, "gemini");
    assert_eq!(user.tree(), User::new().tree());
}

#[test]
fn a_folder_that_was_there_before_or_lost_its_marker_is_never_purged() {
    let earlier = User::new();
    earlier.write(format!("{DATA}/history"), "data");
    earlier.install("").success();
    let unmarked = with_data();
    fs::remove_dir_all(unmarked.join(DATA).join(".gbot-install")).unwrap();
    for user in [earlier, unmarked] {
        assert_eq!(purge(&user, "cursor")["results"][0]["kept"][0]["reason"], "not-ours");
        assert_eq!(user.read(format!("{DATA}/history")), "data");
    }
}

#[test]
fn another_plugins_folder_is_not_joined() {
    let user = with_data();
    user.release_as("other", "1.0.0");
    Outcome::of(user.installer("cursor --from other").env("DEMO_DATA", user.join(DATA))).success();
    user.uninstall("").success();
    user.run(&format!("uninstall cursor --plugin other {PURGE}")).success().says("did not make");
    assert_eq!(user.read(format!("{DATA}/history")), "data");
}

#[test]
fn a_folder_that_moved_behind_a_link_is_kept() {
    let user = with_data();
    fs::rename(user.join(DATA), user.join("synced")).unwrap();
    symlink("synced", user.join(DATA)).unwrap();
    assert_eq!(purge(&user, "cursor")["results"][0]["kept"][0]["reason"], "moved");
    assert_eq!(user.read("synced/history"), "data");
}

#[test]
fn a_purge_follows_no_link_and_spares_added_files() {
    let user = with_data();
    user.write("documents/letter", "mine");
    symlink(user.join("documents"), user.join(DATA).join("link")).unwrap();
    user.write(user.copy("state/db"), "mine too");
    purge(&user, "cursor");
    assert!(!user.join(DATA).exists());
    assert_eq!(user.read("documents/letter") + &user.read(user.copy("state/db")), "minemine too");
}

#[test]
fn the_variable_counts_at_install_and_not_at_uninstall() {
    let user = User::new();
    Outcome::of(user.installer("cursor --from demo").env("DEMO_DATA", user.join("a/b/chosen")))
        .success();
    user.write("a/b/chosen/history", "data");
    user.write("documents/letter", "mine");
    let mut uninstall = user.installer(&format!("uninstall cursor --plugin demo {PURGE}"));
    Outcome::of(uninstall.env("DEMO_DATA", user.join("documents")))
        .success()
        .says("Purged ~/a/b/chosen");
    assert!(!user.join("a").exists());
    assert_eq!(user.read("documents/letter"), "mine");
}

fn keeping_data_in(user: &User, name: &str, folder: &str) {
    user.release_as(name, "1.0.0");
    let file = user.outside(name).join("plugin.toml");
    user.write(&file, user.read(&file).replace(&format!(".{name}-data"), folder));
}

#[test]
fn a_purge_spares_a_folder_that_another_plugin_has_data_in() {
    for folder in [DATA, ".demo-data/other"] {
        let user = with_data();
        keeping_data_in(&user, "other", folder);
        user.run("gemini --from other").success();
        let file = user.write(format!("{folder}/db"), "the other's");
        assert_eq!(purge(&user, "cursor")["results"][0]["kept"][0]["reason"], "in-use");
        assert!(file.exists());
        user.run(&format!("uninstall --plugin other {PURGE}")).success();
        purge(&user, "cursor");
        assert_eq!(user.tree(), User::new().tree());
    }
}

#[test]
fn a_plugin_cannot_make_a_common_folder_its_own() {
    for folder in [".config", ".local", ".SSH", ".gemini/extensions", ".claude"] {
        let user = User::new();
        keeping_data_in(&user, "demo", folder);
        user.install("").success();
        let file = user.write(format!("{folder}/of-another-program"), "mine");
        purge(&user, "cursor");
        assert!(file.exists(), "{folder}");
    }
}

#[test]
fn a_file_where_the_data_folder_belongs_is_refused_up_front() {
    let user = User::new();
    keeping_data_in(&user, "demo", ".acme/demo");
    user.write(".acme", "mine");
    user.is_refused("cursor --from demo", "in-the-way").says("~/.acme is a file");
}

#[test]
fn the_last_plugin_to_leave_removes_the_folders_that_the_first_made() {
    let user = User::new();
    for name in ["demo", "other"] {
        keeping_data_in(&user, name, &format!(".acme/plugins/{name}"));
        user.run(&format!("cursor --from {name}")).success();
    }
    user.uninstall("").success();
    user.uninstalls_as_planned("uninstall --plugin other");
    assert_eq!(user.tree(), User::new().tree());
}
