//! The four kinds of route that pages have.

use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use futures_util::{Stream, StreamExt};
use tiphys_server::{Failure, Gate, Routes, Who};

use crate::form::{Done, Fields, Refusal};
use crate::logs::Entry;
use crate::page::Page;
use crate::visit::{Browser, Visit};
use crate::{argo_links, live, login, logs, shell};

pub(crate) struct Site<'a>(&'a mut Routes);

impl<'a> Site<'a> {
    pub(crate) fn new(routes: &'a mut Routes) -> Self {
        Self(routes)
    }

    pub(crate) fn page<Rendering>(&mut self, path: &'static str, view: fn(Visit) -> Rendering)
    where
        Rendering: Future<Output = Result<Page, Failure>> + Send + 'static,
    {
        self.get(path, move |visit| async move { shell::respond(&visit, view(visit.clone()).await, false) });
    }

    /// A page that is sent again for each item of `changes`, if it then differs.
    pub(crate) fn live<Rendering, Watching, Changes>(
        &mut self,
        path: &'static str,
        view: fn(Visit) -> Rendering,
        changes: fn(Visit) -> Watching,
    ) where
        Rendering: Future<Output = Result<Page, Failure>> + Send + 'static,
        Watching: Future<Output = Result<Changes, Failure>> + Send + 'static,
        Changes: Stream<Item = ()> + Send + 'static,
    {
        self.get(path, move |visit| async move {
            if !visit.browser.wants_stream {
                return shell::respond(&visit, view(visit.clone()).await, true);
            }
            // A view that may be shown but not watched, such as an archived run, is polled.
            let changes = changes(visit.clone()).await.map_or_else(live::in_place_of_watch, StreamExt::boxed);
            live::renderings(changes, move || {
                let rendering = view(visit.clone());
                async { rendering.await.unwrap_or_else(|failure| shell::explain(&failure)).main(true) }
            })
        });
    }

    /// Lines for [`logs::viewer`], or as a file if the request is not for a stream.
    pub(crate) fn log<Opening, Entries>(&mut self, path: &'static str, open: fn(Visit) -> Opening)
    where
        Opening: Future<Output = Result<Entries, Failure>> + Send + 'static,
        Entries: Stream<Item = Entry> + Send + 'static,
    {
        self.0.add(Method::GET, path, Gate::Login, move |browser: Browser, who: Who| async move {
            let wants_stream = browser.wants_stream;
            let entries = open(Visit::new(browser, who)).await.map(StreamExt::boxed);
            if wants_stream { logs::stream(entries) } else { entries.map(logs::file).into_response() }
        });
    }

    pub(crate) fn form<Acting>(&mut self, path: &'static str, act: fn(Visit, Fields) -> Acting)
    where
        Acting: Future<Output = Result<Done, Refusal>> + Send + 'static,
    {
        self.0.add(Method::POST, path, Gate::Login, move |browser: Browser, who: Who, fields: Fields| {
            act(Visit::new(browser, who), fields)
        });
    }

    /// The gate is open only so that a stranger is led to the login.
    fn get<Answering>(
        &mut self,
        path: &'static str,
        answer: impl Fn(Visit) -> Answering + Clone + Send + Sync + 'static,
    ) where
        Answering: Future<Output = Response> + Send + 'static,
    {
        self.0.add(Method::GET, path, Gate::Open, move |browser: Browser, who: Result<Who, Failure>| async move {
            let ours = argo_links::translated(&browser.here);
            match who {
                Ok(_) if ours != browser.here => Redirect::to(&ours.to_string()).into_response(),
                Ok(who) => answer(Visit::new(browser, who)).await,
                Err(_) if browser.wants_stream => StatusCode::UNAUTHORIZED.into_response(),
                Err(failure) => login::demand(&browser, failure),
            }
        });
    }
}
