//! The backend for a server: the REST APIs of Argo Workflows and Argo CD, in place of Kubernetes' own.
//!
//! Objects are read and written through [`objects`], so most verbs do not know the difference. One that has a route of
//! its own is passed to the server whole. Anything else is refused: no kubeconfig stands behind a server.

mod accounts;
mod contexts;
mod entrance;
mod objects;
mod route;
mod watch;

use std::ops::ControlFlow;
use std::time::Duration;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use http::header::CONTENT_TYPE;
use http::{Method, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use kube::Client;
use kube::client::Body;
use serde_json::Value;

pub use self::accounts::Accounts;
pub use self::contexts::Contexts;
pub use self::entrance::Entrance;
pub(crate) use self::objects::Objects;
pub(crate) use self::route::Route;
use crate::Code;
use crate::cluster::{Error, root_cause};

/// A server may have to render an app before it answers.
const TIMEOUT: Duration = Duration::from_secs(180);
const MAX_REPLY_BYTES: usize = 1 << 30;
const MAX_QUOTED_CHARACTERS: usize = 200;

/// Which API is spoken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Half {
    Workflows,
    Apps,
}

#[derive(Clone)]
pub(crate) struct Server {
    /// Only for its HTTP and TLS.
    client: Client,
    address: String,
    half: Half,
}

pub(crate) fn unsupported(what: &str) -> crate::Error {
    Error::NotServed(what.to_owned()).into()
}

impl Server {
    pub(crate) async fn get(&self, route: Route) -> Result<Value, Error> {
        self.send(Method::GET, route, &Value::Null).await
    }

    pub(crate) async fn items(&self, route: Route) -> Result<Vec<Value>, Error> {
        Ok(take_list(&mut self.get(route).await?, "items"))
    }

    /// Gives `each` the items of every page, until it breaks.
    pub(crate) async fn pages(
        &self,
        first: Route,
        each: &mut dyn FnMut(Value) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let mut route = first.clone();
        loop {
            let mut page = self.get(route).await?;
            let flow = take_list(&mut page, "items").into_iter().try_for_each(&mut *each);
            match page["metadata"]["continue"].as_str().filter(|token| !token.is_empty() && flow.is_continue()) {
                Some(token) => route = first.clone().with("listOptions.continue", token),
                None => return Ok(()),
            }
        }
    }

    pub(crate) async fn delete(&self, route: Route) -> Result<(), Error> {
        self.send(Method::DELETE, route, &Value::Null).await.map(drop)
    }

    /// A null body is none.
    pub(crate) async fn send(&self, method: Method, route: Route, body: &Value) -> Result<Value, Error> {
        let text = self.in_time(async { self.read(self.begin(method, route, body).await?).await }).await?;
        match serde_json::from_slice(&text) {
            Ok(object @ Value::Object(_)) => Ok(object),
            _ => Err(Error::Unreadable(format!("{} did not answer in JSON: is it the API's address?", self.address))),
        }
    }

    /// The results of a streaming route, which come one a line.
    pub(crate) async fn stream(&self, route: Route) -> Result<BoxStream<'static, Result<Value, Error>>, Error> {
        let response = self.in_time(self.begin(Method::GET, route, &Value::Null)).await?;
        let (server, mut pending) = (self.clone(), Vec::new());
        let batches = response.into_body().into_data_stream().map(move |chunk| {
            let chunk = chunk.map_err(|error| server.unreachable(root_cause(&error)))?;
            let end = chunk.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| pending.len() + at + 1);
            pending.extend_from_slice(&chunk);
            if pending.len() > MAX_REPLY_BYTES {
                return Err(Error::Unreadable(format!("a message is over the limit of {MAX_REPLY_BYTES} bytes")));
            }
            let lines = pending[..end].split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
            let results: Vec<_> = lines.map(|line| server.result(line)).collect();
            pending.drain(..end);
            Ok(stream::iter(results))
        });
        Ok(batches.try_flatten().boxed())
    }

    fn result(&self, line: &[u8]) -> Result<Value, Error> {
        let mut message: Value = serde_json::from_slice(line).map_err(|error| Error::Unreadable(error.to_string()))?;
        match message.get_mut("result") {
            Some(result) => Ok(result.take()),
            None => {
                let status = message["error"]["http_code"].as_u64().and_then(|code| code.try_into().ok());
                Err(self.refusal(status.unwrap_or(500), &message["error"]))
            }
        }
    }

    async fn begin(&self, method: Method, route: Route, body: &Value) -> Result<Response<Body>, Error> {
        let request =
            http::Request::builder().method(method).uri(route.finish()?).header(CONTENT_TYPE, "application/json");
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let request = request.body(body.into()).map_err(|error| self.unreachable(error.to_string()))?;
        let response = self.client.send(request).await.map_err(|error| self.unreachable(root_cause(&error)))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let text = self.read(response).await?;
        match serde_json::from_slice::<Value>(&text) {
            Ok(refusal) if refusal["message"].is_string() => Err(self.refusal(status.as_u16(), &refusal)),
            _ if status == StatusCode::UNAUTHORIZED => Err(self.refusal(status.as_u16(), &Value::Null)),
            // It is a proxy's page, or another program's.
            _ => {
                let text: String = String::from_utf8_lossy(&text).chars().take(MAX_QUOTED_CHARACTERS).collect();
                Err(self.unreachable(format!("it answered {status} {:?}", text.trim())))
            }
        }
    }

    async fn read(&self, response: Response<Body>) -> Result<Vec<u8>, Error> {
        let whole = Limited::new(response.into_body(), MAX_REPLY_BYTES).collect().await;
        whole.map(|body| body.to_bytes().into()).map_err(|error| self.unreachable(root_cause(&*error)))
    }

    async fn in_time<T>(&self, answer: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let answer = tokio::time::timeout(TIMEOUT, answer).await;
        answer.unwrap_or_else(|_| Err(self.unreachable(format!("no answer within {TIMEOUT:?}"))))
    }

    fn refusal(&self, status: u16, body: &Value) -> Error {
        let message = body["message"].as_str().unwrap_or("the server gave no reason").to_owned();
        let is = |code: Code| body["code"] == code as u8 || body["grpc_code"] == code as u8;
        match status {
            _ if status == 401 || is(Code::Unauthenticated) => Error::ServerLogin {
                message: format!("the server at {} does not accept you: {message}", self.address),
                advice: match self.half {
                    Half::Workflows => "Set ARGO_TOKEN to a token that it takes.",
                    Half::Apps => "Log in with `tiphys login`, or set ARGOCD_AUTH_TOKEN.",
                },
            },
            403 if self.half == Half::Workflows => Error::Forbidden(message),
            404 => Error::Missing(message),
            409 if is(Code::AlreadyExists) => Error::Exists(message),
            409 => Error::Conflict(message),
            code => Error::Refused { code, message },
        }
    }

    fn unreachable(&self, cause: String) -> Error {
        let advice = match self.half {
            Half::Workflows => {
                "ARGO_SECURE=false is for one without TLS, and ARGO_INSECURE_SKIP_VERIFY=true takes any certificate."
            }
            Half::Apps => {
                "--plaintext is for one without TLS, and --server-crt or --insecure for an unknown certificate."
            }
        };
        Error::ServerUnreachable { address: self.address.clone(), cause, advice }
    }
}

/// Go writes an empty list as null, or leaves it out.
pub(crate) fn take_list(reply: &mut Value, field: &str) -> Vec<Value> {
    reply.get_mut(field).and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default()
}
