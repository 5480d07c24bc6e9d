//! The wrapper at work.

use std::{
    env,
    ffi::OsString,
    io::{self, Write},
    path::Path,
    process::{Command, ExitCode},
    sync::mpsc,
    thread,
    time::Duration,
};

use gbot_codex::wire::{self, Receiver, Sender};

use super::{
    PRIVATE, SHARED, Shim,
    arguments::{self, Overrides},
    login, manage,
};
use crate::{Context, Reason, Result, context::warn, ops::codex, state};

/// Tells the app to start the wrapper again, which then makes its choice afresh.
const LOST: u8 = 2;
const MAX_LOG_BYTES: u64 = 1 << 20;

/// What the two pumps tell the main thread.
enum News {
    Sent,
    Received,
    InputEnded,
    Failed(String),
}

pub fn run(arguments: &[OsString]) -> ExitCode {
    try_run(arguments).unwrap_or_else(|error| {
        warn(&error.message);
        ExitCode::FAILURE
    })
}

fn try_run(arguments: &[OsString]) -> Result<ExitCode> {
    let context = Context::of_process();
    // An app that was not started from a shell may know the wrapper's path and nothing else.
    let wrapper = env::current_exe()?;
    let own_home = wrapper.ancestors().nth(2).unwrap_or(Path::new("/"));
    let shim = Shim::at(own_home.to_owned());
    let codex_home = context.env.path("CODEX_HOME").unwrap_or_else(|| own_home.to_owned());
    if arguments == [login::FLAG] {
        return manage::at_login(&shim).map(|()| ExitCode::SUCCESS);
    }
    let Some(overrides) = arguments::bridged(arguments) else {
        return hand_over(&shim, &codex_home, arguments);
    };

    // Stdin is untouched until the daemon has answered, so the real `codex` can still have it all.
    let socket = codex::socket_of(&context, &codex_home);
    match wire::open(&socket, seconds("CODEX_BRIDGE_CONNECT_TIMEOUT", 10)) {
        Ok((sender, receiver)) => {
            log(&shim, "joined the shared daemon");
            let _mark = mark(&shim, SHARED);
            let Err(why) = pump(sender, receiver, overrides) else { return Ok(ExitCode::SUCCESS) };
            log(&shim, &why);
            warn(&why);
            Ok(LOST.into())
        }
        Err(error) => {
            log(&shim, &format!("running a private server: {error}"));
            let _mark = mark(&shim, PRIVATE);
            #[cfg(unix)]
            if let Some(mark) = &_mark {
                // The real `codex` inherits the lock, and so holds it for as long as it runs.
                let _ = rustix::io::fcntl_setfd(mark, rustix::io::FdFlags::empty());
            }
            hand_over(&shim, &codex_home, arguments)
        }
    }
}

fn pump(sender: Sender, receiver: Receiver, overrides: Overrides) -> Result<(), String> {
    let (tell, news) = mpsc::channel();
    let tell_too = tell.clone();
    thread::spawn(move || {
        let ended = upstream(sender, &overrides, &tell);
        tell.send(ended.map_or_else(|error| News::Failed(error.to_string()), |()| News::InputEnded))
    });
    thread::spawn(move || {
        let Err(error) = downstream(receiver, &tell_too);
        tell_too.send(News::Failed(error.to_string()))
    });
    let first_answer = seconds("CODEX_BRIDGE_FIRST_MESSAGE_TIMEOUT", 30);
    let (mut has_sent, mut has_received) = (false, false);
    loop {
        let limit = if has_sent && !has_received { first_answer } else { Duration::MAX };
        match news.recv_timeout(limit) {
            Ok(News::Sent) => has_sent = true,
            Ok(News::Received) => has_received = true,
            Ok(News::InputEnded) => return Ok(()),
            Ok(News::Failed(why)) => return Err(why),
            Err(_) => return Err("the daemon did not answer the app's first message".into()),
        }
    }
}

type Fault = Box<dyn std::error::Error>;

fn upstream(
    mut daemon: Sender,
    overrides: &Overrides,
    tell: &mpsc::Sender<News>,
) -> Result<(), Fault> {
    let mut news = Some(News::Sent);
    for line in io::stdin().lines() {
        let line = line?;
        if !line.trim().is_empty() {
            daemon.send(overrides.apply(line))?;
            news.take().map(|news| tell.send(news)).transpose()?;
        }
    }
    Ok(())
}

fn downstream(
    mut daemon: Receiver,
    tell: &mpsc::Sender<News>,
) -> Result<std::convert::Infallible, Fault> {
    let mut news = Some(News::Received);
    loop {
        let Some(text) = daemon.receive(None)? else { continue };
        news.take().map(|news| tell.send(news)).transpose()?;
        writeln!(io::stdout(), "{text}")?;
    }
}

/// Becomes the real `codex`, and so returns only if that fails.
fn hand_over(shim: &Shim, codex_home: &Path, arguments: &[OsString]) -> Result<ExitCode> {
    let real = shim.real_codex().ok_or_else(manage::no_codex)?;
    let mut command = Command::new(&real);
    command.args(arguments).env("CODEX_HOME", codex_home);
    #[cfg(unix)]
    let error = std::os::unix::process::CommandExt::exec(&mut command);
    #[cfg(not(unix))]
    let error = io::Error::from(io::ErrorKind::Unsupported);
    Err(Reason::Storage.error(format!("cannot run {}: {error}", real.display())))
}

fn mark(shim: &Shim, attachment: &str) -> Option<std::fs::File> {
    let file = std::fs::File::create(shim.file(attachment)).ok()?;
    file.lock_shared().ok().map(|()| file)
}

/// The app shows no stderr. The log holds no message, and failing to write it stops nothing.
fn log(shim: &Shim, event: &str) {
    let Ok(mut file) = state::open_locked(&shim.file("log")) else { return };
    if file.metadata().is_ok_and(|it| it.len() > MAX_LOG_BYTES) {
        let _ = file.set_len(0);
    }
    let _ = writeln!(
        file,
        "{:.0} {}",
        jiff::Timestamp::now(),
        event.lines().next().unwrap_or_default()
    );
}

fn seconds(variable: &str, default: u64) -> Duration {
    let given = env::var(variable).ok().and_then(|text| text.trim().parse::<u16>().ok());
    Duration::from_secs(given.map_or(default, u64::from))
}
