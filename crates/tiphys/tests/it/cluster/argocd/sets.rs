//! ApplicationSets through the API.

use serde_json::{Value, json};

use super::harness::{Api, has};
use crate::cluster::apps::config_map;
use crate::cluster::apps::harness::Cd;

pub(super) fn set_of(api: &Api, name: &str, elements: &[&str]) -> Value {
    let list = json!({"list": {"elements": Value::from_iter(elements.iter().map(|it| json!({"n": it})))}});
    let matrix = json!({"matrix": {"generators": [list, {"clusters": {}}]}});
    json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": {"name": name},
        "spec": {"goTemplate": true, "generators": [matrix], "template": api.app_named(&format!("{name}-{{{{.n}}}}"))},
    })
}

#[test]
#[ignore = "needs the test cluster"]
fn argocd_does_the_verbs_of_a_set() {
    let cd = Cd::stopped("api-sets");
    cd.repo.write("app/map.json", config_map("map", json!({}))).commit();
    cd.start_parts("apps,appsets", "");
    let api = Api::of(cd);
    let (control, write) = (&api.cd.control, |elements: &[&str]| {
        api.cd.control.home.write("set.json", set_of(&api, "api-set", elements).to_string());
    });
    for argocd in api.clients() {
        write(&["a", "b"]);
        let generated = argocd.run("appset generate set.json -o json").exits(0).json();
        assert_eq!([&generated[0]["metadata"]["name"], &generated[1]["metadata"]["name"]], ["api-set-a", "api-set-b"]);
        has(&argocd.ok("appset create set.json --dry-run -o json"), "api-set-b");
        assert!(control.find("applicationset api-set").is_none());

        argocd.run("appset create set.json").exits(0).says("created");
        control.wait_for("application", "api-set-b", |_| true);
        argocd.run("appset create set.json").exits(0).says("unchanged");
        write(&["a", "c"]);
        has(&argocd.fails("appset create set.json"), "use upsert flag");
        argocd.run("appset create set.json --upsert").exits(0).says("updated");
        control.wait_for("applicationset", "api-set", |set| set["status"]["resources"][1]["name"] == "api-set-c");
        has(&argocd.ok("appset list"), "api-sets-cd/api-set");
        let set = argocd.run("appset get api-set -o json").exits(0).json();
        assert_eq!(set["spec"]["generators"][0]["matrix"]["generators"][0]["list"]["elements"][1], json!({"n": "c"}));
        assert_eq!(api.get("/api/v1/applicationsets")["items"][0]["metadata"]["name"], "api-set");
        assert_eq!(api.get("/api/v1/applicationsets/api-set/resource-tree")["nodes"][1]["name"], "api-set-c");
        has(&api.get("/api/v1/applicationsets/api-set/events").to_string(), "admin created ApplicationSet");

        let watch = api.server.stream("/api/v1/stream/applicationsets?name=api-set", &api.token);
        watch.wait_for(r#""type":"ADDED""#);
        argocd.ok("appset delete api-set --yes");
        watch.wait_for(r#""type":"DELETED""#);
        ["a", "c"].iter().for_each(|it| control.wait_until_gone(&format!("application api-set-{it}")));
        has(&argocd.fails("appset get api-set"), "NotFound");
    }
}
