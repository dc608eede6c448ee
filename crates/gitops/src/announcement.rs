//! What a forge announces by webhook, and which apps and sets it concerns.
//!
//! An announcement only ever causes a refresh, so where it leaves a doubt the answer is yes.

use tiphys_api::cd::{Application, ApplicationSet, ApplicationSetGenerator, PullRequestGenerator};
use tiphys_template::Constraint;

/// Stands for the part of a text that a template fills in.
const HOLE: char = '\0';

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Announcement {
    Push(Push),
    PullRequest(PullRequest),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Push {
    /// Each way that the forge spells the repository.
    pub urls: Vec<String>,
    /// In full, as `refs/heads/main`.
    pub refs: Vec<String>,
    /// Bitbucket does not say.
    pub default_branch: Option<String>,
}

/// One was opened, closed or changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PullRequest {
    pub forge: Forge,
    /// The repository's page.
    pub url: String,
    /// `owner/name`, and on GitLab also the project's number.
    pub names: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Forge {
    GitHub,
    GitLab,
    Gitea,
}

impl Announcement {
    pub fn concerns_app(&self, app: &Application) -> bool {
        let Self::Push(push) = self else { return false };
        let mut sources = app.spec.all_sources().iter().filter(|source| source.chart.is_empty());
        sources.any(|source| push.is_to(&source.repo_url) && push.moves(&source.target_revision, &source.tag_prefix))
    }

    pub fn concerns_set(&self, set: &ApplicationSet) -> bool {
        set.spec.all_generators().into_iter().any(|generator| self.concerns_generator(generator))
    }

    fn concerns_generator(&self, generator: &ApplicationSetGenerator) -> bool {
        // What a plugin reads cannot be known. Argo CD refreshes it on every event, and users rely on that.
        generator.plugin.is_some()
            || match self {
                Self::Push(push) => {
                    generator.git.as_ref().is_some_and(|git| push.is_to(&git.repo_url) && push.moves(&git.revision, ""))
                }
                Self::PullRequest(request) => {
                    generator.pull_request.as_ref().is_some_and(|it| request.is_listed_by(it))
                }
            }
    }
}

impl Push {
    fn is_to(&self, repo_url: &str) -> bool {
        let pattern = place(&with_hole(repo_url));
        self.urls.iter().any(|url| fits(&pattern, &place(url)))
    }

    fn moves(&self, revision: &str, tag_prefix: &str) -> bool {
        if matches!(revision, "" | "HEAD") {
            let is_default = |name: &str| self.default_branch.as_ref().is_none_or(|default| default == name);
            return self.refs.iter().filter_map(|name| name.strip_prefix("refs/heads/")).any(is_default);
        }
        let (pattern, range) = (with_hole(revision), Constraint::parse(revision));
        self.refs.iter().any(|name| {
            let spellings = ["", "refs/", "refs/heads/", "refs/tags/"].map(|prefix| name.strip_prefix(prefix));
            let version = name.strip_prefix("refs/tags/").and_then(|tag| tag.strip_prefix(tag_prefix));
            spellings.into_iter().flatten().any(|spelling| fits(&pattern, spelling))
                || range.as_ref().is_some_and(|range| range.highest(version).is_some())
        })
    }
}

impl PullRequest {
    fn is_listed_by(&self, generator: &PullRequestGenerator) -> bool {
        let (listed, usual_host) = match self.forge {
            Forge::GitHub => {
                (generator.github.as_ref().map(|it| (&it.api, format!("{}/{}", it.owner, it.repo))), "github.com")
            }
            Forge::GitLab => (generator.gitlab.as_ref().map(|it| (&it.api, it.project.clone())), "gitlab.com"),
            Forge::Gitea => (generator.gitea.as_ref().map(|it| (&it.api, format!("{}/{}", it.owner, it.repo))), ""),
        };
        let Some((api, name)) = listed else { return false };
        let host = |url: &str| place(url).split('/').next().unwrap_or_default().trim_start_matches("api.").to_owned();
        let name = with_hole(&name).to_lowercase();
        fits(&host(&with_hole(if api.is_empty() { usual_host } else { api })), &host(&self.url))
            && self.names.iter().any(|known| fits(&name, &known.to_lowercase()))
    }
}

/// `host/path`, which a repository's web, HTTPS and SSH addresses share.
fn place(url: &str) -> String {
    let url = url.trim().to_lowercase();
    let (authority, path) = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/').unwrap_or((rest, "")),
        None => url.split_once([':', '/']).unwrap_or((&url, "")),
    };
    let host = authority.rsplit('@').next().unwrap_or_default();
    let host = host.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).map_or(host, |(host, _)| host);
    // GitHub and GitLab serve SSH on port 443 under these.
    let host = host.strip_prefix("ssh.").or(host.strip_prefix("altssh.")).unwrap_or(host);
    let path = path.trim_matches('/');
    format!("{host}/{}", path.strip_suffix(".git").unwrap_or(path)).trim_end_matches('/').to_owned()
}

/// The second generator of a matrix may be filled in with any of the first one's values.
fn with_hole(text: &str) -> String {
    let around = text.split_once("{{").and_then(|(before, rest)| Some((before, rest.rsplit_once("}}")?.1)));
    around.map_or_else(|| text.to_owned(), |(before, after)| format!("{before}{HOLE}{after}"))
}

fn fits(pattern: &str, text: &str) -> bool {
    let Some((before, after)) = pattern.split_once(HOLE) else { return pattern == text };
    text.strip_prefix(before).is_some_and(|rest| rest.ends_with(after))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use tiphys_api::json::Json;

    use super::*;

    const PAGE: &str = "https://github.com/Acme/shop";

    fn push(name: &str) -> Announcement {
        Announcement::Push(Push {
            urls: vec![PAGE.into()],
            refs: vec![name.into()],
            default_branch: Some("main".into()),
        })
    }

    fn app(source: &Value) -> Application {
        Application::from_json(json!({"spec": {"sources": [{"repoURL": "https://other.test/a"}, source]}})).unwrap()
    }

    fn set(generator: &Value) -> ApplicationSet {
        let matrix = json!({"matrix": {"generators": [{"list": {"elements": []}}, generator]}});
        ApplicationSet::from_json(json!({"spec": {"generators": [matrix]}})).unwrap()
    }

    #[test]
    fn a_repository_is_known_in_every_spelling_and_only_itself() {
        let is_concerned = |url: &str| push("refs/heads/main").concerns_app(&app(&json!({"repoURL": url})));
        let same = [
            "https://user:pass@github.com:443/acme/shop.git/",
            "git@github.com:acme/shop.git",
            "ssh://git@ssh.github.com:443/acme/shop",
        ];
        assert_eq!(same.map(is_concerned), [true; 3]);
        let others = ["https://github.com/acme/shop-2", "https://github.com.test/acme/shop", "git@github.com:shop", ""];
        assert_eq!(others.map(is_concerned), [false; 4]);
    }

    #[test]
    fn a_push_concerns_the_revisions_that_it_can_move() {
        for (revision, prefix, moving, other) in [
            ("HEAD", "", "refs/heads/main", "refs/tags/main"),
            ("", "", "refs/heads/main", "refs/heads/dev"),
            ("release/1", "", "refs/heads/release/1", "refs/heads/1"),
            ("refs/tags/stable", "", "refs/tags/stable", "refs/heads/stable"),
            ("1.x", "", "refs/tags/v1.4.0", "refs/tags/v2.0.0"),
            (">=1.0.0", "shop/", "refs/tags/shop/1.2.0", "refs/tags/cart/1.2.0"),
        ] {
            let app = app(&json!({"repoURL": PAGE, "targetRevision": revision, "tagPrefix": prefix}));
            assert!(push(moving).concerns_app(&app) && !push(other).concerns_app(&app), "{revision}");
        }
    }

    #[test]
    fn a_nested_generator_is_concerned_if_its_tags_could_name_the_push() {
        let git = |url: &str, revision: &str| set(&json!({"git": {"repoURL": url, "revision": revision}}));
        let push = push("refs/heads/dev");
        assert!(push.concerns_set(&git("git@github.com:acme/{{ .name }}.git", "dev")));
        assert!(push.concerns_set(&git("{{url}}", "{{branch}}")));
        assert!(!push.concerns_set(&git("https://github.com/other/{{name}}", "dev")));
        assert!(!push.concerns_set(&git(PAGE, "release-{{branch}}")));
    }

    #[test]
    fn a_pull_request_concerns_the_generators_that_list_its_repository() {
        let event = |forge, url: &str| {
            Announcement::PullRequest(PullRequest {
                forge,
                url: url.into(),
                names: vec!["Acme/shop".into(), "7".into()],
            })
        };
        let github =
            |api: &str| set(&json!({"pullRequest": {"github": {"owner": "acme", "repo": "shop", "api": api}}}));
        assert!(event(Forge::GitHub, PAGE).concerns_set(&github("")));
        assert!(event(Forge::GitHub, PAGE).concerns_set(&github("https://api.github.com/")));
        assert!(!event(Forge::GitHub, PAGE).concerns_set(&github("https://git.acme.test/api/v3")));
        assert!(!event(Forge::Gitea, PAGE).concerns_set(&github("")));
        let gitlab = set(&json!({"pullRequest": {"gitlab": {"project": "7"}}}));
        assert!(event(Forge::GitLab, "https://gitlab.com/acme/shop").concerns_set(&gitlab));
        assert!(!push("refs/heads/main").concerns_set(&gitlab));
    }
}
