//! The built-in metrics, under Argo's names.

use std::borrow::Cow;

use super::{Metric, Shape};

const TURNS: &[f64] = &[0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];
const RUNS: &[f64] = &[0.0, 5.0, 10.0, 25.0, 50.0, 75.0, 100.0, 250.0, 500.0, 750.0, 1e3, 2.5e3, 5e3, 7.5e3, 1e4];
const REQUEST_BOUNDS: &[f64] = &[0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 60.0, 180.0];
const COMPARISONS: &[f64] = &[0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0];
const GIT_BOUNDS: &[f64] = &[0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 10.0, 20.0];

const fn histogram(bounds: &'static [f64]) -> Shape {
    Shape::Histogram(Cow::Borrowed(bounds))
}

macro_rules! metrics {
    ($($constant:ident = $name:literal, $shape:expr, $help:literal;)*) => {
        $(pub(crate) const $constant: Metric =
            Metric { name: Cow::Borrowed($name), help: Cow::Borrowed($help), shape: $shape };)*
        pub(super) static ALL: &[Metric] = &[$($constant),*];
    };
}

metrics! {
    WORKFLOWS = "argo_workflows_gauge", Shape::Gauge, "Workflows in the cluster, by phase.";
    WORKFLOW_PHASES = "argo_workflows_total_count", Shape::Counter, "Workflows that have entered each phase.";
    CONDITIONS = "argo_workflows_workflow_condition", Shape::Gauge,
        "Unfinished workflows with and without a running pod.";
    PODS = "argo_workflows_pods_gauge", Shape::Gauge, "Pods of workflows, by phase.";
    POD_PHASES = "argo_workflows_pods_total_count", Shape::Counter, "Pods of workflows that have entered each phase.";
    POD_WAITS = "argo_workflows_pod_pending_count", Shape::Counter, "Pods that began to wait, by reason.";
    POD_RESTARTS = "argo_workflows_pod_restarts_total", Shape::Counter,
        "Pods that failedPodRestart has replaced, by reason.";
    TURNS_GIVEN = "argo_workflows_queue_adds_count", Shape::Counter, "Turns that workflows were given.";
    TURNS_DUE = "argo_workflows_queue_depth_gauge", Shape::Gauge, "Workflows that wait for their turn.";
    ERRORS = "argo_workflows_error_count", Shape::Counter, "Errors of the controller, by cause.";
    CRON_RUNS = "argo_workflows_cronworkflows_triggered_total", Shape::Counter,
        "Workflows that a CronWorkflow has started.";
    CRON_OVERLAPS = "argo_workflows_cronworkflows_concurrencypolicy_triggered", Shape::Counter,
        "Times that a concurrency policy took effect.";
    TEMPLATE_PHASES = "argo_workflows_workflowtemplate_triggered_total", Shape::Counter,
        "Workflows of a template that have entered each phase.";
    TEMPLATE_RUNTIME = "argo_workflows_workflowtemplate_runtime", histogram(RUNS),
        "Seconds that the workflows of a template ran for.";
    LOCKS_HELD = "argo_workflows_locks_held", Shape::Gauge, "Holders of a lock.";
    LOCKS_PENDING = "argo_workflows_locks_pending", Shape::Gauge, "Waiters for a lock.";
    LOCKS_TAKEN = "argo_workflows_locks_taken_total", Shape::Counter, "Times that a lock was granted.";
    REQUESTS = "argo_workflows_k8s_request_total", Shape::Counter, "Requests to the Kubernetes API.";
    REQUEST_TIME = "argo_workflows_k8s_request_duration", histogram(REQUEST_BOUNDS),
        "Seconds that requests to the Kubernetes API took.";
    OPERATIONS = "argo_workflows_operation_duration_seconds", histogram(TURNS),
        "Seconds that a round of decisions about workflows took.";
    LEADER = "argo_workflows_is_leader", Shape::Gauge, "Whether this controller leads.";
    VERSION = "argo_workflows_version", Shape::Counter, "The build of the controller.";
    LOG_LINES = "argo_workflows_log_messages", Shape::Counter, "Lines of the log, by level.";
    APPS = "argocd_app_info", Shape::Gauge, "An Application and its state.";
    APP_LABELS = "argocd_app_labels", Shape::Gauge, "Chosen labels of an Application.";
    APP_CONDITIONS = "argocd_app_condition", Shape::Gauge, "Conditions of an Application, by type.";
    SYNCS = "argocd_app_sync_total", Shape::Counter, "Syncs that have ended.";
    SYNC_TIME = "argocd_app_sync_duration_seconds_total", Shape::Counter, "Seconds spent in syncs.";
    APP_REQUESTS = "argocd_app_k8s_request_total", Shape::Counter, "Requests that syncs and deletions have made.";
    APP_RECONCILES = "argocd_app_reconcile", histogram(COMPARISONS),
        "Seconds from the need for a comparison to its result.";
    CLUSTERS = "argocd_cluster_info", Shape::Gauge, "A cluster that apps deploy to.";
    CONNECTIONS = "argocd_cluster_connection_status", Shape::Gauge, "Whether a cluster answers.";
    CLUSTER_KINDS = "argocd_cluster_api_resources", Shape::Gauge, "Kinds that are watched in a cluster.";
    CLUSTER_OBJECTS = "argocd_cluster_api_resource_objects", Shape::Gauge, "Objects that are known of a cluster.";
    CLUSTER_EVENTS = "argocd_cluster_events_total", Shape::Counter, "Changes that a cluster has reported.";
    GIT_REQUESTS = "argocd_git_request_total", Shape::Counter, "Requests to git repositories.";
    GIT_TIME = "argocd_git_request_duration_seconds", histogram(GIT_BOUNDS),
        "Seconds that requests to git repositories took.";
    SETS = "argocd_appset_info", Shape::Gauge, "An ApplicationSet and its state.";
    SET_APPS = "argocd_appset_owned_applications", Shape::Gauge, "Applications that a set owns.";
    SET_RECONCILES = "argocd_appset_reconcile", histogram(TURNS), "Seconds that a turn of a set took.";
    SERVER = "argocd_info", Shape::Gauge, "The build of the server.";
    RPCS = "grpc_server_handled_total", Shape::Counter, "Calls of the Argo CD API, by REST or gRPC.";
    CPU = "process_cpu_seconds_total", Shape::Counter, "Seconds of CPU time that the process has used.";
    MEMORY = "process_resident_memory_bytes", Shape::Gauge, "Resident memory of the process.";
    FILES = "process_open_fds", Shape::Gauge, "File descriptors that the process has open.";
    STARTED = "process_start_time_seconds", Shape::Gauge, "When the process started, in seconds since 1970.";
}
