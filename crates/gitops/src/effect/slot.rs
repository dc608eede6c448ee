//! What is known of one object, from answers and from the cache, and the one call about it that may be under way.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};

use super::{Answer, Cached, Effect, Refusal, Verb, after, doubled};
use crate::resource::Resource;

/// With the pauses below, a server gets about six seconds to come back.
const MAX_SETBACKS: u32 = 7;
/// An object that changes faster than it can be read and deleted is deleted by its UID alone.
const MAX_CONFLICTS: u32 = 3;
const FIRST_PAUSE: SignedDuration = SignedDuration::from_millis(50);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_secs(2);

#[derive(Default)]
pub(super) enum Known {
    #[default]
    Nothing,
    /// Only a read will do.
    Doubted,
    Absent,
    Present(Resource),
}

#[derive(Default)]
pub(super) enum Activity {
    #[default]
    Idle,
    Reading,
    Unreadable(Refusal),
    Changing(Box<Change>),
    /// With the server's words on any fields that it dropped.
    Changed(Result<Option<String>, Refusal>),
}

/// Calls that go out one after the other. The first is in flight.
pub(super) struct Change {
    calls: VecDeque<Effect>,
    warning: Option<String>,
}

#[derive(Default)]
pub(super) struct Slot {
    pub(super) known: Known,
    pub(super) activity: Activity,
    /// Until then, all that is known may be as old as the cache.
    pub(super) was_answered: bool,
    /// The cache has caught up, so it will bring the next change too.
    pub(super) is_in_cache: bool,
    pub(super) next_read: Option<Timestamp>,
    reads: u32,
    setbacks: u32,
    conflicts: u32,
}

impl Slot {
    /// Takes from the cache only what is no older than the answers.
    pub(super) fn absorb(&mut self, cached: Cached) {
        let was_in_cache = std::mem::take(&mut self.is_in_cache);
        match (&self.known, cached) {
            (Known::Present(known), Cached::Present(cached)) if lags(&cached, known) => {}
            (Known::Nothing | Known::Present(_), Cached::Present(cached)) => {
                self.known = Known::Present(cached);
                self.is_in_cache = true;
            }
            (Known::Nothing, Cached::Absent) => self.known = Known::Absent,
            (Known::Present(known), Cached::Absent) if was_in_cache && known.is_being_deleted() => {
                self.known = Known::Absent;
            }
            _ => {}
        }
    }

    pub(super) fn doubt(&mut self) {
        self.known = Known::Doubted;
        self.next_read = None;
        self.drop_outcome();
    }

    pub(super) fn drop_outcome(&mut self) {
        if matches!(self.activity, Activity::Changed(_)) {
            self.activity = Activity::Idle;
        }
    }

    pub(super) fn is_restless(&self) -> bool {
        self.conflicts >= MAX_CONFLICTS
    }

    /// Returns the first call.
    pub(super) fn start(&mut self, calls: Vec<Effect>) -> Option<Effect> {
        let first = calls.first().cloned()?;
        self.activity = Activity::Changing(Box::new(Change { calls: calls.into(), warning: None }));
        Some(first)
    }

    /// Returns the next call of a change, if it has one.
    pub(super) fn answered(&mut self, answer: Answer, now: Timestamp) -> Option<Effect> {
        match std::mem::take(&mut self.activity) {
            Activity::Changing(change) => return self.go_on(change, answer, now),
            _ => self.read(answer, now),
        }
        None
    }

    fn read(&mut self, answer: Answer, now: Timestamp) {
        self.reads = self.reads.saturating_add(1);
        self.next_read = Some(after(now, doubled(FIRST_PAUSE, self.reads / 2, LONGEST_PAUSE)));
        let found = match answer {
            Ok(json) => Resource::new(&json).map(Known::Present).map_err(Refusal::own),
            Err(refusal) if refusal.code == 404 => Ok(Known::Absent),
            Err(refusal) => Err(refusal),
        };
        match found {
            Ok(known) => self.learn(known),
            Err(refusal) if refusal.is_transient() && self.bear_setback(now) => {}
            Err(refusal) => self.activity = Activity::Unreadable(refusal),
        }
    }

    fn go_on(&mut self, mut change: Box<Change>, answer: Answer, now: Timestamp) -> Option<Effect> {
        let mut call = change.calls.pop_front()?;
        match (answer, &mut call) {
            (Ok(_), Effect::Write { dry_run: true, .. }) => {}
            (Ok(json), call) => {
                let is_delete = matches!(call, Effect::Delete { .. });
                self.learn(match Resource::new(&json) {
                    // The answer to a delete that is done at once is a Status, or the object as it last was.
                    Ok(object) if is_delete && !object.is_being_deleted() => Known::Absent,
                    Ok(object) => Known::Present(object),
                    Err(_) => Known::Doubted,
                });
                (self.reads, self.next_read) = (0, Some(after(now, FIRST_PAUSE)));
            }
            // Argo CD lets the server drop unknown fields, and manifests rely on it. Asking strictly first names them.
            (Err(refusal), Effect::Write { strict: strict @ true, .. }) if refusal.is_invalid() => {
                let Some((_, fields)) = refusal.message.split_once("strict decoding error: ") else {
                    return self.end(Err(refusal));
                };
                change.warning = Some(fields.to_owned());
                *strict = false;
                change.calls.push_front(call);
            }
            (Err(refusal), call) => {
                if !(is_worth_repeating(call, &refusal) && self.bear_setback(now)) {
                    return self.end(Err(refusal));
                }
                self.known = Known::Doubted;
                self.conflicts += u32::from(refusal.code == 409);
                if !refusal.is_transient() && self.setbacks == 1 {
                    self.next_read = None;
                }
                return None;
            }
        }
        let Some(next) = change.calls.front().cloned() else { return self.end(Ok(change.warning)) };
        self.activity = Activity::Changing(change);
        Some(next)
    }

    fn end(&mut self, outcome: Result<Option<String>, Refusal>) -> Option<Effect> {
        (self.setbacks, self.conflicts) = (0, 0);
        self.activity = Activity::Changed(outcome);
        None
    }

    fn learn(&mut self, known: Known) {
        self.known = known;
        self.was_answered = true;
        self.is_in_cache = false;
    }

    /// False once there have been too many.
    fn bear_setback(&mut self, now: Timestamp) -> bool {
        self.next_read = Some(after(now, doubled(FIRST_PAUSE, self.setbacks, LONGEST_PAUSE)));
        self.setbacks = (self.setbacks + 1) % (MAX_SETBACKS + 1);
        self.setbacks > 0
    }
}

/// Whether the call may succeed if it is made anew from a fresh read.
fn is_worth_repeating(call: &Effect, refusal: &Refusal) -> bool {
    match (call, refusal.code) {
        (Effect::Write { verb: Verb::Create, dry_run: true, .. }, 409) => false,
        (_, 409) => true,
        // The namespace may be missing, which will not pass. Or one of several servers does not know a new kind yet.
        (Effect::Write { verb: Verb::Create | Verb::Apply, .. }, 404) => refusal.message.contains("requested resource"),
        (_, 404) => true,
        _ => refusal.is_transient(),
    }
}

/// The versions of an aggregated API need not be numbers. Then any other version may be the older one.
fn lags(cached: &Resource, known: &Resource) -> bool {
    let number = |object: &Resource| object.resource_version().parse::<u64>().ok();
    match (number(cached), number(known)) {
        (Some(cached), Some(known)) => cached < known,
        _ => cached.resource_version() != known.resource_version(),
    }
}
