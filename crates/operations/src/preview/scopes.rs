//! Which kinds have no namespace, where no cluster can say.

use serde_json::json;
use tiphys_gitops::discovery::Discovery;

/// By group: the kinds of Kubernetes, and of a few widespread operators.
const CLUSTER_SCOPED: [(&str, &str); 18] = [
    ("", "Namespace Node PersistentVolume"),
    (
        "admissionregistration.k8s.io",
        "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration \
         ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
    ),
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
    ("apiregistration.k8s.io", "APIService"),
    ("certificates.k8s.io", "CertificateSigningRequest ClusterTrustBundle"),
    ("flowcontrol.apiserver.k8s.io", "FlowSchema PriorityLevelConfiguration"),
    ("networking.k8s.io", "IPAddress IngressClass ServiceCIDR"),
    ("node.k8s.io", "RuntimeClass"),
    ("rbac.authorization.k8s.io", "ClusterRole ClusterRoleBinding"),
    ("resource.k8s.io", "DeviceClass ResourceSlice"),
    ("scheduling.k8s.io", "PriorityClass"),
    ("storage.k8s.io", "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass"),
    ("argoproj.io", "ClusterAnalysisTemplate ClusterWorkflowTemplate"),
    ("cert-manager.io", "ClusterIssuer"),
    ("external-secrets.io", "ClusterExternalSecret ClusterSecretStore"),
    ("gateway.networking.k8s.io", "GatewayClass"),
    ("kyverno.io", "ClusterPolicy"),
    ("snapshot.storage.k8s.io", "VolumeSnapshotClass VolumeSnapshotContent"),
];

/// It is good for scopes alone: its versions are made up.
pub(super) fn discovery() -> Discovery {
    let mut discovery = Discovery::default();
    for (group, kinds) in CLUSTER_SCOPED {
        let resources = Vec::from_iter(kinds.split(' ').map(|kind| json!({"kind": kind, "namespaced": false})));
        discovery.add_list(&json!({"groupVersion": format!("{group}/v1"), "resources": resources}));
    }
    discovery
}
