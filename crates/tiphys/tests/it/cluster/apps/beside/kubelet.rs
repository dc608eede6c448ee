//! Stands in for a node, since the images that the apps name are out of reach. Kubernetes' own controllers do the rest.

use std::collections::BTreeSet;
use std::panic::{self, AssertUnwindSafe};

use serde_json::{Value, json};

use crate::cluster::harness::Namespace;

/// The pod whose arrival ends the watch.
const LAST: &str = "last-pod";

/// During `test`, every pod of the cluster becomes ready at once, or succeeds at once if it is a task.
pub(super) fn while_pods_run(namespace: &Namespace, test: impl FnOnce()) {
    let mut pods = namespace.watch("pods --all-namespaces --field-selector status.phase=Pending");
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut seen = BTreeSet::new();
            loop {
                let pod = pods.until(|pod| seen.insert(pod["metadata"]["uid"].to_string()));
                if pod["metadata"]["name"] == LAST {
                    break;
                }
                run(namespace, &pod);
            }
        });
        let outcome = panic::catch_unwind(AssertUnwindSafe(test));
        namespace.kubectl(&format!("run {LAST} --image none")).exits(0);
        outcome.unwrap_or_else(|failure| panic::resume_unwind(failure));
    });
}

fn run(namespace: &Namespace, pod: &Value) {
    let status = match pod["spec"]["restartPolicy"].as_str() {
        Some("Always") => json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}),
        _ => json!({"phase": "Succeeded"}),
    };
    let [name, place] = ["name", "namespace"].map(|key| pod["metadata"][key].as_str().unwrap_or_default());
    let words = format!("patch pod {name} -n {place} --subresource status --type merge --patch-file /dev/stdin");
    // The pod may be gone by now.
    namespace.kubectl_with_input(&words, json!({"status": status}));
}
