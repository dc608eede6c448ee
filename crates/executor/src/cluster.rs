//! Calls to the API server, as plain JSON, with retries.

use std::error::Error as _;
use std::io;
use std::time::Duration;

use futures_util::{AsyncBufReadExt, Stream, TryStreamExt};
use http::header::CONTENT_TYPE;
use http::{Method, StatusCode};
use kube::config::{Config, KubeConfigOptions};
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// The API server gives up on a request after a minute.
const CALL_LIMIT: Duration = Duration::from_secs(70);
/// A pod outlasts a restart of the control plane. A user at a terminal wants to hear of a cluster that is down.
const PATIENCE_IN_POD: Duration = Duration::from_secs(600);
const PATIENCE_AT_TERMINAL: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("cannot connect to the cluster: {0}")]
    Connect(String),
    /// Worded as kubectl words it, since retry expressions match on that.
    #[error("Error from server ({reason}): {message}")]
    Refused { code: u16, reason: String, message: String },
    #[error("the API server is out of reach: {0}")]
    Unreachable(String),
    #[error("the API server did not answer: {0}")]
    NoAnswer(String),
    #[error("cannot call the API server: {0}")]
    Malformed(String),
}

impl ApiError {
    pub(crate) fn is(&self, status: StatusCode) -> bool {
        matches!(self, Self::Refused { code, .. } if *code == status)
    }

    /// Whether the server did nothing, and may do it next time.
    fn was_turned_away(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Refused { code: 429 | 503, .. })
    }

    pub(crate) fn is_transient(&self) -> bool {
        match self {
            // The server words etcd's refusal of a large object as a fault of its own.
            Self::Refused { code: 500, message, .. }
                if message.contains("too large") || message.contains("larger than max") =>
            {
                false
            }
            Self::NoAnswer(_) | Self::Refused { code: 408 | 500 | 502 | 504, .. } => true,
            Self::Refused { code: 403, message, .. } => message.contains("exceeded quota"),
            // Two writers raced for the count of a quota.
            Self::Refused { code: 409, message, .. } => message.contains("resourcequotas"),
            other => other.was_turned_away(),
        }
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        let causes = || std::iter::successors(error.source(), |&cause| cause.source());
        let cause = causes().last().map_or_else(|| error.to_string(), ToString::to_string);
        let was_refused = causes()
            .filter_map(|cause| cause.downcast_ref::<io::Error>())
            .any(|error| error.kind() == io::ErrorKind::ConnectionRefused);
        match error {
            kube::Error::Api(status) => {
                Self::Refused { code: status.code, reason: status.reason, message: status.message }
            }
            _ if was_refused => Self::Unreachable(cause),
            kube::Error::HyperError(_) | kube::Error::Service(_) => Self::NoAnswer(cause),
            other => Self::Malformed(other.to_string()),
        }
    }
}

/// The forms of a request's body.
pub(crate) mod media {
    pub(crate) const JSON: &str = "application/json";
    pub(crate) const JSON_PATCH: &str = "application/json-patch+json";
    pub(crate) const MERGE_PATCH: &str = "application/merge-patch+json";
    pub(crate) const STRATEGIC_PATCH: &str = "application/strategic-merge-patch+json";
    pub(crate) const APPLY_PATCH: &str = "application/apply-patch+yaml";
}

pub(crate) struct Call<'a> {
    method: Method,
    path: &'a str,
    body: Option<(&'static str, &'a Value)>,
    is_repeatable: bool,
    doubt: Duration,
}

impl<'a> Call<'a> {
    pub(crate) fn get(path: &'a str) -> Self {
        Self { method: Method::GET, path, body: None, is_repeatable: true, doubt: Duration::ZERO }
    }

    pub(crate) fn write(method: Method, path: &'a str, media_type: &'static str, body: &'a Value) -> Self {
        Self { method, path, body: Some((media_type, body)), is_repeatable: true, doubt: Duration::ZERO }
    }

    /// Marks a call that would have its effect twice, so that it is not repeated when its answer is lost.
    pub(crate) fn at_most_once(self) -> Self {
        Self { is_repeatable: false, ..self }
    }

    /// Repeats a call that is denied, for so long: a server that has just restarted denies all until it knows its roles.
    pub(crate) fn doubting_denial(self, doubt: Duration) -> Self {
        Self { doubt, ..self }
    }

    fn request(&self) -> Result<http::Request<Vec<u8>>, ApiError> {
        let request = http::Request::builder().method(&self.method).uri(self.path);
        let built = match self.body {
            Some((media_type, body)) => request.header(CONTENT_TYPE, media_type).body(body.to_string().into_bytes()),
            None => request.body(Vec::new()),
        };
        built.map_err(|error| ApiError::Malformed(error.to_string()))
    }

    fn may_follow(&self, error: &ApiError) -> bool {
        let may_have_acted =
            matches!(error, ApiError::NoAnswer(_) | ApiError::Refused { code: 408 | 500 | 502 | 504, .. });
        error.is_transient() && (self.is_repeatable || !may_have_acted)
    }
}

pub(crate) struct Cluster {
    client: kube::Client,
    patience: Duration,
    log: fn(&str),
}

impl Cluster {
    /// The cluster that this pod runs on, as the pod's service account.
    pub(crate) fn of_pod() -> Result<Self, ApiError> {
        let config = Config::incluster().map_err(|error| ApiError::Connect(error.to_string()))?;
        Self::new(config, PATIENCE_IN_POD, |line| eprintln!("{line}"))
    }

    pub(crate) async fn of_context(context: &str) -> Result<Self, ApiError> {
        let options = KubeConfigOptions { context: Some(context.to_owned()), ..KubeConfigOptions::default() };
        let config = Config::from_kubeconfig(&options).await.map_err(|error| ApiError::Connect(error.to_string()))?;
        Self::new(config, PATIENCE_AT_TERMINAL, |_| {})
    }

    pub(crate) fn new(mut config: Config, patience: Duration, log: fn(&str)) -> Result<Self, ApiError> {
        // The client's own retries would repeat what must be done at most once.
        config.default_retry = false;
        let client = config.try_into().map_err(|error: kube::Error| ApiError::Connect(error.to_string()))?;
        Ok(Self { client, patience, log })
    }

    pub(crate) fn namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// Writes a line to the step's log, where there is one.
    pub(crate) fn log(&self, line: &str) {
        (self.log)(line);
    }

    pub(crate) async fn call(&self, call: Call<'_>) -> Result<Value, ApiError> {
        let deadline = Instant::now() + self.patience;
        let mut pause = FIRST_PAUSE;
        let mut first_denial = None;
        loop {
            let error = match self.attempt(&call).await {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            let is_doubted = (error.is(StatusCode::UNAUTHORIZED) || error.is(StatusCode::FORBIDDEN))
                && first_denial.get_or_insert_with(Instant::now).elapsed() < call.doubt;
            if !(is_doubted || call.may_follow(&error)) || Instant::now() >= deadline {
                return Err(error);
            }
            self.log(&format!("{error}; trying again"));
            // The pods of a large workflow must not all come back at the same moment.
            sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    pub(crate) async fn attempt(&self, call: &Call<'_>) -> Result<Value, ApiError> {
        let answer = timeout(CALL_LIMIT, self.client.request_text(call.request()?)).await;
        parse(&answer.map_err(|elapsed| ApiError::NoAnswer(elapsed.to_string()))??)
    }

    /// The events of one watch request, until it ends or breaks.
    pub(crate) async fn watch(
        &self,
        path: &str,
    ) -> Result<impl Stream<Item = Result<Value, ApiError>> + use<>, ApiError> {
        let lines = self.client.request_stream(Call::get(path).request()?).await?.lines();
        Ok(lines
            .map_err(|error| ApiError::NoAnswer(error.to_string()))
            .and_then(|line| std::future::ready(parse(&line))))
    }
}

fn parse(answer: &str) -> Result<Value, ApiError> {
    serde_json::from_str(answer).map_err(|error| ApiError::Malformed(format!("its answer is not JSON: {error}")))
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    /// The outcome of a call to a server that gives these answers in turn.
    async fn outcome(call: Call<'_>, codes: &'static [u16]) -> Result<(), u16> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let config = Config::new(format!("http://{}", listener.local_addr().unwrap()).parse().unwrap());
        std::thread::spawn(move || {
            for (code, mut connection) in codes.iter().zip(listener.incoming().flatten()) {
                BufReader::new(&connection).lines().map_while(Result::ok).find(String::is_empty);
                let body = format!(r#"{{"code": {code}}}"#);
                write!(connection, "HTTP/1.1 {code} X\r\nconnection: close\r\n\r\n{body}").unwrap();
            }
        });
        match Cluster::new(config, PATIENCE_IN_POD, |_| {}).unwrap().call(call).await {
            Ok(_) => Ok(()),
            Err(ApiError::Refused { code, .. }) => Err(code),
            Err(other) => panic!("{other}"),
        }
    }

    #[tokio::test]
    async fn a_call_is_repeated_only_where_that_is_safe_and_may_help() {
        let call = || Call::get("/");
        assert_eq!(outcome(call(), &[429, 500, 200]).await, Ok(()));
        assert_eq!(outcome(call().at_most_once(), &[503, 504, 200]).await, Err(504));
        assert_eq!(outcome(call(), &[403, 200]).await, Err(403));
        assert_eq!(outcome(call().doubting_denial(PATIENCE_IN_POD), &[401, 403, 200]).await, Ok(()));
    }
}
