//! The channel's server, with the test in Claude Code's place: the real one needs a login for it.

use std::thread;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use testkit::RpcChild;

use super::desk::{Desk, mcp_client};
use crate::world::{assert_has, each, string};

fn session(desk: &Desk, name: &str) -> (RpcChild, Value) {
    mcp_client(desk.command("claude channel").env("GROK_BOT_CLAUDE_CHANNEL", name), "claude-code")
}

fn next_message(claude: &mut RpcChild) -> Value {
    claude.wait_for(|it| it["method"] == "notifications/claude/channel")["params"].take()
}

/// Whether the reply was taken.
fn answer(claude: &mut RpcChild, message: &Value, text: &str) -> bool {
    let input = json!({"requestId": message["meta"]["request_id"], "text": text});
    claude.call("tools/call", json!({"name": "claude_reply", "arguments": input}))["isError"]
        == false
}

#[test]
fn each_sender_gets_its_own_reply_and_one_too_many_is_refused() {
    let desk = Desk::new();
    let (mut claude, greeting) = session(&desk, "work");
    assert_eq!(greeting["capabilities"]["experimental"], json!({"claude/channel": {}}));
    assert_eq!(each(&claude.call("tools/list", json!({}))["tools"], "/name"), ["claude_reply"]);
    assert_eq!(desk.json(0, "claude list")["channels"], json!(["work"]));

    thread::scope(|scope| {
        let crowd = scope.spawn(|| desk.crowd(32, |n| format!("claude send work n{n}")));
        let messages = Vec::from_iter((0..32).map(|_| next_message(&mut claude)));
        assert_has(
            &desk.json(1, "claude send work more"),
            json!({"delivery": "rejected", "reason": "dropped"}),
        );
        for message in messages.iter().rev() {
            assert!(answer(
                &mut claude,
                message,
                string(&message["content"]).lines().last().unwrap()
            ));
        }
        assert!(!answer(&mut claude, &messages[0], "twice"));
        for (n, result) in crowd.join().unwrap().iter().enumerate() {
            assert_has(
                result,
                json!({"delivery": "replied", "via": "channel", "reply": format!("n{n}")}),
            );
        }
    });
    let silent = desk.json(1, "claude send work --timeout-ms 100 hi");
    assert_has(&silent, json!({"delivery": "unknown", "reason": "timeout"}));
    let large = desk.json(1, &format!("claude send work {}", "x".repeat(70_000)));
    assert_has(&large, json!({"delivery": "rejected", "reason": "message-size"}));
}

#[test]
fn a_name_is_held_while_its_session_lives_and_no_longer() {
    let desk = Desk::new();
    let (mut first, _) = session(&desk, "work");
    for (name, why) in [("WORK", "another running session"), ("../x", "1 to 32 letters")] {
        assert!(string(&session(&desk, name).1["instructions"]).contains(why));
    }
    assert_eq!(session(&desk, "").0.call("tools/list", json!({}))["tools"], json!([]));

    thread::scope(|scope| {
        let waiting = scope.spawn(|| desk.json(1, "claude send work hi"));
        next_message(&mut first);
        kill_process(Pid::from_raw(first.pid() as i32).unwrap(), Signal::KILL).unwrap();
        assert_has(
            &waiting.join().unwrap(),
            json!({"delivery": "unknown", "reason": "session-ended"}),
        );
    });
    drop(first);
    let socket = desk.home.join(".grok-bot-cli/claude/work.sock");
    assert!(socket.exists() && desk.json(0, "claude list")["channels"] == json!([]));

    let second = session(&desk, "work");
    assert_eq!(desk.json(0, "claude list")["channels"], json!(["work"]));
    drop(second);
    assert!(!socket.exists());
}
