//! Takes the finalizer off hooks that no sync will come back for.
//!
//! A sync releases its own. One that is cut off cannot, and a hook that keeps the finalizer would keep its namespace too.

use std::collections::BTreeSet;
use std::task::{Poll, ready};

use jiff::{SignedDuration, Timestamp};

use crate::compare::Comparison;
use crate::effect::{Answer, Decision, EffectId, Facts, Link, Pass, Refusal, after};
use crate::resource::Resource;
use crate::tracking::Purpose;
use crate::{hook, marks};

/// In which a sync that the app does not show, such as `tiphys app sync -f`, reads how its hook has ended.
const GRACE: SignedDuration = SignedDuration::from_secs(15);
const REFUSAL_PAUSE: SignedDuration = SignedDuration::from_mins(3);

/// Only for an app that is neither syncing nor being deleted.
#[derive(Default)]
pub struct Leftovers {
    link: Link,
    /// The UIDs of the hooks that the grace is for.
    known: BTreeSet<String>,
    due: Timestamp,
}

impl Leftovers {
    pub fn may_be_in(comparison: &Comparison) -> bool {
        held(comparison).next().is_some()
    }

    /// Also returns why one could not be released.
    pub fn decide(&mut self, facts: &Facts, comparison: &Comparison, now: Timestamp) -> (Decision, Option<Refusal>) {
        let (spent, known) =
            (Vec::from_iter(held(comparison).filter(|live| is_spent(facts, live, now))), self.known.len());
        self.known.extend(spent.iter().map(|live| live.uid().to_owned()));
        if self.known.len() > known {
            self.due = after(now, GRACE);
        }
        let mut refusal = None;
        if self.due <= now {
            let mut pass = Pass { facts: *facts, link: &mut self.link, now };
            for live in spent {
                if let Poll::Ready(Err(why)) = release(live, &mut pass) {
                    refusal = Some(why);
                }
            }
        }
        if let Some(refusal) = &refusal {
            self.link.forget();
            self.due = after(now, if refusal.is_transient() { GRACE } else { REFUSAL_PAUSE });
        }
        if self.due > now {
            self.link.wake_at(self.due);
        }
        (self.link.take_decision(), refusal)
    }

    pub fn answered(&mut self, id: EffectId, answer: Answer, now: Timestamp) {
        self.link.answered(id, answer, now);
    }
}

fn held(comparison: &Comparison) -> impl Iterator<Item = &Resource> {
    let live = comparison.resources.iter().filter_map(|compared| compared.live.as_ref());
    live.filter(|live| live.finalizers().iter().any(|name| name == hook::FINALIZER) && marks::is_hook(live))
}

fn is_spent(facts: &Facts, live: &Resource, now: Timestamp) -> bool {
    let is_over = live.is_being_deleted() || hook::progress(facts.health, live, now).0.is_completed();
    is_over && facts.context.prove(live, Purpose::Remove).is_ok()
}

fn release(live: &Resource, pass: &mut Pass) -> Poll<Result<(), Refusal>> {
    let address = ready!(pass.locate(live.api_version(), live.key(), Timestamp::MIN))?;
    pass.release(&address)
}
