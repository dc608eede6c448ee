//! The diff and the patches against a real API server, with no controller between.
#![expect(clippy::unwrap_used, reason = "the helpers of tests fail as the tests do")]

mod server;
mod trials;

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};
use tiphys_api::cd::ResourceIgnoreDifferences;
use tiphys_api::cd::names::FIELD_MANAGER;
use tiphys_api::cd::names::annotation::LAST_APPLIED;
use tiphys_gitops::apply::{Mode, Verb};
use tiphys_gitops::diff;
use tiphys_gitops::resource::Resource;

use self::server::Server;
use self::trials::{Change, changes, commit, content, hand_edit, named, objects};
use crate::cluster::harness::{Node, in_own_cluster};

const MODES: [Mode; 2] = [Mode::ClientSide, Mode::ServerSide];
const POD: &str = "/spec/template/spec";

fn object(kind: &str, name: &str) -> Value {
    named(&objects().into_iter().find(|object| object["kind"] == kind).unwrap(), name)
}

fn setting(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |value| value.parse().unwrap())
}

/// Tries each change in git, in git the other way round, and by hand, with both ways of applying. `is_tried` chooses.
fn try_all(server: &mut Server, cases: &[(Value, Change)], is_tried: impl Fn(usize) -> bool) -> usize {
    let (mut number, mut proven, mut faults) = (0, 0, 0);
    for mode in MODES {
        server.set_mode(mode);
        for ((object, change), way) in cases.iter().flat_map(|case| ["commit", "revert", "edit"].map(|way| (case, way)))
        {
            number += 1;
            if !is_tried(number) {
                continue;
            }
            let name = format!("{}-{number}", server.namespace.name);
            let (manifest, changed) = (named(object, &name), named(&change.made_to(object), &name));
            let verdict = match way {
                "commit" => commit(server, &manifest, &changed),
                "revert" if server.sync(&changed).is_err() => continue,
                "revert" => commit(server, &changed, &manifest),
                _ => hand_edit(server, &manifest, change),
            };
            match verdict {
                Ok(was_possible) => proven += usize::from(was_possible),
                Err(fault) => {
                    eprintln!("{mode:?} {way} of {} {change:?}: {fault}", object["kind"]);
                    faults += 1;
                }
            }
            server.delete(&manifest);
        }
    }
    assert_eq!(faults, 0);
    proven
}

/// `TIPHYS_DIFF_ONE_IN=1` tries every change, and `TIPHYS_DIFF_SEED` chooses another sample.
#[test]
#[ignore = "needs the test cluster"]
fn any_change_shows_as_drift_and_a_sync_ends_it() {
    // Webhooks, quotas and classes concern every namespace, and no pod should run.
    in_own_cluster(Node::Absent, || {
        let (seed, one_in) = (setting("TIPHYS_DIFF_SEED", 0), setting("TIPHYS_DIFF_ONE_IN", 25));
        let is_tried = |number| {
            let mut hasher = DefaultHasher::new();
            (seed, number).hash(&mut hasher);
            hasher.finish().is_multiple_of(one_in)
        };
        let each = |object: Value| changes(&object).into_iter().map(move |change| (object.clone(), change));
        let mut server = Server::new("sampled");
        let proven = try_all(&mut server, &Vec::from_iter(objects().into_iter().flat_map(each)), is_tried);
        eprintln!("{proven} changes were tried");
        assert!(proven > 50, "the server took only {proven} changes");
        takes_over_from_kubectl(&mut server);
        merges_as_kubectl_does(&server);
    });
}

/// Argo CD applies with kubectl's code, so this is what a takeover finds.
fn takes_over_from_kubectl(server: &mut Server) {
    for (mode, name, flags) in [(Mode::ServerSide, "server-side", "--server-side"), (Mode::ClientSide, "kubectl", "")] {
        server.set_mode(mode);
        let manifests = Vec::from_iter(objects().iter().map(|object| named(object, name)));
        server.kubectl_apply(&format!("--field-manager {FIELD_MANAGER} {flags}"), &manifests);
        for manifest in &manifests {
            let live = Resource::new(&server.get(manifest).unwrap()).unwrap();
            assert_eq!(server.drift(manifest), "", "{live:?}");
            let writes = server.context().writes(&server.target(manifest), Some(&live), &server.options).unwrap();
            assert!(writes.iter().all(|write| write.verb == Verb::Apply), "{live:?} gets {}", writes[0].body);
        }
    }
}

/// Both keep what others added, and put it in the same place.
fn merges_as_kubectl_does(server: &Server) {
    let mut deployment = object("Deployment", "kubectl");
    let env = format!("{POD}/containers/0/env");
    let inject = |live: &mut Value| {
        live.pointer_mut(&env).unwrap().as_array_mut().unwrap().insert(1, json!({"name": "INJECTED"}));
        live["metadata"]["labels"]["injected"] = "yes".into();
    };
    server.edit(&deployment, "injector", inject).unwrap();
    Change(env.clone(), json!([{"name": "EMPTY"}, {"name": "NEW"}, {"name": "A", "value": "2"}])).make(&mut deployment);
    Change(format!("{POD}/volumes/1"), json!({"name": "settings", "emptyDir": {}})).make(&mut deployment);
    Change("/metadata/labels/tier".into(), Value::Null).make(&mut deployment);
    let theirs = server.kubectl_apply("--dry-run=server", std::slice::from_ref(&deployment));
    let ours = server.sync(&deployment).unwrap();
    assert_eq!(ours["metadata"]["annotations"][LAST_APPLIED], theirs["metadata"]["annotations"][LAST_APPLIED]);
    assert_eq!(content(ours), content(theirs));
}

#[test]
#[ignore = "needs the test cluster"]
fn fields_that_exclude_or_follow_from_each_other_converge() {
    let container = |path: &str| format!("{POD}/containers/0/{path}");
    let cases = [
        ("Deployment", "/spec/strategy".into(), json!({"type": "Recreate"})),
        (
            "Deployment",
            container("env/0"),
            json!({"name": "A", "valueFrom": {"configMapKeyRef": {"name": "c", "key": "k"}}}),
        ),
        ("Deployment", container("livenessProbe"), json!({"tcpSocket": {"port": 80}})),
        ("Deployment", container("ports/0/containerPort"), json!(8080)),
        ("Deployment", format!("{POD}/volumes/0"), json!({"name": "scratch", "secret": {"secretName": "s"}})),
        ("Deployment", format!("{POD}/affinity/podAntiAffinity"), json!({})),
        ("Deployment", format!("{POD}/imagePullSecrets"), json!([{"name": ""}])),
        ("LimitRange", "/spec/limits/0/max".into(), json!({"cpu": 8, "memory": "1Gi"})),
        ("StatefulSet", "/spec/updateStrategy".into(), json!({"type": "OnDelete"})),
        ("Service", "/spec/ports".into(), json!([{"port": 8080}])),
        ("PodDisruptionBudget", "/spec".into(), json!({"maxUnavailable": 1, "selector": {"matchLabels": {"a": "b"}}})),
        ("Ingress", "/spec/defaultBackend/service/port".into(), json!({"name": "http"})),
        ("RoleBinding", "/subjects/0".into(), json!({"kind": "ServiceAccount", "name": "ann"})),
    ];
    let fixtures = objects();
    let find = |kind: &str| fixtures.iter().find(|object| object["kind"] == kind).unwrap().clone();
    let cases = cases.map(|(kind, pointer, value)| (find(kind), Change(pointer, value)));
    assert_eq!(try_all(&mut Server::new("switches"), &cases, |_| true), cases.len() * 6);
}

#[test]
#[ignore = "needs the test cluster"]
fn what_git_drops_goes_whichever_way_it_was_applied_and_is_applied_now() {
    let mut server = Server::new("migrations");
    let modes = [Mode::ClientSide, Mode::ServerSide, Mode::Replace];
    let drops = [
        ("Deployment", format!("{POD}/containers/0/env/0")),
        ("Secret", "/stringData/user".into()),
        ("Route", "/spec/enabled".into()),
    ];
    for (number, (earlier, now)) in modes.iter().flat_map(|earlier| modes.map(|now| (*earlier, now))).enumerate() {
        for (kind, pointer) in &drops {
            let before = object(kind, &format!("case-{number}"));
            let after = Change(pointer.clone(), Value::Null).made_to(&before);
            server.set_mode(earlier);
            server.sync(&before).unwrap();
            server.set_mode(now);
            assert_eq!(server.drift(&before), "", "{kind} from {earlier:?} to {now:?}");
            assert_ne!(server.drift(&after), "", "{kind} from {earlier:?} to {now:?}");
            let (ideal, live) = (server.ideal(&after).unwrap(), server.sync(&after).unwrap());
            assert_eq!(live["metadata"]["annotations"][LAST_APPLIED].is_null(), now == Mode::ServerSide);
            assert_eq!(content(live), content(ideal), "{kind} from {earlier:?} to {now:?}");
            assert_eq!(server.drift(&after), "", "{kind} from {earlier:?} to {now:?}");
        }
    }

    server.set_mode(Mode::ServerSide);
    let map = |data: Value| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "by-kubectl"}, "data": data});
    server.namespace.kubectl_with_input("apply -f -", map(json!({"a": "1", "b": "2"}))).exits(0);
    let live = server.sync(&map(json!({"a": "1"}))).unwrap();
    assert_eq!(live["data"], json!({"a": "1"}));
    assert_eq!(live["metadata"]["managedFields"].as_array().unwrap().len(), 1);
}

#[test]
#[ignore = "needs the test cluster"]
fn an_object_that_outgrows_the_annotation_is_applied_server_side_and_back() {
    let server = Server::new("outgrown");
    let map = |data: Value| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "m"}, "data": data});
    let big = "x".repeat(300_000);
    for data in [json!({"a": "1", "b": "2"}), json!({"a": big, "c": "3"}), json!({"a": big}), json!({"d": "4"})] {
        let live = server.sync(&map(data.clone())).unwrap();
        assert!(live["data"] == data && server.drift(&map(data.clone())).is_empty());
        assert_eq!(live["metadata"]["annotations"][LAST_APPLIED].is_null(), data["a"] == big);
    }
}

#[test]
#[ignore = "needs the test cluster"]
fn an_ignored_field_in_a_list_keeps_its_value_while_its_neighbours_change() {
    let mut server = Server::new("neighbours");
    server.options.respect_ignored = true;
    let rule = ResourceIgnoreDifferences { group: "*".into(), kind: "Route".into(), ..Default::default() };
    let by_pointer =
        ResourceIgnoreDifferences { json_pointers: vec!["/spec/rules/0/backends/1/weight".into()], ..rule.clone() };
    let by_jq = ResourceIgnoreDifferences {
        jq_path_expressions: vec![".spec.rules[].backends[]?.weight".into()],
        ..rule.clone()
    };
    let by_manager = ResourceIgnoreDifferences { managed_fields_managers: vec!["canary".into()], ..rule };
    let mut cases = Vec::from_iter(MODES.iter().flat_map(|mode| [(*mode, &by_pointer), (*mode, &by_jq)]));
    cases.push((Mode::ClientSide, &by_manager));
    for (number, (mode, rule)) in cases.into_iter().enumerate() {
        server.set_mode(mode);
        server.app.spec.ignore_differences = vec![rule.clone()];
        let mut route = object("Route", &format!("case-{number}"));
        server.sync(&route).unwrap();
        server.edit(&route, "canary", |live| live["spec"]["rules"][0]["backends"][1]["weight"] = 40.into()).unwrap();
        assert_eq!(server.drift(&route), "", "{mode:?} {rule:?}");

        route["spec"]["rules"][0]["timeout"] = "5s".into();
        assert_eq!(server.drift(&route), "spec.rules[0].timeout", "{mode:?} {rule:?}");
        let synced = &server.sync(&route).unwrap()["spec"]["rules"][0];
        assert_eq!((&synced["timeout"], &synced["backends"][1]["weight"]), (&json!("5s"), &json!(40)));
        assert_eq!(server.drift(&route), "", "{mode:?} {rule:?}");
    }
}

#[test]
#[ignore = "needs the test cluster"]
fn the_servers_complaints_about_a_secret_lose_its_values() {
    let mut server = Server::new("complaints");
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"k": "hunter2<\"\n"}});
    server.sync(&secret).unwrap();
    let mut quoted = 0;
    for mode in MODES {
        server.set_mode(mode);
        for change in [Change("/immutable".into(), json!("yes")), Change("/stringData".into(), json!("hunter2"))] {
            let broken = change.made_to(&secret);
            let status: Value = serde_json::from_str(&server.sync(&broken).unwrap_err().1).unwrap();
            let message = status["message"].as_str().unwrap();
            let reveals = |text: &str| text.contains("hunter2") || text.contains("aHVudGVyMj");
            quoted += usize::from(reveals(message));
            let scrubbed = diff::scrub(message, &[&server.target(&broken)]);
            assert!(!reveals(&scrubbed) && scrubbed.starts_with(&message[..10]), "{scrubbed}");
        }
    }
    assert!(quoted > 0, "the server quoted nothing, so nothing was tested");
}
