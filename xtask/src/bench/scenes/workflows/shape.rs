//! The workflows that run on a cluster, and the order in which their steps may start.

use serde_json::{Value, json};

/// The output that every step declares.
pub(super) const OUTPUT: &str = "out";
pub(crate) const IMAGE: &str = "busybox:1.37";
const LAYER_WIDTH: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    /// One loop, all of whose pods can run at once.
    FanOut,
    /// Layers of 100 tasks, each of which depends on three of the layer above.
    Layered,
}

impl Shape {
    pub(crate) fn dependencies(self, task: usize) -> Vec<usize> {
        let above = (task / LAYER_WIDTH).checked_sub(1).filter(|_| self == Self::Layered);
        let three_of = |layer| [0, 1, 37].map(|offset| layer * LAYER_WIDTH + (task + offset) % LAYER_WIDTH);
        above.into_iter().flat_map(three_of).collect()
    }

    /// Names are short and tasks take no arguments, since 5,000 of them and their nodes must fit in one object.
    pub(super) fn workflow(self, pods: usize) -> Value {
        let task = |task| {
            let dependencies: Value = self.dependencies(task).into_iter().map(task_name).collect();
            json!({"name": task_name(task), "template": "w", "dependencies": dependencies})
        };
        let main = match self {
            _ if pods == 1 => return json!({"spec": {"entrypoint": "w", "templates": [step()]}}),
            Self::FanOut => {
                json!({"name": "main", "steps": [[{"name": "each", "template": "w", "withSequence": {"count": pods}}]]})
            }
            Self::Layered => json!({"name": "main", "dag": {"tasks": (0..pods).map(task).collect::<Value>()}}),
        };
        json!({"spec": {"entrypoint": "main", "templates": [main, step()]}})
    }
}

pub(crate) fn task_name(task: usize) -> String {
    format!("t{task}")
}

fn step() -> Value {
    json!({
        "name": "w",
        "container": {"image": IMAGE, "command": ["sh", "-c", "echo done > /tmp/out"]},
        "outputs": {"parameters": [{"name": OUTPUT, "valueFrom": {"path": "/tmp/out"}}]},
    })
}

/// With the three containers of a step's pod, and nothing else.
pub(crate) fn bare_pod_spec() -> Value {
    let container = |name: &str| json!({"name": name, "image": IMAGE, "command": ["echo", "running"]});
    json!({
        "restartPolicy": "Never",
        "initContainers": [container("init")], "containers": [container("wait"), container("main")],
    })
}
