//! Asks a cluster what it serves.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use serde_json::Value;
use tiphys_gitops::discovery::Discovery;

use super::{Call, Destination, items};
use crate::driver::api::{JSON, api_path};
use crate::seam::{ApiError, Failure};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";
/// The first answer shows whether the cluster is there at all, and apps wait to be told.
const FIRST_ANSWER_TIMEOUT: Duration = Duration::from_secs(20);
const GROUPS_AT_ONCE: usize = 16;

impl Destination {
    /// A group whose API service is down does not fail the whole: it is marked as unavailable.
    pub async fn discover(&self) -> Result<Discovery, ApiError> {
        self.client().await.map_err(|cause| ApiError::new(Failure::Unavailable, cause))?;
        let version = tokio::time::timeout(FIRST_ANSWER_TIMEOUT, self.json(Call::get("/version".into(), JSON))).await;
        let version = version.map_err(|_| {
            ApiError::new(Failure::Unavailable, format!("no reply within {} s", FIRST_ANSWER_TIMEOUT.as_secs()))
        })??;
        let mut discovery = Discovery::default();
        discovery.server_version = version["gitVersion"].as_str().unwrap_or_default().to_owned();
        for root in ["/api", "/apis"] {
            let index = self.json(Call::get(root.into(), AGGREGATED)).await?;
            if index["kind"] == "APIGroupDiscoveryList" {
                discovery.add_aggregated(&index);
            } else {
                self.discover_each(api_versions(&index), &mut discovery).await;
            }
        }
        Ok(discovery)
    }

    /// Before Kubernetes 1.30, and behind some proxies, each version takes a request.
    async fn discover_each(&self, api_versions: Vec<String>, discovery: &mut Discovery) {
        let ask = |api_version: String| async move {
            let list = self.json(Call::get(api_path(&api_version), JSON)).await;
            (api_version, list)
        };
        let mut answers = stream::iter(api_versions).map(ask).buffered(GROUPS_AT_ONCE);
        while let Some((api_version, list)) = answers.next().await {
            match list {
                Ok(list) => discovery.add_list(&list),
                Err(_) => discovery.add_unavailable(&api_version),
            }
        }
    }
}

/// Of `APIVersions` or an `APIGroupList`, with each group's preferred version before its others.
fn api_versions(index: &Value) -> Vec<String> {
    let of_groups = items(&index["groups"]).flat_map(|group| {
        let preferred = &group["preferredVersion"];
        let others = items(&group["versions"]).filter(move |version| *version != preferred);
        std::iter::once(preferred).chain(others).map(|version| &version["groupVersion"])
    });
    items(&index["versions"]).chain(of_groups).filter_map(Value::as_str).map(str::to_owned).collect()
}
