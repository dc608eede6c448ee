//! Single sign-on, by either product's config.

use std::net::TcpListener;

use serde_json::{Value, json};

use super::provider::{CLIENT_SECRET, Provider};
use super::{both_halves, reader_for, set_policy};
use crate::cluster::apps::harness::{Cd, config_map};
use crate::cluster::harness::Namespace;
use crate::server::harness::{Server, set_secrets};
use crate::support::{Home, eventually};

const RULE: &str = "workflows.argoproj.io/rbac-rule";

/// Keeps cookies, and follows redirects.
struct Browser(Home);

impl Browser {
    fn new() -> Self {
        Self(Home::new())
    }

    fn open(&self, url: &str) -> String {
        self.curl(&["--location", "--retry", "20", "--retry-connrefused", url])
    }

    /// Where the answer leads.
    fn step(&self, url: &str) -> String {
        self.curl(&["--output", "page", "--write-out", "%{redirect_url}", url])
    }

    fn curl(&self, more: &[&str]) -> String {
        let mut curl = self.0.program("curl");
        curl.args(["--silent", "--insecure", "--noproxy", "*", "--cookie", "jar", "--cookie-jar", "jar"]).args(more);
        self.0.spawn(&mut curl).wait().exits(0).stdout
    }

    fn get(&self, server: &Server, path: &str) -> Value {
        let text = self.open(&format!("{}{path}", server.url));
        serde_json::from_str(&text).unwrap_or_else(|_| panic!("{text}"))
    }
}

fn with_oidc_config(name: &str, provider: &Provider) -> Cd {
    let cd = Cd::stopped(name);
    let config = json!({"name": "Test", "issuer": provider.issuer, "clientID": "web", "cliClientID": "cli", "clientSecret": "$oidc.secret"});
    set_secrets(&cd, &json!({"oidc.secret": CLIENT_SECRET}));
    cd.configure(json!({"oidc.config": config.to_string()}));
    set_policy(
        &cd,
        json!({"policy.csv": "g, devs, role:readonly\ng, dana@example.com, role:admin", "scopes": "[groups, email]"}),
    );
    cd
}

#[test]
#[ignore = "needs the test cluster"]
fn one_login_serves_both_halves_and_any_replica_can_finish_it() {
    let provider = Provider::start();
    let cd = with_oidc_config("access-oidc", &provider);
    reader_for(&cd.target, "devs", json!({RULE: "'devs' in groups"}));
    let (server, other, browser) =
        (both_halves(&cd, "--path-prefix argo"), both_halves(&cd, "--path-prefix argo"), Browser::new());
    // So many that the session takes several cookies.
    let groups: Vec<_> = (0..250).map(|index| format!("group-{index:05}")).chain(["devs".to_owned()]).collect();
    provider.choose(json!({"sub": "1", "email": "erin@example.com", "groups": groups}));

    let callback =
        browser.step(&browser.step(&format!("{}/auth/login?return_url=/argo/api/v1/session/userinfo", server.url)));
    assert!(Browser::new().open(&callback).contains("did not begin in this browser"));
    assert!(
        browser.open(&callback.replace(server.address(), other.address())).contains(r#""username":"erin@example.com""#)
    );
    let may = |action: &str| {
        browser.get(&server, &format!("/api/v1/account/can-i/applications/{action}/a/b"))["value"].clone()
    };
    assert_eq!([may("get"), may("sync")], ["yes", "no"]);
    assert_eq!(browser.get(&server, &format!("/api/v1/workflows/{}", cd.target.name))["code"], Value::Null);
    assert_eq!(browser.get(&server, "/api/v1/workflows/default")["code"], 7);
    assert!(!server.call("GET", "/api/v1/settings", None, None).expect(200).text.contains(CLIENT_SECRET));

    let (session, stale) = (browser.0.read("jar"), Browser::new());
    stale.0.write("jar", session);
    browser.step(&format!("{}/auth/logout", server.url));
    assert_eq!(stale.get(&server, "/api/v1/account")["code"], 16);
    assert!(server.audit_of("log in").contains(r#"outcome="InvalidArgument""#));
    assert!(other.audit_of("log in").contains("erin@") && server.audit_of("log out").contains("erin@"));

    for (claims, cause) in [
        (json!({"nonce": "another"}), "another login"),
        (json!({"aud": "cli"}), "another client"),
        (json!({"iss": "https://example.com"}), "another issuer"),
        (json!({"exp": 1}), "expired"),
    ] {
        let mut user = claims;
        user["sub"] = "1".into();
        provider.choose(user);
        let answer = Browser::new().get(&server, "/auth/login");
        assert!(answer["message"].as_str().unwrap().contains(cause), "{answer}");
    }
}

#[test]
#[ignore = "needs the test cluster"]
fn argocd_logs_in_by_itself_and_only_the_providers_present_keys_count() {
    let provider = Provider::start();
    let cd = with_oidc_config("access-argocd-sso", &provider);
    let (server, home) = (Server::for_apps(&cd, ""), &cd.control.home);
    provider.choose(json!({"sub": "2", "email": "dana@example.com"}));
    let argocd =
        |words: &str| home.spawn(cd.control.program("argocd", words).env("HOME", home.path("")).env("NO_PROXY", "*"));
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let login =
        argocd(&format!("login {} --insecure --sso --sso-launch-browser=false --sso-port {port}", server.address()));
    login.wait_for("code_challenge");
    Browser::new().open(login.output().split_whitespace().find(|word| word.starts_with(&provider.issuer)).unwrap());
    login.wait().exits(0).prints("'dana@example.com' logged in successfully");
    argocd("account can-i sync applications a/b").wait().exits(0).prints("yes");

    let stranger = Provider::start();
    stranger.choose(json!({"sub": "2", "iss": provider.issuer}));
    assert!(!server.accepts(&stranger.id_token("cli", None)) && !server.accepts(&provider.id_token("another", None)));
    provider.rotate_key();
    let token = provider.id_token("cli", None);
    assert!(eventually(|| server.accepts(&token)));
    cd.configure(json!({}));
    assert!(eventually(|| !server.accepts(&token)));
}

#[test]
#[ignore = "needs the test cluster"]
fn the_rule_of_highest_precedence_picks_the_service_account_and_a_namespace_may_have_its_own() {
    let (provider, argo, team) =
        (Provider::start(), Namespace::empty("access-sso"), Namespace::empty("access-sso-team"));
    argo.kubectl(&format!("create secret generic sso --from-literal id=web --from-literal secret={CLIENT_SECRET}"))
        .exits(0);
    let sso = json!({
        "issuer": provider.issuer, "clientId": {"name": "sso", "key": "id"}, "clientSecret": {"name": "sso", "key": "secret"},
        "rbac": {"enabled": true}, "userInfoPath": "/userinfo", "filterGroupsRegex": ["^from-"],
    });
    argo.apply(config_map("workflow-controller-configmap", json!({"sso": sso.to_string()})));
    for (namespace, name, rule, precedence) in [
        (&argo, "anyone", "true", "0"),
        (&argo, "member", "'from-user-info' in groups && email endsWith '@example.com'", "1"),
        (&argo, "filtered", "'filtered-out' in groups", "5"),
        (&argo, "broken", "groups +", "9"),
        (&team, "own", "sub == 'erin'", "2"),
    ] {
        reader_for(namespace, name, json!({RULE: rule, "workflows.argoproj.io/rbac-rule-precedence": precedence}));
    }
    let words = format!("server --only workflows -n {} --sso-delegate-to-namespace", argo.name);
    let server = Server::start(&argo.home, &mut argo.command(&words));
    for (user, account, code) in [
        (json!({"sub": "erin", "email": "erin@example.com"}), "member", Value::Null),
        (json!({"sub": "finn"}), "anyone", json!(7)),
    ] {
        let browser = Browser::new();
        provider.choose(user);
        assert_eq!(browser.get(&server, "/oauth2/redirect?redirect=/api/v1/userinfo")["serviceAccountName"], account);
        assert_eq!(browser.get(&server, &format!("/api/v1/workflows/{}", team.name))["code"], code);
    }
}
