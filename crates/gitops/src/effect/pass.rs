//! The things that are done to objects. Each is polled: it looks at what is known, makes the call that is due, and is
//! `Pending` until nothing is left to do. So a conflict, a lost answer and a restart all just mean looking again.

use std::task::{Poll, ready};

use jiff::Timestamp;
use serde_json::json;
use tiphys_api::cd::PropagationPolicy;

use super::link::Subject;
use super::slot::{Activity, Known, Slot};
use super::{Address, Cached, Effect, Facts, Link, Refusal, Verb};
use crate::resource::Resource;
use crate::tracking::{Purpose, Unproven};
use crate::{apply, diff, hook, project};

/// One decision in the making.
pub(crate) struct Pass<'a> {
    pub(crate) facts: Facts<'a>,
    pub(crate) link: &'a mut Link,
    pub(crate) now: Timestamp,
}

pub(crate) enum Written {
    Unchanged,
    /// With the server's words on any fields that it dropped.
    Changed(Option<String>),
}

pub(crate) enum Removed {
    /// It is gone, or on its way.
    Yes,
    Spared(Unproven),
}

impl Pass<'_> {
    /// The newest state that is known, which is read if there is none.
    pub(crate) fn look(&mut self, address: &Address) -> Poll<Result<Option<Resource>, Refusal>> {
        let cached = match self.facts.cache.find(&address.key()) {
            Cached::Present(object) if object.api_version() != address.api_version => Cached::Unknown,
            cached => cached,
        };
        let slot = self.slot(address);
        slot.absorb(cached);
        match (&slot.activity, &slot.known) {
            (Activity::Changing(_), _) => Poll::Pending,
            (Activity::Unreadable(refusal), _) => {
                let refusal = refusal.clone();
                slot.activity = Activity::Idle;
                Poll::Ready(Err(refusal))
            }
            (_, Known::Absent) => Poll::Ready(Ok(None)),
            (_, Known::Present(object)) => Poll::Ready(Ok(Some(object.clone()))),
            (_, Known::Nothing | Known::Doubted) => {
                self.read(address);
                Poll::Pending
            }
        }
    }

    /// For one who waits for the object to change. It outlasts a server that is down.
    pub(crate) fn watch(&mut self, address: &Address) -> Poll<Result<Option<Resource>, Refusal>> {
        match self.look(address) {
            Poll::Ready(Err(refusal)) if refusal.is_transient() => self.look(address),
            seen => seen,
        }
    }

    /// What [`Self::watch`] showed will not do. Polls for more, unless the cache is sure to bring it.
    pub(crate) fn await_change(&mut self, address: &Address) {
        if !self.slot(address).is_in_cache {
            self.read(address);
        }
    }

    /// The next look will read the object.
    pub(crate) fn doubt(&mut self, address: &Address) {
        self.slot(address).doubt();
    }

    /// Whether anything but the cache has spoken of the object.
    pub(crate) fn has_heard_of(&mut self, address: &Address) -> bool {
        self.slot(address).was_answered
    }

    pub(crate) fn permit(&self, address: &Address) -> Result<(), Refusal> {
        let context = self.facts.context;
        project::check_resource(context.project, context.cluster, &address.key()).map_err(Refusal::own)
    }

    /// Makes the object what `target` says.
    pub(crate) fn write(
        &mut self,
        address: &Address,
        target: &Resource,
        manner: Manner,
    ) -> Poll<Result<Written, Refusal>> {
        let (context, permitted) = (self.facts.context, self.permit(address));
        let written = self.change(address, |live| {
            permitted?;
            let live = live.filter(|_| manner.rehearsal != Some(Rehearsal::Creation));
            if manner.only_creates && live.is_some() {
                return Ok(Vec::new());
            }
            let mut writes = context.writes(target, live, &manner.options).map_err(Refusal::own)?;
            let dry_run = manner.rehearsal.is_some();
            if dry_run {
                writes = Vec::from_iter(apply::Write::previewed(writes));
            }
            let call = |apply::Write { verb, body }| Effect::Write {
                address: address.clone(),
                verb,
                body,
                dry_run,
                strict: manner.strict,
            };
            Ok(writes.into_iter().map(call).collect())
        });
        written.map_err(|refusal| {
            let live = if let Known::Present(live) = &self.slot(address).known { live } else { target };
            Refusal { message: diff::scrub(&refusal.message, &[target, live]), ..refusal }
        })
    }

    /// Deletes the object, if what is now known of it proves that it may be.
    pub(crate) fn remove(
        &mut self,
        address: &Address,
        purpose: Purpose,
        propagation: PropagationPolicy,
    ) -> Poll<Result<Removed, Refusal>> {
        let context = self.facts.context;
        let mut removed = Removed::Yes;
        ready!(self.change(address, |live| {
            let Some(live) = live else { return Ok(Vec::new()) };
            let proven = context.prove(live, purpose).map(|proof| {
                let delete = Effect::Delete { address: address.clone(), proof, version: None, propagation };
                release(address, live).into_iter().chain((!live.is_being_deleted()).then_some(delete)).collect()
            });
            Ok(proven.unwrap_or_else(|unproven| {
                removed = Removed::Spared(unproven);
                Vec::new()
            }))
        }))?;
        Poll::Ready(Ok(removed))
    }

    /// Deletes the object that is in the way of a new one, and waits until it has gone.
    pub(crate) fn clear(&mut self, address: &Address, propagation: PropagationPolicy) -> Poll<Result<(), Refusal>> {
        if let Removed::Spared(unproven) = ready!(self.remove(address, Purpose::Recreate, propagation))? {
            return Poll::Ready(Err(Refusal::own(format!("cannot delete {address} to create it anew: {unproven}"))));
        }
        if ready!(self.watch(address))?.is_none() {
            return Poll::Ready(Ok(()));
        }
        self.await_change(address);
        Poll::Pending
    }

    /// Takes the hook finalizer off, unless the object is somebody else's hook.
    pub(crate) fn release(&mut self, address: &Address) -> Poll<Result<(), Refusal>> {
        let context = self.facts.context;
        let is_foreign = |live: &Resource| {
            matches!(context.prove(live, Purpose::Recreate), Err(Unproven::OtherApp(_) | Unproven::OtherInstallation))
        };
        let calls = |live: Option<&Resource>| {
            Ok(Vec::from_iter(live.and_then(|live| release(address, live).filter(|_| !is_foreign(live)))))
        };
        self.change(address, calls).map_ok(drop)
    }

    fn change(
        &mut self,
        address: &Address,
        calls_for: impl FnOnce(Option<&Resource>) -> Result<Vec<Effect>, Refusal>,
    ) -> Poll<Result<Written, Refusal>> {
        let slot = self.slot(address);
        if let Activity::Changed(outcome) = &slot.activity {
            let outcome = outcome.clone();
            slot.activity = Activity::Idle;
            return Poll::Ready(outcome.map(Written::Changed));
        }
        let live = ready!(self.look(address))?;
        if self.link.is_full() || !matches!(self.slot(address).activity, Activity::Idle) {
            return Poll::Pending;
        }
        let mut calls = calls_for(live.as_ref())?;
        let slot = self.slot(address);
        // The proof for a delete is in marks that anyone may take off, so it holds only for the version that was seen.
        if let (Some(first), Some(live)) = (calls.first_mut(), &live)
            && (!slot.was_answered || (matches!(first, Effect::Delete { .. }) && !slot.is_restless()))
        {
            require_version(first, live.resource_version());
        }
        let Some(first) = slot.start(calls) else { return Poll::Ready(Ok(Written::Unchanged)) };
        self.link.send(Subject::Object(address.key()), first);
        Poll::Pending
    }

    fn read(&mut self, address: &Address) {
        let (now, is_full) = (self.now, self.link.is_full());
        let slot = self.slot(address);
        match slot.next_read.filter(|due| *due > now) {
            _ if is_full || !matches!(slot.activity, Activity::Idle) => {}
            Some(due) => self.link.wake_at(due),
            None => {
                slot.activity = Activity::Reading;
                self.link.send(Subject::Object(address.key()), Effect::Get(address.clone()));
            }
        }
    }

    fn slot(&mut self, address: &Address) -> &mut Slot {
        self.link.slots.entry(address.key()).or_default()
    }
}

/// How an object is written.
pub(crate) struct Manner {
    pub(crate) options: apply::Options,
    pub(crate) strict: bool,
    /// The name has been cleared, so an object that has it comes from a create whose answer was lost.
    pub(crate) only_creates: bool,
    pub(crate) rehearsal: Option<Rehearsal>,
}

/// What the server is asked to check and not to do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rehearsal {
    Change,
    /// As if the object were not there. The server validates it before it notices that it is.
    Creation,
}

fn release(address: &Address, live: &Resource) -> Option<Effect> {
    let kept = Vec::from_iter(live.finalizers().iter().filter(|name| *name != hook::FINALIZER));
    (kept.len() < live.finalizers().len()).then(|| {
        let body = json!({"metadata": {"finalizers": kept, "resourceVersion": live.resource_version()}});
        Effect::Write { address: address.clone(), verb: Verb::MergePatch, body, dry_run: false, strict: false }
    })
}

/// A call that was worked out from the cache saves a read, but is right only for the version that the cache had.
fn require_version(call: &mut Effect, required: &str) {
    match call {
        Effect::Write { verb: Verb::MergePatch | Verb::StrategicPatch, body, .. } => {
            body["metadata"]["resourceVersion"] = required.into();
        }
        Effect::Delete { version, .. } => *version = Some(required.to_owned()),
        Effect::Write { .. } | Effect::Get(_) | Effect::Discover { .. } => {}
    }
}
