//! The REST API of Argo Workflows: a skin over [`tiphys_operations::service::Service`].

mod about;
mod artifacts;
mod call;
mod events;
mod limits;
mod lists;
mod logs;
mod request;
mod resources;
mod verbs;

use axum::http::Method;
use tiphys_operations::Code;

use crate::{Failure, Gate, Routes};

const ARGO_EVENTS: [(&str, &[Method]); 4] = [
    ("/api/v1/KIND/{namespace}", &[Method::GET, Method::POST]),
    ("/api/v1/KIND/{namespace}/{name}", &[Method::GET, Method::PUT, Method::DELETE]),
    ("/api/v1/stream/KIND/{namespace}", &[Method::GET]),
    ("/api/v1/stream/KIND/{namespace}/logs", &[Method::GET]),
];

pub(crate) fn routes(routes: &mut Routes) {
    about::routes(routes);
    artifacts::routes(routes);
    events::routes(routes);
    limits::routes(routes);
    lists::routes(routes);
    logs::routes(routes);
    resources::routes(routes);
    verbs::routes(routes);
    for kind in ["event-sources", "sensors"] {
        let refuse = move || async move {
            Failure::new(Code::Unimplemented, format!("{kind} belong to Argo Events, which is not supported"))
        };
        for (path, methods) in ARGO_EVENTS {
            for method in methods {
                routes.add(method.clone(), &path.replace("KIND", kind), Gate::Workflows, refuse);
            }
        }
    }
}

/// Adds a route that needs a caller. A last parameter written `{name?}` may be empty, as Argo's clients leave it.
fn add<T: 'static>(
    routes: &mut Routes,
    method: Method,
    path: &str,
    handler: impl axum::handler::Handler<T, crate::Shared>,
) {
    if let Some((start, _)) = path.rsplit_once('{').filter(|_| path.ends_with("?}")) {
        routes.add(method.clone(), start, Gate::Workflows, handler.clone());
    }
    routes.add(method, &path.replace("?}", "}"), Gate::Workflows, handler);
}
