use std::{collections::BTreeMap, process::Stdio};

use testkit::Outcome;

use crate::world::{on_both, string};

/// Half of the callers share one bot, where their turns interleave and hide each other's
/// settlements. One call in five, of any method, gets a fault.
#[test]
fn two_hundred_callers_each_get_their_own_reply_or_an_honest_state() {
    on_both(|world| {
        let mut store = world.gateway.store();
        (store.fault_percent, store.jitter_ms) = (20, 400);
        (0..10).for_each(|n| drop(store.add_bot(&format!("bot{n}")).id.clone()));
        drop(store);

        let start = |n: usize| {
            let bot = if n.is_multiple_of(2) {
                "Researcher".to_owned()
            } else {
                format!("bot{}", n / 2 % 10)
            };
            let mut command = world.command(&format!("send {bot} message-{n} --wait --json"));
            command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
        };
        let callers: Vec<_> = (0..200).map(start).collect();
        let finish =
            |caller: std::process::Child| Outcome::from(caller.wait_with_output().unwrap()).json();
        let results: Vec<_> = callers.into_iter().map(finish).collect();

        let delivered = world.gateway.texts();
        let attempts = world.gateway.calls(world.gateway.send_method());
        let mut tally = BTreeMap::<_, usize>::new();
        for (n, result) in results.iter().enumerate() {
            let text = format!("message-{n}");
            let tries =
                attempts.iter().filter(|it| it["text"] == text || it["prompt"] == text).count();
            assert!(tries <= 1, "{text} was sent {tries} times");
            let state = result["execution"]["state"].as_str().unwrap_or("-");
            match string(&result["delivery"]) {
                "accepted" => {
                    assert!(
                        delivered.contains(&text) && matches!(state, "completed" | "idle"),
                        "{result}"
                    );
                    assert_eq!(result["reply"]["text"], format!("echo: {text}"));
                }
                "rejected" => assert!(!delivered.contains(&text), "{result}"),
                _ => assert!(tries == 1 && result["reply"].is_null(), "{result}"),
            }
            *tally.entry((string(&result["delivery"]), state)).or_default() += 1;
        }
        println!("{}: {} delivered; {tally:?}", world.gateway.send_method(), delivered.len());
        assert!(delivered.len() > 140 && tally.contains_key(&("unknown", "-")), "{tally:?}");
    });
}
