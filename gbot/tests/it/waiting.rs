use serde_json::{Value, json};
use test_gateway::{Account, Fault, Script};

use crate::world::{World, assert_has, on_both, string};

fn wait(world: &World, script: Script, timeout_ms: u32) -> Value {
    world.gateway.script(script);
    let outcome = world.run(&format!("send Researcher hi --json --wait --timeout-ms {timeout_ms}"));
    let result = outcome.json();
    assert_eq!(result["exitCode"], outcome.code.unwrap());
    result
}

#[track_caller]
fn assert_ends(world: &World, script: Script, state: &str, reply: &str) -> Value {
    let result = wait(world, script, if state == "timeout" { 1500 } else { 30_000 });
    assert_has(
        &result,
        json!({
            "delivery": "accepted",
            "execution": {"state": state},
            "reply": {"text": reply},
            "exitCode": u8::from(!matches!(state, "completed" | "idle")),
        }),
    );
    result
}

fn begun() -> Script {
    Script::new().prompt()
}

#[test]
fn the_reply_is_what_the_bot_said_in_this_turn() {
    on_both(|world| {
        world.gateway.say("Researcher", "earlier");
        let script = Script::new()
            .pause(300)
            .say_in_other_turn("routine")
            .prompt()
            .say("one")
            .entry(json!({"kind": "tool-call", "name": "search"}))
            .entry(json!({"kind": "message", "role": "assistant", "content": "hmm"}))
            .pause(1300)
            .say_in_other_turn("someone else's")
            .say("two")
            .settle("success");
        let result = assert_ends(&world, script, "completed", "one\n\ntwo");
        assert_eq!(result["turnId"], world.gateway.prompts()[0].turn_id);

        let plain = world.run("send Team hi --wait").success();
        assert_eq!(plain.stdout, "Researcher: echo: hi\n\nWriter: echo: hi\n");
    });
}

#[test]
fn order_of_arrival_does_not_matter() {
    on_both(|world| {
        assert_ends(
            &world,
            Script::new().say("early").pause(300).prompt().settle("success"),
            "completed",
            "early",
        );
        assert_ends(
            &world,
            begun().say("a").settle("success").pause(300).say("late"),
            "completed",
            "a\n\nlate",
        );
        let flood =
            (0..450).fold(begun().pause(200).say("first"), |it, _| it.say_in_other_turn("x"));
        assert_ends(&world, flood.say("last").settle("success"), "completed", "first\n\nlast");
    });
}

#[test]
fn each_ending_has_its_own_state() {
    on_both(|world| {
        assert_ends(&world, begun().settle("success"), "completed", "");
        assert_ends(&world, begun().say("partly").settle("error"), "failed", "partly");
        assert_ends(&world, begun().settle("cancelled"), "interrupted", "");
        let question = "[question] Which?\n- This\n- That";
        assert_ends(
            &world,
            begun().question("Which?", &["This", "That"]),
            "waiting-for-input",
            question,
        );
    });
}

#[test]
fn an_old_settlement_or_an_idle_bot_is_not_an_ending() {
    on_both(|world| {
        world.json("send Researcher earlier");
        assert_ends(&world, begun(), "timeout", "");
        world.gateway.store().bot("Researcher").is_stale = true;
        assert_ends(&world, begun().say("never settled"), "idle", "never settled");
    });
}

#[test]
fn what_cannot_be_attributed_is_not_passed_off_as_the_reply() {
    on_both(|world| {
        let stray = json!({"kind": "send-message", "requestId": null, "message": {"type": "text", "content": "?"}});
        let result = assert_ends(
            &world,
            begun().say("mine").entry(stray).settle("success"),
            "completed",
            "mine",
        );
        assert_eq!(result["reply"]["truncated"], true);

        let unnamed = Script::new().prompt_with(json!({"requestId": null}));
        assert_ends(
            &world,
            unnamed.say("by settlement").settle("success"),
            "completed",
            "by settlement",
        );

        let joiner =
            json!({"kind": "message", "role": "user", "clientNonce": "other", "content": "me too"});
        let result = assert_ends(
            &world,
            begun().entry(joiner).say("both").settle("success"),
            "completed",
            "both",
        );
        assert_eq!(result["execution"]["sharedTurn"], true);
    });
}

#[test]
fn a_wait_that_ran_out_can_be_taken_up_again() {
    on_both(|world| {
        let script = begun().say("soon").pause(4000).say("done").settle("success");
        let result = assert_ends(&world, script, "timeout", "soon");
        let result = world.json(&format!("verify {} --wait", string(&result["messageId"])));
        assert_has(
            &result,
            json!({"execution": {"state": "completed"}, "reply": {"text": "soon\n\ndone"}}),
        );
        assert_eq!(world.sends(), 1);
    });
}

#[test]
fn a_wait_outlasts_passing_faults_and_reports_lasting_ones() {
    on_both(|world| {
        let method = world.gateway.transcript_method();
        world.gateway.fault(method, Fault::status(429).times(2));
        world.gateway.fault(method, Fault::dropped().times(2));
        assert_ends(&world, Script::reply("here"), "completed", "here");
        world.gateway.fault(method, Fault::status(401).always());
        assert_ends(&world, Script::reply("unseen"), "disconnected", "");
    });
}

#[test]
fn a_wait_settles_an_unknown_delivery_when_the_message_appears() {
    on_both(|world| {
        world.gateway.fault(world.gateway.send_method(), Fault::dropped().committed());
        world.gateway.fault(world.gateway.status_method(), Fault::status(400).always());
        assert_ends(
            &world,
            Script::new().pause(2500).prompt().say("yes").settle("success"),
            "completed",
            "yes",
        );
    });
}

#[test]
fn a_message_rejected_after_all_is_reported_and_can_be_sent_again() {
    let world = World::new(Account::BoxOnly);
    world.gateway.store().verdict = "rejected";
    assert_eq!(world.failure("send Researcher hi --wait --request-id r")["delivery"], "rejected");
    world.gateway.store().verdict = "accepted";
    world.json("send Researcher hi --request-id r");
    assert_eq!(world.gateway.texts(), ["hi"]);
}

#[test]
fn ndjson_shows_the_id_before_the_message_leaves() {
    let output = World::new(Account::ServerRun).run("send Researcher hi --wait --ndjson").success();
    let lines: Vec<Value> = output.stdout.lines().map(|line| line.parse().unwrap()).collect();
    let (result, steps) = lines.split_last().unwrap();
    assert_eq!(
        Vec::from_iter(steps.iter().map(|step| &step["state"])),
        ["sending", "accepted", "replying"]
    );
    assert_eq!(steps[0]["messageId"], result["messageId"]);
}

#[test]
fn a_card_ends_the_wait_while_the_bot_is_still_running_and_talking() {
    on_both(|world| {
        let script = begun().approval("r", "make").say("May I?").pause(60_000);
        assert_eq!(wait(&world, script, 20_000)["execution"]["state"], "waiting-for-input");
    });
}

#[test]
fn a_bot_whose_state_is_not_reported_is_not_taken_for_idle() {
    let world = World::new(Account::ServerRun);
    world.gateway.fault("ListGrokBotAgentStatuses", Fault::answer(200, "{}").always());
    assert_eq!(wait(&world, begun().say("first"), 4500)["execution"]["state"], "timeout");
}

#[test]
fn a_message_that_was_in_doubt_gets_the_whole_wait() {
    let world = World::new(Account::ServerRun);
    let gateway = &world.gateway;
    gateway.fault(gateway.send_method(), Fault::dropped().committed());
    gateway.fault(gateway.status_method(), Fault::status(400).always());
    // The send's three searches fail, the wait's first read finds the message, and then the chat
    // stays unreadable for longer than a message in doubt is watched.
    gateway.fault(gateway.transcript_method(), Fault::status(400).times(3));
    gateway.fault(gateway.transcript_method(), Fault::status(500).after(1).times(24));
    assert_ends(&world, begun().say("at last").settle("success"), "completed", "at last");
}
