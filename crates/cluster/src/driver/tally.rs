//! Counts a request to the API server under Argo's labels.

use std::time::Instant;

use http::Method;

use super::Telemetry;
use crate::telemetry::catalog;

pub(super) struct Tally {
    verb: &'static str,
    kind: String,
    began: Instant,
}

impl Tally {
    pub(super) fn of(method: &Method, path: &str) -> Self {
        let segments: Vec<_> = path.split('?').next().unwrap_or_default().split('/').collect();
        let (kind, is_named) = match segments.get(if path.starts_with("/apis/") { 4 } else { 3 }..) {
            Some(["namespaces", _, kind, rest @ ..] | [kind, rest @ ..]) => (*kind, !rest.is_empty()),
            _ => ("", false),
        };
        let verb = match *method {
            Method::POST => "Create",
            Method::PUT => "Update",
            Method::PATCH => "Patch",
            Method::DELETE => "Delete",
            _ if is_named => "Get",
            _ => "List",
        };
        Self { verb, kind: kind.to_owned(), began: Instant::now() }
    }

    pub(super) fn close(self, error: Option<&kube::Error>, telemetry: &Telemetry) {
        let code = match error {
            None if self.verb == "Create" => 201,
            None => 200,
            Some(kube::Error::Api(status)) => status.code,
            Some(_) => 0,
        };
        let labels = [("kind", self.kind.as_str()), ("verb", self.verb), ("status_code", &code.to_string())];
        let time = catalog::REQUEST_TIME.sample(self.began.elapsed().as_secs_f64(), &labels);
        telemetry.take_request(catalog::REQUESTS.one(&labels), time);
    }
}
