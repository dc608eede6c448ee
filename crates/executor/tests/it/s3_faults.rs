//! What a real S3 server does not do on request: fail, lie, or be addressed wrongly.

use serde_json::{Value, json};

use crate::bucket_mock::{FOUND, listing};
use crate::server::{Server, answer};
use crate::step::{Run, Step, secret, with};

fn s3(server: &Server, more: Value) -> Value {
    let place = json!({
        "endpoint": format!("127.0.0.1:{}", server.port), "insecure": true, "region": "r", "bucket": "b", "key": "k",
        "accessKeySecret": secret("id"), "secretKeySecret": secret("key"), "sessionTokenSecret": secret("session"),
    });
    json!({"name": "a", "path": "/out", "archive": {"none": {}}, "s3": with(place, more)})
}

/// Has no object `k`, lists `objects`, and gives `data` for any other key that is not `k/marker`.
async fn listing_server(objects: &'static [(&str, usize)]) -> Server {
    Server::answering(move |seen| match seen.line.as_str() {
        "GET /b/k" | "HEAD /b/k/marker" => answer("404 Not Found", ""),
        line if line.contains('?') => answer("200 OK", listing(objects.iter().copied(), None)),
        _ => answer(FOUND, "data"),
    })
    .await
}

#[tokio::test]
async fn a_transient_fault_is_tried_again_and_a_cut_download_goes_on_where_it_ended() {
    let cut = format!("HTTP/1.1 {FOUND}\r\nContent-Length: 8\r\n\r\nfirst").into_bytes();
    let rest = answer("206 Partial Content\r\nETag: \"1\"\r\nContent-Range: bytes 5-7/8", "end");
    let server = Server::start([answer("503 Slow Down", ""), cut, rest]).await;
    assert_eq!(Run::new().load(s3(&server, json!({}))).await.unwrap().read("in"), "firstend");
    assert_eq!(server.seen()[2].header("Range"), Some("bytes=5-7"));
    assert_eq!(server.seen()[2].header("X-Amz-Security-Token"), Some("session"));
}

#[tokio::test]
async fn retries_end_and_the_error_repeats_no_credential() {
    let complaint =
        "<Error><Code>Busy</Code><Message>Later.</Message><CanonicalRequest>session</CanonicalRequest></Error>";
    let server = Server::answering(move |_| answer("500 Oops", complaint)).await;
    let error = Run::new().load(s3(&server, json!({}))).await.unwrap_err();
    let cause = format!("{} answered 500 Internal Server Error: Busy: Later.", server.url(""));
    assert_eq!(error, format!(r#"artifact input failed to load: s3 bucket "b", key "k": {cause}"#));
    assert_eq!(server.seen().len(), 4);
}

#[tokio::test]
async fn an_upload_that_fails_is_abandoned_on_the_server() {
    let server = Server::answering(|seen| match seen.line.as_str() {
        "POST /b/k?uploads=" => answer("200 OK", "<R><UploadId>7</UploadId></R>"),
        line if line.contains("partNumber=1") => answer(FOUND, ""),
        _ => answer("403 Forbidden", "<Error><Code>QuotaExceeded</Code></Error>"),
    })
    .await;
    let error = Run::new().save(&Step::new().with("out", vec![0; 9 << 20]), s3(&server, json!({}))).await.unwrap_err();
    assert!(error.ends_with("QuotaExceeded"), "{error}");
    assert_eq!(server.lines().last().unwrap(), "DELETE /b/k?uploadId=7");
}

#[tokio::test]
async fn a_listed_key_cannot_lead_out_of_the_target() {
    for objects in
        [&[("k/a", 4), ("k/../../escaped", 4)], &[("k/a", 4), ("/escaped", 4)], &[("k/a", 4), ("k//escaped", 4)]]
    {
        let (server, step) = (listing_server(objects).await, Step::new());
        let error = Run::new().load_into(&step, s3(&server, json!({}))).await.unwrap_err();
        assert!(error.contains("escaped") || error.contains("\"..\""), "{error}");
        assert!(step.list("").is_empty());
        assert_eq!(server.seen().len(), 2);
    }
}

#[tokio::test]
async fn objects_that_stand_for_folders_are_not_files() {
    let server = listing_server(&[("k/", 0), ("k/marker/", 0), ("k/sub", 0), ("k/sub-a", 4), ("k/sub/a", 4)]).await;
    let step = Run::new().load(s3(&server, json!({}))).await.unwrap();
    assert_eq!(step.list("in"), ["sub", "sub-a"]);
    assert_eq!(step.read("in/sub/a"), "data");

    let server = listing_server(&[("k/both", 4), ("k/both/a", 4)]).await;
    assert!(Run::new().load(s3(&server, json!({}))).await.unwrap_err().contains(": both"));
}

#[tokio::test]
async fn a_field_that_cannot_be_honoured_is_named_before_anything_is_sent() {
    let server = Server::answering(|_| answer("400 Bad Request", "")).await;
    let encrypted = |options| json!({"encryptionOptions": with(options, json!({"enableEncryption": true}))});
    for (more, named) in [
        (json!({"endpoint": server.url("")}), "endpoint: it must be HOST"),
        (json!({"endpoint": "me:pass@127.0.0.1:1"}), "endpoint: it must be an HTTP"),
        (json!({"bucket": "../other"}), "bucket: "),
        (json!({"region": "a\nb"}), "region: "),
        (json!({"key": "../other/k"}), "cannot be a key"),
        (json!({"key": "/"}), "cannot be a key: it is empty"),
        (json!({"addressingStyle": "dns"}), "addressingStyle: "),
        (json!({"addressingStyle": "virtual-hosted"}), "addressingStyle: "),
        (json!({"secretKeySecret": null}), "secretKeySecret: both are needed"),
        (json!({"accessKeySecret": {"name": "other", "key": "id"}}), r#"accessKeySecret: secret "other" not found"#),
        (json!({"sessionTokenSecret": secret("two\nlines")}), "sessionTokenSecret: the value is not one line"),
        (json!({"caSecret": secret("words")}), "caSecret: "),
        (encrypted(json!({"kmsKeyId": "a", "kmsEncryptionContext": "{}"})), "kmsEncryptionContext: "),
        (encrypted(json!({"serverSideCustomerKeySecret": secret("words")})), "only over HTTPS"),
    ] {
        let error = Run::new().save(&Step::new().with("out", ""), s3(&server, more)).await.unwrap_err();
        assert!(error.contains(named), "{error}");
    }
    assert!(server.seen().is_empty());
}

#[tokio::test]
async fn a_new_bucket_gets_its_region_its_lock_and_its_encryption() {
    let server =
        Server::start([answer("404 Not Found", ""), answer(FOUND, ""), answer(FOUND, ""), answer(FOUND, "")]).await;
    let more = json!({
        "key": "report.html",
        "createBucketIfNotPresent": {"objectLocking": true},
        "encryptionOptions": {"enableEncryption": true},
    });
    Run::new().save(&Step::new().with("out", "text"), s3(&server, more)).await.unwrap();
    assert_eq!(server.lines(), ["HEAD /b", "PUT /b", "PUT /b?encryption", "PUT /b/report.html"]);
    let seen = server.seen();
    assert!(String::from_utf8_lossy(&seen[1].body).contains("<LocationConstraint>r</"));
    assert_eq!(seen[1].header("X-Amz-Bucket-Object-Lock-Enabled"), Some("true"));
    assert_eq!(seen[3].header("X-Amz-Server-Side-Encryption"), Some("AES256"));
    assert_eq!(seen[3].header("Content-Type"), Some("text/html; charset=utf-8"));
}
