//! Matching git's objects with live ones, and judging each.

use std::collections::{BTreeMap, HashSet};

use tiphys_api::cd::names::condition;

use super::{Compared, Comparison, Context, Finding, State, Targets};
use crate::diff::Rules;
use crate::resource::{Resource, ResourceKey};
use crate::tracking::{Purpose, Unproven};
use crate::{marks, project};

pub(super) struct Pairing<'a> {
    context: &'a Context<'a>,
    instance_name: String,
    live: BTreeMap<&'a ResourceKey, &'a Resource>,
    earlier: Option<&'a Comparison>,
    findings: Vec<Finding>,
}

impl<'a> Pairing<'a> {
    pub(super) fn new(
        context: &'a Context,
        targets: &Targets,
        live: &'a [Resource],
        earlier: Option<&'a Comparison>,
    ) -> Self {
        let wanted: HashSet<_> =
            targets.resources().iter().map(|target| (target.key(), target.api_version())).collect();
        let mut by_key = BTreeMap::new();
        for object in live {
            // Of two versions of one object, the target's is the one that can be compared.
            if !by_key.contains_key(object.key()) || wanted.contains(&(object.key(), object.api_version())) {
                by_key.insert(object.key(), object);
            }
        }
        Self {
            context,
            instance_name: context.instance_name(),
            live: by_key,
            earlier,
            findings: targets.findings().to_vec(),
        }
    }

    pub(super) fn run(mut self, targets: &Targets) -> (Vec<Compared>, Vec<Finding>) {
        let mut resources = Vec::from_iter(targets.resources().iter().map(|target| self.judge_target(target)));
        // An object that is served in two groups has two keys, and must not be pruned by the one that git does not use.
        let paired = resources.iter().filter_map(|resource| resource.live.as_ref());
        let mut uids: HashSet<String> = paired.map(|live| live.uid().to_owned()).collect();
        for live in self.live.values().filter(|live| self.is_claimed(live)) {
            if live.uid().is_empty() || uids.insert(live.uid().to_owned()) {
                resources.extend(
                    self.state_outside_git(live).map(|state| Compared::new(live.key(), None, Some(live), state)),
                );
            }
        }
        (resources, self.findings)
    }

    fn judge_target(&mut self, target: &Resource) -> Compared {
        let (key, context) = (target.key(), self.context);
        let live = self.live.remove(key);
        self.findings.extend(obstacle(context, target));
        if let Err(refusal) = project::check_resource(context.project, context.cluster, key) {
            if marks::is_skipped(target) {
                return Compared::new(key, Some(target), None, State::Skipped);
            }
            let message = format!("{}/{}: {refusal}", key.kind, key.name);
            self.findings.push(Finding { kind: condition::SPEC_WARNING, message });
            return Compared::new(key, Some(target), None, State::NotPermitted);
        }

        let mut compared = Compared::new(key, Some(target), live, State::Missing);
        compared.shared_with = live.and_then(|live| self.other_app(live));
        if let Some(other) = &compared.shared_with {
            let app = context.app.qualified_name();
            let message = format!("{}/{} is part of applications {app} and {other}", key.kind, key.name);
            self.findings.push(Finding { kind: condition::SHARED_RESOURCE_WARNING, message });
        }
        if marks::is_skipped(target) {
            compared.state = State::Skipped;
        } else if let Some(live) = live {
            let rules = Rules::of(context, target);
            compared.state = self.state_of_pair(target, live, &rules);
            compared.rules = Some(Box::new(rules));
        }
        compared
    }

    fn other_app(&self, live: &Resource) -> Option<String> {
        let app = self.context.settings.tracking.marked_app(live);
        app.filter(|app| *app != self.instance_name).map(|app| app.replace('_', "/"))
    }

    fn state_of_pair(&mut self, target: &Resource, live: &Resource, rules: &Rules) -> State {
        let unchanged = self.earlier.and_then(|earlier| earlier.find(target.key())).filter(|earlier| {
            earlier.target.as_ref() == Some(target)
                && earlier.live.as_ref() == Some(live)
                && earlier.rules.as_deref() == Some(rules)
        });
        match unchanged.map_or_else(|| rules.has_drifted(target, live), |earlier| Ok(earlier.state == State::Modified))
        {
            Ok(true) => State::Modified,
            Ok(false) => State::Synced,
            Err(error) => {
                let message = format!("Failed to compare desired state to live state: {error}");
                let finding = Finding { kind: condition::COMPARISON_ERROR, message };
                if !self.findings.contains(&finding) {
                    self.findings.push(finding);
                }
                State::Unknown
            }
        }
    }

    fn is_claimed(&self, live: &Resource) -> bool {
        let Context { settings, cluster, .. } = self.context;
        live.owners().is_empty()
            && settings.tracking.marked_app(live).is_some_and(|app| app == self.instance_name)
            && !settings.excludes(&live.key().group, live.kind(), &cluster.server)
    }

    /// `None` for an object that the app may not even see.
    fn state_outside_git(&self, live: &Resource) -> Option<State> {
        Some(match self.context.prove(live, Purpose::Remove) {
            Err(Unproven::NotPermitted(_)) => return None,
            // Kubernetes copies a Service's labels to its Endpoints, which the tree shows under that Service.
            Err(_) if live.key().is("", "Endpoints") => return None,
            Err(unproven) => State::Unowned(unproven),
            Ok(_) if marks::is_hook(live) => State::Hook,
            Ok(_) if self.is_managed_namespace(live) => State::Synced,
            Ok(_) => State::Extraneous,
        })
    }

    /// `managedNamespaceMetadata` may give the namespace a tracking id, so that it goes with the app.
    fn is_managed_namespace(&self, live: &Resource) -> bool {
        let spec = &self.context.app.spec;
        let is_managed = spec.sync_policy.as_ref().is_some_and(|policy| policy.managed_namespace_metadata.is_some());
        is_managed && live.key().is("", "Namespace") && live.name() == spec.destination.namespace
    }
}

/// Why it cannot be told whether a target exists.
fn obstacle(context: &Context, target: &Resource) -> Option<Finding> {
    let ResourceKey { group, kind, namespace, name } = target.key();
    let cause = if namespace.is_empty() && context.discovery.is_namespaced(group, kind) == Some(true) {
        let message = format!("Namespace for {name} {group}/{}, Kind={kind} is missing.", target.version());
        return Some(Finding { kind: condition::INVALID_SPEC_ERROR, message });
    } else if context.discovery.is_unavailable(target.api_version()) {
        format!("the API service of {} is unavailable, so {kind} {name:?} cannot be read", target.api_version())
    } else if context.cluster.reaches(namespace) {
        return None;
    } else if namespace.is_empty() {
        format!("cluster level {kind} {name:?} can not be managed when in namespaced mode")
    } else {
        format!("namespace {namespace:?} for {kind} {name:?} is not managed")
    };
    Some(Finding { kind: condition::COMPARISON_ERROR, message: format!("Failed to load live state: {cause}") })
}
