//! No limit is exceeded, going by the commands that really run and not by what any status says.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use tiphys_cluster::seam::Kind;

use super::{
    Reached, Verdict, Write, annotation, has_ended, is_being_deleted, is_completed, label, owner, require, text, uid,
};

#[derive(Default)]
pub(super) struct Limits {
    /// By the pod's UID, from the start of its command until that has ended.
    at_work: BTreeMap<String, Step>,
    /// The highest that each has been, since those who are over a lowered limit go on.
    semaphore: usize,
    parallelism: Option<usize>,
    /// The UIDs of the workflows that one of two leaders has acted on. Each of the two grants by itself.
    contested: BTreeSet<String>,
    deleted: BTreeSet<String>,
    /// The UIDs of the workflows that a user has stopped and that have ended since, and of the pods that came even later.
    /// Nothing can recall a request that timed out.
    stopped: BTreeSet<String>,
    late: BTreeSet<String>,
    /// The apps whose sync a rollout has asked for.
    rolling: BTreeSet<String>,
}

struct Step {
    workflow: String,
    labels: Value,
}

impl Limits {
    pub(super) fn follow(&mut self, write: &Write<'_>, reached: &mut Reached) -> Verdict {
        let (object, number) = (write.object(), |value: &Value| text(value).parse::<usize>().ok());
        self.note_lateness(write, reached);
        match write.kind {
            Kind::POD if self.late.contains(uid(object)) => {}
            Kind::CONFIG_MAP => {
                self.semaphore = self.semaphore.max(number(&object["data"]["s"]).unwrap_or(0));
                self.parallelism = self.parallelism.max(number(&object["data"]["parallelism"]));
            }
            Kind::WORKFLOW if write.new.is_null() => _ = self.deleted.insert(uid(object).to_owned()),
            Kind::WORKFLOW if write.is_contested => _ = self.contested.insert(uid(object).to_owned()),
            Kind::POD if write.starts_a_step() && label(object, "sim/daemon").is_none() => {
                let (workflow, labels) = (text(&owner(object)["uid"]).to_owned(), object["metadata"]["labels"].clone());
                self.at_work.insert(uid(object).to_owned(), Step { workflow, labels });
                return self.started(object, reached);
            }
            Kind::POD if write.new.is_null() || has_ended(object) => _ = self.at_work.remove(uid(object)),
            Kind::POD if write.is_contested => _ = self.contested.insert(text(&owner(object)["uid"]).to_owned()),
            Kind::RESULT if label(object, "workflows.argoproj.io/report-outputs-completed") == Some("true") => {
                self.at_work.remove(annotation(object, "tiphys.dev/pod-uid").unwrap_or_default());
            }
            Kind::APPLICATION => return self.app_changed(write, reached),
            _ => {}
        }
        Ok(())
    }

    fn note_lateness(&mut self, write: &Write<'_>, reached: &mut Reached) {
        let object = write.object();
        if write.kind == Kind::WORKFLOW && is_completed(object) && object["spec"]["shutdown"].is_string() {
            self.stopped.insert(uid(object).to_owned());
        } else if write.kind == Kind::WORKFLOW && write.controller().is_some() {
            self.stopped.remove(uid(object));
        } else if write.kind == Kind::POD
            && write.old.is_null()
            && write.is_unheard
            && self.stopped.contains(text(&owner(object)["uid"]))
        {
            reached.push("pod came after its workflow was stopped");
            self.late.insert(uid(object).to_owned());
        }
    }

    fn started(&self, pod: &Value, reached: &mut Reached) -> Verdict {
        let mut judge =
            |limit: usize, full: &'static str, holder: &dyn for<'s> Fn(&'s str, &'s Step) -> Option<&'s str>| {
                let count = |is_counted: &dyn Fn(&Step) -> bool| {
                    let steps = self.at_work.iter().filter(|(_, step)| is_counted(step));
                    BTreeSet::from_iter(steps.filter_map(|(uid, step)| holder(uid, step))).len()
                };
                let (all, uncontested) = (count(&|_| true), count(&|step| !self.contested.contains(&step.workflow)));
                reached.extend((all == limit).then_some(full));
                reached.extend((all > limit).then_some("limit exceeded by two leaders at once"));
                let name = full.trim_end_matches(" full");
                require(uncontested <= limit, || {
                    format!("a limit is exceeded: {name} {limit}, by {}", pod["metadata"]["name"])
                })
            };
        for (key, limit, full) in [("sim/mutex", 1, "mutex full"), ("sim/semaphore", self.semaphore, "semaphore full")]
        {
            if label(pod, key).is_some() {
                judge(limit, full, &|uid, step| {
                    Some(if step.labels[key].as_str()? == "step" { uid } else { &step.workflow })
                })?;
            }
        }
        if let Some(limit) = label(pod, "sim/parallelism").and_then(|limit| limit.parse().ok()) {
            judge(limit, "workflow's parallelism full", &|uid, step| {
                (owner(pod)["uid"] == step.workflow).then_some(uid)
            })?;
        }
        if let Some(limit) = self.parallelism {
            let full = "controller's parallelism full";
            judge(limit, full, &|_, step| Some(step.workflow.as_str()).filter(|it| !self.deleted.contains(*it)))?;
        }
        Ok(())
    }

    /// All apps but `set-a` are in one step, whose `maxUpdate` is 1.
    fn app_changed(&mut self, write: &Write<'_>, reached: &mut Reached) -> Verdict {
        let is_rolling = |app: &Value| app["operation"]["initiatedBy"]["username"] == "applicationset-controller";
        reached.extend(write.makes(is_rolling).then_some("rollout synced an app"));
        if !is_rolling(write.new) || is_being_deleted(write.new) {
            self.rolling.remove(write.name);
        } else if write.makes(is_rolling) && write.name != "set-a" && !write.is_contested {
            self.rolling.insert(write.name.to_owned());
        }
        require(self.rolling.len() <= 1, || format!("a limit is exceeded: maxUpdate 1, by {}", write.name))
    }
}
