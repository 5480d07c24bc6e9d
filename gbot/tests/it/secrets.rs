//! Every credential in these tests holds the word SECRET, so any part of one would show.

use serde_json::json;
use test_gateway::{Account, Fault, Script};

use crate::{login::App, world::World};

const COMMANDS: [&str; 9] = [
    "send Writer hi --request-id r",
    "send Writer hi --wait --timeout-ms 1",
    "verify r --wait --timeout-ms 1",
    "thread Writer --full",
    "approvals list Writer",
    "bots update Writer --title t",
    "bots list",
    "history",
    "doctor",
];

fn worlds() -> Vec<World> {
    let with_cookies = World::new(Account::BoxOnly);
    let headers = json!({"x-anyrun-port-token": "test-SECRET-port-token-1", "cookie": "a=test-SECRET-one; b=test-SECRET-two"});
    let mut worlds = vec![
        with_cookies.with("GROK_BOT_GATEWAY_HEADERS", headers),
        World::new(Account::ServerRun),
        World::new(Account::RosterOff),
    ];
    if cfg!(target_os = "linux") {
        let (signed_in, routed) =
            (World::logged_out(Account::ServerRun), World::logged_out(Account::BoxOnly));
        App { world: &signed_in, keyring: None }.sign_in("test-SECRET-access-token");
        let app = App { world: &routed, keyring: None };
        app.write("gateway-descriptor.json", app.route(0));
        worlds.extend([signed_in, routed]);
    }
    worlds.into_iter().map(|world| world.with("GROK_BOT_HISTORY", "on")).collect()
}

/// All that the commands and tools print, and all that is stored afterwards.
fn exposure(world: &World) -> String {
    let mut seen = String::new();
    for line in COMMANDS {
        seen += &format!("{}{}", world.run(line), world.run(&format!("{line} --ndjson")));
    }
    let mut server = world.mcp("test");
    seen += &server.call("gbot_send", json!({"target": "Writer", "message": "hi"})).to_string();
    for tool in ["gbot_thread", "gbot_grok_approvals"] {
        seen += &server.call(tool, json!({"target": "Writer"})).to_string();
    }
    for (path, bytes) in testkit::read_tree(&world.home.join(".grok-bot-cli")) {
        seen += &format!("{path}{}", String::from_utf8_lossy(&bytes.unwrap_or_default()));
    }
    seen
}

#[track_caller]
fn assert_clean(seen: &str) {
    let leaks: Vec<_> =
        seen.lines().filter(|line| line.contains("SECRET") || line.contains("test-S")).collect();
    assert!(leaks.is_empty(), "{leaks:#?}");
}

#[test]
fn no_failure_gives_a_credential_away() {
    std::thread::scope(|scope| {
        for status in [200, 307, 400, 401, 404, 417, 429, 500] {
            for (every_call, world) in [true, false]
                .into_iter()
                .flat_map(|it| worlds().into_iter().map(move |world| (it, world)))
            {
                scope.spawn(move || {
                    let method = if every_call { "*" } else { world.gateway.send_method() };
                    world.gateway.fault(method, Fault::echo(status).committed().always());
                    let seen = exposure(&world);
                    assert_clean(&seen);
                    let is_quoted = status >= 400 && (every_call || status != 500);
                    assert!(!is_quoted || seen.contains("[redacted]"), "{status} was never echoed");
                });
            }
        }
    });
}

#[test]
fn a_credential_that_a_bot_repeats_is_masked_too() {
    for world in worlds() {
        let mut store = world.gateway.store();
        let token = if store.account == Account::ServerRun {
            &store.access_token
        } else {
            &store.box_token
        }
        .clone();
        store.bot("Writer").profile["description"] = token.clone().into();
        drop(store);
        let command =
            "deploy --password=test-SECRET-own 'Cookie: a=test-SECRET-1; b=test-SECRET-2'";
        world
            .gateway
            .script(Script::new().prompt().say(&format!("I found {token}")).approval("r", command));
        world.json(&format!("send Writer is {token} mine"));
        let seen = exposure(&world);
        assert_clean(&seen);
        assert!(
            seen.contains("I found [redacted]") && seen.contains("deploy --password=[redacted]")
        );
    }
}

#[test]
fn a_malformed_credential_is_not_quoted() {
    let host = |world: &World| world.gateway.url().replace("http://", "");
    for (name, value) in [
        ("GROK_BOT_GATEWAY_HEADERS", "\"test-SECRET\""),
        ("GROK_BOT_GATEWAY_HEADERS", "{\"cookie\": test-SECRET}"),
        ("GROK_BOT_GATEWAY_HEADERS", "{\"cookie: test-SECRET\": \"x\"}"),
        ("GROK_BOT_GATEWAY_TOKEN", "test-SECRET\nmore"),
        ("GROK_BOT_GATEWAY_URL", "http://me:test-SECRET@HOST"),
        ("GROK_BOT_GATEWAY_URL", "http://HOST/?token=test-SECRET"),
        ("GROK_BOT_GATEWAY_URL", "test-SECRET"),
    ] {
        let world = World::new(Account::BoxOnly);
        let value = value.replace("HOST", &host(&world));
        let world = world.with(name, value);
        assert_clean(&exposure(&world));
        assert!(world.gateway.requests().is_empty());
    }
    let world = World::logged_out(Account::ServerRun);
    let app = App { world: &world, keyring: None };
    app.write("sand-secrets.json", json!({"cursor-accounts": "test-SECRET"}));
    app.write(
        "gateway-descriptor.json",
        json!({"version": "test-SECRET", "encrypted": "test-SECRET"}),
    );
    assert_clean(&exposure(&world));
}
