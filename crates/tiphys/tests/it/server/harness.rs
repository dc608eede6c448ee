//! A `tiphys server`, and requests to it.

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::cluster::apps::harness::Cd;
use crate::cluster::harness::Namespace;
use crate::support::{Home, Running, eventually};

pub(crate) const ADMIN_PASSWORD: &str = "admin-password";

pub(crate) struct Server {
    /// With the prefix, if there is one.
    pub(crate) url: String,
    pub(crate) program: Running,
    /// For the files of requests.
    home: Home,
    calls: AtomicUsize,
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    /// Their names are in lower case.
    pub(crate) headers: String,
    pub(crate) text: String,
}

impl Server {
    /// The Argo CD half, where `admin` has [`ADMIN_PASSWORD`].
    #[track_caller]
    pub(crate) fn for_apps(cd: &Cd, flags: &str) -> Self {
        set_admin_password(cd);
        let words = format!("server --only apps --argocd-namespace {} {flags}", cd.control.name);
        Self::start(&cd.control.home, &mut cd.control.command(&words))
    }

    /// The Workflows half, for this namespace.
    #[track_caller]
    pub(crate) fn for_workflows(namespace: &Namespace, flags: &str) -> Self {
        let words = format!("server --only workflows --namespaced -n {} {flags}", namespace.name);
        Self::start(&namespace.home, &mut namespace.command(&words))
    }

    /// Starts a `tiphys server` on a free port, and waits until it listens.
    #[track_caller]
    pub(crate) fn start(home: &Home, command: &mut Command) -> Self {
        let program = home.spawn(command.args(["--listen", "127.0.0.1:0"]));
        let url = || Some(program.output().split_once("listening on ")?.1.split_once(['\n', '"'])?.0.to_owned());
        eventually(|| url().is_some() || program.output().lines().any(|line| line.starts_with("error: ")));
        let url = url().unwrap_or_else(|| panic!("the server did not start:\n{}", program.output()));
        Self::at(url, program)
    }

    /// `program` prints its log.
    pub(crate) fn at(url: String, program: Running) -> Self {
        Self { url, program, home: Home::new(), calls: AtomicUsize::new(0) }
    }

    /// `HOST:PORT`.
    pub(crate) fn address(&self) -> &str {
        self.url.split('/').nth(2).expect("a URL")
    }

    pub(crate) fn log(&self) -> String {
        self.program.output()
    }

    /// Waits for the audit log's line about `what`, and returns it.
    #[track_caller]
    pub(crate) fn audit_of(&self, what: &str) -> String {
        let field = format!("what=\"{what}");
        self.program.wait_for(&field);
        self.log().lines().find(|line| line.contains(&field)).expect("it has come").to_owned()
    }

    /// The one that `--local` prints.
    pub(crate) fn printed_token(&self) -> String {
        let log = self.log();
        log.split_once("Bearer ").and_then(|(_, rest)| rest.split_once('\'')).expect("a token").0.to_owned()
    }

    #[track_caller]
    pub(crate) fn admin_token(&self) -> String {
        self.log_in("admin", ADMIN_PASSWORD).expect(200).json()["token"].as_str().expect("a token").to_owned()
    }

    pub(crate) fn log_in(&self, username: &str, password: &str) -> Reply {
        self.call("POST", "/api/v1/session", None, Some(&json!({"username": username, "password": password})))
    }

    pub(crate) fn call(&self, method: &str, path: &str, token: Option<&str>, body: Option<&Value>) -> Reply {
        let bearer = token.map(|token| format!("Authorization: Bearer {token}"));
        let headers: Vec<_> = bearer.as_deref().into_iter().chain(["Content-Type: application/json"]).collect();
        self.send(method, path, &headers, body.map(Value::to_string).as_ref().map(String::as_bytes))
    }

    pub(crate) fn send(&self, method: &str, path: &str, headers: &[&str], body: Option<&[u8]>) -> Reply {
        let call = self.calls.fetch_add(1, Ordering::Relaxed);
        let (sent, heard) = (format!("body-{call}"), format!("headers-{call}"));
        let mut curl = self.curl(path);
        curl.args(["--request", method, "--dump-header", &heard, "--write-out", "%{http_code}"]);
        curl.args(headers.iter().flat_map(|header| ["--header", header]));
        if let Some(body) = body {
            self.home.write(&sent, body);
            curl.args(["--data-binary", &format!("@{sent}")]);
        }
        let mut text = self.home.spawn(&mut curl).wait().stdout;
        let status = text.split_off(text.len() - 3).parse().expect("a status");
        Reply { status, headers: self.home.read(&heard), text }
    }

    /// A GET that goes on, whose output is what has arrived so far.
    pub(crate) fn stream(&self, path: &str, token: &str) -> Running {
        let authorization = format!("Authorization: Bearer {token}");
        self.home.spawn(self.curl(path).args(["--no-buffer", "--include", "--header", &authorization]))
    }

    pub(crate) fn curl(&self, path: &str) -> Command {
        let mut curl = self.home.program("curl");
        curl.args(["--silent", "--insecure", "--globoff", "--noproxy", "*", &format!("{}{path}", self.url)]);
        curl
    }
}

impl Reply {
    #[track_caller]
    pub(crate) fn expect(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text);
        self
    }

    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(self.text.contains(text), "no {text:?} in {}", self.text);
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|error| panic!("{error}: {} {}", self.status, self.text))
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }
}

/// At bcrypt's lowest cost, since the tests' build is slow at it.
pub(crate) fn password_hash(password: &str) -> String {
    bcrypt::hash_with_salt(password, 4, [7; 16]).expect("a valid cost").to_string()
}

pub(crate) fn set_admin_password(cd: &Cd) {
    set_secrets(cd, &json!({"admin.password": password_hash(ADMIN_PASSWORD)}));
}

/// Adds keys to `argocd-secret`.
pub(crate) fn set_secrets(cd: &Cd, data: &Value) {
    if cd.control.find("secret argocd-secret").is_none() {
        cd.control.kubectl("create secret generic argocd-secret").exits(0);
    }
    cd.control.patch("secret argocd-secret", json!({"stringData": data}));
}

/// The token of a new service account that has these rules of a Role in the namespace.
pub(crate) fn token_of(namespace: &Namespace, account: &str, rules: Value) -> String {
    let (rbac, metadata) = ("rbac.authorization.k8s.io", json!({"name": account}));
    let version = format!("{rbac}/v1");
    namespace.apply(json!({"apiVersion": "v1", "kind": "List", "items": [
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata},
        {"apiVersion": version, "kind": "Role", "metadata": metadata, "rules": rules},
        {
            "apiVersion": version, "kind": "RoleBinding", "metadata": metadata,
            "roleRef": {"apiGroup": rbac, "kind": "Role", "name": account},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": namespace.name}],
        },
    ]}));
    namespace.kubectl(&format!("create token {account}")).exits(0).stdout.trim().to_owned()
}
