//! Nothing unowned is deleted, nothing is deleted before its time, and an app's objects go with it.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use serde_json::Value;
use tiphys_cluster::seam::Kind;

use super::{Reached, Verdict, Write, is_being_deleted, is_completed, owner, require, text, time, tracker, uid};
use crate::model::Server;

/// For each app that is being deleted, by its UID: the version at which that was asked for.
#[derive(Default)]
pub(super) struct Deletions(BTreeMap<String, u64>);

impl Deletions {
    pub(super) fn follow(&mut self, write: &Write<'_>, server: &Server, reached: &mut Reached) -> Verdict {
        if write.kind == Kind::APPLICATION && write.makes(is_being_deleted) {
            self.0.insert(uid(write.new).to_owned(), version(write.new));
        }
        let Some(controller) = write.controller() else { return Ok(()) };
        if is_being_deleted(write.old) {
            let is_cascaded = write.kind == Kind::APPLICATION && write.new.is_null();
            return if is_cascaded { self.cascaded(write, server, reached) } else { Ok(()) };
        }
        if !write.new.is_null() && !is_being_deleted(write.new) {
            return Ok(());
        }
        let object = write.old;
        let (is_permitted, outcome) = match (controller, write.kind) {
            ("workflows", Kind::WORKFLOW) => (is_spent(write), "finished workflow deleted"),
            ("workflows", Kind::POD) => (owner(object)["kind"] == "Workflow", "pod deleted by its controller"),
            ("workflows", _) => (owner(object)["kind"] == "Workflow", "result, claim or budget deleted"),
            ("sets", _) => (owner(object)["kind"] == "ApplicationSet", "app deleted by its set"),
            _ => (
                tracker(write.kind, object).is_some_and(|app| write.name.starts_with(app)),
                "object pruned or deleted with its app",
            ),
        };
        reached.push(outcome);
        require(is_permitted, || format!("something unowned is deleted: {} {}", write.kind.name, write.name))
    }

    /// A write that was on its way when the app was deleted may still land, and nothing can recall it.
    fn cascaded(&self, write: &Write<'_>, server: &Server, reached: &mut Reached) -> Verdict {
        reached.push("app deleted with its objects");
        let is_left = |object: &Value| {
            tracker(Kind::CONFIG_MAP, object) == Some(write.name) && version(object) < self.0[uid(write.old)]
        };
        let left = server.all(Kind::CONFIG_MAP).into_iter().find(|(_, object)| is_left(object));
        left.map_or(Ok(()), |(address, _)| Err(format!("an app leaves an object behind: {address}")))
    }
}

/// Whether the workflow has finished, and has outlived its TTL or is left to a history limit.
fn is_spent(write: &Write<'_>) -> bool {
    let workflow = write.old;
    let ttl = workflow["spec"]["ttlStrategy"]["secondsAfterCompletion"].as_i64().map(SignedDuration::from_secs);
    let has_expired =
        time(&workflow["status"]["finishedAt"]).zip(ttl).is_some_and(|(end, ttl)| end + ttl <= write.time);
    is_completed(workflow) && (has_expired || owner(workflow)["kind"] == "CronWorkflow")
}

fn version(object: &Value) -> u64 {
    text(&object["metadata"]["resourceVersion"]).parse().unwrap()
}
