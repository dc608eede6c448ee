//! The few fields that are kept of every object in a cluster.

use jiff::Timestamp;
use serde_json::Value;
use tiphys_api::cd::HealthStatus;

use super::{Owner, ResourceKey, links};
use crate::discovery::split_api_version;
use crate::value::{items, text};

/// What a resource tree shows of an object. It has no resource version, so most writes leave it as it was.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    pub key: ResourceKey,
    pub version: String,
    pub uid: String,
    pub created_at: Option<Timestamp>,
    pub owners: Vec<Owner>,
    /// A pod's images.
    pub images: Vec<String>,
    pub urls: Vec<String>,
    /// Set by whoever holds the health checks.
    pub health: Option<HealthStatus>,
    /// The app whose marks the object carries. Set by whoever holds the settings.
    pub claimant: Option<String>,
    /// A StatefulSet's claims are named by one of these and a number, and record no owner.
    pub(super) claim_prefixes: Vec<String>,
}

impl Summary {
    /// `object` needs its `apiVersion`, `kind` and `metadata`, and the rest only if [`Summary::reads_body`].
    pub fn of(object: &Value) -> Self {
        let (key, metadata) = (ResourceKey::of(object), &object["metadata"]);
        let mut owners = Owner::all_of(object);
        if owners.is_empty() {
            owners.extend(inferred_owner(&key, &metadata["annotations"]));
        }
        Self {
            version: split_api_version(text(&object["apiVersion"])).1.into(),
            uid: text(&metadata["uid"]).into(),
            created_at: text(&metadata["creationTimestamp"]).parse().ok(),
            owners,
            images: if key.is("", "Pod") { images(&object["spec"]) } else { Vec::new() },
            urls: links::of(&key, object),
            health: None,
            claimant: None,
            claim_prefixes: claim_prefixes(&key, &object["spec"]),
            key,
        }
    }

    /// Whether the summary of this kind needs more than the metadata.
    pub fn reads_body(group: &str, kind: &str) -> bool {
        matches!((group, kind), ("", "Pod") | ("apps", "StatefulSet")) || links::has_addresses(group, kind)
    }
}

/// Some controllers tie an object to its parent by a name alone.
fn inferred_owner(key: &ResourceKey, annotations: &Value) -> Option<Owner> {
    let named_by = |annotation: &str, kind| Some(Owner::inferred(&key.group, kind, annotations[annotation].as_str()?));
    match (key.group.as_str(), key.kind.as_str()) {
        ("", "Endpoints") => Some(Owner::inferred("", "Service", &key.name)),
        ("", "Secret") => named_by("kubernetes.io/service-account.name", "ServiceAccount"),
        ("operators.coreos.com", "ClusterServiceVersion") => named_by("olm.operatorGroup", "OperatorGroup"),
        _ => None,
    }
}

fn images(pod_spec: &Value) -> Vec<String> {
    let containers = items(&pod_spec["initContainers"]).iter().chain(items(&pod_spec["containers"]));
    containers.filter_map(|container| container["image"].as_str()).map(str::to_owned).collect()
}

fn claim_prefixes(key: &ResourceKey, spec: &Value) -> Vec<String> {
    let templates = if key.is("apps", "StatefulSet") { items(&spec["volumeClaimTemplates"]) } else { &[] };
    templates.iter().map(|template| format!("{}-{}-", text(&template["metadata"]["name"]), key.name)).collect()
}
