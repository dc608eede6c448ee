//! The guard of a server that trusts this machine, and what every server does with a request.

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
