//! A simulation as text: each write with what it changed, and between them each fault and deed.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;

use crate::model::{Author, Entry, Server};

const MAX_VALUE_BYTES: usize = 140;
/// They follow from the rest, or are too long to read.
const UNTOLD: [&str; 14] = [
    "children",
    "comparedTo",
    "containerStatuses",
    "containers",
    "finishedAt",
    "hostNodeName",
    "kubectl.kubernetes.io/last-applied-configuration",
    "lastTransitionTime",
    "outboundNodes",
    "reconciledAt",
    "resourceVersion",
    "source",
    "startedAt",
    "storedTemplates",
];

pub(super) fn of(server: &Server) -> String {
    let began = Server::new().now;
    let line = |time: Timestamp, author: Author, text: &str| {
        let author = match author {
            Author::Controller(name, term) => format!("{name}#{term}"),
            other => format!("{other:?}").to_lowercase(),
        };
        format!("{:8.3}  {author:<12} {text}\n", time.duration_since(began).as_secs_f64())
    };
    let notes =
        server.notes.iter().map(|it| ((it.at, 0), line(it.time, it.author, &format!("! {} {}", it.what, it.detail))));
    let writes = server.log.iter().enumerate().map(|(at, it)| ((at, 1), line(it.time, it.author, &describe(it))));
    let mut lines = Vec::from_iter(notes.chain(writes));
    lines.sort_by_key(|&(place, _)| place);
    lines.into_iter().map(|(_, line)| line).collect()
}

fn describe(Entry { address, old, new, .. }: &Entry) -> String {
    let subject = format!("{} {}", address.kind.name, address.name);
    match (old, new) {
        (Some(old), Some(new)) => {
            let mut changes = Vec::new();
            compare("", old, new, &mut changes);
            format!("~ {subject}: {}", changes.join(", "))
        }
        (_, Some(new)) => {
            let metadata = &new["metadata"];
            let about = match metadata["annotations"]["workflows.argoproj.io/node-name"].as_str() {
                Some(node) => node.to_owned(),
                None => {
                    ["spec", "data"].iter().find_map(|part| new.get(part)).map(Value::to_string).unwrap_or_default()
                }
            };
            format!("+ {subject} ({}) {about}", metadata["uid"].as_str().unwrap_or_default())
        }
        (_, None) => format!("- {subject}"),
    }
}

fn compare(path: &str, old: &Value, new: &Value, changes: &mut Vec<String>) {
    match new {
        _ if old == new => {}
        Value::Object(_) if old.is_null() && new["id"].is_string() && new["phase"].is_string() => {
            changes.push(format!(
                "{path} is new and {} {}",
                brief(&new["phase"]),
                new["message"].as_str().unwrap_or("")
            ));
        }
        Value::Object(fields) => {
            let keys = BTreeSet::from_iter(fields.keys().chain(old.as_object().into_iter().flat_map(|it| it.keys())));
            for key in keys.into_iter().filter(|key| !UNTOLD.contains(&key.as_str())) {
                let path = match (path, key.as_str()) {
                    ("nodes", _) => new[key]["name"].as_str().or(old[key]["name"].as_str()).unwrap_or(key).to_owned(),
                    ("" | "metadata" | "status", _) => key.clone(),
                    ("labels" | "annotations", _) => key.rsplit('/').next().unwrap_or(key).to_owned(),
                    _ => format!("{path}.{key}"),
                };
                compare(&path, &old[key], &new[key], changes);
            }
        }
        _ => changes.push(format!("{path}={}", brief(new))),
    }
}

fn brief(value: &Value) -> String {
    let text = value.as_str().map_or_else(|| value.to_string(), |text| text.replace('\n', " "));
    let end = text.floor_char_boundary(MAX_VALUE_BYTES);
    if end < text.len() { format!("{}…", &text[..end]) } else { text }
}
