//! The kinds that a cluster serves.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use crate::shape::Shape;
use crate::value::{items, text};

/// `apps/v1` is the group `apps` and the version `v1`. The core group is empty.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

pub(crate) fn join_api_version(group: &str, version: &str) -> String {
    if group.is_empty() { version.to_owned() } else { format!("{group}/{version}") }
}

/// One kind in one version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ApiResource {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub plural: String,
    pub is_namespaced: bool,
    /// It can be listed and watched.
    pub is_watchable: bool,
}

impl ApiResource {
    pub fn api_version(&self) -> String {
        join_api_version(&self.group, &self.version)
    }
}

/// By group, then kind.
type ByKind<T> = BTreeMap<String, BTreeMap<String, T>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Discovery {
    /// As in `v1.34.1+k3s1`.
    pub server_version: String,
    /// The preferred version comes first.
    served: ByKind<Vec<ApiResource>>,
    unavailable: BTreeSet<String>,
    /// By version.
    shapes: ByKind<BTreeMap<String, Arc<Shape>>>,
}

impl Discovery {
    /// Takes an `APIResourceList`. The first version in which a kind is added is its preferred one.
    pub fn add_list(&mut self, list: &Value) {
        let (group, version) = split_api_version(text(&list["groupVersion"]));
        for entry in items(&list["resources"]) {
            self.add(group, version, [&entry["kind"], &entry["name"]], entry["namespaced"] == true, &entry["verbs"]);
        }
    }

    /// Takes an `APIGroupDiscoveryList`, whose versions are in order of preference.
    pub fn add_aggregated(&mut self, list: &Value) {
        for group in items(&list["items"]) {
            for version in items(&group["versions"]) {
                let (group, entries) = (text(&group["metadata"]["name"]), items(&version["resources"]));
                let (is_stale, version) = (version["freshness"] == "Stale", text(&version["version"]));
                if is_stale {
                    self.add_unavailable(&format!("{group}/{version}"));
                }
                for entry in entries {
                    let names = [&entry["responseKind"]["kind"], &entry["resource"]];
                    self.add(group, version, names, entry["scope"] == "Namespaced", &entry["verbs"]);
                }
            }
        }
    }

    fn add(&mut self, group: &str, version: &str, names: [&Value; 2], is_namespaced: bool, verbs: &Value) {
        let [kind, plural] = names.map(text);
        let is_subresource = plural.contains('/');
        if is_subresource || kind.is_empty() {
            return;
        }
        let is_watchable = ["list", "watch"].iter().all(|needed| items(verbs).iter().any(|verb| verb == needed));
        let [group, version, kind, plural] = [group, version, kind, plural].map(str::to_owned);
        let versions = self.served.entry(group.clone()).or_default().entry(kind.clone()).or_default();
        if versions.iter().all(|known| known.version != version) {
            versions.push(ApiResource { group, version, kind, plural, is_namespaced, is_watchable });
        }
    }

    /// Notes a version of a group whose API service is down, so that nothing is known of its objects.
    pub fn add_unavailable(&mut self, api_version: &str) {
        self.unavailable.insert(api_version.into());
    }

    pub fn is_unavailable(&self, api_version: &str) -> bool {
        self.unavailable.contains(api_version)
    }

    /// Learns the defaults and list keys of a CustomResourceDefinition's kind. It does not make the kind served.
    pub fn add_definition(&mut self, definition: &Value) {
        let spec = &definition["spec"];
        let shape = |version: &Value| Arc::new(Shape::of_custom(&version["schema"]["openAPIV3Schema"]));
        let shapes = items(&spec["versions"]).iter().map(|version| (text(&version["name"]).into(), shape(version)));
        let kinds = self.shapes.entry(text(&spec["group"]).into()).or_default();
        kinds.insert(text(&spec["names"]["kind"]).into(), shapes.collect());
    }

    /// Takes over the definitions that `earlier` had learnt.
    pub fn adopt_definitions(&mut self, earlier: &Self) {
        self.shapes.clone_from(&earlier.shapes);
    }

    pub(crate) fn shape(&self, api_version: &str, kind: &str) -> Option<&Arc<Shape>> {
        let (group, version) = split_api_version(api_version);
        self.shapes.get(group)?.get(kind)?.get(version)
    }

    pub fn find(&self, api_version: &str, kind: &str) -> Option<&ApiResource> {
        let (group, version) = split_api_version(api_version);
        self.served.get(group)?.get(kind)?.iter().find(|served| served.version == version)
    }

    pub fn preferred(&self, group: &str, kind: &str) -> Option<&ApiResource> {
        self.served.get(group)?.get(kind)?.first()
    }

    /// `None` if the kind is not served.
    pub fn is_namespaced(&self, group: &str, kind: &str) -> Option<bool> {
        self.preferred(group, kind).map(|served| served.is_namespaced)
    }

    /// Each kind, in its preferred version.
    pub fn kinds(&self) -> impl Iterator<Item = &ApiResource> {
        self.served.values().flat_map(BTreeMap::values).filter_map(|versions| versions.first())
    }

    /// Each `apps/v1` and `apps/v1/Deployment`, as Helm's `--api-versions` takes them. A version whose service is down
    /// counts, or what a chart renders only where it exists would be pruned during the outage.
    pub fn api_versions(&self) -> Vec<String> {
        let all = self.served.values().flat_map(BTreeMap::values).flatten();
        let names = all.flat_map(|served| [format!("{}/{}", served.api_version(), served.kind), served.api_version()]);
        names.chain(self.unavailable.iter().cloned()).collect::<BTreeSet<_>>().into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_api_whose_service_is_down_is_still_offered_to_charts() {
        let mut discovery = Discovery::default();
        let versions = [json!({"version": "v1", "freshness": "Stale"})];
        discovery.add_aggregated(&json!({"items": [{"metadata": {"name": "a"}, "versions": versions}]}));
        assert_eq!(discovery.api_versions(), ["a/v1"]);
    }

    #[test]
    fn both_forms_of_discovery_give_the_same_kinds() {
        let verbs = json!(["get", "list", "watch"]);
        let (mut listed, mut aggregated) = (Discovery::default(), Discovery::default());
        for version in ["a/v2", "a/v1", "a/v2"] {
            let resources = ["things", "things/status"]
                .map(|name| json!({"name": name, "kind": "Thing", "namespaced": true, "verbs": verbs}));
            listed.add_list(&json!({"groupVersion": version, "resources": resources}));
        }
        let thing =
            json!({"resource": "things", "responseKind": {"kind": "Thing"}, "scope": "Namespaced", "verbs": verbs});
        let versions = ["v2", "v1"].map(|version| json!({"version": version, "resources": [thing]}));
        aggregated.add_aggregated(&json!({"items": [{"metadata": {"name": "a"}, "versions": versions}]}));

        assert_eq!(listed, aggregated);
        assert_eq!(Vec::from_iter(listed.kinds().map(ApiResource::api_version)), ["a/v2"]);
        assert_eq!(listed.find("a/v1", "Thing").unwrap().plural, "things");
        assert_eq!(listed.api_versions(), ["a/v1", "a/v1/Thing", "a/v2", "a/v2/Thing"]);
    }
}
