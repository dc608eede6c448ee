//! `tiphys proj`. No controller runs.

use serde_json::{Value, json};

use super::harness::Cd;

fn spec(cd: &Cd) -> Value {
    cd.control.get("appproject team")["spec"].clone()
}

#[test]
#[ignore = "needs the test cluster"]
fn a_project_is_built_up_and_its_unknown_fields_stay() {
    let cd = Cd::stopped("proj-edits");
    let create = "proj create team -s https://git/a -d https://a,web --allow-cluster-resource Namespace";
    cd.tiphys(create).exits(0);
    cd.tiphys(create).exits(0);
    cd.tiphys("proj create team").exits(2).says("use upsert flag");
    cd.control.patch("appproject team", json!({"spec": {"novel": 1}}));

    cd.tiphys("proj add-source team https://git/A.git").exits(0).prints("already allowed");
    cd.tiphys("proj add-destination team prod db --name").exits(0);
    cd.tiphys("proj add-destination team prod db --name").exits(2).says("already defined");
    cd.tiphys("proj remove-destination team https://a web").exits(0);
    cd.tiphys("proj add-orphaned-ignore team apps Deployment").exits(0);
    cd.tiphys("proj set team --orphaned-resources-warn --description shops").exits(0);
    cd.tiphys("proj allow-namespace-resource team batch Job -l allow").exits(0).prints("is added to allowed");
    cd.tiphys("proj deny-namespace-resource team batch Job -l allow").exits(0).prints("is removed from allowed");
    cd.tiphys("proj role create team ci").exits(0);
    cd.tiphys("proj role add-policy team ci -a sync -o *").exits(0);
    cd.tiphys("proj role add-policy team ci -a launch -o *").exits(2).says("invalid action 'launch'");
    let expected = json!({
        "novel": 1, "description": "shops", "sourceRepos": ["https://git/a"],
        "destinations": [{"name": "prod", "namespace": "db"}],
        "clusterResourceWhitelist": [{"group": "", "kind": "Namespace"}], "namespaceResourceWhitelist": [],
        "orphanedResources": {"warn": true, "ignore": [{"group": "apps", "kind": "Deployment"}]},
        "roles": [{"name": "ci", "policies": ["p, proj:team:ci, applications, sync, team/*, allow"]}],
    });
    assert_eq!(spec(&cd), expected);
    assert_eq!(cd.tiphys("proj get team -o json").exits(0).json()["spec"], expected);
    cd.tiphys("proj get team").exits(0).prints("Destinations:                prod,db");
    cd.tiphys("proj get teem").exits(2).says("did you mean team?");
}

#[test]
#[ignore = "needs the test cluster"]
fn a_window_is_checked_before_it_is_stored() {
    let cd = Cd::stopped("proj-windows");
    cd.control.home.write("team.yaml", "apiVersion: argoproj.io/v1alpha1\nkind: AppProject\nmetadata: {name: team}\n");
    cd.tiphys("proj create -f team.yaml").exits(0);
    let add = |schedule: &str, words: &str| {
        let words =
            format!("proj windows add team -k deny --duration 1h --argocd-namespace {} {words}", cd.control.name);
        cd.control.home.spawn(cd.control.command(&words).args(["--schedule", schedule])).wait()
    };
    add("* * * *", "--applications *").exits(2).says("cannot parse schedule");
    add("* * * * *", "").exits(2).says("requires one of application, cluster or namespace");
    add("* * * * *", "--applications a,b --time-zone Asia/Tokyo").exits(0);
    cd.tiphys("proj windows update team 0 --duration 2h").exits(0);
    cd.tiphys("proj windows enable-manual-sync team 0").exits(0);
    let listed = cd.tiphys("proj windows list team").exits(0).stdout;
    let row: Vec<_> = listed.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(row.join(" "), "0 Active deny * * * * * 2h a,b - - Enabled Disabled Asia/Tokyo Disabled");
    cd.tiphys("proj windows delete team 1").exits(2).says("window with id '1' not found");
    cd.tiphys("proj windows delete team 0").exits(0);
    assert_eq!(spec(&cd), json!({}));
}

#[test]
#[ignore = "needs the test cluster"]
fn a_project_keeps_what_its_apps_use() {
    let cd = Cd::stopped("proj-in-use");
    cd.tiphys("proj create team -s * -d *,*").exits(0);
    cd.app(json!({"project": "team"}));
    cd.tiphys("proj remove-source team *").exits(2).says("would become invalid: proj-in-use-cd/proj-in-use");
    cd.tiphys("proj add-destination team * !proj-in-use").exits(2).says("would become invalid");
    cd.tiphys("proj add-destination team * !kube-system").exits(0);
    cd.tiphys("proj delete team default").exits(2).says("referenced by 1 applications").says("is reserved");

    cd.control.kubectl("delete application proj-in-use").exits(0);
    cd.tiphys("proj delete team").exits(0);
    assert_eq!(cd.tiphys("proj list -o json").exits(0).json(), json!([]));
}
