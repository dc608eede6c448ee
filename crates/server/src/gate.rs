//! What stands between a route and its handler: who is calling, from where, and the audit log.

use axum::extract::{FromRequestParts, Request, State};
use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::Response;
use tiphys_operations::access::Login;
use tiphys_operations::{Caller, Code};

use crate::audit::Entry;
use crate::{Failure, Gate, Shared, cookies, origin, stream};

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
    let caller = caller.ok();
    // Argo CD's anonymous user is no user of the other half, whose clients should be told to log in.
    if gate == Gate::Workflows && caller.as_ref().is_some_and(|it| it.identity().login == Login::Anonymous) {
        return Err(Failure::new(Code::Unauthenticated, "no session information"));
    }
    let answering = async move {
        let entry = Entry::of(&request);
        let response = next.run(request).await;
        entry.close(caller.as_ref(), &response);
        match caller {
            Some(caller) => stream::guarded(response, caller, &shared),
            None => response,
        }
    };
    if is_read {
        return Ok(answering.await);
    }
    // As a task of its own, so that a client that hangs up can neither cut a change short nor keep it from the log.
    tokio::spawn(answering).await.map_err(|_| Failure::new(Code::Internal, "the request has failed"))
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
