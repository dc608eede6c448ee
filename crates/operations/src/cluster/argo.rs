//! Finding Argo's own controllers in a cluster.

use std::collections::BTreeSet;

use serde_json::Value;
use tiphys_api::names::label;
use tiphys_cluster::seam::Object;
use tiphys_cluster::twin::ArgoPod;

use super::{Cluster, Error, Kind, Part};

impl Cluster {
    /// One pod of each, in a namespace or in all.
    pub(crate) async fn argo_pods(&self, namespace: Option<&str>) -> Result<Vec<ArgoPod>, Error> {
        let (mut pods, mut seen) = (Vec::new(), BTreeSet::new());
        let mut keep = |pod: Value| {
            let found = Object::parse(&pod.to_string()).ok().as_ref().and_then(ArgoPod::recognise);
            pods.extend(found.filter(|pod| seen.insert(pod.remedy())));
        };
        self.collection(Kind::Pod, namespace)?
            .list(&format!("!{}", label::WORKFLOW), Part::Everything, &mut keep)
            .await?;
        Ok(pods)
    }
}
