//! The routes by which a browser logs in and out. Each product's own paths work, since providers have them on record.

use axum::extract::{Query, Request, State};
use axum::http::{HeaderMap, Method};
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;
use tiphys_operations::Code;
use tiphys_operations::access::sso::{Attempt, Product};

use super::Guard;
use crate::{
    ClientAddress, Cookies, Credentials, Failure, Gate, Routes, Shared, Transport, Who, audit, cookies, origin,
};

const MAX_RETURN_BYTES: usize = 1_500;

pub(crate) fn routes(routes: &mut Routes) {
    for (path, product) in [("/auth/login", Product::Apps), ("/oauth2/redirect", Product::Workflows)] {
        routes.add(Method::GET, path, Gate::Open, move |shared, query, request| begin(product, shared, query, request));
    }
    routes.add(Method::GET, "/auth/callback", Gate::Open, finish);
    routes.add(Method::GET, "/oauth2/callback", Gate::Open, finish);
    routes.add(Method::GET, "/auth/token", Gate::Open, enter_with_printed_token);
    routes.add(Method::GET, "/auth/logout", Gate::Open, log_out);
    routes.add(Method::POST, "/auth/logout", Gate::Open, log_out);
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Parameters {
    #[serde(alias = "redirect")]
    return_url: String,
    state: String,
    code: String,
    error: String,
    error_description: String,
    token: String,
}

type Answer = Result<Response, Failure>;

async fn begin(
    product: Product,
    State(shared): State<Shared>,
    Query(query): Query<Parameters>,
    request: Request,
) -> Answer {
    let base = base_url(&shared, &request);
    let return_to = own_path(&query.return_url, &base).map_or_else(|| format!("{}/", shared.prefix()), str::to_owned);
    let attempt = shared.authority()?.begin_sign_on(product, &base, &return_to).await?;
    let ticket = shared.jar().cookie(&ticket_name(&attempt.state), &attempt.ticket, Some(Attempt::SECONDS))?;
    Ok((Cookies(vec![ticket]), Redirect::to(&attempt.location)).into_response())
}

async fn finish(
    State(shared): State<Shared>,
    Query(query): Query<Parameters>,
    client: ClientAddress,
    headers: HeaderMap,
) -> Answer {
    let (authority, name) = (shared.authority()?, ticket_name(&query.state));
    let finishing = async {
        if !query.error.is_empty() {
            let message = format!("the provider has refused the login: {} {}", query.error, query.error_description);
            return Err(Failure::new(Code::Unauthenticated, message.trim_end()));
        }
        let signed_in = authority.finish_sign_on(cookies::find(&headers, &name), &query.state, &query.code).await?;
        Ok((authority.holder_of(&signed_in.token).await?, signed_in))
    };
    let finished = finishing.await;
    audit::login(client, "sso", finished.as_ref().map(|(caller, _)| caller));
    let (_, signed_in) = finished?;
    let mut cookies = shared.jar().keep_token(&signed_in.token)?;
    cookies.0.push(shared.jar().cookie(&name, "", Some(0))?);
    Ok((cookies, Redirect::to(&signed_in.return_to)).into_response())
}

/// Only for `--local`: elsewhere a link could log a browser in as its maker.
async fn enter_with_printed_token(
    State(shared): State<Shared>,
    Query(query): Query<Parameters>,
    client: ClientAddress,
) -> Answer {
    if !matches!(shared.guard(), Guard::Token(_)) {
        return Err(Failure::new(Code::NotFound, "only a server with --local takes a token in a link"));
    }
    let cookies = shared.log_in(client, Credentials::Token(query.token)).await?;
    Ok((cookies, Redirect::to(&format!("{}/", shared.prefix()))).into_response())
}

async fn log_out(State(shared): State<Shared>, who: Result<Who, Failure>, request: Request) -> Answer {
    origin::require_same_origin(&request)?;
    // An artifact that is opened as a page is of this origin, and may name any address as a picture or a style.
    if request.headers().get("sec-fetch-dest").is_some_and(|purpose| purpose != "document" && purpose != "empty") {
        return Err(Failure::new(Code::PermissionDenied, "only a visit to this address logs out"));
    }
    let (home, is_browser) = (format!("{}/", shared.prefix()), request.method() == Method::GET);
    let (cookies, further) = match who {
        Ok(Who(caller)) => {
            let base = base_url(&shared, &request);
            let further = shared.authority().ok().and_then(|authority| authority.logout_url(&caller, &base));
            (shared.log_out(&caller).await?, further)
        }
        Err(failure) if failure.code == Code::Unauthenticated => (shared.jar().drop_token()?, None),
        Err(failure) => return Err(failure),
    };
    Ok(if is_browser {
        (cookies, Redirect::to(&further.unwrap_or(home))).into_response()
    } else {
        (cookies, ()).into_response()
    })
}

/// One for each attempt, so that logins in two tabs do not spoil each other.
fn ticket_name(state: &str) -> String {
    let plain: String = state.chars().filter(char::is_ascii_alphanumeric).take(8).collect();
    format!("tiphys.login.{plain}")
}

/// As the browser spells it. A provider accepts only the addresses that it has on record, so a false one gains nothing.
fn base_url(shared: &Shared, request: &Request) -> String {
    let is_behind_tls = request.headers().get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
    let scheme = if shared.transport() == Transport::Tls || is_behind_tls { "https" } else { "http" };
    format!("{scheme}://{}{}", origin::host(request).unwrap_or("localhost"), shared.prefix())
}

/// The path of `url`, if a browser would stay on this server.
fn own_path<'u>(url: &'u str, base: &str) -> Option<&'u str> {
    let origin: Vec<_> = base.split('/').take(3).collect();
    let path = url.strip_prefix(&origin.join("/")).unwrap_or(url);
    let is_plain = path.len() <= MAX_RETURN_BYTES && path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    (is_plain && path.starts_with('/') && !path.starts_with("//")).then_some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_leads_back_only_to_this_server() {
        let path = |url| own_path(url, "https://cd.example/argo");
        assert_eq!([path("/argo/a?b=c"), path("https://cd.example/argo/a?b=c")], [Some("/argo/a?b=c"); 2]);
        for url in [
            "",
            "//other.example",
            "/\\other.example",
            "/\t/other.example",
            "https://cd.example.other/",
            "javascript:1",
        ] {
            assert_eq!(path(url), None, "{url}");
        }
    }
}
