//! The rows of the table, and how one is sent.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::Value;
use tiphys_api::manifest;

/// Every object that the outsider must not see has this in its name.
const OURS: &str = "ours";
const PATIENCE: Duration = Duration::from_secs(120);
/// A stream that is silent for this long has said what it has to say for now.
const SILENCE: Duration = Duration::from_millis(150);
const GRPC_WEB: &str = "application/grpc-web+proto";
/// By gRPC code.
const STATUSES: [u16; 17] = [200, 408, 500, 400, 504, 404, 409, 403, 429, 400, 409, 400, 501, 500, 503, 500, 401];

pub(super) struct Row {
    pub(super) line: &'static str,
    /// For the anonymous caller, the reader, the outsider and the administrator.
    pub(super) outcomes: [&'static str; 4],
    pub(super) method: &'static str,
    pub(super) target: String,
    content_type: &'static str,
    pub(super) body: Vec<u8>,
}

pub(super) struct Answer {
    pub(super) status: u16,
    /// With the headers.
    pub(super) text: String,
}

impl Row {
    /// `$NAME` in a row stands for the value of `NAME` in `words`, or of an earlier line `$NAME = VALUE`.
    pub(super) fn all(table: &'static str, mut words: Vec<(&'static str, String)>) -> Vec<Self> {
        let (mut rows, mut outcomes) = (Vec::new(), [""; 4]);
        for line in table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            words.sort_by_key(|(name, _)| usize::MAX - name.len());
            let fill = |text: &str| {
                words.iter().fold(text.to_owned(), |text, (name, value)| text.replace(&format!("${name}"), value))
            };
            if let Some((name, value)) = line.strip_prefix('$').and_then(|line| line.split_once(" = ")) {
                words.push((name, fill(value)));
            } else if let Some(listed) = line.strip_prefix('[') {
                let listed: Vec<_> = listed.trim_end_matches(']').split(' ').collect();
                outcomes = listed.try_into().expect("four outcomes");
            } else {
                let (method, rest) = line.split_once(' ').expect("a method and a path");
                rows.push(Self::new(line, outcomes, method, &fill(rest)));
            }
        }
        rows
    }

    fn new(line: &'static str, outcomes: [&'static str; 4], method: &'static str, rest: &str) -> Self {
        let (target, body) = rest.split_once(' ').unwrap_or((rest, ""));
        let value = || manifest::parse_value(body).unwrap_or_else(|error| panic!("{line}: {error}"));
        let (method, content_type, body) = match method {
            "RPC" => ("POST", GRPC_WEB, framed(&if body.is_empty() { Vec::new() } else { protobuf(&value()) })),
            _ => (method, "application/json", if body.is_empty() { Vec::new() } else { value().to_string().into() }),
        };
        Self { line, outcomes, method, target: target.to_owned(), content_type, body }
    }

    /// Not JSON, or not protobuf.
    pub(super) fn malformed_body(&self) -> Vec<u8> {
        if self.content_type == GRPC_WEB { framed(&[0x0a, 0x7f]) } else { self.body[..self.body.len() - 1].to_vec() }
    }

    /// In HTTP/1.0, whose answers come as they are. `length` is what the request says of its body.
    pub(super) fn send(
        &self,
        address: &str,
        token: Option<&str>,
        body: &[u8],
        length: usize,
        expected: &str,
    ) -> Answer {
        let Self { method, target, content_type, .. } = self;
        let authorization = token.map(|token| format!("authorization: Bearer {token}\r\n")).unwrap_or_default();
        let head =
            format!("host: {address}\r\ncontent-type: {content_type}\r\ncontent-length: {length}\r\n{authorization}");
        let mut stream = TcpStream::connect(address).expect("the server listens");
        stream
            .write_all(&[format!("{method} {target} HTTP/1.0\r\n{head}\r\n").as_bytes(), body].concat())
            .expect("it reads");
        let (mut text, mut piece) = (String::new(), vec![0; 1 << 16]);
        // After an early refusal the server waits a while for the rest of the body, so the end comes late.
        while !is_whole(&text) {
            let is_streaming = text.contains("\r\n\r\n") && !text.contains("\r\ncontent-length: ");
            let is_satisfied = is_streaming && (expected != "sees" || text.contains(OURS));
            stream.set_read_timeout(Some(if is_satisfied { SILENCE } else { PATIENCE })).expect("it is not zero");
            match stream.read(&mut piece) {
                Ok(count) if count > 0 => text += &String::from_utf8_lossy(&piece[..count]),
                _ => break,
            }
        }
        Answer::of(text)
    }
}

impl Answer {
    fn of(text: String) -> Self {
        let number =
            |after: &str| text.split_once(after)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse::<usize>().ok();
        let status = number("grpc-status: ").map(|code| STATUSES[code]).or(number(" ").map(|status| status as u16));
        Self { status: status.unwrap_or_default(), text }
    }

    pub(super) fn is(&self, expected: &str) -> bool {
        match expected {
            "sees" => self.status == 200 && self.text.contains(OURS),
            "none" => self.status == 200 && !self.text.contains(OURS),
            status => self.status.to_string() == status,
        }
    }
}

fn is_whole(answer: &str) -> bool {
    let Some((head, body)) = answer.split_once("\r\n\r\n") else { return false };
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse::<usize>().ok());
    // Text that is not UTF-8 has grown in the reading.
    length == Some(body.len()) && !body.contains(char::REPLACEMENT_CHARACTER)
}

fn framed(message: &[u8]) -> Vec<u8> {
    [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat()
}

/// From a mapping of field numbers.
fn protobuf(message: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (number, value) in message.as_object().expect("a message") {
        let tag = number.parse::<u64>().expect("a field number") << 3;
        let content = match value {
            Value::Number(number) => {
                bytes.extend([varint(tag), varint(number.as_u64().expect("a count"))].concat());
                continue;
            }
            Value::String(text) => text.clone().into_bytes(),
            message => protobuf(message),
        };
        bytes.extend([varint(tag | 2), varint(content.len() as u64), content].concat());
    }
    bytes
}

fn varint(number: u64) -> Vec<u8> {
    if number < 0x80 { vec![number as u8] } else { [vec![number as u8 | 0x80], varint(number >> 7)].concat() }
}
