//! What the benchmark's workflows may cost in requests. Apps and sets have budgets beside their other tests.

use std::collections::BTreeMap;

use serde_json::json;
use tiphys_cluster::seam::Request;

use crate::world::World;

/// Takes the requests so far. Each sort of them, such as `patch Pod`, must be in the budget and within it.
#[track_caller]
pub(crate) fn assert_within(requests: &mut Vec<Request>, budget: &[(&str, usize)]) {
    let mut counts = BTreeMap::<_, usize>::new();
    for request in requests.drain(..) {
        *counts.entry(request.to_string().split(' ').take(2).collect::<Vec<_>>().join(" ")).or_default() += 1;
    }
    let is_within = |(sort, count): (&String, &usize)| budget.iter().any(|(it, most)| it == sort && count <= most);
    assert!(!counts.is_empty() && counts.iter().all(is_within), "{counts:?} is not within {budget:?}");
}

/// Runs so many copies of the workflow, each with so many pods, until all is tidy.
#[track_caller]
fn assert_cost(spec: &str, workflows: usize, pods: usize, status_writes: usize) {
    let mut world = World::calm();
    let names: Vec<_> = (0..workflows).map(|number| format!("w{number}")).collect();
    names.iter().for_each(|name| world.submit(name, spec));
    names.iter().for_each(|name| _ = world.ends(name, "Succeeded"));
    world.tidies_up();
    assert_eq!(world.kubelet.runs.len(), workflows * pods);
    let rounds = 1 + workflows / 4;
    let shared = [("list workflowtaskresults", rounds), ("read ConfigMap", rounds)];
    let of_pods = [("create Pod", pods), ("patch Pod", pods), ("delete WorkflowTaskResult", pods)];
    let own = of_pods.into_iter().chain([("patch Workflow", status_writes)]);
    let budget: Vec<_> = own.map(|(sort, each)| (sort, each * workflows)).chain(shared).collect();
    assert_within(&mut world.model.requests, &budget);
}

#[test]
fn workflows_of_one_pod_share_their_reads_and_cost_the_same_among_few_or_many() {
    for workflows in [5, 50] {
        assert_cost("templates: [{name: main, container: {image: i, command: [c], args: [ok]}}]", workflows, 1, 5);
    }
}

#[test]
fn a_pod_of_a_fan_out_costs_three_requests_and_no_status_write_of_its_own() {
    assert_cost(
        "templates: [{name: main, steps: [[{name: a, template: ok, withSequence: {count: '200'}}]]}]",
        1,
        200,
        20,
    );
}

#[test]
fn a_pod_of_a_layered_dag_costs_the_same() {
    let task = |task: usize| {
        let above = [task, task + 1].map(|place| (task / 40).checked_sub(1).map(|layer| layer * 40 + place % 40));
        let dependencies: Vec<_> = above.into_iter().flatten().map(|task| format!("t{task}")).collect();
        json!({"name": format!("t{task}"), "template": "ok", "dependencies": dependencies})
    };
    let spec = json!({"templates": [{"name": "main", "dag": {"tasks": (0..200).map(task).collect::<Vec<_>>()}}]});
    assert_cost(&spec.to_string(), 1, 200, 50);
}
