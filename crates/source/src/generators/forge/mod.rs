//! What GitHub, GitLab and Gitea are asked, and how their answers are read. Gitea's API is modelled on GitHub's.

mod client;
mod rate;

use std::sync::Arc;

use serde_json::Value;
use tiphys_gitops::repository::Repositories;
use tiphys_gitops::sets::generation::{
    Answer, Branch, ForgeKind, ForgeQuery, HostedRepository, PullRequest, Question, RepositoryName,
};

use self::client::Client;
use self::rate::Embargoes;
use crate::error::{Result, SourceErrorKind, fault};
use crate::git::GitHub;
use crate::web::Web;

pub(crate) struct Forges {
    web: Arc<Web>,
    github: GitHub,
    embargoes: Embargoes,
}

impl Forges {
    pub(crate) fn new(web: Arc<Web>) -> Self {
        Self { github: GitHub::new(Arc::clone(&web)), web, embargoes: Embargoes::new() }
    }

    pub(super) async fn ask(&self, query: &ForgeQuery, repositories: &Repositories) -> Result<Answer> {
        let client = Client::new(self, query, repositories).await?;
        let kind = query.forge.kind;
        Ok(match &query.question {
            Question::Repositories { owner, options } => {
                let route =
                    if kind == ForgeKind::GitLab { ["groups", owner, "projects"] } else { ["orgs", owner, "repos"] };
                Answer::Repositories(each(client.list(&route, options).await?, |it| repository(kind, owner, it))?)
            }
            Question::Labels(repository) => {
                let labels = client.list(&Route::to(kind, repository).then(&["labels"]), &[]).await?;
                Answer::Names(each(labels, |label| text(label, "/name"))?)
            }
            Question::Branches(repository) => {
                let branches = client.list(&Route::to_content(kind, repository).then(&["branches"]), &[]).await;
                // GitLab has no branches to list for a project whose repository is turned off.
                let branches =
                    if kind == ForgeKind::GitLab { unless_absent(branches)?.unwrap_or_default() } else { branches? };
                Answer::Branches(each(branches, |it| branch(kind, it))?)
            }
            Question::Branch { repository, branch: name } => {
                let found = client.get(&Route::to_content(kind, repository).then(&["branches", name]), &[]).await;
                Answer::Branches(each(Vec::from_iter(unless_absent(found)?), |it| branch(kind, it))?)
            }
            Question::Path { repository, branch, path } => {
                Answer::Exists(has_path(&client, kind, repository, branch, path).await?)
            }
            Question::PullRequests { repository, options } => {
                let noun = if kind == ForgeKind::GitLab { "merge_requests" } else { "pulls" };
                let pulls = unless_absent(client.list(&Route::to(kind, repository).then(&[noun]), options).await)?;
                Answer::PullRequests(pulls.map(|pulls| each(pulls, |it| pull_request(kind, it))).transpose()?)
            }
        })
    }
}

/// The segments of a path, before they are escaped.
struct Route(Vec<String>);

impl Route {
    fn to(kind: ForgeKind, repository: &RepositoryName) -> Self {
        Self(match kind {
            ForgeKind::GitLab => vec!["projects".to_owned(), repository.to_string()],
            ForgeKind::GitHub | ForgeKind::Gitea => {
                vec!["repos".to_owned(), repository.owner.clone(), repository.name.clone()]
            }
        })
    }

    fn to_content(kind: ForgeKind, repository: &RepositoryName) -> Self {
        let mut route = Self::to(kind, repository);
        route.0.extend((kind == ForgeKind::GitLab).then(|| "repository".to_owned()));
        route
    }

    fn then<'a>(&'a self, rest: &[&'a str]) -> Vec<&'a str> {
        self.0.iter().map(String::as_str).chain(rest.iter().copied()).collect()
    }
}

async fn has_path(client: &Client<'_>, kind: ForgeKind, of: &RepositoryName, branch: &str, path: &str) -> Result<bool> {
    let (route, reference) = (Route::to_content(kind, of), ("ref", branch.to_owned()));
    let at_branch = std::slice::from_ref(&reference);
    if kind != ForgeKind::GitLab {
        let segments: Vec<_> = ["contents"].into_iter().chain(path.split('/')).collect();
        return Ok(unless_absent(client.probe(&route.then(&segments), at_branch).await)?.is_some());
    }
    if unless_absent(client.probe(&route.then(&["files", path]), at_branch).await)?.is_some() {
        return Ok(true);
    }
    // Older versions of GitLab list a folder that is not there as empty.
    let tree = client.get(&route.then(&["tree"]), &[reference.clone(), ("path", path.to_owned())]).await;
    Ok(unless_absent(tree)?.is_some_and(|entries| !entries[0].is_null()))
}

fn unless_absent<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind == SourceErrorKind::UnknownRevision => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn each<T>(items: Vec<Value>, read: impl Fn(&Value) -> Result<T>) -> Result<Vec<T>> {
    items.iter().map(read).collect()
}

fn repository(kind: ForgeKind, asked_owner: &str, item: &Value) -> Result<HostedRepository> {
    let (name, ssh_url, https_url) = match kind {
        ForgeKind::GitHub => ("/name", "/ssh_url", "/clone_url"),
        ForgeKind::GitLab => ("/path", "/ssh_url_to_repo", "/http_url_to_repo"),
        ForgeKind::Gitea => ("/name", "/ssh_url", "/html_url"),
    };
    let owner = match kind {
        ForgeKind::GitHub => text(item, "/owner/login")?,
        ForgeKind::GitLab => text(item, "/namespace/full_path")?,
        ForgeKind::Gitea => asked_owner.to_owned(),
    };
    let topics = names(&item["topics"]);
    Ok(HostedRepository {
        name: RepositoryName { owner, name: text(item, name)? },
        id: item["id"].as_i64().unwrap_or_default(),
        ssh_url: text(item, ssh_url).unwrap_or_default(),
        https_url: text(item, https_url).unwrap_or_default(),
        default_branch: text(item, "/default_branch").unwrap_or_default(),
        labels: if topics.is_empty() { names(&item["tag_list"]) } else { topics },
        is_archived: item["archived"] == true,
    })
}

fn branch(kind: ForgeKind, item: &Value) -> Result<Branch> {
    let sha = if kind == ForgeKind::GitHub { "/commit/sha" } else { "/commit/id" };
    Ok(Branch { name: text(item, "/name")?, sha: text(item, sha)? })
}

fn pull_request(kind: ForgeKind, item: &Value) -> Result<PullRequest> {
    let [number, author, branch, sha, target] = match kind {
        ForgeKind::GitLab => ["iid", "/author/username", "/source_branch", "/sha", "/target_branch"],
        ForgeKind::GitHub | ForgeKind::Gitea => ["number", "/user/login", "/head/ref", "/head/sha", "/base/ref"],
    };
    Ok(PullRequest {
        number: item[number].as_i64().ok_or_else(|| fault!(Invalid, "a pull request in the answer has no {number}"))?,
        title: text(item, "/title").unwrap_or_default(),
        // The account may have been deleted.
        author: text(item, author).unwrap_or_default(),
        head: Branch { name: text(item, branch)?, sha: text(item, sha).unwrap_or_default() },
        target_branch: text(item, target)?,
        labels: names(&item["labels"]),
    })
}

fn text(item: &Value, pointer: &str) -> Result<String> {
    let found = item.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
    found.ok_or_else(|| fault!(Invalid, "an item in the provider's answer has no {}", pointer[1..].replace('/', ".")))
}

/// Of a list of strings, or of objects that have a name.
fn names(list: &Value) -> Vec<String> {
    let items = list.as_array().into_iter().flatten();
    items.filter_map(|item| item.as_str().or(item["name"].as_str())).map(str::to_owned).collect()
}
