//! Logging in and out.

use axum::http::Method;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use tiphys_operations::Code;
use tiphys_server::{ClientAddress, Credentials, Failure, Gate, Routes, Who};

use crate::address::Address;
use crate::form::{Done, Fields, Refusal};
use crate::shell;
use crate::visit::Browser;
use crate::widgets::field;

const RETURN: &str = "return_url";

pub(crate) fn mount(routes: &mut Routes) {
    routes.add(Method::GET, "/login", Gate::Open, page);
    routes.add(Method::POST, "/login", Gate::Open, log_in);
    routes.add(Method::POST, "/logout", Gate::Login, log_out);
}

/// The answer to a request for a page that came with no valid login.
pub(crate) fn demand(browser: &Browser, failure: Failure) -> Response {
    if failure.code != Code::Unauthenticated {
        return failure.into_response();
    }
    Redirect::to(&browser.link("/login").with(RETURN, &browser.here.to_string()).to_string()).into_response()
}

async fn page(browser: Browser) -> Response {
    let logins = browser.shared.logins();
    let form = |fields: Markup, is_first: bool| {
        html! {
            form.stack method="post" action=(browser.here) {
                (fields)
                div data-problem role="alert" {}
                button.button.primary[is_first] { "Log in" }
            }
        }
    };
    let account = html! {
        (field("User name", "", html! { input name="username" autocomplete="username" required autofocus; }))
        (field("Password", "", html! { input name="password" type="password" autocomplete="current-password" required; }))
    };
    let token_hint = "The one that the server printed at its start, or a service account's.";
    let token = field("Token", token_hint, html! { input name="token" type="password" autocomplete="off" required; });
    let body = html! {
        @if let Some(provider) = &logins.sso {
            @let start = browser.link("/auth/login").with(RETURN, &destination(&browser).to_string());
            a.button.primary href=(start) data-leaves { "Log in with " (provider) }
        }
        @if logins.password { (form(account, logins.sso.is_none())) }
        @if logins.token && (logins.password || logins.sso.is_some()) {
            details { summary.muted { "Use a token" } (form(token, false)) }
        } @else if logins.token {
            (form(token, true))
        }
        @if !logins.password && !logins.token && logins.sso.is_none() {
            p { "This server asks for no login. " a href=(destination(&browser)) { "Go on" } }
        }
    };
    shell::alone(&browser, "Log in", &body)
}

async fn log_in(browser: Browser, client: ClientAddress, fields: Fields) -> Result<Response, Refusal> {
    let credentials = match fields.given("token") {
        Some(token) => Credentials::Token(token.trim_start_matches("Bearer ").to_owned()),
        None => {
            Credentials::Password { username: fields.text("username").into(), password: fields.text("password").into() }
        }
    };
    let cookies = browser.shared.log_in(client, credentials).await?;
    Ok((cookies, Done::saying("").going_to(destination(&browser))).into_response())
}

async fn log_out(browser: Browser, Who(caller): Who, _: Fields) -> Result<Response, Refusal> {
    let cookies = browser.shared.log_out(&caller).await?;
    Ok((cookies, Done::saying("Logged out").going_to(browser.link("/login"))).into_response())
}

fn destination(browser: &Browser) -> Address {
    let (path, query) = browser.here.get(RETURN).split_once('?').unwrap_or((browser.here.get(RETURN), ""));
    Some(Address::new(path.to_owned(), query)).filter(Address::is_own).unwrap_or_else(|| browser.link("/"))
}
