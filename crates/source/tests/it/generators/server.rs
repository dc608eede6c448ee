//! An HTTP server that gives the replies that it was told to.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

#[derive(Clone)]
pub(super) struct Reply {
    status: u16,
    headers: String,
    body: Value,
}

impl Reply {
    pub(super) fn ok(body: Value) -> Self {
        Self { status: 200, headers: String::new(), body }
    }

    /// Its body repeats the token, which must not reach a message.
    pub(super) fn status(status: u16) -> Self {
        Self { status, ..Self::ok(json!({"message": super::TOKEN})) }
    }

    pub(super) fn saying(self, message: &str) -> Self {
        Self { body: json!({"message": message}), ..self }
    }

    pub(super) fn with(self, header: &str) -> Self {
        Self { headers: format!("{}{header}\r\n", self.headers), ..self }
    }
}

#[derive(Default)]
struct State {
    replies: HashMap<String, VecDeque<Reply>>,
    requests: Vec<String>,
}

/// It ends with the test's runtime.
pub(super) struct Server {
    pub(super) url: String,
    state: Arc<Mutex<State>>,
}

impl Server {
    pub(super) async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let state = Arc::clone(&server.state);
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serve(BufReader::new(stream), Arc::clone(&state)));
            }
        });
        server
    }

    /// The replies to a path, whatever the query, in turn. The last one stays. Any other path is not found.
    pub(super) fn on(&self, path: &str, replies: impl IntoIterator<Item = Reply>) {
        self.state.lock().unwrap().replies.insert(path.to_owned(), replies.into_iter().collect());
    }

    pub(super) fn requests(&self) -> Vec<String> {
        self.state.lock().unwrap().requests.clone()
    }
}

async fn serve(mut stream: BufReader<TcpStream>, state: Arc<Mutex<State>>) -> std::io::Result<()> {
    let mut request = String::new();
    while stream.read_line(&mut request).await? > 2 {}
    let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    (&mut stream).take(length.unwrap_or(0)).read_to_string(&mut request).await?;
    let reply = {
        let mut state = state.lock().unwrap();
        state.requests.push(request.clone());
        let replies = state.replies.get_mut(request.split([' ', '?']).nth(1).unwrap_or_default());
        replies.and_then(|replies| if replies.len() > 1 { replies.pop_front() } else { replies.front().cloned() })
    };
    let Reply { status, headers, body } = reply.unwrap_or(Reply::status(404));
    stream.write_all(format!("HTTP/1.1 {status} -\r\nconnection: close\r\n{headers}\r\n{body}").as_bytes()).await
}
