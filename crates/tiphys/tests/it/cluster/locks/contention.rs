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

/// The verb that ends this workflow, whose pod would otherwise run for ever.
fn doom(number: usize) -> Option<&'static str> {
    match number % 40 {
        0 => Some("delete"),
        20 => Some("terminate"),
        _ => None,
    }
}

/// Each pod notes on the node when its command begins and ends. A signalled one takes two seconds to go.
fn contender(number: usize, has_pod: bool, folder: &std::path::Path) -> Value {
    let all = json!({"mutexes": [{"name": "m"}], "semaphores": [{"configMapKeyRef": {"name": "limits", "key": "s"}}]});
    let (locks, kinds, pause) = match number % 3 {
        0 => (json!({"mutexes": all["mutexes"]}), "mutex", "50ms"),
        1 => (json!({"semaphores": all["semaphores"]}), "semaphore", "1s"),
        _ => (all, "mutex,semaphore", "50ms"),
    };
    let note = |sign| format!("echo {sign} w{number} {kinds} >>/trace/log");
    let seconds = if doom(number).is_some() { "999" } else { "0.3" };
    let script = format!("trap '{}' EXIT; trap 'sleep 2; exit' TERM; {}; sleep {seconds} & wait", note('-'), note('+'));
    let mounts = json!([{"name": "trace", "mountPath": "/trace"}]);
    let work = if has_pod || doom(number).is_some() {
        json!({"name": "work", "container": {"image": "busybox", "command": ["sh", "-c", script], "volumeMounts": mounts}})
    } else {
        json!({"name": "work", "suspend": {"duration": pause}})
    };
    let mut spec = json!({
        "priority": number % 7,
        "volumes": [{"name": "trace", "hostPath": {"path": folder}}],
        "templates": [{"name": "main", "steps": [[{"name": "work", "template": "work"}]]}, work],
    });
    *if number % 8 < 4 { &mut spec["synchronization"] } else { &mut spec["templates"][0]["synchronization"] } = locks;
    workflow(&format!("w{number}"), spec)
}

fn doom_of(name: &str) -> Option<&'static str> {
    doom(name[1..].parse().ok()?)
}

fn is_at_work(workflow: &Value) -> bool {
    let mut nodes = workflow["status"]["nodes"].as_object().into_iter().flat_map(|nodes| nodes.values());
    nodes.any(|node| node["displayName"] == "work" && node["phase"] == "Running")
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
    let (mut kills, mut most) = (0, [0; 2]);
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
        let Some(verb) = doom_of(&name).filter(|_| is_at_work(state) && !terminated.contains(&name)) else { continue };
        let is_spare = |name: &String| doom_of(name).is_none() && !terminated.contains(name);
        let waiters = states.iter().filter(|(name, it)| is_spare(name) && !is_finished(it) && !is_at_work(it));
        let victims: Vec<_> = waiters.take(3).map(|(name, _)| name.clone()).chain([name]).collect();
        for victim in victims {
            // A waiter may have ended by now, and can then not be terminated.
            namespace.tiphys(&format!("{verb} {victim}"));
            if verb == "delete" {
                namespace.wait_until_gone(&format!("workflow {victim}"));
                states.remove(&victim);
                deleted.insert(victim);
            } else {
                terminated.insert(victim);
            }
        }
        // The next controller finds a pod at work, and no workflow that says what it holds.
        if verb == "delete" {
            drop(controller.take());
            (controller, kills) = (Some(namespace.controller()), kills + 1);
        }
    }
    println!("{} deleted, {} terminated, {kills} kills, most holders {most:?}", deleted.len(), terminated.len());
    assert!(kills == 5 && deleted.len() >= 10 && terminated.len() >= 10);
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
