//! Requests that a page of another site has a browser send.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use tiphys_operations::Code;

use crate::Failure;

/// A browser says where a request comes from, and no page can change that. Other clients say nothing.
pub(crate) fn require_same_origin(request: &Request) -> Result<(), Failure> {
    let is_same = match request.headers().get("sec-fetch-site") {
        Some(site) => site == "same-origin" || site == "none",
        None => !has_foreign_origin(request),
    };
    is_same.then_some(()).ok_or_else(|| refusal("a request from another site may change nothing"))
}

/// For a server on loopback. A site whose name has been pointed at this machine still sends its own name.
pub(crate) fn require_this_machine(request: &Request) -> Result<(), Failure> {
    let is_loopback = |authority: Authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    };
    if !host(request).and_then(|host| host.parse().ok()).is_some_and(is_loopback) {
        return Err(refusal("this server answers only where the Host is localhost or a loopback address"));
    }
    if has_foreign_origin(request) {
        Err(refusal("this server answers no request from another Origin"))
    } else {
        Ok(())
    }
}

/// With its port, if the client gave one.
pub(crate) fn host(request: &Request) -> Option<&str> {
    request.uri().authority().map(Authority::as_str).or_else(|| request.headers().get(HOST)?.to_str().ok())
}

fn has_foreign_origin(request: &Request) -> bool {
    request.headers().get(ORIGIN).is_some_and(|origin| {
        let origin = origin.to_str().ok().and_then(|origin| origin.split_once("://")).map(|(_, host)| host);
        !origin.zip(host(request)).is_some_and(|(origin, host)| origin.eq_ignore_ascii_case(host))
    })
}

fn refusal(why: &str) -> Failure {
    Failure::new(Code::PermissionDenied, why)
}
