use serde_json::json;
use test_gateway::{Account, Fault, Transport};

use crate::world::{World, assert_has, each, list, on_both};

/// The same story holds for the service and for bot files.
pub fn manage_bots_and_groups(world: &World) {
    let made = world.json("bots create --name Ada --title Tester --description Tests --avatar-shape HEX --avatar-color red");
    let profile = json!({"name": "Ada", "kind": "bot", "title": "Tester", "description": "Tests", "avatarShape": "hex", "avatarColor": "red"});
    assert_has(&made, profile.clone());
    assert_has(
        &world.json("bots get tester"),
        json!({"id": made["id"], "notifyOnAgentUpdates": true, "hiddenFromSidebar": false}),
    );
    let updated = world.json("bots update ada --notify off --hidden on");
    assert_has(&updated, profile);
    assert_has(&updated, json!({"notifyOnAgentUpdates": false, "hiddenFromSidebar": true}));
    assert_has(
        &world.json("bots update ada --name Åda --title="),
        json!({"name": "Åda", "title": null, "description": "Tests"}),
    );

    let others = ["b", "c", "d", "e", "f", "g"]
        .map(|name| world.json(&format!("bots create --name {name}"))["id"].take());
    let group =
        world.json("groups create --name Pair --title Two --member åda --member b --member B");
    assert_has(
        &group,
        json!({"kind": "group", "title": "Two", "members": [made["id"], others[0]]}),
    );
    assert_has(
        &world.json("groups create --name Again --title X --member b --member åda"),
        group.clone(),
    );
    assert_eq!(list(&world.json("groups add Pair c")["members"]).len(), 3);
    assert_eq!(world.json("groups remove Pair b")["members"], json!([made["id"], others[1]]));
    assert_eq!(world.json("groups update Pair --description Ours")["description"], "Ours");
    world.run("groups members Pair").success().says("member: Åda");
    assert!(each(&world.json("groups list"), "/name").contains(&"Pair"));
    assert!(!each(&world.json("bots list"), "/name").contains(&"Pair"));

    world
        .run("groups set Pair --member b --member c --member d --member e --member f --member g")
        .success();
    world.run("groups add Pair åda").exits(1).says("1 to 6");
    world.run("groups set Pair --member Pair").exits(1).says("do not nest");
    world.run("groups remove Pair åda").exits(1).says("is not in");
    world.run("groups delete b").exits(1).says("not a group");
    for line in [
        "bots update b",
        "bots update b --name=",
        "bots create",
        "bots create --name x --avatar-color pink",
    ] {
        world.run(line).exits(2);
    }

    assert_eq!(world.json("bots delete b")["id"], others[0]);
    assert_eq!(world.json("groups get Pair")["members"], json!(others[1..]));
    world.json("groups delete Pair");
    world.run("bots get Pair").exits(1).says("no bot or group");
}

#[test]
fn bots_and_groups_are_managed_on_either_transport() {
    on_both(|world| manage_bots_and_groups(&world));
}

#[test]
fn a_name_must_mean_exactly_one_bot() {
    on_both(|world| {
        let twin = world.gateway.store().add_bot("researcher").id.clone();
        world.run("send Researcher hi").exits(1).says("more than one").says(&twin);
        world.run("send Writ hi").exits(1).says("known names: Researcher, Writer");
        assert_eq!(world.sends(), 0);
        assert_eq!(world.json(&format!("bots get {}", twin.to_uppercase()))["id"], twin);
    });
}

#[test]
fn the_account_roster_is_read_with_its_quirks() {
    let world = World::new(Account::ServerRun);
    world.gateway.store().add_bot("Ada · Tester");
    world.gateway.store().numeric_enums = true;
    assert_has(&world.json("bots get ada"), json!({"name": "Ada", "title": "Tester"}));
    assert_eq!(each(&world.json("groups list"), "/name"), ["Team"]);

    world.gateway.store().roster_limit = 1;
    world.run("bots list").success().says("only some");
    world.run("send Researcher hi").exits(1).says("give the id");
    world.json(&format!("send {} hi", world.id_of("Writer")));
}

#[test]
fn a_setting_is_changed_without_rewriting_the_profile() {
    on_both(|world| {
        world.json("bots update Writer --notify off");
        assert!(
            ["updateAgent", "UpdateGrokBotAgent"]
                .iter()
                .all(|it| world.gateway.calls(it).is_empty())
        );
    });
}

#[test]
fn an_edit_that_the_box_does_not_make_is_a_failure() {
    let edits =
        ["bots delete Writer", "bots update Writer --name New", "bots update Writer --notify off"];
    let world = World::new(Account::ServerRun);
    let variables = world.gateway.env_for(Transport::Box);
    let world = world.with_all(variables);
    for line in edits {
        assert_eq!(world.failure(line)["reason"], "server-run");
    }
    // A lagging box does not even know that the bot has moved.
    let mut store = world.gateway.store();
    store.box_copy = Some(store.bots.clone());
    store.box_copy.iter_mut().flatten().for_each(|bot| bot.on_server = false);
    drop(store);
    for line in edits {
        assert_eq!(world.failure(line)["reason"], "no-effect");
    }
}

#[test]
fn a_lost_answer_to_a_creation_makes_one_bot() {
    let world = World::new(Account::ServerRun);
    world.gateway.fault("CreateGrokBotTemporalAgent", Fault::dropped().committed());
    world.json("bots create --name Ada");
    assert_eq!(each(&world.json("bots list"), "/name"), ["Researcher", "Writer", "Ada"]);
}

#[cfg(unix)]
#[test]
fn deleting_asks_first_at_a_terminal() {
    let world = World::new(Account::ServerRun);
    for line in ["bots delete Writer", "groups delete Team", "skills remove skill-workflow"] {
        world.run_at_terminal(line, "\n").exits(1).says("[y/N]");
    }
    assert_eq!(world.gateway.store().bots.len(), 3);
    assert_eq!(world.gateway.store().skills.len(), 4);
    world.run_at_terminal("bots delete Writer", "y\n").success();
    world.run_at_terminal("groups delete Team --yes", "n\n").success();
    assert_eq!(world.gateway.store().bots.len(), 1);
}
