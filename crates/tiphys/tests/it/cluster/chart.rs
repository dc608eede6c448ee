//! The Helm chart, rendered by the real Helm.

use serde_json::{Value, json};

use super::harness::{Namespace, Node, documents, in_own_cluster};
use crate::support::{Home, Outcome};

fn with_chart() -> Home {
    let home = Home::new();
    home.tiphys("install --chart chart --image example.com/tiphys:1").exits(0);
    home
}

fn render(home: &Home, values: &Value) -> Outcome {
    home.write("values.json", values.to_string());
    let helm = home.program("helm").args(["template", "chart", "--values", "values.json"]).output();
    Outcome::from(helm.expect("helm is on PATH"))
}

/// In one order, and less the mark that keeps Helm from deleting CRDs and namespaces.
fn objects(outcome: Outcome) -> Vec<Value> {
    let mut objects = documents(&outcome.exits(0).stdout);
    for metadata in objects.iter_mut().filter_map(|object| object["metadata"].as_object_mut()) {
        metadata.retain(|_, value| *value != json!({"helm.sh/resource-policy": "keep"}));
    }
    objects.sort_by_key(|object| format!("{}{}", object["kind"], object["metadata"]));
    objects
}

#[test]
fn the_chart_holds_what_install_prints() {
    let home = with_chart();
    let off = json!({"enabled": false});
    for (flags, values) in [
        ("", json!({})),
        (
            "--only workflows -n team --configmap c",
            json!({"apps": off, "workflows": {"namespace": "team", "configMap": "c"}}),
        ),
        ("--only apps --no-server --namespaced", json!({"workflows": off, "server": off, "namespaced": true})),
        ("--namespaced --argocd-namespace argo", json!({"namespaced": true, "apps": {"namespace": "argo"}})),
    ] {
        let printed = home.tiphys(&format!("install --print --image example.com/tiphys:1 {flags}"));
        assert_eq!(objects(render(&home, &values)), objects(printed), "{flags}");
    }
}

#[test]
fn values_reach_only_their_own_deployment() {
    let apps = json!({
        "replicas": 0, "extraArgs": ["--log-format=json"], "env": [{"name": "A", "value": "{{ \"b\" }}"}],
        "resources": {"limits": {"memory": "1Gi"}}, "podSpec": {"nodeSelector": {"pool": "system"}},
        "serviceAccountAnnotations": {"role": "deployer"}, "extraContainers": [{"name": "plugin"}],
        "extraVolumes": [{"name": "v", "emptyDir": {}}], "extraVolumeMounts": [{"name": "v", "mountPath": "/v"}],
    });
    let home = with_chart();
    let (plain, given) = (objects(render(&home, &json!({}))), objects(render(&home, &json!({"apps": apps}))));
    let changed: Vec<_> = given.iter().filter(|object| !plain.contains(object)).collect();
    let [deployment, account] = changed[..] else { panic!("{changed:#?}") };
    let pod = &deployment["spec"]["template"]["spec"];
    let container = &pod["containers"][0];
    assert_eq!(account["metadata"]["annotations"]["role"], "deployer");
    assert_eq!((&deployment["metadata"]["name"], &deployment["spec"]["replicas"]), (&json!("tiphys-apps"), &json!(0)));
    assert_eq!(pod["nodeSelector"], json!({"kubernetes.io/os": "linux", "pool": "system"}));
    assert_eq!(container["args"].as_array().unwrap().last().unwrap(), "--log-format=json");
    let added = [&pod["containers"][1], &pod["volumes"][1], &container["volumeMounts"][1]];
    assert_eq!(added, ["extraContainers", "extraVolumes", "extraVolumeMounts"].map(|list| &apps[list][0]));
    assert_eq!(container["env"][1], apps["env"][0]);
    assert_eq!(container["resources"]["limits"], apps["resources"]["limits"]);
    assert!(container["resources"]["requests"].is_object());
}

#[test]
fn a_bad_value_is_named_and_a_folder_in_use_is_not_overwritten() {
    let home = with_chart();
    render(&home, &json!({"apps": {"replica": 2}})).exits(1).says("replica");
    render(&home, &json!({"image": "a\",\"command\":\"b"})).exits(1).says("image");
    render(&home, &json!({"apps": {"enabled": false}, "workflows": {"enabled": false}})).exits(1).says("or both");
    home.tiphys("install --chart chart").exits(2).says("not empty");
}

#[test]
#[ignore = "needs the test cluster"]
fn on_a_cluster_helm_keeps_others_crds_and_uninstalling_deletes_no_workflow() {
    in_own_cluster(Node::Absent, || {
        let argo = Namespace::uncreated("argo");
        let helm = |words: &str| Outcome::from(argo.program("helm", words).output().unwrap()).exits(0);
        argo.tiphys("install --only apps --crds-only").exits(0);
        argo.tiphys("install --chart chart").exits(0);
        helm("install tiphys chart -n argocd --create-namespace");
        argo.kubectl("wait crd/workflows.argoproj.io --for condition=established").exits(0);
        argo.submit("kept", "{entrypoint: main, templates: [{name: main, suspend: {}}]}");
        assert_eq!(argo.get("crd applications.argoproj.io")["metadata"]["annotations"], Value::Null);

        helm("upgrade tiphys chart -n argocd --set workflows.replicas=2");
        assert_eq!(argo.get("deployment tiphys-controller")["spec"]["replicas"], 2);
        helm("uninstall tiphys -n argocd");
        assert_eq!(argo.find("deployment tiphys-controller"), None);
        assert_eq!(argo.get("workflow kept")["metadata"]["deletionTimestamp"], Value::Null);
        assert_eq!(argo.get("namespace argo")["status"]["phase"], "Active");
    });
}
