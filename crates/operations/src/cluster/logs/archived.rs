//! The logs that `archiveLogs` has kept of pods that are gone.

use std::collections::{HashMap, VecDeque};
use std::ops::ControlFlow;

use futures_util::{AsyncBufReadExt, AsyncReadExt, TryStreamExt};
use tiphys_api::workflow::{ArtifactLocation, Workflow};
use tiphys_executor::Opened;

use crate::cluster::Cluster;
use crate::cluster::artifacts::{self, Standing};
use crate::workflows::logs::{self, Log, MAX_LINE_BYTES, Sink};
use crate::workflows::{LogEvent, LogQuery};
use crate::{Code, Error, nodes};

/// What `tail` may hold in memory.
const MAX_TAIL_BYTES: usize = 64 << 20;

pub(crate) struct Archived<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) standing: &'a Standing,
    pub(crate) query: &'a LogQuery,
}

impl Archived<'_> {
    /// Of a workflow that is only in the archive.
    pub(crate) async fn copy_all(&self, workflow: &Workflow, sink: Sink<'_>) -> Result<(), Error> {
        let mut wanted = logs::select(workflow, self.query, false)?.into_iter().map(|(log, _)| log).collect();
        if self.copy(workflow, &mut wanted, sink).await?.is_continue() && !wanted.is_empty() {
            _ = sink(LogEvent::Notice("the pods are gone, and only logs that `archiveLogs` has kept can be shown"));
        }
        Ok(())
    }

    /// Leaves in `wanted` the logs that were not archived.
    pub(super) async fn copy(
        &self,
        workflow: &Workflow,
        wanted: &mut Vec<Log>,
        sink: Sink<'_>,
    ) -> Result<ControlFlow<()>, Error> {
        // An archived log has neither times nor a pod's labels to choose by.
        if wanted.is_empty() || self.query.since.is_some() || !self.query.pod_labels.is_empty() {
            return Ok(ControlFlow::Continue(()));
        }
        let pod_of = |node| Some((nodes::pod_name(&workflow.metadata, node)?, node));
        let by_pod: HashMap<_, _> = workflow.status.nodes.values().filter_map(pod_of).collect();
        for log in std::mem::take(wanted) {
            let name = format!("{}-logs", log.container);
            let node = by_pod.get(&log.pod);
            let artifact = node.and_then(|node| node.outputs.as_ref()?.artifacts.iter().find(|it| it.name == name));
            let Some((node, artifact)) = node.zip(artifact) else {
                wanted.push(log);
                continue;
            };
            let location = artifacts::locate(workflow, node, artifact)?;
            let flow = match self.copy_one(workflow.namespace(), location, &log.pod, sink).await {
                Ok(flow) => flow,
                Err(error) if error.code() == Code::NotFound => {
                    wanted.push(log);
                    continue;
                }
                Err(error) => return Err(error),
            };
            if flow.is_break() {
                return Ok(flow);
            }
        }
        Ok(sink(LogEvent::CaughtUp))
    }

    async fn copy_one(
        &self,
        namespace: &str,
        location: ArtifactLocation,
        pod: &str,
        sink: Sink<'_>,
    ) -> Result<ControlFlow<()>, Error> {
        let depot = self.cluster.depot(namespace, location, self.standing).await?;
        let Opened::File { content, .. } = depot.open().await? else { return Ok(ControlFlow::Continue(())) };
        let mut content = content.into_async_read();
        let (mut last, mut held) = (VecDeque::new(), 0);
        loop {
            let mut line = Vec::new();
            let read = (&mut content).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await;
            if read.map_err(|error| Code::Unavailable.error(format!("cannot read the log of {pod}: {error}")))? == 0 {
                return Ok(last.iter().try_for_each(|text: &Vec<u8>| sink(LogEvent::Line { pod, text })));
            }
            line.pop_if(|last| *last == b'\n');
            let Some(tail) = self.query.tail else {
                if sink(LogEvent::Line { pod, text: &line }).is_break() {
                    return Ok(ControlFlow::Break(()));
                }
                continue;
            };
            held += line.len() + size_of::<Vec<u8>>();
            last.push_back(line);
            while last.len() > tail || held > MAX_TAIL_BYTES {
                held -= last.pop_front().map_or(0, |line| line.len() + size_of::<Vec<u8>>());
            }
        }
    }
}
