//! What stands between a route and its handler: who is calling, from where, and the audit log.

use axum::extract::{FromRequestParts, Request, State};
use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tiphys_operations::access::Login;
use tiphys_operations::{Caller, Code};

use crate::failure::grpc_type;
use crate::{ClientAddress, Failure, Gate, Shared, cookies, origin, stream};

/// The caller. On an open route, take `Result<Who, Failure>`.
#[derive(Clone)]
pub struct Who(pub Caller);

impl<S: Sync> FromRequestParts<S> for Who {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        parts.extensions.get::<Result<Self, Failure>>().expect("every route has a gate").clone()
    }
}

pub(crate) async fn pass(State(gate): State<Gate>, mut request: Request, next: Next) -> Result<Response, Failure> {
    let shared = request.extensions().get::<Shared>().expect("the front adds it").clone();
    let is_read = request.method().is_safe();
    let explicit = explicit_token(request.headers()).map(str::to_owned);
    if !is_read && explicit.is_none() {
        origin::require_same_origin(&request)?;
    }
    match gate {
        Gate::Workflows => drop(shared.workflows()?),
        Gate::Apps => drop(shared.plane()?),
        Gate::Open | Gate::Login => {}
    }
    let token = explicit.or_else(|| cookies::token(request.headers()));
    let caller = shared.authenticate(token.as_deref()).await;
    if gate != Gate::Open {
        caller.as_ref().map_err(Failure::clone)?;
    }
    request.extensions_mut().insert(caller.clone().map(Who));
    let Ok(caller) = caller else { return Ok(next.run(request).await) };
    // Argo CD's anonymous user is no user of the other half, whose clients should be told to log in.
    if gate == Gate::Workflows && caller.identity().login == Login::Anonymous {
        return Err(Failure::new(Code::Unauthenticated, "no session information"));
    }
    let response = if is_read { next.run(request).await } else { audited(caller.clone(), request, next).await };
    Ok(stream::guarded(response, caller, &shared))
}

/// One that the client chose to send, as a browser does not of itself.
fn explicit_token(headers: &HeaderMap) -> Option<&str> {
    let bearer = || {
        let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
    };
    let metadata = headers.get("token").and_then(|token| token.to_str().ok());
    metadata.filter(|token| !token.is_empty()).or_else(bearer).filter(|token| !token.is_empty())
}

/// Runs as a task of its own, so that a client that hangs up can neither cut a change short nor keep it from the log.
async fn audited(caller: Caller, request: Request, next: Next) -> Response {
    let (method, path) = (request.method().clone(), request.uri().path().to_owned());
    let client = request.extensions().get::<ClientAddress>().map(|client| client.0.to_string());
    let is_grpc = grpc_type(request.headers()).is_some();
    let logged = tokio::spawn(async move {
        let response = next.run(request).await;
        let notes = caller.notes();
        // Every RPC is a POST, so those that change something are known by their notes.
        if !is_grpc || !notes.is_empty() {
            let (user, login) = (caller.name(), caller.identity().login.name());
            let (what, outcome) = (notes.join("; "), outcome(&response));
            tracing::info!(user, login, client, method = method.as_str(), path, what, outcome, "audit");
        }
        response
    });
    logged.await.unwrap_or_else(|_| Failure::new(Code::Internal, "the request has failed").into_response())
}

fn outcome(response: &Response) -> String {
    let grpc_status = response.headers().get("grpc-status").and_then(|status| status.to_str().ok());
    match (response.extensions().get::<Failure>(), grpc_status) {
        (Some(failure), _) => format!("{:?}", failure.code),
        (None, Some(status)) if status != "0" => format!("gRPC status {status}"),
        _ if response.status().as_u16() >= 400 => format!("{:?}", Code::of_http_status(response.status().as_u16())),
        _ => "OK".to_owned(),
    }
}
