//! What the table's requests are about, and who sends them.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::super::{reader_for, set_policy};
use super::read;
use crate::cluster::apps::harness::Cd;
use crate::cluster::harness::Namespace;
use crate::server::harness::{ADMIN_PASSWORD, Server, password_hash, set_admin_password, set_secrets};

const NAME: &str = "rights";
/// In every credential that the server holds.
const MARK: &str = "never-to-be-shown";
const KINDS: &str =
    "workflows,workflowtemplates,cronworkflows,applications,applicationsets,appprojects,secrets,configmaps";

pub(super) struct World {
    /// It has only the rights that `tiphys install` gives it.
    pub(super) server: Server,
    /// Of the anonymous caller, the reader, the outsider and the administrator.
    pub(super) tokens: [Option<String>; 4],
    pub(super) words: Vec<(&'static str, String)>,
    cd: Cd,
    _other: Namespace,
}

impl World {
    pub(super) fn new() -> Self {
        let (cd, other) = (Cd::stopped(NAME), Namespace::empty(&format!("{NAME}-other")));
        cd.control.install_rights(&format!("-n {NAME} --argocd-namespace {}", cd.control.name));
        let commit = deploy(&cd);
        let uid = archive_a_workflow(&cd.target);
        enrol(&cd, &other);
        let words = format!("server --plaintext -n {NAME} --argocd-namespace {}", cd.control.name);
        let kubeconfig = cd.control.kubeconfig_of("tiphys-server");
        let server = Server::start(&cd.control.home, cd.control.command(&words).env("KUBECONFIG", kubeconfig));
        // API tokens, which a logout does not end.
        let session = server.admin_token();
        let token = |account: &str| {
            let reply =
                server.call("POST", &format!("/api/v1/account/{account}/token"), Some(&session), Some(&json!({})));
            reply.expect(200).json()["token"].as_str().map(str::to_owned)
        };
        let tokens = [None, token("reader"), token("outsider"), token("admin")];
        let words = vec![
            ("NS", NAME.to_owned()),
            ("UID", uid),
            ("COMMIT", commit),
            ("PASSWORD", ADMIN_PASSWORD.to_owned()),
            ("REPO", cd.repo.url()),
            ("REPO%", utf8_percent_encode(&cd.repo.url(), NON_ALPHANUMERIC).to_string()),
        ];
        Self { server, tokens, words, cd, _other: other }
    }

    /// As they are stored, and as Kubernetes spells them in a Secret.
    pub(super) fn credentials(&self) -> Vec<String> {
        let plain = [MARK.to_owned(), password_hash(ADMIN_PASSWORD)];
        let encoded = plain.iter().map(|text| BASE64_STANDARD.encode(&text[..text.len() / 3 * 3]));
        encoded.chain(plain.clone()).chain(self.tokens.iter().flatten().cloned()).collect()
    }

    /// The name and the version of every object that a request could change.
    pub(super) fn state(&self) -> Vec<String> {
        let columns = "--no-headers -o custom-columns=:kind,:metadata.name,:metadata.resourceVersion";
        let of =
            |namespace: &Namespace, what: &str| namespace.kubectl(&format!("get {what} {columns}")).exits(0).stdout;
        let labelled = "deployments,clusterworkflowtemplates -l test=rights";
        let all = [of(&self.cd.control, KINDS), of(&self.cd.target, KINDS), of(&self.cd.target, labelled)].concat();
        all.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    }
}

/// Returns the commit. No controller runs afterwards, so only requests change anything.
fn deploy(cd: &Cd) -> String {
    let filled = |text: &str| text.replace("$REPO", &cd.repo.url()).replace("$NS", NAME).replace("$MARK", MARK);
    let [in_git, of_apps, of_workflows] =
        [0, 1, 2].map(|part| filled(read("objects.yaml").split("\n#--\n").nth(part).expect("three parts")));
    cd.repo.write("app/all.yaml", in_git).commit();
    cd.control.apply(of_apps);
    cd.target.apply(of_workflows);
    cd.start();
    cd.tiphys("app sync ours").exits(0);
    let app = cd.control.wait_for("application", "ours", |app| app["status"]["sync"]["status"] == "Synced");
    cd.stop();
    app["status"]["sync"]["revision"].as_str().expect("a commit").to_owned()
}

/// Returns its UID. It is then only in the archive, while `ours` is live and suspended.
fn archive_a_workflow(namespace: &Namespace) -> String {
    namespace
        .configure(json!({"persistence": {"archive": true, "sqlite": {"path": namespace.home.path("archive.db")}}}));
    let _controller = namespace.controller();
    let is_archived =
        |it: &Value| it["metadata"]["labels"]["workflows.argoproj.io/workflow-archiving-status"] == "Archived";
    let archived = namespace.wait_for("workflow", "ours-archived", is_archived);
    namespace.kubectl("delete workflow ours-archived").exits(0);
    namespace.wait_for("workflow", "ours", |workflow| workflow["status"]["nodes"]["ours"]["phase"] == "Running");
    archived["metadata"]["uid"].as_str().expect("a UID").to_owned()
}

/// The reader may read all of ours. The outsider may do anything, but only in another project and another namespace.
fn enrol(cd: &Cd, other: &Namespace) {
    set_admin_password(cd);
    let mut settings: Value =
        ["admin", "reader", "outsider", "ours"].iter().map(|name| (format!("accounts.{name}"), "apiKey")).collect();
    settings["oidc.config"] =
        json!({"issuer": "http://127.0.0.1:1", "clientID": "web", "clientSecret": MARK}).to_string().into();
    cd.configure(settings);
    set_secrets(cd, &json!({"server.secretkey": MARK, "webhook.github.secret": MARK}));
    set_policy(
        cd,
        json!({"policy.csv": "g, reader, role:readonly\np, outsider, *, *, other/*, allow\np, outsider, projects, *, other, allow"}),
    );
    reader_for(&cd.target, "reader", json!({"tiphys.dev/accounts": "reader"}));
    cd.target.kubectl(&format!("create clusterrolebinding {NAME}-reader --clusterrole tiphys-cluster-templates --serviceaccount {NAME}:reader")).exits(0);
    cd.target.kubectl("create serviceaccount outsider").exits(0);
    cd.target.kubectl("annotate serviceaccount outsider tiphys.dev/accounts=outsider").exits(0);
    other
        .kubectl(&format!("create rolebinding outsider --clusterrole cluster-admin --serviceaccount {NAME}:outsider"))
        .exits(0);
}
