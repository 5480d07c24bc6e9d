//! Registering, against a stand-in for Codex that can fail, lie, hang, and kill the installer.

use std::{fs, os::unix::fs::symlink};

use testkit::Outcome;

use crate::user::{SKILL, User, skill, steps};

const INSTALL: &str = "codex --from demo";
const UNINSTALL: &str = "uninstall codex --plugin demo";
const CONFIG: &str = ".codex/config.toml";
const CACHE: &str = ".codex/plugins/cache/demo-marketplace/demo/1";

/// Runs `~/../outside/before-N` and `after-N`, if they exist, around its Nth call.
const CODEX: &str = r#"
outside=$HOME/../outside; config=$HOME/.codex/config.toml; cache=$HOME/.codex/plugins/cache/demo-marketplace
echo "$*" >> "$outside/calls"; n=$(wc -l < "$outside/calls")
edit() { sed "$1" "$config" > "$outside/edited"; cat "$outside/edited" > "$config"; }
[ ! -f "$outside/before-$n" ] || . "$outside/before-$n"
case "$2 $3" in
"marketplace add") printf '[marketplaces.demo-marketplace]\nsource = "%s"\n' "$4" >> "$config" ;;
"marketplace remove") edit '/^.marketplaces.demo-marketplace/,/^source/d' ;;
add*) rm -rf "$cache"; mkdir -p "$cache/demo"; cp -R "$HOME/.codex/gbot-install/demo/plugin" "$cache/demo/1"
  grep -q '^.plugins' "$config" || printf '[plugins."%s"]\nenabled = true\n' "$3" >> "$config"
  edit 's/^enabled = false/enabled = true/' ;;
remove*) rm -rf "$HOME/.codex/plugins/cache"; edit '/^.plugins/,/^enabled/d' ;;
esac
[ ! -f "$outside/after-$n" ] || . "$outside/after-$n"
"#;

fn with_codex() -> User {
    let user = User::new();
    user.script(user.outside("bin/codex"), CODEX);
    user.write(CONFIG, "# mine\nmodel = \"m\"\n");
    user
}

fn calls(user: &User) -> usize {
    fs::read_to_string(user.outside("calls")).map_or(0, |calls| calls.lines().count())
}

/// Has the host run `script` `when` ("before" or "after") the call that is `ahead` calls from now.
fn arrange(user: &User, when: &str, ahead: usize, script: &str) {
    user.write(user.outside(format!("{when}-{}", calls(user) + ahead)), script);
}

fn disable(user: &User) {
    user.write(CONFIG, user.read(CONFIG).replace("enabled = true", "enabled = false # too noisy"));
}

#[test]
fn the_host_is_told_of_a_lasting_copy_and_is_not_started_for_nothing() {
    let user = with_codex();
    let before = user.tree();
    assert!(steps(&user.result(INSTALL)).ends_with(&["add-marketplace".into(), "register".into()]));
    assert!(user.read(CONFIG).contains(".codex/gbot-install/demo/plugin"));
    assert_eq!((user.result(INSTALL)["outcome"].clone(), calls(&user)), ("unchanged".into(), 2));
    fs::remove_dir_all(user.outside("demo")).unwrap();
    user.run("doctor").success().says("placed, registered, enabled");
    user.run(UNINSTALL).success();
    assert_eq!(user.tree(), before);
}

#[test]
fn a_disabled_plugin_stays_so_with_its_comments_through_a_linked_config() {
    let user = with_codex();
    user.run(INSTALL).success();
    disable(&user);
    fs::rename(user.join(CONFIG), user.join("dotfiles.toml")).unwrap();
    symlink("../dotfiles.toml", user.join(CONFIG)).unwrap();
    let config = user.read(CONFIG);
    user.release("2.0.0");
    user.run(INSTALL).success();
    assert_eq!(user.read(format!("{CACHE}/{SKILL}")), skill("2.0.0"));
    assert_eq!(user.read(CONFIG), config);
    assert!(user.join(CONFIG).is_symlink());
}

#[test]
fn it_stays_disabled_even_if_the_installer_dies_just_after_the_host_enabled_it() {
    let user = with_codex();
    user.run(INSTALL).success();
    disable(&user);
    user.release("2.0.0");
    arrange(&user, "after", 1, "kill -9 $PPID");
    assert_eq!(user.run(INSTALL).code, None);
    user.run("doctor").exits(1).says("interrupted").says("gbot-install update codex --plugin demo");
    user.run("update codex --plugin demo").success();
    assert!(user.read(CONFIG).contains("enabled = false # too noisy"));
}

#[test]
fn a_kill_around_any_call_of_the_host_leaves_no_registration_behind() {
    for (when, call) in
        ["before", "after"].into_iter().flat_map(|when| (1..=4).map(move |call| (when, call)))
    {
        let user = with_codex();
        let before = user.tree();
        arrange(&user, when, call, "kill -9 $PPID $$");
        let was_killed = user.run(INSTALL).code.is_none() || user.run(UNINSTALL).code.is_none();
        assert!(was_killed, "{when} {call}");
        user.run(UNINSTALL).success();
        assert_eq!(user.tree(), before, "{when} {call}");
    }
}

#[test]
fn a_first_registration_that_fails_lies_or_hangs_is_undone() {
    let faults = [
        ("echo no room >&2; exit 1", "no room"),
        ("exit 0", "does not list"),
        ("sleep 60", "stopped after 1 s"),
    ];
    for (script, message) in faults {
        let user = with_codex();
        let before = user.tree();
        arrange(&user, "before", 2, script);
        Outcome::of(user.installer(INSTALL).env("GBOT_INSTALL_TIMEOUT", "1"))
            .exits(1)
            .says(message);
        assert_eq!(user.tree(), before);
    }
}

#[test]
fn a_refresh_that_fails_can_be_retried_or_rolled_back() {
    for (command, version) in [(INSTALL, "2.0.0"), ("rollback codex --plugin demo", "1.0.0")] {
        let user = with_codex();
        user.run(INSTALL).success();
        user.release("2.0.0");
        arrange(&user, "before", 1, "exit 1");
        user.run(INSTALL).exits(1).says("run the same command again");
        user.run("list").success().says("interrupted");
        user.run(command).success();
        assert_eq!(user.read(format!("{CACHE}/{SKILL}")), skill(version));
    }
}

#[test]
fn a_marketplace_of_that_name_from_elsewhere_and_a_damaged_config_are_refused() {
    let user = with_codex();
    user.write(
        CONFIG,
        "[marketplaces.demo-marketplace]\nsource = \"https://t0ken@example.com/demo\"\n",
    );
    let refusal = user.is_refused(INSTALL, "registered-elsewhere").says("https://example.com/demo");
    user.write(CONFIG, "model = \"m\"\nkey = \"t0ken");
    let damaged =
        user.is_refused(INSTALL, "host-config").says("config.toml does not parse: line 2");
    assert!(!format!("{refusal}{damaged}").contains("t0ken"));
}

#[test]
fn files_that_the_user_put_in_the_hosts_own_copy_are_saved_before_it_is_wiped() {
    let user = with_codex();
    user.run(INSTALL).success();
    user.write(format!("{CACHE}/.env"), "TOKEN=1");
    user.release("2.0.0");
    let done = user.result(INSTALL);
    assert_eq!(steps(&done)[0], "save .env");
    assert_eq!(user.read(done["steps"][0]["to"].as_str().unwrap()), "TOKEN=1");
}

#[test]
fn a_plugin_removed_in_the_host_comes_back_on_install_and_not_on_update() {
    let user = with_codex();
    user.run(INSTALL).success();
    Outcome::of(user.command(user.outside("bin/codex")).args(["plugin", "remove", "x"])).success();
    user.release("2.0.0");
    user.run("update").success();
    user.run("doctor").exits(1).says("does not list it");
    assert_eq!(steps(&user.result(INSTALL)), ["register"]);
}

#[test]
fn a_host_that_is_gone_needs_force_to_be_left() {
    let user = with_codex();
    user.run(INSTALL).success();
    fs::remove_file(user.outside("bin/codex")).unwrap();
    user.is_refused(UNINSTALL, "host-missing").says("--force");
    user.run(&format!("{UNINSTALL} --force")).success().says("may still be in its settings");
    assert!(!user.join(".codex/gbot-install").exists());
}

#[test]
fn a_second_run_says_that_it_waits_and_gives_up_in_time() {
    let user = with_codex();
    let lock = fs::File::create(user.join(".codex/.gbot-install.lock")).unwrap();
    lock.lock().unwrap();
    let mut installer = user.installer(&format!("{INSTALL} --json"));
    let outcome = Outcome::of(installer.env("GBOT_INSTALL_TIMEOUT", "1"))
        .exits(1)
        .says("Waiting for another run");
    assert_eq!(outcome.json()["error"]["code"], "busy");
}
