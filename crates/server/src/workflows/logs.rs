//! The logs of a workflow's steps.

use std::future::ready;
use std::pin::Pin;
use std::time::Duration;

use axum::http::Method;
use futures_util::StreamExt;
use jiff::{SignedDuration, Timestamp};
use regex::RegexBuilder;
use serde_json::json;
use tiphys_operations::service::LogItem;
use tiphys_operations::workflows::LogQuery;

use super::add;
use super::call::{Answer, Call};
use crate::{Failure, Routes, results};

const MAX_PATTERN_BYTES: usize = 1 << 20;
/// How long the status waits for an error to show. Within a stream, `argo` would print one as an empty line.
const FIRST_WORD: Duration = Duration::from_secs(1);

pub(super) fn routes(routes: &mut Routes) {
    add(routes, Method::GET, "/api/v1/workflows/{namespace}/{name}/log", logs);
    add(routes, Method::GET, "/api/v1/workflows/{namespace}/{name}/{podName}/log", logs);
}

async fn logs(call: Call) -> Answer {
    let grep = RegexBuilder::new(call.text("grep")).size_limit(MAX_PATTERN_BYTES).build();
    let grep = grep.map_err(|error| Failure::invalid(format!("grep: {error}")))?;
    let mut room = call.count("logOptions.limitBytes")?.filter(|bytes| *bytes > 0).unwrap_or(usize::MAX);
    let mut items = call.service.logs(&call.caller, &call.target(), read_query(&call)?).await?.peekable();
    if let Ok(Some(Err(error))) = tokio::time::timeout(FIRST_WORD, Pin::new(&mut items).next_if(Result::is_err)).await {
        return Err(error.into());
    }
    let lines = items.filter_map(move |item| {
        ready(match item {
            Ok(LogItem::Line { pod, text }) => grep.is_match(&text).then_some(Ok((pod, text))),
            Ok(LogItem::Notice(_)) => None,
            Err(error) => Some(Err(Failure::from(error))),
        })
    });
    let results = lines.scan((), move |(), line| {
        let has_room = room > 0;
        let result = line.map(|(pod, text)| {
            let content = &text[..text.floor_char_boundary(room)];
            room = room.saturating_sub(text.len() + 1);
            vec![json!({"content": content, "podName": pod}).to_string().into()]
        });
        ready(has_room.then_some(result))
    });
    Ok(results::answer(&call.headers, results))
}

fn read_query(call: &Call) -> Result<LogQuery, Failure> {
    if call.flag("logOptions.previous")? {
        return Err(Failure::invalid("logOptions.previous: a step's containers are never restarted"));
    }
    if !["", "All"].contains(&call.text("logOptions.stream")) {
        return Err(Failure::invalid("logOptions.stream: only All is supported"));
    }
    let seconds = |name| {
        call.count(name).map(|count| count.map(|it| SignedDuration::from_secs(it.try_into().unwrap_or(i64::MAX))))
    };
    let ago = seconds("logOptions.sinceSeconds")?.filter(|ago| !ago.is_zero());
    let at = seconds("logOptions.sinceTime.seconds")?.map(|at| Timestamp::from_duration(at).unwrap_or(Timestamp::MAX));
    let since = ago.map(|ago| Timestamp::now().checked_sub(ago).unwrap_or_default().max(Timestamp::UNIX_EPOCH));
    Ok(LogQuery {
        step: call.given("podName"),
        container: call.given("logOptions.container"),
        pod_labels: call.parsed("selector")?.unwrap_or_default(),
        tail: call.count("logOptions.tailLines")?,
        since: since.or(at).or(call.parsed("logOptions.sinceTime")?),
        timestamps: call.flag("logOptions.timestamps")?,
        follow: call.flag("logOptions.follow")?,
    })
}
