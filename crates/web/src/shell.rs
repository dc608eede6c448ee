//! The document around a page.

use axum::http::header::{
    ACCEPT, CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use maud::{DOCTYPE, Markup, html};
use tiphys_operations::Code;
use tiphys_operations::access::Login;
use tiphys_server::Failure;

use crate::address::Address;
use crate::assets::{SCRIPTS, VERSION};
use crate::page::Page;
use crate::search;
use crate::visit::{Browser, Visit};
use crate::widgets::{Icon, empty};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

type Section = (&'static str, &'static str, Icon);

const PIPELINES: &[Section] = &[
    ("Workflows", "/workflows", Icon::WORKFLOW),
    ("Templates", "/workflow-templates", Icon::TEMPLATE),
    ("Cron workflows", "/cron-workflows", Icon::CALENDAR),
    ("Archive", "/archived-workflows", Icon::ARCHIVE),
];
const DEPLOYMENTS: &[Section] =
    &[("Applications", "/applications", Icon::APP), ("Sets", "/applicationsets", Icon::SET)];
const SETTINGS: &[Section] = &[
    ("Projects", "/settings/projects", Icon::PROJECT),
    ("Repositories", "/settings/repos", Icon::REPOSITORY),
    ("Clusters", "/settings/clusters", Icon::CLUSTER),
];

pub(crate) async fn home(browser: Browser) -> Redirect {
    let path = if browser.shared.workflows().is_ok() { "/workflows" } else { "/applications" };
    Redirect::to(&browser.link(path).to_string())
}

/// For a path that has no route. A client of the APIs gets the server's own answer.
pub(crate) async fn lost(method: Method, headers: HeaderMap, browser: Result<Browser, Failure>) -> Response {
    let wants_page = headers.get(ACCEPT).is_some_and(|accepted| accepted.as_bytes().starts_with(b"text/html"));
    let Some(browser) = browser.ok().filter(|_| method == Method::GET && wants_page) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    if let Some(address) = browser.here.without_last_slash().filter(Address::is_own) {
        return Redirect::to(&address.to_string()).into_response();
    }
    let body = html! {
        p.muted { "There is no page at this address." }
        a.button.primary href=(browser.link("/")) { "Go to the first page" }
    };
    (StatusCode::NOT_FOUND, alone(&browser, "Not found", &body)).into_response()
}

/// A page for someone who may not be logged in.
pub(crate) fn alone(browser: &Browser, title: &str, body: &Markup) -> Response {
    let card = html! { main.alone #main tabindex="-1" { div.card.stack { (brand(browser)) h1 { (title) } (body) } } };
    document(browser, title, &card)
}

pub(crate) fn respond(visit: &Visit, page: Result<Page, Failure>, is_live: bool) -> Response {
    let status = page.as_ref().map_or_else(|failure| failure.code.http_status(), |_| StatusCode::OK);
    let page = page.unwrap_or_else(|failure| explain(&failure));
    let body = html! {
        div.shell #shell {
            (rail(visit))
            (page.main(is_live && status.is_success()))
        }
        (search::finder(visit))
    };
    (status, document(&visit.browser, &page.title, &body)).into_response()
}

/// In place of a page that cannot be shown.
pub(crate) fn explain(failure: &Failure) -> Page {
    let (title, advice) = match failure.code {
        Code::NotFound => ("Not found", "It may have been deleted. Look for it with the search box."),
        Code::PermissionDenied => {
            ("Not allowed", "It may not exist. If it does, ask an administrator for the right to see it.")
        }
        Code::InvalidArgument => ("Not understood", "Check the address."),
        Code::Unimplemented => ("Not on this server", "Choose another page."),
        _ => ("Something went wrong", "Load the page again. If this lasts, look at the server's log."),
    };
    Page::new(title, empty(Icon::WARNING, &failure.message, advice))
}

fn document(browser: &Browser, title: &str, body: &Markup) -> Response {
    let asset = |name| browser.link("/assets").join(&VERSION).join(name);
    let markup = html! {
        (DOCTYPE)
        html lang="en" data-theme=[browser.theme] {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Tiphys" }
                link rel="icon" href=(asset("logo.svg"));
                link rel="stylesheet" href=(asset("styles.css"));
                @for (name, _) in SCRIPTS { link rel="modulepreload" href=(asset(name)); }
                script type="module" src=(asset("main.js")) {}
            }
            body data-assets=(*VERSION) {
                (body)
                div #signals role="status" data-keep {
                    p #disconnected hidden { "Disconnected: this page may be out of date. Trying again…" }
                }
            }
        }
    };
    let headers = [
        (CONTENT_TYPE, "text/html; charset=utf-8"),
        (CONTENT_SECURITY_POLICY, POLICY),
        (CACHE_CONTROL, "no-store"),
        (REFERRER_POLICY, "same-origin"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    // The script shows in place only what has this header. A step can put anything in an artifact, but not that.
    (headers, [("tiphys-assets", VERSION.as_str())], markup.into_string()).into_response()
}

fn brand(browser: &Browser) -> Markup {
    let logo = browser.link("/assets").join(&VERSION).join("logo.svg");
    html! { a.brand href=(browser.link("/")) { img src=(logo) alt="" width="24" height="24"; "Tiphys" } }
}

fn rail(visit: &Visit) -> Markup {
    let (has_workflows, has_apps) = (visit.shared().workflows().is_ok(), visit.shared().plane().is_ok());
    let groups = [
        ("Pipelines", PIPELINES, has_workflows),
        ("Deployments", DEPLOYMENTS, has_apps),
        ("Settings", SETTINGS, has_apps),
    ];
    let here = visit
        .here()
        .keeping(&[])
        .to_string()
        .replace("/new/", "/")
        .replace("/cluster-workflow-templates", "/workflow-templates");
    let is_within =
        |section: &str| here.strip_prefix(section).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    let is_known = !matches!(visit.caller.identity().login, Login::Unbound | Login::Anonymous);
    html! {
        aside.rail #rail aria-label="Tiphys" {
            a.skip href="#main" { "Skip to the content" }
            (brand(&visit.browser))
            button.button.finder type="button" data-opens="finder" data-key="/" { (Icon::SEARCH) "Search" kbd.push { "/" } }
            nav aria-label="Sections" {
                @for (name, sections, _) in groups.iter().filter(|(_, _, is_there)| *is_there) {
                    p { (name) }
                    ul { @for (label, path, icon) in *sections {
                        @let address = visit.link(path);
                        li { a href=(address) aria-current=[is_within(&address.to_string()).then_some("page")] { (icon) (label) } }
                    } }
                }
            }
            div.account {
                @if visit.caller.identity().login == Login::Anonymous {
                    span { a href=(visit.link("/login")) { "Log in" } }
                } @else {
                    span title=(visit.caller.name()) { @if is_known { (visit.caller.name()) } }
                }
                button.button.quiet type="button" data-switches-theme aria-label="Light or dark" title="Light or dark" { (Icon::THEME) }
                @if is_known {
                    form method="post" action=(visit.link("/logout")) {
                        button.button.quiet aria-label="Log out" title="Log out" { (Icon::LEAVE) }
                    }
                }
            }
        }
    }
}
