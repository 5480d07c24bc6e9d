//! Times round trips to real Codex and Claude Code: a run of gbot, and a bare socket client.
//!
//! The bare client lives in this process, so gbot's figure includes its own start and exit.

#[cfg(target_os = "linux")]
#[path = "../tests/it/live/desk.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod desk;

#[cfg(target_os = "linux")]
fn main() {
    linux::main();
}

#[cfg(not(target_os = "linux"))]
fn main() {
    eprintln!("the real hosts run only in Linux namespaces");
}

#[cfg(target_os = "linux")]
mod linux {
    use std::{
        io::Write,
        os::unix::net::{UnixListener, UnixStream},
        thread::sleep,
        time::{Duration, Instant},
    };

    use serde_json::{Value, json};
    use testkit::{Script, is_offline, offline_command};

    use crate::desk::Desk;

    const ROUNDS: usize = 60;
    /// Each round lengthens the conversation, so each batch gets a new one.
    const BATCH: usize = 10;

    pub fn main() {
        if !is_offline() {
            let again = offline_command(std::env::current_exe().unwrap()).status().unwrap();
            return assert!(again.success());
        }
        println!(
            "| Round trip | Bare client, ms | gbot, ms | Median difference, ms |\n|---|---|---|---|"
        );
        let desk = Desk::new();
        let daemon = desk.start_daemon();
        let script = Script::new().say("pong");
        let batch = |_| {
            let thread = desk.new_thread("");
            let line = format!("codex send {thread} --wait {script}");
            pairs(|| bare_codex(&desk, &thread, &script), || desk.run(&line).success().stdout)
        };
        row("Codex", (0..ROUNDS / BATCH).flat_map(batch).collect());
        drop(daemon);

        let script = Script::new().reply("pong");
        let batch = |n| {
            let name = format!("bench{n}");
            let session = desk.start_claude(&name, json!({}));
            let (line, pid) = (
                format!("claude send {name} {script}"),
                desk.session(&name).unwrap()["pid"].take(),
            );
            let times =
                pairs(|| bare_claude(&desk, &pid, &script), || desk.run(&line).success().stdout);
            drop(session);
            times
        };
        row("Claude Code", (0..ROUNDS / BATCH).flat_map(batch).collect());
    }

    /// Alternates which goes first, and drops the first pair, which warms the host.
    fn pairs(bare: impl Fn() -> String, gbot: impl Fn() -> String) -> Vec<[f64; 2]> {
        let pair = |n: usize| {
            let mut times = [0.0; 2];
            for side in [n % 2, 1 - n % 2] {
                sleep(Duration::from_millis(120));
                let start = Instant::now();
                assert!(if side == 0 { bare() } else { gbot() }.contains("pong"));
                times[side] = start.elapsed().as_secs_f64() * 1e3;
            }
            times
        };
        Vec::from_iter((0..=BATCH).map(pair)).split_off(1)
    }

    fn row(label: &str, pairs: Vec<[f64; 2]>) {
        let median = |of: fn(&[f64; 2]) -> f64| {
            let mut times = Vec::from_iter(pairs.iter().map(of));
            times.sort_by(f64::total_cmp);
            times[times.len() / 2]
        };
        let (bare, gbot, added) =
            (median(|it| it[0]), median(|it| it[1]), median(|it| it[1] - it[0]));
        println!("| {label} | {bare:.1} | {gbot:.1} | {added:.1} |");
    }

    fn bare_codex(desk: &Desk, thread: &str, script: &Script) -> String {
        let stream = UnixStream::connect(desk.socket().canonicalize().unwrap()).unwrap();
        let (mut socket, _) = tungstenite::client("ws://localhost/", stream).unwrap();
        let mut call = |method: &str, params: Value, awaited: &str| {
            socket
                .send(json!({"id": 1, "method": method, "params": params}).to_string().into())
                .unwrap();
            let mut messages = std::iter::repeat_with(|| socket.read().unwrap().to_string());
            messages.find(|text| text.contains(awaited)).unwrap()
        };
        call("initialize", json!({"clientInfo": {"name": "bare", "version": "1"}}), "\"result\"");
        call("thread/resume", json!({"threadId": thread, "excludeTurns": true}), "\"result\"");
        let input = json!([{"type": "text", "text": script.to_string()}]);
        call("turn/start", json!({"threadId": thread, "input": input}), "turn/completed")
    }

    fn bare_claude(desk: &Desk, pid: &Value, script: &Script) -> String {
        let folder = desk.home.scratch().join("cc-socks");
        let own = folder.join(format!("{:x}.sock", uuid::Uuid::new_v4().as_fields().0));
        let (listener, from) =
            (UnixListener::bind(&own).unwrap(), format!("uds:{}", own.display()));
        let content = format!(
            "<cross-session-message from=\"{from}\">\n{script} {from}\n</cross-session-message>"
        );
        let frame =
            json!({"type": "user", "from": from, "message": {"role": "user", "content": content}});
        let inbox = UnixStream::connect(folder.join(format!("{pid}.sock")));
        inbox.unwrap().write_all(format!("{frame}\n").as_bytes()).unwrap();
        let mut line = String::new();
        std::io::BufRead::read_line(
            &mut std::io::BufReader::new(listener.accept().unwrap().0),
            &mut line,
        )
        .unwrap();
        line
    }
}
