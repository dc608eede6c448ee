//! The bodies of templates that call no other template.

use serde::Serialize;
use serde_json::Value;

use super::Artifact;
use crate::k8s;
use crate::wire::{Reader, Wire, deserialize_through_wire, record};

record! {
    /// A container that gets `source` as a file, named by its last argument.
    pub struct ScriptTemplate {
        source: String = always,
        ..container: k8s::Container,
    }

    /// An init container or a sidecar.
    pub struct UserContainer {
        /// Also mount what the main container mounts.
        mirror_volume_mounts: Option<bool>,
        ..container: k8s::Container,
    }

    /// Several containers in one pod, ordered by their dependencies.
    pub struct ContainerSetTemplate {
        containers: Vec<ContainerNode> = always,
        volume_mounts: Vec<k8s::VolumeMount>,
        retry_strategy: Option<ContainerSetRetryStrategy>,
    }

    pub struct ContainerNode {
        dependencies: Vec<String>,
        ..container: k8s::Container,
    }

    /// Reruns a failed command inside its container.
    pub struct ContainerSetRetryStrategy {
        duration: String,
        retries: Option<k8s::IntOrString>,
    }

    /// A `kubectl` action, and the conditions to wait for after it.
    pub struct ResourceTemplate {
        action: String = always,
        merge_strategy: String,
        manifest: String,
        manifest_from: Option<ManifestFrom>,
        set_owner_reference: bool,
        success_condition: String,
        failure_condition: String,
        flags: Vec<String>,
    }

    pub struct ManifestFrom {
        artifact: Option<Artifact>,
    }

    /// Waits for `duration`, or until resumed when that is empty.
    pub struct SuspendTemplate {
        duration: String,
    }

    /// Lists a source and passes the list through expressions.
    pub struct Data {
        source: DataSource = always,
        transformation: Vec<TransformationStep> = always,
    }

    pub struct DataSource {
        artifact_paths: Option<Artifact>,
    }

    pub struct TransformationStep {
        expression: String = always,
    }

    /// One HTTP request.
    pub struct Http {
        method: String,
        url: String = always,
        headers: Vec<HttpHeader>,
        timeout_seconds: Option<i64>,
        success_condition: String,
        body: String,
        body_from: Option<HttpBodySource>,
        insecure_skip_verify: bool,
    }

    pub struct HttpHeader {
        name: String = always,
        value: String,
        value_from: Option<HttpHeaderSource>,
    }

    pub struct HttpHeaderSource {
        secret_key_ref: Option<k8s::SecretKeySelector>,
    }

    pub struct HttpBodySource {
        bytes: k8s::ByteString,
    }
}

/// One entry: the name of an executor plugin, and whatever that plugin takes.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Plugin(pub serde_json::Map<String, Value>);

impl Wire for Plugin {
    fn read(value: Value, reader: &mut Reader) -> Option<Self> {
        let entries = reader.object(value)?;
        if entries.len() != 1 {
            reader.invalid::<()>(format!("expected exactly one key, the plugin's name, found {}", entries.len()));
        }
        Some(Self(entries))
    }
}

deserialize_through_wire!(Plugin);
