//! A task's steps up to its write.

use std::task::{Poll, ready};

use jiff::SignedDuration;
use tiphys_api::cd::{OperationPhase, Removal, ResourceResult, ResultCode};

use super::plan::Terms;
use super::results;
use super::task::{Role, Step, Task};
use crate::apply::Mode;
use crate::effect::{Address, Pass, Refusal, Rehearsal, Removed, Written, after};
use crate::marks;
use crate::resource::Resource;
use crate::tracking::Purpose;

/// How long the server may take to serve a kind whose CRD this sync has written.
const DEFINED_KIND_PATIENCE: SignedDuration = SignedDuration::from_secs(30);
/// How long something else, such as an operator of an earlier wave, may take to define a kind.
const FOREIGN_KIND_PATIENCE: SignedDuration = SignedDuration::from_secs(5);

/// What the steps of a task work with.
pub(super) struct Work<'a, 'p> {
    pub(super) pass: &'a mut Pass<'p>,
    pub(super) terms: &'a Terms,
    pub(super) results: &'a mut Vec<ResourceResult>,
    /// This attempt's results as they are stored.
    pub(super) stored: &'a [ResourceResult],
    /// Whether the next stage waits for the health of this one.
    pub(super) awaits_health: bool,
}

impl Work<'_, '_> {
    pub(super) fn await_store(&mut self, task: &Task) -> Poll<()> {
        if task.result.is_none_or(|position| results::is_among(&self.results[position], self.stored)) {
            return Poll::Ready(());
        }
        self.pass.link.ask_to_store();
        Poll::Pending
    }
}

impl Task {
    /// Goes on until it has come to `goal`, has failed, or must wait.
    pub(super) fn advance_to(&mut self, goal: Step, work: &mut Work) {
        while self.step < goal {
            match self.take_step(work) {
                Poll::Ready(Ok(next)) => self.step = next,
                Poll::Ready(Err(refusal)) => self.fail(refusal, work),
                Poll::Pending => return,
            }
        }
    }

    fn fail(&mut self, refusal: Refusal, work: &mut Work) {
        let phase = if self.step < Step::Watching { OperationPhase::Failed } else { OperationPhase::Error };
        self.record(work.results, Some(ResultCode::SyncFailed), phase, refusal.message);
        self.step = Step::Done;
    }

    fn take_step(&mut self, work: &mut Work) -> Poll<Result<Step, Refusal>> {
        if work.terms.is_dry_run && self.may_lack_kind(work.terms) && self.address.is_none() {
            return Poll::Ready(Ok(self.rehearsed("created (dry run)", work)));
        }
        let address = ready!(self.find_address(work))?;
        match self.step {
            Step::Pending if self.role == Role::Prune => self.prune(&address, work),
            Step::Pending => {
                // The cache must not be the one to say that a hook's predecessor is not there.
                if self.is_hook() || self.starts_afresh(work.terms) {
                    work.pass.doubt(&address);
                }
                Poll::Ready(Ok(Step::Inspecting))
            }
            Step::Inspecting => self.inspect(&address, work),
            Step::Rehearsing => self.rehearse(&address, work),
            Step::Clearing => work.pass.clear(&address, work.terms.propagation()).map_ok(|()| self.announce(work)),
            Step::Announced => work.await_store(self).map(|()| Ok(Step::Writing)),
            Step::Writing => self.write(&address, work),
            Step::Watching => self.watch(&address, work),
            Step::Releasing => {
                ready!(work.await_store(self));
                work.pass.release(&address).map_ok(|()| Step::Done)
            }
            Step::Done => Poll::Ready(Ok(Step::Done)),
        }
    }

    /// Whether its kind need not be served when the sync starts.
    pub(super) fn may_lack_kind(&self, terms: &Terms) -> bool {
        let skips = [self.options, terms.options].map(|options| options.skip_dry_run_on_missing_resource);
        self.is_of_defined_kind || skips.contains(&Some(true))
    }

    fn find_address(&mut self, work: &mut Work) -> Poll<Result<Address, Refusal>> {
        if let Some(address) = &self.address {
            return Poll::Ready(Ok(address.clone()));
        }
        let is_on_its_way = self.is_of_defined_kind && !work.results.iter().any(results::has_failed);
        let patience = if is_on_its_way { DEFINED_KIND_PATIENCE } else { FOREIGN_KIND_PATIENCE };
        let deadline = after(*self.sought_since.get_or_insert(work.pass.now), patience);
        let address = ready!(work.pass.locate(self.object.api_version(), self.object.key(), deadline))?;
        if self.is_resumed {
            work.pass.doubt(&address);
        }
        Poll::Ready(Ok(self.address.insert(address).clone()))
    }

    fn inspect(&mut self, address: &Address, work: &mut Work) -> Poll<Result<Step, Refusal>> {
        self.before = ready!(work.pass.look(address))?;
        let terms = work.terms;
        Poll::Ready(Ok(match &self.before {
            Some(_) if self.role == (Role::Namespace { is_managed: false }) => Step::Done,
            _ if terms.is_dry_run => Step::Rehearsing,
            Some(live) if self.is_hook() && (self.starts_afresh(terms) || live.is_being_deleted()) => Step::Clearing,
            Some(_) if self.starts_afresh(terms) => Step::Rehearsing,
            _ if self.is_hook() || self.starts_afresh(terms) => self.announce(work),
            // After a restart it would be in sync and so left out, and the next wave would not wait for its health.
            _ if terms.options.apply_out_of_sync_only == Some(true) && work.awaits_health => self.announce(work),
            _ => Step::Writing,
        }))
    }

    fn rehearse(&mut self, address: &Address, work: &mut Work) -> Poll<Result<Step, Refusal>> {
        let is_created = self.is_recreated || self.starts_afresh(work.terms);
        let manner = self.manner(work.terms, Some(if is_created { Rehearsal::Creation } else { Rehearsal::Change }));
        let outcome = ready!(work.pass.write(address, &self.object, manner));
        work.pass.permit(address)?;
        let what = match outcome {
            Ok(written) => self.describe_write(&written, work.terms),
            // The old object holds the address or port that the new one asks for.
            Err(refusal) if is_created && refusal.message.contains("already allocated") => "replaced".to_owned(),
            Err(refusal) if is_created && refusal.code == 409 => "replaced".to_owned(),
            Err(refusal) if !is_created && self.gives_way(&refusal, work.terms) => {
                self.is_recreated = true;
                return Poll::Ready(Ok(Step::Rehearsing));
            }
            // What it needs, such as its namespace or service account, may be what the dry run has not created.
            Err(refusal) if work.terms.is_dry_run && matches!(refusal.code, 403 | 404) => {
                format!("not checked: {refusal}")
            }
            // The old object counts against the quota for as long as it is there.
            Err(refusal) if is_created && refusal.message.contains("exceeded quota") => String::new(),
            Err(refusal) => return Poll::Ready(Err(refusal)),
        };
        Poll::Ready(Ok(if work.terms.is_dry_run {
            self.rehearsed(&format!("{what} (dry run)"), work)
        } else {
            Step::Clearing
        }))
    }

    /// Whether an object whose change was refused is deleted and created anew. As in Argo CD, a binding that is to
    /// name another role needs no Force for that.
    fn gives_way(&self, refusal: &Refusal, terms: &Terms) -> bool {
        let is_rebound = self.object.key().group == "rbac.authorization.k8s.io"
            && self.mode(terms) == Mode::ClientSide
            && refusal.message.contains("roleRef");
        refusal.code == 422 && (is_rebound || self.may_be_forced(terms))
    }

    fn rehearsed(&mut self, what: &str, work: &mut Work) -> Step {
        self.record(work.results, Some(ResultCode::Synced), OperationPhase::Succeeded, self.describe(what));
        Step::Done
    }

    fn announce(&mut self, work: &mut Work) -> Step {
        self.record(work.results, None, OperationPhase::Running, String::new());
        Step::Announced
    }

    fn write(&mut self, address: &Address, work: &mut Work) -> Poll<Result<Step, Refusal>> {
        let written = match ready!(work.pass.write(address, &self.object, self.manner(work.terms, None))) {
            Ok(Written::Unchanged) if !work.terms.is_automated && !work.pass.has_heard_of(address) => {
                work.pass.doubt(address);
                return Poll::Ready(Ok(Step::Writing));
            }
            Err(refusal) if !self.is_recreated && self.gives_way(&refusal, work.terms) => {
                self.is_recreated = true;
                return Poll::Ready(Ok(Step::Rehearsing));
            }
            written => written?,
        };
        self.written_at = Some(work.pass.now);
        Poll::Ready(Ok(self.wrote(&self.describe_write(&written, work.terms), work)))
    }

    fn wrote(&mut self, what: &str, work: &mut Work) -> Step {
        self.record(work.results, Some(ResultCode::Synced), OperationPhase::Running, self.describe(what));
        Step::Watching
    }

    fn describe_write(&self, written: &Written, terms: &Terms) -> String {
        let what = match (written, self.mode(terms)) {
            _ if self.role == (Role::Hook { starts_afresh: true }) => "created",
            (Written::Unchanged, _) if !self.starts_afresh(terms) => "unchanged",
            (_, Mode::ServerSide) => "serverside-applied",
            _ if self.before.is_none() => "created",
            (_, Mode::ClientSide) => "configured",
            (_, Mode::Replace) => "replaced",
        };
        match written {
            Written::Changed(Some(warning)) => format!("{what}. Warning: {warning}"),
            _ => what.to_owned(),
        }
    }

    fn prune(&mut self, address: &Address, work: &mut Work) -> Poll<Result<Step, Refusal>> {
        let terms = work.terms;
        let skipped = |why: &str| (ResultCode::PruneSkipped, format!("ignored ({why})"), Step::Done);
        let (status, message, next) = if !terms.prunes {
            skipped("requires pruning")
        } else if self.removal(terms) == Removal::Keep {
            skipped("no prune")
        } else if self.is_inhabited {
            skipped("git still has objects in this namespace")
        } else if terms.is_dry_run {
            (ResultCode::Pruned, "pruned (dry run)".to_owned(), Step::Done)
        } else if ready!(work.pass.look(address))?.is_some_and(|live| self.has_been_pinned(&live)) {
            skipped("no prune")
        } else {
            match ready!(work.pass.remove(address, Purpose::Remove, terms.propagation()))? {
                Removed::Yes => (ResultCode::Pruned, "pruned".to_owned(), Step::Watching),
                Removed::Spared(unproven) => skipped(&unproven.to_string()),
            }
        };
        self.record(work.results, Some(status), OperationPhase::Succeeded, message);
        Poll::Ready(Ok(next))
    }

    /// Somebody may protect an object while the sync waits in an earlier wave.
    fn has_been_pinned(&self, live: &Resource) -> bool {
        let now = marks::sync_options(live).prune;
        now != self.options.prune && now.is_some_and(|removal| removal != Removal::Allow)
    }
}
