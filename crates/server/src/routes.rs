//! The registry through which every route and RPC is served, so that none is without a gate and all can be listed.

use axum::Router;
use axum::handler::Handler;
use axum::http::Method;
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::Response;
use axum::routing::{MethodFilter, MethodRouter, on};

use crate::front::Called;
use crate::{Shared, gate, webhook};

/// What a request needs before it reaches its handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gate {
    /// Nothing. The handler may still ask who is calling.
    Open,
    /// A caller.
    Login,
    /// A caller, and a server with that half.
    Workflows,
    Apps,
}

#[derive(Clone, Debug)]
pub struct Route {
    pub method: Method,
    pub path: String,
    pub gate: Gate,
}

pub struct Routes {
    router: Router<Shared>,
    listed: Vec<Route>,
}

impl Routes {
    /// Both APIs, the logins and the webhook.
    pub fn built_in() -> Self {
        let mut routes = Self { router: Router::new(), listed: Vec::new() };
        routes.add(Method::GET, "/healthz", Gate::Open, async || "ok\n");
        routes.add(Method::POST, "/api/webhook", Gate::Open, webhook::receive);
        crate::login::routes(&mut routes);
        crate::argocd::routes(&mut routes);
        crate::workflows::routes(&mut routes);
        routes
    }

    /// Panics if the route is there already, as any test of the server shows.
    pub fn add<T: 'static>(&mut self, method: Method, path: &str, gate: Gate, handler: impl Handler<T, Shared>) {
        let gated = gated(&method, gate, handler);
        self.mount(Route { method, path: path.to_owned(), gate }, gated);
    }

    /// A route of the method with that gRPC path. A refusal by its gate counts as the method's too.
    pub(crate) fn add_rpc<T: 'static>(&mut self, rpc: &str, route: Route, handler: impl Handler<T, Shared>) {
        let called = Called(rpc.into());
        let mark = move |mut response: Response| {
            response.extensions_mut().insert(called.clone());
            std::future::ready(response)
        };
        let marked = gated(&route.method, route.gate, handler).route_layer(map_response(mark));
        self.mount(route, marked);
    }

    fn mount(&mut self, route: Route, handler: MethodRouter<Shared>) {
        self.router = std::mem::take(&mut self.router).route(&route.path, handler);
        self.listed.push(route);
    }

    /// For a path that has no route. It passes no gate, so it may tell nothing and change nothing.
    pub fn otherwise<T: 'static>(&mut self, handler: impl Handler<T, Shared>) {
        self.router = std::mem::take(&mut self.router).fallback(handler);
    }

    pub fn list(&self) -> &[Route] {
        &self.listed
    }

    pub(crate) fn into_router(self, shared: Shared) -> Router {
        self.router.with_state(shared)
    }
}

fn gated<T: 'static>(method: &Method, gate: Gate, handler: impl Handler<T, Shared>) -> MethodRouter<Shared> {
    let filter = MethodFilter::try_from(method.clone()).expect("a method of HTTP");
    on(filter, handler).route_layer(from_fn_with_state(gate, gate::pass))
}
