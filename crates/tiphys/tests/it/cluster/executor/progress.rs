//! A step's own progress, on a cluster and on this machine.

use std::fs;
use std::time::Instant;

use serde_json::Value;

use crate::cluster::harness::Namespace;
use crate::support::{Home, eventually};

/// The step runs the files 0, 1, 2... of its folder as they appear.
const SPEC: &str = r#"
  entrypoint: outer
  volumes: [{name: orders, hostPath: {path: "@HOME@"}}]
  templates:
  - name: outer
    steps: [[{name: inner, template: inner}]]
  - name: inner
    dag: {tasks: [{name: work, template: work}]}
  - name: work
    metadata: {annotations: {workflows.argoproj.io/progress: 0/100}}
    script:
      image: busybox:1.37
      command: [sh]
      volumeMounts: [{name: orders, mountPath: "@HOME@"}]
      source: |
        exec > $ARGO_PROGRESS_FILE
        for order in $(seq 0 99); do
          until [ -e @HOME@/$order ]; do sleep 0.02; done
          . @HOME@/$order
        done
"#;

struct Step<'a> {
    home: &'a Home,
    orders: usize,
    /// The values that the step has shown, in order.
    shown: Vec<u32>,
}

/// Waits for a state of the workflow in which the condition holds, showing it every state on the way.
type Until<'a> = dyn FnMut(&mut dyn FnMut(&Value) -> bool) + 'a;

impl Step<'_> {
    fn order(&mut self, script: &str) {
        self.home.write("draft", script);
        fs::rename(self.home.path("draft"), self.home.path(&self.orders.to_string())).expect("the folder is writable");
        self.orders += 1;
    }

    /// Waits until the workflow and all its nodes show the value.
    fn expect(&mut self, until: &mut Until<'_>, done: u32) {
        let (wanted, asked) = (format!("{done}/100"), Instant::now());
        until(&mut |workflow| {
            let nodes =
                Vec::from_iter(workflow["status"]["nodes"].as_object().into_iter().flat_map(|all| all.values()));
            let own = nodes.iter().find(|node| node["type"] == "Pod").and_then(|node| node["progress"].as_str());
            self.shown.extend(own.and_then(|text| text.strip_suffix("/100")?.parse::<u32>().ok()));
            assert!(self.shown.is_empty() || own.is_some_and(|text| text.ends_with("/100")), "{own:?}");
            own.is_some() && nodes.into_iter().chain([&workflow["status"]]).all(|it| it["progress"] == *wanted)
        });
        self.shown.dedup();
        println!("{wanted} showed after {:?}", asked.elapsed());
    }

    /// `midway` is given an order to pass on while nobody is listening.
    fn report_and_fail(home: &Home, until: &mut Until<'_>, midway: impl FnOnce(&mut dyn FnMut())) {
        let mut step = Step { home, orders: 0, shown: Vec::new() };
        step.expect(until, 0);
        step.order("printf 10/10; sleep 1; echo 0");
        step.expect(until, 10);
        for done in [20, 30] {
            step.order(&format!("echo {done}/100"));
            step.expect(until, done);
        }
        midway(&mut || step.order("echo 40/100"));
        step.expect(until, 40);
        step.order("echo nonsense; echo 200/100; printf 50/; sleep 1; echo 100");
        step.expect(until, 50);
        assert_eq!(step.shown, [0, 10, 20, 30, 40, 50]);

        step.order("for done in $(seq 51 90); do echo $done/100; done");
        step.expect(until, 90);
        assert!(step.shown.len() < 6 + 40, "no write was coalesced: {:?}", step.shown);
        step.order("echo 95/100; exit 3");
        step.expect(until, 95);
        assert!(step.shown.is_sorted(), "progress fell back: {:?}", step.shown);
    }
}

#[track_caller]
fn assert_failed_at_its_last_value(workflow: &Value) {
    let status = &workflow["status"];
    assert_eq!((&status["phase"], &status["progress"]), (&"Failed".into(), &"95/100".into()), "{status:#}");
    assert_eq!(crate::support::node(workflow, "work")["progress"], "95/100");
}

#[test]
#[ignore = "needs the test cluster"]
fn each_value_shows_in_order_on_the_node_and_above_it_across_a_restart() {
    let ns = Namespace::new("executor-progress");
    let mut controller = Some(ns.controller());
    let mut watch = ns.watch("workflows");
    ns.submit("wf", SPEC.replace("@HOME@", &ns.home.path("").display().to_string()));
    Step::report_and_fail(&ns.home, &mut |condition| drop(watch.until(condition)), |order| {
        drop(controller.take());
        order();
        ns.watch("workflowtaskresults").until(|result| result["progress"] == "40/100");
        controller = Some(ns.controller());
    });
    assert_failed_at_its_last_value(&ns.finished("wf"));
}

#[test]
fn each_value_shows_in_order_in_a_local_run() {
    let home = Home::new();
    let without_volume = SPEC.lines().filter(|line| !line.contains("name: orders"));
    home.workflow(&Vec::from_iter(without_volume).join("\n"));
    let run = home.start("run wf.yaml --runtime process -o json");
    let mut until = |condition: &mut dyn FnMut(&Value) -> bool| {
        let stored = || serde_json::from_str(&home.tiphys("get --local wf -o json").stdout).unwrap_or_default();
        assert!(eventually(|| condition(&stored())), "the last state was {:#}", stored());
    };
    Step::report_and_fail(&home, &mut until, |order| order());
    assert_failed_at_its_last_value(&run.wait().exits(1).json());
}
