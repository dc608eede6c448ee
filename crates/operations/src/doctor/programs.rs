//! Argo's programs, and what their manifests set that no ConfigMap holds.

use tiphys_api::cd::names::config_map;
use tiphys_cluster::twin::{ArgoPod, DEFAULT_CONFIG_MAP, Launch, Program};
use tiphys_gitops::glob;

use super::{Doctor, Gravity, Report, Subject, excuse};
use crate::Error;

/// Patterns of the flags and variables that `tiphys controller` takes too.
const SHARED: &str = "{--{managed-namespace,executor-plugins,workflow-level-executor-plugins,\
    executor-image-pull-policy,application-namespaces,applicationset-namespaces,metrics-application-labels},\
    ARGO_{EXECUTOR_PLUGINS,WORKFLOW_LEVEL_EXECUTOR_PLUGINS},ALWAYS_OFFLOAD_NODE_STATUS,ARCHIVED_WORKFLOW_GC_PERIOD,\
    CACHE_GC_{PERIOD,AFTER_NOT_HIT_DURATION},MAX_WORKFLOW_SIZE,OFFLOAD_NODE_STATUS_TTL,SKIP_WORKFLOW_DURATION_ESTIMATION,\
    WORKFLOW_{COMPRESSION_ALGORITHM,COMPRESSION_LEVEL,USER_OVERRIDE_ALLOWLIST},\
    ARGOCD_{APPLICATION_NAMESPACES,APPLICATIONSET_CONTROLLER_NAMESPACES,EXEC_TIMEOUT,PLUGINSOCKFILEPATH,GIT_MODULES_ENABLED},\
    {HTTP,HTTPS,NO}_PROXY,SSL_CERT_{FILE,DIR},{GITHUB,GITLAB,GITEA}_TOKEN,OTEL_*}";

/// Of those that only tune or wire up Argo's own programs, so that nothing is lost with them.
const TUNING: &str = "{--{*-workers,*-processors,qps,burst,*log*,executor-image,*redis*,*repo-server*,*-addr,port,metrics-port,parallelismlimit,\
    kubectl-parallelism-limit,enable-leader-election,concurrent-reconciliations},\
    LEADER_ELECTION_*,ARGO_{VERSION,PPROF,QPS,BURST,*_WORKERS,*LOG*,EXECUTOR_IMAGE,POD_STATUS_CAPTURE_FINALIZER},\
    DEFAULT_REQUEUE_TIME,ALL_POD_CHANGES_SIGNIFICANT,MAX_OPERATION_TIME,HEALTHZ_AGE,GZIP_IMPLEMENTATION,RETRY_BACKOFF_*,\
    RECENTLY_*,GO{GC,MAXPROCS,MEMLIMIT},KUBECACHEDIR,HELM_{CACHE,CONFIG,DATA}_HOME,\
    REDIS*,ARGOCD_{CONTROLLER_REPLICAS,*_NAME,K8S_*,*LOG*}}";

/// Whose values matter only if they are not the defaults, which charts spell out.
const DEFAULTS: [(&str, &str); 2] = [("--configmap", DEFAULT_CONFIG_MAP), ("POD_NAMES", "v2")];

const UNREAD: &str = "Tiphys does not read this from its flags or environment";
const UNREAD_BY_APPS: &str = "Tiphys does not read this from its flags or environment: use its key in argocd-cm or argocd-cmd-params-cm, if it has one";
const UNREAD_BY_RENDERS: &str = "Tiphys does not read this. For a render to get a variable, set it on the new Deployment and name it in TIPHYS_RENDER_VARIABLES";

impl Doctor {
    pub(super) async fn check_programs(&self, report: &mut Report) -> Result<Vec<ArgoPod>, Error> {
        let home = |program| if program == Program::Workflows { &self.namespace } else { &self.argocd_namespace };
        let mut namespaces: Vec<_> = self.programs.iter().copied().map(home).collect();
        namespaces.dedup();
        let mut pods = Vec::new();
        for namespace in namespaces {
            let found = self.cluster.argo_pods(namespace).await;
            let Some(found) = excuse(found, &Subject::new("Pod", namespace, ""), report)? else { continue };
            pods.extend(found.controllers);
            if self.programs.iter().any(|&program| program != Program::Workflows && home(program) == namespace) {
                found.repo_servers.iter().for_each(|launch| check_settings(launch, UNREAD_BY_RENDERS, report));
                found.app_servers.iter().for_each(|launch| check_server(launch, report));
            }
            if self.programs.contains(&Program::Workflows) && self.namespace == *namespace {
                found.workflow_servers.iter().for_each(|launch| check_server(launch, report));
            }
        }
        pods.retain(|pod| self.programs.contains(&pod.program) && pod.launch.address.namespace == *home(pod.program));
        pods.iter().for_each(|pod| check(pod, report));
        Ok(pods)
    }
}

fn check(ArgoPod { program, launch }: &ArgoPod, report: &mut Report) {
    let message = format!("Tiphys takes over from this {} after `{}`", program.name(), launch.remedy());
    report.add(Gravity::Note, &subject(launch), "", message);
    check_settings(launch, if *program == Program::Workflows { UNREAD } else { UNREAD_BY_APPS }, report);
}

/// Argo's server may stay when its controller goes, so these are notes.
fn check_server(launch: &Launch, report: &mut Report) {
    for (flag, value) in launch.flags() {
        let message = match (flag, value) {
            ("insecure", None | Some("true")) | ("secure", Some("false")) => "give Tiphys's server --plaintext",
            ("rootpath" | "basehref" | "base-href", _) => "give Tiphys's server --path-prefix",
            ("auth-mode", Some("server" | "hybrid")) | ("disable-auth", None | Some("true")) => {
                "in a cluster, every caller of Tiphys's server must log in or bring a token"
            }
            _ => continue,
        };
        report.add(Gravity::Note, &subject(launch), &format!("--{flag}"), message);
    }
}

/// `unread` is said of a flag or a variable that Tiphys does not know.
fn check_settings(launch: &Launch, unread: &str, report: &mut Report) {
    let subject = subject(launch);
    let flags = launch.flags().into_iter().map(|(name, value)| (format!("--{name}"), value.unwrap_or_default()));
    // The keys of Argo CD's own ConfigMaps are checked there.
    let referenced = launch.referenced_variables();
    let referenced = referenced.filter(|(_, source)| ![config_map::SETTINGS, config_map::PARAMETERS].contains(source));
    let variables = launch.variables().chain(referenced.map(|(name, _)| (name, "")));
    for (name, value) in flags.chain(variables.map(|(name, value)| (name.to_owned(), value))) {
        let message = match name.as_str() {
            name if DEFAULTS.contains(&(name, value)) => continue,
            "--namespaced" | "--configmap" => "give this flag to `tiphys install` too",
            name if glob::matches(SHARED, name) => {
                "Tiphys takes this too, but `tiphys install` does not copy it: set it on the new Deployment"
            }
            name if glob::matches(TUNING, name) => continue,
            _ => unread,
        };
        report.add(Gravity::Different, &subject, &name, message);
    }
    if launch.imports_variables() {
        let message = "these variables were not read, and `tiphys install` does not copy them";
        report.add(Gravity::Unchecked, &subject, "envFrom", message);
    }
}

fn subject(launch: &Launch) -> Subject {
    let (kind, name) = launch.workload.as_ref().map_or(("Pod", &launch.address.name), |(kind, name)| (*kind, name));
    Subject::new(kind, &launch.address.namespace, name)
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tiphys_cluster::seam::Object;

    use super::*;

    #[test]
    fn what_steers_a_controller_is_named_without_its_value_and_what_tunes_it_is_not() {
        let env =
            [("LEADER_ELECTION_DISABLE", "true"), ("TRANSIENT_ERROR_PATTERN", "hidden"), ("CACHE_GC_PERIOD", "1h")];
        let pod = json!({"metadata": {"name": "p"}, "spec": {"containers": [{
            "command": ["workflow-controller"],
            "args": ["--configmap", "workflow-controller-configmap", "--qps=50", "--workflow-workers", "8", "--executor-plugins"],
            "env": env.map(|(name, value)| json!({"name": name, "value": value})),
        }]}});
        let mut report = Report::default();
        check(&ArgoPod::recognise(&Object::parse(&pod.to_string()).unwrap()).unwrap(), &mut report);
        let found = report.findings.iter().map(|it| (it.field.as_str(), it.message.contains("takes this too")));
        let expected =
            [("--executor-plugins", true), ("CACHE_GC_PERIOD", true), ("TRANSIENT_ERROR_PATTERN", false), ("", false)];
        assert_eq!(found.collect::<Vec<_>>(), expected);
        assert!(!format!("{report:?}").contains("hidden"));
    }
}
