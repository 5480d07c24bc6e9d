use std::{
    ffi::OsString,
    io,
    process::{Command, ExitCode},
    thread,
};

use clap::Parser;
use test_gateway::{Account, Fault, Gateway, RESEARCHER};

/// A stand-in for Grok Bot on loopback, for trying gbot with no account
///
/// The bots Researcher and Writer, and their group Team, echo what they are sent. A message that
/// starts with /slow, /ask, /approve or /fail gets that kind of turn instead.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[arg(long, value_enum, default_value = "server-run")]
    account: Account,
    /// The port on 127.0.0.1 [default: any free one]
    #[arg(long)]
    port: Option<u16>,
    /// Spoil a call, as METHOD=KIND[+commit][*TIMES]; may be repeated
    ///
    /// METHOD is a method of the service, `send` or `*`. KIND is an HTTP status, or drop, hang,
    /// late, cut, drip, oversized, empty, null, html or echo. With +commit the call takes effect.
    #[arg(long, value_parser = parse_fault)]
    fault: Vec<(String, Fault)>,
    /// Spoil this many calls in a hundred, at random
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(u8).range(..=100))]
    fault_percent: u8,
    /// How long a message takes to appear in the chat
    #[arg(long, value_name = "MS", default_value_t = 0)]
    delay_ms: u32,
    /// The longest random pause between the steps of a turn
    #[arg(long, value_name = "MS", default_value_t = 0)]
    jitter_ms: u32,
    /// Start with this many entries in Researcher's chat
    #[arg(long, value_name = "N", default_value_t = 0)]
    entries: usize,
    /// Start with the box asleep
    #[arg(long)]
    asleep: bool,
    /// A program to run, logged in to the gateway; with none, print the variables and keep serving
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn main() -> ExitCode {
    run(Cli::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

fn run(cli: Cli) -> io::Result<ExitCode> {
    let gateway = Gateway::on_port(cli.account, cli.port.unwrap_or(0))?;
    for (method, fault) in cli.fault {
        gateway.fault(if method == "send" { gateway.send_method() } else { &method }, fault);
    }
    let mut store = gateway.store();
    store.fault_percent = cli.fault_percent;
    store.prompt_delay_ms = cli.delay_ms.into();
    store.jitter_ms = cli.jitter_ms.into();
    store.asleep_for = if cli.asleep { 4 } else { 0 };
    store.bot(RESEARCHER).fill(cli.entries);
    drop(store);

    if let Some((program, args)) = cli.command.split_first() {
        let status = Command::new(program).args(args).envs(gateway.env()).status();
        let status =
            status.map_err(|error| io::Error::other(format!("{}: {error}", program.display())))?;
        return Ok(status.code().map_or(ExitCode::FAILURE, |code| (code as u8).into()));
    }
    for (name, value) in gateway.env() {
        println!("export {name}='{value}'");
    }
    eprintln!("Paste these lines into another shell and run gbot there. Ctrl-C stops the gateway.");
    loop {
        thread::park();
    }
}

fn parse_fault(text: &str) -> Result<(String, Fault), String> {
    let (method, kind) = text.split_once('=').ok_or("write it as METHOD=KIND")?;
    Ok((method.to_owned(), kind.parse()?))
}
