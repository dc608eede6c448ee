//! Finding Argo's own programs in a cluster.

use std::collections::BTreeSet;

use serde_json::Value;
use tiphys_api::names::label;
use tiphys_cluster::seam::Object;
use tiphys_cluster::twin::{ArgoPod, Launch};

use super::{Cluster, Error, Kind, Part};

/// One pod of each workload that has not been stopped.
#[derive(Default)]
pub(crate) struct ArgoPods {
    pub(crate) controllers: Vec<ArgoPod>,
    pub(crate) repo_servers: Vec<Launch>,
    pub(crate) workflow_servers: Vec<Launch>,
    pub(crate) app_servers: Vec<Launch>,
}

impl Cluster {
    pub(crate) async fn argo_pods(&self, namespace: &str) -> Result<ArgoPods, Error> {
        let (mut pods, mut seen) = (ArgoPods::default(), BTreeSet::new());
        let mut keep = |pod: Value| {
            let Ok(pod) = Object::parse(&pod.to_string()) else { return };
            if pod.is_being_deleted() {
                return;
            }
            pods.controllers.extend(ArgoPod::recognise(&pod).filter(|it| seen.insert(it.launch.remedy())));
            let mut launch = |program, label| Launch::of(&pod, program, label).filter(|it| seen.insert(it.remedy()));
            pods.repo_servers.extend(launch("argocd-repo-server", "app.kubernetes.io/name"));
            pods.app_servers.extend(launch("argocd-server", "app.kubernetes.io/name"));
            // Its Helm chart gives it the label `server`, and the image gives the program.
            pods.workflow_servers.extend(launch("argo-server", "app").or_else(|| launch("server", "app")));
        };
        self.collection(Kind::Pod, Some(namespace))?
            .list(&format!("!{}", label::WORKFLOW), Part::Everything, &mut keep)
            .await?;
        Ok(pods)
    }
}
