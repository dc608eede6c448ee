//! From a comparison to the tasks of one attempt.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use tiphys_api::cd::names::annotation::{CLIENT_SIDE_APPLY_MIGRATION_MANAGER, SYNC_OPTIONS};
use tiphys_api::cd::names::condition::SHARED_RESOURCE_WARNING;
use tiphys_api::cd::{
    Application, OperationState, PropagationPolicy, ResourceResult, SyncOperation, SyncOptions, SyncPhase,
};

use super::results::key_of;
use super::task::{Role, Task};
use super::{Outcome, order};
use crate::apply::KUBECTL_MANAGER;
use crate::compare::{Comparison, Context, State};
use crate::resource::{Resource, ResourceKey};
use crate::{automation, hook, marks};

/// What an operation asks of all its tasks.
pub(super) struct Terms {
    pub(super) options: SyncOptions,
    pub(super) prunes: bool,
    pub(super) is_dry_run: bool,
    pub(super) is_forced: bool,
    /// Nobody has just done something to the cluster and then asked for this sync, so the cache is as good as a read.
    pub(super) is_automated: bool,
    /// The field manager whose fields a server-side apply takes over.
    pub(super) migrates_from: Option<String>,
}

impl Terms {
    pub(super) fn new(app: &Application, sync: &SyncOperation, is_automated: bool) -> Self {
        let options = sync.options();
        let manager = app.annotation(CLIENT_SIDE_APPLY_MIGRATION_MANAGER).filter(|name| !name.is_empty());
        let migrates = options.client_side_apply_migration != Some(false);
        let migrates_from = migrates.then(|| manager.unwrap_or(KUBECTL_MANAGER).to_owned());
        Self {
            options,
            prunes: sync.prune,
            is_dry_run: sync.dry_run,
            is_forced: sync.is_forced(),
            is_automated,
            migrates_from,
        }
    }

    pub(super) fn propagation(&self) -> PropagationPolicy {
        self.options.prune_propagation_policy.unwrap_or_default()
    }
}

/// In order, each with its stored result if it has one.
pub(super) fn tasks(
    context: &Context,
    comparison: &Comparison,
    state: &OperationState,
    sync: &SyncOperation,
) -> Result<Vec<Task>, Outcome> {
    let options = sync.options();
    let results = state.sync_result.as_ref().map_or(&[][..], |result| &result.resources);
    if results.is_empty() {
        check(context.app, comparison, state, sync)?;
    }
    let mut tasks = Vec::new();
    for compared in comparison.resources.iter().filter(|compared| is_selected(sync, &compared.key)) {
        let task = match (&compared.state, &compared.target, &compared.live) {
            (State::Hook | State::Skipped, ..) => continue,
            (_, Some(target), live) => Task::new(Role::Resource, SyncPhase::Sync, target.clone(), live.as_ref()),
            (State::Extraneous, None, Some(live)) => Task {
                is_inhabited: live.key().is("", "Namespace") && has_targets_in(comparison, live.name()),
                ..Task::new(Role::Prune, SyncPhase::Sync, live.clone(), None)
            },
            _ => continue,
        };
        tasks.push(Task { is_in_sync: matches!(compared.state, State::Synced), ..task });
    }
    if !sync.skips_hooks() && sync.resources.is_empty() {
        let hooks = hooks(context, comparison, state).map_err(Outcome::error)?;
        // Git has turned the object into a hook, which takes its place first. A prune would then hit the hook.
        let early = hooks.iter().filter(|hook| hook.stage.0 <= SyncPhase::Sync);
        let taken = BTreeSet::from_iter(early.map(|hook| hook.object.key()));
        tasks.retain(|task| task.role != Role::Prune || !taken.contains(task.object.key()));
        tasks.extend(hooks);
    }
    order::arrange(&mut tasks, options.prune_last == Some(true));
    if options.create_namespace == Some(true) {
        tasks.splice(..0, namespace(context.app, comparison));
    }
    find_results(&mut tasks, results);
    if options.apply_out_of_sync_only == Some(true) {
        tasks.retain(|task| !task.is_in_sync || task.result.is_some());
    }
    Ok(tasks)
}

fn check(
    app: &Application,
    comparison: &Comparison,
    state: &OperationState,
    sync: &SyncOperation,
) -> Result<(), Outcome> {
    let shared = comparison.findings.iter().find(|finding| finding.kind == SHARED_RESOURCE_WARNING);
    if let Some(finding) = shared.filter(|_| sync.options().fail_on_shared_resource == Some(true)) {
        return Err(Outcome::failed(format!("Shared resource found: {}", finding.message)));
    }
    // Automation has checked its own revision, but a retry may have taken a newer one.
    let statuses = comparison.resources.iter().map(|compared| compared.to_status(app));
    if state.operation.initiated_by.automated && sync.prune && automation::would_prune_all(app, statuses) {
        return Err(Outcome::failed(automation::WIPE_OUT));
    }
    Ok(())
}

fn has_targets_in(comparison: &Comparison, namespace: &str) -> bool {
    comparison.resources.iter().any(|compared| compared.target.is_some() && compared.key.namespace == namespace)
}

fn is_selected(sync: &SyncOperation, key: &ResourceKey) -> bool {
    sync.resources.is_empty()
        || sync.resources.iter().any(|chosen| {
            (&chosen.name, &chosen.kind, &chosen.group) == (&key.name, &key.kind, &key.group)
                && (chosen.namespace.is_empty() || chosen.namespace == key.namespace)
        })
}

fn hooks(context: &Context, comparison: &Comparison, state: &OperationState) -> Result<Vec<Task>, String> {
    let revision = state.sync_result.as_ref().map_or("", |result| &result.revision);
    // The version of a chart, or a digest, may hold characters that a name may not.
    let revision = revision.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
    let revision = revision[..revision.len().min(7)].trim_end_matches('.');
    let started = state.started_at.as_ref().map_or(0, |time| time.0.as_second());
    let mut tasks = Vec::new();
    for template in &comparison.hooks {
        for phase in marks::hook_types(template).iter().filter_map(|hook| SyncPhase::parse(hook.as_str())) {
            let instance = hook::instance(context, template.to_json(), &format!("{revision}-{phase}-{started}"))?;
            let live = comparison.find(instance.key()).and_then(|compared| compared.live.as_ref());
            let role = Role::Hook { starts_afresh: hook::starts_afresh(template) };
            tasks.push(Task::new(role, phase, instance, live));
        }
    }
    Ok(tasks)
}

/// It carries no tracking id, so it is never pruned.
fn namespace(app: &Application, comparison: &Comparison) -> Option<Task> {
    let name = &app.spec.destination.namespace;
    let in_git = comparison.find(&ResourceKey::new("", "Namespace", "", name));
    if name.is_empty() || in_git.is_some_and(|compared| compared.target.is_some()) {
        return None;
    }
    let mut metadata = json!({"name": name});
    let managed = app.spec.sync_policy.as_ref().and_then(|policy| policy.managed_namespace_metadata.as_ref());
    if let Some(managed) = managed {
        metadata = json!({"name": name, "labels": managed.labels, "annotations": managed.annotations});
        metadata["annotations"][SYNC_OPTIONS] = "ServerSideApply=true".into();
    }
    let object = Resource::new(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})).ok()?;
    let task = Task::new(Role::Namespace { is_managed: managed.is_some() }, SyncPhase::PreSync, object, None);
    Some(Task { stage: (SyncPhase::PreSync, i64::MIN), ..task })
}

fn find_results(tasks: &mut [Task], results: &[ResourceResult]) {
    let mut positions = BTreeMap::new();
    for (position, result) in results.iter().enumerate() {
        let key = key_of(result);
        // Argo CD gives the results of cluster-scoped objects the destination's namespace.
        positions.insert((ResourceKey { namespace: String::new(), ..key.clone() }, result.sync_phase), position);
        positions.insert((key, result.sync_phase), position);
    }
    for task in tasks {
        if let Some(&position) = positions.get(&(task.object.key().clone(), Some(task.stage.0))) {
            task.resume(position, &results[position]);
        }
    }
}
