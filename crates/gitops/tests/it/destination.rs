//! Clusters from their Secrets.

use serde_json::{Value, json};
use tiphys_api::cd::ApplicationDestination;
use tiphys_api::cd::names::IN_CLUSTER_SERVER;
use tiphys_api::json::Json;
use tiphys_api::k8s::Secret;
use tiphys_gitops::destination::{Cluster, Clusters, DestinationError};
use tiphys_gitops::settings::Settings;

use crate::settings::settings;

pub(crate) fn secret(type_: &str, name: &str, data: Value) -> Secret {
    let metadata = json!({"name": name, "labels": {"argocd.argoproj.io/secret-type": type_}});
    Secret::from_json(json!({"metadata": metadata, "stringData": data})).unwrap()
}

fn resolve(clusters: &Clusters, destination: Value) -> Result<String, DestinationError> {
    let destination = ApplicationDestination::from_json(destination).unwrap();
    clusters.resolve(&destination).map(|cluster| cluster.secret_name.clone())
}

#[test]
fn a_secret_gives_the_credentials_and_the_reach_of_a_cluster() {
    let config = json!({
        "bearerToken": "s3cret", "proxyUrl": "http://proxy:3128", "tlsClientConfig": {"caData": "UEVN"},
        "awsAuthConfig": {"clusterName": "eks", "roleARN": "arn"}, "execProviderConfig": {"command": "login"},
    });
    let data = json!({"server": "https://a/", "name": "a", "namespaces": "x, y,", "config": config.to_string()});
    let cluster = Cluster::from_secret(&secret("cluster", "a", data)).unwrap();
    assert_eq!((&*cluster.server, &*cluster.config.tls_client_config.ca_data.0), ("https://a", &b"PEM"[..]));
    assert_eq!(cluster.config.aws_auth_config.as_ref().unwrap().role_arn, "arn");
    assert_eq!(["x", "y", "z", ""].map(|namespace| cluster.reaches(namespace)), [true, true, false, false]);
    assert!(!format!("{cluster:?}").contains("s3cret"));
}

#[test]
fn a_broken_secret_is_named_without_its_values_and_leaves_the_cluster_registered() {
    for config in [r#""s3cret""#, r#"{"bearerToken": s3cret}"#, r#"{"tlsClientConfig": "s3cret"}"#] {
        let broken = secret("cluster", "own", json!({"server": IN_CLUSTER_SERVER, "name": "own", "config": config}));
        let clusters = Clusters::new([&broken], &Settings::default());
        for destination in [json!({"server": IN_CLUSTER_SERVER}), json!({"name": "own"}), json!({"name": "in-cluster"})]
        {
            let error = resolve(&clusters, destination).unwrap_err();
            let message = error.to_string();
            assert!(message.starts_with("the cluster Secret own cannot be read: config"), "{message}");
            assert!(!message.contains("s3cret") && !error.is_unregistered(), "{message}");
        }
    }
}

#[test]
fn a_destination_is_found_by_its_server_or_by_its_name() {
    let secrets = [
        secret("cluster", "one", json!({"server": "https://a", "name": "a"})),
        secret("cluster", "two", json!({"server": "https://b", "name": "twin"})),
        secret("cluster", "three", json!({"server": "https://c", "name": "twin"})),
        secret("repository", "four", json!({"server": "https://d", "name": "d"})),
    ];
    let clusters = Clusters::new(&secrets, &Settings::default());
    for (destination, expected) in [
        (json!({"server": "https://a/"}), "one"),
        (json!({"name": "a"}), "one"),
        (json!({"name": "in-cluster"}), ""),
        (json!({"name": "twin"}), "there are 2 clusters with the same name: [https://c https://b]"),
        (json!({"name": "d"}), "there are no clusters with this name: d"),
        (
            json!({"server": "https://d"}),
            r#"error getting cluster by server "https://d": cluster "https://d" not found"#,
        ),
        (json!({"name": "a", "server": "b"}), "application destination can't have both name and server defined: a b"),
        (json!({}), "Destination server missing from app spec"),
    ] {
        assert_eq!(resolve(&clusters, destination).unwrap_or_else(|error| error.to_string()), expected);
    }
}

#[test]
fn the_own_cluster_can_be_turned_off() {
    let clusters = Clusters::new([], &settings(&[("cluster.inClusterEnabled", "false")]));
    assert_eq!(resolve(&clusters, json!({"name": "in-cluster"})), Err(DestinationError::InClusterDisabled));
}
