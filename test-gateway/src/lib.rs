//! A stand-in for Grok Bot on loopback: the account API and the box gateway over one store.
//!
//! It follows what public clients report of the service, and shares no code with gbot's client.
//! Unless a [`Script`] says otherwise, a bot answers `echo: MESSAGE`.
//!
//! ```
//! use test_gateway::{Account, Fault, Gateway, Script};
//!
//! let gateway = Gateway::start(Account::ServerRun);
//! gateway.script(Script::new().prompt().pause(200).say("Done").settle("success"));
//! gateway.fault(gateway.send_method(), Fault::dropped().committed());
//! // Run gbot with `gateway.env()`, then:
//! assert!(gateway.prompts().is_empty());
//! ```

mod account_api;
mod box_api;
mod fault;
mod http;
mod script;
mod store;

use std::{
    io,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use serde_json::Value;

pub use fault::Fault;
pub use http::Request;
pub use script::Script;
pub use store::{Account, Bot, Prompt, Store, Transport};

/// The bots that every account starts with, and the group of the two.
pub const RESEARCHER: &str = "Researcher";
pub const WRITER: &str = "Writer";
pub const TEAM: &str = "Team";

#[derive(Clone)]
struct Shared(Arc<Mutex<Store>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Store> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Serves until it is dropped.
pub struct Gateway {
    shared: Shared,
    _server: http::Server,
}

impl Gateway {
    pub fn start(account: Account) -> Self {
        Self::on_port(account, 0).expect("a loopback port is free")
    }

    pub fn on_port(account: Account, port: u16) -> io::Result<Self> {
        let shared = Shared(Arc::new(Mutex::new(Store::new(account))));
        let for_server = shared.clone();
        let server = http::Server::start(port, move |request| answer(&for_server, request))?;
        shared.lock().url = format!("http://{}", server.address);
        Ok(Self { shared, _server: server })
    }

    /// The whole state, to arrange or inspect. Requests wait while the guard lives.
    pub fn store(&self) -> MutexGuard<'_, Store> {
        self.shared.lock()
    }

    pub fn url(&self) -> String {
        self.store().url.clone()
    }

    /// Variables that log gbot in to this account, and confine it to loopback.
    pub fn env(&self) -> Vec<(&'static str, String)> {
        let account = self.store().account;
        self.env_for(if account == Account::BoxOnly { Transport::Box } else { Transport::Account })
    }

    /// As [`Self::env`], with the credentials of one transport. The other's are blanked.
    pub fn env_for(&self, transport: Transport) -> Vec<(&'static str, String)> {
        let store = self.store();
        let only = |wanted, value| if transport == wanted { value } else { String::new() };
        let port_header = serde_json::json!({"x-anyrun-port-token": store.port_token});
        vec![
            ("GROK_BOT_TEST", "1".to_owned()),
            ("CURSOR_API_BASE_URL", store.url.clone()),
            ("CURSOR_ACCESS_TOKEN", only(Transport::Account, store.access_token.clone())),
            ("GROK_BOT_GATEWAY_URL", only(Transport::Box, store.box_url())),
            ("GROK_BOT_GATEWAY_TOKEN", only(Transport::Box, store.box_token.clone())),
            ("GROK_BOT_GATEWAY_HEADERS", only(Transport::Box, port_header.to_string())),
        ]
    }

    /// The method that carries a message on this account.
    pub fn send_method(&self) -> &'static str {
        self.by_account("SendGrokBotUserMessage", "sendPrompt")
    }

    pub fn status_method(&self) -> &'static str {
        self.by_account("GetGrokBotSendStatus", "promptAcceptanceStatus")
    }

    pub fn transcript_method(&self) -> &'static str {
        self.by_account("ListGrokBotTranscriptEntries", "getAgentTranscriptTail")
    }

    pub fn roster_method(&self) -> &'static str {
        self.by_account("ListGrokBotAgents", "listAgents")
    }

    fn by_account(&self, on_server: &'static str, on_box: &'static str) -> &'static str {
        if self.store().account == Account::ServerRun { on_server } else { on_box }
    }

    /// Queues the turn that the next message starts.
    pub fn script(&self, script: Script) {
        self.store().scripts.push_back(script);
    }

    /// Queues a fault for a method, or with `*` for any.
    pub fn fault(&self, method: &str, fault: Fault) {
        self.store().faults.push((method.to_owned(), fault));
    }

    /// The messages that were delivered, in order.
    pub fn prompts(&self) -> Vec<Prompt> {
        self.store().prompts.clone()
    }

    /// The text of each message that was delivered.
    pub fn texts(&self) -> Vec<String> {
        self.prompts().into_iter().map(|prompt| prompt.text).collect()
    }

    /// Every request that arrived, refused ones too.
    pub fn requests(&self) -> Vec<Request> {
        self.store().requests.clone()
    }

    /// The bodies of the requests for one method.
    pub fn calls(&self, method: &str) -> Vec<Value> {
        let store = self.store();
        store.requests.iter().filter(|it| it.method() == method).map(|it| it.body.clone()).collect()
    }

    /// Has a bot say something unprompted, and returns the entry's id.
    pub fn say(&self, bot: &str, text: &str) -> String {
        self.store().bot(bot).append(script::text_entry(text))
    }
}

fn answer(shared: &Shared, request: Request) -> http::Response {
    let mut store = shared.lock();
    let fault = fault::take(&mut store, &request);
    let started = store.prompts.len();
    let normal = fault.as_ref().is_none_or(|fault| fault.commits).then(|| {
        if request.path.starts_with(account_api::PREFIX) {
            account_api::answer(&mut store, &request)
        } else {
            box_api::answer(&mut store, &request)
        }
    });
    if let Some(prompt) = store.prompts.get(started).cloned() {
        script::start(shared, &mut store, prompt);
    }
    let response = match fault {
        Some(fault) => fault.response(&request, normal),
        None => normal.expect("with no fault the call is made"),
    };
    store.requests.push(request);
    response
}
