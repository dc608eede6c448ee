//! Just enough of HTTP/1.1, blocking. A full client would take a share of the cores from what is being measured.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

use crate::Result;

/// `headers` are whole lines.
pub(crate) fn send(stream: &mut impl Write, method: &str, path: &str, headers: &str, body: &str) -> io::Result<()> {
    let length = body.len();
    stream
        .write_all(format!("{method} {path} HTTP/1.1\r\n{headers}Content-Length: {length}\r\n\r\n{body}").as_bytes())?;
    stream.flush()
}

/// Its body is what it reads as. After that, the connection is ready for another request.
pub(crate) struct Response<R> {
    pub(crate) status: u16,
    source: R,
    /// Bytes of the body, or of the present chunk.
    left: usize,
    has_more_chunks: bool,
}

impl<R: BufRead> Response<R> {
    pub(crate) fn receive(mut source: R) -> io::Result<Self> {
        let status = parse(line(&mut source)?.split(' ').nth(1).unwrap_or_default(), 10)? as u16;
        let (mut left, mut has_more_chunks) = (0, false);
        while let Some((name, value)) = line(&mut source)?.split_once(": ") {
            if name.eq_ignore_ascii_case("content-length") {
                left = parse(value, 10)?;
            }
            has_more_chunks |= name.eq_ignore_ascii_case("transfer-encoding");
        }
        Ok(Self { status, source, left, has_more_chunks })
    }

    pub(crate) fn text(mut self) -> io::Result<String> {
        let mut text = String::new();
        self.read_to_string(&mut text).map(|_| text)
    }

    fn begin_chunk(&mut self) -> io::Result<()> {
        let mut size = line(&mut self.source)?;
        // The line that ends the chunk before.
        if size.is_empty() {
            size = line(&mut self.source)?;
        }
        self.left = parse(&size, 16)?;
        self.has_more_chunks = self.left > 0;
        if self.has_more_chunks { Ok(()) } else { line(&mut self.source).map(drop) }
    }
}

impl<R: BufRead> Read for Response<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.left == 0 && self.has_more_chunks {
            self.begin_chunk()?;
        }
        let wanted = self.left.min(buffer.len());
        if wanted == 0 {
            return Ok(0);
        }
        let count = self.source.read(&mut buffer[..wanted])?;
        self.left -= count;
        if count == 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(count) }
    }
}

fn line(source: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    if source.read_line(&mut line)? == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    line.truncate(line.trim_end().len());
    Ok(line)
}

fn parse(digits: &str, radix: u32) -> io::Result<usize> {
    usize::from_str_radix(digits, radix).map_err(|_| io::Error::other(format!("`{digits}` is not a number")))
}

/// A connection without TLS, on which a GET has been sent.
pub(crate) fn open(address: SocketAddr, path: &str) -> Result<TcpStream> {
    let mut stream = TcpStream::connect(address)?;
    send(&mut stream, "GET", path, &format!("Host: {address}\r\n"), "")?;
    Ok(stream)
}

/// The body of an answer that tells of success.
pub(crate) fn get(address: SocketAddr, path: &str) -> Result<String> {
    let response = Response::receive(BufReader::new(open(address, path)?))?;
    let (status, text) = (response.status, response.text()?);
    if status == 200 { Ok(text) } else { Err(format!("GET {path}: {status} {text}").into()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_answer_leaves_the_connection_at_the_next_and_a_cut_one_is_an_error() {
        let mut connection = concat!(
            "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\na\r\n0123456789\r\n0\r\n\r\n",
            "HTTP/1.1 409 Conflict\r\ncontent-length: 2\r\n\r\nno",
            "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ncut",
        )
        .as_bytes();
        for (status, text) in [(200, Some("ab0123456789")), (409, Some("no")), (200, None)] {
            let response = Response::receive(&mut connection).unwrap();
            assert_eq!((response.status, response.text().ok().as_deref()), (status, text));
        }
    }
}
