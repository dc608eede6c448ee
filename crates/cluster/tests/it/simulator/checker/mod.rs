//! Judges a simulation from the API server's log alone, as plain JSON. Of the product it uses only the names of kinds.

mod deletions;
mod limits;
mod pods;
mod refreshes;
mod rest;
mod schedules;
mod steps;

use jiff::Timestamp;
use serde_json::Value;
use tiphys_cluster::seam::Kind;

use self::deletions::Deletions;
use self::limits::Limits;
use self::refreshes::Refreshes;
pub(super) use self::refreshes::no_refresh_is_on;
use self::schedules::Schedule;
use self::steps::Steps;
use crate::model::{Author, Entry, Repository, Server};

/// What the quick seeds must come to at least once, so that no check passes for want of anything to check.
pub(super) const OUTCOMES: [&str; 21] = [
    "step ran",
    "step's progress stored",
    "undisturbed workflow succeeded",
    "undisturbed workflow failed",
    "disturbed workflow ended",
    "mutex full",
    "semaphore full",
    "workflow's parallelism full",
    "controller's parallelism full",
    "pod made from an edited config",
    "pod labelled by its patch",
    "pod deleted by its controller",
    "finished workflow deleted",
    "scheduled workflow started",
    "sync succeeded",
    "object pruned or deleted with its app",
    "app deleted by its set",
    "app deleted with its objects",
    "rollout synced an app",
    "app's refresh served",
    "set's refresh served",
];

/// The error names the invariant that is broken, and how.
pub(super) type Verdict = Result<(), String>;
type Reached = Vec<&'static str>;

#[derive(Default)]
pub(super) struct Checker {
    pub(super) reached: Reached,
    /// How much of the log it has judged.
    cursor: usize,
    steps: Steps,
    limits: Limits,
    deletions: Deletions,
    refreshes: Refreshes,
    schedule: Schedule,
}

/// An entry of the log. What is not there is null.
struct Write<'a> {
    kind: Kind,
    name: &'a str,
    old: &'a Value,
    new: &'a Value,
    author: Author,
    time: Timestamp,
    is_unheard: bool,
    /// Its author is a controller that has two leaders.
    is_contested: bool,
}

impl Checker {
    /// `contested` names the controllers that have had two leaders since the last call.
    pub(super) fn follow(&mut self, server: &Server, repository: &Repository, contested: &[&str]) -> Verdict {
        for entry in &server.log[std::mem::replace(&mut self.cursor, server.log.len())..] {
            let (write, reached) = (&Write::of(entry, contested), &mut self.reached);
            self.steps.follow(write, reached)?;
            self.limits.follow(write, reached)?;
            self.deletions.follow(write, server, reached)?;
            self.refreshes.follow(write, repository, reached)?;
            self.schedule.follow(write, reached)?;
            pods::follow(write, reached)?;
        }
        Ok(())
    }

    pub(super) fn has_converged(&self, server: &Server, repository: &Repository) -> Verdict {
        no_refresh_is_on(server)?;
        let verdict = rest::of_workflows(server).and_then(|()| self.schedule.is_at_rest(server));
        verdict.and_then(|()| rest::of_apps(server, repository)).map_err(|why| format!("it does not converge: {why}"))
    }
}

impl<'a> Write<'a> {
    fn of(entry: &'a Entry, contested: &[&str]) -> Self {
        Self {
            kind: entry.address.kind,
            name: &entry.address.name,
            old: entry.old.as_deref().unwrap_or(&Value::Null),
            new: entry.new.as_deref().unwrap_or(&Value::Null),
            author: entry.author,
            time: entry.time,
            is_unheard: entry.is_unheard,
            is_contested: matches!(entry.author, Author::Controller(name, _) if contested.contains(&name)),
        }
    }

    /// As it is, or as it last was.
    fn object(&self) -> &'a Value {
        if self.new.is_null() { self.old } else { self.new }
    }

    fn controller(&self) -> Option<&'static str> {
        if let Author::Controller(name, _) = self.author { Some(name) } else { None }
    }

    fn makes(&self, holds: impl Fn(&Value) -> bool) -> bool {
        holds(self.new) && !holds(self.old)
    }

    /// Whether a step's command begins with it.
    fn starts_a_step(&self) -> bool {
        self.kind == Kind::POD && self.makes(|pod| pod["status"]["phase"] == "Running")
    }
}

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise()) }
}

/// Empty unless it is a string.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}

fn owner(object: &Value) -> &Value {
    &object["metadata"]["ownerReferences"][0]
}

fn label<'o>(object: &'o Value, key: &str) -> Option<&'o str> {
    object["metadata"]["labels"][key].as_str()
}

fn annotation<'o>(object: &'o Value, key: &str) -> Option<&'o str> {
    object["metadata"]["annotations"][key].as_str()
}

fn is_completed(object: &Value) -> bool {
    label(object, "workflows.argoproj.io/completed") == Some("true")
}

fn has_ended(pod: &Value) -> bool {
    matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed")
}

fn is_being_deleted(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

/// The app whose tracking id names this very object.
fn tracker(kind: Kind, object: &Value) -> Option<&str> {
    let (metadata, id) = (&object["metadata"], annotation(object, "argocd.argoproj.io/tracking-id")?);
    id.strip_suffix(&format!(":/{}:{}/{}", kind.name, text(&metadata["namespace"]), text(&metadata["name"])))
}
