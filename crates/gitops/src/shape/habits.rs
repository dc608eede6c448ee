//! What the API server does to built-in kinds that their OpenAPI schemas do not say.
//!
//! Each entry is a type and, unless said otherwise, its fields with spaces between them.

use super::Names;

/// Defaults, as JSON. They matter inside a list that is replaced whole, where anything else that git does not set is
/// drift, and where git gives a zero or stops giving the default.
pub(super) const DEFAULTS: &[(&str, &str)] = &[
    ("admissionregistration.v1.NamedRuleWithOperations", r#"{"scope": "*"}"#),
    ("admissionregistration.v1.RuleWithOperations", r#"{"scope": "*"}"#),
    (
        "admissionregistration.v1.MatchResources",
        r#"{"matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {}}"#,
    ),
    ("apps.v1.DaemonSetUpdateStrategy", r#"{"type": "RollingUpdate"}"#),
    ("apps.v1.DeploymentSpec", r#"{"replicas": 1, "revisionHistoryLimit": 10, "progressDeadlineSeconds": 600}"#),
    ("apps.v1.DeploymentStrategy", r#"{"type": "RollingUpdate"}"#),
    (
        "apps.v1.StatefulSetSpec",
        r#"{"replicas": 1, "revisionHistoryLimit": 10, "podManagementPolicy": "OrderedReady"}"#,
    ),
    ("apps.v1.StatefulSetUpdateStrategy", r#"{"type": "RollingUpdate"}"#),
    ("batch.v1.CronJobSpec", r#"{"concurrencyPolicy": "Allow", "suspend": false}"#),
    ("batch.v1.PodFailurePolicyOnPodConditionsPattern", r#"{"status": "True"}"#),
    ("core.v1.Container", r#"{"terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File"}"#),
    ("core.v1.EndpointPort", r#"{"protocol": "TCP"}"#),
    ("core.v1.HTTPGetAction", r#"{"path": "/", "scheme": "HTTP"}"#),
    ("core.v1.ObjectFieldSelector", r#"{"apiVersion": "v1"}"#),
    ("core.v1.PersistentVolumeClaimSpec", r#"{"volumeMode": "Filesystem"}"#),
    ("core.v1.PersistentVolumeSpec", r#"{"volumeMode": "Filesystem", "persistentVolumeReclaimPolicy": "Retain"}"#),
    (
        "core.v1.PodSpec",
        r#"{"dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "schedulerName": "default-scheduler",
            "securityContext": {}, "terminationGracePeriodSeconds": 30}"#,
    ),
    ("core.v1.Probe", r#"{"timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3}"#),
    ("core.v1.ResourceFieldSelector", r#"{"divisor": "0"}"#),
    ("core.v1.Secret", r#"{"type": "Opaque"}"#),
    ("core.v1.ServiceAccountTokenProjection", r#"{"expirationSeconds": 3600}"#),
    ("core.v1.ServiceSpec", r#"{"type": "ClusterIP", "sessionAffinity": "None"}"#),
    ("discovery.v1.Endpoint", r#"{"conditions": {}}"#),
    ("discovery.v1.EndpointPort", r#"{"name": "", "protocol": "TCP"}"#),
    ("networking.v1.NetworkPolicyPort", r#"{"protocol": "TCP"}"#),
    ("rbac.v1.RoleRef", r#"{"apiGroup": "rbac.authorization.k8s.io"}"#),
    ("resource.v1.DeviceSubRequest", r#"{"allocationMode": "ExactCount", "count": 1}"#),
    ("resource.v1.ExactDeviceRequest", r#"{"allocationMode": "ExactCount", "count": 1}"#),
];

/// Fields for which the server, or a controller, chooses a value where git gives none or a zero.
pub(super) const FILLED_IN: &[(&str, &str)] = &[
    ("admissionregistration.v1.WebhookClientConfig", "caBundle"),
    ("apiextensions.v1.CustomResourceDefinitionNames", "singular listKind"),
    ("apiextensions.v1.WebhookClientConfig", "caBundle"),
    ("apiregistration.v1.APIServiceSpec", "caBundle"),
    ("autoscaling.v2.HorizontalPodAutoscalerSpec", "metrics"),
    ("core.v1.Container", "imagePullPolicy"),
    ("core.v1.NamespaceSpec", "finalizers"),
    ("core.v1.PersistentVolumeClaim", "apiVersion kind status"),
    ("core.v1.PersistentVolumeClaimSpec", "volumeName"),
    ("core.v1.PodSpec", "nodeName"),
    ("core.v1.ServicePort", "nodePort targetPort"),
    ("core.v1.ServiceSpec", "clusterIP clusterIPs ipFamilies externalTrafficPolicy healthCheckNodePort"),
    ("networking.v1.NetworkPolicySpec", "policyTypes"),
    ("rbac.v1.Subject", "apiGroup"),
];

/// Numbers and booleans whose zero is not stored. Any other keeps it: `allowPrivilegeEscalation: false` is a setting.
pub(super) const DROP_ZERO: &[(&str, &str)] = &[
    ("apiextensions.v1.CustomResourceColumnDefinition", "priority"),
    ("apiextensions.v1.CustomResourceDefinitionSpec", "preserveUnknownFields"),
    ("apiextensions.v1.CustomResourceDefinitionVersion", "deprecated"),
    (
        "apiextensions.v1.JSONSchemaProps",
        "exclusiveMaximum exclusiveMinimum nullable uniqueItems x-kubernetes-embedded-resource x-kubernetes-int-or-string",
    ),
    ("apiregistration.v1.APIServiceSpec", "insecureSkipTLSVerify"),
    ("apps.v1.DaemonSetSpec", "minReadySeconds"),
    ("apps.v1.DeploymentSpec", "minReadySeconds paused"),
    ("apps.v1.ReplicaSetSpec", "minReadySeconds"),
    ("apps.v1.StatefulSetSpec", "minReadySeconds"),
    ("core.v1.AWSElasticBlockStoreVolumeSource", "partition"),
    ("core.v1.Container", "stdin stdinOnce tty"),
    ("core.v1.ContainerPort", "hostPort"),
    ("core.v1.GCEPersistentDiskVolumeSource", "partition"),
    ("core.v1.ISCSIPersistentVolumeSource", "chapAuthDiscovery chapAuthSession"),
    ("core.v1.ISCSIVolumeSource", "chapAuthDiscovery chapAuthSession"),
    ("core.v1.NodeSpec", "unschedulable"),
    ("core.v1.PodSpec", "hostIPC hostNetwork hostPID"),
    ("core.v1.Probe", "initialDelaySeconds timeoutSeconds periodSeconds successThreshold failureThreshold"),
    ("core.v1.ReplicationControllerSpec", "minReadySeconds"),
    ("core.v1.ServicePort", "nodePort"),
    ("core.v1.ServiceSpec", "healthCheckNodePort publishNotReadyAddresses"),
    ("flowcontrol.v1.ResourcePolicyRule", "clusterScope"),
    ("networking.v1.ServiceBackendPort", "number"),
    ("scheduling.v1.PriorityClass", "globalDefault"),
];

/// `readOnly: false` is not stored either, but in these types.
pub(super) const KEEP_READ_ONLY: &[&str] = &["core.v1.AzureDiskVolumeSource", "core.v1.CSIVolumeSource"];

/// Text that is stored even if it is empty, and means something then. Any other is not.
pub(super) const KEEP_EMPTY_TEXT: &[(&str, &str)] = &[
    ("core.v1.PersistentVolumeClaimSpec", "storageClassName volumeAttributesClassName"),
    ("core.v1.PodDNSConfigOption", "value"),
];

/// Every field but `name`.
pub(super) const ALL_FIELDS: &str = "*";

/// Fields that exclude or follow from each other. A patch that sets one beside a stale other is refused or undone.
pub(super) const COUPLED: &[(&str, &str)] = &[
    ("admissionregistration.v1.WebhookClientConfig", "service url"),
    ("apiextensions.v1.CustomResourceConversion", "strategy webhook"),
    ("apiextensions.v1.WebhookClientConfig", "service url"),
    ("apps.v1.DaemonSetUpdateStrategy", ALL_FIELDS),
    ("apps.v1.DeploymentStrategy", ALL_FIELDS),
    ("apps.v1.StatefulSetUpdateStrategy", ALL_FIELDS),
    ("core.v1.AppArmorProfile", ALL_FIELDS),
    ("core.v1.EnvVar", ALL_FIELDS),
    ("core.v1.EnvVarSource", ALL_FIELDS),
    ("core.v1.LifecycleHandler", ALL_FIELDS),
    ("core.v1.PodResourceClaim", ALL_FIELDS),
    ("core.v1.PodSpec", "serviceAccount serviceAccountName"),
    ("core.v1.Probe", "exec grpc httpGet tcpSocket"),
    ("core.v1.SeccompProfile", ALL_FIELDS),
    ("core.v1.ServiceSpec", "type externalName loadBalancerSourceRanges"),
    ("core.v1.Volume", ALL_FIELDS),
    ("core.v1.VolumeMount", "subPath subPathExpr"),
    ("networking.v1.IngressBackend", ALL_FIELDS),
    ("networking.v1.ServiceBackendPort", "name number"),
    ("policy.v1.PodDisruptionBudgetSpec", "maxUnavailable minAvailable"),
    ("rbac.v1.Subject", "apiGroup kind"),
];

/// A type, its list, and what is demanded of the items' names.
pub(super) const NAMES: &[(&str, &str, Names)] =
    &[("core.v1.Container", "ports", Names::Unique), ("core.v1.ServiceSpec", "ports", Names::Required)];

/// A type that OpenAPI leaves opaque because it has two forms, and the type of its usual form.
pub(super) const SAME_AS: &[(&str, &str)] = &[
    ("apiextensions.v1.JSONSchemaPropsOrArray", "apiextensions.v1.JSONSchemaProps"),
    ("apiextensions.v1.JSONSchemaPropsOrBool", "apiextensions.v1.JSONSchemaProps"),
];
