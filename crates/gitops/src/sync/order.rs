//! The order of a sync: by phase, then wave, then kind.

use std::collections::{BTreeMap, BTreeSet};

use tiphys_api::cd::SyncPhase;

use super::task::{Role, Task};
use crate::marks;
use crate::resource::ResourceKey;
use crate::value::text;

/// What others use comes first. All other kinds follow, together.
const KINDS: [&str; 30] = [
    "Namespace",
    "NetworkPolicy",
    "ResourceQuota",
    "LimitRange",
    "PodSecurityPolicy",
    "PodDisruptionBudget",
    "ServiceAccount",
    "Secret",
    "ConfigMap",
    "StorageClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "CustomResourceDefinition",
    "ClusterRole",
    "ClusterRoleBinding",
    "Role",
    "RoleBinding",
    "Service",
    "DaemonSet",
    "Pod",
    "ReplicationController",
    "ReplicaSet",
    "Deployment",
    "HorizontalPodAutoscaler",
    "StatefulSet",
    "Job",
    "CronJob",
    "IngressClass",
    "Ingress",
    "APIService",
];

/// A phase and a wave. One is finished before the next begins.
pub(super) type Stage = (SyncPhase, i64);

pub(crate) fn kind_rank(kind: &str) -> usize {
    KINDS.iter().position(|known| *known == kind).unwrap_or(KINDS.len())
}

/// `prunes_last` is the app's `PruneLast`.
pub(super) fn arrange(tasks: &mut [Task], prunes_last: bool) {
    reverse_prunes(tasks, prunes_last);
    bring_forward(tasks, |task| task.object.key().is_definition().then(|| defined_kind(task)), kind_of);
    let as_namespace = |task: &Task| task.object.key().is("", "Namespace").then(|| task.object.name().to_owned());
    bring_forward(tasks, as_namespace, |task| task.object.namespace().to_owned());

    let defined =
        BTreeSet::from_iter(written(tasks).filter(|task| task.object.key().is_definition()).map(defined_kind));
    for task in tasks.iter_mut() {
        task.is_of_defined_kind = defined.contains(&kind_of(task));
        // A custom kind may have the name of a built-in one, as Calico's NetworkPolicy does.
        let floor = if task.is_of_defined_kind { kind_rank("CustomResourceDefinition") + 1 } else { 0 };
        task.turn = (task.stage.1, kind_rank(task.object.kind()).max(floor));
        if task.stage.0 == SyncPhase::SyncFail {
            // As in Argo CD, these hooks are created in the order of their waves but do not wait for each other.
            task.stage.1 = 0;
        }
    }
    tasks.sort_by_cached_key(|task| (task.stage, task.turn, task.object.name().to_owned(), task.object.key().clone()));
}

/// Prunes take the same waves as they would have, but from the other end.
fn reverse_prunes(tasks: &mut [Task], prunes_last: bool) {
    let last = tasks.iter().filter(|task| task.stage.0 == SyncPhase::Sync).map(|task| task.stage.1).fold(0, i64::max);
    let waves = BTreeSet::from_iter(tasks.iter().filter(|task| task.role == Role::Prune).map(|task| task.stage.1));
    let mirror = BTreeMap::from_iter(waves.iter().zip(waves.iter().rev()));
    for task in tasks.iter_mut().filter(|task| task.role == Role::Prune) {
        let is_last = prunes_last || marks::sync_options(&task.object).prune_last == Some(true);
        task.stage.1 = if is_last { last.saturating_add(1) } else { *mirror[&task.stage.1] };
    }
}

/// Moves what `provides` something into the stage of the first task that `needs` it.
fn bring_forward<T: Ord>(tasks: &mut [Task], provides: impl Fn(&Task) -> Option<T>, needs: impl Fn(&Task) -> T) {
    let mut first_needed = BTreeMap::new();
    for task in written(tasks) {
        let stage = first_needed.entry(needs(task)).or_insert(task.stage);
        *stage = task.stage.min(*stage);
    }
    for task in tasks.iter_mut().filter(|task| task.role != Role::Prune && task.stage.0 != SyncPhase::SyncFail) {
        if let Some(stage) = provides(task).and_then(|provided| first_needed.get(&provided)) {
            task.stage = task.stage.min(*stage);
        }
    }
}

fn written(tasks: &[Task]) -> impl Iterator<Item = &Task> {
    tasks.iter().filter(|task| task.role != Role::Prune)
}

fn kind_of(task: &Task) -> (String, String) {
    let ResourceKey { group, kind, .. } = task.object.key();
    (group.clone(), kind.clone())
}

fn defined_kind(definition: &Task) -> (String, String) {
    let spec = &definition.object.to_json()["spec"];
    (text(&spec["group"]).to_owned(), text(&spec["names"]["kind"]).to_owned())
}
