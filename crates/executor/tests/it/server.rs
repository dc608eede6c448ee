//! An HTTP server on loopback that gives scripted answers and keeps the requests.

use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

#[derive(Clone, Debug)]
pub(crate) struct Seen {
    /// Such as `GET /path`.
    pub line: String,
    headers: Vec<String>,
    pub body: Vec<u8>,
}

impl Seen {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    /// A value of the query, or else of a form in the body.
    pub(crate) fn field(&self, name: &str) -> Option<String> {
        let fields = self.line.split_once('?').map_or(self.body.as_slice(), |(_, query)| query.as_bytes());
        form_urlencoded::parse(fields).find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }
}

pub(crate) struct Server {
    pub port: u16,
    seen: Arc<Mutex<Vec<Seen>>>,
}

/// `head` is a status, then any header lines.
pub(crate) fn answer(head: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let length = body.as_ref().len();
    [format!("HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n").as_bytes(), body.as_ref()]
        .concat()
}

impl Server {
    /// Once the answers are used up, it accepts connections and stays silent.
    pub(crate) async fn start(answers: impl Into<Vec<Vec<u8>>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), seen: Arc::default() };
        let (answers, seen) = (answers.into(), server.seen.clone());
        tokio::spawn(async move {
            for answer in answers {
                let mut stream = BufReader::new(listener.accept().await.unwrap().0);
                let request = read_request(&mut stream).await;
                seen.lock().unwrap().push(request);
                let _client_may_hang_up = stream.write_all(&answer).await;
            }
            std::future::pending::<()>().await;
        });
        server
    }

    /// Answers each request with what `respond` makes of it.
    pub(crate) async fn answering(mut respond: impl FnMut(&Seen) -> Vec<u8> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), seen: Arc::default() };
        let seen = server.seen.clone();
        tokio::spawn(async move {
            loop {
                let mut stream = BufReader::new(listener.accept().await.unwrap().0);
                // A client may open a connection that it then does not need.
                if stream.fill_buf().await.is_ok_and(|start| !start.is_empty()) {
                    let request = read_request(&mut stream).await;
                    let answer = respond(&request);
                    seen.lock().unwrap().push(request);
                    let _client_may_hang_up = stream.write_all(&answer).await;
                }
            }
        });
        server
    }

    pub(crate) fn lines(&self) -> Vec<String> {
        self.seen().into_iter().map(|seen| seen.line).collect()
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    pub(crate) fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }
}

async fn read_request(stream: &mut BufReader<TcpStream>) -> Seen {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        assert_ne!(stream.read_line(&mut head).await.unwrap(), 0);
    }
    let mut lines = head.lines().map(str::to_owned);
    let line = lines.next().unwrap().replace(" HTTP/1.1", "");
    let mut seen = Seen { line, headers: lines.collect(), body: Vec::new() };
    seen.body = vec![0; seen.header("Content-Length").map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut seen.body).await.unwrap();
    seen
}
