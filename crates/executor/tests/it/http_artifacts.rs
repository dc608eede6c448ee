use serde_json::json;

use crate::server::{Server, answer};
use crate::step::{Run, Step, secret};

#[tokio::test]
async fn a_download_carries_its_headers_and_login_but_the_login_stays_with_its_host() {
    let other = Server::start([answer("200 OK", "text")]).await;
    let to_other_host = format!("302 Found\r\nLocation: http://localhost:{}/last", other.port);
    let server = Server::start([answer("301 Moved\r\nLocation: next", ""), answer(&to_other_host, "")]).await;
    let http = json!({
        "url": server.url("/dir/first"),
        "headers": [{"name": "X-Team", "value": "blue"}],
        "auth": {"basicAuth": {"usernameSecret": secret("user"), "passwordSecret": secret("pass")}},
    });
    assert_eq!(Run::new().load(json!({"http": http})).await.unwrap().read("in"), "text");
    let (second, last) = (&server.seen()[1], &other.seen()[0]);
    assert_eq!((second.line.as_str(), second.header("Authorization")), ("GET /dir/next", Some("Basic dXNlcjpwYXNz")));
    assert_eq!((last.header("X-Team"), last.header("Authorization")), (Some("blue"), None));
}

#[tokio::test]
async fn a_download_starts_over_after_a_server_error_or_a_broken_connection() {
    let mut cut_short = answer("200 OK", "a long first attempt");
    cut_short.pop();
    let server = Server::start([answer("503 Busy", ""), cut_short, answer("200 OK", "whole")]).await;
    assert_eq!(Run::new().load(json!({"http": {"url": server.url("/")}})).await.unwrap().read("in"), "whole");
}

#[tokio::test]
async fn retries_and_redirects_are_bounded() {
    for (head, requests, cause) in [("500 Oops", 4, "500 Internal"), ("302 Found\r\nLocation: /", 11, "10 redirects")] {
        let server = Server::start(vec![answer(head, ""); 20]).await;
        let error = Run::new().load(json!({"http": {"url": server.url("/")}})).await.unwrap_err();
        assert!(error.contains(cause), "{error}");
        assert_eq!(server.seen().len(), requests);
    }
}

#[tokio::test]
async fn an_optional_download_tolerates_only_a_404() {
    let server = Server::start([answer("404 Not Found", ""), answer("403 Forbidden", "")]).await;
    let optional = json!({"optional": true, "http": {"url": server.url("/file?signature=private")}});
    assert!(Run::new().load(optional.clone()).await.unwrap().list("/").is_empty());
    assert_eq!(
        Run::new().load(optional).await.unwrap_err(),
        format!(
            "artifact input failed to load: loading content from {} failed with reason: 403 Forbidden",
            server.url("/file")
        )
    );
}

#[tokio::test]
async fn oauth2_offers_its_credentials_in_the_header_and_then_in_the_form() {
    let token = answer("200 OK", r#"{"access_token": "granted", "token_type": "bearer"}"#);
    let server = Server::start([answer("401 No", ""), token, answer("200 OK", "text")]).await;
    let oauth2 = json!({
        "clientIDSecret": secret("id"), "clientSecretSecret": secret("a&b"), "tokenURLSecret": secret(&server.url("/token")),
        "scopes": ["read", "list"], "endpointParams": [{"key": "audience", "value": "x=y"}],
    });
    Run::new().load(json!({"http": {"url": server.url("/file"), "auth": {"oauth2": oauth2}}})).await.unwrap();
    let seen = server.seen();
    let form = "grant_type=client_credentials&scope=read+list&audience=x%3Dy";
    assert_eq!(
        (seen[0].header("Authorization"), seen[0].body.as_slice()),
        (Some("Basic aWQ6YSUyNmI="), form.as_bytes())
    );
    assert_eq!(seen[1].body, format!("{form}&client_id=id&client_secret=a%26b").as_bytes());
    assert_eq!((seen[2].line.as_str(), seen[2].header("Authorization")), ("GET /file", Some("Bearer granted")));
}

#[tokio::test]
async fn a_faulty_request_is_refused_before_it_is_sent() {
    let server = Server::start([answer("200 OK", "")]).await;
    let url = server.url("/");
    let unknown = json!({"name": "absent", "key": "k"});
    for (http, cause) in [
        (json!({"url": url, "auth": {"basicAuth": {"usernameSecret": secret("u")}}}), "auth.basicAuth is incomplete"),
        (json!({"url": url, "auth": {"basicAuth": {"usernameSecret": unknown}}}), "secret \"absent\" not found"),
        (json!({"url": url, "headers": [{"name": "A", "value": "b\r\nC: d"}]}), "header \"A\""),
        (json!({"url": url.replace("http", "ftp")}), "unsupported protocol scheme"),
    ] {
        let error = Run::new().load(json!({"http": http})).await.unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    assert!(server.seen().is_empty());
}

#[tokio::test]
async fn an_upload_is_sent_again_after_a_307_and_can_be_downloaded() {
    let (run, maker) = (Run::new(), Step::new().with("out/file", "text"));
    let server = Server::start([answer("307 Here\r\nLocation: /node", ""), answer("201 Created", "")]).await;
    run.save(&maker, json!({"name": "a", "path": "/out", "http": {"url": server.url("/a.tgz")}})).await.unwrap();
    let stored = server.seen().remove(1);
    assert_eq!(stored.line, "PUT /node");
    assert!(run.home.list("artifacts").is_empty());

    let server = Server::start([answer("200 OK", stored.body)]).await;
    assert_eq!(run.load(json!({"http": {"url": server.url("/")}})).await.unwrap().read("in/file"), "text");
}

#[tokio::test]
async fn an_upload_that_is_redirected_to_a_login_page_fails() {
    let server = Server::start([answer("302 Found\r\nLocation: /login", ""), answer("200 OK", "")]).await;
    let artifact = json!({"name": "a", "path": "/out", "http": {"url": server.url("/a")}});
    assert!(Run::new().save(&Step::new().with("out", ""), artifact).await.unwrap_err().ends_with("302 Found"));
}

#[tokio::test]
async fn an_archive_location_on_the_web_takes_the_outputs_that_name_no_store() {
    let server = Server::start([answer("200 OK", "")]).await;
    let template = json!({
        "archiveLocation": {"http": {"url": server.url("/runs")}},
        "outputs": {"artifacts": [{"name": "a", "path": "/my file", "archive": {"none": {}}}]},
    });
    assert!(Run::new().collect(&Step::new().with("my file", "text"), template).await.error.is_none());
    let stored = server.seen().remove(0);
    assert_eq!((stored.line.as_str(), stored.body.as_slice()), ("PUT /runs/my%20file", "text".as_bytes()));
}
