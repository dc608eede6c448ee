//! A watch that gets only each object's metadata and the columns of `kubectl get`, so large objects cost it nothing.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use tiphys_cluster::seam::Kind;

use super::CONNECTIONS;
use super::api::{Api, Connection, collection};
use super::http::Response;
use crate::Result;

const TABLE: &str = "application/json;as=Table;g=meta.k8s.io;v=v1";

/// The first failure of work in the background. It ends the trial.
pub(crate) type Alarm = Arc<OnceLock<String>>;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Change {
    /// Also when the object begins to match the selector.
    Added,
    Modified,
    Deleted,
}

pub(crate) struct Event {
    pub(crate) change: Change,
    pub(crate) cells: Vec<Value>,
    pub(crate) metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Metadata {
    pub(crate) name: String,
    pub(crate) uid: String,
    pub(crate) owner_references: Value,
    resource_version: String,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
}

impl Event {
    pub(crate) fn label(&self, key: &str) -> &str {
        self.metadata.labels.get(key).map_or("", String::as_str)
    }

    pub(crate) fn annotation(&self, key: &str) -> &str {
        self.metadata.annotations.get(key).map_or("", String::as_str)
    }

    fn parse(line: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Line {
            r#type: Change,
            object: Table,
        }
        #[derive(Deserialize)]
        struct Table {
            rows: [Row; 1],
        }
        #[derive(Deserialize)]
        struct Row {
            cells: Vec<Value>,
            object: Object,
        }
        #[derive(Deserialize)]
        struct Object {
            metadata: Metadata,
        }
        // They come last, and are most of the line.
        let head = line.split_once(r#","managedFields":"#).map(|(head, _)| [head, "}}}]}}"].concat());
        let parsed = serde_json::from_str(head.as_deref().unwrap_or(line));
        let Line { r#type: change, object: Table { rows: [row] } } =
            parsed.map_err(|error| format!("a watch has failed ({error}): {line}"))?;
        Ok(Self { change, cells: row.cells, metadata: row.object.metadata })
    }
}

pub(crate) struct Watch(Receiver<Result<Event>>);

impl Watch {
    /// Tells of changes from now on. `selector` is empty, or part of a query such as `labelSelector=a%3Db`.
    pub(crate) fn start(api: &Arc<Api>, kind: Kind, namespace: &str, selector: &str) -> Result<Self> {
        let query = format!("{}?watch=true&timeoutSeconds=86400&{selector}", collection(kind, namespace));
        let (version, api) = (api.count(kind, namespace)?.1, api.clone());
        let open = move |version: &str| api.stream(&format!("{query}&resourceVersion={version}"), TABLE);
        let (first, (sender, receiver)) = (open(&version)?, mpsc::channel());
        thread::spawn(move || {
            if let Err(error) = follow(first, version, open, &sender) {
                _ = sender.send(Err(error));
            }
        });
        Ok(Self(receiver))
    }

    pub(crate) fn next_within(&self, patience: Duration) -> Result<Option<Event>> {
        match self.0.recv_timeout(patience) {
            Ok(event) => event.map(Some),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => Err("a watch has ended".into()),
        }
    }

    /// For the rest of the trial, handles each object that appears, several at once.
    pub(crate) fn serve(self, alarm: &Alarm, handle: impl Fn(&Event) -> Result<()> + Send + Sync + 'static) {
        let shared = Arc::new((Mutex::new(self.0), handle));
        for _ in 0..CONNECTIONS {
            let (shared, alarm) = (shared.clone(), alarm.clone());
            thread::spawn(move || {
                let (events, handle) = &*shared;
                let next = || events.lock().expect("no holder panics").recv().ok();
                let outcome = std::iter::from_fn(next).try_for_each(|event| {
                    event.and_then(|event| if event.change == Change::Added { handle(&event) } else { Ok(()) })
                });
                outcome.unwrap_or_else(|error| _ = alarm.set(error.to_string()));
            });
        }
    }
}

/// The API server ends a watch that falls behind, so this takes it up again where it was.
fn follow(
    mut response: Response<Connection>,
    mut version: String,
    open: impl Fn(&str) -> Result<Response<Connection>>,
    sender: &Sender<Result<Event>>,
) -> Result<()> {
    loop {
        for line in BufReader::new(response).lines().map_while(std::io::Result::ok) {
            let event = Event::parse(&line)?;
            version.clone_from(&event.metadata.resource_version);
            if sender.send(Ok(event)).is_err() {
                return Ok(());
            }
        }
        response = open(&version)?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_is_read_up_to_its_managed_fields_and_an_error_is_not_an_event() {
        let head = r#"{"type":"ADDED","object":{"rows":[{"cells":["a",1],"object":{"metadata":{"labels":{"k":"v"}"#;
        for tail in ["}}}]}}", r#","managedFields":[never read"#] {
            let event = Event::parse(&[head, tail].concat()).unwrap();
            assert_eq!((event.change, event.cells.len(), event.label("k")), (Change::Added, 2, "v"));
        }
        let expired = Event::parse(r#"{"type":"ERROR","object":{"message":"too old"}}"#);
        assert!(expired.is_err_and(|error| error.to_string().contains("too old")));
    }
}
