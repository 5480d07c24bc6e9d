//! A user with a home and an account.

use std::{path::PathBuf, process::Command};

use serde_json::{Value, json};
use test_gateway::{Account, Gateway};
use testkit::{Home, Outcome, RpcChild};

pub const GBOT: &str = env!("CARGO_BIN_EXE_gbot");

pub struct World {
    pub home: Home,
    pub gateway: Gateway,
    env: Vec<(&'static str, String)>,
}

/// Runs a story once on each transport, side by side.
pub fn on_both(story: impl Fn(World) + Sync) {
    std::thread::scope(|scope| {
        for account in [Account::ServerRun, Account::BoxOnly] {
            let story = &story;
            let thread = std::thread::Builder::new().name(format!("{account:?}"));
            thread.spawn_scoped(scope, move || story(World::new(account))).unwrap();
        }
    });
}

impl World {
    pub fn new(account: Account) -> Self {
        let gateway = Gateway::start(account);
        Self { home: Home::named("hôme dir"), env: gateway.env(), gateway }
    }

    /// With no credential in the variables. Calls are still confined to the gateway.
    pub fn logged_out(account: Account) -> Self {
        let mut world = Self::new(account);
        world.env.retain(|(name, _)| ["GROK_BOT_TEST", "CURSOR_API_BASE_URL"].contains(name));
        world
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.env.push((name, value.to_string()));
        self
    }

    pub fn with_all(mut self, variables: Vec<(&'static str, String)>) -> Self {
        self.env.extend(variables);
        self
    }

    /// `line` is split at spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.home.command(GBOT);
        command.envs(self.env.clone()).args(line.split_whitespace());
        command
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.command(line))
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        Outcome::of(self.command(line).arg("--json")).success().json()
    }

    /// The document of a command that exits with 1.
    #[track_caller]
    pub fn failure(&self, line: &str) -> Value {
        Outcome::of(self.command(line).arg("--json")).exits(1).json()
    }

    /// Writes a file in the working directory.
    pub fn file(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        self.home.write(self.home.outside(name), bytes)
    }

    pub fn sends(&self) -> usize {
        self.gateway.calls(self.gateway.send_method()).len()
    }

    pub fn id_of(&self, bot: &str) -> String {
        self.gateway.store().bot(bot).id.clone()
    }

    pub fn mcp(&self, client: &str) -> Mcp {
        let mut server = RpcChild::spawn(&mut self.command("mcp"));
        let client = json!({"name": client, "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        server.call("initialize", hello);
        server.notify("notifications/initialized");
        Mcp(server)
    }

    /// Runs with a terminal as stdin, on which the user has typed `keys`.
    #[cfg(unix)]
    pub fn run_at_terminal(&self, line: &str, keys: &str) -> Outcome {
        use rustix::{fs, pty};
        let master = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY).unwrap();
        pty::grantpt(&master).and_then(|()| pty::unlockpt(&master)).unwrap();
        let name = pty::ptsname(&master, Vec::new()).unwrap();
        let terminal =
            fs::open(name, fs::OFlags::RDWR | fs::OFlags::NOCTTY, fs::Mode::empty()).unwrap();
        rustix::io::write(&master, keys.as_bytes()).unwrap();
        Outcome::of(self.command(line).stdin(terminal))
    }
}

pub struct Mcp(pub RpcChild);

impl Mcp {
    pub fn tools(&mut self) -> Vec<Value> {
        list(&self.0.call("tools/list", json!({}))["tools"]).to_vec()
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, input: Value) -> Value {
        self.0.call("tools/call", json!({"name": tool, "arguments": input}))
    }
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("not a list: {value}"))
}

#[track_caller]
pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not a string: {value}"))
}

/// The string at `pointer` in each item.
#[track_caller]
pub fn each<'a>(items: &'a Value, pointer: &str) -> Vec<&'a str> {
    list(items).iter().map(|item| string(item.pointer(pointer).unwrap_or(item))).collect()
}

/// Asserts that `actual` has the fields of `expected`, at any depth.
#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    fn has(actual: &Value, expected: &Value) -> bool {
        match expected.as_object() {
            Some(fields) => fields.iter().all(|(key, field)| has(&actual[key], field)),
            None => actual == expected,
        }
    }
    assert!(has(actual, &expected), "expected {expected}\nin {actual:#}");
}
