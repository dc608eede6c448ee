//! Whether a failed attempt gets another, and when.

use jiff::{SignedDuration, Timestamp};
use tiphys_api::duration;
use tiphys_api::workflow::{Backoff, NodePhase, NodeStatus, RetryPolicy, RetryStrategy};

use super::activation::Activation;
use crate::run::context::{Context, Stop, Volatility, later};
use crate::run::nodes::NodeIx;
use crate::run::spec::whole_number;
use crate::run::variables::Locals;

/// For a strategy with no `limit`. An attempt that fails as it is set up takes no time, so nothing else would end it.
const MAX_ATTEMPTS: usize = 10_000;

/// Messages of faults that pass by themselves, for `OnTransientError`.
const TRANSIENT: &[&str] = &[
    "connection closed by foreign host",
    "connection refused",
    "connection reset by peer",
    "connection timed out",
    "etcdserver: leader changed",
    "etcdserver: request timed out",
    "etcdserver: too many requests",
    "exceeded quota",
    "http2: client connection lost",
    "i/o timeout",
    "invalid connection",
    "tls handshake timeout",
];

pub(super) enum Verdict {
    Again,
    Wait {
        until: Timestamp,
        message: String,
    },
    /// The retry node takes the last attempt's phase, with this message.
    Done(String),
}

/// Whether a verdict can depend on when an attempt started, which only the status knows.
pub(super) fn depends_on_start(strategy: &RetryStrategy) -> bool {
    strategy.backoff.as_ref().is_some_and(|backoff| !backoff.max_duration.is_empty())
}

/// When `backoff.maxDuration` runs out.
pub(super) fn deadline(strategy: &RetryStrategy, cx: &Context, retry: NodeIx) -> Result<Option<Timestamp>, String> {
    let Some(backoff) = strategy.backoff.as_ref().filter(|_| depends_on_start(strategy)) else { return Ok(None) };
    let first = cx.nodes.members(retry).next().and_then(|first| cx.nodes[first].started_at.as_ref());
    Ok(Some(later(first.map_or(cx.now, |time| time.0), length("maxDuration", &backoff.max_duration)?)))
}

/// `attempts` counts those made so far, `last` included.
pub(super) fn judge(cx: &Context, retry: &Activation, attempts: usize, last: NodeIx) -> Result<Verdict, String> {
    let last = &cx.nodes[last];
    let Some(strategy) = retry.policy.retry_strategy.as_deref().filter(|_| last.phase.failed_or_error()) else {
        return Ok(Verdict::Done(String::new()));
    };
    let done = |message: &str| Ok(Verdict::Done(message.to_owned()));
    // As in Argo, a stop ends the retries of exit handlers too.
    match cx.stop(<_>::default()) {
        Some(Stop::Deadline) => return done("retry exceeded workflow deadline"),
        Some(stop) => return done(&stop.message()),
        None if cx.is_halted(retry.site) || !is_covered(strategy.policy(), last) => return done(&last.message),
        None => {}
    }
    let limit = strategy.limit.as_ref().map(whole_number).transpose().map_err(|why| format!("limit: {why}"))?;
    // From here on the times of the attempts count, in the backoff and in `lastRetry.duration`.
    cx.depends_on(Volatility::CLOCK);
    let deadline = deadline(strategy, cx, retry.node)?;
    if deadline.is_some_and(|deadline| deadline <= cx.now) {
        return done("Max duration limit exceeded");
    }
    if limit.is_some_and(|limit| i64::try_from(attempts).unwrap_or(i64::MAX) > limit) {
        return done("No more retries left");
    }
    if limit.is_none() && attempts >= MAX_ATTEMPTS {
        return done(&format!("a retryStrategy with no limit stops at {MAX_ATTEMPTS} attempts: {}", last.message));
    }
    if !strategy.expression.is_empty() {
        let view = retry.view(cx, "retry").with_extra(Locals::attempt_variables(attempts - 1, Some(last), "-1"));
        if !view.holds(&strategy.expression).map_err(|error| view.describe(&error))? {
            return done("retryStrategy.expression evaluated to false");
        }
    }
    let Some(backoff) = &strategy.backoff else { return Ok(Verdict::Again) };
    let wait = wait_after(backoff, attempts)?;
    let until = later(last.finished_at.as_ref().map_or(cx.now, |time| time.0), wait);
    if deadline.is_some_and(|deadline| until > deadline) {
        return done("Backoff would exceed max duration limit");
    }
    Ok(if until <= cx.now {
        Verdict::Again
    } else {
        Verdict::Wait { until, message: format!("Backoff for {}", duration::format(wait)) }
    })
}

fn is_covered(policy: RetryPolicy, failed: &NodeStatus) -> bool {
    match policy {
        RetryPolicy::Always => true,
        RetryPolicy::OnFailure => failed.phase == NodePhase::Failed,
        RetryPolicy::OnError => failed.phase == NodePhase::Error,
        RetryPolicy::OnTransientError => {
            let message = failed.message.to_lowercase();
            TRANSIENT.iter().any(|fault| message.contains(fault))
        }
    }
}

fn wait_after(backoff: &Backoff, attempts: usize) -> Result<SignedDuration, String> {
    if backoff.duration.is_empty() {
        return Err("no base duration specified for backoff".to_owned());
    }
    let factor = backoff.factor.as_ref().map(whole_number).transpose().map_err(|why| format!("factor: {why}"))?;
    let factor = i32::try_from(factor.unwrap_or(1).max(1)).unwrap_or(i32::MAX);
    let growth = factor.saturating_pow(u32::try_from(attempts - 1).unwrap_or(u32::MAX));
    let wait = length("duration", &backoff.duration)?.saturating_mul(growth);
    if backoff.cap.is_empty() { Ok(wait) } else { Ok(wait.min(length("cap", &backoff.cap)?)) }
}

fn length(field: &str, text: &str) -> Result<SignedDuration, String> {
    duration::parse(text).map_err(|why| format!("backoff.{field}: {why}"))
}
