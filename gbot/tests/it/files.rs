use serde_json::{Value, json};
use test_gateway::Account;

use crate::world::{World, assert_has, each, string};

const BOT: &str = ".grokbot/sand-data/agents/one";

#[test]
fn bots_and_groups_are_managed_as_files() {
    let world = World::logged_out(Account::BoxOnly).with("GROK_BOT_AGENTS_DIR", "~/agents");
    crate::roster::manage_bots_and_groups(&world);
    let folder = format!("agents/{}", string(&world.json("bots get c")["id"]));
    for name in ["profile.json", "settings.json", "memory", "automations"] {
        assert!(world.home.join(&folder).join(name).exists(), "{name}");
    }
    assert!(world.gateway.requests().is_empty());
}

#[test]
fn dir_chooses_files_even_with_a_login() {
    let world = World::new(Account::ServerRun);
    world.json("bots create --name Local --dir new/folder");
    assert_eq!(each(&world.json("bots --dir new/folder list"), "/name"), ["Local"]);
    world.run("send Local hi --dir new/folder").exits(1).says("needs the service");
    world.run("bots list --files").exits(1).says("--dir");
    world.run("bots list --gateway --dir x").exits(2);
    assert!(world.gateway.requests().is_empty());
}

#[test]
fn an_edit_keeps_unknown_fields_and_replaces_the_file_whole() {
    let world = World::logged_out(Account::BoxOnly);
    let before = "\u{feff}{\r\n\"name\": \"One\", \"mood\": \"calm\", \"voice\": null}\r\n";
    let profile = world.home.write(format!("{BOT}/profile.json"), before);
    world.json("bots update one --notify off");
    assert_eq!(world.home.read(&profile), before);

    // A write in place would show through this second name.
    std::fs::hard_link(&profile, world.home.join("old")).unwrap();
    world.json("bots update one --title First");
    assert_eq!(world.home.read("old"), before);
    let after: Value = world.home.read(profile).parse().unwrap();
    assert_eq!(after, json!({"name": "One", "mood": "calm", "voice": null, "title": "First"}));
}

#[test]
fn a_damaged_file_is_named_and_never_overwritten() {
    let world = World::logged_out(Account::BoxOnly);
    world.home.write(format!("{BOT}/profile.json"), r#"{"name": "One"}"#);
    let settings = world.home.write(format!("{BOT}/settings.json"), "{oops");
    world.home.write(format!("{BOT}-other/profile.json"), "[]");
    world.run("bots list").success().says("One").says("skipped");
    world.run("bots update one --name Two --hidden on").exits(1).says("settings.json");
    assert_eq!(world.home.read(settings), "{oops");
    assert_eq!(world.json("bots get one")["name"], "One");
}

#[test]
fn edits_at_the_same_time_all_last() {
    let world = World::logged_out(Account::BoxOnly);
    world.home.write(format!("{BOT}/profile.json"), r#"{"name": "One"}"#);
    std::thread::scope(|scope| {
        for option in ["--title t", "--description d", "--avatar-shape egg", "--avatar-color red"] {
            let world = &world;
            scope.spawn(move || world.json(&format!("bots update one {option}")));
        }
    });
    let all = json!({"title": "t", "description": "d", "avatarShape": "egg", "avatarColor": "red"});
    assert_has(&world.json("bots get one"), all);
}
