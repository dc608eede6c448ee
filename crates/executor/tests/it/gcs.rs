//! GCS and its identities, on loopback.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use crate::bucket_mock::{self, FOUND, check_store};
use crate::server::{Server, answer};
use crate::step::{Run, Step, secret, with};
use crate::tools;

fn at(key: &str) -> Value {
    json!({"gcs": {"bucket": "bucket", "key": key}})
}

/// Loads an object with these variables, and returns the `Authorization` of the request.
async fn bearer(variables: &[(&str, &str)], place: fn(Run) -> Run, more: Value) -> Result<String, String> {
    let bucket = Server::start([answer(FOUND, "")]).await;
    let run = place(Run::with_environment(&[variables, &[("STORAGE_EMULATOR_HOST", &bucket.url(""))]].concat()));
    run.load(json!({"gcs": with(at("k")["gcs"].clone(), more)})).await?;
    Ok(bucket.seen()[0].header("Authorization").unwrap_or("none").to_owned())
}

fn token(token: &str) -> Vec<u8> {
    answer("200 OK", json!({"access_token": token, "expires_in": 3599, "token_type": "Bearer"}).to_string())
}

#[tokio::test]
async fn files_and_folders_are_saved_loaded_and_listed_by_any_prefix() {
    let bucket = bucket_mock::start("/bucket").await;
    let run = Run::with_environment(&[("STORAGE_EMULATOR_HOST", &format!("127.0.0.1:{}", bucket.port))]);
    check_store(&run, at).await;
    assert_eq!(run.list(at("tree-")).await.unwrap(), json!(["tree-large"]));
    assert_eq!(run.list(at("nothing")).await.unwrap(), json!([]));
}

#[tokio::test]
async fn a_service_account_key_signs_its_own_token() {
    let Some(openssl) = tools::required("openssl") else { return };
    let pem = tools::run(&openssl, &Step::new().path(""), "genpkey -algorithm RSA");
    let key = json!({"type": "service_account", "client_email": "me@test", "private_key_id": "1", "private_key": pem});
    let signed = |key: &Value| bearer(&[], |run| run, json!({"serviceAccountKeySecret": secret(&key.to_string())}));
    let claims = BASE64_URL_SAFE_NO_PAD.decode(signed(&key).await.unwrap().split('.').nth(1).unwrap()).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&claims).unwrap()["iss"], "me@test");

    for bad in [
        json!("hidden"),
        with(key.clone(), json!({"type": "external_account"})),
        with(key, json!({"private_key": "hidden"})),
    ] {
        let error = signed(&bad).await.unwrap_err();
        assert!(error.contains("service account") && !error.contains("hidden"), "{error}");
    }
}

#[tokio::test]
async fn a_pod_asks_the_metadata_server_and_a_local_run_does_not() {
    let metadata = Server::start([token("from-gke")]).await;
    let host = format!("127.0.0.1:{}", metadata.port);
    assert_eq!(bearer(&[("GCE_METADATA_HOST", &host)], |run| run, json!({})).await.unwrap(), "none");
    assert!(metadata.seen().is_empty());

    assert_eq!(bearer(&[("GCE_METADATA_HOST", &host)], Run::in_pod, json!({})).await.unwrap(), "Bearer from-gke");
    assert_eq!(metadata.lines(), ["GET /computeMetadata/v1/instance/service-accounts/default/token"]);
    assert_eq!(metadata.seen()[0].header("Metadata-Flavor"), Some("Google"));
}

#[tokio::test]
async fn an_external_account_exchanges_its_token_and_may_impersonate() {
    let impersonated = answer("200 OK", r#"{"accessToken": "account", "expireTime": "2999-01-01T00:00:00Z"}"#);
    let google = Server::start([token("federated"), token("federated"), impersonated]).await;
    let files = Step::new().with("text", "jwt").with("json", r#"{"id_token": "jwt"}"#);
    let load = async |more| {
        let file = json!({"type": "external_account", "audience": "pool", "subject_token_type": "jwt", "token_url": google.url("/sts")});
        let path = files.path("credentials");
        std::fs::write(&path, with(file, more).to_string()).unwrap();
        bearer(&[("GOOGLE_APPLICATION_CREDENTIALS", path.to_str().unwrap())], Run::in_pod, json!({})).await
    };
    assert_eq!(load(json!({"credential_source": {"file": files.path("text")}})).await.unwrap(), "Bearer federated");
    let source =
        json!({"file": files.path("json"), "format": {"type": "json", "subject_token_field_name": "id_token"}});
    let more = json!({"credential_source": source, "service_account_impersonation_url": google.url("/iam")});
    assert_eq!(load(more).await.unwrap(), "Bearer account");

    let seen = google.seen();
    for exchange in &seen[..2] {
        assert_eq!(["audience", "subject_token"].map(|name| exchange.field(name).unwrap()), ["pool", "jwt"]);
    }
    assert_eq!(seen[2].header("Authorization"), Some("Bearer federated"));
    let error = load(json!({"credential_source": {"executable": {"command": "true"}}})).await.unwrap_err();
    assert!(error.ends_with("it has no credential_source.file"), "{error}");
}
