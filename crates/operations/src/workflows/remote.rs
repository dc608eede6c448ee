//! The verbs for one workflow that have routes of their own, asked of a server.

use std::collections::BTreeMap;

use futures_util::StreamExt;
use http::Method;
use serde_json::{Value, json};
use tiphys_api::workflow::{NodePhase, ShutdownStrategy};

use super::logs::Sink;
use super::{Backend, Change, Detail, Edit, Finalizers, Key, LogEvent, LogQuery, Record, Resubmit, Retry, Workflows};
use crate::Error;
use crate::cluster::document;
use crate::remote::{Route, Server, unsupported};

const LINES_A_FLUSH: usize = 256;

pub(crate) struct RemoteWorkflow<'a> {
    server: &'a Server,
    key: &'a Key,
    route: Route,
}

impl Workflows {
    pub(super) fn remote<'a>(&'a self, key: &'a Key) -> Option<RemoteWorkflow<'a>> {
        let Backend::Cluster(cluster) = &self.backend else { return None };
        Some(RemoteWorkflow {
            server: cluster.server()?,
            key,
            route: Route::of(&["workflows", &key.namespace, &key.name]),
        })
    }
}

impl RemoteWorkflow<'_> {
    /// The same workflow, in the archive.
    pub(super) fn archived(self) -> Self {
        Self { route: Route::of(&["archived-workflows", &self.key.uid]), ..self }
    }

    /// The edit is planned here too, so that it is refused in the same words, and answers go to the nodes that ask.
    pub(super) async fn edit(&self, edit: &Edit, record: &Record) -> Result<(), Error> {
        let changes = edit.plan(record)?;
        let (verb, request) = match edit {
            _ if changes.is_empty() => return Ok(()),
            Edit::Suspend => ("suspend", json!({})),
            Edit::Unsuspend => return Err(unsupported("resuming a workflow without its steps")),
            Edit::Resume { nodes, .. } => {
                for change in changes {
                    if let Change::ResumeNode { node, outputs } = change
                        && !outputs.is_empty()
                    {
                        self.put("set", setting(&format!("id={node}"), None, "", &outputs)).await?;
                    }
                }
                ("resume", json!({"nodeFieldSelector": nodes.to_string()}))
            }
            Edit::Reject { nodes, message } => {
                ("stop", json!({"nodeFieldSelector": nodes.to_string(), "message": message}))
            }
            Edit::SetNodes { nodes, phase, message, outputs } => {
                ("set", setting(&nodes.to_string(), *phase, message, outputs))
            }
            Edit::ShutDown(ShutdownStrategy::Stop) => ("stop", json!({})),
            Edit::ShutDown(ShutdownStrategy::Terminate) => ("terminate", json!({})),
        };
        self.put(verb, request).await.map(drop)
    }

    pub(super) async fn retry(&self, how: &Retry) -> Result<Record, Error> {
        let request = json!({
            "restartSuccessful": how.restart_successful, "nodeFieldSelector": how.nodes.to_string(),
            "parameters": how.parameters,
        });
        self.put("retry", request).await
    }

    pub(super) async fn resubmit(&self, how: &Resubmit) -> Result<Record, Error> {
        if how.priority.is_some() {
            return Err(unsupported("--priority"));
        }
        self.put("resubmit", json!({"memoized": how.memoized, "parameters": how.parameters})).await
    }

    pub(super) async fn delete(&self, finalizers: Finalizers) -> Result<(), Error> {
        Ok(self.server.delete(self.route.clone().flag("force", finalizers == Finalizers::Remove)).await?)
    }

    pub(super) async fn logs(&self, query: &LogQuery, sink: Sink<'_>) -> Result<(), Error> {
        let route = (self.route.clone().then("log"))
            .maybe("podName", query.step.as_ref())
            .with("selector", &query.pod_labels)
            .maybe("logOptions.container", query.container.as_ref())
            .maybe("logOptions.tailLines", query.tail)
            .maybe("logOptions.sinceTime.seconds", query.since.map(|time| time.as_second().max(0)))
            .flag("logOptions.timestamps", query.timestamps)
            .flag("logOptions.follow", query.follow);
        let mut batches = self.server.stream(route).await?.ready_chunks(LINES_A_FLUSH);
        while let Some(batch) = batches.next().await {
            for entry in batch {
                let entry = entry?;
                let [pod, text] = ["podName", "content"].map(|field| entry[field].as_str().unwrap_or_default());
                if sink(LogEvent::Line { pod, text: text.as_bytes() }).is_break() {
                    return Ok(());
                }
            }
            if sink(LogEvent::CaughtUp).is_break() {
                break;
            }
        }
        Ok(())
    }

    async fn put(&self, verb: &str, mut request: Value) -> Result<Record, Error> {
        request["namespace"] = self.key.namespace.as_str().into();
        let reply = self.server.send(Method::PUT, self.route.clone().then(verb), &request).await?;
        Ok(document::record(reply, Detail::Whole))
    }
}

fn setting(nodes: &str, phase: Option<NodePhase>, message: &str, outputs: &BTreeMap<String, String>) -> Value {
    json!({
        "nodeFieldSelector": nodes, "phase": phase.map_or("", NodePhase::as_str), "message": message,
        "outputParameters": if outputs.is_empty() { String::new() } else { json!(outputs).to_string() },
    })
}
