//! The guard of a server that trusts this machine, and what every server does with a request.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use super::harness::Server;
use crate::support::Home;

#[test]
fn a_server_without_logins_or_with_a_runtime_listens_only_on_loopback() {
    let home = Home::new();
    home.tiphys("server --no-auth --listen 0.0.0.0:0")
        .exits(2)
        .says("with --no-auth the server listens only on loopback");
    home.tiphys("server --local --listen 0.0.0.0:0").exits(2).says("with --local the server listens only on loopback");
}

#[test]
fn a_foreign_host_or_origin_is_refused() {
    let home = Home::new();
    let server = Server::start(&home, &mut home.command("server --local --no-auth"));
    let status = |header: &str| server.send("GET", "/healthz", &[header], None).status;
    assert_eq!(["Host: localhost:1", "Host: [::1]", &format!("Origin: {}", server.url)].map(status), [200; 3]);
    for header in ["Host: example.com", "Host: localhost.example.com", "Origin: null", "Origin: https://localhost:1"] {
        assert_eq!(status(header), 403, "{header}");
    }
}

#[test]
fn the_local_server_needs_the_token_that_it_prints() {
    let home = Home::new();
    let server = Server::start(&home, &mut home.command("server --local"));
    let (token, path) = (server.printed_token(), "/api/v1/workflows/default");
    assert_eq!(
        [None, Some("wrong"), Some(&*token)].map(|token| server.call("GET", path, token, None).status),
        [401, 401, 200]
    );
    server.call("GET", "/auth/token?token=wrong", None, None).expect(401);
    let entered = server.call("GET", &format!("/auth/token?token={token}"), None, None).expect(303);
    let cookie = format!("Cookie: {}", entered.header("set-cookie").unwrap().split(';').next().unwrap());
    server.send("GET", path, &[&cookie], None).expect(200);
    server.send("GET", path, &[&cookie, "Host: example.com"], None).expect(403);
}

#[test]
fn a_client_that_sends_too_much_before_it_reads_still_hears_why() {
    let home = Home::new();
    let server = Server::start(&home, &mut home.command("server --local --no-auth --plaintext"));
    let body = vec![b' '; 40 << 20];
    let head =
        format!("POST /api/v1/workflows/default HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n", body.len());
    let mut stream = TcpStream::connect(server.address()).unwrap();
    stream.write_all(&[head.as_bytes(), &body].concat()).unwrap();
    let answer = BufReader::new(stream).split(b'}').next().unwrap().unwrap();
    let answer = String::from_utf8_lossy(&answer);
    assert!(answer.starts_with("HTTP/1.1 413") && answer.contains("over the limit of 16 MiB"), "{answer}");

    let chunked = ["Transfer-Encoding: chunked"];
    server.send("POST", "/api/v1/workflows/default", &chunked, Some(&body)).expect(413);
    server
        .send("POST", "/api/v1/workflows/default", &[], Some("[".repeat(100_000).as_bytes()))
        .expect(400)
        .says("not JSON");
    server.call("GET", "/api/v1/workflows/%ff", None, None).expect(400).says("UTF-8");
    server.call("GET", "/api/v1/nothing", None, None).expect(404).says("there is no route");
    server.call("PATCH", "/healthz", None, None).expect(405).says("does not take PATCH");
}

#[test]
fn the_one_port_speaks_both_versions_of_http_and_says_when_it_wants_tls() {
    let home = Home::new();
    for (flag, version) in [("--plaintext", "--http2-prior-knowledge"), ("", "--http2")] {
        let server = Server::start(&home, &mut home.command(&format!("server --local {flag}")));
        for (version, spoken) in [(version, "ok\n2"), ("--http1.1", "ok\n1.1")] {
            home.spawn(server.curl("/healthz").args([version, "--write-out", "%{http_version}"])).wait().prints(spoken);
        }
        let plain = home.spawn(home.program("curl").args([
            "--silent",
            "--noproxy",
            "*",
            &format!("http://{}/healthz", server.address()),
        ]));
        assert_eq!(plain.wait().stdout.contains("This port speaks TLS"), flag.is_empty());
    }
}
