//! Deleting an app's objects, last wave first.

use std::collections::{BTreeMap, BTreeSet};
use std::task::Poll;

use jiff::Timestamp;
use tiphys_api::cd::names::annotation::HELM_RESOURCE_POLICY;
use tiphys_api::cd::{Application, HookDeletePolicy, HookType, PropagationPolicy, Removal};

use super::{Delay, asked_at, is_confirmed};
use crate::compare::Context;
use crate::discovery::join_api_version;
use crate::effect::{Address, Pass, Refusal};
use crate::resource::{Resource, ResourceKey};
use crate::sync::Wait;
use crate::tracking::Purpose;
use crate::{hook, marks, project};

#[derive(Default)]
pub(super) struct Sweep {
    uids: BTreeSet<String>,
    /// Of the objects that only the status names: those that have been asked for, and those that may not be read.
    sought: BTreeSet<ResourceKey>,
    refused: BTreeSet<ResourceKey>,
}

impl Sweep {
    pub(super) fn cascade(&mut self, objects: &[Resource], pass: &mut Pass) -> Result<(), Delay> {
        let app = pass.facts.context.app;
        let unseen = self.unseen(objects, pass)?;
        let mut owned = self.owned(objects.iter().chain(&unseen), pass)?;
        release(&owned, |live| removal(app, live) == Removal::Keep, pass)?;
        owned.retain(|(_, live)| removal(app, live) != Removal::Keep);
        let unconfirmed =
            owned.iter().filter(|(_, live)| removal(app, live) == Removal::Confirm && !live.is_being_deleted());
        let unconfirmed = Vec::from_iter(unconfirmed.map(|(address, _)| address.key()));
        if !unconfirmed.is_empty() && !is_confirmed(app, asked_at(app)) {
            return Err(Wait::Confirmation(unconfirmed).into());
        }
        delete(owned, app.cascade().unwrap_or_default(), pass)
    }

    /// The hooks have succeeded, or their step would not be done.
    pub(super) fn clean_up(&mut self, hook_type: HookType, objects: &[Resource], pass: &mut Pass) -> Result<(), Delay> {
        let hooks = objects.iter().filter(|live| marks::hook_types(live).contains(&hook_type));
        let mut hooks = self.owned(hooks, pass)?;
        let stays = |live: &Resource| !hook::has_policy(live, HookDeletePolicy::HookSucceeded);
        release(&hooks, stays, pass)?;
        hooks.retain(|(_, live)| !stays(live));
        delete(hooks, PropagationPolicy::Background, pass)
    }

    /// What the app's status names and the cache lacks is read, since somebody else may have created it a moment ago.
    fn unseen(&mut self, seen: &[Resource], pass: &mut Pass) -> Result<Vec<Resource>, Delay> {
        let (context, seen) = (pass.facts.context, BTreeSet::from_iter(seen.iter().map(Resource::key)));
        let (mut found, mut is_known) = (Vec::new(), true);
        for named in &context.app.status.resources {
            let key = ResourceKey::new(&named.group, &named.kind, &named.namespace, &named.name);
            if seen.contains(&key) || self.refused.contains(&key) {
                continue;
            }
            let api_version = join_api_version(&named.group, &named.version);
            let Some(address) = address_in_view(context, &api_version, &key) else { continue };
            if self.sought.insert(key.clone()) && !pass.has_heard_of(&address) {
                pass.doubt(&address);
            }
            match pass.look(&address) {
                Poll::Ready(Err(refusal)) if !refusal.is_transient() => _ = self.refused.insert(key),
                progress => found.extend(settled(progress, &mut is_known)?.flatten()),
            }
        }
        if is_known { Ok(found) } else { Err(Wait::Writes.into()) }
    }

    /// Those that are still there and proven to be the app's, in their newest state.
    fn owned<'a>(
        &mut self,
        objects: impl Iterator<Item = &'a Resource>,
        pass: &mut Pass,
    ) -> Result<Vec<(Address, Resource)>, Delay> {
        let context = pass.facts.context;
        let is_owned = |live: &Resource| context.prove(live, Purpose::Remove).is_ok();
        let mut owned = BTreeMap::new();
        let mut is_known = true;
        for object in objects.filter(|object| is_owned(object)) {
            let located = pass.locate(object.api_version(), object.key(), Timestamp::MIN);
            let Some(address) = settled(located.map_ok(Some).map(unless_unserved), &mut is_known)?.flatten() else {
                continue;
            };
            // An answer that it was gone does not speak of one that has been created since.
            if self.uids.insert(object.uid().to_owned()) && pass.has_heard_of(&address) {
                pass.doubt(&address);
            }
            let live = settled(pass.watch(&address), &mut is_known)?.flatten().filter(is_owned);
            owned.extend(live.map(|live| (address, live)));
        }
        if is_known { Ok(owned.into_iter().collect()) } else { Err(Wait::Writes.into()) }
    }
}

/// The objects of a kind that is no longer served are gone with it.
fn unless_unserved(located: Result<Option<Address>, Refusal>) -> Result<Option<Address>, Refusal> {
    located.or_else(|refusal| if refusal.code == 404 { Ok(None) } else { Err(refusal) })
}

fn settled<T>(progress: Poll<Result<T, Refusal>>, all_are: &mut bool) -> Result<Option<T>, Delay> {
    match progress {
        Poll::Ready(result) => result.map(Some).map_err(|refusal| Delay::Problem(refusal.message)),
        Poll::Pending => {
            *all_are = false;
            Ok(None)
        }
    }
}

/// Only of what the app may manage now, and the cluster is known to serve.
fn address_in_view(context: &Context<'_>, api_version: &str, key: &ResourceKey) -> Option<Address> {
    let Context { cluster, discovery, settings, project, .. } = context;
    let is_in_view = cluster.shows(key, settings)
        && !discovery.is_unavailable(api_version)
        && project::check_resource(project, cluster, key).is_ok();
    Address::new(discovery.find(api_version, &key.kind).filter(|_| is_in_view)?, key).ok()
}

/// A hook's finalizer is taken off what stays, and off what a namespace that is being deleted would wait for.
fn release(objects: &[(Address, Resource)], stays: impl Fn(&Resource) -> bool, pass: &mut Pass) -> Result<(), Delay> {
    let mut is_done = true;
    for (address, _) in objects.iter().filter(|(_, live)| stays(live) || marks::is_hook(live)) {
        settled(pass.release(address), &mut is_done)?;
    }
    if is_done { Ok(()) } else { Err(Wait::Writes.into()) }
}

fn delete(mut objects: Vec<(Address, Resource)>, propagation: PropagationPolicy, pass: &mut Pass) -> Result<(), Delay> {
    let Some(last) = objects.iter().map(|(_, live)| marks::wave(live)).max() else { return Ok(()) };
    objects.retain(|(_, live)| marks::wave(live) == last);
    for (address, _) in &objects {
        if settled(pass.remove(address, Purpose::Remove, propagation), &mut true)?.is_some() {
            pass.await_change(address);
        }
    }
    Err(Wait::Deletion(objects.iter().map(|(address, _)| address.key()).collect()).into())
}

fn removal(app: &Application, live: &Resource) -> Removal {
    let is_the_app = app.metadata.uid.as_deref() == Some(live.uid());
    if is_the_app || marks::listed(live, HELM_RESOURCE_POLICY).any(|policy| policy == "keep") {
        return Removal::Keep;
    }
    marks::sync_options(live).delete.or(app.spec.sync_options().delete).unwrap_or_default()
}
