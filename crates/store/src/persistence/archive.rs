//! Putting finished workflows in the archive, reading them and removing them.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::Persistence;
use super::sql::{Statement, sql};
use crate::DatabaseError as Error;
use crate::nodes::{Budget, Compression, Nodes};

pub const ARCHIVING_LABEL: &str = "workflows.argoproj.io/workflow-archiving-status";
/// The label's value on what is read from the archive.
pub const PERSISTED: &str = "Persisted";
/// So that no transaction holds many locks for long.
const EXPIRED_AT_ONCE: i64 = 1000;

const SUMMARY: [(&str, &[&str]); 3] = [
    ("metadata", &["name", "namespace", "uid", "creationTimestamp", "labels", "annotations"]),
    ("spec", &["arguments", "suspend", "priority"]),
    ("status", &["phase", "startedAt", "finishedAt", "progress", "message", "estimatedDuration", "resourcesDuration"]),
];
/// What is true only of an object in a cluster.
const TRANSIENT: [&str; 4] = ["managedFields", "finalizers", "deletionTimestamp", "deletionGracePeriodSeconds"];
/// It repeats the whole spec.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// A Workflow on its way into the archive.
pub(super) struct Entry {
    /// Without its nodes.
    workflow: Value,
    nodes: Nodes,
}

impl Entry {
    /// Unpacks the nodes, if need be. Those that cannot be unpacked, or are offloaded, are left as they are.
    pub(super) fn new(mut workflow: Value) -> Result<Self, Error> {
        let is_object = |part: &Value| part.is_object() || part.is_null();
        let metadata = &workflow["metadata"];
        if !metadata["uid"].is_string() || !is_object(&metadata["labels"]) || !is_object(&workflow["status"]) {
            return Err(Error::Damaged("it is not a Workflow with a uid".to_owned()));
        }
        workflow["metadata"]["labels"][ARCHIVING_LABEL] = PERSISTED.into();
        TRANSIENT.iter().for_each(|field| drop(remove(&mut workflow["metadata"], field)));
        let status = &mut workflow["status"];
        let mut nodes = Nodes::from_json(&remove(status, "nodes"));
        if let Some(Ok(unpacked)) = status["compressedNodes"].as_str().map(Nodes::unpack) {
            remove(status, "compressedNodes");
            nodes = unpacked;
        }
        Ok(Self { workflow, nodes })
    }

    fn text(&self, part: &str, field: &str) -> &str {
        self.workflow[part][field].as_str().unwrap_or_default()
    }

    fn time(&self, part: &str, field: &str) -> Option<i64> {
        self.text(part, field).parse().ok().map(Timestamp::as_second)
    }

    fn summary(&self) -> String {
        let mut summary = json!({});
        for (part, fields) in SUMMARY {
            let present = fields.iter().filter_map(|&field| Some((field, self.workflow[part].get(field)?.clone())));
            summary[part] = present.collect();
        }
        summary["metadata"].get_mut("annotations").map(|annotations| remove(annotations, LAST_APPLIED));
        summary.to_string()
    }
}

fn remove(object: &mut Value, field: &str) -> Value {
    object.as_object_mut().and_then(|fields| fields.remove(field)).unwrap_or_default()
}

impl Persistence {
    /// Keeps a finished Workflow with its nodes, wherever they are. It replaces what an earlier attempt left.
    pub async fn archive(&self, workflow: Value) -> Result<(), Error> {
        let mut entry = Entry::new(workflow)?;
        let version = entry.text("status", "offloadNodeStatusVersion");
        if !version.is_empty() {
            match self.read_nodes(entry.text("metadata", "uid"), version).await {
                Ok(offloaded) => {
                    entry.nodes = offloaded.nodes;
                    remove(&mut entry.workflow["status"], "offloadNodeStatusVersion");
                }
                // Waiting would not bring them back, and the rest is worth keeping.
                Err(Error::Damaged(_)) => {}
                Err(error) => return Err(error),
            }
        }
        self.keep(&[(self.scope.instance.clone(), entry)]).await
    }

    /// Keeps all of the entries, each for its instance, or none.
    pub(super) async fn keep(&self, entries: &[(String, Entry)]) -> Result<(), Error> {
        let statements: Vec<_> = entries.iter().flat_map(|(instance, entry)| self.insertion(instance, entry)).collect();
        self.sql.write(statements).await.map(drop)
    }

    /// A write that comes late, with an attempt that ended earlier than the one on record, changes nothing.
    fn insertion(&self, instance: &str, entry: &Entry) -> [Statement; 4] {
        let [uid, namespace, name] = ["uid", "namespace", "name"].map(|field| entry.text("metadata", field));
        let created_at = entry.time("metadata", "creationTimestamp").unwrap_or_default();
        let started_at = entry.time("status", "startedAt").unwrap_or(created_at);
        let finished_at = entry.time("status", "finishedAt").unwrap_or(started_at);
        let (phase, summary) = (entry.text("status", "phase"), entry.summary());
        let texts = [&self.scope.cluster, instance, uid, namespace, name, phase, &summary];
        let labels = entry.workflow["metadata"]["labels"].as_object().into_iter().flatten();
        let labels = labels.map(|(key, value)| sql!("(" [key] ", " [value.as_str().unwrap_or_default()] ")"));
        let body = [entry.workflow.to_string().into_bytes(), entry.nodes.to_text()];
        let new_row = || {
            sql!(
                "tiphys_archive WHERE " [self.of_run(uid)]
                " AND NOT EXISTS (SELECT 1 FROM tiphys_archive_bodies WHERE run = id)"
            )
        };
        [
            sql!("DELETE FROM tiphys_archive WHERE " [self.of_run(uid)] " AND finished_at <= " [finished_at]),
            sql!(
                "INSERT INTO tiphys_archive
                     (cluster, instance, uid, namespace, name, phase, summary, created_at, started_at, finished_at)
                 VALUES (" [Statement::joined(texts, ", ")] ", "
                 [Statement::joined([created_at, started_at, finished_at], ", ")] ") ON CONFLICT DO NOTHING"
            ),
            sql!(
                "INSERT INTO tiphys_archive_labels (run, name, value) SELECT id, column1, column2
                 FROM (VALUES " [Statement::joined(labels, ", ")] ") AS labels, " [new_row()]
            ),
            sql!(
                "INSERT INTO tiphys_archive_bodies (run, workflow, nodes) SELECT id, "
                [Statement::joined(body.map(|text| Compression::STORED.apply(&text)), ", ")] " FROM " [new_row()]
            ),
        ]
    }

    /// The whole Workflow, with plain nodes.
    pub async fn get(&self, namespace: Option<&str>, uid: &str) -> Result<Option<Value>, Error> {
        let select = sql!(
            "SELECT workflow, nodes FROM tiphys_archive, tiphys_archive_bodies
             WHERE run = id AND " [self.within(namespace)] " AND uid = " [uid]
        );
        let Some(row) = self.sql.query(select).await?.pop() else { return Ok(None) };
        let read = || {
            let workflow = serde_json::from_slice(&Budget::STORED.decompress(row.bytes(0))?);
            let mut workflow: Value = workflow.map_err(|error| error.to_string())?;
            let nodes = Nodes::parse(&Budget::STORED.decompress(row.bytes(1))?)?;
            if let Some(Value::Object(status)) = workflow.get_mut("status").filter(|_| !nodes.0.is_empty()) {
                status.insert("nodes".to_owned(), nodes.into_json()?);
            }
            Ok(Some(workflow))
        };
        read().map_err(|why: String| Error::Damaged(format!("the archived workflow {uid} cannot be read: {why}")))
    }

    /// Returns whether it was there.
    pub async fn delete(&self, namespace: Option<&str>, uid: &str) -> Result<bool, Error> {
        let delete =
            sql!("DELETE FROM tiphys_archive WHERE " [self.within(namespace)] " AND uid = " [uid] " RETURNING id");
        Ok(!self.sql.write([delete]).await?.is_empty())
    }

    pub(super) async fn expire(&self, namespace: Option<&str>, before: Timestamp) -> Result<usize, Error> {
        let delete = sql!(
            "DELETE FROM tiphys_archive WHERE id IN (SELECT id FROM tiphys_archive WHERE " [self.within(namespace)]
            " AND finished_at < " [before.as_second()] " LIMIT " [EXPIRED_AT_ONCE] ") RETURNING id"
        );
        Ok(self.sql.write([delete]).await?.len())
    }
}
