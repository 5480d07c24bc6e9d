//! What a bot does when a message arrives.

use std::{collections::VecDeque, thread, time::Duration};

use serde_json::{Value, json};

use crate::{Prompt, Shared, Store, store::now_ms};

/// One turn, step by step. The bot counts as running from the first step to the last.
#[derive(Clone, Default)]
pub struct Script(VecDeque<Step>);

#[derive(Clone)]
enum Step {
    Pause(Duration),
    Prompt(Value),
    Entry(Value),
    AwaitUser,
    Settle(String),
}

impl Script {
    pub fn new() -> Self {
        Self::default()
    }

    /// The usual turn, with this reply.
    pub fn reply(text: &str) -> Self {
        Self::new().prompt().say(text).settle("success")
    }

    fn then(mut self, step: Step) -> Self {
        self.0.push_back(step);
        self
    }

    pub fn pause(self, ms: u64) -> Self {
        self.then(Step::Pause(Duration::from_millis(ms)))
    }

    /// The user's message appears in the chat.
    pub fn prompt(self) -> Self {
        self.prompt_with(json!({}))
    }

    /// As [`Self::prompt`], with these fields replaced.
    pub fn prompt_with(self, fields: Value) -> Self {
        self.then(Step::Prompt(fields))
    }

    pub fn say(self, text: &str) -> Self {
        self.entry(text_entry(text))
    }

    /// A routine or another caller's turn speaks in between.
    pub fn say_in_other_turn(self, text: &str) -> Self {
        self.entry(merged(text_entry(text), &json!({"requestId": "another-turn"})))
    }

    /// Any entry. It gets this turn's `requestId` unless it has one, which may be null.
    pub fn entry(self, entry: Value) -> Self {
        self.then(Step::Entry(entry))
    }

    pub fn question(self, prompt: &str, options: &[&str]) -> Self {
        let widget = json!({"type": "widget", "prompt": prompt, "options": options});
        self.entry(json!({"kind": "send-message", "message": widget})).then(Step::AwaitUser)
    }

    /// Asks to run a command, as request `card`. An answer ends the turn.
    pub fn approval(self, card: &str, command: &str) -> Self {
        let approval = json!({"status": "pending", "requestId": card, "command": command});
        self.card(json!({"type": "auto-review-approval", "approval": approval}))
    }

    /// Asks to use the user's machine, as request `card`. An answer ends the turn.
    pub fn permission(self, card: &str, target: &str) -> Self {
        let ask =
            json!({"status": "pending", "requestId": card, "action": "read", "target": target});
        self.card(json!({"type": "local-tool-permission", "ask": ask}))
    }

    fn card(self, message: Value) -> Self {
        self.entry(json!({"kind": "send-message", "message": message})).then(Step::AwaitUser)
    }

    /// `success`, `error` or `cancelled`.
    pub fn settle(self, outcome: &str) -> Self {
        self.then(Step::Settle(outcome.to_owned()))
    }

    /// An echo, unless the message starts with a word that asks for something else.
    fn for_message(store: &mut Store, prompt: &Prompt) -> Self {
        let [before, during, after] = [(); 3].map(|()| store.random.u64(0..=store.jitter_ms));
        let begun = Self::new().pause(store.prompt_delay_ms + before).prompt().pause(during);
        let echo = format!("echo: {}", prompt.text);
        let members = store.bot(&prompt.bot_id).members.clone();
        let turn = match prompt.text.split_whitespace().next() {
            Some("/ask") => return begun.question("Which one?", &["The first", "The second"]),
            Some("/approve") => return begun.approval(&prompt.nonce, "make deploy"),
            Some("/fail") => return begun.settle("error"),
            Some("/slow") => begun.say("Working on it.").pause(5000).say(&echo),
            _ if members.is_empty() => begun.say(&echo),
            _ => members.iter().filter_map(|id| store.find(id)).fold(begun, |turn, member| {
                turn.entry(merged(text_entry(&echo), &json!({"author": member.profile["name"]})))
            }),
        };
        turn.pause(after).settle("success")
    }
}

pub fn text_entry(text: &str) -> Value {
    json!({"kind": "send-message", "message": {"type": "text", "content": text}})
}

pub fn merged(mut base: Value, fields: &Value) -> Value {
    for (key, value) in fields.as_object().into_iter().flatten() {
        base[key] = value.clone();
    }
    base
}

/// The steps before the first pause happen at once, so a test need not wait for them.
pub(crate) fn start(shared: &Shared, store: &mut Store, prompt: Prompt) {
    let queued = store.scripts.pop_front();
    let mut script = queued.unwrap_or_else(|| Script::for_message(store, &prompt));
    let bot = store.bot(&prompt.bot_id);
    (bot.running_turns, bot.awaits_user) = (bot.running_turns + 1, false);
    let Some(mut pause) = advance(store, &prompt, &mut script) else { return };
    let shared = shared.clone();
    thread::spawn(move || {
        loop {
            thread::sleep(pause);
            let Some(next) = advance(&mut shared.lock(), &prompt, &mut script) else { return };
            pause = next;
        }
    });
}

/// Plays up to the next pause, and returns it.
fn advance(store: &mut Store, prompt: &Prompt, script: &mut Script) -> Option<Duration> {
    let bot = store.bots.iter_mut().find(|bot| bot.id == prompt.bot_id)?;
    let in_turn = json!({"requestId": prompt.turn_id});
    while let Some(step) = script.0.pop_front() {
        match step {
            Step::Pause(Duration::ZERO) => {}
            Step::Pause(pause) => return Some(pause),
            Step::Prompt(fields) => {
                let entry = json!({
                    "kind": "message",
                    "role": "user",
                    "content": prompt.text,
                    "clientNonce": prompt.nonce,
                    "requestId": prompt.turn_id,
                });
                bot.append(merged(entry, &fields));
            }
            Step::Entry(entry) => drop(bot.append(merged(in_turn.clone(), &entry))),
            Step::AwaitUser => bot.awaits_user = true,
            Step::Settle(outcome) => {
                let names = json!({"turnId": prompt.turn_id, "clientNonce": prompt.nonce});
                bot.settlement =
                    merged(names, &json!({"outcome": outcome, "settledAtMs": now_ms()}));
            }
        }
    }
    bot.running_turns -= 1;
    None
}
