//! Keeps to the rate limits of code hosts, which ban clients that go on asking.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use reqwest::header::HeaderMap;
use reqwest::{Response, StatusCode};
use tiphys_gitops::render::Digest;

use crate::cache::Cache;
use crate::error::{Result, fault};
use crate::web;

/// A wait up to this long is sat out, at most [`MAX_ATTEMPTS`] times. After a longer one the set tries again.
const MAX_PAUSE: SignedDuration = SignedDuration::from_secs(5);
const MAX_ATTEMPTS: usize = 3;
/// What GitHub asks for when it names no time.
const USUAL_SECONDS: u64 = 60;
const MAX_SECONDS: u64 = 60 * 60;
const MAX_REFUSAL_BYTES: usize = 4096;

/// Until when each caller, which is a host and a token, must not ask.
pub(super) struct Embargoes(Cache<Digest, Timestamp>);

impl Embargoes {
    pub(super) fn new() -> Self {
        Self(Cache::new(64 << 10))
    }

    pub(super) async fn within_limit<F>(&self, caller: Digest, send: impl Fn() -> F) -> Result<Response>
    where
        F: Future<Output = Result<Response>>,
    {
        let mut attempts = 0;
        loop {
            if let Some(until) = self.0.get(&caller) {
                let pause = until.duration_since(Timestamp::now());
                if pause > MAX_PAUSE || attempts == MAX_ATTEMPTS {
                    return Err(fault!(Unreachable, "the provider's API rate limit is exceeded until {until:.0}"));
                }
                tokio::time::sleep(pause.try_into().unwrap_or_default()).await;
            }
            let response = send().await?;
            let now = Timestamp::now();
            let seconds = match seconds_to_wait(&response, now) {
                Some(seconds) => seconds,
                None if response.status() == StatusCode::FORBIDDEN => seconds_for_refusal(response).await?,
                None => return Ok(response),
            };
            self.0.insert(
                caller,
                Arc::new(now + SignedDuration::from_secs(seconds.min(MAX_SECONDS).cast_signed())),
                64,
            );
            attempts += 1;
        }
    }
}

/// `None` unless the answer is a refusal for the rate. GitHub spells that 403 too.
fn seconds_to_wait(response: &Response, now: Timestamp) -> Option<u64> {
    let headers = response.headers();
    let either = |name: &str| number(headers, &format!("x-{name}")).or_else(|| number(headers, name));
    let reset = either("ratelimit-reset").map(|time| time.saturating_sub(now.as_second().unsigned_abs()));
    let exhausted = (either("ratelimit-remaining") == Some(0)).then(|| reset.unwrap_or(USUAL_SECONDS));
    let told = number(headers, "retry-after").or(exhausted);
    match response.status() {
        StatusCode::TOO_MANY_REQUESTS => told.or(Some(USUAL_SECONDS)),
        StatusCode::FORBIDDEN => told,
        _ => None,
    }
}

/// GitHub may tell a secondary rate limit from a lack of rights by its message alone.
async fn seconds_for_refusal(mut response: Response) -> Result<u64> {
    let mut body = Vec::new();
    while body.len() < MAX_REFUSAL_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    if !String::from_utf8_lossy(&body).contains("rate limit") {
        web::accept(response)?;
    }
    Ok(USUAL_SECONDS)
}

pub(super) fn number(headers: &HeaderMap, name: &str) -> Option<u64> {
    headers.get(name)?.to_str().ok()?.trim().parse().ok()
}
