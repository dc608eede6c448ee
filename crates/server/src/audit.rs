//! The audit log: a line for each login, and for each request to change something.

use axum::extract::Request;
use axum::http::Method;
use axum::response::Response;
use tiphys_operations::{Caller, Code};

use crate::{ClientAddress, Failure};

/// Marks the answer of a method that only reads, since over gRPC that is a POST too.
#[derive(Clone, Copy)]
pub(crate) struct Reading;

/// Marks an answer with the caller whom its handler has found, in place of the one of the request's token.
#[derive(Clone)]
pub(crate) struct ActedAs(pub(crate) Caller);

/// What is kept of a request until its outcome is known.
pub(crate) struct Entry {
    method: Method,
    path: String,
    client: Option<String>,
}

impl Entry {
    pub(crate) fn of(request: &Request) -> Self {
        let client = request.extensions().get::<ClientAddress>().map(|client| client.0.to_string());
        Self { method: request.method().clone(), path: request.uri().path().to_owned(), client }
    }

    /// Passes over reads, and strangers: they can change nothing, and could flood the log.
    pub(crate) fn close(self, caller: Option<&Caller>, response: &Response) {
        let Self { method, path, client } = self;
        let Some(caller) = response.extensions().get::<ActedAs>().map(|it| &it.0).or(caller) else { return };
        let notes = caller.notes();
        if notes.is_empty() && (method.is_safe() || response.extensions().get::<Reading>().is_some()) {
            return;
        }
        let (user, login) = (caller.name(), caller.identity().login.name());
        let (what, outcome) = (notes.join("; "), outcome(response));
        tracing::info!(user, login, client, method = method.as_str(), path, what, outcome, "audit");
    }
}

/// One by single sign-on or with a token, as `login` says. The authority logs those with a password.
pub(crate) fn login(client: ClientAddress, login: &str, outcome: Result<&Caller, &Failure>) {
    let (user, outcome) = match outcome {
        Ok(caller) => (caller.name(), "OK".to_owned()),
        Err(failure) => ("(unknown)", format!("{:?}", failure.code)),
    };
    tracing::info!(user, login, client = client.0.to_string(), what = "log in", outcome, "audit");
}

fn outcome(response: &Response) -> String {
    match response.extensions().get::<Failure>() {
        Some(failure) => format!("{:?}", failure.code),
        None if response.status().as_u16() >= 400 => format!("{:?}", Code::of_http_status(response.status().as_u16())),
        None => "OK".to_owned(),
    }
}
