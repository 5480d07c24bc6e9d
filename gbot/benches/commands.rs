//! Times whole runs of gbot, from start to exit, against the test gateway on loopback.
//! An argument is the absolute path of another build of gbot to time.

use std::{
    env,
    io::{BufWriter, Write},
    process::{Command, Stdio},
    time::Instant,
};

use serde_json::json;
use test_gateway::{Account, Gateway};
use testkit::{Home, Outcome};
use wait4::Wait4;

const LARGE: usize = 100_000;

fn main() {
    let args: Vec<_> = env::args().skip(1).collect();
    if let [mode, runs, program, args @ ..] = &args[..]
        && mode == "measure"
    {
        return measure(runs.parse().unwrap(), program, args);
    }
    let given = args.iter().find(|arg| !arg.starts_with("--"));
    let gbot = given.map_or(env!("CARGO_BIN_EXE_gbot"), String::as_str);
    let home = Home::default();
    // A child's peak memory starts at its parent's, so a fresh, small process does the measuring.
    let row = |label: &str, gateway: &Gateway, runs: usize, program: &str, line: &str| {
        let mut command = home.command(env::current_exe().unwrap());
        command.envs(gateway.env()).args(["measure", &runs.to_string(), program]);
        let figures = Outcome::of(command.args(line.split_whitespace())).success().stdout;
        print!("| {label} | {figures}");
    };
    let [account, on_box] = [Account::ServerRun, Account::BoxOnly].map(Gateway::start);
    println!("| Run | Median ms | 90th percentile ms | Peak MB |\n|---|---|---|---|");
    row("`true`, the cost of any process", &account, 200, "true", "");
    row("`gbot --help`", &account, 200, gbot, "--help");
    row("`send`, account API", &account, 200, gbot, "send Writer hello");
    row("`send`, box gateway", &on_box, 200, gbot, "send Writer hello");
    row("`thread`, 40 entries", &account, 200, gbot, "thread Writer");

    write_history(&home);
    row("`history`, the newest 40 of 100,000 rows", &account, 50, gbot, "history");
    row(
        "`history --search`, a match in the first row only",
        &account,
        20,
        gbot,
        "history --search NEEDLE",
    );
    let file = home.join(".grok-bot-cli/history.jsonl");
    row(
        "`grep -ci` of the same file",
        &account,
        20,
        "grep",
        &format!("-ci NEEDLE {}", file.display()),
    );

    account.store().bot("Researcher").fill(LARGE);
    row("`thread --all`, 100,000 entries", &account, 3, gbot, "thread Researcher --all");
}

fn measure(runs: usize, program: &str, args: &[String]) {
    let (mut times, mut peak) = (Vec::new(), 0);
    for _ in 0..runs {
        let start = Instant::now();
        // A pipe, because grep stops early when it writes to the null device.
        let mut child = Command::new(program).args(args).stdout(Stdio::piped()).spawn().unwrap();
        std::io::copy(&mut child.stdout.take().unwrap(), &mut std::io::sink()).unwrap();
        let ended = child.wait4().unwrap();
        times.push(start.elapsed().as_secs_f64() * 1e3);
        assert!(ended.status.success());
        peak = peak.max(ended.rusage.maxrss);
    }
    times.sort_by(f64::total_cmp);
    println!("{:.1} | {:.1} | {:.1} |", times[runs / 2], times[runs * 9 / 10], peak as f64 / 1e6);
}

fn write_history(home: &Home) {
    let file = std::fs::File::create(home.write(".grok-bot-cli/history.jsonl", "")).unwrap();
    let mut file = BufWriter::new(file);
    for n in 0..LARGE {
        let word = if n == 0 { "needle" } else { "hay" };
        let row = json!({
            "version": 1,
            "recordedAt": "2026-09-01T10:00:00.000Z",
            "event": "thread",
            "target": {"id": format!("bot-{}", n % 10), "name": "Researcher", "kind": "bot"},
            "role": "assistant",
            "messageId": format!("e{n}"),
            "timestamp": "2026-09-01T09:59:00.000Z",
            "text": format!("Note {n}: {word}.\n{}", "The café plan is ready for review. ".repeat(5)),
        });
        writeln!(file, "{row}").unwrap();
    }
    file.flush().unwrap();
}
