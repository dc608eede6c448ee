use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::workflow::Workflow;
use tiphys_operations::nodes::Tree;

use super::graph::graph;
use super::outline::Outline;
use crate::address::Address;

/// A node whose id is its name, and which ran from one second to another.
fn node(name: &str, type_: &str, (from, to): (u32, u32), children: &[&str]) -> Value {
    let time = |second| format!("2026-01-01T00:00:{second:02}Z");
    let label = name.rsplit('.').next();
    json!({"id": name, "name": name, "displayName": label, "type": type_, "phase": "Succeeded",
           "startedAt": time(from), "finishedAt": time(to), "children": children})
}

fn workflow(nodes: impl IntoIterator<Item = Value>) -> Workflow {
    let nodes: serde_json::Map<_, _> =
        nodes.into_iter().map(|node| (node["id"].as_str().unwrap().to_owned(), node)).collect();
    Workflow::from_json(json!({"metadata": {"name": "wf"}, "status": {"nodes": nodes}})).unwrap()
}

fn drawn(workflow: &Workflow, query: &str) -> String {
    graph(&Outline::of(workflow, &Tree::of(workflow)), &Address::new("/".into(), query)).into_string()
}

fn labels(outline: &Outline<'_>, parts: &[usize]) -> Vec<String> {
    parts.iter().map(|at| outline[*at].label.clone()).collect()
}

#[test]
fn a_task_follows_the_task_and_not_its_innermost_node() {
    let workflow = workflow([
        node("wf", "DAG", (0, 9), &["wf.slow", "wf.quick"]),
        node("wf.slow", "DAG", (0, 6), &["wf.slow.inner"]),
        node("wf.slow.inner", "Pod", (0, 6), &["wf.last"]),
        node("wf.quick", "Pod", (0, 2), &["wf.last"]),
        node("wf.last", "Pod", (6, 9), &[]),
    ]);
    let outline = Outline::of(&workflow, &Tree::of(&workflow));
    assert_eq!(labels(&outline, &outline[outline.find("wf.last").unwrap()].after), ["slow", "quick"]);
    assert_eq!(labels(&outline, &outline.critical_path()), ["wf", "last", "slow", "inner"]);
}

#[test]
fn of_two_tasks_that_end_in_one_second_the_longer_is_critical() {
    for (long, short) in [("wf.a", "wf.b"), ("wf.b", "wf.a")] {
        let tasks = [node(long, "Pod", (0, 6), &[]), node(short, "Pod", (4, 6), &[])];
        let workflow = workflow(tasks.into_iter().chain([node("wf", "DAG", (0, 6), &["wf.a", "wf.b"])]));
        let outline = Outline::of(&workflow, &Tree::of(&workflow));
        assert_eq!(outline.critical_path()[1..], [outline.find(long).unwrap()]);
    }
}

#[test]
fn the_items_of_a_step_become_one_loop_that_the_next_step_follows() {
    let workflow = workflow([
        node("wf", "Steps", (0, 9), &["wf[0]"]),
        node("wf[0]", "StepGroup", (0, 5), &["wf[0].each(0:a)", "wf[0].each(1:b)"]),
        node("wf[0].each(0:a)", "Pod", (0, 5), &["wf[1]"]),
        node("wf[0].each(1:b)", "Pod", (1, 3), &["wf[1]"]),
        node("wf[1]", "StepGroup", (5, 9), &["wf[1].sum"]),
        node("wf[1].sum", "Pod", (5, 9), &[]),
    ]);
    let outline = Outline::of(&workflow, &Tree::of(&workflow));
    let each = &outline[outline[outline.find("wf[1].sum").unwrap()].after[0]];
    assert_eq!((each.label.as_str(), each.nested.len()), ("each", 2));
    assert_eq!(each.started().unwrap().duration_until(each.finished().unwrap()).as_secs(), 5);
    assert!(drawn(&workflow, "").contains("each(1:b)"));
    assert!(!drawn(&workflow, "fold=wf[0].each(0:a).loop").contains("each(1:b)"));
}

#[test]
fn steps_that_run_side_by_side_end_in_a_joint_that_nothing_selects() {
    let workflow = workflow([
        node("wf", "Steps", (0, 9), &["wf[0]"]),
        node("wf[0]", "StepGroup", (0, 5), &["wf[0].a", "wf[0].b"]),
        node("wf[0].a", "Pod", (0, 5), &["wf[1]"]),
        node("wf[0].b", "Pod", (1, 3), &["wf[1]"]),
        node("wf[1]", "StepGroup", (5, 9), &["wf[1].c"]),
        node("wf[1].c", "Pod", (5, 9), &[]),
    ]);
    let outline = Outline::of(&workflow, &Tree::of(&workflow));
    assert!(outline[outline[outline.find("wf[1].c").unwrap()].after[0]].is_joint());
    assert_eq!(outline.find(""), None);
    assert_eq!(labels(&outline, &outline.critical_path()), ["wf", "c", "a"]);
}

#[test]
fn what_is_yet_to_come_is_drawn_while_its_template_runs() {
    let running = |mut node: Value, template: &str| {
        (node["phase"], node["templateName"]) = (json!("Running"), json!(template));
        node
    };
    let mut workflow = workflow([
        running(node("wf", "DAG", (0, 1), &["wf.first"]), "main"),
        running(node("wf.first", "Steps", (0, 1), &["wf.first[0]"]), "inner"),
        node("wf.first[0]", "StepGroup", (0, 1), &["wf.first[0].a"]),
        node("wf.first[0].a", "Pod", (0, 1), &[]),
    ]);
    let tasks = json!([
        {"name": "last", "depends": "first && next.Failed"}, {"name": "next", "dependencies": ["first"]}, {"name": "first"},
    ]);
    let templates = json!([{"name": "main", "dag": {"tasks": tasks}}, {"name": "inner", "steps": [[{"name": "a"}], [{"name": "b"}]]}]);
    workflow.spec = Json::from_json(json!({"templates": templates})).unwrap();
    let outline = Outline::of(&workflow, &Tree::of(&workflow));
    let [tasks, steps] = ["wf", "wf.first"].map(|id| &outline[outline.find(id).unwrap()].nested);
    assert_eq!(labels(&outline, tasks), ["first", "next", "last"]);
    assert_eq!(labels(&outline, &outline[tasks[2]].after), ["first", "next"]);
    assert_eq!(labels(&outline, &outline[steps[1]].after), ["a"]);
    assert_eq!((outline.all().count(), drawn(&workflow, "").matches("Not started").count()), (3, 3));
}

#[test]
fn a_large_run_draws_few_nodes_with_the_failed_and_the_selected_among_them() {
    for width in [1, 100, 5000] {
        let name = |index: usize| format!("wf.t{index}");
        let firsts: Vec<_> = (0..width).map(name).collect();
        let tasks = (0..5000).map(|index| {
            let mut task = node(&name(index), "Pod", (0, 1), &[&name(index + width)]);
            task["phase"] = json!(if index == 2345 { "Failed" } else { "Succeeded" });
            task
        });
        let root = node("wf", "DAG", (0, 1), &firsts.iter().map(String::as_str).collect::<Vec<_>>());
        let markup = drawn(&workflow(tasks.chain([root])), "nodeId=wf.t3456");
        assert!(markup.contains("t2345, Failed") && markup.contains("t3456, Succeeded"), "{width}");
        assert!(markup.matches("class=\"box\"").count() <= 120, "{width}");
    }
}
