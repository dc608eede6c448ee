//! Names that Argo's tools, and users' own selectors and scripts, rely on.

pub const GROUP: &str = "argoproj.io";
pub const API_VERSION: &str = "argoproj.io/v1alpha1";

pub mod label {
    pub const CLUSTER_WORKFLOW_TEMPLATE: &str = "workflows.argoproj.io/cluster-workflow-template";
    pub const COMPLETED: &str = "workflows.argoproj.io/completed";
    pub const CONFIG_MAP_TYPE: &str = "workflows.argoproj.io/configmap-type";
    pub const CONTROLLER_INSTANCE_ID: &str = "workflows.argoproj.io/controller-instanceid";
    pub const CREATOR: &str = "workflows.argoproj.io/creator";
    pub const CRON_WORKFLOW: &str = "workflows.argoproj.io/cron-workflow";
    /// Marks the pod that sends an HTTP template's request.
    pub const HTTP: &str = "tiphys.dev/http";
    pub const ON_EXIT: &str = "workflows.argoproj.io/on-exit";
    pub const PHASE: &str = "workflows.argoproj.io/phase";
    pub const REPORT_OUTPUTS_COMPLETED: &str = "workflows.argoproj.io/report-outputs-completed";
    pub const WORKFLOW: &str = "workflows.argoproj.io/workflow";
    pub const WORKFLOW_TEMPLATE: &str = "workflows.argoproj.io/workflow-template";
}

pub mod annotation {
    pub const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";
    pub const DISPLAY_NAME: &str = "workflows.argoproj.io/display-name";
    pub const NODE_ID: &str = "workflows.argoproj.io/node-id";
    pub const NODE_NAME: &str = "workflows.argoproj.io/node-name";
    pub const POD_NAME_FORMAT: &str = "workflows.argoproj.io/pod-name-format";
    /// On a task result: the pod whose executor wrote it.
    pub const POD_UID: &str = "tiphys.dev/pod-uid";
    /// On a last report: the containers that it speaks for, separated by commas.
    pub const CONTAINERS: &str = "tiphys.dev/containers";
    pub const PROGRESS: &str = "workflows.argoproj.io/progress";
    pub const SCHEDULED_TIME: &str = "workflows.argoproj.io/scheduled-time";
}

pub mod env {
    pub const CONTAINER_NAME: &str = "ARGO_CONTAINER_NAME";
    pub const DEADLINE: &str = "ARGO_DEADLINE";
    pub const INCLUDE_SCRIPT_OUTPUT: &str = "ARGO_INCLUDE_SCRIPT_OUTPUT";
    pub const INSTANCE_ID: &str = "ARGO_INSTANCE_ID";
    /// A JSON list of the paths at which `main` mounts the volumes that `init` sees too.
    pub const MAIN_MOUNTS: &str = "TIPHYS_MAIN_MOUNTS";
    pub const NODE_ID: &str = "ARGO_NODE_ID";
    pub const NODE_NAME: &str = "TIPHYS_NODE_NAME";
    pub const POD_NAME: &str = "ARGO_POD_NAME";
    pub const POD_UID: &str = "ARGO_POD_UID";
    pub const PROGRESS_FILE: &str = "ARGO_PROGRESS_FILE";
    /// The comma-separated names of the containers that are ended once the main ones have.
    pub const SIDECARS: &str = "TIPHYS_SIDECARS";
    /// A long template goes on in `ARGO_TEMPLATE_1`, `ARGO_TEMPLATE_2` and so on.
    pub const TEMPLATE: &str = "ARGO_TEMPLATE";
    pub const TERMINATION_GRACE_PERIOD_SECONDS: &str = "ARGO_TERMINATION_GRACE_PERIOD_SECONDS";
    pub const WORKFLOW_NAME: &str = "ARGO_WORKFLOW_NAME";
    pub const WORKFLOW_UID: &str = "ARGO_WORKFLOW_UID";
}

pub mod container {
    pub const INIT: &str = "init";
    pub const MAIN: &str = "main";
    pub const WAIT: &str = "wait";
}

pub mod volume {
    pub const INPUT_ARTIFACTS: &str = "input-artifacts";
    pub const STAGING: &str = "argo-staging";
    pub const VAR_RUN_ARGO: &str = "var-run-argo";
}

/// Paths inside a step's containers.
pub mod path {
    pub const INPUT_ARTIFACTS: &str = "/argo/inputs/artifacts";
    pub const LAUNCHER: &str = "/var/run/argo/launcher";
    pub const MAIN_FILESYSTEM: &str = "/mainctrfs";
    pub const PROGRESS_FILE: &str = "/var/run/argo/progress";
    pub const SCRIPT_SOURCE: &str = "/argo/staging/script";
    /// Holds a folder for each Secret that the executor needs, with a file for each key.
    pub const SECRETS: &str = "/argo/secret";
    pub const STAGING: &str = "/argo/staging";
    pub const VAR_RUN_ARGO: &str = "/var/run/argo";
}
