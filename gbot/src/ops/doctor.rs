//! Says which login and files gbot finds, and whether the service answers.

use std::time::{Duration, Instant};

use gbot_grok::{LoginReport, Via};
use serde_json::{Value, json};

use crate::{
    Backend, Context, Reason, Report, Result, Status, files::Files, report::without_nulls,
};

const PATIENCE: Duration = Duration::from_secs(10);

struct Probe {
    via: Via,
    source: &'static str,
    /// How long a call took, unless none was made.
    result: Option<Result<Duration>>,
}

pub fn doctor(context: &Context, offline: bool) -> Result<Report> {
    let login = context.grok.login()?;
    let (candidates, resolved) = match &context.backend {
        Backend::Files(Some(root)) => (vec![root.clone()], Some(root.clone())),
        _ => (Files::candidates(&context.env), Files::find(&context.env).map(|files| files.root)),
    };
    let uses_files = match context.backend {
        Backend::Auto => !login.is_usable() && !login.app.present && resolved.is_some(),
        Backend::Service => false,
        Backend::Files(_) => true,
    };
    let probes = probe(context, &login, offline || uses_files);

    // The first transport is the one that commands start with. A sleeping box wakes on demand.
    let failure = probes.first().and_then(|probe| probe.result.clone()?.err());
    let (is_ready, verdict) = match (uses_files, failure) {
        (true, _) if resolved.is_some() => (true, "Bot files are in use; they cannot chat.".into()),
        (true, _) => (false, "No folder of bot files was found.".to_owned()),
        _ if !login.is_usable() => (false, login.missing().message),
        (_, Some(_)) => (false, "Grok Bot cannot be reached.".into()),
        _ if offline => (true, "A login is present; it was not tried.".into()),
        _ => (true, "Ready.".into()),
    };
    let note = login.note.filter(|note| !verdict.contains(note)).map(|note| format!("{note} "));
    let note = note.unwrap_or_default() + &verdict;

    let shown = |path: &std::path::PathBuf| path.display().to_string();
    let found = candidates.iter().filter(|root| Files::holds_a_bot(root));
    let data = json!({
        "ok": is_ready,
        "resolved": resolved.as_ref().map(shown),
        "found": Vec::from_iter(found.map(shown)),
        "candidates": Vec::from_iter(candidates.iter().map(shown)),
        "gatewayAuthPresent": login.is_usable(),
        "grokBotAppSession": login.app,
        "connections": Vec::from_iter(probes.iter().map(Probe::data)),
        "note": note,
    });
    let app = match (&login.app.error, login.app.usable, login.app.present) {
        (Some(error), ..) => error,
        (None, true, _) => "usable",
        (None, false, true) => "present",
        (None, false, false) => "none",
    };
    let files = resolved.as_ref().map_or_else(|| "none".to_owned(), shown);
    let mut lines = vec![format!("App session: {app}"), format!("Bot files: {files}")];
    lines.extend(probes.iter().map(Probe::line).chain([note]));
    let status = if is_ready { Status::Done } else { Status::Incomplete };
    Ok(Report { status, ..Report::new(data, lines.join("\n")) })
}

fn probe(context: &Context, login: &LoginReport, offline: bool) -> Vec<Probe> {
    let box_source = login.box_source.or(login.account_source.map(|_| "the account"));
    let sources = [(Via::Account, login.account_source), (Via::Box, box_source)];
    let probe = |(via, source): (Via, Option<_>)| {
        let (source, started) = (source?, Instant::now());
        let call = || context.grok.within(PATIENCE).probe(via).map(|()| started.elapsed());
        Some(Probe { via, source, result: (!offline).then(call) })
    };
    sources.into_iter().filter_map(probe).collect()
}

impl Probe {
    fn data(&self) -> Value {
        let error = self.result.as_ref().and_then(|result| result.as_ref().err());
        without_nulls(json!({
            "transport": self.via,
            "source": self.source,
            "ok": self.result.as_ref().map(Result::is_ok),
            "ms": self.result.iter().flatten().next().map(Duration::as_millis),
            "reason": error.map(|error| error.reason),
            "error": error.map(|error| &error.message),
        }))
    }

    fn line(&self) -> String {
        let name = if self.via == Via::Account { "Account API" } else { "Box gateway" };
        let state = match &self.result {
            None => "not tried".to_owned(),
            Some(Ok(time)) => format!("answered in {} ms", time.as_millis()),
            Some(Err(error)) if error.reason == Reason::BoxAsleep => "asleep".to_owned(),
            Some(Err(error)) => error.message.clone(),
        };
        format!("{name} (from {}): {state}", self.source)
    }
}
