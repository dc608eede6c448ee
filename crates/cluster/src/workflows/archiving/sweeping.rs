//! Tidies the database: archived workflows past their time, and offloaded nodes that no workflow names any more.

use std::time::Duration;

use jiff::Timestamp;
use tiphys_store::DatabaseError;
use tiphys_store::persistence::{Outcome, Run, Task};

use super::Desk;
use crate::seam::{Failure, Reply, Request};
use crate::workflows::context::Key;

pub(in crate::workflows) enum Errand {
    Expire,
    /// Each has the time before which a layer counts as old. It is fixed before the workflow is read, so a version that
    /// becomes current after that read is not old.
    List(Timestamp),
    Read(Timestamp),
    Prune,
}

/// A round that fails is simply left to the next.
#[derive(Default)]
pub(super) struct Sweeper {
    next_round_at: Option<Timestamp>,
    /// A round looks at one page of the offloaded runs. This is the last uid of the one before.
    cursor: String,
    unanswered: usize,
}

impl Sweeper {
    pub(super) fn advance(&mut self, desk: &mut Desk<'_>) -> Option<Timestamp> {
        if desk.config.persistence.is_none() || self.unanswered > 0 {
            return None;
        }
        if self.next_round_at.is_none_or(|time| time <= desk.now) {
            self.next_round_at = desk.now.checked_add(desk.settings.stowing.sweep_period).ok();
            self.expire(desk);
            let (namespace, after) = (desk.settings.managed_namespace.clone(), std::mem::take(&mut self.cursor));
            let before = ago(desk, desk.settings.stowing.offload_ttl);
            self.consult(desk, Errand::List(before), Task::ListOffloaded { namespace, before, after });
        }
        self.next_round_at
    }

    pub(super) fn reported(&mut self, desk: &mut Desk<'_>, errand: &Errand, outcome: Result<Outcome, DatabaseError>) {
        self.unanswered -= 1;
        match (errand, outcome) {
            (_, Ok(Outcome::Expired(1..))) => self.expire(desk),
            (&Errand::List(before), Ok(Outcome::Listed(runs))) => {
                self.cursor = runs.last().map(|run| run.uid.clone()).unwrap_or_default();
                for Run { namespace, name, uid } in runs {
                    let key = Key { uid: uid.into(), namespace: namespace.into(), name: name.into() };
                    let request = Request::Get(key.address());
                    self.unanswered += 1;
                    desk.ask(key, super::Errand::Sweep(Errand::Read(before)), request);
                }
            }
            (_, Err(error)) => tracing::warn!(%error, "cannot tidy the database"),
            (_, Ok(_)) => {}
        }
    }

    pub(super) fn answered(&mut self, desk: &mut Desk<'_>, key: Key, errand: &Errand, reply: Reply) {
        self.unanswered -= 1;
        let status = match reply {
            Ok(workflow) if workflow.uid() == &*key.uid => workflow.field("status"),
            Err(error) if error.failure != Failure::NotFound => Err(error.message),
            _ => Ok(serde_json::Value::Null),
        };
        match (errand, status) {
            (&Errand::Read(before), Ok(status)) => {
                let current = status["offloadNodeStatusVersion"].as_str().unwrap_or_default().to_owned();
                self.consult(desk, Errand::Prune, Task::Prune { uid: key.uid.to_string(), current, before });
            }
            (_, Err(error)) => tracing::warn!(workflow = %key, error, "cannot tell which offloaded nodes are in use"),
            (_, Ok(_)) => {}
        }
    }

    fn expire(&mut self, desk: &mut Desk<'_>) {
        let ttl = desk.config.persistence.as_ref().filter(|it| it.archives).and_then(|it| it.archive_ttl);
        if let Some(ttl) = ttl {
            let task = Task::Expire { namespace: desk.settings.managed_namespace.clone(), before: ago(desk, ttl) };
            self.consult(desk, Errand::Expire, task);
        }
    }

    fn consult(&mut self, desk: &mut Desk<'_>, errand: Errand, task: Task) {
        self.unanswered += usize::from(desk.consult(Key::default(), super::Errand::Sweep(errand), task));
    }
}

fn ago(desk: &Desk<'_>, span: Duration) -> Timestamp {
    desk.now.checked_sub(span).unwrap_or(Timestamp::MIN)
}
