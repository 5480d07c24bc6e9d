//! A small HTTP/1.1 server of our own, because faults need the bare socket.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use serde_json::Value;

const MAX_HEAD: u64 = 64 << 10;
const MAX_BODY: u64 = 16 << 20;

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    /// Null unless it is JSON.
    pub body: Value,
}

impl Request {
    /// The last part of the path.
    pub fn method(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    pub(crate) fn text(&self, field: &str) -> &str {
        self.body[field].as_str().unwrap_or_default()
    }

    pub(crate) fn strings(&self, field: &str) -> Vec<String> {
        let items = self.body[field].as_array().into_iter().flatten();
        items.filter_map(Value::as_str).map(str::to_owned).collect()
    }

    pub(crate) fn number(&self, field: &str) -> Option<u64> {
        self.body[field].as_u64().or_else(|| self.text(field).parse().ok())
    }
}

#[derive(Clone, Default)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
    pub manner: Manner,
}

#[derive(Clone, Copy, Default)]
pub enum Manner {
    #[default]
    Prompt,
    Late(Duration),
    Dropped,
    Hanging,
    CutShort,
    Dripping,
    Endless,
}

impl Response {
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self { status, body: body.to_string(), ..Self::default() }
    }

    pub fn with_header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.to_owned()));
        self
    }
}

pub struct Server {
    pub address: SocketAddr,
    stopped: Arc<AtomicBool>,
}

impl Server {
    pub fn start(
        port: u16,
        answer: impl Fn(Request) -> Response + Clone + Send + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind(("127.0.0.1", port))?;
        let server = Self { address: listener.local_addr()?, stopped: Arc::default() };
        let stopped = server.stopped.clone();
        thread::spawn(move || {
            for stream in
                listener.incoming().take_while(|_| !stopped.load(Ordering::SeqCst)).flatten()
            {
                let answer = answer.clone();
                thread::spawn(move || serve(&stream, answer));
            }
        });
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        // Wakes the accepting thread, so that it sees the flag.
        let _ = TcpStream::connect(self.address);
    }
}

fn serve(stream: &TcpStream, answer: impl Fn(Request) -> Response) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream);
    loop {
        let response = answer(read_request(&mut reader)?);
        write_response(stream, &response)?;
    }
}

fn read_request(reader: &mut impl BufRead) -> io::Result<Request> {
    let mut head = Vec::new();
    let mut limited = reader.take(MAX_HEAD);
    while !head.ends_with(b"\r\n\r\n") {
        if limited.read_until(b'\n', &mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&head).map_err(io::Error::other)?;
    let pair =
        |it: &httparse::Header| (it.name.to_lowercase(), String::from_utf8_lossy(it.value).into());
    let mut request = Request {
        path: parsed.path.unwrap_or_default().to_owned(),
        headers: parsed.headers.iter().map(pair).collect(),
        body: Value::Null,
    };
    let length: u64 = request.header("content-length").parse().unwrap_or(0);
    let mut body = vec![0; length.min(MAX_BODY) as usize];
    reader.read_exact(&mut body)?;
    request.body = serde_json::from_slice(&body).unwrap_or_default();
    Ok(request)
}

/// An error closes the connection, which is also how the ruder manners end.
fn write_response(mut stream: &TcpStream, response: &Response) -> io::Result<()> {
    let Response { status, headers, body, manner } = response;
    let length = if let Manner::Endless = manner { 1 << 40 } else { body.len() as u64 };
    let headers: String =
        headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let head = format!(
        "HTTP/1.1 {status} \r\ncontent-type: application/json\r\ncontent-length: {length}\r\n{headers}\r\n"
    );
    let whole = [head.as_bytes(), body.as_bytes()].concat();
    match manner {
        Manner::Prompt => return stream.write_all(&whole),
        Manner::Late(delay) => {
            thread::sleep(*delay);
            return stream.write_all(&whole);
        }
        Manner::Dropped => {}
        Manner::Hanging => drop(io::copy(&mut stream, &mut io::sink())),
        Manner::CutShort => stream.write_all(&whole[..head.len() + body.len() / 2])?,
        Manner::Dripping => {
            stream.write_all(head.as_bytes())?;
            return body.bytes().try_for_each(|byte| {
                thread::sleep(Duration::from_millis(250));
                stream.write_all(&[byte])
            });
        }
        Manner::Endless => {
            stream.write_all(head.as_bytes())?;
            io::copy(&mut io::repeat(b' '), &mut stream)?;
        }
    }
    Err(io::ErrorKind::ConnectionAborted.into())
}
