//! Declares a method once, and serves it as REST, gRPC and gRPC-web.
//!
//! A handler sees JSON whichever way it was called. It runs [aside], so its future need not be `Send`.

mod call;
mod conform;
mod decode;
mod encode;
pub(crate) mod fuzz;
mod grpc;
mod method;
mod rest;
mod schema;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use tiphys_operations::Caller;

use self::call::Outcome;
pub(crate) use self::call::{Call, Document, Listing, Replies, Reply};
pub(crate) use self::grpc::web_trailers;
use self::method::Rpc;
use self::rest::Binding;
use self::schema::Schema;
use crate::{Failure, Gate, Routes, Shared};

type Handler =
    Box<dyn Fn(Shared, Call<Option<Caller>>) -> LocalBoxFuture<'static, Result<Outcome, Failure>> + Send + Sync>;

/// A method's signature is `Name(Request) Response`, or `Name(stream Request) Response`, whose handler is given a list of
/// requests. Each of its REST bindings is `METHOD /path/{field}`, followed by the field that the body fills or by `*`.
pub(crate) struct Service {
    name: &'static str,
    schema: Schema,
    methods: Vec<(Rpc, Vec<Binding>)>,
}

impl Service {
    /// `messages` is the text of a [`.wire` file](schema).
    pub(crate) fn new(name: &'static str, messages: &'static str) -> Self {
        Self { name, schema: Schema::with(messages), methods: Vec::new() }
    }

    pub(crate) fn unary<F: Future<Output = Reply> + 'static>(
        self,
        signature: &'static str,
        rest: &[&'static str],
        handler: fn(Shared, Call) -> F,
    ) -> Self {
        self.method(signature, rest, Gate::Apps, with_caller(handler, Outcome::One))
    }

    /// For a response that has `metadata` and any number of `items`.
    pub(crate) fn listing<F: Future<Output = Result<Listing, Failure>> + 'static>(
        self,
        signature: &'static str,
        rest: &[&'static str],
        handler: fn(Shared, Call) -> F,
    ) -> Self {
        self.method(signature, rest, Gate::Apps, with_caller(handler, Outcome::Listing))
    }

    pub(crate) fn stream<F: Future<Output = Result<Replies, Failure>> + 'static>(
        self,
        signature: &'static str,
        rest: &[&'static str],
        handler: fn(Shared, Call) -> F,
    ) -> Self {
        self.method(signature, rest, Gate::Apps, with_caller(handler, Outcome::Stream))
    }

    /// A unary method that needs no login.
    pub(crate) fn public<F: Future<Output = Reply> + 'static>(
        self,
        signature: &'static str,
        rest: &[&'static str],
        handler: fn(Shared, Call<Option<Caller>>) -> F,
    ) -> Self {
        let handler = move |shared, call| handler(shared, call).map_ok(Outcome::One).boxed_local();
        self.method(signature, rest, Gate::Open, Box::new(handler))
    }

    pub(crate) fn register(self, routes: &mut Routes) {
        for (rpc, bindings) in self.methods {
            Arc::new(rpc).register(bindings, routes);
        }
    }

    fn method(mut self, signature: &'static str, rest: &[&'static str], gate: Gate, handler: Handler) -> Self {
        let faulty = |text: &str| -> ! { panic!("{}: cannot read {text:?}", self.name) };
        let [name, request, response] = signature.split(['(', ')']).collect::<Vec<_>>()[..] else { faulty(signature) };
        let rpc = Rpc {
            path: format!("/{}/{name}", self.name),
            gate,
            takes_stream: request.starts_with("stream "),
            request: self.schema.message(request.trim_start_matches("stream ")),
            response: self.schema.message(response.trim()),
            handler,
        };
        let bindings = rest.iter().map(|text| Binding::parse(text, &rpc.request).unwrap_or_else(|| faulty(text)));
        let bindings = bindings.collect();
        self.methods.push((rpc, bindings));
        self
    }
}

fn with_caller<T: 'static, F: Future<Output = Result<T, Failure>> + 'static>(
    handler: fn(Shared, Call) -> F,
    outcome: fn(T) -> Outcome,
) -> Handler {
    Box::new(move |shared, Call { caller, head, request, headers }| {
        Box::pin(async move {
            let caller = caller.ok_or_else(tiphys_operations::access::denied)?;
            handler(shared, Call { caller, head, request, headers }).await.map(outcome)
        })
    })
}
