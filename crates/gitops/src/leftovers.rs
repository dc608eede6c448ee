//! Takes the finalizer off hooks that no sync will come back for.
//!
//! A sync releases its own. One that is cut off cannot, and a hook that keeps the finalizer would keep its namespace too.

use std::task::{Poll, ready};

use jiff::{SignedDuration, Timestamp};

use crate::compare::{Comparison, Context};
use crate::effect::{Answer, Decision, EffectId, Facts, Link, Pass, Refusal, after};
use crate::resource::Resource;
use crate::tracking::Purpose;
use crate::{hook, marks};

/// In which the cache catches up with the end of a sync. It is also the pause after a refusal.
const GRACE: SignedDuration = SignedDuration::from_secs(15);

/// Only for an app that is neither syncing nor being deleted.
pub struct Leftovers {
    link: Link,
    due: Timestamp,
}

impl Leftovers {
    pub fn may_be_in(comparison: &Comparison) -> bool {
        held(comparison).next().is_some()
    }

    pub fn new(now: Timestamp) -> Self {
        Self { link: Link::default(), due: after(now, GRACE) }
    }

    pub fn decide(&mut self, facts: &Facts, comparison: &Comparison, now: Timestamp) -> Decision {
        if self.due <= now {
            let mut pass = Pass { facts: *facts, link: &mut self.link, now };
            let own = held(comparison).filter(|live| is_own(facts.context, live));
            let outcomes = Vec::from_iter(own.map(|live| release(live, &mut pass)));
            if outcomes.iter().any(|outcome| matches!(outcome, Poll::Ready(Err(_)))) {
                self.link.forget();
                self.due = after(now, GRACE);
            }
        }
        if self.due > now {
            self.link.wake_at(self.due);
        }
        self.link.take_decision()
    }

    pub fn answered(&mut self, id: EffectId, answer: Answer, now: Timestamp) {
        self.link.answered(id, answer, now);
    }
}

fn held(comparison: &Comparison) -> impl Iterator<Item = &Resource> {
    let live = comparison.resources.iter().filter_map(|compared| compared.live.as_ref());
    live.filter(|live| live.finalizers().iter().any(|name| name == hook::FINALIZER) && marks::is_hook(live))
}

fn is_own(context: &Context<'_>, live: &Resource) -> bool {
    context.prove(live, Purpose::Remove).is_ok()
}

fn release(live: &Resource, pass: &mut Pass) -> Poll<Result<(), Refusal>> {
    let address = ready!(pass.locate(live.api_version(), live.key(), Timestamp::MIN))?;
    pass.release(&address)
}
