//! No attempt of a step runs twice, a finished node never changes, and a workflow's record is true.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use tiphys_cluster::seam::Kind;

use super::{Reached, Verdict, Write, annotation, has_ended, is_completed, owner, require, text, uid};
use crate::model::Author;

const NODE_NAME: &str = "workflows.argoproj.io/node-name";

/// By the workflow's UID.
#[derive(Default)]
pub(super) struct Steps(BTreeMap<String, Run>);

#[derive(Default)]
struct Run {
    /// The names of the nodes whose command has started, and has not been taken back by a retry.
    started: BTreeSet<String>,
    /// From its end until a controller takes a retry up.
    is_over: bool,
    /// The nodes that got a pod meanwhile, from a late request or a second leader. A retry may take that back too.
    overtaken: BTreeSet<String>,
    /// What each has last reported.
    progress: BTreeMap<String, Value>,
    /// It has lost a pod that had begun, or has been retried.
    is_disturbed: bool,
}

impl Steps {
    pub(super) fn follow(&mut self, write: &Write<'_>, reached: &mut Reached) -> Verdict {
        let object = write.object();
        match write.kind {
            Kind::WORKFLOW if !write.new.is_null() => self.run(uid(object)).workflow_changed(write, reached),
            Kind::POD if owner(object)["kind"] == "Workflow" => {
                self.run(text(&owner(object)["uid"])).pod_changed(write, reached)
            }
            Kind::RESULT if object["progress"].is_string() && !write.new.is_null() => {
                let node = annotation(object, NODE_NAME).unwrap_or_default().to_owned();
                self.run(text(&owner(object)["uid"])).progress.insert(node, object["progress"].clone());
                Ok(())
            }
            Kind::RESULT if write.new.is_null() && write.controller().is_some() => {
                let (run, node) = (self.run(text(&owner(object)["uid"])), annotation(object, NODE_NAME));
                node.filter(|node| run.overtaken.remove(*node))
                    .into_iter()
                    .for_each(|node| _ = run.started.remove(node));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn run(&mut self, uid: &str) -> &mut Run {
        self.0.entry(uid.to_owned()).or_default()
    }
}

impl Run {
    fn pod_changed(&mut self, write: &Write<'_>, reached: &mut Reached) -> Verdict {
        let was_deleted_unbegun = write.new.is_null() && write.old["spec"]["nodeName"].is_null();
        self.is_disturbed |= write.author == Author::Fault && !has_ended(write.old) && !was_deleted_unbegun;
        if write.makes(|pod| pod["status"]["initContainerStatuses"].is_array()) {
            reached.push("second pod of a step fenced out");
        }
        let node = annotation(write.new, NODE_NAME).unwrap_or_default();
        if write.old.is_null()
            && (write.is_unheard || write.is_contested)
            && self.is_over
            && !self.started.contains(node)
        {
            reached.push("pod came after its workflow's end");
            self.overtaken.insert(node.to_owned());
        }
        if !write.starts_a_step() {
            return Ok(());
        }
        reached.push("step ran");
        require(self.started.insert(node.to_owned()), || format!("a step runs twice: {node}"))
    }

    fn workflow_changed(&mut self, write: &Write<'_>, reached: &mut Reached) -> Verdict {
        if write.controller().is_none() {
            if is_completed(write.old) && !is_completed(write.new) {
                let is_kept = |name: &String| nodes(write.new).any(|node| node["name"] == *name && is_finished(node));
                self.started.retain(is_kept);
                self.is_disturbed = true;
            }
            return Ok(());
        }
        self.is_over = is_completed(write.new);
        self.overtaken.retain(|_| self.is_over);
        let (old, new) = (&write.old["status"], &write.new["status"]);
        require(!is_completed(write.old) || old == new, || format!("a finished workflow changes: {}", write.name))?;
        require(!text(&new["message"]).contains("the controller failed"), || format!("a panic over {}", write.name))?;
        for node in nodes(write.old) {
            node_changed(node, &new["nodes"][text(&node["id"])], reached)?;
        }
        if write.makes(is_completed) { self.ended(write.new, reached) } else { Ok(()) }
    }

    fn ended(&self, workflow: &Value, reached: &mut Reached) -> Verdict {
        let (name, phase) = (text(&workflow["metadata"]["name"]), text(&workflow["status"]["phase"]));
        let pods = Vec::from_iter(nodes(workflow).filter(|node| node["type"] == "Pod"));
        for node in nodes(workflow) {
            require(is_finished(node), || format!("a workflow ends before its node: {}", node["name"]))?;
        }
        for node in pods.iter().filter(|node| node["phase"] == "Succeeded" && node["memoizationStatus"]["hit"] != true)
        {
            let has_run = self.started.contains(text(&node["name"]));
            require(has_run, || format!("a step has succeeded without running: {}", node["name"]))?;
        }
        let expected =
            annotation(workflow, "sim/phase").filter(|_| !self.is_disturbed && workflow["spec"]["shutdown"].is_null());
        let Some(expected) = expected else {
            reached.push("disturbed workflow ended");
            return Ok(());
        };
        require(phase == expected, || {
            format!("a workflow ends wrongly: {name} is {phase}: {}", workflow["status"]["message"])
        })?;
        if phase == "Succeeded" {
            reached.push("undisturbed workflow succeeded");
            let is_whole = annotation(workflow, "sim/pods") == Some(&pods.len().to_string());
            require(is_whole, || format!("a workflow ends wrongly: {name} has {} pods", pods.len()))?;
        } else {
            reached.push("undisturbed workflow failed");
        }
        for step in &self.started {
            let node =
                pods.iter().find(|node| node["name"] == *step).ok_or(format!("a step that ran is lost: {step}"))?;
            if let Some(reported) = self.progress.get(step).filter(|_| node["outputs"]["exitCode"] == "1") {
                require(node["progress"] == *reported, || {
                    format!("progress is lost: {step} has {}", node["progress"])
                })?;
            }
        }
        Ok(())
    }
}

fn node_changed(old: &Value, new: &Value, reached: &mut Reached) -> Verdict {
    if old == new {
        return Ok(());
    }
    if is_finished(old) {
        let mut fields = [old, new].into_iter().filter_map(Value::as_object).flat_map(|node| node.keys());
        // A node lists its successors. A group has sums, in which a daemon ends after the group does, and `argo resume`
        // leaves the progress of a suspension to the controller.
        let is_derived = |field: &str| match field {
            "children" => true,
            "progress" => old["type"] != "Pod",
            "resourcesDuration" => {
                let mut sums = old[field].as_object().into_iter().flatten();
                old["type"] != "Pod" && sums.all(|(resource, sum)| sum.as_u64() <= new[field][resource].as_u64())
            }
            _ => false,
        };
        let changed = fields.find(|field| old[field] != new[field] && !is_derived(field));
        return changed.map_or(Ok(()), |field| {
            Err(format!("a finished node changes: {field} of {}, from {} to {}", old["name"], old[field], new[field]))
        });
    }
    let done = |node: &Value| text(&node["progress"]).strip_suffix("/100")?.parse::<u8>().ok();
    if old["type"] == "Pod" && done(new).is_some_and(|done| (1..100).contains(&done)) {
        reached.push("step's progress stored");
    }
    require(old["type"] != "Pod" || done(old) <= done(new), || format!("progress goes back: {}", old["name"]))
}

fn nodes(workflow: &Value) -> impl Iterator<Item = &Value> {
    workflow["status"]["nodes"].as_object().into_iter().flat_map(|nodes| nodes.values())
}

/// As in Argo, a node that was stopped is Failed at once, and finished when its outputs are in.
fn is_finished(node: &Value) -> bool {
    matches!(text(&node["phase"]), "Succeeded" | "Failed" | "Error" | "Skipped" | "Omitted")
        && node["taskResultSynced"] != false
}
