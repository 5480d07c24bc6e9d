//! The state that both transports serve.

use std::collections::VecDeque;

use serde_json::{Value, json};
use uuid::Uuid;

use crate::{
    Fault, RESEARCHER, Request, Script, TEAM, WRITER,
    script::{merged, text_entry},
};

pub const MAX_MEMBERS: usize = 6;
const PROFILE_FIELDS: [&str; 5] = ["name", "description", "title", "avatarShape", "avatarColor"];

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Account {
    /// The bots run on the box, and the user has only its URL and token
    BoxOnly,
    /// The bots run on the server, and the box refuses to message them
    ServerRun,
    /// The user has an access token, but the bots and their roster are on the box
    RosterOff,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transport {
    Account,
    Box,
}

/// A message that was delivered.
#[derive(Clone, Debug)]
pub struct Prompt {
    pub bot_id: String,
    pub text: String,
    pub nonce: String,
    pub turn_id: String,
    pub reply_to: Option<String>,
    pub transport: Transport,
}

/// A bot, or with members a group.
#[derive(Clone, Default)]
pub struct Bot {
    pub id: String,
    pub row_id: u64,
    /// Name, description, title and avatar, under their wire names.
    pub profile: Value,
    pub members: Vec<String>,
    pub on_server: bool,
    /// Notify and hidden, once either has been set.
    pub settings: Option<(bool, bool)>,
    /// Oldest first. Edit one to change it in place. `bodyOmitted` or `rawBody` in an entry
    /// decides what the account API gives as its body.
    pub entries: Vec<Value>,
    pub generation: u64,
    pub running_turns: usize,
    pub awaits_user: bool,
    pub settlement: Value,
    /// The live state is old, and says that the bot is running.
    pub is_stale: bool,
    last_seq: u64,
}

pub struct Store {
    pub account: Account,
    pub url: String,
    pub access_token: String,
    pub box_token: String,
    pub port_token: String,
    /// An older client is told that it is no longer supported.
    pub oldest_client: [u32; 3],

    pub bots: Vec<Bot>,
    /// What the box lists instead of `bots`, while it lags.
    pub box_copy: Option<Vec<Bot>>,
    /// The account API lists only this many, and says so.
    pub roster_limit: usize,
    pub skills: Vec<Value>,

    /// The nonces remembered, oldest first, each with `accepted`, `pending` or `rejected`.
    pub ledger: VecDeque<(Prompt, &'static str)>,
    pub ledger_limit: usize,
    pub ledger_has_dropped: bool,
    /// What the ledger says of new messages. Only an accepted one starts a turn.
    pub verdict: &'static str,

    /// How many `EnsureSandBox` calls the sleeping box needs to wake; zero when it is awake.
    pub asleep_for: u32,
    /// The first call after waking gets a 500.
    pub stumbles: bool,
    /// What `EnsureSandBox` names in place of the box.
    pub advertised_url: Option<String>,
    /// The box refuses a server-run bot with 502 rather than 409.
    pub refuses_with_502: bool,
    /// The account API writes enums as numbers.
    pub numeric_enums: bool,

    /// How long a message takes to appear in the chat.
    pub prompt_delay_ms: u64,
    /// The longest random pause between the steps of an unscripted turn.
    pub jitter_ms: u64,
    /// How many calls in a hundred get a random fault.
    pub fault_percent: u8,

    pub prompts: Vec<Prompt>,
    pub requests: Vec<Request>,
    pub faults: Vec<(String, Fault)>,
    pub(crate) scripts: VecDeque<Script>,
    pub(crate) random: fastrand::Rng,
    pub(crate) box_number: u32,
    last_row_id: u64,
}

pub(crate) enum Submission {
    New,
    Duplicate,
    Mismatch,
}

impl Store {
    pub(crate) fn new(account: Account) -> Self {
        let skill = |source: &str| {
            let (id, name) = (format!("skill-{source}"), format!("{source} skill"));
            json!({"id": id, "name": name, "description": "A sample", "body": "Do it.", "source": source})
        };
        let mut store = Self {
            account,
            url: String::new(),
            access_token: "test-SECRET-access-token".into(),
            box_token: "test-SECRET-box-token-1".into(),
            port_token: "test-SECRET-port-token-1".into(),
            oldest_client: [0, 72, 1],
            bots: Vec::new(),
            box_copy: None,
            roster_limit: usize::MAX,
            skills: ["workflow", "managed", "plugin", "automation"].map(skill).into(),
            ledger: VecDeque::new(),
            ledger_limit: 256,
            ledger_has_dropped: false,
            verdict: "accepted",
            asleep_for: 0,
            stumbles: false,
            advertised_url: None,
            refuses_with_502: false,
            numeric_enums: false,
            prompt_delay_ms: 0,
            jitter_ms: 0,
            fault_percent: 0,
            prompts: Vec::new(),
            requests: Vec::new(),
            faults: Vec::new(),
            scripts: VecDeque::new(),
            random: fastrand::Rng::with_seed(1),
            box_number: 1,
            last_row_id: 100,
        };
        let members = [RESEARCHER, WRITER].map(|name| store.add_bot(name).id.clone());
        store.bot(WRITER).profile["title"] = "Editor".into();
        store.add_bot(TEAM).members = members.into();
        store
    }

    pub fn box_url(&self) -> String {
        format!("{}/box-{}", self.url, self.box_number)
    }

    /// Gives the box a new URL and tokens, as happens when it wakes.
    pub fn move_box(&mut self) {
        self.box_number += 1;
        self.box_token = format!("test-SECRET-box-token-{}", self.box_number);
        self.port_token = format!("test-SECRET-port-token-{}", self.box_number);
    }

    pub fn add_bot(&mut self, name: &str) -> &mut Bot {
        self.last_row_id += 1;
        self.bots.push(Bot {
            id: Uuid::new_v4().to_string(),
            row_id: self.last_row_id,
            profile: json!({
                "name": name, "description": "", "title": "", "avatarShape": null, "avatarColor": null,
            }),
            on_server: self.account == Account::ServerRun,
            ..Bot::default()
        });
        self.bots.last_mut().expect("one was just added")
    }

    /// By id or name. It must exist.
    #[track_caller]
    pub fn bot(&mut self, name: &str) -> &mut Bot {
        let found = self.bots.iter_mut().find(|bot| bot.id == name || bot.profile["name"] == name);
        found.unwrap_or_else(|| panic!("the gateway has no bot {name:?}"))
    }

    pub fn find(&self, id: &str) -> Option<&Bot> {
        self.bots.iter().find(|bot| bot.id == id)
    }

    pub(crate) fn remove(&mut self, id: &str) {
        self.bots.retain(|bot| bot.id != id);
        self.bots.iter_mut().for_each(|group| group.members.retain(|member| member != id));
    }

    pub(crate) fn can_be_members(&self, ids: &[String]) -> bool {
        let is_bot = |id: &String| self.find(id).is_some_and(|bot| bot.members.is_empty());
        (1..=MAX_MEMBERS).contains(&ids.len()) && ids.iter().all(is_bot)
    }

    /// The same members give back the group that they already form.
    pub(crate) fn group_of(&mut self, members: Vec<String>, request: &Request) -> &mut Bot {
        let same = |group: &Bot| {
            group.members.len() == members.len()
                && members.iter().all(|id| group.members.contains(id))
        };
        if let Some(at) = self.bots.iter().position(same) {
            return &mut self.bots[at];
        }
        let group = self.create(request);
        group.members = members;
        group
    }

    pub(crate) fn create(&mut self, request: &Request) -> &mut Bot {
        let bot = self.add_bot("");
        bot.edit(&request.body);
        if let Some(id) = request.body["agentId"].as_str() {
            bot.id = id.to_owned();
        }
        bot
    }

    pub(crate) fn submit(&mut self, request: &Request, transport: Transport) -> Submission {
        let (nonce, text) = match transport {
            Transport::Account => (request.text("messageId"), request.text("text")),
            Transport::Box => (request.text("clientNonce"), request.text("prompt")),
        };
        match self.remembered(nonce) {
            Some((earlier, _)) if earlier.text == text => return Submission::Duplicate,
            Some(_) => return Submission::Mismatch,
            None => {}
        }
        let prompt = Prompt {
            bot_id: request.text("agentId").to_owned(),
            text: text.to_owned(),
            nonce: nonce.to_owned(),
            turn_id: Uuid::new_v4().to_string(),
            reply_to: request.body["replyToId"].as_str().map(str::to_owned),
            transport,
        };
        if self.verdict == "accepted" {
            self.prompts.push(prompt.clone());
        }
        self.ledger.push_back((prompt, self.verdict));
        if self.ledger.len() > self.ledger_limit {
            self.ledger.pop_front();
            self.ledger_has_dropped = true;
        }
        Submission::New
    }

    pub(crate) fn remembered(&self, nonce: &str) -> Option<&(Prompt, &'static str)> {
        self.ledger.iter().find(|(prompt, _)| prompt.nonce == nonce)
    }
}

impl Bot {
    /// Adds an entry and returns its id. Sequence numbers have holes, as the service's do.
    pub fn append(&mut self, entry: Value) -> String {
        self.last_seq += if self.last_seq % 7 == 6 { 3 } else { 1 };
        let id = format!("e{}", self.last_seq);
        let usual = json!({"id": id, "seq": self.last_seq, "timestampMs": now_ms()});
        self.entries.push(merged(usual, &entry));
        id
    }

    /// Adds `count` messages, which say `note 1`, `note 2` and so on.
    pub fn fill(&mut self, count: usize) {
        (1..=count).for_each(|n| drop(self.append(text_entry(&format!("note {n}")))));
    }

    pub fn clear_chat(&mut self) {
        self.entries.clear();
        self.generation += 1;
    }

    pub(crate) fn edit(&mut self, fields: &Value) {
        for name in PROFILE_FIELDS.into_iter().filter(|name| fields[name].is_string()) {
            self.profile[name] = fields[name].clone();
        }
    }

    pub(crate) fn set(&mut self, notify: &Value, hidden: &Value) {
        let old = self.settings.unwrap_or((true, false));
        self.settings =
            Some((notify.as_bool().unwrap_or(old.0), hidden.as_bool().unwrap_or(old.1)));
    }

    /// The newest entries below `beforeSeq`, oldest first, and whether there are older ones.
    pub(crate) fn page(&self, request: &Request) -> (&[Value], bool) {
        let before = request.number("beforeSeq").unwrap_or(u64::MAX);
        let end = self.entries.partition_point(|entry| entry["seq"].as_u64() < Some(before));
        let start = end.saturating_sub(request.number("limit").unwrap_or(500).min(500) as usize);
        (&self.entries[start..end], start > 0)
    }

    /// Answers a pending card under `key` and ends its turn. False if it is stale.
    pub(crate) fn resolve(&mut self, key: &str, request: &Request, resolution: &str) -> bool {
        let entry_id = request.body["entryId"].as_str();
        let Some(entry) = self.entries.iter_mut().find(|entry| {
            let card = &entry["message"][key];
            card["requestId"] == request.text("requestId")
                && card["status"] == "pending"
                && entry_id.is_none_or(|id| entry["id"] == id)
        }) else {
            return false;
        };
        entry["message"][key]["status"] = resolution.into();
        entry["updatedSeq"] = (self.last_seq + 1).into();
        let turn_id = entry["requestId"].clone();
        self.append(merged(text_entry(resolution), &json!({"requestId": turn_id})));
        self.awaits_user = false;
        self.settlement = json!({"turnId": turn_id, "outcome": "success", "settledAtMs": now_ms()});
        true
    }
}

pub(crate) fn now_ms() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}
