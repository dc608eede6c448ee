//! The two worlds, compared.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use tiphys_api::cd::HookType;
use tiphys_gitops::compare::Context;
use tiphys_gitops::discovery::Discovery;
use tiphys_gitops::marks;
use tiphys_gitops::resource::{Resource, ResourceKey};

use super::fate::{Change, Fate};
use super::node::{Deployed, Id, Kind, Node, Standing, unmark};
use super::report::{Action, Entry, Gap, ObjectChange, Report, When};
use super::world::World;

/// By cluster and key, the app that has an object.
type Owners<'a> = BTreeMap<(&'a str, &'a ResourceKey), &'a Id>;

struct Comparing<'a> {
    change: Change<'a>,
    discovery: &'a Discovery,
    old_owners: Owners<'a>,
    new_owners: Owners<'a>,
}

pub(super) fn between(base: &World, head: &World, discovery: &Discovery) -> Report {
    let comparing =
        Comparing { change: Change { base, head }, discovery, old_owners: owners(base), new_owners: owners(head) };
    let mut report = Report { gaps: gaps(base, head), ..Report::default() };
    for id in BTreeSet::from_iter(base.nodes.keys().chain(head.nodes.keys())) {
        match comparing.entry(id) {
            Some(entry) => report.entries.push(entry),
            None => report.unchanged_apps += usize::from(base.app(id).is_some() && head.app(id).is_some()),
        }
    }
    report.warnings.extend(head.warnings.iter().cloned());
    report
}

fn owners(world: &World) -> Owners<'_> {
    let apps = world.apps();
    apps.flat_map(|(id, app)| app.objects.keys().map(move |key| ((app.cluster.server.as_str(), key), id))).collect()
}

fn gaps(base: &World, head: &World) -> Vec<Gap> {
    let [mut before, after] = [base, head].map(|world| {
        let failed =
            world.nodes.iter().filter_map(|(id, node)| Some((id.to_string(), node.output.as_ref().err()?.clone())));
        failed.chain(world.gaps.clone()).collect::<BTreeMap<_, _>>()
    });
    let mut gaps = Vec::new();
    for (subject, cause) in after {
        let when = if before.remove(&subject).is_some() { When::Both } else { When::WorkingTree };
        gaps.push(Gap { subject, when, cause });
    }
    gaps.extend(before.into_iter().map(|(subject, cause)| Gap { subject, when: When::Base, cause }));
    gaps.sort_by_key(|gap| gap.when);
    gaps
}

impl Comparing<'_> {
    /// `None` if nothing happens to it.
    fn entry(&self, id: &Id) -> Option<Entry> {
        let Change { base, head } = self.change;
        let (before, after) = (base.nodes.get(id), head.nodes.get(id));
        let [old, new] = [before, after].map(|node| node.map_or(&Value::Null, |node| &node.declared.manifest));
        let latest = &after.or(before)?.declared;
        let objects = self.objects(id, after);
        let (action, waits_for) = match (before, after) {
            (None, _) => (Action::Create, latest.wait()),
            (_, None) => (Action::Delete, head.gone.get(id).cloned().flatten()),
            _ if matches!(latest.standing, Standing::Left(_)) => (Action::Keep, None),
            _ => (Action::Change, latest.wait()),
        };
        let notes = self.notes(before, after);
        if action == Action::Change && old == new && objects.is_empty() && notes.is_empty() {
            return None;
        }
        let [before, after] = [old, new].map(|manifest| if old == new { Value::Null } else { manifest.clone() });
        let deployed = head.app(id).or(base.app(id));
        let destination = deployed.map(|it| (it.cluster.name.clone(), it.app.spec.destination.namespace.clone()));
        let (id, parent) = (id.clone(), latest.parent.clone());
        Some(Entry { id, action, parent, destination, waits_for, notes, before, after, objects })
    }

    fn notes(&self, before: Option<&Node>, after: Option<&Node>) -> Vec<String> {
        let (mut notes, base) = (Vec::new(), self.change.base);
        let Some(Node { declared, output }) = after else {
            let is_file = before.is_some_and(|node| node.declared.parent.is_none());
            return Vec::from_iter(
                is_file.then(|| "no app manages its file, so it goes when you delete it".to_owned()),
            );
        };
        match &declared.standing {
            Standing::Left(reason) => notes.push(format!("it has left git, and stays: {reason}")),
            Standing::Frozen(reason) => notes.push(format!("it keeps its spec: {reason}")),
            Standing::Waiting(_) if before.is_some() => notes.push("until then it runs with its old spec".to_owned()),
            _ => {}
        }
        let unknown = before.or(declared.parent.as_ref().and_then(|parent| base.nodes.get(parent)));
        let may_be_unread = before.is_none() && declared.parent.is_none() && base.has_unreadable_files;
        if (may_be_unread || unknown.is_some_and(|node| node.output.is_err())) && output.is_ok() {
            notes.push("the base could not be evaluated, so what shows as new may exist already".to_owned());
        }
        let old_parent = before.and_then(|node| node.declared.parent.as_ref());
        if let Some(old) = old_parent.filter(|old| Some(*old) != declared.parent.as_ref()) {
            let risk = if old.kind == Kind::Set { "deletes it first" } else { "may prune it first" };
            notes.push(format!("it moves from {old}, which {risk} if its policy allows"));
        }
        notes
    }

    fn objects(&self, id: &Id, node: Option<&Node>) -> Vec<ObjectChange> {
        let Change { base, head } = self.change;
        let (before, after) = (base.app(id), head.app(id));
        let mut changes = Vec::new();
        let Some(latest) = after.or(before.filter(|_| node.is_none())) else { return changes };
        let context = latest.context(&head.rules, self.discovery);
        let wait = node.map_or_else(|| head.gone.get(id).cloned().flatten(), |node| self.change.sync_wait(node));
        let mut is_synced = false;
        for (key, object) in after.iter().flat_map(|after| &after.objects) {
            let Some((change, is_drift)) = self.arrival(id, &context, key, object) else { continue };
            is_synced |= is_drift;
            changes.push(ObjectChange { waits_for: wait.clone(), ..change });
        }
        if let Some(before) = before {
            let kept = after.filter(|after| after.cluster.server == before.cluster.server);
            let stays = |key| kept.is_some_and(|it| it.objects.contains_key(key) || it.hooks.contains_key(key));
            let left = before.objects.iter().filter(|(key, _)| !stays(key));
            changes.extend(left.filter_map(|(key, object)| self.departure(id, before, &context, key, object)));
        }
        is_synced |= changes.iter().any(|change| change.action == Action::Prune);
        for ignored in changes.iter_mut().filter(|change| !is_synced && change.action == Action::Change) {
            ignored.waits_for.get_or_insert_with(|| "a sync that something else starts".to_owned());
        }
        let hooks = hooks(&context, before, after, is_synced).into_iter();
        changes.extend(hooks.map(|hook| ObjectChange { waits_for: hook.waits_for.clone().or(wait.clone()), ..hook }));
        changes
    }

    /// And whether it puts the app out of sync.
    fn arrival(&self, id: &Id, context: &Context, key: &ResourceKey, new: &Resource) -> Option<(ObjectChange, bool)> {
        let Change { base, head } = self.change;
        let server = context.cluster.server.as_str();
        let object_of = |world: &World, id: &Id| {
            world.app(id).filter(|app| app.cluster.server == server).and_then(|app| app.objects.get(key)).cloned()
        };
        if let Some(old) = object_of(base, id) {
            let change = (old != *new).then(|| shown(context, key, Action::Change, Some(&old), Some(new)))?;
            let is_drift = context.would_drift(&old, new);
            let note = (!is_drift).then(|| "this alone starts no sync: it is ignored, or means the same".to_owned());
            return (change.before != change.after).then_some((ObjectChange { note, ..change }, is_drift));
        }
        let Some(&other) = self.old_owners.get(&(server, key)) else {
            return Some((shown(context, key, Action::Create, None, Some(new)), true));
        };
        let old = object_of(base, other)?;
        let note = match self.change.fate_of(other, &old) {
            _ if object_of(head, other).is_some() => format!("{other} has it too, so the two would contend for it"),
            Fate::Goes { wait: None } => format!("from {other}, which may remove it before this app takes it over"),
            _ => format!("from {other}"),
        };
        Some((ObjectChange { note: Some(note), ..shown(context, key, Action::Move, Some(&old), Some(new)) }, true))
    }

    /// `None` if another app takes the object over, and so reports it.
    fn departure(
        &self,
        id: &Id,
        before: &Deployed,
        context: &Context,
        key: &ResourceKey,
        old: &Resource,
    ) -> Option<ObjectChange> {
        let kept = |note| Some(ObjectChange { note: Some(note), ..shown(context, key, Action::Keep, None, None) });
        let server = before.cluster.server.as_str();
        if let Some(&other) = self.new_owners.get(&(server, key)) {
            let had_it = |app: &Deployed| app.cluster.server == server && app.objects.contains_key(key);
            return self
                .change
                .base
                .app(other)
                .filter(|app| had_it(app))
                .and_then(|_| kept(format!("{other} has it too")));
        }
        match self.change.fate_of(id, old) {
            Fate::Goes { wait } => {
                let action = if self.change.head.gone.contains_key(id) { Action::Delete } else { Action::Prune };
                let note = key.is("", "Namespace").then(|| "everything in it goes too".to_owned());
                Some(ObjectChange { waits_for: wait, note, ..shown(context, key, action, Some(old), None) })
            }
            Fate::Stays(reason) => kept(reason),
            Fate::Unknown => None,
        }
    }
}

/// Those that would run, and those that have changed. With no `after`, the app is deleted.
fn hooks(context: &Context, before: Option<&Deployed>, after: Option<&Deployed>, is_synced: bool) -> Vec<ObjectChange> {
    let is_due = |phase: &HookType| match phase {
        HookType::PreDelete | HookType::PostDelete => after.is_none(),
        HookType::PreSync | HookType::Sync | HookType::PostSync => is_synced,
        _ => false,
    };
    let mut changes = Vec::new();
    for (key, hook) in after.or(before).iter().flat_map(|app| &app.hooks) {
        let (old, phases) = (before.and_then(|before| before.hooks.get(key)), marks::hook_types(hook));
        let [old, new] = if old == Some(hook) { [None, None] } else { [old, Some(hook)] };
        let note = Some(format!("{} hook", Vec::from_iter(phases.iter().map(|phase| phase.as_str())).join(", ")));
        let is_due = phases.iter().any(is_due);
        if is_due || new.is_some() {
            let waits_for = (!is_due).then(|| "its phase to come, since a changed hook starts no sync".to_owned());
            changes.push(ObjectChange { note, waits_for, ..shown(context, key, Action::Run, old, new) });
        }
    }
    let dropped = before.zip(after).into_iter().flat_map(|(before, after)| {
        before.hooks.keys().filter(|key| !after.hooks.contains_key(key) && !after.objects.contains_key(key))
    });
    let note = Some("a hook that runs no more".to_owned());
    changes.extend(
        dropped.map(|key| ObjectChange { note: note.clone(), ..shown(context, key, Action::Keep, None, None) }),
    );
    changes
}

fn shown(
    context: &Context,
    key: &ResourceKey,
    action: Action,
    old: Option<&Resource>,
    new: Option<&Resource>,
) -> ObjectChange {
    let [mut before, mut after] = context.masked_pair([old, new]);
    unmark(&mut before);
    unmark(&mut after);
    let is_followed = context.cluster.is_in_cluster() && action != Action::Run && Id::of(key, "").is_some();
    ObjectChange { key: key.clone(), action, waits_for: None, note: None, is_followed, before, after }
}
