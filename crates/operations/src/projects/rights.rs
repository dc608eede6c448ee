//! What a change to a project takes besides the right to the project itself.

use std::collections::BTreeSet;

use tiphys_api::cd::AppProjectSpec;
use tiphys_gitops::repository::without_password;

use super::Projects;
use crate::Error;
use crate::access::Resource::{Clusters, Repositories};

impl Projects {
    /// Otherwise whoever may change a project could give it any repository and any cluster. An entry that goes counts
    /// too, since it may be a denial.
    pub(super) fn permit_reach(&self, before: &AppProjectSpec, after: &AppProjectSpec) -> Result<(), Error> {
        let [old, new] = [before, after].map(|spec| spec.source_repos.iter().collect::<BTreeSet<_>>());
        for url in old.symmetric_difference(&new) {
            self.caller.permit(Repositories, "update", &without_password(url))?;
        }
        let [old, new] = [before, after].map(clusters);
        let has_same_kinds = before.cluster_resource_whitelist == after.cluster_resource_whitelist
            && before.cluster_resource_blacklist == after.cluster_resource_blacklist
            && before.namespace_resource_whitelist == after.namespace_resource_whitelist
            && before.namespace_resource_blacklist == after.namespace_resource_blacklist;
        for cluster in old.symmetric_difference(&new).chain(new.iter().filter(|_| !has_same_kinds)) {
            self.caller.permit(Clusters, "update", cluster)?;
        }
        Ok(())
    }
}

/// By server, and also by name.
fn clusters(spec: &AppProjectSpec) -> BTreeSet<&str> {
    let named = spec.destinations.iter().flat_map(|entry| [entry.server.as_str(), &entry.name]);
    named.filter(|text| !text.is_empty()).collect()
}
