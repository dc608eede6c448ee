//! Edits of `workflow-controller-configmap` while pods are being created.

use serde_json::{Value, json};

use super::super::harness::{Namespace, Node, in_own_cluster};
use super::{only, shell, wait_for_event};
use crate::support::eventually;

const CONFIG_MAP: &str = "workflow-controller-configmap";
const FLIPS: usize = 200;
const PODS_PER_FLIP: usize = 10;
/// The flips of a burst come as fast as the API server takes them. It is odd, so that bursts end on each set in turn.
const BURST: usize = 5;

/// Memory requests and limits, of the executor and of `main`. A pod that mixed the first two would be refused.
type Set = [[&'static str; 2]; 2];
const SETS: [Set; 2] = [[["64Mi", "128Mi"], ["512Mi", "1Gi"]], [["256Mi", "300Mi"], ["16Mi", "32Mi"]]];
const LAST: Set = [["1Mi", "2Mi"], ["3Mi", "4Mi"]];

fn resources([request, limit]: [&str; 2]) -> Value {
    json!({"requests": {"memory": request}, "limits": {"memory": limit}})
}

fn config_map([executor, main]: Set, as_one_key: bool) -> Value {
    let [executor, main] = [executor, main].map(|amounts| json!({"resources": resources(amounts)}));
    let data = if as_one_key {
        json!({"config": json!({"executor": executor, "mainContainer": main}).to_string()})
    } else {
        json!({"executor": executor.to_string(), "mainContainer": main.to_string()})
    };
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": CONFIG_MAP}, "data": data})
}

fn matches(pod: &Value, [executor, main]: Set) -> bool {
    let spec = &pod["spec"];
    let found = [&spec["initContainers"][0], &spec["containers"][0], &spec["containers"][1]];
    found.map(|container| container["resources"].clone()) == [executor, executor, main].map(resources)
}

fn wide_workflow(number: usize) -> Value {
    let steps = json!([[{"name": "each", "template": "t", "withSequence": {"count": PODS_PER_FLIP}}]]);
    let spec = json!({
        "entrypoint": "main",
        "podMetadata": {"labels": {"burst": (number / BURST).to_string()}},
        "templates": [{"name": "main", "steps": steps}, shell("t", "true")],
    });
    json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "metadata": {"name": format!("w{number}")}, "spec": spec})
}

/// It lists, since the API server drops a watcher that falls behind.
fn pods_of_burst(ns: &Namespace, burst: usize) -> Vec<Value> {
    let mut pods = Vec::new();
    let are_there = eventually(|| {
        let list = ns.kubectl(&format!("get --raw /api/v1/namespaces/{}/pods?labelSelector=burst={burst}", ns.name));
        pods = list.exits(0).json()["items"].as_array().cloned().unwrap_or_default();
        pods.len() == BURST * PODS_PER_FLIP
    });
    assert!(are_there, "burst {burst} has only {} pods", pods.len());
    pods
}

fn next_pod(ns: &Namespace, name: &str) -> Value {
    ns.submit(name, only(&shell("t", "true")));
    ns.wait_for("pod", name, |_| true)
}

#[test]
#[ignore = "needs the test cluster"]
fn each_pod_has_one_whole_config_while_it_flips_and_a_bad_one_never_comes_into_force() {
    in_own_cluster(Node::Absent, || {
        let ns = Namespace::new("controller-config");
        ns.apply(config_map(SETS[1], true));
        let controller = ns.controller();
        let mut seen = [0, 0];
        for burst in (0..FLIPS).step_by(BURST) {
            let flip = |number: usize| [config_map(SETS[number % 2], number.is_multiple_of(3)), wide_workflow(number)];
            let items: Vec<_> = (burst..burst + BURST).flat_map(flip).collect();
            ns.apply(json!({"apiVersion": "v1", "kind": "List", "items": items}));
            for pod in pods_of_burst(&ns, burst / BURST) {
                let set = SETS.iter().position(|&set| matches(&pod, set));
                seen[set.unwrap_or_else(|| panic!("a pod has neither set: {:#}", pod["spec"]))] += 1;
            }
        }
        println!("pods of each set: {seen:?}");
        assert!(seen.iter().all(|&count| count >= 100), "{seen:?}");
        assert_eq!(seen[0] + seen[1], FLIPS * PODS_PER_FLIP);
        assert_eq!(ns.get("events --field-selector type=Warning")["items"], json!([]));

        ns.apply(config_map(LAST, false));
        let version = ns.get(&format!("configmap {CONFIG_MAP}"))["metadata"]["resourceVersion"].clone();
        controller.wait_for(&format!("version={}", version.as_str().expect("a version")));
        assert!(matches(&next_pod(&ns, "last"), LAST));

        ns.apply(config_map([["512Mi", "128Mi"], ["5Mi", "6Mi"]], true));
        assert!(wait_for_event(&ns, "ConfigInvalid").ends_with("requests.memory: 512Mi is over the limit of 128Mi"));
        assert!(matches(&next_pod(&ns, "invalid"), LAST));
        ns.controller().wait().exits(2).says("is invalid, and there is no earlier config to keep");

        ns.kubectl(&format!("delete configmap {CONFIG_MAP}")).exits(0);
        wait_for_event(&ns, "ConfigDeleted");
        assert!(matches(&next_pod(&ns, "deleted"), LAST));
    });
}
