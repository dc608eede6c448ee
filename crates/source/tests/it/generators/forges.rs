//! GitHub, GitLab and Gitea.

use serde_json::{Value, json};

use super::Asker;
use super::server::{Reply, Server};

const BRANCH: &str =
    "{{ .organization }} {{ .repository }} {{ .url }} {{ .branchNormalized }} {{ .short_sha }} {{ .labels }}";
const PULL: &str =
    "{{ .number }} {{ .branch_slug }} {{ .target_branch }} {{ .head_short_sha_7 }} {{ .author }} {{ .labels }}";
const SHA: &str = "0123456789abcdef";
const PULLS: &str = "/api/v3/repos/o/r/pulls";

fn provider(server: &Server, mut fields: Value) -> Value {
    fields["api"] = server.url.as_str().into();
    fields["tokenRef"] = json!({"secretName": "s", "key": "token"});
    fields
}

fn github_pulls(server: &Server) -> Value {
    json!({"pullRequest": {"github": provider(server, json!({"owner": "o", "repo": "r"}))}})
}

fn pull(number: u32, branch: &str, label: &str) -> Value {
    json!({"number": number, "title": "t", "user": {"login": "ann"}, "labels": [{"name": label}],
           "head": {"ref": branch, "sha": SHA}, "base": {"ref": "main"}})
}

#[track_caller]
fn assert_asked(server: &Server, index: usize, parts: &[&str]) {
    let request = &server.requests()[index];
    assert!(parts.iter().all(|part| request.contains(part)), "{request}");
}

#[tokio::test]
async fn github_repositories_are_paged_and_filtered() {
    let server = Server::start().await;
    let repository = |name: &str| {
        json!({"name": name, "owner": {"login": "Org"}, "clone_url": format!("https://{name}"), "default_branch": "main",
               "topics": ["web", "go"], "archived": name == "app-old"})
    };
    let first = Reply::ok(["app-a", "tool", "app-old"].map(repository).into());
    let first =
        first.with("link: <https://elsewhere.invalid/?per_page=100&page=2>; rel=\"next\", <x?page=9>; rel=\"last\"");
    server.on("/api/v3/orgs/org/repos", [first, Reply::ok(["app-bare", "app-empty", "app-z"].map(repository).into())]);
    for name in ["app-a", "tool", "app-old", "app-bare", "app-z"] {
        let main = Reply::ok(json!({"name": "main", "commit": {"sha": SHA}}));
        server.on(&format!("/api/v3/repos/Org/{name}/branches/main"), [main]);
        server.on(
            &format!("/api/v3/repos/Org/{name}/contents/k8s/base"),
            (name != "app-bare").then(|| Reply::ok(json!([]))),
        );
    }
    let generator = json!({"scmProvider": {
        "github": provider(&server, json!({"organization": "org", "excludeArchivedRepos": true})), "cloneProtocol": "https",
        "filters": [{"repositoryMatch": "^app-", "labelMatch": "^go$", "pathsExist": ["k8s/base/"], "pathsDoNotExist": ["skip"]}],
    }});
    let expected = ["a", "z"].map(|name| format!("Org app-{name} https://app-{name} main 01234567 web,go"));
    assert_eq!(Asker::new().texts(generator, BRANCH).await.unwrap(), expected);
    assert_asked(&server, 1, &["per_page=100&page=2 ", "authorization: Bearer hunter2"]);
}

#[tokio::test]
async fn gitlab_projects_and_merge_requests_are_named_by_their_whole_path() {
    let (server, asker) = (Server::start().await, Asker::new());
    let project =
        json!({"path": "p", "namespace": {"full_path": "g/sub"}, "ssh_url_to_repo": "git@p", "tag_list": ["t"]});
    server.on("/api/v4/groups/g%2Fsub/projects", [Reply::ok(json!([project])).with("x-next-page: ")]);
    let branch = |name: &str| Reply::ok(json!([{"name": name, "commit": {"id": SHA}}]));
    server.on(
        "/api/v4/projects/g%2Fsub%2Fp/repository/branches",
        [branch("main").with("x-next-page: 2"), branch("Feat/X")],
    );
    server.on("/api/v4/projects/g%2Fsub%2Fp/repository/tree", [Reply::ok(json!([{"name": "f"}]))]);
    let gitlab = json!({"group": "g/sub", "allBranches": true, "includeSubgroups": true, "includeArchivedRepos": true});
    let gitlab = provider(&server, gitlab);
    let generator =
        json!({"scmProvider": {"gitlab": gitlab, "filters": [{"branchMatch": "^F", "pathsExist": ["k8s"]}]}});
    assert_eq!(asker.texts(generator, BRANCH).await.unwrap(), ["g/sub p git@p feat-x 01234567 t"]);
    assert_asked(&server, 0, &["include_subgroups=true&with_shared=true&per_page", "private-token: hunter2"]);

    let request = json!({"iid": 4, "source_branch": "a_b", "target_branch": "main", "sha": SHA, "labels": ["x"],
                         "author": {"username": "bo"}});
    server.on("/api/v4/projects/g%2Fp/merge_requests", [Reply::ok(json!([request]))]);
    let gitlab = provider(&server, json!({"project": "g/p", "labels": ["x"], "pullRequestState": "opened"}));
    assert_eq!(
        asker.texts(json!({"pullRequest": {"gitlab": gitlab}}), PULL).await.unwrap(),
        ["4 a-b main 0123456 bo [x]"]
    );
    assert_asked(&server, server.requests().len() - 1, &["state=opened&labels=x&"]);
}

#[tokio::test]
async fn gitea_is_read_past_its_first_page() {
    let (server, asker) = (Server::start().await, Asker::new());
    let pages = [
        json!([pull(1, "a", "preview"), pull(2, "b", "other")]),
        json!([pull(3, "wip", "preview"), pull(4, "c", "preview")]),
    ];
    server.on("/api/v1/repos/o/r/pulls", pages.map(|page| Reply::ok(page).with("x-total-count: 4")));
    let gitea = provider(&server, json!({"owner": "o", "repo": "r", "labels": ["preview"]}));
    let generator = json!({"pullRequest": {"gitea": gitea, "filters": [{"branchMatch": "^a$"}, {"branchMatch": "c"}]}});
    let expected = ["1 a main 0123456 ann [preview]", "4 c main 0123456 ann [preview]"];
    assert_eq!(asker.texts(generator, PULL).await.unwrap(), expected);
    assert_asked(&server, 1, &["state=open&limit=100&page=2 ", "authorization: token hunter2"]);

    server
        .on("/api/v1/orgs/o/repos", [Reply::ok(json!([{"name": "r", "ssh_url": "git@r", "default_branch": "main"}]))]);
    server.on("/api/v1/repos/o/r/labels", [Reply::ok(json!([{"name": "bug"}]))]);
    server.on("/api/v1/repos/o/r/branches/main", [Reply::ok(json!({"name": "main", "commit": {"id": SHA}}))]);
    let generator = json!({"scmProvider": {"gitea": provider(&server, json!({"owner": "o"}))}});
    assert_eq!(asker.texts(generator, BRANCH).await.unwrap(), ["o r git@r main 01234567 bug"]);
}

#[tokio::test]
async fn a_list_is_whole_or_an_error() {
    let (server, asker) = (Server::start().await, Asker::new());
    let mut generator = github_pulls(&server);
    asker.refuses(generator.clone(), "the repository o/r was not found").await;
    generator["pullRequest"]["continueOnRepoNotFoundError"] = true.into();
    assert_eq!(asker.texts(generator.clone(), PULL).await.unwrap(), [""; 0]);
    let first = || Reply::ok(json!([pull(1, "a", "x")])).with("link: <x?page=2>; rel=\"next\"");
    let endings = [
        (Reply::status(404), "page 2"),
        (Reply::status(502), "answered 502"),
        (Reply::status(401), "answered 401"),
        (Reply::ok(json!({})), "is not a list"),
        (Reply::ok(json!([{"number": 2}])), "has no head.ref"),
        (Reply::status(403), "answered 403"),
        (Reply::ok(json!([])), "does not follow on"),
        (Reply::ok(json!([pull(1, "a", "x")])), "does not follow on"),
        (Reply::ok(json!([pull(3, "c", "x")])).with("x-total: 2"), "does not follow on"),
        (Reply::ok(json!([pull(2, "b", "x")])).with("link: <x?page=2>; rel=\"next\""), "circle"),
    ];
    for (second, words) in endings {
        server.on(PULLS, [first().with("x-total: 3"), second]);
        asker.refuses(generator.clone(), words).await;
    }
}

#[tokio::test]
async fn a_short_rate_limit_is_sat_out_and_a_long_one_stops_all_requests() {
    let (server, asker) = (Server::start().await, Asker::new());
    let reset = jiff::Timestamp::now().as_second() + 3000;
    let exhausted = Reply::status(403).with("x-ratelimit-remaining: 0").with(&format!("x-ratelimit-reset: {reset}"));
    server.on(PULLS, [Reply::status(429).with("retry-after: 0"), Reply::ok(json!([pull(1, "a", "x")])), exhausted]);
    assert_eq!(asker.texts(github_pulls(&server), "{{ .number }}").await.unwrap(), ["1"]);
    for _ in 0..2 {
        asker.refuses(github_pulls(&server), "rate limit is exceeded until").await;
    }
    assert_eq!(server.requests().len(), 3);
}

#[tokio::test]
async fn a_secondary_rate_limit_with_no_header_stops_all_requests() {
    let (server, asker) = (Server::start().await, Asker::new());
    server.on(PULLS, [Reply::status(403).saying("You have exceeded a secondary rate limit.")]);
    for _ in 0..2 {
        asker.refuses(github_pulls(&server), "rate limit is exceeded until").await;
    }
    assert_eq!(server.requests().len(), 1);
}

#[tokio::test]
async fn a_token_does_not_follow_a_redirect_to_another_server() {
    let (server, other) = (Server::start().await, Server::start().await);
    server
        .on("/api/v4/projects/7/merge_requests", [Reply::status(302).with(&format!("location: {}/moved", other.url))]);
    other.on("/moved", [Reply::ok(json!([]))]);
    let generator = json!({"pullRequest": {"gitlab": provider(&server, json!({"project": "7"}))}});
    Asker::new().texts(generator, PULL).await.unwrap();
    assert!(server.requests()[0].contains("hunter2") && !other.requests()[0].contains("hunter2"));
}
