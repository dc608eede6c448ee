//! Credentials and discovery, against a server on loopback that is older than aggregated discovery.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, Sender, channel};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use tiphys_api::cd::ClusterConfig;
use tiphys_api::json::Json;
use tiphys_cluster::driver::Destination;
use tiphys_gitops::destination::Cluster;

/// Also gives the `Authorization` of each request.
fn connect(config: Value) -> (Destination, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (server, (sender, proofs)) = (format!("http://{}", listener.local_addr().unwrap()), channel());
    std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| serve(&stream, &sender)));
    let home = kube::Config::new(server.parse().unwrap()).try_into().unwrap();
    let cluster = Cluster { server, config: ClusterConfig::from_json(config).unwrap(), ..Cluster::default() };
    (Destination::connect(&cluster, &home), proofs)
}

fn serve(mut stream: &TcpStream, proofs: &Sender<String>) {
    let head: Vec<_> = BufReader::new(stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    _ = proofs.send(head.iter().find_map(|line| line.strip_prefix("authorization: ")).unwrap_or_default().to_owned());
    let version = |name: &str| json!({"groupVersion": name});
    let group =
        |first, second| json!({"preferredVersion": version(second), "versions": [version(first), version(second)]});
    let (status, body) = match head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default() {
        "/version" => (200, json!({"gitVersion": "v1.25.0"})),
        "/api" => (200, json!({"versions": []})),
        "/apis" => (200, json!({"groups": [group("up/v1", "up/v2"), group("down/v1", "down/v2")]})),
        path if path.starts_with("/apis/up/") => {
            (200, json!({"groupVersion": path["/apis/".len()..], "resources": [{"name": "things", "kind": "Thing"}]}))
        }
        _ => (503, json!("the service is down")),
    };
    _ = write!(stream, "HTTP/1.1 {status} -\r\nConnection: close\r\n\r\n{body}");
}

#[tokio::test]
async fn a_group_that_is_down_spoils_only_itself() {
    let (destination, proofs) = connect(json!({"username": "me", "password": "right"}));
    let discovery = destination.discover().await.unwrap();
    assert_eq!(discovery.preferred("up", "Thing").unwrap().version, "v2");
    assert!(discovery.is_unavailable("down/v1") && !discovery.is_unavailable("up/v1"));
    assert_eq!((discovery.server_version.as_str(), proofs.recv().unwrap().as_str()), ("v1.25.0", "Basic bWU6cmlnaHQ="));
}

#[tokio::test]
async fn a_token_for_eks_needs_no_helper_program() {
    let env = json!({
        "AWS_ACCESS_KEY_ID": "AKIDEXAMPLE", "AWS_SECRET_ACCESS_KEY": "key", "AWS_REGION": "cn-north-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    });
    let program = json!({"command": "argocd-k8s-auth", "args": ["aws", "--cluster-name", "prod"], "env": env});
    let (destination, proofs) = connect(json!({"execProviderConfig": program}));
    destination.discover().await.unwrap();
    let url = BASE64_URL_SAFE_NO_PAD.decode(proofs.recv().unwrap().strip_prefix("Bearer k8s-aws-v1.").unwrap());
    let url = String::from_utf8(url.unwrap()).unwrap();
    assert!(url.starts_with("https://sts.cn-north-1.amazonaws.com.cn/?") && url.contains("=AKIDEXAMPLE%2F"));
}

#[tokio::test]
async fn credentials_that_cannot_be_had_are_named_but_not_quoted() {
    let run = |command: &str, args: &[&str]| json!({"execProviderConfig": {"command": command, "args": args, "installHint": "Ask."}});
    for (config, expected) in [
        (run("echo", &["hunter2"]), "echo did not print an ExecCredential"),
        (run("sh", &["-c", "echo hunter2; exit 3"]), "sh failed with exit status: 3"),
        (run("no-such-program", &[]), "(os error 2) Ask."),
        (json!({"tlsClientConfig": {"caData": "aHVudGVyMg=="}}), "caData is not a list of certificates in PEM"),
        (json!({"proxyUrl": "http://me:hunter2@127.0.0.1:1"}), "config.proxyUrl is not built yet"),
    ] {
        let message = connect(config).0.discover().await.unwrap_err().message;
        assert!(message.ends_with(expected) && !message.contains("hunter2"), "{message}");
    }
}
