//! The identities that AWS gives to a workload, from issuers on loopback.

use serde_json::{Value, json};

use crate::bucket_mock::FOUND;
use crate::server::{Server, answer};
use crate::step::{Run, Step, with};

const LATER: &str = "2999-01-01T00:00:00Z";

/// Loads an object, and returns the key and the session token that signed the request.
async fn signer(run: &Run, more: Value) -> Result<String, String> {
    let bucket = Server::answering(|_| answer(FOUND, "")).await;
    let endpoint = format!("127.0.0.1:{}", bucket.port);
    let s3 = json!({"endpoint": endpoint, "insecure": true, "region": "r", "bucket": "b", "key": "k"});
    for _ in 0..2 {
        run.load(json!({"optional": true, "s3": with(s3.clone(), more.clone())})).await?;
    }
    let seen = &bucket.seen()[1];
    let key = seen.header("Authorization").map_or("nobody", |signature| signature.split(['=', '/']).nth(1).unwrap());
    Ok(format!("{key} {}", seen.header("X-Amz-Security-Token").unwrap_or("-")))
}

fn from_sts(key: &str, expires: &str) -> Vec<u8> {
    let keys = format!("<AccessKeyId>{key}</AccessKeyId><SecretAccessKey>s</SecretAccessKey>");
    answer("200 OK", format!("<R>{keys}<SessionToken>{key}-token</SessionToken><Expiration>{expires}</Expiration></R>"))
}

fn from_metadata() -> Vec<u8> {
    answer(
        "200 OK",
        json!({"AccessKeyId": "id", "SecretAccessKey": "s", "Token": "token", "Expiration": LATER}).to_string(),
    )
}

fn web_identity(sts: &Server, files: &Step) -> Run {
    Run::with_environment(&[
        ("AWS_ENDPOINT_URL_STS", &sts.url("")),
        ("AWS_ROLE_ARN", "arn:first"),
        ("AWS_WEB_IDENTITY_TOKEN_FILE", files.path("token").to_str().unwrap()),
    ])
    .in_pod()
}

#[tokio::test]
async fn a_web_identity_is_exchanged_once_and_may_assume_a_further_role() {
    let (sts, files) =
        (Server::start([from_sts("web", LATER), from_sts("role", LATER)]).await, Step::new().with("token", "jwt\n"));
    assert_eq!(signer(&web_identity(&sts, &files), json!({"roleARN": "arn:second"})).await.unwrap(), "role role-token");
    let [first, second] = sts.seen().try_into().unwrap();
    let asked = ["Action", "RoleArn", "WebIdentityToken"].map(|name| first.field(name).unwrap());
    assert_eq!(asked, ["AssumeRoleWithWebIdentity", "arn:first", "jwt"]);
    assert_eq!(["Action", "RoleArn"].map(|name| second.field(name).unwrap()), ["AssumeRole", "arn:second"]);
    assert!(second.header("Authorization").unwrap().contains("Credential=web/"));
}

#[tokio::test]
async fn a_credential_that_expires_is_renewed() {
    let sts = Server::start([from_sts("old", "2000-01-01T00:00:00Z"), from_sts("new", LATER)]).await;
    assert_eq!(
        signer(&web_identity(&sts, &Step::new().with("token", "jwt")), json!({})).await.unwrap(),
        "new new-token"
    );
}

#[tokio::test]
async fn an_issuer_that_is_not_found_does_not_make_an_optional_artifact_absent() {
    let sts = Server::start([answer("404 Not Found", "<Error><Code>Unknown</Code></Error>")]).await;
    let error = signer(&web_identity(&sts, &Step::new().with("token", "jwt")), json!({})).await.unwrap_err();
    assert!(
        error.contains("could not get credentials from the web identity token: ") && !error.contains("jwt"),
        "{error}"
    );
}

#[tokio::test]
async fn a_pod_identity_comes_from_the_container_service() {
    let (service, files) = (Server::start([from_metadata()]).await, Step::new().with("token", "jwt\n"));
    let run = Run::with_environment(&[
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &service.url("/v1/credentials")),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", files.path("token").to_str().unwrap()),
    ]);
    assert_eq!(signer(&run.in_pod(), json!({})).await.unwrap(), "id token");
    assert_eq!(service.seen()[0].header("Authorization"), Some("jwt"));
}

#[tokio::test]
async fn the_role_of_the_machine_is_the_last_resort_and_can_be_turned_off() {
    let service = Server::start([answer("200 OK", "session"), answer("200 OK", "node"), from_metadata()]).await;
    let url = service.url("/");
    let endpoint = ("AWS_EC2_METADATA_SERVICE_ENDPOINT", url.as_str());
    let disabled = Run::with_environment(&[endpoint, ("AWS_EC2_METADATA_DISABLED", "true")]).in_pod();
    assert!(signer(&disabled, json!({})).await.unwrap_err().ends_with("AWS_EC2_METADATA_DISABLED: it is set"));
    assert!(service.seen().is_empty());

    assert_eq!(signer(&Run::with_environment(&[endpoint]).in_pod(), json!({})).await.unwrap(), "id token");
    assert_eq!(service.lines()[2], "GET /latest/meta-data/iam/security-credentials/node");
}

#[tokio::test]
async fn a_local_run_uses_the_credentials_of_its_user_only_when_told_to() {
    let profiles = "[default]\naws_access_key_id = mine\naws_secret_access_key = s\n[work]\naws_access_key_id=theirs\n\
                    aws_secret_access_key=s\naws_session_token=t==\n";
    let files = Step::new().with(".aws/credentials", profiles);
    let home = files.path("");
    let run = |profile| Run::with_environment(&[("HOME", home.to_str().unwrap()), ("AWS_PROFILE", profile)]);
    assert_eq!(signer(&run(""), json!({})).await.unwrap(), "nobody -");
    assert!(signer(&run(""), json!({"roleARN": "arn"})).await.unwrap_err().contains("only with `useSDKCreds: true`"));

    let asked = json!({"useSDKCreds": true});
    assert_eq!(signer(&run(""), asked.clone()).await.unwrap(), "mine -");
    assert_eq!(signer(&run("work"), asked.clone()).await.unwrap(), "theirs t==");
    assert!(signer(&run("other"), asked).await.unwrap_err().contains("AWS_PROFILE: "));
}
