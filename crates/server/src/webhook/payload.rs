//! The few fields that we need of each forge's payloads. The rest is skipped unread, so it takes no memory.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tiphys_gitops::announcement::{Announcement, Forge, PullRequest, Push};

use super::sender::{Delivery, Sender};

/// What changes nothing that a generator reads of a pull request.
const IDLE_ACTIONS: [&str; 10] = [
    "approval",
    "approved",
    "assigned",
    "demilestoned",
    "milestoned",
    "review_request_removed",
    "review_requested",
    "unapproval",
    "unapproved",
    "unassigned",
];

/// `None` for an event that can change no app or set.
pub(super) fn parse(delivery: &Delivery<'_>, body: &[u8]) -> Result<Option<Announcement>, String> {
    let push = match (delivery.sender, delivery.event) {
        (Sender::GitHub | Sender::Gitea, "push") | (Sender::GitLab, "Push Hook" | "Tag Push Hook") => {
            read::<Common>(body)?.into_push()
        }
        (Sender::GitLab, "System Hook") => match read::<Common>(body)? {
            event if event.ref_.is_some() => event.into_push(),
            event if event.object_attributes.is_some() => return Ok(event.into_pull_request(Forge::GitLab)),
            _ => return Ok(None),
        },
        (Sender::BitbucketCloud, "repo:push") => read::<Cloud>(body)?.into_push(),
        (Sender::BitbucketServer, "repo:refs_changed") => read::<DataCenter>(body)?.into_push(),
        (Sender::GitHub, "pull_request") => return Ok(read::<Common>(body)?.into_pull_request(Forge::GitHub)),
        (Sender::Gitea, "pull_request") => return Ok(read::<Common>(body)?.into_pull_request(Forge::Gitea)),
        (Sender::GitLab, "Merge Request Hook") => return Ok(read::<Common>(body)?.into_pull_request(Forge::GitLab)),
        _ => return Ok(None),
    };
    if push.urls.is_empty() || push.refs.is_empty() {
        return Err("the push names no repository, or no branch or tag".to_owned());
    }
    Ok(Some(Announcement::Push(push)))
}

/// GitHub and Gitea can also send a form, whose one field is the JSON.
pub(super) fn json_of(body: &[u8]) -> Cow<'_, [u8]> {
    body.strip_prefix(b"payload=").map_or(Cow::Borrowed(body), |form| {
        let spaced: Vec<_> = form.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
        percent_encoding::percent_decode(&spaced).collect()
    })
}

fn read<T: DeserializeOwned>(body: &[u8]) -> Result<T, String> {
    // Not the error's text, which may quote any amount of the payload.
    serde_json::from_slice(&json_of(body))
        .map_err(|error| format!("it is not this event's JSON, at line {} column {}", error.line(), error.column()))
}

/// GitHub, Gitea and GitLab.
#[derive(Deserialize)]
struct Common {
    #[serde(rename = "ref")]
    ref_: Option<String>,
    action: Option<String>,
    object_attributes: Option<MergeRequest>,
    /// GitLab's `repository` is a deprecated part of this.
    project: Option<Repository>,
    repository: Option<Repository>,
}

#[derive(Deserialize)]
struct MergeRequest {
    action: Option<String>,
}

#[derive(Default, Deserialize)]
struct Repository {
    id: Option<u64>,
    #[serde(alias = "path_with_namespace")]
    full_name: Option<String>,
    #[serde(alias = "web_url")]
    html_url: Option<String>,
    #[serde(alias = "git_http_url")]
    clone_url: Option<String>,
    ssh_url: Option<String>,
    git_ssh_url: Option<String>,
    default_branch: Option<String>,
}

impl Common {
    fn into_push(self) -> Push {
        let Repository { html_url, clone_url, ssh_url, git_ssh_url, default_branch, .. } =
            self.project.or(self.repository).unwrap_or_default();
        let urls = [html_url, clone_url, ssh_url, git_ssh_url].into_iter().flatten().filter(|url| !url.is_empty());
        Push { urls: urls.collect(), refs: self.ref_.into_iter().collect(), default_branch }
    }

    fn into_pull_request(self, forge: Forge) -> Option<Announcement> {
        let action = self.action.or(self.object_attributes.and_then(|request| request.action));
        let repository = self.project.or(self.repository)?;
        let names = repository.full_name.into_iter().chain(repository.id.map(|id| id.to_string())).collect();
        let request = PullRequest { forge, url: repository.html_url?, names };
        (!IDLE_ACTIONS.contains(&action.as_deref().unwrap_or_default())).then_some(Announcement::PullRequest(request))
    }
}

#[derive(Deserialize)]
struct Linked<T> {
    links: T,
}

#[derive(Deserialize)]
struct Link {
    href: String,
}

#[derive(Deserialize)]
struct Cloud {
    repository: Linked<CloudLinks>,
    push: CloudPush,
}

#[derive(Deserialize)]
struct CloudLinks {
    html: Link,
}

#[derive(Deserialize)]
struct CloudPush {
    changes: Vec<CloudChange>,
}

#[derive(Deserialize)]
struct CloudChange {
    /// Null when it is deleted.
    new: Option<CloudRef>,
    old: Option<CloudRef>,
}

#[derive(Deserialize)]
struct CloudRef {
    #[serde(rename = "type", default)]
    type_: String,
    name: String,
}

impl Cloud {
    fn into_push(self) -> Push {
        let moved = self.push.changes.into_iter().filter_map(|change| change.new.or(change.old));
        let in_full =
            |it: CloudRef| format!("refs/{}/{}", if it.type_.ends_with("tag") { "tags" } else { "heads" }, it.name);
        Push { urls: vec![self.repository.links.html.href], refs: moved.map(in_full).collect(), default_branch: None }
    }
}

#[derive(Deserialize)]
struct DataCenter {
    repository: Linked<DataCenterLinks>,
    changes: Vec<DataCenterChange>,
}

#[derive(Deserialize)]
struct DataCenterLinks {
    clone: Vec<Link>,
}

#[derive(Deserialize)]
struct DataCenterChange {
    #[serde(rename = "ref")]
    ref_: DataCenterRef,
}

#[derive(Deserialize)]
struct DataCenterRef {
    id: String,
}

impl DataCenter {
    fn into_push(self) -> Push {
        let urls = self.repository.links.clone.into_iter().map(|link| link.href).collect();
        Push { urls, refs: self.changes.into_iter().map(|change| change.ref_.id).collect(), default_branch: None }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parsed(headers: &[(&'static str, &str)], body: impl ToString) -> Result<Option<Announcement>, String> {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        parse(&Delivery::of(&headers).unwrap(), body.to_string().as_bytes())
    }

    fn push(refs: &[&str], default_branch: Option<&str>) -> Result<Option<Announcement>, String> {
        let (refs, default_branch) = (refs.iter().map(|&name| name.into()).collect(), default_branch.map(Into::into));
        Ok(Some(Announcement::Push(Push { urls: vec!["u".into()], refs, default_branch })))
    }

    #[test]
    fn each_forges_push_gives_its_repository_and_all_its_refs() {
        let github = json!({"ref": "refs/heads/a", "repository": {"html_url": "u", "default_branch": "a b"}});
        assert_eq!(parsed(&[("x-github-event", "push")], &github), push(&["refs/heads/a"], Some("a b")));
        let form = format!("payload={}", github.to_string().replace('"', "%22").replace(' ', "+"));
        assert_eq!(parsed(&[("x-gitea-event", "push")], form), push(&["refs/heads/a"], Some("a b")));
        let gitlab = json!({"ref": "refs/tags/t", "project": {"web_url": "u"}, "repository": {"git_http_url": "v"}});
        assert_eq!(parsed(&[("x-gitlab-event", "Tag Push Hook")], gitlab), push(&["refs/tags/t"], None));

        let both = push(&["refs/heads/a", "refs/tags/t"], None);
        let changes =
            json!([{"new": {"type": "branch", "name": "a"}}, {"new": null, "old": {"type": "tag", "name": "t"}}]);
        let cloud = json!({"repository": {"links": {"html": {"href": "u"}}}, "push": {"changes": changes}});
        assert_eq!(parsed(&[("x-hook-uuid", "1"), ("x-event-key", "repo:push")], cloud), both);
        let changes = json!([{"ref": {"id": "refs/heads/a"}}, {"ref": {"id": "refs/tags/t"}}]);
        let server = json!({"repository": {"links": {"clone": [{"href": "u"}]}}, "changes": changes});
        assert_eq!(parsed(&[("x-event-key", "repo:refs_changed")], server), both);
    }

    #[test]
    fn a_merge_request_counts_unless_it_was_only_approved() {
        let event = |action| {
            let project = json!({"id": 7, "web_url": "u", "path_with_namespace": "a/b"});
            parsed(
                &[("x-gitlab-event", "Merge Request Hook")],
                json!({"project": project, "object_attributes": {"action": action}}),
            )
        };
        let request = PullRequest { forge: Forge::GitLab, url: "u".into(), names: vec!["a/b".into(), "7".into()] };
        assert_eq!([event("open"), event("approved")], [Ok(Some(Announcement::PullRequest(request))), Ok(None)]);
    }

    #[test]
    fn a_malformed_push_is_refused_without_being_quoted() {
        for body in ["", "{}", r#"{"repository": "private"}"#, &"[".repeat(100_000)] {
            assert!(!parsed(&[("x-github-event", "push")], body).unwrap_err().contains("private"));
        }
        assert_eq!(parsed(&[("x-github-event", "ping")], "{}"), Ok(None));
    }
}
