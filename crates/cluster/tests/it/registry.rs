//! Entrypoints from a registry on loopback, which gives tokens to one login.

use std::future::ready;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use tiphys_cluster::driver::{Credentials, Registry};
use tiphys_cluster::seam::{Failure, ImageQuery};

/// Returns its host, and a count of the tokens that it has given.
fn start() -> (String, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (host, tokens) = (listener.local_addr().unwrap().to_string(), Arc::new(AtomicUsize::new(0)));
    let shared = (host.clone(), Arc::clone(&tokens));
    std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| serve(&stream, &shared.0, &shared.1)));
    (host, tokens)
}

fn serve(mut stream: &TcpStream, host: &str, tokens: &AtomicUsize) {
    let mut reader = BufReader::new(stream);
    // Like a real one without TLS, it hangs up on a handshake.
    if !reader.fill_buf().is_ok_and(|bytes| bytes.starts_with(b"GET ")) {
        return;
    }
    let head: Vec<_> = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let proof = head.iter().find_map(|line| line.strip_prefix("authorization: ")).unwrap_or_default();
    let entry = |os, digest| json!({"digest": digest, "platform": {"os": os, "architecture": "other"}});
    let (status, body) = match head[0].split(' ').nth(1).unwrap() {
        "/token?service=test&scope=repository%3Ateam%2Fapp%3Apull"
            if proof == format!("Basic {}", STANDARD.encode("me:right")) =>
        {
            tokens.fetch_add(1, Ordering::Relaxed);
            (200, json!({"token": "granted"}))
        }
        _ if proof != "Bearer granted" => (401, json!("a secret of the host's")),
        "/v2/team/app/manifests/1" => {
            (200, json!({"manifests": [entry("windows", "sha256:w"), entry("linux", "sha256:l")]}))
        }
        "/v2/team/app/manifests/sha256:l" => (200, json!({"config": {"digest": "sha256:c"}})),
        "/v2/team/app/manifests/sha256:loop" => (200, json!({"manifests": [entry("linux", "sha256:loop")]})),
        "/v2/team/app/blobs/sha256:c" => (200, json!({"config": {"Entrypoint": ["/app"], "Cmd": ["serve"]}})),
        _ => (404, json!("a secret of the host's")),
    };
    let challenge = format!(r#"WWW-Authenticate: Bearer realm="http://{host}/token",service="test""#);
    write!(stream, "HTTP/1.1 {status} -\r\n{challenge}\r\nConnection: close\r\n\r\n{body}").ok();
}

fn secrets(host: &str, passwords: &[&str]) -> impl Future<Output = Credentials> {
    let mut credentials = Credentials::default();
    for password in passwords {
        let file = json!({"auths": {host: {"auth": STANDARD.encode(format!("me:{password}"))}}});
        credentials.add_secret(&json!({".dockerconfigjson": STANDARD.encode(file.to_string())}));
    }
    ready(credentials)
}

fn query(image: String, namespace: &str) -> ImageQuery {
    ImageQuery { image, namespace: namespace.to_owned(), service_account: String::new(), pull_secrets: Vec::new() }
}

#[tokio::test]
async fn a_private_image_is_read_once_with_the_login_that_works_and_only_for_its_namespace() {
    let ((host, tokens), registry) = (start(), Registry::default());
    let ours = query(format!("{host}/team/app:1"), "ours");
    let inspect = || registry.inspect(&ours, secrets(&host, &["wrong", "right"]));
    let (first, second) = tokio::join!(inspect(), inspect());
    for config in [first, second, inspect().await].map(Result::unwrap) {
        assert_eq!(
            ["Entrypoint", "Cmd"].map(|field| config.field(field).unwrap()),
            [Value::from(["/app"]), ["serve"].into()]
        );
    }
    assert_eq!(tokens.load(Ordering::Relaxed), 1);
    let theirs = registry.inspect(&query(ours.image.clone(), "theirs"), secrets(&host, &[])).await;
    assert_eq!(theirs.unwrap_err().failure, Failure::Forbidden);
}

#[tokio::test]
async fn a_failure_says_what_went_wrong_and_repeats_nothing_of_the_answer() {
    let ((host, _), registry) = (start(), Registry::default());
    let cases = [
        (":2", "the registry answered 404 Not Found"),
        ("@sha256:loop", "its manifest lists are nested past the limit of 4"),
        (":a?b", "that is not an image name"),
    ];
    for (version, message) in cases {
        let failed =
            registry.inspect(&query(format!("{host}/team/app{version}"), "n"), secrets(&host, &["right"])).await;
        assert_eq!(failed.unwrap_err().message, message);
    }
}
