//! Each `cases/NAME.yaml` stands for a kind of behaviour, and `NAME.expect.json` holds what Argo makes of it.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::{Home, has_sandbox};

#[test]
fn every_case_gives_its_expected_result() {
    if !has_sandbox() {
        return;
    }
    let (home, cases) = (Home::new(), all());
    let runs: Vec<_> =
        cases.iter().map(|case| home.spawn(home.command("run --runtime sandbox -o json").arg(case))).collect();
    let mut found = Vec::new();
    for (case, run) in cases.iter().zip(runs) {
        let outcome = run.wait();
        if outcome.code == Some(i32::from(expectation(case)["phase"] != "Succeeded")) {
            found.extend(problems(case, &outcome.json()));
        } else {
            found.push(format!("{}: exit {:?}\n{}", case.display(), outcome.code, outcome.stderr));
        }
    }
    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

pub(crate) fn all() -> Vec<PathBuf> {
    let folder = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases")).expect("the cases are there");
    let mut cases: Vec<_> = folder.map(|entry| entry.expect("the folder is readable").path()).collect();
    cases.retain(|path| path.extension().is_some_and(|extension| extension == "yaml"));
    assert!(!cases.is_empty());
    cases
}

/// How a finished Workflow differs from what its case expects.
pub(crate) fn problems(case: &Path, workflow: &Value) -> Vec<String> {
    let name = case.file_stem().unwrap_or_default().display().to_string();
    let mut problems = Vec::new();
    compare(&expectation(case), &digest(&workflow["status"]), &name, &mut problems);
    problems
}

fn expectation(case: &Path) -> Value {
    let text = fs::read(case.with_extension("expect.json")).expect("each case has an expectation");
    serde_json::from_slice(&text).expect("an expectation is JSON")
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
pub(crate) fn compare(want: &Value, got: &Value, at: &str, problems: &mut Vec<String>) {
    match want {
        Value::Object(fields) if got.is_object() => {
            fields.iter().for_each(|(key, want)| compare(want, &got[key], &format!("{at}.{key}"), problems));
        }
        _ if want != got => problems.push(format!("{at}: want {want}, got {got}")),
        _ => {}
    }
}
