//! Requests to a code host: its address, the login, and paging.

use std::borrow::Cow;
use std::collections::HashSet;
use std::env;

use reqwest::header::{HeaderMap, HeaderName, LINK};
use reqwest::{Response, Url};
use serde_json::Value;
use tiphys_api::k8s::{ConfigMap, ObjectMeta};
use tiphys_gitops::render::Digest;
use tiphys_gitops::repository::{GitHubApp, Repositories, Repository, Sensitive, TLS_CONFIG_MAP};
use tiphys_gitops::sets::generation::{Forge, ForgeKind, ForgeQuery, Question};

use super::Forges;
use super::rate::number;
use crate::error::{Result, fault};
use crate::web::{self, Access, Request};

const MAX_PAGES: u64 = 1_000;
const MAX_ITEMS: usize = 100_000;
/// Gitea gives at most 50 unless it is set up otherwise.
const PAGE_SIZE: usize = 100;

type Options = [(&'static str, String)];

pub(super) struct Client<'a> {
    forges: &'a Forges,
    kind: ForgeKind,
    base: Url,
    authorization: Option<Sensitive>,
    /// With `repositories`, says whom to trust.
    repository: Repository,
    repositories: Cow<'a, Repositories>,
}

impl<'a> Client<'a> {
    pub(super) async fn new(forges: &'a Forges, query: &ForgeQuery, repositories: &'a Repositories) -> Result<Self> {
        let forge = &query.forge;
        let base = base_url(forge)?;
        let repositories = match forge.certificates.as_str() {
            "" => Cow::Borrowed(repositories),
            certificates => Cow::Owned(trusting(&base, certificates)),
        };
        let repository = Repository { insecure: forge.insecure, ..Repository::default() };
        let mut client = Self { forges, kind: forge.kind, base, authorization: None, repository, repositories };
        let token = match &forge.app {
            Some(app) => client.installation_token(app, &query.question).await?,
            None => own_token(forge),
        };
        client.authorization = Some(token).filter(|token| !token.is_empty()).map(|token| match forge.kind {
            ForgeKind::GitHub => web::bearer(&token),
            ForgeKind::GitLab => token,
            ForgeKind::Gitea => format!("token {}", token.expose()).into(),
        });
        Ok(client)
    }

    pub(super) async fn get(&self, route: &[&str], options: &Options) -> Result<Value> {
        web::read_json(self.send(route, options).await?).await
    }

    /// Succeeds if there is something, however large.
    pub(super) async fn probe(&self, route: &[&str], options: &Options) -> Result<()> {
        web::accept(self.send(route, options).await?).map(drop)
    }

    /// All of a list, or an error: a part of it would have apps deleted.
    pub(super) async fn list(&self, route: &[&str], options: &Options) -> Result<Vec<Value>> {
        let size = (if self.kind == ForgeKind::Gitea { "limit" } else { "per_page" }, PAGE_SIZE.to_string());
        let (mut items, mut page, mut seen, mut first_total) = (Vec::new(), 1, HashSet::new(), None);
        loop {
            let options = [options, &[size.clone(), ("page", page.to_string())]].concat();
            let response = self.send(route, &options).await?;
            let (url, headers) = (web::shown(response.url()), response.headers().clone());
            let found = match web::read_json(response).await {
                Ok(Value::Array(found)) => found,
                Ok(Value::Null) => Vec::new(),
                Ok(_) => return Err(fault!(Invalid, "the answer of {url} is not a list")),
                // Only the first page can say that there is no such list.
                Err(error) if page > 1 => return Err(fault!(Unreachable, "page {page}: {error}")),
                Err(error) => return Err(error),
            };
            let total = number(&headers, "x-total-count").or(number(&headers, "x-total"));
            // An item that comes or goes between two pages shifts the rest, and one may then be on neither.
            let is_shifted = found.iter().any(|item| seen.contains(&Digest::of(&item.to_string())));
            // Gitea takes what the caller may not see out of a page after counting it.
            let is_missing = found.is_empty() && page > 1 && self.kind != ForgeKind::Gitea;
            if is_shifted || is_missing || total.is_some_and(|total| *first_total.get_or_insert(total) != total) {
                return Err(fault!(Unreachable, "page {page} of {url} does not follow on from the one before"));
            }
            let is_short_of_total = self.kind == ForgeKind::Gitea
                && !found.is_empty()
                && total.is_some_and(|total| total > (items.len() + found.len()) as u64);
            seen.extend(found.iter().map(|item| Digest::of(&item.to_string())));
            items.extend(found);
            page = match next_page(&headers).or(is_short_of_total.then_some(page + 1)) {
                None => return Ok(items),
                Some(next) if next <= page => return Err(fault!(Invalid, "the pages of {url} go round in a circle")),
                Some(next) if next > MAX_PAGES || items.len() > MAX_ITEMS => {
                    return Err(fault!(
                        Limit,
                        "{url} lists more than the limit of {MAX_PAGES} pages or {MAX_ITEMS} items"
                    ));
                }
                Some(next) => next,
            };
        }
    }

    async fn send(&self, route: &[&str], options: &Options) -> Result<Response> {
        if let Some(segment) = route.iter().find(|segment| matches!(**segment, "" | "." | "..")) {
            return Err(fault!(Invalid, "{segment:?} cannot be part of the request for {}", route.join("/")));
        }
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(route);
        }
        url.query_pairs_mut().extend_pairs(options.iter().filter(|(_, value)| !value.is_empty()));
        let mut request = Request { authorization: self.authorization.clone(), ..Request::get(url) };
        match self.kind {
            ForgeKind::GitHub => request.accept = "application/vnd.github+json",
            ForgeKind::GitLab => request.authorization_header = HeaderName::from_static("private-token"),
            ForgeKind::Gitea => request.accept = "application/json",
        }
        let caller = Digest::of(&(&self.base, &self.authorization));
        self.forges.embargoes.within_limit(caller, || self.forges.web.send(request.clone(), self.access())).await
    }

    fn access(&self) -> Access<'_> {
        Access { repository: &self.repository, repositories: &self.repositories }
    }

    async fn installation_token(&mut self, app: &GitHubApp, question: &Question) -> Result<Sensitive> {
        if !app.enterprise_url.is_empty() && self.base.as_str() == GITHUB_API {
            self.base = with_api_path(ForgeKind::GitHub, web::parse_url(&app.enterprise_url)?);
        }
        let mut subject = self.base.clone();
        subject.set_path(&match question {
            Question::Repositories { owner, .. } => owner.clone(),
            Question::Labels(repository)
            | Question::Branches(repository)
            | Question::Branch { repository, .. }
            | Question::Path { repository, .. }
            | Question::PullRequests { repository, .. } => repository.to_string(),
        });
        let app = GitHubApp { enterprise_url: self.base.to_string(), ..app.clone() };
        self.forges.github.token(&app, &subject, self.access()).await
    }
}

const GITHUB_API: &str = "https://api.github.com/";

fn base_url(forge: &Forge) -> Result<Url> {
    let url = match (forge.kind, forge.api.expose().trim()) {
        (ForgeKind::GitHub, "") => GITHUB_API,
        (ForgeKind::GitLab, "") => "https://gitlab.com/",
        (ForgeKind::Gitea, "") => return Err(fault!(Invalid, "gitea needs the address of the server in `api`")),
        (_, url) => url,
    };
    Ok(with_api_path(forge.kind, web::parse_url(url)?))
}

/// Users give a server's address with or without the path of its API.
fn with_api_path(kind: ForgeKind, mut url: Url) -> Url {
    let host = url.host_str().unwrap_or_default();
    let suffix = match kind {
        ForgeKind::GitHub if host.starts_with("api.") || host.contains(".api.") => "",
        ForgeKind::GitHub => "/api/v3",
        ForgeKind::GitLab => "/api/v4",
        ForgeKind::Gitea => "/api/v1",
    };
    let path = url.path().trim_end_matches('/');
    let path = format!("{}{suffix}/", path.strip_suffix(suffix).unwrap_or(path));
    url.set_path(&path);
    url
}

/// A token in the environment is for the public host alone, since a set may name any other.
fn own_token(forge: &Forge) -> Sensitive {
    let variable = match forge.kind {
        _ if !forge.token.is_empty() || !forge.api.is_empty() => return forge.token.clone(),
        ForgeKind::GitHub => env::var("GITHUB_TOKEN").ok(),
        ForgeKind::GitLab => env::var("GITLAB_TOKEN").ok(),
        ForgeKind::Gitea => None,
    };
    variable.unwrap_or_default().into()
}

fn trusting(server: &Url, certificates: &str) -> Repositories {
    let metadata = ObjectMeta { name: Some(TLS_CONFIG_MAP.to_owned()), ..ObjectMeta::default() };
    let data = [(server.host_str().unwrap_or_default().to_owned(), certificates.to_owned())];
    Repositories::new([], [&ConfigMap { metadata, data: Some(data.into()), ..ConfigMap::default() }])
}

/// Only the number is taken from a link, so the token cannot be led to another address.
fn next_page(headers: &HeaderMap) -> Option<u64> {
    let links = headers.get_all(LINK).iter().filter_map(|value| value.to_str().ok()).flat_map(|all| all.split('<'));
    let next = links.filter_map(|link| link.split_once('>')).find(|(_, relation)| relation.contains("next"));
    // A link with no number is no end of the list; page 0 has it reported.
    let linked = next.map(|(url, _)| url.split(['?', '&']).find_map(|it| it.strip_prefix("page=")?.parse().ok()));
    number(headers, "x-next-page").or(linked.map(Option::unwrap_or_default))
}
