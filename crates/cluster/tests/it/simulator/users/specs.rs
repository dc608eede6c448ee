//! Workflows from a seed. Each says in its annotations how it must end if nothing disturbs it, and labels its pods with
//! the limits that they are under.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::model::merge;

const MUTEX: &str = "mutex";
const SEMAPHORE: &str = "semaphore";

/// What a call of a template comes to.
#[derive(Clone, Copy)]
struct Tally {
    pods: usize,
    succeeds: bool,
}

struct Writer<'r> {
    random: &'r mut Rng,
    templates: BTreeMap<String, Value>,
    /// The locks that its steps may take. A workflow that holds the mutex takes no more, so no circle can close.
    step_locks: &'static [&'static str],
    /// How many more steps it may have.
    room: usize,
    may_fail: bool,
}

pub(super) fn workflow(random: &mut Rng) -> Value {
    let (own_locks, step_locks): (&[&str], &[&str]) = match random.u8(..8) {
        0 => (&[MUTEX], &[]),
        1 => (&[SEMAPHORE], &[MUTEX]),
        2 => (&[MUTEX, SEMAPHORE], &[]),
        3..6 => (&[], &[MUTEX, SEMAPHORE]),
        _ => (&[], &[]),
    };
    let (room, may_fail) = (random.usize(1..=4), random.u8(..3) == 0);
    let mut writer = Writer { random, templates: BTreeMap::new(), step_locks, room, may_fail };
    let (entrypoint, mut tally) = writer.flow(0);
    let mut spec = json!({"entrypoint": entrypoint, "podMetadata": {"labels": {}}});
    if writer.random.u8(..5) == 0 {
        (spec["onExit"], tally.pods) = (writer.leaf("ok", &json!({})).into(), tally.pods + 1);
    }
    if writer.random.u8(..10) == 0 {
        let steps = json!([[{"name": "work", "template": entrypoint}, {"name": "hang", "template": writer.leaf("forever", &json!({}))}]]);
        spec["entrypoint"] = writer.add("late", json!({"steps": steps})).into();
        (spec["activeDeadlineSeconds"], tally.succeeds) = (writer.random.u8(2..12).into(), false);
    }
    spec["templates"] = writer.templates.into_values().collect();
    for lock in own_locks {
        merge(&mut spec, &json!({"synchronization": synchronization(lock)}));
        spec["podMetadata"]["labels"][format!("sim/{lock}")] = "workflow".into();
    }
    let options = options(random);
    options.iter().filter(|_| random.u8(..5) == 0).for_each(|option| merge(&mut spec, option));
    let phase = if tally.succeeds { "Succeeded" } else { "Failed" };
    json!({"metadata": {"annotations": {"sim/phase": phase, "sim/pods": tally.pods.to_string()}}, "spec": spec})
}

/// The spec of the WorkflowTemplate `shared`.
pub(super) fn shared() -> Value {
    let steps = json!([[{"name": "inner", "template": "ok"}]]);
    json!({"templates": [{"name": "main", "steps": steps}, {"name": "ok", "container": container("ok", "it")}]})
}

pub(super) fn one_step(act: &str) -> Value {
    json!({"entrypoint": "main", "templates": [{"name": "main", "container": container(act, "it")}]})
}

fn options(random: &mut Rng) -> [Value; 7] {
    let (parallelism, gc) = (random.u8(1..=2), random.choice(["OnPodCompletion", "OnWorkflowCompletion"]));
    let patch = json!({"metadata": {"labels": {"sim/patched": "{{workflow.name}}"}}}).to_string();
    [
        json!({"parallelism": parallelism, "podMetadata": {"labels": {"sim/parallelism": parallelism.to_string()}}}),
        json!({"podGC": {"strategy": gc, "deleteDelayDuration": format!("{}s", random.u8(..2) * 3)}}),
        json!({"ttlStrategy": {"secondsAfterCompletion": random.u8(..3) * 5}}),
        json!({"priority": random.i8(-1..2)}),
        json!({"volumeClaimTemplates": [{"metadata": {"name": "work"}, "spec": {"accessModes": ["ReadWriteOnce"]}}]}),
        json!({"podDisruptionBudget": {"minAvailable": 9}}),
        json!({"podSpecPatch": patch, "podMetadata": {"labels": {"sim/to-be-patched": ""}}}),
    ]
}

fn synchronization(lock: &str) -> Value {
    match lock {
        MUTEX => json!({"mutexes": [{"name": "m"}]}),
        _ => json!({"semaphores": [{"configMapKeyRef": {"name": "limits", "key": "s"}}]}),
    }
}

fn container(act: &str, say: &str) -> Value {
    json!({"image": "i", "command": ["c"], "args": [act, say]})
}

impl Writer<'_> {
    /// Steps or a DAG, and its name.
    fn flow(&mut self, depth: usize) -> (String, Tally) {
        let is_dag = self.random.bool();
        let (mut groups, mut whole) = (Vec::<Vec<Value>>::new(), Tally { pods: 0, succeeds: true });
        let mut list = None;
        for number in 0..self.random.usize(1..=self.room.max(1)) {
            self.room = self.room.saturating_sub(1);
            let (mut call, mut tally) = self.call(depth);
            call["name"] = format!("s{number}").into();
            if groups.is_empty() || self.random.bool() {
                let gives_a_list = |step: &&Value| step["template"] == "ok" && step.as_object().unwrap().len() == 2;
                list = groups.last().and_then(|group| group.iter().find(gives_a_list)).map(|it| it["name"].clone());
                groups.push(Vec::new());
            }
            match (self.random.u8(..10), list.as_ref().and_then(Value::as_str)) {
                (0..4, Some(step)) => {
                    let scope = if is_dag { "tasks" } else { "steps" };
                    (call["withParam"], tally.pods) =
                        (format!("{{{{{scope}.{step}.outputs.result}}}}").into(), tally.pods * 2);
                }
                (4 | 5, _) if tally.pods < 3 => (call["withItems"], tally.pods) = (json!([1, 2]), tally.pods * 2),
                (6, _) => (call["when"], tally) = ("a == b".into(), Tally { pods: 0, succeeds: true }),
                (7, _) if !is_dag && call["template"] == "fail" => {
                    (call["continueOn"], tally.succeeds) = (json!({"failed": true}), true);
                }
                _ => {}
            }
            whole = Tally { pods: whole.pods + tally.pods, succeeds: whole.succeeds && tally.succeeds };
            groups.last_mut().unwrap().push(call);
        }
        let body = if is_dag { json!({"dag": {"tasks": self.tasks(groups)}}) } else { json!({"steps": groups}) };
        (self.add(&format!("flow{}", self.templates.len()), body), whole)
    }

    /// Each task depends on some of the group before it.
    fn tasks(&mut self, groups: Vec<Vec<Value>>) -> Vec<Value> {
        let (mut tasks, mut earlier) = (Vec::new(), Vec::<Value>::new());
        for group in groups {
            let names = group.iter().map(|task| task["name"].clone()).collect();
            for mut task in group {
                let needs_all = task.get("withParam").is_some();
                task["dependencies"] =
                    earlier.iter().filter(|_| needs_all || self.random.u8(..4) > 0).cloned().collect();
                tasks.push(task);
            }
            earlier = names;
        }
        tasks
    }

    fn call(&mut self, depth: usize) -> (Value, Tally) {
        let progress = json!({"metadata": {"annotations": {"workflows.argoproj.io/progress": "0/100"}}});
        let (template, pods, succeeds) = match self.random.u8(..20) {
            0..4 if self.may_fail => (self.leaf("fail", &progress), 1, false),
            4 | 5 => {
                let backoff = json!({"duration": format!("{}s", self.random.u8(1..4))});
                let backoff = if self.random.bool() { backoff } else { Value::Null };
                let retries = json!({"limit": 2, "retryPolicy": "Always", "backoff": backoff});
                (
                    self.leaf(
                        "flaky",
                        &json!({"retryStrategy": retries, "container": container("flaky", "{{retries}}")}),
                    ),
                    2,
                    true,
                )
            }
            6 if depth == 0 => {
                let (name, Tally { pods, succeeds }) = self.flow(depth + 1);
                (name, pods, succeeds)
            }
            7 => (self.add("pause", json!({"suspend": {"duration": "2s"}})), 0, true),
            8 => (self.add("gate", json!({"suspend": {}})), 0, true),
            9 => {
                let daemon = json!({"daemon": true, "metadata": {"labels": {"sim/daemon": ""}}});
                (self.variant("daemon", "forever", &daemon), 1, true)
            }
            10 => (self.leaf("injected", &json!({})), 1, true),
            11 => {
                return (
                    json!({"templateRef": {"name": "shared", "template": "main"}}),
                    Tally { pods: 1, succeeds: true },
                );
            }
            12 => {
                let memoize = json!({"memoize": {"key": "k", "cache": {"configMap": {"name": "memos"}}}});
                (self.variant("memoized", "ok", &memoize), 1, true)
            }
            13 => (self.variant("counting", "ok", &progress), 1, true),
            0..4 | 14..18 if !self.step_locks.is_empty() => {
                let lock = self.random.choice(self.step_locks).unwrap();
                let labels = json!({format!("sim/{lock}"): "step"});
                let locked = json!({"synchronization": synchronization(lock), "metadata": {"labels": labels}});
                (self.variant(lock, "ok", &locked), 1, true)
            }
            _ => (self.leaf("ok", &json!({})), 1, true),
        };
        (json!({"template": template}), Tally { pods, succeeds })
    }

    fn leaf(&mut self, act: &str, more: &Value) -> String {
        self.variant(act, act, more)
    }

    fn variant(&mut self, name: &str, act: &str, more: &Value) -> String {
        let mut template = json!({"container": container(act, "[1, 2]")});
        merge(&mut template, more);
        self.add(name, template)
    }

    fn add(&mut self, name: &str, mut template: Value) -> String {
        template["name"] = name.into();
        self.templates.insert(name.to_owned(), template);
        name.to_owned()
    }
}
