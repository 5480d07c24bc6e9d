//! Ways for a call to go wrong.

use std::{str::FromStr, time::Duration};

use serde_json::json;

use crate::{
    Request, Store,
    http::{Manner, Response},
};

/// Happens once, to the next call of its method, and in place of that call's effect.
#[derive(Clone)]
pub struct Fault {
    kind: Kind,
    pub(crate) commits: bool,
    skip: usize,
    times: usize,
}

#[derive(Clone)]
enum Kind {
    Answer(Response),
    Manner(Manner),
    Echo(u16),
}

impl Fault {
    /// What a fault can be called, besides by a status such as `500`.
    const NAMES: &str = "drop, hang, late, cut, drip, oversized, empty, null, html, echo";

    fn new(kind: Kind) -> Self {
        Self { kind, commits: false, skip: 0, times: 1 }
    }

    /// Answers with exactly this.
    pub fn answer(status: u16, body: impl ToString) -> Self {
        Self::new(Kind::Answer(Response::new(status, body)))
    }

    pub fn status(status: u16) -> Self {
        Self::answer(status, json!({"error": "a fault was injected"}))
    }

    pub fn redirect(status: u16, location: &str) -> Self {
        Self::new(Kind::Answer(Response::new(status, "").with_header("location", location)))
    }

    /// An error that repeats each of the request's headers.
    pub fn echo(status: u16) -> Self {
        Self::new(Kind::Echo(status))
    }

    pub fn dropped() -> Self {
        Self::new(Kind::Manner(Manner::Dropped))
    }

    /// Says nothing until the client gives up.
    pub fn hang() -> Self {
        Self::new(Kind::Manner(Manner::Hanging))
    }

    /// The call takes effect, and its answer comes late.
    pub fn late(ms: u64) -> Self {
        Self::new(Kind::Manner(Manner::Late(Duration::from_millis(ms)))).committed()
    }

    pub fn cut_short() -> Self {
        Self::new(Kind::Manner(Manner::CutShort))
    }

    /// Four bytes a second.
    pub fn drip() -> Self {
        Self::new(Kind::Manner(Manner::Dripping))
    }

    /// A body with no end.
    pub fn oversized() -> Self {
        Self::new(Kind::Manner(Manner::Endless))
    }

    /// The call takes effect before its answer goes wrong.
    pub fn committed(self) -> Self {
        Self { commits: true, ..self }
    }

    /// Lets this many calls through first.
    pub fn after(self, skip: usize) -> Self {
        Self { skip, ..self }
    }

    pub fn times(self, times: usize) -> Self {
        Self { times, ..self }
    }

    pub fn always(self) -> Self {
        self.times(usize::MAX)
    }

    pub(crate) fn response(self, request: &Request, normal: Option<Response>) -> Response {
        match self.kind {
            Kind::Answer(response) => response,
            Kind::Manner(manner) => {
                let stand_in = || Response::new(200, json!({"padding": "so that there is a body"}));
                Response { manner, ..normal.unwrap_or_else(stand_in) }
            }
            Kind::Echo(status) => {
                // Bare values, which no pattern can catch, at a length that a client must shorten.
                let words = request.headers.values().flat_map(|value| value.split([' ', ';', '=']));
                let mut words: Vec<_> = words.collect();
                words.sort_by_key(|word| std::cmp::Reverse(word.len()));
                let said = format!("\x1b[31m{} {:?}", words.join(" "), request.headers);
                let refusal = json!({"failureCode": "ECHO", "message": said});
                Response::new(status, json!({"error": said, "refusal": refusal}))
            }
        }
    }
}

/// `KIND[+commit][*TIMES]`, such as `drop+commit` or `429*3`.
impl FromStr for Fault {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (text, times) = text.split_once('*').unwrap_or((text, "1"));
        let times = times.parse().map_err(|_| format!("{times:?} is not a count"))?;
        let name = text.trim_end_matches("+commit");
        let fault = match (name, name.parse()) {
            (_, Ok(status @ 200..600)) => Self::status(status),
            ("drop", _) => Self::dropped(),
            ("hang", _) => Self::hang(),
            ("late", _) => Self::late(2000),
            ("cut", _) => Self::cut_short(),
            ("drip", _) => Self::drip(),
            ("oversized", _) => Self::oversized(),
            ("empty", _) => Self::answer(200, ""),
            ("null", _) => Self::answer(200, "null"),
            ("html", _) => Self::answer(200, "<html><body>Please wait</body></html>"),
            ("echo", _) => Self::echo(400),
            _ => return Err(format!("{name:?} is neither a status nor one of {}", Self::NAMES)),
        };
        Ok(Self { commits: fault.commits || name != text, times, ..fault })
    }
}

/// The fault for this call: a queued one, else perhaps a random one.
pub(crate) fn take(store: &mut Store, request: &Request) -> Option<Fault> {
    let queued = store
        .faults
        .iter_mut()
        .find(|(method, fault)| fault.times > 0 && (method == "*" || method == request.method()));
    match queued {
        Some((_, fault)) if fault.skip > 0 => fault.skip -= 1,
        Some((_, fault)) => {
            fault.times -= 1;
            return Some(fault.clone());
        }
        None => {}
    }
    if store.random.u8(0..100) >= store.fault_percent {
        return None;
    }
    let fault = match store.random.u8(0..8) {
        0 => return Some(Fault::status(429)),
        1 => Fault::late(store.random.u64(50..500)),
        2 | 3 => Fault::dropped(),
        4 => Fault::status(500),
        5 => Fault::status(408),
        6 => Fault::cut_short(),
        _ => Fault::answer(200, "<html>"),
    };
    Some(if store.random.bool() { fault.committed() } else { fault })
}
