//! The kinds whose health is known without a script.

mod argo;
mod core;
mod gateway;
mod operators;
mod pod;
mod rollout;
mod workloads;

use tiphys_api::cd::HealthStatusCode::{Degraded, Healthy, Progressing};

use super::Health;
use super::field::{Field, Sign};

pub(super) type Rule = fn(Field) -> Health;

pub(super) fn for_kind(group: &str, kind: &str) -> Option<Rule> {
    Some(match (group, kind) {
        ("", "PersistentVolumeClaim") => core::claim,
        ("", "Pod") => pod::pod,
        ("", "Service") => core::service,
        ("apiextensions.k8s.io", "CustomResourceDefinition") => core::definition,
        ("apiregistration.k8s.io", "APIService") => core::api_service,
        ("apps", "DaemonSet") => workloads::daemon_set,
        ("apps", "Deployment") => workloads::deployment,
        ("apps", "ReplicaSet") => workloads::replica_set,
        ("apps", "StatefulSet") => workloads::stateful_set,
        ("autoscaling", "HorizontalPodAutoscaler") => core::autoscaler,
        ("batch", "CronJob") => workloads::cron_job,
        ("batch", "Job") => workloads::job,
        ("extensions" | "networking.k8s.io", "Ingress") => core::load_balanced,
        ("policy", "PodDisruptionBudget") => core::disruption_budget,

        ("argoproj.io", "AnalysisRun") => argo::analysis_run,
        ("argoproj.io", "ApplicationSet") => argo::application_set,
        ("argoproj.io", "CronWorkflow") => argo::cron_workflow,
        ("argoproj.io", "Rollout") => rollout::rollout,
        ("argoproj.io", "Workflow") => argo::workflow,

        ("gateway.networking.k8s.io", "BackendTLSPolicy") => gateway::policy,
        ("gateway.networking.k8s.io", "GRPCRoute" | "HTTPRoute") => gateway::route,
        ("gateway.networking.k8s.io", "Gateway") => gateway::gateway,
        ("gateway.networking.k8s.io", "GatewayClass") => gateway::class,

        ("bitnami.com", "SealedSecret") => operators::sealed_secret,
        ("cert-manager.io", "Certificate") => operators::certificate,
        ("cert-manager.io", "ClusterIssuer" | "Issuer") => ready,
        ("external-secrets.io", "ClusterExternalSecret") => operators::cluster_external_secret,
        ("external-secrets.io", "ClusterSecretStore" | "ExternalSecret" | "PushSecret" | "SecretStore") => ready,
        (
            "kafka.strimzi.io",
            "Kafka" | "KafkaBridge" | "KafkaConnect" | "KafkaConnector" | "KafkaTopic" | "KafkaUser",
        ) => operators::strimzi,
        ("keda.sh", "ScaledJob" | "ScaledObject") => operators::keda,
        ("monitoring.coreos.com", "Prometheus") => operators::prometheus,
        ("postgresql.cnpg.io", "Cluster") => operators::postgres_cluster,
        ("pkg.crossplane.io", "Provider") => operators::crossplane_package,
        _ if group.ends_with(".crossplane.io") || group.ends_with(".upbound.io") => operators::crossplane,
        _ => return None,
    })
}

/// For an object of any other kind. It has no health unless it has a `Ready` condition.
pub(super) fn by_ready_condition(object: Field) -> Option<Health> {
    let conditions = object.conditions();
    let ready = conditions.of_type("Ready")?;
    if ready.predates(object.generation()) || (object.has("status.observedGeneration") && object.is_unobserved()) {
        return Some(Health::new(Progressing, "Waiting for the latest spec to be observed"));
    }
    // Controllers that follow kstatus, such as Flux's, say whether a False is final.
    let signs = [
        ("Ready", "True", Healthy),
        ("Stalled", "True", Degraded),
        ("Reconciling", "True", Progressing),
        ("Ready", "False", Degraded),
    ];
    Some(conditions.judge(&signs).unwrap_or_else(|| ready.means(Progressing)))
}

fn ready(object: Field) -> Health {
    by_signs(object, &[("Ready", "False", Degraded), ("Ready", "True", Healthy)])
}

/// With none of the signs, the object's controller has not decided yet.
fn by_signs(object: Field, signs: &[Sign]) -> Health {
    object.conditions().judge(signs).unwrap_or_else(|| unreported(object))
}

fn unreported(object: Field) -> Health {
    Health::new(Progressing, format!("Waiting for {}", object.text("kind")))
}
