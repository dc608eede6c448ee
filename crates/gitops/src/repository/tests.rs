use serde_json::{Value, json};
use tiphys_api::json::Json;

use super::*;

fn secret(name: &str, kind: &str, data: Value) -> Secret {
    Secret::from_json(json!({"metadata": {"name": name, "labels": {SECRET_TYPE_LABEL: kind}}, "stringData": data}))
        .unwrap()
}

#[test]
fn a_project_gets_its_own_secret_then_the_shared_one_and_never_anothers() {
    let secrets = [
        secret("a", "repository", json!({"url": "https://git.test/Repo.git", "password": "shared\n"})),
        secret("b", "repository", json!({"url": "https://git.test/repo", "password": "own", "project": "blue"})),
        secret("c", "repository", json!({"url": "git@git.test:private", "password": "own", "project": "blue"})),
    ];
    let all = Repositories::new(&secrets, []);
    let password = |url, project| all.find(url, project).credentials.password.expose().to_owned();
    assert_eq!(password("https://git.test/repo.git", "blue"), "own");
    assert_eq!(password("https://git.test/repo.git", "red"), "shared");
    assert_eq!(password("ssh://git@git.test/private.git", "blue"), "own");
    assert_eq!(password("ssh://git@git.test/private.git", "red"), "");
}

#[test]
fn the_longest_prefix_lends_its_credentials_but_not_to_another_host() {
    let secrets = [
        secret("host", "repo-creds", json!({"url": "https://git.test", "password": "host"})),
        secret("team", "repo-creds", json!({"url": "https://git.test/team", "password": "team"})),
        secret("own", "repository", json!({"url": "https://git.test/team/own", "bearerToken": "token"})),
    ];
    let all = Repositories::new(&secrets, []);
    for (url, password) in [
        ("https://git.test/team/a", "team"),
        ("https://git.test:8443/b", "host"),
        ("https://git.test/team/own", ""),
        ("https://git.test.evil.test/a", ""),
        ("https://git.test:x@evil.test/a", ""),
    ] {
        assert_eq!(all.find(url, "default").credentials.password.expose(), password, "{url}");
    }
}

#[test]
fn a_registry_is_found_by_either_spelling_and_by_a_path_above() {
    let secrets = [secret("r", "repository", json!({"url": "oci://registry.test/team", "password": "p"}))];
    let all = Repositories::new(&secrets, []);
    assert!(!all.find_in_registry("registry.test/team/charts", "default").credentials.is_empty());
    assert!(all.find_in_registry("registry.test/teams", "default").credentials.is_empty());
}

#[test]
fn a_bad_secret_is_reported_and_nothing_prints_a_value() {
    let secrets = [
        secret("bad", "repository", json!({"url": "https://git.test/a", "insecure": "hunter2"})),
        secret("good", "repository", json!({"url": "https://me:hunter2@git.test/b", "password": "hunter2"})),
        secret("other", "cluster", json!({})),
    ];
    let all = Repositories::new(&secrets, []);
    let problems: Vec<_> = all.problems().iter().map(ToString::to_string).collect();
    assert_eq!(problems, ["Secret bad: insecure must be true or false"]);
    assert_eq!(all.all().len(), 1);
    assert!(!format!("{all:?}").contains("hunter2"));
}
