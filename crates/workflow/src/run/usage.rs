//! `resourcesDuration`: for how long a pod held what its containers asked for.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tiphys_api::k8s::{Pod, ResourceRequirements};
use tiphys_api::quantity;
use tiphys_api::workflow::{NodeType, WorkflowStatus};

use super::context::Context;
use super::nodes::{NodeIx, Nodes};

const MEBIBYTE: i128 = 1 << 20;
/// In thousandths, for a container that names no amount.
const ASSUMED: [(&str, i128); 2] = [("cpu", 100), ("memory", 100 * MEBIBYTE * 1000)];

/// The containers of a pod that have started.
#[derive(Default)]
pub(super) struct Meter(Vec<Held>);

struct Held {
    /// In thousandths.
    amounts: BTreeMap<String, i128>,
    since: Timestamp,
    until: Option<Timestamp>,
}

impl Meter {
    pub(super) fn of(pod: &Pod) -> Self {
        let (Some(spec), Some(status)) = (&pod.spec, &pod.status) else { return Self::default() };
        let statuses = || status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
        // The pod's own resources are one budget, which goes to the first container that has none.
        let mut shared = spec.resources.as_ref();
        let held = spec.init_containers.iter().flatten().chain(&spec.containers).filter_map(|container| {
            let own = container.resources.as_ref().filter(|it| it.limits.is_some() || it.requests.is_some());
            let resources = own.or_else(|| shared.take());
            let state = statuses().find(|it| it.name == container.name)?.state.as_ref()?;
            let (since, until) = match (&state.terminated, &state.running) {
                (Some(ended), _) => (&ended.started_at, ended.finished_at.as_ref().map(|time| time.0)),
                (None, running) => (&running.as_ref()?.started_at, None),
            };
            // Runtimes give the year 1970 as the start of a container that had none.
            let since = since.as_ref().map(|time| time.0).filter(|time| time.as_second() > 0)?;
            Some(Held { amounts: amounts(resources), since, until })
        });
        Self(held.collect())
    }

    /// Charges the pod's node, all that contains it, and the workflow. A step's report may end it before the kubelet
    /// says that its containers have, so those count until now.
    pub(super) fn charge(&self, cx: &mut Context, node: NodeIx) {
        let mut used = BTreeMap::<String, i64>::new();
        for Held { amounts, since, until } in &self.0 {
            let seconds = i128::from(until.unwrap_or(cx.now).duration_since(*since).as_secs().max(0));
            let each = amounts.iter().map(|(name, amount)| {
                (name.clone(), i64::try_from(amount.saturating_mul(seconds) / unit(name)).unwrap_or(i64::MAX))
            });
            add(&mut used, &each.collect());
        }
        if used.is_empty() {
            return;
        }
        for owner in cx.nodes.owners(node).collect::<Vec<_>>() {
            add(&mut cx.nodes.edit(owner).resources_duration, &used);
        }
        add(&mut cx.edit_head().status.resources_duration, &used);
        cx.nodes.edit(node).resources_duration = used;
    }
}

/// Makes the sums those of the pods that `status` still has. `nodes` says what contains what.
pub(crate) fn sum_up(status: &mut WorkflowStatus, nodes: &Nodes) {
    status.resources_duration.clear();
    status.nodes.values_mut().filter(|it| it.type_ != NodeType::Pod).for_each(|it| it.resources_duration.clear());
    for (pod, old) in nodes.iter().filter(|(_, it)| it.type_ == NodeType::Pod) {
        let Some(used) = status.nodes.get(&old.id).map(|kept| kept.resources_duration.clone()) else { continue };
        add(&mut status.resources_duration, &used);
        for owner in nodes.owners(pod) {
            status.nodes.get_mut(&nodes[owner].id).into_iter().for_each(|it| add(&mut it.resources_duration, &used));
        }
    }
}

/// A request counts, or else the limit.
fn amounts(resources: Option<&ResourceRequirements>) -> BTreeMap<String, i128> {
    let given = resources.into_iter().flat_map(|it| it.limits.iter().chain(&it.requests).flatten());
    let given = given.filter_map(|(name, it)| Some((name.clone(), quantity::parse(&it.0).ok()?.millis().into())));
    ASSUMED.into_iter().map(|(name, amount)| (name.to_owned(), amount)).chain(given).collect()
}

/// How many thousandths, held for a second, count as one.
fn unit(resource: &str) -> i128 {
    1000 * match resource {
        "memory" => 100 * MEBIBYTE,
        "storage" | "ephemeral-storage" => 10 * 1024 * MEBIBYTE,
        _ => 1,
    }
}

fn add(sum: &mut BTreeMap<String, i64>, more: &BTreeMap<String, i64>) {
    for (name, seconds) in more {
        let total = sum.entry(name.clone()).or_default();
        *total = total.saturating_add(*seconds);
    }
}
