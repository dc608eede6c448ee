//! Azure Blob Storage and its identities, on loopback.

use serde_json::{Value, json};

use crate::bucket_mock::{self, FOUND, check_store};
use crate::server::{Server, answer};
use crate::step::{Run, Step, secret, with};

fn at(server: &Server, blob: &str, access: Value) -> Value {
    json!({"azure": with(json!({"endpoint": server.url("/account/"), "container": "box", "blob": blob}), access)})
}

fn key(key: &str) -> Value {
    json!({"accountKeySecret": secret(key)})
}

#[tokio::test]
async fn files_and_folders_are_saved_loaded_and_listed_with_an_account_key() {
    let (server, run) = (bucket_mock::start("/account/box").await, Run::new());
    check_store(&run, |blob| at(&server, blob, key("a2V5\n"))).await;
    assert_eq!(run.list(at(&server, "tree-large", key("a2V5"))).await.unwrap(), json!(["tree-large"]));
    assert!(server.seen().iter().all(|seen| seen.header("Authorization").unwrap().starts_with("SharedKey account:")));
}

#[tokio::test]
async fn a_shared_access_signature_is_in_the_query_and_in_no_error() {
    let refusal =
        "<Error><Code>AuthenticationFailed</Code><AuthenticationErrorDetail>hid</AuthenticationErrorDetail></Error>";
    let server =
        Server::start([answer("403 Forbidden", refusal), b"not HTTP\r\n".to_vec(), answer("400 Bad", "")]).await;
    for _ in 0..2 {
        let error = Run::new().load(at(&server, "k", key("?sv=2022-11-02&sig=hid%2Bden%3D"))).await.unwrap_err();
        assert!(error.contains(r#"azure container "box", key "k": "#) && !error.contains("hid"), "{error}");
    }
    assert_eq!(server.seen()[0].field("sig").unwrap(), "hid+den=");
    assert_eq!(server.seen()[0].header("Authorization"), None);
}

#[tokio::test]
async fn a_key_is_required_even_in_a_pod_unless_the_artifact_asks_for_an_identity() {
    let (server, run) = (Server::start([]).await, Run::new().in_pod());
    assert!(run.load(at(&server, "k", json!({}))).await.unwrap_err().ends_with("required unless useSDKCreds is true"));
    assert!(run.load(at(&server, "k", key("not a key"))).await.unwrap_err().ends_with("nor a shared access signature"));
}

#[tokio::test]
async fn a_federated_token_a_client_secret_or_a_managed_identity_gives_a_bearer_token() {
    let token = json!({"access_token": "issued", "expires_in": 3599, "expires_on": "32503680000"}).to_string();
    let entra = Server::answering(move |_| answer("200 OK", &token)).await;
    let files = Step::new().with("token", "jwt");
    let (host, identity, file) = (entra.url("/"), entra.url("/identity"), files.path("token"));
    let common = [
        ("AZURE_AUTHORITY_HOST", host.as_str()),
        ("IDENTITY_ENDPOINT", &identity),
        ("AZURE_CLIENT_ID", "client"),
        ("AZURE_TENANT_ID", "tenant"),
    ];
    for (variable, path, field) in [
        (
            ("AZURE_FEDERATED_TOKEN_FILE", file.to_str().unwrap()),
            "POST /tenant/oauth2/v2.0/token",
            ("client_assertion", "jwt"),
        ),
        (("AZURE_CLIENT_SECRET", "words"), "POST /tenant/oauth2/v2.0/token", ("client_secret", "words")),
        (("UNRELATED", ""), "GET /identity?", ("client_id", "client")),
    ] {
        let server = Server::start([answer(FOUND, "")]).await;
        let run = Run::with_environment(&[&common[..], &[variable]].concat());
        run.load(at(&server, "k", json!({"useSDKCreds": true}))).await.unwrap();
        assert_eq!(server.seen()[0].header("Authorization"), Some("Bearer issued"));
        let asked = entra.seen().pop().unwrap();
        assert!(asked.line.starts_with(path), "{}", asked.line);
        assert_eq!(asked.field(field.0).unwrap(), field.1);
    }
}
