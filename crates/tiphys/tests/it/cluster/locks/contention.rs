//! 200 workflows contend for two locks, while some are deleted or terminated and the controller is killed.
//!
//! One in ten has a pod and the rest pause briefly. `TIPHYS_POD_EVERY=1` gives each a pod.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{Namespace, is_finished, workflow};

const WORKFLOWS: usize = 200;
/// By the kind of lock, as `status.synchronization` names it.
const LIMITS: [(&str, usize); 2] = [("mutex", 1), ("semaphore", 3)];

/// Each pod notes on the node when its command begins and ends.
fn contender(number: usize, has_pod: bool, folder: &std::path::Path) -> Value {
    let all = json!({"mutexes": [{"name": "m"}], "semaphores": [{"configMapKeyRef": {"name": "limits", "key": "s"}}]});
    let (locks, kinds) = match number % 3 {
        0 => (json!({"mutexes": all["mutexes"]}), "mutex"),
        1 => (json!({"semaphores": all["semaphores"]}), "semaphore"),
        _ => (all, "mutex,semaphore"),
    };
    let note = |sign| format!("echo {sign} w{number} {kinds} >>/trace/log");
    let script = format!("trap '{}' EXIT; trap exit TERM; {}; sleep 0.3", note('-'), note('+'));
    let mounts = json!([{"name": "trace", "mountPath": "/trace"}]);
    let mut spec = json!({
        "priority": number % 7,
        "volumes": [{"name": "trace", "hostPath": {"path": folder}}],
        "templates": [if has_pod {
            json!({"name": "main", "container": {"image": "busybox", "command": ["sh", "-c", script], "volumeMounts": mounts}})
        } else {
            json!({"name": "main", "suspend": {"duration": "50ms"}})
        }],
    });
    *if number % 4 < 2 { &mut spec["synchronization"] } else { &mut spec["templates"][0]["synchronization"] } = locks;
    workflow(&format!("w{number}"), spec)
}

fn holds(workflow: &Value, kind: &str) -> bool {
    workflow["status"]["synchronization"][kind]["holding"][0].is_object()
}

#[test]
#[ignore = "needs the test cluster"]
fn two_hundred_workflows_never_exceed_two_locks_and_leave_nothing_behind() {
    let namespace = Namespace::new("locks-contention");
    let pod_every: usize = std::env::var("TIPHYS_POD_EVERY").map_or(10, |text| text.parse().unwrap());
    std::fs::create_dir(namespace.home.path("trace")).unwrap();
    namespace.home.write("trace/log", "");
    std::fs::set_permissions(namespace.home.path("trace/log"), PermissionsExt::from_mode(0o666)).unwrap();
    namespace.tiphys("sync create s --type configmap --cm-name limits --limit 3").exits(0);
    let items: Vec<_> =
        (0..WORKFLOWS).map(|it| contender(it, it % pod_every == 0, &namespace.home.path("trace"))).collect();
    namespace
        .kubectl_with_input("create --validate=false -f -", json!({"apiVersion": "v1", "kind": "List", "items": items}))
        .exits(0);

    let mut watch = namespace.watch("workflows --output-watch-events");
    let mut controller = Some(namespace.controller());
    let (mut states, mut deleted, mut terminated) =
        (BTreeMap::<String, Value>::new(), BTreeSet::new(), BTreeSet::new());
    let (mut started, mut kills, mut most) = (BTreeSet::new(), 0, [0; 2]);
    while states.len() + deleted.len() < WORKFLOWS || !states.values().all(is_finished) {
        let event = watch.until(|_| true);
        let (state, name) = (&event["object"], event["object"]["metadata"]["name"].as_str().unwrap().to_owned());
        if deleted.contains(&name) {
            continue;
        }
        states.insert(name.clone(), state.clone());
        // A watch that has been cut lists all again, and half a list shows no one moment.
        for (at, (kind, limit)) in LIMITS.into_iter().enumerate().filter(|_| event["type"] == "MODIFIED") {
            let holders: Vec<_> = states.iter().filter(|(_, it)| holds(it, kind)).map(|(name, _)| name).collect();
            assert!(holders.len() <= limit, "the {kind} is held by {holders:?}");
            most[at] = most[at].max(holders.len());
        }
        if !(holds(state, "mutex") || holds(state, "semaphore")) || !started.insert(name.clone()) {
            continue;
        }
        let waiter = states
            .iter()
            .find(|(name, it)| !started.contains(*name) && !is_finished(it) && !terminated.contains(*name));
        let victims = [Some(name), waiter.map(|(name, _)| name.clone())].into_iter().flatten();
        let verb = match started.len() % 24 {
            5 | 17 => "delete",
            11 => "terminate",
            _ => continue,
        };
        for victim in victims {
            // A holder may have ended by now, and can then not be terminated.
            namespace.tiphys(&format!("{verb} {victim}"));
            if verb == "delete" {
                namespace.wait_until_gone(&format!("workflow {victim}"));
                states.remove(&victim);
                deleted.insert(victim);
            } else {
                terminated.insert(victim);
            }
        }
        if started.len() % 24 == 17 {
            drop(controller.take());
            (controller, kills) = (Some(namespace.controller()), kills + 1);
        }
    }
    println!("{} deleted, {} terminated, {kills} kills, most holders {most:?}", deleted.len(), terminated.len());
    assert!(kills >= 5 && deleted.len() >= 20 && terminated.len() >= 10);
    assert_eq!(most, LIMITS.map(|(_, limit)| limit));
    for (name, state) in &states {
        assert!(state["status"]["phase"] == "Succeeded" || terminated.contains(name), "{:#}", state["status"]);
        assert_eq!(state["status"]["synchronization"], Value::Null);
    }
    check_trace(&namespace.home.read("trace/log"), WORKFLOWS / pod_every / 2);

    // With the lowest priority, it goes only if no holder and no waiter is left.
    namespace.tiphys("sync update s --type configmap --cm-name limits --limit 1").exits(0);
    let mut last = contender(2, false, &namespace.home.path("trace"))["spec"].take();
    last["priority"] = (-1).into();
    namespace.submit("last", last);
    namespace.succeeded("last");
}

fn check_trace(trace: &str, least_pods: usize) {
    assert!(trace.matches('+').count() >= least_pods, "{trace}");
    for (kind, limit) in LIMITS {
        let mut at_work = BTreeSet::new();
        for (sign, pod) in trace.lines().filter(|line| line.contains(kind)).filter_map(|line| line.split_once(' ')) {
            _ = if sign == "+" { at_work.insert(pod) } else { at_work.remove(pod) };
            assert!(at_work.len() <= limit, "under the {kind} ran {at_work:?}:\n{trace}");
        }
    }
}
