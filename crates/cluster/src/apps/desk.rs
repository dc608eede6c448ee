//! What the parts of the controller share: the time, the work that has gone out, and which apps want a turn.

use std::collections::{BTreeMap, HashMap, VecDeque};

use jiff::Timestamp;
use tiphys_gitops::render::RevisionQuery;

use super::bystanders::Bystanders;
use super::cache::{ClusterId, Echo, Errand};
use super::observing::Call;
use crate::events::Notice;
use crate::seam::{Address, Job, JobId, Lane, Outbox, Plan, Reply, Report, Request, RequestId};
use crate::telemetry::Observation;

const COMPONENT: &str = "argocd-application-controller";

/// One Application, from its creation to its deletion. Another of the same name has another id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct AppId(pub(super) u64);

/// Why an app gets a turn. Each does all that the lesser ones do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stir {
    /// Something that it may be waiting for has happened.
    Nudge,
    /// A live object has changed. A busy one must not keep the controller busy, so this is paced.
    Live,
    /// A revision or a render has changed.
    Source,
    /// What no watch keeps up to date is due to be looked at again.
    Poll,
    /// Its spec, its project or the settings have changed.
    Rules,
}

/// What a job is for.
#[derive(Clone, Debug)]
pub(super) enum Purpose {
    Cache(ClusterId, Errand),
    Resolve(RevisionQuery),
    Render(AppId),
    Effect(AppId, ClusterId, Echo, Call),
}

/// What a request to our own API server is for.
#[derive(Clone, Debug)]
pub(super) enum Letter {
    Store(AppId),
    DefaultProject,
    /// Nothing waits for the reply.
    Aside,
}

pub(super) struct Desk {
    pub(super) now: Timestamp,
    pub(super) examinations: u64,
    pub(super) bystanders: Bystanders,
    outbox: Outbox<Letter>,
    jobs: HashMap<JobId, Purpose>,
    next_job: JobId,
    plan: Plan,
    woken: BTreeMap<AppId, Stir>,
    /// The same apps, in the order in which they were first woken.
    queue: VecDeque<AppId>,
}

impl Desk {
    pub(super) fn new() -> Self {
        Self {
            now: Timestamp::UNIX_EPOCH,
            examinations: 0,
            bystanders: Bystanders::default(),
            outbox: Outbox::new(),
            jobs: HashMap::new(),
            next_job: JobId(1),
            plan: Plan::default(),
            woken: BTreeMap::new(),
            queue: VecDeque::new(),
        }
    }

    /// Jobs from this one on have not begun yet, so they will see all that has happened so far.
    pub(super) fn moment(&self) -> JobId {
        self.plan.jobs.first().map_or(self.next_job, |&(id, _)| id)
    }

    pub(super) fn start(&mut self, purpose: Purpose, job: Job) -> JobId {
        let id = self.next_job;
        self.next_job.0 += 1;
        self.jobs.insert(id, purpose);
        self.plan.jobs.push((id, job));
        id
    }

    pub(super) fn cancel(&mut self, id: JobId) {
        self.plan.cancelled.extend(self.jobs.remove(&id).map(|_| id));
    }

    pub(super) fn purpose(&mut self, id: JobId, report: &Report) -> Option<Purpose> {
        if matches!(report, Report::Sighted(_)) { self.jobs.get(&id).cloned() } else { self.jobs.remove(&id) }
    }

    pub(super) fn send(&mut self, letter: Letter, request: Request) {
        self.outbox.send(Lane::Status, letter, request);
    }

    pub(super) fn observe(&mut self, observation: impl Into<Observation>) {
        self.plan.observations.push(observation.into());
    }

    pub(super) fn tidy(&mut self, request: Request) {
        self.outbox.send(Lane::Chores, Letter::Aside, request);
    }

    pub(super) fn settle(&mut self, id: RequestId, reply: &Reply) -> Option<Letter> {
        self.outbox.settle(id, reply, self.now)
    }

    pub(super) fn announce(&mut self, notice: Notice, subject: &Address, uid: &str) {
        notice.log(subject);
        let event = notice.about(subject, uid, COMPONENT, self.now, self.outbox.next_serial());
        self.outbox.send(Lane::Events, Letter::Aside, event);
    }

    pub(super) fn wake(&mut self, apps: impl IntoIterator<Item = AppId>, stir: Stir) {
        for app in apps {
            let stir = if self.bystanders.remove(app) { stir.max(Stir::Source) } else { stir };
            let known = self.woken.entry(app).or_insert_with(|| {
                self.queue.push_back(app);
                stir
            });
            *known = stir.max(*known);
        }
    }

    pub(super) fn next_woken(&mut self) -> Option<(AppId, Stir)> {
        self.woken.remove_entry(&self.queue.pop_front()?)
    }

    pub(super) fn has_woken(&self) -> bool {
        !self.queue.is_empty()
    }

    pub(super) fn is_stirred(&self, app: AppId) -> bool {
        self.bystanders.contains(app) || self.woken.get(&app).is_some_and(|&stir| stir > Stir::Nudge)
    }

    pub(super) fn release(&mut self) -> Plan {
        let Plan { requests, wake_at, .. } = self.outbox.release(self.now);
        Plan { requests, wake_at, ..std::mem::take(&mut self.plan) }
    }
}
