//! Files as people save them, and files that must be refused.

use serde_json::{Value, json};

use crate::support::{Home, node};

const CLEAN: &str = r#"apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  name: saved
spec:
  entrypoint: main
  arguments:
    parameters:
      - name: count
        value: "3"
  templates:
    - name: main
      outputs:
        parameters:
          - name: said
            valueFrom:
              path: /tmp/said
      script:
        image: busybox
        command: [sh]
        source: |
          word=héllo
          echo "$word {{workflow.parameters.count}}" > /tmp/said
"#;

fn clean_as_json() -> Value {
    tiphys_api::manifest::parse_value(CLEAN).expect("valid YAML")
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(unit).collect()
}

fn as_kubectl_prints_it() -> String {
    let server_fields = "  name: saved\n  namespace: argo\n  uid: 0b5e\n  resourceVersion: \"812\"\n  generation: 4\n  \
        creationTimestamp: \"2026-01-05T02:00:00Z\"\n  labels:\n    workflows.argoproj.io/completed: \"true\"\n    \
        workflows.argoproj.io/phase: Failed\n";
    let status = "status:\n  phase: Failed\n  finishedAt: \"2026-01-05T02:00:09Z\"\n  nodes:\n    \
        saved: {id: saved, name: saved, type: Pod, phase: Failed}\n";
    CLEAN.replace("  name: saved\n", server_fields) + status
}

#[test]
fn a_file_as_people_save_it_gives_the_clean_result() {
    let anchored = CLEAN.replace("entrypoint: main", "entrypoint: &entry main").replace("name: main", "name: *entry");
    let variants: [(&str, Vec<u8>); 12] = [
        ("clean", CLEAN.into()),
        ("BOM", format!("\u{feff}{CLEAN}").into()),
        ("CRLF", CLEAN.replace('\n', "\r\n").into()),
        ("UTF-16 LE", utf16(CLEAN, u16::to_le_bytes)),
        ("UTF-16 BE", utf16(CLEAN, u16::to_be_bytes)),
        ("comments", format!("# top\n{}# end", CLEAN.replace("spec:", "spec: # why\n  # how")).into()),
        ("empty documents", format!("---\n# nothing\n---\n{CLEAN}---\n\n---\n").into()),
        ("anchors", anchored.replace("image: busybox", "<<: {image: busybox}").into()),
        ("JSON", format!("{:#}", clean_as_json()).into()),
        ("List", json!({"apiVersion": "v1", "kind": "List", "items": [clean_as_json()]}).to_string().into()),
        ("kubectl get", as_kubectl_prints_it().into()),
        ("unquoted number", CLEAN.replace("\"3\"", "3").into()),
    ];
    for (variant, bytes) in variants {
        let home = Home::new();
        home.write("wf.yaml", bytes);
        let run = home.tiphys("run wf.yaml --runtime process -o json");
        assert_eq!(run.code, Some(0), "{variant}: {}", run.stderr);
        assert_eq!(node(&run.json(), "saved")["outputs"]["parameters"][0]["value"], "héllo 3", "{variant}");
    }
}

/// Runs a workflow whose first task would leave a mark, with `task` and `rest` added to it.
#[track_caller]
fn refusal(task: &str, rest: &str) -> String {
    let home = Home::new();
    home.workflow(&format!(
        "
  entrypoint: main
  templates:
    - name: mark
      container: {{image: busybox, command: [touch, '@HOME@/ran']}}
    - name: greet
      inputs: {{parameters: [{{name: person}}]}}
      container: {{image: busybox, command: [echo]}}
    - name: main
      dag:
        tasks:
          - {{name: first, template: mark}}
          {task}
{rest}"
    ));
    let run = home.tiphys("run wf.yaml --runtime process -o json").exits(2);
    assert_eq!(run.stdout, "");
    assert!(!home.path("ran").exists(), "a step ran");
    assert!(!home.path("data").exists(), "something was stored");
    run.stderr
}

#[test]
fn a_cycle_is_refused_before_any_step() {
    let said = refusal(
        "- {name: egg, template: mark, depends: hen}\n          - {name: hen, template: mark, depends: egg}",
        "",
    );
    assert!(said.contains("cycle") && said.contains("egg") && said.contains("hen"), "{said}");
}

#[test]
fn an_unknown_field_is_refused_before_any_step() {
    let said = refusal("- {name: second, template: mark, dependz: first}", "");
    assert!(said.contains("dependz") && said.contains("wf.yaml:16"), "{said}");
}

#[test]
fn a_missing_parameter_is_refused_before_any_step() {
    let said = refusal("- {name: second, template: greet, depends: first}", "");
    assert!(said.contains("person"), "{said}");
    let said = refusal("", "  arguments: {parameters: [{name: region}]}");
    assert!(said.contains("region"), "{said}");
}

#[test]
fn an_alias_bomb_is_refused_before_any_step() {
    let level = |n: usize| format!("  l{n}: &l{n} [{}]\n", vec![format!("*l{}", n - 1); 9].join(", "));
    let said = refusal("", &format!("  l0: &l0 [x]\n{}", (1..12).map(level).collect::<String>()));
    assert!(said.contains("alias"), "{said}");
}
