//! The logs of the pods in an app's tree.

use std::future::ready;
use std::pin::Pin;
use std::sync::Arc;

use futures_util::stream::{self, BoxStream, Peekable};
use futures_util::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, StreamExt, TryStreamExt};
use jiff::Timestamp;
use kube::api::LogParams;
use kube::core::Request;
use serde_json::Value;
use tiphys_gitops::resource::ResourceKey;
use tiphys_gitops::tree::Tree;

use super::error::refused;
use super::member::lineages;
use super::{ObjectRef, Subject};
use crate::workflows::logs::MAX_LINE_BYTES;
use crate::{Code, Error};

const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";

#[derive(Clone, Debug, Default)]
pub struct LogQuery {
    /// With the next three: the pods at or under the objects that match. What is empty matches all.
    pub group: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// By default, that of `kubectl logs`.
    pub container: Option<String>,
    pub follow: bool,
    pub tail: Option<i64>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Of the container's run before this one.
    pub previous: bool,
    /// Only the lines that have this text, or after a `!` those that lack it.
    pub filter: String,
    pub match_case: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogLine {
    pub pod: Arc<str>,
    pub time: Timestamp,
    pub text: String,
}

pub type Lines = BoxStream<'static, Result<LogLine, Error>>;

/// The one that `kubectl logs` reads when none is named.
pub fn usual_container(pod: &Value) -> &str {
    let chosen = pod["metadata"]["annotations"][DEFAULT_CONTAINER].as_str();
    chosen.or(pod["spec"]["containers"][0]["name"].as_str()).unwrap_or_default()
}

impl Subject {
    /// In order of time, unless they are followed. Among several pods, one that has no log yet says so in a line.
    pub async fn logs(&self, tree: &Tree, query: LogQuery) -> Result<Lines, Error> {
        let pods = query.pods_in(tree);
        let (count, limit) = (pods.len(), self.rules.settings.api.max_pod_logs);
        if count > limit {
            let message = format!("{count} pods match, and server.maxPodLogsToRender is {limit}: name an object");
            return Err(Code::InvalidArgument.error(message));
        } else if count == 0 && !query.name.is_empty() {
            let message = format!("application {} has no pod at or under {}", self.app.name(), query.name);
            return Err(Code::NotFound.error(message));
        }
        let mut logs = Vec::new();
        for key in pods {
            logs.push(match self.log_of(tree, key, &query).await {
                Err(error) if count > 1 && error.code() == Code::InvalidArgument => {
                    let line =
                        LogLine { pod: key.name.as_str().into(), time: Timestamp::now(), text: error.to_string() };
                    stream::iter([Ok(line)]).boxed()
                }
                log => log?,
            });
        }
        let lines = if query.follow { stream::select_all(logs).boxed() } else { in_order(logs) };
        Ok(lines.try_filter(move |line| ready(query.passes(&line.text))).boxed())
    }

    async fn log_of(&self, tree: &Tree, key: &ResourceKey, query: &LogQuery) -> Result<Lines, Error> {
        let wanted = ObjectRef { key: key.clone(), version: String::new() };
        let pod = self.member(tree, &wanted).await?.ok_or_else(|| self.not_a_member(key))?.shown();
        let params = LogParams {
            container: Some(query.container.clone().unwrap_or_else(|| usual_container(&pod).to_owned())),
            follow: query.follow,
            previous: query.previous,
            tail_lines: query.tail,
            since_time: query.since,
            timestamps: true,
            ..LogParams::default()
        };
        let request = Request::new(format!("/api/v1/namespaces/{}/pods", key.namespace)).logs(&key.name, &params);
        let path = request.map_err(|error| Code::InvalidArgument.error(error.to_string()))?.uri().to_string();
        let (body, until) = (self.destination.open(path).await.map_err(refused)?, query.until);
        let is_in_time = move |line: &LogLine| ready(Ok(until.is_none_or(|until| line.time <= until)));
        Ok(lines(key.name.as_str().into(), Box::pin(body)).try_take_while(is_in_time).boxed())
    }
}

impl LogQuery {
    fn pods_in<'a>(&self, tree: &'a Tree) -> Vec<&'a ResourceKey> {
        let is_meant = |key: &ResourceKey| {
            let wanted = [&self.group, &self.kind, &self.namespace, &self.name];
            let mut pairs = wanted.into_iter().zip([&key.group, &key.kind, &key.namespace, &key.name]);
            pairs.all(|(wanted, found)| wanted.is_empty() || wanted == found)
        };
        let meant = lineages(&tree.nodes).filter(|lineage| lineage.iter().any(|node| is_meant(&node.key)));
        let live = meant.filter_map(|mut lineage| lineage.pop()).filter(|node| node.summary.is_some());
        live.map(|node| &node.key).filter(|key| key.is("", "Pod")).collect()
    }

    fn passes(&self, line: &str) -> bool {
        let (is_negated, text) = self.filter.strip_prefix('!').map_or((false, &*self.filter), |text| (true, text));
        let has =
            || if self.match_case { line.contains(text) } else { line.to_lowercase().contains(&text.to_lowercase()) };
        text.is_empty() || has() != is_negated
    }
}

/// A line that is too long comes in pieces, each with the time of the first.
fn lines(pod: Arc<str>, body: Pin<Box<dyn AsyncBufRead + Send>>) -> Lines {
    let read = stream::try_unfold((body, Timestamp::UNIX_EPOCH), move |(mut body, last)| {
        let pod = Arc::clone(&pod);
        async move {
            let mut bytes = Vec::new();
            let count = body.as_mut().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes).await;
            if count.map_err(|error| Code::Unavailable.error(format!("the log of {pod} broke off: {error}")))? == 0 {
                return Ok(None);
            }
            let line = String::from_utf8_lossy(&bytes);
            let stamped = line.split_once(' ').and_then(|(time, text)| Some((time.parse().ok()?, text)));
            let (time, text) = stamped.unwrap_or((last, &line));
            Ok(Some((LogLine { pod, time, text: text.trim_end_matches(['\r', '\n']).to_owned() }, (body, time))))
        }
    });
    read.boxed()
}

/// Merges logs that end, holding one line of each.
fn in_order(logs: Vec<Lines>) -> Lines {
    let logs: Vec<Peekable<Lines>> = logs.into_iter().map(StreamExt::peekable).collect();
    let merged = stream::unfold(logs, |mut logs| async {
        let mut heads = Vec::new();
        for (at, log) in logs.iter_mut().enumerate() {
            heads.extend(Pin::new(log).peek().await.map(|head| (head.as_ref().ok().map(|line| line.time), at)));
        }
        let (_, earliest) = heads.into_iter().min()?;
        Some((logs[earliest].next().await?, logs))
    });
    merged.boxed()
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn logs_are_merged_by_time_and_a_line_without_one_stays_in_place() {
        let log = |pod: &str, text: &'static str| lines(pod.into(), Box::pin(text.as_bytes()));
        let a = log("a", "2026-01-01T00:00:01Z one\nmore\n2026-01-01T00:00:03.5Z three");
        let merged = in_order(vec![a, log("b", "2026-01-01T00:00:02Z two\r\n")]);
        let merged: Vec<_> = merged.map_ok(|line| line.text).try_collect().now_or_never().unwrap().unwrap();
        assert_eq!(merged, ["one", "more", "two", "three"]);
    }
}
