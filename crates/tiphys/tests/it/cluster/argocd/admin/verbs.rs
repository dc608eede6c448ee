//! The everyday verbs of the real `argocd`, over gRPC and over gRPC-web.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::super::harness::has;
use super::{CLOSED, FINGERPRINT, HOST_KEY, api_with_dev, kubeconfig, stored};
use crate::server::harness::ADMIN_PASSWORD;

#[test]
#[ignore = "needs the test cluster"]
fn argocd_manages_projects_their_roles_and_windows() {
    let api = api_with_dev("admin-proj", "");
    for argocd in api.clients() {
        argocd
            .ok("proj create team --description shop -s https://git.example.com/* -d https://kubernetes.default.svc,a");
        has(&argocd.fails("proj create team --description other"), "use upsert flag");
        for change in [
            "add-source team https://charts.example.com",
            "add-destination team https://kubernetes.default.svc b",
            "remove-destination team https://kubernetes.default.svc a",
            "allow-cluster-resource team rbac.authorization.k8s.io ClusterRole",
            "role create team ci",
            "role add-policy team ci -a sync -o * -p allow",
        ] {
            argocd.ok(&format!("proj {change}"));
        }
        let spec = api.cd.control.get("appproject team")["spec"].take();
        assert_eq!(spec["sourceRepos"], json!(["https://git.example.com/*", "https://charts.example.com"]));
        assert_eq!(spec["destinations"], json!([{"server": "https://kubernetes.default.svc", "namespace": "b"}]));
        assert_eq!(spec["roles"][0]["policies"], json!(["p, proj:team:ci, applications, sync, team/*, allow"]));
        has(&argocd.ok("proj get team"), "rbac.authorization.k8s.io/ClusterRole");
        let window = json!({"kind": "deny", "schedule": "0 * * * *", "duration": "2h", "applications": ["*"]});
        api.cd.control.patch("appproject team", json!({"spec": {"syncWindows": [window]}}));
        argocd.ok("proj windows enable-manual-sync team 0");
        has(&argocd.ok("proj windows list team"), "Enabled");
        assert_eq!(argocd.ok("proj list -o name"), "team\n");

        let token = argocd.ok("proj role create-token team ci --id first --token-only");
        has(&argocd.ok("proj role list-tokens team ci"), "first");
        has(&argocd.ok(&format!("account can-i sync applications team/x --auth-token {token}")), "yes");
        argocd.ok("proj delete team");
        has(&argocd.fails("proj get team"), "NotFound");
    }
}

#[test]
#[ignore = "needs the test cluster"]
fn argocd_manages_repositories_credentials_and_certificates() {
    let api = api_with_dev("admin-repo", "");
    let (url, home) = (api.cd.repo.url(), &api.cd.control.home);
    home.write("known_hosts", format!("{HOST_KEY}\n"));
    let certificate = rcgen::generate_simple_self_signed(["git.example.com".to_owned()]).unwrap().cert;
    let body = BASE64_STANDARD.encode(certificate.der());
    home.write("git.pem", format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n"));
    for argocd in api.clients() {
        has(&argocd.fails(&format!("repo add {CLOSED}/shop")), "cannot connect");
        has(&argocd.ok(&format!("repo add {url} --name shop")), "added");
        has(&argocd.fails(&format!("repo add {url} --name other")), "difference in keys name");
        argocd.ok(&format!("repo add {url} --name other --upsert"));
        assert_eq!(stored(&api, "repository", "name"), "other");
        has(&argocd.ok("repo list"), "Successful");
        has(&argocd.ok(&format!("repo get {url} -o yaml")), "name: other");
        argocd.ok(&format!("repo rm {url}"));
        assert_eq!(argocd.ok("repo list -o url"), "");

        argocd.ok(&format!("repocreds add {CLOSED}/team --username ci --password s3cret"));
        assert_eq!(stored(&api, "repo-creds", "password"), "s3cret");
        let listed = argocd.ok("repocreds list -o json");
        assert!(listed.contains("\"ci\"") && !listed.contains("s3cret"), "{listed}");
        argocd.ok(&format!("repocreds rm {CLOSED}/team"));

        has(&argocd.ok("cert add-ssh --batch --from known_hosts"), "created 1 SSH");
        argocd.ok("cert add-tls git.example.com --from git.pem");
        let listed = argocd.ok("cert list");
        [FINGERPRINT, "ecdsa", "CN=rcgen self signed cert"].into_iter().for_each(|part| has(&listed, part));
        assert_eq!(argocd.ok("cert rm *.example.com").lines().count(), 2);
        assert_eq!(argocd.ok("cert list").lines().count(), 1);
    }
}

#[test]
#[ignore = "needs the test cluster"]
fn argocd_adds_changes_rotates_and_removes_a_cluster() {
    let api = api_with_dev("admin-cluster", "");
    let ([_, context, server], own) = (kubeconfig(&api), &api.cd.control.name);
    // `argocd` itself makes the account in that cluster, and removes it.
    api.cd.control.home.write("no-kubeconfig", api.cd.control.home.read("admin.json"));
    for argocd in api.clients() {
        argocd.ok(&format!("cluster add {context} -y --system-namespace {own} --namespace {own} --label env=a"));
        let first = stored(&api, "cluster", "config");
        has(&argocd.ok("cluster list"), &format!("{server} (1 namespaces)"));
        argocd.ok(&format!("cluster set {context} --label env=b"));
        assert_eq!(stored(&api, "cluster", "config"), first);
        let shown = argocd.ok(&format!("cluster get {server} -o json"));
        assert!(
            shown.contains("\"env\": \"b\"") && shown.contains("Successful") && !shown.contains("bearerToken"),
            "{shown}"
        );

        argocd.ok(&format!("cluster rotate-auth {context}"));
        assert_ne!(stored(&api, "cluster", "config"), first);
        argocd.ok(&format!("cluster rm {context} -y"));
        assert_eq!(argocd.ok("cluster list -o server"), "https://kubernetes.default.svc\n");
    }
}

#[test]
#[ignore = "needs the test cluster"]
fn argocd_manages_accounts_and_reads_the_version() {
    let api = api_with_dev("admin-account", "p, dev, projects, get, team, allow");
    for (argocd, password) in api.clients().into_iter().zip(["first-password", "second-password"]) {
        has(&argocd.ok("version --short"), "argocd-server: v3.5.1+tiphys");
        has(&argocd.ok("account get-user-info"), "Username: admin");
        assert_eq!(argocd.ok("account list -o name"), "admin\ndev\n");
        let token = argocd.ok("account generate-token --account dev --id ci");
        has(&argocd.ok("account get --account dev"), "ci ");
        let can = |what: &str| argocd.run(&format!("account can-i {what} --auth-token {token}"));
        can("get projects team").exits(0).prints("yes");
        can("delete projects team").exits(0).prints("no");
        argocd.ok("account delete-token --account dev ci");
        can("get projects team").says("Unauthenticated");
        argocd.ok(&format!(
            "account update-password --account dev --current-password {ADMIN_PASSWORD} --new-password {password}"
        ));
        api.server.log_in("dev", password).expect(200);
        assert_eq!(argocd.ok("gpg list").lines().count(), 1);
    }
}
