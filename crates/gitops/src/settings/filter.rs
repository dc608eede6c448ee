//! `resource.exclusions` and `resource.inclusions`.

use tiphys_api::cd::FilteredResource;

use super::reader::{Reader, at};
use crate::glob;

/// Groups and kinds. No kinds means all of them.
type Rule = (&'static [&'static str], &'static [&'static str]);

const ALWAYS_EXCLUDED: [Rule; 3] =
    [(&["events.k8s.io", "metrics.k8s.io"], &[]), (&[""], &["Event"]), (&["coordination.k8s.io"], &["Lease"])];

/// What Argo CD's installation writes into `argocd-cm`: kinds that change all the time, and that nobody keeps in git.
const EXCLUDED_BY_DEFAULT: [Rule; 5] = [
    (&["", "discovery.k8s.io"], &["Endpoints", "EndpointSlice"]),
    (&["authentication.k8s.io", "authorization.k8s.io"], &[]),
    (&["certificates.k8s.io", "cert-manager.io"], &["CertificateSigningRequest", "CertificateRequest"]),
    (&["cilium.io"], &["CiliumIdentity", "CiliumEndpoint", "CiliumEndpointSlice"]),
    (
        &["kyverno.io", "reports.kyverno.io", "wgpolicyk8s.io"],
        &[
            "AdmissionReport",
            "BackgroundScanReport",
            "ClusterAdmissionReport",
            "ClusterBackgroundScanReport",
            "ClusterEphemeralReport",
            "ClusterPolicyReport",
            "EphemeralReport",
            "PolicyReport",
            "UpdateRequest",
        ],
    ),
];

#[derive(Clone, Debug, PartialEq)]
pub struct ResourceFilter {
    exclusions: Vec<FilteredResource>,
    inclusions: Vec<FilteredResource>,
}

impl ResourceFilter {
    /// An `argocd-cm` that says anything is taken at its word, so that a takeover manages the same kinds as before.
    pub(super) fn read(config: &mut Reader) -> Self {
        let defaults = if config.data.is_empty() { EXCLUDED_BY_DEFAULT.as_slice() } else { &[] };
        let owned = |words: &[&str]| words.iter().copied().map(str::to_owned).collect();
        let built_in = ALWAYS_EXCLUDED.iter().chain(defaults).map(|(groups, kinds)| FilteredResource {
            api_groups: owned(groups),
            kinds: owned(kinds),
            clusters: Vec::new(),
        });
        Self {
            exclusions: built_in.chain(read_rules(config, "resource.exclusions")).collect(),
            inclusions: read_rules(config, "resource.inclusions"),
        }
    }

    /// An exclusion outranks an inclusion. A cluster that any inclusion is about has only the included kinds.
    pub(super) fn excludes(&self, group: &str, kind: &str, server: &str) -> bool {
        let is_about_cluster = |rule: &&FilteredResource| any_or_empty(&rule.clusters, |it| glob::matches(it, server));
        let lists_kind = |rule: &FilteredResource| {
            any_or_empty(&rule.kinds, |it| it == "*" || it == kind)
                && any_or_empty(&rule.api_groups, |it| glob::matches(it, group))
        };
        let mut inclusions = self.inclusions.iter().filter(is_about_cluster).peekable();
        self.exclusions.iter().filter(is_about_cluster).any(lists_kind)
            || inclusions.peek().is_some() && !inclusions.any(lists_kind)
    }
}

fn any_or_empty(list: &[String], matches: impl Fn(&str) -> bool) -> bool {
    list.is_empty() || list.iter().any(|item| matches(item))
}

fn read_rules(config: &mut Reader, key: &'static str) -> Vec<FilteredResource> {
    let text = config.text(key);
    let rules: Vec<FilteredResource> = config.list(&at(key), text);
    for (index, rule) in rules.iter().enumerate() {
        for kind in rule.kinds.iter().filter(|kind| *kind != "*" && kind.contains('*')) {
            config.warn(
                &at(key).index(index).key("kinds"),
                format!("{kind:?} matches nothing: a kind is a name or \"*\""),
            );
        }
    }
    rules
}
