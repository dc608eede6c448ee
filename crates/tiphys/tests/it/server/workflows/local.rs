//! What is particular to `tiphys server --local`.

use rustix::process::Signal;
use serde_json::json;

use super::{Api, shell};
use crate::support::{Home, eventually};

#[test]
fn it_shows_and_stops_the_runs_of_the_command_line() {
    let home = Home::new();
    let api = Api::local(&home, "");
    let watch = api.server.stream("/api/v1/workflow-events/?fields=status.phase", &api.token);
    home.workflow(" {entrypoint: main, templates: [{name: main, suspend: {}}]}");
    let run = home.start("run wf.yaml -n lab --runtime process");
    watch.wait_for(r#""phase":"Running""#);
    api.send("PUT", "workflows/NS/wf/terminate", json!({})).expect(200);
    run.wait().exits(1);
    watch.wait_for(r#""phase":"Failed""#);
    home.tiphys("delete --local wf").exits(0);
    watch.wait_for("DELETED");
}

#[test]
fn steps_get_the_secrets_of_the_files_that_it_was_given() {
    let home = Home::new();
    home.write("secret.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: account}, stringData: {word: sesame}}");
    let api = Api::local(&home, "--with secret.yaml");
    let mut template = shell("echo $WORD");
    template["container"]["env"] =
        json!([{"name": "WORD", "valueFrom": {"secretKeyRef": {"name": "account", "key": "word"}}}]);
    api.create(json!({"name": "wf"}), template);
    assert_eq!(api.log("wf", "logOptions.follow=true"), ["sesame"]);
    home.tiphys("logs --local wf").exits(0).prints("sesame");
}

#[test]
fn a_stop_ends_its_runs_with_their_exit_handlers_and_templates_stay() {
    let home = Home::new();
    let api = Api::local(&home, "");
    let (mut main, mut tidy) = (shell("echo begun; exec sleep 600"), shell("echo tidied"));
    (main["name"], tidy["name"]) = (json!("main"), json!("tidy"));
    let spec = json!({"entrypoint": "main", "onExit": "tidy", "templates": [main, tidy]});
    api.send("POST", "workflow-templates/NS", json!({"template": {"metadata": {"name": "t"}, "spec": spec}}))
        .expect(200);
    let request = json!({"resourceKind": "wftmpl", "resourceName": "t", "submitOptions": {"name": "wf"}});
    api.send("POST", "workflows/NS/submit", request).expect(200);
    assert!(eventually(|| api.log("wf", "") == ["begun"]));
    api.server.program.signal(Signal::TERM);
    api.server.program.wait().exits(0);

    let api = Api::local(&home, "");
    assert_eq!(api.finished("wf")["status"]["phase"], "Failed");
    assert_eq!(api.log("wf", ""), ["begun", "tidied"]);
    assert_eq!(api.names("workflow-templates/NS"), ["t"]);
}

#[test]
fn after_a_crash_a_run_shows_as_killed_and_a_retry_goes_on_with_it() {
    let home = Home::new();
    let api = Api::local(&home, "");
    let script = format!("echo begun; test -e {} || exec sleep 600", home.path("go").display());
    api.create(json!({"name": "wf"}), shell(&script));
    assert!(eventually(|| api.log("wf", "") == ["begun"]));
    drop(api);

    let api = Api::local(&home, "");
    let errors = "workflows/NS?listOptions.labelSelector=workflows.argoproj.io/phase%3DError";
    assert!(eventually(|| api.names(errors) == ["wf"]));
    home.write("go", "");
    api.send("PUT", "workflows/NS/wf/retry", json!({})).expect(200);
    assert_eq!(api.finished("wf")["status"]["phase"], "Succeeded");
    assert!(api.names(errors).is_empty());
}

#[test]
fn the_page_of_an_archived_run_is_found_by_its_uid() {
    let home = Home::new();
    let api = Api::local(&home, "");
    api.create(json!({"name": "done"}), shell("true"));
    let uid = api.finished("done")["metadata"]["uid"].as_str().unwrap().to_owned();
    api.server
        .call("GET", &format!("/archived-workflows/lab/{uid}"), Some(&api.token), None)
        .expect(200)
        .says("Succeeded");
}

#[test]
fn every_route_of_argos_swagger_file_is_served() {
    let Some(file) = super::clients::swagger() else { return };
    let swagger: serde_json::Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let ours = Home::new().tiphys("server --print-routes").exits(0).stdout;
    for (path, methods) in swagger["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys() {
            let route = format!("{} {path} ", method.to_uppercase());
            assert!(ours.lines().any(|line| line.starts_with(&route)), "{route}");
        }
    }
}
