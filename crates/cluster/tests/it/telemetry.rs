//! What the Workflow controller counts and traces.

use std::collections::BTreeSet;

use serde_json::json;
use tiphys_cluster::seam::Kind;

use crate::model::Weather;
use crate::world::{NAMESPACE, World, address, chain, for_each_seed, spec};

/// The series of a metric, without Argo's prefix and this namespace's label.
fn series(world: &mut World, metric: &str) -> Vec<String> {
    let page = world.model.scrape().replace(r#"namespace="team","#, "").replace(r#",namespace="team""#, "");
    let lines = page.lines().filter_map(|line| line.strip_prefix("argo_workflows_")?.strip_prefix(metric));
    lines.filter(|rest| rest.starts_with(['{', ' '])).map(|rest| rest.replace('"', "")).collect()
}

#[test]
fn workflows_and_pods_are_counted_once_in_each_phase_though_writes_are_coalesced() {
    for_each_seed(0..10, |seed| {
        let mut world = World::new(seed, Weather { timeouts: None, ..Weather::ROUGH });
        world.create(Kind::TEMPLATE, "t", json!({"spec": spec(&chain(&["ok", "ok", "ok"]))}));
        world.create(Kind::WORKFLOW, "w", json!({"spec": {"workflowTemplateRef": {"name": "t"}}}));
        world.ends("w", "Succeeded");
        world.tidies_up();
        let pods = ["{phase=Pending} 3", "{phase=Running} 3", "{phase=Succeeded} 3"];
        assert_eq!(series(&mut world, "pods_total_count"), pods);
        assert_eq!(series(&mut world, "total_count"), ["{phase=New} 1", "{phase=Running} 1", "{phase=Succeeded} 1"]);
        assert_eq!(series(&mut world, "workflowtemplate_runtime_count"), ["{cluster_scope=false,name=t} 1"]);
        assert!(series(&mut world, "gauge").contains(&"{phase=Succeeded} 1".to_owned()));
        assert!(world.model.spans.is_empty());
    });
}

#[test]
fn gauges_show_what_runs_and_what_waits_and_why() {
    let mut world = World::calm();
    world.configure("failedPodRestart: {enabled: true}");
    let locked = "{synchronization: {mutexes: [{name: door}]}, templates: [{name: main, steps: [[{name: a, template: forever}]]}]}";
    world.submit("first", locked);
    world.until_node("first", "a", "phase", "Running");
    world.submit("second", locked);
    world.submit("stuck", &chain(&["unschedulable"]));
    world.until_node("stuck", "s0", "message", "Unschedulable");
    world.tick();
    assert_eq!(series(&mut world, "pods_gauge"), ["{phase=Pending} 1", "{phase=Running} 1"]);
    assert_eq!(series(&mut world, "pod_pending_count"), ["{reason=Unschedulable} 1"]);
    let conditions = ["{status=False,type=PodRunning} 2", "{status=True,type=PodRunning} 1"];
    assert_eq!(series(&mut world, "workflow_condition"), conditions);
    for metric in ["locks_held", "locks_pending", "locks_taken_total"] {
        assert_eq!(series(&mut world, metric), ["{lock_name=door,storage=configmap,type=mutex} 1"], "{metric}");
    }

    let (stuck, _) = world.model.server.all(Kind::POD).into_iter().find(|it| it.0.name.starts_with("stuck")).unwrap();
    let status = json!({"phase": "Failed", "reason": "Evicted", "message": "The node had condition: [DiskPressure]."});
    world.model.server.patch(&stuck, &json!({"status": status})).unwrap();
    world.until(|world| series(world, "pod_restarts_total") == ["{condition=DiskPressure,reason=Evicted} 1"]);
}

#[test]
fn a_real_time_gauge_stops_with_its_workflow_and_goes_with_it() {
    let mut world = World::calm();
    let metrics = r#"{prometheus: [
        {name: age, help: h, gauge: {realtime: true, value: "{{workflow.duration}}"}},
        {name: lost, help: h, when: "{{status}} == Failed", counter: {value: "1"}},
        {name: won, help: h, when: "{{status}} == Succeeded", counter: {value: "1"}}]}"#;
    world.submit("w", &format!("{{metrics: {metrics}, templates: [{{name: main, suspend: {{duration: 9s}}}}]}}"));
    let age = |world: &mut World| series(world, "age").first().map(|value| value.trim().parse::<f64>().unwrap());
    world.until(|world| age(world).is_some_and(|age| age > 3.0));
    assert!(!world.is_finished("w"));
    world.ends("w", "Succeeded");
    world.tidies_up();
    world.wait(10);
    assert!(age(&mut world).is_some_and(|age| (9.0..11.0).contains(&age)));
    world.model.server.delete(&address("w"));
    world.until(|world| age(world).is_none());
    assert_eq!([series(&mut world, "won"), series(&mut world, "lost")].concat(), [" 1"]);
}

#[test]
fn a_run_is_one_tree_of_spans_whichever_controller_sends_them() {
    let mut world = World::calm();
    world.settings.switches.traces = true;
    world.restart();
    world.submit("w", &chain(&["ok", "forever"]));
    world.until_node("w", "s1", "phase", "Running");
    world.tick();
    world.restart();
    world.edit("w", &json!({"spec": {"shutdown": "Terminate"}}));
    let nodes = crate::world::nodes(&world.ends("w", "Failed")).count();
    world.tidies_up();

    let spans = &world.model.spans;
    let ids: BTreeSet<_> = spans.iter().map(|span| &span.id).collect();
    assert_eq!([spans.len(), ids.len()], [nodes + 1; 2]);
    let roots: Vec<_> = spans.iter().filter(|span| span.parent.as_ref().is_none_or(|id| !ids.contains(id))).collect();
    assert!(matches!(roots[..], [root] if root.name == "workflow" && root.failure.is_some()), "{roots:#?}");
    assert!(roots[0].attributes.contains(&("namespace", NAMESPACE.to_owned())));
    let pods = world.model.server.all(Kind::POD);
    let has_span = |pod: String| ids.iter().any(|id| pod.contains(&id.traceparent()));
    assert!(pods.len() == 2 && pods.iter().all(|(_, pod)| has_span(pod.to_string())));
}
