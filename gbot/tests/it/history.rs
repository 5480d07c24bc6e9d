use serde_json::json;
use test_gateway::Account;

use crate::world::{World, each, on_both, string};

const FILE: &str = ".grok-bot-cli/history.jsonl";

#[test]
fn history_is_kept_only_when_asked() {
    let world = World::new(Account::ServerRun);
    world.json("send Writer a");
    world.run("history").success().says("GROK_BOT_HISTORY=on");
    let world = world.with("GROK_BOT_HISTORY", "on");
    world.json("send Writer b --no-history");
    world.json("send Writer c --history-dir other");
    assert!(!world.home.join(FILE).exists());
    assert_eq!(each(&world.json("history --history-dir other"), "/text"), ["c"]);
    assert_eq!(world.json("history --path"), json!({"path": world.home.join(FILE)}));
}

#[test]
fn each_message_is_kept_once_with_its_time_from_commands_and_tools_alike() {
    on_both(|world| {
        let world = world.with("GROK_BOT_HISTORY", "1");
        let old = json!({"kind": "message", "role": "user", "content": "old", "timestampMs": 1_700_000_000_123_u64});
        world.gateway.store().bot("Writer").append(old);
        world.json("thread Writer");
        world
            .mcp("test")
            .call("gbot_send", json!({"target": "Writer", "message": "hi", "wait": true}));
        assert_eq!(each(&world.json("history"), "/text"), ["old", "hi", "echo: hi"]);
        world.json("thread Writer");
        world.json("thread Writer");
        assert_eq!(world.home.read(FILE).lines().count(), 3);
        assert_eq!(world.json("history")[0]["timestamp"], "2023-11-14T22:13:20.123Z");
    });
}

#[test]
fn a_file_of_grok_bot_cli_still_reads() {
    let row = |name: &str, id: Option<&str>, text: &str| {
        let target = json!({"id": format!("id-{name}"), "name": name, "kind": "bot"});
        json!({"version": 1, "recordedAt": "2026-09-01T10:00:00.000Z", "event": "thread", "target": target, "role": "assistant", "messageId": id, "timestamp": 17, "text": text})
    };
    let rows = [
        row("Ada", Some("1"), "Crème BRÛLÉE"),
        row("Ada", Some("2"), "two"),
        row("Ada", Some("2"), "two"),
        row("Bob", None, "three"),
    ];
    let world = World::logged_out(Account::ServerRun);
    world.home.write(
        FILE,
        format!("\u{feff}{}\r\n\r\n{{torn", rows.map(|row| row.to_string()).join("\r\n")),
    );

    let texts = |line| each(&world.json(line), "/text").join("|");
    assert_eq!(texts("history"), "Crème BRÛLÉE|two|three");
    assert_eq!(texts("history --limit 2"), "two|three");
    assert_eq!(texts("history ADA --search brûlée"), "Crème BRÛLÉE");
    assert_eq!(texts("history id-bob"), "three");
    assert_eq!(texts("history --search TWO"), "two");
    assert_eq!(texts("history --search assistant"), "");
    world.run("history").success().says("skipped 1 unreadable");
    world.run("history --limit 0").exits(2);

    let variables = world.gateway.env();
    let world = world.with_all(variables).with("GROK_BOT_HISTORY", "true");
    world.json("send Writer after the torn row");
    assert_eq!(string(&world.json("history --limit 1")[0]["text"]), "after the torn row");
}

#[cfg(unix)]
#[test]
fn history_is_private_and_follows_no_link() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let world = World::new(Account::ServerRun).with("GROK_BOT_HISTORY", "on");
    world.json("send Writer hi");
    let mode = |path| world.home.join(path).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(".grok-bot-cli"), mode(FILE)), (0o700, 0o600));

    std::fs::remove_file(world.home.join(FILE)).unwrap();
    symlink(world.home.write("diary", "mine"), world.home.join(FILE)).unwrap();
    world.run("send Writer hi").success().says("history was not saved");
    world.run("history").exits(1).says("not a plain file");
    assert_eq!(world.home.read("diary"), "mine");
}
