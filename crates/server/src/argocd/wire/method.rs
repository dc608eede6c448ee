//! Takes a request from any of a method's routes to its handler, and the outcome back.

use std::sync::{Arc, Mutex, PoisonError};

use axum::Extension;
use axum::body::Bytes;
use axum::extract::{FromRequestParts, Query, RawPathParams, Request, State};
use axum::http::header::WARNING;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method};
use axum::response::Response;
use futures_util::FutureExt;
use serde_json::Value;
use tiphys_operations::{Caller, aside};
use tokio::sync::Semaphore;

use super::grpc::{self, Dialect};
use super::rest::{self, Binding, Given};
use super::schema::Message;
use super::{Call, Handler};
use crate::audit::Reading;
use crate::fields::Fields;
use crate::{BODY_LIMIT, Failure, Gate, Route, Routes, Shared, Who, read_body};

/// A client's stream carries the files of `argocd app diff --local`.
const STREAM_LIMIT: usize = 64 << 20;
/// What anyone may send needs no more, and is decoded before anyone is known.
const PUBLIC_LIMIT: usize = 64 << 10;
const MAX_WARNINGS: usize = 10;
const MAX_WARNED_CHARACTERS: usize = 100;

/// Each call holds a thread, and may wait for work that needs another from the same pool.
static TURNS: Semaphore = Semaphore::const_new(192);

pub(super) struct Rpc {
    pub(super) path: String,
    pub(super) gate: Gate,
    pub(super) takes_stream: bool,
    pub(super) request: Arc<Message>,
    pub(super) response: Arc<Message>,
    pub(super) handler: Handler,
}

impl Rpc {
    pub(super) fn register(self: Arc<Self>, bindings: Vec<Binding>, routes: &mut Routes) {
        let mark = bindings.iter().any(|binding| binding.method.is_safe()).then_some(Extension(Reading));
        for binding in bindings.into_iter().map(|binding| Some(Arc::new(binding))).chain([None]) {
            let (method, path) = binding.as_ref().map_or((&Method::POST, &self.path), |it| (&it.method, &it.path));
            let (rpc, binding) = (Arc::clone(&self), binding.clone());
            let route = Route { method: method.clone(), path: path.clone(), gate: self.gate };
            routes.add_rpc(&self.path, route, move |State(shared): State<Shared>, request: Request| {
                Arc::clone(&rpc).serve(binding.clone(), shared, request).map(move |answer| (mark, answer))
            });
        }
    }

    /// With no binding, the request is for the gRPC path.
    async fn serve(
        self: Arc<Self>,
        binding: Option<Arc<Binding>>,
        shared: Shared,
        request: Request,
    ) -> Result<Response, Failure> {
        let (mut head, body) = request.into_parts();
        let (caller, limit) = match Who::from_request_parts(&mut head, &shared).await {
            who if self.gate == Gate::Open => (who.ok().map(|who| who.0), PUBLIC_LIMIT),
            who => (Some(who?.0), if self.takes_stream { STREAM_LIMIT } else { BODY_LIMIT }),
        };
        let body = read_body(body, limit).await?;
        let turn = TURNS.acquire().await;
        aside(move || async move {
            let _turn = turn;
            let headers = Arc::new(Mutex::new(HeaderMap::new()));
            let call = Call { caller, head, request: Value::Null, headers: Arc::clone(&headers) };
            let mut response = match binding {
                Some(binding) => self.as_rest(&binding, shared, call, body).await?,
                None => self.as_grpc(shared, call, body).await?,
            };
            response.headers_mut().extend(headers.lock().unwrap_or_else(PoisonError::into_inner).drain());
            Ok(response)
        })
        .await
    }

    async fn as_grpc(&self, shared: Shared, mut call: Call<Option<Caller>>, body: Bytes) -> Result<Response, Failure> {
        let dialect = Dialect::of(&call.head.headers)?;
        call.request = match grpc::read(&self.request, &body)? {
            messages if self.takes_stream => messages.into(),
            mut messages if messages.len() == 1 => messages.remove(0),
            messages => return Err(Failure::invalid(format!("expected one message, found {}", messages.len()))),
        };
        Ok(dialect.respond(&self.response, (self.handler)(shared, call).await?))
    }

    async fn as_rest(
        &self,
        binding: &Binding,
        shared: Shared,
        mut call: Call<Option<Caller>>,
        body: Bytes,
    ) -> Result<Response, Failure> {
        let mut unknown = Vec::new();
        call.request = if self.takes_stream {
            rest::read_stream(&self.request, &body, &mut unknown)?
        } else {
            binding.read(&self.request, given(&mut call.head, &body).await?, &mut unknown)?
        };
        // Argo CD passes over these, and its clients send some, so they cannot be refused.
        for name in unknown.iter().take(MAX_WARNINGS) {
            let name: String = name.chars().filter(|it| !"\"\\".contains(*it)).take(MAX_WARNED_CHARACTERS).collect();
            if let Ok(warning) = HeaderValue::try_from(format!("299 - \"unknown field {name}\"")) {
                call.set_header(WARNING, warning);
            }
        }
        let (request_headers, fields) = (call.head.headers.clone(), Fields::parse(call.text("fields"))?);
        Ok(rest::respond(&request_headers, fields, (self.handler)(shared, call).await?))
    }
}

async fn given<'a>(head: &mut Parts, body: &'a [u8]) -> Result<Given<'a>, Failure> {
    let path = RawPathParams::from_request_parts(head, &()).await.map_err(|it| Failure::invalid(it.body_text()))?;
    let Query(query) = Query::try_from_uri(&head.uri).map_err(|rejection| Failure::invalid(rejection.body_text()))?;
    Ok(Given { path: path.iter().map(|(_, value)| value.to_owned()).collect(), query, body })
}
