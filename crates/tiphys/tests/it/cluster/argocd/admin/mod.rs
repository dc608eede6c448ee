//! Projects, repositories, clusters, certificates and accounts through a server.

mod guards;
mod own_client;
mod rest;
mod verbs;

use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::k8s::Secret;

use super::harness::Api;
use crate::cluster::apps::harness::{Cd, config_map};
use crate::server::harness::{password_hash, set_secrets};

/// Nothing listens there.
const CLOSED: &str = "https://127.0.0.1:1";
const HOST_KEY: &str =
    "git.example.com ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIC8JeVt/WjHl4sXcFDSNGFiKUv+mPJxMTEDcvApo9b8k";
const FINGERPRINT: &str = "SHA256:AX2NEH+tQ+jdzkkFNXvABU6UWTMaiXcbFw6srr/YhTY";

/// With no controller, and with the account `dev`, which has this policy.
fn api_with_dev(name: &str, policy: &str) -> Api {
    let cd = Cd::stopped(name);
    cd.configure(json!({"accounts.dev": "login, apiKey"}));
    cd.control.apply(config_map("argocd-rbac-cm", json!({"policy.csv": policy})));
    set_secrets(&cd, &json!({"accounts.dev.password": password_hash("dev-password")}));
    cd.repo.write("app/map.json", config_map("map", json!({}))).commit();
    Api::of(cd)
}

/// As one segment of a path.
fn escaped(url: &str) -> String {
    url.replace(':', "%3A").replace('/', "%2F")
}

/// A key of the only Secret of a type.
fn stored(api: &Api, type_: &str, key: &str) -> String {
    let list = api.cd.control.get(&format!("secrets -l argocd.argoproj.io/secret-type={type_}"));
    let [secret] = &list["items"].as_array().expect("a list")[..] else { panic!("not one {type_} Secret: {list}") };
    let bytes =
        Secret::from_json(secret.clone()).expect("a Secret").data.expect("it has data").remove(key).unwrap_or_default();
    String::from_utf8(bytes.0).expect("it is text")
}

/// The test cluster's kubeconfig, the name of its context, and its server.
fn kubeconfig(api: &Api) -> [String; 3] {
    let home = &api.cd.control.home;
    let config: Value = tiphys_api::manifest::parse_value(&home.read("admin.json")).expect("a kubeconfig");
    let text = |value: &Value| value.as_str().expect("it is set").to_owned();
    let path = home.path("admin.json").display().to_string();
    [path, text(&config["contexts"][0]["name"]), text(&config["clusters"][0]["cluster"]["server"])]
}
