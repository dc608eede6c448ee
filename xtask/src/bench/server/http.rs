//! HTTP/1.0, in which an answer is whatever comes until the connection ends, so the client costs next to nothing.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use serde_json::Value;

use crate::Result;

pub(super) fn open(address: SocketAddr, method: &str, path: &str, body: Option<&Value>) -> Result<TcpStream> {
    let body = body.map(Value::to_string).unwrap_or_default();
    let kind = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
    let head = format!(
        "{method} {path} HTTP/1.0\r\nHost: {address}\r\nContent-Type: {kind}\r\nContent-Length: {}",
        body.len()
    );
    let mut stream = TcpStream::connect(address)?;
    stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
    Ok(stream)
}

/// The body of an answer that tells of success.
pub(super) fn call(address: SocketAddr, method: &str, path: &str, body: Option<&Value>) -> Result<String> {
    let mut answer = String::new();
    open(address, method, path, body)?.read_to_string(&mut answer)?;
    match answer.split_once("\r\n\r\n") {
        Some((head, body)) if head.split(' ').nth(1).is_some_and(|status| status.starts_with('2')) => {
            Ok(body.to_owned())
        }
        _ => Err(format!("{method} {path}: {answer}").into()),
    }
}
