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
            let repo_server = Launch::of(&pod, "argocd-repo-server", "app.kubernetes.io/name");
            pods.repo_servers.extend(repo_server.filter(|it| seen.insert(it.remedy())));
        };
        self.collection(Kind::Pod, Some(namespace))?
            .list(&format!("!{}", label::WORKFLOW), Part::Everything, &mut keep)
            .await?;
        Ok(pods)
    }
}
