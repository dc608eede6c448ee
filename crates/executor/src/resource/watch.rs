//! Waits for an object to reach a state.

use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;
use http::StatusCode;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::ResourceError;
use super::condition::Conditions;
use super::discovery::{Address, with_query};
use crate::cluster::{Call, Cluster};

/// The pause before looking again, where a watch is not allowed or has broken. It doubles up to Argo's fixed one.
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A connection can die without a sign, so no watch is trusted for longer.
const WATCH_LIMIT: Duration = Duration::from_secs(60);

/// Returns the state that met the conditions.
pub(super) async fn until_met(
    cluster: &Cluster,
    address: &Address,
    conditions: &Conditions,
) -> Result<Value, ResourceError> {
    cluster.log(&format!("waiting for {address} to meet the conditions"));
    follow(cluster, address, |state| {
        let state = state.ok_or_else(|| ResourceError::Deleted(address.to_string()))?;
        Ok(conditions.are_met_by(state)?.then(|| state.clone()))
    })
    .await
}

pub(super) async fn until_gone(cluster: &Cluster, address: &Address, uid: &Value) -> Result<(), ResourceError> {
    let is_gone = |state: Option<&Value>| state.is_none_or(|state| state["metadata"]["uid"] != *uid);
    match follow(cluster, address, |state| Ok(is_gone(state).then_some(()))).await {
        // The right to delete is enough, as it is with kubectl.
        Err(ResourceError::Api(error)) if error.is(StatusCode::FORBIDDEN) => Ok(()),
        gone => gone,
    }
}

/// Shows `judge` each state of the object, or `None` for its absence, until it has an answer.
///
/// Argo polls, so its users' roles may allow only `get`. Then this polls too.
async fn follow<T>(
    cluster: &Cluster,
    address: &Address,
    judge: impl Fn(Option<&Value>) -> Result<Option<T>, ResourceError>,
) -> Result<T, ResourceError> {
    let path = address.path(None)?;
    let only_this = format!("metadata.name={}", address.name);
    let watch_path = with_query(&address.collection(), [("watch", Some("true")), ("fieldSelector", Some(&only_this))]);
    let mut may_watch = true;
    let mut pause = FIRST_PAUSE;
    loop {
        // Opened before the look, so that nothing can happen between the two unseen.
        let events = if may_watch { timeout(WATCH_LIMIT, cluster.watch(&watch_path)).await.ok() } else { None };
        let state = match cluster.call(Call::get(&path)).await {
            Err(error) if error.is(StatusCode::NOT_FOUND) => None,
            state => Some(state?),
        };
        if let Some(answer) = judge(state.as_ref())? {
            return Ok(answer);
        }
        match events {
            Some(Ok(events)) => {
                let mut events = pin!(events.take_until(sleep(WATCH_LIMIT)));
                while let Some(Ok(event)) = events.next().await {
                    let state = match event["type"].as_str() {
                        Some("ADDED" | "MODIFIED") => Some(&event["object"]),
                        Some("DELETED") => None,
                        _ => break,
                    };
                    if let Some(answer) = judge(state)? {
                        return Ok(answer);
                    }
                }
            }
            Some(Err(error)) => may_watch = error.is_transient(),
            None => {}
        }
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}
