//! Which time, if any, is to start a workflow now.

use jiff::{SignedDuration, Timestamp};
use tiphys_api::workflow::{ConcurrencyPolicy, CronWorkflow};

use super::marks::{self, SKIPPED_THROUGH};
use super::{Situation, Timetable};

/// How late a run may start without `startingDeadlineSeconds`: enough for a failover or a rollout of the controller.
const DEFAULT_DEADLINE: SignedDuration = SignedDuration::from_mins(5);
/// Of the times that were missed, the last starts, and so do all that are no older than this. Only `@every` has several.
const CATCH_UP: SignedDuration = SignedDuration::from_mins(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Due {
    NotBefore(Option<Timestamp>),
    Now(Timestamp),
    /// These, and all between them, are too late.
    Missed {
        first: Timestamp,
        last: Timestamp,
    },
}

pub(super) fn find(timetable: &Timetable, &Situation { cron, now, awake_since, .. }: &Situation<'_>) -> Due {
    let settled = settled_through(cron).unwrap_or(awake_since);
    let next = timetable.next_after(settled);
    let (Some(first), Some(latest)) = (next, timetable.last_within(settled, now)) else { return Due::NotBefore(next) };
    let age = |time: Timestamp| now.duration_since(time);
    // The deadline is for a scheduler that was away, and not for one that is a moment slow.
    let is_in_time =
        |time| age(time) <= deadline(cron).unwrap_or(DEFAULT_DEADLINE) || (time >= awake_since && age(time) < CATCH_UP);
    let overlaps = cron.spec.concurrency_policy.is_none_or(|policy| policy == ConcurrencyPolicy::Allow);
    let recent = timetable.after(settled.max(ago(now, CATCH_UP))).take_while(|&time| overlaps && time < latest);
    match recent.chain([latest]).find(|&time| is_in_time(time)) {
        Some(time) if time == first => Due::Now(time),
        Some(time) => {
            let last = timetable.last_within(settled, ago(time, SignedDuration::from_secs(1)));
            Due::Missed { first, last: last.unwrap_or(first) }
        }
        None => Due::Missed { first, last: latest },
    }
}

/// The one that the CronWorkflow sets.
pub(super) fn deadline(cron: &CronWorkflow) -> Option<SignedDuration> {
    cron.spec.starting_deadline_seconds.map(|seconds| SignedDuration::from_secs(seconds.max(0)))
}

pub(super) fn ago(now: Timestamp, span: SignedDuration) -> Timestamp {
    now.checked_sub(span).map_or(Timestamp::UNIX_EPOCH, |time| time.max(Timestamp::UNIX_EPOCH))
}

/// Every time up to this one has started a workflow or been skipped.
fn settled_through(cron: &CronWorkflow) -> Option<Timestamp> {
    let started = cron.status.last_scheduled_time.as_ref().map(|time| time.0);
    started.max(marks::time(cron, SKIPPED_THROUGH)).or(cron.metadata.creation_timestamp.as_ref().map(|time| time.0))
}
