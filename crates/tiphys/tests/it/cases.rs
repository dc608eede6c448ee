//! Each `cases/NAME.yaml` stands for a kind of behaviour, and `NAME.expect.json` holds what Argo makes of it.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Home, has_sandbox};

#[test]
fn every_case_gives_its_expected_result() {
    if !has_sandbox() {
        return;
    }
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let mut cases: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    cases.retain(|path| path.extension().is_some_and(|extension| extension == "yaml"));
    assert!(!cases.is_empty());

    let home = Home::new();
    let runs: Vec<_> =
        cases.iter().map(|case| home.spawn(home.command("run --runtime sandbox -o json").arg(case))).collect();
    let mut problems = Vec::new();
    for (case, run) in cases.iter().zip(runs) {
        let name = case.file_stem().unwrap().display().to_string();
        let want: Value = serde_json::from_slice(&fs::read(case.with_extension("expect.json")).unwrap()).unwrap();
        let outcome = run.wait();
        if outcome.code == Some(i32::from(want["phase"] != "Succeeded")) {
            compare(&want, &digest(&outcome.json()["status"]), &name, &mut problems);
        } else {
            problems.push(format!("{name}: exit {:?}\n{}", outcome.code, outcome.stderr));
        }
    }
    assert!(problems.is_empty(), "\n{}", problems.join("\n"));
}

/// A status in the shape of an expectation.
fn digest(status: &Value) -> Value {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let parameters = |outputs: &Value| -> Value {
        let all = outputs["parameters"].as_array().into_iter().flatten();
        all.map(|parameter| (text(&parameter["name"]), parameter["value"].clone())).collect()
    };
    let nodes = status["nodes"].as_object().into_iter().flat_map(|nodes| nodes.values()).map(|node| {
        let outputs = &node["outputs"];
        let digest = json!({"phase": node["phase"], "result": outputs["result"], "parameters": parameters(outputs)});
        (text(&node["displayName"]), digest)
    });
    json!({"phase": status["phase"], "nodes": nodes.collect::<Value>(), "globalOutputs": parameters(&status["outputs"])})
}

/// An object matches as a subset; everything else matches exactly.
fn compare(want: &Value, got: &Value, at: &str, problems: &mut Vec<String>) {
    match want {
        Value::Object(fields) if got.is_object() => {
            fields.iter().for_each(|(key, want)| compare(want, &got[key], &format!("{at}.{key}"), problems));
        }
        _ if want != got => problems.push(format!("{at}: want {want}, got {got}")),
        _ => {}
    }
}
