//! Local accounts, their sessions and their tokens.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use ring::hmac;
use serde_json::{Value, json};

use super::set_policy;
use crate::cluster::apps::harness::Cd;
use crate::server::harness::{ADMIN_PASSWORD, Reply, Server, password_hash, set_secrets};
use crate::support::eventually;

const APPS: &str = "/api/v1/stream/applications";

fn token_of(reply: Reply) -> String {
    reply.expect(200).json()["token"].as_str().expect("a token").to_owned()
}

fn with_alice(name: &str) -> Cd {
    let cd = Cd::stopped(name);
    cd.configure(json!({"accounts.alice": "login, apiKey"}));
    set_secrets(&cd, &json!({"accounts.alice.password": password_hash("alice-password")}));
    cd
}

fn signed(claims: &Value, key: &str) -> String {
    let parts =
        [&json!({"alg": "HS256", "typ": "JWT"}), claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
    let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()), parts.join(".").as_bytes());
    format!("{}.{}", parts.join("."), BASE64_URL_SAFE_NO_PAD.encode(signature))
}

#[test]
#[ignore = "needs the test cluster"]
fn replicas_that_start_together_agree_on_a_password_a_key_and_a_certificate() {
    let cd = Cd::stopped("access-replicas");
    let words = format!("server --only apps --argocd-namespace {}", cd.control.name);
    let start = || Server::start(&cd.control.home, &mut cd.control.command(&words));
    let control = &cd.control;
    let [one, other] = std::thread::scope(|scope| {
        let words = &words;
        [(); 2]
            .map(|()| scope.spawn(move || Server::start(&control.home, &mut control.command(words))))
            .map(|it| it.join().unwrap())
    });
    let decoded = |secret: &str, key: &str| {
        let data = control.get(&format!("secret {secret}"))["data"][key].clone();
        String::from_utf8(BASE64_STANDARD.decode(data.as_str().unwrap()).unwrap()).unwrap()
    };
    let password = decoded("argocd-initial-admin-secret", "password");
    let token = token_of(one.log_in("admin", &password));
    assert!(other.may(&token, "applications/sync/any/app"));
    assert!(!one.log().contains(&password) && !one.log().contains(&token));

    control.home.write("ca.pem", decoded("tiphys-server-state", "tls.crt"));
    for server in [&one, &other] {
        let words = format!("--silent --noproxy * --cacert ca.pem {}/healthz", server.url);
        control.home.spawn(&mut control.program("curl", &words)).wait().exits(0).prints("ok");
    }

    let stream = other.open_stream(&cd.control.home, APPS, &token);
    one.call("DELETE", "/api/v1/session", Some(&token), None).expect(200);
    stream.wait();
    assert!(!one.accepts(&token) && !other.accepts(&token) && !start().accepts(&token));
}

#[test]
#[ignore = "needs the test cluster"]
fn a_lockout_holds_on_every_replica_and_through_a_flood_of_other_names() {
    let cd = with_alice("access-lockout");
    let servers = [Server::for_apps(&cd, ""), Server::for_apps(&cd, "")];
    for attempt in 0..5 {
        servers[attempt % 2].log_in("alice", "wrong").expect(401).says("Invalid username or password");
        servers[0].log_in("nobody", "wrong").expect(401).says("Invalid username or password");
    }
    (0..10).for_each(|index| drop(servers[0].log_in(&format!("name-{index}"), "wrong").expect(401)));
    servers[0].log_in("nobody", "wrong").expect(429);
    for server in servers.iter().chain([&Server::for_apps(&cd, "")]) {
        server.log_in("alice", "alice-password").expect(429).says("too many failed logins");
    }
    servers[0].admin_token();
}

#[test]
#[ignore = "needs the test cluster"]
fn a_session_ends_with_its_password_and_a_token_with_its_entry_or_its_time() {
    let cd = with_alice("access-endings");
    let server = Server::for_apps(&cd, "");
    let session = token_of(server.log_in("alice", "alice-password"));
    let create = |name: &str, body: Value| {
        server.call("POST", &format!("/api/v1/account/{name}/token"), Some(&session), Some(&body))
    };
    create("admin", json!({})).expect(403);
    create("alice", json!({"expiresIn": "-1"})).expect(400);

    let token = token_of(create("alice", json!({"id": "ci"})));
    create("alice", json!({"id": "ci"})).expect(409);
    let stream = server.open_stream(&cd.control.home, APPS, &token);
    server.call("DELETE", "/api/v1/account/alice/token/ci", Some(&session), None).expect(200);
    stream.wait();
    assert!(!server.accepts(&token));

    let brief = token_of(create("alice", json!({"expiresIn": "2"})));
    server.stream(APPS, &brief).wait();
    server.call("GET", APPS, Some(&brief), None).expect(401).says("expired");

    let change = |current: &str, new: &str| {
        let body = json!({"currentPassword": current, "newPassword": new});
        server.call("PUT", "/api/v1/account/password", Some(&session), Some(&body))
    };
    change("wrong", "another-password").expect(400).says("current password does not match");
    change("alice-password", "short").expect(400).says("does not match the following expression");
    change("alice-password", "another-password").expect(200);
    assert!(!server.accepts(&session));
    let session = token_of(server.log_in("alice", "another-password"));
    assert!(server.accepts(&session));

    cd.configure(json!({"accounts.alice": "login", "accounts.alice.enabled": "false"}));
    assert!(eventually(|| !server.accepts(&session)));
    let log = server.log();
    let line = log.lines().find(|line| line.contains("delete token ci of account alice")).unwrap();
    assert!(line.contains(r#"user="alice""#) && line.contains(r#"outcome="OK""#), "{line}");
    assert!(!log.contains("another-password"));
}

#[test]
#[ignore = "needs the test cluster"]
fn tokens_that_argo_cd_has_issued_keep_working() {
    let (cd, key, issued) = (with_alice("access-existing"), "a key with a line end\n", 1_700_000_000);
    set_secrets(
        &cd,
        &json!({"server.secretkey": key, "accounts.alice.tokens": json!([{"id": "old", "iat": issued}]).to_string()}),
    );
    let role = json!({"name": "ci", "policies": ["p, proj:team:ci, applications, sync, team/*, allow"]});
    cd.control.apply(json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": {"name": "team"}, "spec": {"roles": [role]},
        "status": {"jwtTokensByRole": {"ci": {"items": [{"id": "old", "iat": issued}]}}},
    }));
    let server = Server::for_apps(&cd, "");
    let claims =
        |subject: &str, id: &str| json!({"iss": "argocd", "sub": subject, "iat": issued, "nbf": issued, "jti": id});
    for (subject, id, holds) in [
        ("alice:apiKey", "old", true),
        ("alice", "old", true),
        ("alice:login", "any", true),
        ("proj:team:ci", "old", true),
        ("alice:apiKey", "other", false),
        ("admin:apiKey", "old", false),
        ("bob:login", "any", false),
        ("proj:team:ci", "other", false),
        ("proj:team:other", "old", false),
    ] {
        assert_eq!(server.accepts(&signed(&claims(subject, id), key)), holds, "{subject} {id}");
    }
    assert!(!server.accepts(&signed(&claims("alice:login", "any"), "another key")));

    let (admin, old) = (server.admin_token(), signed(&claims("proj:team:ci", "old"), key));
    let tokens = "/api/v1/projects/team/roles/ci/token";
    server.call("POST", tokens, Some(&old), Some(&json!({}))).expect(403);
    let new = token_of(server.call("POST", tokens, Some(&admin), Some(&json!({"id": "new"}))));
    assert!(server.may(&new, "applications/sync/team/app") && !server.may(&new, "applications/sync/default/app"));
    server.call("DELETE", &format!("{tokens}/{issued}"), Some(&admin), None).expect(200);
    assert!(!server.accepts(&old) && server.accepts(&new));
}

#[test]
#[ignore = "needs the test cluster"]
fn a_policy_applies_at_once_and_a_bad_edit_leaves_the_last_good_one() {
    let cd = with_alice("access-policy");
    let server = Server::for_apps(&cd, "");
    let alice = token_of(server.log_in("alice", "alice-password"));
    assert!(!server.may(&alice, "applications/get/team/app"));
    set_policy(
        &cd,
        json!({"policy.csv": "g, alice, role:admin", "policy.prod.csv": "p, alice, *, delete, prod/*, deny"}),
    );
    assert!(eventually(|| server.may(&alice, "applications/delete/team/app")));
    set_policy(&cd, json!({"policy.csv": "g, alice, role:admin", "policy.prod.csv": "p, alice, *, delete, prod/*"}));
    server.program.wait_for("policy.prod.csv, line 1");
    assert!(server.may(&alice, "applications/delete/team/app") && !server.may(&alice, "applications/delete/prod/app"));

    let anonymous = |method: &str, path: &str| server.call(method, path, None, Some(&json!({}))).status;
    assert_eq!(anonymous("GET", "/api/v1/account/alice"), 401);
    set_policy(&cd, json!({"policy.default": "role:readonly"}));
    cd.configure(json!({"accounts.alice": "apiKey", "users.anonymous.enabled": "true"}));
    assert!(eventually(|| anonymous("GET", "/api/v1/account/alice") == 200));
    assert_eq!(anonymous("POST", "/api/v1/account/alice/token"), 403);
}

#[test]
#[ignore = "needs the test cluster"]
fn under_a_prefix_the_cookie_logs_in_and_another_site_cannot_use_it() {
    let cd = with_alice("access-cookie");
    let server = Server::for_apps(&cd, "--path-prefix /argo/");
    let reply = server.log_in("admin", ADMIN_PASSWORD).expect(200);
    let (pair, attributes) = reply.header("set-cookie").unwrap().split_once("; ").unwrap();
    assert_eq!(attributes, "Path=/argo; HttpOnly; SameSite=Lax; Secure");
    let cookie = format!("Cookie: {pair}");
    let create = |from: &str| server.send("POST", "/api/v1/account/alice/token", &[&cookie, from], Some(b"{}")).status;
    let foreign =
        ["Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site", "Origin: https://example.com", "Origin: null"];
    assert_eq!(foreign.map(create), [403; 4]);
    server.send("GET", "/auth/logout", &[&cookie, foreign[0]], None).expect(403);
    assert_eq!(server.send("GET", "/api/v1/account/alice", &[&cookie], None).expect(200).json()["tokens"], json!([]));
    assert_eq!(["Sec-Fetch-Site: same-origin", &format!("Origin: https://{}", server.address())].map(create), [200; 2]);

    server.send("POST", "/auth/logout", &[&cookie], None).expect(200);
    server.send("GET", "/api/v1/account", &[&cookie], None).expect(401).says("revoked");
}
